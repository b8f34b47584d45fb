//! The numbers that `-opt-bisect-limit` gives the steps when the whole module is compiled.

use std::sync::mpsc::{Receiver, channel};

use super::survey::limited;
use crate::step::StepId;
use crate::toolchain::Progress;
use crate::trace::{Phase, Trace, Watch};
use crate::worker::Cancel;

/// One phase of a trace, run again in the background until this is dropped.
pub(super) struct Numbering {
    phase: Phase,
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
    pub fn start(trace: &Trace, phase: Phase, cancel: &Cancel) -> Self {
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
        Self {
            phase,
            numbers,
            stop,
        }
    }

    pub fn covers(&self, step: StepId) -> bool {
        self.phase.local(step).is_some()
    }

    /// Waits until the run has got to `step`.
    pub fn of(self, step: StepId) -> Option<u32> {
        let wanted = self.phase.local(step)?;
        let (reached, number) = self.numbers.iter().find(|&(step, _)| step >= wanted)?;
        (reached == wanted).then_some(number)
    }
}
