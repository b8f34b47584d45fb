//! The steps that created a function's PHI cycles.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;

use super::{Search, Subject};
use crate::analysis::phis::Cycle;
use crate::listing::{FunctionId, Listing};
use crate::trace::StepId;

/// As text, it is a sentence.
#[derive(Clone, Debug)]
pub enum Creator {
    Input,
    Step { step: StepId, pass: String },
}

impl fmt::Display for Creator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Input => f.write_str("It goes back to the input."),
            Self::Step { step, pass } => write!(f, "It was created by {pass}, at step {step}."),
        }
    }
}

impl Search<'_> {
    pub fn creators(
        &self,
        listing: &Arc<Listing>,
        function: FunctionId,
        cycles: &[Cycle],
    ) -> Result<Vec<Creator>> {
        let subjects = Vec::from_iter(
            cycles
                .iter()
                .map(|cycle| Subject::Cycle(cycle.phis.clone())),
        );
        let origins = self.origins(listing, function, &subjects)?;
        let creator = |step| Creator::Step {
            step,
            pass: self.trace.index().step(step).pass.name.clone(),
        };
        Ok(origins
            .iter()
            .map(|origin| origin.step.map_or(Creator::Input, creator))
            .collect())
    }
}
