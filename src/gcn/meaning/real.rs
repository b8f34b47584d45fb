//! Vector instructions on floats. Those that hardware approximates are rounded correctly here.

use std::f64::consts::TAU;

use super::exact::{self, Rounding};
use super::lanes::Denormals::{Flushed, Kept, Selected};
use super::lanes::{Half, Implied, Lane, Table, one, related, three, two};
use crate::float::{Format, scale, split};

/// What the three formats have in common, so that each operation is written once.
pub(super) trait Real: Lane + PartialOrd + Send + Sync + 'static {
    const FORMAT: Format;
    const NAME: &str;
    fn wide(self) -> f64;
    fn narrow(value: f64) -> Self;
    fn is_signalling(self) -> bool;
}

impl Real for Half {
    const FORMAT: Format = Format::Half;
    const NAME: &str = "f16";
    fn wide(self) -> f64 {
        self.0
    }
    fn narrow(value: f64) -> Self {
        Self(value)
    }
    fn is_signalling(self) -> bool {
        self.0.is_signalling()
    }
}

macro_rules! reals {
    ($($of:ident $format:ident $quiet:literal),*) => {$(
        impl Real for $of {
            const FORMAT: Format = Format::$format;
            const NAME: &str = stringify!($of);
            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn is_signalling(self) -> bool {
                self.is_nan() & (self.to_bits() & 1 << $quiet == 0)
            }
        }
    )*};
}
reals!(f32 Single 22, f64 Double 51);

/// As in IEEE mode, which kernels run in: a quiet NaN loses, a signalling one wins, and -0 is below 0.
#[inline(always)]
fn extreme<F: Real>(a: F, b: F, most: bool) -> F {
    let first = if a == b {
        a.wide().is_sign_negative() != most
    } else {
        (a > b) == most
    };
    match () {
        () if a.is_signalling() | b.is_signalling() => F::narrow(f64::NAN),
        () if b.wide().is_nan() | first & !a.wide().is_nan() => a,
        () => b,
    }
}

fn median<F: Real>(a: F, b: F, c: F) -> F {
    match [a, b, c].iter().any(|value| value.wide().is_nan()) {
        true => extreme(extreme(a, b, false), c, false),
        false => extreme(
            extreme(a, b, false),
            extreme(extreme(a, b, true), c, false),
            true,
        ),
    }
}

/// Its bit in the mask of `v_cmp_class`.
fn class<F: Real>(value: F) -> u32 {
    let wide = value.wide();
    let size = match () {
        () if wide.is_nan() => return u32::from(!value.is_signalling()),
        () if wide.is_infinite() => 3,
        () if wide == 0.0 => 0,
        () if F::FORMAT.is_subnormal(value.bits()) => 1,
        () => 2,
    };
    if wide.is_sign_negative() {
        5 - size
    } else {
        6 + size
    }
}

/// The sine, a quarter turn on for the cosine. Folding first keeps the zeros exact.
fn sine_of_turns(turns: f64, quarters: f64) -> f64 {
    let turn = turns % 1.0 + quarters / 4.0;
    let half = (turn * 2.0).round();
    match turns {
        0.0 if quarters == 0.0 => turns,
        _ => ((turn - half / 2.0) * TAU).sin() * if half % 2.0 == 0.0 { 1.0 } else { -1.0 } + 0.0,
    }
}

/// Zero times anything is zero, as in DirectX 9.
fn legacy_product(a: f32, b: f32) -> (f32, f32) {
    if a == 0.0 || b == 0.0 {
        (0.0, 0.0)
    } else {
        (a, b)
    }
}

#[inline(always)]
fn flush(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE {
        0f32.copysign(value)
    } else {
        value
    }
}

/// A double has more than twice the bits of the others, so rounding through it does no harm.
fn each_format<F: Real>(t: &mut Table) {
    let name = |name: &str| format!("{name}_{}", F::NAME);
    let approximate = if F::FORMAT == Format::Single {
        Flushed
    } else {
        super::Denormals::ByMode
    };
    t.add(
        &name("add"),
        two(|a: F, b: F| F::narrow(a.wide() + b.wide())),
    );
    t.add(
        &name("sub"),
        two(|a: F, b: F| F::narrow(a.wide() - b.wide())),
    );
    t.add(
        &name("subrev"),
        two(|a: F, b: F| F::narrow(b.wide() - a.wide())),
    );
    t.add(
        &name("mul"),
        two(|a: F, b: F| F::narrow(a.wide() * b.wide())),
    );
    t.add(
        &name("min"),
        two(|a: F, b: F| extreme(a, b, false)).denormals(Selected),
    );
    t.add(
        &name("max"),
        two(|a: F, b: F| extreme(a, b, true)).denormals(Selected),
    );
    t.add(
        &name("min3"),
        three(|a: F, b: F, c: F| extreme(extreme(a, b, false), c, false)).denormals(Selected),
    );
    t.add(
        &name("max3"),
        three(|a: F, b: F, c: F| extreme(extreme(a, b, true), c, true)).denormals(Selected),
    );
    t.add(&name("med3"), three(median::<F>).denormals(Selected));
    t.add(&name("trunc"), one(|a: F| F::narrow(a.wide().trunc())));
    t.add(&name("ceil"), one(|a: F| F::narrow(a.wide().ceil())));
    t.add(&name("floor"), one(|a: F| F::narrow(a.wide().floor())));
    t.add(
        &name("rndne"),
        one(|a: F| F::narrow(a.wide().round_ties_even())),
    );
    t.add(
        &name("fract"),
        one(|a: F| {
            let (part, most) = (
                a.wide() - a.wide().floor(),
                F::FORMAT.decode(F::FORMAT.encode(1.0) - 1),
            );
            F::narrow(if part > most { most } else { part })
        }),
    );
    t.add(
        &name("frexp_mant"),
        one(|a: F| F::narrow(split(a.wide()).0)),
    );
    t.add(&name("frexp_exp_i32"), one(|a: F| split(a.wide()).1 as i32));
    t.add(
        &name("ldexp"),
        two(|a: F, power: i32| F::narrow(scale(a.wide(), power.into()))),
    );
    t.add(&name("cvt_i32"), one(|a: F| a.wide() as i32));
    t.add(&name("cvt_u32"), one(|a: F| a.wide() as u32));
    type Function = fn(f64) -> f64;
    let functions: [(&str, Function); 8] = [
        ("rcp", f64::recip),
        ("rcp_iflag", f64::recip),
        ("rsq", |a| a.sqrt().recip()),
        ("sqrt", f64::sqrt),
        ("exp", f64::exp2),
        ("log", f64::log2),
        ("sin", |a| sine_of_turns(a, 0.0)),
        ("cos", |a| sine_of_turns(a, 1.0)),
    ];
    for (own, function) in functions {
        let denormals = if ["sin", "cos"].contains(&own) {
            super::Denormals::ByMode
        } else {
            approximate
        };
        t.add(
            &name(own),
            one(move |a: F| F::narrow(function(a.wide()))).denormals(denormals),
        );
        let most = F::FORMAT.decode(F::FORMAT.infinity() - 1);
        t.add(
            &name(&format!("{own}_clamp")),
            one(move |a: F| F::narrow(function(a.wide()).clamp(-most, most))).denormals(denormals),
        );
    }
    t.add_comparisons(
        "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru",
        F::NAME,
        &three(related::<F>),
    );
    t.add_comparison(
        &name("class"),
        two(|a: F, mask: u32| mask >> class(a) & 1 == 1).denormals(Kept),
    );
}

pub(super) fn define(t: &mut Table) {
    each_format::<Half>(t);
    each_format::<f32>(t);
    each_format::<f64>(t);
    t.add(
        "ldexp_f16",
        two(|a: Half, power: i16| Half(scale(a.0, power.into()))),
    );
    t.add("frexp_exp_i16_f16", one(|a: Half| split(a.0).1 as i16));
    products(t);
    legacy(t);
    conversions(t);
}

fn products(t: &mut Table) {
    t.add(
        "fma_f16, fma_legacy_f16",
        three(|a: Half, b: Half, c: Half| Half(a.0.mul_add(b.0, c.0))),
    );
    t.add("fma_f32", three(f32::mul_add));
    t.add("fma_f64", three(f64::mul_add));
    t.add(
        "mad_f16, mad_legacy_f16",
        three(|a: Half, b: Half, c: Half| Half(Half::of(Half(a.0 * b.0).bits()).0 + c.0))
            .denormals(Flushed),
    );
    t.add(
        "mad_f32",
        three(|a: f32, b: f32, c: f32| flush(flush(flush(a) * flush(b)) + flush(c)))
            .denormals(Kept),
    );
    for (op, accumulating, sizes) in [
        ("mad", "mac", &["f16", "f32"][..]),
        ("fma", "fmac", &["f16", "f32", "f64"]),
    ] {
        for size in sizes {
            let of = format!("{op}_{size}");
            t.add_form(&format!("{accumulating}_{size}"), &of, Implied::Accumulator);
            t.add_form(&format!("{op}mk_{size}"), &of, Implied::Literal(1));
            t.add_form(&format!("{op}ak_{size}"), &of, Implied::Literal(2));
        }
    }
    t.add(
        "dot2_f32_f16",
        three(|a: u32, b: u32, c: f32| {
            let product = |at: u32| Half::of((a >> at).into()).0 * Half::of((b >> at).into()).0;
            (product(0) + product(16) + f64::from(c)) as f32
        })
        .denormals(Flushed),
    );
    t.add_form("dot2c_f32_f16", "dot2_f32_f16", Implied::Accumulator);
}

fn legacy(t: &mut Table) {
    let finite = |value: f32| {
        if value.is_infinite() {
            0f32.copysign(value)
        } else {
            value
        }
    };
    t.add(
        "mul_legacy_f32",
        two(|a: f32, b: f32| legacy_product(a, b).0 * legacy_product(a, b).1),
    );
    t.add(
        "mad_legacy_f32",
        three(|a: f32, b: f32, c: f32| flush(legacy_product(a, b).0 * legacy_product(a, b).1) + c)
            .denormals(Flushed),
    );
    t.add(
        "fma_legacy_f32",
        three(|a: f32, b: f32, c: f32| legacy_product(a, b).0.mul_add(legacy_product(a, b).1, c)),
    );
    t.add_form("mac_legacy_f32", "mad_legacy_f32", Implied::Accumulator);
    t.add_form("fmac_legacy_f32", "fma_legacy_f32", Implied::Accumulator);
    t.add(
        "min_legacy_f32",
        two(|a: f32, b: f32| if a < b { a } else { b }).denormals(Selected),
    );
    t.add(
        "max_legacy_f32",
        two(|a: f32, b: f32| if a >= b { a } else { b }).denormals(Selected),
    );
    t.add(
        "rcp_legacy_f32",
        one(move |a: f32| finite(a.recip())).denormals(Flushed),
    );
    t.add(
        "rsq_legacy_f32",
        one(move |a: f32| finite(a.wide().sqrt().recip() as f32)).denormals(Flushed),
    );
    t.add_form("exp_legacy_f32", "exp_f32", Implied::Nothing);
    t.add_form("log_legacy_f32", "log_f32", Implied::Nothing);
}

fn conversions(t: &mut Table) {
    t.add("cvt_f32_i32", one(|a: i32| a as f32));
    t.add("cvt_f32_u32", one(|a: u32| a as f32));
    t.add("cvt_f64_i32", one(|a: i32| f64::from(a)));
    t.add("cvt_f64_u32", one(|a: u32| f64::from(a)));
    t.add("cvt_f16_i16", one(|a: i16| Half(a.into())));
    t.add("cvt_f16_u16", one(|a: u16| Half(a.into())));
    t.add("cvt_i16_f16", one(|a: Half| a.0 as i16));
    t.add("cvt_u16_f16", one(|a: Half| a.0 as u16));
    t.add("cvt_f16_f32", one(|a: f32| Half(a.into())));
    t.add("cvt_f32_f16", one(|a: Half| a.0 as f32));
    t.add("cvt_f32_f64", one(|a: f64| a as f32));
    t.add("cvt_f64_f32", one(|a: f32| f64::from(a)));
    t.add("cvt_flr_i32_f32", one(|a: f32| a.floor() as i32));
    t.add(
        "cvt_rpi_i32_f32",
        one(|a: f32| (a.wide() + 0.5).floor() as i32),
    );
    t.add(
        "cvt_off_f32_i4",
        one(|a: i32| (a << 28 >> 28) as f32 / 16.0),
    );
    for byte in 0..4 {
        t.add(
            &format!("cvt_f32_ubyte{byte}"),
            one(move |a: u32| f32::from((a >> (byte * 8)) as u8)),
        );
    }
    t.add(
        "cvt_pk_u8_f32",
        three(|a: f32, byte: u32, into: u32| {
            let at = (byte & 3) * 8;
            into & !(255 << at) | u32::from(a.round_ties_even() as u8) << at
        }),
    );
    let toward_zero =
        |a: f32| exact::fused([a.into(), 1.0, -0.0], 0, Format::Half, Rounding::Zero) as u32;
    t.add(
        "cvt_pkrtz_f16_f32",
        two(move |a: f32, b: f32| toward_zero(a) | toward_zero(b) << 16),
    );
    t.add(
        "pack_b32_f16",
        two(|a: Half, b: Half| (a.bits() | b.bits() << 16) as u32),
    );
    for (name, least, most) in [("i16", -1.0, 32767.0), ("u16", 0.0, 65535.0)] {
        let norm =
            move |a: f64| (a.clamp(least, 1.0) * most).round_ties_even() as i32 as u32 & 0xffff;
        t.add(
            &format!("cvt_norm_{name}_f16"),
            one(move |a: Half| norm(a.0) as u16),
        );
        t.add(
            &format!("cvt_pknorm_{name}_f16"),
            two(move |a: Half, b: Half| norm(a.0) | norm(b.0) << 16),
        );
        t.add(
            &format!("cvt_pknorm_{name}_f32"),
            two(move |a: f32, b: f32| norm(a.into()) | norm(b.into()) << 16),
        );
    }
}
