//! The variant that the one in view is compared with. It is compiled only once it is looked at.

use std::sync::Arc;

use anyhow::Result;

use super::{Place, State};
use crate::diff::Classes;
use crate::listing::Listing;
use crate::trace::{Trace, Watch};
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::variant::Variant;

pub struct Rival {
    trace: Option<Arc<Trace>>,
    coming: Job<Result<Variant>>,
    /// What counts as a difference between the two.
    pub shown: Classes,
    /// Both start from the older one's IR.
    pub same_ir: bool,
    /// Its code at a place, for the CFG view to compare with for as long as the user stays there.
    pub baseline: Option<(Place, Arc<Listing>)>,
}

impl Default for Rival {
    fn default() -> Rival {
        Rival {
            trace: None,
            coming: Job::default(),
            shown: Classes::USUAL,
            same_ir: false,
            baseline: None,
        }
    }
}

impl Rival {
    pub fn stop(&self) {
        self.trace.iter().for_each(|trace| trace.cancel());
    }
}

impl State {
    /// Which side of a comparison the variant in view is. The first variant named is always the
    /// first side; the second side is the one in view, or else the second named.
    pub fn own_side(&self) -> usize {
        usize::from(!Arc::ptr_eq(&self.variants[0], self.variant()))
    }

    /// Compares the variant in view with another, which takes the place of all others.
    pub fn compare_with(&mut self, make: impl FnOnce() -> Result<Variant> + Send + 'static) {
        self.rival.coming = self.jobs.start(|_, give| give(make()));
    }

    pub(super) fn finish_rival(&mut self) -> bool {
        match self.rival.coming.poll() {
            Some(Ok(other)) => {
                self.rival.stop();
                (self.rival.trace, self.rival.baseline) = (None, None);
                self.variants = vec![other.into(), self.variant().clone()];
                self.reveal(Command::ShowSummary);
            }
            Some(Err(error)) => self.say(format!("{error:#}")),
            None => return false,
        }
        true
    }

    /// Both sides, if there are two variants.
    pub fn both_traces(&mut self) -> Option<[Arc<Trace>; 2]> {
        let own = self.own_side();
        let variant = self.variants.get(1 - own)?;
        let start = || Arc::new(Trace::start(variant.clone(), Watch::ALL));
        let mut traces = [
            self.rival.trace.get_or_insert_with(start).clone(),
            self.trace.clone(),
        ];
        traces.rotate_left(1 - own);
        Some(traces)
    }

    /// The other variant's code at the place, if the user came here from a comparison.
    pub fn baseline(&self) -> Option<&Arc<Listing>> {
        let (place, listing) = self.rival.baseline.as_ref()?;
        (place == self.place()).then_some(listing)
    }
}
