//! All the instructions of a code object, decoded once.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use anyhow::Result;

use super::meaning::{Control, Meaning};
use super::{Instruction, Object, decode};

#[derive(Clone, Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    /// Of each instruction, rising.
    pub addresses: Vec<u64>,
}

impl Code {
    /// Each function that the object lacks gets one instruction, which stands for it.
    pub fn of(object: &Object) -> Self {
        let mut code = Self::default();
        for text in &object.text {
            // Padding may end in half an instruction, so each function is read from its own start.
            let functions = object
                .functions
                .range(text.start + 1..text.end.max(text.start + 1))
                .map(|(&start, _)| start);
            let starts: Vec<u64> = [text.start]
                .into_iter()
                .chain(functions)
                .chain([text.end])
                .collect();
            for part in starts.windows(2) {
                let words = words(object, part[0], part[1]);
                let mut at = 0;
                while at < words.len() {
                    let (instruction, size) = decode(object.chip, &words[at..]);
                    let cut_off =
                        Instruction::new("an instruction that is cut off", Meaning::Unknown);
                    code.push(
                        part[0] + at as u64 * 4,
                        if at + size > words.len() {
                            cut_off
                        } else {
                            instruction
                        },
                    );
                    at += size;
                }
            }
        }
        for &address in object.missing.keys() {
            code.push(
                address,
                Instruction::new("", Meaning::Control(Control::Missing)),
            );
        }
        for place in 0..code.instructions.len() {
            if let Some(address) = code.destination(place) {
                code.instructions[place].target = code.find(address).unwrap_or(u32::MAX);
            }
        }
        code
    }

    pub fn push(&mut self, address: u64, instruction: Instruction) {
        self.addresses.push(address);
        self.instructions.push(instruction);
    }

    /// The place of the instruction that starts at `address`.
    pub fn find(&self, address: u64) -> Option<u32> {
        self.addresses
            .binary_search(&address)
            .ok()
            .map(|place| place as u32)
    }

    fn destination(&self, place: usize) -> Option<u64> {
        let instruction = &self.instructions[place];
        matches!(
            instruction.meaning,
            Meaning::Control(Control::Branch(_) | Control::Call)
        )
        .then(|| self.addresses[place].wrapping_add_signed(i64::from(instruction.offset) * 4 + 4))
    }

    /// One of the object's instructions. A label is named after its address in the object.
    pub fn text(&self, object: &Object, place: usize) -> String {
        let (instruction, address) = (&self.instructions[place], self.addresses[place]);
        let own = object.kernels[..object
            .kernels
            .partition_point(|kernel| kernel.entry <= address)]
            .last();
        let wave_size = own
            .or(object.kernels.first())
            .map_or(64, |kernel| kernel.wave_size);
        let target = match self.addresses.get(instruction.target as usize) {
            Some(&address) => label(address),
            None => instruction.offset.to_string(),
        };
        instruction.text(object.chip.generation, wave_size, &target)
    }

    /// The lines of the assembly, each with its instruction's place if it has one.
    pub fn lines(&self, object: &Object) -> Vec<(String, Option<u32>)> {
        let targets: BTreeSet<u64> = (0..self.instructions.len())
            .filter_map(|place| self.destination(place))
            .collect();
        let mut lines = vec![
            ("\t.text".to_owned(), None),
            (format!("\t; {}", object.chip.name), None),
        ];
        for (place, (instruction, &address)) in
            self.instructions.iter().zip(&self.addresses).enumerate()
        {
            let Some(text) = object
                .text
                .get(object.text.partition_point(|text| text.end <= address))
            else {
                break;
            };
            if let Some(name) = object.functions.get(&address) {
                let plain = name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c));
                let name = if plain {
                    name.clone()
                } else {
                    format!("{name:?}")
                };
                lines.extend(
                    [format!("\t.type\t{name},@function"), format!("{name}:")]
                        .map(|line| (line, None)),
                );
            }
            if targets.contains(&address) {
                lines.push((format!("{}:", label(address)), None));
            }
            let mut line = self.text(object, place);
            if matches!(instruction.meaning, Meaning::Unknown) {
                let end = self
                    .addresses
                    .get(place + 1)
                    .map_or(text.end, |&next| next.min(text.end));
                let words: Vec<String> = words(object, address, end)
                    .iter()
                    .map(|word| format!("{word:#010x}"))
                    .collect();
                line = format!(".long {} ; {line}", words.join(", "));
            }
            lines.push((format!("\t{line}"), Some(place as u32)));
        }
        lines
    }
}

fn label(address: u64) -> String {
    format!(".LBB0_{}", address.wrapping_sub(Object::BASE))
}

fn words(object: &Object, start: u64, end: u64) -> Vec<u32> {
    let bytes = &object.image[(start - Object::BASE) as usize..(end - Object::BASE) as usize];
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect()
}

/// A code object's functions as assembly. An instruction with no known meaning is given as its words.
pub fn disassemble(bytes: &[u8]) -> Result<String> {
    let object = Object::load(bytes)?;
    let mut text = String::new();
    for (line, _) in Code::of(&object).lines(&object) {
        writeln!(text, "{line}")?;
    }
    Ok(text)
}
