//! Work done away from the thread that draws.
//!
//! A [`Job`] holds one piece of work at a time. Starting another, or dropping it, cancels the old
//! one and drops its channel, so a late result of an old request can never be taken for a new one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;

use crate::worker::Cancel;

/// What all jobs share: the way to wake the event loop, and a count of those that run.
#[derive(Clone)]
pub struct Jobs {
    wake: Arc<dyn Fn() + Send + Sync>,
    running: Arc<AtomicUsize>,
}

impl Jobs {
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Jobs {
        Jobs {
            wake: Arc::new(wake),
            running: Arc::default(),
        }
    }

    pub fn any_running(&self) -> bool {
        self.running.load(Ordering::SeqCst) > 0
    }

    /// Runs `work` on a thread. It may give any number of results to its second argument.
    pub fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Cancel, &(dyn Fn(T) + Sync)) + Send + 'static,
    ) -> Job<T> {
        let (sender, results) = mpsc::channel();
        let (cancel, jobs) = (Cancel::new(), self.clone());
        let job = Job(Some((cancel.clone(), results)));
        self.running.fetch_add(1, Ordering::SeqCst);
        thread::spawn(move || {
            work(&cancel, &|result| {
                if sender.send(result).is_ok() {
                    (jobs.wake)();
                }
            });
            drop(sender);
            (jobs.wake)();
            jobs.running.fetch_sub(1, Ordering::SeqCst);
        });
        job
    }
}

/// Work that was started, or by default none.
pub struct Job<T>(Option<(Cancel, Receiver<T>)>);

impl<T> Default for Job<T> {
    fn default() -> Self {
        Job(None)
    }
}

impl<T> Job<T> {
    /// The next result, if one is ready.
    pub fn poll(&mut self) -> Option<T> {
        let result = self.0.as_ref()?.1.try_recv();
        if matches!(result, Err(TryRecvError::Disconnected)) {
            self.0 = None;
        }
        result.ok()
    }

    /// Whether a result may still come; it turns false in the [`Job::poll`] after the last.
    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Asks the work to stop, and goes on listening for what it gives on its way out.
    pub fn interrupt(&self) {
        self.0.iter().for_each(|(cancel, _)| cancel.cancel());
    }

    pub fn cancel(&mut self) {
        *self = Job::default();
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        self.interrupt();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_request_wins() {
        let jobs = Jobs::new(|| {});
        let mut job = jobs.start(|cancel, give| {
            while !cancel.is_cancelled() {
                thread::yield_now();
            }
            give("old");
        });
        assert_eq!(job.poll(), None);
        job = jobs.start(|_, give| give("new"));
        while jobs.any_running() {
            thread::yield_now();
        }
        assert_eq!([job.poll(), job.poll()], [Some("new"), None]);
        assert!(!job.is_running());
    }
}
