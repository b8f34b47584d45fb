//! A function's blocks, branches and PHIs.

use llvm_sys::LLVMOpcode as Opcode;
use rustc_hash::FxHashMap;

use super::constant::{operand, small};
use super::order::{Item, order};
use super::types::Type;
use super::{Callee, Lowered, Lowerer, parameters, pointee};
use crate::llvm::api::{bytes, c, has};
use crate::llvm::ir::{Block, Value};
use crate::llvm::program::{Op, Pc, Site, Word};

/// The state of one function's lowering.
struct Flow {
    callee: Callee,
    places: FxHashMap<Block, usize>,
    starts: Vec<Option<Pc>>,
    /// For each block, the jumps that wait for its address; once it has one, for its loop's end.
    jumps: Vec<Vec<Pc>>,
}

fn phis(block: Block) -> impl Iterator<Item = Value> {
    block
        .instructions()
        .take_while(|instruction| instruction.opcode() == Opcode::LLVMPHI as u32)
}

impl Lowerer {
    pub fn function(&mut self, function: Value) {
        let callee = self.callees[&function].clone();
        let blocks: Vec<Block> = function.blocks().collect();
        let places: FxHashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
        let successors: Vec<Vec<usize>> = blocks
            .iter()
            .map(|block| block.successors().map(|next| places[&next]).collect())
            .collect();
        let flush = ["denormal-fp-math-f32", "denormal-fp-math"]
            .iter()
            .find_map(|key| function.string_attribute(key));
        self.flushes = flush.is_some_and(|mode| !mode.starts_with("ieee"));
        self.unsafe_math = function
            .string_attribute("unsafe-fp-math")
            .is_some_and(|on| on == "true");
        self.emit.site.set(Site {
            function: callee.index,
            ..Site::default()
        });
        let entry = self.emit.here();
        self.emit.program.borrow_mut().functions[callee.index as usize].entry = entry;
        self.values.clear();
        self.variables.clear();
        for (place, (parameter, words)) in parameters(function).zip(&callee.parameters).enumerate()
        {
            let words = match pointee(function, place, "byval") {
                Some(of) => self.own_copy(parameter, words[0], of),
                None => Ok(words.clone()),
            };
            self.values.insert(parameter, words);
        }
        for phi in blocks.iter().copied().flat_map(phis) {
            self.values.insert(phi, self.fresh(Type::of(phi)));
        }
        let mut flow = Flow {
            callee,
            places,
            starts: vec![None; blocks.len()],
            jumps: vec![Vec::new(); blocks.len()],
        };
        for item in order(&successors) {
            let (Item::Block(place) | Item::End(place)) = item;
            let here = self.emit.here();
            for jump in flow.jumps[place].drain(..) {
                self.emit.program.borrow_mut().code[jump as usize] = Op::Jump(here);
            }
            match flow.starts[place] {
                Some(start) => self.emit.push(Op::Jump(start)),
                None => {
                    flow.starts[place] = Some(here);
                    self.block(&mut flow, blocks[place]);
                }
            }
        }
    }

    fn block(&mut self, flow: &mut Flow, block: Block) {
        for (place, instruction) in block.instructions().enumerate() {
            let (file, line) = self.line(instruction);
            self.emit.site.set(Site {
                function: flow.callee.index,
                block: flow.places[&block] as u32,
                instruction: place as u32,
                file,
                line,
            });
            let value = if Some(instruction) == block.terminator() {
                self.note(instruction, &[]);
                self.terminator(flow, instruction).map(|()| Vec::new())
            } else {
                let known = self.values.get(&instruction).cloned();
                known
                    .unwrap_or_else(|| self.operation(instruction))
                    .inspect(|words| self.note(instruction, words))
            };
            if let Err(what) = &value {
                self.unsupported(what);
            }
            self.values.insert(instruction, value);
        }
    }

    fn line(&self, instruction: Value) -> (u32, u32) {
        let line = c!(LLVMGetDebugLocLine(instruction.0));
        if line == 0 {
            return (0, 0);
        }
        let mut length = 0;
        let name = bytes(
            c!(LLVMGetDebugLocFilename(instruction.0, &mut length)),
            length as usize,
        );
        let (name, files) = (
            String::from_utf8_lossy(name),
            &mut self.emit.program.borrow_mut().files,
        );
        let place = files
            .iter()
            .position(|known| *known == name)
            .unwrap_or_else(|| {
                files.push(name.into());
                files.len() - 1
            });
        (place as u32, line)
    }

    fn note(&mut self, instruction: Value, words: &[Word]) {
        if !self.lowering.notes {
            return;
        }
        let stores = instruction.opcode() == Opcode::LLVMStore as u32;
        let shown = if stores {
            operand(instruction, 0)
        } else {
            instruction
        };
        let words = if stores {
            self.value(shown).unwrap_or_default()
        } else {
            words.to_vec()
        };
        let formats = self.layout.scalars(Type::of(shown)).unwrap_or_default();
        self.emit.push(Op::Note(
            words
                .into_iter()
                .zip(formats.iter().map(|scalar| scalar.format))
                .collect(),
        ));
    }

    fn terminator(&mut self, flow: &mut Flow, instruction: Value) -> Lowered<()> {
        let block = instruction.block();
        let targets: Vec<Block> = block.successors().collect();
        let opcode = instruction.opcode();
        if opcode == Opcode::LLVMRet as u32 {
            for result in instruction.operands() {
                let words = self.value(result)?;
                self.emit.assign(&flow.callee.result, &words);
            }
            self.emit.push(Op::Return);
            return Ok(());
        }
        if opcode == Opcode::LLVMUnreachable as u32 {
            self.never("reaches code that is marked unreachable");
            return Ok(());
        }
        let switches = opcode == Opcode::LLVMSwitch as u32;
        // LLVM 23 gives the two kinds of branch opcodes of their own.
        if !switches && opcode != 2 && !instruction.print().trim_start().starts_with("br ") {
            return Err(super::operation::name(instruction));
        }
        if let [only] = targets[..] {
            self.edge(flow, block, only);
            return Ok(());
        }
        let test = self.word(operand(instruction, 0))?;
        let case = |place: u32| {
            let value = match has!(LLVMGetSwitchCaseValue) {
                true => Value(c!(LLVMGetSwitchCaseValue(instruction.0, place))),
                false => operand(instruction, place * 2),
            };
            let number = small(value).ok_or("a switch on more than 64 bits")?;
            Ok(number as u64 & crate::llvm::program::ones(test.bits))
        };
        let values = (1..targets.len() as u32)
            .filter(|_| switches)
            .map(case)
            .collect::<Lowered<Vec<u64>>>()?;
        let choice = self.emit.here() as usize;
        self.emit.push(Op::Return);
        let mut known = FxHashMap::default();
        let edges: Vec<Pc> = targets
            .iter()
            .map(|&target| {
                *known
                    .entry(target)
                    .or_insert_with(|| self.edge(flow, block, target))
            })
            .collect();
        let mut cases: Vec<(u64, Pc)> =
            values.into_iter().zip(edges[1..].iter().copied()).collect();
        cases.sort_unstable();
        self.emit.program.borrow_mut().code[choice] = match switches {
            true => Op::Switch {
                value: test.reg,
                cases: cases.into(),
                default: edges[0],
            },
            false => Op::Branch {
                test: test.reg,
                yes: edges[0],
                no: edges[1],
            },
        };
        Ok(())
    }

    /// The code that sets the PHIs of `to`, all at once, and goes there.
    fn edge(&mut self, flow: &mut Flow, from: Block, to: Block) -> Pc {
        let start = self.emit.here();
        let mut moves = || {
            let (mut targets, mut sources) = (Vec::new(), Vec::new());
            for phi in phis(to) {
                let place = (0..c!(LLVMCountIncoming(phi.0)))
                    .find(|&place| c!(LLVMGetIncomingBlock(phi.0, place)) == from.0);
                targets.extend(self.value(phi)?);
                sources.extend(self.value(operand(phi, place.expect("the module was verified")))?);
            }
            // A block's PHIs were given registers side by side.
            let own = targets
                .first()
                .zip(targets.last())
                .map_or(0..0, |(first, last)| {
                    first.reg..last.reg + last.bits.div_ceil(64)
                });
            for source in sources
                .iter_mut()
                .filter(|source| own.contains(&source.reg))
            {
                *source = self.emit.copy(&[*source])[0];
            }
            self.emit.assign(&targets, &sources);
            Lowered::Ok(())
        };
        if let Err(what) = moves() {
            self.unsupported(&what);
        }
        flow.jumps[flow.places[&to]].push(self.emit.here());
        self.emit.push(Op::Jump(0));
        start
    }

    /// Getting here is undefined.
    pub fn never(&self, otherwise: &str) {
        let test = self.emit.number(1, 0).reg;
        self.emit.push(Op::Require {
            test,
            otherwise: otherwise.into(),
        });
    }
}
