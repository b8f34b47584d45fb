//! Reduces a wrong result, kernel and launch, to a piglit test.
//!
//! A candidate needs no expected outputs: the reference runs it before any pass, where it must be
//! defined, and again once compiled, where it must differ. So it cannot drift into a kernel's own bug.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Keeper, Reduced, Status, Test, shrink};
use crate::bisect::{Wrong, bisect_result};
use crate::exec::reference::Settings;
use crate::input::Input;
use crate::launch::{Data, Launch, header, piglit_text};
use crate::llvm::program::Program;
use crate::llvm::protocol::Code;
use crate::oracle::{Recipe, shell_words};
use crate::run::{Baseline, Files, Judgement, Plan, Subject, Verdict};
use crate::search::first_success;
use crate::step::Stage;
use crate::toolchain::Editor;
use crate::trace::{Point, Trace};
use crate::variant::Variant;
use crate::worker::Cancel;

/// A candidate before and after LLVM.
struct Pair(Arc<Program>, Program);

#[derive(Clone)]
struct Differs<'a> {
    subject: &'a Subject,
    launch: Launch,
    settings: Settings,
    /// The stage of the guilty pass, and the middle end that IR gets.
    stage: Stage,
    passes: String,
    /// A value was wrong, so a mere undefined one will not do.
    by_value: bool,
}

impl Differs<'_> {
    fn source(&self, text: &str) -> Result<Subject> {
        let input = Input::from_bytes(&self.subject.variant.input.path, text)?.into();
        let until = if self.stage == Stage::Opt {
            Stage::Opt
        } else {
            Stage::Asm
        };
        Ok(Subject {
            variant: Variant {
                input,
                until,
                ..(*self.subject.variant).clone()
            }
            .into(),
            suite: None,
        })
    }

    /// `None` if it does not build, or is not defined.
    fn pair(&self, candidate: Result<Subject>, cancel: &Cancel) -> Result<Option<Pair>> {
        let build = || {
            let candidate = candidate.ok()?;
            let before = Arc::new(
                candidate
                    .lower(&candidate.original(cancel).ok()?.ok()?, false)
                    .ok()?,
            );
            Baseline::new(before.clone(), self.launch.clone(), self.settings.clone())
                .ok()?
                .outputs()?;
            Some(Pair(
                before,
                candidate
                    .lower(&candidate.compiled(None, cancel).ok()?.ok()?, false)
                    .ok()?,
            ))
        };
        let pair = build();
        cancel.check()?;
        Ok(pair)
    }

    fn wrong(&self, Pair(before, after): &Pair, launch: &Launch) -> Option<(Baseline, Judgement)> {
        let baseline = Baseline::new(before.clone(), launch.clone(), self.settings.clone()).ok()?;
        let judgement = baseline
            .outputs()
            .map(|_| baseline.try_compiled(after, true))?;
        let by_value = judgement
            .mismatches
            .iter()
            .any(|mismatch| mismatch.got.is_some());
        (judgement.verdict == Verdict::Fail && (by_value || !self.by_value))
            .then_some((baseline, judgement))
    }

    fn holds(&self, candidate: Result<Subject>, cancel: &Cancel) -> Result<bool> {
        Ok(self
            .pair(candidate, cancel)?
            .is_some_and(|pair| self.wrong(&pair, &self.launch).is_some()))
    }

    fn shrink_launch(&mut self, pair: &Pair, keeper: &Keeper) {
        keeper.doing("shrinking the launch");
        while let Some(smaller) = self
            .launch
            .smaller()
            .into_iter()
            .find(|launch| self.wrong(pair, launch).is_some())
        {
            self.launch = smaller;
        }
    }

    /// Takes out runs of lines, and whole blocks, until none can go.
    fn shrink_source(
        &self,
        mut lines: Vec<&str>,
        save: &dyn Fn(&str) -> Result<()>,
        keeper: &Keeper,
        cancel: &Cancel,
    ) -> Result<String> {
        let text = |lines: &[&str]| {
            lines
                .iter()
                .flat_map(|line| [line, "\n"])
                .collect::<String>()
        };
        keeper.doing("taking out lines");
        let (mut run, mut from, mut gained) = (lines.len().div_ceil(2), 0, false);
        loop {
            let block_end = |start: usize| {
                let mut depth = 0;
                let closes = |&place: &usize| {
                    depth += lines[place].matches('{').count() as isize
                        - lines[place].matches('}').count() as isize;
                    depth <= 0
                        && (place > start
                            || !lines
                                .get(start + 1)
                                .is_some_and(|next| next.trim_start().starts_with('{')))
                };
                (start..lines.len())
                    .find(closes)
                    .map_or(lines.len(), |place| place + 1)
            };
            let cuts: Vec<_> = (from..lines.len())
                .step_by(run)
                .map(|start| {
                    start..if run == 1 {
                        block_end(start)
                    } else {
                        (start + run).min(lines.len())
                    }
                })
                .collect();
            let without =
                |place: usize| [&lines[..cuts[place].start], &lines[cuts[place].end..]].concat();
            let attempt = |place: usize, cancel: &Cancel| {
                keeper.tested();
                Ok(self
                    .holds(self.source(&text(&without(place))), cancel)?
                    .then_some(()))
            };
            match first_success(cuts.len(), cancel, attempt)? {
                Some((place, ())) => {
                    (lines, from, gained) = (without(place), cuts[place].start, run == 1);
                    keeper.measured(lines.len() as u32, "lines");
                    save(&text(&lines))?;
                }
                None if run > 1 || std::mem::take(&mut gained) => {
                    (run, from) = (run.div_ceil(2), 0)
                }
                None => return Ok(text(&lines)),
            }
        }
    }
}

impl Test for Differs<'_> {
    fn shows(&self, code: &Code, _: &Editor, cancel: &Cancel) -> Result<bool> {
        self.holds(self.subject.on_ir(code, &self.passes, self.stage), cancel)
    }
}

/// The result is source if the input is, unless `path` ends in `.ll`.
pub fn reduce_result(
    subject: &Subject,
    trace: &Trace,
    wrong: &Wrong,
    path: &Path,
    plan: &Plan,
    tell: &(dyn Fn(&Status) + Sync),
) -> Result<Reduced> {
    let (variant, cancel, keeper) = (
        &subject.variant,
        &plan.checks.cancel,
        Keeper::new(path, tell),
    );
    let ends = |ending: &str| path.extension().is_some_and(|own| own == ending);
    let as_source = variant.is_source() && !ends("ll");
    if ends("bc") || ends("cl") && !as_source {
        bail!(
            "the result is {} with its launch; name a .{} or a .program_test file",
            if as_source { "source" } else { "IR" },
            if as_source { "cl" } else { "ll" }
        );
    }
    let failure = &wrong.finding.failure;
    let mut launch = Launch {
        name: "wrong result".into(),
        kernel: Some(wrong.baseline.kernel.name.clone()),
        local: Some(wrong.baseline.grid.local),
        ..wrong.baseline.launch.clone()
    };
    for (_, buffer) in launch.buffers_mut() {
        // Whatever a smaller kernel leaves unwritten must still be known.
        buffer.initial.get_or_insert_with(|| Data {
            element: buffer.element,
            bytes: vec![0x55; buffer.size].into(),
        });
        buffer.expected = None;
    }
    let mut test = Differs {
        subject,
        launch,
        settings: Settings {
            most_laps: Some(wrong.baseline.ran.laps * 4 + 10_000),
            ..plan.checks.settings()
        },
        stage: failure.stage,
        passes: if variant.is_source() && failure.stage > Stage::Opt {
            String::new()
        } else {
            variant.passes.clone()
        },
        by_value: wrong
            .judgement
            .mismatches
            .iter()
            .any(|mismatch| mismatch.got.is_some()),
    };
    let lost = || {
        format!(
            "{} does not come out wrong when it is compiled again, so it cannot be reduced",
            variant.input.name()
        )
    };
    let write = |test: &Differs, candidate: Result<Subject>, program: &str| {
        let (baseline, judgement) = test
            .pair(candidate, cancel)?
            .and_then(|pair| test.wrong(&pair, &test.launch))
            .with_context(lost)?;
        let mut launch = baseline.recorded();
        let telling = |place| {
            judgement.mismatches.is_empty()
                || judgement
                    .mismatches
                    .iter()
                    .any(|mismatch| mismatch.argument == place)
        };
        launch
            .buffers_mut()
            .filter(|(place, _)| !telling(*place))
            .for_each(|(_, buffer)| buffer.expected = None);
        let options = if as_source {
            subject.build_options()
        } else {
            String::new()
        };
        let text = piglit_text(
            &wrong.finding.signature,
            &[("build_options", &options)],
            &[launch],
        );
        keeper.save(&if ends("program_test") {
            format!("{text}\n[program source]\n{program}")
        } else {
            format!("{}\n{program}", header(&text, !as_source))
        })
    };
    if as_source {
        let whole = &variant.input.text;
        let own = whole
            .split_once("/*!")
            .and_then(|(before, rest)| Some(format!("{before}{}", rest.split_once("!*/")?.1)))
            .unwrap_or(whole.to_string());
        keeper.measured(whole.lines().count() as u32, "lines");
        test.shrink_launch(
            &test.pair(test.source(&own), cancel)?.with_context(lost)?,
            &keeper,
        );
        let best = test.shrink_source(
            own.lines().collect(),
            &|text| write(&test, test.source(text), text),
            &keeper,
            cancel,
        )?;
        test.shrink_launch(
            &test.pair(test.source(&best), cancel)?.with_context(lost)?,
            &keeper,
        );
        write(&test, test.source(&best), &best)?;
    } else {
        // As late in the compile as still shows it.
        let recipe = Recipe::whole(trace).context("no pass ran")?;
        let late = failure
            .step
            .filter(|_| failure.stage == Stage::Opt)
            .and_then(|step| trace.code(Point::Before(step), cancel).ok());
        let mut starts = late.into_iter().chain(
            recipe
                .compiles
                .iter()
                .rev()
                .map(|compile| compile.code.clone()),
        );
        let start = starts
            .find(|code| {
                test.holds(subject.on_ir(code, &test.passes, test.stage), cancel)
                    .is_ok_and(|holds| holds)
            })
            .with_context(lost)?;
        let (editor, code, size) = Editor::open(&variant.toolchain, &start, cancel)?;
        keeper.measured(size.instructions, "instructions");
        let on_ir = |test: &Differs, code: &Code| subject.on_ir(code, &test.passes, test.stage);
        test.shrink_launch(
            &test.pair(on_ir(&test, &code), cancel)?.with_context(lost)?,
            &keeper,
        );
        let best = editor.text(&shrink(code, size, &editor, &test, &keeper, cancel)?.0)?;
        test.shrink_launch(
            &test.pair(on_ir(&test, &best), cancel)?.with_context(lost)?,
            &keeper,
        );
        write(
            &test,
            on_ir(&test, &best),
            &String::from_utf8_lossy(&best.bytes),
        )?;
    }

    keeper.doing("checking the result");
    let files = Files::read(path, None)?;
    let mut again = (*if as_source {
        variant.clone()
    } else {
        subject
            .on_ir(&files.input.code(), &test.passes, Stage::Codegen)?
            .variant
    })
    .clone();
    again.input = files.input.clone();
    let found = bisect_result(
        &files.subject(again),
        &Plan {
            checks: plan.checks.clone(),
            ..Plan::default()
        },
        &|_| {},
    )?
    .wrong
    .map(|wrong| wrong.finding.signature);
    let mut words: Vec<String> = [
        "phiscope",
        "run",
        &path.display().to_string(),
        "--llvm",
        &variant.toolchain.major.to_string(),
        &format!("-{}", variant.level),
    ]
    .map(str::to_owned)
    .into();
    let settings = [
        ("--cpu", &*variant.target.cpu),
        (
            "--pipeline",
            if as_source {
                &variant.pipeline.name
            } else {
                ""
            },
        ),
        ("--passes", if as_source { "" } else { &test.passes }),
    ];
    words.extend(
        settings
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .flat_map(|&(key, value)| [key.into(), value.into()]),
    );
    Ok(Reduced {
        status: keeper.status(),
        command: Some(shell_words(&words)),
        doubt: found
            .is_none()
            .then(|| "read back from its file, the result comes out right".into()),
        remarks: found
            .filter(|found| *found != wrong.finding.signature)
            .map(|found| format!("the result shows {found}"))
            .into_iter()
            .collect(),
    })
}
