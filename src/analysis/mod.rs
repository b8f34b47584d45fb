//! What can be learnt from a listing alone, with no LLVM and no I/O.
//!
//! Blocks are numbered by their place in their function, from 0; `function.blocks.at(n)` and
//! `.position(id)` convert. No analysis recurses, so none is limited by the depth of its input.

pub mod damage;
pub mod divergence;
pub mod dominators;
pub mod flow;
pub mod graph;
pub mod live;
pub mod loops;
pub mod occupancy;
pub mod phis;
pub mod pressure;
pub mod resources;
pub mod source_map;
