//! A value that a job works out from something that changes, such as the document in view.

use std::ops::Deref;
use std::sync::Arc;

use super::job::{Job, Jobs};
use crate::worker::Cancel;

/// Equal only to a clone of itself, so that comparing two is free.
pub struct Same<T>(pub Arc<T>);

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Clone for Same<T> {
    fn clone(&self) -> Self {
        Same(self.0.clone())
    }
}

impl<T> Deref for Same<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

pub struct Derived<K, T> {
    asked: Option<K>,
    job: Job<T>,
    /// The latest that came, with what it was made from. It stays until a newer one comes.
    pub latest: Option<(K, T)>,
}

impl<K, T> Default for Derived<K, T> {
    fn default() -> Self {
        Derived {
            asked: None,
            job: Job::default(),
            latest: None,
        }
    }
}

impl<K: Clone + PartialEq + Send + 'static, T: Send + 'static> Derived<K, T> {
    /// Has `work` run on `key`, unless it has been already. True if a value has come.
    pub fn update(
        &mut self,
        key: K,
        jobs: &Jobs,
        work: impl FnOnce(&K, &Cancel) -> T + Send + 'static,
    ) -> bool {
        let came = self.asked.clone().zip(self.job.poll());
        if self.asked.as_ref() != Some(&key) {
            self.asked = Some(key.clone());
            self.job = jobs.start(move |cancel, give| give(work(&key, cancel)));
        }
        came.map(|came| self.latest = Some(came)).is_some()
    }

    /// The value, if it was made from `key`.
    pub fn of(&self, key: &K) -> Option<&T> {
        self.latest
            .as_ref()
            .filter(|(own, _)| own == key)
            .map(|(_, value)| value)
    }

    /// Stops the job; it is not started again until the key changes. True if one was running.
    pub fn cancel(&mut self) -> bool {
        let waiting = self.is_waiting();
        self.job.cancel();
        waiting
    }

    pub fn is_waiting(&self) -> bool {
        self.job.is_running()
            && self
                .asked
                .as_ref()
                .is_some_and(|asked| self.of(asked).is_none())
    }
}
