//! The source line behind each instruction.
//!
//! Line tables can change the code, and even hide a failure, so the compile in view never gets them.
//! A twin of it does. Its instructions are paired with the true ones, which borrow their lines, and
//! where the two differ that is said.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::Forerunners;
use crate::analysis::source_map::SourceMap;
use crate::failure::worst;
use crate::listing::{Language, Listing};
use crate::trace::{Index, Point, Step, StepId, Trace, Watch};
use crate::variant::Variant;
use crate::worker::Cancel;

pub struct Twin {
    real: Arc<Trace>,
    /// The real one again, if it has line tables already or is not of source.
    tabled: Arc<Trace>,
}

pub struct Lines {
    pub map: SourceMap,
    /// Line tables change this code. An instruction that the twin lacks has no line.
    pub disturbed: bool,
}

impl Twin {
    /// Starts the twin's compile, if one is needed.
    pub fn of(real: &Arc<Trace>) -> Twin {
        let variant = real.variant();
        let has_tables = variant
            .options
            .iter()
            .any(|option| matches!(option.as_str(), "-g" | "-gline-tables-only"));
        let tabled = if has_tables || !variant.is_source() {
            real.clone()
        } else {
            let options = [variant.options.as_slice(), &["-gline-tables-only".into()]].concat();
            Trace::start(
                Variant {
                    options,
                    ..Variant::clone(variant)
                }
                .into(),
                Watch::TEXT,
            )
            .into()
        };
        Twin {
            real: real.clone(),
            tabled,
        }
    }

    pub fn is_of(&self, trace: &Arc<Trace>) -> bool {
        Arc::ptr_eq(&self.real, trace)
    }

    /// Once both compiles have ended: what line tables do to the failure, if anything.
    pub fn warning(&self) -> Option<&'static str> {
        let [real, tabled] = [&self.real, &self.tabled].map(|trace| {
            let index = trace.index();
            let failure = worst(&index.failures).map(|failure| {
                (
                    failure.outcome,
                    failure.pass.clone(),
                    failure.function.clone(),
                )
            });
            index.ending.is_some().then_some(failure)
        });
        match (real?, tabled?) {
            (real, tabled) if real == tabled => None,
            (_, None) => {
                Some("line tables hide the failure; the code shown is the true one, without them")
            }
            _ => Some(
                "with line tables the compile fails otherwise; the code shown is the true one, without them",
            ),
        }
    }

    /// The lines of `shown`, which is the real compile's code at `point`.
    pub fn lines(
        &self,
        point: Point,
        function: Option<&str>,
        shown: &Listing,
        cancel: &Cancel,
    ) -> Result<Lines> {
        let text = if matches!(shown.language, Language::Assembly(_)) {
            // The names of the files may stand anywhere in it.
            self.tabled.wait(cancel)?;
            self.tabled.assembly()
        } else {
            None
        };
        let text = match text {
            Some(text) => text,
            // IR keeps its lines in the module's metadata.
            None => self.tabled.text(
                self.same_point(point, cancel)?,
                function.filter(|_| shown.language != Language::Ir),
                cancel,
            )?,
        };
        let tabled = Listing::parse(text);
        let mut map = SourceMap::of(&tabled);
        let places = std::mem::replace(&mut map.places, vec![None; shown.instructions.len()]);
        let mut disturbed = false;
        for function in shown.function_ids() {
            cancel.check()?;
            let Some(twin) = tabled.function_named(shown.str(shown[function].name)) else {
                disturbed = true;
                continue;
            };
            let pairs = Forerunners::new((&tabled, twin), (shown, function));
            for id in shown[function].instructions.iter() {
                map.places[id.index()] =
                    pairs.instruction(id).and_then(|twin| places[twin.index()]);
            }
            disturbed |= pairs.differ();
        }
        Ok(Lines { map, disturbed })
    }

    /// The same run of the same pass on the same function, in the twin.
    fn same_point(&self, point: Point, cancel: &Cancel) -> Result<Point> {
        let Some(id) = point.step() else {
            return Ok(point);
        };
        let wanted = self.real.index().step(id).clone();
        let alike = |step: &Step| {
            step.stage == wanted.stage
                && step.pass == wanted.pass
                && step.function == wanted.function
        };
        let earlier = self.real.index().steps[..id.index()]
            .iter()
            .filter(|step| alike(step))
            .count();
        let (side, must_end): (fn(StepId) -> Point, _) = if point == Point::After(id) {
            (Point::After, true)
        } else {
            (Point::Before, false)
        };
        let look = |index: &Index| {
            let found = index
                .numbered_steps()
                .filter(|(_, step)| alike(step))
                .nth(earlier)
                .map(|(id, _)| id);
            let found = found.filter(|id| !must_end || id.index() < index.ended);
            (found.is_some() || index.ending.is_some()).then_some(found)
        };
        self.tabled
            .wait_for(cancel, look)?
            .map(side)
            .context("with line tables, the compile does not reach this step")
    }
}
