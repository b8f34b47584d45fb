//! Compares two listings part by part: the module's own lines, each global variable, each function.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::body::Body;
use super::class::{Class, Classes};
use super::globals::{Global, Globals};
use super::key::{self, Key};
use super::read::{self, Scope};
use super::rows::{self, interleave};
use super::{Row, Section, Subject};
use crate::listing::{Class as Lexeme, Language, Listing};

pub fn compare(listings: [&Listing; 2]) -> Vec<Section> {
    let globals = Globals::pair(listings);
    let scopes = Scope::pair(listings, globals.renamed.each_ref());
    let order = interleave(
        &globals.pairs,
        globals.lists[0].len() as u32,
        globals.lists[1].len() as u32,
    );
    let section = |indices: &[Option<u32>; 2]| {
        of_global(
            &scopes,
            [0, 1].map(|side| Some(&globals.lists[side][indices[side]? as usize])),
        )
    };
    let (module, mut sections) = rayon::join(
        || of_module(&scopes, &globals),
        || Vec::from_par_iter(order.par_iter().with_max_len(1).map(section)),
    );
    if !module.is_empty() {
        let module = Section {
            subject: Subject::Module,
            names: [None, None],
            functions: [None, None],
            rows: module,
        };
        sections.insert(0, module);
    }
    sections
}

/// The rows of whatever `read` finds on each side.
fn rows_of(scopes: &[Scope; 2], read: impl Fn(usize) -> Option<Body> + Sync) -> Vec<Row> {
    let listings = scopes.each_ref().map(|scope| scope.listing);
    match rayon::join(|| read(0), || read(1)) {
        (Some(a), Some(b)) => rows::compare(listings, [&a, &b]),
        (Some(a), None) => rows::one_sided(listings[0], &a, 0),
        (None, Some(b)) => rows::one_sided(listings[1], &b, 1),
        (None, None) => Vec::new(),
    }
}

fn of_global(scopes: &[Scope; 2], globals: [Option<&Global>; 2]) -> Section {
    let mut rows = rows_of(scopes, |side| {
        globals[side].map(|global| match global.function {
            Some((code, header)) => read::function(&scopes[side], code, header),
            None => read::declaration(&scopes[side], global.lines.clone()),
        })
    });
    let functions = globals.map(|global| Some(global?.function?.0));
    let subject = if functions == [None; 2] {
        Subject::Variable
    } else {
        Subject::Function
    };
    let is_unused =
        |side: usize| globals[side].is_some_and(|it| is_unused(scopes[side].listing, it));
    if subject == Subject::Variable && globals.iter().any(Option::is_none) && (0..2).any(is_unused)
    {
        // Such as `__oclc_ABI_version`, which one version of clang adds and the next does not.
        for row in rows.iter_mut().filter(|row| !row.classes.is_empty()) {
            row.classes = Classes::from(Class::Attributes);
        }
    }
    Section {
        subject,
        names: globals.map(|global| Some(global?.name.to_owned())),
        functions,
        rows,
    }
}

/// Whether nothing in the module can use a variable, and no host program would ask for it.
fn is_unused(listing: &Listing, variable: &Global) -> bool {
    let line = listing.line_span(variable.lines.start);
    let Some(symbol) = listing
        .mentions_in(line)
        .first()
        .map(|mention| mention.symbol)
    else {
        return false;
    };
    let mut words = listing.str(line).split(' ');
    words.any(|word| {
        matches!(
            word,
            "private" | "internal" | "hidden" | "external" | "linkonce_odr"
        )
    }) && listing.uses(symbol).next().is_none()
}

fn of_module(scopes: &[Scope; 2], globals: &Globals) -> Vec<Row> {
    match scopes[0].listing.language {
        Language::Ir => {}
        // Outside its functions, MIR has only banners and the IR that it was made from.
        Language::Mir => return Vec::new(),
        _ => return rows_of(scopes, |side| Some(read::outside(&scopes[side]))),
    }
    let [in_a, in_b] = [0, 1].map(|side| settings(&scopes[side], &globals.lists[side]));
    let mut waiting: FxHashMap<Key, Vec<usize>> = FxHashMap::default();
    for (at, setting) in in_a.iter().enumerate().rev() {
        waiting.entry(setting.key).or_default().push(at);
    }
    let mut pairs: Vec<_> = (in_b.iter())
        .map(|setting| {
            [
                waiting
                    .get_mut(&setting.key)
                    .and_then(Vec::pop)
                    .map(|at| &in_a[at]),
                Some(setting),
            ]
        })
        .collect();
    let mut left: Vec<usize> = waiting.into_values().flatten().collect();
    left.sort_unstable();
    pairs.extend(left.into_iter().map(|at| [Some(&in_a[at]), None]));

    let mut rows = Vec::new();
    for pair in pairs {
        let class = pair
            .iter()
            .flatten()
            .next()
            .and_then(|setting| setting.alone);
        if pair.iter().all(Option::is_some) || class.is_some() {
            let first = rows.len();
            rows.extend(rows_of(scopes, |side| {
                Some(read::declaration(&scopes[side], pair[side]?.lines.clone()))
            }));
            if let Some(class) = class.filter(|_| pair.iter().any(Option::is_none)) {
                rows[first..]
                    .iter_mut()
                    .for_each(|row| row.classes = class.into());
            }
        }
    }
    rows
}

/// A line of a module that is neither function nor variable.
struct Setting {
    key: Key,
    lines: std::ops::Range<usize>,
    /// The class of its coming or going. A declaration has none: it comes and goes with its calls.
    alone: Option<Class>,
}

/// Types, attribute groups and numbered metadata are not among them: they count where they are used.
fn settings(scope: &Scope, globals: &[Global]) -> Vec<Setting> {
    let listing = scope.listing;
    let mut settings = Vec::new();
    let mut functions = listing.functions.iter().map(|it| &it.lines).peekable();
    let mut variables = globals
        .iter()
        .filter(|it| it.function.is_none())
        .map(|it| &it.lines)
        .peekable();
    let mut line = 0;
    while line < listing.line_count() {
        let starts_here = |lines: &&std::ops::Range<usize>| lines.start <= line;
        if let Some(lines) = functions
            .next_if(starts_here)
            .or_else(|| variables.next_if(starts_here))
        {
            line = line.max(lines.end);
            continue;
        }
        let mut words = listing.line(line).split_ascii_whitespace();
        let (first, second) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
        let is_named_metadata = first
            .strip_prefix('!')
            .is_some_and(|it| it.starts_with(char::is_alphabetic));
        let found = match first {
            "target" => Some((key::of_text(second), Some(Class::Attributes))),
            "module" => Some((key::of_text(first), Some(Class::Code))),
            "declare" => listing.tokens(line).into_iter().find_map(|token| {
                let (symbol, _) = token.symbol.filter(|_| token.class == Lexeme::Global)?;
                Some((*scope.keys.get(&symbol)?, None))
            }),
            _ if is_named_metadata && first != "!llvm.ident" => {
                Some((key::of_text(first), Some(Class::Metadata)))
            }
            _ => None,
        };
        if let Some((key, alone)) = found {
            let lines = read::lines_of_declaration(listing, line);
            line = lines.end - 1;
            settings.push(Setting { key, lines, alone });
        }
        line += 1;
    }
    settings
}
