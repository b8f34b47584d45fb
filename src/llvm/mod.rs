//! Foreign code: `libLLVM` and libclang, loaded at run time, and only ever inside a worker.
//!
//! Outside this folder, only [`protocol`], [`log`] and [`worker_main`] are of use.

mod api;
mod compile;
pub(crate) mod crash;
mod cxx;
pub mod edit;
mod fingerprint;
mod ir;
mod labels;
mod libclang;
pub mod log;
mod lower;
mod machine;
mod pages;
mod part;
pub mod program;
pub mod protocol;
mod stderr;
mod syntax;
mod task;
mod tracer;

use std::path::Path;

use crate::target::{Level, Target};
use crate::worker::{Program, serve};
use protocol::{Event, Parse, Request, Wanted};

/// The whole life of a worker. With no library, its jobs are outside programs.
pub fn worker_main(library: Option<&Path>) -> ! {
    serve::reset_signals();
    match library {
        None => serve::root::<Program>().become_it(),
        Some(path)
            if path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"libclang")) =>
        {
            let loaded = libclang::load_library(path);
            let request: Parse = serve::root();
            let unit = loaded.and_then(|()| libclang::parse(&request));
            match request.wanted {
                Wanted::Diagnostics => serve::send(&unit.map(libclang::diagnostics)),
                _ => serve::send(&unit.map(|unit| syntax::read(unit, &request))),
            }
        }
        Some(path) => {
            let loaded = load(path);
            let request = serve::root();
            if let Err(reason) = loaded.and_then(|()| answer(request)) {
                serve::send(&Event::Rejected(reason));
            }
        }
    }
    serve::exit(0)
}

fn load(path: &Path) -> Result<(), String> {
    api::load(path).map_err(|error| format!("{:#}", anyhow::Error::from(error)))?;
    if let Some(symbol) = cxx::missing() {
        return Err(format!("{} does not export {symbol}", path.display()));
    }
    machine::register_gpu_backends();
    cxx::register_passes();
    crash::install();
    Ok(())
}

fn answer(request: Request) -> Result<(), String> {
    match request {
        Request::Hello => {}
        Request::Warm { compile, major } => compile::warm(&compile, major)?,
        Request::Edit(options) => {
            cxx::parse_options(&options)?;
            edit::serve();
        }
        Request::Backends => serve::send(&Event::Output(
            machine::backends().join(" ").into_bytes().into(),
        )),
        Request::Processors(triple) => {
            let target = Target {
                triple,
                cpu: "help".into(),
                ..Target::default()
            };
            let mut made = Ok(());
            let help =
                stderr::capture(|| made = machine::Machine::new(&target, Level::O0).map(drop));
            made?;
            serve::send(&Event::Output(help.into()));
        }
        Request::Options(options) => cxx::parse_options(&options)?,
        Request::Describe { code, args } => {
            cxx::parse_options(&args)?;
            serve::send(&Event::Summary(compile::describe(&code)?));
        }
        Request::Skim(code) => serve::send(&Event::Summary(compile::skim(&code))),
        Request::Lower {
            code,
            args,
            lowering,
        } => {
            cxx::parse_options(&args)?;
            serve::send(&Event::Program(Box::new(lower::lower(&code, lowering)?)));
        }
        Request::Compile {
            compile,
            probe,
            major,
        } => compile::run(&compile, probe, major)?,
    }
    Ok(())
}
