//! Edits inside functions. Later code comes first: it uses what earlier code declares.

use super::declarations::parameter_list;
use super::tokens::{Token, lex};
use super::tree::{Edit, Node, Tree};
use crate::llvm::protocol::Role;

fn in_blocks(tree: &Tree) -> impl Iterator<Item = &Node> {
    let nodes = tree.nodes.iter().rev();
    nodes.filter(|node| {
        tree.parent(node)
            .is_some_and(|parent| parent.role == Role::Block)
    })
}

/// Deletes a statement, once nothing uses what it declares.
fn delete(tree: &Tree, statement: &Node) -> Edit {
    let scope = statement.span.end..tree.parent(statement).map_or(0, |block| block.span.end);
    let mut edit = Edit::cut(tree.with_semicolon(&statement.span));
    if statement.role == Role::Locals {
        // The first of several variables can end before the second, or lie inside it.
        let inside = statement
            .children
            .first()
            .map_or(&[][..], |&first| &tree.nodes[first..]);
        let inside = inside
            .iter()
            .take_while(|node| node.span.end <= statement.span.end);
        let names = inside.filter(|node| node.role.declares());
        edit.frees = names
            .map(|node| (node.label.clone(), scope.clone()))
            .collect();
    }
    edit
}

/// The statements that are in this many blocks.
pub fn at_depth(tree: &Tree, depth: usize) -> Vec<Edit> {
    let statements = in_blocks(tree).filter(|node| node.depth == depth);
    statements.map(|node| delete(tree, node)).collect()
}

pub fn unused_variables(tree: &Tree) -> Vec<Edit> {
    let statements = in_blocks(tree).filter(|node| node.role == Role::Locals);
    statements.map(|node| delete(tree, node)).collect()
}

/// All that the suspect line's function holds beside it, and else all that comes after it.
pub fn beside_suspect(tree: &Tree) -> Vec<Edit> {
    let Some(suspect) = tree.tokens.iter().rposition(|token| token.suspect) else {
        return Vec::new();
    };
    let cut = |from: usize| {
        let others = in_blocks(tree).filter(|node| {
            node.span.start >= from
                && !tree.with_semicolon(&node.span).contains(&suspect)
                && tree
                    .parent(node)
                    .is_some_and(|block| block.span.contains(&suspect))
        });
        let edits: Vec<Edit> = others.map(|node| delete(tree, node)).collect();
        Edit::put(tree.whole(), &tree.apply(&edits))
    };
    vec![cut(0), cut(suspect)]
}

/// A branch, a loop, a label or a block gives way to one of its parts.
pub fn branches(tree: &Tree) -> Vec<Edit> {
    let mut edits = Vec::new();
    for node in &tree.nodes {
        let whole = tree.with_semicolon(&node.span);
        let inner = |block: &Node| tree.text(&(block.span.start + 1..block.span.end - 1));
        let in_block = tree
            .parent(node)
            .is_some_and(|parent| parent.role == Role::Block);
        if node.role == Role::Block && in_block && node.span.len() > 1 {
            edits.push(Edit::put(whole, inner(node)));
            continue;
        } else if node.role != Role::Statement {
            continue;
        }
        // What a `for` declares is kept for its body.
        let declared = tree
            .children(node)
            .next()
            .filter(|first| first.role == Role::Locals);
        let declared = declared.map_or(&[][..], |first| tree.text(&first.span));
        for &part in node.children.iter().rev() {
            let part = &tree.nodes[part];
            let mut kept = match part.role {
                Role::Block if in_block && part.span.len() > 1 => inner(part).to_vec(),
                Role::Locals => continue,
                _ => tree.text(&part.span).to_vec(),
            };
            if kept
                .last()
                .is_some_and(|last| !last.is(";") && !last.is("}"))
            {
                kept.extend(lex(";"));
            }
            edits.push(Edit::put(whole.clone(), &[declared, &kept].concat()));
            if tree.is(part.span.start.wrapping_sub(1), "else") {
                edits.push(Edit::cut(part.span.start - 1..whole.end));
            }
        }
    }
    edits
}

/// Gives the function that `node` is in one more parameter, if nothing calls it.
fn with_parameter(tree: &Tree, node: &Node, edit: Edit, parameter: &[Token]) -> Option<Edit> {
    let function = &tree.nodes[node.root];
    let open = parameter_list(tree, function)?;
    let is_void = tree.is(open + 1, "void") && tree.is(open + 2, ")");
    (tree.places(&function.label, tree.whole()).len() == 1).then(|| {
        let place = open + 1..open + 1 + usize::from(is_void);
        edit.and(place, &[parameter, &lex(",")].concat())
    })
}

/// Variables that are declared alone in a block, each with the place of its `=`.
fn lone_variables(tree: &Tree) -> impl Iterator<Item = (&Node, Option<usize>)> {
    in_blocks(tree)
        .filter(|node| node.role == Role::Locals && tree.find(",", &node.span).is_none())
        .map(|node| (node, tree.find("=", &node.span)))
}

/// A variable becomes a parameter. The compiler still cannot know its value, but nothing is needed
/// to compute it.
pub fn variables_to_parameters(tree: &Tree) -> Vec<Edit> {
    let moved = lone_variables(tree).filter_map(|(node, equals)| {
        let declarator = node.span.start..equals?;
        let edit = Edit::cut(node.span.clone());
        with_parameter(tree, node, edit, tree.text(&declarator))
            .filter(|_| tree.find("[", &declarator).is_none())
    });
    moved.collect()
}

/// A variable gives way to its value.
pub fn variables_to_values(tree: &Tree) -> Vec<Edit> {
    let written_out = lone_variables(tree).filter_map(|(node, equals)| {
        let value = tree.text(&(equals? + 1..node.span.end - 1));
        let name = &tree.children(node).next()?.label;
        let uses = tree.places(name, node.span.end..tree.parent(node)?.span.end);
        let edit = Edit::cut(node.span.clone());
        Some(
            uses.iter()
                .fold(edit, |edit, &at| edit.and(at..at + 1, value)),
        )
    });
    written_out.collect()
}

/// A list keeps only its first element.
pub fn initialisers(tree: &Tree) -> Vec<Edit> {
    let lists = tree
        .with_role(Role::List)
        .filter(|list| tree.is(list.span.start, "{"));
    let shortened = lists.filter_map(|list| {
        let inside = list.span.start + 1..list.span.end - 1;
        Some(Edit::cut(tree.find(",", &inside)?..inside.end))
    });
    shortened.collect()
}

/// An expression gives way to a constant, a new parameter or one of its operands; the largest first.
pub fn expressions(tree: &Tree) -> Vec<Edit> {
    let name = (0..)
        .map(|number| format!("x{number}"))
        .find(|name| tree.places(name, tree.whole()).is_empty())
        .expect("there are more names than tokens");
    let mut edits = Vec::new();
    for node in tree.with_role(Role::Expression) {
        let (span, kind) = (&node.span, node.label.replace("__private", ""));
        let is_statement = tree
            .parent(node)
            .is_some_and(|parent| parent.role == Role::Block);
        let is_called = span.len() == 1 && tree.is(span.end, "(");
        if !is_statement && !is_called && !tree.is(span.end, "=") {
            // A null pointer would make nonsense of the example, and soon of the compile.
            let is_value = !kind.contains(['*', '[']);
            edits.extend(is_value.then(|| Edit::write(span.clone(), "0")));
            if span.len() > 4 && !kind.contains(['(', '[']) && kind != "void" {
                let edit = Edit::write(span.clone(), &name);
                edits.extend(with_parameter(
                    tree,
                    node,
                    edit,
                    &lex(&format!("{kind} {name}")),
                ));
                edits.extend(is_value.then(|| Edit::write(span.clone(), &format!("({kind})0"))));
            }
            edits.extend((is_value && span.len() > 1).then(|| Edit::write(span.clone(), "1")));
        }
        let operands = tree
            .children(node)
            .filter(|child| child.role == Role::Expression);
        let operands = operands.filter(|operand| !tree.is(operand.span.end, "("));
        edits.extend(operands.map(|operand| Edit::put(span.clone(), tree.text(&operand.span))));
    }
    edits
}
