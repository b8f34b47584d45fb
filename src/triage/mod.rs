//! What fails, where and why.

mod blame;
mod involved;
pub mod matrix;
pub mod report;
mod row;
mod twin;

use std::sync::Arc;

use anyhow::Result;

use crate::failure::{Failure, Outcome, worst};
use crate::trace::{Point, Trace, Watch};
use crate::variant::Variant;
use crate::worker::Cancel;
pub use involved::{Involved, Shape, involved, symbolise};
pub use row::{Also, Row};
pub use twin::Twin;

/// The worst failure of a compile, looked into.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Placed at the pass at fault: for broken IR, the one that broke it.
    pub failure: Failure,
    pub signature: String,
    /// As LLVM met it, which is what a run of the stock tools shows.
    pub symptom: Failure,
    /// As the message quotes it.
    pub instruction: Option<String>,
    /// The other failures, the worst first, each with how many share its signature.
    pub also: Vec<(Failure, usize)>,
    /// How many failures share the worst one's signature.
    pub count: usize,
    /// Whether a second run, in another process, failed the same way; `None` if there was none.
    pub repeats: Option<bool>,
    pub remarks: Vec<String>,
}

/// What a line of a finding's summary tells.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Fact {
    Pass,
    Function,
    Step,
    Instruction,
    Source,
    Times,
    Signature,
    Note,
}

impl Finding {
    /// What is known of it, in the order in which to read it.
    pub fn facts(&self) -> Vec<(Fact, String)> {
        let failure = &self.failure;
        let pass = failure
            .pass
            .as_ref()
            .map(|pass| match pass.name == pass.title {
                true => pass.name.clone(),
                false => format!("{} ({})", pass.name, pass.title),
            });
        let step = failure
            .step
            .map(|step| format!("{step}, in {}", failure.stage));
        let facts = [
            (Fact::Pass, pass),
            (
                Fact::Function,
                failure.function.as_deref().map(str::to_owned),
            ),
            (Fact::Step, step),
            (Fact::Instruction, self.instruction.clone()),
            (
                Fact::Source,
                failure.location.as_ref().map(ToString::to_string),
            ),
            (
                Fact::Times,
                (self.count > 1).then(|| self.count.to_string()),
            ),
            (Fact::Signature, Some(self.signature.clone())),
        ];
        let known = facts
            .into_iter()
            .filter_map(|(fact, text)| Some((fact, text?)));
        let notes = self.remarks.iter().map(|note| (Fact::Note, note.clone()));
        known.chain(notes).collect()
    }

    /// Where the code that went into the failing step is.
    pub fn input(&self) -> Point {
        self.failure.step.map_or(Point::Input, Point::Before)
    }
}

pub struct Triage {
    pub trace: Trace,
    /// `None` if the compile went well.
    pub finding: Option<Finding>,
    /// What [`involved`] gives, if there was time to spare for it.
    pub involved: Option<Involved>,
}

/// When the second run is made, which tells whether a failure repeats and finds its source line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recheck {
    /// Beside the first, on a core that would be idle.
    Alongside,
    /// After a failure, but for a hang; and if a small input crashes the stock programs.
    Afterwards,
    /// Beside the first if the input is small.
    IfSmall,
    Never,
}

const OVERRULED: &str = "this is what opt and llc do; in another program the same LLVM ends otherwise, so it probably reads memory that it should not";
const SOMETIMES: &str = "another run of the same compile did not crash";

pub fn triage(variant: Arc<Variant>, recheck: Recheck, cancel: &Cancel) -> Result<Triage> {
    triage_of(Trace::start(variant, Watch::TEXT), recheck, cancel)
}

/// The same for a compile that has been started.
pub fn triage_of(mut trace: Trace, recheck: Recheck, cancel: &Cancel) -> Result<Triage> {
    let variant = trace.variant().clone();
    if variant.is_recorded() {
        trace.wait(cancel)?;
        let finding = examine(&trace, cancel)?;
        let name = variant.input.name();
        anyhow::ensure!(
            finding.is_some(),
            "{name} is a pass log that tells of no failure; `phiscope steps` lists its steps"
        );
        return Ok(Triage {
            trace,
            finding,
            involved: None,
        });
    }
    let alongside = match recheck {
        Recheck::Alongside => true,
        Recheck::IfSmall => twin::is_small(&variant),
        Recheck::Afterwards => twin::is_small(&variant) && twin::crashes_stock(&trace, cancel)?,
        Recheck::Never => false,
    };
    let mut twin = alongside.then(|| Twin::start(&variant));
    let stock = twin
        .as_mut()
        .map(|twin| twin.overrules(&trace, cancel))
        .transpose()?
        .flatten();
    let overruled = stock.as_ref().map(|stock| {
        match stock.variant().toolchain.library == variant.toolchain.library {
            true => SOMETIMES,
            false => OVERRULED,
        }
    });
    trace = stock.unwrap_or(trace);
    trace.wait(cancel)?;
    let explains = matches!(recheck, Recheck::Alongside | Recheck::Afterwards);
    let mut finding = find(&trace, explains, cancel)?;
    let involved = finding
        .as_ref()
        .filter(|_| recheck == Recheck::Alongside)
        .and_then(|finding| involved(&trace, finding, cancel).ok());
    if let Some(finding) = &mut finding {
        let wanted = recheck == Recheck::Afterwards && finding.symptom.outcome != Outcome::Hang;
        if let Some(twin) = twin.or_else(|| wanted.then(|| Twin::start(&variant))) {
            twin.confirm(finding, cancel)?;
        }
        finding.remarks.extend(overruled.map(str::to_owned));
    }
    Ok(Triage {
        trace,
        finding,
        involved,
    })
}

/// For a small compile that has ended without a crash: the same with the stock programs, if they do
/// crash on it. [`triage`] makes this check itself.
pub fn overruling(trace: &Trace, cancel: &Cancel) -> Result<Option<Variant>> {
    let own = trace.variant();
    let crashed =
        worst(&trace.index().failures).is_some_and(|worst| worst.outcome == Outcome::Crash);
    if crashed || !twin::is_small(own) || own.toolchain.library.is_none() {
        return Ok(None);
    }
    let stock = Twin::start(own).overrules(trace, cancel)?;
    Ok(stock.map(|stock| {
        let mut variant = Variant::clone(stock.variant());
        variant.notes.push(OVERRULED.into());
        variant
    }))
}

/// Looks into a trace that has ended. [`Twin::confirm`] adds what needs a second run.
pub fn examine(trace: &Trace, cancel: &Cancel) -> Result<Option<Finding>> {
    find(trace, true, cancel)
}

fn find(trace: &Trace, explains: bool, cancel: &Cancel) -> Result<Option<Finding>> {
    let failures = trace.index().failures.clone();
    let Some(symptom) = worst(&failures).cloned() else {
        return Ok(None);
    };
    let mut groups: Vec<(String, Failure, usize)> = Vec::new();
    for failure in failures {
        let signature = failure.signature();
        match groups.iter_mut().find(|(known, ..)| *known == signature) {
            Some((.., count)) => *count += 1,
            None => groups.push((signature, failure, 1)),
        }
    }
    groups.sort_by_key(|(_, failure, _)| std::cmp::Reverse(failure.outcome));
    let count = groups.remove(0).2;
    let mut also: Vec<_> = groups
        .into_iter()
        .map(|(_, failure, count)| (failure, count))
        .collect();

    let mut remarks = Vec::new();
    let failure = blame::blame(trace, &symptom, explains, &mut remarks, cancel)?;
    if symptom.outcome != Outcome::InvalidIr && failure.step != symptom.step {
        also.insert(0, (symptom.clone(), 1));
    }
    let instruction = involved::instruction(&failure);
    Ok(Some(Finding {
        signature: failure.signature(),
        failure,
        symptom,
        instruction,
        also,
        count,
        repeats: None,
        remarks,
    }))
}
