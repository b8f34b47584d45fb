//! IEEE 754 formats as bits. A double holds every value of each, so it is the common ground.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Half,
    Single,
    Double,
}

impl Format {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half => 16,
            Self::Single => 32,
            Self::Double => 64,
        }
    }

    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::Single => 23,
            Self::Double => 52,
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits())
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        bits & self.infinity() == 0 && bits & !self.sign() != 0
    }

    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Half => {
                let (exponent, fraction) = ((bits >> 10) & 31, bits & 1023);
                let size = match exponent {
                    0 => fraction as f64 / f64::from(1 << 24),
                    31 => f64::from_bits(0x7ff << 52 | fraction << 42),
                    _ => f64::from_bits((exponent + 1008) << 52 | fraction << 42),
                };
                if bits & 0x8000 == 0 { size } else { -size }
            }
        }
    }

    /// Rounds once, to the nearest and then to even.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::Double => value.to_bits(),
            Self::Single => (value as f32).to_bits().into(),
            Self::Half if value.is_nan() => (value.to_bits() >> 63) << 15 | 0x7e00,
            Self::Half => {
                let exponent = ((value.to_bits() >> 52) & 0x7ff).clamp(1009, 1039);
                let unit = f64::from_bits((exponent - 10) << 52);
                let units = (value.abs() / unit).round_ties_even().min(4096.0) as u64;
                // The leading one, and any carry out of the fraction, add to the exponent.
                (value.to_bits() >> 63) << 15 | (((exponent - 1009) << 10) + units).min(0x7c00)
            }
        }
    }

    /// A value's place among all of the format: neighbours differ by one, and both zeros are 0.
    pub fn rank(self, bits: u64) -> i64 {
        let size = (bits & (self.sign() - 1)) as i64;
        if bits & self.sign() == 0 { size } else { -size }
    }
}

/// `value` times two to the `power`, rounded once.
pub fn scale(value: f64, power: i64) -> f64 {
    let two_to = |power: i64| f64::from_bits(((power + 1023) as u64) << 52);
    let (mut value, mut power) = (value, power.clamp(-2900, 2900));
    while !(-1022..=1023).contains(&power) {
        // Stopping 53 bits short of the subnormals leaves the only rounding to the last step.
        let part = if power > 0 { 1023 } else { -969 };
        (value, power) = (value * two_to(part), power - part);
    }
    value * two_to(power)
}

/// A fraction in [0.5, 1) and a power of two; zeros, infinities and NaNs stay as they are.
pub fn split(value: f64) -> (f64, i64) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let lift = if value.is_normal() { 0 } else { 64 };
    let power = ((scale(value, lift).to_bits() >> 52) & 0x7ff) as i64 - 1022 - lift;
    (scale(value, -power), power)
}

#[cfg(test)]
mod tests {
    use super::Format::Half;

    #[test]
    fn every_half_survives_and_ties_go_to_even() {
        for bits in 0..0x7c00 {
            let (low, high) = (Half.decode(bits), Half.decode(bits + 1).min(65536.0));
            assert_eq!(Half.encode(-low), bits | 0x8000);
            let middle = (low + high) / 2.0;
            assert_eq!(Half.encode(middle), bits + (bits & 1));
            assert_eq!(Half.encode(middle.next_up()), bits + 1);
            assert_eq!(Half.encode(middle.next_down()), bits);
        }
        assert_eq!(Half.encode(1e300), 0x7c00);
    }

    #[test]
    fn splitting_undoes_scaling() {
        for value in [1.0, -0.3, 5e-324, 1.7e308, 3e-310] {
            let (fraction, power) = super::split(value);
            assert!((0.5..1.0).contains(&fraction.abs()));
            assert_eq!(super::scale(fraction, power), value);
        }
    }
}
