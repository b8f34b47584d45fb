//! An answer in words, for the command line and the workbench alike.

use super::Answer;
use crate::oracle::Recipe;
use crate::step::{Stage, StepId};
use crate::trace::Trace;

/// A step's number, where the trace has the step.
pub fn number(step: Option<StepId>) -> String {
    step.map_or("?".into(), |step| step.to_string())
}

impl Answer {
    /// A sentence, and the step or the other failure that it leads up to.
    pub fn verdict(&self) -> (String, String) {
        let (lead, what) = self.finding();
        match &self.callee {
            Some(callee) => (
                format!(
                    "The back end inlines {callee}, which fails the same way by itself, so only that was searched. {lead}"
                ),
                what,
            ),
            None => (lead, what),
        }
    }

    fn finding(&self) -> (String, String) {
        match (&self.step, &self.hidden) {
            (_, Some((first, last, by))) => (
                match (number(*first), number(*last)) {
                    (first, last) if first == last => format!(
                        "It shows from step {first} on. Without that step there is another failure, which may hide it:"
                    ),
                    (first, last) => format!(
                        "It first shows among steps {first} to {last}. Skipping from there on gives another failure, which hides the step:"
                    ),
                },
                by.clone(),
            ),
            (Some((id, step)), _) => {
                let lead = if self.optional {
                    "It goes away when the optional steps are skipped from"
                } else {
                    "It needs no optional step, so it is down to"
                };
                let function = step.function.as_deref().unwrap_or("the module");
                (
                    format!("{lead} step {}:", number(*id)),
                    format!("{} ({}) on {function}", step.pass.name, step.pass.title),
                )
            }
            (None, None) => ("It needs no optional step.".into(), String::new()),
        }
    }

    /// The passes that it needs, then a line for each thing to know of them.
    pub fn needs(&self) -> Vec<String> {
        let names = match self.needed.is_empty() {
            true => "none".into(),
            false => self.needed.join(", "),
        };
        let passes = self.passes.iter().filter(|passes| !passes.is_empty());
        let passes = passes.map(|passes| format!("(the middle end's part: --passes '{passes}')"));
        let remarks = self.remarks.iter().map(|remark| format!("({remark})"));
        [names].into_iter().chain(passes).chain(remarks).collect()
    }

    /// How to see the same with stock tools: a sentence, and the command.
    pub fn check(&self, trace: &Trace) -> Option<(String, String)> {
        let (stage, limit) = self.limit?;
        let tool = if stage == Stage::Opt { "opt" } else { "llc" };
        let lead = format!(
            "With stock tools, give {tool} -opt-bisect-limit={limit}, and then {}:",
            limit - 1
        );
        Some((lead, Recipe::stock_command(trace)))
    }
}
