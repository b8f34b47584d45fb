//! What duplicates share: a failure, less all that changes with the input or from run to run.

use std::sync::LazyLock;

use regex::Regex;

use super::{Failure, Outcome};

/// Applied in order.
const REWRITES: [(&str, &str); 14] = [
    // A DAG node: its types, its opcode, and the address space that it touches.
    (
        r"^(Cannot select: )(?:0x[0-9a-f]+|t[0-9]+): (\S+ = [A-Za-z0-9_:]+)(?:.*(, addrspace [0-9]+))?.*",
        "$1$2$3",
    ),
    // A generic machine instruction: the type of its result and its opcode, or its intrinsic.
    (
        r": [^=]*?(\([^=]*\))?(?:, %[^=]*)? = (?:[a-z]+ )*(G_[A-Z0-9_]+)(?: (intrinsic\([^)]*\)))?.*",
        ": $1 $2 $3",
    ),
    (r": (G_[A-Z0-9_]+)(?: (intrinsic\([^)]*\)))?.*", ": $1 $2"),
    (r" ?\(?in function:? \S+| in '[^']*'| on function \S+", ""),
    (r"^(Instruction Combining) on \S+", "$1"),
    (
        r"(call to (?:\w+ )*function|to variadic function|for function) \S+",
        "$1",
    ),
    (r"(static initializer|Unsupported instruction) ?:.*", "$1"),
    (r"intrinsic[ (][%@](llvm[^ )]*)\)?", "intrinsic $1"),
    (r#"[%@](?:"[^"]*"|[-0-9A-Za-z_$.]+)"#, "_"),
    (r"'[^']*'", "_"),
    (r"0x[0-9a-fA-F]+", "_"),
    // Sizes and counts vary; the number of an address space, which is written with `#` here, does not.
    (r"(addrspace|address space|AS)[ (]([0-9]+)\)?", "$1#$2"),
    (r"(^|[^#0-9A-Za-z_<.])-?[0-9]+", "${1}N"),
    (r" +", " "),
];

fn generalise(message: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        REWRITES
            .iter()
            .map(|&(pattern, with)| (Regex::new(pattern).expect("a fixed pattern"), with))
            .collect()
    });
    let rewrite = |text: String, (pattern, with): &(Regex, &str)| {
        pattern.replace_all(&text, *with).into_owned()
    };
    RULES
        .iter()
        .fold(message.to_owned(), rewrite)
        .replace('#', " ")
        .trim()
        .to_owned()
}

impl Failure {
    /// The same across addresses, names, sizes and reduction, and readable.
    pub fn signature(&self) -> String {
        let pass = self
            .pass
            .as_ref()
            .map(|pass| format!(" in {}", pass.name))
            .unwrap_or_default();
        format!("{}{pass}{}", self.outcome, self.cause())
    }

    /// What one run of a candidate can be compared by. Broken IR is noticed far from the pass that
    /// broke it, so there the pass is left out.
    pub fn symptom(&self) -> String {
        if self.outcome == Outcome::InvalidIr {
            format!("{}{}", self.outcome, self.cause())
        } else {
            self.signature()
        }
    }

    fn cause(&self) -> String {
        let innermost = self
            .stack
            .iter()
            .find_map(|frame| frame.function.as_deref());
        match self.outcome {
            Outcome::Ok | Outcome::Hang | Outcome::OutOfMemory => String::new(),
            // An assertion names its place; where a stack runs out is chance.
            Outcome::Crash if self.message.starts_with("Assertion") || self.is_overflow() => {
                format!(": {}", self.message)
            }
            Outcome::Crash => {
                let place = innermost
                    .map(|name| format!(" under {}", without_parameters(name)))
                    .unwrap_or_default();
                format!(": {}{place}", generalise(&self.message))
            }
            _ => format!(": {}", generalise(&self.message)),
        }
    }
}

fn without_parameters(function: &str) -> String {
    let mut depth = 0_u32;
    let outside = function.replace("(anonymous namespace)::", "");
    let outside = outside.chars().filter(|&letter| {
        let opens = matches!(letter, '<' | '(');
        depth += u32::from(opens);
        let kept = depth == 0;
        depth = depth.saturating_sub(u32::from(matches!(letter, '>' | ')')));
        kept
    });
    let plain: String = outside.collect();
    plain
        .split(' ')
        .find(|word| word.contains("::"))
        .unwrap_or(&plain)
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_tells_bugs_apart_is_kept() {
        for (message, general) in [
            (
                "Cannot select: 0x55d0: v4f32 = insert_subvector 0x55e0, 0x55f0, Constant:i32<0>, k.cl:3:7",
                "Cannot select: v4f32 = insert_subvector",
            ),
            (
                "Cannot select: t9: i32,ch = load<(load (s32) from %ir.p, addrspace 3)> t0, t4",
                "Cannot select: i32,ch = load, addrspace 3",
            ),
            (
                "Cannot select: intrinsic %llvm.amdgcn.buffer.wbinvl1",
                "Cannot select: intrinsic llvm.amdgcn.buffer.wbinvl1",
            ),
            (
                "unable to legalize instruction: %5:_(s32) = nnan G_VECREDUCE_FMAX %4:_(<4 x s32>) (in function: k)",
                "unable to legalize instruction: (s32) G_VECREDUCE_FMAX",
            ),
            (
                "unable to map instruction: %1:_(s128) = G_INTRINSIC intrinsic(@llvm.fptosi.sat), %3:sgpr(s32)",
                "unable to map instruction: (s128) G_INTRINSIC intrinsic llvm.fptosi.sat",
            ),
            (
                "cannot select: G_STORE %1:vgpr(s32), %2:vgpr(p1) :: (store) (in function: k)",
                "cannot select: G_STORE",
            ),
            (
                "local memory (81920) exceeds limit (65536) in function 'k'",
                "local memory (N) exceeds limit (N)",
            ),
            (
                "Instruction Combining on blur did not reach a fixpoint",
                "Instruction Combining did not reach a fixpoint",
            ),
            (
                "unsupported call to function _Z3sinf",
                "unsupported call to function",
            ),
            (
                "cannot lower memory intrinsic in address space 5",
                "cannot lower memory intrinsic in address space 5",
            ),
        ] {
            assert_eq!(generalise(message), general);
        }
        assert_eq!(
            without_parameters("bool llvm::Map<int, llvm::B<(E)1>>::find<int>(int const&) const"),
            "llvm::Map::find"
        );
    }
}
