//! From a path to its programs, and from a program's name back to it.
//!
//! `bug.zip#src/k.cl` is a file in an archive, and `P.cl#2` the second program of whatever `P.cl` is.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Result, anyhow, bail};
use rayon::prelude::*;
use regex::Regex;

use super::kind::ends_in;
use super::spot::{Spot, Stamp, stamp};
use super::{Input, Kind, split};
use crate::nearest::suggest;

/// In a folder, such a file is taken whatever it holds, so that a broken one is told of.
const ENDINGS: [&str; 4] = ["cl", "ll", "bc", "mir"];
/// These are parts of programs, or host code.
const NEVER: [&str; 5] = ["h", "hpp", "cuh", "inc", "jsonl"];
/// A message lists no more than this many programs.
const LISTED: usize = 24;

/// Tells by its text whether a folder's `.program_test` counts as a program. With `None`, none does.
pub type Tests = Option<fn(&str) -> bool>;

/// A program, as a list shows it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub path: PathBuf,
    /// Its language, origin and kernels; or why it cannot be read.
    pub about: String,
    /// `None` if it cannot be read.
    pub kind: Option<Kind>,
    /// Or else an attempt tells why it is no program.
    pub compiles: bool,
    /// It is a by-product of another.
    pub minor: bool,
    /// A file of its own, as a person keeps kernels: not packed, pasted or dumped.
    pub is_plain: bool,
}

impl Entry {
    fn of(input: &Input) -> Self {
        static KERNEL: LazyLock<Regex> = LazyLock::new(|| {
            let source = r"(?:kernel|__global__)\s+(?:__attribute__\s*\(\(.*?\)\)\s*)*void\s+([0-9A-Za-z_]+)\s*\(";
            let ir = r#"(?m)^define [^@\n]*(?:_kernel|amdgpu_[vgpchle]s) [^@\n]*@"?([^"(\n]+)"#;
            Regex::new(&format!("{source}|{ir}")).expect("a fixed pattern")
        });
        let kernels = KERNEL.captures_iter(&input.text).take(4);
        let mut kernels: Vec<&str> = kernels.map(|found| found.extract::<1>().1[0]).collect();
        kernels.iter_mut().skip(3).for_each(|more| *more = "...");
        let parts = [
            Some(input.language()),
            input.record.origin.clone(),
            (!kernels.is_empty()).then(|| kernels.join(", ")),
        ];
        Self {
            path: input.path.clone(),
            about: Vec::from_iter(parts.into_iter().flatten()).join("; "),
            kind: Some(input.kind),
            compiles: input.compiles() || input.kind == Kind::Text,
            minor: input.record.minor,
            is_plain: input.on_disk && input.record.origin.is_none(),
        }
    }

    fn test(path: PathBuf) -> Self {
        Self {
            path,
            about: "a piglit test".into(),
            kind: Some(Kind::Text),
            compiles: true,
            minor: false,
            is_plain: false,
        }
    }

    fn unreadable(path: PathBuf, error: &anyhow::Error) -> Self {
        Self {
            path,
            about: format!("{error:#}"),
            kind: None,
            compiles: true,
            minor: false,
            is_plain: true,
        }
    }
}

/// The programs of a file. Those of the last that had several are kept, as each is asked for in turn.
fn programs(spot: &Spot) -> Result<Arc<[Input]>> {
    type Kept = ((PathBuf, Stamp), Arc<[Input]>);
    static LAST: Mutex<Option<Kept>> = Mutex::new(None);
    let last = || LAST.lock().expect("no holder panics");
    let key = (spot.shown.clone(), stamp(&spot.real));
    if let Some((_, kept)) = last().as_ref().filter(|(known, _)| *known == key) {
        return Ok(kept.clone());
    }
    let programs: Arc<[Input]> = split::programs(spot)?.into();
    if programs.len() > 1 {
        *last() = Some((key, programs.clone()));
    }
    Ok(programs)
}

/// What the path leads to, and the choice that is left to make in that.
fn locate(path: &Path) -> Result<(Spot, Option<&str>)> {
    let parts = path.to_str().and_then(|name| name.rsplit_once('#'));
    let Some((base, choice)) = parts.filter(|_| !path.exists()) else {
        return Ok((Spot::open(path)?, None));
    };
    let spot = match locate(Path::new(base))? {
        (spot, None) => spot,
        (_, Some(_)) => locate(&one(Path::new(base))?.path)?.0,
    };
    let member = Path::new(choice);
    let stays_inside = member
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    if stays_inside && !choice.is_empty() && spot.real.join(member).exists() {
        return Ok((spot.child(member)?, None));
    }
    Ok((spot, Some(choice)))
}

pub(super) fn file(path: &Path) -> Result<Spot> {
    match locate(path)? {
        (spot, None) => Ok(spot),
        (spot, Some(choice)) => bail!("{} holds no file '{choice}'", spot.shown.display()),
    }
}

/// The name of the file `name` beside `path`, which may be in an archive.
pub fn beside(path: &Path, name: &str) -> PathBuf {
    let member = path
        .to_str()
        .and_then(|own| own.rsplit_once('#'))
        .filter(|_| !path.exists());
    match member {
        Some((archive, own)) => format!(
            "{archive}#{}",
            Path::new(own).with_file_name(name).display()
        )
        .into(),
        None => path.parent().unwrap_or(Path::new("")).join(name),
    }
}

/// Links to files are followed; links to folders, and hidden folders such as `.git`, are not.
fn in_folder(folder: &Spot, tests: Tests) -> Vec<Entry> {
    let walk = walkdir::WalkDir::new(&folder.real)
        .sort_by_file_name()
        .into_iter();
    let shown = walk.filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || ![".git", ".svn", ".hg", "__MACOSX"].contains(&&*name)
    });
    let names: Vec<PathBuf> = shown
        .flatten()
        .filter(|entry| entry.path().is_file() && !ends_in(entry.path(), &NEVER))
        .filter_map(|entry| Some(entry.path().strip_prefix(&folder.real).ok()?.into()))
        .collect();
    let within = |name: &PathBuf| {
        if ends_in(name, &["program_test"]) {
            let counts = |counts: fn(&str) -> bool| {
                let spot = folder.child(name).ok()?;
                counts(&spot.text()?).then(|| Entry::test(spot.shown))
            };
            return Vec::from_iter(tests.and_then(counts));
        }
        let is_meant = ends_in(name, &ENDINGS);
        let spot = match folder.child(name) {
            Ok(spot) if spot.real.is_dir() => return in_folder(&spot, tests),
            Ok(spot) => spot,
            Err(error) if is_meant => {
                return vec![Entry::unreadable(folder.shown.join(name), &error)];
            }
            Err(_) => return Vec::new(),
        };
        match split::programs(&spot) {
            Ok(programs) => (programs.iter())
                .filter(|program| is_meant || split::is_certain(program))
                .map(Entry::of)
                .collect(),
            Err(error) if is_meant => vec![Entry::unreadable(spot.shown, &error)],
            Err(_) => Vec::new(),
        }
    };
    // A README or a report quotes programs; it counts only where there are no others.
    let (documents, others): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| ends_in(name, &["md"]));
    let mut entries: Vec<Entry> = others.par_iter().flat_map_iter(within).collect();
    if entries.is_empty() {
        entries = documents.iter().flat_map(within).collect();
    }
    // A crash reproducer is found by its source and by its script.
    let mut seen = rustc_hash::FxHashSet::default();
    entries.retain(|entry| seen.insert(entry.path.clone()));
    entries
}

fn entries(spot: &Spot, tests: Tests) -> Result<Vec<Entry>> {
    if !spot.real.is_dir() {
        return Ok(programs(spot)?.iter().map(Entry::of).collect());
    }
    let entries = in_folder(spot, tests);
    if entries.is_empty() {
        bail!(
            "there is no kernel source, IR, MIR, assembly or pass log in {}",
            spot.shown.display()
        );
    }
    Ok(entries)
}

/// The programs that `path` holds; there is at least one.
pub fn list(path: &Path) -> Result<Vec<Entry>> {
    list_with(path, None)
}

fn list_with(path: &Path, tests: Tests) -> Result<Vec<Entry>> {
    match locate(path)? {
        (spot, None) => entries(&spot, tests),
        _ => Ok(vec![Entry::of(&one(path)?)]),
    }
}

/// The paths, each replaced by the programs in it that can be compiled. A file that has none, or
/// cannot be read, stays, so that reading it tells why.
pub fn expand(paths: &[PathBuf]) -> Vec<PathBuf> {
    expand_with(paths, None)
}

pub fn expand_with(paths: &[PathBuf], tests: Tests) -> Vec<PathBuf> {
    let within = |path: &PathBuf| {
        let entries = list_with(path, tests).unwrap_or_default().into_iter();
        let wanted = entries.filter(|entry| entry.compiles && !entry.minor);
        match Vec::from_iter(wanted.map(|entry| entry.path)) {
            none if none.is_empty() && !path.is_dir() => vec![path.clone()],
            found => found,
        }
    };
    paths.par_iter().flat_map_iter(within).collect()
}

/// A line for each, after a margin.
pub fn table(entries: &[Entry], margin: &str) -> String {
    let name = |entry: &Entry| match entry.path.display().to_string() {
        // The command line would take the dash for an option's.
        name if name.starts_with("-#") => name.replacen('-', "/dev/stdin", 1),
        name => name,
    };
    let width = entries
        .iter()
        .map(|entry| name(entry).chars().count())
        .max();
    let line = |entry| {
        format!(
            "{margin}{:1$}  {about}",
            name(entry),
            width.unwrap_or(0).min(72),
            about = entry.about
        )
    };
    Vec::from_iter(entries.iter().map(line)).join("\n")
}

fn several(spot: &Spot, entries: &[Entry], problem: &str) -> anyhow::Error {
    let mut lines = table(&entries[..entries.len().min(LISTED)], "  ");
    if entries.len() > LISTED {
        lines += &format!("\n  ... `phiscope list` names all {}", entries.len());
    }
    anyhow!("{} {problem}; name one:\n{lines}", spot.shown.display())
}

/// The places of the entries that a choice stands for: a number from 1, or the end of a name.
fn chosen(entries: &[Entry], choice: &str) -> Vec<usize> {
    let places = 0..entries.len();
    match choice.parse::<usize>() {
        Ok(number) => places.filter(|place| place + 1 == number).collect(),
        Err(_) => {
            let ends_so = |place: &usize| {
                let name = entries[*place].path.to_string_lossy();
                (name.strip_suffix(choice)).is_some_and(|rest| rest.ends_with(['/', '#']))
            };
            places.filter(ends_so).collect()
        }
    }
}

pub(super) fn one(path: &Path) -> Result<Input> {
    let (spot, choice) = locate(path)?;
    let own = (!spot.real.is_dir()).then(|| programs(&spot)).transpose()?;
    let number = choice.map_or(Ok(1), str::parse::<usize>).unwrap_or(0);
    if let Some(own) = own
        .as_ref()
        .filter(|own| choice.is_some() || own.len() == 1)
        && let Some(program) = own.get(number.wrapping_sub(1))
    {
        return Ok(program.clone());
    }
    let entries = entries(&spot, None)?;
    let places = match choice {
        Some(choice) => chosen(&entries, choice),
        None if entries.len() == 1 => vec![0],
        None => (0..entries.len())
            .filter(|&place| !entries[place].minor)
            .collect(),
    };
    let [place] = places[..] else {
        let problem = match choice {
            Some(choice) if places.is_empty() => {
                let names = entries
                    .iter()
                    .filter_map(|entry| entry.path.to_str()?.rsplit(['/', '#']).next());
                let nearest = suggest(choice, names.filter(|_| own.is_none() && number == 0));
                format!("holds no program '{choice}'{nearest}")
            }
            Some(choice) => format!("holds {} programs named '{choice}'", places.len()),
            None if spot.shown.is_dir() => format!("is a folder with {} programs", entries.len()),
            None => format!("holds {} programs", entries.len()),
        };
        return Err(several(&spot, &entries, &problem));
    };
    let mut input = match own {
        Some(own) => own[place].clone(),
        None => one(&entries[place].path)?,
    };
    if choice.is_none() && entries.len() > 1 {
        input.record.notes.push(format!(
            "took {}; `phiscope list` names its {} by-products",
            input.name(),
            entries.len() - 1
        ));
    }
    Ok(input)
}
