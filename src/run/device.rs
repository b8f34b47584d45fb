//! Launches on an OpenCL device, from the pipeline's code or from the driver's own compile.

use anyhow::Result;

use super::subject::Subject;
use super::{Baseline, Checks, Judgement, Verdict};
use crate::exec::{Output, Outputs};
use crate::input::Dialect;
use crate::launch::Argument;
use crate::llvm::program::{Kernel, Passing};
use crate::opencl::{self, Answer, Code, Device, Dispatch};
use crate::step::Stage;
use crate::variant::Variant;
use crate::worker::{Cancel, Exit, Limits, Program};

/// Fills a buffer that starts uninitialised, so that a kernel which writes nothing does not pass.
const UNWRITTEN: u8 = 0xa5;

/// Who compiles the kernel for a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Builder {
    /// phiscope's pipeline: PTX for NVIDIA, a code object for AMD
    Pipeline,
    /// The driver, from the source
    Driver,
}

impl Builder {
    pub fn fitting(device: &Device, variant: &Variant) -> Self {
        if misfit(device, variant).is_none() || !variant.is_source() {
            Self::Pipeline
        } else {
            Self::Driver
        }
    }
}

/// Why the device cannot load what the pipeline builds.
fn misfit(device: &Device, variant: &Variant) -> Option<String> {
    let (triple, cpu) = (&variant.target.triple, &variant.target.cpu);
    if device.vendor.contains("NVIDIA") {
        (!triple.starts_with("nvptx64")).then(|| "it loads PTX; use --pipeline nvptx".into())
    } else if device.is_gpu && device.name.starts_with("gfx") {
        // ROCm passes HSA's implicit arguments, where libclc reads Clover's.
        let own = device.name.split(':').next().unwrap_or_default();
        (!triple.contains("amdhsa") || own != cpu || variant.libclc.is_some()).then(|| {
            format!(
                "it loads HSA code objects that do without libclc; use --pipeline clang --cpu {own}"
            )
        })
    } else {
        Some("it loads nothing that a pipeline builds; give it source, with --build driver".into())
    }
}

fn code(
    subject: &Subject,
    device: &Device,
    builder: Builder,
    kernels: &[Kernel],
    cancel: &Cancel,
) -> Result<Result<Code, Judgement>> {
    let variant = &subject.variant;
    let refuse = |why: String| Ok(Err(Judgement::new(Verdict::Unsupported, why)));
    let lacks = |extension: &&String| !device.extensions.split(' ').any(|own| own == *extension);
    if builder == Builder::Driver {
        if let Some(extension) = subject
            .suite
            .iter()
            .flat_map(|suite| &suite.extensions)
            .find(lacks)
        {
            return refuse(format!("the device lacks {extension}"));
        }
        if !variant.is_source() || variant.pipeline.frontend.language != Dialect::OpenCl {
            return refuse("a driver compiles only OpenCL C".into());
        }
        let folder = std::path::absolute(&variant.input.path)?
            .parent()
            .map(|folder| format!("-I{}", folder.display()))
            .filter(|option| !option.contains(' '));
        let plain =
            (variant.level == crate::target::Level::O0).then(|| "-cl-opt-disable".to_owned());
        let options: Vec<String> = [subject.build_options()]
            .into_iter()
            .chain(folder)
            .chain((variant.includes.iter()).map(|folder| format!("-I{}", folder.display())))
            .chain(plain)
            .collect();
        return Ok(Ok(Code::Source {
            text: variant.input.text.to_string(),
            options: options.join(" "),
        }));
    }
    if let Some(why) = misfit(device, variant) {
        return refuse(why);
    }
    let until = if variant.target.has_objects() {
        Stage::Obj
    } else {
        Stage::Asm
    };
    let output = match super::emulate::output(&subject.start(until), cancel)? {
        Ok(output) => output,
        Err(failure) => return Ok(Err(Judgement::new(Verdict::NotBuilt, failure))),
    };
    if until == Stage::Asm {
        return Ok(Ok(Code::Binary(
            with_pointer_spaces(&String::from_utf8_lossy(&output), kernels)
                .into_bytes()
                .into(),
        )));
    }
    let linker = match variant.toolchain.program("ld.lld") {
        Ok(linker) => linker,
        Err(_) => {
            return refuse(format!(
                "a code object needs linking; install lld-{}",
                variant.toolchain.major
            ));
        }
    };
    let mut link = Program::new([
        linker.as_os_str(),
        "-shared".as_ref(),
        "/dev/stdin".as_ref(),
        "-o".as_ref(),
        "-".as_ref(),
    ]);
    link.stdin = output.to_vec();
    let (ended, log) = link.run(Limits::QUERY, cancel)?;
    Ok(if ended.exit == Exit::Code(0) {
        Ok(Code::Binary(ended.console.into()))
    } else {
        Err(Judgement::new(Verdict::NotBuilt, first_error(&log)))
    })
}

/// NVIDIA's driver takes a parameter for a buffer only if it is marked `.ptr`, which older LLVMs leave out.
fn with_pointer_spaces(ptx: &str, kernels: &[Kernel]) -> String {
    let mark = |line: &str| {
        let (kind, name) = line
            .trim()
            .strip_prefix(".param ")?
            .split_once(' ')
            .filter(|_| !line.contains(".ptr"))?;
        let (kernel, place) = name.trim_end_matches(',').rsplit_once("_param_")?;
        let parameter = kernels
            .iter()
            .find(|own| own.name == kernel)?
            .parameters
            .get(place.parse::<usize>().ok()?)?;
        let space = match parameter.address_space? {
            3 => "shared",
            4 => "const",
            _ => "global",
        };
        Some(format!("\t.param {kind} .ptr .{space} .align 16 {name}"))
    };
    ptx.lines()
        .map(|line| mark(line).unwrap_or(line.into()) + "\n")
        .collect()
}

fn first_error(log: &str) -> String {
    let lines = || log.lines().filter(|line| !line.trim().is_empty());
    lines()
        .find(|line| line.contains("error") || line.contains("fatal"))
        .or(lines().next())
        .unwrap_or_default()
        .trim()
        .into()
}

fn dispatch(baseline: &Baseline) -> Dispatch {
    let (grid, kernel) = (&baseline.grid, &baseline.kernel);
    let sizes = |sizes: [u64; 3]| {
        sizes[..grid.dimensions]
            .iter()
            .map(|&size| size as usize)
            .collect()
    };
    let argument =
        |(argument, parameter): (&Argument, &crate::llvm::program::Parameter)| match argument {
            Argument::Value(data) => opencl::Argument::Value(data.bytes.to_vec().into()),
            Argument::Buffer(buffer) => opencl::Argument::Buffer(
                buffer
                    .initial
                    .as_ref()
                    .map_or_else(|| vec![UNWRITTEN; buffer.size], |data| data.bytes.to_vec())
                    .into(),
            ),
            Argument::Null(size) if parameter.passing == Passing::Local => {
                opencl::Argument::Local(*size as usize)
            }
            _ => opencl::Argument::Null,
        };
    let arguments = baseline
        .launch
        .arguments
        .values()
        .zip(&kernel.parameters)
        .map(argument)
        .collect();
    Dispatch {
        kernel: kernel.name.clone(),
        global: sizes(grid.global),
        local: sizes(grid.local),
        offset: sizes(grid.offset),
        arguments,
    }
}

/// A judgement for each launch; with none, one for the build.
pub fn run(
    subject: &Subject,
    device: &Device,
    builder: Builder,
    baselines: &[Baseline],
    checks: &Checks,
) -> Result<Vec<Judgement>> {
    let kernels = baselines
        .first()
        .map_or(&[][..], |baseline| &baseline.program.kernels);
    let code = match code(subject, device, builder, kernels, &checks.cancel)? {
        Ok(code) => code,
        Err(judgement) => return Ok(vec![judgement; baselines.len().max(1)]),
    };
    let skipped = |baseline: &Baseline| match () {
        () if baseline.launch.has_images(&baseline.kernel) => Some(Judgement::new(
            Verdict::Unsupported,
            "images and samplers cannot be passed",
        )),
        () if baseline.grid.group_size() > device.largest_group => Some(Judgement::new(
            Verdict::Unsupported,
            format!("a group of more than {} work-items", device.largest_group),
        )),
        () => baseline.excuse(),
    };
    let dispatches: Vec<Dispatch> = baselines
        .iter()
        .filter(|baseline| skipped(baseline).is_none())
        .map(dispatch)
        .collect();
    let (built, answers) = opencl::run(
        device,
        &code,
        &dispatches,
        checks.patience() * 3,
        &checks.cancel,
    )?;
    let judge = |answer, baseline: Option<&Baseline>| match (answer, baseline) {
        (Answer::Done(buffers), Some(baseline)) => {
            let output = |bytes: serde_bytes::ByteBuf| Output {
                bytes: bytes.into_vec().into(),
                undefined: Vec::new(),
            };
            let outputs: Outputs = baseline
                .launch
                .buffers()
                .map(|(place, _)| place)
                .zip(buffers.into_iter().map(output))
                .collect();
            baseline.judge(outputs, false)
        }
        (Answer::Done(_), None) => Judgement::new(Verdict::Pass, ""),
        (Answer::NotBuilt(log), _) => Judgement::new(Verdict::NotBuilt, first_error(&log)),
        (Answer::Refused(why), _) => Judgement::new(Verdict::Unsupported, why),
        (Answer::Failed(why), _) => Judgement::new(Verdict::Fail, why),
    };
    if baselines.is_empty() {
        return Ok(vec![judge(built, None)]);
    }
    let mut answers = answers.into_iter();
    Ok(baselines
        .iter()
        .map(|baseline| {
            skipped(baseline).unwrap_or_else(|| {
                judge(
                    answers.next().expect("one for each dispatch"),
                    Some(baseline),
                )
            })
        })
        .collect())
}
