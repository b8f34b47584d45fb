//! Facts about the code at a step that take another run of LLVM to learn.

pub mod divergence;
