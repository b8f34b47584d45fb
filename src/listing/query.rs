//! Questions about a listing. All its vectors are in text order, so each is a binary search.

use super::*;

/// One operand of a PHI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Incoming {
    /// As written: `%x`, `0`, `poison`, `undef %5.sub0:sreg_64`.
    pub text: Span,
    /// None for a constant.
    pub value: Option<SymbolId>,
    pub block: SymbolId,
}

impl Listing {
    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    pub fn str(&self, span: Span) -> &str {
        match (span.start as usize).checked_sub(self.text.len()) {
            Some(start) => &self.spelled[start..start + span.range().len()],
            None => &self.text[span.range()],
        }
    }

    pub fn name(&self, symbol: SymbolId) -> &str {
        self.str(self[symbol].name)
    }

    pub fn opcode(&self, instruction: InstId) -> &str {
        self.str(self[instruction].opcode)
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    /// Without its line ending; empty past the last line.
    pub fn line(&self, line: usize) -> &str {
        self.str(self.line_span(line))
    }

    pub fn line_span(&self, line: usize) -> Span {
        self.lines.get(line).copied().unwrap_or_default()
    }

    /// The line on which a span starts.
    pub fn line_of(&self, span: Span) -> usize {
        self.lines
            .partition_point(|line| line.start <= span.start)
            .saturating_sub(1)
    }

    /// The line and column at which a span starts.
    pub fn position(&self, span: Span) -> (usize, usize) {
        let line = self.line_of(span);
        (
            line,
            span.start.saturating_sub(self.line_span(line).start) as usize,
        )
    }

    /// The text of whole lines, such as a function's, without the last line ending.
    pub fn lines_text(&self, lines: Range<usize>) -> &str {
        match self.lines.get(lines) {
            Some(lines @ [first, ..]) => self.str(first.to(lines[lines.len() - 1])),
            _ => "",
        }
    }

    pub fn function_ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = FunctionId> + ExactSizeIterator + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    pub fn function_named(&self, name: &str) -> Option<FunctionId> {
        self.function_ids()
            .find(|&id| self.str(self[id].name) == name)
    }

    pub fn block_named(&self, function: FunctionId, name: &str) -> Option<BlockId> {
        self[function]
            .blocks
            .iter()
            .find(|&id| self.str(self[id].name) == name)
    }

    pub fn function_at(&self, line: usize) -> Option<FunctionId> {
        let at = self
            .functions
            .partition_point(|f| f.lines.start <= line)
            .checked_sub(1)?;
        self.functions[at]
            .lines
            .contains(&line)
            .then_some(FunctionId(at as u32))
    }

    /// The block that a line of a function lies in or follows; for its header, the entry.
    pub fn block_at(&self, line: usize) -> Option<BlockId> {
        let blocks = self[self.function_at(line)?].blocks;
        let after = self.blocks[blocks.range()].partition_point(|block| block.lines.start <= line);
        (!blocks.is_empty()).then(|| blocks.at(after.saturating_sub(1)))
    }

    pub fn instruction_at(&self, line: usize) -> Option<InstId> {
        let at = self
            .instructions
            .partition_point(|i| i.line() <= line)
            .checked_sub(1)?;
        (self.lines.get(line)?.start < self.instructions[at].span.end).then_some(InstId(at as u32))
    }

    /// The instruction that a mention is part of.
    pub fn instruction_of(&self, mention: &Mention) -> Option<InstId> {
        let at = self
            .instructions
            .partition_point(|i| i.span.start <= mention.span.start)
            .checked_sub(1)?;
        (mention.span.end <= self.instructions[at].span.end).then_some(InstId(at as u32))
    }

    pub fn edges(&self, block: BlockId) -> &[Edge] {
        let edges = &self[block].edges;
        &self.edges[edges.start as usize..edges.end as usize]
    }

    /// The symbols that an instruction or debug record names, in order, its result included.
    pub fn mentions(&self, instruction: &Instruction) -> &[Mention] {
        &self.mentions[instruction.mentions.start as usize..instruction.mentions.end as usize]
    }

    pub fn mentions_in(&self, span: Span) -> &[Mention] {
        let rest = &self.mentions[self.mentions.partition_point(|m| m.span.start < span.start)..];
        &rest[..rest.iter().take_while(|m| m.span.start < span.end).count()]
    }

    pub fn mention_at(&self, line: usize, column: usize) -> Option<&Mention> {
        let line = self.line_span(line);
        self.mentions_in(line)
            .iter()
            .find(|m| m.span.range().contains(&(line.start as usize + column)))
    }

    /// Every mention of a symbol, in order. The first call indexes the whole listing.
    pub fn mentions_of(&self, symbol: SymbolId) -> impl DoubleEndedIterator<Item = &Mention> {
        let (grouped, starts) = self.by_symbol.get_or_init(|| {
            let mut starts = vec![0u32; self.symbols.len() + 1];
            self.mentions
                .iter()
                .for_each(|mention| starts[mention.symbol.index()] += 1);
            (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
            let mut grouped = vec![0; self.mentions.len()];
            for (at, mention) in self.mentions.iter().enumerate().rev() {
                starts[mention.symbol.index()] -= 1;
                grouped[starts[mention.symbol.index()] as usize] = at as u32;
            }
            (grouped, starts)
        });
        let group = starts[symbol.index()] as usize..starts[symbol.index() + 1] as usize;
        grouped[group].iter().map(|&at| &self.mentions[at as usize])
    }

    pub fn uses(&self, symbol: SymbolId) -> impl DoubleEndedIterator<Item = &Mention> {
        self.mentions_of(symbol)
            .filter(|mention| mention.role == Role::Use)
    }

    /// The line and column where a symbol is first defined, even if it is only implied there.
    pub fn definition(&self, symbol: SymbolId) -> Option<(usize, usize)> {
        let line = match self[symbol].definition? {
            Definition::Instruction(id) => self[id].line(),
            Definition::Block(id) => self[id].lines.start,
            Definition::Function(id) => self[id].lines.start,
            Definition::Argument(_) => self[self[symbol].function?].lines.start,
            Definition::Line(line) => line as usize,
        };
        let written = self
            .mentions_in(self.line_span(line))
            .iter()
            .find(|m| m.symbol == symbol);
        Some(written.map_or((line, 0), |mention| self.position(mention.span)))
    }

    pub fn is_phi(&self, instruction: InstId) -> bool {
        matches!(self.opcode(instruction), "phi" | "PHI" | "G_PHI")
    }

    /// IR only: machine blocks need no terminator.
    pub fn is_terminator(&self, instruction: InstId) -> bool {
        self.language == Language::Ir && ir::is_terminator(self.opcode(instruction))
    }

    /// The operands of a PHI, in IR or MIR.
    pub fn incoming(&self, phi: InstId) -> Vec<Incoming> {
        let tokens = self.tokens_in(self[phi].span);
        let is = |token: &Token, text: &str| self.str(token.span) == text;
        let mut incoming = Vec::new();
        let mut from = tokens
            .iter()
            .position(|token| token.class == Class::Opcode)
            .map_or(0, |at| at + 1);
        for (at, token) in tokens.iter().enumerate() {
            let (Class::Block, Some((block, _))) = (token.class, token.symbol) else {
                continue;
            };
            let operand = tokens.get(from..at).unwrap_or_default();
            let Some(comma) = operand.iter().rposition(|token| is(token, ",")) else {
                continue;
            };
            let mut value = &operand[..comma];
            let start = if self.language == Language::Ir {
                if !tokens.get(at + 1).is_some_and(|next| is(next, "]")) {
                    continue;
                }
                // Back to the bracket that opens this pair, past those of an array constant.
                let mut depth = 0;
                value.iter().rposition(|token| {
                    depth += i32::from(is(token, "]")) - i32::from(is(token, "["));
                    depth < 0
                })
            } else {
                value
                    .iter()
                    .take_while(|token| token.class == Class::Punctuation)
                    .count()
                    .checked_sub(1)
            };
            value = &value[start.map_or(0, |at| at + 1)..];
            if let (Some(first), Some(last)) = (value.first(), value.last()) {
                let named = value
                    .iter()
                    .find(|token| token.class == Class::Value)
                    .and_then(|token| token.symbol);
                incoming.push(Incoming {
                    text: first.span.to(last.span),
                    value: named.map(|(symbol, _)| symbol),
                    block,
                });
            }
            from = at + 1;
        }
        incoming
    }
}
