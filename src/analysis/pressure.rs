//! The most vector registers that hold a needed value at one time, in AMDGPU's MIR.
//!
//! Backward liveness over 32-bit lanes, of virtual and physical registers alike, so that it can be
//! compared from one pass to the next. No allocation of this code can use fewer without spilling.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::flow::Flow;
use crate::listing::{FunctionId, Language, Listing};

type Lanes = fixedbitset::FixedBitSet;

/// Physical registers come first: 1024 VGPRs, then the AGPRs.
const ACCUMULATORS: usize = 1024;
const PHYSICAL: usize = 2048;

#[derive(Default)]
struct Effect {
    written: Vec<Range<usize>>,
    read: Vec<Range<usize>>,
}

/// The lanes of each virtual register.
#[derive(Default)]
struct Numbering<'l> {
    known: FxHashMap<&'l str, Range<usize>>,
    count: usize,
}

/// How many lanes a class has, if it is of vector registers. `vreg_1` is a mask, and ends up scalar.
fn width(class: &str) -> Option<usize> {
    let mut parts = class.split(['_', '(']);
    let (kind, bits) = (parts.next()?, parts.next()?.parse::<u16>().ok()?);
    let is_vector = ["vgpr", "agpr", "vreg", "areg", "av"].contains(&kind) && bits > 1;
    is_vector.then_some(usize::from(bits.min(1024)).div_ceil(32))
}

/// The numbers in `sub2_sub3` or `vgpr2_vgpr3`.
fn numbers(names: &str, start: &str) -> Option<Range<usize>> {
    let mut all =
        (names.split('_')).filter_map(|name| name.strip_prefix(start)?.parse::<u16>().ok());
    let first = all.next()?;
    Some(first.into()..usize::from(all.next_back().unwrap_or(first)) + 1)
}

impl<'l> Numbering<'l> {
    /// The lanes that an operand names, and all those of its register.
    fn lanes(&mut self, word: &'l str) -> Option<[Range<usize>; 2]> {
        let within = |part: Range<usize>, all: Range<usize>| {
            (all.start + part.start).min(all.end)..(all.start + part.end).min(all.end)
        };
        if let Some(names) = word.strip_prefix('$') {
            let names = names.split('(').next()?;
            let vector = numbers(names, "vgpr").map(|own| within(own, 0..ACCUMULATORS));
            let lanes =
                vector.or_else(|| Some(within(numbers(names, "agpr")?, ACCUMULATORS..PHYSICAL)))?;
            return Some([lanes.clone(), lanes]);
        }
        let (name, class) = word.strip_prefix('%')?.split_once(':')?;
        let (name, part) = name.split_once('.').unwrap_or((name, ""));
        let width = width(class)?;
        let all = self.known.entry(name).or_insert_with(|| {
            self.count += width;
            PHYSICAL + self.count - width..PHYSICAL + self.count
        });
        let named = numbers(part, "sub").map_or(all.clone(), |part| within(part, all.clone()));
        Some([named, all.clone()])
    }

    fn effect(&mut self, text: &'l str) -> Effect {
        let operands = text.split(" :: ").next().unwrap_or_default();
        let (results, rest) = operands.split_once(" = ").unwrap_or(("", operands));
        let results = results.split(',').map(|operand| (operand, true));
        let mut effect = Effect::default();
        for (operand, is_result) in results.chain(rest.split(',').map(|it| (it, false))) {
            let has = |flag: &str| operand.split(' ').any(|word| word == flag);
            let Some([named, all]) = operand.split(' ').find_map(|word| self.lanes(word)) else {
                continue;
            };
            match (is_result || has("implicit-def") || has("def"), has("undef")) {
                // The other lanes of the register hold nothing from before.
                (true, true) => effect.written.push(all),
                (true, false) => effect.written.push(named),
                (false, false) => effect.read.push(named),
                (false, true) => {}
            }
        }
        effect
    }
}

/// None unless it is MIR, as LLVM prints it between passes, that has vector registers with classes.
pub fn peak(listing: &Listing, function: FunctionId) -> Option<u32> {
    let blocks = listing[function].blocks;
    let text = listing.lines_text(listing[function].lines.clone());
    if listing.language != Language::Mir
        || blocks.is_empty()
        || text.contains(":_(")
        || text.contains(":vgpr(")
    {
        return None;
    }
    let named = blocks.iter().enumerate();
    let places: FxHashMap<_, _> = named
        .map(|(at, id)| (listing.str(listing[id].name), at))
        .collect();
    let mut numbering = Numbering::default();
    let mut effects: Vec<Vec<Effect>> = Vec::new();
    // What a PHI takes is read at the end of the block that it comes from.
    let mut handed: Vec<Vec<Range<usize>>> = vec![Vec::new(); blocks.len()];
    for block in blocks.iter() {
        let each = listing[block].instructions.iter().map(|id| {
            let line = listing.line(listing[id].line());
            if listing.opcode(id).starts_with("DBG_") {
                return Effect::default();
            }
            let mut effect = numbering.effect(line);
            if listing.is_phi(id) {
                effect.read.clear();
                let taken = line.split_once("PHI ").map_or("", |(_, taken)| taken);
                for pair in Vec::from_iter(taken.split(", ")).chunks_exact(2) {
                    let from = places.get(pair[1].trim().trim_start_matches('%'));
                    if let Some(&from) = from {
                        handed[from].extend(numbering.effect(pair[0]).read);
                    }
                }
            }
            effect
        });
        effects.push(each.collect());
    }

    let graph = Flow::graph(listing, function);
    let mut entry = vec![Lanes::with_capacity(PHYSICAL + numbering.count); blocks.len()];
    let (mut work, mut most) = (BTreeSet::from_iter(0..blocks.len()), 0);
    while let Some(block) = work.pop_last() {
        let mut now = Lanes::with_capacity(entry[block].len());
        (graph.successors(block).iter()).for_each(|&next| now.union_with(&entry[next]));
        handed[block]
            .iter()
            .for_each(|lanes| now.insert_range(lanes.clone()));
        let mut count = now.count_ones(..);
        most = most.max(count);
        for Effect { written, read } in effects[block].iter().rev() {
            for lane in written.iter().cloned().flatten() {
                count -= usize::from(now.contains(lane));
                now.remove(lane);
            }
            count += read
                .iter()
                .cloned()
                .flatten()
                .filter(|&lane| !now.put(lane))
                .count();
            most = most.max(count);
        }
        if entry[block] != now {
            entry[block] = now;
            work.extend(graph.predecessors(block));
        }
    }
    (most > 0).then_some(most as u32)
}

/// Whether two counts are at least half as far apart, the same way, as those at the `end`.
pub fn has_opened(now: [u32; 2], end: [u32; 2]) -> bool {
    let [now, end] = [now, end].map(|[a, b]| i64::from(b) - i64::from(a));
    end != 0 && 2 * now * end.signum() >= end.abs()
}

/// In the peaks of two compiles, step by step: the first place from which the gap at the end has
/// opened. None if they end alike.
pub fn opening(peaks: &[Option<[u32; 2]>]) -> Option<usize> {
    let known = peaks.iter().enumerate().rev();
    let known = known.filter_map(|(at, peaks)| Some((at, (*peaks)?)));
    let (_, end) = known.clone().next()?;
    let lasting = known.take_while(|&(_, now)| has_opened(now, end));
    lasting.last().map(|(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(body: &str, expected: Option<u32>) {
        let text = format!(
            "# Machine code for function k: IsSSA\n{body}\n# End machine code for function k."
        );
        assert_eq!(peak(&Listing::parse(text), FunctionId(0)), expected);
    }

    #[test]
    fn only_the_lanes_that_are_read_count() {
        let load = "bb.0:\n  %0:vreg_128 = LOAD %9:sgpr_64\n  %1:vgpr_32 = MOV 0\n";
        check(&format!("{load}  STORE %0:vreg_128, %1:vgpr_32"), Some(5));
        check(
            &format!("{load}  STORE %0.sub2_sub3:vreg_128, undef %1:vgpr_32"),
            Some(2),
        );
        check(
            "bb.0:\n  $vgpr2 = MOV 0\n  STORE killed $vgpr0_vgpr1, $vgpr2, implicit $exec",
            Some(3),
        );
        check("bb.0:\n  $sgpr0 = S_MOV_B32 $sgpr1", None);
    }

    #[test]
    fn a_loop_keeps_what_it_reads_and_a_phi_reads_on_its_edge() {
        let body = "bb.0:
  successors: %bb.1
  %0:vgpr_32 = MOV 0
  %1:vgpr_32 = MOV 1
bb.1:
  successors: %bb.1
  %2:vgpr_32 = PHI %1:vgpr_32, %bb.0, %4:vgpr_32, %bb.1
  %3:vreg_64 = MUL %0:vgpr_32, %2:vgpr_32
  %4:vgpr_32 = CUT %3:vreg_64";
        check(body, Some(3));
    }

    #[test]
    fn a_gap_that_closes_again_is_not_the_answer() {
        let peaks = [[9, 9], [9, 20], [9, 10], [9, 14], [8, 12], [8, 12]].map(Some);
        assert_eq!(opening(&[&[None], &peaks[..], &[None]].concat()), Some(4));
        assert_eq!(opening(&peaks[..1]), None);
    }
}
