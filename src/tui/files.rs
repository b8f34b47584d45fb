//! The workbench and the files round it: editing the input, compiling it again when it changes,
//! and saving what is shown.

use std::path::{Path, PathBuf};
use std::process::Command as Process;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::carry;
use super::overlays::Prompt;
use super::state::store::Key;
use super::state::{Request, State};
use crate::input::{Input, Kind};
use crate::output;
use crate::variant::Variant;

/// Reads the input again, for every variant of it, and compiles the one in view.
pub fn recompile(state: &mut State) {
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
    for variant in &mut state.variants {
        if Arc::ptr_eq(variant, &old) {
            *variant = new.clone();
        } else if Arc::ptr_eq(&variant.input, &old.input) {
            *variant = renewed(variant);
        }
    }
    state.open(new);
}

/// Asks for the editor at the cursor's line of the source, or else at the function in view.
pub fn edit(state: &mut State) {
    let input = state.variant().input.clone();
    if !input.on_disk || input.kind == Kind::Bitcode {
        return state.say(format!(
            "{} is not a text file that can be edited",
            input.name()
        ));
    }
    let (file, line) = match state.key() {
        Key::Source(file) => (file, state.cursor().line),
        _ => {
            let source = state
                .store
                .get(&Key::Source(None))
                .and_then(Result::ok)
                .filter(|_| input.kind == Kind::Source);
            let start = source.and_then(|source| {
                carry::start_of_function(&source, state.place().function.as_deref()?)
            });
            (None, start.map_or(0, |start| start.line))
        }
    };
    state.request = Some(Request::Edit(file.unwrap_or(input.path.clone()), line + 1));
}

/// Runs `$VISUAL` or `$EDITOR`, which may hold options, until it ends.
pub fn run_editor(file: &Path, line: usize) -> Result<()> {
    let named = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok());
    let editor = named
        .into_iter()
        .find(|editor| !editor.trim().is_empty())
        .unwrap_or("vi".into());
    let words = shlex::split(&editor).unwrap_or_default();
    let [program, options @ ..] = &words[..] else {
        bail!("cannot read the editor's command: {editor}")
    };
    // An absolute path cannot be taken for an option.
    let status = Process::new(program)
        .args(options)
        .arg(format!("+{line}"))
        .arg(std::path::absolute(file)?)
        .status();
    let status = status.with_context(|| format!("cannot start {program}; set $EDITOR"))?;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}

/// Asks for a file's name, and writes `text` there unless there is such a file already.
pub fn save(text: String, state: &mut State) {
    state.show(new_file(" save as: ", move |path, state| {
        let written = output::write(&path, text.as_bytes());
        state.say(written.map_or_else(
            |error| format!("{error:#}"),
            |()| format!("wrote {}", path.display()),
        ));
    }));
}

/// A path as it is typed at a prompt.
pub fn typed_path(name: &str) -> PathBuf {
    match (name.trim().strip_prefix("~/"), dirs::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(name.trim()),
    }
}

/// A prompt for a path at which there is nothing yet.
pub fn new_file(
    label: &'static str,
    mut accepted: impl FnMut(PathBuf, &mut State) + 'static,
) -> Prompt {
    Prompt::new(label, move |name, state| {
        let path = typed_path(name);
        match path.symlink_metadata() {
            _ if name.trim().is_empty() => {}
            Ok(_) => state.say(format!("{name} exists already; choose another name")),
            Err(_) => accepted(path, state),
        }
    })
}

/// Asks for a new path, and offers a free one that is named after the input and `purpose`.
pub fn ask_for_new(
    label: &'static str,
    purpose: &str,
    ending: &str,
    state: &mut State,
    accepted: impl FnMut(PathBuf, &mut State) + 'static,
) {
    let stem = state.variant().input.path.file_stem().unwrap_or_default();
    let name = format!("{}-{purpose}", stem.to_string_lossy());
    let name = name.trim_start_matches('-');
    let free = (1..)
        .map(|number| match number {
            1 => format!("{name}{ending}"),
            _ => format!("{name}-{number}{ending}"),
        })
        .find(|name| Path::new(name).symlink_metadata().is_err());
    state.show(new_file(label, accepted).with_text(&free.unwrap_or_default()));
}
