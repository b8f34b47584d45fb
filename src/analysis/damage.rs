//! Finds where a function breaks the rules of control flow and SSA form.
//!
//! These are the verifier's checks that need no types. They place the damage in a dump that LLVM
//! could not read back; finding none does not prove a function valid.

use rustc_hash::FxHashSet;

use super::flow::Flow;
use crate::listing::{BlockId, Definition, InstId, Language, Listing, Role, SymbolId, SymbolKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub block: BlockId,
    pub line: usize,
    pub message: String,
}

struct Check<'a> {
    listing: &'a Listing,
    flow: &'a Flow,
    /// Names may be defined outside the listing.
    fragment: bool,
    found: Vec<Damage>,
}

pub fn find(listing: &Listing, flow: &Flow) -> Vec<Damage> {
    let function = &listing[flow.function];
    let ssa =
        listing.language == Language::Ir || listing.line(function.lines.start).contains("IsSSA");
    let mut check = Check {
        listing,
        flow,
        fragment: function.is_fragment,
        found: Vec::new(),
    };
    for block in flow.blocks.iter() {
        check.block(block);
        let mut past_phis = false;
        for id in listing[block].instructions.iter() {
            if listing.is_phi(id) {
                check.phi(id, past_phis);
            } else {
                past_phis = true;
            }
            if ssa {
                check.operands(id);
            }
        }
    }
    check.found.dedup();
    check.found
}

impl Check<'_> {
    fn report(&mut self, at: InstId, message: String) {
        self.found.push(Damage {
            block: self.listing[at].block,
            line: self.listing[at].line(),
            message,
        });
    }

    fn block(&mut self, id: BlockId) {
        let (listing, block) = (self.listing, &self.listing[id]);
        let mut report = |line, message| {
            self.found.push(Damage {
                block: id,
                line,
                message,
            })
        };
        let name = listing.str(block.name);
        if listing[block.symbol].definition != Some(Definition::Block(id)) {
            report(
                block.lines.start,
                format!("a second block is called {name}"),
            );
        }
        if listing.language == Language::Ir {
            if !block
                .instructions
                .iter()
                .next_back()
                .is_some_and(|last| listing.is_terminator(last))
            {
                report(block.lines.end - 1, format!("{name} has no terminator"));
            }
            if id == self.flow.blocks.start
                && !self.fragment
                && !self.flow.graph.predecessors(0).is_empty()
            {
                report(
                    block.lines.start,
                    format!("the entry block {name} has a predecessor"),
                );
            }
        }
        for edge in listing
            .edges(id)
            .iter()
            .filter(|edge| edge.to.is_none() && !self.fragment)
        {
            report(
                block.lines.end - 1,
                format!(
                    "{name} branches to {}, which does not exist",
                    listing.name(edge.target)
                ),
            );
        }
    }

    fn phi(&mut self, id: InstId, misplaced: bool) {
        let (listing, flow) = (self.listing, self.flow);
        let name = listing[id].result.map_or("", |result| listing.name(result));
        if misplaced {
            self.report(
                id,
                format!("the PHI %{name} is not at the top of its block"),
            );
        }
        if self.fragment {
            return;
        }
        let from = flow.graph.predecessors(flow.number(listing[id].block));
        let mut from: Vec<SymbolId> = from
            .iter()
            .map(|&block| listing[flow.blocks.at(block)].symbol)
            .collect();
        let mut incoming = listing.incoming(id);
        from.sort_unstable();
        incoming.sort_by_key(|incoming| incoming.block);
        for same in incoming.chunk_by(|a, b| a.block == b.block) {
            let block = same[0].block;
            let edges =
                from.partition_point(|&b| b <= block) - from.partition_point(|&b| b < block);
            let block = listing.name(block);
            if edges == 0 {
                self.report(
                    id,
                    format!("%{name} has a value for {block}, which is not a predecessor"),
                );
            } else if listing.language != Language::Ir {
                continue;
            } else if same
                .iter()
                .any(|other| listing.str(other.text) != listing.str(same[0].text))
            {
                self.report(id, format!("%{name} has different values for {block}"));
            } else if edges != same.len() {
                self.report(
                    id,
                    format!(
                        "%{name} has {} values for the {edges} edges from {block}",
                        same.len()
                    ),
                );
            }
        }
        for block in from {
            if incoming
                .binary_search_by_key(&block, |incoming| incoming.block)
                .is_err()
            {
                self.report(
                    id,
                    format!(
                        "%{name} has no value for the predecessor {}",
                        listing.name(block)
                    ),
                );
            }
        }
    }

    fn operands(&mut self, id: InstId) {
        let (listing, instruction) = (self.listing, &self.listing[id]);
        let text = listing.str(instruction.span);
        if text.contains("<badref>") || text.contains("<null operand!>") {
            self.report(id, "an operand is no longer in the function".into());
        }
        let values = listing
            .mentions(instruction)
            .iter()
            .filter(|m| listing[m.symbol].kind == SymbolKind::Value);
        let mut seen = FxHashSet::default();
        for mention in values {
            // MIR marks the operands that need no definition.
            let (before, after) = (
                &listing.text()[..mention.span.start as usize],
                &listing.text()[mention.span.end as usize..],
            );
            if before.ends_with("undef ") && listing.language == Language::Mir
                || after.starts_with("<undef")
            {
                seen.insert(mention.symbol);
            } else if mention.role == Role::Definition {
                if listing[mention.symbol].definition != Some(Definition::Instruction(id))
                    && listing.language == Language::Ir
                {
                    self.report(
                        id,
                        format!("%{} is defined twice", listing.name(mention.symbol)),
                    );
                }
            } else if !listing.is_phi(id) {
                self.used(mention.symbol, id, instruction.block);
            }
        }
        if listing.is_phi(id) {
            for incoming in listing.incoming(id) {
                if let Some(value) = incoming.value.filter(|value| !seen.contains(value))
                    && let Some(Definition::Block(from)) = listing[incoming.block].definition
                {
                    self.used(value, id, from);
                }
            }
        }
    }

    /// A PHI uses its value at the end of the block that it comes from.
    fn used(&mut self, value: SymbolId, user: InstId, block: BlockId) {
        let (listing, flow, name) = (self.listing, self.flow, self.listing.name(value));
        match listing[value].definition {
            // A live-in of a machine function has no definition until its copy is emitted.
            None if !self.fragment && listing.language == Language::Ir => {
                self.report(user, format!("%{name} is used but never defined"));
            }
            Some(Definition::Instruction(definition))
                if flow.dominators.reaches(flow.number(block)) =>
            {
                let home = listing[definition].block;
                let in_order = home != block || listing.is_phi(user) || definition < user;
                if !in_order
                    || !flow
                        .dominators
                        .dominates(flow.number(home), flow.number(block))
                {
                    let home = listing.str(listing[home].name);
                    self.report(
                        user,
                        format!("%{name}, defined in {home}, does not dominate this use"),
                    );
                }
            }
            _ => {}
        }
    }
}
