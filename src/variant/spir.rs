//! SPIR, the IR that `llvm-spirv` gives and that no back end takes, made into IR for AMDGPU.
//!
//! The two differ in their calling conventions and in how they number address spaces, which also
//! shows in the names of builtins and intrinsics. Then libclc is linked in, as it is with source.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::{Captures, Regex};

use crate::input::Input;
use crate::toolchain::Toolchain;
use crate::worker::{Cancel, Exit, Limits, Program};

/// The first LLVM that reads all bitcode with opaque pointers.
const OPAQUE: u32 = 16;

pub(super) fn is_spir(triple: &str) -> bool {
    crate::target::architecture(triple) == "spir64"
}

/// Private, constant and generic move; global and local stay.
fn space(spir: &str) -> &str {
    match spir {
        "" | "0" => "5",
        "2" => "4",
        "4" => "0",
        same => same,
    }
}

fn symbol(name: &str) -> String {
    static MANGLED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("P(?:U3AS([0-9]))?").expect("a fixed pattern"));
    static OVERLOAD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\.p([0-9])").expect("a fixed pattern"));
    let moved = |found: &Captures| space(found.get(1).map_or("", |own| own.as_str())).to_owned();
    if name.starts_with("@llvm.") {
        return OVERLOAD
            .replace_all(name, |found: &Captures| format!(".p{}", moved(found)))
            .into();
    }
    let rest = name.strip_prefix("@_Z").unwrap_or_default();
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    let parameters = rest[..digits]
        .parse::<usize>()
        .ok()
        .and_then(|length| name.split_at_checked(length.checked_add(3 + digits)?));
    match parameters {
        Some((own, types)) => format!(
            "{own}{}",
            MANGLED.replace_all(types, |found: &Captures| format!("PU3AS{}", moved(found)))
        ),
        None => name.into(),
    }
}

fn retargeted(text: &str, triple: &str) -> String {
    // Strings, comments and names are matched too, so that they are passed over.
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^target (?:triple|datalayout) .*|"[^"]*"|;.*|(?<pointer>ptr )?addrspace\((?<space>[0-9]+)\)|[%@!$]?[-0-9A-Za-z_$.]+:?"#).expect("a fixed pattern")
    });
    static ALLOCA: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^  %\S+ = alloca .*?, align [0-9]+").expect("a fixed pattern")
    });
    let text = WORDS.replace_all(text, |found: &Captures| {
        match (&found[0], found.name("space")) {
            (_, Some(own)) => format!(
                "{}addrspace({})",
                found.name("pointer").map_or("", |it| it.as_str()),
                space(own.as_str())
            ),
            ("ptr", _) => "ptr addrspace(5)".into(),
            ("spir_kernel", _) => "amdgpu_kernel".into(),
            ("spir_func", _) => String::new(),
            (line, _) if line.starts_with("target triple") => {
                format!("target triple = \"{triple}\"")
            }
            (line, _) if line.starts_with("target datalayout") => String::new(),
            (word, _) if word.starts_with('@') => symbol(word),
            (word, _) => word.into(),
        }
    });
    ALLOCA.replace_all(&text, "$0, addrspace(5)").into()
}

/// The same program for `triple`, with what it uses of `library`.
pub(super) fn for_amdgpu(
    input: &Input,
    toolchain: &Toolchain,
    triple: &str,
    library: Option<&Path>,
) -> Result<Input> {
    let (name, cancel) = (input.name(), Cancel::new());
    ensure!(
        triple.starts_with("amdgcn") && toolchain.major >= OPAQUE,
        "{name} is SPIR, which phiscope compiles only for amdgcn, with LLVM {OPAQUE} or later"
    );
    let text = retargeted(&toolchain.print(&input.code(), &cancel)?, triple);
    if text
        .lines()
        .any(|line| line.contains(" amdgpu_kernel ") && line.contains("byval("))
    {
        bail!(
            "{name} is SPIR with a kernel that takes a struct by value, which phiscope cannot make into IR for AMDGPU"
        );
    }
    let mut bytes = text.into_bytes();
    if let Some(library) = library {
        let options =
            ["--only-needed", "--internalize", "--suppress-warnings", "-"].map(PathBuf::from);
        let mut link = Program::new(
            [toolchain.program("llvm-link")?]
                .into_iter()
                .chain(options)
                .chain([library.into()]),
        );
        link.stdin = bytes;
        let (ended, log) = link.run(Limits::QUERY, &cancel)?;
        ensure!(
            ended.exit == Exit::Code(0),
            "{name} is SPIR that cannot be made into IR for AMDGPU: {}",
            log.trim()
        );
        bytes = ended.console;
    }
    let mut made = Input::from_bytes(&input.path, bytes)?;
    made.record.passes = Some("default<{level}>".into());
    made.record.extracted = true;
    Ok(made)
}

#[cfg(test)]
mod tests {
    #[test]
    fn spaces_move_in_types_and_in_names_but_not_in_strings() {
        let text = "  %ptr = alloca ptr addrspace(4), align 8, !a !1\nptr: ; ptr\n  call spir_func void @_Z4modffPf(ptr %ptr, ptr addrspace(2) @P) \"ptr\"\n  call void @llvm.memcpy.p0.p2.i64()";
        assert_eq!(
            super::retargeted(text, ""),
            "  %ptr = alloca ptr addrspace(0), align 8, addrspace(5), !a !1\nptr: ; ptr\n  call  void @_Z4modffPU3AS5f(ptr addrspace(5) %ptr, ptr addrspace(4) @P) \"ptr\"\n  call void @llvm.memcpy.p5.p4.i64()"
        );
    }
}
