//! What a run of one launch on one executor comes to.

use serde::Serialize;

use crate::exec::compare::Mismatch;
use crate::exec::{Fault, Outputs, Stop};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
    /// The kernel has undefined behaviour.
    Undefined,
    Unsupported,
    NotBuilt,
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub detail: String,
    pub outputs: Option<Outputs>,
    /// The first ones.
    pub mismatches: Vec<Mismatch>,
    pub fault: Option<Fault>,
}

impl Judgement {
    pub fn new(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self {
            verdict,
            detail: detail.into(),
            outputs: None,
            mismatches: Vec::new(),
            fault: None,
        }
    }

    pub(super) fn remark(&mut self, remark: &str) {
        self.detail += if self.detail.is_empty() { "" } else { "; " };
        self.detail += remark;
    }
}

pub(super) fn stopped(stop: &Stop, verdict: Verdict, executor: &str) -> Judgement {
    match stop {
        Stop::Undefined(fault) | Stop::Endless(fault) => Judgement {
            fault: Some((**fault).clone()),
            ..Judgement::new(verdict, fault.to_string())
        },
        Stop::Unsupported(what) => Judgement::new(
            Verdict::Unsupported,
            format!("the {executor} cannot run {what}"),
        ),
        Stop::Cancelled => Judgement::new(Verdict::Unsupported, "cancelled"),
    }
}
