//! How many registers hold a value that is still needed, before each instruction of assembly.
//!
//! Ordinary backward liveness over the registers that the text names. As in LLVM's own, a write under
//! a partial `exec` mask counts as a whole write. Registers that a call or a return passes by
//! convention alone are not seen.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::flow::Flow;
use crate::listing::{FunctionId, Isa, Language, Listing, Role, SymbolId, SymbolKind};

/// On AMDGPU, VGPRs (with AGPRs) and SGPRs; on RISC-V, floating-point or vector and integer registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Live {
    pub vector: u16,
    pub scalar: u16,
}

/// 256 VGPRs, 256 AGPRs, then 128 scalar registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Registers([u128; 5]);

const ACCUMULATORS: usize = 256;
const SCALARS: usize = 512;

impl Registers {
    fn add(&mut self, registers: Range<usize>) {
        registers
            .take_while(|&n| n < 640)
            .for_each(|n| self.0[n / 128] |= 1 << (n % 128));
    }

    fn before(self, effect: &Effect) -> Registers {
        Registers(std::array::from_fn(|n| {
            self.0[n] & !effect.written.0[n] | effect.read.0[n]
        }))
    }

    fn union(self, other: Registers) -> Registers {
        Registers(std::array::from_fn(|n| self.0[n] | other.0[n]))
    }
}

#[derive(Clone, Copy, Default)]
struct Effect {
    read: Registers,
    written: Registers,
}

/// One entry for each of the function's instructions. None unless the listing has physical registers
/// that are allocated one by one: GCN or RISC-V assembly.
pub fn of(listing: &Listing, function: FunctionId) -> Option<Vec<Live>> {
    let Language::Assembly(isa @ (Isa::Gcn | Isa::RiscV)) = listing.language else {
        return None;
    };
    let (blocks, instructions) = (listing[function].blocks, listing[function].instructions);
    let mut numbering = Numbering {
        listing,
        isa,
        known: FxHashMap::default(),
        next: [0, SCALARS],
    };
    // Each block as its lines' effects from last to first, with the place of each instruction.
    let effects: Vec<Vec<(Option<usize>, Effect)>> = (0..blocks.len())
        .map(|block| {
            let start = listing[blocks.at(block)].lines.start;
            let end = if block + 1 < blocks.len() {
                listing[blocks.at(block + 1)].lines.start
            } else {
                listing[blocks.at(block)].lines.end
            };
            let place = |line| instructions.position(listing.instruction_at(line)?);
            (start..end)
                .rev()
                .map(|line| (place(line), numbering.effect(line)))
                .collect()
        })
        .collect();
    let graph = Flow::graph(listing, function);
    let mut entry = vec![Registers::default(); blocks.len()];
    let mut live = vec![Live::default(); instructions.len()];
    let mut work: std::collections::BTreeSet<_> = (0..blocks.len()).collect();
    while let Some(block) = work.pop_last() {
        let mut now = graph
            .successors(block)
            .iter()
            .fold(Registers::default(), |all, &next| all.union(entry[next]));
        for (place, effect) in &effects[block] {
            now = now.before(effect);
            if let Some(place) = *place {
                let count =
                    |words: &[u128]| words.iter().map(|word| word.count_ones() as u16).sum();
                live[place] = Live {
                    vector: count(&now.0[..4]),
                    scalar: count(&now.0[4..]),
                };
            }
        }
        if std::mem::replace(&mut entry[block], now) != now {
            work.extend(graph.predecessors(block));
        }
    }
    Some(live)
}

struct Numbering<'l> {
    listing: &'l Listing,
    isa: Isa,
    known: FxHashMap<SymbolId, Range<usize>>,
    /// RISC-V's registers are numbered as they are met.
    next: [usize; 2],
}

impl Numbering<'_> {
    fn effect(&mut self, line: usize) -> Effect {
        let listing = self.listing;
        let mut effect = Effect::default();
        let Some(id) = listing.instruction_at(line) else {
            // `; implicit-def: $vgpr4_vgpr5` says that nothing above this line matters to them.
            let names = listing
                .line(line)
                .split_once("implicit-def: ")
                .map_or("", |(_, names)| names);
            for name in names
                .trim_start_matches(['$', '%'])
                .to_ascii_lowercase()
                .split(['_', ' '])
            {
                effect
                    .written
                    .add(gcn_registers(&name.replace("gpr", "")).unwrap_or_default());
            }
            return effect;
        };
        let (opcode, text) = (listing.opcode(id), listing.str(listing[id].span));
        let parts = [
            "mac_",
            "writelane",
            "s_addk",
            "s_mulk",
            "s_cmov",
            "s_bitset",
            "_d16",
            "v_swap",
            "c_f32_f16",
            "c_i32_i",
        ];
        let also_reads = parts.iter().any(|part| opcode.contains(part))
            || opcode.starts_with("buffer_atomic")
            || text.contains("UNUSED_PRESERVE");
        for mention in listing
            .mentions(&listing[id])
            .iter()
            .filter(|m| listing[m.symbol].kind == SymbolKind::Register)
        {
            let set = if mention.role == Role::Definition && !also_reads {
                &mut effect.written
            } else {
                &mut effect.read
            };
            set.add(self.registers(mention.symbol));
        }
        effect
    }

    fn registers(&mut self, symbol: SymbolId) -> Range<usize> {
        let name = self.listing.name(symbol);
        let number = || match (self.isa, name) {
            (Isa::Gcn, _) => gcn_registers(name).unwrap_or_default(),
            (_, "zero") => 0..0,
            _ => {
                let next =
                    &mut self.next[usize::from(name == "fp" || !name.starts_with(['f', 'v']))];
                *next += 1;
                *next - 1..*next
            }
        };
        self.known.entry(symbol).or_insert_with(number).clone()
    }
}

/// `v4`, `v4.l` or `s[0:3]`. None for special registers such as `vcc`.
fn gcn_registers(name: &str) -> Option<Range<usize>> {
    let base = [("v", 0), ("a", ACCUMULATORS), ("s", SCALARS)]
        .into_iter()
        .find(|(file, _)| name.starts_with(file))?
        .1;
    let numbers = name[1..].trim_matches(['[', ']']).split('.').next()?;
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let number = |text: &str| {
        text.parse::<u8>()
            .ok()
            .map(|number| base + usize::from(number))
    };
    Some(number(first)?..number(last)? + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_live_round_a_loop() {
        let listing = Listing::parse(
            "k:\n\tv_mov_b32 v1, 0\n\t; implicit-def: $vgpr2_vgpr3\n.LBB0_1:\n\tv_mac_f32 v1, s4, v0\n\ts_cbranch_scc1 .LBB0_1\n\
             \tglobal_store_dword v[2:3], v1, off\n\ts_endpgm\n",
        );
        let live: Vec<_> = of(&listing, FunctionId(0))
            .unwrap()
            .iter()
            .map(|live| (live.vector, live.scalar))
            .collect();
        assert_eq!(live, [(1, 1), (4, 1), (4, 1), (3, 0), (0, 0)]);
    }
}
