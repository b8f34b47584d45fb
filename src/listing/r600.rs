//! Finds R600's blocks, which have no labels.
//!
//! A function starts with its control-flow program: one instruction for each address, counted from
//! 0. The clauses that it runs come after it. `R600ControlFlowFinalizer` gives each branch an address
//! as its first operand (`JUMP @13`), and whether the wave goes there always depends on its lanes.
//! `PUSH` and `POP` only ever name the address after their own, so they do not branch.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::isa::is_block_label;

/// Addresses, by the line of their instruction.
#[derive(Default)]
pub(super) struct Branches {
    /// The instructions that start a block, but for a function's first.
    starts: FxHashMap<usize, usize>,
    targets: FxHashMap<usize, usize>,
}

fn name(address: usize) -> String {
    match address {
        0 => "bb.0".into(),
        _ => format!("cf.{address}"),
    }
}

impl Branches {
    pub fn find<'t>(lines: impl Iterator<Item = &'t str>) -> Self {
        let mut found = Self::default();
        // With no function's label before it, an instruction's address is not known.
        let mut program: Option<Vec<(usize, &str)>> = None;
        for (line, text) in lines.enumerate() {
            let code = text.split(';').next().unwrap_or_default().trim();
            match code.strip_suffix(':') {
                _ if code.is_empty() || code.starts_with('.') => {}
                Some(label) if is_block_label(label.as_bytes()) => {}
                Some(label) => {
                    found.add(&program.unwrap_or_default());
                    program = (!label.contains(" clause ")).then(Vec::new);
                }
                None => program.iter_mut().for_each(|own| own.push((line, code))),
            }
        }
        found.add(&program.unwrap_or_default());
        found
    }

    fn add(&mut self, program: &[(usize, &str)]) {
        let mut starts = BTreeSet::new();
        for (address, &(line, code)) in program.iter().enumerate() {
            let operand = code.split_ascii_whitespace().nth(1);
            let target = operand.and_then(|word| word.strip_prefix('@')?.parse().ok());
            if let Some(target) = target.filter(|&target| target != address + 1) {
                self.targets.insert(line, target);
                starts.extend([target, address + 1]);
            }
        }
        let line = |&address: &usize| Some((program.get(address)?.0, address));
        self.starts.extend(starts.range(1..).filter_map(line));
    }

    /// The block that starts on a line.
    pub fn start(&self, line: usize) -> Option<String> {
        self.starts.get(&line).copied().map(name)
    }

    /// The block that a line's instruction may branch to.
    pub fn target(&self, line: usize) -> Option<String> {
        self.targets.get(&line).copied().map(name)
    }
}
