//! `phiscope phis`.

use std::io::{BufWriter, Write, stdout};

use anyhow::{Result, ensure};
use serde_json::json;

use super::function::Parsed;
use super::place::Place;
use super::{Status, print};
use crate::analysis::divergence::Divergence;
use crate::analysis::flow::Flow;
use crate::analysis::phis::{self, Cycle, Source, result_name, spelling};
use crate::blame::{Creator, Search};
use crate::layout::{Layout, canvas, phi};
use crate::listing::{Incoming, InstId, Language, Listing};
use crate::printable::printable;
use crate::trace::Watch;
use crate::worker::Cancel;

/// For so many instructions, LLVM's word on divergence comes with no wait to speak of.
const QUICK: usize = 5000;

/// List the PHI cycles, and say what each one means
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope phis dump.ll\n  phiscope phis kernel.cl --function shade --step before:si-annotate-control-flow --blame"
)]
pub struct Args {
    #[command(flatten)]
    place: Place,
    /// Find the step that created each cycle
    #[arg(long, help_heading = "What to say")]
    blame: bool,
    /// Ask LLVM which branches are divergent [default: only for up to 5000 instructions]
    #[arg(long, help_heading = "What to say")]
    divergence: bool,
    /// Do not draw the cycles
    #[arg(long, help_heading = "What to say")]
    brief: bool,
}

/// One cycle, with all that is known round it.
struct Report<'a> {
    listing: &'a Listing,
    flow: &'a Flow,
    cycle: &'a Cycle,
    divergence: Option<&'a Divergence>,
    /// With `--blame`.
    created: Option<&'a Creator>,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    let parsed = Parsed::at(
        &args.place,
        if args.blame { Watch::ALL } else { Watch::TEXT },
    )?;
    let listing = &parsed.listing;
    ensure!(
        !matches!(listing.language, Language::Assembly(_)),
        "assembly has no PHIs; give IR or MIR, or a --step before phi-node-elimination"
    );
    let flows = listing
        .function_ids()
        .map(|function| Flow::of(listing, function));
    let mut found: Vec<_> = flows
        .map(|flow| (phis::cycles(listing, &flow, None), flow))
        .collect();
    found.retain(|(cycles, _)| !cycles.is_empty());
    let functions: Vec<_> = found.iter().map(|(_, flow)| flow.function).collect();
    let decides = found
        .iter()
        .flat_map(|(cycles, _)| cycles)
        .any(|cycle| cycle.decides.is_some());
    let size: usize = functions
        .iter()
        .map(|&id| listing[id].instructions.len())
        .sum();
    let wanted = args.divergence && !found.is_empty()
        || decides && (size <= QUICK || listing.language == Language::Mir);
    if decides && !wanted {
        print::say("note: --divergence asks LLVM which of these branches are divergent");
    }
    let divergence = wanted
        .then(|| parsed.divergence(&args.place, &functions))
        .flatten();
    let mut out = BufWriter::new(stdout().lock());
    for (place, (mut cycles, flow)) in found.into_iter().enumerate() {
        let divergence = divergence.as_ref().map(|all| &all[place]);
        if divergence.is_some() {
            cycles = phis::cycles(listing, &flow, divergence);
        }
        let created = args
            .blame
            .then(|| creators(&parsed, &flow, &cycles))
            .transpose()?;
        for (n, cycle) in cycles.iter().enumerate() {
            let report = Report {
                listing,
                flow: &flow,
                cycle,
                divergence,
                created: created.as_ref().map(|all| &all[n]),
            };
            if json {
                report.json(&mut out)?
            } else {
                report.text(args.brief, &mut out)?
            }
        }
    }
    if functions.is_empty() && !json {
        writeln!(out, "No PHI cycles.")?;
    }
    out.flush()?;
    Ok(Status::Well)
}

fn creators(parsed: &Parsed, flow: &Flow, cycles: &[Cycle]) -> Result<Vec<Creator>> {
    let Some(trace) = &parsed.found.trace else {
        return Ok(vec![Creator::Input; cycles.len()]);
    };
    let function = parsed.listing.str(parsed.listing[flow.function].name);
    let search = Search {
        trace,
        point: parsed.found.point,
        function,
        cancel: &Cancel::new(),
        progress: &|_| {},
    };
    search.creators(&parsed.listing, flow.function, cycles)
}

impl Report<'_> {
    fn text(&self, brief: bool, out: &mut impl Write) -> Result<()> {
        let Report {
            listing,
            flow,
            cycle,
            ..
        } = *self;
        let function = listing.str(listing[flow.function].name);
        let mut lines = vec![format!(
            "{function}: {}: %{}",
            cycle.meaning,
            cycle.names(listing).join(", %")
        )];
        lines.push(cycle.sentence(listing, flow));
        lines.extend(cycle.remarks(listing, flow));
        lines.extend(self.created.map(Creator::to_string));
        writeln!(out, "{}\n", printable(&lines.join("\n  ")))?;
        if !brief {
            let diagram = phi::diagram(listing, cycle, self.divergence);
            canvas::write(&diagram, &Layout::of(&diagram), out)?;
            writeln!(out)?;
        }
        Ok(())
    }

    fn json(&self, out: &mut impl Write) -> Result<()> {
        let Report {
            listing,
            flow,
            cycle,
            ..
        } = *self;
        let name = |id: &InstId| result_name(listing, *id);
        let block = |id: InstId| listing.str(listing[listing[id].block].name);
        let value = |incoming: &Incoming| {
            let spelled = spelling(listing, incoming);
            spelled
                .strip_prefix(['%', '@'])
                .map_or(spelled, |name| name.trim_matches('"'))
        };
        let entering = cycle.operands.iter().filter(|operand| !matches!(operand.source, Source::Member(_))).map(|operand| {
            let phi = cycle.phis[operand.member];
            json!({ "value": value(&operand.incoming), "phi": name(&phi), "from": listing.name(operand.incoming.block), "to": block(phi) })
        });
        let nested = cycle.nested.iter().map(|group| json!({ "phis": group.phis.iter().map(name).collect::<Vec<_>>(), "equals": name(&group.equals) }));
        let users = cycle.users.iter().map(
            |&user| json!({ "block": block(user), "instruction": listing.str(listing[user].span) }),
        );
        let branch = cycle.decides.map(|decision| {
            json!({
                "block": block(decision.branch),
                "direct": decision.distance == 0,
                "exits_loop": decision.leaves_loop.map(|header| listing.str(listing[flow.blocks.at(header)].name)),
                "divergent": decision.divergent,
            })
        });
        let mut object = json!({
            "function": listing.str(listing[flow.function].name),
            "phis": cycle.names(listing),
            "meaning": cycle.meaning,
            "equals": cycle.equals.as_ref().map(value),
            "controls_branch": cycle.decides.is_some(),
            "branch": branch,
            "nested": nested.collect::<Vec<_>>(),
            "variable": cycle.variable,
            "sentence": cycle.sentence(listing, flow),
            "entering": entering.collect::<Vec<_>>(),
            "users": users.collect::<Vec<_>>(),
        });
        if let Some(created) = self.created {
            object["created"] = match created {
                Creator::Input => json!(null),
                Creator::Step { step, pass } => json!({ "step": step, "pass": pass }),
            };
        }
        print::json(out, &object)
    }
}
