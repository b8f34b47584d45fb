//! What IR or MIR text says about itself, read without LLVM.

use std::sync::LazyLock;

use regex::Regex;

use crate::llvm::protocol::{FunctionSummary, Summary};

fn all<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = &'a str> {
    pattern
        .captures_iter(text)
        .filter_map(|found| found.get(1))
        .map(|found| found.as_str())
}

/// The triple and the cpus; no functions.
pub fn target(text: &str) -> Summary {
    static TRIPLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)^[ \t]*target triple *= *"([^"]*)""#).unwrap());
    static CPU: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""target-cpu"="([^"]+)""#).unwrap());
    let mut cpus: Vec<String> = all(&CPU, text).map(str::to_owned).collect();
    cpus.sort();
    cpus.dedup();
    Summary {
        triple: all(&TRIPLE, text).next().unwrap_or_default().to_owned(),
        cpus,
        functions: Vec::new(),
    }
}

/// The same with the functions, for text as LLVM prints it.
pub fn summary(text: &str) -> Summary {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^(?:define|declare) [^@]*@(?:"([^"]*)"|([^(]*))"#).unwrap());
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r" (?:(?:ptx|spir|amdgpu)_kernel|amdgpu_[vgpchle]s|!kernel_arg_addr_space) ")
            .unwrap()
    });
    let mut functions: Vec<FunctionSummary> = Vec::new();
    for line in text.lines() {
        if let Some(name) = HEADER
            .captures(line)
            .and_then(|found| found.get(1).or(found.get(2)))
        {
            functions.push(FunctionSummary::new(name.as_str(), ENTRY.is_match(line), 0));
        } else if let Some(function) = functions.last_mut() {
            function.size += crate::llvm::protocol::count_instructions(line.as_bytes());
        }
    }
    functions.retain(|function| !function.name.starts_with("llvm."));
    Summary {
        functions,
        ..target(text)
    }
}

/// LLVM 14 reads the type `ptr` only under `-opaque-pointers`.
pub fn has_opaque_pointers(text: &str) -> bool {
    static POINTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)^[^;"\n]*[ \t(,<\[{]ptr[ ,)>\]}]"#).unwrap());
    POINTER.is_match(text)
}
