//! What a worker does before and after each step, for each kind of [`Probe`].

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::Duration;

use rustc_hash::FxBuildHasher;

use super::fingerprint::Fingerprints;
use super::ir::Value;
use super::protocol::{Event, Mark, Moment, Probe, Take, Watch, count_instructions};
use super::tracer::{Live, Open};
use super::{cxx, labels};
use crate::step::{Change, Scope};
use crate::worker::serve;

pub(super) enum Task {
    Follow {
        watch: Watch,
        fingerprints: Option<Fingerprints>,
    },
    Take {
        what: Take,
        moments: VecDeque<Moment>,
    },
    /// `last` is the latest text's hash, with the step before which it holds and its function.
    Compare {
        steps: VecDeque<u32>,
        last: Option<(u32, Option<String>, u64)>,
    },
}

impl Task {
    pub fn new(probe: Probe, live: Live) -> Self {
        match probe {
            Probe::Follow(watch) => Self::Follow {
                watch,
                fingerprints: watch.marks.then(|| Fingerprints::new(live.module)),
            },
            Probe::Take(what, moments) => Self::Take {
                what,
                moments: moments.into(),
            },
            Probe::Compare(steps) => Self::Compare {
                steps: steps.into(),
                last: None,
            },
            Probe::Limit(_) | Probe::Until { .. } => Self::new(Probe::Follow(Watch::STEPS), live),
        }
    }

    /// In a copy of the worker. Freeing the old task would only copy the pages that it lies in.
    pub fn replace(&mut self, probe: Probe, live: Live) {
        std::mem::forget(std::mem::replace(self, Self::new(probe, live)));
    }

    pub fn tells_steps(&self) -> bool {
        matches!(self, Self::Follow { .. })
    }

    /// Marks are for someone who will look at many steps; without them, only a few are asked for.
    pub fn is_browsed(&self) -> bool {
        matches!(self, Self::Follow { watch, .. } if watch.marks)
    }

    pub fn wants_checkpoints(&self) -> bool {
        matches!(self, Self::Follow { watch, .. } if watch.checkpoints)
    }

    pub fn before(&mut self, live: Live, step: &Open) {
        match self {
            Self::Follow {
                fingerprints: None, ..
            } => {}
            Self::Follow { .. } if is_inner_region(step) => {}
            Self::Take { what, moments } => take(live, what, moments, Moment::before(step.index)),
            Self::Compare { steps, last } => {
                let function = own_function(step).cloned();
                let known = matches!(last, Some((index, name, _)) if (*index, &*name) == (step.index, &function));
                if steps.front() == Some(&step.index) && !known {
                    *last = Some((
                        step.index,
                        function,
                        FxBuildHasher.hash_one(text(live, own_function(step))),
                    ));
                }
            }
            Self::Follow {
                fingerprints: Some(fingerprints),
                ..
            } => {
                fingerprints.prepare(
                    own_function(step).and_then(|name| live.module.function(name)),
                    &step.scope,
                );
            }
        }
    }

    pub fn after(&mut self, live: Live, step: &Open, time: Duration, widening: bool) {
        match self {
            Self::Follow { fingerprints, .. } => {
                serve::queue(&Event::End {
                    mark: mark(live, step, fingerprints.as_mut(), widening),
                    time,
                });
            }
            Self::Take { what, moments } => take(live, what, moments, Moment::after(step.index)),
            Self::Compare { steps, last } => {
                let function = own_function(step);
                if steps.front() == Some(&step.index) {
                    steps.pop_front();
                    let text = text(live, function);
                    let hash = FxBuildHasher.hash_one(&text);
                    let before = last.replace((step.index + 1, function.cloned(), hash));
                    let changed = before.is_none_or(|(.., before)| before != hash);
                    let change = |name: &String| Change {
                        function: name.as_str().into(),
                        size: text.as_deref().map(count_instructions),
                    };
                    let changes = function
                        .filter(|_| changed)
                        .map(change)
                        .into_iter()
                        .collect();
                    serve::send(&Event::Compared(
                        step.index,
                        Mark {
                            changed,
                            exact: true,
                            changes,
                        },
                    ));
                } else if let Some((index, ..)) = last
                    .as_mut()
                    .filter(|(index, ..)| *index == step.index && is_analysis(step))
                {
                    *index += 1;
                }
                if steps.is_empty() {
                    serve::exit(0);
                }
            }
        }
    }

    /// The last step is over.
    pub fn finish(&self) {
        if !matches!(self, Self::Follow { .. }) {
            serve::exit(0);
        }
    }
}

fn is_analysis(step: &Open) -> bool {
    step.facts.as_ref().is_some_and(|facts| facts.analysis)
}

fn is_machine(step: &Open) -> bool {
    step.facts.as_ref().is_some_and(|facts| facts.machine)
}

/// The structuriser rebuilds the branches of each, and a kernel has up to tens of thousands. To look
/// at such a kernel each time would cost several compiles, so LLVM's word of a change is taken.
fn is_inner_region(step: &Open) -> bool {
    matches!(&step.scope, Scope::Region(ends) if !ends.ends_with("<Function Return>"))
}

fn own_function(step: &Open) -> Option<&String> {
    step.functions.first().filter(|_| !step.scope.is_wide())
}

fn mark(live: Live, step: &Open, fingerprints: Option<&mut Fingerprints>, widening: bool) -> Mark {
    // AMDGPU's wide analyses leave their findings behind as attributes.
    if is_analysis(step) && !step.scope.is_wide() {
        return Mark {
            exact: true,
            ..Mark::default()
        };
    }
    let unsure = is_machine(step) || is_inner_region(step) && !step.modified;
    let Some(fingerprints) = fingerprints.filter(|_| !unsure) else {
        let change = |name: &String| Change {
            function: name.as_str().into(),
            size: None,
        };
        let changes = own_function(step)
            .filter(|_| step.modified)
            .map(change)
            .into_iter()
            .collect();
        return Mark {
            changed: step.modified,
            exact: false,
            changes,
        };
    };
    let functions: Option<Vec<Value>> = step
        .functions
        .iter()
        .map(|name| live.module.function(name))
        .collect();
    match (
        &step.scope,
        functions.filter(|found| !found.is_empty() && !widening),
    ) {
        (Scope::CallGraph, Some(members)) => members
            .into_iter()
            .for_each(|member| fingerprints.look_around(member)),
        (_, Some(own)) if is_inner_region(step) => fingerprints.believe_changed(own[0]),
        (_, Some(own)) => fingerprints.look_within(own[0]),
        // In the back end, these passes only infer attributes, the inliner aside.
        (Scope::CallGraph, None)
            if step
                .facts
                .as_ref()
                .is_some_and(|facts| !(step.modified && facts.title.contains("Inliner"))) =>
        {
            fingerprints.look_at_headers();
        }
        (_, None) => fingerprints.look_at_module(),
    }
    let (changed, changes) = fingerprints.take();
    Mark {
        changed,
        exact: changed || !live.has_debug_records,
        changes,
    }
}

fn verdict(live: Live, function: Option<&String>) -> Option<Vec<u8>> {
    // The verifier misses the use of a freed value for as long as its memory stays as it was.
    let printed = text(live, function)?;
    let dangles = |line: &&[u8]| memchr::memmem::find(line, b" <badref>").is_some();
    if let Some(line) = printed.split(|&byte| byte == b'\n').find(dangles) {
        return Some([b"An instruction uses a value that has been deleted\n", line].concat());
    }
    let checked = match function {
        Some(name) => {
            let function = live
                .module
                .function(name)
                .filter(|function| !function.is_declaration())?;
            live.mir
                .and_then(|mir| mir.verify(function))
                .unwrap_or_else(|| function.verify())
        }
        // The inliner leaves a dead function behind as a declaration that may not be one.
        None => live.module.verify().or_else(|report| {
            let real = report
                .lines()
                .any(|line| !line.contains('@') && !line.starts_with("Global is external"));
            if real { Err(report) } else { Ok(()) }
        }),
    };
    Some(checked.err().unwrap_or_default().into_bytes())
}

fn take(live: Live, what: &Take, moments: &mut VecDeque<Moment>, now: Moment) {
    if moments.front() == Some(&now) {
        moments.pop_front();
        let taken = labels::without(|| match what {
            Take::Function(name) => text(live, Some(name)),
            Take::Verdict(function) => verdict(live, function.as_ref()),
            Take::Module => text(live, None),
            Take::Code => Some(cxx::bitcode(live.module.0)),
        });
        serve::send(&Event::Taken(now, taken.map(Into::into)));
    }
    if moments.is_empty() {
        serve::exit(0);
    }
}

fn text(live: Live, function: Option<&String>) -> Option<Vec<u8>> {
    let Some(name) = function else {
        return Some(live.module.print().into_bytes());
    };
    let function = live
        .module
        .function(name)
        .filter(|function| !function.is_declaration())?;
    Some(
        live.mir
            .and_then(|mir| mir.print(function))
            .unwrap_or_else(|| function.print().trim_start().into()),
    )
}
