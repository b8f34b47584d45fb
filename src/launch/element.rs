//! OpenCL's scalar and vector types, and their values as text.

use std::fmt;

use crate::float::{Format, scale};
use crate::llvm::program::ones;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Scalar {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

impl Scalar {
    pub fn size(self) -> usize {
        match self {
            Self::Char | Self::Uchar => 1,
            Self::Short | Self::Ushort | Self::Half => 2,
            Self::Int | Self::Uint | Self::Float => 4,
            Self::Long | Self::Ulong | Self::Double => 8,
        }
    }

    pub fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    pub fn format(self) -> Option<Format> {
        match self {
            Self::Half => Some(Format::Half),
            Self::Float => Some(Format::Single),
            Self::Double => Some(Format::Double),
            _ => None,
        }
    }

    /// The value at `index` in an array.
    pub fn get(self, bytes: &[u8], index: usize) -> u64 {
        let mut word = [0; 8];
        word[..self.size()].copy_from_slice(&bytes[index * self.size()..][..self.size()]);
        u64::from_le_bytes(word)
    }

    #[inline]
    pub fn push(self, bytes: &mut Vec<u8>, bits: u64) {
        bytes.extend_from_slice(&bits.to_le_bytes());
        bytes.truncate(bytes.len() - 8 + self.size());
    }

    /// An integer's value, or a float's place among all floats.
    pub fn rank(self, bits: u64) -> i128 {
        let spare = 64 - self.bits();
        match (self.format(), self) {
            (Some(format), _) => format.rank(bits).into(),
            (_, Self::Char | Self::Short | Self::Int | Self::Long) => {
                ((bits << spare) as i64 >> spare).into()
            }
            _ => bits.into(),
        }
    }

    /// As C reads numbers. An integer that is too large wraps, as in piglit.
    pub fn parse(self, text: &str) -> Option<u64> {
        let (negative, digits) = text
            .strip_prefix('-')
            .map_or((false, text.trim_start_matches('+')), |rest| (true, rest));
        let hex = digits.strip_prefix("0x").or(digits.strip_prefix("0X"));
        if let Some(format) = self.format() {
            let size = hex.map_or_else(|| digits.parse().ok(), hex_float)?;
            return Some(format.encode(if negative { -size } else { size }));
        }
        let size = u64::from_str_radix(
            hex.unwrap_or(digits),
            if hex.is_some() {
                16
            } else if digits.starts_with('0') {
                8
            } else {
                10
            },
        )
        .ok()?;
        Some(if negative { size.wrapping_neg() } else { size } & ones(self.bits()))
    }

    /// Text that reads back as the same value.
    pub fn show(self, bits: u64) -> String {
        match self.format() {
            Some(format) if format.decode(bits).is_nan() => if bits & format.sign() == 0 {
                "nan"
            } else {
                "-nan"
            }
            .into(),
            Some(Format::Double) => format!("{:?}", f64::from_bits(bits)),
            Some(format) => format!("{:?}", format.decode(bits) as f32),
            None => self.rank(bits).to_string(),
        }
    }
}

fn hex_float(text: &str) -> Option<f64> {
    let (digits, power) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let significand = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    Some(scale(
        significand as f64,
        i64::from(power.parse::<i32>().ok()?) - 4 * fraction.len() as i64,
    ))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub scalar: Scalar,
    pub width: usize,
}

impl Element {
    pub fn of(scalar: Scalar) -> Self {
        Self { scalar, width: 1 }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (scalar, width) = name.split_at(
            name.find(|c: char| c.is_ascii_digit())
                .unwrap_or(name.len()),
        );
        let width = if width.is_empty() {
            1
        } else {
            width
                .parse()
                .ok()
                .filter(|width| [2, 3, 4, 8, 16].contains(width))?
        };
        Some(Self {
            scalar: scalar.parse().ok()?,
            width,
        })
    }

    /// A vector of three takes the room of four.
    pub fn size(self) -> usize {
        self.scalar.size() * self.width.next_power_of_two()
    }

    /// The places of the scalars in so many bytes, without the padding.
    pub fn places(self, bytes: usize) -> impl Iterator<Item = usize> {
        (0..bytes / self.scalar.size()).filter(move |place| self.width != 3 || place % 4 != 3)
    }

    /// So many elements, from their scalars.
    pub fn pack(self, count: usize, scalars: impl Iterator<Item = u64>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(count * self.size() + 8);
        for (place, bits) in scalars.take(count * self.width).enumerate() {
            self.scalar.push(&mut bytes, bits);
            if self.width == 3 && place % 3 == 2 {
                self.scalar.push(&mut bytes, 0);
            }
        }
        bytes
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.scalar)?;
        if self.width > 1 {
            write!(f, "{}", self.width)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Scalar;

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn what_is_shown_reads_back(bits: u64) {
            for scalar in [Scalar::Char, Scalar::Ushort, Scalar::Long, Scalar::Ulong, Scalar::Half, Scalar::Float, Scalar::Double] {
                let bits = bits >> (64 - scalar.bits());
                let text = scalar.show(bits);
                proptest::prop_assert!(text.ends_with("nan") || scalar.parse(&text) == Some(bits), "{text}");
            }
        }
    }

    #[test]
    fn numbers_are_read_as_c_reads_them() {
        assert_eq!(
            Scalar::Float.parse("-0x1.8p-1"),
            Some((-0.75f32).to_bits().into())
        );
        assert_eq!(Scalar::Int.parse("010"), Some(8));
        assert_eq!(Scalar::Int.parse("1.5"), None);
    }
}
