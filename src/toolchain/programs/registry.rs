//! Learns the command-line names of a program's legacy passes, on any version.
//!
//! `-debug-pass=Structure` lists the pipeline twice, by name and by title, but the first list leaves
//! out unregistered passes. `-print-after-all` puts a printer after each registered transformation,
//! and the printers are in both lists, so the lists can be matched from one printer to the next.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::llvm::protocol::{Code, Compile};
use crate::step::Pass;
use crate::toolchain::Toolchain;
use crate::worker::{Cancel, Limits};

/// For each title: the name, and whether the pass is an analysis.
pub(super) type Registry = FxHashMap<String, (String, bool)>;

const PRINTER_NAMES: [&str; 3] = ["print-module", "print-function", "machineinstr-printer"];
const PRINTER_TITLES: [&str; 3] = [
    "Print Module IR",
    "Print Function IR",
    "MachineFunction Printer",
];
const UNREGISTERED_PRINTERS: [&str; 3] = ["Print Loop IR", "Print Region IR", "Print CallGraph IR"];

impl Toolchain {
    pub(super) fn registry(&self, compile: &Compile, cancel: &Cancel) -> Result<Registry> {
        if !self.is_legacy(&compile.tool) {
            return Ok(Registry::default());
        }
        let mut empty = Compile {
            code: Code {
                mir: compile.code.mir,
                ..Code::ir("empty", "")
            },
            ..compile.clone()
        };
        empty.target.stated = false;
        let program = self.bare_program(
            &empty,
            &["-debug-pass=Structure".into(), "-print-after-all".into()],
        )?;
        let (_, log) = program.run(Limits::QUERY, cancel)?;
        let outlines = log
            .split("IR Dump")
            .next()
            .unwrap_or_default()
            .split("Pass Arguments: ")
            .skip(1);
        let mut registry = Registry::default();
        outlines.for_each(|outline| learn(outline, &mut registry));
        // `-run-pass` adds no printers.
        let run = compile
            .args
            .iter()
            .filter_map(|arg| arg.trim_start_matches('-').strip_prefix("run-pass="));
        for name in run.flat_map(|names| names.split(',')) {
            registry
                .values_mut()
                .filter(|(known, _)| known == name)
                .for_each(|(_, analysis)| *analysis = false);
        }
        Ok(registry)
    }
}

fn learn(outline: &str, registry: &mut Registry) {
    let mut lines = outline.lines();
    let names: Vec<&str> = lines
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .map(|name| name.trim_start_matches('-'))
        .collect();
    let depth = |line: &str| line.len() - line.trim_start().len();
    // A module pass's own analyses are listed under it by title only.
    let mut above = (usize::MAX, true);
    let mut titles: Vec<&str> = Vec::new();
    let mut printed: Vec<&str> = Vec::new();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with([';', '*', '#'])) {
        if depth(line) > above.0 && !above.1 && above.0 > 0 {
            continue;
        }
        let title = line.trim();
        above = (depth(line), title.ends_with("Pass Manager"));
        if UNREGISTERED_PRINTERS.contains(&title) {
            printed.extend(titles.last());
        } else if !above.1 {
            titles.push(title);
        }
    }
    let runs = names
        .split_inclusive(|name| PRINTER_NAMES.contains(name))
        .zip(titles.split_inclusive(|title| PRINTER_TITLES.contains(title)));
    for (names, titles) in runs {
        let printer = usize::from(
            names
                .last()
                .is_some_and(|name| PRINTER_NAMES.contains(name)),
        );
        let sure = if names.len() == titles.len() {
            names.len()
        } else {
            2 * printer
        };
        let pairs = names
            .iter()
            .rev()
            .zip(titles.iter().rev())
            .take(sure)
            .skip(printer);
        for (place, (name, title)) in pairs.enumerate() {
            let transforms = place == 0 && printer == 1
                || printed.contains(title)
                || !Pass::is_true_analysis(name);
            registry
                .entry((*title).to_owned())
                .or_insert(((*name).to_owned(), true))
                .1 &= !transforms;
        }
    }
}
