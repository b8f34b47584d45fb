//! The second run of a failing compile. It tells whether the failure repeats, and for source, being
//! built with line tables, where in the source it is.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use regex::Regex;

use super::Finding;
use crate::analysis::source_map::SourceMap;
use crate::failure::{Failure, Location, Outcome, worst};
use crate::listing::{FunctionId, Listing};
use crate::step::Stage;
use crate::trace::{Phase, Point, Trace, Watch};
use crate::variant::Variant;
use crate::worker::{Cancel, Limits};

const LINE_TABLES: &str = "-gline-tables-only";

pub struct Twin {
    trace: Trace,
    /// The variant as the user has it.
    own: Variant,
    adds_lines: bool,
    started: Instant,
}

/// Such an input is compiled so soon that starting the stock programs for it costs little.
pub(super) fn is_small(variant: &Variant) -> bool {
    variant.input.bytes().len() < 16 << 10 && !variant.input.text.contains("#include")
}

/// Whether `opt` or `llc` dies on what `trace` gave the library. With no log of their passes, they
/// take a fraction of a twin's time.
pub(super) fn crashes_stock(trace: &Trace, cancel: &Cancel) -> Result<bool> {
    trace.wait(cancel)?;
    let own = &trace.variant().toolchain;
    let Some(stock) = own.programs_only().filter(|_| own.library.is_some()) else {
        return Ok(false);
    };
    let dies = |phase: &Phase| {
        let time = phase.limits.time.min(Duration::from_secs(3));
        stock.program_dies(
            &phase.compile,
            Limits {
                time,
                ..phase.limits
            },
            cancel,
        )
    };
    Ok(trace.phases().iter().any(dies))
}

impl Twin {
    pub fn start(own: &Variant) -> Self {
        let stock = own
            .toolchain
            .programs_only()
            .filter(|_| is_small(own) && own.skip.is_empty());
        let mut variant = Variant {
            toolchain: stock.unwrap_or_else(|| own.toolchain.twin()),
            ..own.clone()
        };
        let adds_lines =
            own.is_source() && !own.options.iter().any(|option| option.starts_with("-g"));
        variant
            .options
            .extend(adds_lines.then(|| LINE_TABLES.to_owned()));
        Self {
            trace: Trace::start_again(variant.into()),
            own: own.clone(),
            adds_lines,
            started: Instant::now(),
        }
    }

    /// A pass that reads stray memory crashes in one process and not in another. So if this run
    /// crashes and `first` does not, this gives a trace of the user's own compile that crashes.
    pub(super) fn overrules(&mut self, first: &Trace, cancel: &Cancel) -> Result<Option<Trace>> {
        let variant = self.trace.variant().clone();
        let crashed = |trace: &Trace| {
            worst(&trace.index().failures).is_some_and(|failure| failure.outcome == Outcome::Crash)
        };
        // With line tables it is another compile, and a large one is slow to end.
        if self.adds_lines && variant.toolchain.library.is_some()
            || self.trace.wait(cancel).is_err()
            || !crashed(&self.trace)
        {
            return Ok(None);
        }
        let patience = self.started.elapsed() * 4 + Duration::from_secs(1);
        first.wait_for(cancel, |index| {
            (index.ending.is_some() || self.started.elapsed() > patience).then_some(())
        })?;
        if crashed(first) {
            return Ok(None);
        }
        if !self.adds_lines {
            return Ok(Some(std::mem::replace(
                &mut self.trace,
                Trace::start_again(variant),
            )));
        }
        let plain = Variant {
            toolchain: variant.toolchain.clone(),
            ..self.own.clone()
        };
        let again = Trace::start(Arc::new(plain), Watch::STEPS);
        again.wait(cancel)?;
        Ok(crashed(&again).then_some(again))
    }

    /// Waits for the run, and completes `finding` with what it shows.
    pub fn confirm(self, finding: &mut Finding, cancel: &Cancel) -> Result<()> {
        let mut again = same_failure(&self.trace, &finding.symptom, cancel)?;
        if let Some(again) = again
            .as_ref()
            .filter(|_| finding.failure.location.is_none())
        {
            let found = location(&self.trace, again, cancel);
            finding.failure.location =
                found.map(|location| as_the_user_names_it(location, &self.own));
        }
        // Line tables can hide a failure, and `opt` stops at an error that a driver goes on after.
        if again.is_none()
            && (self.adds_lines
                || self.trace.variant().toolchain.library != self.own.toolchain.library)
        {
            let plain = Variant {
                toolchain: self.own.toolchain.twin(),
                ..self.own
            };
            again = same_failure(
                &Trace::start_again(Arc::new(plain)),
                &finding.symptom,
                cancel,
            )?;
        }
        finding.repeats = Some(again.is_some());
        if again.is_none() {
            finding.remarks.push("the failure did not repeat in a second run: it may depend on addresses, on freed memory or on timing".into());
        }
        Ok(())
    }
}

fn same_failure(trace: &Trace, symptom: &Failure, cancel: &Cancel) -> Result<Option<Failure>> {
    if trace.wait(cancel).is_err() {
        return Ok(cancel.check().map(|()| None)?);
    }
    let wanted = symptom.symptom();
    Ok(trace
        .index()
        .failures
        .iter()
        .find(|failure| failure.symptom() == wanted)
        .cloned())
}

fn location(trace: &Trace, failure: &Failure, cancel: &Cancel) -> Option<Location> {
    // How a DAG node and a machine instruction end when they have a place.
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[,;] ([^,;:@\[\]]+):([1-9][0-9]*):([0-9]+)").unwrap());
    static ATTACHED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^ +(.+), !dbg ![0-9]+").unwrap());
    if failure.location.is_some() || failure.stage <= Stage::Ir {
        return failure.location.clone();
    }
    // Inline assembly is read only when an object is made, after it has been printed as it is.
    if failure.stage == Stage::Obj
        && let Some(refused) = super::involved::instruction(failure)
    {
        let listing = Listing::parse(trace.assembly()?);
        return place_of(&listing, listing.function_ids(), refused.trim());
    }
    if !matches!(failure.outcome, Outcome::Fatal | Outcome::InvalidIr) {
        return None;
    }
    if let Some(place) = PLACE.captures(&failure.detail) {
        return Some(Location {
            file: place[1].to_owned(),
            line: place[2].parse().ok()?,
            column: place[3].parse().ok()?,
        });
    }
    let quoted = ATTACHED.captures(&failure.detail)?;
    let listing = Listing::parse(trace.text(Point::After(failure.step?), None, cancel).ok()?);
    let function = listing.function_named(failure.function.as_deref()?)?;
    place_of(&listing, [function], &quoted[1])
}

/// The source line of the first instruction in `functions` that starts with `text`.
fn place_of(
    listing: &Listing,
    functions: impl IntoIterator<Item = FunctionId>,
    text: &str,
) -> Option<Location> {
    let mut instructions = functions
        .into_iter()
        .flat_map(|function| listing[function].instructions.iter());
    let instruction = instructions.find(|&id| listing.str(listing[id].span).starts_with(text))?;
    let map = SourceMap::of(listing);
    let place = map.place(instruction)?;
    Some(Location {
        file: map.files.get(place.file as usize)?.clone(),
        line: place.line,
        column: 0,
    })
}

/// Debug information cuts a path in two at the folder that the compiler ran in.
fn as_the_user_names_it(location: Location, variant: &Variant) -> Location {
    let whole = std::path::absolute(&variant.input.path).unwrap_or_default();
    let is_input = variant.is_source()
        && (whole.ends_with(&location.file) || location.file.ends_with("<stdin>"));
    if is_input {
        Location {
            file: variant.input.name(),
            ..location
        }
    } else {
        location
    }
}
