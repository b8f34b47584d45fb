//! Source diagnostics and their fix-its, from libclang.

use std::ffi::{CString, c_int, c_ulong};
use std::path::Path;
use std::ptr::null_mut;

use clang_sys::*;

use super::api::{borrowed, c_string};
use super::protocol::{Parse, Wanted};
use crate::failure::{Diagnostic, FixIt, Location, Severity};

pub(super) fn load_library(path: &Path) -> Result<(), String> {
    // SAFETY: a worker has one thread. `clang-sys` takes the library from the first variable; the
    // second keeps libclang from parsing on a thread of its own.
    unsafe {
        std::env::set_var("LIBCLANG_PATH", path);
        std::env::set_var("LIBCLANG_NOTHREADS", "1");
    }
    load()
}

pub(super) fn parse(request: &Parse) -> Result<CXTranslationUnit, String> {
    let file = c_string(&request.file.to_string_lossy());
    let args: Vec<CString> = request.args.iter().map(|arg| c_string(arg)).collect();
    let args: Vec<_> = args.iter().map(|arg| arg.as_ptr()).collect();
    let mut text = CXUnsavedFile {
        Filename: file.as_ptr(),
        Contents: request.text.as_ptr().cast(),
        Length: request.text.len() as c_ulong,
    };
    // SAFETY: every pointer outlives the call, and the counts are the vectors'.
    let unit = unsafe {
        clang_parseTranslationUnit(
            clang_createIndex(0, 0),
            file.as_ptr(),
            args.as_ptr(),
            args.len() as c_int,
            &mut text,
            1,
            match request.wanted {
                Wanted::Declarations => CXTranslationUnit_SkipFunctionBodies,
                Wanted::Diagnostics | Wanted::Tree => CXTranslationUnit_None,
            },
        )
    };
    if unit.is_null() {
        Err(format!("libclang cannot parse {}", request.file.display()))
    } else {
        Ok(unit)
    }
}

pub(super) fn diagnostics(unit: CXTranslationUnit) -> Vec<Diagnostic> {
    // SAFETY: the unit lives until the job ends, and so does all that it hands out.
    unsafe { read_set(clang_getDiagnosticSetFromTU(unit)) }
}

unsafe fn read_set(set: CXDiagnosticSet) -> Vec<Diagnostic> {
    // SAFETY: the indexes are below the counts that libclang gives.
    unsafe {
        let read = |index| {
            let raw = clang_getDiagnosticInSet(set, index);
            let fix = |index| {
                let mut range = clang_getNullRange();
                let replacement = string(clang_getDiagnosticFixIt(raw, index, &mut range));
                Some(FixIt {
                    start: location(clang_getRangeStart(range))?,
                    end: location(clang_getRangeEnd(range))?,
                    replacement,
                })
            };
            Diagnostic {
                severity: match clang_getDiagnosticSeverity(raw) {
                    level if level >= CXDiagnostic_Error => Severity::Error,
                    level if level == CXDiagnostic_Warning => Severity::Warning,
                    _ => Severity::Note,
                },
                message: string(clang_getDiagnosticSpelling(raw)),
                location: location(clang_getDiagnosticLocation(raw)),
                fixes: (0..clang_getDiagnosticNumFixIts(raw))
                    .filter_map(fix)
                    .collect(),
                notes: read_set(clang_getChildDiagnostics(raw)),
            }
        };
        (0..clang_getNumDiagnosticsInSet(set)).map(read).collect()
    }
}

/// The place in the file as it is on disk, whatever `#line` says; for a macro, where it is used.
unsafe fn location(raw: CXSourceLocation) -> Option<Location> {
    let (mut file, mut line, mut column) = (null_mut(), 0, 0);
    // SAFETY: libclang allows a null pointer for what is not wanted.
    unsafe {
        clang_getFileLocation(raw, &mut file, &mut line, &mut column, null_mut());
        (!file.is_null()).then(|| Location {
            file: string(clang_getFileName(file)),
            line,
            column,
        })
    }
}

pub(super) unsafe fn string(raw: CXString) -> String {
    // SAFETY: the string is copied before it is freed.
    unsafe {
        let copy = borrowed(clang_getCString(raw));
        clang_disposeString(raw);
        copy
    }
}
