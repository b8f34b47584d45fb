//! What one work-item did: the value of each instruction, and the blocks that it went through.

use rustc_hash::FxHashMap;

use super::Baseline;
use crate::exec::reference::{self, MOST_EVENTS, Settings};
use crate::launch::Scalar;
use crate::llvm::program::{Op, Program, Site, Word};

/// How many of an instruction's values are kept.
const KEPT: usize = 4;

#[derive(Debug, Default)]
pub struct Followed {
    /// By the function's name.
    pub functions: FxHashMap<String, Visits>,
    /// It did more than was recorded.
    pub cut_short: bool,
}

#[derive(Debug, Default)]
pub struct Visits {
    /// By block and instruction: how often it was done, and its latest values.
    pub values: FxHashMap<(u32, u32), (u32, Vec<String>)>,
    /// The places of the blocks, in the order in which they were entered.
    pub path: Vec<u32>,
}

fn show(word: Word, format: Option<crate::float::Format>, limbs: &[Option<u64>]) -> String {
    let Some(limbs) = limbs.iter().copied().collect::<Option<Vec<u64>>>() else {
        return "undef".into();
    };
    let signed = (limbs[0] << (64 - word.bits.min(64))) as i64 >> (64 - word.bits.min(64));
    match (format, word.bits) {
        (Some(format), _) => {
            [Scalar::Half, Scalar::Float, Scalar::Double][format as usize].show(limbs[0])
        }
        (None, 1) => (limbs[0] == 1).to_string(),
        (None, 65..) => limbs
            .iter()
            .rev()
            .fold("0x".into(), |text, limb| format!("{text}{limb:016x}")),
        _ if signed.unsigned_abs() < 1 << 28 => signed.to_string(),
        _ => format!("{:#x}", limbs[0]),
    }
}

impl Baseline {
    /// Follows the work-item at `place` in the grid, through a program that has notes.
    pub fn follow(&self, program: &Program, place: u64) -> Followed {
        let Some(kernel) = self.kernel_in(program) else {
            return Followed::default();
        };
        let settings = Settings {
            follow: Some(self.grid.locate(place)),
            ..self.compiled_settings()
        };
        let events = reference::run(program, kernel, &self.launch, self.grid, &settings).events;
        let mut followed = Followed {
            cut_short: events.len() == MOST_EVENTS,
            ..Followed::default()
        };
        for event in events.iter().rev() {
            let (
                Site {
                    function,
                    block,
                    instruction,
                    ..
                },
                Op::Note(words),
            ) = (
                program.sites[event.pc as usize],
                &program.code[event.pc as usize],
            )
            else {
                continue;
            };
            let visits = followed
                .functions
                .entry(program.functions[function as usize].name.clone())
                .or_default();
            visits.path.extend((instruction == 0).then_some(block));
            let (count, latest) = visits.values.entry((block, instruction)).or_default();
            *count += 1;
            if latest.len() < KEPT && !words.is_empty() {
                let mut limbs = &event.limbs[..];
                let parts: Vec<String> = words
                    .iter()
                    .map(|&(word, format)| {
                        show(
                            word,
                            format,
                            limbs.split_off(..word.limbs().count()).unwrap_or_default(),
                        )
                    })
                    .collect();
                latest.insert(
                    0,
                    if let [only] = &parts[..] {
                        only.clone()
                    } else {
                        format!("<{}>", parts.join(" "))
                    },
                );
            }
        }
        followed
            .functions
            .values_mut()
            .for_each(|visits| visits.path.reverse());
        followed
    }
}
