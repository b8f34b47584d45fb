//! `phiscope compile`.

use std::io::{IsTerminal, Write, stdout};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::json;

use super::{Status, print};
use crate::failure::{Outcome, worst};
use crate::frontend::{self, Preprocess};
use crate::input::Input;
use crate::output;
use crate::step::Stage;
use crate::trace::Trace;
use crate::variant::Options;
use crate::worker::Cancel;

/// Write the last stage's output: assembly, unless --until names another
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope compile kernel.cl --cpu gfx900 -o kernel.s\n  phiscope compile kernel.cl --until pp --comments\n  phiscope compile kernel.ll --passes 'default<O2>' --until opt"
)]
pub struct Args {
    /// Source, IR, bitcode or MIR, or a name from `phiscope list`; - for standard input
    file: PathBuf,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    keep: Preprocess,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    let path = args
        .output
        .as_deref()
        .filter(|path| *path != Path::new("-"));
    let input = Arc::new(Input::read(&args.file)?);
    for input in [&args.file, &input.path] {
        path.map_or(Ok(()), |path| output::check(path, input))?;
    }
    let variant = Arc::new(args.options.ending_at(Stage::Asm)?.variant(&input)?);
    if variant.until == Stage::Obj && path.is_none() && (json || stdout().is_terminal()) {
        bail!("an object is not text; name a file for it with -o");
    }
    let (trace, cancel) = (Trace::start_for_output(variant.clone()), Cancel::new());
    trace.wait(&cancel)?;
    print::report(&trace.index());
    let mut bytes = trace.output();
    if bytes.is_some() && variant.until == Stage::Pp && args.keep != Preprocess::default() {
        bytes = Some(
            frontend::preprocess(&variant, args.keep, &cancel)?
                .into_bytes()
                .into(),
        );
    }
    match (&bytes, path) {
        (Some(bytes), Some(path)) => output::write(path, bytes)?,
        (Some(bytes), None) if variant.until == Stage::Obj => stdout().write_all(bytes)?,
        (Some(bytes), None) if !json => print::text(&String::from_utf8_lossy(bytes))?,
        _ => {}
    }
    if json {
        let index = trace.index();
        let failure = worst(&index.failures);
        let row = json!({
            "file": input.name(),
            "stage": variant.until,
            "outcome": failure.map_or(Outcome::Ok, |failure| failure.outcome),
            "message": failure.map(|failure| &failure.message),
            "text": bytes.as_ref().filter(|_| path.is_none()).map(|bytes| String::from_utf8_lossy(bytes)),
        });
        print::json(&mut stdout(), &row)?;
    }
    Ok(Status::finding_if(bytes.is_none()))
}
