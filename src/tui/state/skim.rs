//! A key that is held down on a large function asks for steps faster than LLVM can print them.
//!
//! Were each asked for in turn, none would ever come. So once the screen has fallen behind, only every
//! so many steps are read, far ahead, and the latest that has come stands in until the key is let go.

use std::time::{Duration, Instant};

/// Keys repeat at least this often.
const REPEAT: Duration = Duration::from_millis(150);
/// How many steps lie ahead of a key in the few seconds that a replay may take to reach them.
pub const HORIZON: usize = 150;

#[derive(Default)]
pub struct Skim {
    last: Option<Instant>,
    on: bool,
}

impl Skim {
    /// Hears of a move to the next step; `late` if the screen is still waiting for an earlier one.
    pub fn stepped(&mut self, late: bool) {
        self.on = self.is_held() && (self.on || late);
        self.last = Some(Instant::now());
    }

    fn is_held(&self) -> bool {
        self.last.is_some_and(|last| last.elapsed() < REPEAT)
    }

    pub fn is_on(&self) -> bool {
        self.on && self.is_held()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_starts_when_a_held_key_falls_behind_and_ends_with_the_key() {
        let far = Some(Instant::now() + Duration::from_secs(600));
        let mut skim = Skim::default();
        skim.stepped(true);
        assert!(!skim.on, "one press is no held key");
        for (late, expected) in [(false, false), (true, true), (false, true)] {
            skim.last = far;
            skim.stepped(late);
            assert_eq!(skim.on, expected);
        }
        skim.last = Instant::now().checked_sub(REPEAT);
        assert!(!skim.is_on());
    }
}
