//! Paints one line of code: tabs expanded, control characters made visible, scrolled sideways.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_width::UnicodeWidthChar;

const TAB: usize = 4;

/// Styles for ranges of a line's bytes; later ones are laid over earlier ones.
pub type Marks = Vec<(Range<usize>, Style)>;

/// Whether a terminal would obey `c`, or reorder text for it, rather than show it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Each character's offset, the columns it takes, and what stands for it on the screen.
fn cells(text: &str) -> impl Iterator<Item = (usize, Range<usize>, char)> {
    text.char_indices().scan(0, |column, (at, c)| {
        let (shown, width) = match c {
            '\t' => (' ', TAB - *column % TAB),
            '\0'..' ' => (char::from_u32(0x2400 + c as u32).unwrap_or('?'), 1),
            _ if is_unsafe(c) => (char::REPLACEMENT_CHARACTER, 1),
            _ => (c, c.width().unwrap_or(0)),
        };
        *column += width;
        Some((at, *column - width..*column, shown))
    })
}

/// The column at which the byte at `offset` is drawn.
pub fn column(text: &str, offset: usize) -> usize {
    let before = cells(text).take_while(|(at, ..)| *at < offset);
    before.last().map_or(0, |(_, columns, _)| columns.end)
}

/// The offset of the character drawn at `column`, or of the last one.
pub fn offset(text: &str, column: usize) -> usize {
    let before = cells(text).take_while(|(_, columns, _)| columns.start <= column);
    before.last().map_or(0, |(at, ..)| at)
}

/// Paints `text` from column `left` on into the one row of `area`.
pub fn paint(area: Rect, buffer: &mut Buffer, text: &str, left: usize, marks: &Marks) {
    let right = left + usize::from(area.width);
    let shown: Vec<_> = cells(text)
        .skip_while(|(_, columns, _)| columns.start < left)
        .take_while(|(_, columns, _)| columns.end <= right)
        .filter(|(_, columns, _)| !columns.is_empty())
        .collect();
    let place = |columns: &Range<usize>| (area.x + (columns.start - left) as u16, area.y);
    for (_, columns, c) in &shown {
        buffer[place(columns)].set_char(*c);
    }
    for (range, style) in marks {
        let first = shown.partition_point(|(at, ..)| *at < range.start);
        for (_, columns, _) in shown[first..].iter().take_while(|(at, ..)| *at < range.end) {
            buffer[place(columns)].set_style(*style);
        }
    }
}

/// The last guard: whatever any view drew, nothing that a terminal obeys leaves the buffer.
pub fn disarm(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        if cell.symbol().contains(is_unsafe) {
            cell.set_char(char::REPLACEMENT_CHARACTER);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tabs_controls_and_wide_characters_take_their_columns() {
        let text = "a\tb\x1b[0m漢c";
        let mut buffer = Buffer::empty(Rect::new(0, 0, 10, 1));
        paint(buffer.area, &mut buffer, text, 2, &Vec::new());
        let row: String = buffer.content.iter().map(|cell| cell.symbol()).collect();
        assert_eq!(row, "  b␛[0m漢 c");
        assert_eq!(column(text, text.len() - 1), 11);
        assert_eq!((offset(text, 3), offset(text, 99)), (1, text.len() - 1));
    }
}
