//! OpenCL C as tokens. Any text has some: source with errors is reduced too.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Token {
    /// A whole directive is one token.
    pub text: Arc<str>,
    /// It is on the line that the failure points at.
    pub suspect: bool,
}

const TOKEN: &str = r#"(?mx)
    //(?:\\\n|.)* | /\*(?s:.*?)\*/
  | ^[\ \t]*\#(?:\\\n|"(?:\\.|[^"\\\n])*"|//.*|/\*(?s:.*?)\*/|.)*
  | [LuU]?(?:"(?:\\(?s:.)|[^"\\\n])*" | '(?:\\.|[^'\\\n])*')
  | \.?[0-9](?:[eEpP][-+]|[0-9A-Za-z_.])*
  | [0-9A-Za-z_$[^\x00-\x7f]]+
  | \.\.\. | <<= | >>= | -> | \+\+ | -- | << | >> | && | \|\| | :: | [-+*/%&|^<>=!]=
  | \\\n | [^\ \t\n\r\x0b\x0c]
"#;

/// Comments are left out.
pub fn lex(text: &str) -> Vec<Token> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(TOKEN).expect("a fixed pattern"));
    PATTERN
        .find_iter(text)
        .map(|found| found.as_str())
        .filter(|text| !text.starts_with("//") && !text.starts_with("/*") && *text != "\\\n")
        .map(|text| Token {
            text: text.trim().into(),
            suspect: false,
        })
        .collect()
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    pub fn is_word(&self) -> bool {
        self.text
            .starts_with(|first: char| first.is_alphabetic() || matches!(first, '_' | '$'))
    }

    pub fn is_directive(&self) -> bool {
        self.text.starts_with('#')
    }

    pub fn opens(&self) -> bool {
        matches!(self.text.as_bytes(), [b'(' | b'[' | b'{'])
    }

    pub fn closes(&self) -> bool {
        matches!(self.text.as_bytes(), [b')' | b']' | b'}'])
    }
}

/// For each bracket the place of the other one, and for any other token its own.
pub fn partners(tokens: &[Token]) -> Vec<usize> {
    let mut partners: Vec<usize> = (0..tokens.len()).collect();
    let mut open = Vec::new();
    for (place, token) in tokens.iter().enumerate() {
        if token.opens() {
            open.push(place);
        } else if token.closes()
            && let Some(start) = open.pop()
        {
            partners.swap(start, place);
        }
    }
    partners
}

/// How deep the brackets that are closed again lie in each other.
pub fn depth(tokens: &[Token]) -> usize {
    let depths = partners(tokens)
        .into_iter()
        .enumerate()
        .scan(0, |depth, (place, other)| {
            *depth = *depth + usize::from(other > place) - usize::from(other < place);
            Some(*depth)
        });
    depths.max().unwrap_or(0)
}

/// The places in `span` that are in no brackets inside it. An opening bracket stands for its group.
pub fn outermost(partners: &[usize], span: Range<usize>) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(span.start), |&place| {
        Some(place.max(*partners.get(place)?) + 1)
    })
    .take_while(move |&place| place < span.end)
}

/// What the preprocessor printed, less its line markers and the headers that clang includes by
/// itself, since it will again.
pub fn without_markers(printed: &str) -> String {
    let (mut depth, mut built_in) = (0_u32, false);
    let mut text = String::new();
    for line in printed.lines() {
        let marker = line
            .strip_prefix("# ")
            .filter(|rest| rest.starts_with(|first: char| first.is_ascii_digit()));
        match marker.and_then(|marker| marker.rsplit_once('"')) {
            Some((file, flags)) if flags.starts_with(" 1") => {
                built_in |= depth == 0 && file.ends_with("\"<built-in>");
                depth += 1;
            }
            Some((_, flags)) if flags.starts_with(" 2") => {
                depth = depth.saturating_sub(1);
                built_in &= depth > 0;
            }
            None if !built_in => text.extend([line, "\n"]),
            _ => {}
        }
    }
    text
}
