//! LLVM's word on the divergence of the function in view, for the views that show it.

use std::sync::Arc;

use crate::analysis::damage;
use crate::analysis::divergence::Divergence;
use crate::analysis::flow::Flow;
use crate::inspect;
use crate::listing::{FunctionId, Language, Listing};
use crate::tui::derived::{Derived, Same};
use crate::tui::state::State;
use crate::tui::state::store::Key;

/// A function of the document on the screen.
#[derive(Clone, PartialEq)]
pub struct Shown {
    pub listing: Same<Listing>,
    pub function: FunctionId,
}

impl Shown {
    /// The function that the cursor is in, or else the next, or else the last.
    pub fn at_cursor(state: &State) -> Option<Shown> {
        let listing = state.document()?.listing.clone();
        let next = listing
            .function_ids()
            .find(|&id| listing[id].lines.end > state.cursor().line);
        Some(Shown {
            function: next.or(listing.function_ids().last())?,
            listing: Same(listing),
        })
    }

    pub fn name(&self) -> &str {
        self.listing.str(self.listing[self.function].name)
    }

    /// What to say in place of one.
    pub fn why_none(state: &State) -> &str {
        match state.document() {
            Some(document) if document.source.is_some() => {
                "This needs IR, MIR or assembly: 3 goes to the front end's IR, and 4 to the optimised IR."
            }
            Some(_) => "There is no function with a body here.",
            None => state.why_no_document(),
        }
    }
}

#[derive(Default)]
pub struct Divergent(pub Derived<Shown, Result<Same<Divergence>, String>>);

impl Divergent {
    /// True if an answer has come.
    pub fn update(&mut self, shown: &Shown, state: &State) -> bool {
        let (Key::At(point, _), trace) = (state.key(), state.trace.clone()) else {
            return false;
        };
        state.is_current()
            && self.0.update(
                shown.clone(),
                &state.jobs,
                move |Shown { listing, function }, cancel| {
                    let found = match listing.language {
                        Language::Ir => {
                            inspect::divergence::at(&trace, point, listing, &[*function], cancel)
                                .map(|mut all| all.remove(0))
                        }
                        _ => Divergence::of_machine_code(listing, *function)
                            .ok_or_else(|| anyhow::anyhow!("this machine code does not show it")),
                    };
                    found.map(|found| Same(Arc::new(found))).map_err(|error| {
                        let flow = Flow::of(listing, *function);
                        match damage::find(listing, &flow).is_empty() {
                            true => format!("divergence is not known: {error:#}"),
                            false => "divergence is not known, since this IR is broken".into(),
                        }
                    })
                },
            )
    }

    pub fn of(&self, shown: &Shown) -> Option<Same<Divergence>> {
        self.0.of(shown)?.as_ref().ok().cloned()
    }

    /// Why there is no answer, if there is none.
    pub fn excuse(&self, shown: &Shown) -> Option<&str> {
        match self.0.of(shown) {
            Some(answer) => answer.as_ref().err().and_then(|why| why.lines().next()),
            None if self.0.is_waiting() => Some("asking LLVM about divergence…"),
            None => Some("divergence is not known"),
        }
    }
}
