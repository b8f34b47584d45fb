//! Processes that run foreign code, so that its crashes, hangs and appetite cost the user nothing.
//!
//! A [`Server`] is a process that waits. For each [`Job`] it forks, and the child does the work: it
//! calls a library that the server has loaded, or becomes an outside program. A checkpoint is a
//! server too, forked in the middle of a compile.
//!
//! No process outlives its use, however phiscope ends: a server exits when its socket closes, and
//! kills a job's process group when the job's socket closes.

mod cancel;
mod heap;
mod job;
mod program;
pub(crate) mod serve;
mod server;
mod wire;

pub use cancel::{Cancel, Cancelled};
pub use heap::trim_heap;
pub use job::{Ended, Exit, Job, Limits};
pub use program::Program;
pub use server::{ARGUMENT, Server, use_executable};
