//! The classes of difference, and sets of them. Every difference has a class, so that hiding
//! noise is a choice of the reader and never a loss in the comparison.

use std::ops::{BitOr, BitOrAssign, Not};

use strum::{Display, EnumCount, EnumIter, IntoEnumIterator};

/// What kind of thing differs, from the most significant to the least.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumCount,
    EnumIter,
    clap::ValueEnum,
)]
#[strum(serialize_all = "lowercase")]
pub enum Class {
    /// Opcodes, types, operands and control flow
    Code,
    /// Only the choice of physical registers
    Registers,
    /// The same values, computed in another form or order: commuted operands, a mirrored
    /// comparison, the same address by other indices, arithmetic moved within its block
    Form,
    /// nsw, inbounds, fast-math flags, alignment; killed, dead and the like in MIR
    Flags,
    /// Attributes of functions, parameters and calls; linkage; assembler directives
    Attributes,
    /// Metadata, debug records, memory operands and branch probabilities
    Metadata,
}

impl Class {
    /// A few words on what belongs to it.
    pub fn examples(self) -> &'static str {
        match self {
            Self::Code => "opcodes, types, operands",
            Self::Registers => "physical registers",
            Self::Form => "commuted, reordered",
            Self::Flags => "nsw, inbounds, align",
            Self::Attributes => "noalias, #0, directives",
            Self::Metadata => "!tbaa, debug records",
        }
    }
}

/// A set of classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Classes(u8);

impl Classes {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << Class::COUNT) - 1);
    /// What counts as a difference unless the user says otherwise.
    pub const USUAL: Self = Self::ALL
        .without(Class::Attributes)
        .without(Class::Metadata);

    pub const fn without(self, class: Class) -> Self {
        Self(self.0 & !(1 << class as u8))
    }

    pub const fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn toggled(self, class: Class) -> Self {
        Self(self.0 ^ (1 << class as u8))
    }

    pub const fn contains(self, class: Class) -> bool {
        self.0 & (1 << class as u8) != 0
    }

    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The members, the most significant first.
    pub fn iter(self) -> impl Iterator<Item = Class> {
        Class::iter().filter(move |&class| self.contains(class))
    }
}

impl From<Class> for Classes {
    fn from(class: Class) -> Self {
        Self(1 << class as u8)
    }
}

impl<T: Into<Classes>> BitOr<T> for Classes {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Classes>> BitOrAssign<T> for Classes {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl Not for Classes {
    type Output = Self;

    fn not(self) -> Self {
        Self(Self::ALL.0 & !self.0)
    }
}
