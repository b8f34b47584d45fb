//! The command line. Each command asks a job for plain data, and prints it as text or JSON Lines.

mod bisect;
mod blame;
mod cfg;
mod compile;
mod diff;
mod doctor;
mod function;
mod list;
mod manual;
mod phis;
mod place;
mod print;
mod reduce;
mod run;
mod settings;
mod show;
mod steps;
mod toolchains;
mod triage;
mod workbench;
mod wrong;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::config;
use crate::tui::Start;
use crate::variant::Options;
use crate::worker::{Cancel, Cancelled};

/// A workbench for GPU kernels that break LLVM. With files and no command, it opens them.
#[derive(Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true,
    max_term_width = 110
)]
#[command(
    after_help = "Exit status: 0 all is well, 1 a finding, 2 bad input or usage. In the workbench, ? lists the keys.\n\n\
    Examples:\n  phiscope kernel.cl --cpu oland --options=-cl-fast-relaxed-math\n  phiscope kernel.cl --llvm 19,22\n  \
    phiscope kernels/ --llvm 14,19,22 --cpu cayman,tahiti\n  phiscope kernel.cl --function shade --step structurizecfg --view cfg"
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Source, IR, MIR, assembly or a pass log; a dump, archive or folder of them; or what `triage --json` printed
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A piglit test or an Oclgrind .sim, for the run view
    #[arg(long, value_name = "L")]
    launch: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    start: Start,
    /// Print JSON Lines
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
    /// How many compiles to run at once [default: one for each core]
    #[arg(short = 'j', long, global = true, value_name = "N", help_heading = "Output", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    Compile(compile::Args),
    Steps(steps::Args),
    Show(show::Args),
    Triage(triage::Args),
    Bisect(bisect::Args),
    Reduce(reduce::Args),
    Diff(diff::Args),
    Cfg(cfg::Args),
    Phis(phis::Args),
    Blame(blame::Args),
    Run(run::Args),
    Doctor(doctor::Args),
    List(list::List),
    Extract(list::Extract),
    Toolchains(toolchains::Toolchains),
    Pipeline(toolchains::Pipelines),
    Config(settings::Args),
    Completions(manual::Completions),
    Man(manual::Pages),
}

/// How a command ended, short of an error.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Well,
    Finding,
}

impl Status {
    fn finding_if(found: bool) -> Self {
        if found { Self::Finding } else { Self::Well }
    }
}

/// For a command that has files to clean up or a result to keep: Ctrl-C and its kin raise this flag
/// instead of ending the process. A second one ends it.
fn interruptible() -> Cancel {
    let cancel = Cancel::new();
    if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGHUP]) {
        let cancel = cancel.clone();
        std::thread::spawn(move || {
            for signal in signals.forever() {
                if cancel.is_cancelled() {
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }
                cancel.cancel();
            }
        });
    }
    cancel
}

pub fn main() -> ExitCode {
    // With a handler, a write past `ulimit -f` is an error, and its draft is cleaned up.
    let _ = signal_hook::flag::register(SIGXFSZ, Default::default());
    let result = parse().and_then(run);
    crate::input::scratch::remove();
    match result {
        Ok(Status::Well) => ExitCode::SUCCESS,
        Ok(Status::Finding) => ExitCode::from(1),
        // Whoever read the output, such as `head`, has had enough.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) if error.is::<Cancelled>() => ExitCode::from(130),
        Err(error) => {
            print::say(format_args!("error: {error:#}"));
            ExitCode::from(if error.is::<place::CompileFailed>() {
                1
            } else {
                2
            })
        }
    }
}

fn parse() -> Result<Cli> {
    config::load()?;
    let command = settings::with_defaults(Cli::command()).with_context(config::blame)?;
    Ok(Cli::from_arg_matches(&command.get_matches())?)
}

fn run(cli: Cli) -> Result<Status> {
    if let Some(jobs) = cli.jobs {
        rayon::ThreadPoolBuilder::new()
            .num_threads(jobs.into())
            .build_global()?;
    }
    let json = cli.json;
    match cli.command {
        Some(Command::Compile(args)) => compile::run(&args, json),
        Some(Command::Steps(args)) => steps::run(&args, json),
        Some(Command::Show(args)) => show::run(&args, json),
        Some(Command::Triage(args)) => triage::run(&args, json),
        Some(Command::Bisect(args)) => bisect::run(&args, json),
        Some(Command::Reduce(args)) => reduce::run(&args, json),
        Some(Command::Diff(args)) => diff::run(&args, json),
        Some(Command::Cfg(args)) => cfg::run(&args, json),
        Some(Command::Phis(args)) => phis::run(&args, json),
        Some(Command::Blame(args)) => blame::run(&args, json),
        Some(Command::Run(args)) => run::run(&args, json),
        Some(Command::Doctor(args)) => doctor::run(&args, json),
        Some(Command::List(args)) => list::list(&args, json),
        Some(Command::Extract(args)) => list::extract(&args),
        Some(Command::Toolchains(_)) => toolchains::list(json),
        Some(Command::Pipeline(args)) => toolchains::pipeline(&args),
        Some(Command::Config(args)) => settings::run(&args),
        Some(Command::Completions(args)) => manual::completions(&args, Cli::command()),
        Some(Command::Man(args)) => manual::pages(&args, Cli::command()),
        None => workbench::run(&cli.files, cli.launch, &cli.options, cli.start),
    }
}
