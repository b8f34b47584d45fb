//! Reduces IR: finds where to start, shrinks the module and the command, and checks the result.

use std::sync::{Arc, RwLock};
use std::time::Duration;

use anyhow::{Context, Result};

use super::doubt::{UNRELIABLE, recheck};
use super::test::Fails;
use super::{Goal, Keeper, Reduced, Test, command, shrink};
use crate::failure::Outcome;
use crate::input::Input;
use crate::llvm::edit::{Edit, Size};
use crate::llvm::protocol::{Code, Tool};
use crate::oracle::{Recipe, Script, Symptom};
use crate::output;
use crate::step::Stage;
use crate::toolchain::Editor;
use crate::trace::{Point, Trace};
use crate::triage::Finding;
use crate::variant::Variant;
use crate::worker::Cancel;

pub(super) fn reduce(goal: Goal, keeper: &Keeper, cancel: &Cancel) -> Result<Reduced> {
    match goal {
        Goal::Script(variant, script) => by_script(variant, script, keeper, cancel),
        Goal::Wrong(..) => {
            anyhow::bail!("a wrong result in IR is reduced together with its launch")
        }
        Goal::Failure(trace, finding) => Job {
            trace,
            finding,
            keeper,
            cancel,
            symptom: Symptom::new(&finding.symptom, &[]),
            leash: Arc::new(first_leash(trace, finding).into()),
        }
        .run(),
    }
}

/// Each candidate that keeps a hang costs the whole leash, so it is only a few times what the
/// input took to get to the step that hangs.
fn first_leash(trace: &Trace, finding: &Finding) -> Duration {
    let spent: Duration = trace
        .index()
        .steps
        .iter()
        .filter(|step| step.stage >= Stage::Opt)
        .map(|step| step.time)
        .sum();
    if finding.symptom.outcome == Outcome::Hang {
        Duration::from_millis(150) + spent * 3
    } else {
        Duration::MAX
    }
}

/// The test gets IR input as it is, and source as it is after the middle end.
fn by_script(
    variant: &Arc<Variant>,
    script: &Script,
    keeper: &Keeper,
    cancel: &Cancel,
) -> Result<Reduced> {
    let mut code = variant.input.code();
    if variant.is_source() {
        let trace = Trace::start_for_output(variant.up_to(Stage::Opt).into());
        trace.wait(cancel)?;
        code = Code::ir(code.name, &*trace.output().context("the test has no IR to look at, since the compile fails; leave --test out to reduce that")?);
    }
    let (editor, code, size) = Editor::open(&variant.toolchain, &code, cancel)?;
    keeper.measured(size.instructions, "instructions");
    if !script.shows(&code, &editor, cancel)? {
        return Err(Goal::Script(variant, script).refusal());
    }
    let (best, _) = shrink(code, size, &editor, script, keeper, cancel)?;
    let doubt = (!script.shows(&best, &editor, cancel)?).then(|| UNRELIABLE.into());
    Ok(Reduced {
        doubt,
        ..Reduced::default()
    })
}

struct Job<'a> {
    trace: &'a Trace,
    finding: &'a Finding,
    keeper: &'a Keeper<'a>,
    cancel: &'a Cancel,
    symptom: Symptom,
    /// How long a candidate may run; the tests shorten it as they learn.
    leash: Arc<RwLock<Duration>>,
}

/// A test that also finds the pass at fault in each candidate that passes it.
struct Strict<'a>(&'a Job<'a>, Fails, &'a Recipe);

impl Test for Strict<'_> {
    fn shows(&self, code: &Code, editor: &Editor, cancel: &Cancel) -> Result<bool> {
        let text = editor.text(code)?;
        Ok(self.1.shows(&text, editor, cancel)?
            && self.0.doubt(&self.2.with_code(text), false)?.is_none())
    }
}

impl Job<'_> {
    fn run(&self) -> Result<Reduced> {
        let variant = self.trace.variant();
        // The result of reducing source is IR, which its pipeline would not optimise again.
        let original = if variant.is_source() {
            Recipe::failing(self.trace, &self.finding.symptom)
        } else {
            Recipe::whole(self.trace)
        };
        let original = original.context("no pass ran, so there is no IR to reduce")?;
        // In a small module, finding the pass that broke the IR costs little more than seeing that it is broken.
        let broken = self.finding.symptom.outcome == Outcome::InvalidIr;
        let strict =
            broken && original.code().bytes.len() < 16 << 10 && original.toolchain.is_integrated();
        if let Some(reduced) = self
            .attempt(&original, strict)?
            .filter(|reduced| reduced.doubt.is_none())
        {
            return Ok(reduced);
        }
        // The quick test has been misled: by another pass that breaks IR the same way, or by a
        // failure that hangs on how memory is laid out.
        self.keeper.doing("starting again, with a stricter test");
        let toolchain = original
            .toolchain
            .programs_only()
            .filter(|_| !broken || strict)
            .unwrap_or(original.toolchain.clone());
        self.attempt(
            &Recipe {
                toolchain,
                ..original
            },
            true,
        )?
        .ok_or_else(|| Goal::Failure(self.trace, self.finding).refusal())
    }

    fn fails(&self, recipes: &[&Recipe]) -> Fails {
        let symptom = &self.finding.symptom;
        let hasty = recipes
            .iter()
            .map(|recipe| recipe.hasty(self.trace, symptom));
        Fails::new(
            hasty.collect(),
            self.symptom.clone(),
            symptom.outcome,
            self.leash.clone(),
        )
    }

    /// `None` if the input does not fail again.
    fn attempt(&self, original: &Recipe, strict: bool) -> Result<Option<Reduced>> {
        let Self { keeper, cancel, .. } = *self;
        keeper.doing("cutting out the function");
        let failing = Recipe::failing(self.trace, &self.finding.symptom).context("no pass ran")?;
        let (mut editor, late, size) = Editor::open(&original.toolchain, failing.code(), cancel)?;
        let words = self
            .finding
            .instruction
            .iter()
            .flat_map(|text| text.split([' ', ',', ')']));
        editor.suspects = words
            .filter_map(|word| word.strip_prefix("%ir.").or(word.strip_prefix('%')))
            .map(str::to_owned)
            .collect();
        keeper.measured(size.instructions, "instructions");

        let mut original = original.clone();
        let Some((code, size)) = self.start(&mut original, &editor, (late, size), strict)? else {
            return Ok(None);
        };
        let shrink_under = |recipes: &[&Recipe], code, size| match strict {
            true => shrink(
                code,
                size,
                &editor,
                &Strict(self, self.fails(recipes), recipes[0]),
                keeper,
                cancel,
            ),
            false => shrink(code, size, &editor, &self.fails(recipes), keeper, cancel),
        };
        let (mut code, _) = shrink_under(&[&original], code, size)?;

        let holds = |recipe: &Recipe, cancel: &Cancel| {
            keeper.tested();
            self.fails(&[recipe]).shows(recipe.code(), &editor, cancel)
        };
        let least = command::least(&original.with_code(code.clone()), &holds, keeper, cancel)?;
        if least.code().bytes != code.bytes
            && let Ok((later, size)) = editor.edit(least.code(), Edit::Nothing)?.result
        {
            (code, _) = shrink_under(&[&least, &original], later, size)?;
        }
        self.conclude(&code, &editor, &least, &original).map(Some)
    }

    /// The smallest code at hand that fails under `original`: one function if possible, and as late in the compile as possible.
    fn start(
        &self,
        original: &mut Recipe,
        editor: &Editor,
        late: (Code, Size),
        strict: bool,
    ) -> Result<Option<(Code, Size)>> {
        let failure = &self.finding.failure;
        let mut wholes = vec![late];
        let other = if original.compiles.len() > 1 {
            Some(original.code().clone())
        } else {
            None
        };
        let before = failure
            .step
            .filter(|_| failure.stage == Stage::Opt)
            .and_then(|step| self.trace.code(Point::Before(step), self.cancel).ok());
        wholes.splice(..0, before.and_then(|code| editor.adopt(&code).ok()));
        wholes.extend(other.and_then(|code| editor.adopt(&code).ok()));
        // Internalising would delete a function that is no kernel, once its callers are gone.
        let plain = self
            .trace
            .variant()
            .internalize
            .then(|| original.with_passes(&self.trace.variant().passes));
        for recipe in plain
            .into_iter()
            .filter(|plain| plain.passes().is_some())
            .chain([original.clone()])
        {
            let test = self.fails(&[&recipe]);
            let check = |code: Code, size, cancel: &Cancel| {
                self.keeper.tested();
                let shown = match strict {
                    true => test.shows(&editor.text(&code)?, editor, cancel)?,
                    false => test.shows(&code, editor, cancel)?,
                };
                Ok(shown.then_some((code, size)))
            };
            for whole in &wholes {
                if let Some(found) = self.part_of(whole, editor, check)? {
                    *original = recipe;
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// The first of these that `check` lets through: the failing function; one of its callees, which
    /// may have been inlined into it; it with all of them; the whole.
    fn part_of(
        &self,
        (whole, size): &(Code, Size),
        editor: &Editor,
        check: impl Fn(Code, Size, &Cancel) -> Result<Option<(Code, Size)>> + Sync,
    ) -> Result<Option<(Code, Size)>> {
        let mut tried = Vec::new();
        let mut once = |(code, size): (Code, Size)| {
            if tried.contains(&size) {
                return Ok(None);
            }
            tried.push(size);
            check(code, size, self.cancel)
        };
        if let Some(name) = self.finding.failure.function.as_deref() {
            if let Some(alone) = editor.focus(whole, name, false)?
                && let Some(found) = once(alone)?
            {
                return Ok(Some(found));
            }
            if let Some(reached) = editor.focus(whole, name, true)? {
                let check = |_: &str, own, size, cancel: &Cancel| check(own, size, cancel);
                if let Some(found) = editor.first_callee(&reached.0, name, check)? {
                    return Ok(Some(found));
                }
                if let Some(found) = once(reached)? {
                    return Ok(Some(found));
                }
            }
        }
        once((whole.clone(), *size))
    }

    /// Checks the result as it is on disk, in new processes, with the stock programs where there are any.
    fn conclude(
        &self,
        code: &Code,
        editor: &Editor,
        least: &Recipe,
        original: &Recipe,
    ) -> Result<Reduced> {
        self.keeper.doing("checking the result");
        let name = self.keeper.path.display().to_string();
        let mut text = Code {
            name: name.clone(),
            ..editor.text(code)?
        };
        let mut remarks = Vec::new();
        let check = |text: &Code| -> Result<Option<String>> {
            let (first, second) = rayon::join(
                || self.doubt(&least.with_code(text.clone()), true),
                || self.doubt(&original.with_code(text.clone()), false),
            );
            Ok(first?.or(second?))
        };
        let mut doubt = check(&text)?;
        if doubt.is_some()
            && let Ok(ordered) = least.toolchain.print_in_order(code, self.cancel)
        {
            let ordered = Code::ir(&name, ordered);
            if check(&ordered)?.is_none() {
                remarks.push("the failure depends on the order of uses, so the result has uselistorder lines".to_owned());
                (text, doubt) = (ordered, None);
            }
        }
        self.keeper.save(&String::from_utf8_lossy(&text.bytes))?;
        if self
            .keeper
            .path
            .extension()
            .is_some_and(|ending| ending == "bc")
            && code.is_bitcode()
        {
            output::write(self.keeper.path, &code.bytes)?;
        }
        let mut least = least.with_code(text.clone());
        let reading = least.toolchain.reading_args(&text);
        least.compiles.iter_mut().for_each(|compile| {
            compile.args.extend(
                reading
                    .iter()
                    .filter(|arg| !compile.args.contains(arg))
                    .cloned()
                    .collect::<Vec<_>>(),
            )
        });
        Ok(Reduced {
            command: Some(least.command_line(&name)),
            doubt,
            remarks,
            ..Reduced::default()
        })
    }

    /// Triages the code of `recipe` from nothing; `None` if that gives the signature.
    fn doubt(&self, recipe: &Recipe, stock: bool) -> Result<Option<String>> {
        let own = self.trace.variant();
        let toolchain = own
            .toolchain
            .programs_only()
            .filter(|_| stock)
            .unwrap_or_else(|| recipe.toolchain.twin());
        let mut variant = Variant {
            input: Arc::new(Input::from_bytes(
                &recipe.code().name,
                &recipe.code().bytes[..],
            )?),
            toolchain,
            ..Variant::clone(own)
        };
        (variant.passes, variant.internalize, variant.until) = (
            recipe.passes().unwrap_or_default().into(),
            false,
            Stage::Opt,
        );
        for compile in &recipe.compiles {
            match compile.tool {
                Tool::Opt { .. } => variant.llvm_args.opt = compile.args.clone(),
                Tool::Llc { object } => {
                    (variant.llvm_args.llc, variant.until) = (
                        compile.args.clone(),
                        if object { Stage::Obj } else { Stage::Asm },
                    )
                }
            }
        }
        if self.finding.symptom.outcome == Outcome::Hang {
            variant.timeout = Some(recipe.limits.time.min(Duration::from_secs(2)));
        }
        Ok(recheck(variant, self.finding, self.cancel)?.doubt)
    }
}
