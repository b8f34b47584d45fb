//! Runs MIR on the emulator's core, so that a required machine pass can be named like any other.
//!
//! Virtual registers come after the real ones, pseudo-instructions become the few real ones that
//! they stand for, and PHIs become copies as `phi-node-elimination` makes them. The descriptor and
//! the data are the final code object's. An instruction that cannot be read is `unsupported` once reached.

mod places;
mod pseudo;
mod real;
mod syntax;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Executable;
use super::builtins::RETURN_ADDRESS;
use super::space::MIR;
use super::start::SCRATCH_BUFFER;
use crate::gcn::meaning::Meaning;
use crate::gcn::{Descriptor, Instruction, Object, Operand};
use crate::listing::{Language, Listing};
use crate::llvm::program::Variable;
use places::{FRAME_POINTER, Place, Places, RESERVED_BUFFER, STACK_POINTER};
use syntax::{Line, Value};

/// One function, as `-print-after` prints it.
pub struct Mir {
    pub function: String,
    pub text: Arc<str>,
    /// `prologepilog` has run on it; `si-insert-waitcnts` has.
    pub framed: bool,
    pub waited: bool,
}

/// What the functions share.
struct Linker<'a> {
    made: Executable,
    constants: &'a [Variable],
    functions: BTreeMap<&'a str, u64>,
    kernel: &'a Descriptor,
    mask_words: u32,
    /// Functions with no frame yet keep their slots below this. That serves, since none recurses.
    stack: u32,
}

impl Linker<'_> {
    fn fresh(&mut self, vector: bool, words: u32) -> Place {
        let next = if vector {
            &mut self.made.files.1
        } else {
            &mut self.made.files.0
        };
        let first = std::mem::replace(next, *next + words);
        Place::new(
            if vector {
                Operand::Vector(first)
            } else {
                Operand::Scalar(first)
            },
            words,
        )
    }

    /// A private constant has no symbol, so it is found by its bytes.
    fn address(&self, name: &str, flag: &str) -> Option<u64> {
        let object = &self.made.object;
        let by_content = || {
            let constant = self
                .constants
                .iter()
                .find(|own| own.name == name && own.constant && !own.initial.is_empty())?;
            let at = memchr::memmem::find_iter(&object.image, &constant.initial)
                .max_by_key(|at| at.trailing_zeros())?;
            Some(Object::BASE + at as u64)
        };
        match (object.symbols.get(name), flag.starts_with("gotprel")) {
            (symbol, true) => symbol.map(|&(_, slot)| slot),
            (symbol, false) => self
                .functions
                .get(name)
                .copied()
                .or(symbol.map(|&(address, _)| address))
                .or_else(by_content),
        }
    }
}

impl Executable {
    /// The same, with a kernel and the functions that it calls replaced by their MIR.
    pub fn with_mir(&self, kernel: &Descriptor, functions: &[Mir], constants: &[Variable]) -> Self {
        let addresses = (0..).map(|place: u64| (u64::from(MIR) + place) << 32);
        let mut linker = Linker {
            made: self.clone(),
            constants,
            functions: functions
                .iter()
                .map(|mir| &*mir.function)
                .zip(addresses)
                .collect(),
            kernel,
            mask_words: kernel.wave_size / 32,
            stack: kernel.private_size,
        };
        let listings: Vec<Listing> = functions
            .iter()
            .map(|mir| Listing::parse_as(mir.text.clone(), Language::Mir))
            .collect();
        let blocks: Vec<Vec<Block>> = listings.iter().map(blocks).collect();
        let places: Vec<Places> = functions
            .iter()
            .zip(&blocks)
            .map(|(mir, blocks)| {
                let lines: Vec<&Line> = blocks.iter().flat_map(|block| &block.lines).collect();
                Places::new(
                    &lines,
                    if mir.framed {
                        ""
                    } else {
                        mir.text.split("bb.").next().unwrap_or_default()
                    },
                    &mut linker,
                )
            })
            .collect();
        for ((mir, blocks), places) in functions.iter().zip(&blocks).zip(places) {
            let (start, address) = (
                linker.made.code.instructions.len() as u32,
                linker.functions[&*mir.function],
            );
            linker.made.replaced.insert(start, mir.function.clone());
            linker.made.patches.extend(
                self.object
                    .symbols
                    .get(&mir.function)
                    .map(|&(_, slot)| (slot, address)),
            );
            let [scratch, lane_scc, then_lanes, return_address] =
                [2; 4].map(|words| linker.fresh(false, words).at);
            let lowerer = Lowerer {
                linker: &mut linker,
                mir,
                places,
                address,
                origin: "the start of the function".into(),
                scratch,
                lane_scc,
                then_lanes,
                scc_differs: false,
                return_address,
                spills: FxHashMap::default(),
                branches: Vec::new(),
                late: Vec::new(),
            };
            lowerer.function(blocks);
        }
        linker.made
    }
}

struct Block<'a> {
    number: &'a str,
    lines: Vec<Line<'a>>,
}

fn blocks(listing: &Listing) -> Vec<Block<'_>> {
    let all = listing
        .functions
        .iter()
        .take(1)
        .flat_map(|function| function.blocks.iter());
    all.map(|id| Block {
        number: listing
            .str(listing[id].name)
            .split('.')
            .nth(1)
            .unwrap_or_default(),
        lines: listing[id]
            .instructions
            .iter()
            .map(|id| Line::of(listing, id))
            .collect(),
    })
    .collect()
}

struct Lowerer<'a, 'b> {
    linker: &'a mut Linker<'b>,
    mir: &'a Mir,
    places: Places<'a>,
    /// Of the next instruction.
    address: u64,
    origin: Arc<str>,
    /// Scalar pairs of its own.
    scratch: Operand,
    lane_scc: Operand,
    then_lanes: Operand,
    return_address: Operand,
    /// SCC was last set from values that differ between lanes, so `lane_scc` holds it.
    scc_differs: bool,
    /// Registers that stand for spill slots, by the slot and whether it is a vector's.
    spills: FxHashMap<(u32, bool), Place>,
    /// Instructions that go to the blocks with these numbers.
    branches: Vec<(usize, &'a str)>,
    /// Copies for PHIs, whose source one of the block's terminators has yet to make.
    late: Vec<(Place, Value<'a>)>,
}

impl<'a> Lowerer<'a, '_> {
    fn push(&mut self, instruction: Instruction) {
        let made = &mut self.linker.made;
        let instruction = Instruction {
            unwaited: !self.mir.waited,
            ..instruction
        }
        .settle(made.object.chip.generation);
        made.code.push(self.address, instruction);
        made.origins.push(self.origin.clone());
        self.address += 4;
    }

    /// A `*` in the name stands for the bits of a lane mask.
    fn build(&self, name: &str, result: Operand, sources: &[Operand]) -> Instruction {
        let meaning = Meaning::of(&name.replace(
            '*',
            if self.linker.mask_words == 1 {
                "32"
            } else {
                "64"
            },
        ));
        Instruction {
            result,
            sources: std::array::from_fn(|place| sources.get(place).copied().unwrap_or_default()),
            ..Instruction::new("", meaning)
        }
    }

    fn emit(&mut self, name: &str, result: Operand, sources: &[Operand]) {
        self.push(self.build(name, result, sources));
    }

    fn place(&self, value: Option<&Value>) -> Option<Place> {
        self.places.of(*value?, self.linker)
    }

    /// Does `work` for a line, or leaves an instruction that says that it cannot be done.
    fn attempt(&mut self, line: &Line, work: impl FnOnce(&mut Self) -> Option<()>) {
        self.origin = line.text.into();
        if work(self).is_none() {
            self.push(Instruction::default());
        }
    }

    fn function(mut self, blocks: &'a [Block<'a>]) {
        self.prologue(blocks);
        let phis = |block: &'a Block| block.lines.iter().filter(|line| line.opcode == "PHI");
        // Each PHI has a register that its predecessors write, and that it reads.
        let (mut carriers, mut leaving) =
            (FxHashMap::default(), FxHashMap::<&str, Vec<_>>::default());
        for line in blocks.iter().flat_map(phis) {
            let Some(own) = self.place(line.results.first()) else {
                continue;
            };
            let carrier = Place {
                is_flag: own.is_flag,
                ..self.linker.fresh(own.is_vector(), own.words)
            };
            carriers.insert(line.text, (own, carrier));
            for pair in line.uses.chunks(2) {
                if let [value, Value::Block(from)] = *pair {
                    leaving
                        .entry(from)
                        .or_default()
                        .push((line, carrier, value));
                }
            }
        }
        let mut starts = FxHashMap::default();
        for block in blocks {
            starts.insert(
                block.number,
                self.linker.made.code.instructions.len() as u32,
            );
            let joins = block
                .lines
                .iter()
                .any(|line| ["SI_END_CF", "SI_ELSE"].contains(&line.opcode));
            for line in phis(block) {
                self.attempt(line, |own| {
                    carriers
                        .get(line.text)
                        .and_then(|&(to, from)| own.copy(to, from, joins))
                });
            }
            let hoisted = self.restore_exec(block);
            let rest = block
                .lines
                .iter()
                .enumerate()
                .filter(|(place, line)| line.opcode != "PHI" && !hoisted.contains(place));
            let (mut copies, ends) = (leaving.remove(block.number), || {
                block.lines.iter().filter(|line| line.is_terminator())
            });
            for line in rest.map(|(_, line)| Some(line)).chain([None]) {
                for (phi, to, from) in copies
                    .take_if(|_| line.is_none_or(Line::is_terminator))
                    .unwrap_or_default()
                {
                    match ends().any(|end| end.results.contains(&from)) {
                        true => self.late.push((to, from)),
                        false => {
                            self.attempt(phi, |own| own.copy(to, own.place(Some(&from))?, false))
                        }
                    }
                }
                if let Some(line) = line {
                    self.attempt(line, |own| {
                        own.instruction(line).and_then(|()| own.copy_late(line))
                    });
                }
            }
        }
        self.origin = "the end of the function".into();
        self.emit("s_trap", Operand::None, &[]);
        for (place, block) in self.branches {
            self.linker.made.code.instructions[place].target =
                starts.get(block).copied().unwrap_or(u32::MAX);
        }
    }

    /// What `prologepilog` will see to.
    fn prologue(&mut self, blocks: &[Block]) {
        if self.mir.framed {
            return;
        }
        if self.mir.function != self.linker.kernel.name {
            return self.emit("s_mov_b64", self.return_address, &[RETURN_ADDRESS]);
        }
        let top = u64::from(self.linker.stack).next_multiple_of(16)
            * u64::from(self.linker.kernel.wave_size);
        let mut values = vec![(STACK_POINTER, top), (FRAME_POINTER, 0)];
        let uses = blocks
            .iter()
            .flat_map(|block| &block.lines)
            .flat_map(|line| &line.uses);
        let mut buffers: Vec<u32> = uses
            .filter(|value| matches!(value, Value::Physical(_)))
            .filter_map(|value| match self.place(Some(value))? {
                Place {
                    at: Operand::Scalar(first @ STACK_POINTER..),
                    words: 4,
                    ..
                } => Some(first),
                _ => None,
            })
            .chain([RESERVED_BUFFER])
            .collect();
        buffers.sort_unstable();
        buffers.dedup();
        values.splice(
            ..0,
            buffers
                .into_iter()
                .flat_map(|first| (first..).zip(SCRATCH_BUFFER.map(u64::from))),
        );
        for (register, value) in values {
            self.emit(
                "s_mov_b32",
                Operand::Scalar(register),
                &[Operand::Constant(value)],
            );
        }
    }
}
