//! Asks libclang about a candidate, in a worker. That takes a fraction of a compile, so it also
//! weeds out the candidates that are no longer valid.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use crate::frontend::libclang_arguments;
use crate::llvm::protocol::{Parse, Syntax, Wanted};
use crate::toolchain;
use crate::variant::Variant;
use crate::worker::{Cancel, Limits, Server};

/// clang lets these pass with a warning, but a result that leans on them is not fit to be read.
const STRICT: [&str; 7] = [
    "-Wno-everything",
    "-Werror=implicit-int",
    "-Werror=implicit-function-declaration",
    "-Werror=int-conversion",
    "-Werror=incompatible-pointer-types",
    "-Werror=missing-declarations",
    "-Werror=extra-semi",
];

pub struct Parser {
    library: PathBuf,
    server: Mutex<Option<Arc<Server>>>,
    file: PathBuf,
    args: Vec<String>,
    memory: Option<u64>,
}

impl Parser {
    /// With the toolchain's libclang, or else the nearest; `None` if the machine has none.
    pub fn new(variant: &Variant, cancel: &Cancel) -> Result<Option<Self>> {
        let own = &variant.toolchain;
        let Some((toolchain, library)) = std::iter::once(own)
            .chain(toolchain::all())
            .filter_map(|any| Some((any.clone(), any.libclang.clone()?)))
            .min_by_key(|(any, _)| any.major.abs_diff(own.major))
        else {
            return Ok(None);
        };
        let lender = Variant {
            toolchain,
            ..variant.clone()
        };
        let mut args = libclang_arguments(&lender, cancel)?;
        while let Some(place) = args.iter().position(|arg| arg == "-w") {
            let start = place - usize::from(args[place - 1] == "-Xclang");
            args.drain(start..=place);
        }
        args.extend(STRICT.map(str::to_owned));
        Ok(Some(Self {
            library,
            server: Mutex::default(),
            file: variant.input.path.with_file_name("phiscope-candidate.cl"),
            args,
            memory: variant.memory,
        }))
    }

    /// `None` if libclang crashes or hangs, as it will where that is the bug.
    pub fn parse(&self, text: &str, wanted: Wanted, cancel: &Cancel) -> Result<Option<Syntax>> {
        let request = Parse {
            file: self.file.clone(),
            text: text.into(),
            args: self.args.clone(),
            wanted,
        };
        let limits = Limits {
            time: Duration::from_secs(5 + text.len() as u64 / 50_000),
            memory: self.memory,
        };
        let answer: Option<Result<Syntax, String>> =
            Server::shared(&self.server, Some(&self.library))?
                .job(&request, limits, cancel)?
                .message()?;
        Ok(answer.and_then(Result::ok))
    }
}
