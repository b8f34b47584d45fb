//! What takes the keyboard for a moment: the help, a list to pick from, a line to type.

mod help;
mod picker;
mod prompt;

use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::buffer::Buffer;

pub use self::help::Help;
pub use self::picker::{Choice, Picker};
pub use self::prompt::Prompt;
use super::state::State;

/// Whether an overlay stays after an event.
#[derive(PartialEq)]
pub enum After {
    Stay,
    Close,
}

pub trait Overlay {
    fn key(&mut self, key: KeyEvent, state: &mut State) -> After;

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) -> After;

    /// Draws over the whole screen, which is all of `buffer`.
    fn draw(&mut self, buffer: &mut Buffer, state: &State);
}
