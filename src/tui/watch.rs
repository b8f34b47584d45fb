//! Notices that something a compile was made from has been written: the input, a file that it
//! includes, or the toolchain.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use rustc_hash::FxHashMap;

use super::job::Job;
use super::state::State;
use super::state::problems::Site;
use crate::frontend::{self, Preprocess};
use crate::input::Input;
use crate::trace::Trace;

/// How often the files other than the input are looked at.
const PACE: Duration = Duration::from_millis(250);
/// A linker takes its time over a library, which is loaded only once it has been still for so long.
const STILL: Duration = Duration::from_secs(1);

/// When a file was written, and its length. One that is missing or empty is taken to be half written.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok().filter(|file| file.len() > 0)?;
    Some((file.modified().ok()?, file.len()))
}

pub enum Change {
    Source,
    Toolchain,
}

#[derive(Default)]
pub struct Watcher {
    input: Option<(Arc<Input>, Stamp)>,
    /// The compile whose includes have been asked for.
    listed: Weak<Trace>,
    listing: Job<Vec<PathBuf>>,
    included: FxHashMap<PathBuf, Stamp>,
    /// The files of each toolchain that has been in view.
    tools: FxHashMap<PathBuf, Stamp>,
    /// When the toolchain was last seen to change, while it is not yet loaded again.
    rebuilt: Option<Instant>,
    looked: Option<Instant>,
}

/// The files in the line markers of preprocessed source.
fn marked_files(text: &str) -> Vec<PathBuf> {
    let named = text.lines().filter_map(|line| {
        let (_, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
        Some(PathBuf::from(rest.rsplit_once('"')?.0))
    });
    let mut files: Vec<_> = named.collect();
    files.sort();
    files.dedup();
    files
}

impl Watcher {
    /// Tells of each change once.
    pub fn poll(&mut self, state: &State) -> Option<Change> {
        self.list_includes(state);
        if self.input_changed(&state.variant().input) {
            return Some(Change::Source);
        }
        if self.looked.is_some_and(|last| last.elapsed() < PACE) {
            return None;
        }
        self.looked = Some(Instant::now());
        let mut edited = false;
        for (file, old) in &mut self.included {
            let new = stamp(file).or(*old);
            edited |= std::mem::replace(old, new) != new;
        }
        match self.toolchain_changed(state) {
            true => Some(Change::Toolchain),
            false => edited.then_some(Change::Source),
        }
    }

    fn input_changed(&mut self, input: &Arc<Input>) -> bool {
        let now = stamp(&input.path).filter(|_| input.on_disk);
        now.is_some()
            && (self.input.replace((input.clone(), now)))
                .is_some_and(|(old, then)| Arc::ptr_eq(&old, input) && then != now)
    }

    fn toolchain_changed(&mut self, state: &State) -> bool {
        let mut whole = true;
        for file in state.variant().toolchain.files() {
            let new = stamp(&file);
            if self.tools.insert(file, new).is_some_and(|old| old != new) {
                self.rebuilt = Some(Instant::now());
            }
            whole &= new.is_some();
        }
        let is_ready = |since: &mut Instant| whole && since.elapsed() >= STILL;
        self.rebuilt.take_if(is_ready).is_some()
    }

    fn list_includes(&mut self, state: &State) {
        let (variant, trace) = (state.variant().clone(), Arc::downgrade(&state.trace));
        if !self.listed.ptr_eq(&trace) {
            if self
                .input
                .as_ref()
                .is_some_and(|(old, _)| old.path != variant.input.path)
            {
                self.included.clear();
            }
            self.listed = trace;
            let includes = variant.input.text.contains("include")
                || variant.options.iter().any(|it| it.starts_with("-include"));
            self.listing = match variant.is_source() && includes {
                false => Job::default(),
                true => state.jobs.start(move |cancel, give| {
                    let markers = Preprocess {
                        line_markers: true,
                        ..Preprocess::default()
                    };
                    let text = frontend::preprocess(&variant, markers, cancel);
                    give(marked_files(&text.unwrap_or_default()));
                }),
            };
        }
        // Source that the preprocessor refuses has no markers, but its error names a file.
        let at_fault = state.problems.first().and_then(|worst| match &worst.site {
            Site::Source(location) => Some(PathBuf::from(&location.file)),
            Site::Step(..) => None,
        });
        let in_view = state.place().file.clone();
        let files = self.listing.poll().into_iter().flatten();
        for file in files.chain(at_fault).chain(in_view) {
            if state.included(&file.to_string_lossy()).is_some() {
                self.included
                    .entry(file)
                    .or_insert_with_key(|file| stamp(file));
            }
        }
    }
}
