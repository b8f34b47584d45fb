//! The numbers that `-opt-bisect-limit` gives the steps when the whole module is compiled.

use std::sync::mpsc::{Receiver, channel};

use super::survey::limited;
use crate::step::{Stage, StepId};
use crate::toolchain::Progress;
use crate::trace::{Index, Trace, Watch};
use crate::worker::Cancel;

/// One phase of a trace, run again in the background until this is dropped.
pub struct Numbering {
    /// The phase's place in the trace, and its first step.
    place: usize,
    first: StepId,
    /// Each optional step's place in the phase, and its number.
    numbers: Receiver<(u32, u32)>,
    stop: Cancel,
}

impl Drop for Numbering {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

impl Numbering {
    /// For the first phase, where most answers lie, as soon as that has begun. Until the search starts a core is idle.
    pub fn ahead(trace: &Trace, cancel: &Cancel) -> Option<Self> {
        let begun = |index: &Index| {
            let last = index.steps.last();
            (index.ending.is_some() || last.is_some_and(|step| step.stage > Stage::Ir))
                .then_some(())
        };
        trace.wait_for(cancel, begun).ok()?;
        Self::start(trace, 0, cancel)
    }

    fn start(trace: &Trace, place: usize, cancel: &Cancel) -> Option<Self> {
        let phase = trace.phases().into_iter().nth(place)?;
        let ((sender, numbers), stop) = (channel(), cancel.child());
        let (toolchain, cancel) = (trace.variant().toolchain.clone(), stop.clone());
        let (compile, limits) = (limited(&phase.compile, -1), phase.limits);
        std::thread::spawn(move || {
            toolchain.follow(&compile, Watch::STEPS, limits, &cancel, &mut |progress| {
                if let Progress::Optional { step, number } = progress {
                    let _ = sender.send((step, number));
                }
            })
        });
        Some(Self {
            place,
            first: phase.first,
            numbers,
            stop,
        })
    }

    /// The number of `step`, which is in the phase at `place`; from the run `ahead`, if that is of it.
    pub(super) fn of(
        step: StepId,
        place: usize,
        ahead: Option<Self>,
        trace: &Trace,
        cancel: &Cancel,
    ) -> Option<u32> {
        let run = ahead.filter(|run| run.place == place);
        let run = run.or_else(|| Self::start(trace, place, cancel))?;
        let wanted = step.0.checked_sub(run.first.0)?;
        let (reached, number) = run.numbers.iter().find(|&(step, _)| step >= wanted)?;
        (reached == wanted).then_some(number)
    }
}
