//! The statements of IR: which atoms each kind has, and which of its forms mean the same.

use super::spelling::{Context, spell};
use super::writer::{Traits, Writer};
use crate::diff::body::{Atom, AtomKind, Order, Role};
use crate::diff::class::Class;
use crate::diff::key::{self, Key, mix};
use crate::listing::{Class as Lexeme, Instruction, Span, Token};

pub const PLAIN: Traits = Traits {
    order: Order::Fixed,
    pure: false,
    opcode: None,
    meaning: None,
};

pub fn instruction(out: &mut Writer, tokens: &[Token], instruction: &Instruction) {
    let opcode = out.scope.listing.str(instruction.opcode);
    let line = instruction.line() as u32;
    if instruction
        .result
        .is_some_and(|result| out.aliases.contains_key(&result))
    {
        return;
    }
    let mut traits = Traits {
        opcode: Some(key::of_text(opcode)),
        pure: is_pure(opcode),
        ..PLAIN
    };
    let context = match opcode {
        "switch" => return switch(out, tokens, line, traits),
        "phi" => Context::Phi,
        "shufflevector" => Context::Shuffle,
        "call" | "invoke" | "callbr" => Context::Call,
        _ => Context::Plain,
    };
    spell(out, tokens, context);
    let two_operands = || out.atoms.iter().filter(|atom| atom.is_operand()).count() == 2;
    match opcode {
        "phi" => {
            traits.order = Order::Entries;
            let brackets = [b'[', b']'].map(Key::from);
            (out.atoms).retain(|atom| atom.kind != AtomKind::Word || !brackets.contains(&atom.key));
        }
        "add" | "mul" | "and" | "or" | "xor" | "fadd" | "fmul" if two_operands() => {
            traits.order = Order::Commutes;
        }
        "icmp" | "fcmp" if two_operands() => comparison(out, &mut traits),
        "getelementptr" => traits.meaning = address(out, tokens, instruction.opcode),
        "load" | "store" | "alloca" => imply_alignment(out, tokens, instruction.opcode),
        "call" => {
            let callee = callee(out, tokens);
            respell_intrinsic(out, callee);
        }
        _ => {}
    }
    out.close(Role::Instruction, line, traits);
}

/// Division is missing because it may trap.
fn is_pure(opcode: &str) -> bool {
    matches!(
        opcode,
        "phi"
            | "add"
            | "sub"
            | "mul"
            | "and"
            | "or"
            | "xor"
            | "shl"
            | "lshr"
            | "ashr"
            | "fneg"
            | "fadd"
            | "fsub"
            | "fmul"
            | "fdiv"
            | "frem"
            | "icmp"
            | "fcmp"
            | "select"
            | "trunc"
            | "zext"
            | "sext"
            | "fptrunc"
            | "fpext"
            | "fptoui"
            | "fptosi"
            | "uitofp"
            | "sitofp"
            | "ptrtoint"
            | "inttoptr"
            | "bitcast"
            | "addrspacecast"
            | "freeze"
            | "getelementptr"
            | "extractelement"
            | "insertelement"
            | "shufflevector"
            | "extractvalue"
            | "insertvalue"
            | "alloca"
    )
}

/// Each case is a statement, so that one changed case is one changed line.
fn switch(out: &mut Writer, tokens: &[Token], line: u32, traits: Traits) {
    let is = |token: &Token, text: &str| out.text(token) == text;
    let open = tokens
        .iter()
        .position(|token| is(token, "["))
        .unwrap_or(tokens.len());
    let close = tokens
        .iter()
        .rposition(|token| is(token, "]"))
        .unwrap_or(tokens.len())
        .max(open);
    spell(out, &tokens[..open], Context::Plain);
    spell(
        out,
        tokens.get(close + 1..).unwrap_or_default(),
        Context::Plain,
    );
    out.close(Role::Instruction, line, traits);
    let cases = tokens.get(open + 1..close).unwrap_or_default();
    for case in cases.split_inclusive(|token| token.class == Lexeme::Block) {
        spell(out, case, Context::Plain);
        let line = out.scope.listing.line_of(case[0].span) as u32;
        out.close(
            Role::Case,
            line,
            Traits {
                pure: true,
                ..traits
            },
        );
    }
}

/// `a > b` is read as `b < a`.
fn comparison(out: &Writer, traits: &mut Traits) {
    let mut code = out
        .atoms
        .iter()
        .filter(|atom| atom.is_code() && atom.kind == AtomKind::Word);
    let (Some(opcode), Some(predicate)) = (code.next(), code.next()) else {
        return;
    };
    let text = out.scope.listing.str(predicate.span);
    let Some((sign, relation)) = text.split_at_checked(1).filter(|_| text.len() == 3) else {
        traits.order = Order::Commutes;
        return;
    };
    let relation = match relation {
        "gt" | "ge" => {
            traits.order = Order::Mirrored;
            &relation[1..]
        }
        "lt" | "le" => &relation[1..],
        _ => {
            traits.order = Order::Commutes;
            return;
        }
    };
    let words = [opcode.key, key::of_text(sign), key::of_text(relation)];
    traits.meaning = Some(key::ordered(
        words.into_iter().chain(code.map(|atom| atom.key)),
    ));
}

/// The pointer, the bytes added to it, and the factor and type of each variable index.
fn address(out: &mut Writer, tokens: &[Token], opcode: Span) -> Option<Key> {
    let listing = out.scope.listing;
    let code = |slot: fn(u16) -> bool| {
        out.atoms
            .iter()
            .filter(move |it| it.is_code() && slot(it.slot))
    };
    let mut meaning = key::ordered(code(|slot| slot == 1).map(Atom::blind));
    let (mut indices, mut words) = (Vec::new(), code(|slot| slot > 1));
    while let Some(kind) = words.next() {
        let index = words.next().filter(|index| index.slot == kind.slot)?;
        if !listing.str(kind.span).starts_with('i') {
            return None;
        } else if index.kind == AtomKind::Use {
            meaning = mix(meaning, kind.key);
            indices.push(None);
        } else {
            indices.push(Some(listing.str(index.span).parse().ok()?));
        }
    }
    let indexed = from_first_type(tokens, opcode)?;
    let offset = out.layouts.offset(out.scope, indexed, &indices)?;
    Some(key::ordered(
        [meaning, offset.constant as Key]
            .into_iter()
            .chain(offset.factors),
    ))
}

fn from_first_type(tokens: &[Token], opcode: Span) -> Option<&[Token]> {
    let starts_type = |token: &Token| {
        token.span.start > opcode.start && matches!(token.class, Lexeme::Type | Lexeme::Punctuation)
    };
    Some(&tokens[tokens.iter().position(starts_type)?..])
}

/// Handwritten IR may leave out an alignment that is the type's own; LLVM always prints it.
fn imply_alignment(out: &mut Writer, tokens: &[Token], opcode: Span) {
    if tokens.iter().rev().any(|token| out.text(token) == "align") {
        return;
    }
    let accessed = from_first_type(tokens, opcode).unwrap_or_default();
    if let Some(bytes) = out.layouts.alignment(out.scope, accessed) {
        let nowhere = Span {
            start: opcode.end,
            end: opcode.end,
        };
        out.overall(
            key::of_text(&format!("align {bytes}")),
            nowhere,
            Class::Flags,
        );
    }
}

pub fn callee<'a>(out: &Writer<'a>, tokens: &[Token]) -> &'a str {
    let callee = tokens.iter().find(|token| token.class == Lexeme::Global);
    callee.map_or("", |token| out.text(token))
}

pub fn respell_intrinsic(out: &mut Writer, callee: &str) {
    if callee.starts_with("@llvm.lifetime.") && out.scope.erases_lifetime_sizes {
        if out.atoms.iter().any(|atom| atom.slot == 2) {
            out.atoms
                .retain(|atom| atom.slot != 1 || atom.key == Key::from(b'('));
            (out.atoms.iter_mut().filter(|atom| atom.slot == 2)).for_each(|atom| atom.slot = 1);
        }
    } else if callee == "@llvm.experimental.noalias.scope.decl" {
        let listing = out.scope.listing;
        let scopes = out
            .atoms
            .iter_mut()
            .filter(|atom| listing.str(atom.span).starts_with('!'));
        scopes.for_each(|atom| atom.class = Class::Metadata);
    }
}

/// `#dbg_value(i32 %x, !1, !DIExpression(), !2)`, and the call that it was before LLVM 19.
pub fn debug_record(out: &mut Writer, tokens: &[Token], line: usize) {
    let open = tokens
        .iter()
        .position(|token| out.text(token) == "(")
        .unwrap_or(0);
    if let Some(name) = tokens[..open].last() {
        let kind = out
            .text(name)
            .trim_start_matches("#dbg_")
            .trim_start_matches("@llvm.dbg.");
        out.word(key::of_text(kind), name.span, Class::Metadata);
    }
    let says_something = |token: &&Token| {
        token.class != Lexeme::Attributes
            && !matches!(out.text(token), "metadata" | "!dbg" | "(" | ")")
    };
    let operands: Vec<Token> = tokens[open..]
        .iter()
        .filter(says_something)
        .copied()
        .collect();
    spell(out, &operands, Context::Node);
    for (atom, slot) in out.atoms.iter_mut().zip(0u32..) {
        (atom.class, atom.slot) = (Class::Metadata, slot as u16);
    }
    out.close(Role::Note(Class::Metadata), line as u32, PLAIN);
}

/// A line of a function that the listing could make nothing of.
pub fn stray(out: &mut Writer, tokens: &[Token], line: usize) {
    if !matches!(out.text(&tokens[0]), "{" | "}" | "uselistorder") {
        spell(out, tokens, Context::Node);
        out.close(Role::Note(Class::Code), line as u32, PLAIN);
    }
}
