//! From a lane's address to its place in memory, checked for bounds, alignment and races.

use super::control::{Context, Control};
use super::registers::Mask;
use super::space::{Home, Object, Taint};
use crate::exec::memory::Store;
use crate::exec::race::{Cells, Earlier, Touch};
use crate::exec::{Kind, Stop};
use crate::llvm::program::Access;

/// More undefined stores than this are not told apart from memory that was never written.
const MOST_TAINTS: usize = 1 << 16;

/// An object, as one wave reaches it.
pub struct Reach<'a> {
    pub object: &'a Object,
    pub store: &'a Store,
    pub cells: Option<&'a Cells>,
    pub start: usize,
    /// Between the lanes' own copies.
    pub stride: usize,
}

impl Control {
    #[inline]
    pub fn reach<'a>(&'a self, cx: &'a Context, address: u64, bytes: u64) -> Option<Reach<'a>> {
        let object = cx.run.space.before(address).filter(|object| {
            bytes <= object.size && address - object.address <= object.size - bytes
        })?;
        let (store, cells, start, stride) = match object.home {
            Home::Global(place) => (
                &cx.run.space.globals[place].store,
                cx.run.space.globals[place].cells.as_ref(),
                0,
                0,
            ),
            Home::Local(start) => (&cx.local, cx.local_cells.as_ref(), start, 0),
            Home::Private(start) => (&self.private, None, start, cx.run.space.private_size),
        };
        Some(Reach {
            object,
            store,
            cells,
            start,
            stride,
        })
    }

    /// Calls `work` with each lane's place in memory, and gives the lanes that have none. That is a
    /// fault, but for a load in compiled code: LLVM may read more than the kernel did.
    #[inline(always)]
    #[allow(
        clippy::too_many_arguments,
        reason = "each is a constant or a closure that inlining folds away"
    )]
    pub fn visit(
        &self,
        cx: &Context,
        mut left: Mask,
        pointers: &[u64; 64],
        access: Access,
        touch: Touch,
        value: impl Fn(usize) -> u64,
        mut work: impl FnMut(usize, &Reach, usize),
    ) -> Result<Mask, Stop> {
        let (bytes, writes) = (
            access.bytes as usize,
            matches!(touch, Touch::Write | Touch::Atomic),
        );
        let (stamp, aligned, mut strays) = (
            cx.stamp(self.first),
            if cx.run.settings.strict {
                access.aligned.into()
            } else {
                0
            },
            0,
        );
        while left != 0 {
            let first = left.trailing_zeros() as usize;
            let address = pointers[first].wrapping_add(access.offset.into());
            let Some(reach) = self.reach(cx, address, bytes as u64) else {
                if writes || cx.run.settings.strict {
                    return Err(self.stray(cx, first, address, bytes as u64, writes));
                }
                (strays, left) = (strays | 1 << first, left & (left - 1));
                continue;
            };
            if writes {
                self.check_writable(cx, first, &reach)?;
            }
            let (base, last) = (
                reach.object.address.wrapping_sub(access.offset.into()),
                reach.object.size - bytes as u64,
            );
            while left != 0 {
                let lane = left.trailing_zeros() as usize % 64;
                let offset = pointers[lane].wrapping_sub(base);
                if offset > last {
                    break;
                }
                if pointers[lane] & aligned != 0 {
                    let did = format!(
                        "needs an alignment of {} at offset {offset} of {}",
                        aligned + 1,
                        reach.object.name
                    );
                    return Err(self.undefined(cx, lane, Kind::Misaligned, did, None));
                }
                let at = reach.start + lane * reach.stride + offset as usize;
                if let Some(cells) = reach.cells
                    && let Err(earlier) =
                        cells.touch(at, bytes, touch, stamp.plus(lane), self.pc, || {
                            reach.store.data.get(at, bytes) == value(lane)
                        })
                {
                    return Err(self.race(cx, lane, reach.object, offset, writes, earlier));
                }
                work(lane, &reach, at);
                left &= left - 1;
            }
        }
        Ok(strays)
    }

    #[inline]
    pub fn check_writable(&self, cx: &Context, lane: usize, reach: &Reach) -> Result<(), Stop> {
        // A buffer that was taken to be read-only has no cells; the exact run that follows has.
        let unwatched = cx.run.settings.races && reach.cells.is_none() && reach.stride == 0;
        if reach.object.constant || unwatched {
            return Err(self.undefined(
                cx,
                lane,
                Kind::OutOfBounds,
                format!("writes to {}, which is constant,", reach.object.name),
                None,
            ));
        }
        Ok(())
    }

    #[cold]
    pub fn stray(&self, cx: &Context, lane: usize, address: u64, bytes: u64, writes: bool) -> Stop {
        let verb = if writes { "writes" } else { "reads" };
        let did = match cx.run.space.nearest(address) {
            Some(object) => format!(
                "{verb} {bytes} bytes at offset {} of {}, which has {},",
                address.wrapping_sub(object.address) as i64,
                object.name,
                object.size
            ),
            None => format!("{verb} through a null pointer"),
        };
        self.undefined(cx, lane, Kind::OutOfBounds, did, None)
    }

    #[cold]
    pub fn race(
        &self,
        cx: &Context,
        lane: usize,
        object: &Object,
        offset: u64,
        writes: bool,
        earlier: Earlier,
    ) -> Stop {
        let grid = &cx.run.grid;
        let who = earlier
            .by
            .map_or("another work-item".into(), |(group, item)| {
                format!("work-item {}", grid.show(grid.global_id(group, item)))
            });
        let related = earlier.mark.map(|pc| {
            (
                format!(
                    "with no barrier between, {who} {} it",
                    if earlier.wrote { "wrote" } else { "read" }
                ),
                pc,
            )
        });
        self.undefined(
            cx,
            lane,
            Kind::DataRace,
            format!(
                "{} offset {offset} of {}",
                if writes { "writes" } else { "reads" },
                object.name
            ),
            related,
        )
    }

    /// Keeps the story of an undefined value that goes into a buffer.
    #[cold]
    pub fn taint(
        &self,
        cx: &Context,
        lane: usize,
        object: &Object,
        at: usize,
        bytes: usize,
        origin: Option<u32>,
    ) {
        let mut taints = cx.run.space.taints.lock().expect("no holder panics");
        if let Home::Global(global) = object.home
            && taints.len() < MOST_TAINTS
        {
            let did = format!(
                "stores an undefined value at offset {at} of {}",
                object.name
            );
            let fault = self.fault(
                cx,
                lane,
                Kind::UndefinedValue,
                did,
                origin.and_then(|origin| cx.run.explain(origin)),
            );
            taints.insert(
                (global, at),
                Taint {
                    fault,
                    bytes,
                    copied: origin.is_none(),
                },
            );
        }
    }
}
