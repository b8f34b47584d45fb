//! phiscope's own heap.

/// Gives free pages back to the system. glibc keeps a heap for each of many threads, and by itself
/// gives back only the top of each, so a cache that they fill in turn grows to several times its size.
pub fn trim_heap() {
    // SAFETY: it has no preconditions.
    unsafe { libc::malloc_trim(0) };
}
