//! phiscope: a terminal workbench for GPU kernels that break LLVM.

pub mod analysis;
pub mod blame;
pub mod cli;
pub mod diff;
pub mod failure;
pub mod frontend;
pub mod input;
pub mod inspect;
pub mod layout;
pub mod listing;
pub mod llvm;
pub mod nearest;
pub mod output;
pub mod pipeline;
pub mod printable;
pub mod step;
pub mod target;
pub mod toolchain;
pub mod trace;
pub mod tui;
pub mod variant;
pub mod worker;
