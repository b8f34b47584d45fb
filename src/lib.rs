//! phiscope: a terminal workbench for GPU kernels that break LLVM.

pub mod listing;
