//! A compile that went well and has launches, so that what can be bisected and reduced is a wrong result.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::State;
use crate::bisect::{Progress, Wrong, bisect_result};
use crate::run::{Plan, Subject};
use crate::trace::{Ending, Trace};
use crate::variant::Variant;
use crate::worker::Cancel;

#[derive(Clone)]
pub struct Launched {
    variant: Arc<Variant>,
    /// With none, they are in the input's header, or are made.
    file: Option<PathBuf>,
}

pub struct Miscompile {
    pub subject: Subject,
    pub plan: Plan,
    /// Its steps have the numbers of those in view.
    pub trace: Trace,
    pub wrong: Wrong,
}

impl State {
    pub fn launched(&self) -> Option<Launched> {
        let (variant, file) = (self.variant().clone(), self.launch.clone());
        let has_launches = self.has_run || file.is_some() || variant.input.text.contains("/*!");
        (self.ending == Some(Ending::Done) && has_launches).then_some(Launched { variant, file })
    }
}

impl Launched {
    /// Bisects the first launch that comes out wrong; it is an error if none does.
    pub fn examine(self, cancel: &Cancel, tell: &(dyn Fn(Progress) + Sync)) -> Result<Miscompile> {
        let plan = Plan::new(self.variant.timeout, cancel);
        let subject = Subject::with_launches(self.variant, self.file.as_deref())?;
        let examined = bisect_result(&subject, &plan, tell)?;
        match (examined.wrong, examined.excused.first()) {
            (Some(wrong), _) => Ok(Miscompile {
                subject,
                plan,
                trace: examined.trace,
                wrong,
            }),
            (None, Some(excuse)) => bail!("{excuse}"),
            (None, None) => bail!("no launch was seen to give a wrong result"),
        }
    }
}
