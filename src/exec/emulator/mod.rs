//! The emulator: runs AMDGPU machine code, or MIR, wave by wave, with checks that hardware cannot give.
//!
//! Groups run side by side on all cores. If one faults, the launch is run again on one thread, so
//! that the fault which is told is always the same.

mod access;
mod across;
mod builtins;
mod control;
mod executable;
mod inspect;
mod mir;
mod registers;
mod space;
mod start;
mod vector;
mod wave;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::groups::Groups;
use super::memory::Store;
use super::{Fault, Kind, Outputs, Stop};
use crate::gcn::{Descriptor, Operand};
use crate::launch::{Grid, Launch};
use crate::llvm::program::Kernel;
use crate::worker::Cancel;
pub use executable::Executable;
pub use inspect::{Snapshot, Until, inspect};
pub use mir::Mir;
use registers::Trouble;
use space::Space;
use wave::{Group, Pause, Wave};

/// One launch of one kernel. The launch must fit the kernel.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    pub executable: &'a Executable,
    pub kernel: &'a Kernel,
    pub launch: &'a Launch,
    pub grid: Grid,
    /// The implicit arguments are HSA's, not Clover's.
    pub hsa_arguments: bool,
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// How long one group may take, and how often its waves may branch back.
    pub patience: Duration,
    pub most_laps: Option<u64>,
    /// The result may depend on the order of the groups.
    pub in_order: bool,
    /// A register that was never written holds junk. These instructions find the opposite bits there.
    pub flipped: BTreeSet<u32>,
    pub cancel: Cancel,
}

/// The first time that an instruction read a register which nothing had written. That is no fault
/// yet: compiled code copies and masks such values all the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reading {
    group: u64,
    item: u64,
    vector: bool,
    register: u32,
}

pub struct Ran {
    pub result: Result<Outputs, Stop>,
    /// By the instruction's place.
    pub readings: BTreeMap<u32, Reading>,
}

pub fn run(dispatch: Dispatch, settings: &Settings) -> Ran {
    let attempt = |parallel| match Run::new(dispatch, settings, parallel) {
        Ok(run) => run.finish(),
        Err(stop) => Ran {
            result: Err(stop),
            readings: BTreeMap::new(),
        },
    };
    let parallel = !settings.in_order && Groups::are_worth_threads(&dispatch.grid);
    match attempt(parallel) {
        Ran {
            result: Err(Stop::Undefined(_)),
            ..
        } if parallel => attempt(false),
        ran => ran,
    }
}

impl Dispatch<'_> {
    fn fault(&self, kind: Kind, (group, item): (u64, u64), did: String, pc: u32) -> Fault {
        Fault {
            kind,
            work_item: self.grid.show(self.grid.global_id(group, item)),
            did: format!("{did} {}", self.executable.quote(pc)),
            place: self.executable.place(pc),
            related: None,
        }
    }

    /// The fault that a reading is, once the result is known to depend on it.
    pub fn blame(&self, pc: u32, reading: Reading) -> Fault {
        let register = if reading.vector {
            Operand::Vector(reading.register)
        } else {
            Operand::Scalar(reading.register)
        };
        let did = format!(
            "reads {}, which nothing has written and on which the result depends,",
            self.executable.name(register)
        );
        self.fault(
            Kind::UnwrittenRegister,
            (reading.group, reading.item),
            did,
            pc,
        )
    }
}

struct Run<'a> {
    dispatch: Dispatch<'a>,
    descriptor: Descriptor,
    entry: u32,
    settings: &'a Settings,
    space: Space,
    groups: Groups,
    /// For each wave of a group, the ids of its lanes.
    local_ids: Vec<[[u32; 64]; 3]>,
    readings: Mutex<BTreeMap<u32, Reading>>,
}

impl<'a> Run<'a> {
    fn new(dispatch: Dispatch<'a>, settings: &'a Settings, parallel: bool) -> Result<Self, Stop> {
        let (descriptor, entry) = dispatch
            .executable
            .kernel(&dispatch.kernel.name)
            .map_err(Stop::Unsupported)?;
        let space = Space::new(&dispatch, &descriptor, parallel).map_err(Stop::Unsupported)?;
        let grid = dispatch.grid;
        let ids = |first: u64| {
            [0, 1, 2].map(|axis| {
                std::array::from_fn(|lane| {
                    Grid::unfold(first + lane as u64, grid.local)[axis] as u32
                })
            })
        };
        Ok(Self {
            local_ids: (0..grid.group_size())
                .step_by(descriptor.wave_size as usize)
                .map(ids)
                .collect(),
            dispatch,
            descriptor,
            entry,
            settings,
            space,
            groups: Groups::new(&grid, parallel),
            readings: Mutex::default(),
        })
    }

    fn is_stopped(&self) -> bool {
        self.groups.is_stopped() || self.settings.cancel.is_cancelled()
    }

    fn finish(self) -> Ran {
        let ended = self.groups.run(|| self.work());
        Ran {
            result: ended.map(|()| self.space.outputs(self.dispatch.launch)),
            readings: self.readings.into_inner().expect("no holder panics"),
        }
    }

    fn new_group(&self) -> Group<'_> {
        Group {
            run: self,
            local: Store::new(self.space.local_size, false),
            index: 0,
            id: [0; 3],
            started: Instant::now(),
            laps: 0,
        }
    }

    /// One thread's share of the groups.
    fn work(&self) -> Result<(), Stop> {
        let (mut group, mut waves) = (self.new_group(), Vec::new());
        let result = (self.groups.share())
            .try_for_each(|index| self.group(&mut group, index, &mut waves, None));
        let mut readings = self.readings.lock().expect("no holder panics");
        for (pc, reading) in waves.into_iter().flat_map(|wave| wave.registers.readings) {
            let known = readings.entry(pc).or_insert(reading);
            *known = reading.min(*known);
        }
        result
    }

    /// Runs each wave until it ends, waits or has had its turn, again and again. If none waits, one
    /// set of registers serves all. A watched wave that has come far enough is left first in `waves`.
    fn group<'b>(
        &'b self,
        group: &mut Group<'b>,
        index: u64,
        waves: &mut Vec<Wave<'b>>,
        watched: Option<(usize, &'b Until)>,
    ) -> Result<(), Stop> {
        (group.index, group.id, group.laps) =
            (index, Grid::unfold(index, self.dispatch.grid.groups()), 0);
        group.started = Instant::now();
        space::scribble(&group.local, 0..self.space.local_size);
        // Those in `waves[..live]` have begun and not ended.
        let (mut begun, mut live, mut place) = (0, 0, 0);
        while live > 0 || begun < self.local_ids.len() {
            if self.is_stopped() {
                return Err(Stop::Cancelled);
            }
            if place == live && begun < self.local_ids.len() {
                if live == waves.len() {
                    waves.push(Wave::new(self));
                }
                waves[live].begin(group, begun);
                waves[live].until = watched
                    .filter(|(wave, _)| *wave == begun)
                    .map(|(_, until)| until);
                (begun, live) = (begun + 1, live + 1);
            } else if place == live {
                if waves[..live].iter().all(|wave| wave.at_barrier) {
                    waves[..live]
                        .iter_mut()
                        .for_each(|wave| wave.at_barrier = false);
                }
                place = 0;
            }
            let wave = &mut waves[place];
            let pause = if wave.at_barrier {
                Pause::Turn
            } else {
                wave.run(group)
            };
            let stop = (pause == Pause::Trouble).then(|| self.explain(wave));
            if stop.is_some() || wave.until.is_some() && pause != Pause::Turn {
                waves.swap(0, place);
                return stop.map_or(Ok(()), Err);
            }
            if pause == Pause::Ended {
                waves[place..live].rotate_left(1);
                live -= 1;
            } else {
                place += 1;
            }
        }
        Ok(())
    }

    fn explain(&self, wave: &mut Wave) -> Stop {
        let (registers, executable) = (&mut wave.registers, self.dispatch.executable);
        match *registers.trouble.take().expect("the wave said so") {
            Trouble::Unsupported(what) => {
                Stop::Unsupported(format!("{what} {}", executable.place(registers.pc)))
            }
            Trouble::Fault {
                kind,
                lane,
                did,
                since,
            } => {
                let mut fault = self.dispatch.fault(
                    kind,
                    (registers.group, registers.first + lane),
                    did,
                    registers.pc,
                );
                fault.related = since.map(|pc| {
                    (
                        format!("it is loaded {}", executable.quote(pc)),
                        executable.place(pc),
                    )
                });
                if kind == Kind::NeverEnds {
                    Stop::Endless(fault.into())
                } else {
                    Stop::Undefined(fault.into())
                }
            }
        }
    }
}
