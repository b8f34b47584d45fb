//! What lies round a failure: its instruction, its stack, and the shapes in the code that went in.

use std::io::{Read, Seek, SeekFrom};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;

use super::Finding;
use crate::analysis::flow::Flow;
use crate::analysis::phis;
use crate::failure::{Failure, Frame, Outcome};
use crate::listing::Listing;
use crate::toolchain::Toolchain;
use crate::trace::Trace;
use crate::worker::{Cancel, Limits, Program};

pub(super) fn instruction(failure: &Failure) -> Option<String> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^Cannot select: (?:0x[0-9a-f]+: |t[0-9]+: )?(.+)|^- instruction: (.+)|: (.*\bG_[A-Z].*) \(in function|^<inline asm>:.*\n(.+)").unwrap()
    });
    let quoted = QUOTED
        .captures(&failure.detail)
        .and_then(|found| found.iter().skip(1).flatten().next())
        .map(|text| text.as_str());
    let reported = || {
        failure
            .detail
            .lines()
            .find(|line| line.starts_with("  "))
            .filter(|_| failure.outcome == Outcome::InvalidIr)
    };
    quoted.or_else(reported).map(|text| text.trim().to_owned())
}

/// The code that went into the failing step.
pub struct Involved {
    pub code: Arc<str>,
    /// Each PHI cycle that the message names or that decides a branch, and each irreducible loop.
    pub shapes: Vec<Shape>,
}

#[derive(Clone)]
pub struct Shape {
    pub sentence: String,
    /// The line of the code on which the first PHI or the loop's header stands.
    pub line: Option<usize>,
    pub is_loop: bool,
}

impl Involved {
    pub fn sentences(&self) -> Vec<String> {
        let shapes = self.shapes.iter();
        shapes.map(|shape| shape.sentence.clone()).collect()
    }
}

const MOST_SHAPES: usize = 5;

pub fn involved(trace: &Trace, finding: &Finding, cancel: &Cancel) -> Result<Involved> {
    let name = finding.failure.function.as_deref();
    let code = trace.text(finding.input(), name, cancel)?;
    let listing = Listing::parse(code.clone());
    let mut shapes = Vec::new();
    if let Some(function) = name.and_then(|name| listing.function_named(name)) {
        let flow = Flow::of(&listing, function);
        let words: Vec<&str> = finding
            .failure
            .detail
            .split([' ', ',', '\n'])
            .filter_map(|word| word.strip_prefix('%'))
            .collect();
        let named = |cycle: &phis::Cycle| {
            cycle
                .names(&listing)
                .iter()
                .any(|name| words.contains(name))
        };
        let mut cycles = phis::cycles(&listing, &flow, None);
        cycles.retain(|cycle| named(cycle) || cycle.decides.is_some());
        cycles.sort_by_key(|cycle| {
            (
                !named(cycle),
                cycle
                    .decides
                    .as_ref()
                    .map(|decision| std::cmp::Reverse(decision.weight())),
            )
        });
        let blocks: Vec<_> = flow.blocks.iter().collect();
        shapes.extend(
            flow.loops
                .all
                .iter()
                .filter(|found| found.irreducible)
                .map(|found| {
                    let block = &listing[blocks[found.header]];
                    Shape {
                        sentence: format!(
                            "An irreducible loop of {} blocks is entered at {} and elsewhere.",
                            found.size,
                            listing.str(block.name)
                        ),
                        line: block
                            .instructions
                            .iter()
                            .next()
                            .map(|first| listing[first].line()),
                        is_loop: true,
                    }
                }),
        );
        shapes.extend(cycles.iter().map(|cycle| {
            let role = if named(cycle) {
                "is named in the message"
            } else {
                "decides a branch"
            };
            Shape {
                sentence: format!(
                    "The PHI cycle of {} {role}. {}",
                    cycle.names(&listing).join(", "),
                    cycle.sentence(&listing, &flow)
                ),
                line: Some(listing[cycle.phis[0]].line()),
                is_loop: false,
            }
        }));
    }
    if shapes.len() > MOST_SHAPES {
        let more = shapes.split_off(MOST_SHAPES).len();
        shapes.push(Shape {
            sentence: format!("There are {more} more; `phiscope phis` lists the cycles."),
            line: None,
            is_loop: false,
        });
    }
    Ok(Involved { code, shapes })
}

/// Fills in the names and source lines that a library with a symbol table has, and does not export.
pub fn symbolise(toolchain: &Toolchain, stack: &mut [Frame], cancel: &Cancel) {
    let has_symbols = |library: &str| {
        // The names of the sections lie at the end of the file.
        let mut end = Vec::new();
        let read = std::fs::File::open(library).and_then(|mut file| {
            file.seek(SeekFrom::End(-(64 << 10)))
                .and_then(|_| file.read_to_end(&mut end))
        });
        read.is_ok() && memchr::memmem::find(&end, b".symtab").is_some()
    };
    let Some(library) = stack
        .iter()
        .find(|frame| frame.function.is_none())
        .map(|frame| frame.place.clone())
        .filter(|library| has_symbols(library))
    else {
        return;
    };
    let symboliser = std::iter::once(toolchain)
        .chain(crate::toolchain::all().iter().map(Arc::as_ref))
        .find_map(|any| any.program("llvm-symbolizer").ok());
    let unnamed: Vec<&mut Frame> = stack
        .iter_mut()
        .filter(|frame| {
            frame.function.is_none() && frame.place == library && frame.offset.is_some()
        })
        .collect();
    let addresses = unnamed
        .iter()
        .filter_map(|frame| frame.offset)
        .map(|offset| format!("{offset:#x}").into());
    let program = Program::new(
        symboliser
            .into_iter()
            .chain([format!("--obj={library}").into(), "--no-inlines".into()])
            .chain(addresses),
    );
    let Ok((ended, _)) = program.run(Limits::QUERY, cancel) else {
        return;
    };
    for (frame, answer) in unnamed
        .into_iter()
        .zip(String::from_utf8_lossy(&ended.console).split("\n\n"))
    {
        if let Some((function, source)) = answer
            .split_once('\n')
            .filter(|(function, _)| *function != "??")
        {
            frame.function = Some(function.to_owned());
            if !source.ends_with(":0:0") {
                (frame.place, frame.offset) = (source.to_owned(), None);
            }
        }
    }
}
