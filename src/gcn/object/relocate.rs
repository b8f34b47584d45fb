//! Relocations. Their types and formulas are those of LLVM's AMDGPU usage guide.

use anyhow::{Context, Result, bail};
use object::{ObjectSymbol, ObjectSymbolTable, Relocation, RelocationFlags, RelocationTarget};

use super::Object;

/// `R_AMDGPU_*`.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(u32)]
enum Type {
    None = 0,
    Abs32Lo = 1,
    Abs32Hi = 2,
    Abs64 = 3,
    Rel32 = 4,
    Rel64 = 5,
    Abs32 = 6,
    GotPcRel = 7,
    GotPcRel32Lo = 8,
    GotPcRel32Hi = 9,
    Rel32Lo = 10,
    Rel32Hi = 11,
    Relative64 = 13,
    Rel16 = 14,
}

impl Object {
    pub(super) fn relocate<'a>(
        &mut self,
        at: u64,
        relocation: &Relocation,
        table: Option<impl ObjectSymbolTable<'a>>,
        start: impl Fn(object::SectionIndex) -> Option<u64>,
    ) -> Result<()> {
        let RelocationFlags::Elf { r_type } = relocation.flags() else {
            bail!("a relocation has no type");
        };
        let (symbol, slot) = match relocation.target() {
            RelocationTarget::Symbol(index) => {
                let symbol = table.context("it has no symbols")?.symbol_by_index(index)?;
                let section = || {
                    symbol
                        .section_index()
                        .and_then(&start)
                        .map(|start| (start, 0))
                };
                let named = self.symbols.get(symbol.name()?).copied();
                named
                    .or_else(section)
                    .context("a relocation names a symbol that is not loaded")?
            }
            _ => (0, 0),
        };
        let kind = Type::from_repr(r_type.0)
            .with_context(|| format!("it has a relocation of the unknown type {}", r_type.0))?;
        let size = match kind {
            Type::Abs64 | Type::Rel64 | Type::Relative64 => 8,
            Type::Rel16 => 2,
            _ => 4,
        };
        let span = self.span(at, size)?;
        let mut held = [0; 8];
        held[..size].copy_from_slice(&self.image[span.clone()]);
        let addend = match relocation.has_implicit_addend() {
            true if size == 8 => i64::from_le_bytes(held),
            true if size == 4 => (i64::from_le_bytes(held) as i32).into(),
            _ => relocation.addend(),
        };
        let (absolute, through) = (
            symbol.wrapping_add_signed(addend),
            slot.wrapping_add_signed(addend).wrapping_sub(at),
        );
        let value = match kind {
            Type::None => return Ok(()),
            Type::Abs32Lo | Type::Abs64 | Type::Abs32 => absolute,
            Type::Abs32Hi => absolute >> 32,
            Type::Rel32 | Type::Rel64 | Type::Rel32Lo => absolute.wrapping_sub(at),
            Type::Rel32Hi => absolute.wrapping_sub(at) >> 32,
            Type::GotPcRel | Type::GotPcRel32Lo => through,
            Type::GotPcRel32Hi => through >> 32,
            Type::Relative64 => Self::BASE.wrapping_add_signed(addend),
            Type::Rel16 => absolute.wrapping_sub(at + 4) / 4,
        };
        self.image[span].copy_from_slice(&value.to_le_bytes()[..size]);
        Ok(())
    }
}
