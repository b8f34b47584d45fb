//! A wave's state after so many instructions. Its group is run from the start each time, which
//! always goes the same way, so stepping back costs no more than stepping on.

use std::collections::BTreeSet;

use super::{Dispatch, Run, Settings};
use crate::exec::Stop;
use crate::gcn::{Operand, register};

/// How far to run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Until {
    /// At least so many instructions.
    pub steps: u64,
    /// And then on to one of these, or to the end.
    pub breakpoints: Option<BTreeSet<u32>>,
}

impl Until {
    pub(super) fn is_reached(&self, steps: u64, pc: u32) -> bool {
        steps >= self.steps
            && self
                .breakpoints
                .as_ref()
                .is_none_or(|places| places.contains(&pc))
    }
}

pub struct Snapshot {
    /// Its place in the group. If another wave stopped the group first, it is that one.
    pub wave: usize,
    pub wave_size: u32,
    /// The instruction that comes next; or at which it ended or was stopped.
    pub pc: u32,
    pub steps: u64,
    /// `Some` once it cannot go on.
    pub ending: Option<Result<(), Stop>>,
    pub exec: u64,
    pub scc: bool,
    pub mode: u32,
    /// `None` where nothing has been written.
    pub scalars: Vec<Option<u32>>,
    pub vectors: Vec<Vec<Option<u32>>>,
    /// The registers that a load is on its way to.
    pub awaited: Vec<Operand>,
}

/// Runs the group of the work-item at `place` in the grid, and watches its wave.
pub fn inspect(
    dispatch: Dispatch,
    settings: &Settings,
    place: u64,
    until: &Until,
) -> Result<Snapshot, Stop> {
    let run = Run::new(dispatch, settings, false)?;
    let ((group, item), wave_size, mut waves) = (
        dispatch.grid.locate(place),
        run.descriptor.wave_size,
        Vec::new(),
    );
    let result = run.group(
        &mut run.new_group(),
        group,
        &mut waves,
        Some(((item / u64::from(wave_size)) as usize, until)),
    );
    if result == Err(Stop::Cancelled) {
        return Err(Stop::Cancelled);
    }
    let (wave, registers) = (&waves[0], &waves[0].registers);
    let ended = result.is_err() || wave.next != registers.pc;
    let lanes = |row: usize| {
        (0..wave_size as usize)
            .map(|lane| {
                (registers.unwritten[row] >> lane & 1 == 0).then_some(registers.rows[row].0[lane])
            })
            .collect()
    };
    let all = (0..register::SCALARS)
        .map(Operand::Scalar)
        .chain((0..register::VECTORS).map(Operand::Vector));
    Ok(Snapshot {
        wave: wave.index,
        wave_size,
        pc: registers.pc,
        steps: wave.steps,
        ending: ended.then_some(result),
        exec: registers.exec(),
        scc: registers.scc,
        mode: wave.mode,
        scalars: (0..register::SCALARS)
            .map(|index| {
                registers
                    .is_written(index)
                    .then(|| registers.scalars[index as usize])
            })
            .collect(),
        vectors: (0..register::VECTORS as usize).map(lanes).collect(),
        awaited: all
            .filter(|&operand| registers.awaited_from(operand).is_some())
            .collect(),
    })
}
