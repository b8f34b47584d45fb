//! Where the names of a C text are declared, found in one pass over its tokens.
//!
//! No types are known, so a declaration is told by its shape: a statement that opens with two or
//! more words, stars aside. That holds whatever macros spell the types, and in a file that does not
//! compile. A `}` in the first column closes everything, which undoes the braces that the two arms
//! of an `#if` may both open.

use std::ops::Range;

use super::lexer::{Within, is_word};
use crate::tui::widgets::pager::{Cursor, Lines};

/// Words that may open a statement and be followed by a name without declaring it.
const NOT_TYPES: [&str; 6] = ["return", "else", "case", "goto", "do", "sizeof"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Function,
    Prototype,
    /// A macro, a type, an enumerator or a variable outside any function.
    Global,
    Field,
    Local,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub at: Cursor,
    length: usize,
    pub role: Role,
    /// The lines of a function, or those in which a local can be named.
    pub lines: Range<usize>,
}

/// What a line starts inside of; enough to start colouring there.
#[derive(Clone, Copy, Default)]
pub struct Start {
    pub comment: bool,
    pub directive: bool,
    pub braces: bool,
}

pub struct Outline {
    declarations: Vec<Declaration>,
    pub starts: Vec<Start>,
}

impl Declaration {
    pub fn name<'a>(&self, lines: &'a dyn Lines) -> &'a str {
        &lines.line(self.at.line)[self.at.byte..][..self.length]
    }
}

impl Outline {
    pub fn new(lines: &dyn Lines) -> Outline {
        let (mut reader, mut within) = (Reader::default(), Within::default());
        let (mut starts, mut tokens) = (Vec::new(), Vec::new());
        for line in 0..lines.count() {
            let Within { comment, directive } = within;
            starts.push(Start {
                comment,
                directive,
                braces: !reader.scopes.is_empty(),
            });
            let text = lines.line(line);
            let in_directive = within.split(text, &mut tokens);
            let mut tokens = tokens.iter().map(|range| Token {
                text: &text[range.clone()],
                at: Cursor {
                    line,
                    byte: range.start,
                },
            });
            if !in_directive {
                tokens.for_each(|token| reader.read(token));
            } else if !directive && tokens.nth(1).is_some_and(|token| token.text == "define") {
                reader.declare(tokens.next(), Role::Global);
            }
        }
        Outline {
            declarations: reader.found,
            starts,
        }
    }

    /// What `name` may mean at `at`: the innermost local, or else everything of that name.
    pub fn resolve(
        &self,
        lines: &dyn Lines,
        name: &str,
        at: Option<Cursor>,
        field: bool,
    ) -> Vec<&Declaration> {
        let named = self
            .declarations
            .iter()
            .filter(|found| found.length == name.len());
        let named: Vec<_> = named.filter(|found| found.name(lines) == name).collect();
        let with = |roles: &[Role]| -> Vec<_> {
            named
                .iter()
                .copied()
                .filter(|found| roles.contains(&found.role))
                .collect()
        };
        let in_scope = |local: &&Declaration| {
            at.is_some_and(|at| local.at <= at && local.lines.contains(&at.line))
        };
        let choices = match field {
            true => vec![with(&[Role::Field])],
            false => vec![
                Vec::from_iter(with(&[Role::Local]).into_iter().rfind(in_scope)),
                with(&[Role::Function, Role::Global]),
                with(&[Role::Prototype, Role::Field]),
            ],
        };
        choices
            .into_iter()
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    }

    pub fn functions(&self) -> impl Iterator<Item = &Declaration> {
        self.declarations
            .iter()
            .filter(|found| found.role == Role::Function)
    }

    pub fn function_at(&self, line: usize) -> Option<&Declaration> {
        self.functions()
            .find(|function| function.lines.contains(&line))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.declarations) + size_of_val(&*self.starts)
    }
}

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    at: Cursor,
}

/// An open brace: what names declared in it are, and the first declaration that ends with it.
struct Scope {
    role: Role,
    enumeration: bool,
    first: usize,
}

#[derive(Default)]
struct Reader<'a> {
    found: Vec<Declaration>,
    scopes: Vec<Scope>,
    parentheses: usize,
    /// How many words in a row open this statement or parameter, and the last of them.
    words: usize,
    last: Option<Token<'a>>,
    /// Past the words: in an expression or an initialiser.
    past: bool,
    /// The depth of parentheses at which this statement declared something.
    declaring: Option<usize>,
    /// `struct`, `union` or `enum`, if this statement has one.
    tag: Option<&'a str>,
    /// Where this statement's declarations start, if they belong to the brace that follows.
    heading: Option<usize>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, token: Token<'a>) {
        match token.text {
            "*" => {}
            "struct" | "union" | "enum" => {
                (self.tag, self.words) = (Some(token.text), self.words + 1)
            }
            word if is_word(word) => {
                self.past |= NOT_TYPES.contains(&word);
                (self.words, self.last) = (self.words + 1, Some(token));
            }
            _ => self.punctuation(token),
        }
    }

    fn punctuation(&mut self, token: Token<'a>) {
        let last = self.last.take();
        let outside = self.scopes.is_empty();
        let enumerator = self.scopes.last().is_some_and(|scope| scope.enumeration);
        let named = !self.past && (self.words >= 2 || enumerator);
        let name = last.filter(|name| named && name.text != "__attribute__");
        let role = match self.scopes.last() {
            _ if self.parentheses > 0 => Role::Local,
            Some(scope) => scope.role,
            None => Role::Global,
        };
        (self.words, self.past) = (0, true);
        match token.text {
            "(" => {
                let opens = outside && self.parentheses == 0 && name.is_some();
                if opens || last.is_some_and(|word| word.text == "for") {
                    (self.heading, self.tag, self.past) = (Some(self.found.len()), None, false);
                    self.declare(name, Role::Prototype);
                }
                self.parentheses += 1;
            }
            "{" => {
                self.declare(name.filter(|_| self.tag.is_some()), Role::Global);
                self.open();
            }
            "}" => {
                self.declare(name, role);
                self.close(token.at);
            }
            "=" | "[" | "," | ")" | ";" => {
                if self.declare(name, role) {
                    self.declaring = Some(self.parentheses);
                }
                self.separator(token, outside, enumerator);
            }
            ":" => self.past = self.parentheses > 0 || self.declaring.is_some(),
            _ => {}
        }
    }

    fn separator(&mut self, token: Token, outside: bool, enumerator: bool) {
        let parameters = outside && self.parentheses == 1 && self.heading.is_some();
        match token.text {
            "," if parameters || enumerator => self.past = false,
            "," if self.declaring == Some(self.parentheses) => (self.words, self.past) = (1, false),
            ")" => {
                self.parentheses = self.parentheses.saturating_sub(1);
                self.declaring = self.declaring.filter(|depth| *depth <= self.parentheses);
                // The words of a declaration go on after an attribute.
                if outside && self.parentheses == 0 && self.heading.is_none() {
                    (self.words, self.past) = (1, false);
                }
            }
            ";" if self.parentheses == 0 => {
                if let Some(first) = self.heading {
                    self.end(first, token.at.line);
                }
                self.restart();
            }
            _ => {}
        }
    }

    fn open(&mut self) {
        let first = self.heading.unwrap_or(self.found.len());
        let tag = self.tag.filter(|_| self.declaring.is_none());
        let role = match tag {
            Some("enum") => Role::Global,
            Some(_) => Role::Field,
            None => Role::Local,
        };
        if let Some(function) = self
            .found
            .get_mut(first)
            .filter(|found| found.role == Role::Prototype)
        {
            function.role = Role::Function;
        }
        self.scopes.push(Scope {
            role,
            enumeration: tag == Some("enum"),
            first,
        });
        self.restart();
    }

    fn close(&mut self, at: Cursor) {
        if at.byte == 0 {
            self.scopes.truncate(1);
        }
        let scope = self.scopes.pop();
        self.restart();
        if let Some(scope) = scope {
            self.end(scope.first, at.line);
            // The name after a structure's brace is a type or a variable.
            self.words = usize::from(scope.role != Role::Local);
        }
    }

    fn restart(&mut self) {
        (self.words, self.past, self.parentheses) = (0, false, 0);
        (self.declaring, self.tag, self.heading) = (None, None, None);
    }

    fn end(&mut self, first: usize, line: usize) {
        for declaration in &mut self.found[first..] {
            declaration.lines.end = declaration.lines.end.min(line + 1);
        }
    }

    fn declare(&mut self, name: Option<Token>, role: Role) -> bool {
        let declaration = |Token { text, at }| Declaration {
            at,
            length: text.len(),
            role,
            lines: at.line..usize::MAX,
        };
        self.found.extend(name.map(declaration));
        name.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "#define SCALE 2 /* int x;
int y; */
typedef enum { RED = 1, BLUE } Colour;
typedef struct Ray { float3 P, D; } Ray;
float twice(float x);
__attribute__((overloadable)) float twice(float x) { return x * SCALE; }
__kernel void k(__global Ray *rays, int n)
{
    float x = twice(n * n), y;
    for (int n = 0; n < 4; n++) {
        float x = rays[n].D.x;
        y = x;
    }
    y = x * n;
}";

    /// The lines, from 1, to which `name` on `line` leads.
    fn resolve(name: &str, line: usize, field: bool) -> Vec<usize> {
        let lines: Vec<_> = SOURCE.lines().collect();
        let at = Cursor {
            line: line - 1,
            byte: 99,
        };
        let outline = Outline::new(&lines);
        let found = outline.resolve(&lines, name, Some(at), field);
        found.iter().map(|found| found.at.line + 1).collect()
    }

    #[test]
    fn names_lead_to_their_declarations() {
        assert_eq!(resolve("SCALE", 6, false), [1]);
        assert_eq!(resolve("BLUE", 9, false), [3]);
        assert_eq!(resolve("Colour", 9, false), [3]);
        assert_eq!(resolve("twice", 9, false), [6]);
        assert_eq!(resolve("k", 7, false), [7]);
        assert_eq!(resolve("D", 11, true), [4]);
        assert_eq!(resolve("rays", 11, false), [7]);
    }

    #[test]
    fn locals_are_scoped() {
        assert_eq!(resolve("x", 6, false), [6]);
        assert_eq!(resolve("x", 12, false), [11]);
        assert_eq!(resolve("x", 14, false), [9]);
        assert_eq!(resolve("y", 12, false), [9]);
        assert_eq!(resolve("n", 11, false), [10]);
        assert_eq!(resolve("n", 14, false), [7]);
        assert!(resolve("y", 6, false).is_empty());
    }
}
