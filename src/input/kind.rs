//! Tells the languages apart by lines that only one of them can hold.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Kind {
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
}

/// Comments and strings are matched too, so that what they quote is passed over.
const SIGNS: &str = r#"(?mx)
    (?<Mir>^---\ \|\s*$|^body:\s+\|)
  | (?<PrintedMir>^\#\ Machine\ code\ for\ function\ )
  | (?<Ir>^[\ \t]*(?:(?:define|declare)(?-u:\b)[^\n;]*@[-0-9A-Za-z_$."\\\ ]+\(|target\ (?:triple|datalayout)\ *=|source_filename\ *=|;\ ModuleID\ =|[@%][-0-9A-Za-z_$."]+\ =\ ))
  | (?<Assembly>^[\ \t]*(?:\.(?:text|amdgcn_target|section|globl|version|attribute)(?:[\ \t]+[^=\s].*)?$|s_endpgm(?-u:\b)))
  | (?<Source>^[\ \t]*(?:\#[\ \t]*(?:include[\ \t]*["<]|define\ |pragma\ |ifn?def\ )|(?:__)?kernel\s+(?:void|__attribute__)))
  | ^[\ \t]*(?:;|//).*
  | /\*(?s:.*?)\*/
"#;

impl Kind {
    pub(super) fn of(text: &str, path: &Path) -> Self {
        static PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(SIGNS).expect("a fixed pattern"));
        let kinds = [
            ("Mir", Self::Mir),
            ("PrintedMir", Self::PrintedMir),
            ("Ir", Self::Ir),
            ("Assembly", Self::Assembly),
            ("Source", Self::Source),
        ];
        let found = PATTERN
            .captures_iter(text)
            .find_map(|sign| kinds.iter().find(|(name, _)| sign.name(name).is_some()));
        // With no sign at all, the name decides whose error message the user gets.
        found.map_or_else(
            || {
                if path.extension().is_some_and(|ending| ending == "ll") {
                    Self::Ir
                } else {
                    Self::Source
                }
            },
            |&(_, kind)| kind,
        )
    }

    /// Whether phiscope can compile it; the rest it can only show.
    pub fn compiles(self) -> bool {
        !matches!(self, Self::PrintedMir | Self::Assembly)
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
        ] {
            assert_eq!(Kind::of(text, Path::new("wrong.txt")), kind, "{text}");
        }
    }
}
