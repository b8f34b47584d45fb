//! Reducing source, against C-Vise.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use phiscope::frontend::{self, Preprocess};
use phiscope::oracle::Recipe;
use phiscope::worker::Cancel;
use regex::Regex;

use crate::failure::{failing, grep};
use crate::subject::{Subject, once};

/// C-Vise is stopped when it has had this many times phiscope's time.
const PATIENCE: f64 = 12.0;

pub fn reduce(subject: &Subject) -> Result<()> {
    let (triage, finding) = failing(subject)?;
    let stock = Recipe::stock_command(&triage.trace);
    drop(triage);
    let token = Regex::new(r"\w+|\S")?;
    let size =
        |file: &str| std::fs::read_to_string(file).map(|text| token.find_iter(&text).count());
    let [small, theirs, script] =
        ["ours.cl", "theirs.cl", "test.sh"].map(|name| subject.path(name));
    let (ours, output) = once(&subject.phiscope(&format!("reduce -o {small}")))?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let goal = size(&small)?;

    let variant = subject.variant();
    std::fs::write(
        &theirs,
        frontend::preprocess(variant, Preprocess::default(), &Cancel::new())?,
    )?;
    let first = size(&theirs)?;
    let command = stock.replace(&frontend::source_argument(variant), "theirs.cl");
    phiscope::output::write_script(
        script.as_ref(),
        &format!("#!/bin/sh\n({command}) {}\n", grep(&finding)),
    )?;
    let started = Instant::now();
    let mut cvise = Command::new("cvise")
        .args(["--tidy", "--skip-key-off", "--n"])
        .arg(std::thread::available_parallelism()?.to_string())
        .args([&script, "theirs.cl"])
        .current_dir(subject.path(""))
        .env("TMPDIR", subject.path(""))
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .context("cannot start cvise")?;
    let mut reached = first;
    while reached > goal
        && started.elapsed().as_secs_f64() < ours * PATIENCE
        && cvise.try_wait()?.is_none()
    {
        std::thread::sleep(Duration::from_millis(500));
        // The file is empty for a moment as it is replaced.
        reached = size(&theirs)
            .ok()
            .filter(|&size| size > 0)
            .unwrap_or(reached);
    }
    let seconds = started.elapsed().as_secs_f64();
    let _ = killpg(Pid::from_raw(cvise.id() as i32), Signal::SIGKILL);
    cvise.wait()?;
    let more = format!("{first} tokens to {goal}; C-Vise had got to {reached}");
    subject.report("reduce source", ours, "cvise", seconds, &more);
    Ok(())
}
