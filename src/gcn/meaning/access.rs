//! Memory instructions. Their names are regular enough to be read, where the others need a table.

use super::signed_field;
use crate::float::Format;
use crate::gcn::{Instruction, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Scalar,
    ScalarBuffer,
    Buffer,
    Flat,
    Global,
    Scratch,
    Local,
}

/// The new value, from the old one, the data, the second data and the size in bits.
type Update = fn(u64, u64, u64, u32) -> u64;

#[derive(Clone, Copy)]
pub enum Action {
    Load,
    Store,
    Atomic { update: Update, two: bool },
}

#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub action: Action,
    /// For each lane and each address.
    pub bytes: u32,
    pub signed: bool,
    /// Only this half of the register takes part: the high one, if true.
    pub half: Option<bool>,
    /// It has two offsets, in units of so many bytes.
    pub pair: Option<u32>,
}

const SPACES: [(&str, Space); 7] = [
    ("s_buffer_", Space::ScalarBuffer),
    ("s_", Space::Scalar),
    ("buffer_", Space::Buffer),
    ("flat_", Space::Flat),
    ("global_", Space::Global),
    ("scratch_", Space::Scratch),
    ("ds_", Space::Local),
];

fn real(a: u64, b: u64, bits: u32, op: fn(f64, f64) -> f64) -> u64 {
    let format = if bits == 32 {
        Format::Single
    } else {
        Format::Double
    };
    format.encode(op(format.decode(a), format.decode(b)))
}

/// `kind` is `i`, `u`, `b` or `f`, where the name says.
fn atomic(name: &str, kind: char) -> Option<Action> {
    fn less(a: u64, b: u64, bits: u32) -> bool {
        signed_field(a as i64, 0, bits) < signed_field(b as i64, 0, bits)
    }
    let update: Update = match (name, kind) {
        ("add", 'f') => |old, a, _, bits| real(old, a, bits, |a, b| a + b),
        ("min", 'f') | ("fmin", _) => |old, a, _, bits| real(old, a, bits, f64::min),
        ("max", 'f') | ("fmax", _) => |old, a, _, bits| real(old, a, bits, f64::max),
        (_, 'f') => return None,
        ("swap" | "wrxchg", _) => |_, a, _, _| a,
        ("cmpswap", _) => |old, new, wanted, _| if old == wanted { new } else { old },
        ("cmpst", _) => |old, wanted, new, _| if old == wanted { new } else { old },
        ("add", _) => |old, a, _, _| old.wrapping_add(a),
        ("sub", _) => |old, a, _, _| old.wrapping_sub(a),
        ("rsub", _) => |old, a, _, _| a.wrapping_sub(old),
        ("csub", _) => |old, a, _, _| old.saturating_sub(a),
        ("inc", _) => |old, most, _, _| if old >= most { 0 } else { old + 1 },
        ("dec", _) => |old, most, _, _| {
            if old == 0 || old > most {
                most
            } else {
                old - 1
            }
        },
        ("min", 'i') | ("smin", _) => |old, a, _, bits| if less(a, old, bits) { a } else { old },
        ("max", 'i') | ("smax", _) => |old, a, _, bits| if less(old, a, bits) { a } else { old },
        ("min" | "umin", _) => |old, a, _, _| old.min(a),
        ("max" | "umax", _) => |old, a, _, _| old.max(a),
        ("and", _) => |old, a, _, _| old & a,
        ("or", _) => |old, a, _, _| old | a,
        ("xor", _) => |old, a, _, _| old ^ a,
        ("mskor", _) => |old, mask, a, _| old & !mask | a,
        _ => return None,
    };
    Some(Action::Atomic {
        update,
        two: ["cmpswap", "cmpst", "mskor"].contains(&name),
    })
}

/// The kind and the bytes of a type such as `u16`, `sbyte` or `dwordx4`.
fn size(name: &str) -> Option<(char, u32)> {
    Some(match name {
        "ubyte" | "byte" => ('u', 1),
        "sbyte" => ('i', 1),
        "ushort" | "short" => ('u', 2),
        "sshort" => ('i', 2),
        "dword" => ('b', 4),
        "x2" => ('b', 8),
        _ => match name.strip_prefix("dwordx") {
            Some(count) => (
                'b',
                count.parse::<u32>().ok().filter(|count| *count <= 16)? * 4,
            ),
            None => (
                name.chars().next().filter(|kind| "iubf".contains(*kind))?,
                u32::from(name[1..].parse::<u8>().ok()? / 8),
            ),
        },
    })
}

impl Access {
    pub(super) fn named(name: &str) -> Option<Self> {
        let (rest, space) = SPACES
            .iter()
            .find_map(|&(start, space)| Some((name.strip_prefix(start)?, space)))?;
        let (rest, half) = match (rest.strip_suffix("_d16_hi"), rest.strip_suffix("_d16")) {
            (Some(rest), _) => (rest, Some(true)),
            (_, Some(rest)) => (rest, Some(false)),
            _ => (rest, None),
        };
        let words: Vec<&str> = rest.split('_').filter(|word| *word != "rtn").collect();
        let (verb, (kind, bytes)) = match words[..] {
            ["atomic", verb] => (verb, ('b', 4)),
            ["atomic", verb, of] | [verb, of] => (verb, size(of)?),
            _ => return None,
        };
        let (verb, pair) = match (verb.strip_suffix("2st64"), verb.strip_suffix('2')) {
            (Some(verb), _) => (verb, Some(bytes * 64)),
            (_, Some(verb)) => (verb, Some(bytes)),
            _ => (verb, None),
        };
        let action = match verb {
            "load" | "read" => Action::Load,
            _ if matches!(space, Space::Scalar | Space::ScalarBuffer) => return None,
            "store" | "write" => Action::Store,
            _ if pair.is_some() || bytes < 4 => return None,
            _ => atomic(verb, kind)?,
        };
        Some(Self {
            space,
            action,
            bytes,
            signed: kind == 'i',
            half,
            pair,
        })
    }

    /// The words of its result and of each of its sources.
    pub fn words(&self, instruction: &Instruction) -> (u32, [u32; 4]) {
        let (value, local) = (self.bytes.div_ceil(4), self.space == Space::Local);
        let (result, data, second) = match self.action {
            Action::Load => (value << u32::from(self.pair.is_some()), 0, false),
            Action::Store => (0, value, self.pair.is_some()),
            Action::Atomic { two, .. } => (
                if instruction.glc { value } else { 0 },
                value << u32::from(two && !local),
                two,
            ),
        };
        let based = instruction.sources[3] != Operand::None;
        let [address, third, base] = match self.space {
            Space::Scalar => [0, 1, 2],
            Space::ScalarBuffer => [0, 1, 4],
            Space::Buffer if instruction.addr64 => [2, 1, 4],
            Space::Buffer => [
                u32::from(instruction.offen) + u32::from(instruction.idxen),
                1,
                4,
            ],
            Space::Flat => [2, 0, 0],
            Space::Global => [if based { 1 } else { 2 }, 0, 2],
            Space::Scratch => [1, 0, 1],
            Space::Local => [1, if second { value } else { 0 }, 0],
        };
        (result, [address, data, third, base])
    }
}
