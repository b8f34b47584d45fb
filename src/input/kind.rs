//! Tells the languages apart by lines that only one of them can hold.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::llvm::protocol::is_bitcode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Kind {
    /// In one of the [`Dialect`]s.
    #[strum(to_string = "OpenCL C")]
    Source,
    #[strum(to_string = "LLVM IR")]
    Ir,
    #[strum(to_string = "bitcode")]
    Bitcode,
    /// The YAML form, which `llc` reads.
    #[strum(to_string = "MIR")]
    Mir,
    /// MIR as `-print-after` prints it, which no tool reads.
    #[strum(to_string = "printed MIR")]
    PrintedMir,
    #[strum(to_string = "assembly")]
    Assembly,
    /// An ELF file for AMDGPU. Its text is its assembly.
    #[strum(to_string = "a code object")]
    CodeObject,
    /// Binary or text. It is bitcode by the time that a command has it.
    #[strum(to_string = "SPIR-V")]
    SpirV,
    #[strum(to_string = "AMD IL")]
    AmdIl,
    /// What `-print-after-all` or `-print-changed` printed.
    #[strum(to_string = "a pass log")]
    PassLog,
    /// No program, though it may be a launch or saved rows.
    #[strum(to_string = "text")]
    Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    #[strum(to_string = "OpenCL C")]
    OpenCl,
    #[strum(to_string = "HIP")]
    Hip,
    #[strum(to_string = "CUDA")]
    Cuda,
    Brook,
}

/// Comments and strings are matched too, so that what they quote is passed over.
const SIGNS: &str = r#"(?mx)
    (?<Mir>^---\ \|\s*$|^body:\s+\|)
  | (?<PrintedMir>^\#\ Machine\ code\ for\ function\ )
  | (?<SpirV>^;\ SPIR-V$|^\ *OpCapability\ )
  | (?<AmdIl>^[\ \t]*(?:(?i-u:il_[cpvg]s_[0-9]_[0-9])(?-u:\b)|mdef\([0-9]+\)_out))
  | (?<Ir>^[\ \t]*(?:(?:define|declare)(?-u:\b)[^\n;]*@[-0-9A-Za-z_$."\\\ ]+\(|target\ (?:triple|datalayout)\ *=|source_filename\ *=|;\ ModuleID\ =|[@%][-0-9A-Za-z_$."]+\ =\ ))
  | (?<Assembly>^[\ \t]*(?:\.(?:text|amdgcn_target|section|globl|version|attribute)(?:[\ \t]+[^=\s].*)?$|s_endpgm(?-u:\b)))
  | (?<Source>^[\ \t]*(?:\#[\ \t]*(?:include[\ \t]*["<]|define\ |pragma\ |ifn?def\ |[0-9]+\ ")|(?:__)?kernel\s+(?:void|__attribute__)|(?:extern\ "C"\ )?__global__\s))
  | (?<Fence>^[\ \t>]*(?:```|~~~)[\ \t]*[-+0-9A-Za-z]*[\ \t]*$)
  | ^[\ \t]*(?:;|//).*
  | /\*(?s:.*?)\*/
"#;

/// The first line that tells a language, and where it starts. Markdown's fence is the sign of text.
pub(super) fn first_sign(text: &str) -> Option<(Kind, usize)> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(SIGNS).expect("a fixed pattern"));
    let kinds = [
        ("Mir", Kind::Mir),
        ("PrintedMir", Kind::PrintedMir),
        ("SpirV", Kind::SpirV),
        ("AmdIl", Kind::AmdIl),
        ("Ir", Kind::Ir),
        ("Assembly", Kind::Assembly),
        ("Source", Kind::Source),
        ("Fence", Kind::Text),
    ];
    PATTERN.captures_iter(text).find_map(|sign| {
        (kinds.iter()).find_map(|&(name, kind)| Some((kind, sign.name(name)?.start())))
    })
}

pub(super) fn ends_in(path: &Path, endings: &[&str]) -> bool {
    let ending = path.extension().unwrap_or_default();
    endings.iter().any(|own| ending.eq_ignore_ascii_case(own))
}

impl Kind {
    pub(super) fn of(text: &str) -> Option<Self> {
        first_sign(text)
            .map(|(kind, _)| kind)
            .filter(|kind| *kind != Self::Text)
    }

    pub(super) fn of_binary(bytes: &[u8]) -> Option<Self> {
        match bytes {
            _ if is_bitcode(bytes) => Some(Self::Bitcode),
            _ if crate::gcn::is_code_object(bytes) => Some(Self::CodeObject),
            [3, 2, 0x23, 7, ..] => Some(Self::SpirV),
            _ => None,
        }
    }

    /// With no sign at all, the name decides whose error message the user gets.
    pub(super) fn by_name(path: &Path) -> Self {
        if ends_in(path, &["ll"]) {
            Self::Ir
        } else {
            Self::Source
        }
    }

    /// Whether phiscope can compile it; the rest it can only show.
    pub fn compiles(self) -> bool {
        matches!(
            self,
            Self::Source | Self::Ir | Self::Bitcode | Self::Mir | Self::SpirV
        )
    }
}

impl Dialect {
    /// Portable kernels name CUDA and HIP in branches that are not taken, so any sign of OpenCL wins.
    pub(super) fn of(text: &str, path: &Path) -> Self {
        static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
            [
                r"(?m)^[ \t]*(?:kernel|reduce)\s+void\s+[0-9A-Za-z_]+\s*\([^)]*(?:<\s*>|[(,\s]out\s+[a-z]+[2-4]?\s+[0-9A-Za-z_]+\s*\[)",
                r"(?-u:\b)(?:__kernel|kernel\s+void|get_global_id)(?-u:\b)",
                r#"(?m)^[ \t]*(?:#[ \t]*(?:include|[0-9]+)[ \t]*[<"](?:[^\n">]*/)?hip/|#[ \t]*ifdef __HIP_DEVICE_COMPILE__)"#,
                r#"(?m)^[^/#\n]*(?:__global__\s|__attribute__\(\(global\)\))|^[ \t]*#[ \t]*include[ \t]*[<"](?:cuda_runtime\.h|kernel/device/cuda/)"#,
            ]
            .map(|pattern| Regex::new(pattern).expect("a fixed pattern"))
        });
        // Most kernels have none of these, and are spared the making of the patterns.
        let hints = [
            "<>",
            "< >",
            "out ",
            "hip",
            "HIP",
            "cuda",
            "__global__",
            "((global))",
        ];
        if !ends_in(path, &["br", "hip", "hipi", "cu", "cui"])
            && !hints.iter().any(|hint| text.contains(hint))
        {
            return Self::OpenCl;
        }
        let [brook, opencl, hip, cuda] = &*PATTERNS;
        if ends_in(path, &["br"]) || brook.is_match(text) {
            Self::Brook
        } else if ends_in(path, &["hip", "hipi"]) {
            Self::Hip
        } else if !ends_in(path, &["cu", "cui"]) && opencl.is_match(text) {
            Self::OpenCl
        } else if !ends_in(path, &["cl"]) && hip.is_match(text) {
            Self::Hip
        } else if ends_in(path, &["cu", "cui"]) || cuda.is_match(text) {
            Self::Cuda
        } else {
            Self::OpenCl
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_decides() {
        for (text, kind) in [
            (
                "; a comment with #define in it\ndefine void @f() {\n ret void\n}",
                Kind::Ir,
            ),
            (
                "/* was:\ndefine void @f() {\n*/\nkernel void k() {}",
                Kind::Source,
            ),
            ("float f(float x) { return x; }", Kind::Source),
            ("struct s v = {\n .text = 1 };", Kind::Source),
            (
                "# RUN: llc\n--- |\n  define void @f() { ret void }\n...\n",
                Kind::Mir,
            ),
            ("---\nname: f\nbody: |\n  bb.0:\n", Kind::Mir),
            ("\t.text\n\t.globl k\nk:\n\ts_endpgm\n", Kind::Assembly),
            ("# Machine code for function k: IsSSA\n", Kind::PrintedMir),
            ("; generated\nil_ps_2_0\nmov o0, r0\nend\n", Kind::AmdIl),
        ] {
            assert_eq!(Kind::of(text).unwrap_or(Kind::Source), kind, "{text}");
        }
    }

    #[test]
    fn portable_opencl_is_not_taken_for_what_it_could_also_be() {
        for (text, dialect) in [
            ("extern \"C\" __global__ void k() {}", Dialect::Cuda),
            (
                "#include <hip/hip_runtime.h>\n__global__ void k() {}",
                Dialect::Hip,
            ),
            (
                "#ifdef IS_HIP\n#include <hip/hip_runtime.h>\n#define Q __global__\n#else\n#define Q __kernel\n#endif",
                Dialect::OpenCl,
            ),
            (
                "// __global__ void k();\nfloat f() { return 1; }",
                Dialect::OpenCl,
            ),
            (
                "kernel void sum(float a<>,\n out float c<>) { c = a; }",
                Dialect::Brook,
            ),
        ] {
            assert_eq!(Dialect::of(text, Path::new("k.txt")), dialect, "{text}");
        }
    }
}
