//! What `cfg`, `phis` and `blame` share: the functions at a place, parsed, and their divergence.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::place::{Found, Place};
use super::print;
use crate::analysis::divergence::Divergence;
use crate::inspect;
use crate::listing::{FunctionId, Language, Listing};
use crate::trace::Watch;
use crate::worker::Cancel;

pub struct Parsed {
    pub found: Found,
    pub listing: Arc<Listing>,
}

impl Parsed {
    pub fn at(place: &Place, watch: Watch) -> Result<Parsed> {
        let found = place.find(watch)?;
        let listing = Arc::new(Listing::parse(found.text.clone()));
        if listing.language == Language::Unknown {
            bail!(
                "{} holds no IR, MIR or assembly at this step; try --step ir or a later one",
                place.file.display()
            );
        }
        Ok(Parsed { found, listing })
    }

    /// The function that was asked for, or the only one that there is.
    pub fn only_function(&self, place: &Place) -> Result<FunctionId> {
        let (listing, file) = (&self.listing, place.file.display());
        let names: Vec<_> = listing
            .functions
            .iter()
            .map(|function| listing.str(function.name))
            .collect();
        match names.len() {
            0 => bail!("{file} has no function with a body at this step"),
            1 => Ok(FunctionId(0)),
            2..=8 => bail!(
                "{file} has several functions; choose one with --function: {}",
                names.join(", ")
            ),
            count => bail!(
                "{file} has {count} functions; choose one with --function: {}, ...",
                names[..8].join(", ")
            ),
        }
    }

    /// For each function, or for none, with a note of why not.
    pub fn divergence(&self, place: &Place, functions: &[FunctionId]) -> Option<Vec<Divergence>> {
        if self.listing.language != Language::Ir {
            return functions
                .iter()
                .map(|&id| Divergence::of_machine_code(&self.listing, id))
                .collect();
        }
        let cancel = Cancel::new();
        let Found {
            trace,
            point,
            input,
            ..
        } = &self.found;
        let ask = || match trace {
            Some(trace) => {
                inspect::divergence::at(trace, *point, &self.listing, functions, &cancel)
            }
            None => {
                let (variant, module) = (
                    place.options.variant(input)?,
                    Listing::parse(input.text.clone()),
                );
                inspect::divergence::of(&variant, &module, &self.listing, functions, &cancel)
            }
        };
        let note = |error: &anyhow::Error| {
            let reason = error.to_string();
            print::say(format_args!(
                "note: divergence is not known: {}",
                reason.lines().next().unwrap_or_default()
            ));
        };
        ask().inspect_err(note).ok()
    }
}
