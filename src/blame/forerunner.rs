//! What an instruction or a block was before a step.
//!
//! A name that LLVM keeps settles it: a named IR value or block, or a virtual register. For the rest
//! the structural diff is asked, and only then computed. An instruction with another opcode is a new
//! one, whatever it is called.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use crate::diff::{Change, Class, Classes, Diff};
use crate::listing::{BlockId, FunctionId, Ids, InstId, Isa, Language, Listing, SymbolKind};

type Side<'a> = (&'a Listing, FunctionId);

pub struct Forerunners<'a> {
    old: Side<'a>,
    new: Side<'a>,
    values: OnceCell<FxHashMap<&'a str, InstId>>,
    blocks: OnceCell<FxHashMap<&'a str, BlockId>>,
    /// From a line of the new function to its line in the old one, both counted from the header,
    /// and whether their code differs.
    lines: OnceCell<FxHashMap<usize, (usize, bool)>>,
}

fn is_number(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_digit())
}

/// The name by which an instruction can be known at another step.
fn lasting_name(listing: &Listing, id: InstId) -> Option<&str> {
    let result = listing[id]
        .result
        .filter(|&result| listing[result].kind == SymbolKind::Value)?;
    let lasts = match listing.language {
        Language::Ir => !is_number(listing.name(result)),
        _ => listing
            .line(listing[listing[listing[id].block].function].lines.start)
            .contains("IsSSA"),
    };
    lasts.then(|| listing.name(result))
}

/// `3` for `bb.3`, `BB#3` and `.LBB0_3`.
fn machine_number(listing: &Listing, block: BlockId) -> &str {
    let name = listing.str(listing[block].name);
    &name[name.trim_end_matches(|c: char| c.is_ascii_digit()).len()..]
}

impl<'a> Forerunners<'a> {
    pub fn new(old: Side<'a>, new: Side<'a>) -> Self {
        Self {
            old,
            new,
            values: OnceCell::new(),
            blocks: OnceCell::new(),
            lines: OnceCell::new(),
        }
    }

    pub fn instruction(&self, id: InstId) -> Option<InstId> {
        let ((old, function), new) = (self.old, self.new.0);
        if old.language != new.language {
            return self
                .printed_from(id)
                .filter(|_| old.language == Language::Mir);
        }
        let named = self.values.get_or_init(|| {
            old[function]
                .instructions
                .iter()
                .filter_map(|id| Some((lasting_name(old, id)?, id)))
                .collect()
        });
        let alike = |found: &InstId| old.opcode(*found) == new.opcode(id);
        let by_name = lasting_name(new, id)
            .and_then(|name| named.get(name))
            .copied()
            .filter(alike);
        by_name.or_else(|| old.instruction_at(self.line(new[id].line())?).filter(alike))
    }

    pub fn block(&self, id: BlockId) -> Option<BlockId> {
        let ((old, function), new) = (self.old, self.new.0);
        let blocks = || old[function].blocks.iter();
        let named = self
            .blocks
            .get_or_init(|| blocks().map(|id| (old.str(old[id].name), id)).collect());
        let (name, origin) = (new.str(new[id].name), new.str(new[id].origin));
        match (old.language, new.language) {
            _ if id == new[self.new.1].blocks.start => blocks().next(),
            (Language::Ir, Language::Ir) if !is_number(name) && named.contains_key(name) => {
                named.get(name).copied()
            }
            (Language::Ir, Language::Mir) => {
                // Selection may cut an IR block into several, of which the first is its heir.
                let first = new[self.new.1]
                    .blocks
                    .iter()
                    .find(|&other| new.str(new[other].origin) == origin);
                named.get(origin).copied().filter(|_| first == Some(id))
            }
            (Language::Mir, Language::Assembly(isa)) if isa != Isa::R600 => {
                blocks().find(|&other| machine_number(old, other) == machine_number(new, id))
            }
            (before, after) if before == after => {
                let line = self.line(new[id].lines.start);
                line.and_then(|line| {
                    old.block_at(line)
                        .filter(|&block| old[block].lines.start == line)
                })
            }
            _ => None,
        }
    }

    /// The machine instruction that a line of assembly was printed from, if its block holds equally
    /// many of that kind on both sides.
    fn printed_from(&self, id: InstId) -> Option<InstId> {
        let (old, new) = (self.old.0, self.new.0);
        let mnemonic = new
            .opcode(id)
            .trim_end_matches("_e32")
            .trim_end_matches("_e64");
        let alike = |listing: &Listing, among: Ids<InstId>| -> Vec<InstId> {
            let fits = |opcode: &str| {
                opcode
                    .split_at_checked(mnemonic.len())
                    .is_some_and(|(start, rest)| {
                        start.eq_ignore_ascii_case(mnemonic)
                            && (rest.is_empty() || rest.starts_with('_'))
                    })
            };
            among
                .iter()
                .filter(|&id| fits(listing.opcode(id)))
                .collect()
        };
        let (before, after) = match new.language {
            // Its MIR has one block, however it branches.
            Language::Assembly(Isa::R600) => {
                (old[self.old.1].instructions, new[self.new.1].instructions)
            }
            _ => (
                old[self.block(new[id].block)?].instructions,
                new[new[id].block].instructions,
            ),
        };
        let (before, after) = (alike(old, before), alike(new, after));
        let place = after.iter().position(|&other| other == id)?;
        (before.len() == after.len()).then(|| before[place])
    }

    /// Whether a block's instructions are not those of its forerunner. Flags and metadata do not count.
    pub fn is_edited(&self, id: BlockId, forerunner: BlockId) -> bool {
        let (old, new) = (self.old.0, self.new.0);
        old[forerunner].instructions.len() != new[id].instructions.len()
            || old.lines_text(old[forerunner].lines.clone())
                != new.lines_text(new[id].lines.clone())
                && new[id].instructions.iter().any(|id| self.differs(id))
    }

    /// Whether the two functions differ in more than flags and metadata.
    pub fn differ(&self) -> bool {
        let [old, new] =
            [self.old, self.new].map(|(listing, function)| listing[function].instructions);
        old.len() != new.len() || new.iter().any(|id| self.differs(id))
    }

    fn differs(&self, id: InstId) -> bool {
        let (new, function) = self.new;
        self.pairs()
            .get(&(new[id].line() - new[function].lines.start))
            .is_none_or(|&(_, differs)| differs)
    }

    fn line(&self, line: usize) -> Option<usize> {
        let [old, new] =
            [self.old, self.new].map(|(listing, function)| listing[function].lines.start);
        Some(old + self.pairs().get(&line.checked_sub(new)?)?.0)
    }

    fn pairs(&self) -> &FxHashMap<usize, (usize, bool)> {
        self.lines.get_or_init(|| {
            let [old, new] = [self.old, self.new].map(|(listing, function)| {
                Listing::parse_as(
                    listing.lines_text(listing[function].lines.clone()),
                    listing.language,
                )
            });
            let diff = Diff::new(&old, &new);
            let pairs = diff.rows().filter_map(|row| match (row.change, row.lines) {
                (Change::MovedFrom(old), [_, Some(new)]) | (_, [Some(old), Some(new)]) => Some((
                    new as usize,
                    (
                        old as usize,
                        row.differs(Classes::USUAL.without(Class::Flags)),
                    ),
                )),
                _ => None,
            });
            pairs.collect()
        })
    }
}
