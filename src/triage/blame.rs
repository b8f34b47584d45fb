//! Finds the pass at fault, which for broken IR is seldom the one that was running.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::failure::{Failure, Outcome};
use crate::llvm::protocol::Moment;
use crate::step::{Pass, Stage, Step, StepId};
use crate::toolchain::{Replay, VERIFIER_DIED};
use crate::trace::{Index, Phase, Trace, Watch};
use crate::worker::Cancel;

/// The failure, moved to the step at fault. Unless `explains`, nothing is run only for a remark.
pub(super) fn blame(
    trace: &Trace,
    symptom: &Failure,
    explains: bool,
    remarks: &mut Vec<String>,
    cancel: &Cancel,
) -> Result<Failure> {
    let mut failure = symptom.clone();
    if symptom.step.is_none() && symptom.stage == Stage::Codegen {
        failure.pass = printer_at_fault(trace, cancel)?;
        let remark =
            "this happens as the passes are set up for the module, and not without the printer";
        remarks.extend(failure.pass.as_ref().map(|_| remark.to_owned()));
    }
    let Some((id, phase)) = symptom.step.and_then(|id| Some((id, trace.phase_of(id)?))) else {
        return Ok(failure);
    };
    let steps: Vec<Step> = trace.index().steps[phase.first.index()..=id.index()].to_vec();
    let (last, ended) = (steps.len() as u32 - 1, trace.index().ended > id.index());
    let running = &steps[last as usize];
    let function = symptom.function.as_deref();
    let place = |failure: &mut Failure, local: u32| {
        let step = &steps[local as usize];
        (failure.step, failure.pass, failure.stage) = (
            Some(StepId(phase.first.0 + local)),
            Some(step.pass.clone()),
            step.stage,
        );
    };
    if symptom.outcome == Outcome::Hang {
        remarks.extend(slow_not_stuck(&phase, &steps));
    }
    if symptom.outcome == Outcome::InvalidIr && running.machine {
        // The machine verifier runs after each pass, or the pass has called it itself.
        place(
            &mut failure,
            (0..=last)
                .rfind(|&local| {
                    !steps[local as usize].pass.analysis
                        && steps[local as usize].function == running.function
                })
                .unwrap_or(last),
        );
        return Ok(failure);
    }
    // Broken IR also makes later passes crash, spin or give up. What it does to MIR is not IR's to explain.
    let noticed = symptom.outcome == Outcome::InvalidIr;
    if !noticed
        && symptom.outcome != Outcome::Crash
        && (running.machine || symptom.outcome == Outcome::Diagnostic)
    {
        return Ok(failure);
    }
    let end = if ended && noticed {
        Moment::after(last)
    } else {
        Moment::before(last)
    };
    let function = function.filter(|_| noticed || !running.scope.is_wide());
    // The IR was verified as it went into selection, so after that only MIR can be broken.
    let selection = (0..last).find(|&local| {
        let step = &steps[local as usize];
        running.machine && step.machine && step.function == running.function
    });
    if selection.is_some() && !explains {
        return Ok(failure);
    }
    let first = selection.unwrap_or(0);
    let search = |replay: &Replay| match first_broken(replay, &steps, first, end, function)? {
        // An inliner brings in the damage of another function.
        Some((breaker, report)) if steps[breaker as usize].scope.is_wide() => {
            Ok(
                first_broken(replay, &steps, first, Moment::before(breaker), None)?
                    .or(Some((breaker, report))),
            )
        }
        found => anyhow::Ok(found),
    };
    let Some((breaker, report)) = trace.replay(&phase, cancel, search)? else {
        if noticed && ended {
            (failure.step, failure.pass) = (None, None);
            remarks.push("phiscope cannot tell which pass broke the IR: this LLVM's dumps do not show the damage".into());
        }
        return Ok(failure);
    };
    let (step, number) = (&steps[breaker as usize], phase.first.0 + breaker);
    if step.machine {
        // The machine verifier has false alarms where a target is between two of its own forms.
        let complaint = match report == VERIFIER_DIED {
            true => report,
            false => Failure::fatal(step.stage, "machine code error", &report).message,
        };
        remarks.push(format!(
            "the machine verifier rejects the MIR from step {number} ({}) on: {complaint}",
            step.pass.name
        ));
        return Ok(failure);
    }
    if report == VERIFIER_DIED {
        remarks.push(format!(
            "{} leaves IR so broken that {VERIFIER_DIED}",
            step.pass.name
        ));
        failure.function = step.function.clone();
    } else if !noticed {
        failure = Failure {
            function: step.function.clone(),
            ..Failure::invalid(step.stage, &report)
        };
    }
    if breaker != last {
        let how = if noticed {
            "LLVM noticed".to_owned()
        } else {
            format!("it led to the {}", symptom.outcome)
        };
        remarks.push(format!(
            "the IR is valid before step {number} and broken after it; {how} at step {id} ({})",
            running.pass.name
        ));
    }
    place(&mut failure, breaker);
    Ok(failure)
}

/// Each pass of the back end looks at the module before the first one runs, and LLVM logs none of
/// that. If passes do begin once the printer is left out, it was the printer that failed.
fn printer_at_fault(trace: &Trace, cancel: &Cancel) -> Result<Option<Arc<Pass>>> {
    let variant = trace.variant();
    let begun = |index: &Index| {
        index
            .steps
            .last()
            .is_some_and(|step| step.stage >= Stage::Codegen)
    };
    if variant.until <= Stage::Codegen || begun(&trace.index()) {
        return Ok(None);
    }
    let without = Trace::start(variant.up_to(Stage::Codegen).into(), Watch::STEPS);
    let gone = without.wait_for(cancel, |index| {
        (begun(index) || index.ending.is_some()).then(|| begun(index))
    });
    cancel.check()?;
    if !matches!(gone, Ok(true)) {
        return Ok(None);
    }
    let llc = variant.llc(variant.input.code(), false);
    let mut steps = variant.toolchain.empty_steps(&llc)?.into_iter();
    let printer = steps.rfind(|(step, _)| step.stage == Stage::Asm);
    Ok(printer.map(|(step, _)| step.pass))
}

/// A timeout ends a compile that is merely long in whichever pass is running.
fn slow_not_stuck(phase: &Phase, steps: &[Step]) -> Option<String> {
    let earlier: Duration = steps.iter().map(|step| step.time).sum();
    let own = phase.limits.time.saturating_sub(earlier);
    (own < phase.limits.time / 2).then(|| {
        format!("this step had run for at most {:.1} s, so the compile may only be slow; try a longer --timeout", own.as_secs_f64())
    })
}

/// The step, `first` or later, since which the code has been invalid at `end`, with the verifier's report after it.
///
/// A pass may break the IR for a later one to mend, so a search can land on such a stretch. It is
/// told apart by its complaint, which is not the final one.
fn first_broken(
    replay: &Replay,
    steps: &[Step],
    first: u32,
    end: Moment,
    function: Option<&str>,
) -> Result<Option<(u32, String)>> {
    let Some(last_report) = replay.complaint(end, function)? else {
        return Ok(None);
    };
    let acts = |step: &Step| !step.pass.analysis && function.is_none_or(|name| step.concerns(name));
    let suspects: Vec<u32> = (first..end.step + u32::from(end.after))
        .filter(|&local| acts(&steps[local as usize]))
        .collect();
    let Some(last) = suspects.len().checked_sub(1) else {
        return Ok(None);
    };
    let search = |mut low: usize, counts: &dyn Fn(&str) -> bool| -> Result<(usize, String)> {
        let mut high = (last, last_report.clone());
        while low < high.0 {
            let middle = low.midpoint(high.0);
            match replay
                .complaint(Moment::after(suspects[middle]), function)?
                .filter(|report| counts(report))
            {
                Some(report) => high = (middle, report),
                None => low = middle + 1,
            }
        }
        Ok(high)
    };
    let kind = |report: &str| {
        report
            .lines()
            .find(|line| !line.is_empty())
            .map(str::to_owned)
    };
    let mut found = search(0, &|_| true)?;
    if kind(&found.1) != kind(&last_report) {
        let later = search(found.0 + 1, &|report| kind(report) == kind(&last_report))?;
        if replay
            .complaint(Moment::before(suspects[later.0]), function)?
            .is_none()
        {
            found = later;
        }
    }
    Ok(Some((suspects[found.0], found.1)))
}
