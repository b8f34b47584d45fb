//! Keys: 64-bit digests that stand for text and structure while two listings are compared.

use std::hash::Hasher;

use rustc_hash::FxHasher;

pub type Key = u64;

/// Combines two keys, in order. A folded 128-bit product spreads every input bit, so sums of
/// mixed keys are sound digests of unordered collections.
pub fn mix(a: Key, b: Key) -> Key {
    let product = u128::from(a ^ 0x9e37_79b9_7f4a_7c15) * u128::from(b ^ 0xd1b5_4a32_d192_ed03);
    product as u64 ^ (product >> 64) as u64
}

pub fn of_text(text: &str) -> Key {
    let mut hasher = FxHasher::default();
    hasher.write(text.as_bytes());
    hasher.finish()
}

pub fn ordered(keys: impl IntoIterator<Item = Key>) -> Key {
    keys.into_iter().fold(1, mix)
}

pub fn unordered(keys: impl IntoIterator<Item = Key>) -> Key {
    keys.into_iter()
        .fold(2, |sum: Key, key| sum.wrapping_add(mix(key, 3)))
}
