//! Gives each of a function's virtual registers and stack slots a place.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Linker;
use super::syntax::{Line, Value};
use crate::exec::emulator::space::{PRIVATE, SHARED};
use crate::gcn::{Operand, register};

/// Where the calling convention has the stack and frame pointers, and where LLVM first reserves the scratch buffer.
pub const STACK_POINTER: u32 = 32;
pub const FRAME_POINTER: u32 = 33;
pub const RESERVED_BUFFER: u32 = 96;

/// Scalar instructions whose carry is a lane mask. They are run as the vector ones that they may become.
pub const CARRYING: [(&str, &str); 4] = [
    ("S_UADDO_PSEUDO", "V_ADD_CO_U32"),
    ("S_USUBO_PSEUDO", "V_SUB_CO_U32"),
    ("S_ADD_CO_PSEUDO", "V_ADDC_U32"),
    ("S_SUB_CO_PSEUDO", "V_SUBB_U32"),
];

#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub at: Operand,
    pub words: u32,
    /// `vreg_1`: a bit in each lane, where a scalar register has a mask of them.
    pub is_flag: bool,
}

impl Place {
    pub fn new(at: Operand, words: u32) -> Self {
        Self {
            at,
            words,
            is_flag: false,
        }
    }

    pub fn is_vector(self) -> bool {
        matches!(self.at, Operand::Vector(_))
    }

    /// By an index such as `sub2_sub3`.
    pub fn part(self, index: &str) -> Option<Self> {
        if index.is_empty() {
            return Some(self);
        }
        let words: Vec<u32> = index
            .split('_')
            .map(|word| word.strip_prefix("sub")?.parse().ok())
            .collect::<Option<_>>()?;
        let count = words.len() as u32;
        (words[0].saturating_add(count) <= self.words)
            .then(|| Self::new(self.at.skip(words[0]), count))
    }
}

pub struct Places<'a> {
    virtuals: FxHashMap<&'a str, Place>,
    /// The offsets of stack slots in a lane's private memory.
    slots: FxHashMap<u32, u32>,
}

/// Whether a class is of vector registers, and its bits.
fn class(name: &str) -> Option<(bool, u32)> {
    let bits = name
        .split('_')
        .find_map(|word| word.parse().ok())
        .filter(|bits| *bits <= 1024)?;
    Some((name.starts_with(['v', 'a']), bits))
}

/// Instruction selection leaves values that differ between lanes in scalar registers, for
/// `si-fix-sgpr-copies` to move. These are those registers, and all that is worked out from them.
fn differing<'a>(
    lines: &[&Line<'a>],
    classes: &FxHashMap<&str, (bool, u32)>,
) -> FxHashSet<&'a str> {
    let mut found = FxHashSet::default();
    loop {
        let (known, mut scc) = (found.len(), false);
        for line in lines {
            let differs = |value: &Value| match value {
                Value::Virtual { name, .. } => {
                    found.contains(name)
                        || classes
                            .get(name)
                            .is_some_and(|&(vector, bits)| vector && bits > 1)
                }
                Value::Physical(name) => name.starts_with("vgpr"),
                _ => false,
            };
            let passes_on = ["COPY", "PHI", "REG_SEQUENCE", "INSERT_SUBREG"].contains(&line.opcode)
                || line.opcode.starts_with("S_") && !line.opcode.contains("LOAD");
            let own = passes_on && (line.uses.iter().any(differs) || line.reads_scc && scc)
                || CARRYING.iter().any(|(name, _)| *name == line.opcode);
            if line.writes_scc || line.results.first() == Some(&Value::Physical("scc")) {
                scc = own;
            }
            if let (Some(&Value::Virtual { name, .. }), true) = (line.results.first(), own) {
                found.extend(
                    classes
                        .get(name)
                        .is_some_and(|(vector, _)| !vector)
                        .then_some(name),
                );
            }
        }
        if found.len() == known {
            return found;
        }
    }
}

impl<'a> Places<'a> {
    /// `head` has the function's lines before its first block.
    pub fn new(lines: &[&Line<'a>], head: &str, linker: &mut Linker) -> Self {
        let mentions = lines
            .iter()
            .flat_map(|line| line.results.iter().chain(&line.uses));
        let classes: FxHashMap<&str, (bool, u32)> = mentions
            .filter_map(|value| match *value {
                Value::Virtual {
                    name, class: own, ..
                } => Some((name, class(own)?)),
                _ => None,
            })
            .collect();
        let differing = differing(lines, &classes);
        let virtuals = classes.iter().map(|(&name, &(vector, bits))| {
            let words = if bits == 1 && !vector {
                linker.mask_words
            } else {
                bits.div_ceil(32)
            };
            (
                name,
                Place {
                    is_flag: vector && bits == 1,
                    ..linker.fresh(vector || differing.contains(name), words)
                },
            )
        });
        let virtuals = virtuals.collect();
        let slots = head.lines().filter_map(|line| {
            let (number, rest) = line.trim().strip_prefix("fi#")?.split_once(':')?;
            let after = |key: &str| {
                rest.split_once(key)?
                    .1
                    .split(',')
                    .next()?
                    .trim()
                    .parse::<u32>()
                    .ok()
            };
            let (number, size, start) = (
                number.parse().ok()?,
                after("size=")?,
                linker.stack.checked_next_multiple_of(after("align=")?)?,
            );
            linker.stack = start.saturating_add(size);
            Some((number, start))
        });
        Self {
            virtuals,
            slots: slots.collect(),
        }
    }

    pub fn of(&self, value: Value, linker: &Linker) -> Option<Place> {
        let constant = |value: u64| Some(Place::new(Operand::Constant(value), 2));
        match value {
            Value::Virtual { name, part, .. } => self.virtuals.get(name)?.part(part),
            Value::Physical(name) => physical(name),
            Value::Immediate(value) => constant(value as u64),
            Value::Slot(number) => constant((*self.slots.get(&number)?).into()),
            // `s_getpc_b64` gives zero here. The offsets make up for where the literals lie after it.
            Value::Symbol { name, offset, flag } => {
                let address = linker.address(name, flag)?.wrapping_add_signed(offset);
                match (flag.starts_with("abs"), flag.ends_with("-hi")) {
                    (true, high) => constant(address >> if high { 32 } else { 0 }),
                    (false, true) => constant(address.wrapping_sub(12) >> 32),
                    (false, false) => constant(address.wrapping_sub(4)),
                }
            }
            _ => None,
        }
    }
}

fn physical(name: &str) -> Option<Place> {
    let scalar = |first, words| Some(Place::new(Operand::Scalar(first), words));
    let (whole, half) = match (name.strip_suffix("_lo"), name.strip_suffix("_hi")) {
        (Some(whole), _) => (whole, "sub0"),
        (_, Some(whole)) => (whole, "sub1"),
        _ => (name, ""),
    };
    let window = |high: u32| Some(Place::new(Operand::Constant(u64::from(high) << 32), 2));
    let place = match whole {
        "vcc" => scalar(register::VCC, 2),
        "exec" => scalar(register::EXEC, 2),
        "flat_scr" => scalar(register::FLAT_SCRATCH, 2),
        "m0" => scalar(register::M0, 1),
        "sp_reg" => scalar(STACK_POINTER, 1),
        "fp_reg" => scalar(FRAME_POINTER, 1),
        "private_rsrc_reg" => scalar(RESERVED_BUFFER, 4),
        "src_shared_base" => window(SHARED),
        "src_private_base" => window(PRIVATE),
        "scc" => Some(Place::new(Operand::Special(register::SCC), 1)),
        "noreg" | "sgpr_null" | "sgpr_null64" | "null" => Some(Place::new(Operand::None, 2)),
        _ => {
            let numbers: Vec<u8> = whole
                .split('_')
                .map(|one| one.get(1..)?.strip_prefix("gpr")?.parse().ok())
                .collect::<Option<_>>()?;
            let (first, words) = (u32::from(numbers[0]), numbers.len().min(32) as u32);
            match whole.as_bytes()[0] {
                b's' if first < register::VCC => scalar(first, words),
                b'v' => Some(Place::new(Operand::Vector(first), words)),
                b'a' => Some(Place::new(
                    Operand::Vector(register::ACCUMULATORS + first),
                    words,
                )),
                _ => None,
            }
        }
    };
    place?.part(half)
}
