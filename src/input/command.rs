//! What a command line from a stranger says of a compile. It is read and never run, and only options
//! on a list are kept: clang and LLVM have many that load code or write files.

use std::sync::LazyLock;

use clap::ValueEnum;
use regex::Regex;

use super::{Dialect, Record};
use crate::target::Level;

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// Build options that clang's driver and `-cc1` both take.
static BUILD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^-(?: [DUI].+ | w | Werror | g | gline-tables-only | std=[a-zA-Z0-9+.]+
        | cl-(?:std=[A-Za-z0-9.+]+|ext=[-+,a-z0-9_]+|mad-enable|no-signed-zeros|unsafe-math-optimizations|finite-math-only
            |fast-relaxed-math|denorms-are-zero|single-precision-constant|fp32-correctly-rounded-divide-sqrt
            |kernel-arg-info|uniform-work-group-size|strict-aliasing)
        | f(?:fast-math|finite-math-only|no-signed-zeros|reciprocal-math|approx-func|no-builtin|no-inline|gpu-rdc|wrapv
            |(?:no-)?unroll-loops|fp-contract=[a-z-]+|denormal-fp-math(?:-f32)?=[a-z,-]+)
        | m(?:unsafe-fp-atomics|code-object-version=[0-9]) )$",
    )
});

/// Options that a reader would miss; the rest of what is left out says where files are, or how to report.
static MISSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^-(?:load|plugin|add-plugin|fplugin|fpass-plugin|include$|mlink-|cl-|fsanitize=|fprofile)",
    )
});

/// Whether an option of LLVM only steers the code that it makes.
fn is_inert(option: &str) -> bool {
    static STEERS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^--?(?:amdgpu|r600|nvptx|riscv|global-isel|fast-isel|verify|enable|disable|unroll|inline|misched|[sv]gpr-regalloc|regalloc|structurizecfg|simplifycfg|vectorize|slp|licm|gvn|instcombine|fp-contract|denormal|opaque-pointers|run-pass|st(?:art|op)-(?:before|after))[-a-z0-9]*(?:=[-a-z0-9,]*)?$",
        )
    });
    STEERS.is_match(option) && !acts(option)
}

/// Whether the name of an option or a pass speaks of files or of other programs, so that a stranger
/// may not give it. The second kind count only as whole words: `-verify-machineinstrs` is harmless.
pub fn acts(name: &str) -> bool {
    static ACTS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) [/.@\ ]
            | plugin|file|output|-dir|path|dump|dot-|-dot|view|print|log|export|summary|channel|replay|model|gcov|prof|dfsan|embed
            | (?:^|[^A-Za-z0-9]) (?:dot|dir|exec|stats|trace|remarks|pgo|instr|sample|import) (?:$|[^A-Za-z0-9])",
        )
    });
    ACTS.is_match(name)
}

impl Record {
    /// Takes in the words of `clang`, `llc` or `opt`, or a program's build options.
    pub(super) fn read_command(&mut self, words: &[String]) {
        let (mut words, mut left_out) = (words.iter().map(String::as_str), Vec::new());
        let (mut features, mut offload) = (Vec::new(), None);
        while let Some(word) = words.next() {
            let (name, joined) = word
                .split_once('=')
                .map_or((word, None), |(name, value)| (name, Some(value)));
            let mut value = || joined.or_else(|| words.next()).unwrap_or_default();
            let level = word
                .strip_prefix("-O")
                .and_then(|level| Level::from_str(level, false).ok());
            match name
                .strip_prefix('-')
                .map(|name| name.trim_start_matches('-'))
            {
                None | Some("Xclang") => {}
                Some("triple" | "target" | "mtriple") => self.triple = Some(value().into()),
                Some("target-cpu" | "mcpu") => self.cpu = Some(value().into()),
                Some("offload-arch" | "cuda-gpu-arch") => {
                    offload = value().split([':', ',']).next()
                }
                Some("march") => match value() {
                    machine @ ("amdgcn" | "r600" | "nvptx64") => {
                        self.triple = Some(format!("{machine}--"))
                    }
                    cpu if cpu.starts_with("sm_") => self.cpu = Some(cpu.into()),
                    _ => {}
                },
                Some("target-feature" | "mattr") => features.push(value()),
                Some("mwavefrontsize64") => features.push("+wavefrontsize64"),
                Some("passes") => match value() {
                    passes if acts(passes) => left_out.push(format!("-passes={passes}")),
                    passes => self.passes = Some(passes.into()),
                },
                Some("x") => match value().split('-').next() {
                    Some("hip") => self.dialect = Dialect::Hip,
                    Some("cuda") => self.dialect = Dialect::Cuda,
                    _ => {}
                },
                Some("mllvm") => match value() {
                    option if is_inert(option) => self.llvm_args.push(option.into()),
                    option if option.starts_with("-crash-diagnostics") => {}
                    option => left_out.push(format!("-mllvm {option}")),
                },
                Some("cl-opt-disable") => self.level = Some(Level::O0),
                Some("debug-info-kind") if joined == Some("line-tables-only") => {
                    self.options.push("-gline-tables-only".into())
                }
                Some("debug-info-kind") => self.options.push("-g".into()),
                Some("D" | "U" | "I") if word.len() == 2 => {
                    self.options.push(format!("{word}{}", value()))
                }
                Some(_) if level.is_some() => self.level = level,
                Some(_) if BUILD.is_match(word) => self.options.push(word.into()),
                Some(
                    "vectorize-loops"
                    | "vectorize-slp"
                    | "disable-free"
                    | "disable-llvm-verifier"
                    | "disable-llvm-passes"
                    | "disable-output",
                ) => {}
                Some(_) if is_inert(word) => self.llvm_args.push(word.into()),
                Some(_) if MISSED.is_match(word) => left_out.push(word.into()),
                Some(_) => {}
            }
        }
        self.options
            .retain(|option| option.len() > 2 || ["-w", "-g"].contains(&&**option));
        if !features.is_empty() {
            self.features = Some(features.join(","));
        }
        // With an offload target, the triple is the host's.
        if let Some(cpu) = offload {
            (self.triple, self.cpu) = (None, Some(cpu.into()));
        }
        left_out.dedup();
        if !left_out.is_empty() {
            self.notes.push(format!(
                "left out of the recorded options: {}",
                left_out.join(" ")
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Record {
        let mut record = Record::default();
        record.read_command(&shlex::split(line).unwrap());
        record
    }

    #[test]
    fn each_tool_s_spelling_is_read() {
        for (line, settings) in [
            (
                "-cc1 -triple r600-- -target-cpu cayman -O1 -D A=1 -cl-mad-enable -o k.o",
                "--triple r600-- --cpu cayman -O1 -DA=1 -cl-mad-enable",
            ),
            (
                "-march=amdgcn --mcpu tahiti -mattr=+a -global-isel k.ll",
                "--triple amdgcn-- --cpu tahiti --features +a --llvm-arg=-global-isel",
            ),
            (
                "-x hip --offload-arch=gfx90a:xnack+ -mllvm -amdgpu-early-inline-all=true",
                "--cpu gfx90a --llvm-arg=-amdgpu-early-inline-all=true",
            ),
        ] {
            assert_eq!(read(line).settings(), settings);
        }
    }

    #[test]
    fn nothing_that_loads_code_or_writes_files_is_kept() {
        let record = read(
            "-load p.so -fplugin=p.so -fpass-plugin=p.so -Xclang -load -mllvm -load=p.so -mllvm -info-output-file=x \
             -mllvm -amdgpu-module-splitting-print-module-dotcfg=x -passes=dot-cfg -o x -dependency-file x -MF x @more -D",
        );
        assert_eq!(record.settings(), "");
        assert!(record.notes[0].contains("-fplugin=p.so"));
    }

    #[test]
    fn a_name_that_speaks_of_files_acts() {
        for name in [
            "pgo-instr-use",
            "-stats",
            "-time-trace",
            "dfsan",
            "-enable-ml-inliner-model",
            "a/b",
            "a b",
        ] {
            assert!(acts(name), "{name}");
        }
        for name in [
            "-verify-machineinstrs",
            "function(sroa,instcombine)",
            "default<O2>",
        ] {
            assert!(!acts(name), "{name}");
        }
        assert_eq!(read("-passes=pgo-instr-use -enable-stats").settings(), "");
    }
}
