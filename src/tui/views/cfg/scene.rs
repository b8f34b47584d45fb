//! A function's graph, laid out: made by a job from all that decides how it looks.

use super::super::divergence::Shown;
use crate::analysis::damage::{self, Damage};
use crate::analysis::divergence::Divergence;
use crate::analysis::flow::Flow;
use crate::blame::Forerunners;
use crate::layout::cfg::{self, Before, Options};
use crate::layout::{Change, Diagram, Layout, Zoom};
use crate::listing::{Language, Listing};
use crate::tui::derived::Same;

/// What the user has chosen. Blocks go by name, so the choices outlive a step.
#[derive(Clone, Default, PartialEq)]
pub struct Choices {
    pub zoom: Zoom,
    /// Fold the outermost loops, but for those in `toggled`.
    pub fold_all: bool,
    /// The headers of the loops that were folded or unfolded by hand.
    pub toggled: Vec<String>,
    pub hide_changes: bool,
    /// How many edges round the cursor's block are drawn; 0 for the whole graph.
    pub radius: usize,
}

#[derive(Clone, PartialEq)]
pub struct Request {
    pub shown: Shown,
    pub before: Option<Same<Listing>>,
    pub divergence: Option<Same<Divergence>>,
    pub choices: Choices,
    /// The block in focus.
    pub centre: Option<usize>,
}

pub struct Scene {
    pub flow: Flow,
    pub damage: Vec<Damage>,
    pub diagram: Diagram,
    pub layout: Layout,
    /// For each block, the node that shows it.
    pub node_of: Vec<Option<usize>>,
}

impl Scene {
    pub fn new(request: &Request) -> Scene {
        let (listing, choices) = (&*request.shown.listing, &request.choices);
        let flow = Flow::of(listing, request.shown.function);
        let damage = damage::find(listing, &flow);
        let folded = flow.loops.all.iter().filter(|found| {
            let name = listing.str(listing[flow.blocks.at(found.header)].name);
            (choices.fold_all && found.depth == 1)
                != choices.toggled.iter().any(|toggled| toggled == name)
        });
        let folded: Vec<_> = folded.map(|found| found.header).collect();
        let before = request
            .before
            .as_ref()
            .and_then(|old| before(old, &request.shown));
        let options = Options {
            zoom: choices.zoom,
            folded: &folded,
            focus: request.centre.map(|centre| (centre, choices.radius)),
            damage: &damage,
            divergence: request.divergence.as_deref(),
            before: before.as_ref(),
        };
        let (diagram, node_of) = cfg::diagram(listing, &flow, &options);
        Scene {
            layout: Layout::of(&diagram),
            flow,
            damage,
            diagram,
            node_of,
        }
    }

    /// The links that leave a node, or else those that enter it, from left to right.
    pub fn links(&self, node: usize, leaving: bool) -> Vec<usize> {
        let far_end = |id: usize| {
            let link = &self.diagram.links[id];
            let (near, far) = if leaving {
                (link.from, link.to)
            } else {
                (link.to, link.from)
            };
            (near == node
                && link.change != Change::Removed
                && self.diagram.nodes[far].block.is_some())
            .then_some(far)
        };
        let mut links: Vec<_> = (0..self.diagram.links.len())
            .filter_map(|id| Some((id, far_end(id)?)))
            .collect();
        let port = |id: usize| {
            if leaving {
                self.layout.routes[id][0].x
            } else {
                0
            }
        };
        links.sort_by_key(|&(id, far)| (port(id), self.layout.boxes[far].x, far));
        links.into_iter().map(|(id, _)| id).collect()
    }

    /// The nodes that are broken, or that the step touched, from the top down.
    pub fn remarkable(&self) -> Vec<usize> {
        let nodes = &self.diagram.nodes;
        let rewired = self
            .diagram
            .links
            .iter()
            .filter(|link| link.change != Change::Same)
            .map(|link| link.from);
        let mut found: Vec<_> = (0..nodes.len())
            .filter(|&node| nodes[node].damaged || nodes[node].change != Change::Same)
            .chain(rewired)
            .collect();
        found.retain(|&node| nodes[node].block.is_some());
        found.sort_by_key(|&node| self.order(node));
        found.dedup();
        found
    }

    pub fn order(&self, node: usize) -> (usize, usize) {
        (self.layout.boxes[node].y, self.layout.boxes[node].x)
    }
}

fn before<'a>(old: &'a Listing, shown: &Shown) -> Option<Before<'a>> {
    let (new, function) = (&*shown.listing, old.function_named(shown.name())?);
    let forerunners = Forerunners::new((old, function), (new, shown.function));
    let mut became = vec![None; old[function].blocks.len()];
    for (number, block) in new[shown.function].blocks.iter().enumerate() {
        if let Some(forerunner) = forerunners.block(block) {
            let edited = old.language == new.language && forerunners.is_edited(block, forerunner);
            became[old[function].blocks.position(forerunner)?].get_or_insert((number, edited));
        }
    }
    // Selection does not say where an unnamed block of IR went.
    let lost =
        old.language == Language::Ir && new.language != Language::Ir && became.contains(&None);
    (!lost).then_some(Before {
        listing: old,
        function,
        became,
    })
}
