//! `phiscope doctor`: the checks' sections as text, or their problems as JSON.

use std::fmt::Write;
use std::io::stdout;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Status, print};
use crate::doctor::{self, Problem, Scope, Section};
use crate::printable::printable;

/// Check the OpenCL loader, drivers and devices, and each LLVM; it changes nothing
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope doctor\n  phiscope doctor --llvm 17,~/llvm-project/build\n  \
    OCL_ICD_VENDORS=/etc/OpenCL/vendors/mesa.icd phiscope doctor\n  phiscope doctor --json | jq -r .fix"
)]
pub struct Args {
    /// Check these toolchains, and tell how to get those that are missing [default: all that are found]
    #[arg(long = "llvm", value_delimiter = ',', value_name = "LLVM,...")]
    toolchains: Vec<String>,
    /// A driver that takes longer hangs [default: 20]
    #[arg(long = "timeout", value_name = "SECONDS", value_parser = crate::variant::seconds)]
    patience: Option<Duration>,
    /// Look for GPUs in DIR/sys and DIR/dev, as in a container's root
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// With --json, print the facts as well as the problems
    #[arg(long)]
    facts: bool,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    let root = args.root.clone();
    ensure!(root.is_dir(), "--root {}: no such folder", root.display());
    let scope = Scope {
        llvm: args.toolchains.clone(),
        patience: args.patience.unwrap_or(Scope::default().patience),
        root,
    };
    let sections = doctor::examine(&scope, &super::interruptible(), &|_| {})?;
    let problems = || sections.iter().flat_map(|section| &section.problems);
    if json {
        let facts = sections.iter().flat_map(|section| &section.facts);
        for fact in facts.filter(|_| args.facts) {
            print::json(&mut stdout(), fact)?;
        }
        problems().try_for_each(|problem| print::json(&mut stdout(), problem))?;
    } else {
        print::text(&printable(&text(&sections)?))?;
    }
    Ok(Status::finding_if(problems().next().is_some()))
}

/// The problems come last, where the eye is when the command ends.
fn text(sections: &[Section]) -> Result<String> {
    let mut out = String::new();
    for section in sections.iter().filter(|it| !it.facts.is_empty()) {
        writeln!(out, "{}", section.title)?;
        for fact in &section.facts {
            match fact.fact.contains('\n') {
                true => writeln!(out, "  {}\n{}", fact.subject, indented(&fact.fact, 6)),
                false => writeln!(out, "  {}: {}", fact.subject, fact.fact),
            }?;
        }
        writeln!(out)?;
    }
    for problem in sections.iter().flat_map(|section| &section.problems) {
        let Problem { subject, fix, .. } = problem;
        writeln!(out, "✗ {subject}\n{}", indented(&problem.problem, 4))?;
        for line in &problem.said {
            writeln!(out, "      | {line}")?;
        }
        for frame in &problem.stack {
            writeln!(out, "      at {frame}")?;
        }
        writeln!(out, "    fix: {fix}\n")?;
    }
    Ok(out + &doctor::verdict(sections) + "\n")
}

fn indented(text: &str, by: usize) -> String {
    let lines = text.lines().map(|line| format!("{:by$}{line}", ""));
    lines.collect::<Vec<_>>().join("\n")
}
