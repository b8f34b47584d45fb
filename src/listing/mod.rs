//! The one parser for LLVM IR, MIR and assembly.
//!
//! It is shallow: it finds functions, blocks, edges, instructions and the names they define and use,
//! and knows nothing of types or semantics. So it reads any version's output, broken IR and fragments
//! of logs, and never fails: what it does not understand is just a line. Everything is a span into one
//! shared text, held in flat vectors in text order. Lines and columns count from 0; columns are bytes.

mod assembly;
mod builder;
mod detect;
mod ids;
mod il;
mod ir;
mod isa;
mod lexer;
mod mir;
mod query;
mod r600;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::{Index, Range};
use std::sync::{Arc, OnceLock};

pub use ids::{BlockId, FunctionId, Ids, InstId, Span, SymbolId};
pub use lexer::Class;
pub use query::Incoming;
pub use tokens::Token;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Language {
    Ir,
    Mir,
    Assembly(Isa),
    /// None of the above: the listing has lines and nothing else.
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    Gcn,
    R600,
    Ptx,
    RiscV,
    /// The intermediate language of ATI Stream.
    AmdIl,
}

#[derive(Debug, Default)]
pub struct Listing {
    pub language: Language,
    pub functions: Vec<Function>,
    pub blocks: Vec<Block>,
    pub instructions: Vec<Instruction>,
    /// `#dbg_value`, calls of `llvm.dbg.*` and `DBG_VALUE`: none of them counts as an instruction.
    pub debug_records: Vec<Instruction>,
    pub symbols: Vec<Symbol>,
    text: Arc<str>,
    /// Names that are not in the text as they stand.
    spelled: String,
    lines: Vec<Span>,
    edges: Vec<Edge>,
    mentions: Vec<Mention>,
    /// Indices of `mentions` grouped by symbol, and where each group starts.
    by_symbol: OnceLock<(Vec<u32>, Vec<u32>)>,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Empty for a fragment.
    pub name: Span,
    /// From the header to the closing line; in assembly, to the end of the resource comments.
    pub lines: Range<usize>,
    pub blocks: Ids<BlockId>,
    pub instructions: Ids<InstId>,
    /// IR only.
    pub arguments: Vec<SymbolId>,
    /// An entry point, where the text says so (MIR does not).
    pub is_kernel: bool,
    /// Blocks with no header, as LLVM prints a loop: names may be defined outside it.
    pub is_fragment: bool,
}

#[derive(Clone, Debug)]
pub struct Block {
    /// `for.body` or `7` in IR, `bb.3` in MIR, `.LBB0_3` or (if it has no label) `bb.3` in assembly;
    /// R600's go by their address, as `cf.13`.
    pub name: Span,
    /// The IR block that a machine block was made from; empty if the text does not say.
    pub origin: Span,
    pub symbol: SymbolId,
    pub function: FunctionId,
    /// From the label, if there is one, to the last instruction.
    pub lines: Range<usize>,
    pub instructions: Ids<InstId>,
    edges: Range<u32>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    /// Without indentation, slot index or trailing comment. It may cover several lines.
    pub span: Span,
    /// `call` for `tail call`; the mnemonic in assembly.
    pub opcode: Span,
    /// The first value or register that it defines.
    pub result: Option<SymbolId>,
    pub block: BlockId,
    line: u32,
    mentions: Range<u32>,
}

impl Instruction {
    pub fn line(&self) -> usize {
        self.line as usize
    }
}

/// One successor of a block, in the order of the text. A switch may name a block many times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// None if the function has no such block: broken IR, or a fragment.
    pub to: Option<BlockId>,
    pub target: SymbolId,
    pub kind: EdgeKind,
    /// The value of a [`EdgeKind::Case`] in IR; else empty.
    pub case: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EdgeKind {
    Jump,
    /// In machine code: the conditional branch is taken.
    True,
    False,
    Case,
    Default,
    /// Machine code that runs into the next block with no branch at all.
    Fallthrough,
    Unwind,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    /// Without sigil, quotes or escapes.
    pub name: Span,
    pub kind: SymbolKind,
    /// None for module-level symbols.
    pub function: Option<FunctionId>,
    /// The first definition; None if the listing has none.
    pub definition: Option<Definition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    /// An IR value or a virtual register.
    Value,
    /// A physical register, as spelled: `s[0:1]` and `s0` are two symbols.
    Register,
    Block,
    /// A function or a global variable.
    Global,
    Type,
    Attributes,
    Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Instruction(InstId),
    Block(BlockId),
    Function(FunctionId),
    /// The position among the function's arguments.
    Argument(u32),
    /// A declaration, global variable, type, attribute group or metadata node on this line.
    Line(u32),
}

/// One place where the text names a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mention {
    pub symbol: SymbolId,
    /// With its sigil and quotes.
    pub span: Span,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Definition,
    Use,
    /// Named without being used: in a debug record, or in a list of predecessors or live-ins.
    Remark,
}

impl Listing {
    /// Parses text in whichever language it turns out to be.
    pub fn parse(text: impl Into<Arc<str>>) -> Listing {
        let text = text.into();
        let language = detect::language(&text);
        Self::parse_as(text, language)
    }

    pub fn language_of(text: &str) -> Language {
        detect::language(text)
    }

    /// Spans are 32 bits wide, so a text over 2 GiB gives an empty listing of no known language.
    pub fn parse_as(text: impl Into<Arc<str>>, language: Language) -> Listing {
        let text: Arc<str> = text.into();
        if text.len() > i32::MAX as usize {
            return Listing::default();
        }
        let mut builder = builder::Builder::new(&text, language);
        match language {
            Language::Ir => ir::parse(&mut builder),
            Language::Mir => mir::parse(&mut builder),
            Language::Assembly(Isa::AmdIl) => il::parse(&mut builder),
            Language::Assembly(isa) => assembly::parse(&mut builder, isa),
            Language::Unknown => {}
        }
        builder.finish()
    }
}

macro_rules! index_by {
    ($($id:ty => $field:ident: $item:ty),*) => {$(
        impl Index<$id> for Listing {
            type Output = $item;
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }
    )*};
}

index_by! {
    FunctionId => functions: Function,
    BlockId => blocks: Block,
    InstId => instructions: Instruction,
    SymbolId => symbols: Symbol
}
