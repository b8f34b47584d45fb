//! The list of the programs that an archive, a dump or a pasted text holds.

use std::sync::Arc;

use super::overlays::Choice;
use super::state::State;
use super::widgets::words;
use crate::input::Input;

/// One for each program that is not open. A program is read only when it is chosen.
pub fn choices(state: &State) -> Vec<Choice> {
    let Some(sweep) = &state.sweep else {
        return Vec::new();
    };
    let choice = |entry: &crate::input::Entry| {
        let (path, options) = (entry.path.clone(), sweep.options.clone());
        let is_open = !state.vacant && state.variant().input.path == path;
        let name = words::clip_middle(&path.to_string_lossy(), 36).to_string();
        Choice::new(
            format!("{name}  {}", entry.about),
            if is_open { "in view" } else { "" },
            move |state| {
                let (path, options) = (path.clone(), options.clone());
                if !is_open {
                    state.open_program(move || {
                        options.viewing().offered(&Arc::new(Input::read(&path)?))
                    });
                }
            },
        )
    };
    sweep.programs.iter().map(choice).collect()
}
