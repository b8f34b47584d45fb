//! A code object as assembly: by phiscope's own decoder where that knows every instruction, else by
//! `llvm-objdump`, which in turn cannot read GFX6 and GFX7.

use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use regex::{Captures, Regex};

use super::{Input, tool};

pub(super) fn disassembled(input: Input) -> Result<Input> {
    let text = match crate::gcn::disassemble(input.bytes()) {
        Ok(own) if !own.contains(".long ") => Ok(own),
        Ok(own) => Ok(by_objdump(input.bytes()).unwrap_or(own)),
        // llvm-objdump can warn of a damaged table without end.
        Err(own) if own.is::<crate::gcn::Damaged>() => Err(own),
        Err(own) => by_objdump(input.bytes()).map_err(|stock| anyhow!("{own:#}; {stock:#}")),
    };
    let text = text.with_context(|| format!("cannot read {} as a code object", input.name()))?;
    // A kernel is told from a function by its descriptor, a symbol of its name and `.kd`.
    let names = text
        .lines()
        .filter_map(|line| line.strip_suffix(':'))
        .filter(|name| !name.starts_with('.'));
    let kernels = names.filter(|name| {
        memchr::memmem::find(input.bytes(), format!("{name}.kd\0").as_bytes()).is_some()
    });
    let marks = String::from_iter(kernels.map(|name| format!("\t.amdgpu_hsa_kernel {name}\n")));
    Ok(Input {
        text: text
            .replacen("\t.text\n", &format!("\t.text\n{marks}"), 1)
            .into(),
        ..input
    })
}

fn by_objdump(object: &[u8]) -> Result<String> {
    let mut toolchains = crate::toolchain::all().iter();
    let objdump = toolchains.find_map(|toolchain| toolchain.program("llvm-objdump").ok());
    let options = [
        "-d",
        "--symbolize-operands",
        "--no-leading-addr",
        "--no-show-raw-insn",
        "-",
    ];
    let objdump = objdump.context("there is no llvm-objdump")?;
    let dump = tool::filter(&objdump, &options, object)?
        .map_err(|reason| anyhow!(reason.unwrap_or("llvm-objdump died".into())))?;
    Ok(as_llc_prints(&String::from_utf8_lossy(&dump)))
}

/// With labels as the listing parser knows them, and without encodings and padding.
fn as_llc_prints(dump: &str) -> String {
    static LABEL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^| )L([0-9]+)$").expect("a fixed pattern"));
    let relabelled = |text| {
        LABEL.replace(text, |found: &Captures| {
            format!("{}.LBB0_{}", &found[1], &found[2])
        })
    };
    let (mut text, mut has_ended) = (String::from("\t.text\n"), false);
    for line in dump
        .lines()
        .map(|line| line.split("//").next().unwrap_or_default().trim_end())
    {
        if let Some(name) = line
            .strip_prefix('<')
            .and_then(|rest| rest.strip_suffix(">:"))
        {
            if !LABEL.is_match(name) {
                text += &format!("\t.type {name},@function\n");
            }
            text += &format!("{}:\n", relabelled(name));
            has_ended = false;
        } else if let Some(code) = line.strip_prefix('\t').map(str::trim) {
            if ["...", "s_code_end"].contains(&code) || has_ended && code == "s_nop 0" {
                continue;
            }
            text += &format!("\t{}\n", relabelled(code));
            has_ended = code.starts_with("s_endpgm") || code.starts_with("s_setpc");
        }
    }
    text
}
