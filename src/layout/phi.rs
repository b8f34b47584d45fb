//! Makes the diagram of a PHI cycle: a box for each member, and a link wherever one feeds another.
//!
//! The values that enter and the users that read are rows of their member's box, which keeps even a
//! large cycle narrow. Node `n` is the `n`th member.

use std::collections::BTreeSet;

use super::{Diagram, Link, Node, Row, Zoom};
use crate::analysis::divergence::Divergence;
use crate::analysis::graph::Graph;
use crate::analysis::loops::Loops;
use crate::analysis::phis::{Cycle, Source, result_name, spelling};
use crate::listing::Listing;

/// Further users of one member are only counted.
const USERS: usize = 4;

pub fn diagram(listing: &Listing, cycle: &Cycle, divergence: Option<&Divergence>) -> Diagram {
    let mut nodes = Vec::new();
    let mut edges = BTreeSet::new();
    for operands in cycle.operands.chunk_by(|a, b| a.member == b.member) {
        let (member, phi) = (operands[0].member, &listing[cycle.phis[operands[0].member]]);
        let mut node = Node {
            name: format!("%{}", result_name(listing, cycle.phis[member])),
            tags: format!("in {}", listing.str(listing[phi.block].name)),
            block: Some(phi.block),
            ..Node::default()
        };
        if phi
            .result
            .zip(divergence)
            .is_some_and(|(value, known)| known.has_value(value))
        {
            node.tag("divergent");
        }
        if let Some(group) = cycle
            .nested
            .iter()
            .find(|group| group.phis.binary_search(&cycle.phis[member]).is_ok())
        {
            node.tag(&format!("always %{}", result_name(listing, group.equals)));
        }
        let mut row = |text, line| {
            node.rows.push(Row {
                text,
                line,
                is_code: false,
            })
        };
        let mut operands = operands.to_vec();
        operands.sort_by_key(|operand| {
            (
                matches!(operand.source, Source::Member(_)),
                spelling(listing, &operand.incoming),
            )
        });
        for same in operands
            .chunk_by(|a, b| spelling(listing, &a.incoming) == spelling(listing, &b.incoming))
        {
            let verb = match same[0].source {
                Source::Member(from) => {
                    edges.insert((from, member));
                    "keeps"
                }
                Source::Undefined | Source::Value => "takes",
            };
            let mut blocks: Vec<_> = same
                .iter()
                .map(|operand| listing.name(operand.incoming.block))
                .collect();
            blocks.dedup();
            row(
                format!(
                    "{verb} {} from {}",
                    spelling(listing, &same[0].incoming),
                    blocks.join(", ")
                ),
                phi.line(),
            );
        }
        let uses = phi
            .result
            .into_iter()
            .flat_map(|result| listing.uses(result));
        let mut users: Vec<_> = uses
            .filter_map(|mention| listing.instruction_of(mention))
            .collect();
        users.retain(|user| cycle.users.binary_search(user).is_ok());
        users.dedup();
        for (n, &user) in users.iter().enumerate().take(USERS + 1) {
            let result = listing[user].result.map_or(String::new(), |result| {
                format!("%{} = ", listing.name(result))
            });
            let block = listing.str(listing[listing[user].block].name);
            let text = match n {
                USERS if users.len() > USERS + 1 => format!("used by {} more", users.len() - USERS),
                _ => format!("used by {result}{} in {block}", listing.opcode(user)),
            };
            row(text, listing[user].line());
        }
        nodes.push(node);
    }
    let edges: Vec<_> = edges.into_iter().collect();
    let loops = Loops::of(&Graph::new(nodes.len(), &edges));
    let links = edges.iter().map(|&(from, to)| Link {
        back: loops.is_back_edge(from, to),
        ..Link::new(from, to)
    });
    Diagram {
        title: String::new(),
        zoom: Zoom::Instructions,
        nodes,
        links: links.collect(),
    }
}
