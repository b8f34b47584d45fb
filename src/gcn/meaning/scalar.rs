//! Scalar instructions. Values are 64 bits wide here; 32-bit ones come and go without their top.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Type::{self, B32, B64, I64};
use super::lanes::related;
use super::{field, signed_field};

/// From two sources and SCC: the result, and SCC if it is written.
type Run = dyn Fn(u64, u64, bool) -> (u64, Option<bool>) + Send + Sync;

pub struct Scalar {
    pub run: Box<Run>,
    pub result: Option<Type>,
    pub sources: &'static [Type],
    /// Its last source is its result's old value.
    pub updates: bool,
}

#[derive(Default)]
struct Table(FxHashMap<String, Scalar>);

static ALL: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    table.arithmetic();
    table.bits(32, B32, [&[B32], &[B32, B32], &[B32, B32], &[B32, B32]]);
    table.bits(64, B64, [&[B64], &[B64, B64], &[B64, B32], &[B32, B64]]);
    table.comparisons();
    table
});

impl Scalar {
    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.0.get(name)
    }
}

fn signed(value: u64, bits: u32) -> i64 {
    signed_field(value as i64, 0, bits)
}

/// SCC is the carry or the borrow.
fn carried(sum: u64) -> (u64, Option<bool>) {
    (sum, Some(sum >> 32 != 0))
}

fn overflowed(sum: i64) -> (u64, Option<bool>) {
    (sum as u64, Some(i32::try_from(sum).is_err()))
}

impl Table {
    fn add(
        &mut self,
        name: &str,
        result: Option<Type>,
        sources: &'static [Type],
        run: impl Fn(u64, u64, bool) -> (u64, Option<bool>) + Send + Sync + 'static,
    ) {
        let updates = ["cmov", "bitset"]
            .iter()
            .any(|start| name.starts_with(start));
        self.0.insert(
            format!("s_{name}"),
            Scalar {
                run: Box::new(run),
                result,
                sources,
                updates,
            },
        );
    }

    /// It leaves SCC alone.
    fn quiet(
        &mut self,
        name: &str,
        result: Type,
        sources: &'static [Type],
        op: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
    ) {
        self.add(name, Some(result), sources, move |a, b, _| (op(a, b), None));
    }

    /// SCC says whether the result is not zero.
    fn tested(
        &mut self,
        name: &str,
        result: Type,
        sources: &'static [Type],
        op: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
    ) {
        let mask = field(u64::MAX, 0, result.bits());
        self.add(name, Some(result), sources, move |a, b, _| {
            (op(a, b), Some(op(a, b) & mask != 0))
        });
    }

    fn arithmetic(&mut self) {
        let (word, two) = (Some(B32), &[B32, B32]);
        let int = |value| signed(value, 32);
        self.add("add_u32", word, two, |a, b, _| carried(a + b));
        self.add("sub_u32", word, two, |a, b, _| carried(a.wrapping_sub(b)));
        self.add("addc_u32", word, two, |a, b, scc| {
            carried(a + b + u64::from(scc))
        });
        self.add("subb_u32", word, two, |a, b, scc| {
            carried(a.wrapping_sub(b + u64::from(scc)))
        });
        self.add("sub_i32", word, two, move |a, b, _| {
            overflowed(int(a) - int(b))
        });
        for name in ["add_i32", "addk_i32"] {
            self.add(name, word, two, move |a, b, _| overflowed(int(a) + int(b)));
        }
        for by in 1..=4 {
            self.add(&format!("lshl{by}_add_u32"), word, two, move |a, b, _| {
                carried((a << by) + b)
            });
        }
        let first = |a, b, first: bool| (if first { a } else { b }, Some(first));
        self.add("min_u32", word, two, move |a, b, _| first(a, b, a < b));
        self.add("max_u32", word, two, move |a, b, _| first(a, b, a > b));
        self.add("min_i32", word, two, move |a, b, _| {
            first(a, b, int(a) < int(b))
        });
        self.add("max_i32", word, two, move |a, b, _| {
            first(a, b, int(a) > int(b))
        });
        self.quiet("mul_i32", B32, two, |a, b| a * b);
        self.quiet("mulk_i32", B32, two, |a, b| a * b);
        self.quiet("mul_hi_u32", B32, two, |a, b| (a * b) >> 32);
        self.quiet("mul_hi_i32", B32, two, move |a, b| {
            ((int(a) * int(b)) >> 32) as u64
        });
        self.tested("abs_i32", B32, &[B32], move |a, _| int(a).unsigned_abs());
        self.tested("absdiff_i32", B32, two, move |a, b| {
            int(a.wrapping_sub(b)).unsigned_abs()
        });
        self.quiet("sext_i32_i8", B32, &[B32], |a, _| signed(a, 8) as u64);
        self.quiet("sext_i32_i16", B32, &[B32], |a, _| signed(a, 16) as u64);
        self.quiet("movk_i32", B32, &[B32], |a, _| a);
        self.add("cmovk_i32", word, two, |a, old, scc| {
            (if scc { a } else { old }, None)
        });
        self.quiet("pack_ll_b32_b16", B32, two, |a, b| a & 0xffff | b << 16);
        self.quiet("pack_lh_b32_b16", B32, two, |a, b| {
            a & 0xffff | b & 0xffff_0000
        });
        self.quiet("pack_hh_b32_b16", B32, two, |a, b| {
            a >> 16 | b & 0xffff_0000
        });
        self.quiet("bitreplicate_b64_b32", B64, &[B32], |a, _| {
            (0..32).map(|bit| ((a >> bit & 1) * 3) << (bit * 2)).sum()
        });
        self.quiet("add_u64_pseudo", B64, &[B64, B64], u64::wrapping_add);
        self.quiet("sub_u64_pseudo", B64, &[B64, B64], u64::wrapping_sub);
    }

    /// The sources are one value, two, a value and a bit's number, and the other way round.
    fn bits(&mut self, bits: u32, of: Type, [one, two, numbered, setting]: [&'static [Type]; 4]) {
        let name = |name: &str| format!("{name}{bits}");
        let bit = move |number: u64| number as u32 & (bits - 1);
        let signed_numbered = if bits == 64 { &[I64, B32] } else { numbered };
        type Logic = fn(u64, u64) -> u64;
        let logic: [(&str, Logic); 10] = [
            ("and_b", |a, b| a & b),
            ("or_b", |a, b| a | b),
            ("xor_b", |a, b| a ^ b),
            ("andn1_b", |a, b| !a & b),
            ("andn2_b", |a, b| a & !b),
            ("orn1_b", |a, b| !a | b),
            ("orn2_b", |a, b| a | !b),
            ("nand_b", |a, b| !(a & b)),
            ("nor_b", |a, b| !(a | b)),
            ("xnor_b", |a, b| !(a ^ b)),
        ];
        let mask = field(u64::MAX, 0, bits);
        for (own, op) in logic {
            self.add(&name(own), Some(of), two, move |a, b, _| {
                let value = op(a, b) & mask;
                (value, Some(value != 0))
            });
        }
        self.quiet(&name("mov_b"), of, one, |a, _| a);
        for own in ["cselect_b", "cmov_b"] {
            self.add(&name(own), Some(of), two, |a, b, scc| {
                (if scc { a } else { b }, None)
            });
        }
        self.tested(&name("not_b"), of, one, |a, _| !a);
        self.tested(&name("lshl_b"), of, numbered, move |a, by| a << bit(by));
        self.tested(&name("lshr_b"), of, numbered, move |a, by| a >> bit(by));
        self.tested(&name("ashr_i"), of, signed_numbered, move |a, by| {
            (signed(a, bits) >> bit(by)) as u64
        });
        self.tested(&name("bfe_u"), of, numbered, move |a, b| {
            field(a, bit(b), field(b, 16, 7) as u32)
        });
        self.tested(&name("bfe_i"), of, signed_numbered, move |a, b| {
            signed_field(signed(a, bits), bit(b), field(b, 16, 7) as u32) as u64
        });
        self.quiet(&name("bfm_b"), of, &[B32, B32], move |count, first| {
            field(u64::MAX, 0, bit(count)) << bit(first)
        });
        self.quiet(&name("brev_b"), of, one, move |a, _| {
            a.reverse_bits() >> (64 - bits)
        });
        self.quiet(&name("bitset0_b"), of, setting, move |number, old| {
            old & !(1 << bit(number))
        });
        self.quiet(&name("bitset1_b"), of, setting, move |number, old| {
            old | 1 << bit(number)
        });
        let quads = |a: u64| (0..16).filter(move |quad| field(a, quad * 4, 4) != 0);
        self.tested(&name("wqm_b"), of, one, move |a, _| {
            quads(a).map(|quad| 15 << (quad * 4)).sum()
        });
        self.tested(&name("quadmask_b"), of, one, move |a, _| {
            quads(a).map(|quad| 1 << quad).sum()
        });
        let lowest = |a: u64| {
            if a == 0 {
                u64::MAX
            } else {
                a.trailing_zeros().into()
            }
        };
        let highest = move |a: u64| {
            if a == 0 {
                u64::MAX
            } else {
                (a.leading_zeros() + bits - 64).into()
            }
        };
        for (ones, flip) in [(0, mask), (1, 0)] {
            self.tested(
                &name(&format!("bcnt{ones}_i32_b")),
                B32,
                one,
                move |a, _| (a ^ flip).count_ones().into(),
            );
            self.quiet(&name(&format!("ff{ones}_i32_b")), B32, one, move |a, _| {
                lowest(a ^ flip)
            });
            self.add(
                &name(&format!("bitcmp{ones}_b")),
                None,
                numbered,
                move |a, number, _| (0, Some(a >> bit(number) & 1 == ones)),
            );
        }
        self.quiet(&name("flbit_i32_b"), B32, one, move |a, _| highest(a));
        let own = if bits == 64 {
            "flbit_i32_i64"
        } else {
            "flbit_i32"
        };
        self.quiet(own, B32, &signed_numbered[..1], move |a, _| {
            highest(if signed(a, bits) < 0 { a ^ mask } else { a })
        });
    }

    fn comparisons(&mut self) {
        for (relations, name) in (1..).zip(["lt", "eq", "le", "gt", "lg", "ge"]) {
            for form in ["cmp", "cmpk"] {
                self.add(
                    &format!("{form}_{name}_u32"),
                    None,
                    &[B32, B32],
                    move |a, b, _| (0, Some(related(a, b, relations))),
                );
                self.add(
                    &format!("{form}_{name}_i32"),
                    None,
                    &[B32, B32],
                    move |a, b, _| (0, Some(related(a as i32, b as i32, relations))),
                );
            }
            self.add(
                &format!("cmp_{name}_u64"),
                None,
                &[B64, B64],
                move |a, b, _| (0, Some(related(a, b, relations))),
            );
        }
    }
}
