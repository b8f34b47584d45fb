//! Times phiscope beside the stock tools, in one run: `scripts/bench.sh`, and `docs/benchmarks.md`.

mod compile;
mod failure;
mod interfaces;
mod source;
mod subject;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use subject::Subject;

#[derive(Clone, Copy, ValueEnum)]
enum Job {
    /// `steps` against a plain compile; the wait for a step's text; memory
    Trace,
    /// `cfg`'s layout of the largest function against dot
    Cfg,
    /// `diff` of two versions' optimised IR against llvm-diff; give --llvm two versions
    Diff,
    /// `triage` against one failing compile
    Triage,
    /// `bisect` against a scripted search with -opt-bisect-limit
    Bisect,
    /// `reduce` against llvm-reduce, on the bitcode that fails
    Reduce,
    /// `reduce` to OpenCL C against C-Vise
    Source,
    /// Every command that takes any kernel, against a plain compile
    Commands,
    /// Every view of the workbench, on the largest function
    Views,
}

#[derive(Parser)]
struct Args {
    /// trace, cfg, diff, triage, bisect, reduce, source, commands or views; several with commas between
    jobs: String,
    file: PathBuf,
    /// phiscope's options for the file
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    options: Vec<String>,
}

fn main() -> Result<()> {
    phiscope::worker::use_executable(subject::BINARY);
    // Cargo adds this word.
    let args = Args::parse_from(std::env::args().filter(|word| word != "--bench"));
    let subject = Subject::new(&args.file, args.options)?;
    args.jobs.split(',').try_for_each(|job| {
        match Job::from_str(job, false).map_err(anyhow::Error::msg)? {
            Job::Trace => compile::trace(&subject),
            Job::Cfg => compile::cfg(&subject),
            Job::Diff => compile::diff(&subject),
            Job::Triage => failure::triage(&subject),
            Job::Bisect => failure::bisect(&subject),
            Job::Reduce => failure::reduce(&subject),
            Job::Source => source::reduce(&subject),
            Job::Commands => interfaces::commands(&subject),
            Job::Views => interfaces::views(&subject),
        }
    })
}
