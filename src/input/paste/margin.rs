//! What a mail, a CI job or the system's journal puts before every line.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Web pages keep their indentation with no-break spaces, which LLVM does not read. Strings keep theirs.
pub(in crate::input) fn with_plain_spaces(text: &str) -> Cow<'_, str> {
    static SPACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("[^"\n]*")|\u{a0}"#).expect("a fixed pattern"));
    if text.contains('\u{a0}') {
        SPACE.replace_all(text, |found: &regex::Captures| {
            found
                .get(1)
                .map_or(" ", |string| string.as_str())
                .to_owned()
        })
    } else {
        text.into()
    }
}

/// `text` without its margin, if the first line of a program has one and the next lines have the like.
pub(super) fn without(text: &str) -> Option<String> {
    static FIRST: LazyLock<Regex> = LazyLock::new(|| {
        let starts = r"; ModuleID = |source_filename = |target (?:triple|datalayout) = |define [^\n@]*@|(?:[;#] )?\*\*\* IR Dump |# Machine code for |// Options: |(?:__)?kernel void |#(?:include|define|pragma) ";
        Regex::new(&format!(r"(?m)^([^\n]{{0,120}}?)(?:{starts})")).expect("a fixed pattern")
    });
    static VARYING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[ 0-9]*[0-9]").expect("a fixed pattern"));
    let first = FIRST.captures(text)?;
    let margin = first.get(1)?.as_str();
    // A comment or a string quotes code; a margin is a mail's quote mark, or ends in a stamp or a tag.
    let bare = margin.trim();
    let is_stamp = bare.ends_with(['>', ':', ']', '|'])
        || bare.ends_with(|c: char| c.is_ascii_digit() || c == 'Z');
    if !is_stamp || bare.starts_with([';', '/', '*', '#', '"', '{']) {
        return None;
    }
    let kept = margin.trim_end();
    let fixed: Vec<String> = VARYING.split(kept).map(regex::escape).collect();
    let gap = if kept.len() < margin.len() {
        "[ \t]?"
    } else {
        ""
    };
    let like = Regex::new(&format!("(?m)^{}{gap}", fixed.join("[ 0-9]*[0-9]"))).ok()?;
    let next = text[first.get_match().start()..].lines().skip(1).take(2);
    let mut next = next.filter(|line| !line.is_empty()).peekable();
    (next.peek().is_some() && next.all(|line| like.is_match(line)))
        .then(|| with_plain_spaces(&like.replace_all(text, "")).into_owned())
}
