//! What a `getelementptr` adds to its pointer, in bytes.
//!
//! Recent LLVMs rewrite `getelementptr %struct.S, ptr %p, i64 0, i32 2` as an offset on `i8`, and
//! drop leading zeros. Working out the bytes lets such a change be told from a change of address.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::declarations::tokens_of_declaration;
use super::scope::Scope;
use crate::listing::{Definition, Listing, SymbolId, Token};

/// Types nested deeper than this are left unmeasured.
const MAX_DEPTH: usize = 32;

/// A module's `target datalayout`.
pub struct DataLayout<'a> {
    /// For `p3:32:32`, `v96:128` and the like: the numbers after the name, in bytes.
    entries: FxHashMap<&'a str, Vec<u64>>,
}

impl<'a> DataLayout<'a> {
    pub fn of(listing: &'a Listing) -> Option<Self> {
        let head = listing
            .functions
            .first()
            .map_or(0, |function| function.lines.start);
        let line =
            (0..head).find_map(|line| listing.line(line).strip_prefix("target datalayout"))?;
        let entries = line.split('"').nth(1)?.split('-').filter_map(|entry| {
            let (name, numbers) = entry.split_once(':')?;
            let bytes = numbers
                .split(':')
                .map_while(|bits| Some(bits.parse::<u64>().ok()? / 8));
            Some((if name == "p0" { "p" } else { name }, bytes.collect()))
        });
        Some(Self {
            entries: entries.collect(),
        })
    }

    fn get(&self, name: &str, at: usize) -> Option<u64> {
        self.entries.get(name)?.get(at).copied()
    }
}

struct Layout {
    /// The distance between two of them in an array.
    size: u64,
    align: u64,
    members: Members,
}

enum Members {
    None,
    Elements(Rc<Layout>),
    Fields(Vec<(u64, Rc<Layout>)>),
}

/// The layouts of the named types met so far.
#[derive(Default)]
pub struct Layouts(FxHashMap<SymbolId, Option<Rc<Layout>>>);

/// A constant, and a factor for each index that is not one.
pub struct Offset {
    pub constant: i64,
    pub factors: Vec<u64>,
}

impl Layouts {
    /// Of the type that `tokens` start with.
    pub fn alignment(&mut self, scope: &Scope, tokens: &[Token]) -> Option<u64> {
        let mut parser = Parser {
            scope,
            named: self,
            tokens,
        };
        Some(parser.layout(0)?.align)
    }
    /// `tokens` start with the type that is indexed; an index is `None` if it is not a constant.
    pub fn offset(
        &mut self,
        scope: &Scope,
        tokens: &[Token],
        indices: &[Option<i64>],
    ) -> Option<Offset> {
        let mut parser = Parser {
            scope,
            named: self,
            tokens,
        };
        let mut within = Rc::new(Layout {
            size: 0,
            align: 1,
            members: Members::Elements(parser.layout(0)?),
        });
        let mut offset = Offset {
            constant: 0,
            factors: Vec::new(),
        };
        for &index in indices {
            let (bytes, member) = match (&within.members, index) {
                (Members::Elements(element), Some(n)) => {
                    (n.wrapping_mul(element.size as i64), element)
                }
                (Members::Elements(element), None) => {
                    offset.factors.push(element.size);
                    (0, element)
                }
                (Members::Fields(fields), Some(n)) => {
                    let (start, field) = fields.get(usize::try_from(n).ok()?)?;
                    (*start as i64, field)
                }
                _ => return None,
            };
            offset.constant = offset.constant.wrapping_add(bytes);
            within = member.clone();
        }
        Some(offset)
    }
}

struct Parser<'a> {
    scope: &'a Scope<'a>,
    named: &'a mut Layouts,
    tokens: &'a [Token],
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens
            .first()
            .map_or("", |token| self.scope.listing.str(token.span))
    }

    fn next(&mut self) -> &'a str {
        let text = self.peek();
        self.tokens = self.tokens.get(1..).unwrap_or_default();
        text
    }

    fn address_space(&mut self) -> &'a str {
        if self.peek() != "addrspace" {
            return "0";
        }
        [self.next(), self.next(), self.next(), self.next()][2]
    }

    fn layout(&mut self, depth: usize) -> Option<Rc<Layout>> {
        let mut layout = if depth < MAX_DEPTH {
            self.pointee(depth + 1)
        } else {
            return None;
        };
        while matches!(self.peek(), "*" | "addrspace") {
            let space = self.address_space();
            self.next();
            layout = self.pointer(space);
        }
        layout
    }

    fn pointer(&self, space: &str) -> Option<Rc<Layout>> {
        let data = self.scope.data_layout.as_ref()?;
        let number = |at| (data.get(&format!("p{space}"), at).or(data.get("p", at))).unwrap_or(8);
        sized(number(0), number(1), Members::None)
    }

    /// A scalar or vector, which is aligned to its size unless the data layout says otherwise.
    fn plain(&self, letter: char, bits: u64, members: Members) -> Option<Rc<Layout>> {
        let bytes = bits.div_ceil(8);
        let data = self.scope.data_layout.as_ref();
        let align = match data.and_then(|data| data.get(&format!("{letter}{bits}"), 0)) {
            Some(align) => align,
            None if letter == 'i' && bits == 64 && data.is_some() => 4,
            None if letter == 'i' && bits > 64 => return None,
            None => bytes.checked_next_power_of_two()?,
        };
        sized(bytes, align, members)
    }

    fn pointee(&mut self, depth: usize) -> Option<Rc<Layout>> {
        let symbol = self.tokens.first()?.symbol;
        match self.next() {
            "i8" => sized(1, 1, Members::None),
            "half" | "bfloat" => self.plain('f', 16, Members::None),
            "float" => self.plain('f', 32, Members::None),
            "double" => self.plain('f', 64, Members::None),
            "ptr" => {
                let space = self.address_space();
                self.pointer(space)
            }
            "{" => self.fields(depth, false),
            "<" if self.peek() == "{" => {
                self.next();
                let packed = self.fields(depth, true);
                self.next();
                packed
            }
            opener @ ("[" | "<") => {
                let count: u64 = [self.next(), self.next()][0].parse().ok()?;
                let is_bit = self.peek() == "i1";
                let element = self.layout(depth)?;
                self.next();
                let (size, align) = (count.checked_mul(element.size)?, element.align);
                match opener {
                    "[" => sized(size, align, Members::Elements(element)),
                    _ if is_bit => None,
                    _ => self.plain('v', size.checked_mul(8)?, Members::Elements(element)),
                }
            }
            word => match symbol {
                Some((symbol, _)) => self.named(symbol, depth),
                None => self.plain('i', word.strip_prefix('i')?.parse().ok()?, Members::None),
            },
        }
    }

    fn fields(&mut self, depth: usize, packed: bool) -> Option<Rc<Layout>> {
        self.scope.data_layout.as_ref()?;
        let (mut size, mut align, mut fields) = (0u64, 1, Vec::new());
        while self.peek() != "}" {
            let field = self.layout(depth)?;
            let own = if packed { 1 } else { field.align };
            let start = size.checked_next_multiple_of(own)?;
            (size, align) = (start.checked_add(field.size)?, align.max(own));
            fields.push((start, field));
            if self.peek() == "," {
                self.next();
            }
        }
        self.next();
        sized(size, align, Members::Fields(fields))
    }

    fn named(&mut self, symbol: SymbolId, depth: usize) -> Option<Rc<Layout>> {
        if let Some(known) = self.named.0.get(&symbol) {
            return known.clone();
        }
        let Some(Definition::Line(line)) = self.scope.listing[symbol].definition else {
            return None;
        };
        // A type may point to itself.
        self.named.0.insert(symbol, None);
        let tokens = tokens_of_declaration(self.scope.listing, line as usize);
        let mut parser = Parser {
            scope: self.scope,
            named: self.named,
            // `%name = type`
            tokens: tokens.get(3..)?,
        };
        let layout = parser.layout(depth);
        self.named.0.insert(symbol, layout.clone());
        layout
    }
}

fn sized(bytes: u64, align: u64, members: Members) -> Option<Rc<Layout>> {
    Some(Rc::new(Layout {
        size: bytes.checked_next_multiple_of(align)?,
        align,
        members,
    }))
}
