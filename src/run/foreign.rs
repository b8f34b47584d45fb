//! Code objects that phiscope did not build. With no IR there is no reference, so a kernel's
//! signature comes from the object's metadata or from the launch, and only expected outputs judge it.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Baseline, Executor, Files, Judgement, Plan, Report, Row, Verdict};
use crate::exec::emulator::{Dispatch, Executable};
use crate::gcn::{Abi, Given, Object};
use crate::launch::{Argument, Launch, choose_kernel};
use crate::llvm::program::{Kernel, Parameter, Passing, Program};

/// Those of Mesa's objects have no parameters, since nothing in the object lists them.
fn kernels(object: &Object) -> Vec<Kernel> {
    let kernel = |name: &String| {
        let listed = object.metadata.kernels.iter().find(|own| own.name == *name);
        let arguments = listed
            .iter()
            .flat_map(|kernel| &kernel.arguments)
            .filter(|argument| !argument.kind.starts_with("hidden"));
        let parameters = arguments.map(|argument| Parameter {
            name: argument.name.clone(),
            passing: match &*argument.kind {
                "by_value" => Passing::Value,
                "global_buffer" => Passing::Buffer {
                    read_only: argument.constant,
                },
                "dynamic_shared_pointer" => Passing::Local,
                _ => Passing::Opaque,
            },
            address_space: None,
            type_name: argument.type_name.trim_end_matches('*').into(),
            offset: argument.offset.into(),
            size: argument.size.into(),
        });
        Kernel {
            name: name.clone(),
            entry: 0,
            parameters: parameters.collect(),
            required_size: listed.and_then(|kernel| kernel.required_size),
            finite_math: false,
        }
    };
    object
        .kernels
        .iter()
        .map(|descriptor| kernel(&descriptor.name))
        .collect()
}

/// The launch's arguments, each at its natural alignment.
fn parameters_for(launch: &Launch) -> Vec<Parameter> {
    let parameter = |end: &mut u64, argument: &Argument| {
        let (passing, size) = match argument {
            Argument::Value(data) => (Passing::Value, data.bytes.len() as u64),
            Argument::Buffer(_) | Argument::Null(0) => (Passing::Buffer { read_only: false }, 8),
            Argument::Null(_) => (Passing::Local, 4),
            Argument::Opaque => (Passing::Opaque, 8),
        };
        let offset = end.next_multiple_of(if let Argument::Value(data) = argument {
            data.element.size() as u64
        } else {
            size
        });
        *end = offset + size;
        Some(Parameter {
            name: String::new(),
            passing,
            address_space: None,
            type_name: String::new(),
            offset,
            size,
        })
    };
    launch.arguments.values().scan(0, parameter).collect()
}

impl Baseline {
    /// An object does not say whether it was linked with libclc, which reads Clover's implicit
    /// arguments whatever the metadata lists. libclc needs the dispatch packet, so a kernel that
    /// asks for one and goes wrong is also tried that way. Returns whether they were HSA's.
    fn emulate_unknown(&self, executable: &Executable) -> (Judgement, bool) {
        let with = |hsa_arguments| {
            self.emulate_as(
                Dispatch {
                    hsa_arguments,
                    ..self.dispatch(executable)
                },
                false,
            )
        };
        let is_hsa = executable.object.abi != Abi::Mesa;
        let stated = with(is_hsa);
        let own = executable
            .object
            .kernels
            .iter()
            .find(|own| own.name == self.kernel.name);
        let may_be_libclc = is_hsa
            && own.is_some_and(|own| {
                own.given
                    .iter()
                    .any(|(given, _)| *given == Given::DispatchPacket)
            });
        if stated.verdict != Verdict::Fail || !may_be_libclc {
            return (stated, is_hsa);
        }
        let (mut clover, badness) = (with(false), |own: &Judgement| {
            (
                own.verdict == Verdict::Fail,
                own.fault.is_some(),
                own.mismatches.len(),
            )
        });
        if badness(&clover) >= badness(&stated) {
            return (stated, is_hsa);
        }
        clover.remark("it was given Clover's implicit arguments, as libclc reads them; with those of its metadata it does worse");
        (clover, false)
    }
}

impl Files {
    /// The input is a code object.
    pub fn run_object(&self, plan: &Plan) -> Result<(Report, Arc<Object>)> {
        let name = self.input.name();
        if plan.step.is_some()
            || !plan
                .executors
                .iter()
                .any(|executor| matches!(executor, Executor::Emulator | Executor::Latest))
        {
            bail!(
                "{name} is a code object, which has no steps and runs only on the emulator; to compare it with the reference, run its source with --object {name}"
            );
        }
        let executable =
            Executable::load(self.input.bytes()).with_context(|| format!("cannot run {name}"))?;
        let (object, mut report) = (&executable.object, Report::default());
        let kernels = kernels(object);
        if kernels.is_empty() {
            bail!("{name} has no kernel for the amdhsa or the mesa3d ABI");
        }
        let listed = !object.metadata.kernels.is_empty();
        let launches = match &self.suite {
            Some(suite) => plan.launches(suite, &kernels)?,
            None if !listed => {
                bail!("{name} does not list its kernels' arguments; give them with --launch")
            }
            None => {
                let wanted = plan.wanted(&kernels)?;
                wanted
                    .into_iter()
                    .filter_map(|kernel| plan.recipe.launches(kernel).next())
                    .collect::<Result<_>>()?
            }
        };
        for launch in launches {
            let mut kernel = choose_kernel(&kernels, launch.kernel.as_deref())?.clone();
            if !listed {
                kernel.parameters = parameters_for(&launch);
            }
            let (test, program) = (
                launch.name.clone(),
                Program {
                    kernels: vec![kernel],
                    order_matters: executable.has_atomics(),
                    ..Program::default()
                },
            );
            let mut baseline =
                Baseline::without_reference(program.into(), launch, plan.checks.settings())
                    .with_context(|| format!("test '{test}'"))?;
            let (judgement, is_hsa) = baseline.emulate_unknown(&executable);
            Arc::get_mut(&mut baseline.program)
                .expect("it has just been made")
                .hsa_arguments = is_hsa;
            report.rows.push(Row {
                test,
                baseline: Some(report.baselines.len()),
                on: Executor::Emulator.name().into(),
                built_by: None,
                judgement,
            });
            report.baselines.push(baseline);
        }
        plan.checks.cancel.check()?;
        Ok((report, object.clone()))
    }
}

/// A file's code in place of the pipeline's, for the launches of its source.
pub(super) fn emulate_given(executable: &Executable, baseline: &Baseline) -> Judgement {
    let listed = kernels(&executable.object)
        .into_iter()
        .find(|kernel| kernel.name == baseline.kernel.name);
    let layout = |kernel: &Kernel| {
        kernel
            .parameters
            .iter()
            .map(|own| (own.offset, own.size))
            .collect::<Vec<_>>()
    };
    if listed.is_some_and(|listed| {
        !executable.object.metadata.kernels.is_empty()
            && layout(&listed) != layout(&baseline.kernel)
    }) {
        return Judgement::new(
            Verdict::Unsupported,
            format!(
                "the code object's {} takes other arguments than the source's",
                baseline.kernel.name
            ),
        );
    }
    baseline
        .excuse()
        .unwrap_or_else(|| baseline.emulate_unknown(executable).0)
}
