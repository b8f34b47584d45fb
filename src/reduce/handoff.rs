//! Hands what phiscope cannot edit to the toolchain's `llvm-reduce`, and answers its questions.
//!
//! Its test is a few lines of shell that pass the candidate's name through one FIFO and read the
//! verdict from another. So every candidate is judged here, and kept as soon as it passes.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::stat::Mode;

use super::trial::Trial;
use super::{Goal, Keeper, Reduced};
use crate::input::{Input, Kind};
use crate::llvm::protocol::{Code, Tool, count_instructions};
use crate::oracle::Recipe;
use crate::step::Stage;
use crate::toolchain::Uneditable;
use crate::trace::Trace;
use crate::variant::Variant;
use crate::worker::{Cancel, Exit, Limits, Program};

/// The first `llvm-reduce` that reads MIR.
const FIRST_FOR_MIR: u32 = 14;

const TEST: &str = r#"printf '%s\n' "$1" > questions
read -r status < answers
exit "$status"
"#;

/// Takes over from a reduction of IR that ended in `error`, if that was for want of a library.
pub(super) fn rescue(
    error: anyhow::Error,
    goal: Goal,
    keeper: &Keeper,
    cancel: &Cancel,
) -> Result<Reduced> {
    if !error.is::<Uneditable>() {
        return Err(error);
    }
    let mut reduced = reduce(goal, keeper, cancel)
        .with_context(|| format!("{error}; nor can llvm-reduce take over"))?;
    let reason = error.to_string();
    reduced.remarks.push(format!(
        "llvm-reduce did the work, which is slower: {}",
        reason.lines().next().unwrap_or_default()
    ));
    Ok(reduced)
}

pub(super) fn reduce(goal: Goal, keeper: &Keeper, cancel: &Cancel) -> Result<Reduced> {
    let trial = Trial::new(goal, as_text(goal, cancel)?, keeper);
    let Variant {
        input, toolchain, ..
    } = &trial.variant;
    if input.kind == Kind::Mir && toolchain.major < FIRST_FOR_MIR {
        bail!(
            "{} is MIR, which only the llvm-reduce of LLVM {FIRST_FOR_MIR} and later reads, and this is {toolchain}; reduce the IR that it came from",
            input.name()
        );
    }
    let program = toolchain.program("llvm-reduce")?;
    if !trial.shows(&input.text, cancel)? {
        return Err(trial.goal.refusal());
    }
    keep(&input.text, input.kind, keeper)?;
    keeper.doing("llvm-reduce");

    let folder = tempfile::Builder::new()
        .prefix("phiscope-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let ended = converse(&program, folder.path(), &trial, keeper, cancel);
    // A killed llvm-reduce may write one more file while its folder is being emptied.
    let _ = std::fs::remove_dir_all(folder.path());
    drop(folder);

    let (exit, log) = ended?;
    let status = keeper.status();
    let mut remarks = Vec::new();
    if exit != Exit::Code(0) {
        let mut lines = log.lines();
        let telling = |line: &&str| line.contains("error") || line.contains("ERROR");
        let reason = match (lines.clone().find(telling), exit) {
            (Some(line), _) => line,
            (None, Exit::Code(_)) => lines.next_back().unwrap_or("it gives no reason"),
            (None, _) => "it crashed",
        };
        if status.size() == status.first_size() {
            bail!(
                "the llvm-reduce of {toolchain} cannot reduce {} ({}): {reason}; try a later --llvm, or the code that it came from",
                input.name(),
                input.kind
            );
        }
        remarks.push(format!(
            "llvm-reduce stopped early, so the result may not be the smallest: {reason}"
        ));
    }
    let (command, doubt) = trial.confirm(&status.best, cancel)?;
    Ok(Reduced {
        command,
        doubt,
        remarks,
        ..Reduced::default()
    })
}

/// The compile whose input `llvm-reduce` gets: for source, the one run of `opt` or `llc` that fails.
fn as_text(goal: Goal, cancel: &Cancel) -> Result<Variant> {
    let mut variant = Variant::clone(goal.variant());
    let mut code = variant.input.code();
    if variant.is_source() {
        (variant.passes, variant.internalize) = (String::new(), false);
        code = match goal {
            Goal::Failure(trace, finding) => {
                let recipe = Recipe::failing(trace, &finding.symptom).context("no pass ran")?;
                if let Tool::Opt { passes, .. } = &recipe.compiles[0].tool {
                    variant.passes.clone_from(passes);
                    variant.llvm_args.opt.clone_from(&recipe.compiles[0].args);
                }
                recipe.code().clone()
            }
            Goal::Script(source, _) | Goal::Wrong(source, ..) => {
                let trace = Trace::start_for_output(source.up_to(Stage::Opt).into());
                trace.wait(cancel)?;
                Code::ir(code.name, &*trace.output().context("the compile fails")?)
            }
        };
    }
    if code.is_bitcode() {
        code = Code::ir(&code.name, variant.toolchain.print(&code, cancel)?);
    }
    let mut input = Input::from_bytes(&code.name, &code.bytes[..])?;
    input.kind = if code.mir { Kind::Mir } else { Kind::Ir };
    variant.input = Arc::new(input);
    Ok(variant)
}

/// Runs `llvm-reduce` in `folder` until it ends, and gives how it did and what it said.
fn converse(
    program: &Path,
    folder: &Path,
    trial: &Trial,
    keeper: &Keeper,
    cancel: &Cancel,
) -> Result<(Exit, String)> {
    let Variant { input, target, .. } = &trial.variant;
    let mut options = vec!["--test=/bin/sh".to_owned(), "--test-arg=test.sh".into()];
    options.extend(trial.variant.toolchain.reading_args(&input.code()));
    let name = if input.kind == Kind::Mir {
        let flags = [
            ("-mtriple", &target.triple),
            ("-mcpu", &target.cpu),
            ("-mattr", &target.features),
        ];
        let given = flags.iter().filter(|(_, value)| !value.is_empty());
        options.extend(given.map(|(flag, value)| format!("{flag}={value}")));
        options.push("-x=mir".into());
        "input.mir"
    } else {
        "input.ll"
    };
    std::fs::write(folder.join(name), input.bytes())?;
    std::fs::write(folder.join("test.sh"), TEST)?;
    // Opened for both directions, a FIFO neither blocks nor ends when the other side comes and goes.
    let fifo = |name: &str| -> Result<File> {
        nix::unistd::mkfifo(&folder.join(name), Mode::S_IRWXU)?;
        let mut options = File::options();
        Ok(options.read(true).write(true).open(folder.join(name))?)
    };
    let (questions, answers) = (fifo("questions")?, fifo("answers")?);

    let words = options.into_iter().chain([name.into()]).map(OsString::from);
    let mut reducer = Program::new(std::iter::once(program.into()).chain(words));
    reducer.folder = Some(folder.into());
    reducer.environment = vec![
        ("TMPDIR".into(), folder.display().to_string()),
        ("LLVM_DISABLE_SYMBOLIZATION".into(), "1".into()),
    ];
    let limits = Limits {
        time: Duration::from_secs(1 << 30),
        memory: trial.variant.memory,
    };
    let own = cancel.child();
    let answer = || -> Result<()> {
        for line in BufReader::new(&questions).lines() {
            let file = line?;
            if file.is_empty() {
                break;
            }
            let candidate = std::fs::read(folder.join(file))?;
            let text = String::from_utf8_lossy(&candidate);
            let shown = *text == *keeper.status().best || trial.shows(&text, &own)?;
            if shown {
                keep(&text, input.kind, keeper)?;
            }
            writeln!(&answers, "{}", u8::from(!shown))?;
        }
        Ok(())
    };
    let (answered, ended) = std::thread::scope(|scope| {
        let oracle = scope.spawn(|| answer().inspect_err(|_| own.cancel()));
        let ended = reducer.run(limits, &own);
        let told = writeln!(&questions).map_err(anyhow::Error::from);
        (told.and(oracle.join().expect("it does not panic")), ended)
    });
    answered?;
    ended.map(|(ended, log)| (ended.exit, log))
}

/// `llvm-reduce` goes on from each candidate that passes, so the last one is the best.
fn keep(text: &str, kind: Kind, keeper: &Keeper) -> Result<()> {
    let size = match kind {
        Kind::Mir => machine_instructions(text),
        _ => count_instructions(text.as_bytes()),
    };
    keeper.measured(size, "instructions");
    keeper.save(text)
}

fn machine_instructions(mir: &str) -> u32 {
    const NOTES: [&str; 6] = [";", "#", "bb.", "}", "successors:", "liveins:"];
    let bodies = mir.split("\nbody:").skip(1).flat_map(|body| {
        let lines = body.lines().skip(1);
        lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']))
    });
    let is_code =
        |line: &&str| !line.is_empty() && !NOTES.iter().any(|note| line.starts_with(note));
    bodies.map(str::trim).filter(is_code).count() as u32
}
