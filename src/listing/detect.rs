//! Tells the language of a text from the first line that could belong to only one.

use super::{Isa, Language, ir};

pub(super) fn language(text: &str) -> Language {
    // A dump of a machine module starts with the IR that it came from.
    if memchr::memmem::find_iter(text.as_bytes(), "# Machine code for function ").any(|at| {
        !text[..at]
            .trim_end_matches([' ', '\t'])
            .ends_with([';', '"'])
    }) {
        return Language::Mir;
    }
    let mut likely = Language::Unknown;
    for line in text.trim_start_matches('\u{feff}').lines() {
        let line = line.trim();
        if let Some(language) = certain(line) {
            return language;
        }
        if likely == Language::Unknown && line.starts_with("; ModuleID") {
            likely = Language::Ir;
        } else if line.contains(".AMDGPU.") {
            likely = Language::Assembly(Isa::Gcn);
        }
    }
    likely
}

fn certain(line: &str) -> Option<Language> {
    let mut words = line.split_ascii_whitespace();
    let (first, second) = (words.next()?, words.next().unwrap_or(""));
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| first.starts_with(prefix));
    let ir_operands = || line.contains(['%', '@']) || line == "ret void" || line == "unreachable";
    let isa = match (first, second) {
        ("---", "|") | ("body:", "|") | ("successors:" | "liveins:", _) => {
            return Some(Language::Mir);
        }
        _ if starts(&["bb.", "BB#"]) && line.contains(':') && !line.contains("preds") => {
            return first
                .as_bytes()
                .get(3)?
                .is_ascii_digit()
                .then_some(Language::Mir);
        }
        ("define" | "declare", _) if line.contains('@') => return Some(Language::Ir),
        ("target", "triple" | "datalayout") | ("source_filename", "=") => {
            return Some(Language::Ir);
        }
        (_, "=") if starts(&["%", "@", "!"]) => return Some(Language::Ir),
        _ if ir::is_opcode(first) && ir_operands() && !line.contains("%lo(") => {
            return Some(Language::Ir);
        }
        _ if starts(&[
            "il_cs_", "il_ps_", "il_vs_", "il_gs_", "IL_CS_", "IL_PS_", "mdef(",
        ]) =>
        {
            Isa::AmdIl
        }
        ("func", number) if number.parse::<u32>().is_ok() => Isa::AmdIl,
        (".version" | ".address_size" | ".visible" | ".entry", _) => Isa::Ptx,
        _ if starts(&["ld.param", "bra.uni"]) => Isa::Ptx,
        _ if starts(&[".amdgcn_target", ".amd_kernel_code_t"]) => Isa::Gcn,
        _ if starts(&["s_", "v_"]) && !line.contains(['=', '(']) && !first.ends_with(':') => {
            Isa::Gcn
        }
        ("CF_END" | "ALU" | "ALU_PUSH_BEFORE" | "CALL_FS", _) => Isa::R600,
        (".attribute" | ".option", _)
        | ("addi" | "lui" | "lw" | "sw" | "li", _)
        | ("#", "%bb.0:") => Isa::RiscV,
        _ => return None,
    };
    Some(Language::Assembly(isa))
}
