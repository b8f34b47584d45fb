//! `phiscope cfg`.

use std::io::{BufWriter, Write, stdout};

use anyhow::{Context, Result};
use serde_json::json;

use super::function::Parsed;
use super::place::Place;
use super::{Status, print};
use crate::analysis::damage::{self, Damage};
use crate::analysis::divergence::Divergence;
use crate::analysis::flow::Flow;
use crate::layout::{Layout, Zoom, canvas, cfg, dot, svg};
use crate::listing::Listing;
use crate::nearest::suggest;
use crate::trace::Watch;

/// Draw a function's control flow
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope cfg kernel.cl --function shade --step structurizecfg\n  phiscope cfg dump.ll --function k --focus latch --zoom instructions\n  phiscope cfg kernel.s --function k --format svg > k.svg"
)]
pub struct Args {
    #[command(flatten)]
    place: Place,
    #[arg(long, default_value = "text", help_heading = "Drawing")]
    format: Format,
    #[arg(long, default_value = "names", help_heading = "Drawing")]
    zoom: Zoom,
    /// Draw the loops this deep and deeper as one box each; 1 folds them all
    #[arg(long, value_name = "DEPTH", help_heading = "Drawing")]
    fold: Option<usize>,
    /// Draw only what is near this block
    #[arg(long, value_name = "BLOCK", help_heading = "Drawing")]
    focus: Option<String>,
    /// How many edges away from the focus to go
    #[arg(
        long,
        default_value = "2",
        requires = "focus",
        value_name = "N",
        help_heading = "Drawing"
    )]
    radius: usize,
    /// Ask LLVM which branches are divergent, and mark them
    #[arg(long, help_heading = "Drawing")]
    divergence: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Dot,
    Svg,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    let parsed = Parsed::at(&args.place, Watch::TEXT)?;
    let (listing, function) = (&*parsed.listing, parsed.only_function(&args.place)?);
    let flow = Flow::of(listing, function);
    let damage = damage::find(listing, &flow);
    let divergence = args
        .divergence
        .then(|| parsed.divergence(&args.place, &[function])?.pop())
        .flatten();
    let mut out = BufWriter::new(stdout().lock());
    if json {
        blocks(listing, &flow, &damage, divergence.as_ref(), &mut out)?;
    } else {
        let block = |name: &String| {
            let names = flow
                .blocks
                .iter()
                .map(|block| listing.str(listing[block].name));
            let found = listing.block_named(function, name.trim_start_matches('%'));
            found.with_context(|| {
                format!("the function has no block '{name}'{}", suggest(name, names))
            })
        };
        let focus = args
            .focus
            .as_ref()
            .map(block)
            .transpose()?
            .map(|block| (flow.number(block), args.radius));
        let deep = flow
            .loops
            .all
            .iter()
            .filter(|found| args.fold.is_some_and(|depth| found.depth == depth.max(1)));
        let folded: Vec<_> = deep.map(|found| found.header).collect();
        let options = cfg::Options {
            zoom: args.zoom,
            folded: &folded,
            focus,
            damage: &damage,
            divergence: divergence.as_ref(),
            before: None,
        };
        let (diagram, _) = cfg::diagram(listing, &flow, &options);
        match args.format {
            Format::Text => canvas::write(&diagram, &Layout::of(&diagram), &mut out)?,
            Format::Dot => dot::write(&diagram, &mut out)?,
            Format::Svg => svg::write(&diagram, &Layout::of(&diagram), &mut out)?,
        }
    }
    out.flush()?;
    for damage in damage.iter().take(20) {
        print::say(format_args!(
            "broken: in {}: {}",
            listing.str(listing[damage.block].name),
            damage.message
        ));
    }
    if damage.len() > 20 {
        print::say(format_args!(
            "and {} more; --json lists them all",
            damage.len() - 20
        ));
    }
    Ok(Status::Well)
}

fn blocks(
    listing: &Listing,
    flow: &Flow,
    damage: &[Damage],
    divergence: Option<&Divergence>,
    out: &mut impl Write,
) -> Result<()> {
    let name = |block: usize| listing.str(listing[flow.blocks.at(block)].name);
    for (number, id) in flow.blocks.iter().enumerate() {
        let edges = listing.edges(id);
        let mut seen = rustc_hash::FxHashSet::default();
        let successors: Vec<_> = edges
            .iter()
            .filter(|edge| seen.insert(edge.target))
            .map(|edge| listing.name(edge.target))
            .collect();
        let mut predecessors: Vec<_> = flow
            .graph
            .predecessors(number)
            .iter()
            .map(|&from| name(from))
            .collect();
        predecessors.dedup();
        let edges = edges.iter().map(|edge| {
            json!({
                "to": listing.name(edge.target),
                "kind": format!("{:?}", edge.kind).to_lowercase(),
                "case": (!edge.case.is_empty()).then(|| listing.str(edge.case)),
                "back": edge.to.is_some_and(|to| flow.loops.is_back_edge(number, flow.number(to))),
            })
        });
        let damage = damage[damage.partition_point(|damage| damage.block < id)..]
            .iter()
            .take_while(|damage| damage.block == id);
        let block = json!({
            "name": name(number),
            "successors": successors,
            "predecessors": predecessors,
            "edges": edges.collect::<Vec<_>>(),
            "ir_block": (!listing[id].origin.is_empty()).then(|| listing.str(listing[id].origin)),
            "instructions": listing[id].instructions.len(),
            "reachable": flow.dominators.reaches(number),
            "dominator": flow.dominators.immediate(number).map(name),
            "post_dominator": flow.post_dominators.immediate(number).map(name),
            "loop": flow.loops.innermost(number).map(|id| name(flow.loops.all[id].header)),
            "loop_depth": flow.loops.depth(number),
            "irreducible": flow.loops.is_irreducible_entry(number),
            "divergent": divergence.map(|known| known.branches.contains(&id)),
            "damage": damage.map(|damage| &damage.message).collect::<Vec<_>>(),
        });
        print::json(out, &block)?;
    }
    Ok(())
}
