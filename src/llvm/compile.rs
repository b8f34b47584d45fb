//! Does through the library what `opt` and `llc` do, down to what they change before the first pass.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::time::Duration;

use llvm_sys::LLVMDiagnosticSeverity::{LLVMDSError, LLVMDSWarning};
use llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef};
use regex::bytes::Regex;

use super::api::{borrowed, c, c_string, owned};
use super::ir::Module;
use super::machine::Machine;
use super::protocol::{Code, Compile, Event, Moment, Probe, Summary, Tool};
use super::{crash, cxx, pages, stderr, tracer};
use crate::target::Level;
use crate::worker::serve::{self, Forked};

/// Without a handler, the first error exits the process and hides any crash behind it.
pub(super) fn new_context() -> LLVMContextRef {
    extern "C" fn on_diagnostic(diagnostic: LLVMDiagnosticInfoRef, _: *mut c_void) {
        let severity = c!(int LLVMGetDiagInfoSeverity(diagnostic));
        let text = || {
            owned(c!(LLVMGetDiagInfoDescription(diagnostic)))
                .trim_end()
                .to_owned()
        };
        if severity == LLVMDSError as u32 {
            serve::send(&Event::Diagnostic(text()));
            tracer::run_to_the_end();
        } else if severity == LLVMDSWarning as u32 {
            serve::queue(&Event::Log(format!("warning: {}", text())));
        }
    }
    let context = c!(LLVMContextCreate());
    c!(LLVMContextSetDiagnosticHandler(
        context,
        Some(on_diagnostic),
        null_mut()
    ));
    context
}

pub(super) fn describe(code: &Code) -> Result<Summary, String> {
    Module::parse(new_context(), &code.name, &code.bytes).map(summarise)
}

pub(super) fn skim(code: &Code) -> Summary {
    Module::skim(new_context(), &code.name, &code.bytes)
        .map(summarise)
        .unwrap_or_default()
}

fn summarise(module: Module) -> Summary {
    let defined = module
        .functions()
        .filter(|function| !function.is_declaration());
    let mut cpus: Vec<_> = defined
        .filter_map(|function| function.string_attribute("target-cpu"))
        .collect();
    cpus.sort();
    cpus.dedup();
    Summary {
        triple: module.triple(),
        cpus,
        functions: module.summary(),
    }
}

/// The module as the tool has it just before the first pass. LLVM's options must be set before this.
fn load(compile: &Compile, machine: Option<Machine>, major: u32) -> Result<Module, String> {
    let Compile {
        tool, code, target, ..
    } = compile;
    let is_llc = matches!(tool, Tool::Llc { .. });
    // `llc` puts the machine's layout in place of the module's; `opt`, from 18, where there is none.
    let layout = machine
        .filter(|_| is_llc || major >= 18)
        .map(Machine::data_layout);
    let text = match &layout {
        Some(layout) if !code.is_bitcode() => with_layout(&code.bytes, layout, is_llc),
        _ => Cow::Borrowed(&code.bytes[..]),
    };
    let module = Module::parse(new_context(), &code.name, &text)?;
    if let Some(layout) =
        layout.filter(|_| is_llc || borrowed(c!(LLVMGetDataLayoutStr(module.0))).is_empty())
    {
        c!(LLVMSetDataLayout(module.0, c_string(&layout).as_ptr()));
    }
    if let Some(machine) = machine {
        c!(LLVMSetTarget(
            module.0,
            c_string(&machine.triple()).as_ptr()
        ));
    }
    module
        .verify()
        .map_err(|report| format!("{} is not valid IR: {report}", code.name))?;
    for function in module.functions() {
        if !target.cpu.is_empty() && function.string_attribute("target-cpu").is_none() {
            function.set_string_attribute(module.context(), "target-cpu", &target.cpu);
        }
        if !target.features.is_empty() {
            let own = function
                .string_attribute("target-features")
                .filter(|own| !own.is_empty());
            let all = own.map_or(target.features.clone(), |own| {
                format!("{own},{}", target.features)
            });
            function.set_string_attribute(module.context(), "target-features", &all);
        }
    }
    Ok(module)
}

/// The parser takes default alignments from the layout, so it must be in the text. Line numbers stay.
fn with_layout<'a>(text: &'a [u8], layout: &str, replace: bool) -> Cow<'a, [u8]> {
    static OWN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)^[ \t]*target datalayout\s*=\s*"[^"]*""#).unwrap());
    let line = format!("target datalayout = \"{layout}\" ");
    match OWN.is_match(text) {
        true if replace => OWN.replace_all(text, regex::bytes::NoExpand(line.as_bytes())),
        true => Cow::Borrowed(text),
        false => Cow::Owned([line.as_bytes(), text].concat()),
    }
}

/// Runs the middle end, with its log on if `logged`. The error is about the text of `passes`.
pub(super) fn run_passes(
    module: Module,
    machine: Option<Machine>,
    passes: &str,
    logged: bool,
) -> Result<(), String> {
    let options = c!(LLVMCreatePassBuilderOptions());
    c!(LLVMPassBuilderOptionsSetDebugLogging(
        options,
        logged.into()
    ));
    let machine = machine.map_or(null_mut(), |machine| machine.0);
    let error = c!(LLVMRunPasses(
        module.0,
        c_string(passes).as_ptr(),
        machine,
        options
    ));
    c!(LLVMDisposePassBuilderOptions(options));
    if error.is_null() {
        Ok(())
    } else {
        Err(borrowed(c!(LLVMGetErrorMessage(error))))
    }
}

/// Sets the options of `compile`, with the back end's log on.
pub(super) fn set_options(compile: &Compile) -> Result<(), String> {
    let log = matches!(compile.tool, Tool::Llc { .. }).then(|| "-debug-pass=Executions".to_owned());
    let own = compile
        .args
        .iter()
        .filter(|arg| !arg.trim_start_matches('-').starts_with("debug-pass="));
    cxx::parse_options(&own.cloned().chain(log).collect::<Vec<_>>())
}

pub(super) fn run(compile: &Compile, probe: Probe, major: u32) -> Result<(), String> {
    set_options(compile)?;
    run_on(compile, machine_for(compile)?, probe, major)
}

/// Most of a tiny compile is setting up the machine and touching the library's pages for the first time.
pub(super) fn warm(compile: &Compile, major: u32) -> Result<(), String> {
    set_options(compile)?;
    let machine = machine_for(compile)?;
    let module = load(compile, machine, major)?;
    let mut outcome = Ok(());
    stderr::capture(|| {
        outcome = match (&compile.tool, machine) {
            (&Tool::Llc { object }, Some(machine)) => machine.emit(module, object).map(drop),
            (Tool::Opt { passes, .. }, _) if !passes.is_empty() => {
                run_passes(module, machine, passes, false)
            }
            _ => Ok(()),
        };
    });
    outcome?;
    pages::share_with_children();
    crash::be_brief();
    match serve::checkpoint() {
        Forked::Original => serve::send(&Event::Checkpoint {
            moment: Moment::before(0),
            elapsed: Duration::ZERO,
        }),
        Forked::Resumed((compile, probe)) => run_on(&compile, machine, probe, major)?,
        Forked::Failed => {}
    }
    Ok(())
}

fn machine_for(compile: &Compile) -> Result<Option<Machine>, String> {
    // `opt` leaves the machine's own level at none, whatever the passes are.
    let level = if matches!(compile.tool, Tool::Llc { .. }) {
        compile.level
    } else {
        Level::O0
    };
    (!compile.target.triple.is_empty())
        .then(|| Machine::new(&compile.target, level))
        .transpose()
}

fn run_on(
    compile: &Compile,
    machine: Option<Machine>,
    probe: Probe,
    major: u32,
) -> Result<(), String> {
    let module = load(compile, machine, major)?;
    serve::queue(&Event::Summary(summarise(module)));
    tracer::start(module, machine, probe, &compile.skip, major);
    let output = match &compile.tool {
        Tool::Opt { passes, text } => {
            if !passes.is_empty() {
                run_passes(module, machine, passes, true)?;
            }
            tracer::finish();
            if let Err(report) = module.verify() {
                let broken = module
                    .functions()
                    .find(|function| !function.is_declaration() && function.verify().is_err());
                tracer::reject_ir(broken, report);
            }
            if *text {
                module.print().into_bytes()
            } else {
                cxx::bitcode(module.0)
            }
        }
        Tool::Llc { object } => {
            let output = machine
                .ok_or("the back end needs a triple")?
                .emit(module, *object)?;
            tracer::finish();
            output
        }
    };
    serve::send(&Event::Output(output.into()));
    Ok(())
}
