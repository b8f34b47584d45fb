//! Runs a compile again to look at the code along the way.

use anyhow::{Result, bail};

use super::{Checkpoint, Toolchain};
use crate::llvm::protocol::{Compile, Event, Mark, Moment, Probe, Take};
use crate::step::Step;
use crate::worker::{Cancel, Limits};

/// The complaint about IR that is too broken to check.
pub const VERIFIER_DIED: &str = "the verifier itself dies on it";

/// A compile that has run, or is running, and all that is known of it.
pub struct Replay<'a> {
    pub toolchain: &'a Toolchain,
    pub compile: &'a Compile,
    pub limits: Limits,
    /// Its steps so far. Only the programs need them; the library counts for itself.
    pub steps: &'a [Step],
    /// In order.
    pub checkpoints: &'a [Checkpoint],
    pub cancel: &'a Cancel,
}

impl Replay<'_> {
    /// The latest checkpoint that is not past `moment`.
    fn checkpoint(&self, moment: Moment) -> Option<&Checkpoint> {
        self.checkpoints
            .iter()
            .rev()
            .find(|checkpoint| checkpoint.moment <= moment && checkpoint.server.is_alive())
    }

    /// Splits `wanted` wherever a checkpoint saves running the steps in between.
    fn runs<'w, T>(
        &self,
        wanted: &'w [T],
        moment: impl Fn(&T) -> Moment,
    ) -> impl Iterator<Item = &'w [T]> {
        wanted.chunk_by(move |a, b| {
            self.checkpoints
                .iter()
                .filter(|point| moment(a) < point.moment && point.moment <= moment(b))
                .count()
                < 2
        })
    }

    fn answers(
        &self,
        probe: Probe,
        from: Moment,
        mut expected: usize,
        answer: &mut dyn FnMut(Event),
    ) -> Result<()> {
        // Printing is no part of the compile that the limit was set for.
        let limits = Limits {
            time: self.limits.time * 20,
            ..self.limits
        };
        let mut job = self.toolchain.start(
            self.compile,
            probe,
            self.checkpoint(from),
            limits,
            self.cancel,
        )?;
        while expected > 0 {
            match job.message()? {
                Some(event @ (Event::Taken(..) | Event::Compared(..))) => {
                    expected -= 1;
                    answer(event);
                }
                Some(_) => {}
                None => bail!(
                    "{} did not get this far when it ran again: {}",
                    self.toolchain,
                    job.finish()?.exit
                ),
            }
        }
        Ok(())
    }

    /// Gives the code at each of `moments`, which are in order; `None` where there is no such function.
    pub fn take(
        &self,
        what: &Take,
        moments: &[Moment],
        each: &mut dyn FnMut(Moment, Option<Vec<u8>>),
    ) -> Result<()> {
        if !self.toolchain.integrates(self.compile) {
            return self.take_from_dumps(what, moments, each);
        }
        self.runs(moments, |moment| *moment).try_for_each(|run| {
            self.answers(
                Probe::Take(what.clone(), run.to_vec()),
                run[0],
                run.len(),
                &mut |event| {
                    if let Event::Taken(moment, code) = event {
                        each(moment, code.map(serde_bytes::ByteBuf::into_vec));
                    }
                },
            )
        })
    }

    /// Tells, from their text, whether each of `steps` changed the code. They are in order.
    pub fn compare(&self, steps: &[u32], each: &mut dyn FnMut(u32, Mark)) -> Result<()> {
        if !self.toolchain.integrates(self.compile) {
            return self.compare_dumps(steps, each);
        }
        self.runs(steps, |step| Moment::before(*step))
            .try_for_each(|run| {
                self.answers(
                    Probe::Compare(run.to_vec()),
                    Moment::before(run[0]),
                    run.len(),
                    &mut |event| {
                        if let Event::Compared(step, mark) = event {
                            each(step, mark);
                        }
                    },
                )
            })
    }

    /// What the verifier says at `moment`: `None` if all is well. A verifier that dies has found fault too.
    pub fn complaint(&self, moment: Moment, function: Option<&str>) -> Result<Option<String>> {
        if !self.toolchain.integrates(self.compile) {
            return self.complaint_from_dump(moment, function);
        }
        let mut report = None;
        let taken = self.take(
            &Take::Verdict(function.map(str::to_owned)),
            &[moment],
            &mut |_, bytes| report = bytes,
        );
        self.cancel.check()?;
        Ok(match taken {
            Ok(()) => report
                .filter(|report| !report.is_empty())
                .map(|report| String::from_utf8_lossy(&report).into_owned()),
            Err(_) => Some(VERIFIER_DIED.to_owned()),
        })
    }
}
