//! Holds a run's outputs to those that the launch expects, or else to the reference's.

use anyhow::{Result, bail};

use super::verdict::stopped;
use super::{Baseline, Judgement, Verdict};
use crate::exec::compare::{Mismatch, mismatches};
use crate::exec::{Outputs, Stop, reference};
use crate::llvm::program::Program;

/// How many mismatches a judgement keeps.
pub const MOST_MISMATCHES: usize = 1 << 16;

impl Baseline {
    /// The verdict on the original itself.
    pub fn own(&self) -> Result<Judgement> {
        Ok(match &self.ran.result {
            Ok(outputs) => self.judge(outputs.clone(), false),
            Err(Stop::Endless(fault)) => bail!(
                "the kernel {} does not end: work-item {} {} {}; if it is only slow, raise --timeout",
                self.kernel.name,
                fault.work_item,
                fault.did,
                fault.place
            ),
            Err(stop) => stopped(stop, Verdict::Undefined, "reference"),
        })
    }

    /// If the kernel is undefined, no executor can be held to anything.
    pub fn excuse(&self) -> Option<Judgement> {
        matches!(self.ran.result, Err(Stop::Undefined(_)))
            .then(|| self.own().ok())
            .flatten()
    }

    /// The verdict on compiled IR, as `run` gives it.
    pub fn interpret(&self, program: &Program) -> Judgement {
        self.excuse()
            .unwrap_or_else(|| self.try_compiled(program, false))
    }

    /// Runs and judges compiled IR. If `lenient`, what the kernel may rightly give passes even
    /// where the launch states a tighter tolerance.
    pub fn try_compiled(&self, program: &Program, lenient: bool) -> Judgement {
        let Some(kernel) = self.kernel_in(program) else {
            return Judgement::new(
                Verdict::Unsupported,
                format!(
                    "at this step there is no kernel {} with the launch's arguments",
                    self.kernel.name
                ),
            );
        };
        match reference::run(
            program,
            kernel,
            &self.launch,
            self.grid,
            &self.compiled_settings(),
        )
        .result
        {
            Ok(outputs) => self.judge(outputs, lenient),
            // With no defined run of the original, the fault may as well be the kernel's.
            Err(stop) => stopped(
                &stop,
                if self.outputs().is_some() {
                    Verdict::Fail
                } else {
                    Verdict::Undefined
                },
                "reference",
            ),
        }
    }

    pub fn judge(&self, outputs: Outputs, lenient: bool) -> Judgement {
        let launch = &self.launch;
        if !launch.has_expectations() && self.outputs().is_none() {
            return Judgement {
                outputs: Some(outputs),
                ..Judgement::new(
                    Verdict::Unsupported,
                    "it ran, but no output is expected and the reference cannot give one",
                )
            };
        }
        let allowed = |mismatch: &Mismatch| {
            let expected = launch
                .buffers()
                .find(|(place, _)| *place == mismatch.argument)
                .and_then(|(_, buffer)| buffer.expected.as_ref());
            let open = lenient
                || expected.is_none_or(|expected| {
                    expected.tolerance.is_none() && mismatch.scalar.format().is_some()
                });
            open && mismatch.got.is_some_and(|got| {
                self.leeway().allows(mismatch, got)
                    && (lenient || self.leeway().allows(mismatch, mismatch.wanted))
            })
        };
        let (mut kept, mut wrong, mut excused) = (Vec::new(), 0u64, 0u64);
        for mismatch in mismatches(launch, &outputs, self.outputs()) {
            if allowed(&mismatch) {
                excused += 1;
            } else {
                wrong += 1;
                kept.extend((kept.len() < MOST_MISMATCHES).then_some(mismatch));
            }
        }
        let (passes, detail) = match (kept.first(), wrong) {
            (None, _) if excused > 0 => (
                true,
                format!("{excused} values differ only as rounding or the order of atomics may"),
            ),
            (None, _) => (true, String::new()),
            (Some(first), 1) => (false, first.to_string()),
            (Some(first), _) => (false, format!("{first}, and {} more", wrong - 1)),
        };
        let verdict = if passes != launch.expects_failure {
            Verdict::Pass
        } else {
            Verdict::Fail
        };
        let mut judgement = Judgement {
            outputs: Some(outputs),
            mismatches: kept,
            ..Judgement::new(verdict, detail)
        };
        if self.settings.wraps {
            judgement
                .remark("an overflow within the builtin library was taken as hardware takes it");
        }
        if let Some(size) = self.races_in {
            judgement.remark(&format!(
                "no local size is given, and it was run in groups of 1: in groups of {size} it has a data race"
            ));
        }
        if launch.expects_failure {
            let found = if passes {
                "they are right"
            } else {
                &judgement.detail
            };
            judgement.detail = format!("the test expects wrong outputs; {found}");
        }
        judgement
    }
}
