//! Numbers, times and names, written to fit a narrow column.

use std::time::Duration;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `12,345`.
pub fn number(value: usize) -> String {
    indicatif::HumanCount(value as u64).to_string()
}

/// `1 step`, `2 steps`.
pub fn count(value: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        number(value),
        if value == 1 { "" } else { "s" }
    )
}

/// At most four characters: `987`, `1.2k`, `34k`.
pub fn short(value: usize) -> String {
    match value {
        0..1_000 => value.to_string(),
        1_000..9_950 => format!("{:.1}k", value as f64 / 1e3),
        9_950..999_500 => format!("{:.0}k", value as f64 / 1e3),
        _ => format!("{:.1}M", value as f64 / 1e6),
    }
}

/// At most five characters: `80µs`, `1.2ms`, `340ms`, `6.1s`.
pub fn time(time: Duration) -> String {
    match time.as_micros() {
        micros @ 0..1_000 => format!("{micros}µs"),
        micros @ 1_000..9_950 => format!("{:.1}ms", micros as f64 / 1e3),
        9_950..1_000_000 => format!("{}ms", time.as_millis()),
        1_000_000..99_950_000 => format!("{:.1}s", time.as_secs_f64()),
        _ => format!("{}s", time.as_secs()),
    }
}

/// `text` in at most `width` columns, ending in `…` if it was cut.
pub fn clip(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 1;
    let kept = text.chars().take_while(|c| {
        used += c.width().unwrap_or(1);
        used <= width
    });
    kept.chain((width > 0).then_some('…')).collect()
}

/// Like [`clip`], but cuts out the middle: functions often differ only at their ends.
pub fn clip_middle(text: &str, width: usize) -> String {
    let tail = width.saturating_sub(1) * 3 / 5;
    match text.is_ascii() && text.len() > width {
        true => clip(text, width - tail) + &text[text.len() - tail..],
        false => clip(text, width),
    }
}

/// `text` broken into lines of at most `width` columns, at spaces where there are any.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let (mut start, mut used, mut space) = (0, 0, None);
        for (at, c) in paragraph.char_indices() {
            used += c.width().unwrap_or(1);
            if c == ' ' {
                space = Some(at + 1);
            } else if used > width && at > start {
                let end = space.take().unwrap_or(at);
                lines.push(paragraph[start..end].trim_end().to_owned());
                (start, used) = (end, paragraph[end..at + c.len_utf8()].width());
            }
        }
        lines.push(paragraph[start..].to_owned());
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_fits() {
        assert_eq!(
            [999, 1234, 9_960, 999_900].map(short),
            ["999", "1.2k", "10k", "1.0M"]
        );
        assert_eq!(clip("instcombine", 6), "instc…");
        assert_eq!(clip("instcombine", 0), "");
        assert_eq!(clip_middle("kernel_ocl_path_trace", 11), "kern…_trace");
        assert_eq!(
            wrap("one two three\nabcdefghi", 7),
            ["one two", "three", "abcdefg", "hi"]
        );
    }
}
