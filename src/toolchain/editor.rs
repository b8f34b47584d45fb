//! phiscope's handle on the workers that edit modules.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::{Toolchain, all};
use crate::llvm::edit::{Edit, EditRequest, Edited, Reduction, Size};
use crate::llvm::protocol::{Code, Request};
use crate::search::first_success;
use crate::worker::{Cancel, Job, Limits};

/// The first LLVM that reads `poison`.
const POISON: u32 = 12;

/// The error for a module that no `libLLVM` on the machine can edit, with the reason.
#[derive(Debug)]
pub struct Uneditable(String);

impl fmt::Display for Uneditable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Uneditable {}

/// Edits code for one toolchain. If that has no library, the nearest that has one does the work,
/// and they exchange text.
pub struct Editor {
    toolchain: Arc<Toolchain>,
    library: Arc<Toolchain>,
    options: Vec<String>,
    borrowed: bool,
    old: bool,
    /// Values that the failure's message names.
    pub suspects: Vec<String>,
    idle: Mutex<Vec<Job>>,
    cancel: Cancel,
}

impl Editor {
    /// Gives the editor, and `code` in the form that it edits.
    pub fn open(
        toolchain: &Arc<Toolchain>,
        code: &Code,
        cancel: &Cancel,
    ) -> Result<(Self, Code, Size)> {
        let editor = Self::new(toolchain, code, cancel)?;
        let (code, size) = editor.adopt(code)?;
        Ok((editor, code, size))
    }

    /// An editor for modules like `code`.
    pub fn new(toolchain: &Arc<Toolchain>, code: &Code, cancel: &Cancel) -> Result<Self> {
        let mut others: Vec<&Arc<Toolchain>> = all().iter().collect();
        others.sort_by_key(|other| other.major.abs_diff(toolchain.major));
        let library = std::iter::once(toolchain)
            .chain(others)
            .find(|any| any.is_integrated())
            .ok_or_else(|| Uneditable("found no libLLVM, which editing IR needs".into()))?;
        let borrowed = library.major != toolchain.major;
        let options = library.reading_args(code);
        Ok(Self {
            toolchain: toolchain.clone(),
            library: library.clone(),
            options,
            borrowed,
            old: toolchain.major < POISON,
            suspects: Vec::new(),
            idle: Mutex::default(),
            cancel: cancel.clone(),
        })
    }

    fn readable(&self, code: &Code) -> Result<Code> {
        Ok(match self.borrowed && code.is_bitcode() {
            true => Code::ir(&code.name, self.toolchain.print(code, &self.cancel)?),
            false => code.clone(),
        })
    }

    /// The toolchain's `code` in the form that is edited.
    pub fn adopt(&self, code: &Code) -> Result<(Code, Size)> {
        self.edit(&self.readable(code)?, Edit::Nothing)?
            .result
            .map_err(|error| {
                Uneditable(format!(
                    "{} cannot edit {}: {error}",
                    self.library, code.name
                ))
                .into()
            })
    }

    /// The result is in a form that the toolchain reads.
    pub fn edit(&self, code: &Code, edit: Edit) -> Result<Edited> {
        self.ask(code, edit, self.borrowed)
    }

    /// Tidy text.
    pub fn text(&self, code: &Code) -> Result<Code> {
        Ok(self
            .ask(code, Edit::Nothing, true)?
            .result
            .map_err(anyhow::Error::msg)?
            .0)
    }

    /// `code` with only one function, and with or without those that it refers to.
    pub fn focus(
        &self,
        code: &Code,
        function: &str,
        callees: bool,
    ) -> Result<Option<(Code, Size)>> {
        Ok(self
            .edit(
                &self.readable(code)?,
                Edit::Focus {
                    function: function.into(),
                    callees,
                },
            )?
            .result
            .ok())
    }

    /// What `check` first makes of one of the callees of `function` by itself, the smallest first.
    /// `code` is `function` with its callees, as [`Self::focus`] gives it.
    pub fn first_callee<T: Send>(
        &self,
        code: &Code,
        function: &str,
        check: impl Fn(&str, Code, Size, &Cancel) -> Result<Option<T>> + Sync,
    ) -> Result<Option<T>> {
        let mut callees = self.toolchain.describe(code, &self.cancel)?.functions;
        callees.retain(|callee| callee.size > 0 && *callee.name != *function);
        callees.sort_by_key(|callee| callee.size);
        let found = first_success(callees.len(), &self.cancel, |place, cancel| {
            let name = &callees[place].name;
            match self.focus(code, name, false)? {
                Some((own, size)) => check(name, own, size, cancel),
                None => Ok(None),
            }
        })?;
        Ok(found.map(|(_, made)| made))
    }

    /// One instruction of `code`. It has the attributes of the whole, and is most unlikely to fail.
    pub fn sample(&self, code: &Code) -> Result<Option<Code>> {
        let reduced = |code: &Code, reduction, sites| {
            let edited = self.edit(code, Edit::Reduce(reduction, sites))?;
            anyhow::Ok(edited.result.ok().map(|(code, _)| code))
        };
        match reduced(&self.readable(code)?, Reduction::StraightWindow, 0..1)? {
            Some(first) => reduced(&first, Reduction::Functions, 1..u32::MAX),
            None => Ok(None),
        }
    }

    fn ask(&self, code: &Code, edit: Edit, text: bool) -> Result<Edited> {
        let idle = self.idle.lock().expect("no holder panics").pop();
        // An edit is quick, and the last one of a reduction that is cancelled must still be saved.
        let limits = Limits {
            time: Duration::from_secs(1 << 30),
            memory: None,
        };
        let mut job = idle.map_or_else(
            || {
                self.library.server()?.job(
                    &Request::Edit(self.options.clone()),
                    limits,
                    &Cancel::new(),
                )
            },
            Ok,
        )?;
        let request = EditRequest {
            code: code.clone(),
            edit,
            text,
            old: self.old,
            suspects: self.suspects.clone(),
        };
        let answer = job.tell(&request).and_then(|()| job.message());
        // LLVM may die of an edit that has made nonsense; that is one candidate less.
        let Ok(Some(edited)) = answer else {
            let said = job
                .finish()
                .map(|ended| String::from_utf8_lossy(&ended.console).into_owned())
                .unwrap_or_default();
            return Ok(Edited {
                sites: 0,
                result: Err(format!("the edit killed LLVM: {said}")),
                suspect: None,
            });
        };
        self.idle.lock().expect("no holder panics").push(job);
        Ok(edited)
    }
}
