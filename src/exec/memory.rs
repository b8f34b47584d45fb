//! Bytes that threads share, with a mark on each bit that holds nothing defined.
//!
//! They are relaxed atomics, which cost what plain loads and stores do, so a kernel that races
//! cannot harm phiscope. Pages that are never touched are never committed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::Output;
use crate::launch::Buffer;
use crate::llvm::program::ones;

pub struct Words {
    words: Box<[AtomicU32]>,
    /// Another thread may write the other bytes of a word.
    shared: bool,
}

impl Words {
    fn new(size: usize, shared: bool) -> Self {
        Self {
            words: bytemuck::zeroed_slice_box(size.div_ceil(4)),
            shared,
        }
    }

    /// One to eight bytes.
    #[inline(always)]
    pub fn get(&self, at: usize, bytes: usize) -> u64 {
        let word = |place: usize| u64::from(self.words[at / 4 + place].load(Relaxed));
        match (at % 4, bytes) {
            (0, 4) => word(0),
            (0, 8) => word(0) | word(1) << 32,
            (skip, _) if skip + bytes <= 4 => (word(0) >> (skip * 8)) & ones(bytes as u32 * 8),
            _ => self.get_bytes(at, bytes),
        }
    }

    #[inline(never)]
    fn get_bytes(&self, at: usize, bytes: usize) -> u64 {
        (0..bytes).fold(0, |all, place| all | self.get(at + place, 1) << (place * 8))
    }

    #[inline(always)]
    pub fn set(&self, at: usize, bytes: usize, value: u64) {
        let word = &self.words[at / 4];
        match (at % 4, bytes) {
            (0, 4) => word.store(value as u32, Relaxed),
            (0, 8) => {
                word.store(value as u32, Relaxed);
                self.words[at / 4 + 1].store((value >> 32) as u32, Relaxed);
            }
            (skip, _) if skip + bytes <= 4 => {
                let old = word.load(Relaxed);
                let change = (old ^ (value as u32) << (skip * 8))
                    & (ones(bytes as u32 * 8) as u32) << (skip * 8);
                if self.shared {
                    _ = word.fetch_xor(change, Relaxed)
                } else {
                    word.store(old ^ change, Relaxed)
                }
            }
            _ => self.set_bytes(at, bytes, value),
        }
    }

    #[inline(never)]
    fn set_bytes(&self, at: usize, bytes: usize, value: u64) {
        (0..bytes).for_each(|place| self.set(at + place, 1, value >> (place * 8)));
    }

    fn to_bytes(&self, size: usize) -> Vec<u8> {
        let mut bytes = self
            .words
            .iter()
            .map(|word| word.load(Relaxed).to_le_bytes())
            .collect::<Vec<_>>()
            .into_flattened();
        bytes.truncate(size);
        bytes
    }
}

pub struct Store {
    pub data: Words,
    undefined: Words,
    /// Until it is set, `undefined` need not be looked at.
    marked: AtomicBool,
    size: usize,
}

impl Store {
    /// Zeros, all of them defined.
    pub fn new(size: usize, shared: bool) -> Self {
        Self {
            data: Words::new(size, shared),
            undefined: Words::new(size, shared),
            marked: AtomicBool::new(false),
            size,
        }
    }

    pub fn holding(bytes: &[u8], shared: bool) -> Self {
        let store = Self::new(bytes.len(), shared);
        let (whole, rest) = bytes.as_chunks();
        store
            .data
            .words
            .iter()
            .zip(whole)
            .for_each(|(word, &bytes)| word.store(u32::from_le_bytes(bytes), Relaxed));
        rest.iter()
            .zip(whole.len() * 4..)
            .for_each(|(&byte, at)| store.data.set(at, 1, byte.into()));
        store
    }

    /// As a launch begins.
    pub fn of_buffer(buffer: &Buffer, shared: bool) -> Self {
        if let Some(data) = &buffer.initial {
            return Self::holding(&data.bytes, shared);
        }
        let store = Self::new(buffer.size, shared);
        store.forget(0, buffer.size);
        store
    }

    /// The value's undefined bits.
    #[inline(always)]
    pub fn undefined(&self, at: usize, bytes: usize) -> u64 {
        if self.marked.load(Relaxed) {
            self.undefined.get(at, bytes)
        } else {
            0
        }
    }

    #[inline(always)]
    pub fn write(&self, at: usize, bytes: usize, value: u64, undefined: u64) {
        self.data.set(at, bytes, value);
        if undefined != 0 || self.marked.load(Relaxed) {
            if undefined != 0 {
                self.marked.store(true, Relaxed);
            }
            self.undefined.set(at, bytes, undefined);
        }
    }

    /// Makes bytes undefined, from a multiple of four to the next after their end.
    pub fn forget(&self, at: usize, bytes: usize) {
        self.marked.store(true, Relaxed);
        self.undefined.words[at / 4..(at + bytes).div_ceil(4)]
            .iter()
            .for_each(|word| word.store(u32::MAX, Relaxed));
    }

    pub fn output(&self) -> Output {
        let any = self.marked.load(Relaxed)
            && self
                .undefined
                .words
                .iter()
                .any(|word| word.load(Relaxed) != 0);
        Output {
            bytes: self.data.to_bytes(self.size).into(),
            undefined: if any {
                self.undefined.to_bytes(self.size)
            } else {
                Vec::new()
            },
        }
    }
}
