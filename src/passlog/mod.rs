//! What `-print-after-all`, `-print-changed` and their kin printed, as steps, with no LLVM.
//!
//! The log is read once. Of each function only the places in the file are kept at which it changed, so
//! memory grows with the number of steps and not with their text.

mod banner;
mod body;
mod cut;
mod ending;
mod history;
mod scan;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use rustc_hash::FxHashMap;

use self::body::Form;
pub use self::scan::Found;

/// Some bytes of the log, which hold from the time that `since` steps have ended.
#[derive(Clone, Copy)]
struct Version {
    since: u32,
    offset: u64,
    /// 0 once the function is gone.
    length: u32,
    form: Form,
}

#[derive(Default)]
struct Versions {
    /// In the order in which they were first seen.
    functions: Vec<(Arc<str>, Vec<Version>)>,
    places: FxHashMap<Arc<str>, usize>,
    modules: Vec<Version>,
}

pub struct PassLog {
    file: Arc<File>,
    versions: Mutex<Versions>,
}

/// Those that have come to hold by a time; with no time, the first.
fn up_to(versions: &[Version], ended: Option<u32>) -> &[Version] {
    let count = ended.map_or(1, |ended| {
        versions.partition_point(|version| version.since <= ended)
    });
    &versions[..count.min(versions.len())]
}

impl PassLog {
    pub fn new(file: Arc<File>) -> Self {
        Self {
            file,
            versions: Mutex::default(),
        }
    }

    fn versions(&self) -> MutexGuard<'_, Versions> {
        self.versions.lock().expect("no holder panics")
    }

    fn bytes(&self, version: Version) -> Result<Vec<u8>> {
        let mut bytes = vec![0; version.length as usize];
        self.file.read_exact_at(&mut bytes, version.offset)?;
        Ok(bytes)
    }

    fn string(&self, version: Version) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(version)?).into_owned())
    }

    /// A function's text once `ended` steps have, or else as it was first printed; `None` if it has none.
    pub fn function(&self, name: &str, ended: Option<u32>) -> Result<Option<String>> {
        let (last, headed) = {
            let versions = self.versions();
            let Some(&place) = versions.places.get(name) else {
                return Ok(None);
            };
            let so_far = up_to(&versions.functions[place].1, ended);
            let headed = so_far
                .iter()
                .rfind(|version| matches!(version.form, Form::InModule | Form::Function));
            (so_far.last().copied(), headed.copied())
        };
        let Some(last) = last.filter(|last| last.length > 0) else {
            return Ok(None);
        };
        let text = self.string(last)?;
        if last.form != Form::Diff {
            return Ok(Some(text));
        }
        let code = body::after_diff(&text);
        Ok(Some(
            match headed.filter(|_| !code.starts_with("# Machine code")) {
                Some(headed) => {
                    let header = self.string(headed)?;
                    format!(
                        "{}\n{}\n}}\n",
                        header.lines().next().unwrap_or_default(),
                        code.trim_matches('\n')
                    )
                }
                None => code,
            },
        ))
    }

    /// The module's dump, if no function has changed since; else the latest text of each function.
    pub fn module(&self, ended: Option<u32>) -> Result<String> {
        let (module, names) = {
            let versions = self.versions();
            let first = versions
                .functions
                .iter()
                .filter_map(|(_, own)| own.first())
                .map(|own| own.since)
                .min();
            let time = ended.or(first);
            let latest = versions
                .functions
                .iter()
                .filter_map(|(name, own)| Some((name, up_to(own, time).last()?)));
            let module = up_to(&versions.modules, time).last().copied();
            let is_current = |module: &Version| {
                latest.clone().all(|(_, own)| {
                    own.offset < module.offset + u64::from(module.length)
                        && own.form != Form::Machine
                })
            };
            (
                module.filter(is_current),
                Vec::from_iter(latest.map(|(name, own)| (name.clone(), own.form))),
            )
        };
        if let Some(module) = module {
            let mut text = self.string(module)?;
            // What the compiler printed next is no part of it.
            let is_ir = |line: &&str| {
                line.starts_with(['!', '}', '@', '^'])
                    || line.starts_with("attributes #")
                    || line.starts_with("declare ")
            };
            let last = text
                .lines()
                .rfind(is_ir)
                .map(|line| line.as_ptr() as usize - text.as_ptr() as usize + line.len() + 1);
            text.truncate(last.unwrap_or(text.len()).min(text.len()));
            return Ok(text);
        }
        // A listing is in one language.
        let is_machine = names.iter().any(|(_, form)| *form == Form::Machine);
        let names = names
            .iter()
            .filter(|(_, form)| !is_machine || matches!(form, Form::Machine | Form::Diff));
        let texts = names.filter_map(|(name, _)| self.function(name, ended).transpose());
        Ok(texts.collect::<Result<Vec<_>>>()?.join("\n"))
    }
}
