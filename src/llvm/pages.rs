//! Spares a worker's children the page faults on `libLLVM`'s code.
//!
//! `fork` copies the page tables of a mapping only if the mapping has a private page; a child must
//! otherwise fault in each page of code again, which is most of the time of a tiny compile.

use std::ffi::c_void;

/// Gives each of the library's read-only mappings one private page. It changes no byte.
pub(super) fn share_with_children() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    for mapping in maps.lines().filter(|mapping| mapping.contains("/libLLVM")) {
        let mut fields = mapping
            .split([' ', '-'])
            .map(|field| usize::from_str_radix(field, 16).ok());
        let (Some(Some(start)), Some(Some(end))) = (fields.next(), fields.next()) else {
            continue;
        };
        let protection = match () {
            () if mapping.contains(" r-xp ") => libc::PROT_READ | libc::PROT_EXEC,
            () if mapping.contains(" r--p ") => libc::PROT_READ,
            () => continue,
        };
        let first: *mut u8 = std::ptr::with_exposed_provenance_mut(start);
        // SAFETY: the range is one whole mapping, and the byte is written back as it was read.
        unsafe {
            if libc::mprotect(
                first.cast::<c_void>(),
                end - start,
                protection | libc::PROT_WRITE,
            ) == 0
            {
                first.write_volatile(first.read_volatile());
                libc::mprotect(first.cast::<c_void>(), end - start, protection);
            }
        }
    }
}
