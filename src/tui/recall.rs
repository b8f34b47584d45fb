//! What is shown, as text to copy or save, and the command line that gives it again.

use super::keymap::Command;
use super::state::State;
use super::state::store::Key;
use super::views::VIEWS;
use crate::listing::Language;
use crate::printable::printable;
use crate::target::Level;
use crate::trace::{Point, Stage};
use crate::variant::{Options, file_word, shell_line};

/// `phiscope`, the command if there is one, the files, `more` and the options.
fn line(command: &str, files: &[String], more: &[String], options: &Options) -> String {
    let head = ["phiscope", command]
        .into_iter()
        .filter(|it| !it.is_empty());
    let words = head.map(str::to_owned).chain([files, more].concat());
    // It may end up in a comment, which a line break would end.
    printable(&shell_line(words.chain(options.words()))).replace('\n', " ")
}

fn named(name: &str, value: Option<impl ToString>) -> Vec<String> {
    value.map_or(Vec::new(), |value| vec![name.into(), value.to_string()])
}

fn place(point: Point, function: Option<&str>, state: &State) -> Vec<String> {
    let step = match point {
        Point::Input => "ir".into(),
        Point::Before(step) => format!("before:{step}"),
        // There is assembly only once the printer has been through the whole module.
        Point::After(_) if state.stage() == Some(Stage::Asm) => "asm".into(),
        Point::After(step) => step.to_string(),
    };
    [named("--function", function), named("--step", Some(step))].concat()
}

/// A command on the variant in view.
pub fn of_variant(command: &str, more: &[String], state: &State) -> String {
    let variant = state.variant();
    let files = [file_word(&variant.input.path)];
    let launch = match command {
        "bisect" | "reduce" if state.launched().is_some() => {
            state.launch.as_ref().or(Some(&variant.input.path))
        }
        "" | "run" => state.launch.as_ref(),
        _ => None,
    };
    let launch = named("--launch", launch.map(|file| file_word(file)));
    line(
        command,
        &files,
        &[more, &launch].concat(),
        &variant.as_options(),
    )
}

/// A command on all the files and variants of the matrix.
fn of_sweep(command: &str, more: &[String], state: &State) -> String {
    let Some(sweep) = &state.sweep else {
        return of_variant(command, more, state);
    };
    let files = Vec::from_iter(sweep.paths.iter().map(|file| file_word(file)));
    line(command, &files, more, &sweep.options)
}

/// `diff` on the two variants that are compared.
fn of_pair(more: &[String], state: &State) -> String {
    /// Both sides' values, if they differ; a side that gives none has `usual`.
    fn both<T: Clone + PartialEq>(a: &[T], b: &[T], usual: T) -> Vec<T> {
        let own = |side: &[T]| side.first().unwrap_or(&usual).clone();
        if a == b {
            a.into()
        } else {
            vec![own(a), own(b)]
        }
    }
    if state.rival.same_ir {
        return of_sweep("diff", &[more, &["--same-ir".into()]].concat(), state);
    }
    let Some(other) = state.variants.get(1 - state.own_side()) else {
        return of_variant("", &[], state);
    };
    let mut pair = [other, state.variant()];
    pair.rotate_left(1 - state.own_side());
    let mut files = Vec::from(pair.map(|variant| file_word(&variant.input.path)));
    files.dedup();
    let [a, b] = pair.map(|variant| variant.as_options());
    let options = Options {
        llvm: both(&a.llvm, &b.llvm, String::new()),
        cpu: both(&a.cpu, &b.cpu, String::new()),
        level: both(&a.level, &b.level, Level::default()),
        options: both(&a.options, &b.options, String::new()),
        ..a
    };
    line("diff", &files, more, &options)
}

/// A command of the batch kind where there is one that prints the same; else the workbench, opened here.
pub fn command_line(view: Command, state: &State) -> String {
    use Command::*;
    let own = |command, more: &[String]| of_variant(command, more, state);
    let flag = |name: &str, on: bool| Vec::from_iter(on.then(|| name.to_owned()));
    let function = named("--function", state.place().function.as_deref());
    let at = match state.key() {
        Key::At(point, function) => Some((point, function)),
        _ => None,
    };
    let here = at
        .as_ref()
        .map(|(point, own)| place(*point, own.as_deref(), state));
    match (view, here) {
        (ShowDoctor, _) => "phiscope doctor".into(),
        (ShowMatrix, _) => of_sweep("triage", &[], state),
        (ShowPasses, _) => of_pair(&[flag("--part", true), function].concat(), state),
        // No other command starts from another variant's IR.
        (command, _) if command == ShowSummary || state.rival.same_ir => {
            let stage = state.stage().filter(|_| !state.variant().is_recorded());
            of_pair(&named("--until", stage), state)
        }
        (ShowFailure, _) => own("triage", &[]),
        (ShowBisect, _) => own("bisect", &[]),
        (ShowNotes, _) => own("compile", &named("-o", Some("/dev/null"))),
        (ShowChart, _) => own("steps", &function),
        (ShowCode, Some(here)) => own("show", &here),
        (ShowCfg, Some(here)) if !function.is_empty() => own("cfg", &here),
        (ShowPhis, Some(here)) => own("phis", &here),
        (ShowCode, None) if state.place().step.is_some() => {
            let keep = state.switches;
            let switches = [
                named("--step", Some("pp")),
                flag("--comments", keep.comments),
                flag("--line-markers", keep.line_markers),
                flag("--defines", keep.defines),
            ];
            own("show", &switches.concat())
        }
        (ShowRun, _) => own("run", &named("--step", state.place().step)),
        (command, _) => {
            let entry = VIEWS[1..].iter().find(|entry| entry.command == command);
            let view = entry.map(|entry| entry.name.to_lowercase());
            let step = named("--step", state.place().step);
            own("", &[function, step, named("--view", view)].concat())
        }
    }
}

/// `text`, and under it a comment that holds `command`. Lines keep their numbers, and code still compiles.
pub fn signed(text: &str, command: &str, view: Command, state: &State) -> String {
    let code = state.document().filter(|_| view == Command::ShowCode);
    let comment = match code.map(|code| (code.source.is_some(), code.listing.language)) {
        Some((true, _) | (_, Language::Assembly(_))) => "//",
        Some((_, Language::Ir)) => ";",
        _ => "#",
    };
    format!("{}\n{comment} {command}\n", text.trim_end_matches('\n'))
}
