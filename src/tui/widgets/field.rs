//! A line of text being typed, with the usual readline keys.

use crossterm::event::KeyEvent;
use ratatui::text::{Line, Span};

use crate::tui::keymap;
use crate::tui::theme::Theme;

#[derive(Default)]
pub struct Field {
    text: String,
    caret: usize,
}

impl Field {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn insert(&mut self, text: &str) {
        let text = text.replace(char::is_control, "");
        self.text.insert_str(self.caret, &text);
        self.caret += text.len();
    }

    /// Edits the text; true if it changed.
    pub fn key(&mut self, key: KeyEvent) -> bool {
        let length = self.text.len();
        let (before, after) = self.text.split_at(self.caret);
        let left = self.caret - before.chars().next_back().map_or(0, char::len_utf8);
        let right = self.caret + after.chars().next().map_or(0, char::len_utf8);
        let word = before.trim_end().rfind(' ').map_or(0, |space| space + 1);
        match keymap::name(key).as_str() {
            "left" => self.caret = left,
            "right" => self.caret = right,
            "home" | "ctrl-a" => self.caret = 0,
            "end" | "ctrl-e" => self.caret = length,
            "backspace" | "ctrl-h" => self.delete(left, self.caret),
            "del" => self.delete(self.caret, right),
            "ctrl-w" => self.delete(word, self.caret),
            "ctrl-u" => self.delete(0, self.caret),
            "space" => self.insert(" "),
            name if name.chars().count() == 1 => self.insert(name),
            _ => {}
        }
        length != self.text.len()
    }

    fn delete(&mut self, from: usize, to: usize) {
        self.text.replace_range(from..to, "");
        self.caret = from;
    }

    /// The label, then as much of the text as leaves the caret within `width`.
    pub fn line<'a>(&'a self, label: &'a str, width: u16, theme: &Theme) -> Line<'a> {
        let (before, after) = self.text.split_at(self.caret);
        let room = usize::from(width).saturating_sub(label.chars().count() + 1);
        let start = before
            .char_indices()
            .rev()
            .nth(room)
            .map_or(0, |(at, c)| at + c.len_utf8());
        let (under, after) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
        Line::from(vec![
            Span::styled(label, theme.accent),
            Span::raw(&before[start..]),
            Span::styled(if under.is_empty() { " " } else { under }, theme.cursor),
            Span::raw(after),
        ])
    }
}
