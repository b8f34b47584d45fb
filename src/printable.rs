//! Keeps a stranger's text from steering the terminal.

use std::borrow::Cow;

/// `text` with each control character, but line feed and tab, replaced by a visible one.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char = |c: char| c.is_control() && c != '\n' && c != '\t';
    // The first bytes of all of them, looked for with no branch, which is many times as quick.
    let is_suspect =
        |byte: u8| byte < b' ' && byte != b'\n' && byte != b'\t' || byte == 0x7f || byte == 0xc2;
    if text
        .bytes()
        .fold(false, |found, byte| found | is_suspect(byte))
    {
        text.replace(unsafe_char, "\u{fffd}").into()
    } else {
        text.into()
    }
}
