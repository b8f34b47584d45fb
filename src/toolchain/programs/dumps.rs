//! The code at a step, from a program: it runs again with `-print-before` and `-print-after`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use crate::llvm::log::{Line, Reader};
use crate::llvm::protocol::{Mark, Moment, Take, count_instructions};
use crate::step::{Change, Scope, Step};
use crate::toolchain::Replay;
use crate::worker::Limits;

/// The first LLVM with `-print-module-scope`.
const MODULE_SCOPE: u32 = 6;

static BANNER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[;#]? ?\*\*\* IR Dump (Before|After) (.*?) \*\*\*:?(.*)").unwrap()
});

/// For these, LLVM prints only the blocks concerned, unless it prints the whole module.
fn is_fragment(step: &Step) -> bool {
    matches!(step.scope, Scope::Loop(_) | Scope::Region(_))
}

/// Slot indexes come and go with the analyses that are alive, and are no part of the code.
fn without_slot_indexes(dump: String) -> String {
    static INDEX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^(?:[0-9]+B)?\t").unwrap());
    if dump.contains("\n0B\t") {
        INDEX.replace_all(&dump, "").into_owned()
    } else {
        dump
    }
}

/// The functions of a dump, by name.
fn functions(dump: &str) -> BTreeMap<&str, &str> {
    static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
        let ir = r#"^(?:; Function Attrs:.*\n)?define [^@]*@(?:"([^"]*)"|([^(]*))(?s:.*?)\n\}\n"#;
        Regex::new(&format!(
            r"(?m){ir}|^# Machine code for function (.+?): (?s:.*?)# End machine code.*\n\n?"
        ))
        .unwrap()
    });
    let named = |found: regex::Captures<'_>| {
        Some((
            found.iter().skip(1).flatten().next()?.range(),
            found.get_match().range(),
        ))
    };
    FUNCTION
        .captures_iter(dump)
        .filter_map(named)
        .map(|(name, text)| (&dump[name], &dump[text]))
        .collect()
}

impl Replay<'_> {
    /// Hands over each dump of the passes of `only`, up to the last of those steps.
    fn dumps(
        &self,
        only: &[u32],
        function: Option<&str>,
        whole: bool,
        each: &mut dyn FnMut(Moment, String),
    ) -> Result<()> {
        let passes = only.iter().map(|&step| &self.steps[step as usize].pass);
        let mut names: Vec<&str> = passes
            .filter(|pass| pass.name != pass.title && !pass.name.contains('<'))
            .map(|pass| &*pass.name)
            .collect();
        names.sort_unstable();
        names.dedup();
        // An old LLVM stops at a name that it has not registered; before 19, `opt` does not know a target's own.
        let of_target = |name: &&str| name.starts_with("amdgpu-") || name.starts_with("nvvm-");
        let unknown = self.toolchain.major < 19
            && !self.toolchain.is_legacy(&self.compile.tool)
            && names.iter().any(of_target);
        let mut args: Vec<String> = match names.is_empty() || unknown || self.toolchain.major < 13 {
            true => vec!["-print-before-all".into(), "-print-after-all".into()],
            false => ["before", "after"]
                .map(|side| format!("-print-{side}={}", names.join(",")))
                .into(),
        };
        args.extend(
            function
                .filter(|name| !name.contains(','))
                .map(|name| format!("-filter-print-funcs={name}")),
        );
        args.extend(
            (whole && self.toolchain.major >= MODULE_SCOPE).then(|| "-print-module-scope".into()),
        );
        let reaches_the_end = only
            .last()
            .is_some_and(|&step| step as usize + 1 == self.steps.len());
        let limits = Limits {
            time: self.limits.time
                * if reaches_the_end && only.len() < 4 {
                    2
                } else {
                    200
                },
            ..self.limits
        };
        let mut job = self
            .toolchain
            .logging_program(self.compile, &args)?
            .start(limits, self.cancel)?;

        let last = only.last().map_or(0, |&step| step as usize + 1);
        let mut reader = Reader::new(self.toolchain.major);
        // The step that will begin next, and whether the one before it has had its last dump.
        let (mut next, mut closed) = (0, true);
        let mut dump: Option<(Moment, String)> = None;
        while next <= last {
            let Some(line) = job.line()? else { break };
            let banner = BANNER.captures(&line);
            let read = reader.read(&line);
            if banner.is_none()
                && read == Line::Other
                && !line.starts_with("LLVM ERROR")
                && !line.starts_with("PLEASE submit")
            {
                dump.iter_mut()
                    .for_each(|(_, text)| text.extend([&line, "\n"]));
                continue;
            }
            dump.take()
                .into_iter()
                .for_each(|(moment, text)| each(moment, without_slot_indexes(text)));
            let titled = |step: usize, title: &str| {
                self.steps
                    .get(step)
                    .is_some_and(|step| title.starts_with(&step.pass.title))
            };
            if let Some(banner) = banner {
                let running = next > 0 && !closed && titled(next - 1, &banner[2]);
                // The middle end prints before a pass either just before or just after logging it.
                let moment = match &banner[1] {
                    "After" => running.then(|| Moment::after(next as u32 - 1)),
                    _ if running && !self.toolchain.is_legacy(&self.compile.tool) => {
                        Some(Moment::before(next as u32 - 1))
                    }
                    _ => titled(next, &banner[2]).then(|| Moment::before(next as u32)),
                };
                closed |= moment.is_some_and(|moment| moment.after);
                dump = moment.map(|moment| {
                    (
                        moment,
                        if banner[3].is_empty() {
                            String::new()
                        } else {
                            format!("{}\n", &banner[3])
                        },
                    )
                });
            } else if let Line::Running(running) = read {
                // The printers are passes too; they are not among the known steps.
                if self
                    .steps
                    .get(next)
                    .is_some_and(|step| step.pass.title == running.title)
                {
                    (next, closed) = (next + 1, false);
                }
            }
        }
        dump.into_iter()
            .for_each(|(moment, text)| each(moment, without_slot_indexes(text)));
        Ok(())
    }

    /// The dumps that show the same code as `moment` would, the best first.
    fn witnesses(&self, moment: Moment, function: Option<&str>) -> Vec<Moment> {
        let boundary = moment.step + u32::from(moment.after);
        let step = |index: u32| &self.steps[index as usize];
        let acts = |index: &u32| {
            !step(*index).pass.analysis && function.is_none_or(|name| step(*index).concerns(name))
        };
        // The back end does not say which part of the call graph a pass is on, so such a dump may lack the function.
        let vague = |index: &u32| {
            function.is_some()
                && step(*index).scope == Scope::CallGraph
                && step(*index).function.is_none()
        };
        let mut found: Vec<Moment> = Vec::new();
        for index in (0..boundary).rev().filter(acts) {
            found.push(Moment::after(index));
            if !vague(&index) {
                break;
            }
        }
        // The next step may never end, and a dump is not known to be whole until something follows it.
        if self.toolchain.major < 13
            || found.last().is_none_or(|last| {
                is_fragment(step(last.step))
                    || step(last.step).pass.name == step(last.step).pass.title
                    || step(last.step).scope.is_wide() && boundary + 1 < self.steps.len() as u32
            })
        {
            found.extend(
                (boundary..self.steps.len() as u32)
                    .find(acts)
                    .map(Moment::before),
            );
        }
        found.sort_by_key(|witness| is_fragment(step(witness.step)));
        found
    }

    pub(in crate::toolchain) fn take_from_dumps(
        &self,
        what: &Take,
        moments: &[Moment],
        each: &mut dyn FnMut(Moment, Option<Vec<u8>>),
    ) -> Result<()> {
        let function = if let Take::Function(name) = what {
            Some(name.as_str())
        } else {
            None
        };
        let witnesses: Vec<Vec<Moment>> = moments
            .iter()
            .map(|&moment| self.witnesses(moment, function))
            .collect();
        let mut steps: Vec<u32> = witnesses
            .iter()
            .flatten()
            .map(|witness| witness.step)
            .collect();
        steps.sort_unstable();
        let only_fragments = |list: &Vec<Moment>| {
            list.first()
                .is_some_and(|best| is_fragment(&self.steps[best.step as usize]))
        };
        let whole = function.is_none() || witnesses.iter().any(only_fragments);
        let mut seen: BTreeMap<Moment, String> = BTreeMap::new();
        self.dumps(&steps, function, whole, &mut |moment, dump| {
            if steps.binary_search(&moment.step).is_ok() {
                let own = function
                    .and_then(|name| functions(&dump).get(name).map(|text| (*text).to_owned()));
                let usable = function.is_none() || is_fragment(&self.steps[moment.step as usize]);
                seen.extend(own.or(usable.then_some(dump)).map(|text| (moment, text)));
            }
        })?;
        for (&moment, witnesses) in moments.iter().zip(&witnesses) {
            let text = witnesses.iter().find_map(|witness| seen.get(witness));
            if text.is_none() && function.is_none() {
                bail!(
                    "{} prints nothing at this step; try the next one",
                    self.toolchain
                );
            }
            each(
                moment,
                text.map(|text| text.trim_start_matches('\n').into()),
            );
        }
        Ok(())
    }

    pub(in crate::toolchain) fn compare_dumps(
        &self,
        steps: &[u32],
        each: &mut dyn FnMut(u32, Mark),
    ) -> Result<()> {
        let step = |index: u32| &self.steps[index as usize];
        let function = steps
            .first()
            .and_then(|&first| step(first).function.as_deref());
        let function = function.filter(|&name| {
            steps.iter().all(|&index| {
                step(index).function.as_deref() == Some(name) && !step(index).scope.is_wide()
            })
        });
        // A pass may reach outside the loop or the functions that it is run on. Only a small module can be printed whole each time.
        let whole = self.compile.code.bytes.len() < 64 << 10;
        let mut before: Option<(u32, String)> = None;
        self.dumps(steps, function, whole, &mut |moment, dump| {
            if !moment.after {
                before = Some((moment.step, dump));
            } else if let Some((index, earlier)) = before
                .take()
                .filter(|(index, _)| *index == moment.step && steps.binary_search(index).is_ok())
            {
                each(index, mark(step(index), &earlier, &dump));
            }
        })
    }
}

fn mark(step: &Step, before: &str, after: &str) -> Mark {
    let (earlier, later) = (functions(before), functions(after));
    if earlier.is_empty() || later.is_empty() && is_fragment(step) {
        let changed = before != after || is_fragment(step) && step.changed;
        let changes = step.function.iter().filter(|_| changed).map(|name| Change {
            function: name.clone(),
            size: None,
        });
        return Mark {
            changed,
            exact: true,
            changes: changes.collect(),
        };
    }
    // One function's change renumbers the metadata of the others.
    let names = earlier
        .keys()
        .chain(later.keys().filter(|name| !earlier.contains_key(*name)));
    let own = names.filter(|name| step.scope.is_wide() || step.function.as_deref() == Some(name));
    let changes = own
        .filter(|name| earlier.get(*name) != later.get(*name))
        .map(|&name| Change {
            function: name.into(),
            size: Some(
                later
                    .get(name)
                    .map_or(0, |text| count_instructions(text.as_bytes())),
            ),
        });
    Mark {
        changed: before != after,
        exact: true,
        changes: changes.collect(),
    }
}
