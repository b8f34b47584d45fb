//! Pairs the functions and global variables of two listings: by name, and where a name is missing
//! from the other side or was made up by the compiler, by content.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::key::{self, Key, mix};
use super::pair::{Pairs, overlap};
use super::stubs;
use crate::listing::{Class, Definition, FunctionId, Language, Listing, SymbolId, SymbolKind};

/// Two functions this much alike, out of 1000, are one that was renamed and changed.
const ALIKE: u32 = 700;
/// With more pairs of unmatched functions than this, only equal content pairs them.
const MAX_TRIALS: usize = 10_000;

pub struct Global<'a> {
    pub name: &'a str,
    pub lines: Range<usize>,
    /// For a function: where its code is, and where its header is.
    pub function: Option<(FunctionId, FunctionId)>,
}

pub struct Globals<'a> {
    /// In the order of each listing.
    pub lists: [Vec<Global<'a>>; 2],
    pub pairs: Pairs,
    /// The key that each side must use in place of a name, so that paired globals compare equal.
    pub renamed: [FxHashMap<&'a str, Key>; 2],
}

impl<'a> Globals<'a> {
    pub fn pair(listings: [&'a Listing; 2]) -> Self {
        let mut lists = listings.map(defined_in);
        let mut renamed = [FxHashMap::default(), FxHashMap::default()];
        for (side, other) in [(0, 1), (1, 0)] {
            renamed[side].extend(stubs::fold(
                listings[side],
                &mut lists[side],
                listings[other],
            ));
        }
        let pairs = Pairs::new(lists[0].len(), lists[1].len());
        let mut globals = Self {
            lists,
            pairs,
            renamed,
        };

        let name_of =
            |global: &Global| mix(key::of_text(global.name), global.function.is_some().into());
        globals.join_equal(|_, global| (!is_made_up(global.name)).then(|| name_of(global)));
        // A name that the other side only declares still stands for the same thing.
        let known = listings.map(|listing| -> FxHashSet<&str> {
            let symbols = listing
                .symbols
                .iter()
                .filter(|symbol| symbol.kind == SymbolKind::Global);
            symbols.map(|symbol| listing.str(symbol.name)).collect()
        });
        let may_be_renamed =
            |side: usize, it: &Global| is_made_up(it.name) || !known[1 - side].contains(it.name);
        let content_of =
            |side: usize, global: &Global| key::ordered(features(listings[side], global));
        globals.join_equal(|side, it| {
            may_be_renamed(side, it).then(|| mix(content_of(side, it), name_of(it)))
        });
        globals.join_equal(|side, it| may_be_renamed(side, it).then(|| content_of(side, it)));
        globals.join_equal(|_, global| Some(name_of(global)));
        globals.join_alike(listings, may_be_renamed);

        for (x, y) in globals.pairs.iter() {
            let names = [
                globals.lists[0][x as usize].name,
                globals.lists[1][y as usize].name,
            ];
            if names[0] != names[1] {
                let shared = key::ordered(names.map(key::of_text));
                globals.renamed[0].insert(names[0], shared);
                globals.renamed[1].insert(names[1], shared);
            }
        }
        globals
    }

    fn free(&self, side: usize) -> impl Iterator<Item = (u32, &Global<'a>)> {
        (0..)
            .zip(&self.lists[side])
            .filter(move |&(index, _)| self.pairs.shared(side, index).is_none())
    }

    /// Pairs the first of each side that have a key, then the second, and so on.
    fn join_equal(&mut self, key_of: impl Fn(usize, &Global) -> Option<Key>) {
        if self.free(0).next().is_none() || self.free(1).next().is_none() {
            return;
        }
        let mut waiting: FxHashMap<Key, VecDeque<u32>> = FxHashMap::default();
        for (y, key) in self
            .free(1)
            .filter_map(|(y, global)| Some((y, key_of(1, global)?)))
        {
            waiting.entry(key).or_default().push_back(y);
        }
        let partner = |(x, global)| Some((x, waiting.get_mut(&key_of(0, global)?)?.pop_front()?));
        for (x, y) in Vec::from_iter(self.free(0).filter_map(partner)) {
            self.pairs.join(x, y);
        }
    }

    fn join_alike(
        &mut self,
        listings: [&Listing; 2],
        may_be_renamed: impl Fn(usize, &Global) -> bool,
    ) {
        let free = [0, 1].map(|side| {
            Vec::from_iter(
                self.free(side)
                    .filter(|(_, it)| it.function.is_some() && may_be_renamed(side, it)),
            )
        });
        if !(1..=MAX_TRIALS).contains(&(free[0].len() * free[1].len())) {
            return;
        }
        let [xs, ys] = [0, 1].map(|side| {
            Vec::from_iter(
                free[side]
                    .iter()
                    .map(|&(index, it)| (index, features(listings[side], it))),
            )
        });
        let trials = xs
            .iter()
            .flat_map(|x| ys.iter().map(move |y| (overlap(&x.1, &y.1), x.0, y.0)));
        let mut alike: Vec<_> = trials.filter(|trial| trial.0 >= ALIKE).collect();
        alike.sort_by_key(|trial| std::cmp::Reverse(trial.0));
        for (_, x, y) in alike {
            self.pairs.join(x, y);
        }
    }
}

/// `@0`, `@.str.3`, `@switch.table.f.12`: the number may change from one compile to the next.
fn is_made_up(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or(name);
    name.starts_with('.') || !last.is_empty() && last.bytes().all(|byte| byte.is_ascii_digit())
}

fn defined_in(listing: &Listing) -> Vec<Global<'_>> {
    let variables = (0..listing.symbols.len() as u32)
        .map(SymbolId)
        .filter_map(|id| {
            let (SymbolKind::Global, Some(Definition::Line(line))) =
                (listing[id].kind, listing[id].definition)
            else {
                return None;
            };
            let is_variable = listing.language == Language::Ir
                && listing.line(line as usize).trim_start().starts_with('@');
            is_variable.then(|| Global {
                name: listing.name(id),
                lines: super::read::lines_of_declaration(listing, line as usize),
                function: None,
            })
        });
    let functions = listing.function_ids().map(|id| Global {
        name: listing.str(listing[id].name),
        lines: listing[id].lines.clone(),
        function: Some((id, id)),
    });
    let mut globals: Vec<_> = variables.chain(functions).collect();
    globals.sort_by_key(|global| global.lines.start);
    globals
}

/// A key for each line, blind to every name that could have changed; sorted.
fn features(listing: &Listing, global: &Global) -> Vec<Key> {
    let of_line = |line: usize| {
        let tokens = listing
            .tokens(line)
            .into_iter()
            .filter(|token| match token.class {
                Class::Opcode | Class::Number | Class::String | Class::Register => true,
                Class::Type => token.symbol.is_none(),
                Class::Keyword => global.function.is_some(),
                _ => false,
            });
        key::unordered(tokens.map(|token| key::of_text(listing.str(token.span))))
    };
    let lines: Vec<usize> = match global.function {
        Some((code, _)) => listing[code]
            .instructions
            .iter()
            .map(|id| listing[id].line())
            .collect(),
        None => global.lines.clone().collect(),
    };
    let mut keys: Vec<Key> = lines.into_iter().map(of_line).collect();
    keys.sort_unstable();
    keys
}
