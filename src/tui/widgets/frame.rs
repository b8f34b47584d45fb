//! Boxes, rows and scroll bars, all of which accept an area of any size.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::words;
use crate::tui::keymap::Command;
use crate::tui::theme::Theme;

/// Draws a pane's border, with a title at the top and a note at the bottom; returns its inside.
pub fn pane(
    area: Rect,
    buffer: &mut Buffer,
    title: Line,
    note: &str,
    focused: bool,
    theme: &Theme,
) -> Rect {
    let border = if focused { theme.accent } else { theme.border };
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(border)
        .title(title);
    let inside = block.inner(area);
    block.render(area, buffer);
    self::note(area, buffer, note, theme);
    inside
}

/// Writes on the bottom border of a pane.
pub fn note(pane: Rect, buffer: &mut Buffer, note: &str, theme: &Theme) {
    let row = take_bottom(&mut pane.inner(Margin::new(1, 0)), 1);
    if !note.is_empty() {
        let note = words::clip(note, usize::from(row.width.saturating_sub(2)));
        let note = Span::styled(format!(" {note} "), Style::reset().patch(theme.dim));
        Line::from(note).right_aligned().render(row, buffer);
    }
}

pub fn title(text: &str, focused: bool, theme: &Theme) -> Line<'static> {
    let style = if focused {
        theme.accent
    } else {
        Style::reset()
    };
    Span::styled(format!(" {text} "), style.bold()).into()
}

/// Clears a box of at most this size in the middle of `screen`, dims the rest, and returns the box.
pub fn popup(screen: Rect, buffer: &mut Buffer, width: u16, height: u16) -> Rect {
    let area = screen.centered(Constraint::Max(width), Constraint::Max(height));
    buffer.set_style(buffer.area, Style::new().dim());
    Clear.render(area, buffer);
    area
}

/// Cuts `height` rows off the top of `area`.
pub fn take_top(area: &mut Rect, height: u16) -> Rect {
    let top = Rect {
        height: height.min(area.height),
        ..*area
    };
    area.y += top.height;
    area.height -= top.height;
    top
}

/// Cuts `height` rows off the bottom of `area`.
pub fn take_bottom(area: &mut Rect, height: u16) -> Rect {
    let rest = take_top(area, area.height.saturating_sub(height));
    std::mem::replace(area, rest)
}

/// Cuts `width` columns off the left of `area`.
pub fn take_left(area: &mut Rect, width: u16) -> Rect {
    let left = Rect {
        width: width.min(area.width),
        ..*area
    };
    area.x += left.width;
    area.width -= left.width;
    left
}

/// One row with text at both ends; the left gives way.
pub fn ends(mut area: Rect, buffer: &mut Buffer, left: Line, right: Line) {
    let room = usize::from(area.width).saturating_sub(right.width());
    left.render(take_left(&mut area, room as u16), buffer);
    right.render(area, buffer);
}

/// A line across `area`, with a title in it, joined to the borders at its ends.
pub fn rule(area: Rect, buffer: &mut Buffer, title: Line, theme: &Theme) {
    let dashes = |count| Span::styled("─".repeat(count), theme.border);
    let spans = [dashes(1)].into_iter().chain(title.spans);
    Line::from_iter(spans.chain([dashes(area.width.into())])).render(area, buffer);
    for (x, joint) in [(area.x.wrapping_sub(1), "├"), (area.right(), "┤")] {
        if let Some(cell) = buffer
            .cell_mut((x, area.y))
            .filter(|cell| !area.is_empty() && cell.symbol() == "│")
        {
            cell.set_symbol(joint);
        }
    }
}

/// Cuts a column off the left of `area`, and draws a line down it.
pub fn divide(area: &mut Rect, buffer: &mut Buffer, theme: &Theme) {
    for at in take_left(area, 1).positions() {
        buffer[at].set_symbol("│").set_style(theme.border);
    }
}

/// A sentence in the middle of an area that has nothing else to show.
pub fn notice(mut area: Rect, buffer: &mut Buffer, text: &str, style: Style) {
    let lines = words::wrap(text, usize::from(area.width.saturating_sub(4)).min(76));
    let spare = usize::from(area.height).saturating_sub(lines.len());
    take_top(&mut area, spare as u16 / 3);
    for (line, row) in lines.into_iter().zip(area.rows()) {
        Line::styled(line, style).centered().render(row, buffer);
    }
}

/// As many of the hints, each a key and what it does, as fit in `width`.
pub fn hints<'a>(hints: &[(Command, &'a str)], width: usize, theme: &Theme) -> Line<'a> {
    let mut line = Line::default();
    for &(command, what) in hints {
        let key = Span::styled(format!(" {} ", command.key().replace(' ', "")), theme.key);
        if line.width() + key.width() + what.len() + 1 > width {
            break;
        }
        line.extend([key, Span::styled(what, theme.dim), Span::raw(" ")]);
    }
    line
}

/// Marks on the border to the right of `area` which part of `length` rows it shows.
pub fn scroll_bar(area: Rect, buffer: &mut Buffer, top: usize, length: usize) {
    let height = usize::from(area.height);
    if height == 0 || length <= height {
        return;
    }
    let thumb = (height * height / length).max(1);
    let start = ((height - thumb) * top.min(length - height)).div_ceil(length - height);
    for y in start..start + thumb {
        let cell = buffer.cell_mut((area.right(), area.y + y as u16));
        if let Some(cell) = cell.filter(|cell| cell.symbol() == "│") {
            cell.set_symbol("┃");
        }
    }
}
