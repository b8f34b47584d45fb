//! Reduces a wrong result, kernel and launch, to a piglit test.
//!
//! A candidate needs no expected outputs: the reference runs it before any pass, where it must be
//! defined, and again once compiled, where it must differ. So it cannot drift into a kernel's own bug.

use std::path::Path;
use std::sync::{Arc, Mutex, RwLock};

use anyhow::{Context, Result, bail};

use super::{Goal, Keeper, Reduced, Status, Test, shrink, source};
use crate::bisect::{Wrong, bisect_result};
use crate::exec::Kind;
use crate::exec::reference::Settings;
use crate::input::Input;
use crate::launch::{Data, Launch, header, piglit_text};
use crate::llvm::program::Program;
use crate::llvm::protocol::Code;
use crate::oracle::{Recipe, shell_words};
use crate::run::{Baseline, Compiled, Files, Judgement, Plan, Subject, Verdict};
use crate::step::Stage;
use crate::toolchain::Editor;
use crate::trace::{Point, Trace};
use crate::variant::Variant;
use crate::worker::Cancel;

struct Differs<'a> {
    subject: &'a Subject,
    wrong: &'a Wrong,
    launch: RwLock<Launch>,
    settings: Settings,
    /// The candidates are source. If they are IR, the middle end that they get.
    as_source: bool,
    passes: String,
    /// The front end takes most of a test's time, so the IR that the reference got is compiled on.
    /// That has line numbers, which could hide the wrong result.
    reuses_front_end: bool,
    /// The runs of source that has passed since the last was saved.
    passed: Mutex<Vec<(Arc<str>, Baseline)>>,
}

/// What a reduction must keep of a wrong result: the kind of its fault, or else that a defined value is wrong.
fn symptom(judgement: &Judgement) -> (Option<Kind>, bool) {
    let fault = judgement.fault.as_ref().map(|fault| fault.kind);
    (
        fault,
        fault.is_none()
            && judgement
                .mismatches
                .iter()
                .any(|mismatch| mismatch.got.is_some()),
    )
}

impl Differs<'_> {
    fn launch(&self) -> Launch {
        self.launch.read().expect("no holder panics").clone()
    }

    fn stage(&self) -> Stage {
        self.wrong.finding.failure.stage
    }

    fn candidate(&self, text: &str) -> Result<Subject> {
        let variant = &self.subject.variant;
        if !self.as_source {
            return self.subject.on_ir(
                &Code::ir(variant.input.name(), text.as_bytes()),
                &self.passes,
                self.stage(),
            );
        }
        let mut input = Input::from_bytes(&variant.input.path, text)?;
        (input.kind, input.record) = (variant.input.kind, variant.input.record.clone());
        let until = if self.stage() == Stage::Opt {
            Stage::Opt
        } else {
            Stage::Asm
        };
        Ok(Subject {
            variant: Variant {
                input: input.into(),
                until,
                ..(**variant).clone()
            }
            .into(),
            suite: None,
        })
    }

    /// `None` if it does not build, or is not defined.
    fn baseline(&self, candidate: &Subject, cancel: &Cancel) -> Option<(Baseline, Code)> {
        let code = candidate.original(cancel).ok()?.ok()?;
        Some((
            self.run(candidate.lower(&code, false).ok()?.into(), self.launch())?,
            code,
        ))
    }

    /// `code` is the candidate's IR before any pass.
    fn compile(&self, candidate: &Subject, code: &Code, cancel: &Cancel) -> Result<Compiled> {
        if !self.reuses_front_end {
            return candidate.build(self.wrong.machine, cancel);
        }
        let mut rest = candidate.on_ir(code, &candidate.variant.passes, self.stage())?;
        Arc::make_mut(&mut rest.variant).internalize = candidate.variant.internalize;
        rest.build(self.wrong.machine, cancel)
    }

    fn run(&self, program: Arc<Program>, launch: Launch) -> Option<Baseline> {
        Baseline::new(program, launch, self.settings.clone())
            .ok()
            .filter(|baseline| baseline.outputs().is_some())
    }

    fn is_wrong(&self, baseline: &Baseline, compiled: &Compiled) -> bool {
        let judgement = compiled.judge(baseline);
        let (own, wanted) = (symptom(&judgement), symptom(&self.wrong.judgement));
        // In IR, one kind of undefined behaviour easily turns into another.
        judgement.verdict == Verdict::Fail && (own == wanted || !self.wrong.machine && !wanted.1)
    }

    /// A candidate before and after LLVM, if it shows the wrong result.
    fn shown(
        &self,
        candidate: Result<Subject>,
        cancel: &Cancel,
    ) -> Result<Option<(Baseline, Compiled)>> {
        let pair = candidate.ok().and_then(|candidate| {
            let (baseline, code) = self.baseline(&candidate, cancel)?;
            Some((baseline, self.compile(&candidate, &code, cancel).ok()?))
        });
        let pair = pair.filter(|(baseline, compiled)| self.is_wrong(baseline, compiled));
        cancel.check()?;
        Ok(pair)
    }

    fn lost(&self) -> String {
        format!(
            "{} does not come out wrong when it is compiled again, so it cannot be reduced",
            self.subject.variant.input.name()
        )
    }

    /// Returns the run on the smallest launch, and how it goes wrong.
    fn shrink_launch(
        &self,
        text: &str,
        keeper: &Keeper,
        cancel: &Cancel,
    ) -> Result<(Baseline, Judgement)> {
        keeper.doing("shrinking the launch");
        let (mut best, compiled) = self
            .shown(self.candidate(text), cancel)?
            .with_context(|| self.lost())?;
        loop {
            let mut smaller = best
                .launch
                .smaller()
                .into_iter()
                .filter_map(|launch| self.run(best.program.clone(), launch));
            let Some(next) = smaller.find(|baseline| self.is_wrong(baseline, &compiled)) else {
                break;
            };
            best = next;
        }
        *self.launch.write().expect("no holder panics") = best.launch.clone();
        let judgement = compiled.judge(&best);
        cancel.check()?;
        Ok((best, judgement))
    }

    /// The piglit test of a program and a launch.
    fn test_text(&self, program: &str, launch: Launch, path: &Path) -> String {
        let options = if self.as_source {
            self.subject.build_options()
        } else {
            String::new()
        };
        let text = piglit_text(
            &self.wrong.finding.signature,
            &[("build_options", &options)],
            &[launch],
        );
        match path
            .extension()
            .is_some_and(|ending| ending == "program_test")
        {
            true => format!("{text}\n[program source]\n{program}"),
            false => format!("{}\n{program}", header(&text, !self.as_source)),
        }
    }

    fn shrink_source(&self, keeper: &Keeper, cancel: &Cancel) -> Result<String> {
        let whole = &self.subject.variant.input.text;
        let own = whole
            .split_once("/*!")
            .and_then(|(before, rest)| Some(format!("{before}{}", rest.split_once("!*/")?.1)))
            .unwrap_or(whole.to_string());
        self.shrink_launch(&own, keeper, cancel)?;
        let is_wrong = |variant: Variant, cancel: &Cancel| {
            let text = &variant.input.text;
            let Some((baseline, _)) = self.shown(self.candidate(text), cancel)? else {
                return Ok(false);
            };
            self.passed
                .lock()
                .expect("no holder panics")
                .push((text.clone(), baseline));
            Ok(true)
        };
        source::reduce(
            Goal::Wrong(
                &self.candidate(&own)?.variant,
                &self.wrong.baseline.kernel.name,
                &is_wrong,
            ),
            keeper,
            cancel,
        )?;
        Ok(keeper.status().best.to_string())
    }

    /// Starts as late in the compile as still shows it.
    fn shrink_ir(&self, trace: &Trace, keeper: &Keeper, cancel: &Cancel) -> Result<String> {
        let recipe = Recipe::whole(trace).context("no pass ran")?;
        let late = self
            .wrong
            .finding
            .failure
            .step
            .filter(|_| self.stage() == Stage::Opt)
            .and_then(|step| trace.code(Point::Before(step), cancel).ok());
        let mut starts = late.into_iter().chain(
            recipe
                .compiles
                .iter()
                .rev()
                .map(|compile| compile.code.clone()),
        );
        let start = starts.find(|code| {
            self.shown(self.subject.on_ir(code, &self.passes, self.stage()), cancel)
                .is_ok_and(|shown| shown.is_some())
        });
        let (editor, code, size) = Editor::open(
            &self.subject.variant.toolchain,
            &start.with_context(|| self.lost())?,
            cancel,
        )?;
        keeper.measured(size.instructions, "instructions");
        let text = |code: &Code| {
            editor
                .text(code)
                .map(|code| String::from_utf8_lossy(&code.bytes).into_owned())
        };
        let first = text(&code)?;
        self.shrink_launch(&first, keeper, cancel)?;
        keeper.save(&first)?;
        text(&shrink(code, size, &editor, self, keeper, cancel)?.0)
    }
}

impl Test for Differs<'_> {
    fn shows(&self, code: &Code, _: &Editor, cancel: &Cancel) -> Result<bool> {
        Ok(self
            .shown(self.subject.on_ir(code, &self.passes, self.stage()), cancel)?
            .is_some())
    }
}

/// The result is source if the input is, unless `path` ends in `.ll`. The file always holds a whole test.
pub fn reduce_result(
    subject: &Subject,
    trace: &Trace,
    wrong: &Wrong,
    path: &Path,
    plan: &Plan,
    tell: &(dyn Fn(&Status) + Sync),
) -> Result<Reduced> {
    let (variant, cancel) = (&subject.variant, &plan.checks.cancel);
    let ends = |ending: &str| path.extension().is_some_and(|own| own == ending);
    let as_source = variant.is_source() && !ends("ll");
    if ends("bc") || ends("cl") && !as_source {
        bail!(
            "the result is {} with its launch; name a .{} or a .program_test file",
            if as_source { "source" } else { "IR" },
            if as_source { "cl" } else { "ll" }
        );
    }
    if wrong.baseline.outputs().is_none() {
        bail!(
            "only the reference knows what a smaller kernel should give, and {}",
            wrong.baseline.own()?.detail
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
        reuses_front_end: as_source,
        passed: Mutex::default(),
        subject,
        wrong,
        launch: launch.into(),
        settings: Settings {
            most_laps: Some(wrong.baseline.ran.laps * 4 + 10_000),
            ..plan.checks.settings()
        },
        as_source,
        passes: if variant.is_source() && failure.stage > Stage::Opt {
            String::new()
        } else {
            variant.passes.clone()
        },
    };
    test.reuses_front_end = as_source
        && test
            .shown(test.candidate(&variant.input.text), cancel)?
            .is_some();
    let dress = |program: &str| {
        let passed = std::mem::take(&mut *test.passed.lock().expect("no holder panics"));
        let known = passed
            .into_iter()
            .find(|(text, _)| **text == *program)
            .map(|(_, baseline)| baseline);
        let baseline =
            known.or_else(|| Some(test.baseline(&test.candidate(program).ok()?, cancel)?.0));
        cancel.check()?;
        Ok(test.test_text(
            program,
            baseline.with_context(|| test.lost())?.recorded(),
            path,
        ))
    };
    let mut keeper = Keeper::new(path, tell);
    keeper.dress = Some(&dress);
    let best = if as_source {
        test.shrink_source(&keeper, cancel)?
    } else {
        test.shrink_ir(trace, &keeper, cancel)?
    };
    let (baseline, judgement) = test.shrink_launch(&best, &keeper, cancel)?;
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
    keeper.dress = None;
    keeper.save(&test.test_text(&best, launch, path))?;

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
        ("--features", &*variant.target.features),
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
