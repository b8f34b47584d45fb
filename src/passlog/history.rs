//! What each function was when it was last printed, and so whether a dump shows a change.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::Version;
use super::body::{self, Form, Part};
use super::cut::Dump;
use super::scan::{Found, Scanner};
use crate::llvm::protocol::{FunctionSummary, Mark, count_instructions};
use crate::step::Change;

/// A function's last whole print in one language.
#[derive(Clone, Copy)]
struct Print {
    version: Version,
    hash: u64,
    /// [`body::hash_of_code`], once it has been needed.
    code: Option<u64>,
    has_slots: bool,
    /// The count of changes to any function when it was printed. Any since may have renumbered metadata.
    epoch: u64,
}

pub(super) struct Known {
    pub name: Arc<str>,
    /// Of IR and of MIR.
    prints: [Option<Print>; 2],
    pub is_machine: bool,
    is_gone: bool,
    /// Since its last whole print, a pass has changed some blocks, or deleted a loop.
    pub is_patched: bool,
    /// Its blocks, once some have been printed alone.
    blocks: Option<FxHashSet<u64>>,
}

impl Scanner<'_> {
    fn place(&mut self, part: &Part, name: &str, code: &[u8]) -> usize {
        if let Some(&place) = self.places.get(name) {
            return place;
        }
        let (name, place): (Arc<str>, _) = (name.into(), self.known.len());
        (self.give)(Found::Function(FunctionSummary::new(
            &name,
            part.is_kernel,
            count_instructions(code).max(1),
        )));
        let mut versions = self.log.versions();
        versions.places.insert(name.clone(), place);
        versions.functions.push((name.clone(), Vec::new()));
        self.places.insert(name.clone(), place);
        self.known.push(Known {
            name,
            prints: [None; 2],
            is_machine: false,
            is_gone: false,
            is_patched: false,
            blocks: None,
        });
        place
    }

    /// Takes a dump for the code from the time that `since` steps have ended. `own` is the only function
    /// that can have changed.
    pub(super) fn absorb(
        &mut self,
        dump: &Dump,
        parts: &[Part],
        since: u32,
        own: Option<&str>,
    ) -> Result<Mark> {
        let mut mark = Mark {
            exact: true,
            ..Mark::default()
        };
        let version = |span: std::ops::Range<usize>, form| Version {
            since,
            offset: dump.offset + span.start as u64,
            length: span.len() as u32,
            form,
        };
        let (mut present, has_seen_module) = (Vec::new(), !self.log.versions().modules.is_empty());
        for part in parts {
            let code = &dump.body[part.span.clone()];
            let place = match part
                .name
                .or(dump.banner.function.filter(|_| part.form == Form::Diff))
            {
                // LLVM 14 gives every function of a module's diff this name.
                Some("[module]") => None,
                Some(name) => Some(self.place(part, name, code)),
                None => self.current,
            };
            let Some(place) = place else {
                mark.exact = false;
                continue;
            };
            present.push(place);
            let is_seen = self.known[place].prints.iter().any(Option::is_some);
            if is_seen && own.is_some_and(|own| own != &*self.known[place].name) {
                continue;
            }
            if part.form != Form::InModule {
                self.current = Some(place);
            }
            let version = version(part.span.clone(), part.form);
            let was_patched = self.known[place].is_patched;
            let (changed, size) = match part.form {
                Form::Diff => {
                    self.known[place].prints = [None; 2];
                    (
                        code.split(|byte| *byte == b'\n')
                            .any(|line| matches!(line, [b'+' | b'-', ..])),
                        None,
                    )
                }
                Form::Blocks => (self.blocks_differ(place, code)?, None),
                _ => match self.differs(place, code, version)? {
                    true => (true, Some(count_instructions(code).max(1))),
                    false => (false, None),
                },
            };
            let known = &mut self.known[place];
            if changed || was_patched && part.form != Form::Blocks {
                self.log.versions().functions[place].1.push(version);
            }
            // Of a function's first print, there is no telling what the pass did.
            if !is_seen && !self.only_changes && !has_seen_module {
                mark.exact = false;
            } else if changed {
                // Some of the difference may be the doing of a pass that was not printed whole.
                mark.exact &= part.is_whole && (part.form == Form::Diff || !was_patched);
                mark.changes.push(Change {
                    function: known.name.clone(),
                    size,
                });
            }
        }
        if body::is_module(dump.body) {
            self.log
                .versions()
                .modules
                .push(version(0..dump.body.len(), Form::InModule));
        }
        if body::is_module(dump.body) && own.is_none() && !dump.is_last {
            present.sort_unstable();
            for (place, known) in self.known.iter_mut().enumerate() {
                if !known.is_gone && !known.is_machine && present.binary_search(&place).is_err() {
                    (known.is_gone, known.prints) = (true, [None; 2]);
                    self.log.versions().functions[place]
                        .1
                        .push(version(0..0, Form::InModule));
                    mark.changes.push(Change {
                        function: known.name.clone(),
                        size: Some(0),
                    });
                }
            }
        }
        mark.changed = !mark.changes.is_empty();
        self.epoch += u64::from(mark.changed);
        for &place in &present {
            let known = &mut self.known[place];
            if own.is_none_or(|own| own == &*known.name) {
                known.prints[usize::from(known.is_machine)]
                    .iter_mut()
                    .for_each(|print| print.epoch = self.epoch);
            }
        }
        Ok(mark)
    }

    /// Whether a whole function is other than it was when it was last printed in this language.
    fn differs(&mut self, place: usize, code: &[u8], version: Version) -> Result<bool> {
        let (known, machine) = (&mut self.known[place], version.form == Form::Machine);
        let mut new = Print {
            version,
            hash: body::hash(code),
            code: None,
            has_slots: machine && body::has_slot_indexes(code),
            epoch: self.epoch,
        };
        let differs = match known.prints[usize::from(machine)] {
            None => true,
            Some(old) if old.hash == new.hash => {
                new.code = old.code;
                false
            }
            // Nothing but the pass can have made the difference.
            Some(old)
                if old.version.form == version.form
                    && !old.has_slots
                    && !new.has_slots
                    && (machine || old.epoch == self.epoch && version.form != Form::InModule) =>
            {
                true
            }
            Some(old) => {
                new.code = Some(body::hash_of_code(code, version.form));
                new.code
                    != match old.code {
                        None => Some(body::hash_of_code(
                            &self.log.bytes(old.version)?,
                            version.form,
                        )),
                        known => known,
                    }
            }
        };
        known.prints[usize::from(machine)] = Some(new);
        if differs {
            (known.is_machine, known.is_gone) = (machine, false);
        }
        if differs || known.is_patched {
            (known.blocks, known.is_patched) = (None, false);
        }
        // The next compile in the log starts anew.
        if differs && !machine {
            known.prints[1] = None;
        }
        Ok(differs)
    }

    /// Whether any of some blocks is new to their function.
    fn blocks_differ(&mut self, place: usize, code: &[u8]) -> Result<bool> {
        let known = &mut self.known[place];
        let blocks = match &mut known.blocks {
            Some(blocks) => blocks,
            none => {
                let whole = known.prints[0]
                    .map(|print| self.log.bytes(print.version))
                    .transpose()?;
                none.insert(body::blocks(&whole.unwrap_or_default()).collect())
            }
        };
        let count = blocks.len();
        blocks.extend(body::blocks(code));
        known.is_patched |= blocks.len() > count;
        Ok(blocks.len() > count)
    }
}
