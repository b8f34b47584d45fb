//! A toolchain's own `opt` and `llc` behind the same interface as its library: slower, same answers.

mod command;
mod dumps;
mod registry;
mod verdict;

use std::time::Instant;

use anyhow::{Result, bail};

use super::Toolchain;
use crate::llvm::log::{Line, Reader};
use crate::llvm::protocol::{Begun, Compile, Event, Mark};
use crate::step::Change;
use crate::worker::{Cancel, Ended, Exit, Limits};

struct Open {
    title: String,
    function: Option<String>,
    analysis: bool,
    modified: bool,
    since: Instant,
}

impl Toolchain {
    /// Runs the program, and reads from its log the events that a worker would send. The result's
    /// console holds what it printed as it died.
    pub(super) fn follow_program(
        &self,
        compile: &Compile,
        limits: Limits,
        cancel: &Cancel,
        hear: &mut dyn FnMut(Event),
    ) -> Result<Ended> {
        if let Some(pass) = compile.skip.first().filter(|_| {
            !self
                .optional_passes(compile)
                .is_ok_and(|optional| compile.skip.iter().all(|pass| !optional.contains(pass)))
        }) {
            bail!(
                "{self}'s llc cannot be told to leave out {pass}; that needs a toolchain with a libLLVM"
            );
        }
        let registry = self.registry(compile, cancel)?;
        let mut job = self.logging_program(compile, &[])?.start(limits, cancel)?;
        let mut reader = Reader::new(self.major);
        let mut open: Option<Open> = None;
        let end = |open: &mut Option<Open>, hear: &mut dyn FnMut(Event)| {
            if let Some(Open {
                function,
                analysis,
                modified,
                since,
                ..
            }) = open.take()
            {
                let changes = function.filter(|_| modified).map(|name| Change {
                    function: name.into(),
                    size: None,
                });
                hear(Event::End {
                    mark: Mark {
                        changed: modified,
                        exact: analysis,
                        changes: changes.into_iter().collect(),
                    },
                    time: since.elapsed(),
                });
            }
        };
        let (mut began, mut preamble, mut last_words) = (false, String::new(), String::new());
        while let Some(line) = job.line()? {
            if !last_words.is_empty()
                || ["LLVM ERROR: ", "PLEASE submit a bug", "Stack dump", "#0 0x"]
                    .iter()
                    .any(|start| line.starts_with(start))
            {
                last_words.extend([&line, "\n"]);
                continue;
            }
            match reader.read(&line) {
                Line::Running(running) if !command::is_output_printer(running.title) => {
                    end(&mut open, hear);
                    let (name, analysis) = registry.get(running.title).cloned().unzip();
                    let function = running
                        .functions
                        .first()
                        .filter(|_| running.functions.len() == 1)
                        .cloned();
                    let (title, analysis) = (running.title.to_owned(), analysis == Some(true));
                    open = Some(Open {
                        title: title.clone(),
                        function: function.clone(),
                        analysis,
                        modified: false,
                        since: Instant::now(),
                    });
                    began = true;
                    hear(Event::Begin(Begun {
                        title,
                        name,
                        legacy: running.manager.is_some(),
                        analysis,
                        function,
                        scope: running.scope,
                    }));
                }
                Line::Running(_) | Line::Between | Line::Verifying(_) => end(&mut open, hear),
                Line::Modified(title) => open
                    .iter_mut()
                    .for_each(|open| open.modified |= open.title == title),
                Line::Invalidated => open.iter_mut().for_each(|open| {
                    open.modified |= !open.title.starts_with("InvalidateAnalysisPass")
                }),
                Line::Optional(number) => hear(Event::Optional(number)),
                Line::Noise => {}
                Line::Other if !began => preamble.extend([&line, "\n"]),
                Line::Other if line.starts_with("error: ") || line.contains(": error: ") => {
                    let mut text = line.strip_prefix("error: ").unwrap_or(&line).to_owned();
                    // The assembler goes on with the line at fault, and a caret under it.
                    if text.starts_with("<inline asm>:") {
                        for quoted in [job.line()?, job.line()?].into_iter().flatten() {
                            text.extend(["\n", &quoted]);
                        }
                    }
                    hear(Event::Diagnostic(text));
                }
                Line::Other => hear(Event::Log(line)),
            }
        }
        let Ended {
            exit,
            console: output,
        } = job.finish()?;
        let reason = last_words
            .strip_prefix("LLVM ERROR: ")
            .map(|rest| rest.split("PLEASE submit").next().unwrap_or(rest));
        if !began
            && (matches!(exit, Exit::Code(1..))
                || reason.is_some_and(|reason| {
                    reason.starts_with("Broken") || reason.contains("machine code error")
                }))
        {
            let said = preamble + reason.unwrap_or_default();
            hear(Event::Rejected(said.replace("<stdin>", &compile.code.name)));
            return Ok(Ended {
                exit,
                console: Vec::new(),
            });
        }
        preamble
            .lines()
            .for_each(|line| hear(Event::Log(line.to_owned())));
        if let Some(reason) = reason {
            hear(Event::Fatal(
                reason
                    .split("Stack dump")
                    .next()
                    .unwrap_or(reason)
                    .to_owned(),
            ));
        } else if exit == Exit::Code(0) {
            end(&mut open, hear);
            hear(Event::Output(
                command::with_module_name(output, &compile.code.name).into(),
            ));
        }
        Ok(Ended {
            exit,
            console: last_words.into_bytes(),
        })
    }
}
