//! The code at any point of a trace.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Index, Point, Trace};
use crate::frontend::{self, Preprocess};
use crate::listing::{Language, Listing};
use crate::llvm::protocol::{Code, Moment, Take};
use crate::step::{Stage, StepId};
use crate::worker::Cancel;

/// The error for a function that has no body at the point asked for.
#[derive(Debug)]
pub struct Absent(pub String);

impl fmt::Display for Absent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the function '{}' has no body at this step", self.0)
    }
}

impl std::error::Error for Absent {}

/// Where a point's code comes from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Input,
    Preprocessed,
    Unlinked,
    Linked,
    Assembly,
    /// In the phase that starts at this step, of this function or of the module.
    Live(StepId, Option<Arc<str>>),
}

impl Trace {
    /// The text of a function or of the whole module. Source is always given whole. MIR exists for
    /// one function at a time, so a machine step gives its own function's.
    pub fn text(&self, point: Point, function: Option<&str>, cancel: &Cancel) -> Result<Arc<str>> {
        let mut found = None;
        self.texts(&[point], function, cancel, &mut |_, text| found = text)?;
        Ok(found.ok_or_else(|| Absent(function.unwrap_or_default().into()))?)
    }

    /// The same for many points, at little more than the cost of one if they are close. They come in
    /// the order of the compile; the text is `None` where the function has no body.
    pub fn texts(
        &self,
        points: &[Point],
        function: Option<&str>,
        cancel: &Cancel,
        each: &mut dyn FnMut(Point, Option<Arc<str>>),
    ) -> Result<()> {
        if let Some(log) = &self.0.log {
            for &point in points {
                each(point, self.logged(log, point, function)?);
            }
            return Ok(());
        }
        let mut groups: BTreeMap<Origin, BTreeMap<Moment, Vec<Point>>> = BTreeMap::new();
        for &point in points {
            let (origin, moment) = self.origin(&self.index(), point, function)?;
            groups
                .entry(origin)
                .or_default()
                .entry(moment)
                .or_default()
                .push(point);
        }
        for (origin, moments) in groups {
            let mut give = |moment, text: Option<Arc<str>>| {
                moments[&moment]
                    .iter()
                    .for_each(|&point| each(point, text.clone()))
            };
            let wanted: Vec<Moment> = moments.keys().copied().collect();
            if let Origin::Live(first, function) = origin {
                let phase = self.phase_of(first).expect("the origin was found in it");
                let what = function.map_or(Take::Module, |name| Take::Function(name.to_string()));
                let mut taken = |moment, bytes: Option<Vec<u8>>| {
                    give(
                        moment,
                        bytes.map(|bytes| String::from_utf8_lossy(&bytes).into()),
                    )
                };
                self.replay(&phase, cancel, |replay| {
                    replay.take(&what, &wanted, &mut taken)
                })?;
            } else {
                let is_source = origin == Origin::Preprocessed
                    || origin == Origin::Input && self.variant().is_source();
                let text = match function.filter(|_| !is_source) {
                    Some(name) => self.divided(&origin, cancel)?.function(name),
                    None => Some(self.whole(&origin, cancel)?),
                };
                give(wanted[0], text);
            }
        }
        Ok(())
    }

    /// The module's IR at a point, in a form that this toolchain reads back.
    pub fn code(&self, point: Point, cancel: &Cancel) -> Result<Code> {
        let variant = self.variant();
        if variant.is_recorded() {
            bail!(
                "{} has no module that LLVM can be given",
                variant.input.name()
            );
        }
        let (origin, moment) = self.origin(&self.index(), point, None)?;
        match origin {
            Origin::Input if !variant.is_source() => Ok(variant.input.code()),
            Origin::Unlinked => frontend::unlinked(variant, cancel),
            Origin::Linked => self
                .0
                .products()
                .linked
                .clone()
                .context("the front end has not finished"),
            Origin::Live(first, _) => {
                let phase = self.phase_of(first).expect("the origin was found in it");
                let mut code = None;
                self.replay(&phase, cancel, |replay| {
                    replay.take(&Take::Code, &[moment], &mut |_, bytes| code = bytes)
                })?;
                Ok(Code::ir(
                    variant.input.name(),
                    code.context("LLVM gave no module")?,
                ))
            }
            _ => bail!("there is no IR at this step"),
        }
    }

    fn origin(
        &self,
        index: &Index,
        point: Point,
        function: Option<&str>,
    ) -> Result<(Origin, Moment)> {
        let fixed = |origin| Ok((origin, Moment::before(0)));
        let Some(id) = point.step() else {
            return fixed(Origin::Input);
        };
        let after = point == Point::After(id);
        let step = index
            .steps
            .get(id.index())
            .with_context(|| format!("there is no step {id}"))?;
        if after && id.index() >= index.ended {
            bail!("step {id} has not ended; only what went into it can be shown");
        }
        match (step.stage, &*step.pass.name, after) {
            (Stage::Pp, _, false) => return fixed(Origin::Input),
            (Stage::Pp, _, true) | (Stage::Ir, "frontend", false) => {
                return fixed(Origin::Preprocessed);
            }
            (Stage::Ir, "frontend", true) | (Stage::Ir, _, false)
                if self.variant().libclc.is_some() =>
            {
                return fixed(Origin::Unlinked);
            }
            (Stage::Ir, ..) => return fixed(Origin::Linked),
            _ => {}
        }
        let function = function
            .map(Arc::from)
            .or(step.function.clone().filter(|_| step.machine));
        let live = |id: StepId, after| {
            let phase = self.phase_of(id)?;
            Some((
                Origin::Live(phase.first, function.clone()),
                Moment {
                    step: phase.local(id)?,
                    after,
                },
            ))
        };
        // Once a function is printed, its MIR is freed.
        let so_far = index
            .numbered_steps()
            .take(id.index() + usize::from(after))
            .skip_while(|(_, step)| step.stage < Stage::Codegen);
        let printed = so_far
            .filter(|(_, step)| {
                step.stage == Stage::Asm && function.is_some() && step.function == function
            })
            .last();
        let found = match printed {
            None => live(id, after),
            Some(_) if self.assembly().is_some() => None,
            Some((printer, _)) => live(printer, true),
        };
        match found {
            Some(found) => Ok(found),
            None if self.assembly().is_some() => fixed(Origin::Assembly),
            // The printer failed on the module, whose IR is all that there is to show.
            None => {
                let first = self
                    .phases()
                    .last()
                    .context("the back end has not begun")?
                    .first;
                live(first, false).context("the back end ran no pass")
            }
        }
    }

    /// Printing a whole module takes far longer than cutting a function out, so it is done once.
    fn divided(&self, origin: &Origin, cancel: &Cancel) -> Result<Arc<Divided>> {
        if let Some(known) = self.0.products().divided.get(origin) {
            return Ok(known.clone());
        }
        let divided = Arc::new(Divided::new(self.whole(origin, cancel)?));
        self.0
            .products()
            .divided
            .insert(origin.clone(), divided.clone());
        Ok(divided)
    }

    fn whole(&self, origin: &Origin, cancel: &Cancel) -> Result<Arc<str>> {
        let variant = self.variant();
        let print = |code: Code| Ok(variant.toolchain.print(&code, cancel)?.into());
        match origin {
            Origin::Input => variant.listing(cancel),
            Origin::Preprocessed => {
                Ok(frontend::preprocess(variant, Preprocess::default(), cancel)?.into())
            }
            Origin::Unlinked => print(frontend::unlinked(variant, cancel)?),
            Origin::Linked => {
                let linked = self.0.products().linked.clone();
                print(linked.context("the front end has not finished")?)
            }
            Origin::Assembly | Origin::Live(..) => self.assembly().context("there is no assembly"),
        }
    }
}

/// A whole listing, and the bytes of each function in it.
pub(super) struct Divided {
    text: Arc<str>,
    functions: Vec<(String, Range<usize>)>,
}

impl Divided {
    fn new(text: Arc<str>) -> Self {
        let listing = Listing::parse(text.clone());
        let functions = listing.functions.iter().map(|function| {
            let Range { mut start, end } = function.lines;
            // LLVM prints a function with this line above it.
            if listing.language == Language::Ir
                && start > 0
                && listing.line(start - 1).starts_with("; Function Attrs:")
            {
                start -= 1;
            }
            let span = listing
                .line_span(start)
                .to(listing.line_span(end.saturating_sub(1).max(start)));
            (listing.str(function.name).to_owned(), span.range())
        });
        Self {
            functions: functions.collect(),
            text,
        }
    }

    fn function(&self, name: &str) -> Option<Arc<str>> {
        let (_, bytes) = self.functions.iter().find(|(own, _)| own == name)?;
        Some(format!("{}\n", self.text.get(bytes.clone())?).into())
    }
}

/// One function's lines out of a whole listing.
pub fn function_text(whole: Arc<str>, name: &str) -> Option<Arc<str>> {
    Divided::new(whole).function(name)
}
