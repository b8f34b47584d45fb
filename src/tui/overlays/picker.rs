//! A list that narrows as one types, and does what the chosen row stands for. The palette, the
//! variants and the uses of a name are all this.

use crossterm::event::{KeyEvent, MouseEvent};
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::buffer::Buffer;
use ratatui::layout::Margin;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{After, Overlay};
use crate::tui::keymap::{self, Command};
use crate::tui::state::State;
use crate::tui::widgets::field::Field;
use crate::tui::widgets::list::Window;
use crate::tui::widgets::{frame, words};

type Action = Box<dyn Fn(&mut State)>;

pub struct Choice {
    text: String,
    /// Shown at the right, and not matched.
    note: String,
    action: Action,
}

impl Choice {
    pub fn new(
        text: impl Into<String>,
        note: impl Into<String>,
        action: impl Fn(&mut State) + 'static,
    ) -> Choice {
        Choice {
            text: text.into(),
            note: note.into(),
            action: Box::new(action),
        }
    }

    pub fn make(&self, state: &mut State) {
        (self.action)(state);
    }
}

pub struct Picker {
    title: String,
    choices: Vec<Choice>,
    /// A choice made of the typed text itself, which then stands alone.
    literal: fn(&str) -> Option<Choice>,
    typed: Option<Choice>,
    field: Field,
    matcher: Matcher,
    /// The choices that match, best first, and the chosen one among these.
    shown: Vec<usize>,
    row: usize,
    window: Window,
}

impl Picker {
    pub fn new(title: impl Into<String>, choices: Vec<Choice>, chosen: usize) -> Picker {
        Picker {
            title: title.into(),
            shown: (0..choices.len()).collect(),
            choices,
            literal: |_| None,
            typed: None,
            field: Field::default(),
            matcher: Matcher::new(Config::DEFAULT),
            row: chosen,
            window: Window::default(),
        }
    }

    pub fn with_literal(self, literal: fn(&str) -> Option<Choice>) -> Picker {
        Picker { literal, ..self }
    }

    fn pattern(&self) -> Pattern {
        Pattern::parse(self.field.text(), CaseMatching::Smart, Normalization::Smart)
    }

    fn narrow(&mut self) {
        let (pattern, mut characters) = (self.pattern(), Vec::new());
        let score = |(index, choice): (usize, &Choice)| {
            let text = Utf32Str::new(&choice.text, &mut characters);
            Some((
                std::cmp::Reverse(pattern.score(text, &mut self.matcher)?),
                index,
            ))
        };
        let mut scored: Vec<_> = self.choices.iter().enumerate().filter_map(score).collect();
        scored.sort_unstable();
        self.typed = (self.literal)(self.field.text());
        self.shown = match self.typed {
            Some(_) => vec![0],
            None => scored.into_iter().map(|(_, index)| index).collect(),
        };
        self.row = 0;
    }

    fn accept(&self, state: &mut State) -> After {
        if let Some(&index) = self.shown.get(self.row) {
            self.typed
                .as_ref()
                .unwrap_or_else(|| &self.choices[index])
                .make(state);
        }
        After::Close
    }
}

impl Overlay for Picker {
    fn key(&mut self, key: KeyEvent, state: &mut State) -> After {
        let motion = match keymap::name(key).as_str() {
            "esc" | "ctrl-c" => return After::Close,
            "enter" => return self.accept(state),
            "down" | "tab" | "ctrl-n" => Command::Down,
            "up" | "shift-tab" | "ctrl-p" => Command::Up,
            "pgdn" => Command::PageDown,
            "pgup" => Command::PageUp,
            _ => {
                if self.field.key(key) {
                    self.narrow();
                }
                return After::Stay;
            }
        };
        self.row = self
            .window
            .motion(motion, self.row, self.shown.len())
            .unwrap_or(0);
        After::Stay
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) -> After {
        if let Some(row) = self.window.mouse(mouse, self.shown.len()) {
            self.row = row;
            return self.accept(state);
        }
        let outside = mouse.kind.is_down() && !self.window.contains(mouse);
        if outside { After::Close } else { After::Stay }
    }

    fn draw(&mut self, buffer: &mut Buffer, state: &State) {
        let theme = &state.theme;
        let widest = self
            .choices
            .iter()
            .map(|choice| choice.text.len() + choice.note.len())
            .max();
        let width = (widest.unwrap_or(0) + 8).clamp(60, 130) as u16;
        let height = self.choices.len().clamp(1, 22) as u16 + 4;
        let area = frame::popup(buffer.area.inner(Margin::new(2, 2)), buffer, width, height);
        let title = frame::title(&self.title, true, theme);
        let note = format!("{} of {}", self.shown.len(), self.choices.len());
        let mut inside = frame::pane(area, buffer, title, &note, true, theme);
        let typing = frame::take_top(&mut inside, 1);
        self.field
            .line(" › ", typing.width, theme)
            .render(typing, buffer);
        frame::rule(
            frame::take_top(&mut inside, 1),
            buffer,
            Line::default(),
            theme,
        );

        let (pattern, mut characters) = (self.pattern(), Vec::new());
        self.window.follow(inside, self.row, self.shown.len());
        let row = |row: usize, width: usize| {
            let choice = self
                .typed
                .as_ref()
                .unwrap_or_else(|| &self.choices[self.shown[row]]);
            let note = words::clip(&choice.note, width / 2);
            let text = words::clip(&choice.text, width.saturating_sub(note.len() + 1));
            let mut matched = Vec::new();
            pattern.indices(
                Utf32Str::new(&text, &mut characters),
                &mut self.matcher,
                &mut matched,
            );
            let span = |(c, at): (char, u32)| match matched.contains(&at) {
                true => Span::styled(c.to_string(), theme.key),
                false => Span::raw(c.to_string()),
            };
            (
                text.chars().zip(0..).map(span).collect(),
                Span::styled(note, theme.dim).into(),
            )
        };
        self.window
            .draw(buffer, self.shown.len(), Some(self.row), true, theme, row);
    }
}
