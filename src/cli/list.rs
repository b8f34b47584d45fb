//! `phiscope list` and `phiscope extract`: the programs in what someone sent.

use std::io::{IsTerminal, Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::{Status, print};
use crate::input::{self, Input, Kind};
use crate::output;

/// Name the programs in a folder, an archive, a dump or a pasted text
#[derive(clap::Args)]
#[command(
    after_help = "Every command takes each of these names in place of a file.\n\n\
    Examples:\n  phiscope list bug.tar.gz\n  phiscope triage 'bug.tar.gz#dump/P.cl#2'"
)]
pub struct List {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// Write a program out of an archive, a dump or a text as a plain file, for the stock tools
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope extract 'report.zip#kernel.cl' -o kernel.cl\n  phiscope extract 'issue.md#2' | llc"
)]
pub struct Extract {
    /// A name that `phiscope list` gives
    file: PathBuf,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

pub fn list(args: &List, json: bool) -> Result<Status> {
    for file in &args.files {
        let entries = input::list(file)?;
        if matches!(&entries[..], [only] if only.kind == Some(Kind::Text)) {
            Input::read(file)?.check_known()?;
        }
        if !json {
            print::text(&format!("{}\n", input::table(&entries, "")))?;
            continue;
        }
        for entry in entries {
            let row = json!({ "file": entry.path.to_string_lossy(), "about": entry.about, "compiles": entry.compiles, "minor": entry.minor });
            print::json(&mut stdout(), &row)?;
        }
    }
    Ok(Status::Well)
}

pub fn extract(args: &Extract) -> Result<Status> {
    let input = Input::read(&args.file)?;
    input.check_known()?;
    match &args.output {
        _ if input.kind == Kind::PassLog => {
            bail!(
                "{} is a pass log; `phiscope show --step` takes code out of it",
                input.name()
            )
        }
        Some(path) => {
            output::check(path, &args.file)?;
            output::check(path, &input.path)?;
            output::write(path, input.bytes())?;
        }
        None if !input.text.is_empty() => print::text(&input.text)?,
        None if stdout().is_terminal() => {
            bail!("{} is not text; name a file for it with -o", input.name())
        }
        None => stdout().write_all(input.bytes())?,
    }
    Ok(Status::Well)
}
