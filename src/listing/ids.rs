//! Indices into a listing's flat vectors, and spans into its text.

use std::ops::Range;

macro_rules! index {
    ($(#[$doc:meta] $name:ident),*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Ids<$name> {
            pub fn iter(self) -> impl DoubleEndedIterator<Item = $name> + ExactSizeIterator + Clone {
                (self.start.0..self.end.0).map($name)
            }

            pub fn len(self) -> usize {
                self.range().len()
            }

            pub fn is_empty(self) -> bool {
                self.start == self.end
            }

            pub fn range(self) -> Range<usize> {
                self.start.index()..self.end.index()
            }

            /// The id of the `n`th member.
            pub fn at(self, n: usize) -> $name {
                $name(self.start.0 + n as u32)
            }

            /// The inverse of [`Self::at`].
            pub fn position(self, id: $name) -> Option<usize> {
                (self.start <= id && id < self.end).then(|| (id.0 - self.start.0) as usize)
            }
        }
    )*};
}

index! {
    /// A function that has a body.
    FunctionId,
    /// A basic block, numbered through the whole listing.
    BlockId,
    /// An instruction, numbered through the whole listing.
    InstId,
    /// Something with a name. Values and blocks of different functions are different symbols.
    SymbolId
}

/// Consecutive ids: the blocks of a function, the instructions of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ids<T> {
    pub start: T,
    pub end: T,
}

impl<T: Copy> Ids<T> {
    pub(super) fn none_yet(next: T) -> Self {
        Self {
            start: next,
            end: next,
        }
    }
}

/// Bytes of a listing; read them with [`super::Listing::str`]. A name that the text only implies
/// (an entry label) or spells with escapes has a span past the end of the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
        }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span {
            start: self.start,
            end: last.end,
        }
    }
}
