//! What a driver hands to a kernel beside its arguments, laid out as the kernel reads it.

use crate::launch::Grid;

fn put(bytes: &mut [u8], at: usize, width: usize, values: &[u64]) {
    for (to, value) in bytes[at..].chunks_mut(width).zip(values) {
        to.copy_from_slice(&value.to_le_bytes()[..width]);
    }
}

/// As HSA's code objects of version 5 have them, or as Clover does.
pub fn implicit_arguments(grid: &Grid, hsa: bool) -> Vec<u8> {
    let mut bytes = vec![0; 256];
    if hsa {
        put(&mut bytes, 0, 4, &grid.groups());
        put(&mut bytes, 12, 2, &grid.local);
        put(&mut bytes, 40, 8, &grid.offset);
        put(&mut bytes, 64, 2, &[grid.dimensions as u64]);
    } else {
        put(&mut bytes, 0, 4, &[grid.dimensions as u64]);
        put(&mut bytes, 4, 4, &grid.offset);
    }
    bytes
}

/// HSA's kernel dispatch packet.
pub fn dispatch_packet(grid: &Grid) -> Vec<u8> {
    let mut bytes = vec![0; 64];
    put(&mut bytes, 2, 2, &[grid.dimensions as u64]);
    put(&mut bytes, 4, 2, &grid.local);
    put(&mut bytes, 12, 4, &grid.global);
    bytes
}
