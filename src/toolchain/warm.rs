//! One command, run on thousands of small modules.

use anyhow::Result;

use super::follow::Follower;
use super::{Finished, Toolchain};
use crate::llvm::protocol::{Code, Compile, Event, Probe, Request, Watch};
use crate::worker::{Cancel, Limits, Server};

/// A worker that has already set its options, built its machine and compiled something.
pub struct Warm {
    compile: Compile,
    /// With none, each run starts from nothing.
    server: Option<Server>,
}

impl Warm {
    /// `sample` should be tiny, and have the function attributes that the real modules have.
    pub fn new(
        toolchain: &Toolchain,
        compile: &Compile,
        sample: Code,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut server = None;
        if toolchain.integrates(compile) {
            let request = Request::Warm {
                compile: Compile {
                    code: sample,
                    ..compile.clone()
                },
                major: toolchain.major,
            };
            let mut job = toolchain.server()?.job(&request, limits, cancel)?;
            while let Some(event) = job.message()? {
                if let Event::Checkpoint { .. } = event {
                    server = Some(job.checkpoint()?);
                }
            }
        }
        Ok(Self {
            compile: compile.clone(),
            server,
        })
    }

    pub fn cold(compile: &Compile) -> Self {
        Self {
            compile: compile.clone(),
            server: None,
        }
    }

    pub fn compile(&self) -> &Compile {
        &self.compile
    }

    pub fn run(
        &self,
        toolchain: &Toolchain,
        code: Code,
        probe: Probe,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<Finished> {
        let compile = Compile {
            code,
            ..self.compile.clone()
        };
        match self.server.as_ref().filter(|server| server.is_alive()) {
            Some(server) => {
                let job = server.job(&(&compile.code, probe), limits, cancel)?;
                Follower::new(toolchain, &compile, 0, &mut |_| {}).follow(job, limits)
            }
            None => toolchain.follow(&compile, Watch::STEPS, limits, cancel, &mut |_| {}),
        }
    }
}
