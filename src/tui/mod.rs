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
mod programs;
mod rebind;
mod recall;
mod screen;
mod source;
mod start;
mod state;
mod terminal;
mod theme;
mod versions;
mod views;
mod watch;
mod widgets;
mod workbench;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};

pub use self::opening::Opening;
pub use self::rebind::key_settings;
pub use self::start::Start;
pub use self::state::Request;
pub use self::theme::Shade;
pub use self::workbench::Workbench;

/// Runs the workbench on the terminal.
pub fn run(opening: Opening, launch: Option<std::path::PathBuf>) -> Result<()> {
    keymap::configure()
        .and_then(|()| Shade::configured())
        .with_context(crate::config::blame)?;
    ensure!(
        io::stdout().is_terminal(),
        "the workbench needs a terminal, and standard output is not one; for a pipe or a file, use `phiscope steps`, `show` or `compile`"
    );
    events::run(opening, launch)
}
