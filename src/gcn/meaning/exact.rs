//! Arithmetic that is rounded once, in any direction. It is slow, and seldom needed.

use num_bigint::{BigInt, Sign};

use crate::float::{Format, scale, split};

/// In the order of the MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    Zero,
}

/// The bits of `(a * b + c) * 2^power`.
pub fn fused([a, b, c]: [f64; 3], power: i64, format: Format, rounding: Rounding) -> u64 {
    if ![a, b, c].iter().all(|value| value.is_finite()) {
        return format.encode(a.mul_add(b, c));
    }
    let whole = |value: f64| {
        let (fraction, power) = split(value);
        (BigInt::from(scale(fraction, 53) as i64), power - 53)
    };
    let [(x, x_power), (y, y_power), (z, z_power)] = [a, b, c].map(whole);
    let low = z_power.min(x_power + y_power);
    let (sign, size) =
        (((x * y) << (x_power + y_power - low)) + (z << (z_power - low))).into_parts();
    if sign == Sign::NoSign {
        let signs = [(a * b).is_sign_negative(), c.is_sign_negative()];
        let negative = if signs[0] == signs[1] {
            signs[0]
        } else {
            rounding == Rounding::Down
        };
        return if negative { format.sign() } else { 0 };
    }
    let (fraction, low) = (i64::from(format.fraction_bits()), low + power);
    let least = split(format.decode(1)).1 - 1;
    // The power of two of the result's last bit, and how many bits lie below that.
    let unit = (low + size.bits() as i64 - 1 - fraction).max(least);
    let (size, cut) = (
        size << (low - unit).max(0) as u64,
        (unit - low).max(0) as u64,
    );
    let kept = (&size >> cut).iter_u64_digits().next().unwrap_or(0);
    let zeros = size.trailing_zeros().unwrap_or(0);
    let outward = rounding
        == if sign == Sign::Minus {
            Rounding::Down
        } else {
            Rounding::Up
        };
    let up = zeros < cut
        && (outward
            || rounding == Rounding::Nearest
                && size.bit(cut - 1)
                && (zeros < cut - 1 || kept % 2 == 1));
    let most = format.infinity() - u64::from(!outward && rounding != Rounding::Nearest);
    let bits = (((unit - least) as u128) << fraction) + u128::from(kept) + u128::from(up);
    bits.min(most.into()) as u64
        | if sign == Sign::Minus {
            format.sign()
        } else {
            0
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_host_and_brackets_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let [a, b, c] =
                [(); 3].map(|()| f32::from_bits(random.u32(..) & 0xff7f_ffff >> random.u32(..2)));
            let round = |rounding| {
                f32::from_bits(fused([a, b, c].map(f64::from), 0, Format::Single, rounding) as u32)
            };
            let (nearest, up, down) = (a.mul_add(b, c), round(Rounding::Up), round(Rounding::Down));
            if !nearest.is_nan() {
                assert_eq!(
                    round(Rounding::Nearest).to_bits(),
                    nearest.to_bits(),
                    "{a:e} {b:e} {c:e}"
                );
                assert!(
                    [up, down].contains(&nearest) && (up == down || down.next_up() == up),
                    "{a:e} {b:e} {c:e}"
                );
                assert_eq!(round(Rounding::Zero), if up > 0.0 { down } else { up });
            }
        }
    }
}
