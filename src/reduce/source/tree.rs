//! A candidate with its syntax tree, and edits to it. Both count in tokens.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};

use super::layout::Layout;
use super::tokens::{Token, lex, outermost, partners};
use crate::llvm::protocol::{Role, Syntax};

pub type Span = Range<usize>;

pub struct Node {
    pub role: Role,
    pub span: Span,
    /// A declaration's name, or an expression's type.
    pub label: String,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// The node at the top level that it is part of.
    pub root: usize,
    /// How many blocks it is in.
    pub depth: usize,
}

pub struct Tree {
    pub tokens: Vec<Token>,
    pub layout: Layout,
    pub partners: Vec<usize>,
    /// Each before those inside it. Where libclang could not help, there are none.
    pub nodes: Vec<Node>,
    pub errors: Vec<String>,
    /// Where each name is written, in order.
    places: FxHashMap<Arc<str>, Vec<usize>>,
}

#[derive(Clone, Default)]
pub struct Edit {
    /// Each stretch, and what takes its place.
    pub splices: Vec<(Span, Vec<Token>)>,
    /// It deletes these names' declarations, so it is left out while they are used in these stretches.
    pub frees: Vec<(String, Span)>,
}

impl Edit {
    pub fn cut(span: Span) -> Self {
        Self::put(span, &[])
    }

    pub fn put(span: Span, tokens: &[Token]) -> Self {
        Self::default().and(span, tokens)
    }

    pub fn write(span: Span, text: &str) -> Self {
        Self::put(span, &lex(text))
    }

    pub fn and(mut self, span: Span, tokens: &[Token]) -> Self {
        self.splices.push((span, tokens.to_vec()));
        self
    }
}

impl Tree {
    pub fn new(tokens: Vec<Token>, layout: Layout, mut syntax: Syntax) -> Self {
        let place = |offset: usize| layout.offsets.partition_point(|&start| start < offset);
        syntax
            .nodes
            .sort_by_key(|node| (node.span.start, !node.span.end, node.role));
        let (mut nodes, mut around): (Vec<Node>, Vec<usize>) = Default::default();
        for node in syntax.nodes {
            let span = place(node.span.start)..place(node.span.end);
            // An implicit cast has the text of its operand, and a struct in a typedef comes twice.
            let repeats = nodes.last().is_some_and(|last| {
                last.span == span && (last.role == node.role || node.role == Role::Expression)
            });
            if span.is_empty() || repeats {
                continue;
            }
            while around.pop_if(|id| nodes[*id].span.end < span.end).is_some() {}
            let (id, parent) = (nodes.len(), around.last().copied());
            let (mut root, mut depth) = (id, 0);
            if let Some(parent) = parent.map(|parent| &mut nodes[parent]) {
                parent.children.push(id);
                root = parent.root;
                depth = parent.depth + usize::from(parent.role == Role::Block);
            }
            around.push(id);
            nodes.push(Node {
                role: node.role,
                span,
                label: node.label,
                parent,
                children: Vec::new(),
                root,
                depth,
            });
        }
        let mut places: FxHashMap<Arc<str>, Vec<usize>> = FxHashMap::default();
        for (place, token) in tokens.iter().enumerate() {
            if token.is_word() {
                places.entry(token.text.clone()).or_default().push(place);
            }
        }
        Self {
            partners: partners(&tokens),
            tokens,
            layout,
            nodes,
            errors: syntax.errors,
            places,
        }
    }

    pub fn with_role(&self, role: Role) -> impl DoubleEndedIterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.role == role)
    }

    pub fn children<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        node.children.iter().map(|&id| &self.nodes[id])
    }

    pub fn parent(&self, node: &Node) -> Option<&Node> {
        node.parent.map(|id| &self.nodes[id])
    }

    pub fn is(&self, place: usize, text: &str) -> bool {
        self.tokens.get(place).is_some_and(|token| token.is(text))
    }

    pub fn text(&self, span: &Span) -> &[Token] {
        &self.tokens[span.clone()]
    }

    pub fn whole(&self) -> Span {
        0..self.tokens.len()
    }

    /// Where `name` is written in `span`.
    pub fn places(&self, name: &str, span: Span) -> &[usize] {
        let all = self.places.get(name).map_or(&[][..], Vec::as_slice);
        let from = &all[all.partition_point(|&place| place < span.start)..];
        &from[..from.partition_point(|&place| place < span.end)]
    }

    /// The first `text` in `span` that is in no brackets there.
    pub fn find(&self, text: &str, span: &Span) -> Option<usize> {
        outermost(&self.partners, span.clone()).find(|&place| self.is(place, text))
    }

    /// A statement or declaration with its semicolon, which libclang mostly leaves out.
    pub fn with_semicolon(&self, span: &Span) -> Span {
        let ended = self.is(span.end - 1, ";");
        span.start..span.end + usize::from(!ended && self.is(span.end, ";"))
    }

    /// What commas separate in the brackets that open at `open`.
    pub fn items(&self, open: usize) -> Vec<Span> {
        let inside = open + 1..self.partners[open];
        let commas = outermost(&self.partners, inside.clone()).filter(|&place| self.is(place, ","));
        let mut start = inside.start;
        let items = commas
            .chain([inside.end])
            .map(|end| std::mem::replace(&mut start, end + 1)..end);
        items.filter(|item| !item.is_empty()).collect()
    }

    /// An item of a list with the comma after it. [`Self::apply`] drops a comma that is left last.
    pub fn with_comma(&self, item: &Span) -> Span {
        item.start..item.end + usize::from(self.is(item.end, ","))
    }

    /// A hash of what `edits` take, leave beside it and put, which changes elsewhere do not alter.
    pub fn gist(&self, edits: &[Edit]) -> u64 {
        let mut hasher = FxHasher::default();
        for edit in edits {
            for (span, new) in &edit.splices {
                let around = span.start.saturating_sub(1)..self.tokens.len().min(span.end + 1);
                (self.text(&around), new).hash(&mut hasher);
            }
            for (name, scope) in &edit.frees {
                self.places(name, scope.clone()).len().hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    /// The tokens after `edits`. One that overlaps an earlier one is left out, so those that free a
    /// name should come after those that delete its uses.
    pub fn apply<'a>(&self, edits: impl IntoIterator<Item = &'a Edit>) -> Vec<Token> {
        let mut gone = vec![false; self.tokens.len()];
        let mut added: Vec<(usize, &[Token])> = Vec::new();
        for edit in edits {
            let used = |(name, scope): &(String, Span)| {
                let places = self.places(name, scope.clone());
                places.iter().any(|&place| !gone[place])
            };
            let overlaps = |(span, _): &(Span, _)| gone[span.clone()].contains(&true);
            if edit.frees.iter().any(used) || edit.splices.iter().any(overlaps) {
                continue;
            }
            for (span, tokens) in &edit.splices {
                gone[span.clone()].fill(true);
                added.push((span.start, tokens));
            }
        }
        added.sort_by_key(|(place, _)| *place);
        let mut added = added.into_iter().peekable();
        let mut result: Vec<Token> = Vec::new();
        for (place, token) in self.tokens.iter().enumerate() {
            while let Some((_, tokens)) = added.next_if(|(start, _)| *start == place) {
                result.extend_from_slice(tokens);
            }
            if !gone[place] {
                result.pop_if(|last| token.is(")") && last.is(","));
                result.push(token.clone());
            }
        }
        result
    }
}
