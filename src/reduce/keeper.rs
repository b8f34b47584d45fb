//! Keeps the best result on disk, and tells how the reduction is going.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::output;

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub doing: String,
    /// What the sizes count, in the plural.
    pub unit: &'static str,
    /// The input's size, then that of each better result, with when it was found.
    pub sizes: Vec<(Duration, u32)>,
    pub tests: u32,
    pub elapsed: Duration,
    /// The result that the output file holds.
    pub best: Arc<str>,
}

impl Status {
    pub fn first_size(&self) -> u32 {
        self.sizes.first().map_or(0, |(_, size)| *size)
    }

    pub fn size(&self) -> u32 {
        self.sizes.last().map_or(0, |(_, size)| *size)
    }

    pub fn tests_per_second(&self) -> f64 {
        f64::from(self.tests) / self.elapsed.as_secs_f64().max(1e-3)
    }

    /// The size at each of `columns` even times, from 0 to 1 on a logarithmic scale.
    pub fn heights(&self, columns: u32) -> Vec<f64> {
        let height = |column: u32| {
            let mut sizes = self.sizes.iter();
            let size = sizes.rfind(|(when, _)| *when <= self.elapsed * column / columns);
            let size = size.map_or(self.first_size(), |(_, size)| *size);
            (f64::from(size).ln_1p() / f64::from(self.first_size().max(1)).ln_1p()).min(1.0)
        };
        (1..=columns).map(height).collect()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} → {} {}, {} tests, {:.0} a second",
            self.first_size(),
            self.size(),
            self.unit,
            self.tests,
            self.tests_per_second()
        )
    }
}

type Dress<'a> = dyn Fn(&str) -> Result<String> + Sync + 'a;

pub struct Keeper<'a> {
    pub path: &'a Path,
    tell: &'a (dyn Fn(&Status) + Sync),
    /// Makes the file's text from a result, where that is more than the result itself.
    pub dress: Option<&'a Dress<'a>>,
    started: Instant,
    status: Mutex<Status>,
}

impl<'a> Keeper<'a> {
    pub fn new(path: &'a Path, tell: &'a (dyn Fn(&Status) + Sync)) -> Self {
        Self {
            path,
            tell,
            dress: None,
            started: Instant::now(),
            status: Mutex::default(),
        }
    }

    fn update(&self, change: impl FnOnce(&mut Status)) {
        let mut status = self.status.lock().expect("no holder panics");
        status.elapsed = self.started.elapsed();
        change(&mut status);
        (self.tell)(&status);
    }

    pub fn status(&self) -> Status {
        Status {
            elapsed: self.started.elapsed(),
            ..self.status.lock().expect("no holder panics").clone()
        }
    }

    pub fn doing(&self, what: impl ToString) {
        self.update(|status| status.doing = what.to_string());
    }

    pub fn tested(&self) {
        self.update(|status| status.tests += 1);
    }

    /// The input's size, or a better result's.
    pub fn measured(&self, size: u32, unit: &'static str) {
        self.update(|status| {
            status.unit = unit;
            status.sizes.push((status.elapsed, size));
        });
    }

    /// Puts a better result in place of the last.
    pub fn save(&self, text: &str) -> Result<()> {
        let dressed = self.dress.map(|dress| dress(text)).transpose()?;
        output::write(self.path, dressed.as_deref().unwrap_or(text).as_bytes())?;
        self.update(|status| status.best = text.into());
        Ok(())
    }
}
