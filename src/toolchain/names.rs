//! Command-line names for passes, which LLVM logs by their titles.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use crate::llvm::protocol::Begun;
use crate::step::Pass;

/// Title, name and the first version for which the row holds; `scripts/pass-names.sh` writes it.
fn rows() -> impl Iterator<Item = (&'static str, &'static str, u32)> {
    include_str!("pass-names.tsv").lines().filter_map(|row| {
        let mut cells = row.split('\t');
        Some((cells.next()?, cells.next()?, cells.next()?.parse().ok()?))
    })
}

/// The middle end's passes that this version has, or had.
pub fn known_passes(major: u32) -> impl Iterator<Item = &'static str> {
    let levels = [
        "default<O0>",
        "default<O1>",
        "default<O2>",
        "default<O3>",
        "default<Os>",
        "default<Oz>",
    ];
    rows()
        .filter(move |&(.., since)| since <= major.max(14))
        .map(|(_, name, _)| name)
        .chain(levels)
}

/// The pass that an error of `opt` is about.
pub(super) fn unknown_pass(error: &str) -> Option<&str> {
    static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"unknown (?:\w+ )?pass (?:name )?'([^']+)'|Unknown command line argument '-([^']+)'",
        )
        .unwrap()
    });
    UNKNOWN
        .captures(error)
        .and_then(|found| found.get(1).or(found.get(2)))
        .map(|name| name.as_str())
}

/// The name of a middle-end pass with this title.
pub(super) fn middle_end(title: &str, major: u32) -> Option<&'static str> {
    static TABLE: LazyLock<FxHashMap<&str, Vec<(u32, &str)>>> = LazyLock::new(|| {
        let mut table: FxHashMap<_, Vec<_>> = FxHashMap::default();
        rows().for_each(|(title, name, since)| table.entry(title).or_default().push((since, name)));
        table
    });
    let names = TABLE.get(title)?;
    names
        .iter()
        .filter(|(since, _)| *since <= major)
        .max()
        .or(names.first())
        .map(|&(_, name)| name)
}

/// `selected`: the step's function already has MIR.
pub(super) fn pass(begun: &Begun, major: u32, architecture: &str, selected: bool) -> Pass {
    let title = &begun.title;
    let name = match begun.legacy {
        true => unregistered(title, architecture, selected).or_else(|| begun.name.clone()),
        false => middle_end(title, major).map(str::to_owned),
    };
    let name = name.unwrap_or_else(|| title.clone());
    let looks_only = name.starts_with("require<")
        || name.starts_with("invalidate<")
        || name == "machineverifier";
    Pass {
        analysis: begun.analysis || looks_only,
        name,
        title: title.clone(),
    }
}

/// A pass of a log, whose LLVM is not known.
pub fn logged_pass(title: &str, name: Option<&str>, legacy: bool) -> Pass {
    let begun = Begun {
        title: title.into(),
        name: name.map(str::to_owned),
        legacy,
        analysis: false,
        function: None,
        scope: crate::step::Scope::Module,
    };
    pass(&begun, u32::MAX, "", false)
}

/// Older LLVMs do not register the printer, and give all selectors one name or none; these are the names that later ones gave them.
fn unregistered(title: &str, architecture: &str, selected: bool) -> Option<String> {
    let backend = || {
        title
            .split(' ')
            .next()
            .unwrap_or_default()
            .replace('-', "")
            .to_lowercase()
    };
    if title.ends_with("Assembly Printer") {
        Some(format!("{}-asm-printer", backend()))
    } else if title.contains("DAG->DAG") {
        Some(format!("{}-isel", backend()))
    } else {
        // R600's selector has no title either. No pass before it lacks one.
        (architecture == "r600" && title.starts_with("Unnamed pass") && !selected)
            .then(|| "amdgpu-isel".to_owned())
    }
}

/// Whether a pass turns IR into MIR.
pub(super) fn selects(pass: &Pass) -> bool {
    pass.name.ends_with("-isel") && !pass.name.starts_with("finalize")
        || pass.name.replace('-', "") == "irtranslator"
}
