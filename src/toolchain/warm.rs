//! One command, run on thousands of small modules.

use std::sync::Arc;

use anyhow::Result;

use super::Toolchain;
use crate::llvm::protocol::{Code, Compile, Event, Request};
use crate::worker::{Cancel, Limits, Server};

/// A worker that has already set its options, built its machine and compiled something.
#[derive(Debug)]
pub(super) struct Warm {
    compile: Compile,
    server: Server,
}

impl Warm {
    /// It can run any code and passes, but what it has set stays set.
    fn fits(&self, other: &Compile) -> bool {
        let own = &self.compile;
        // That list does nothing without its pass, and goes with it.
        let matters = |arg: &&String| other.args.contains(arg) || !Compile::is_public_list(arg);
        std::mem::discriminant(&own.tool) == std::mem::discriminant(&other.tool)
            && (&own.target, own.level) == (&other.target, other.level)
            && own.args.iter().filter(matters).eq(&other.args)
    }
}

impl Toolchain {
    /// The same LLVM, but quicker to start each of `compiles`; it gives only as much of a stack as a
    /// signature needs. `sample` should be tiny, and have the function attributes of the real modules.
    pub fn warmed(
        &self,
        compiles: &[Compile],
        sample: &Code,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<Arc<Self>> {
        let mut warm = Vec::new();
        for compile in compiles.iter().filter(|compile| self.integrates(compile)) {
            let compile = Compile {
                code: sample.clone(),
                ..compile.clone()
            };
            let request = Request::Warm {
                compile: compile.clone(),
                major: self.major,
            };
            let mut job = self.server()?.job(&request, limits, cancel)?;
            while let Some(event) = job.message()? {
                if let Event::Checkpoint { .. } = event {
                    let server = job.checkpoint()?;
                    warm.push(Warm { compile, server });
                    break;
                }
            }
        }
        Ok(Arc::new(Self {
            warm,
            library: self.library.clone(),
            library_fault: self.library_fault.clone(),
            server: self.server.lock().expect("no holder panics").clone().into(),
            ..self.copy()
        }))
    }

    pub(super) fn warm_server(&self, compile: &Compile) -> Option<&Server> {
        let fitting = self.warm.iter().find(|warm| warm.fits(compile));
        fitting
            .map(|warm| &warm.server)
            .filter(|server| server.is_alive())
    }
}
