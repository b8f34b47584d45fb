//! Keeps a stranger's text from steering the terminal.

use std::borrow::Cow;

/// `text` with each control character, but line feed and tab, replaced by a visible one.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char = |c: char| c.is_control() && c != '\n' && c != '\t';
    if text.contains(unsafe_char) {
        text.replace(unsafe_char, "\u{fffd}").into()
    } else {
        text.into()
    }
}
