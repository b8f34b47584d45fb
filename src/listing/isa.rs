//! The little that parsing needs to know of each instruction set: how registers and labels are
//! spelled, which instructions branch, and which operands are written.

use super::Isa;

fn numbered(word: &[u8], prefixes: &[&str]) -> bool {
    prefixes
        .iter()
        .filter_map(|prefix| word.strip_prefix(prefix.as_bytes()))
        .any(|rest| {
            // `v1.l` is half a register, `T0.X` a channel.
            let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            digits > 0 && matches!(rest.get(digits), None | Some(b'.'))
        })
}

pub(super) fn is_register(isa: Isa, word: &[u8]) -> bool {
    match isa {
        Isa::Gcn => {
            numbered(word, &["v", "s", "a", "m", "ttmp"])
                || matches!(
                    word,
                    b"vcc" | b"vcc_lo" | b"vcc_hi" | b"exec" | b"exec_lo" | b"exec_hi"
                )
                || matches!(
                    word,
                    b"scc" | b"flat_scratch" | b"flat_scratch_lo" | b"flat_scratch_hi"
                )
        }
        Isa::R600 => numbered(word, &["T", "KC"]) || word.starts_with(b"PV.") || word == b"PS",
        Isa::RiscV => {
            numbered(word, &["a", "s", "t", "x", "v", "f", "fa", "fs", "ft"])
                || matches!(word, b"zero" | b"ra" | b"sp" | b"gp" | b"tp" | b"fp")
        }
        Isa::AmdIl => numbered(word, &["r", "l", "o", "v", "x", "cb", "sr", "in", "out"]),
        Isa::Ptx => false,
    }
}

/// `.LBB0_1`, and the spellings of other targets and versions.
pub(super) fn is_block_label(word: &[u8]) -> bool {
    [".LBB", "$L__BB", "LBB", "BB"]
        .iter()
        .filter_map(|prefix| word.strip_prefix(prefix.as_bytes()))
        .any(|rest| rest.contains(&b'_') && rest.iter().all(|&b| b == b'_' || b.is_ascii_digit()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    Conditional,
    Jump,
    /// Through a register: a return, a long branch or a jump table.
    Indirect,
    Stop,
}

/// R600's opcodes do not tell whether they branch; `r600.rs` reads their addresses.
pub(super) fn flow(isa: Isa, opcode: &str, predicated: bool) -> Flow {
    match isa {
        Isa::Gcn => match opcode {
            "s_branch" => Flow::Jump,
            "s_setpc_b64" | "s_set_pc_i64" | "s_add_pc_i64" => Flow::Indirect,
            "s_endpgm" => Flow::Stop,
            _ if opcode.starts_with("s_cbranch") => Flow::Conditional,
            _ => Flow::Next,
        },
        Isa::Ptx => match opcode.split('.').next() {
            Some("bra") if predicated => Flow::Conditional,
            Some("bra") => Flow::Jump,
            Some("brx") => Flow::Indirect,
            Some("ret" | "exit") if !predicated => Flow::Stop,
            _ => Flow::Next,
        },
        Isa::RiscV => match opcode.trim_start_matches("c.") {
            "j" | "jump" => Flow::Jump,
            "jr" => Flow::Indirect,
            "ret" | "tail" | "mret" | "unimp" => Flow::Stop,
            "beq" | "bne" | "blt" | "bge" | "bltu" | "bgeu" | "bgt" | "ble" | "bgtu" | "bleu"
            | "beqz" | "bnez" | "blez" | "bgez" | "bltz" | "bgtz" => Flow::Conditional,
            _ => Flow::Next,
        },
        Isa::R600 | Isa::AmdIl => Flow::Next,
    }
}

/// How many leading operands an instruction that does not branch writes. `operands` is their text.
pub(super) fn destinations(isa: Isa, opcode: &str, operands: &str) -> usize {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| opcode.starts_with(prefix));
    match isa {
        Isa::Gcn if opcode.starts_with("v_") => {
            let carry = starts(&["v_add", "v_sub"])
                && (opcode.contains("_co_")
                    || starts(&["v_addc", "v_subb"])
                    // Before gfx9 every integer addition writes a carry, and has four operands.
                    || (starts(&["v_add_i32", "v_add_u32", "v_sub_i32", "v_sub_u32"])
                        || starts(&["v_subrev_i32", "v_subrev_u32"]))
                        && operands.matches(',').count() == 3);
            if carry || starts(&["v_div_scale", "v_mad_u64_u32", "v_mad_i64_i32", "v_mad_co_"]) {
                2
            } else {
                // From gfx10 on, `v_cmpx` writes only `exec`, and does not name it.
                usize::from(!opcode.starts_with("v_cmpx") || operands.matches(',').count() > 1)
            }
        }
        Isa::Gcn if opcode.starts_with("ds_") => {
            let returns = [
                "read", "load", "rtn", "permute", "swizzle", "append", "consume", "ordered",
            ];
            usize::from(returns.iter().any(|part| opcode.contains(part)))
        }
        Isa::Gcn if opcode.contains("atomic") => usize::from(
            ["glc", "sc0", "RETURN"]
                .iter()
                .any(|flag| operands.contains(flag)),
        ),
        Isa::Gcn => usize::from(
            !opcode.contains("store") && !starts(&["s_cmp", "s_bitcmp", "s_set", "s_wait", "exp"]),
        ),
        Isa::Ptx => usize::from(!starts(&["st.", "red.", "bar", "call", "sust", "prefetch"])),
        Isa::RiscV => usize::from(
            !matches!(
                opcode,
                "sb" | "sh" | "sw" | "sd" | "fsh" | "fsw" | "fsd" | "jalr"
            ) && !starts(&["vse8", "vse16", "vse32", "vse64"]),
        ),
        Isa::AmdIl => 1,
        Isa::R600 => usize::from(!starts(&["MEM_", "EXPORT", "ALU", "LDS_WRITE"])),
    }
}
