//! A folder that shows a failure without phiscope: the input, a script, a lit test and a report.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Finding, Triage, involved};
use crate::failure::Outcome;
use crate::frontend::{self, Action, Preprocess};
use crate::llvm::protocol::Code;
use crate::oracle::{Recipe, Symptom, Verdict, shell_words};
use crate::output;
use crate::printable::printable;
use crate::step::Stage;
use crate::trace::{Point, Trace};
use crate::variant::Variant;
use crate::worker::{Cancel, Exit, Limits, Program};

/// The most lines of code that go into the Markdown.
const QUOTED_LINES: usize = 120;

pub struct Written {
    pub files: Vec<PathBuf>,
    /// Why `repro.sh` is not known to show the failure, if it is not.
    pub doubt: Option<String>,
}

impl Written {
    pub fn sentence(&self, folder: &Path) -> String {
        let names = self.files.iter().filter_map(|file| file.file_name());
        let names: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
        let proof = (self.doubt.as_deref()).unwrap_or("repro.sh was run, and shows the failure");
        format!(
            "wrote {} in {}; {proof}",
            names.join(", "),
            folder.display()
        )
    }
}

/// An input, and the stock commands that fail on it.
struct Case {
    name: &'static str,
    content: Vec<u8>,
    commands: Vec<Vec<String>>,
}

pub fn write(triage: &Triage, folder: &Path, cancel: &Cancel) -> Result<Written> {
    write_for(
        &triage.trace,
        triage
            .finding
            .as_ref()
            .context("there is no failure to report")?,
        folder,
        cancel,
    )
}

pub fn write_for(
    trace: &Trace,
    finding: &Finding,
    folder: &Path,
    cancel: &Cancel,
) -> Result<Written> {
    let variant = trace.variant();
    let limits = Recipe::whole(trace).map_or(variant.limits(0), |recipe| recipe.limits);
    let mut proven = None;
    let mut doubt = None;
    // Each is tried in a folder of its own, so that the user's gets only the one that is kept.
    for case in cases(trace, finding, cancel)? {
        doubt = prove(&case, finding, limits, cancel)?;
        proven = Some(case);
        if doubt.is_none() {
            break;
        }
    }
    let case = proven.context("there is no input to report")?;
    let markdown = markdown(trace, finding, &case, cancel);
    let text = std::str::from_utf8(&case.content)
        .ok()
        .filter(|_| !case.name.ends_with(".bc"));
    let test = text.map(|text| {
        (
            case.name.replace("repro", "test"),
            lit_test(&case, text, finding),
        )
    });

    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let mut files = vec![
        (folder.join(case.name), case.content.clone()),
        (folder.join("report.md"), markdown.into_bytes()),
    ];
    files.extend(test.map(|(name, text)| (folder.join(name), text.into_bytes())));
    let script_path = folder.join("repro.sh");
    files
        .iter()
        .map(|(path, _)| path)
        .chain([&script_path])
        .try_for_each(|path| output::check(path, &variant.input.path))?;
    files
        .iter()
        .try_for_each(|(path, content)| output::write(path, content))?;
    output::write_script(&script_path, &script(&case, finding, limits))?;
    Ok(Written {
        files: files
            .into_iter()
            .map(|(path, _)| path)
            .chain([script_path])
            .collect(),
        doubt,
    })
}

/// The smallest first.
fn cases(trace: &Trace, finding: &Finding, cancel: &Cancel) -> Result<Vec<Case>> {
    anyhow::ensure!(
        !trace.variant().is_recorded(),
        "a pass log cannot be compiled again, so no report can be made of it"
    );
    let Some(whole) = Recipe::failing(trace, &finding.symptom) else {
        return source_case(trace.variant(), cancel).map(|case| vec![case]);
    };
    let oracle = Symptom::new(&finding.symptom, &[]);
    let mut smallest = whole.clone();
    if finding.symptom.outcome == Outcome::Hang {
        smallest.limits.time = smallest.limits.time.min(std::time::Duration::from_secs(3));
    }
    if let Some((step, pass)) = finding
        .failure
        .step
        .zip(finding.failure.pass.as_ref())
        .filter(|_| finding.failure.stage == Stage::Opt)
        && let Ok(code) = trace.code(Point::Before(step), cancel)
    {
        let alone = smallest.with_code(code).with_passes(&pass.name);
        if alone.verdict(&oracle, cancel)? == Verdict::Same {
            smallest = alone;
        }
    }
    if let Some(function) = finding
        .failure
        .function
        .as_deref()
        .filter(|_| !whole.code().mir)
    {
        smallest = smallest
            .focused(function, &oracle, cancel)?
            .unwrap_or(smallest);
    }
    let mut cases = Vec::new();
    for recipe in [smallest, whole] {
        let code: &Code = recipe.code();
        let case = |name, content| Case {
            name,
            content,
            commands: recipe.commands(name),
        };
        if !code.is_bitcode() {
            cases.push(case(
                if code.mir { "repro.mir" } else { "repro.ll" },
                code.bytes.to_vec(),
            ));
            continue;
        }
        // Text loses the order of uses, on which a failure may hang.
        cases.extend(
            recipe
                .toolchain
                .print(code, cancel)
                .ok()
                .map(|text| case("repro.ll", text.into_bytes())),
        );
        cases.push(case("repro.bc", code.bytes.to_vec()));
    }
    Ok(cases)
}

/// With its includes pasted in, if it can be preprocessed.
fn source_case(variant: &Variant, cancel: &Cancel) -> Result<Case> {
    let has_includes = variant.input.text.contains("include");
    let whole = has_includes
        .then(|| frontend::preprocess(variant, Preprocess::default(), cancel).ok())
        .flatten();
    let arguments = frontend::arguments(variant, Action::Linked)
        .into_iter()
        .chain(["repro.cl", "-o", "/dev/null"].map(str::to_owned));
    let command = std::iter::once(variant.toolchain.typed_name("clang"))
        .chain(arguments)
        .collect();
    Ok(Case {
        name: "repro.cl",
        content: whole
            .unwrap_or_else(|| variant.input.text.to_string())
            .into_bytes(),
        commands: vec![command],
    })
}

/// `llc` for `/usr/bin/llc-19`.
fn tool_of(command: &[String]) -> &str {
    command[0]
        .rsplit('/')
        .next()
        .and_then(|name| name.split('-').next())
        .unwrap_or_default()
}

fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

fn script(case: &Case, finding: &Finding, limits: Limits) -> String {
    let command = &case.commands[0];
    let variable = tool_of(command).to_uppercase();
    let limit = match finding.symptom.outcome {
        Outcome::Hang => format!(
            "# It would never end, so it gets this many seconds of processor time.\nulimit -t {}\n",
            limits.time.as_secs().clamp(2, 10)
        ),
        Outcome::OutOfMemory => limits
            .memory
            .map(|bytes| format!("ulimit -d {}\n", bytes >> 10))
            .unwrap_or_default(),
        _ => String::new(),
    };
    format!(
        "#!/bin/sh\n# {}\n# It fails while the bug is there. Set {variable} to try another build.\ncd \"$(dirname \"$0\")\" || exit 2\n\
         [ -n \"${{{variable}:-}}\" ] || {variable}={}\n{limit}\"${variable}\" {}\n",
        one_line(&finding.failure.to_string()),
        shell_words(&command[..1]),
        shell_words(&command[1..]),
    )
}

/// Runs the script; `None` if it shows the failure, else what it does instead.
fn prove(
    case: &Case,
    finding: &Finding,
    limits: Limits,
    cancel: &Cancel,
) -> Result<Option<String>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    output::write(&folder.path().join(case.name), case.content.as_ref())?;
    output::write_script(
        &folder.path().join("repro.sh"),
        &script(case, finding, limits),
    )?;
    let mut program = Program::new(["sh".into(), folder.path().join("repro.sh")]);
    program.environment = vec![
        ("LLVM_DISABLE_SYMBOLIZATION".into(), "1".into()),
        (tool_of(&case.commands[0]).to_uppercase(), String::new()),
    ];
    let (ended, log) = program.run(
        Limits {
            time: limits.time * 2 + Limits::QUERY.time,
            memory: None,
        },
        cancel,
    )?;
    let symptom = &finding.symptom;
    // Addresses and names in the message differ from run to run; its longest plain stretch does not.
    let words = symptom
        .message
        .split(|letter: char| !letter.is_ascii_alphabetic() && letter != ' ')
        .max_by_key(|part| part.len())
        .unwrap_or_default();
    let shows = match (symptom.outcome, ended.exit) {
        (_, Exit::Code(0)) => false,
        (Outcome::Hang, exit) => matches!(exit, Exit::Code(137 | 152) | Exit::Signal(_)),
        (Outcome::Crash, exit) => {
            log.contains("Stack dump") || matches!(exit, Exit::Code(129..) | Exit::Signal(_))
        }
        (Outcome::OutOfMemory, _) => log.contains("out of memory") || log.contains("bad_alloc"),
        _ => log.contains(words.trim()),
    };
    let said = log
        .lines()
        .next()
        .map(|line| format!(": {line}"))
        .unwrap_or_default();
    Ok((!shows).then(|| {
        format!(
            "repro.sh does not show the failure; it ended with {:?}{said}",
            ended.exit
        )
    }))
}

/// `END.` stops lit, so that no line of a stranger's input is taken for a command.
fn lit_test(case: &Case, text: &str, finding: &Finding) -> String {
    let comment = match case.name {
        "repro.cl" => "//",
        "repro.mir" => "#",
        _ => ";",
    };
    let command = &case.commands[0];
    let program = if tool_of(command) == "clang" {
        "%clang"
    } else {
        tool_of(command)
    };
    let word = |word: &String| {
        if word == case.name {
            "%s".into()
        } else {
            one_line(&shell_words(std::slice::from_ref(word))).replace('%', "%%")
        }
    };
    let arguments: Vec<String> = command[1..].iter().map(word).collect();
    let what = one_line(&finding.signature);
    format!(
        "{comment} RUN: {program} {}\n{comment} END.\n{comment} This must compile. It gave: {what}\n\n{text}",
        arguments.join(" ")
    )
}

/// In a fence that the text cannot close.
fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(
        text.split(|letter| letter != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            .max(2)
            + 1,
    );
    format!(
        "{fence}{language}\n{}\n{fence}\n",
        printable(text.trim_end())
    )
}

/// Text that Markdown shows as it is.
fn code_span(text: &str) -> String {
    format!("`{}`", one_line(text).replace('`', "'"))
}

fn markdown(trace: &Trace, finding: &Finding, case: &Case, cancel: &Cancel) -> String {
    let (variant, failure) = (trace.variant(), &finding.failure);
    let area = match variant.target.architecture() {
        _ if failure.stage <= Stage::Ir => "clang".to_owned(),
        "amdgcn" | "r600" => "AMDGPU".to_owned(),
        other => other.to_uppercase(),
    };
    let mut text = format!("# [{area}] {}\n\n", code_span(&finding.signature));
    let pass = failure
        .pass
        .as_ref()
        .map(|pass| format!("{} ({})", code_span(&pass.name), code_span(&pass.title)));
    let facts = [
        ("Version", Some(variant.toolchain.to_string())),
        (
            "Target",
            Some(code_span(
                format!("{} {}", variant.target.triple, variant.target.cpu).trim_end(),
            )),
        ),
        ("Pass", pass),
        ("Function", failure.function.as_deref().map(code_span)),
        ("Instruction", finding.instruction.as_deref().map(code_span)),
    ];
    text.extend(
        facts
            .iter()
            .filter_map(|(name, fact)| Some(format!("- {name}: {}\n", fact.as_ref()?))),
    );
    text += &format!(
        "\n## To reproduce\n\n{}\n",
        fenced("sh", &shell_words(&case.commands[0]))
    );
    match std::str::from_utf8(&case.content)
        .ok()
        .filter(|code| code.lines().count() <= QUOTED_LINES)
    {
        Some(code) => {
            text += &format!(
                "`{}`:\n\n{}",
                case.name,
                fenced(if case.name == "repro.cl" { "c" } else { "llvm" }, code)
            )
        }
        None => text += &format!("`{}` is attached.\n", case.name),
    }
    let said: Vec<&str> = failure.detail.lines().take(40).collect();
    text += &format!(
        "\n## What happens\n\n{}",
        fenced(
            "",
            &if said.is_empty() {
                failure.message.clone()
            } else {
                said.join("\n")
            }
        )
    );
    let shapes = involved(trace, finding, cancel)
        .map(|involved| involved.sentences())
        .unwrap_or_default();
    if !finding.remarks.is_empty() || !shapes.is_empty() {
        text += &format!(
            "\n{}",
            fenced("", &[&finding.remarks[..], &shapes].concat().join("\n"))
        );
    }
    if !finding.symptom.stack.is_empty() {
        let frames: Vec<String> = finding
            .symptom
            .stack
            .iter()
            .take(30)
            .map(ToString::to_string)
            .collect();
        text += &format!(
            "\n<details><summary>Stack</summary>\n\n{}\n</details>\n",
            fenced("", &frames.join("\n"))
        );
    }
    text
}
