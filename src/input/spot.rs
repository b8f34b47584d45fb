//! A file or folder under two names: the user's, and the one at which its plain content lies.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail};
use rustc_hash::FxHashMap;

use super::magic::{self, Container};
use super::{SIZE_LIMIT, scratch, unpack};
use crate::output;

#[derive(Clone, Debug)]
pub(super) struct Spot {
    pub shown: PathBuf,
    pub real: PathBuf,
    /// The folder that the archive which it is, or is in, was unpacked to.
    pub archive: Option<PathBuf>,
    /// It is not a file of the user's own, so it cannot change.
    pub is_copy: bool,
}

/// When a file was written, and its length.
pub(super) type Stamp = Option<(SystemTime, u64)>;

pub(super) fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok().filter(|file| file.is_file())?;
    Some((file.modified().ok()?, file.len()))
}

/// A pipe can be read only once, and an archive should be.
fn once(path: &Path, make: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
    type Made = Arc<OnceLock<Result<PathBuf, String>>>;
    static MADE: LazyLock<Mutex<FxHashMap<(PathBuf, Stamp), Made>>> = LazyLock::new(Mutex::default);
    let key = (path.to_owned(), stamp(path));
    let slot = MADE
        .lock()
        .expect("no holder panics")
        .entry(key)
        .or_default()
        .clone();
    let made = slot.get_or_init(|| make().map_err(|error| format!("{error:#}")));
    made.clone().map_err(anyhow::Error::msg)
}

pub(super) fn too_large(path: &Path) -> anyhow::Error {
    anyhow!(
        "{} is larger than {} MiB, the most that phiscope reads",
        path.display(),
        SIZE_LIMIT >> 20
    )
}

/// Copies a pipe to a file with no name, which stays open until the process ends.
fn spool(path: &Path, shown: &Path) -> Result<PathBuf> {
    let unreadable = || format!("cannot read {}", shown.display());
    let mut pipe = File::open(path).with_context(unreadable)?;
    let head = magic::head(&mut pipe).with_context(unreadable)?;
    if magic::is_unknown(&head) {
        return Err(magic::unknown(shown, &head));
    }
    let mut copy = tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?;
    copy.write_all(&head)?;
    if io::copy(&mut pipe.take(SIZE_LIMIT), &mut copy).with_context(unreadable)? == SIZE_LIMIT {
        return Err(too_large(shown));
    }
    let path = format!("/proc/self/fd/{}", copy.as_raw_fd());
    std::mem::forget(copy);
    Ok(path.into())
}

impl Spot {
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-") || path == Path::new("/dev/stdin");
        let own = if is_stdin {
            Path::new("/dev/stdin")
        } else {
            path
        };
        let unopened = || format!("cannot open {}{}", path.display(), similar_file(path));
        let file = own.metadata().with_context(unopened)?;
        let mut spot = Self {
            shown: path.into(),
            real: own.into(),
            archive: None,
            is_copy: is_stdin,
        };
        if file.is_dir() {
            return Ok(spot);
        }
        if !file.is_file() {
            (spot.real, spot.is_copy) = (once(own, || spool(own, path))?, true);
        }
        let mut file = File::open(&spot.real).with_context(unopened)?;
        if let Some(container) = Container::of(&magic::head(&mut file).with_context(unopened)?) {
            spot.real = once(&spot.real, || {
                let to = scratch::fresh()?;
                unpack::unpack(&spot.real, container, path, &to).map(|()| to)
            })?;
            spot.archive = spot.real.is_dir().then(|| spot.real.clone());
            spot.is_copy = true;
        }
        Ok(spot)
    }

    pub fn is_unpacked(&self) -> bool {
        self.is_copy && !self.real.starts_with("/proc") && !self.real.starts_with("/dev")
    }

    /// What lies at `name` in this folder.
    pub fn child(&self, name: &Path) -> Result<Self> {
        let Some(root) = &self.archive else {
            return Self::open(&self.shown.join(name));
        };
        let mut shown = self.shown.clone().into_os_string();
        shown.push(if *root == self.real { "#" } else { "/" });
        shown.push(name);
        Ok(Self {
            shown: shown.into(),
            real: self.real.join(name),
            ..self.clone()
        })
    }

    /// Where its neighbours are: those of a packed file lie beside that.
    pub fn folder(&self) -> &Path {
        let own = if self.archive.is_some() {
            &self.real
        } else {
            &self.shown
        };
        output::folder(own)
    }

    pub fn file_name(&self) -> String {
        let own = if self.archive.is_some() {
            &self.real
        } else {
            &self.shown
        };
        own.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// The file of this name beside it, if there is one.
    pub fn neighbour(&self, name: &str) -> Option<Self> {
        let name = Path::new(name).file_name()?;
        let real = self.folder().join(name);
        if !real.is_file() {
            return None;
        }
        let Some(_) = self.archive else {
            return Self::open(&self.shown.with_file_name(name)).ok();
        };
        let shown = self.shown.to_string_lossy();
        let stem = shown.strip_suffix(&self.file_name())?;
        Some(Self {
            shown: format!("{stem}{}", name.display()).into(),
            real,
            ..self.clone()
        })
    }

    pub fn head(&self) -> Result<Vec<u8>> {
        let head = File::open(&self.real).and_then(|mut file| magic::head(&mut file));
        head.with_context(|| format!("cannot read {}", self.shown.display()))
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        if self.real.is_dir() {
            bail!("{} is a folder; name a file in it", self.shown.display());
        }
        if stamp(&self.real).is_some_and(|(_, length)| length > SIZE_LIMIT) {
            return Err(too_large(&self.shown));
        }
        let head = self.head()?;
        if magic::is_unknown(&head) {
            return Err(magic::unknown(&self.shown, &head));
        }
        std::fs::read(&self.real).with_context(|| format!("cannot read {}", self.shown.display()))
    }

    pub fn text(&self) -> Option<String> {
        super::decode(&self.shown, &self.bytes().ok()?).ok()
    }
}

/// The end of a message about a missing file: the neighbour that was probably meant.
fn similar_file(path: &Path) -> String {
    let wanted = path.file_name().unwrap_or_default().to_string_lossy();
    let entries = std::fs::read_dir(output::folder(path))
        .into_iter()
        .flatten()
        .flatten();
    let names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    let close = names
        .iter()
        .filter(|name| (1..=3).contains(&strsim::damerau_levenshtein(name, &wanted)));
    let nearest = crate::nearest::nearest(&wanted, close.map(String::as_str));
    nearest
        .map(|name| format!(" (the nearest file is '{name}')"))
        .unwrap_or_default()
}
