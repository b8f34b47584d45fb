//! Counts of what differs in some rows.

use strum::EnumCount;

use super::{Change, Class, Classes, Row};

/// Instructions are counted if they differ in a class that is shown; lines are counted by class
/// whether shown or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub added: usize,
    pub removed: usize,
    pub changed: usize,
    pub moved: usize,
    lines: [usize; Class::COUNT],
}

impl Tally {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>, shown: Classes) -> Self {
        let mut tally = Self::default();
        for row in rows {
            let count = match row.change {
                // A move has two rows.
                Change::Same | Change::MovedTo(_) => continue,
                Change::Added => &mut tally.added,
                Change::Removed => &mut tally.removed,
                Change::Changed => &mut tally.changed,
                Change::MovedFrom(_) => &mut tally.moved,
            };
            *count += usize::from(row.is_instruction && row.differs(shown));
            for class in row.classes.iter() {
                tally.lines[class as usize] += 1;
            }
        }
        tally
    }

    /// How many lines differ in this class.
    pub fn lines(&self, class: Class) -> usize {
        self.lines[class as usize]
    }

    pub fn instructions(&self) -> usize {
        self.added + self.removed + self.changed + self.moved
    }
}
