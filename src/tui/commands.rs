//! What the commands do that need nothing but the shared state.

use std::sync::Arc;

use super::keymap::{BINDINGS, Command};
use super::overlays::{Choice, Help, Picker, Prompt};
use super::panes::{functions, steps};
use super::state::{Request, State};
use super::theme::Theme;
use super::widgets::pager::Cursor;
use crate::blame::Direction;
use crate::frontend::Preprocess;
use crate::input::Input;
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
        Recompile => recompile(state),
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
    let rows = BINDINGS.iter().filter(|row| {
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
    if state.variants.len() < 2 {
        return state.say("there is one variant; name more files, or lists as in --llvm 19,22");
    }
    let current = state
        .variants
        .iter()
        .position(|variant| Arc::ptr_eq(variant, state.variant()));
    let options_differ = state
        .variants
        .iter()
        .any(|variant| variant.options != state.variant().options);
    let choice = |(at, variant): (usize, &Arc<Variant>)| {
        let options = if options_differ {
            variant.options.join(" ")
        } else {
            String::new()
        };
        let file = variant.input.path.file_name().unwrap_or_default().display();
        let text = format!("{file}  {variant}  {options}");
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
    let choices = state.variants.iter().enumerate().map(choice).collect();
    state.show(Picker::new(
        "Files and variants",
        choices,
        current.unwrap_or(0),
    ));
}

/// Reads the file again, for every variant of it, and compiles the one in view.
fn recompile(state: &mut State) {
    let old = state.variant().clone();
    let input = match old.input.on_disk.then(|| Input::read(&old.input.path)) {
        None => old.input.clone(),
        Some(Ok(input)) if input.kind == old.input.kind => Arc::new(input),
        Some(Ok(input)) => {
            return state.say(format!(
                "{} is now {}; open it anew",
                input.name(),
                input.kind
            ));
        }
        Some(Err(error)) => return state.say(format!("{error:#}")),
    };
    let renewed = |variant: &Variant| {
        Arc::new(Variant {
            input: input.clone(),
            ..variant.clone()
        })
    };
    let new = renewed(&old);
    for variant in state
        .variants
        .iter_mut()
        .filter(|variant| Arc::ptr_eq(&variant.input, &old.input))
    {
        *variant = if Arc::ptr_eq(variant, &old) {
            new.clone()
        } else {
            renewed(variant)
        };
    }
    state.open(new);
}
