//! Cuts the module down to the function that matters, so that each try is short.

use anyhow::Result;

use super::survey::Survey;
use crate::failure::Failure;
use crate::oracle::{Oracle, Recipe, Verdict};
use crate::step::{Stage, Step};
use crate::toolchain::Editor;
use crate::trace::Trace;
use crate::worker::Cancel;

/// Steps of the back end on one function, above which a try takes seconds.
const LONG: usize = 2000;

pub(super) struct Focus {
    pub recipe: Recipe,
    pub surveys: Vec<Survey>,
    /// The function that stands in for the failing one, into which the back end inlines it.
    pub callee: Option<String>,
}

impl Focus {
    pub fn whole(recipe: Recipe, cancel: &Cancel) -> Result<Self> {
        Ok(Self {
            surveys: Survey::each(&recipe, cancel)?,
            recipe,
            callee: None,
        })
    }

    /// On as little of `recipe`, which is all of `trace`, as still shows `failure`.
    pub fn on(
        failure: &Failure,
        trace: &Trace,
        recipe: Recipe,
        oracle: &dyn Oracle,
        cancel: &Cancel,
    ) -> Result<Self> {
        let function = failure.function.as_deref().filter(|_| !recipe.code().mir);
        let editor = Editor::new(&recipe.toolchain, recipe.code(), cancel);
        let (Some(function), Ok(editor)) = (function, editor) else {
            return Self::whole(recipe, cancel);
        };
        let check = |recipe: Recipe, cancel: &Cancel| {
            let warm = recipe.warmed(recipe.code(), &editor, cancel)?;
            let Ok(focus) = Self::whole(warm, cancel) else {
                return Ok(cancel.check().map(|()| None)?);
            };
            let last = focus.surveys.last().expect("a recipe has a compile");
            Ok((oracle.judge(&last.finished, cancel)? == Verdict::Same).then_some(focus))
        };
        let alone = |callee: &str, cancel: &Cancel| {
            recipe.focused_by(callee, &editor, |recipe| check(recipe, cancel))
        };
        let back_end = recipe.last();
        // It is quick to tell whether a callee fails in the back end, and only then is it tried from the start.
        let stands_in = |callee: &str, own, _, cancel: &Cancel| {
            let fails = back_end.with_code(own).verdict(oracle, cancel)? == Verdict::Same;
            let focus = fails.then(|| alone(callee, cancel)).transpose()?.flatten();
            Ok(focus.map(|focus| Self {
                callee: Some(callee.into()),
                ..focus
            }))
        };
        if is_long_by_inlining(function, trace)
            && let Some((reached, _)) = editor.focus(back_end.code(), function, true)?
            && let Some(focus) = editor.first_callee(&reached, function, stands_in)?
        {
            return Ok(focus);
        }
        match alone(function, cancel)? {
            Some(focus) => Ok(focus),
            None => Self::whole(recipe, cancel),
        }
    }
}

/// R600 has no calls, so there a large kernel is all of the program.
fn is_long_by_inlining(function: &str, trace: &Trace) -> bool {
    let index = trace.index();
    let own =
        |step: &&Step| step.stage == Stage::Codegen && step.function.as_deref() == Some(function);
    trace.variant().target.architecture() == "r600" && index.steps.iter().filter(own).count() > LONG
}
