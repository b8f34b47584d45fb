//! What the commands do that need nothing but the shared state.

use std::sync::Arc;

use super::files;
use super::keymap::{Command, bindings};
use super::overlays::{Choice, Help, Picker, Prompt};
use super::panes::{functions, steps};
use super::state::{Request, State};
use super::theme::Theme;
use super::widgets::pager::Cursor;
use crate::blame::Direction;
use crate::frontend::Preprocess;

use super::widgets::words;
use crate::trace::{Stage, StepId};
use crate::variant::Variant;

/// `view` is the name of the one that is shown.
pub fn run(command: Command, view: &str, state: &mut State) {
    use Command::*;
    match command {
        NextStep | PreviousStep => state.next_step(command == NextStep),
        NextStage | PreviousStage => state.next_stage(command == NextStage),
        GoSource => state.go_stage(None),
        GoPreprocessed => state.go_stage(Some(Stage::Pp)),
        GoIr => state.go_stage(Some(Stage::Ir)),
        GoOpt => state.go_stage(Some(Stage::Opt)),
        GoCodegen => state.go_stage(Some(Stage::Codegen)),
        GoAssembly => state.go_stage(Some(Stage::Asm)),
        FindStep => steps::filter(state),
        FindFunction => functions::filter(state),
        ToggleAllSteps => {
            state.timeline.all ^= true;
            state.refresh();
        }
        SortFunctions => {
            state.functions.reorder();
            state.refresh();
        }
        WholeModule => {
            state.remember();
            state.choose_function(None);
        }
        SwitchOff => state.switch_off(state.place().step),
        SwitchOn => state.choose_switch_on(),
        Blame => state.blame_cursor(),
        BlameEarlier => state.blame_pattern(Direction::Earlier),
        BlameLater => state.blame_pattern(Direction::Later),
        Back | Forward => state.go_back(command == Forward),
        NextProblem | PreviousProblem => state.next_problem(command == NextProblem),
        GoLine => state.show(Prompt::new(
            " line or #step: ",
            |text, state| match target(text) {
                Some(choice) => choice.make(state),
                None => state.say("give a line as 120, or a step as #120"),
            },
        )),
        ToggleComments => switch(state, |switches| &mut switches.comments),
        ToggleLineMarkers => switch(state, |switches| &mut switches.line_markers),
        ToggleDefines => switch(state, |switches| &mut switches.defines),
        Help => state.show(self::Help::default()),
        Palette => palette(view, state),
        PickVariant => pick_variant(state),
        TryEveryLlvm => super::versions::try_all(state),
        Recompile => files::recompile(state),
        Edit => files::edit(state),
        CopyLine => copy_line(state),
        StopCompile if state.ending.is_some() => state.say("the compile has already ended"),
        StopCompile => state.trace.cancel(),
        SwitchTheme => {
            state.theme = Theme::new(state.theme.shade.next());
            state.say(format!(
                "PHISCOPE_THEME={} keeps these colours",
                state.theme.shade
            ));
        }
        Redraw => state.request = Some(Request::Redraw),
        Suspend => state.request = Some(Request::Suspend),
        Quit => state.request = Some(Request::Quit),
        _ => {}
    }
}

fn copy_line(state: &mut State) {
    let Some(listing) = state.document().map(|document| document.listing.clone()) else {
        return;
    };
    state.copy(listing.line(state.cursor().line).trim());
}

fn switch(state: &mut State, which: fn(&mut Preprocess) -> &mut bool) {
    if !state.variant().is_source() {
        return state.say("only OpenCL C is preprocessed");
    }
    *which(&mut state.switches) ^= true;
    state.go_stage(Some(Stage::Pp));
}

/// A line's number, or a step's after `#`, as somewhere to go.
fn target(text: &str) -> Option<Choice> {
    if let Some(step) = text.trim().strip_prefix('#') {
        let step = StepId(step.parse().ok()?);
        return Some(Choice::new(
            format!("Go to step {step}"),
            "",
            move |state| state.go_numbered(step),
        ));
    }
    let line: usize = text.trim().parse().ok()?;
    Some(Choice::new(
        format!("Go to line {line}"),
        "",
        move |state| {
            if let Some(document) = state.document().cloned() {
                state.jump_cursor(Cursor::start_of(line.saturating_sub(1), document.lines()));
            }
        },
    ))
}

fn palette(view: &str, state: &mut State) {
    let rows = bindings().iter().filter(|row| {
        row.applies_in(view) && row.section != "Move" && row.command != Command::Palette
    });
    let choices = rows.map(|row| {
        let keys = row
            .keys
            .first()
            .copied()
            .unwrap_or_default()
            .replace(' ', "");
        Choice::new(format!("{}: {}", row.section, row.help), keys, |state| {
            state.run(row.command)
        })
    });
    // Whoever types `:q` means what it means in vi.
    let literal = |text: &str| match text {
        "q" | "q!" => Some(Choice::new("Quit", "q", |state| state.run(Command::Quit))),
        _ => target(text),
    };
    state.show(
        Picker::new("Commands, a line, or a #step", choices.collect(), 0).with_literal(literal),
    );
}

fn pick_variant(state: &mut State) {
    let versions = Vec::from_iter(
        (!state.vacant)
            .then(|| super::versions::choices(state))
            .into_iter()
            .flatten(),
    );
    if !state.has_choice() && versions.is_empty() {
        return state.say("there is one variant; name more files, or lists as in --llvm 19,22");
    }
    let current = state
        .variants
        .iter()
        .position(|variant| Arc::ptr_eq(variant, state.variant()));
    let differ = |same: fn(&Variant, &Variant) -> bool| {
        state
            .variants
            .iter()
            .any(|other| !same(other, state.variant()))
    };
    let (files, options) = (
        differ(|a, b| a.input.path == b.input.path),
        differ(|a, b| a.options == b.options),
    );
    let choice = |(at, variant): (usize, &Arc<Variant>)| {
        let file = files.then(|| words::clip_middle(&variant.input.name(), 28));
        let parts = [
            file,
            Some(variant.to_string()),
            options.then(|| variant.options.join(" ")),
        ];
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join("  ");
        Choice::new(
            text,
            if current == Some(at) { "in view" } else { "" },
            move |state| {
                if current != Some(at) {
                    state.open(state.variants[at].clone());
                }
            },
        )
    };
    let listed = state.variants.iter().enumerate();
    let mut choices = Vec::from_iter(listed.filter(|_| state.variants.len() > 1).map(choice));
    let programs = state.sweep.iter().flat_map(|sweep| &sweep.programs);
    let open = programs
        .into_iter()
        .position(|program| program.path == state.variant().input.path);
    let current = if choices.is_empty() { open } else { current };
    choices.extend(super::programs::choices(state));
    choices.extend(versions);
    state.show(Picker::new(
        "Files and variants",
        choices,
        current.unwrap_or(0),
    ));
}
