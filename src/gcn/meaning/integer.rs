//! Vector instructions on integers and bits.

use super::lanes::{Implied, Table, one, related, three, two};
use super::{field, signed_field};

#[inline(always)]
fn u24(value: u32) -> u64 {
    u64::from(value & 0xff_ffff)
}

#[inline(always)]
fn i24(value: i32) -> i64 {
    i64::from(value << 8 >> 8)
}

#[inline(always)]
fn add_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let (part, sum) = (
        a.wrapping_add(b),
        a.wrapping_add(b).wrapping_add(carry.into()),
    );
    (sum, (part < a) | (sum < part))
}

#[inline(always)]
fn sub_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (
        a.wrapping_sub(b).wrapping_sub(borrow.into()),
        (a < b) | (a == b) & borrow,
    )
}

/// The sum of `op` on each pair of parts of so many bits.
fn sum_of_parts(a: u32, b: u32, bits: u32, signed: bool, op: fn(i64, i64) -> i64) -> i64 {
    let part = |value: u32, first| match signed {
        true => signed_field(value.into(), first, bits),
        false => field(value.into(), first, bits) as i64,
    };
    (0..32)
        .step_by(bits as usize)
        .map(|first| op(part(a, first), part(b, first)))
        .sum()
}

fn permute(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
    u32::from_le_bytes(
        selectors
            .to_le_bytes()
            .map(|selector| match usize::from(selector) {
                byte @ 0..8 => bytes[byte],
                sign @ 8..12 => (bytes[(sign - 8) * 2 + 1] as i8 >> 7) as u8,
                12 => 0,
                _ => 0xff,
            }),
    )
}

macro_rules! ordered {
    ($t:ident, $($of:ident)*) => {$(
        let of = stringify!($of);
        $t.add_comparisons("f lt eq le gt ne ge t", of, &three(related::<$of>));
        if size_of::<$of>() < 8 {
            $t.add(&format!("min_{of}"), two(|a: $of, b: $of| a.min(b)));
            $t.add(&format!("max_{of}"), two(|a: $of, b: $of| a.max(b)));
            $t.add(&format!("min3_{of}"), three(|a: $of, b: $of, c: $of| a.min(b).min(c)));
            $t.add(&format!("max3_{of}"), three(|a: $of, b: $of, c: $of| a.max(b).max(c)));
            $t.add(&format!("med3_{of}"), three(|a: $of, b: $of, c: $of| a.min(b).max(a.max(b).min(c))));
        }
    )*};
}

macro_rules! sums {
    ($t:ident, $($of:ident)*) => {$(
        let of = stringify!($of);
        $t.add(&format!("add_{of}"), two(<$of>::wrapping_add));
        $t.add(&format!("sub_{of}"), two(<$of>::wrapping_sub));
        $t.add(&format!("subrev_{of}"), two(|a: $of, b: $of| b.wrapping_sub(a)));
        $t.add(&format!("add_{of} clamp"), two(<$of>::saturating_add));
        $t.add(&format!("sub_{of} clamp"), two(<$of>::saturating_sub));
        $t.add(&format!("subrev_{of} clamp"), two(|a: $of, b: $of| b.saturating_sub(a)));
    )*};
}

pub(super) fn define(t: &mut Table) {
    ordered!(t, u16 i16 u32 i32 u64 i64);
    sums!(t, u16 i16 u32 i32);
    carries(t);
    products(t);
    bits(t);
    parts(t);
}

fn carries(t: &mut Table) {
    t.add("add_co_u32", two(|a: u32, b: u32| add_carry(a, b, false)));
    t.add("sub_co_u32", two(|a: u32, b: u32| sub_borrow(a, b, false)));
    t.add(
        "subrev_co_u32",
        two(|a: u32, b: u32| sub_borrow(b, a, false)),
    );
    t.add(
        "add_co_u32 clamp",
        two(|a: u32, b: u32| (a.saturating_add(b), a > !b)),
    );
    t.add(
        "sub_co_u32 clamp",
        two(|a: u32, b: u32| (a.saturating_sub(b), a < b)),
    );
    t.add(
        "subrev_co_u32 clamp",
        two(|a: u32, b: u32| (b.saturating_sub(a), b < a)),
    );
    t.add("addc_u32", three(add_carry));
    t.add("subb_u32", three(sub_borrow));
    t.add(
        "subbrev_u32",
        three(|a: u32, b: u32, borrow: bool| sub_borrow(b, a, borrow)),
    );
    t.add(
        "add3_u32",
        three(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
    );
    t.add(
        "xad_u32",
        three(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
    );
    t.add(
        "lshl_add_u32",
        three(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
    );
    t.add(
        "add_lshl_u32",
        three(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
    );
    t.add("add_u64_pseudo", two(u64::wrapping_add));
    t.add("sub_u64_pseudo", two(u64::wrapping_sub));
}

fn products(t: &mut Table) {
    let narrow = |value: i64| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let unsigned = |value: u64| value.min(u32::MAX.into()) as u32;
    t.add("mul_lo_u32, mul_lo_i32", two(u32::wrapping_mul));
    t.add(
        "mul_hi_u32",
        two(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
    );
    t.add(
        "mul_hi_i32",
        two(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
    );
    t.add(
        "mul_u32_u24",
        two(|a: u32, b: u32| (u24(a) * u24(b)) as u32),
    );
    t.add(
        "mul_i32_i24",
        two(|a: i32, b: i32| (i24(a) * i24(b)) as i32),
    );
    t.add(
        "mul_u32_u24 clamp",
        two(move |a: u32, b: u32| unsigned(u24(a) * u24(b))),
    );
    t.add(
        "mul_i32_i24 clamp",
        two(move |a: i32, b: i32| narrow(i24(a) * i24(b))),
    );
    t.add(
        "mul_hi_u32_u24",
        two(|a: u32, b: u32| ((u24(a) * u24(b)) >> 32) as u32),
    );
    t.add(
        "mul_hi_i32_i24",
        two(|a: i32, b: i32| ((i24(a) * i24(b)) >> 32) as i32),
    );
    t.add(
        "mad_u32_u24",
        three(|a: u32, b: u32, c: u32| ((u24(a) * u24(b)) as u32).wrapping_add(c)),
    );
    t.add(
        "mad_i32_i24",
        three(|a: i32, b: i32, c: i32| ((i24(a) * i24(b)) as i32).wrapping_add(c)),
    );
    t.add(
        "mad_u32_u24 clamp",
        three(move |a: u32, b: u32, c: u32| unsigned(u24(a) * u24(b) + u64::from(c))),
    );
    t.add(
        "mad_i32_i24 clamp",
        three(move |a: i32, b: i32, c: i32| narrow(i24(a) * i24(b) + i64::from(c))),
    );
    t.add(
        "mad_u64_u32",
        three(|a: u32, b: u32, c: u64| {
            let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
            (sum, sum < c)
        }),
    );
    // The flag is the 65th bit of the sum.
    t.add(
        "mad_i64_i32",
        three(|a: i32, b: i32, c: i64| {
            let (sum, overflow) = (i64::from(a) * i64::from(b)).overflowing_add(c);
            (sum, (sum < 0) != overflow)
        }),
    );
    t.add("mul_lo_u16", two(u16::wrapping_mul));
    t.add(
        "mad_u16, mad_i16, mad_legacy_u16, mad_legacy_i16",
        three(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c)),
    );
    t.add(
        "mad_u16 clamp, mad_legacy_u16 clamp",
        three(|a: u16, b: u16, c: u16| a.saturating_mul(b).saturating_add(c)),
    );
    t.add(
        "mad_i16 clamp, mad_legacy_i16 clamp",
        three(|a: i16, b: i16, c: i16| {
            (i32::from(a) * i32::from(b) + i32::from(c)).clamp(-0x8000, 0x7fff) as i16
        }),
    );
    t.add(
        "mad_u32_u16",
        three(|a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c)),
    );
    t.add(
        "mad_i32_i16",
        three(|a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).wrapping_add(c)),
    );
    for (count, bits) in [(2, 16), (4, 8), (8, 4)] {
        let dot = move |a, b, signed| sum_of_parts(a, b, bits, signed, |a, b| a * b);
        let (signed, plain) = (
            format!("dot{count}_i32_i{bits}"),
            format!("dot{count}_u32_u{bits}"),
        );
        t.add(
            &signed,
            three(move |a: u32, b: u32, c: i32| (dot(a, b, true) as i32).wrapping_add(c)),
        );
        t.add(
            &plain,
            three(move |a: u32, b: u32, c: u32| (dot(a, b, false) as u32).wrapping_add(c)),
        );
        t.add(
            &format!("{signed} clamp"),
            three(move |a: u32, b: u32, c: i32| narrow(dot(a, b, true) + i64::from(c))),
        );
        t.add(
            &format!("{plain} clamp"),
            three(move |a: u32, b: u32, c: u32| unsigned(dot(a, b, false) as u64 + u64::from(c))),
        );
        t.add_form(
            &format!("dot{count}c_i32_i{bits}"),
            &signed,
            Implied::Accumulator,
        );
    }
}

fn bits(t: &mut Table) {
    t.add(
        "mov_b32, accvgpr_mov_b32, accvgpr_read_b32, accvgpr_write_b32",
        one(|a: u32| a),
    );
    t.add("mov_b64_pseudo", one(|a: u64| a));
    t.add(
        "cndmask_b32",
        three(|a: u32, b: u32, second: bool| if second { b } else { a }),
    );
    t.add(
        "cndmask_b64_pseudo",
        three(|a: u64, b: u64, second: bool| if second { b } else { a }),
    );
    t.add("not_b32", one(|a: u32| !a));
    t.add("and_b32", two(|a: u32, b: u32| a & b));
    t.add("or_b32", two(|a: u32, b: u32| a | b));
    t.add("xor_b32", two(|a: u32, b: u32| a ^ b));
    t.add("xnor_b32", two(|a: u32, b: u32| !(a ^ b)));
    t.add("or3_b32", three(|a: u32, b: u32, c: u32| a | b | c));
    t.add("xor3_b32", three(|a: u32, b: u32, c: u32| a ^ b ^ c));
    t.add("and_or_b32", three(|a: u32, b: u32, c: u32| a & b | c));
    t.add(
        "lshl_or_b32",
        three(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
    );
    t.add("lshl_b32", two(u32::wrapping_shl));
    t.add("lshr_b32", two(u32::wrapping_shr));
    t.add("ashr_i32", two(i32::wrapping_shr));
    t.add("lshl_b64", two(u64::wrapping_shl));
    t.add("lshr_b64", two(u64::wrapping_shr));
    t.add("ashr_i64", two(i64::wrapping_shr));
    t.add(
        "lshlrev_b16",
        two(|by: u16, a: u16| a.wrapping_shl(by.into())),
    );
    t.add(
        "lshrrev_b16",
        two(|by: u16, a: u16| a.wrapping_shr(by.into())),
    );
    t.add(
        "ashrrev_i16",
        two(|by: u16, a: i16| a.wrapping_shr(by.into())),
    );
    t.add("lshlrev_b32", two(|by: u32, a: u32| a.wrapping_shl(by)));
    t.add("lshrrev_b32", two(|by: u32, a: u32| a.wrapping_shr(by)));
    t.add("ashrrev_i32", two(|by: u32, a: i32| a.wrapping_shr(by)));
    t.add("lshlrev_b64", two(|by: u32, a: u64| a.wrapping_shl(by)));
    t.add("lshrrev_b64", two(|by: u32, a: u64| a.wrapping_shr(by)));
    t.add("ashrrev_i64", two(|by: u32, a: i64| a.wrapping_shr(by)));
    t.add(
        "bfe_u32",
        three(|a: u32, first: u32, count: u32| {
            a.wrapping_shr(first) & !u32::MAX.wrapping_shl(count)
        }),
    );
    t.add(
        "bfe_i32",
        three(|a: i32, first: u32, count: u32| {
            signed_field(a.into(), first & 31, count & 31) as i32
        }),
    );
    t.add(
        "bfi_b32",
        three(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
    );
    t.add(
        "bfm_b32",
        two(|count: u32, first: u32| (!u32::MAX.wrapping_shl(count)).wrapping_shl(first)),
    );
    t.add("bfrev_b32", one(u32::reverse_bits));
    t.add(
        "bcnt_u32_b32",
        two(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
    );
    t.add(
        "ffbh_u32",
        one(|a: u32| if a == 0 { u32::MAX } else { a.leading_zeros() }),
    );
    t.add(
        "ffbl_b32",
        one(|a: u32| if a == 0 { u32::MAX } else { a.trailing_zeros() }),
    );
    t.add(
        "ffbh_i32",
        one(|a: i32| {
            if a == a >> 31 {
                u32::MAX
            } else {
                (a ^ a >> 31).leading_zeros()
            }
        }),
    );
    let align = |high: u32, low: u32, by: u32| {
        ((u64::from(high) << 32 | u64::from(low)) >> (by & 31)) as u32
    };
    t.add("alignbit_b32", three(align));
    t.add(
        "alignbyte_b32",
        three(move |high: u32, low: u32, by: u32| align(high, low, by << 3)),
    );
    t.add("perm_b32", three(permute));
}

fn parts(t: &mut Table) {
    let apart = |a, b, bits| sum_of_parts(a, b, bits, false, |a, b| (a - b).abs()) as u32;
    for (name, bits, shift) in [
        ("sad_u8", 8, 0),
        ("sad_hi_u8", 8, 16),
        ("sad_u16", 16, 0),
        ("sad_u32", 32, 0),
    ] {
        t.add(
            name,
            three(move |a: u32, b: u32, c: u32| (apart(a, b, bits) << shift).wrapping_add(c)),
        );
    }
    t.add(
        "msad_u8",
        three(|a: u32, b: u32, c: u32| {
            let masked = sum_of_parts(
                a,
                b,
                8,
                false,
                |a, b| if b == 0 { 0 } else { (a - b).abs() },
            );
            c.wrapping_add(masked as u32)
        }),
    );
    t.add(
        "lerp_u8",
        three(|a: u32, b: u32, c: u32| {
            let mean = |at: u32| ((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) >> 1 << at;
            mean(0) | mean(8) | mean(16) | mean(24)
        }),
    );
    t.add(
        "cvt_pk_u16_u32",
        two(|a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
    );
    t.add(
        "cvt_pk_i16_i32",
        two(|a: i32, b: i32| a.clamp(-0x8000, 0x7fff) & 0xffff | b.clamp(-0x8000, 0x7fff) << 16),
    );
    t.add(
        "sat_pk_u8_i16",
        one(|a: i32| (i32::from(a as i16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8) as u32),
    );
}
