//! Says in plain sentences what a PHI cycle means.

use rustc_hash::FxHashSet;

use super::{Cycle, Meaning, Operand, Source, result_name, spelling};
use crate::analysis::flow::Flow;
use crate::listing::{Definition, InstId, Listing};

/// `a`, `a and b`, `a, b and c`, `a, b, c and 4 more`.
fn listed(mut items: Vec<String>) -> String {
    if items.len() > 4 {
        let more = items.drain(3..).count();
        items.push(format!("{more} more"));
    }
    let last = items.pop().unwrap_or_default();
    if items.is_empty() {
        last
    } else {
        format!("{} and {last}", items.join(", "))
    }
}

fn values(listing: &Listing, phis: &[InstId]) -> String {
    listed(
        phis.iter()
            .map(|&phi| format!("%{}", result_name(listing, phi)))
            .collect(),
    )
}

impl Cycle {
    /// The edge that an operand comes by: `entry → loop`.
    pub fn edge(&self, listing: &Listing, operand: &Operand) -> String {
        let to = listing.str(listing[self.block(listing, operand.member)].name);
        format!("{} → {to}", listing.name(operand.incoming.block))
    }

    /// What the cycle means.
    pub fn sentence(&self, listing: &Listing, flow: &Flow) -> String {
        let members = values(listing, &self.phis);
        let one = self.phis.len() == 1;
        let subject = match &self.variable {
            Some(variable) => format!("`{variable}`"),
            None if one => members.clone(),
            None => format!("The value in {members}"),
        };
        match (self.meaning, &self.equals, &self.trade) {
            (Meaning::Dead, ..) => {
                let it = if one { "this PHI" } else { "these PHIs" };
                format!(
                    "{subject} is only handed round: nothing else reads it, so {it} can be deleted."
                )
            }
            (Meaning::Undefined, ..) => {
                format!("{subject} is read but never given a value: no real value enters.")
            }
            (_, Some(value), _) => {
                let value = spelling(listing, value);
                let but = if self.may_be_undefined() {
                    "undef and "
                } else {
                    ""
                };
                let equal = if one { "equals" } else { "equal" };
                format!(
                    "{subject} never changes: nothing enters except {but}{value}, so {members} always {equal} {value}."
                )
            }
            (.., Some((ring, from))) => {
                let (to, from) = (
                    listing.str(listing[listing[ring[0]].block].name),
                    listing.name(*from),
                );
                let trade = if ring.len() == 2 {
                    "trade"
                } else {
                    "rotate their"
                };
                format!(
                    "{} {trade} values on {from} → {to}: the PHIs of a block are assigned all at once, so each gets the other's old value.",
                    values(listing, ring)
                )
            }
            _ => self.carried(listing, flow, &subject),
        }
    }

    fn carried(&self, listing: &Listing, flow: &Flow, subject: &str) -> String {
        let block = |member| flow.number(self.block(listing, member));
        let outermost = (0..self.phis.len())
            .filter_map(|member| flow.loops.innermost(block(member)))
            .max();
        let starts = |operand: &Operand| {
            let from = listing[operand.incoming.block].definition;
            let inside = |id| matches!(from, Some(Definition::Block(from)) if flow.loops.contains(id, flow.number(from)));
            !outermost.is_some_and(inside)
        };
        let (mut first, mut assigned, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        let mut assigning = vec![false; self.phis.len()];
        let mut seen = FxHashSet::default();
        for operand in self
            .operands
            .iter()
            .filter(|operand| !matches!(operand.source, Source::Member(_)))
        {
            let value = spelling(listing, &operand.incoming);
            if !starts(operand) {
                assigning[operand.member] = true;
                assigned.push(format!("{value} on {}", self.edge(listing, operand)));
            } else if seen.insert(value) {
                first.push(value.to_owned());
            }
        }
        // The edges that matter are the other ways into a block where it may be assigned.
        for operand in self
            .operands
            .iter()
            .filter(|operand| matches!(operand.source, Source::Member(_)))
        {
            if assigning[operand.member] || assigned.is_empty() {
                kept.push(self.edge(listing, operand));
            }
        }
        assigned.dedup();
        kept.dedup();
        let mut parts = Vec::new();
        if !first.is_empty() {
            parts.push(format!(
                "starts as {}",
                listed(first).replace(" and ", " or ")
            ));
        }
        parts.push(format!("keeps its old value on {}", listed(kept)));
        if !assigned.is_empty() {
            parts.push(format!("and is assigned {}", listed(assigned)));
        }
        format!("{subject} {}.", parts.join(", "))
    }

    /// A sentence for the branch that it decides, and one for each constant group inside it.
    pub fn remarks(&self, listing: &Listing, flow: &Flow) -> Vec<String> {
        let name = |block| listing.str(listing[flow.blocks.at(block)].name);
        let decides = self.decides.iter().map(|decision| {
            let block = name(flow.number(listing[decision.branch].block));
            let kind = match decision.divergent {
                Some(true) => "divergent ",
                Some(false) => "uniform ",
                None => "",
            };
            let how = if decision.distance == 0 {
                "It decides"
            } else {
                "A condition computed from it decides"
            };
            match decision.leaves_loop {
                Some(header) => format!(
                    "{how} the {kind}exit from the loop at {}, in {block}.",
                    name(header)
                ),
                None => format!("{how} the {kind}branch in {block}."),
            }
        });
        let nested = self.nested.iter().map(|group| {
            let (phis, equals) = (
                values(listing, &group.phis),
                result_name(listing, group.equals),
            );
            format!("Inside it is a constant group: {phis} can only hold %{equals}.")
        });
        decides.chain(nested).collect()
    }
}
