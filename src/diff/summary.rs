//! For each function: how much of it changed, and what that did to its size and its resources.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Class, Classes, Diff, Section, Subject, Tally};
use crate::analysis::resources::{self, Resources};
use crate::listing::Listing;

#[derive(Clone, Debug)]
pub struct Entry {
    /// Its place among the diff's sections.
    pub section: usize,
    pub subject: Subject,
    pub names: [Option<String>; 2],
    /// Whether it differs in a class that is shown.
    pub differs: bool,
    pub tally: Tally,
    /// How many of its instructions differ in the class code.
    pub substance: usize,
    pub instructions: [Option<u64>; 2],
    pub blocks: [Option<u64>; 2],
    pub resources: [Option<Resources>; 2],
}

/// What each function of an assembly listing uses, by name.
pub type Usage = FxHashMap<String, Resources>;

pub fn usage(assembly: &Listing) -> Usage {
    let names = assembly
        .functions
        .iter()
        .map(|it| assembly.str(it.name).to_owned());
    names.zip(resources::of(assembly, None)).collect()
}

/// One entry for each section, in the diff's order.
pub fn entries(
    diff: &Diff,
    listings: [&Listing; 2],
    usage: [&Usage; 2],
    shown: Classes,
) -> Vec<Entry> {
    let entry = |(index, section): (usize, &Section)| {
        let functions = [0, 1].map(|side| section.functions[side].map(|id| &listings[side][id]));
        Entry {
            section: index,
            subject: section.subject,
            names: section.names.clone(),
            differs: section.differs(shown),
            tally: Tally::of(&section.rows, shown),
            substance: Tally::of(&section.rows, shown.within(Class::Code.into())).instructions(),
            instructions: functions.map(|it| Some(it?.instructions.len() as u64)),
            blocks: functions.map(|it| Some(it?.blocks.len() as u64)),
            resources: [0, 1].map(|side| usage[side].get(section.names[side].as_ref()?).cloned()),
        }
    };
    diff.sections.iter().enumerate().map(entry).collect()
}

/// The columns of [`Entry::figures`].
pub const FIGURES: [&str; 8] = [
    "instructions",
    "blocks",
    "VGPRs",
    "SGPRs",
    "spills",
    "scratch",
    "LDS",
    "occupancy",
];

impl Entry {
    /// Its name in B, or else in A.
    pub fn name(&self) -> &str {
        self.names
            .iter()
            .flatten()
            .next_back()
            .map_or("", String::as_str)
    }

    /// Its name, and what became of it.
    pub fn title(&self) -> String {
        let sigil = if self.subject == Subject::Variable {
            "@"
        } else {
            ""
        };
        match &self.names {
            [None, None] => "(outside functions)".into(),
            [Some(name), None] => format!("{sigil}{name} (removed)"),
            [None, Some(name)] => format!("{sigil}{name} (added)"),
            [Some(old), Some(name)] if old != name => format!("{sigil}{name} (was {old})"),
            _ => format!("{sigil}{}", self.name()),
        }
    }

    /// Each figure on both sides, where it is known.
    pub fn figures(&self) -> [[Option<u64>; 2]; FIGURES.len()] {
        let of = |figure: fn(&Resources) -> Option<u64>| {
            self.resources.each_ref().map(|it| figure(it.as_ref()?))
        };
        [
            self.instructions,
            self.blocks,
            of(|it| it.vgprs),
            of(|it| it.sgprs),
            of(|it| Some(it.spills + it.lane_spills)),
            of(|it| it.scratch),
            of(|it| it.lds),
            of(|it| it.occupancy),
        ]
    }

    /// `12`, or `12 → 14`; with `?` where LLVM left a figure for the assembler to work out.
    pub fn figure_text(&self, column: usize) -> String {
        let figure = self.figures()[column];
        let text = |side: usize| match (figure[side], &self.names[side]) {
            (Some(number), _) => number.to_string(),
            (None, Some(_)) => "?".into(),
            (None, None) => "-".into(),
        };
        match figure {
            [None, None] => String::new(),
            [a, b] if a == b => text(0),
            _ => format!("{} → {}", text(0), text(1)),
        }
    }

    /// The same IR may well give other assembly.
    pub fn uses_other_resources(&self) -> bool {
        self.figures()[2..]
            .iter()
            .any(|figure| matches!(figure, [Some(a), Some(b)] if a != b))
    }

    /// Whether it has a row in a summary.
    pub fn is_notable(&self) -> bool {
        self.differs
            || self.uses_other_resources()
            || self.subject == Subject::Function && self.names[0] != self.names[1]
    }

    /// Sorts the largest change first. A thousand new flags are less of one than a new instruction.
    pub fn rank(&self) -> Reverse<(usize, usize, bool)> {
        Reverse((self.substance, self.tally.instructions(), self.differs))
    }
}

/// The columns of [`FIGURES`] that have anything but zeros to show for these entries.
pub fn telling_figures<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<usize> {
    let mut telling = [false; FIGURES.len()];
    for entry in entries {
        for (column, figure) in entry.figures().into_iter().enumerate() {
            // That nothing spills is worth saying.
            telling[column] |= figure
                .into_iter()
                .flatten()
                .any(|it| it > 0 || FIGURES[column] == "spills");
        }
    }
    (0..FIGURES.len())
        .filter(|&column| telling[column])
        .collect()
}

/// How many functions differ, and how many lines in each class, hidden ones too.
pub fn sentence<'a>(entries: impl Iterator<Item = &'a Entry>, shown: Classes) -> String {
    let (mut total, mut functions, mut differing) = (Tally::default(), 0, 0);
    for entry in entries {
        total += entry.tally;
        functions += usize::from(entry.subject == Subject::Function);
        differing += usize::from(entry.subject == Subject::Function && entry.differs);
    }
    let head = match (differing, functions) {
        (_, 0) if total.classes().intersects(shown) => "The texts differ".to_owned(),
        (_, 0) => "No difference".to_owned(),
        (0, 1) => "The function is the same".to_owned(),
        (0, _) => format!("All {functions} functions are the same"),
        (1, 1) => "The function differs".to_owned(),
        (1, _) => format!("1 of {functions} functions differs"),
        _ => format!("{differing} of {functions} functions differ"),
    };
    let mut parts = vec![head];
    for (label, classes) in [("Lines by class", shown), ("Hidden", !shown)] {
        let counts = total.by_class(classes);
        parts.extend((!counts.is_empty()).then(|| format!("{label}: {counts}")));
    }
    if differing == 0 && total.classes().intersects(!shown) {
        parts[0] += " but for what is hidden";
    }
    parts.join(". ") + "."
}
