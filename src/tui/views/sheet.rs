//! A diff laid out as lines of the screen: side by side or unified, with what is the same folded.

use std::ops::Range;
use std::sync::Arc;

use crate::diff::{Change, Classes, Diff, Row};
use crate::listing::Listing;
use crate::tui::widgets::pager::Lines;

/// Unchanged rows that stay round each change.
const CONTEXT: usize = 3;

/// Two listings and their rows.
#[derive(Default)]
pub struct Comparison {
    pub listings: [Arc<Listing>; 2],
    pub rows: Vec<Row>,
}

impl Comparison {
    /// Takes a while for large listings, so it belongs in a job.
    pub fn new(listings: [Arc<Listing>; 2]) -> Comparison {
        let sections = Diff::new(&listings[0], &listings[1]).sections;
        Comparison {
            rows: sections
                .into_iter()
                .flat_map(|section| section.rows)
                .collect(),
            listings,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// A row, and the side of it that the cursor reads: all that a unified line shows.
    Row(usize, usize),
    Fold(Range<usize>),
}

#[derive(Clone, PartialEq)]
pub struct Arrangement {
    pub side_by_side: bool,
    pub folded: bool,
    /// What counts as a change.
    pub classes: Classes,
    /// Folds that the user has opened.
    pub opened: Vec<Range<usize>>,
}

#[derive(Default)]
pub struct Sheet {
    pub comparison: Arc<Comparison>,
    pub entries: Vec<Entry>,
    /// The entries at which a run of changes starts.
    pub changes: Vec<usize>,
}

impl Entry {
    pub fn rows(&self) -> Range<usize> {
        match self {
            Entry::Row(row, _) => *row..row + 1,
            Entry::Fold(rows) => rows.clone(),
        }
    }
}

impl Sheet {
    pub fn new(comparison: Arc<Comparison>, arrangement: &Arrangement) -> Sheet {
        let rows = &comparison.rows;
        let differs: Vec<_> = rows
            .iter()
            .map(|row| row.differs(arrangement.classes))
            .collect();
        let mut shown = vec![!arrangement.folded; rows.len()];
        let near = (0..rows.len())
            .filter(|at| differs[*at])
            .map(|at| at.saturating_sub(CONTEXT)..at + CONTEXT + 1);
        for range in near.chain(arrangement.opened.iter().cloned()) {
            shown[range.start..range.end.min(rows.len())].fill(true);
        }
        let (mut entries, mut changes, mut start) = (Vec::new(), Vec::new(), 0);
        for run in shown.chunk_by(|a, b| a == b) {
            let range = start..start + run.len();
            start = range.end;
            if !run[0] && run.len() > 2 {
                entries.push(Entry::Fold(range));
                continue;
            }
            for at in range {
                if differs[at] && (at == 0 || !differs[at - 1]) {
                    changes.push(entries.len());
                }
                let [old, new] = rows[at].lines.map(|line| line.is_some());
                let old_too = old && differs[at] && !(new && arrangement.side_by_side);
                entries.extend(old_too.then_some(Entry::Row(at, 0)));
                entries.extend(new.then_some(Entry::Row(at, 1)));
            }
        }
        Sheet {
            comparison,
            entries,
            changes,
        }
    }

    /// The entry that shows a row, or the next one.
    pub fn entry_of_row(&self, row: usize) -> usize {
        let after = self
            .entries
            .partition_point(|entry| entry.rows().start <= row);
        after.saturating_sub(1)
    }

    /// The entry that shows a line of the second listing.
    pub fn entry_of_line(&self, line: usize) -> usize {
        let mut rows = self.comparison.rows.iter();
        self.entry_of_row(
            rows.position(|row| row.lines[1] == Some(line as u32))
                .unwrap_or(0),
        )
    }

    /// The line of the second listing that an entry shows, or else the nearest before it.
    pub fn line_of_entry(&self, entry: usize) -> Option<usize> {
        let up_to = &self.comparison.rows[..=self.entries.get(entry)?.rows().start];
        up_to
            .iter()
            .rev()
            .find_map(|row| row.lines[1])
            .map(|line| line as usize)
    }

    /// How many lines were added, removed, changed and moved, and the classes of all that.
    pub fn counts(&self, classes: Classes) -> ([usize; 4], Classes) {
        let (mut counts, mut seen) = ([0; 4], Classes::NONE);
        for row in &self.comparison.rows {
            seen |= row.classes;
            match row.change {
                _ if !row.differs(classes) => {}
                Change::Added => counts[0] += 1,
                Change::Removed => counts[1] += 1,
                Change::Changed => counts[2] += 1,
                Change::MovedFrom(_) => counts[3] += 1,
                Change::Same | Change::MovedTo(_) => {}
            }
        }
        (counts, seen)
    }
}

impl Lines for Sheet {
    fn count(&self) -> usize {
        self.entries.len()
    }

    fn line(&self, index: usize) -> &str {
        let Some(&Entry::Row(row, side)) = self.entries.get(index) else {
            return "";
        };
        let line = self.comparison.rows[row].lines[side];
        line.map_or("", |line| {
            self.comparison.listings[side].line(line as usize)
        })
    }
}
