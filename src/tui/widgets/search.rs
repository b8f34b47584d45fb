//! What the user typed after `/`, as something to match.
//!
//! IR is full of characters that mean something in a regular expression, so the text matches as
//! it stands; if it is also a valid expression, it matches as that too. Capitals make case count.

use std::ops::Range;

use regex::{Regex, RegexBuilder};

#[derive(Clone)]
pub struct Search {
    pub text: String,
    regex: Regex,
}

impl Search {
    pub fn new(text: &str) -> Option<Search> {
        let build = |pattern: &str| {
            let mut builder = RegexBuilder::new(pattern);
            builder
                .case_insensitive(!text.contains(char::is_uppercase))
                .build()
                .ok()
        };
        let literal = regex::escape(text);
        let either = build(text).filter(|regex| !regex.is_match(""));
        let either = either.and_then(|_| build(&format!("{literal}|{text}")));
        let regex = either
            .or_else(|| build(&literal))
            .filter(|_| !text.is_empty())?;
        Some(Search {
            text: text.to_owned(),
            regex,
        })
    }

    /// Matches `word` only where it is not part of a longer one.
    pub fn word(word: &str) -> Option<Search> {
        let start = if word.starts_with(char::is_alphanumeric) {
            r"\b"
        } else {
            ""
        };
        let regex = Regex::new(&format!(r"{start}{}\b", regex::escape(word))).ok()?;
        Some(Search {
            text: word.to_owned(),
            regex,
        })
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    pub fn matches<'a>(&'a self, line: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.regex
            .find_iter(line)
            .map(|found| found.range())
            .filter(|range| !range.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(text: &str, line: &'a str) -> Vec<&'a str> {
        Search::new(text)
            .unwrap()
            .matches(line)
            .map(|range| &line[range])
            .collect()
    }

    #[test]
    fn text_matches_as_itself_and_as_an_expression() {
        assert_eq!(
            found("addrspace(5)", "ptr addrspace(5) %p"),
            ["addrspace(5)"]
        );
        assert_eq!(found("s[4:", "s_or_b64 exec, s[4:5]"), ["s[4:"]);
        assert_eq!(found("$exec", "implicit $exec"), ["$exec"]);
        assert_eq!(found("phi|select", "PHI select"), ["PHI", "select"]);
        assert_eq!(found("PHI", "PHI phi"), ["PHI"]);
        assert!(Search::new("").is_none());
    }
}
