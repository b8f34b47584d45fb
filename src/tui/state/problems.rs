//! What went wrong in a compile, as one list with the worst first: failures of LLVM, then errors
//! and warnings in the source. Each has a site that can be gone to.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Place, State};
use crate::failure::{Diagnostic, Failure, FixIt, Location, Severity};
use crate::trace::{Index, StepId};
use crate::tui::keymap::Command;

pub struct Problem {
    pub severity: Severity,
    /// `error`, or `crash in si-annotate-control-flow on k`.
    pub heading: String,
    pub message: String,
    pub fixes: Vec<FixIt>,
    /// clang's notes, or all that LLVM said and its stack.
    pub details: Vec<String>,
    pub site: Site,
}

#[derive(Clone, PartialEq)]
pub enum Site {
    Source(Location),
    Step(Option<StepId>, Option<Arc<str>>),
}

impl State {
    pub fn next_problem(&mut self, forward: bool) {
        let count = self.problems.len();
        if count == 0 {
            return self.say(if self.ending.is_some() {
                "nothing went wrong"
            } else {
                "nothing has gone wrong so far"
            });
        }
        let next = self
            .problem
            .map_or(0, |at| if forward { at + 1 } else { at + count - 1 });
        self.go_problem(next % count);
    }

    pub fn go_problem(&mut self, number: usize) {
        self.go_site(number);
        self.reveal(Command::ShowCode);
    }

    pub(super) fn go_site(&mut self, number: usize) {
        self.problem = Some(number);
        match self.problems[number].site.clone() {
            Site::Source(location) => self.go_source(&location),
            Site::Step(step, function) => {
                let own = step.and_then(|step| self.trace.index().step(step).function.clone());
                // A verifier may name a function that is not the one of its step.
                let function = own
                    .or(function)
                    .filter(|name| self.trace.index().function(name).is_some());
                self.function_chosen = true;
                self.jump(
                    Place {
                        function,
                        step,
                        file: None,
                    },
                    None,
                );
            }
        }
    }
}

pub fn problems(index: &Index) -> Vec<Problem> {
    // libclang tells of the same errors as clang, and knows their fix-its.
    let has_errors = index
        .diagnostics
        .iter()
        .any(|found| found.severity == Severity::Error);
    let failures = index
        .failures
        .iter()
        .filter(|failure| !(has_errors && failure.is_source_error()));
    let mut failures: Vec<_> = failures.collect();
    failures.sort_by_key(|failure| Reverse(failure.outcome));
    let mut diagnostics: Vec<_> = index.diagnostics.iter().collect();
    diagnostics.sort_by_key(|diagnostic| Reverse(diagnostic.severity));
    failures
        .into_iter()
        .map(of_failure)
        .chain(diagnostics.into_iter().map(of_diagnostic))
        .collect()
}

fn of_failure(failure: &Failure) -> Problem {
    let mut heading = failure.outcome.to_string();
    heading.extend(failure.pass.iter().map(|pass| format!(" in {}", pass.name)));
    heading.extend(
        failure
            .function
            .iter()
            .map(|function| format!(" on {function}")),
    );
    let said = failure
        .detail
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.ends_with(&failure.message));
    let frames = failure.stack.iter().map(|frame| format!("at {frame}"));
    let details = said.map(str::to_owned).chain(frames).collect();
    let (heading, site) = match failure
        .location
        .clone()
        .filter(|_| failure.is_source_error())
    {
        Some(location) => (Severity::Error.to_string(), Site::Source(location)),
        None => (heading, Site::Step(failure.step, failure.function.clone())),
    };
    Problem {
        severity: Severity::Error,
        heading,
        message: failure.message.clone(),
        fixes: Vec::new(),
        details,
        site,
    }
}

fn of_diagnostic(diagnostic: &Diagnostic) -> Problem {
    let note = |note: &Diagnostic| match &note.location {
        Some(location) => format!("note at {}: {}", short(location), note.message),
        None => format!("note: {}", note.message),
    };
    Problem {
        severity: diagnostic.severity,
        heading: diagnostic.severity.to_string(),
        message: diagnostic.message.clone(),
        fixes: diagnostic.fixes.clone(),
        details: diagnostic.notes.iter().map(note).collect(),
        site: diagnostic
            .location
            .clone()
            .map_or(Site::Step(None, None), Site::Source),
    }
}

/// A location without its folders.
pub fn short(location: &Location) -> String {
    let file = location
        .file
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_owned();
    Location { file, ..*location }.to_string()
}

/// What a fix-it does, in words.
pub fn describe(fix: &FixIt) -> String {
    let FixIt {
        start,
        end,
        replacement,
    } = fix;
    let at = format!("{}:{}", start.line, start.column);
    match (start == end, replacement.is_empty()) {
        (true, _) => format!("insert `{replacement}` at {at}"),
        (false, true) => format!("remove from {at} to {}:{}", end.line, end.column),
        (false, false) => format!("write `{replacement}` at {at}"),
    }
}
