//! The question put to a candidate that is a whole input, as text: source, MIR, or IR that
//! `llvm-reduce` made.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::doubt::{UNRELIABLE, recheck};
use super::{Goal, Keeper};
use crate::failure::{Failure, Outcome, worst};
use crate::input::Input;
use crate::step::Stage;
use crate::trace::{Trace, Watch};
use crate::triage::{Finding, examine};
use crate::variant::Variant;
use crate::worker::Cancel;

pub(super) struct Trial<'a> {
    pub goal: Goal<'a>,
    /// How a candidate is compiled.
    pub variant: Variant,
    keeper: &'a Keeper<'a>,
    /// How long each stage of a candidate may run; with none, as long as the input's might.
    leash: Mutex<Option<Duration>>,
}

/// The time of the steps that ended.
fn spent(trace: &Trace) -> Duration {
    trace.index().steps.iter().map(|step| step.time).sum()
}

/// A candidate that takes this much longer than the input took to start spinning has hung too.
fn hang_leash(trace: &Trace) -> Duration {
    Duration::from_millis(300) + spent(trace) * 3
}

impl<'a> Trial<'a> {
    pub fn new(goal: Goal<'a>, mut variant: Variant, keeper: &'a Keeper<'a>) -> Self {
        let mut leash = None;
        if let Goal::Failure(trace, finding) = goal {
            leash = (finding.symptom.outcome == Outcome::Hang).then(|| hang_leash(trace));
            if finding.symptom.stage <= Stage::Opt {
                variant = variant.up_to(finding.symptom.stage.max(Stage::Ir));
            }
        }
        Self {
            goal,
            variant,
            keeper,
            leash: leash.into(),
        }
    }

    /// The compile of `text`, which stands where the input does and so includes the same files.
    pub fn variant_of(&self, text: &str) -> Result<Variant> {
        let mut input = Input::from_bytes(&self.variant.input.path, text)?;
        input.kind = self.variant.input.kind;
        let leash = *self.leash.lock().expect("no holder panics");
        Ok(Variant {
            input: Arc::new(input),
            timeout: leash.into_iter().chain(self.variant.timeout).min(),
            ..self.variant.clone()
        })
    }

    pub fn shows(&self, text: &str, cancel: &Cancel) -> Result<bool> {
        self.variant_of(text)
            .map_or(Ok(false), |variant| self.shows_in(variant, cancel))
    }

    pub fn shows_in(&self, variant: Variant, cancel: &Cancel) -> Result<bool> {
        let shown = match self.goal {
            Goal::Script(_, script) => script.accepts(variant.input.bytes(), cancel)?,
            Goal::Wrong(.., is_wrong) => is_wrong(variant, cancel)?,
            Goal::Failure(original, finding) => self
                .fails(variant, original, finding, cancel)
                .or_else(|_| cancel.check().map(|()| false))?,
        };
        self.keeper.tested();
        Ok(shown)
    }

    fn fails(
        &self,
        variant: Variant,
        original: &Trace,
        finding: &Finding,
        cancel: &Cancel,
    ) -> Result<bool> {
        let started = Instant::now();
        let trace = Trace::start(variant.into(), Watch::STEPS);
        trace.wait(cancel)?;
        let (failures, wanted) = (trace.index().failures.clone(), &finding.symptom);
        let Some(failure) = worst(&failures).filter(|found| found.symptom() == wanted.symptom())
        else {
            return Ok(false);
        };
        // Deleting nearly anything makes a source error, often one with the same signature. And a
        // crash on source that has errors is another bug than one on sound source.
        if wanted.stage <= Stage::Ir {
            let index = original.index();
            let old = |new: &Failure| index.failures.iter().any(|old| old.message == new.message);
            if !failures.iter().filter(|it| it.is_source_error()).all(old) {
                return Ok(false);
            } else if wanted.outcome == Outcome::Diagnostic {
                return Ok(failure.message == wanted.message);
            }
        }
        // The signature names the pass that broke the IR, which takes a search to find.
        let blamed = wanted.outcome == Outcome::InvalidIr || finding.failure.step != wanted.step;
        if blamed
            && examine(&trace, cancel)?.is_none_or(|found| found.signature != finding.signature)
        {
            return Ok(false);
        }
        let shorter = match wanted.outcome {
            Outcome::Hang => hang_leash(&trace),
            _ => Duration::from_secs(2) + started.elapsed() * 10,
        };
        let mut leash = self.leash.lock().expect("no holder panics");
        *leash = Some(leash.map_or(shorter, |leash| leash.min(shorter)));
        Ok(true)
    }

    /// Checks the result in new processes, with the stock programs where there are any. Gives
    /// their command, and why the result is not known to fail, if it is not.
    pub fn confirm(&self, text: &str, cancel: &Cancel) -> Result<(Option<String>, Option<String>)> {
        self.keeper.doing("checking the result");
        let Goal::Failure(_, finding) = self.goal else {
            return Ok((
                None,
                (!self.shows(text, cancel)?).then(|| UNRELIABLE.into()),
            ));
        };
        let mut input = Input::from_bytes(self.keeper.path, text)?;
        (input.kind, input.on_disk) = (self.variant.input.kind, self.keeper.path.is_file());
        let mut variant = Variant {
            input: Arc::new(input),
            ..self.variant.clone()
        };
        if finding.symptom.outcome == Outcome::Hang {
            let leash = self.leash.lock().expect("no holder panics");
            variant.timeout = leash.map(|leash| leash.max(Duration::from_secs(2)));
        }
        let own = &self.variant.toolchain;
        let stock = own.programs_only().filter(|_| variant.skip.is_empty());
        let (mut command, mut doubt) = (None, None);
        // `opt` stops at an error that a driver goes on after, so the library gets a say too.
        for toolchain in stock.into_iter().chain([own.twin()]) {
            let variant = Variant {
                toolchain,
                ..variant.clone()
            };
            let again = recheck(variant, finding, cancel)?;
            (command, doubt) = (again.command.or(command), again.doubt);
            if doubt.is_none() {
                break;
            }
        }
        Ok((command, doubt))
    }
}
