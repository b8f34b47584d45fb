//! Which instructions decide a branch.
//!
//! One walk goes back from all branches through whatever computes their conditions, and stops at
//! memory and at calls. The weightiest branches go first, so each instruction is visited once and
//! keeps the weightiest branch that it feeds.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::analysis::divergence::Divergence;
use crate::analysis::flow::Flow;
use crate::listing::{Definition, InstId, Language, Listing, Role, SymbolKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub branch: InstId,
    /// The header of the loop that the branch can leave.
    pub leaves_loop: Option<usize>,
    /// None if divergence is not known.
    pub divergent: Option<bool>,
    /// How many instructions lie between the value and the branch.
    pub distance: usize,
}

impl Decision {
    pub fn is_divergent_exit(&self) -> bool {
        self.leaves_loop.is_some() && self.divergent == Some(true)
    }

    pub fn weight(&self) -> (bool, bool, Reverse<usize>) {
        (
            self.leaves_loop.is_some(),
            self.divergent == Some(true),
            Reverse(self.distance),
        )
    }
}

pub(super) fn decisions(
    listing: &Listing,
    flow: &Flow,
    divergence: Option<&Divergence>,
) -> FxHashMap<InstId, Decision> {
    let mut branches = Vec::new();
    for (number, block) in flow
        .blocks
        .iter()
        .enumerate()
        .filter(|&(_, block)| listing.edges(block).len() > 1)
    {
        let names_block = |id: InstId| {
            listing
                .mentions(&listing[id])
                .iter()
                .any(|m| listing[m.symbol].kind == SymbolKind::Block)
        };
        for branch in listing[block]
            .instructions
            .iter()
            .filter(|&id| !listing.is_phi(id) && names_block(id))
        {
            branches.push(Decision {
                branch,
                leaves_loop: flow
                    .loop_left_by(number)
                    .map(|id| flow.loops.all[id].header),
                divergent: divergence.map(|divergence| divergence.branches.contains(&block)),
                distance: 0,
            });
        }
    }
    branches.sort_by_key(|decision| Reverse(decision.weight()));
    let mut found = FxHashMap::default();
    for equals in branches.chunk_by(|a, b| a.weight() == b.weight()) {
        let mut queue: VecDeque<_> = equals
            .iter()
            .map(|&decision| (decision.branch, decision))
            .collect();
        while let Some((user, decision)) = queue.pop_front() {
            for input in inputs(listing, user) {
                found.entry(input).or_insert_with(|| {
                    if computes(listing, input) {
                        queue.push_back((
                            input,
                            Decision {
                                distance: decision.distance + 1,
                                ..decision
                            },
                        ));
                    }
                    decision
                });
            }
        }
    }
    found
}

/// Whether an instruction's result follows from its operands alone.
fn computes(listing: &Listing, id: InstId) -> bool {
    let text = listing.str(listing[id].span);
    match listing.opcode(id) {
        _ if listing.language == Language::Mir => !text.contains(" :: "),
        "call" => text.contains("@llvm.") && !text.contains(".load") && !text.contains(".atomic"),
        opcode => !matches!(opcode, "load" | "atomicrmw" | "cmpxchg" | "invoke"),
    }
}

/// The instructions whose results `user` reads. A condition in MIR passes through `$scc` or `$vcc`,
/// which is set earlier in the same block; `$exec` is read by nearly everything, and is no condition.
fn inputs(listing: &Listing, user: InstId) -> impl Iterator<Item = InstId> {
    let read = listing
        .mentions(&listing[user])
        .iter()
        .filter(|mention| mention.role == Role::Use);
    read.filter_map(move |mention| {
        match (
            listing[mention.symbol].kind,
            listing[mention.symbol].definition,
        ) {
            (SymbolKind::Value, Some(Definition::Instruction(id))) => Some(id),
            (SymbolKind::Register, _) => {
                let flag = |symbol| listing.name(symbol).get(..3).map(str::to_ascii_lowercase);
                let wanted = flag(mention.symbol).filter(|name| name == "scc" || name == "vcc")?;
                let sets = |id: &InstId| {
                    let mut written = listing
                        .mentions(&listing[*id])
                        .iter()
                        .filter(|m| m.role == Role::Definition);
                    written.any(|m| flag(m.symbol).as_ref() == Some(&wanted))
                };
                (listing[listing[user].block].instructions.start.0..user.0)
                    .rev()
                    .map(InstId)
                    .find(sets)
            }
            _ => None,
        }
    })
}
