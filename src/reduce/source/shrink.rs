//! The search: which edits are tried, in what order and how many at once.
//!
//! A candidate is taken only if it is smaller, so the search ends, and always the first in order
//! that passes, so the result does not depend on timing.

use std::hash::BuildHasher;
use std::sync::Mutex;

use anyhow::Result;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::layout::lay_out;
use super::parser::Parser;
use super::tokens::Token;
use super::tree::{Edit, Tree};
use super::{declarations, statements, text};
use crate::llvm::protocol::Wanted;
use crate::reduce::Keeper;
use crate::reduce::trial::Trial;
use crate::search::first_success;
use crate::worker::Cancel;

#[derive(Clone, Copy)]
enum Pass {
    /// All the edits at once, then halves, and so on.
    Halving(fn(&Tree) -> Vec<Edit>),
    /// The same for each depth of blocks in turn, the outermost first.
    Nested(fn(&Tree, usize) -> Vec<Edit>),
    /// One at a time, for edits that are alternatives.
    Single(fn(&Tree) -> Vec<Edit>),
}

/// Each group runs only once those before it have nothing left to take.
const PASSES: [&[(&str, Pass)]; 3] = [
    &[
        ("declarations", Pass::Single(declarations::unreached)),
        ("functions", Pass::Single(declarations::promotions)),
        ("statements", Pass::Single(statements::beside_suspect)),
        ("declarations", Pass::Halving(declarations::units)),
        ("bodies", Pass::Halving(declarations::bodies)),
        ("statements", Pass::Nested(statements::at_depth)),
        (
            "variables",
            Pass::Halving(statements::variables_to_parameters),
        ),
        ("parameters", Pass::Halving(declarations::parameters)),
        ("branches and loops", Pass::Single(statements::branches)),
        ("fields", Pass::Halving(declarations::members)),
        ("initialisers", Pass::Halving(statements::initialisers)),
    ],
    &[
        ("qualifiers", Pass::Halving(text::qualifiers)),
        ("variables", Pass::Single(statements::variables_to_values)),
        ("calls", Pass::Single(declarations::wrappers)),
        ("typedefs", Pass::Single(declarations::typedefs)),
        ("expressions", Pass::Single(statements::expressions)),
    ],
    &[
        ("lines", Pass::Halving(text::lines)),
        ("brackets", Pass::Single(text::brackets)),
        ("tokens", Pass::Single(text::tokens)),
    ],
];

/// Tokens, then letters, then names: of two that are as long, the one with a constant is simpler.
fn size(tokens: &[Token]) -> (usize, usize, usize) {
    let letters = tokens.iter().map(|token| token.text.len()).sum();
    let names = tokens.iter().filter(|token| token.is_word()).count();
    (tokens.len(), letters, names)
}

/// `tokens` with what libclang makes of them.
pub fn read(
    tokens: Vec<Token>,
    parser: Option<&Parser>,
    wanted: Wanted,
    cancel: &Cancel,
) -> Result<Tree> {
    let layout = lay_out(&tokens);
    let syntax = parser.map(|parser| parser.parse(&layout.text, wanted, cancel));
    let syntax = syntax.transpose()?.flatten().unwrap_or_default();
    Ok(Tree::new(tokens, layout, syntax))
}

struct Search<'a> {
    best: Tree,
    parser: Option<&'a Parser>,
    trial: &'a Trial<'a>,
    keeper: &'a Keeper<'a>,
    cancel: &'a Cancel,
    /// Hashes of the candidates that did not pass.
    refused: Mutex<FxHashSet<u64>>,
    /// Hashes of the edits that did not, which will seldom pass after a change somewhere else.
    unlikely: FxHashSet<u64>,
}

/// Shrinks `start`, which passes, until no edit does.
pub fn shrink(
    start: Tree,
    parser: Option<&Parser>,
    trial: &Trial,
    keeper: &Keeper,
    cancel: &Cancel,
) -> Result<()> {
    let mut search = Search {
        best: start,
        parser,
        trial,
        keeper,
        cancel,
        refused: Mutex::default(),
        unlikely: FxHashSet::default(),
    };
    loop {
        let before = size(&search.best.tokens);
        search.run()?;
        if size(&search.best.tokens) == before {
            return Ok(());
        }
        search.unlikely.clear();
    }
}

impl Search<'_> {
    fn run(&mut self) -> Result<()> {
        let mut group = 0;
        while let Some(passes) = PASSES.get(group) {
            let before = size(&self.best.tokens);
            for &(name, pass) in *passes {
                self.keeper.doing(name);
                self.pass(pass)?;
            }
            let shrunk = size(&self.best.tokens) < before;
            group = if shrunk { 0 } else { group + 1 };
        }
        Ok(())
    }

    fn pass(&mut self, pass: Pass) -> Result<()> {
        match pass {
            Pass::Halving(edits) => self.in_chunks(usize::MAX, &edits),
            Pass::Single(edits) => self.in_chunks(1, &edits),
            Pass::Nested(edits) => {
                let mut depth = 1;
                while self.best.nodes.iter().any(|node| node.depth == depth) {
                    self.in_chunks(usize::MAX, &|tree| edits(tree, depth))?;
                    depth += 1;
                }
                Ok(())
            }
        }
    }

    fn in_chunks(&mut self, mut chunk: usize, list: &dyn Fn(&Tree) -> Vec<Edit>) -> Result<()> {
        let mut edits = list(&self.best);
        while !edits.is_empty() {
            chunk = chunk.min(edits.len());
            let mut start = 0;
            while start < edits.len() {
                let chunks: Vec<&[Edit]> = edits[start..].chunks(chunk).collect();
                let Some(place) = self.take_first(&chunks)? else {
                    break;
                };
                self.sweep()?;
                (start, edits) = (start + place * chunk, list(&self.best));
            }
            if chunk == 1 {
                break;
            }
            chunk = chunk.div_ceil(2);
        }
        Ok(())
    }

    /// Deletes what the last edit has left unused, if that is much: every later test is the quicker.
    fn sweep(&mut self) -> Result<()> {
        let lists = [statements::unused_variables, declarations::unreached];
        for list in lists {
            let edits = list(&self.best);
            if self.best.apply(&edits).len() * 4 < self.best.tokens.len() * 3 {
                self.take_first(&[&edits])?;
            }
        }
        Ok(())
    }

    /// Makes the first of `choices` that passes the best, and gives its place.
    fn take_first(&mut self, choices: &[&[Edit]]) -> Result<Option<usize>> {
        let limit = size(&self.best.tokens);
        let found = first_success(choices.len(), self.cancel, |place, cancel| {
            if self.unlikely.contains(&self.best.gist(choices[place])) {
                return Ok(None);
            }
            let tokens = self.best.apply(choices[place]);
            if tokens.is_empty() || size(&tokens) >= limit {
                return Ok(None);
            }
            self.judge(tokens, cancel)
        })?;
        let failed = found.as_ref().map_or(choices.len(), |(place, _)| *place);
        let gists = choices[..failed].iter().map(|edits| self.best.gist(edits));
        self.unlikely.extend(gists);
        let Some((place, tree)) = found else {
            return Ok(None);
        };
        self.best = tree;
        self.keeper
            .measured(self.best.tokens.len() as u32, "tokens");
        self.keeper.save(&self.best.layout.text)?;
        Ok(Some(place))
    }

    fn judge(&self, tokens: Vec<Token>, cancel: &Cancel) -> Result<Option<Tree>> {
        let words: Vec<&str> = tokens.iter().map(|token| &*token.text).collect();
        let hash = FxBuildHasher.hash_one(words);
        let refused = || self.refused.lock().expect("no holder panics");
        if refused().contains(&hash) {
            return Ok(None);
        }
        let tree = read(tokens, self.parser, Wanted::Tree, cancel)?;
        let is_old = |error: &String| self.best.errors.contains(error);
        let passes =
            tree.errors.iter().all(is_old) && self.trial.shows(&tree.layout.text, cancel)?;
        if !passes {
            refused().insert(hash);
        }
        Ok(passes.then_some(tree))
    }
}
