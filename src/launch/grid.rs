//! The work-items of a launch, and the ways in which they are numbered.

/// A launch's sizes, with 1 in the dimensions that it does not use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Grid {
    pub dimensions: usize,
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub offset: [u64; 3],
}

impl Grid {
    pub fn groups(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.global[axis] / self.local[axis])
    }

    pub fn group_count(&self) -> u64 {
        product(self.groups())
    }

    pub fn group_size(&self) -> u64 {
        product(self.local)
    }

    pub fn size(&self) -> u64 {
        product(self.global)
    }

    /// The global id of a group's item, both counted along x first.
    pub fn global_id(&self, group: u64, item: u64) -> [u64; 3] {
        let (group, item) = (
            Self::unfold(group, self.groups()),
            Self::unfold(item, self.local),
        );
        [0, 1, 2].map(|axis| self.offset[axis] + group[axis] * self.local[axis] + item[axis])
    }

    /// The group and the item of the work-item that comes at `place` in the whole grid.
    pub fn locate(&self, place: u64) -> (u64, u64) {
        let id = Self::unfold(place, self.global);
        let fold =
            |part: [u64; 3], sizes: [u64; 3]| part[0] + sizes[0] * (part[1] + sizes[1] * part[2]);
        (
            fold(
                [0, 1, 2].map(|axis| id[axis] / self.local[axis]),
                self.groups(),
            ),
            fold(
                [0, 1, 2].map(|axis| id[axis] % self.local[axis]),
                self.local,
            ),
        )
    }

    pub fn unfold(place: u64, [x, y, _]: [u64; 3]) -> [u64; 3] {
        [place % x, place / x % y, place / x / y]
    }

    /// `7`, or `(7, 2)`.
    pub fn show(&self, id: [u64; 3]) -> String {
        match (0..3).rfind(|&axis| self.global[axis] > 1) {
            Some(2) => format!("({}, {}, {})", id[0], id[1], id[2]),
            Some(1) => format!("({}, {})", id[0], id[1]),
            _ => id[0].to_string(),
        }
    }

    /// The place in the grid of the work-item with this id: `7`, `7,2` or `(7, 2)`.
    pub fn place_of(&self, id: &str) -> Option<u64> {
        let parts = id.trim_matches(['(', ')']).split(',').zip(0..3);
        let id: Vec<u64> = parts
            .map(|(part, axis)| {
                part.trim()
                    .parse::<u64>()
                    .ok()?
                    .checked_sub(self.offset[axis])
                    .filter(|&id| id < self.global[axis])
            })
            .collect::<Option<_>>()?;
        Some(
            id.iter()
                .zip(self.global)
                .rev()
                .fold(0, |place, (id, size)| place * size + id),
        )
    }
}

fn product(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}
