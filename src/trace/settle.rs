//! Puts right the change marks that rest on LLVM's word, by comparing the text before and after.

use anyhow::Result;

use super::Trace;
use crate::step::{Step, StepId};
use crate::worker::Cancel;

impl Trace {
    /// For the steps so far of one function.
    pub fn settle(&self, function: &str, cancel: &Cancel) -> Result<()> {
        self.settle_steps(
            &|step| step.function.as_deref() == Some(function) && !step.scope.is_wide(),
            cancel,
        )?;
        self.settle_steps(
            &|step| step.scope.is_wide() && step.concerns(function) && !step.machine,
            cancel,
        )
    }

    /// For the steps so far that `wanted` picks.
    pub fn settle_steps(&self, wanted: &dyn Fn(&Step) -> bool, cancel: &Cancel) -> Result<()> {
        for phase in self.phases() {
            let unsure: Vec<u32> = {
                let index = self.index();
                let ended = index.numbered_steps().take(index.ended);
                ended
                    .filter(|(_, step)| !step.exact && wanted(step))
                    .filter_map(|(id, _)| phase.local(id))
                    .collect()
            };
            if !unsure.is_empty() {
                let mut put_right = |local, mark| {
                    self.0
                        .update(|index| index.mark(StepId(phase.first.0 + local), mark))
                };
                self.replay(&phase, cancel, |replay| {
                    replay.compare(&unsure, &mut put_right)
                })?;
            }
        }
        Ok(())
    }
}
