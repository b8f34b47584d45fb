//! "Does this candidate still show the failure?", for `bisect`, `reduce` and reports alike.

mod recipe;
mod script;

use anyhow::Result;

use crate::failure::{Failure, Outcome, worst};
use crate::toolchain::Finished;
use crate::worker::Cancel;
pub use recipe::{Recipe, verdict};
pub use script::Script;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Same,
    Gone,
    /// Something else went wrong, which says nothing of the failure in question.
    Other(String),
}

/// Judges how a compile ended.
pub trait Oracle: Sync {
    fn judge(&self, finished: &Finished, cancel: &Cancel) -> Result<Verdict>;
}

/// The oracle for a failure of the compiler itself.
#[derive(Clone, Debug)]
pub struct Symptom {
    wanted: String,
    /// The diagnostics that came with it. They are no sign that something else is wrong.
    companions: Vec<String>,
}

impl Symptom {
    /// For `failure`, one of `all` that a compile had.
    pub fn new(failure: &Failure, all: &[Failure]) -> Self {
        let mut companions: Vec<String> = all
            .iter()
            .filter(|other| other.outcome == Outcome::Diagnostic)
            .map(Failure::symptom)
            .collect();
        companions.sort();
        companions.dedup();
        Self {
            wanted: failure.symptom(),
            companions,
        }
    }

    /// Whether it is the failure that `triage` would report first.
    pub fn leads(&self, failures: &[Failure]) -> bool {
        worst(failures).is_some_and(|failure| failure.symptom() == self.wanted)
    }
}

impl Oracle for Symptom {
    fn judge(&self, finished: &Finished, _: &Cancel) -> Result<Verdict> {
        let symptoms: Vec<String> = finished.failures.iter().map(Failure::symptom).collect();
        if symptoms.contains(&self.wanted) {
            return Ok(Verdict::Same);
        }
        Ok(symptoms
            .into_iter()
            .rfind(|symptom| !self.companions.contains(symptom))
            .map_or(Verdict::Gone, Verdict::Other))
    }
}

/// A command as a POSIX shell reads it, whatever its words hold.
pub fn shell_words(words: &[String]) -> String {
    let plain = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "-_=+,./:@".contains(letter))
    };
    let quoted = words.iter().map(|word| {
        if plain(word) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    });
    quoted.collect::<Vec<_>>().join(" ")
}
