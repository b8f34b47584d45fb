//! Counts of what differs in some rows.

use std::ops::AddAssign;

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

    /// The classes in which any line differs.
    pub fn classes(&self) -> Classes {
        let present = Classes::ALL.iter().filter(|&class| self.lines(class) > 0);
        present.fold(Classes::NONE, |all, class| all | class)
    }

    /// `+3 -1 ~12 ↕2`: the instructions added, removed, changed and moved.
    pub fn edits(&self) -> String {
        let counts = [
            ('+', self.added),
            ('-', self.removed),
            ('~', self.changed),
            ('↕', self.moved),
        ];
        let counts = counts.into_iter().filter(|&(_, count)| count > 0);
        Vec::from_iter(counts.map(|(sign, count)| format!("{sign}{count}"))).join(" ")
    }

    /// `code 12, flags 3`: the lines that differ in each of these classes.
    pub fn by_class(&self, classes: Classes) -> String {
        let present = self.classes().within(classes).iter();
        Vec::from_iter(present.map(|class| format!("{class} {}", self.lines(class)))).join(", ")
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.removed += other.removed;
        self.changed += other.changed;
        self.moved += other.moved;
        for (own, more) in self.lines.iter_mut().zip(other.lines) {
            *own += more;
        }
    }
}
