//! The name under the cursor: where it is defined, and where it is used.
//!
//! A listing knows both. In source, a local is found in the outline. Anything else is looked up in
//! the preprocessed text, which has the included files and only the live arm of each `#if`, and
//! whose line markers lead back to the file that the user wrote.

use std::ops::Range;
use std::sync::Arc;

use crate::failure::Location;
use crate::frontend::Preprocess;
use crate::listing::{self, SymbolId};
use crate::tui::document::Document;
use crate::tui::keymap::Command;
use crate::tui::overlays::{Choice, Picker};
use crate::tui::source::outline::Role;
use crate::tui::state::store::Key;
use crate::tui::state::{State, problems};
use crate::tui::widgets::pager::{self, Cursor, Lines};
use crate::tui::widgets::words;

const WITH_PLACES: Preprocess = Preprocess {
    comments: false,
    line_markers: true,
    defines: true,
};

pub enum Subject<'a> {
    Symbol(SymbolId),
    Word(&'a str),
}

/// The name that the cursor is on.
pub fn subject(document: &Document, cursor: Cursor) -> Option<Subject<'_>> {
    let (listing, text) = (&document.listing, document.lines().line(cursor.line));
    let byte = cursor.character(text).start;
    match document.source {
        Some(_) => pager::words(text)
            .find(|word| word.contains(&byte))
            .map(|word| Subject::Word(&text[word])),
        None => listing
            .mention_at(cursor.line, byte)
            .map(|mention| Subject::Symbol(mention.symbol)),
    }
}

/// The name that the cursor is on, or else the next one in its line.
fn nearest_subject(document: &Document, cursor: Cursor) -> Option<(Subject<'_>, Cursor)> {
    let text = document.lines().line(cursor.line);
    let later = pager::words(text)
        .filter(|word| word.start > cursor.byte)
        .map(|word| Cursor {
            byte: word.start,
            ..cursor
        });
    [cursor]
        .into_iter()
        .chain(later)
        .find_map(|at| Some((subject(document, at)?, at)))
}

impl Subject<'_> {
    /// The bytes of a line that name it.
    pub fn mentions(&self, document: &Document, line: usize) -> Vec<Range<usize>> {
        let listing = &document.listing;
        let (text, span) = (listing.line(line), listing.line_span(line));
        match self {
            Subject::Word(name) if !text.contains(name) => Vec::new(),
            Subject::Word(name) => pager::words(text)
                .filter(|word| text[word.clone()] == **name)
                .collect(),
            Subject::Symbol(symbol) => {
                let own = listing
                    .mentions_in(span)
                    .iter()
                    .filter(|mention| mention.symbol == *symbol);
                own.map(|own| {
                    (own.span.start - span.start) as usize..(own.span.end - span.start) as usize
                })
                .collect()
            }
        }
    }
}

/// A name of the source that waits for the preprocessor.
struct Lookup {
    name: String,
    field: bool,
    from: (Key, Cursor),
}

#[derive(Default)]
pub struct Names {
    lookup: Option<Lookup>,
}

impl Names {
    /// Goes to a definition or lists uses; false for any other command.
    pub fn command(&mut self, command: Command, state: &mut State) -> bool {
        let wanted = matches!(command, Command::Open | Command::Definition | Command::Uses);
        let Some(document) = state.document().cloned().filter(|_| wanted) else {
            return false;
        };
        match nearest_subject(&document, state.cursor()) {
            None => state.say("there is no name under the cursor"),
            Some((subject, at)) if command == Command::Uses => {
                list_uses(&document, &subject, at, state)
            }
            Some((Subject::Symbol(symbol), at)) => go_to_symbol(&document, symbol, at, state),
            Some((Subject::Word(name), at)) => {
                self.lookup = go_to_word(&document, name, at, state);
                if self.lookup.is_some() {
                    state.say(format!("looking for {name}…"));
                }
            }
        }
        true
    }

    /// Finishes a look-up once the preprocessor has run; true if it did.
    pub fn update(&mut self, state: &mut State) -> bool {
        self.lookup
            .take_if(|lookup| lookup.from != (state.key(), state.cursor()));
        let fetched = self
            .lookup
            .as_ref()
            .and_then(|_| state.store.get(&Key::Preprocessed(WITH_PLACES)));
        let Some((fetched, Lookup { name, field, .. })) =
            fetched.and_then(|fetched| Some((fetched, self.lookup.take()?)))
        else {
            return false;
        };
        state.message = None;
        let mut choices = Vec::new();
        if let Ok(text) = &fetched
            && let Some(source) = &text.source
        {
            let found = source.outline.resolve(text.lines(), &name, None, field);
            choices.extend(found.iter().filter_map(|found| {
                Some((
                    origin(text.lines(), found.at)?,
                    text.lines().line(found.at.line),
                ))
            }));
        }
        match &choices[..] {
            [] => {
                let here = state.document().cloned();
                here.inspect(|document| go_within(document, &name, field, state));
            }
            [(location, _)] => state.go_source(location),
            _ => {
                let choice = |(location, text): (Location, &str)| {
                    Choice::new(text.trim(), problems::short(&location), move |state| {
                        state.go_source(&location)
                    })
                };
                state.show(Picker::new(
                    format!("Definitions of {name}"),
                    choices.into_iter().map(choice).collect(),
                    0,
                ));
            }
        }
        true
    }
}

/// Where a place in preprocessed text came from, by the line marker before it.
fn origin(text: &dyn Lines, at: Cursor) -> Option<Location> {
    let marker = |line: usize| {
        let (number, rest) = text.line(line).strip_prefix("# ")?.split_once(" \"")?;
        Some((
            number.parse::<usize>().ok()? + (at.line - line - 1),
            rest.rsplit_once('"')?.0,
        ))
    };
    let (line, file) = (0..at.line).rev().find_map(marker)?;
    let is_file = file == "<stdin>" || !file.starts_with('<');
    is_file.then(|| Location {
        file: file.into(),
        line: line as u32,
        column: at.byte as u32 + 1,
    })
}

fn go_to_word(
    document: &Arc<Document>,
    name: &str,
    at: Cursor,
    state: &mut State,
) -> Option<Lookup> {
    let before = document.lines().line(at.line)[..document.lines().word(at)?.start].trim_end();
    let field = before.ends_with('.') || before.ends_with("->");
    let found = document
        .source
        .as_ref()?
        .outline
        .resolve(document.lines(), name, Some(at), field);
    match found.first() {
        Some(local) if local.role == Role::Local => state.jump_cursor(local.at),
        _ if matches!(state.key(), Key::Preprocessed(_)) => go_within(document, name, field, state),
        _ => {
            return Some(Lookup {
                name: name.into(),
                field,
                from: (state.key(), state.cursor()),
            });
        }
    }
    None
}

/// Goes to a declaration in the text on the screen.
fn go_within(document: &Document, name: &str, field: bool, state: &mut State) {
    let found = document
        .source
        .iter()
        .flat_map(|source| source.outline.resolve(document.lines(), name, None, field));
    match &found.map(|found| found.at).collect::<Vec<_>>()[..] {
        [] => state.say(format!(
            "{name} is declared in none of these files; it may be built in"
        )),
        [only] => state.jump_cursor(*only),
        several => pick_line(format!("Definitions of {name}"), document, several, state),
    }
}

fn go_to_symbol(document: &Document, symbol: SymbolId, at: Cursor, state: &mut State) {
    let listing = &document.listing;
    let name = listing.name(symbol);
    let is_global = listing[symbol].kind == listing::SymbolKind::Global;
    let function = state
        .trace
        .index()
        .function(name)
        .filter(|_| is_global)
        .map(|function| function.name.clone());
    // A register is defined many times, and the nearest definition before a use is the likeliest.
    let definitions = listing
        .mentions_of(symbol)
        .filter(|mention| mention.role == listing::Role::Definition);
    let nearest = definitions
        .map(|mention| listing.position(mention.span))
        .rfind(|(line, _)| *line < at.line);
    match (nearest.or(listing.definition(symbol)), function) {
        (_, Some(function)) if listing.function_named(name).is_none() => {
            state.remember();
            state.choose_function(Some(function));
        }
        (Some((line, byte)), _) => state.jump_cursor(Cursor { line, byte }),
        (None, _) if listing[symbol].function.is_none() && state.place().function.is_some() => {
            state.say(format!(
                "{name} is defined outside this function; {} shows the whole module",
                Command::WholeModule.key()
            ));
        }
        (None, _) => state.say(format!("nothing here defines {name}")),
    }
}

fn list_uses(document: &Document, subject: &Subject, at: Cursor, state: &mut State) {
    let (listing, lines) = (&document.listing, document.lines());
    let (name, mut uses): (_, Vec<_>) = match subject {
        Subject::Symbol(symbol) => {
            let places = listing
                .uses(*symbol)
                .map(|mention| listing.position(mention.span));
            (
                listing.name(*symbol),
                places.map(|(line, byte)| Cursor { line, byte }).collect(),
            )
        }
        Subject::Word(name) => {
            let declared = document
                .source
                .iter()
                .flat_map(|source| source.outline.resolve(lines, name, Some(at), false));
            let scope = declared
                .filter(|found| found.role == Role::Local)
                .map(|local| local.lines.clone())
                .next();
            let scope = scope.map_or(0..lines.count(), |scope| {
                scope.start..scope.end.min(lines.count())
            });
            let first = |line| {
                Some(Cursor {
                    line,
                    byte: subject.mentions(document, line).first()?.start,
                })
            };
            (*name, scope.filter_map(first).collect())
        }
    };
    uses.dedup_by_key(|place| place.line);
    match uses.is_empty() {
        true => state.say(format!("nothing here uses {name}")),
        false => pick_line(format!("Uses of {name}"), document, &uses, state),
    }
}

fn pick_line(title: String, document: &Document, places: &[Cursor], state: &mut State) {
    let choice = |&place: &Cursor| {
        let text = words::clip(
            &document.lines().line(place.line).trim().replace('\t', " "),
            200,
        );
        Choice::new(text, words::number(place.line + 1), move |state| {
            state.jump_cursor(place)
        })
    };
    let next = places.partition_point(|place| place.line <= state.cursor().line) % places.len();
    state.show(Picker::new(
        title,
        places.iter().map(choice).collect(),
        next,
    ));
}
