//! OpenCL C as text to read: its colours, and where its names are declared.

pub mod colours;
mod lexer;
pub mod outline;
