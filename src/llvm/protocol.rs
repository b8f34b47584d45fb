//! What phiscope asks of a worker, and what the worker answers.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::step::{Change, Scope};
use crate::target::{Level, Target};

/// Starts a worker's report of a bug in phiscope itself.
pub const PANIC_MARK: &str = "phiscope's worker ";

/// IR as text or bitcode, or MIR.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Code {
    /// For messages, and the module's identifier.
    pub name: String,
    pub bytes: Arc<ByteBuf>,
    pub mir: bool,
}

impl Code {
    pub fn ir(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            name: name.into(),
            bytes: Arc::new(ByteBuf::from(bytes.into())),
            mir: false,
        }
    }

    pub fn is_bitcode(&self) -> bool {
        is_bitcode(&self.bytes)
    }
}

/// Raw, or in Apple's wrapper.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tool {
    /// The middle end, with passes in `opt`'s syntax (none if empty). It writes text or bitcode.
    Opt { passes: String, text: bool },
    /// The back end. It writes an object or assembly.
    Llc { object: bool },
}

/// One run of `opt` or `llc`, whether the library or the program does it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compile {
    pub tool: Tool,
    pub code: Code,
    /// With an empty triple, the code is taken as it is.
    pub target: Target,
    pub level: Level,
    /// Options of the tool.
    pub args: Vec<String>,
    /// An option exists only in the program, so the library cannot stand in.
    pub needs_program: bool,
    /// Optional passes of the back end to leave out, by name. Only the library can.
    pub skip: Vec<String>,
}

impl Compile {
    /// Whether this option lists the functions that `internalize` leaves alone.
    pub fn is_public_list(arg: &str) -> bool {
        arg.starts_with("-internalize-public-api-list")
    }
}

/// How closely to follow a compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    /// Tell which steps change the code.
    pub marks: bool,
    /// Leave checkpoints, so that any step's text is quick to get; many if there are marks, else a few.
    pub checkpoints: bool,
}

impl Watch {
    pub const STEPS: Self = Self {
        marks: false,
        checkpoints: false,
    };
    pub const TEXT: Self = Self {
        marks: false,
        checkpoints: true,
    };
    pub const ALL: Self = Self {
        marks: true,
        checkpoints: true,
    };
}

/// A moment in one [`Compile`], whose steps count from 0. Earlier ones sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Moment {
    pub step: u32,
    pub after: bool,
}

impl Moment {
    pub fn before(step: u32) -> Self {
        Self { step, after: false }
    }

    pub fn after(step: u32) -> Self {
        Self { step, after: true }
    }
}

/// What to take of the code at a moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Take {
    /// The text of a function: MIR once it has any.
    Function(String),
    /// The IR of the module.
    Module,
    /// The same, in the form that the toolchain reads back most faithfully.
    Code,
    /// What the verifier says of a function (of its MIR, once it has any) or of the module; empty if all is well.
    Verdict(Option<String>),
}

/// What a run of a compile is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Probe {
    /// Tell every step, and give the output.
    Follow(Watch),
    /// Give the code at these moments, which are in order, then stop.
    Take(Take, Vec<Moment>),
    /// Compare the text before and after these steps, which are in order, then stop.
    Compare(Vec<u32>),
    /// For a checkpoint of a run under `-opt-bisect-limit=-1`: as `Follow`, but after the pass with this number, skip all that can be.
    Limit(u32),
    /// As `Follow`, but give up, with no output, once passes with this title have ended this many
    /// times for each function and nothing has been reported.
    Until { title: String, runs: u32 },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Is the library usable? If not, it is `Rejected`.
    Hello,
    /// The names of the back ends, as `Output`.
    Backends,
    /// What `llc -mcpu=help` prints for this triple, as `Output`.
    Processors(String),
    /// Are these options valid? If not, they are `Rejected`.
    Options(Vec<String>),
    Describe {
        code: Code,
        args: Vec<String>,
    },
    /// As `Describe`, for bitcode: quick, but with no sizes, and kernels known only by their calling convention.
    Skim(Code),
    /// The code as the CPU reference runs it.
    Lower {
        code: Code,
        args: Vec<String>,
        lowering: super::program::Lowering,
    },
    Compile {
        compile: Compile,
        probe: Probe,
        major: u32,
    },
    /// Run this once, to load all that it needs, then leave a checkpoint. Its jobs each take a
    /// `(Compile, Probe)` with the same options and target.
    Warm {
        compile: Compile,
        major: u32,
    },
    /// Answer each `EditRequest` that follows with an `Edited`, under these options.
    Edit(Vec<String>),
}

/// For the worker that loads libclang.
#[derive(Debug, Serialize, Deserialize)]
pub struct Parse {
    pub file: PathBuf,
    pub text: String,
    pub args: Vec<String>,
    pub wanted: Wanted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wanted {
    /// A list of `Diagnostic`.
    Diagnostics,
    /// A [`Syntax`] with only what the file declares at its top level.
    Declarations,
    /// A [`Syntax`] with everything.
    Tree,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Syntax {
    /// Each before those inside it. What included files hold is left out.
    pub nodes: Vec<Node>,
    pub errors: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Node {
    pub role: Role,
    /// Bytes of the source.
    pub span: Range<usize>,
    /// A declaration's name, or an expression's type.
    pub label: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    Block,
    /// A statement that declares variables or types.
    Locals,
    Statement,
    Function,
    Parameter,
    Variable,
    Field,
    /// A typedef, struct, union or enum.
    Type,
    Enumerator,
    /// Initialisers in braces.
    List,
    Expression,
}

impl Role {
    pub fn declares(self) -> bool {
        (Self::Function..=Self::Enumerator).contains(&self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionSummary {
    pub name: Arc<str>,
    pub kernel: bool,
    /// Instructions; 0 for a declaration.
    pub size: u32,
}

impl FunctionSummary {
    pub fn new(name: &str, looks_like_kernel: bool, size: u32) -> Self {
        // From clang 21, a kernel is a stub that calls its body, and both carry a kernel's metadata.
        let kernel = looks_like_kernel && !name.starts_with("__clang_ocl_kern_imp_");
        Self {
            name: name.into(),
            kernel,
            size,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub triple: String,
    /// Those that functions name, each once.
    pub cpus: Vec<String>,
    pub functions: Vec<FunctionSummary>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Begun {
    pub title: String,
    /// From the legacy manager's registry.
    pub name: Option<String>,
    pub legacy: bool,
    pub analysis: bool,
    pub function: Option<String>,
    pub scope: Scope,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Mark {
    pub changed: bool,
    pub exact: bool,
    pub changes: Vec<Change>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Summary(Summary),
    Program(Box<super::program::Program>),
    Begin(Begun),
    End {
        mark: Mark,
        time: Duration,
    },
    /// A copy of the worker waits at this moment.
    Checkpoint {
        moment: Moment,
        elapsed: Duration,
    },
    /// The answer for one moment; `None` if there is no such function then.
    Taken(Moment, Option<ByteBuf>),
    Compared(u32, Mark),
    /// An optional pass is allowed to run, with this number in the count of `-opt-bisect-limit`.
    Optional(u32),
    /// A line that LLVM printed, or a warning.
    Log(String),
    /// An error after which LLVM goes on.
    Diagnostic(String),
    Fatal(String),
    /// The IR verifier's report.
    Invalid {
        function: Option<String>,
        report: String,
    },
    /// The input or the request is at fault, not LLVM.
    Rejected(String),
    Output(ByteBuf),
}

/// In IR and MIR alike, instructions are the indented lines, less a block's notes and a switch's cases.
pub fn count_instructions(text: &[u8]) -> u32 {
    const NOTES: [&[u8]; 7] = [
        b";",
        b"successors:",
        b"liveins:",
        b"fi#",
        b"#dbg_",
        b"]",
        b"}",
    ];
    let starts = [0]
        .into_iter()
        .chain(memchr::memchr_iter(b'\n', text).map(|end| end + 1));
    let indented = starts.map(|start| &text[start..]).filter(|line| {
        line.starts_with(b"\t") || line.starts_with(b"  ") && !line.starts_with(b"    ")
    });
    indented
        .filter(|line| {
            !NOTES
                .iter()
                .any(|note| line.trim_ascii_start().starts_with(note))
        })
        .count() as u32
}
