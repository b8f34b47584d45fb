//! What is said when the input, or the result, does not fail as it should.

use anyhow::{Result, anyhow};

use super::Goal;
use crate::oracle::Recipe;
use crate::triage::{Finding, Recheck, triage};
use crate::variant::Variant;
use crate::worker::Cancel;

pub(super) const UNRELIABLE: &str =
    "the test accepted the result once and not again, so it is not reliable";

impl Goal<'_> {
    /// The error for an input that does not pass the test itself.
    pub(super) fn refusal(&self) -> anyhow::Error {
        let name = self.variant().input.name();
        match self {
            Self::Script(..) => anyhow!(
                "the test does not accept {name} as it is (it must exit with 0 while the problem shows), so there is nothing to reduce"
            ),
            Self::Wrong(..) => anyhow!(
                "{name} does not come out wrong when it is compiled again, so it cannot be reduced"
            ),
            Self::Failure(_, finding) => anyhow!(
                "{name} fails only sometimes ({}): it did not when it was compiled again, so it cannot be reduced",
                finding.signature
            ),
        }
    }
}

pub(super) struct Rechecked {
    /// The stock command, if the compile could be made.
    pub command: Option<String>,
    /// `None` if it gave the signature.
    pub doubt: Option<String>,
}

/// Triages `variant` from nothing.
pub(super) fn recheck(variant: Variant, wanted: &Finding, cancel: &Cancel) -> Result<Rechecked> {
    let (command, found) = match triage(variant.into(), Recheck::Never, cancel) {
        Ok(done) => (
            Some(Recipe::stock_command(&done.trace)),
            done.finding
                .map_or("no failure".into(), |finding| finding.signature),
        ),
        Err(error) => (None, cancel.check().map(|()| format!("{error:#}"))?),
    };
    let doubt = (found != wanted.signature).then(|| {
        format!("in a new process the result gives {found}; the failure may show only sometimes")
    });
    Ok(Rechecked { command, doubt })
}
