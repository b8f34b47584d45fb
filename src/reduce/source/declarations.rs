//! Edits to the top level: what can be reached from where, and the shapes of functions and types.
//!
//! A use is a name in the text. That errs towards keeping too much, and holds for source in which
//! an error has cost libclang the expression.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tokens::{Token, lex, outermost};
use super::tree::{Edit, Node, Span, Tree};
use crate::llvm::protocol::Role;

/// The file, cut into its declarations and directives.
pub struct Units<'a> {
    tree: &'a Tree,
    spans: Vec<Span>,
    declared_in: FxHashMap<&'a str, Vec<usize>>,
}

impl<'a> Units<'a> {
    pub fn of(tree: &'a Tree) -> Self {
        let (mut spans, mut start) = (Vec::new(), 0);
        for place in outermost(&tree.partners, tree.whole()) {
            let (token, end) = (&tree.tokens[place], place.max(tree.partners[place]) + 1);
            let is_body = token.is("{")
                && tree.is(place.wrapping_sub(1), ")")
                && !tree.is(start, "typedef")
                && !tree.is(end, ";");
            if is_body || token.is(";") || token.is_directive() && place == start {
                spans.push(std::mem::replace(&mut start, end)..end);
            }
        }
        spans.extend(Some(start..tree.tokens.len()).filter(|rest| !rest.is_empty()));
        let mut declared_in: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for node in &tree.nodes {
            let in_function = node.parent.is_some() && tree.nodes[node.root].role == Role::Function;
            if node.role.declares() && node.role != Role::Field && !in_function {
                let unit = spans.partition_point(|span| span.end <= node.span.start);
                declared_in.entry(&node.label).or_default().push(unit);
            }
        }
        Self {
            tree,
            spans,
            declared_in,
        }
    }

    fn around(&self, place: usize) -> usize {
        self.spans.partition_point(|span| span.end <= place)
    }

    /// Deletes what `roots` do not lead to. Directives stay.
    fn keeping(&self, roots: impl IntoIterator<Item = usize>) -> Edit {
        let mut kept = vec![false; self.spans.len()];
        let mut waiting: Vec<usize> = roots.into_iter().collect();
        while let Some(unit) = waiting.pop() {
            if !std::mem::replace(&mut kept[unit], true) {
                let tokens = self.tree.text(&self.spans[unit]).iter();
                let used = tokens.filter_map(|token| self.declared_in.get(&*token.text));
                waiting.extend(used.flatten().filter(|&&other| !kept[other]));
            }
        }
        let spans = self.spans.iter().zip(kept);
        spans
            .filter(|(span, kept)| !kept && !self.tree.tokens[span.start].is_directive())
            .fold(Edit::default(), |edit, (span, _)| {
                edit.and(span.clone(), &[])
            })
    }

    /// Keeps only the function `name` and what it uses.
    pub fn only(&self, name: &str) -> Option<Edit> {
        Some(self.keeping(self.declared_in.get(name)?.iter().copied()))
    }

    fn kernels(&self) -> Vec<usize> {
        let places = ["kernel", "__kernel"].map(|word| self.tree.places(word, self.tree.whole()));
        let mut kernels: Vec<usize> = places.concat().iter().map(|&at| self.around(at)).collect();
        kernels.sort_unstable();
        kernels
    }

    /// Keeps `function` alone, as a kernel or as a function that others could call.
    fn promote(&self, function: &Node, kernel: bool) -> Option<Edit> {
        let unit = &self.spans[self.around(function.span.start)];
        let name = *self.tree.places(&function.label, unit.clone()).first()?;
        let hides = |token: &&Token| matches!(token.text.trim_matches('_'), "static" | "inline");
        let head = self.tree.text(&(unit.start..name)).iter();
        let head: Vec<Token> = match kernel {
            true => lex("kernel void"),
            false => head.filter(|token| !hides(token)).cloned().collect(),
        };
        let edit = self.keeping([self.around(name)]);
        Some(edit.and(unit.start..name, &head))
    }
}

fn body<'a>(tree: &'a Tree, function: &'a Node) -> Option<&'a Node> {
    tree.children(function)
        .find(|node| node.role == Role::Block)
}

/// Where the parameters of `function` open.
pub fn parameter_list(tree: &Tree, function: &Node) -> Option<usize> {
    let name = tree
        .places(&function.label, function.span.clone())
        .first()?;
    Some(name + 1).filter(|&open| function.role == Role::Function && tree.is(open, "("))
}

/// Everything that no kernel leads to; with no kernel, no function that others could call.
pub fn unreached(tree: &Tree) -> Vec<Edit> {
    let units = Units::of(tree);
    let mut roots = units.kernels();
    if roots.is_empty() {
        let exported = tree.with_role(Role::Function).filter(|function| {
            body(tree, function).is_some() && !tree.is(function.span.start, "static")
        });
        roots.extend(exported.map(|function| units.around(function.span.start)));
    }
    let suspects = tree.whole().filter(|&place| tree.tokens[place].suspect);
    roots.extend(suspects.map(|place| units.around(place)));
    vec![units.keeping(roots)]
}

/// One function in place of all that calls it, callees before callers. Of many, only the suspect's
/// and those that lead to it are tried.
pub fn promotions(tree: &Tree) -> Vec<Edit> {
    /// More would cost more tests than halving the calls does.
    const MOST: usize = 8;
    let units = Units::of(tree);
    let mut functions: Vec<&Node> = tree
        .with_role(Role::Function)
        .filter(|function| body(tree, function).is_some())
        .collect();
    if functions.len() > MOST {
        let mut involved = FxHashSet::default();
        functions.retain(|function| {
            let mut tokens = tree.text(&function.span).iter();
            tokens.any(|token| token.suspect || involved.contains(&*token.text))
                && involved.insert(&*function.label)
        });
        functions.truncate(MOST);
    } else if functions.len() < 2 {
        return Vec::new();
    }
    let both = functions
        .into_iter()
        .flat_map(|function| [(function, true), (function, false)]);
    both.filter_map(|(function, kernel)| units.promote(function, kernel))
        .collect()
}

/// Each declaration and directive that nothing later uses, the last first.
pub fn units(tree: &Tree) -> Vec<Edit> {
    let units = Units::of(tree);
    let mut edits: Vec<Edit> = units.spans.iter().cloned().map(Edit::cut).collect();
    for (name, places) in &units.declared_in {
        // A prototype is needed only until the next declaration.
        for (nth, &unit) in places.iter().enumerate() {
            let next = places[nth..].iter().find(|&&next| next > unit);
            let end = next.map_or(tree.tokens.len(), |&next| units.spans[next].start);
            let scope = units.spans[unit].end..end;
            edits[unit].frees.push(((*name).into(), scope));
        }
    }
    edits.reverse();
    edits
}

pub fn bodies(tree: &Tree) -> Vec<Edit> {
    let bodies = tree
        .with_role(Role::Function)
        .rev()
        .filter_map(|function| body(tree, function));
    bodies
        .filter(|body| body.span.len() > 2)
        .map(|body| Edit::cut(body.span.start + 1..body.span.end - 1))
        .collect()
}

/// Each unused parameter, with its argument in every call and prototype.
pub fn parameters(tree: &Tree) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in tree.with_role(Role::Function) {
        let Some(body) = body(tree, function) else {
            continue;
        };
        let names = tree.places(&function.label, tree.whole()).iter();
        let lists: Vec<Vec<Span>> = names
            .filter(|&&name| tree.is(name + 1, "("))
            .map(|name| tree.items(name + 1))
            .collect();
        let parameters = tree
            .children(function)
            .filter(|node| node.role == Role::Parameter);
        for (nth, parameter) in parameters.enumerate() {
            if tree.places(&parameter.label, body.span.clone()).is_empty() {
                let items = lists.iter().filter_map(|list| list.get(nth));
                edits.push(items.fold(Edit::default(), |edit, item| {
                    edit.and(tree.with_comma(item), &[])
                }));
            }
        }
    }
    edits
}

/// Each field and enumerator that is never named again.
pub fn members(tree: &Tree) -> Vec<Edit> {
    let cut = |node: &Node| {
        let span = match node.role {
            Role::Field if tree.is(node.span.end, ";") => tree.with_semicolon(&node.span),
            Role::Enumerator => tree.with_comma(&node.span),
            _ => return None,
        };
        let later = tree.places(
            &node.label,
            tree.nodes[node.root].span.end..tree.tokens.len(),
        );
        later.is_empty().then(|| Edit::cut(span))
    };
    tree.nodes.iter().rev().filter_map(cut).collect()
}

/// Each plain typedef, written out where it is used.
pub fn typedefs(tree: &Tree) -> Vec<Edit> {
    let plain = tree.with_role(Role::Type).rev().filter(|node| {
        tree.is(node.span.start, "typedef")
            && node.span.len() > 2
            && tree.find("{", &node.span).is_none()
            && tree.is(node.span.end - 1, &node.label)
    });
    let written_out = plain.map(|node| {
        let meaning = tree.text(&(node.span.start + 1..node.span.end - 1));
        let uses = tree.places(&node.label, node.span.end..tree.tokens.len());
        uses.iter().fold(
            Edit::cut(tree.with_semicolon(&node.span)),
            |edit, &place| edit.and(place..place + 1, meaning),
        )
    });
    written_out.collect()
}

/// Each call of a function that only returns an expression, as that expression.
pub fn wrappers(tree: &Tree) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in tree.with_role(Role::Function) {
        let Some(Span { start, end }) = body(tree, function).map(|body| body.span.clone()) else {
            continue;
        };
        let value = start + 1 + usize::from(tree.is(start + 1, "return"))..end.saturating_sub(2);
        if value.is_empty() || tree.find(";", &value).is_some() {
            continue;
        }
        let parameters = tree
            .children(function)
            .filter(|node| node.role == Role::Parameter);
        let names: Vec<&str> = parameters.map(|node| &*node.label).collect();
        let calls = tree.places(&function.label, end..tree.tokens.len());
        let mut edit = Edit::cut(function.span.clone());
        for &call in calls.iter().filter(|&&call| tree.is(call + 1, "(")) {
            let arguments = tree.items(call + 1);
            let filled = value.clone().flat_map(|place| {
                let nth = names.iter().position(|name| tree.is(place, name));
                let argument = nth.and_then(|nth| arguments.get(nth));
                tree.text(argument.unwrap_or(&(place..place + 1))).to_vec()
            });
            edit = edit.and(
                call..tree.partners[call + 1] + 1,
                &filled.collect::<Vec<_>>(),
            );
        }
        edits.extend((!calls.is_empty()).then_some(edit));
    }
    edits
}
