//! Where each generation keeps the fields that move.

use crate::gcn::{Format, Generation};

/// A field's lowest bit, counted through both words, and its width.
pub type Field = (u32, u32);
const ABSENT: Field = (0, 0);

pub struct Layout {
    /// By the top six bits. Formats that have no table are only named, and skipped.
    pub formats: &'static [(u64, Result<Format, &'static str>)],
    pub vop3_opcode: Field,
    /// Where VOP1's opcodes start among VOP3's; VOP2's start at 256.
    pub vop1_in_vop3: u32,
    pub clamp: Field,
    pub op_sel: Field,
    pub ds_opcode: Field,
    pub gds: Field,
    pub addr64: Field,
    pub buffer_slc: Field,
    pub buffer_dlc: Field,
    pub flat_dlc: Field,
    pub flat_offset_bits: u32,
    /// The scalar base of a global access that has none.
    pub no_base: u64,
}

impl Layout {
    pub fn of(generation: Generation) -> &'static Self {
        match generation {
            Generation::Gfx6 => &GFX6,
            Generation::Gfx9 => &GFX9,
            Generation::Gfx10 => &GFX10,
        }
    }
}

const GFX6: Layout = Layout {
    formats: &[
        (0x30, Ok(Format::Smem)),
        (0x31, Ok(Format::Smem)),
        (0x34, Ok(Format::Vop3)),
        (0x36, Ok(Format::Ds)),
        (0x38, Ok(Format::Mubuf)),
        (0x3a, Err("a typed buffer instruction")),
        (0x3c, Err("an image instruction")),
        (0x3e, Err("an export")),
    ],
    vop3_opcode: (17, 9),
    vop1_in_vop3: 384,
    clamp: (11, 1),
    op_sel: ABSENT,
    ds_opcode: (18, 8),
    gds: (17, 1),
    addr64: (15, 1),
    buffer_slc: (54, 1),
    buffer_dlc: ABSENT,
    flat_dlc: ABSENT,
    flat_offset_bits: 0,
    no_base: 0,
};

const GFX9: Layout = Layout {
    formats: &[
        (0x30, Ok(Format::Smem)),
        (0x31, Err("an export")),
        (0x34, Ok(Format::Vop3)),
        (0x36, Ok(Format::Ds)),
        (0x37, Ok(Format::Flat)),
        (0x38, Ok(Format::Mubuf)),
        (0x3a, Err("a typed buffer instruction")),
        (0x3c, Err("an image instruction")),
    ],
    vop3_opcode: (16, 10),
    vop1_in_vop3: 320,
    clamp: (15, 1),
    op_sel: (11, 4),
    ds_opcode: (17, 8),
    gds: (16, 1),
    addr64: ABSENT,
    buffer_slc: (17, 1),
    flat_offset_bits: 13,
    no_base: 0x7f,
    ..GFX6
};

const GFX10: Layout = Layout {
    formats: &[
        (0x33, Ok(Format::Vop3p)),
        (0x35, Ok(Format::Vop3)),
        (0x36, Ok(Format::Ds)),
        (0x37, Ok(Format::Flat)),
        (0x38, Ok(Format::Mubuf)),
        (0x3a, Err("a typed buffer instruction")),
        (0x3c, Err("an image instruction")),
        (0x3d, Ok(Format::Smem)),
        (0x3e, Err("an export")),
    ],
    vop1_in_vop3: 384,
    ds_opcode: (18, 8),
    gds: (17, 1),
    buffer_slc: (54, 1),
    buffer_dlc: (15, 1),
    flat_dlc: (12, 1),
    flat_offset_bits: 12,
    no_base: 0x7d,
    ..GFX9
};
