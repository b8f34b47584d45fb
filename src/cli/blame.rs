//! `phiscope blame`.

use std::io::stdout;

use anyhow::{Context, Result};
use regex::Regex;
use serde_json::json;

use super::function::Parsed;
use super::place::Place;
use super::{Status, print};
use crate::analysis::phis::result_name;
use crate::blame::{Direction, Search, Subject};
use crate::listing::{FunctionId, Listing};
use crate::nearest::suggest;
use crate::trace::Watch;
use crate::worker::Cancel;

/// Find the step that introduced a value, a block or a pattern
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope blame kernel.cl --function shade --value spec.select\n  phiscope blame kernel.cl --function shade --step asm --pattern 'v_rcp|V_RCP'"
)]
pub struct Args {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    what: What,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
#[command(next_help_heading = "What to blame")]
struct What {
    /// The instruction that defines this value
    #[arg(long, value_name = "NAME")]
    value: Option<String>,
    /// This block
    #[arg(long, value_name = "NAME")]
    block: Option<String>,
    /// What is on this line of `phiscope show` with the same --step and --function
    #[arg(long, value_name = "N")]
    line: Option<usize>,
    /// The last step, up to --step, at which this regular expression appears or disappears
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<Regex>,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    let parsed = Parsed::at(&args.place, Watch::ALL)?;
    let (listing, id) = (&parsed.listing, parsed.only_function(&args.place)?);
    let trace = parsed
        .found
        .trace
        .as_ref()
        .context("no pass has run on this input; give --step or --passes")?;
    let function = listing.str(listing[id].name);
    let search = Search {
        trace,
        point: parsed.found.point,
        function,
        cancel: &Cancel::new(),
        progress: &|_| {},
    };
    let (step, event, otherwise) = match &args.what.pattern {
        Some(pattern) => {
            let matches =
                |listing: &Listing| listing.text().lines().any(|line| pattern.is_match(line));
            let present = matches(listing);
            let turn = search.turn(Direction::Earlier, present, &matches)?;
            let (event, otherwise) = if present {
                ("appears", "it was in the input")
            } else {
                ("disappears", "it never appears")
            };
            (turn.map(|(step, _)| step), event, otherwise)
        }
        None => (
            search.origins(listing, id, &[args.what.subject(listing, id)?])?[0].step,
            "appears",
            "it was in the input",
        ),
    };
    let pass = step.map(|step| trace.index().step(step).pass.clone());
    if json {
        let (name, title) = pass.as_ref().map(|pass| (&pass.name, &pass.title)).unzip();
        let answer = json!({ "function": function, "step": step, "pass": name, "title": title, "present": event == "appears" });
        print::json(&mut stdout(), &answer)?;
    } else {
        let answer = step.zip(pass).map(|(step, pass)| {
            format!("it {event} at step {step}, {} ({})", pass.name, pass.title)
        });
        print::text(&format!(
            "{function}: {}\n",
            answer.as_deref().unwrap_or(otherwise)
        ))?;
    }
    Ok(Status::Well)
}

impl What {
    fn subject(&self, listing: &Listing, function: FunctionId) -> Result<Subject> {
        if let Some(line) = self.line {
            let subject = line
                .checked_sub(1)
                .and_then(|line| Subject::at(listing, line));
            return subject.with_context(|| format!("line {line} holds no instruction or label"));
        }
        let function = &listing[function];
        let (kind, name, all): (_, _, Vec<_>) = match (&self.block, &self.value) {
            (Some(name), _) => (
                "block",
                name.as_str(),
                function
                    .blocks
                    .iter()
                    .map(|id| (listing.str(listing[id].name), Subject::Block(id)))
                    .collect(),
            ),
            (_, name) => (
                "value",
                name.as_deref().unwrap_or_default(),
                function
                    .instructions
                    .iter()
                    .map(|id| (result_name(listing, id), Subject::Instruction(id)))
                    .collect(),
            ),
        };
        let found = all
            .iter()
            .find(|(known, _)| *known == name.trim_start_matches('%'))
            .map(|(_, subject)| subject.clone());
        found.with_context(|| {
            format!(
                "the function has no {kind} '{name}' at this step{}",
                suggest(name, all.iter().map(|(name, _)| *name))
            )
        })
    }
}
