//! Many files under many variants: running them side by side, and laying the results out.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::row::More;
use super::{Recheck, Row, Triage, triage};
use crate::input::{Input, Kind};
use crate::variant::{Choice, Options, Variant};
use crate::worker::Cancel;

/// One finished cell. `order` is its file's place in the list, then its variant's.
pub struct Cell {
    pub order: (usize, usize),
    pub row: Row,
    /// `None` for a saved row, and for one with an error.
    pub triage: Option<Triage>,
}

enum Work {
    Compile(Arc<Input>, Choice),
    Done(Box<Row>),
}

/// Triages every file under every variant, on all of rayon's threads. A file is read only when its
/// turn comes, so memory does not grow with the list. A file of saved rows gives those rows.
pub fn sweep(
    files: &[PathBuf],
    options: &Options,
    cancel: &Cancel,
    each: &(dyn Fn(Cell) -> Result<()> + Sync),
) -> Result<()> {
    let choices = options.choices(Kind::Ir)?;
    let work = files.iter().enumerate().flat_map(|(place, file)| {
        let failed = |error: String| {
            vec![Work::Done(
                Row {
                    file: file.display().to_string(),
                    more: More {
                        error: Some(error),
                        ..More::default()
                    },
                    ..Row::default()
                }
                .into(),
            )]
        };
        let items = match Input::read(file).map(Arc::new) {
            // A sweep in which one part had nothing to do leaves such a file.
            Err(_)
                if file.extension().is_some_and(|ending| ending == "jsonl")
                    && file.metadata().is_ok_and(|file| file.len() == 0) =>
            {
                Vec::new()
            }
            Err(error) => failed(format!("{error:#}")),
            Ok(input) => match Row::read_all(&input.text) {
                Some(Ok(rows)) => rows.into_iter().map(|row| Work::Done(row.into())).collect(),
                Some(Err(error)) => failed(Row::misread(&input, &error)),
                None => options
                    .choices(input.kind)
                    .unwrap_or_else(|_| choices.clone())
                    .into_iter()
                    .map(|choice| Work::Compile(input.clone(), choice))
                    .collect(),
            },
        };
        items
            .into_iter()
            .enumerate()
            .map(move |(variant, item)| ((place, variant), item))
    });
    let spare_cores = rayon::current_num_threads() >= 2 * files.len() * choices.len();
    let recheck = if spare_cores {
        Recheck::Alongside
    } else {
        Recheck::Afterwards
    };
    work.par_bridge().try_for_each(|(order, item)| {
        let (row, triage) = match item {
            Work::Done(row) => (*row, None),
            Work::Compile(input, choice) => {
                let variant = match input.kind {
                    Kind::PassLog => options.viewing().variant_of(&input, &choice),
                    _ => options.variant_of(&input, &choice),
                };
                let variant = variant.map(Arc::new);
                let row = variant.as_ref().map_or_else(
                    |_| unbuilt(&input, &choice),
                    |variant| Row::new(variant, None),
                );
                match variant.and_then(|variant: Arc<Variant>| triage(variant, recheck, cancel)) {
                    Ok(done) => (
                        Row::new(done.trace.variant(), done.finding.as_ref()),
                        Some(done),
                    ),
                    Err(error) => (
                        Row {
                            outcome: None,
                            more: More {
                                error: Some(format!("{error:#}")),
                                ..row.more
                            },
                            ..row
                        },
                        None,
                    ),
                }
            }
        };
        cancel.check()?;
        each(Cell { order, row, triage })
    })
}

/// The row of a choice that gave no variant.
fn unbuilt(input: &Input, choice: &Choice) -> Row {
    let more = More {
        toolchain: choice.toolchain.home.display().to_string(),
        level: choice.level.unwrap_or_default().to_string(),
        options: choice.options.clone().unwrap_or_default(),
        ..More::default()
    };
    Row {
        file: input.name(),
        llvm: choice.toolchain.major,
        cpu: choice.cpu_name().unwrap_or_default().into(),
        more,
        ..Row::default()
    }
}

/// Failures that share a signature.
pub struct Group {
    /// Places in [`Matrix::rows`].
    pub members: Vec<usize>,
    /// What the matrix shows of where it fails and where not, such as "first fixed in 16".
    pub pattern: Vec<String>,
}

/// A line for each file and setting, a column for each LLVM.
pub struct Matrix {
    pub rows: Vec<Row>,
    pub columns: Vec<String>,
    /// A label, and for each column a place in `rows`.
    pub lines: Vec<(String, Vec<Option<usize>>)>,
    /// The worst first.
    pub groups: Vec<Group>,
}

/// The ways in which rows differ, other than by file and by LLVM.
const SETTINGS: [fn(&Row) -> String; 3] = [
    |row| row.cpu.clone(),
    |row| format!("-{}", row.more.level),
    |row| row.more.options.clone(),
];

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut seen, item| {
        seen.extend((!seen.contains(&item)).then_some(item));
        seen
    })
}

impl Matrix {
    pub fn new(rows: Vec<Row>) -> Self {
        let compiled = || rows.iter().filter(|row| row.llvm > 0);
        let mut llvms = distinct(compiled().map(|row| (row.llvm, &row.more.toolchain)));
        llvms.sort_by_key(|(major, _)| *major);
        // One version may lie in different places on the machines of one sweep; two builds of it meet on one line.
        let setting = |row: &Row| (row.file.clone(), SETTINGS.map(|setting| setting(row)));
        let builds: BTreeSet<_> = compiled()
            .map(|row| (row.llvm, setting(row), &row.more.toolchain))
            .collect();
        let has_rivals = |major: u32| {
            builds
                .iter()
                .zip(builds.iter().skip(1))
                .any(|(a, b)| a.0 == major && (a.0, &a.1) == (b.0, &b.1))
        };
        let rivals: Vec<u32> = llvms
            .iter()
            .map(|(major, _)| *major)
            .filter(|&major| has_rivals(major))
            .collect();
        let column = |major: u32, home: &str| {
            if rivals.contains(&major) {
                format!("{major} {home}")
            } else {
                major.to_string()
            }
        };
        let columns = distinct(llvms.iter().map(|(major, home)| column(*major, home)));

        let varying: Vec<_> = SETTINGS
            .iter()
            .filter(|setting| {
                compiled().any(|row| Some(setting(row)) != compiled().next().map(setting))
            })
            .collect();
        let mut lines: Vec<(String, Vec<Option<usize>>)> = Vec::new();
        let mut places = rustc_hash::FxHashMap::default();
        for (place, row) in rows.iter().enumerate().filter(|(_, row)| row.llvm > 0) {
            let label = varying.iter().fold(row.file.clone(), |label, setting| {
                format!("{label}  {}", setting(row))
            });
            let line = *places.entry(label.clone()).or_insert_with(|| {
                lines.push((label, vec![None; columns.len()]));
                lines.len() - 1
            });
            let own = column(row.llvm, &row.more.toolchain);
            lines[line].1[columns
                .iter()
                .position(|column| *column == own)
                .expect("made from the rows")] = Some(place);
        }

        let mut groups: Vec<Group> = Vec::new();
        for signature in distinct(rows.iter().filter_map(|row| row.signature.as_ref())) {
            let members: Vec<usize> = (0..rows.len())
                .filter(|&place| rows[place].signature.as_ref() == Some(signature))
                .collect();
            groups.push(Group {
                pattern: pattern(&rows, &members),
                members,
            });
        }
        groups.sort_by_key(|group| {
            std::cmp::Reverse((rows[group.members[0]].outcome, group.members.len()))
        });
        Self {
            rows,
            columns,
            lines,
            groups,
        }
    }

    /// The place of a row's group.
    pub fn group_of(&self, row: &Row) -> Option<usize> {
        self.groups
            .iter()
            .position(|group| self.rows[group.members[0]].signature == row.signature)
    }
}

/// Where a failure shows, and where the same files compile when only that one thing is changed.
fn pattern(rows: &[Row], members: &[usize]) -> Vec<String> {
    let llvm: fn(&Row) -> String = |row| row.llvm.to_string();
    let axes = [llvm, SETTINGS[0], SETTINGS[1], SETTINGS[2]];
    let files: BTreeSet<_> = members.iter().map(|&member| &rows[member].file).collect();
    let same_files: Vec<_> = rows
        .iter()
        .filter(|row| files.contains(&row.file))
        .collect();
    let mut sentences = Vec::new();
    for (place, (axis, word)) in axes.iter().zip(["on LLVM", "on", "at", "with"]).enumerate() {
        let others = |row: &Row| {
            (
                row.file.clone(),
                axes.iter()
                    .enumerate()
                    .filter(|(other, _)| *other != place)
                    .map(|(_, axis)| axis(row))
                    .collect::<Vec<_>>(),
            )
        };
        let failing_settings: BTreeSet<_> = members
            .iter()
            .map(|&member| others(&rows[member]))
            .collect();
        let mut failing = distinct(members.iter().map(|&member| axis(&rows[member])));
        let working = same_files.iter().copied().filter(|row| {
            row.outcome.is_some()
                && !row.failed()
                && !failing.contains(&axis(row))
                && failing_settings.contains(&others(row))
        });
        let mut working = distinct(working.map(axis));
        if working.is_empty() {
            continue;
        }
        let mut history = String::new();
        if place == 0 {
            let major = |version: &String| version.parse::<u32>().unwrap_or(0);
            failing.sort_by_key(major);
            working.sort_by_key(major);
            let (first, last) = (major(&failing[0]), major(&failing[failing.len() - 1]));
            history.extend(
                working
                    .iter()
                    .any(|version| major(version) < first)
                    .then(|| format!("; first broken in {first}")),
            );
            history.extend(
                working
                    .iter()
                    .find(|version| major(version) > last)
                    .map(|version| format!("; first fixed in {version}")),
            );
        }
        sentences.push(format!(
            "fails {word} {}, works {word} {}{history}",
            failing.join(", "),
            working.join(", ")
        ));
    }
    sentences
}
