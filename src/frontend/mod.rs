//! The source stages: the toolchain's clang preprocesses, makes IR and links the builtin library.

mod command;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result, anyhow, bail};
use nix::sys::signal::Signal;
use regex::Regex;

use crate::failure::{Diagnostic, Failure, Severity, stack};
use crate::llvm::protocol::{Code, Parse, Wanted};
use crate::nearest::suggest;
use crate::step::Stage;
use crate::variant::Variant;
use crate::worker::{Cancel, Exit, Program, Server};
pub use command::{Action, Preprocess, arguments, libclang_arguments, source_argument};

/// What came of one run of clang.
pub struct Built {
    /// `None` after a failure.
    pub output: Option<Vec<u8>>,
    pub failures: Vec<Failure>,
    /// As clang printed it.
    pub log: String,
}

/// Those of the OpenCL specification.
const BUILD_OPTIONS: &str = "-D -I -w -Werror -g -cl-std=CL1.2 -cl-single-precision-constant -cl-denorms-are-zero -cl-opt-disable \
    -cl-fp32-correctly-rounded-divide-sqrt -cl-mad-enable -cl-no-signed-zeros -cl-unsafe-math-optimizations -cl-finite-math-only \
    -cl-fast-relaxed-math -cl-uniform-work-group-size -cl-kernel-arg-info -cl-strict-aliasing";

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?<place>.+:\d+:\d+: )?(?:\S*clang\S*: )?(?:fatal )?error: (?<what>.*)")
        .unwrap()
});

/// Runs clang. An `Err` means a bad option; errors in the source are failures in the result.
pub fn run(variant: &Variant, action: Action, cancel: &Cancel) -> Result<Built> {
    let clang = variant
        .toolchain
        .clang
        .as_ref()
        .with_context(|| format!("{} has no clang", variant.toolchain))?;
    let args = arguments(variant, action).into_iter().chain([
        source_argument(variant),
        "-o".into(),
        "-".into(),
    ]);
    let mut program = Program::new([clang.clone()].into_iter().chain(args.map(PathBuf::from)));
    if !variant.input.on_disk {
        program.stdin = variant.input.bytes().into();
    }
    let limits = variant.limits(variant.input.text.len().max(64 << 10));
    let (ended, mut log) = program.run(limits, cancel)?;
    // Within the driver, the handler of a crash has no stack of its own, so an overflow is silent.
    let is_silent = ended.exit == Exit::Signal(Signal::SIGSEGV) && !log.contains("Stack dump");
    if is_silent && program.words[1] != "-cc1" {
        program.words.push("-fno-integrated-cc1".into());
        let (_, apart) = program.run(limits, cancel)?;
        if apart.contains("Stack dump") {
            log = apart;
        }
    }
    let log = log.replace("<stdin>", &variant.input.name());
    let stage = if matches!(action, Action::Preprocess(_)) {
        Stage::Pp
    } else {
        Stage::Ir
    };
    if ended.exit == Exit::Code(0) {
        return Ok(Built {
            output: Some(ended.console),
            failures: Vec::new(),
            log,
        });
    }
    let in_source = ERROR
        .captures_iter(&log)
        .filter(|error| error.name("place").is_some());
    let mut failures: Vec<Failure> = in_source
        .map(|error| Failure::diagnostic(stage, &format!("{}{}", &error["place"], &error["what"])))
        .collect();
    if let Some((_, reason)) = log.split_once("error in backend: ") {
        failures.push(Failure {
            stack: stack::parse(&log),
            ..Failure::fatal(stage, reason.lines().next().unwrap_or_default(), "")
        });
    } else if !matches!(ended.exit, Exit::Code(_)) || log.contains("Stack dump") {
        // The driver survives its compiler's crash, and exits as a shell would report it.
        let signal = log
            .split_once("failed with exit code ")
            .and_then(|(_, rest)| {
                rest.split(' ')
                    .next()?
                    .parse::<i32>()
                    .ok()?
                    .checked_sub(128)
            });
        let exit = signal
            .filter(|&signal| signal > 0)
            .map_or(ended.exit, Exit::from_status);
        failures.push(Failure::death(stage, exit, limits, &log));
    } else if failures.is_empty() {
        let cause = ERROR.captures(&log).map_or(log.trim(), |error| {
            error.name("what").map_or("", |what| what.as_str())
        });
        // clang offers an option only when one letter is wrong.
        let unknown = cause
            .strip_prefix("unknown argument: '")
            .map(|rest| rest.trim_end_matches('\''));
        let nearest = unknown
            .map(|option| suggest(option, BUILD_OPTIONS.split(' ')))
            .unwrap_or_default();
        bail!(
            "clang {} refuses to build {}: {cause}{nearest}",
            variant.toolchain.major,
            variant.input.name()
        );
    }
    Ok(Built {
        output: None,
        failures,
        log,
    })
}

/// The output, for a caller to whom a failure is an error.
fn output(variant: &Variant, action: Action, cancel: &Cancel) -> Result<Vec<u8>> {
    let built = run(variant, action, cancel)?;
    built.output.ok_or_else(|| anyhow!("{}", built.failures[0]))
}

pub fn preprocess(variant: &Variant, switches: Preprocess, cancel: &Cancel) -> Result<String> {
    Ok(
        String::from_utf8_lossy(&output(variant, Action::Preprocess(switches), cancel)?)
            .into_owned(),
    )
}

/// The IR before the builtin library is linked in.
pub fn unlinked(variant: &Variant, cancel: &Cancel) -> Result<Code> {
    Ok(Code::ir(
        variant.input.name(),
        output(variant, Action::Unlinked, cancel)?,
    ))
}

/// Errors and warnings with their fix-its, as libclang gives them.
pub fn diagnostics(variant: &Variant, cancel: &Cancel) -> Result<Vec<Diagnostic>> {
    let toolchain = &variant.toolchain;
    let library = toolchain
        .libclang
        .as_deref()
        .with_context(|| format!("{toolchain} has no libclang, so there are no fix-its"))?;
    let request = Parse {
        file: variant.input.path.clone(),
        text: variant.input.text.to_string(),
        args: libclang_arguments(variant, cancel)?,
        wanted: Wanted::Diagnostics,
    };
    let server: Arc<Server> = Server::shared(&Mutex::new(None), Some(library))?;
    let answer: Option<Result<Vec<Diagnostic>, String>> = server
        .job(&request, variant.limits(request.text.len()), cancel)?
        .message()?;
    let all = answer
        .context("libclang crashed")?
        .map_err(anyhow::Error::msg)?;
    // What has no place is about libclang's own options.
    if let Some(error) = all
        .iter()
        .find(|diagnostic| diagnostic.location.is_none() && diagnostic.severity == Severity::Error)
    {
        bail!("libclang gives no fix-its: {}", error.message);
    }
    Ok(all
        .into_iter()
        .filter(|diagnostic| diagnostic.location.is_some() && diagnostic.severity > Severity::Note)
        .collect())
}
