//! Which values and branches differ between the lanes of a wave, in LLVM's own judgement.
//!
//! Nothing here computes divergence. For IR it reads the report of LLVM's analysis; in AMDGPU machine
//! code LLVM has already acted on it, and a divergent branch is one that works on the `exec` mask.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::listing::{BlockId, FunctionId, Isa, Language, Listing, SymbolId};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Divergence {
    /// None for machine code, where only branches are known.
    pub values: Option<FxHashSet<SymbolId>>,
    /// The blocks that end in a divergent branch.
    pub branches: FxHashSet<BlockId>,
}

impl Divergence {
    /// Cuts what `print<uniformity>` (LLVM 16 on) or the older divergence printers wrote into the
    /// report on each function.
    pub fn reports(printed: &str) -> FxHashMap<&str, &str> {
        printed
            .split(" for function '")
            .skip(1)
            .filter_map(|part| part.split_once("':\n"))
            .collect()
    }

    /// Reads the report on this very function.
    pub fn from_report(listing: &Listing, function: FunctionId, report: &str) -> Divergence {
        let function = &listing[function];
        let results = function
            .instructions
            .iter()
            .filter_map(|id| listing[id].result);
        let values: FxHashMap<_, _> = results
            .chain(function.arguments.iter().copied())
            .map(|value| (listing.name(value), value))
            .collect();
        // A branch has no name, and not every version says which block it is in. But every version
        // lists branches in the order of the text.
        let mut branching = function.blocks.iter().filter_map(|block| {
            let last = listing[block].instructions.iter().next_back()?;
            Some((block, branch_key(listing.str(listing[last].span))?))
        });
        let mut found = Divergence::default();
        let divergent = found.values.insert(FxHashSet::default());
        for line in report.lines() {
            let marked = line.trim_start().strip_prefix("DIVERGENT:");
            let text = marked.unwrap_or(line).trim();
            if let Some(key) = branch_key(text) {
                let block = branching.find(|&(_, other)| other == key);
                found
                    .branches
                    .extend(block.filter(|_| marked.is_some()).map(|(block, _)| block));
            } else if marked.is_some() {
                // `%x = ...` for an instruction, `i32 %x` for an argument.
                let name = text.split_once(" = ").map_or(text, |(name, _)| name);
                divergent.extend(
                    name.rsplit_once('%')
                        .and_then(|(_, name)| values.get(name.trim_matches('"'))),
                );
            }
        }
        found
    }

    /// None unless the listing is machine code for an AMD GPU.
    pub fn of_machine_code(listing: &Listing, function: FunctionId) -> Option<Divergence> {
        let function = &listing[function];
        let opcodes = || {
            function
                .instructions
                .iter()
                .map(|id| (listing[id].block, listing.opcode(id)))
        };
        let amdgpu = match listing.language {
            Language::Mir => {
                opcodes().any(|(_, opcode)| opcode.starts_with("S_") || opcode.starts_with("SI_"))
            }
            language => language == Language::Assembly(Isa::Gcn),
        };
        let on_exec = |opcode: &str| {
            matches!(opcode, "SI_IF" | "SI_ELSE" | "SI_LOOP" | "SI_MASK_BRANCH")
                || opcode
                    .get(..14)
                    .is_some_and(|start| start.eq_ignore_ascii_case("s_cbranch_exec"))
        };
        let branches = opcodes()
            .filter(|&(_, opcode)| on_exec(opcode))
            .map(|(block, _)| block);
        amdgpu.then(|| Divergence {
            values: None,
            branches: branches.collect(),
        })
    }

    pub fn has_value(&self, value: SymbolId) -> bool {
        self.values
            .as_ref()
            .is_some_and(|values| values.contains(&value))
    }
}

/// The first line of a conditional branch, less its metadata, whose numbers vary from print to print.
fn branch_key(text: &str) -> Option<&str> {
    let line = text.lines().next()?;
    (line.starts_with("br i1 ") || line.starts_with("switch "))
        .then(|| line.split(", !").next().unwrap_or(line))
}
