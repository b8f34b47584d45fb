//! The inputs that a report may hold, each with the stock command that fails on it.

use anyhow::Result;

use crate::failure::Outcome;
use crate::frontend::{self, Action, Preprocess};
use crate::llvm::protocol::Code;
use crate::oracle::{Recipe, Symptom, Verdict};
use crate::step::Stage;
use crate::trace::{Point, Trace};
use crate::triage::Finding;
use crate::variant::Variant;
use crate::worker::Cancel;

pub(super) struct Case {
    pub name: &'static str,
    pub content: Vec<u8>,
    pub command: Vec<String>,
}

impl Case {
    /// `llc` for `/usr/bin/llc-19`.
    pub fn tool(&self) -> &str {
        self.command[0]
            .rsplit('/')
            .next()
            .and_then(|name| name.split('-').next())
            .unwrap_or_default()
    }
}

/// The smallest first.
pub(super) fn cases(trace: &Trace, finding: &Finding, cancel: &Cancel) -> Result<Vec<Case>> {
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
            // The recipe of a failure has only the compile that fails.
            command: recipe.commands(name).remove(0),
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
        command,
    })
}
