//! Stopping a job from another thread.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A flag that every clone shares. Work that holds one stops soon after it is raised.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<(AtomicBool, Option<Cancel>)>);

impl Cancel {
    pub fn new() -> Self {
        Self::default()
    }

    /// A flag that can be raised by itself, and is raised whenever this one is.
    pub fn child(&self) -> Self {
        Self(Arc::new((AtomicBool::new(false), Some(self.clone()))))
    }

    pub fn cancel(&self) {
        self.0.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.0.load(Ordering::Relaxed) || self.0.1.as_ref().is_some_and(Self::is_cancelled)
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if self.is_cancelled() {
            Err(Cancelled)
        } else {
            Ok(())
        }
    }
}

/// The error of work that was cancelled.
#[derive(Debug)]
pub struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("cancelled")
    }
}

impl std::error::Error for Cancelled {}
