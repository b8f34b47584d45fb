//! The trace of what is not compiled: a pass log has its steps in it, and a listing has none.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::{Point, Shared, Trace};
use crate::listing::Listing;
use crate::llvm::protocol::FunctionSummary;
use crate::passlog::{Found, PassLog};
use crate::worker::Cancelled;

/// Fills in the index. As with a compile, there is no output after a failure.
pub(super) fn read(shared: &Shared) -> Result<Option<Vec<u8>>> {
    let variant = &shared.variant;
    let Some(log) = &shared.log else {
        let listing = Listing::parse(variant.listing(&shared.cancel)?);
        let functions = listing
            .functions
            .iter()
            .filter(|function| !function.is_fragment);
        let functions = Vec::from_iter(functions.map(|function| {
            let size = function.instructions.len() as u32;
            FunctionSummary::new(listing.str(function.name), function.is_kernel, size)
        }));
        shared.update(|index| index.add_functions(&functions));
        return Ok(Some(Vec::new()));
    };
    let scanned = log.scan(&shared.cancel, &mut |found| {
        shared.update(|index| match found {
            Found::Function(function) => index.add_functions(&[function]),
            Found::Step(step, mark) => {
                index.begin(step);
                mark.into_iter()
                    .for_each(|mark| index.end(mark, Duration::ZERO));
            }
            Found::Failure(failure) => index.failures.push(failure),
            Found::Note(note) => index.notes.push(note),
        });
    });
    scanned.map_err(|error| match error.is::<Cancelled>() {
        true => error,
        false => anyhow!("cannot read {}: {error:#}", variant.input.name()),
    })?;
    Ok(shared.index().failures.is_empty().then(Vec::new))
}

impl Trace {
    pub(super) fn logged(
        &self,
        log: &PassLog,
        point: Point,
        function: Option<&str>,
    ) -> Result<Option<Arc<str>>> {
        let ended = match point {
            Point::Input => None,
            Point::Before(step) => Some(step.0),
            Point::After(step) => Some(step.0 + 1),
        };
        // The first print of a function may be far into the log.
        if point == Point::Input {
            let is_there = |index: &super::Index| match function {
                Some(name) => index.function(name).is_some_and(|_| index.ended > 0),
                None => index.ended > 0,
            };
            self.wait_for(&crate::worker::Cancel::new(), |index| {
                (is_there(index) || index.ending.is_some()).then_some(())
            })?;
        }
        let Some(name) = function else {
            let text = Some(log.module(ended)?).filter(|text| !text.is_empty());
            return Ok(Some(
                text.context("the log has no code from before this step")?
                    .into(),
            ));
        };
        Ok(log.function(name, ended)?.map(Arc::from))
    }
}
