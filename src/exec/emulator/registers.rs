//! A wave's registers, and the checks on them: each knows whether it has been written, and whether
//! a load to it is still on its way. A load's data is there at once, so only the check can tell.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::space::{JUNK, PRIVATE, SHARED};
use super::{Executable, Reading};
use crate::exec::Kind;
use crate::exec::each_lane;
use crate::gcn::meaning::field;
use crate::gcn::meaning::lanes::{Row, Source};
use crate::gcn::{Operand, register};

/// Why a wave cannot go on.
pub enum Trouble {
    Fault {
        kind: Kind,
        lane: u64,
        did: String,
        since: Option<u32>,
    },
    Unsupported(String),
}

/// What counts a load until it returns. The last two share `lgkmcnt`, but scalar loads return in any order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Vector,
    Local,
    Scalar,
}

struct Flight {
    to: Operand,
    words: u32,
    counter: Counter,
    ticket: u32,
    pc: u32,
}

/// In a scalar register's state, beside the number of loads that are on their way to it.
const UNWRITTEN: u16 = 1 << 15;
/// No counter holds more, so the hardware waits by itself.
const MOST_FLIGHTS: u32 = 64;
/// Pairs of rows for operands that are worked on before or after an instruction.
pub const TEMPORARIES: usize = 8;

pub struct Registers<'a> {
    executable: &'a Executable,
    flipped: &'a BTreeSet<u32>,
    pub rows: Vec<Row>,
    /// The lanes of each row.
    pub unwritten: Vec<u64>,
    awaited: Vec<u16>,
    pub scalars: Vec<u32>,
    states: Vec<u16>,
    pub scc: bool,
    flights: Vec<Flight>,
    issued: [u32; 3],
    /// A bit for each of its lanes.
    pub all: u64,
    /// The instruction that is being run.
    pub pc: u32,
    pub group: u64,
    /// Its first work-item in the group.
    pub first: u64,
    pub readings: FxHashMap<u32, Reading>,
    pub trouble: Option<Box<Trouble>>,
}

impl<'a> Registers<'a> {
    pub fn new(executable: &'a Executable, flipped: &'a BTreeSet<u32>, wave_size: u32) -> Self {
        // The widest operand may start at the last register.
        let (scalars, vectors) = (
            executable.files.0 as usize + 32,
            executable.files.1 as usize + 32,
        );
        Self {
            executable,
            flipped,
            rows: vec![Row([0; 64]); vectors + TEMPORARIES * 2],
            unwritten: vec![0; vectors],
            awaited: vec![0; vectors],
            scalars: vec![0; scalars],
            states: vec![0; scalars],
            scc: false,
            flights: Vec::new(),
            issued: [0; 3],
            all: field(u64::MAX, 0, wave_size),
            pc: 0,
            group: 0,
            first: 0,
            readings: FxHashMap::default(),
            trouble: None,
        }
    }

    pub fn clear(&mut self) {
        self.wait_for_all();
        self.unwritten.fill(self.all);
        self.states.fill(UNWRITTEN);
        self.scc = false;
    }

    #[inline(always)]
    pub fn temporary(&self, place: usize) -> usize {
        self.unwritten.len() + place * 2
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        let at = register::EXEC as usize;
        (u64::from(self.scalars[at]) | u64::from(self.scalars[at + 1]) << 32) & self.all
    }

    /// The lowest lane that is on, or lane 0.
    #[inline(always)]
    pub fn first_lane(&self) -> usize {
        self.exec().trailing_zeros() as usize % 64
    }

    #[inline(always)]
    pub fn mask_words(&self) -> u32 {
        1 + (self.all >> 63) as u32
    }

    #[cold]
    pub fn fault(&mut self, kind: Kind, lane: usize, did: String) {
        self.trouble.get_or_insert(Box::new(Trouble::Fault {
            kind,
            lane: lane as u64,
            did,
            since: None,
        }));
    }

    #[cold]
    pub fn refuse(&mut self, what: String) {
        self.trouble
            .get_or_insert(Box::new(Trouble::Unsupported(what)));
    }

    /// One value for the wave; of a vector register, the first lane's that is on.
    #[inline(always)]
    pub fn value(&mut self, operand: Operand, words: u32) -> u64 {
        match operand {
            Operand::Scalar(first) if words == 1 => self.scalar(first).into(),
            Operand::Scalar(first) => {
                u64::from(self.scalar(first)) | u64::from(self.scalar(first + 1)) << 32
            }
            Operand::Constant(value) if words == 1 => value & 0xffff_ffff,
            Operand::Constant(value) => value,
            Operand::None => 0,
            _ => self.lane_value(operand, words, self.first_lane()),
        }
    }

    #[inline(never)]
    pub fn lane_value(&mut self, operand: Operand, words: u32, lane: usize) -> u64 {
        let value = match operand {
            Operand::Vector(first) => (0..words.min(2)).fold(0, |all, word| {
                self.check_read(first + word, 1 << lane & self.all);
                all | u64::from(self.rows[(first + word) as usize].0[lane]) << (word * 32)
            }),
            Operand::Special(register::SCC) => self.scc.into(),
            Operand::Special(register::EXECZ) => (self.exec() == 0).into(),
            Operand::Special(register::VCCZ) => {
                (self.mask(Operand::Scalar(register::VCC)) == 0).into()
            }
            Operand::Special(window) => {
                let base = u64::from(if window < register::PRIVATE_BASE {
                    SHARED
                } else {
                    PRIVATE
                }) << 32;
                base | if matches!(window, register::SHARED_LIMIT | register::PRIVATE_LIMIT) {
                    0xffff_ffff
                } else {
                    0
                }
            }
            _ => self.value(operand, words),
        };
        field(value, 0, words * 32)
    }

    #[inline(always)]
    pub fn mask(&mut self, operand: Operand) -> u64 {
        self.value(operand, self.mask_words())
    }

    #[inline(always)]
    fn scalar(&mut self, index: u32) -> u32 {
        if self.states[index as usize] != 0 {
            self.suspect(Operand::Scalar(index), 0);
        }
        self.scalars[index as usize]
    }

    #[inline(always)]
    fn check_read(&mut self, index: u32, lanes: u64) {
        if self.unwritten[index as usize] & lanes | u64::from(self.awaited[index as usize]) != 0 {
            self.suspect(Operand::Vector(index), lanes);
        }
    }

    /// An operand of which `lanes` are read.
    #[inline(always)]
    pub fn source(&mut self, operand: Operand, words: u32, lanes: u64) -> Source {
        let Operand::Vector(first) = operand else {
            return Source::Same(self.value(operand, words));
        };
        self.check_read(first, lanes);
        for word in 1..words {
            self.check_read(first + word, lanes);
        }
        Source::Row(first as usize)
    }

    /// A copy of one word of it.
    #[inline(always)]
    pub fn row(&mut self, operand: Operand, lanes: u64) -> [u32; 64] {
        match self.source(operand, 1, lanes) {
            Source::Row(row) => self.rows[row].0,
            Source::Same(value) => [value as u32; 64],
        }
    }

    /// The register is read, and has not been written or not been waited for.
    #[cold]
    fn suspect(&mut self, operand: Operand, lanes: u64) {
        self.check_landed(operand, "reads");
        let flip = if self.flipped.contains(&self.pc) {
            u32::MAX
        } else {
            0
        };
        let (vector, register, lane) = match operand {
            Operand::Vector(index) if self.unwritten[index as usize] & lanes != 0 => {
                let unwritten = self.unwritten[index as usize] & lanes;
                each_lane(unwritten)
                    .for_each(|lane| self.rows[index as usize].0[lane] = JUNK ^ flip);
                self.unwritten[index as usize] &= !lanes;
                (true, index, unwritten.trailing_zeros() as usize)
            }
            Operand::Scalar(index) if self.states[index as usize] == UNWRITTEN => {
                (self.scalars[index as usize], self.states[index as usize]) = (JUNK ^ flip, 0);
                (false, index, self.first_lane())
            }
            _ => return,
        };
        let reading = Reading {
            group: self.group,
            item: self.first + lane as u64,
            vector,
            register,
        };
        self.readings.entry(self.pc).or_insert(reading);
    }

    /// The load that is on its way to a register.
    pub fn awaited_from(&self, operand: Operand) -> Option<u32> {
        let reaches =
            |flight: &&Flight| (0..flight.words).any(|word| flight.to.skip(word) == operand);
        self.flights.iter().find(reaches).map(|flight| flight.pc)
    }

    #[cold]
    fn check_landed(&mut self, operand: Operand, does: &str) {
        if let since @ Some(_) = self.awaited_from(operand) {
            let did = format!(
                "{does} {} before an s_waitcnt has waited for it,",
                self.executable.name(operand)
            );
            let fault = Trouble::Fault {
                kind: Kind::MissingWait,
                lane: self.first_lane() as u64,
                did,
                since,
            };
            self.trouble.get_or_insert(Box::new(fault));
        }
    }

    pub fn is_written(&self, scalar: u32) -> bool {
        self.states[scalar as usize] & UNWRITTEN == 0
    }

    #[inline(always)]
    pub fn set(&mut self, operand: Operand, words: u32, value: u64) {
        if let Operand::Scalar(first) = operand {
            self.set_word(first, value as u32);
            if words > 1 {
                self.set_word(first + 1, (value >> 32) as u32);
            }
        }
    }

    #[inline(always)]
    fn set_word(&mut self, index: u32, value: u32) {
        if self.states[index as usize] & !UNWRITTEN != 0 {
            self.check_landed(Operand::Scalar(index), "overwrites");
        }
        self.load_word(index, value);
    }

    /// A load may follow another to the same register.
    #[inline(always)]
    pub fn load_word(&mut self, index: u32, value: u32) {
        self.scalars[index as usize] = value;
        self.states[index as usize] &= !UNWRITTEN;
    }

    #[inline(always)]
    pub fn set_mask(&mut self, operand: Operand, lanes: u64) {
        self.set(operand, self.mask_words(), lanes);
    }

    /// These lanes of a row are about to be written, by no load.
    #[inline(always)]
    pub fn will_write(&mut self, index: u32, lanes: u64) {
        if self.awaited[index as usize] != 0 {
            self.check_landed(Operand::Vector(index), "overwrites");
        }
        self.unwritten[index as usize] &= !lanes;
    }

    pub fn set_row(&mut self, operand: Operand, lanes: u64, values: &[u32; 64]) {
        if let Operand::Vector(index) = operand {
            self.will_write(index, lanes);
            let row = &mut self.rows[index as usize].0;
            match lanes {
                u64::MAX => *row = *values,
                _ => each_lane(lanes).for_each(|lane| row[lane] = values[lane]),
            }
        }
    }

    /// Counts a memory instruction, and marks the registers that it loads.
    pub fn issue(&mut self, counter: Counter, to: Operand, words: u32) {
        let ticket = self.issued[counter as usize].wrapping_add(1);
        self.issued[counter as usize] = ticket;
        if words > 0 {
            self.mark(to, words, 1);
            self.flights.push(Flight {
                to,
                words,
                counter,
                ticket,
                pc: self.pc,
            });
            if self.flights.len() > 3 * MOST_FLIGHTS as usize {
                [Counter::Vector, Counter::Local, Counter::Scalar]
                    .into_iter()
                    .for_each(|counter| self.wait(counter, MOST_FLIGHTS));
            }
        }
    }

    fn mark(&mut self, to: Operand, words: u32, change: i16) {
        let counts = match to {
            Operand::Vector(first) => &mut self.awaited[first as usize..],
            Operand::Scalar(first) => &mut self.states[first as usize..],
            _ => return,
        };
        counts[..words as usize]
            .iter_mut()
            .for_each(|count| *count = count.wrapping_add_signed(change));
    }

    /// Until no more than the latest `most` are on their way.
    pub fn wait(&mut self, counter: Counter, most: u32) {
        let (issued, mut flights) = (
            self.issued[counter as usize],
            std::mem::take(&mut self.flights),
        );
        flights.retain(|flight| {
            let stays = flight.counter != counter || issued.wrapping_sub(flight.ticket) < most;
            if !stays {
                self.mark(flight.to, flight.words, -1);
            }
            stays
        });
        self.flights = flights;
    }

    pub fn wait_for_all(&mut self) {
        while let Some(flight) = self.flights.pop() {
            self.mark(flight.to, flight.words, -1);
        }
    }
}
