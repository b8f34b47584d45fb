//! The CPU reference: an interpreter of lowered IR that checks the kernel as it runs it.
//!
//! Groups run side by side on all cores. If anything is amiss, the launch is run again on one
//! thread with the finest checks, so that the fault which is told is real and always the same.

mod access;
mod control;
mod integer;
mod reach;
mod real;
mod registers;
mod space;
mod wave;

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::groups::Groups;
use super::memory::Store;
use super::race::{Cells, LARGEST_GROUP, MOST_GROUPS};
use super::{Kind, Output, Outputs, Place, Stop};
use crate::launch::{Grid, Launch};
use crate::llvm::program::{Int, Kernel, Op, Pc, Program, Real};
use crate::worker::Cancel;
use control::Context;
use space::{Manner, Space};
use wave::{Pause, Wave};

pub const MOST_EVENTS: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The code is as its author wrote it. Compiled code may read what it does not use, out of
    /// bounds or through an undefined pointer.
    pub strict: bool,
    pub races: bool,
    /// In the builtin library integers wrap and conversions saturate, as on hardware. They do so
    /// everywhere in compiled code, where the library cannot be told from the kernel.
    pub wraps: bool,
    /// How long one group may take.
    pub patience: Duration,
    /// In place of that, how often its waves may go round loops.
    pub most_laps: Option<u64>,
    /// Takes every liberty that an implementation has, in this round's way: other roundings, and in
    /// odd rounds the opposite order of work-items.
    pub jitter: Option<u32>,
    /// The group and the item whose values are recorded, if the program has notes.
    pub follow: Option<(u64, u64)>,
    pub cancel: Cancel,
}

impl Settings {
    fn backwards(&self) -> bool {
        self.jitter.is_some_and(|round| round % 2 == 1)
    }
}

/// The followed work-item has done the instruction whose note is at `pc`.
#[derive(Clone, Debug)]
pub struct Event {
    pub pc: Pc,
    /// `None` where undefined.
    pub limbs: Vec<Option<u64>>,
}

pub struct Ran {
    pub result: Result<Outputs, Stop>,
    /// The most that any group's waves went round loops.
    pub laps: u64,
    pub events: Vec<Event>,
}

/// The launch must fit the kernel.
pub fn run(
    program: &Program,
    kernel: &Kernel,
    launch: &Launch,
    grid: Grid,
    settings: &Settings,
) -> Ran {
    let attempt = |manner: Manner| {
        let refusal = match () {
            () if launch.has_images(kernel) => Some("images and samplers".into()),
            () if grid.group_size() > LARGEST_GROUP => {
                Some(format!("a group of more than {LARGEST_GROUP} work-items"))
            }
            () if grid.group_count() > MOST_GROUPS => {
                Some(format!("more than {MOST_GROUPS} groups"))
            }
            () => None,
        };
        let space = refusal.map_or_else(
            || Space::new(program, kernel, launch, &grid, settings, manner),
            |what| Err(Stop::Unsupported(what)),
        );
        match space {
            Err(stop) => Ran {
                result: Err(stop),
                laps: 0,
                events: Vec::new(),
            },
            Ok(space) => Run {
                program,
                kernel,
                grid,
                settings,
                manner,
                space,
                wave_size: program.wave_size.unwrap_or(64).into(),
                local_ids: (0..grid.group_size())
                    .map(|item| Grid::unfold(item, grid.local))
                    .collect(),
                groups: Groups::new(&grid, manner.parallel),
                laps: AtomicU64::new(0),
                events: Mutex::default(),
            }
            .finish(launch),
        }
    };
    let parallel = !program.order_matters && Groups::are_worth_threads(&grid);
    let first = attempt(Manner {
        parallel,
        exact: false,
    });
    match &first.result {
        Err(Stop::Undefined(fault))
            if parallel || matches!(fault.kind, Kind::DataRace | Kind::OutOfBounds) =>
        {
            attempt(Manner {
                parallel: false,
                exact: true,
            })
        }
        _ => first,
    }
}

struct Run<'a> {
    program: &'a Program,
    kernel: &'a Kernel,
    grid: Grid,
    settings: &'a Settings,
    manner: Manner,
    space: Space,
    wave_size: u64,
    local_ids: Vec<[u64; 3]>,
    groups: Groups,
    laps: AtomicU64,
    events: Mutex<Vec<Event>>,
}

impl Run<'_> {
    fn is_stopped(&self) -> bool {
        self.groups.is_stopped() || self.settings.cancel.is_cancelled()
    }

    fn finish(mut self, launch: &Launch) -> Ran {
        let ended = self.groups.run(|| self.work());
        Ran {
            result: ended.and_then(|()| self.outputs(launch)),
            laps: self.laps.into_inner(),
            events: self.events.into_inner().expect("no holder panics"),
        }
    }

    fn outputs(&mut self, launch: &Launch) -> Result<Outputs, Stop> {
        let taints = std::mem::take(self.space.taints.get_mut().expect("no holder panics"));
        let lasting = taints.into_iter().filter(|&((global, at), ref taint)| {
            let global = &self.space.globals[global];
            let judged = launch
                .outputs()
                .find(|(place, _)| Some(*place) == global.argument);
            let counts = judged.is_some_and(|(_, buffer)| {
                let padding =
                    buffer.element.width == 3 && at / buffer.element.scalar.size() % 4 == 3;
                !padding && (buffer.expected.is_some() || !taint.copied)
            });
            // Compiled code is judged by the bytes that the original defines.
            self.settings.strict && counts && global.store.undefined(at, taint.bytes) != 0
        });
        if let Some((_, taint)) = lasting.min_by_key(|(place, _)| *place) {
            return Err(Stop::Undefined(taint.fault.into()));
        }
        let output = |global: space::Global| {
            let (place, unwritten) = (
                global.argument?,
                self.settings.races && global.cells.is_none(),
            );
            drop(global.cells);
            let initial = launch
                .buffers()
                .find(|(own, _)| *own == place)
                .and_then(|(_, buffer)| buffer.initial.as_ref())
                .filter(|_| unwritten);
            Some((
                place,
                initial.map_or_else(
                    || global.store.output(),
                    |data| Output {
                        bytes: data.bytes.clone(),
                        undefined: Vec::new(),
                    },
                ),
            ))
        };
        Ok(std::mem::take(&mut self.space.globals)
            .into_iter()
            .filter_map(output)
            .collect())
    }

    /// One thread's share of the groups.
    fn work(&self) -> Result<(), Stop> {
        let (size, exact, count) = (
            self.space.local_size,
            self.manner.exact,
            self.grid.group_count(),
        );
        let mut cx = Context {
            run: self,
            local: Store::new(size, false),
            local_cells: self.settings.races.then(|| {
                Cells::new(
                    size,
                    if exact || self.program.narrow_locals {
                        1
                    } else {
                        4
                    },
                    exact,
                    false,
                    true,
                )
            }),
            group: 0,
            group_id: [0; 3],
            barriers: 0,
            started: Instant::now(),
            laps: 0.into(),
            random: fastrand::Rng::with_seed(0).into(),
        };
        let mut idle = Vec::new();
        for turn in self.groups.share() {
            if self.is_stopped() {
                return Err(Stop::Cancelled);
            }
            cx.group = if self.settings.backwards() {
                count - 1 - turn
            } else {
                turn
            };
            (cx.group_id, cx.barriers, cx.started, cx.laps) = (
                Grid::unfold(cx.group, self.grid.groups()),
                0,
                Instant::now(),
                0.into(),
            );
            cx.random
                .get_mut()
                .seed(cx.group << 8 | u64::from(self.settings.jitter.unwrap_or(0)));
            cx.local.forget(0, size);
            self.group(&mut cx, &mut idle)?;
            if cx.laps.get() > self.laps.load(Relaxed) {
                self.laps.fetch_max(cx.laps.get(), Relaxed);
            }
        }
        Ok(())
    }

    /// Runs each wave to the next barrier, again and again. With no barrier, one set of registers serves.
    fn group(&self, cx: &mut Context, idle: &mut Vec<Wave>) -> Result<(), Stop> {
        let size = self.grid.group_size();
        let mut firsts: Vec<u64> = (0..size).step_by(self.wave_size as usize).collect();
        if self.settings.backwards() {
            firsts.reverse();
        }
        let (mut held, mut ended) = (Vec::new(), None);
        for first in firsts {
            let mut wave = idle.pop().unwrap_or_else(|| Wave::new(self));
            wave.begin(self.kernel.entry, first, self.wave_size.min(size - first));
            match wave.run(cx)? {
                Pause::Barrier => held.push(wave),
                Pause::Ended => {
                    ended = Some(first);
                    idle.push(wave);
                }
            }
        }
        while let Some(Wave { control: lead, .. }) = held.first() {
            let absent = held.iter().map(|wave| &wave.control).find_map(|other| {
                let together = other.pc == lead.pc
                    && other
                        .frames
                        .iter()
                        .map(|frame| frame.call)
                        .eq(lead.frames.iter().map(|frame| frame.call));
                let missing = if together {
                    other.all & !other.mask
                } else {
                    other.all
                };
                (missing != 0).then(|| other.first + u64::from(missing.trailing_zeros()))
            });
            if let Some(item) = absent.or(ended) {
                let did = format!(
                    "waits, without work-item {}, for the barrier",
                    self.grid.show(self.grid.global_id(cx.group, item))
                );
                return Err(lead.undefined(
                    cx,
                    lead.mask.trailing_zeros() as usize,
                    Kind::DivergentBarrier,
                    did,
                    None,
                ));
            }
            cx.barriers += 1;
            let mut place = 0;
            while let Some(wave) = held.get_mut(place) {
                wave.control.pc += 1;
                if wave.run(cx)? == Pause::Ended {
                    ended = Some(wave.control.first);
                    idle.push(held.remove(place));
                } else {
                    place += 1;
                }
            }
        }
        Ok(())
    }

    fn place(&self, pc: Pc) -> Place {
        let site = self.program.sites[pc as usize];
        let line =
            (site.line > 0).then(|| (self.program.files[site.file as usize].clone(), site.line));
        Place {
            function: self.program.functions[site.function as usize].name.clone(),
            site,
            line,
        }
    }

    /// How the operation at `origin` made an undefined value.
    fn explain(&self, origin: Pc) -> Option<(String, Pc)> {
        let cause = match self.program.code.get(origin as usize)? {
            Op::Declare(_) => "a variable that is uninitialised",
            Op::Load { .. } | Op::Atomic { .. } => "memory that holds nothing defined, read",
            Op::Int {
                op: Int::Add | Int::Sub | Int::Mul,
                ..
            } => "an integer overflow",
            Op::Int {
                op: Int::Shl | Int::LShr | Int::AShr,
                ..
            } => "a shift that goes too far",
            Op::Real {
                op: Real::ToInt { .. },
                ..
            } => "a float that does not fit its integer",
            Op::Real { .. } => "an infinity or a NaN under finite math",
            _ => "an instruction whose flags do not hold",
        };
        Some((format!("it comes from {cause}"), origin))
    }
}
