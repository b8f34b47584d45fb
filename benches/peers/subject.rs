//! The kernel that is timed, and the stopwatch.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use phiscope::input::Input;
use phiscope::oracle::shell_words;
use phiscope::variant::{Options, Variant};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_phiscope");

pub struct Subject {
    pub variants: Vec<Variant>,
    options: Vec<String>,
    folder: TempDir,
}

impl Subject {
    pub fn new(file: &Path, options: Vec<String>) -> Result<Self> {
        #[derive(Parser)]
        struct Line {
            #[command(flatten)]
            options: Options,
        }
        let parsed =
            Line::parse_from(std::iter::once("phiscope").chain(options.iter().map(String::as_str)))
                .options;
        Ok(Self {
            variants: parsed.variants(&Arc::new(Input::read(file)?))?,
            options,
            folder: TempDir::new()?,
        })
    }

    pub fn variant(&self) -> &Variant {
        &self.variants[0]
    }

    /// For a temporary file.
    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    /// The command line of one of phiscope's commands on the kernel.
    pub fn phiscope(&self, command: &str) -> String {
        format!(
            "{BINARY} {command} {} {}",
            shell_words(&[self.variant().input.name()]),
            shell_words(&self.options)
        )
    }

    /// One row of the table.
    pub fn report(&self, job: &str, ours: f64, peer: &str, theirs: f64, more: &str) {
        let Variant {
            input,
            toolchain,
            target,
            ..
        } = self.variant();
        let name = input.path.file_name().unwrap_or_default().display();
        let ratio = if ours < theirs {
            format!("{:.1} times as fast", theirs / ours)
        } else {
            format!("{:.2} times as long", ours / theirs)
        };
        println!(
            "| {job} | {name}, {}, {} | {ours:.3} s | {peer}: {theirs:.3} s | {ratio} | {more} |",
            toolchain.major, target.cpu
        );
    }
}

/// The seconds that a shell command takes, with LLVM's symboliser off.
pub fn once(command: &str) -> Result<(f64, Output)> {
    let started = Instant::now();
    let output = Command::new("sh")
        .args(["-c", command])
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .output()?;
    Ok((started.elapsed().as_secs_f64(), output))
}

/// The same, but the best of as many runs, up to five, as fit in four seconds.
pub fn time(command: &str) -> Result<(f64, Output)> {
    let (first, output) = once(command)?;
    let more = (1..5).take_while(|run| first * f64::from(run + 1) < 4.0);
    more.map(|_| once(command))
        .try_fold(first, |best, run| run.map(|(seconds, _)| best.min(seconds)))
        .map(|best| (best, output))
}
