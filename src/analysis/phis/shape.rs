//! Structure inside one PHI cycle: members that trade values, and groups that never change.

use std::collections::BTreeMap;

use super::{Cycle, Group, Source};
use crate::analysis::dominators::Dominators;
use crate::analysis::graph::Graph;
use crate::listing::{InstId, Listing, SymbolId};

/// The PHIs of a block are assigned all at once, so on one edge they form a parallel copy. A ring of
/// two or more in that copy is a trade.
pub(super) fn trade(listing: &Listing, cycle: &Cycle) -> Option<(Vec<InstId>, SymbolId)> {
    let mut copies: BTreeMap<SymbolId, Vec<(usize, usize)>> = BTreeMap::new();
    for operand in &cycle.operands {
        if let Source::Member(from) = operand.source
            && from != operand.member
            && cycle.block(listing, from) == cycle.block(listing, operand.member)
        {
            copies
                .entry(operand.incoming.block)
                .or_default()
                .push((from, operand.member));
        }
    }
    copies
        .into_iter()
        .filter(|(_, copy)| copy.len() > 1)
        .find_map(|(edge, copy)| {
            let ring = Graph::new(cycle.phis.len(), &copy)
                .cycles()
                .into_iter()
                .next()?;
            Some((
                ring.iter().map(|&member| cycle.phis[member]).collect(),
                edge,
            ))
        })
}

/// Follow values from outside through the cycle. If every way to a member leads through another one,
/// it can only hold what that one holds: it is dominated in the graph of values. The cycles among
/// dominated members are the constant groups, however deeply they nest.
pub(super) fn nested_groups(cycle: &Cycle) -> Vec<Group> {
    // Node 0 is the outside, and node n + 1 is member n.
    let node = |source| {
        if let Source::Member(member) = source {
            member + 1
        } else {
            0
        }
    };
    let mut edges: Vec<_> = cycle
        .operands
        .iter()
        .map(|operand| (node(operand.source), operand.member + 1))
        .collect();
    let values = Graph::new(cycle.phis.len() + 1, &edges);
    let dominators = Dominators::of(&values);
    let is_copy = |node: usize| {
        dominators
            .immediate(node)
            .is_some_and(|dominator| dominator != 0)
    };
    edges.retain(|&(from, to)| is_copy(from) && is_copy(to));
    let groups = Graph::new(values.node_count(), &edges)
        .cycles()
        .into_iter()
        .filter_map(|group| {
            let outside = |node: &usize| group.binary_search(node).is_err();
            let dominating = group
                .iter()
                .filter_map(|&node| dominators.immediate(node))
                .filter(outside);
            let equals =
                dominating.reduce(|a, b| if dominators.dominates(a, b) { a } else { b })?;
            Some(Group {
                phis: group.iter().map(|&node| cycle.phis[node - 1]).collect(),
                equals: cycle.phis[equals - 1],
            })
        });
    groups.collect()
}
