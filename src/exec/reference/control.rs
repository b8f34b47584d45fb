//! Where a wave's lanes are, and the group that it belongs to.
//!
//! Where lanes part, those at the lowest address go first, and the rest wait. The order of the
//! code makes them meet again wherever their paths do.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use super::Run;
use super::registers::Mask;
use crate::exec::memory::Store;
use crate::exec::race::{Cells, Stamp};
use crate::exec::{Fault, Kind, Stop};
use crate::llvm::program::Pc;

/// What the waves of a group share.
pub struct Context<'a> {
    pub run: &'a Run<'a>,
    pub local: Store,
    pub local_cells: Option<Cells>,
    pub group: u64,
    pub group_id: [u64; 3],
    pub barriers: u64,
    pub started: Instant,
    /// How often its waves have gone round a loop.
    pub laps: Cell<u64>,
    pub random: RefCell<fastrand::Rng>,
}

impl Context<'_> {
    pub fn stamp(&self, item: u64) -> Stamp {
        Stamp::new(self.group, self.barriers, item)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    pub call: Pc,
    pub mask: Mask,
    /// How many of the waiting belong to its callers.
    pub floor: usize,
}

pub struct Control {
    pub pc: Pc,
    pub mask: Mask,
    /// The lanes that it has, and the first one's place in the group.
    pub all: Mask,
    pub first: u64,
    pub frames: Vec<Frame>,
    /// In each function, the lowest address last.
    pub waiting: Vec<(Pc, Mask)>,
    pub floor: usize,
    pub private: Store,
}

impl Control {
    #[inline]
    pub fn wait(&mut self, pc: Pc, mask: Mask) {
        if mask == 0 {
            return;
        }
        let mut place = self.waiting.len();
        while place > self.floor && self.waiting[place - 1].0 < pc {
            place -= 1;
        }
        match self.waiting[self.floor..place].last_mut() {
            Some((same, others)) if *same == pc => *others |= mask,
            _ => self.waiting.insert(place, (pc, mask)),
        }
    }

    /// Goes on with the lanes that are furthest behind; false if there are none at all.
    #[inline]
    pub fn resume(&mut self) -> bool {
        if self.waiting.len() > self.floor {
            (self.pc, self.mask) = self.waiting.pop().expect("there is one");
        } else if let Some(frame) = self.frames.pop() {
            (self.pc, self.mask, self.floor) = (frame.call + 1, frame.mask, frame.floor);
        } else {
            return false;
        }
        true
    }

    pub fn fault(
        &self,
        cx: &Context,
        lane: usize,
        kind: Kind,
        did: String,
        related: Option<(String, Pc)>,
    ) -> Fault {
        let (run, grid) = (cx.run, &cx.run.grid);
        let mut place = run.place(self.pc);
        // The builtin library has no lines, so the call of it stands in.
        place.line = place.line.or_else(|| {
            self.frames
                .iter()
                .rev()
                .find_map(|frame| run.place(frame.call).line)
        });
        Fault {
            kind,
            work_item: grid.show(grid.global_id(cx.group, self.first + lane as u64)),
            did,
            place,
            related: related.map(|(what, pc)| (what, run.place(pc))),
        }
    }

    #[cold]
    pub fn undefined(
        &self,
        cx: &Context,
        lane: usize,
        kind: Kind,
        did: String,
        related: Option<(String, Pc)>,
    ) -> Stop {
        Stop::Undefined(self.fault(cx, lane, kind, did, related).into())
    }

    #[cold]
    pub fn check_progress(&self, cx: &Context) -> Result<(), Stop> {
        let settings = cx.run.settings;
        if cx.run.is_stopped() {
            return Err(Stop::Cancelled);
        }
        let did = match settings.most_laps {
            Some(most) if cx.laps.get() > most => format!("is still in a loop after {most} rounds"),
            None if cx.started.elapsed() > settings.patience => format!(
                "is still in a loop after {} s",
                settings.patience.as_secs_f64()
            ),
            _ => return Ok(()),
        };
        Err(Stop::Endless(
            self.fault(
                cx,
                self.mask.trailing_zeros() as usize,
                Kind::NeverEnds,
                did,
                None,
            )
            .into(),
        ))
    }
}
