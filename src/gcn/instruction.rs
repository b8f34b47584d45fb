//! An instruction, taken apart once so that running it reads no bits. MIR is turned into these too.

use super::Generation;
use super::meaning::{Meaning, Type};
use crate::float::Format as Float;

/// Registers that have a name. The scalar ones are numbered as the encodings number them.
pub mod register {
    /// On GFX9; GFX10 has two more plain registers there.
    pub const FLAT_SCRATCH: u32 = 102;
    pub const VCC: u32 = 106;
    pub const M0: u32 = 124;
    pub const EXEC: u32 = 126;
    /// MIR's virtual registers come after these.
    pub const SCALARS: u32 = 128;
    /// The first of the accumulation registers, among the vector ones.
    pub const ACCUMULATORS: u32 = 256;
    pub const VECTORS: u32 = 512;

    /// Values that can only be read.
    pub const SHARED_BASE: u8 = 235;
    pub const SHARED_LIMIT: u8 = 236;
    pub const PRIVATE_BASE: u8 = 237;
    pub const PRIVATE_LIMIT: u8 = 238;
    pub const VCCZ: u8 = 251;
    pub const EXECZ: u8 = 252;
    pub const SCC: u8 = 253;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    /// It reads as zero, and what is written to it is lost.
    #[default]
    None,
    /// The first of as many as the instruction takes.
    Scalar(u32),
    Vector(u32),
    Constant(u64),
    Special(u8),
}

impl Operand {
    /// The part that starts so many 32-bit words in.
    pub fn skip(self, words: u32) -> Self {
        match self {
            Self::Scalar(first) => Self::Scalar(first + words),
            Self::Vector(first) => Self::Vector(first + words),
            Self::Constant(value) => Self::Constant(value.checked_shr(words * 32).unwrap_or(0)),
            other => other,
        }
    }
}

/// The floats that need no literal, from operand 240 on. The last is 1/2π, as the hardware has it.
pub(super) const INLINE_FLOATS: [f64; 9] = [
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.0,
    -2.0,
    4.0,
    -4.0,
    f64::from_bits(0x3fc4_5f30_6dc9_c882),
];

/// The format in which an operand of this type gets an inline float.
pub(super) fn inline_format(of: Type) -> Float {
    of.format()
        .unwrap_or(if matches!(of, Type::B64 | Type::I64) {
            Float::Double
        } else {
            Float::Single
        })
}

/// A part of a register, in SDWA's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
pub enum Select {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    #[default]
    Whole,
}

impl Select {
    #[inline]
    pub fn half(high: bool) -> Self {
        if high { Self::Word1 } else { Self::Word0 }
    }

    /// Its lowest bit, and how many it has.
    pub fn bits(self) -> (u32, u32) {
        match self {
            Self::Whole => (0, 32),
            Self::Word0 | Self::Word1 => ((self as u32 - 4) * 16, 16),
            byte => (byte as u32 * 8, 8),
        }
    }
}

/// What becomes of the rest of a register, when a part is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
pub enum Unused {
    #[default]
    Pad,
    Sext,
    Preserve,
}

/// The first source comes from another lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dpp {
    Rows {
        control: u16,
        rows: u8,
        banks: u8,
        /// A lane with no source reads zero; if not, it is switched off.
        zero: bool,
        /// Lanes that are switched off can be read.
        inactive: bool,
    },
    /// Three bits for each lane of eight.
    Eight { lanes: u32, inactive: bool },
}

/// How it was encoded, as far as its spelling shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// It has only one.
    #[default]
    Only,
    Short,
    Long,
    Sdwa,
    Dpp,
    /// With a 16-bit constant.
    Immediate,
}

/// Memory instructions keep their address, data, second data or scalar offset, and scalar base or
/// buffer in this order among their sources.
#[derive(Clone, Copy, Default)]
pub struct Instruction {
    /// As its generation spells it.
    pub name: &'static str,
    pub meaning: Meaning,
    pub form: Form,
    pub result: Operand,
    /// Where a vector instruction's carries or comparisons go.
    pub flags: Operand,
    pub sources: [Operand; 4],

    /// These have a bit for each source.
    pub neg: u8,
    pub abs: u8,
    pub sext: u8,
    pub op_sel: u8,
    pub op_sel_hi: u8,
    pub neg_hi: u8,
    pub selects: [Select; 4],
    pub result_select: Select,
    pub unused: Unused,
    pub clamp: bool,
    pub omod: u8,
    pub dpp: Option<Dpp>,

    /// Also the constant of a branch, a wait and the like.
    pub offset: i32,
    pub second_offset: i32,
    /// On an atomic, it returns the old value.
    pub glc: bool,
    pub slc: bool,
    pub dlc: bool,
    pub offen: bool,
    pub idxen: bool,
    pub addr64: bool,

    /// Where a branch goes, as a place in the code; past its end if no instruction starts there.
    pub target: u32,
    /// It works on all lanes, whatever EXEC says. Only MIR has such.
    pub whole_wave: bool,
    /// Its load counts as done at once: it is MIR that has not been given its waits.
    pub unwaited: bool,
    /// The word after it, which a relocation may have made small enough to be inline.
    pub literal: Option<u32>,
    /// No source or result has a modifier.
    pub plain: bool,
    /// How many scalar, vector and accumulation registers a wave must have for it.
    pub needs: (u32, u32, u32),
}

/// GFX9 zeroes the other half of a 16-bit result, but for these.
const KEEP_HALF: [&str; 11] = [
    "v_mad_f16",
    "v_mad_u16",
    "v_mad_i16",
    "v_fma_f16",
    "v_div_fixup_f16",
    "v_mac_f16",
    "v_min3_",
    "v_max3_",
    "v_med3_",
    "v_add_i16",
    "v_sub_i16",
];

impl Instruction {
    pub fn new(name: &'static str, meaning: Meaning) -> Self {
        Self {
            name,
            meaning,
            ..Self::default()
        }
    }

    /// Works out what follows from its fields, once they are all set.
    pub fn settle(mut self, generation: Generation) -> Self {
        if let Meaning::Vector(op) = self.meaning {
            let is_half = |of: Type| of.bits() == 16;
            for (place, &of) in op.sources.iter().enumerate() {
                if is_half(of) && self.op_sel >> place & 1 == 1 {
                    self.selects[place] = Select::Word1;
                }
            }
            let keeps = generation == Generation::Gfx10
                || KEEP_HALF.iter().any(|name| self.name.starts_with(name));
            if op.result.is_some_and(is_half) && keeps && self.form != Form::Sdwa {
                self.result_select = Select::half(self.op_sel & 8 != 0);
                self.unused = Unused::Preserve;
            }
            if self.clamp && op.result.is_some_and(|of| of.format().is_none()) {
                self.meaning = op.saturating().map_or(Meaning::Unknown, Meaning::Vector);
            }
        }
        self.plain = self.neg | self.abs | self.omod == 0
            && !self.clamp
            && self.dpp.is_none()
            && self.result_select == Select::Whole
            && self.selects == [Select::Whole; 4];
        for (operand, words) in self.operands(1) {
            let (need, end) = match operand {
                Operand::Scalar(first) if first < register::FLAT_SCRATCH => {
                    (&mut self.needs.0, first + words)
                }
                Operand::Vector(first @ ..register::ACCUMULATORS) => {
                    (&mut self.needs.1, first + words)
                }
                Operand::Vector(first @ ..register::VECTORS) => {
                    (&mut self.needs.2, first + words - register::ACCUMULATORS)
                }
                _ => continue,
            };
            *need = end.max(*need);
        }
        self
    }

    /// Its result, flags and sources, each with its size in words; 0 for those that it does not have.
    pub fn operands(&self, mask_words: u32) -> [(Operand, u32); 6] {
        let words = |of: Option<Type>| match of {
            Some(Type::Flag) => mask_words,
            of => of.map_or(0, Type::words),
        };
        let (result, flags, sources) = self.meaning.types();
        let (mut result, mut sources) = (words(result), sources.map(words));
        if let Meaning::Access(access) = self.meaning {
            (result, sources) = access.words(self);
        }
        [
            (self.result, result),
            (self.flags, if flags { mask_words } else { 0 }),
            (self.sources[0], sources[0]),
            (self.sources[1], sources[1]),
            (self.sources[2], sources[2]),
            (self.sources[3], sources[3]),
        ]
    }
}
