//! A value in every lane, outside the registers, and what modifiers do to it.

use std::array::from_fn;

use crate::float::Format;
use crate::gcn::Select;
use crate::gcn::meaning::{Type, field};

/// A value's low and high words, in each lane.
pub(super) type Words = [[u32; 64]; 2];

pub(super) fn flush(words: &mut Words, format: Format) {
    let top = usize::from(format == Format::Double);
    let (exponent, sign) = (
        (format.infinity() >> (top * 32)) as u32,
        (format.sign() >> (top * 32)) as u32,
    );
    if top == 1 {
        words[0] = from_fn(|lane| {
            if words[1][lane] & exponent == 0 {
                0
            } else {
                words[0][lane]
            }
        });
    }
    words[top].iter_mut().for_each(|word| {
        *word &= if *word & exponent == 0 {
            sign
        } else {
            u32::MAX
        }
    });
}

pub(super) fn select(row: &mut [u32; 64], part: Select, signed: bool) {
    let (first, count) = part.bits();
    for word in row {
        let top = *word << (32 - first - count);
        *word = if signed {
            (top as i32 >> (32 - count)) as u32
        } else {
            top >> (32 - count)
        };
    }
}

pub(super) fn change_sign(words: &mut Words, of: Type, abs: bool, neg: bool) {
    let sign = 1 << ((of.bits() - 1) % 32);
    let (keep, flip) = (
        if abs { !sign } else { u32::MAX },
        if neg { sign } else { 0 },
    );
    words[of.words() as usize - 1]
        .iter_mut()
        .for_each(|word| *word = *word & keep ^ flip);
}

pub(super) fn get(words: &Words, lane: usize, of: Type) -> u64 {
    field(
        u64::from(words[0][lane]) | u64::from(words[1][lane]) << 32,
        0,
        of.bits(),
    )
}

pub(super) fn put(words: &mut Words, lane: usize, value: u64) {
    (words[0][lane], words[1][lane]) = (value as u32, (value >> 32) as u32);
}
