//! The search over IR: which reduction to try next, and on how much.
//!
//! A test costs about as much as its candidate is large, so the search first looks for a small part
//! that fails by itself, and only then takes parts away. The answer does not depend on the number
//! of cores, since of the candidates tried side by side only the first that succeeds counts.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{Mutex, mpsc};

use anyhow::Result;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Keeper, Test};
use crate::llvm::edit::Reduction::{self, *};
use crate::llvm::edit::{Edit, Size};
use crate::llvm::protocol::Code;
use crate::search::first_success;
use crate::toolchain::Editor;
use crate::worker::Cancel;

/// Each can take away much at once.
const COARSE: [Reduction; 8] = [
    Functions,
    Blocks,
    FirstEdges,
    LastEdges,
    Cases,
    InstructionsToZero,
    InstructionsToArguments,
    Jumps,
];

/// These get at what those have left.
const FINE: [Reduction; 9] = [
    FirstOperands,
    LastOperands,
    InstructionsAlone,
    OperandsToZero,
    Returns,
    InstructionsToOne,
    InstructionsToPoison,
    InstructionsToLoads,
    Neighbours,
];

/// These take no instruction away, and mostly succeed all at once.
const TIDYING: [Reduction; 9] = [
    Globals,
    Initialisers,
    DebugInfo,
    Metadata,
    Attributes,
    Arguments,
    Flags,
    OperandsToArguments,
    Types,
];

/// How many of those leave the instructions as they are.
const BALLAST: usize = 5;

/// Instructions, below which windows are no quicker than single deletions.
const SMALL: u32 = 24;

/// The first modules with at most this many instructions are where detours start.
const WAYPOINTS: [u32; 2] = [400, 100];
const DETOURS: usize = 3;

struct Search<'a> {
    editor: &'a Editor,
    test: &'a dyn Test,
    keeper: &'a Keeper<'a>,
    cancel: &'a Cancel,
    saver: mpsc::Sender<Code>,
    best: Code,
    size: Size,
    /// The smallest of all; on a detour, `best` is only the best of that way.
    champion: (Code, Size),
    /// 0 on the first way down.
    detour: u32,
    waypoints: Vec<(Code, Size)>,
    /// Candidates that did not show the problem; many edits give the same one.
    rejected: Mutex<FxHashSet<u64>>,
    /// Sweeps that have found nothing in the present best.
    spent: FxHashSet<(Reduction, u32)>,
}

/// The smallest module that the search finds for which `test` holds. It must hold for `code`.
pub fn shrink(
    code: Code,
    size: Size,
    editor: &Editor,
    test: &dyn Test,
    keeper: &Keeper,
    cancel: &Cancel,
) -> Result<(Code, Size)> {
    let (saver, unsaved) = mpsc::channel::<Code>();
    std::thread::scope(|scope| {
        // Printing a large module takes as long as a test, so it is done aside, and only for the newest.
        let saving = scope.spawn(move || -> Result<()> {
            while let Ok(first) = unsaved.recv() {
                keeper.save(&String::from_utf8_lossy(
                    &editor
                        .text(&unsaved.try_iter().last().unwrap_or(first))?
                        .bytes,
                ))?;
            }
            Ok(())
        });
        let mut search = Search {
            editor,
            test,
            keeper,
            cancel,
            saver,
            best: code.clone(),
            champion: (code.clone(), size),
            detour: 0,
            waypoints: Vec::new(),
            size,
            rejected: Mutex::default(),
            spent: FxHashSet::default(),
        };
        search.accept(code, size);
        let ended = search.run();
        let Search {
            champion, saver, ..
        } = search;
        drop(saver);
        saving
            .join()
            .expect("it does not panic")
            .and(ended)
            .map(|()| champion)
    })
}

impl Search<'_> {
    fn run(&mut self) -> Result<()> {
        self.test.prepare(&self.best, self.editor, self.cancel)?;
        self.cut_down()?;
        // Every later test is quicker for it, and the last round seldom has to be made twice.
        self.sweep_each(&TIDYING[..BALLAST])?;
        self.whittle(&FINE[..2])?;
        if self.size.instructions > SMALL / 2 {
            self.whittle(&FINE)?;
        }
        // Which minimum a search ends in is chance, so a large one is worth other ways down.
        let waypoints = std::mem::take(&mut self.waypoints);
        for (detour, (code, size)) in (1..).zip(waypoints.iter().rev().cycle().take(DETOURS)) {
            if self.champion.1.instructions <= SMALL / 2 {
                break;
            }
            let record = self.champion.1.instructions;
            (self.best, self.size, self.detour) = (code.clone(), *size, detour);
            self.spent.clear();
            self.cut_down()?;
            self.whittle(&FINE[..4])?;
            // Two ways that end alike have most likely found the bottom.
            if self.size.instructions == record {
                break;
            }
        }
        ((self.best, self.size), self.detour) = (self.champion.clone(), 0);
        self.spent.clear();
        let mut whittled = None;
        loop {
            self.sweep_each(&TIDYING)?;
            if whittled == Some(self.size.weight) {
                break;
            }
            self.whittle(if self.size.instructions <= SMALL / 2 {
                &FINE
            } else {
                &FINE[..5]
            })?;
            whittled = Some(self.size.weight);
        }
        if let Ok((named, size)) = self
            .editor
            .edit(&self.best, Edit::Reduce(Names, 0..u32::MAX))?
            .result
            && self.shows(&named, self.cancel)?
        {
            self.champion.1 = size;
            self.accept(named, size);
        }
        Ok(())
    }

    /// Takes single sites away until none of the coarse reductions, or of `fine`, can.
    fn whittle(&mut self, fine: &[Reduction]) -> Result<()> {
        loop {
            let before = (self.size.instructions, self.size.blocks);
            for reduction in self
                .in_order(&COARSE)
                .into_iter()
                .chain(fine.iter().copied())
            {
                // The fine ones seldom succeed, so they wait until the others are done.
                if fine.contains(&reduction)
                    && (self.size.instructions, self.size.blocks) != before
                    && !fine[..2].contains(&reduction)
                {
                    break;
                }
                self.sweep(reduction, 1)?;
            }
            if (self.size.instructions, self.size.blocks) == before {
                return Ok(());
            }
        }
    }

    /// Each detour has its own order of reductions.
    fn in_order(&self, reductions: &[Reduction]) -> Vec<Reduction> {
        let mut order = reductions.to_vec();
        if self.detour >= 2 {
            order.reverse();
        }
        order
    }

    /// Coarse cuts of every kind come before finer ones of any, and a large gain starts it over.
    fn cut_down(&mut self) -> Result<()> {
        'again: while self.size.instructions > SMALL {
            let start = self.size.instructions;
            if self.detour == 0 && self.windows()? {
                continue;
            }
            let mut parts = 1;
            while parts < self.size.instructions {
                for reduction in self.in_order(&COARSE) {
                    let chunk = self.sites(reduction)?.div_ceil(parts);
                    self.sweep(reduction, if reduction == Jumps { u32::MAX } else { chunk })?;
                    if self.size.instructions <= start / 4 {
                        continue 'again;
                    }
                }
                parts *= 2;
            }
            break;
        }
        Ok(())
    }

    fn sites(&self, reduction: Reduction) -> Result<u32> {
        Ok(self
            .editor
            .edit(&self.best, Edit::Reduce(reduction, 0..0))?
            .sites)
    }

    /// Looks for a stretch of instructions that fails by itself: short ones first, and first those
    /// round the instruction that the message names.
    fn windows(&mut self) -> Result<bool> {
        let count = self.size.instructions;
        let suspect = self.editor.edit(&self.best, Edit::Nothing)?.suspect;
        let around = |reach: u32| {
            suspect
                .map(|place| place.saturating_sub(reach)..place + reach)
                .filter(|_| reach * 4 < count)
        };
        if self
            .try_each(
                StraightWindow,
                &[8, 64]
                    .map(around)
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>(),
            )?
            .is_some()
        {
            return Ok(true);
        }
        for (reduction, parts) in [
            (StraightWindow, 16),
            (StraightWindow, 3),
            (Window, 4),
            (Window, 2),
        ] {
            let length = count.div_ceil(parts).max(SMALL / 2);
            // They overlap, since what fails may lie across a border.
            let stride = if parts > 4 {
                length * 3 / 4
            } else {
                length / 2
            };
            let ranges: Vec<_> = (0..count.saturating_sub(length - stride))
                .step_by(stride as usize)
                .map(|start| start..start + length)
                .collect();
            let before = self.size.instructions;
            if self.try_each(reduction, &ranges)?.is_some()
                && self.size.instructions < before * 3 / 4
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// From all sites at once down to one at a time.
    fn sweep_each(&mut self, reductions: &[Reduction]) -> Result<()> {
        for &reduction in reductions {
            let mut chunk = u32::MAX;
            while chunk > 0 {
                chunk = chunk.min(self.sites(reduction)?);
                self.sweep(reduction, chunk)?;
                chunk = if chunk > 1 { chunk.div_ceil(4) } else { 0 };
            }
        }
        Ok(())
    }

    /// Tries each run of `chunk` sites. It goes from the end, so that uses go before what they use;
    /// every other detour goes from the start. While run after run goes, each is twice as long.
    fn sweep(&mut self, reduction: Reduction, chunk: u32) -> Result<()> {
        if chunk == 0 || !self.spent.insert((reduction, chunk)) {
            return Ok(());
        }
        let mut left = 0..self.sites(reduction)?;
        let (forward, mut streak) = (self.detour % 2 == 1, 0);
        while !left.is_empty() {
            let long = (streak > chunk && left.len() as u32 > chunk).then(|| match forward {
                true => left.start..left.start.saturating_add(streak),
                false => left.end.saturating_sub(streak)..left.end,
            });
            let mut ranges: Vec<_> = match forward {
                true => left
                    .clone()
                    .step_by(chunk as usize)
                    .map(|start| start..start.saturating_add(chunk))
                    .collect(),
                false => left
                    .clone()
                    .rev()
                    .step_by(chunk as usize)
                    .map(|last| (last + 1).saturating_sub(chunk)..last + 1)
                    .collect(),
            };
            ranges.splice(..0, long);
            let Some(done) = self.try_each(reduction, &ranges)? else {
                break;
            };
            let is_next = done.start == left.start || done.end == left.end;
            streak = if is_next {
                (done.len() as u32).saturating_mul(2)
            } else {
                0
            };
            let sites = self.sites(reduction)?;
            left = if forward {
                done.start..sites
            } else {
                0..done.start.min(sites)
            };
        }
        Ok(())
    }

    /// Accepts the first of `ranges` that gives a smaller module which still shows the problem.
    fn try_each(
        &mut self,
        reduction: Reduction,
        ranges: &[Range<u32>],
    ) -> Result<Option<Range<u32>>> {
        self.keeper.doing(reduction);
        let found = first_success(ranges.len(), self.cancel, |place, cancel| {
            let edited = self
                .editor
                .edit(&self.best, Edit::Reduce(reduction, ranges[place].clone()))?
                .result;
            let Some((code, size)) = edited.ok().filter(|(_, size)| *size < self.size) else {
                return Ok(None);
            };
            Ok(self.shows(&code, cancel)?.then_some((code, size)))
        })?;
        Ok(found.map(|(place, (code, size))| {
            self.accept(code, size);
            ranges[place].clone()
        }))
    }

    fn shows(&self, code: &Code, cancel: &Cancel) -> Result<bool> {
        let hash = FxBuildHasher.hash_one(&code.bytes[..]);
        if self
            .rejected
            .lock()
            .expect("no holder panics")
            .contains(&hash)
        {
            return Ok(false);
        }
        let shows = self.test.shows(code, self.editor, cancel)?;
        self.keeper.tested();
        if !shows {
            self.rejected.lock().expect("no holder panics").insert(hash);
        }
        Ok(shows)
    }

    fn accept(&mut self, code: Code, size: Size) {
        if size <= self.champion.1 {
            self.keeper.measured(size.instructions, "instructions");
            let _ = self.saver.send(code.clone());
            self.champion = (code.clone(), size);
        }
        if self.detour == 0
            && WAYPOINTS
                .get(self.waypoints.len())
                .is_some_and(|&most| size.instructions <= most)
        {
            self.waypoints.push((code.clone(), size));
        }
        (self.best, self.size) = (code, size);
        self.spent.clear();
    }
}
