//! A kernel's machine code as it stands after each machine step of its compile.
//!
//! LLVM finishes one function before it selects the next, so no moment has the MIR of them all. A
//! function whose turn has not come is taken as instruction selection will leave it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::exec::emulator::{Executable, Mir};
use crate::llvm::program::Variable;
use crate::step::{Stage, StepId};
use crate::trace::{Point, Trace};
use crate::worker::Cancel;

pub struct MachineSteps<'a> {
    trace: &'a Trace,
    executable: &'a Executable,
    kernel: &'a str,
    constants: &'a [Variable],
    /// The kernel and what it calls, each with its machine steps; the first selects it.
    pub functions: BTreeMap<Arc<str>, Vec<StepId>>,
    texts: Mutex<BTreeMap<StepId, Arc<str>>>,
}

impl<'a> MachineSteps<'a> {
    /// `constants` are the variables of the IR that went into instruction selection.
    pub fn new(
        trace: &'a Trace,
        executable: &'a Executable,
        kernel: &'a str,
        constants: &'a [Variable],
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut all: BTreeMap<Arc<str>, Vec<StepId>> = BTreeMap::new();
        for (id, step) in trace.index().numbered_steps() {
            if let Some(function) = step
                .function
                .clone()
                .filter(|_| step.machine && step.stage == Stage::Codegen && !step.pass.analysis)
            {
                all.entry(function).or_default().push(id);
            }
        }
        let mut own = Self {
            trace,
            executable,
            kernel,
            constants,
            functions: BTreeMap::new(),
            texts: Mutex::default(),
        };
        let mut open = vec![
            all.remove_entry(kernel)
                .with_context(|| format!("no machine step runs on {kernel}"))?,
        ];
        while let Some((function, steps)) = open.pop() {
            let text = own.text(steps[0], cancel)?;
            let named = text
                .split('@')
                .skip(1)
                .filter_map(|rest| rest.split([',', ' ', '\n']).next());
            open.extend(named.filter_map(|name| all.remove_entry(name.trim_matches('"'))));
            own.functions.insert(function, steps);
        }
        Ok(own)
    }

    fn text(&self, step: StepId, cancel: &Cancel) -> Result<Arc<str>> {
        let texts = || self.texts.lock().expect("no holder panics");
        if let Some(known) = texts().get(&step) {
            return Ok(known.clone());
        }
        let text = self.trace.text(Point::After(step), None, cancel)?;
        texts().insert(step, text.clone());
        Ok(text)
    }

    /// The code once every step up to `last` has run; with none, as it was selected.
    pub fn after(&self, last: Option<StepId>, cancel: &Cancel) -> Result<Executable> {
        let mir = |(function, steps): (&Arc<str>, &Vec<StepId>)| {
            let done = &steps[..steps.partition_point(|&step| Some(step) <= last).max(1)];
            let has_run = |pass: &str| {
                done.iter()
                    .any(|&step| self.trace.index().step(step).pass.name.replace('-', "") == pass)
            };
            Ok(Mir {
                function: function.to_string(),
                text: self.text(done[done.len() - 1], cancel)?,
                framed: has_run("prologepilog"),
                waited: has_run("siinsertwaitcnts"),
            })
        };
        let functions = self.functions.iter().map(mir).collect::<Result<Vec<_>>>()?;
        let kernel = self
            .executable
            .object
            .kernels
            .iter()
            .find(|own| own.name == self.kernel);
        Ok(self.executable.with_mir(
            kernel.context("the code object lacks the kernel")?,
            &functions,
            self.constants,
        ))
    }
}
