//! A page to read: labelled paragraphs and excerpts of code, some of which lead somewhere.

use std::ops::Range;
use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::reader::Reader;
use crate::failure::Location;
use crate::listing::Listing;
use crate::trace::StepId;
use crate::tui::document::listing_marks;
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::widgets::line::Marks;
use crate::tui::widgets::pager::{Cursor, Lines};
use crate::tui::widgets::{frame, words};

/// Where Enter leads from a row.
#[derive(Clone, PartialEq)]
pub enum Link {
    Problem(usize),
    /// A step, and the view to show it in.
    Step(StepId, Command),
    Source(Location),
    /// A line of the code that went into the failing step, and the view to show it in.
    WentIn(usize, Command),
    /// To the clipboard.
    Copy(String),
}

impl Link {
    pub fn follow(self, state: &mut State) {
        match self {
            Link::Problem(number) if number < state.problems.len() => state.go_problem(number),
            Link::Problem(_) => {}
            Link::Step(step, view) => {
                state.go_own(step);
                state.reveal(view);
            }
            Link::Source(location) => {
                state.go_source(&location);
                state.reveal(Command::ShowCode);
            }
            Link::WentIn(line, view) => {
                state.go_before_failure(line);
                state.reveal(view);
            }
            Link::Copy(text) => state.copy(&text),
        }
    }
}

#[derive(Default)]
struct Row {
    text: String,
    marks: Marks,
    link: Option<Link>,
    /// The line of the page's listing that it is, whose colours are worked out when it is drawn.
    code: Option<usize>,
}

#[derive(Default)]
struct Rows(Vec<Row>);

impl Lines for Rows {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn line(&self, index: usize) -> &str {
        self.0.get(index).map_or("", |row| &row.text)
    }
}

#[derive(Default)]
pub struct Page {
    rows: Rows,
    listing: Arc<Listing>,
    width: usize,
    label: Style,
    heading: Style,
    reader: Reader,
    cursor: Cursor,
}

impl Page {
    /// Empties it, to be written anew for `area`. The cursor stays.
    pub fn clear(&mut self, area: Rect, state: &State) {
        self.rows.0.clear();
        self.width = area.width.saturating_sub(2).into();
        (self.label, self.heading) = (state.theme.dim, state.theme.accent.bold());
    }

    /// Adds `text` after `label`, wrapped so that it stays to the right of it.
    pub fn add(&mut self, label: &str, text: &str, style: Style, link: Option<Link>) {
        let indent = label.chars().count();
        let lines = words::wrap(text, self.width.saturating_sub(indent).max(20));
        for (at, line) in lines.into_iter().enumerate() {
            let text = format!("{:indent$}{line}", if at == 0 { label } else { "" });
            self.rows.0.push(Row {
                marks: vec![(0..text.len(), style)],
                text,
                link: link.clone(),
                code: None,
            });
        }
    }

    /// Like [`Page::add`], under a dim name of at most twelve letters.
    pub fn fact(&mut self, name: &str, text: &str, style: Style, link: Option<Link>) {
        let (first, label) = (self.rows.0.len(), format!("  {name:13}"));
        self.add(&label, text, style, link);
        if let Some(row) = self.rows.0.get_mut(first) {
            row.marks = vec![
                (0..label.len(), self.label),
                (label.len()..row.text.len(), style),
            ];
        }
    }

    pub fn gap(&mut self) {
        if !self.rows.0.is_empty() {
            self.rows.0.push(Row::default());
        }
    }

    pub fn section(&mut self, title: &str) {
        self.gap();
        self.add("", title, self.heading, None);
    }

    /// Adds these lines of `listing`; a page has one listing.
    pub fn code(
        &mut self,
        listing: &Arc<Listing>,
        lines: Range<usize>,
        mut each: impl FnMut(usize) -> (Style, Option<Link>),
    ) {
        self.listing = listing.clone();
        self.rows.0.extend(lines.map(|line| {
            let (text, (style, link)) = (listing.line(line).to_owned(), each(line));
            Row {
                marks: vec![(0..text.len(), style)],
                text,
                link,
                code: Some(line),
            }
        }));
    }

    /// None while it is empty.
    pub fn text(&self) -> Option<String> {
        let lines = self.rows.0.iter().map(|row| format!("{}\n", row.text));
        Some(lines.collect()).filter(|text: &String| !text.is_empty())
    }

    /// Puts the cursor on the first row that leads somewhere.
    pub fn start_at_link(&mut self) {
        let line = self.rows.0.iter().position(|row| row.link.is_some());
        self.cursor = Cursor::start_of(line.unwrap_or(0), &self.rows);
    }

    fn link(&self, line: usize) -> Option<&Link> {
        self.rows.0.get(line)?.link.as_ref()
    }

    /// The first row of the next or the last paragraph that leads somewhere, going round at the ends.
    fn next_link(&self, forward: bool) -> Option<usize> {
        let (count, here) = (self.rows.count(), self.cursor.line);
        let starts = |&line: &usize| match line.checked_sub(1) {
            _ if self.link(line).is_none() => false,
            Some(above) if self.rows.0[line].code.is_some() => self.rows.0[above].code.is_none(),
            above => above.is_none_or(|above| self.link(above) != self.link(line)),
        };
        let mut round = (1..count).map(|by| (here + by) % count);
        match forward {
            true => round.find(starts),
            false => round.rfind(starts),
        }
    }

    pub fn command(&mut self, command: Command, state: &mut State) -> bool {
        match command {
            Command::Open => {
                if let Some(link) = self.link(self.cursor.line) {
                    link.clone().follow(state);
                }
            }
            Command::NextPane | Command::PreviousPane => {
                if let Some(line) = self.next_link(command == Command::NextPane) {
                    self.cursor = Cursor::start_of(line, &self.rows);
                }
            }
            Command::CopyLine => state.copy(self.rows.line(self.cursor.line).trim()),
            _ => match self.reader.command(command, self.cursor, &self.rows, state) {
                Some(cursor) => self.cursor = cursor,
                None => return false,
            },
        }
        true
    }

    /// A second click on a row follows it.
    pub fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        let (pager, before) = (&mut self.reader.pager, self.cursor.line);
        let x = pager.window.area.x + 1;
        self.cursor = pager.mouse(mouse, x, self.cursor, &self.rows);
        if mouse.kind.is_down() && pager.window.contains(mouse) && self.cursor.line == before {
            self.command(Command::Open, state);
        }
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        let (theme, count) = (&state.theme, self.rows.count());
        self.cursor.line = self.cursor.line.min(count.saturating_sub(1));
        let pager = &mut self.reader.pager;
        pager.follow(area, self.width as u16, self.cursor, &self.rows);
        for (line, area) in pager.window.rows(count) {
            let row = &self.rows.0[line];
            let cursor = (line == self.cursor.line).then_some(self.cursor);
            if cursor.is_some() {
                buffer.set_style(area, theme.cursor_line);
            }
            let starts = line == 0 || self.link(line - 1) != self.link(line);
            if row.link.is_some() && row.code.is_none() && starts {
                Line::styled("›", theme.accent).render(area, buffer);
            }
            let mut marks = row
                .code
                .map_or_else(Marks::new, |line| listing_marks(&self.listing, line, theme));
            marks.extend(row.marks.iter().cloned());
            let inside = area.inner(Margin::new(1, 0));
            self.reader
                .paint(inside, buffer, &row.text, marks, cursor, state);
        }
        frame::scroll_bar(area, buffer, self.reader.pager.window.top, count);
    }
}
