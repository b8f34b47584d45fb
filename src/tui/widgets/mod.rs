//! The pieces that panes, views and overlays are drawn with. None of them knows of compilers.

pub mod field;
pub mod frame;
pub mod graph;
pub mod line;
pub mod list;
pub mod pager;
pub mod search;
pub mod words;
