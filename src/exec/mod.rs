//! Executors, and what they share: memory, the ways a run ends, and the comparison of outputs.

mod abi;
pub mod compare;
pub mod emulator;
mod groups;
pub mod memory;
pub mod race;
pub mod reference;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::llvm::program::Site;

/// The lanes of a mask, the lowest first. The remainder spares the users' bounds checks.
#[inline(always)]
fn each_lane(mut lanes: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize % 64);
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

/// The buffers after a run, by their argument's index.
pub type Outputs = BTreeMap<usize, Output>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub bytes: Arc<Vec<u8>>,
    /// The bits that hold nothing defined; empty if there are none.
    pub undefined: Vec<u8>,
}

/// Why a run gave no outputs.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Undefined(Box<Fault>),
    /// What the executor lacks, by name.
    Unsupported(String),
    /// It ran out of time, or of steps, here.
    Endless(Box<Fault>),
    Cancelled,
}

/// Something that a work-item did.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: Kind,
    /// Its global id, as text.
    pub work_item: String,
    /// What it did, as words that follow its name.
    pub did: String,
    pub place: Place,
    /// The other access of a race, or where an undefined value came from.
    pub related: Option<(String, Place)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    OutOfBounds,
    Misaligned,
    DataRace,
    DivergentBarrier,
    UndefinedValue,
    UndefinedOperation,
    NeverEnds,
    /// These are found only in machine code.
    MissingWait,
    UnwrittenRegister,
    UndeclaredResource,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub function: String,
    pub site: Site,
    /// In the user's file.
    pub line: Option<(String, u32)>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.line {
            Some((file, line)) => write!(f, "at {file}:{line}"),
            None => write!(f, "in {}", self.function),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}: work-item {} {} {}",
            self.kind.to_string().replace('-', " "),
            self.work_item,
            self.did,
            self.place
        )?;
        self.related
            .iter()
            .try_for_each(|(what, place)| write!(f, "; {what} {place}"))
    }
}
