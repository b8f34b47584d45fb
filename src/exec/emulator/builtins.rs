//! The work-item functions, for code that plain clang built with no library. The reference has the same.

use super::wave::{Group, Pause, Wave};
use crate::gcn::Operand;

/// Where the calling convention has the return address.
pub const RETURN_ADDRESS: Operand = Operand::Scalar(30);

/// `get_local_id`, of `_Z12get_local_idj`.
fn plain(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?;
    let digits = rest.find(|c: char| !c.is_ascii_digit())?;
    rest[digits..].get(..rest[..digits].parse().ok()?)
}

impl Wave<'_> {
    /// Stands in for the missing function at `address`, and returns from it.
    pub fn builtin(&mut self, address: u64, group: &Group) -> Option<Pause> {
        let (run, lanes) = (group.run, self.registers.exec());
        let (symbol, grid) = (
            &run.dispatch.executable.object.missing[&address],
            run.dispatch.grid,
        );
        let (name, ids) = (plain(symbol).unwrap_or(symbol), &run.local_ids[self.index]);
        self.registers.wait_for_all();
        let value = |axis: usize, lane: usize| {
            let of = |values: [u64; 3], beyond| values.get(axis).copied().unwrap_or(beyond);
            let own = of([0, 1, 2].map(|axis| ids[axis][lane].into()), 0);
            Some(match name {
                "get_local_id" => own,
                "get_group_id" => of(group.id, 0),
                "get_local_size" | "get_enqueued_local_size" => of(grid.local, 1),
                "get_num_groups" => of(grid.groups(), 1),
                "get_global_size" => of(grid.global, 1),
                "get_global_offset" => of(grid.offset, 0),
                "get_global_id" => of(group.id, 0) * of(grid.local, 1) + of(grid.offset, 0) + own,
                "get_work_dim" => grid.dimensions as u64,
                "printf" | "__printf_alloc" => 0,
                _ => return None,
            })
        };
        match name {
            "barrier" | "work_group_barrier" => self.at_barrier = true,
            "mem_fence" | "read_mem_fence" | "write_mem_fence" => {}
            _ if value(0, 0).is_none() => self
                .registers
                .refuse(format!("a call to {name}, which is not")),
            _ => {
                let axes = self.registers.row(Operand::Vector(0), lanes);
                for word in 0..2 {
                    let row = std::array::from_fn(|lane| {
                        (value(axes[lane] as usize, lane).unwrap_or(0) >> (word * 32)) as u32
                    });
                    self.registers.set_row(Operand::Vector(word), lanes, &row);
                }
            }
        }
        let back = self.registers.value(RETURN_ADDRESS, 2);
        self.jump(back, group)
            .or(self.at_barrier.then_some(Pause::Turn))
    }
}
