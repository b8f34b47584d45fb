//! A kernel's signature, which every launch must fit, whatever runs it.

use serde::{Deserialize, Serialize};

use super::Pc;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// Code that loads the arguments, and calls it.
    pub entry: Pc,
    pub parameters: Vec<Parameter>,
    pub required_size: Option<[u64; 3]>,
    /// It was built on the promise that no float is infinite or NaN.
    pub finite_math: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub passing: Passing,
    /// Of a pointer.
    pub address_space: Option<u32>,
    /// In OpenCL's words, of the value or of what is pointed at; empty if not known.
    pub type_name: String,
    /// Its place and size among the kernel's arguments.
    pub offset: u64,
    pub size: u64,
}

impl Parameter {
    /// Words for the argument at `place`.
    pub fn describe(&self, place: usize) -> String {
        match &*self.name {
            "" => format!("argument {place}"),
            name => format!("argument {place} ({name})"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passing {
    Value,
    Buffer {
        read_only: bool,
    },
    Local,
    /// An image, a sampler, a pipe or a queue.
    Opaque,
}
