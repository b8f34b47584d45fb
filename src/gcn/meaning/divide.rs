//! The parts of a correctly rounded division, and of the reduction of a large angle.

use std::sync::LazyLock;

use num_bigint::BigInt;

use super::exact::{self, Rounding};
use super::lanes::Denormals::Kept;
use super::lanes::{Half, Table, four, three, two};
use super::real::Real;
use crate::float::{Format, scale};

/// The exponent's field.
fn exponent<F: Real>(value: F) -> i64 {
    ((value.bits() & F::FORMAT.infinity()) >> F::FORMAT.fraction_bits()) as i64
}

/// How far operands are scaled, how far apart their exponents are when a quotient is near overflow,
/// and the exponent of a numerator that is too small.
fn reach<F: Real>() -> (i64, i64, i64) {
    if F::FORMAT == Format::Single {
        (64, 96, 23)
    } else {
        (128, 768, 53)
    }
}

/// Scales `value`, which is one of the other two, so that no step of the division meets a denormal.
/// The flag says that the quotient must be scaled back.
fn div_scale<F: Real>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let ((by, apart, tiny), (below, above)) =
        (reach::<F>(), (denominator.wide(), numerator.wide()));
    let scaled = |power: i64, when: bool| {
        if when {
            F::narrow(scale(value.wide(), power))
        } else {
            value
        }
    };
    let least = F::FORMAT.decode(1 << F::FORMAT.fraction_bits());
    let (small_inverse, small_quotient) =
        (below.recip().abs() < least, (above / below).abs() < least);
    match () {
        () if above == 0.0 || below == 0.0 => (F::narrow(f64::NAN), false),
        () if exponent(numerator) - exponent(denominator) >= apart => {
            (scaled(by, value == denominator), true)
        }
        () if exponent(denominator) == 0 => (scaled(by, true), false),
        () if small_inverse && small_quotient => (scaled(-by, value == denominator), true),
        () if small_inverse => (scaled(-by, true), false),
        () if small_quotient => (scaled(by, value == numerator), true),
        () => (scaled(by, exponent(numerator) <= tiny), false),
    }
}

/// A fused multiply-add that is scaled back before it is rounded: up if the quotient is large.
fn scaled_back<F: Real>(a: F, b: F, quotient: F) -> F {
    let power = if quotient.wide().abs() >= 2.0 {
        reach::<F>().0
    } else {
        -reach::<F>().0
    };
    F::of(exact::fused(
        [a.wide(), b.wide(), quotient.wide()],
        power,
        F::FORMAT,
        Rounding::Nearest,
    ))
}

/// `fma` is the format's own: through a double, a single would be rounded twice.
fn div_fmas<F: Real>(fma: impl Fn(F, F, F) -> F + Copy) -> impl Fn(F, F, F, bool) -> F + Copy {
    move |a, b, c, back| {
        if back {
            scaled_back(a, b, c)
        } else {
            fma(a, b, c)
        }
    }
}

fn div_fixup<F: Real>(quotient: F, denominator: F, numerator: F) -> F {
    let (below, above) = (denominator.wide(), numerator.wide());
    let special = |value: f64| value == 0.0 || !value.is_finite();
    let lost = match F::FORMAT {
        Format::Half => i64::MIN,
        Format::Single => -150,
        Format::Double => -1075,
    };
    let size = match () {
        () if special(below) || special(above) => return F::narrow(above / below),
        () if exponent(numerator) - exponent(denominator) < lost => 0.0,
        () if quotient.wide().is_nan() => f64::INFINITY,
        () => quotient.wide(),
    };
    F::narrow(size.copysign(above.signum() * below.signum()))
}

/// How many bits of 2/π the hardware holds.
const BITS: i64 = 1201;

/// 2/π, times two to the `BITS`, by Machin's formula.
static TWO_OVER_PI: LazyLock<BigInt> = LazyLock::new(|| {
    let unit = BigInt::from(1) << (BITS + 64);
    let arccotangent = |of: i64| -> BigInt {
        let powers = std::iter::successors(Some(&unit / of), |power| Some(power / -(of * of)));
        powers
            .take_while(|power| power.bits() > 0)
            .zip((1i64..).step_by(2))
            .map(|(power, odd)| power / odd)
            .sum()
    };
    (&unit << (BITS + 1)) / (arccotangent(5) * 16 - arccotangent(239) * 4)
});

/// 53 bits of 2/π, from where they start to matter for this angle.
fn trig_preop(angle: f64, segment: u32) -> f64 {
    let shift = i64::from(segment & 31) * 53 + (exponent(angle) - 1077).max(0);
    let bits = (&*TWO_OVER_PI << (shift + 53) >> BITS)
        .iter_u64_digits()
        .next()
        .unwrap_or(0);
    let lift = if exponent(angle) >= 1968 { 128 } else { 0 };
    scale((bits & ((1 << 53) - 1)) as f64, lift - 53 - shift)
}

pub(super) fn define(t: &mut Table) {
    t.add("div_scale_f32", three(div_scale::<f32>).denormals(Kept));
    t.add("div_scale_f64", three(div_scale::<f64>).denormals(Kept));
    t.add("div_fmas_f32", four(div_fmas(f32::mul_add)).denormals(Kept));
    t.add("div_fmas_f64", four(div_fmas(f64::mul_add)).denormals(Kept));
    t.add(
        "div_fixup_f16, div_fixup_legacy_f16",
        three(div_fixup::<Half>),
    );
    t.add("div_fixup_f32", three(div_fixup::<f32>));
    t.add("div_fixup_f64", three(div_fixup::<f64>));
    t.add("trig_preop_f64", two(trig_preop));
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_segment_is_two_over_pi() {
        let parts = [0, 1].map(|segment| super::trig_preop(1.0, segment));
        assert_eq!(parts[0] + parts[1], std::f64::consts::FRAC_2_PI);
    }
}
