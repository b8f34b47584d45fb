//! PHI cycles, in IR and MIR, and what each one means.
//!
//! A cycle is a strongly connected set of PHIs under "is an incoming value of". No member computes
//! anything, so all that a cycle can ever hold is the values that enter it; its meaning follows from
//! those, and from who reads it.

mod branches;
mod explain;
mod shape;
#[cfg(test)]
mod tests;
mod variable;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::divergence::Divergence;
use super::flow::Flow;
use super::graph::Graph;
use crate::listing::{BlockId, Definition, Incoming, InstId, Language, Listing, SymbolId};
pub use branches::Decision;

/// Where several fit, the first one is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Meaning {
    /// No use outside the cycle.
    Dead,
    /// Only `undef` and `poison` enter.
    Undefined,
    /// One value enters, so every member equals it.
    Constant,
    /// PHIs of one block trade values on an edge.
    Swap,
    /// A variable that keeps its old value on some paths and is assigned on others.
    Carried,
}

#[derive(Clone, Debug)]
pub struct Cycle {
    /// In the order of the text.
    pub phis: Vec<InstId>,
    /// Every operand of every member.
    pub operands: Vec<Operand>,
    /// The instructions outside the cycle that read a member.
    pub users: Vec<InstId>,
    pub meaning: Meaning,
    /// For [`Meaning::Constant`]: an operand with the one value.
    pub equals: Option<Incoming>,
    /// For [`Meaning::Swap`]: the members that trade, and the block that the edge comes from.
    pub trade: Option<(Vec<InstId>, SymbolId)>,
    pub nested: Vec<Group>,
    /// The weightiest branch whose condition is computed from a member.
    pub decides: Option<Decision>,
    /// The source variable, where debug records or clang's names tell it.
    pub variable: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// An index into [`Cycle::phis`].
    pub member: usize,
    pub incoming: Incoming,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Member(usize),
    Undefined,
    Value,
}

/// A smaller cycle inside a cycle, whose members all equal one other member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub phis: Vec<InstId>,
    pub equals: InstId,
}

/// The cycles of a function, in the order of their first members.
pub fn cycles(listing: &Listing, flow: &Flow, divergence: Option<&Divergence>) -> Vec<Cycle> {
    let all = listing[flow.function].instructions.iter();
    let phis: Vec<_> = all
        .filter(|&id| listing.is_phi(id) && listing[id].result.is_some())
        .collect();
    let incoming: Vec<_> = phis.iter().map(|&phi| listing.incoming(phi)).collect();
    let phi_of = |incoming: &Incoming| phis.binary_search(&whole_value(listing, incoming)?).ok();
    let edges: Vec<_> = (0..phis.len())
        .flat_map(|to| {
            incoming[to]
                .iter()
                .filter_map(phi_of)
                .map(move |from| (from, to))
        })
        .collect();
    let sets = Graph::new(phis.len(), &edges).cycles();
    if sets.is_empty() {
        return Vec::new();
    }
    let decisions = branches::decisions(listing, flow, divergence);
    let variables = variable::from_debug_records(listing, flow.function);
    let describe = |set: Vec<usize>| {
        let mut operands = Vec::new();
        for (member, &phi) in set.iter().enumerate() {
            operands.extend(incoming[phi].iter().map(|incoming| {
                let source = match phi_of(incoming).and_then(|phi| set.binary_search(&phi).ok()) {
                    Some(other) => Source::Member(other),
                    None if is_undefined(listing, incoming) => Source::Undefined,
                    None => Source::Value,
                };
                Operand {
                    member,
                    incoming: *incoming,
                    source,
                }
            }));
        }
        Cycle::new(
            listing,
            flow,
            set.iter().map(|&phi| phis[phi]).collect(),
            operands,
            &decisions,
            &variables,
        )
    };
    sets.into_iter().map(describe).collect()
}

impl Cycle {
    fn new(
        listing: &Listing,
        flow: &Flow,
        phis: Vec<InstId>,
        operands: Vec<Operand>,
        decisions: &FxHashMap<InstId, Decision>,
        variables: &FxHashMap<SymbolId, &str>,
    ) -> Cycle {
        let results = phis.iter().filter_map(|&phi| listing[phi].result);
        let mut users: Vec<_> = results
            .flat_map(|result| {
                listing
                    .uses(result)
                    .filter_map(|mention| listing.instruction_of(mention))
            })
            .filter(|user| phis.binary_search(user).is_err())
            .collect();
        users.sort_unstable();
        users.dedup();
        let mut cycle = Cycle {
            decides: phis
                .iter()
                .filter_map(|phi| decisions.get(phi))
                .copied()
                .max_by_key(Decision::weight),
            variable: variable::of(listing, &phis, variables),
            meaning: Meaning::Carried,
            equals: None,
            trade: None,
            nested: Vec::new(),
            phis,
            operands,
            users,
        };
        let entering = cycle.entering(listing);
        let only = match entering[..] {
            [only] if !cycle.may_be_undefined() || cycle.is_fixed_before(listing, flow, &only) => {
                Some(only)
            }
            _ => None,
        };
        if !entering.is_empty() && only.is_none() {
            cycle.nested = shape::nested_groups(&cycle);
        }
        if cycle.users.is_empty() {
            cycle.meaning = Meaning::Dead;
        } else if entering.is_empty() {
            cycle.meaning = Meaning::Undefined;
        } else if only.is_some() {
            (cycle.meaning, cycle.equals) = (Meaning::Constant, only);
        } else if let Some(trade) = shape::trade(listing, &cycle) {
            (cycle.meaning, cycle.trade) = (Meaning::Swap, Some(trade));
        }
        cycle
    }

    /// One operand for each distinct real value that enters.
    pub fn entering(&self, listing: &Listing) -> Vec<Incoming> {
        let mut seen = FxHashSet::default();
        let real = self
            .operands
            .iter()
            .filter(|operand| operand.source == Source::Value);
        real.map(|operand| operand.incoming)
            .filter(|incoming| seen.insert(spelling(listing, incoming)))
            .collect()
    }

    pub fn may_be_undefined(&self) -> bool {
        self.operands
            .iter()
            .any(|operand| operand.source == Source::Undefined)
    }

    /// `undef` may stand for a value only if that value is there before the cycle starts. One that
    /// is computed inside the loop changes from trip to trip: it is assigned, not constant.
    fn is_fixed_before(&self, listing: &Listing, flow: &Flow, value: &Incoming) -> bool {
        let Some(Definition::Instruction(definition)) =
            value.value.and_then(|value| listing[value].definition)
        else {
            return true;
        };
        let home = listing[definition].block;
        let follows = |block| {
            block != home
                && flow
                    .dominators
                    .dominates(flow.number(home), flow.number(block))
        };
        self.phis.iter().all(|&phi| follows(listing[phi].block))
    }

    pub fn block(&self, listing: &Listing, member: usize) -> BlockId {
        listing[self.phis[member]].block
    }

    /// The members' names, without `%`.
    pub fn names<'l>(&self, listing: &'l Listing) -> Vec<&'l str> {
        self.phis
            .iter()
            .map(|&phi| result_name(listing, phi))
            .collect()
    }
}

pub fn result_name(listing: &Listing, instruction: InstId) -> &str {
    listing[instruction]
        .result
        .map_or("", |result| listing.name(result))
}

/// An operand as written, less MIR's flags and register class: `%x`, `%5.sub0`, `0`.
pub fn spelling<'l>(listing: &'l Listing, incoming: &Incoming) -> &'l str {
    let text = listing.str(incoming.text);
    match text.find('%') {
        Some(at) if listing.language == Language::Mir => {
            // Up to LLVM 5 a colon starts the subregister; since then, the class.
            let ends: &[char] = if text.contains("%vreg") {
                &['<']
            } else {
                &[':', '(']
            };
            text[at..].split(ends).next().unwrap_or(text)
        }
        _ => text,
    }
}

fn definition(listing: &Listing, incoming: &Incoming) -> Option<InstId> {
    match listing[incoming.value?].definition? {
        Definition::Instruction(id) => Some(id),
        _ => None,
    }
}

/// The instruction whose result an operand is, unless it takes only a part of that register.
fn whole_value(listing: &Listing, incoming: &Incoming) -> Option<InstId> {
    let part =
        listing.language == Language::Mir && spelling(listing, incoming).contains(['.', ':']);
    definition(listing, incoming).filter(|_| !part)
}

fn is_undefined(listing: &Listing, incoming: &Incoming) -> bool {
    let text = listing.str(incoming.text);
    matches!(text, "undef" | "poison")
        || listing.language == Language::Mir
            && (text.starts_with("undef ") || text.contains("<undef"))
        || definition(listing, incoming)
            .is_some_and(|id| listing.opcode(id).ends_with("IMPLICIT_DEF"))
}
