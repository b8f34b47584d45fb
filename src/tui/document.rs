//! A text that a view can show, with all that is worked out from it before it reaches the screen.

use std::sync::Arc;

use super::carry::{self, Prints};
use super::source::colours::Colours;
use super::source::outline::Outline;
use super::theme::{Syntax, Theme};
use super::widgets::line::Marks;
use super::widgets::pager::Lines;
use crate::listing::{Class, Language, Listing, Mention, Role};

pub struct Document {
    /// For source, just its lines.
    pub listing: Arc<Listing>,
    pub source: Option<Source>,
    pub prints: Vec<Prints>,
}

/// What only OpenCL C has.
pub struct Source {
    pub outline: Outline,
    pub colours: Colours,
}

impl Lines for Listing {
    fn count(&self) -> usize {
        self.line_count()
    }

    fn line(&self, index: usize) -> &str {
        Listing::line(self, index)
    }
}

impl Document {
    /// IR, MIR or assembly.
    pub fn of_listing(text: Arc<str>) -> Document {
        let listing = Arc::new(Listing::parse(text));
        Document {
            prints: carry::prints(&listing),
            listing,
            source: None,
        }
    }

    pub fn of_source(text: Arc<str>) -> Document {
        let listing = Arc::new(Listing::parse_as(text, Language::Unknown));
        let source = Source {
            outline: Outline::new(&*listing),
            colours: Colours::new(listing.line_count()),
        };
        Document {
            prints: carry::prints(&listing),
            listing,
            source: Some(source),
        }
    }

    pub fn lines(&self) -> &dyn Lines {
        &*self.listing
    }

    pub fn language(&self) -> &'static str {
        match self.listing.language {
            _ if self.source.is_some() => "OpenCL C",
            Language::Ir => "IR",
            Language::Mir => "MIR",
            Language::Assembly(_) => "assembly",
            Language::Unknown => "text",
        }
    }

    /// Roughly what it takes in memory, reckoning on four mentions for each instruction.
    pub fn bytes(&self) -> usize {
        let listing = &self.listing;
        let mentions = 4 * size_of::<Mention>() * listing.instructions.len();
        let tables = size_of_val(&*listing.instructions)
            + size_of_val(&*listing.symbols)
            + size_of_val(&*listing.blocks);
        let outline = self
            .source
            .as_ref()
            .map_or(0, |source| source.outline.bytes());
        // Vectors that grew by doubling hold half as much again.
        listing.text().len()
            + (mentions + tables + outline) * 3 / 2
            + 2 * size_of_val(&*self.prints)
    }

    /// The colours of a line's syntax.
    pub fn marks(&self, line: usize, theme: &Theme) -> Marks {
        match &self.source {
            Some(source) => {
                let colours = source.colours.of(line).iter();
                colours
                    .map(|(range, syntax)| (range.clone(), theme.syntax(*syntax)))
                    .collect()
            }
            None => listing_marks(&self.listing, line, theme),
        }
    }
}

/// The colours of a line of IR, MIR or assembly.
pub fn listing_marks(listing: &Listing, line: usize, theme: &Theme) -> Marks {
    let start = listing.line_span(line).start as usize;
    let tokens = listing.tokens(line).into_iter().enumerate();
    let marks = tokens.map(|(index, token)| {
        let syntax = match token.class {
            Class::Comment => Syntax::Comment,
            Class::Opcode => Syntax::Opcode,
            Class::Directive => Syntax::Keyword,
            Class::Keyword if index == 0 && listing.instruction_at(line).is_none() => {
                Syntax::Keyword
            }
            Class::Keyword | Class::Attributes | Class::Metadata | Class::Punctuation => {
                Syntax::Aside
            }
            Class::Type => Syntax::Type,
            Class::Number => Syntax::Number,
            Class::String => Syntax::Text,
            Class::Value | Class::Register => Syntax::Value,
            Class::Block => Syntax::Label,
            Class::Global => Syntax::Function,
        };
        let mut style = theme.syntax(syntax);
        if syntax != Syntax::Value && matches!(token.symbol, Some((_, Role::Definition))) {
            style = style.bold();
        }
        (
            token.span.start as usize - start..token.span.end as usize - start,
            style,
        )
    });
    marks.collect()
}
