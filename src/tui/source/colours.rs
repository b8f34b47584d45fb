//! Colours OpenCL C with syntect's grammar for C, a chunk of lines at a time.
//!
//! The grammar would need seconds to get to the end of a large dump. The outline knows what each
//! line starts inside of, so a chunk is parsed on its own after a line that puts the parser in the
//! same state, and only the chunks near the screen are ever parsed.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::outline::Start;
use crate::tui::theme::Syntax;
use crate::tui::widgets::pager::Lines;

const CHUNK: usize = 64;
/// The grammar's expressions backtrack, so they see no more of a line than this many bytes.
const LONGEST: usize = 600;

type Painted = Vec<(Range<usize>, Syntax)>;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

static SCOPES: LazyLock<Vec<(Scope, Option<Syntax>)>> = LazyLock::new(|| {
    let table = [
        ("comment", Some(Syntax::Comment)),
        ("string", Some(Syntax::Text)),
        ("constant", Some(Syntax::Number)),
        ("keyword.operator.word", Some(Syntax::Keyword)),
        ("keyword.operator", None),
        ("keyword", Some(Syntax::Keyword)),
        ("storage.modifier", Some(Syntax::Keyword)),
        ("storage.type", Some(Syntax::Type)),
        ("support.type", Some(Syntax::Type)),
        ("entity.name.function", Some(Syntax::Function)),
        ("entity.name.constant", Some(Syntax::Number)),
        ("entity.name.label", Some(Syntax::Label)),
        ("entity.name", Some(Syntax::Type)),
        ("variable.function", Some(Syntax::Function)),
        ("support.function", Some(Syntax::Function)),
    ];
    let scope = |(name, syntax)| Some((Scope::new(name).ok()?, syntax));
    table.into_iter().filter_map(scope).collect()
});

/// What OpenCL adds to C: qualifiers in the first group, types in the second.
static OPENCL: LazyLock<Regex> = LazyLock::new(|| {
    let qualifiers =
        "(?:__)?(?:kernel|global|local|constant|private|generic|read_only|write_only|read_write)";
    let types = r"(?:u?(?:char|short|int|long)|half|float|double)(?:2|3|4|8|16)?|(?:image\dd\w*|sampler|event)_t";
    Regex::new(&format!(r"(?-u)\b(?:({qualifiers})|({types}))\b")).expect("a valid expression")
});

pub struct Colours(Vec<OnceLock<Vec<Painted>>>);

impl Colours {
    pub fn new(lines: usize) -> Colours {
        Colours(
            (0..lines.div_ceil(CHUNK))
                .map(|_| OnceLock::new())
                .collect(),
        )
    }

    /// The colours of a line; none until its chunk has been painted.
    pub fn of(&self, line: usize) -> &[(Range<usize>, Syntax)] {
        let chunk = self.0.get(line / CHUNK).and_then(OnceLock::get);
        chunk
            .and_then(|chunk| chunk.get(line % CHUNK))
            .map_or(&[], Vec::as_slice)
    }

    /// The chunks still to paint for these lines, and then for the pages after and before them.
    pub fn missing(&self, lines: Range<usize>) -> Vec<usize> {
        let (first, last) = (lines.start / CHUNK, lines.end / CHUNK);
        let chunks = (first..=last + 2).chain((first.saturating_sub(2)..first).rev());
        chunks
            .filter(|chunk| {
                self.0
                    .get(*chunk)
                    .is_some_and(|chunk| chunk.get().is_none())
            })
            .collect()
    }

    pub fn paint(&self, chunk: usize, lines: &dyn Lines, starts: &[Start]) {
        self.0[chunk].get_or_init(|| {
            let range = chunk * CHUNK..lines.count().min((chunk + 1) * CHUNK);
            let mut painter = Painter::new(starts[range.start]);
            let paint = |line| {
                let text = lines.line(line);
                let cut = (0..=text.len().min(LONGEST)).rfind(|at| text.is_char_boundary(*at));
                let painted = painter.line(&text[..cut.unwrap_or(0)]);
                if let Some(next) = starts.get(line + 1).filter(|_| text.len() > LONGEST) {
                    painter = Painter::new(*next);
                }
                painted
            };
            range.map(paint).collect()
        });
    }
}

struct Painter {
    parser: ParseState,
    stack: ScopeStack,
}

impl Painter {
    fn new(start: Start) -> Painter {
        let c = GRAMMARS
            .find_syntax_by_name("C")
            .expect("syntect ships a grammar for C");
        let mut painter = Painter {
            parser: ParseState::new(c),
            stack: ScopeStack::new(),
        };
        let openings = [
            (start.braces, "void f() {"),
            (start.directive, "#define M \\"),
            (start.comment, "/*"),
        ];
        for (_, opening) in openings.into_iter().filter(|(inside, _)| *inside) {
            painter.line(opening);
        }
        painter
    }

    fn line(&mut self, text: &str) -> Painted {
        let line = format!("{text}\n");
        let changes = self.parser.parse_line(&line, &GRAMMARS).unwrap_or_default();
        let mut painted = Painted::new();
        for (range, change) in ScopeRangeIterator::new(&changes, &line) {
            if self.stack.apply(change).is_ok() && !range.is_empty() {
                painted.extend(self.syntax().map(|syntax| (range, syntax)));
            }
        }
        for found in OPENCL.captures_iter(text) {
            let range = found.get_match().range();
            let quoted = |(around, syntax): &(Range<usize>, Syntax)| {
                around.contains(&range.start) && matches!(syntax, Syntax::Comment | Syntax::Text)
            };
            if !painted.iter().any(quoted) {
                painted.push((
                    range,
                    found.get(1).map_or(Syntax::Type, |_| Syntax::Keyword),
                ));
            }
        }
        painted
    }

    /// The innermost scope that has a colour decides.
    fn syntax(&self) -> Option<Syntax> {
        let known = |scope: &Scope| {
            SCOPES
                .iter()
                .find(|(prefix, _)| prefix.is_prefix_of(*scope))
        };
        self.stack.as_slice().iter().rev().find_map(known)?.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::source::outline::Outline;

    #[test]
    fn a_chunk_is_painted_without_those_before_it() {
        let mut lines = vec!["void f(void) {", "/* opened here"];
        lines.resize(CHUNK, "");
        lines.extend(["global */ return (__global float4 *)g(1);", "}"]);
        let colours = Colours::new(lines.len());
        colours.paint(1, &lines, &Outline::new(&lines).starts);
        let syntax = |word: &str| {
            let at = lines[CHUNK].find(word).unwrap();
            colours
                .of(CHUNK)
                .iter()
                .rfind(|(range, _)| range.contains(&at))
                .unwrap()
                .1
        };
        use Syntax::*;
        let words = ["global", "return", "__global", "float4", "g(", "1"];
        assert_eq!(
            words.map(syntax),
            [Comment, Keyword, Keyword, Type, Function, Number]
        );
        assert_eq!(colours.missing(0..1), [0]);
    }
}
