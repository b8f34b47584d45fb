//! Runs a matrix behind the view, and finds the variant of a cell again.
//!
//! Only rows are kept: a cell's trace is dropped as soon as it has ended. The table is laid out here
//! too, no more than a fifth of the time, so the thread that draws does the same work for any size.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::input::{Input, Kind};
use crate::toolchain::Toolchain;
use crate::triage::Row;
use crate::triage::matrix::{self, Cell, Matrix};
use crate::tui::opening::Sweep;
use crate::tui::widgets::pager::Lines;
use crate::variant::Variant;
use crate::worker::Cancel;

const PACE: Duration = Duration::from_millis(100);
/// Settings stand in a column after names up to this long.
const ALIGNED: usize = 24;

/// Of a cell that was compiled here: its place among the choices, and what it ended up compiled with.
pub type Origin = Option<(usize, Arc<Toolchain>)>;

pub struct Table {
    pub matrix: Matrix,
    /// For each row.
    pub origins: Vec<Origin>,
    pub groups: Vec<Option<usize>>,
    /// Each line's label, without the folders that all have.
    pub labels: Vec<String>,
    /// What could not be compiled at all, each reason once.
    pub errors: Vec<String>,
    /// How many of the files have had their turn, in fractions.
    pub done: f64,
}

/// Some of a table's lines.
pub struct Listed<'a>(pub &'a Table, pub &'a [usize]);

impl Lines for Listed<'_> {
    fn count(&self) -> usize {
        self.1.len()
    }

    fn line(&self, index: usize) -> &str {
        self.1.get(index).map_or("", |&line| &self.0.labels[line])
    }
}

/// The folders that all the files lie in.
fn shared_folder<'a>(mut files: impl Iterator<Item = &'a Path>) -> &'a Path {
    let first = files.next().and_then(Path::parent);
    let shared = files.fold(first, |shared, file| {
        shared?.ancestors().find(|folder| file.starts_with(folder))
    });
    shared.unwrap_or(Path::new(""))
}

impl Table {
    fn new(cells: Vec<(Row, Origin)>, sweep: &Sweep, done: f64) -> Table {
        let (rows, origins): (Vec<Row>, _) = cells.into_iter().unzip();
        let matrix = Matrix::new(rows);
        let mut groups = vec![None; matrix.rows.len()];
        for (number, group) in matrix.groups.iter().enumerate() {
            (group.members.iter()).for_each(|&member| groups[member] = Some(number));
        }
        let compiled = matrix.rows.iter().zip(&origins as &Vec<Origin>);
        let saved = compiled.filter(|(row, origin)| origin.is_none() && row.outcome.is_some());
        let kernels = sweep.files.iter().map(AsRef::as_ref);
        let folder = shared_folder(kernels.chain(saved.map(|(row, _)| Path::new(&row.file))));
        let folder = format!("{}/", folder.display());
        let parts = matrix.lines.iter().map(|(label, cells)| {
            let row = cells.iter().flatten().next();
            let (file, setting) = label.split_at(row.map_or(0, |&row| matrix.rows[row].file.len()));
            (file.strip_prefix(&folder).unwrap_or(file), setting)
        });
        let longest = parts.clone().map(|(file, _)| file.chars().count()).max();
        let width = longest.unwrap_or(0).min(ALIGNED);
        let labels = parts.map(|(file, setting)| format!("{file:width$}{setting}"));
        let mut errors: Vec<_> = (matrix.rows.iter())
            .filter_map(|row| row.more.error.clone())
            .collect();
        errors.sort();
        errors.dedup();
        Table {
            labels: labels.collect(),
            matrix,
            origins,
            groups,
            errors,
            done,
        }
    }
}

/// Gives the table as it grows.
pub fn run(sweep: &Sweep, cancel: &Cancel, give: &dyn Fn(Result<Table>)) -> Result<()> {
    let saved = sweep.saved.iter().enumerate();
    let saved = saved.map(|(at, row)| ((None, at), (row.clone(), None)));
    let cells = Mutex::new(BTreeMap::from_iter(saved));
    let lock = || cells.lock().expect("no holder panics");
    let expected = sweep.files.len() * sweep.options.choices(Kind::Ir)?.len();
    // In the global pool, a long sweep would starve the jobs of the cell that is open.
    let threads = rayon::current_num_threads();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()?;
    let keep = |Cell { order, row, triage }| {
        let origin = triage.map(|done| (order.1, done.trace.variant().toolchain.clone()));
        lock().insert((Some(order.0), order.1), (row, origin));
        Ok(())
    };
    thread::scope(|scope| {
        let compiles = || matrix::sweep(&sweep.files, &sweep.options, cancel, &keep);
        let compiles = scope.spawn(move || pool.install(compiles));
        let mut shown = 0;
        loop {
            let (ended, started) = (compiles.is_finished(), Instant::now());
            if lock().len() > shown {
                let all: Vec<_> = lock().values().cloned().collect();
                shown = all.len();
                let done = (shown - sweep.saved.len()) as f64 / expected.max(1) as f64;
                give(Ok(Table::new(all, sweep, done.min(1.0))));
            }
            if ended {
                return compiles.join().expect("a panic ends the workbench");
            }
            if !compiles.is_finished() {
                thread::sleep(PACE.max(started.elapsed() * 4));
            }
        }
    })
}

/// The variant of a cell, and the others of its file that can be built.
pub fn variants(sweep: &Sweep, row: &Row, origin: &Origin) -> Result<(usize, Vec<Variant>)> {
    let input = Arc::new(Input::read(Path::new(&row.file))?);
    let Some((own, toolchain)) = origin else {
        return Ok((0, vec![row.options(&sweep.options)?.variant(&input)?]));
    };
    let choices = sweep.options.choices(input.kind)?;
    let build = |choice| sweep.options.variant_of(&input, choice);
    let variant = Variant {
        toolchain: toolchain.clone(),
        ..build(choices.get(*own).context("the file has changed")?)?
    };
    let mut all: Vec<_> = choices[..*own].iter().flat_map(build).collect();
    let at = all.len();
    all.push(variant);
    all.extend(choices[own + 1..].iter().flat_map(build));
    Ok((at, all))
}
