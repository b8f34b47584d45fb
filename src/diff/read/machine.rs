//! The statements of MIR and assembly, and the lines of a text in no known language.
//!
//! Virtual registers, blocks, stack slots and local labels are names. A physical register is not:
//! which one an instruction uses is part of what it does, though a difference of a class of its own.

use super::ir::PLAIN;
use super::writer::{Traits, Writer};
use crate::diff::body::{AtomKind, Order, Role};
use crate::diff::class::Class;
use crate::diff::key;
use crate::listing::{self, Class as Lexeme, Instruction, Language, SymbolKind, Token};

/// The class of the data in the current section of an assembly file.
pub struct Section {
    data: Class,
    /// Between `.amdgpu_metadata` and its end.
    in_metadata: bool,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            data: Class::Code,
            in_metadata: false,
        }
    }
}

pub fn instruction(out: &mut Writer, tokens: &[Token], instruction: &Instruction, is_debug: bool) {
    let line = instruction.line() as u32;
    if is_debug {
        return remark(out, tokens, line, Class::Metadata);
    }
    let opcode = out.scope.listing.str(instruction.opcode);
    let is_mir = out.scope.listing.language == Language::Mir;
    let is_phi = is_mir && opcode.ends_with("PHI");
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        let text = out.text(token);
        let next = tokens.get(at + 1).map_or("", |next| out.text(next));
        at += 1;
        match text {
            "," if is_phi => {}
            "," => out.slot = out.slot.wrapping_add(1),
            _ if token.span == instruction.opcode => {
                out.spelled(token, Class::Code);
                out.slot = out.slot.wrapping_add(1);
            }
            _ if !is_mir => atom(out, token, Class::Code),
            "debug-location" | "debug-instr-number" | "pcsections" => {
                trailer(out, &tokens[at - 1..]);
                break;
            }
            ":" if next == ":" => {
                trailer(out, &tokens[at + 1..]);
                break;
            }
            "(" if next == "tied-def" && at + 2 < tokens.len() => {
                let span = token.span.to(tokens[at + 2].span);
                out.word(
                    key::of_text(out.scope.listing.str(span)),
                    span,
                    Class::Flags,
                );
                at += 3;
            }
            "killed" | "dead" | "undef" | "renamable" | "early-clobber" | "internal"
            | "debug-use" => {
                out.spelled(token, Class::Flags);
            }
            // `nsw`, `frame-setup` and the like stand just before the opcode.
            _ if token.class == Lexeme::Keyword && precede_opcode(&tokens[at..], instruction) => {
                out.overall(key::of_text(text), token.span, Class::Flags);
            }
            _ => {
                atom(out, token, Class::Code);
                if is_phi && token.class == Lexeme::Block {
                    out.slot = out.slot.wrapping_add(1);
                }
                at += repeated_type(out, token, &tokens[at..]);
            }
        }
    }
    let traits = Traits {
        order: if is_phi { Order::Entries } else { Order::Fixed },
        pure: is_phi,
        opcode: Some(key::of_text(opcode)),
        meaning: None,
    };
    out.close(Role::Instruction, line, traits);
}

fn precede_opcode(rest: &[Token], instruction: &Instruction) -> bool {
    let mut words = rest
        .iter()
        .take_while(|it| matches!(it.class, Lexeme::Keyword | Lexeme::Opcode));
    words.any(|token| token.span == instruction.opcode)
}

/// A dump repeats a virtual register's class and type at each use, where they would turn one
/// change into many. Writes its subregister, if any, and returns how many tokens belong to it.
fn repeated_type(out: &mut Writer, token: &Token, rest: &[Token]) -> usize {
    let Some((symbol, listing::Role::Use)) = token.symbol else {
        return 0;
    };
    let symbol = &out.scope.listing[symbol];
    if symbol.kind != SymbolKind::Value || symbol.definition.is_none() {
        return 0;
    }
    let text = |at: usize| rest.get(at).map_or("", |token| out.text(token));
    let has_subregister = text(0).starts_with('.');
    let mut length = usize::from(has_subregister);
    if text(length) == ":" && text(length + 1) != ":" {
        length += 2;
    }
    if text(length) == "(" && text(length + 1) != "tied-def" {
        length = (length..rest.len())
            .find(|&at| text(at) == ")")
            .map_or(length, |at| at + 1);
    }
    if has_subregister {
        out.spelled(&rest[0], Class::Code);
    }
    length.min(rest.len())
}

/// Memory operands and debug locations.
fn trailer(out: &mut Writer, tokens: &[Token]) {
    out.slot = 0;
    for token in tokens
        .iter()
        .filter(|token| token.class != Lexeme::Punctuation)
    {
        let class = match out.text(token) {
            "volatile" | "syncscope" | "unordered" | "monotonic" | "acquire" | "release"
            | "acq_rel" | "seq_cst" => Class::Flags,
            _ => Class::Metadata,
        };
        atom(out, token, class);
    }
}

fn atom(out: &mut Writer, token: &Token, class: Class) {
    let (scope, text, span) = (out.scope, out.text(token), token.span);
    match token
        .symbol
        .map(|(symbol, role)| (scope.listing[symbol].kind, symbol, role))
    {
        Some((SymbolKind::Value, symbol, listing::Role::Definition)) => {
            out.local(AtomKind::Def, symbol, span, class);
        }
        Some((SymbolKind::Value | SymbolKind::Block, symbol, _)) => {
            out.local(AtomKind::Use, symbol, span, class)
        }
        Some((SymbolKind::Metadata, symbol, _)) => {
            out.local(AtomKind::Use, symbol, span, Class::Metadata)
        }
        Some((SymbolKind::Global, symbol, _)) => out.word(scope.keys[&symbol], span, class),
        _ if scope.listing.language == Language::Unknown => out.spelled(token, class),
        _ if token.class == Lexeme::Register && class == Class::Code => {
            out.spelled(token, Class::Registers)
        }
        // The name of the IR that it came from.
        _ if text.starts_with("%ir") => out.word(0, span, Class::Metadata),
        _ if text.starts_with("%stack.") => {
            let number = text.split('.').nth(1).unwrap_or(text);
            out.name(AtomKind::Use, key::of_text(number), span, class);
        }
        _ if matches!(token.class, Lexeme::Value | Lexeme::Block) || text.starts_with(".L") => {
            out.name(AtomKind::Use, key::of_text(text), span, class);
        }
        _ => out.spelled(token, class),
    }
}

/// What a MIR block's label says of it, such as its alignment.
pub fn label(out: &mut Writer, tokens: &[Token]) {
    let bracket = tokens.iter().skip_while(|token| out.text(token) != "(");
    let says_something =
        |it: &&Token| it.class != Lexeme::Punctuation && !out.text(it).starts_with("%ir");
    for token in Vec::from_iter(bracket.filter(says_something)) {
        out.spelled(token, Class::Attributes);
    }
}

/// A line that is neither label nor instruction.
pub fn note(out: &mut Writer, tokens: &[Token], line: usize, section: &mut Section) {
    let first = out.text(&tokens[0]);
    let second = tokens.get(1).map_or("", |token| out.text(token));
    let class = match out.scope.listing.language {
        Language::Mir => match first {
            "successors" | "Successors" => return successors(out, tokens, line as u32),
            "liveins" | "Live" | "Function" => {
                let registers = tokens
                    .iter()
                    .filter(|token| token.class == Lexeme::Register);
                registers.for_each(|token| out.spelled(token, Class::Attributes));
                let traits = Traits {
                    order: Order::Entries,
                    opcode: Some(0),
                    ..PLAIN
                };
                if !out.atoms.is_empty() {
                    out.close(Role::Note(Class::Attributes), line as u32, traits);
                }
                return;
            }
            "Predecessors" | "..." => return,
            // A `.mir` file lists virtual registers by number; their definitions say as much.
            "-" if ["class:", "virtual-reg:"]
                .iter()
                .any(|it| out.scope.listing.line(line).contains(it)) =>
            {
                return;
            }
            "}" => Class::Code,
            _ => Class::Attributes,
        },
        Language::Assembly(_) => match section.class_of(first, second) {
            Some(class) => class,
            None => return,
        },
        _ => Class::Code,
    };
    remark(out, tokens, line as u32, class);
}

fn remark(out: &mut Writer, tokens: &[Token], line: u32, class: Class) {
    for token in tokens {
        atom(out, token, class);
        out.slot = out.slot.wrapping_add(1);
    }
    out.close(Role::Note(class), line, PLAIN);
}

fn successors(out: &mut Writer, tokens: &[Token], line: u32) {
    for token in tokens {
        match token.class {
            Lexeme::Block => {
                out.slot = out.slot.wrapping_add(1);
                atom(out, token, Class::Code);
            }
            Lexeme::Number => {
                out.overall(key::of_text(out.text(token)), token.span, Class::Metadata)
            }
            _ => {}
        }
    }
    if !out.atoms.is_empty() {
        let traits = Traits {
            order: Order::Entries,
            opcode: Some(1),
            ..PLAIN
        };
        out.close(Role::Note(Class::Code), line, traits);
    }
}

impl Section {
    /// The class of a line of assembly that starts with these two words; none if it says nothing.
    fn class_of(&mut self, first: &str, second: &str) -> Option<Class> {
        if first.starts_with(".amd") && first.ends_with("_metadata") {
            self.in_metadata = true;
        } else if first.starts_with(".end_amd") {
            self.in_metadata = false;
        } else if matches!(first, ".section" | ".text" | ".data" | ".bss") {
            self.data = match second.trim_start_matches('"') {
                name if name.starts_with(".debug") || name.starts_with(".eh_frame") => {
                    Class::Metadata
                }
                name if name.starts_with(".AMDGPU") || name.starts_with(".note") => {
                    Class::Attributes
                }
                _ => Class::Code,
            };
        }
        Some(match first {
            _ if self.in_metadata => Class::Metadata,
            ".ident" | ".file" | ".reg" | "{" | "}" => return None,
            ".loc" => Class::Metadata,
            _ if first.starts_with(".cfi") => Class::Metadata,
            _ if second == ":" && first.starts_with(['.', '$']) => return None,
            ".byte" | ".short" | ".half" | ".word" | ".long" | ".quad" | ".dword" | ".zero"
            | ".ascii" | ".asciz" | ".string" | ".inst" | ".insn" => self.data,
            // PTX declares parameters and variables with directives.
            ".param" | ".global" | ".const" | ".shared" | ".local" => Class::Code,
            ".visible" | ".weak" if second.starts_with('.') => Class::Code,
            _ => Class::Attributes,
        })
    }
}
