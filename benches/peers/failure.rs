//! Jobs on a kernel that fails.

use anyhow::{Context, Result, ensure};
use phiscope::failure::Outcome;
use phiscope::listing::Listing;
use phiscope::llvm::protocol::Code;
use phiscope::oracle::{Recipe, shell_words};
use phiscope::triage::{Finding, Recheck, Triage};
use phiscope::worker::Cancel;

use crate::subject::{BINARY, Subject, once, time};

pub fn failing(subject: &Subject) -> Result<(Triage, Finding)> {
    let triage = phiscope::triage::triage(
        subject.variant().clone().into(),
        Recheck::Never,
        &Cancel::new(),
    )?;
    let finding = triage
        .finding
        .clone()
        .context("this kernel does not fail")?;
    Ok((triage, finding))
}

/// What a person's script would do with the tools' output: look for the pass, or for the message.
pub fn grep(finding: &Finding) -> String {
    let failure = &finding.symptom;
    let pattern = match (&failure.pass, failure.outcome) {
        (Some(pass), Outcome::Crash) => format!("Running pass .{}", pass.title),
        _ => {
            let cause = finding
                .signature
                .split_once(": ")
                .map_or("", |(_, cause)| cause);
            let words =
                cause.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            words
                .filter(|word| word.len() > 1)
                .collect::<Vec<_>>()
                .join(".*")
        }
    };
    format!("2>&1 | grep -q {}", shell_words(&[pattern]))
}

pub fn triage(subject: &Subject) -> Result<()> {
    let stock = Recipe::stock_command(&failing(subject)?.0.trace);
    subject.report(
        "triage",
        time(&subject.phiscope("triage"))?.0,
        "failing compile",
        time(&stock)?.0,
        "",
    );
    Ok(())
}

pub fn bisect(subject: &Subject) -> Result<()> {
    let (triage, finding) = failing(subject)?;
    let recipe = Recipe::whole(&triage.trace).context("no pass runs")?;
    drop(triage);
    let file = subject.path("input");
    std::fs::write(&file, &recipe.code().bytes[..])?;
    let limited = |limit: i64| {
        let mut recipe = recipe.clone();
        recipe.compiles[0]
            .args
            .push(format!("-opt-bisect-limit={limit}"));
        format!("({})", recipe.command_line(&file))
    };
    let (mut theirs, counted) = once(&format!("{} 2>&1 | grep -c '^BISECT'", limited(-1)))?;
    let (mut low, mut high, mut compiles) = (
        0,
        String::from_utf8_lossy(&counted.stdout)
            .trim()
            .parse::<i64>()?,
        1,
    );
    while low < high {
        let middle = low.midpoint(high);
        let (seconds, output) = once(&format!(
            "{} {}",
            limited(middle),
            grep(&finding).replace("grep -q", "grep -c")
        ))?;
        if output.status.success() {
            high = middle
        } else {
            low = middle + 1
        }
        (theirs, compiles) = (theirs + seconds, compiles + 1);
    }
    let (ours, output) = time(&subject.phiscope("bisect --json"))?;
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let more = format!(
        "{compiles} compiles end at limit {low}; phiscope's is {}, with {} needed passes",
        answer["limit"],
        answer["needed"].as_array().map_or(0, Vec::len)
    );
    subject.report("bisect", ours, "script", theirs, &more);
    // `head` ends when the step is printed, and the shell does not wait for a process substitution.
    let until_step = format!(
        "head -n 4 <(exec {} 2>/dev/null); kill $!",
        subject.phiscope("bisect")
    );
    let (seconds, _) = time(&shell_words(&["bash".into(), "-c".into(), until_step]))?;
    subject.report(
        "bisect, until the step is printed",
        seconds,
        "script",
        theirs,
        "",
    );
    Ok(())
}

pub fn reduce(subject: &Subject) -> Result<()> {
    let (triage, finding) = failing(subject)?;
    let recipe = Recipe::failing(&triage.trace, &finding.symptom).context("the front end fails")?;
    drop(triage);
    let [input, script, ours_out, their_out] =
        ["input.bc", "test.sh", "ours.ll", "theirs.bc"].map(|name| subject.path(name));
    std::fs::write(&input, &recipe.code().bytes[..])?;
    phiscope::output::write_script(
        script.as_ref(),
        &format!(
            "#!/bin/sh\n{} {}\n",
            recipe.command_line("FILE").replace("FILE", "\"$1\""),
            grep(&finding)
        ),
    )?;
    let (toolchain, compile) = (&recipe.toolchain, &recipe.compiles[0]);
    let mut options = vec![
        format!("--llvm={}", toolchain.home.display()),
        format!("--cpu={}", compile.target.cpu),
        format!("-{}", compile.level),
    ];
    options.extend(recipe.passes().map(|passes| format!("--passes={passes}")));
    options.extend(compile.args.iter().map(|arg| format!("--llvm-arg={arg}")));
    let (ours, output) = time(&format!(
        "{BINARY} reduce {input} -o {ours_out} {}",
        shell_words(&options)
    ))?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let size = |file: &str| {
        anyhow::Ok(
            Listing::parse(toolchain.print(&Code::ir(file, std::fs::read(file)?), &Cancel::new())?)
                .instructions
                .len(),
        )
    };
    if std::env::var_os("PHISCOPE_BENCH_ALONE").is_some() {
        subject.report(
            "reduce",
            ours,
            "failing compile",
            time(&format!("{script} {input}"))?.0,
            &format!("{} to {} instructions", size(&input)?, size(&ours_out)?),
        );
        return Ok(());
    }
    let cores = std::thread::available_parallelism()?;
    let (theirs, output) = once(&format!(
        "{} -j {cores} --test {script} {input} -o {their_out}",
        toolchain.program("llvm-reduce")?.display()
    ))?;
    ensure!(
        output.status.success(),
        "llvm-reduce: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let more = format!(
        "{} instructions to {}; llvm-reduce to {}",
        size(&input)?,
        size(&ours_out)?,
        size(&their_out)?
    );
    subject.report(
        "reduce",
        ours,
        &format!("llvm-reduce -j {cores}"),
        theirs,
        &more,
    );
    Ok(())
}
