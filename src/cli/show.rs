//! `phiscope show`.

use std::io::stdout;

use anyhow::Result;
use serde_json::json;

use super::place::Place;
use super::{Status, print};
use crate::frontend::{self, Preprocess};
use crate::step::Stage;
use crate::trace::{Point, Watch};
use crate::worker::Cancel;

/// Print the code at a step
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope show kernel.cl --step before:structurizecfg --function shade\n  phiscope show kernel.cl --step greedy:2\n  phiscope show kernel.cl --step pp --line-markers"
)]
pub struct Args {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    keep: Preprocess,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    let mut found = args.place.find(Watch::TEXT)?;
    let step = found
        .trace
        .as_ref()
        .zip(found.point.step())
        .map(|(trace, id)| (trace, id, trace.index().step(id).clone()));
    if let Some((trace, id, step)) = &step {
        if step.stage == Stage::Pp
            && found.point == Point::After(*id)
            && args.keep != Preprocess::default()
        {
            found.text = frontend::preprocess(trace.variant(), args.keep, &Cancel::new())?.into();
        }
        if args
            .place
            .step
            .as_ref()
            .is_some_and(|selector| selector.last_stage().is_none())
        {
            let side = if found.point == Point::After(*id) {
                "after"
            } else {
                "before"
            };
            print::say(format_args!(
                "{side} step {id}: {} on {}",
                step.pass.name,
                step.function.as_deref().unwrap_or("the module")
            ));
        }
    }
    if json {
        let pass = step.as_ref().map(|(.., step)| &step.pass.name);
        print::json(
            &mut stdout(),
            &json!({ "step": found.point.step(), "pass": pass, "function": args.place.function, "text": found.text }),
        )?;
    } else {
        print::text(&found.text)?;
    }
    Ok(Status::Well)
}
