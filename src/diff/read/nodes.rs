//! Keys for named types and numbered metadata that say what they hold, whatever they are called.
//!
//! Nodes refer to each other, in cycles too. So each starts with a key of its own text, and in
//! each round takes in the keys of those it refers to. Once a round tells no more nodes apart, no
//! later one would: equal keys then mean equal content at any depth.

use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations;
use super::scope::Scope;
use super::writer::Writer;
use crate::diff::body::AtomKind;
use crate::diff::key::{self, Key, mix};
use crate::listing::{Definition, SymbolId, SymbolKind};

/// Keeps a hostile chain of nodes from taking quadratic time. Real ones settle within twenty.
const MAX_ROUNDS: usize = 64;

struct Graph {
    symbols: Vec<SymbolId>,
    keys: Vec<Key>,
    children: Vec<Vec<usize>>,
}

pub fn add_keys(scopes: &mut [Scope; 2]) {
    let graphs = rayon::join(|| Graph::of(&scopes[0]), || Graph::of(&scopes[1]));
    let mut graphs = [graphs.0, graphs.1];
    let mut distinct = 0;
    for _ in 0..MAX_ROUNDS {
        let keys: FxHashSet<Key> = graphs
            .iter()
            .flat_map(|it| it.keys.iter().copied())
            .collect();
        if std::mem::replace(&mut distinct, keys.len()) == keys.len() {
            break;
        }
        graphs.iter_mut().for_each(Graph::refine);
    }
    for (scope, graph) in scopes.iter_mut().zip(graphs) {
        scope.keys.extend(graph.symbols.into_iter().zip(graph.keys));
    }
}

impl Graph {
    fn of(scope: &Scope) -> Self {
        let listing = scope.listing;
        let mut out = Writer::new(scope, 0);
        let (mut symbols, mut keys, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for (symbol, id) in listing.symbols.iter().zip((0..).map(SymbolId)) {
            let (SymbolKind::Type | SymbolKind::Metadata, Some(Definition::Line(line))) =
                (symbol.kind, symbol.definition)
            else {
                continue;
            };
            let tokens = declarations::tokens_of_declaration(listing, line as usize);
            declarations::node(&mut out, tokens.get(2..).unwrap_or_default());
            let mut key = key::ordered(out.atoms.iter().map(|atom| atom.blind()));
            if tokens.last().is_some_and(|last| out.text(last) == "opaque") {
                key = mix(key, key::of_text(listing.name(id)));
            }
            let uses = out
                .atoms
                .drain(..)
                .filter(|atom| atom.kind == AtomKind::Use);
            names.push(Vec::from_iter(uses.map(|atom| atom.key as usize)));
            symbols.push(id);
            keys.push(key);
        }
        let positions: FxHashMap<SymbolId, usize> = symbols.iter().copied().zip(0..).collect();
        let named = out.symbols();
        let position = |name: usize| positions.get(&named[name]).copied();
        let children = names
            .into_iter()
            .map(|it| it.into_iter().filter_map(position).collect());
        Self {
            symbols,
            keys,
            children: children.collect(),
        }
    }

    fn refine(&mut self) {
        let nodes = self.keys.iter().zip(&self.children);
        let take_in = |key: Key, &child: &usize| mix(key, self.keys[child]);
        self.keys = nodes
            .map(|(&key, children)| children.iter().fold(key, take_in))
            .collect();
    }
}
