//! Turns a function of one lane into an operation on a wave.
//!
//! The function's own types say what the instruction reads and writes. Lanes are taken sixteen at a
//! time, in loops that become the host's vector instructions, and sixteen idle ones cost nothing.

use std::array::from_fn;

use multiversion::multiversion;
use rustc_hash::FxHashMap;

use super::{Type, VECTORS};
use crate::float::Format;

const BLOCK: usize = 16;

/// One vector register.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row(pub [u32; 64]);

#[derive(Clone, Copy)]
pub enum Source {
    /// This row, and the next for 64 bits.
    Row(usize),
    /// One value for all lanes; for flags, a bit for each.
    Same(u64),
}

/// Sources are read before the result is written, so they may be the same rows.
pub struct Call {
    pub sources: [Source; 4],
    pub result: usize,
    pub lanes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Denormals {
    ByMode,
    Flushed,
    Kept,
    /// By the mode from GFX9 on; kept before.
    Selected,
}

/// Where an instruction has a source that its encoding has no field for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Implied {
    Nothing,
    /// The third source is the result.
    Accumulator,
    /// This source is the literal that follows.
    Literal(usize),
    /// The third source is this: which of less, equal, greater and unordered make a comparison true.
    Relations(u32),
}

type Run = dyn Fn(&mut [Row], &Call) -> u64 + Send + Sync;

pub struct Vector {
    pub name: String,
    /// Returns the flags of the lanes that it ran.
    pub run: std::sync::Arc<Run>,
    pub sources: Vec<Type>,
    pub result: Option<Type>,
    pub flags: bool,
    /// The flags also go to EXEC.
    pub sets_exec: bool,
    pub implied: Implied,
    pub denormals: Denormals,
    /// Which denormal modes bear on it: bit 0 for singles, bit 1 for halves and doubles.
    pub floats: u8,
}

impl Vector {
    /// What an integer operation becomes under `clamp`.
    pub fn saturating(&self) -> Option<&'static Self> {
        VECTORS.get(&format!("{} clamp", self.name))
    }

    /// What a call starts with, before the sources that an instruction names are put in.
    #[inline(always)]
    pub fn implied_sources(&self) -> [Source; 4] {
        let relations = if let Implied::Relations(relations) = self.implied {
            relations
        } else {
            0
        };
        [0, 0, relations.into(), 0].map(Source::Same)
    }

    pub(super) fn denormals(self, denormals: Denormals) -> Self {
        Self { denormals, ..self }
    }

    pub(super) fn implying(&self, implied: Implied) -> Self {
        Self {
            implied,
            name: String::new(),
            run: self.run.clone(),
            sources: self.sources.clone(),
            ..*self
        }
    }
}

#[derive(Default)]
pub(super) struct Table(pub FxHashMap<String, Vector>);

impl Table {
    /// `names` are parted by commas, and lack their `v_`.
    pub fn add(&mut self, names: &str, op: Vector) {
        for name in names.split(", ") {
            let name = format!("v_{name}");
            self.0.insert(
                name.clone(),
                Vector {
                    name,
                    ..op.implying(op.implied)
                },
            );
        }
    }

    /// An operation that is there already, with one source implied.
    pub fn add_form(&mut self, names: &str, of: &str, implied: Implied) {
        self.add(names, self.0[&format!("v_{of}")].implying(implied));
    }

    /// Comparisons by their relations, in the order of their names; each also as one that sets EXEC.
    pub fn add_comparisons(&mut self, names: &str, suffix: &str, op: &Vector) {
        for (relations, name) in (0..).zip(names.split(' ')) {
            let mut op = op.implying(Implied::Relations(relations));
            op.sources.truncate(2);
            self.add_comparison(&format!("{name}_{suffix}"), op);
        }
    }

    pub fn add_comparison(&mut self, name: &str, op: Vector) {
        self.add(
            &format!("cmpx_{name}, cmpsx_{name}"),
            Vector {
                sets_exec: true,
                ..op.implying(op.implied)
            },
        );
        self.add(&format!("cmp_{name}, cmps_{name}"), op);
    }
}

/// A half, widened; it is rounded when it is written.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Half(pub f64);

pub(super) trait Lane: Copy {
    const TYPE: Type;
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! lanes {
    ($($lane:ty: $of:expr, |$bits:ident| $from:expr, |$own:ident| $to:expr;)*) => {$(
        impl Lane for $lane {
            const TYPE: Type = $of;
            #[inline(always)]
            fn of($bits: u64) -> Self {
                $from
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                let $own = self;
                $to
            }
        }
    )*};
}

lanes! {
    u16: Type::B16, |bits| bits as u16, |own| own as u64;
    i16: Type::B16, |bits| bits as i16, |own| own as u16 as u64;
    u32: Type::B32, |bits| bits as u32, |own| own as u64;
    i32: Type::B32, |bits| bits as i32, |own| own as u32 as u64;
    u64: Type::B64, |bits| bits, |own| own;
    i64: Type::I64, |bits| bits as i64, |own| own as u64;
    bool: Type::Flag, |bits| bits != 0, |own| own as u64;
    Half: Type::Float(Format::Half), |bits| Half(Format::Half.decode(bits & 0xffff)), |own| Format::Half.encode(own.0);
    f32: Type::Float(Format::Single), |bits| f32::from_bits(bits as u32), |own| own.to_bits() as u64;
    f64: Type::Float(Format::Double), |bits| f64::from_bits(bits), |own| own.to_bits();
}

/// A value, a flag, or both.
pub(super) trait Outcome: Copy {
    const VALUE: Option<Type>;
    const FLAG: bool;
    fn parts(self) -> (u64, bool);
}

impl<T: Lane> Outcome for T {
    const VALUE: Option<Type> = if Self::FLAG { None } else { Some(T::TYPE) };
    const FLAG: bool = matches!(T::TYPE, Type::Flag);
    #[inline(always)]
    fn parts(self) -> (u64, bool) {
        (self.bits(), self.bits() != 0)
    }
}

impl<T: Lane> Outcome for (T, bool) {
    const VALUE: Option<Type> = Some(T::TYPE);
    const FLAG: bool = true;
    #[inline(always)]
    fn parts(self) -> (u64, bool) {
        (self.0.bits(), self.1)
    }
}

const fn is_wide(of: Option<Type>) -> bool {
    matches!(
        of,
        Some(Type::B64 | Type::I64 | Type::Float(Format::Double))
    )
}

/// The low and the high words of a block of lanes.
type Block = [[u32; BLOCK]; 2];

#[inline(always)]
fn load<T: Lane>(rows: &[Row], source: Source, block: usize) -> Block {
    let part = |row: usize| rows[row].0.as_chunks().0[block];
    match source {
        Source::Same(flags) if matches!(T::TYPE, Type::Flag) => {
            let flags = (flags >> (block * BLOCK)) as u32;
            [from_fn(|lane| flags & 1 << lane), [0; BLOCK]]
        }
        Source::Same(value) => [[value as u32; BLOCK], [(value >> 32) as u32; BLOCK]],
        Source::Row(row) if is_wide(Some(T::TYPE)) => [part(row), part(row + 1)],
        Source::Row(row) => [part(row), [0; BLOCK]],
    }
}

#[inline(always)]
fn pick<T: Lane>(block: &Block, lane: usize) -> T {
    let high = if is_wide(Some(T::TYPE)) {
        u64::from(block[1][lane]) << 32
    } else {
        0
    };
    T::of(u64::from(block[0][lane]) | high)
}

#[inline(always)]
fn store(row: &mut Row, block: usize, values: [u32; BLOCK], lanes: u32) {
    let to: &mut [u32; BLOCK] = &mut row.0.as_chunks_mut().0[block];
    if lanes == 0xffff {
        *to = values;
    } else {
        for lane in 0..BLOCK {
            let keep = if lanes & 1 << lane == 0 { u32::MAX } else { 0 };
            to[lane] = to[lane] & keep | values[lane] & !keep;
        }
    }
}

macro_rules! arities {
    ($($name:ident $each:ident ($($of:ident $value:ident $place:literal),*);)*) => {$(
        #[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt"))]
        fn $each<$($of: Lane,)* R: Outcome, F: Fn($($of),*) -> R>(rows: &mut [Row], call: &Call, op: &F) -> u64 {
            let mut all = 0;
            for block in 0..64 / BLOCK {
                let lanes = (call.lanes >> (block * BLOCK)) as u32 & 0xffff;
                if lanes == 0 {
                    continue;
                }
                $(let $value = load::<$of>(rows, call.sources[$place], block);)*
                let (mut low, mut high, mut flags) = ([0; BLOCK], [0; BLOCK], 0u32);
                for lane in 0..BLOCK {
                    let (value, flag) = op($(pick(&$value, lane)),*).parts();
                    (low[lane], high[lane]) = (value as u32, (value >> 32) as u32);
                    flags |= if R::FLAG && flag { 1 << lane } else { 0 };
                }
                if R::VALUE.is_some() {
                    store(&mut rows[call.result], block, low, lanes);
                }
                if is_wide(R::VALUE) {
                    store(&mut rows[call.result + 1], block, high, lanes);
                }
                all |= u64::from(flags & lanes) << (block * BLOCK);
            }
            all
        }

        pub(super) fn $name<$($of: Lane,)* R: Outcome>(op: impl Fn($($of),*) -> R + Send + Sync + 'static) -> Vector {
            let run = move |rows: &mut [Row], call: &Call| $each(rows, call, &op);
            vector(std::sync::Arc::new(run), &[$($of::TYPE),*], R::VALUE, R::FLAG)
        }
    )*};
}

arities! {
    one each_one (A a 0);
    two each_two (A a 0, B b 1);
    three each_three (A a 0, B b 1, C c 2);
    four each_four (A a 0, B b 1, C c 2, D d 3);
}

fn vector(run: std::sync::Arc<Run>, sources: &[Type], result: Option<Type>, flags: bool) -> Vector {
    let formats = sources.iter().chain(&result).filter_map(|of| of.format());
    Vector {
        name: String::new(),
        run,
        sources: sources.into(),
        result,
        flags,
        sets_exec: false,
        implied: Implied::Nothing,
        denormals: Denormals::ByMode,
        floats: formats.fold(0, |all, format| {
            all | if format == Format::Single { 1 } else { 2 }
        }),
    }
}

/// Whether the relation between two values is one of `relations`.
#[inline(always)]
pub(super) fn related<T: PartialOrd>(a: T, b: T, relations: u32) -> bool {
    let (less, equal, greater) = (a < b, a == b, a > b);
    let has = |bit: u32| relations & bit != 0;
    less & has(1) | equal & has(2) | greater & has(4) | !(less | equal | greater) & has(8)
}
