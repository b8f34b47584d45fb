//! The documents of one trace: a cache bounded in bytes, and the two jobs that fill it.
//!
//! One job gets what the screen is waiting for, and gives way to each newer wish. The other reads
//! ahead in the direction of travel, many steps to a replay, and is left alone while it is still of
//! use; were it restarted on every key, a held key would never see a result.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use lru::LruCache;

use crate::frontend::{self, Preprocess};
use crate::input::Input;
use crate::trace::{Absent, Point, Trace};
use crate::tui::document::Document;
use crate::tui::job::{Job, Jobs};
use crate::worker::{Cancel, trim_heap};

/// Documents are made on many threads, and what the allocator keeps for each adds over half to this.
const BUDGET: usize = 120 << 20;
/// A held key asks for a new document faster than a replay can start.
const RESTART: Duration = Duration::from_millis(60);
/// Kept whatever they weigh: the two sides of a diff, and the step before.
const FEWEST: usize = 3;

/// Names a document.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// The input's source, or else a file that it includes.
    Source(Option<PathBuf>),
    Preprocessed(Preprocess),
    /// One function, or else the module.
    At(Point, Option<Arc<str>>),
}

/// A document, or why there is none.
pub type Fetched = Result<Arc<Document>, Arc<str>>;

#[derive(Default)]
struct Lane {
    job: Job<(Key, Fetched)>,
    pending: Vec<Key>,
    started: Option<Instant>,
}

pub struct Store {
    cache: LruCache<Key, Fetched>,
    bytes: usize,
    /// Since the heap was last trimmed.
    freed: usize,
    /// What was asked for in vain since the last [`Store::fetch`].
    wanted: Vec<Key>,
    now: Lane,
    ahead: Lane,
}

impl Default for Store {
    fn default() -> Store {
        Store {
            cache: LruCache::unbounded(),
            bytes: 0,
            freed: 0,
            wanted: Vec::new(),
            now: Lane::default(),
            ahead: Lane::default(),
        }
    }
}

fn weight(fetched: &Fetched) -> usize {
    1024 + fetched.as_ref().map_or(0, |document| document.bytes())
}

impl Store {
    /// The document if it is here. If not, ask again on each update for as long as it is wanted.
    pub fn get(&mut self, key: &Key) -> Option<Fetched> {
        let found = self.cache.get(key).cloned();
        if found.is_none() && !self.wanted.contains(key) {
            self.wanted.push(key.clone());
        }
        found
    }

    /// The document if it is here; it is not asked for.
    pub fn peek(&self, key: &Key) -> Option<Arc<Document>> {
        self.cache.peek(key)?.as_ref().ok().cloned()
    }

    /// Takes in what the jobs have made; true if there was any.
    pub fn receive(&mut self) -> bool {
        let mut arrived = Vec::new();
        for lane in [&mut self.now, &mut self.ahead] {
            while let Some((key, fetched)) = lane.job.poll() {
                lane.pending.retain(|pending| *pending != key);
                arrived.push((key, fetched));
            }
        }
        let any = !arrived.is_empty();
        arrived
            .into_iter()
            .for_each(|(key, fetched)| self.put(key, fetched));
        any
    }

    fn put(&mut self, key: Key, fetched: Fetched) {
        self.bytes += weight(&fetched);
        self.bytes -= self.cache.put(key, fetched).as_ref().map_or(0, weight);
        while self.bytes > BUDGET && self.cache.len() > FEWEST {
            let freed = self.cache.pop_lru().map_or(0, |(_, old)| weight(&old));
            (self.bytes, self.freed) = (self.bytes - freed, self.freed + freed);
        }
        if self.freed > BUDGET / 8 {
            self.freed = 0;
            std::thread::spawn(trim_heap);
        }
    }

    /// How many documents like this one may be read ahead without pushing each other out.
    pub fn room_for(document: &Document) -> usize {
        BUDGET / 3 / document.bytes().max(1)
    }

    /// Starts on what was asked for in vain, and on `likely`, whose first half is urgent.
    pub fn fetch(&mut self, likely: Vec<Key>, trace: &Arc<Trace>, jobs: &Jobs) {
        let mut wanted = std::mem::take(&mut self.wanted);
        if !self
            .ahead
            .pending
            .iter()
            .any(|key| likely.contains(key) || wanted.contains(key))
        {
            self.ahead = Lane::default();
        }
        wanted.retain(|key| !self.ahead.pending.contains(key));
        if !wanted.iter().all(|key| self.now.pending.contains(key)) {
            let young = self
                .now
                .started
                .is_some_and(|started| started.elapsed() < RESTART);
            if !young || self.now.pending.is_empty() {
                self.now = Lane::start(wanted, trace, jobs);
            }
        } else if wanted.is_empty() && !self.now.pending.iter().any(|key| likely.contains(key)) {
            self.now = Lane::default();
        }
        let mut is_missing =
            |key: &Key| !self.cache.promote(key) && !self.now.pending.contains(key);
        if self.ahead.pending.is_empty()
            && likely[..likely.len().div_ceil(2)]
                .iter()
                .any(&mut is_missing)
        {
            let missing = likely.into_iter().filter(is_missing).collect();
            self.ahead = Lane::start(missing, trace, jobs);
        }
    }

    /// Reads only `likely`. What is under way is not given up: it is the next thing that can be shown.
    pub fn skim(&mut self, mut likely: Vec<Key>, trace: &Arc<Trace>, jobs: &Jobs) {
        self.wanted.clear();
        self.now = Lane::default();
        likely.retain(|key| !self.cache.promote(key));
        if self.ahead.pending.is_empty() && !likely.is_empty() {
            self.ahead = Lane::start(likely, trace, jobs);
        }
    }

    /// Stops the jobs. What they were at counts as failed until [`Store::forget_failures`].
    pub fn cancel(&mut self) {
        for lane in [
            std::mem::take(&mut self.now),
            std::mem::take(&mut self.ahead),
        ] {
            for key in lane.pending {
                self.put(
                    key,
                    Err("cancelled; move to another step and back to try again".into()),
                );
            }
        }
    }

    pub fn forget_failures(&mut self) {
        self.cache.retain(|_, fetched| {
            self.bytes -= if fetched.is_err() { weight(fetched) } else { 0 };
            fetched.is_ok()
        });
    }
}

impl Lane {
    fn start(pending: Vec<Key>, trace: &Arc<Trace>, jobs: &Jobs) -> Lane {
        let (keys, trace) = (pending.clone(), trace.clone());
        let job = jobs.start(move |cancel, give| {
            read(keys, &trace, cancel, &|key, document| {
                give((
                    key,
                    document
                        .map(Arc::new)
                        .map_err(|error| format!("{error:#}").into()),
                ));
            });
        });
        Lane {
            job,
            pending,
            started: Some(Instant::now()),
        }
    }
}

/// Answers for every key, with one replay for all the points of a function.
fn read(mut keys: Vec<Key>, trace: &Trace, cancel: &Cancel, give: &dyn Fn(Key, Result<Document>)) {
    let variant = trace.variant();
    while let Some(key) = keys.first().cloned().filter(|_| !cancel.is_cancelled()) {
        let source = match &key {
            Key::Source(None) => Ok(variant.input.text.clone()),
            Key::Source(Some(path)) => Input::read_whole(path).map(|included| included.text),
            Key::Preprocessed(switches) => {
                frontend::preprocess(variant, *switches, cancel).map(Arc::from)
            }
            Key::At(_, function) => {
                let point = |key: &Key| match key {
                    Key::At(point, own) if own == function => Some(*point),
                    _ => None,
                };
                let mut points: Vec<_> = keys.iter().filter_map(point).collect();
                keys.retain(|key| point(key).is_none());
                let replayed = trace.texts(
                    &points.clone(),
                    function.as_deref(),
                    cancel,
                    &mut |point, text| {
                        points.retain(|other| *other != point);
                        let text = text.ok_or_else(|| {
                            Absent(function.as_deref().unwrap_or_default().into()).into()
                        });
                        give(
                            Key::At(point, function.clone()),
                            text.map(Document::of_listing),
                        );
                    },
                );
                let why = replayed
                    .err()
                    .map_or("LLVM did not print it".into(), |error| format!("{error:#}"));
                for point in points {
                    give(
                        Key::At(point, function.clone()),
                        Err(anyhow::anyhow!("{why}")),
                    );
                }
                continue;
            }
        };
        give(keys.remove(0), source.map(Document::of_source));
    }
}
