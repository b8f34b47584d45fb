//! The workbench: every step of a compile, a key press away.
//!
//! A key becomes a command (`keymap`), the command changes the `state`, and `panes` and `views` draw
//! what they find there. Whatever takes time is a `job`, so the thread that draws never waits.

mod background;
mod carry;
mod commands;
mod derived;
mod document;
mod events;
mod files;
mod job;
mod keymap;
mod opening;
mod overlays;
mod panes;
mod screen;
mod source;
mod state;
mod terminal;
mod theme;
mod views;
mod widgets;
mod workbench;

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

pub use self::opening::Opening;
pub use self::state::Request;
pub use self::theme::Shade;
pub use self::workbench::Workbench;

/// Runs the workbench on the terminal.
pub fn run(opening: Opening, launch: Option<std::path::PathBuf>) -> Result<()> {
    ensure!(
        io::stdout().is_terminal(),
        "the workbench needs a terminal, and standard output is not one; for a pipe or a file, use `phiscope steps`, `show` or `compile`"
    );
    events::run(opening, launch)
}
