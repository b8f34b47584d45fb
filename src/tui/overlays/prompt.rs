//! A line to type in, over the status row. It tells its owner of every edit, so that a search or
//! a filter shows as it is typed.

use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::buffer::Buffer;
use ratatui::text::Line;
use ratatui::widgets::{Clear, Widget};

use super::{After, Overlay};
use crate::tui::keymap::{self, Command};
use crate::tui::state::State;
use crate::tui::widgets::field::Field;
use crate::tui::widgets::frame;

type Listener = Box<dyn FnMut(&str, &mut State)>;

pub struct Prompt {
    label: &'static str,
    field: Field,
    edited: Listener,
    accepted: Listener,
}

impl Prompt {
    /// `accepted` gets the text on Enter.
    pub fn new(label: &'static str, accepted: impl FnMut(&str, &mut State) + 'static) -> Prompt {
        Prompt {
            label,
            field: Field::default(),
            edited: Box::new(|_, _| {}),
            accepted: Box::new(accepted),
        }
    }

    pub fn with_text(mut self, text: &str) -> Prompt {
        self.field.insert(text);
        self
    }

    /// `edited` gets the text after each edit, and an empty one on Escape.
    pub fn on_edit(self, edited: impl FnMut(&str, &mut State) + 'static) -> Prompt {
        Prompt {
            edited: Box::new(edited),
            ..self
        }
    }
}

impl Overlay for Prompt {
    fn key(&mut self, key: KeyEvent, state: &mut State) -> After {
        match keymap::name(key).as_str() {
            "esc" | "ctrl-c" => {
                (self.edited)("", state);
                return After::Close;
            }
            "enter" => {
                (self.accepted)(self.field.text(), state);
                return After::Close;
            }
            "down" | "ctrl-n" => state.run(Command::Down),
            "up" | "ctrl-p" => state.run(Command::Up),
            _ if self.field.key(key) => (self.edited)(self.field.text(), state),
            _ => {}
        }
        After::Stay
    }

    fn mouse(&mut self, mouse: MouseEvent, _: &mut State) -> After {
        if mouse.kind.is_down() {
            After::Close
        } else {
            After::Stay
        }
    }

    fn draw(&mut self, buffer: &mut Buffer, state: &State) {
        let row = frame::take_bottom(&mut buffer.area.clone(), 1);
        Clear.render(row, buffer);
        let message = state.message.as_deref().unwrap_or_default();
        let aside = Line::styled(format!("{message} "), state.theme.dim);
        let width = row.width.saturating_sub(aside.width() as u16);
        frame::ends(
            row,
            buffer,
            self.field.line(self.label, width, &state.theme),
            aside,
        );
    }
}
