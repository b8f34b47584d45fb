//! A folder that shows a failure without phiscope: the input, a script, a lit test and a report.

mod case;
mod lit;
mod markdown;
mod script;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Finding, Row};
use crate::failure::Outcome;
use crate::oracle::Recipe;
use crate::output;
use crate::printable::printable;
use crate::trace::Trace;
use crate::worker::Cancel;
use case::cases;
use lit::lit_test;
use markdown::markdown;
use script::{prove, script};

pub struct Written {
    pub files: Vec<PathBuf>,
    /// Why `repro.sh` is not known to show the failure, if it is not.
    pub doubt: Option<String>,
}

impl Written {
    pub fn sentence(&self, folder: &Path) -> String {
        let names = self.files.iter().filter_map(|file| file.file_name());
        let names: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
        let proof = (self.doubt.as_deref()).unwrap_or("repro.sh was run, and shows the failure");
        format!(
            "wrote {} in {}; {proof}",
            names.join(", "),
            folder.display()
        )
    }
}

pub fn write(trace: &Trace, finding: &Finding, folder: &Path, cancel: &Cancel) -> Result<Written> {
    let variant = trace.variant();
    let limits = Recipe::whole(trace).map_or(variant.limits(0), |recipe| recipe.limits);
    let mut proven = None;
    let mut doubt = None;
    // Each is tried in a folder of its own, so that the user's gets only the one that is kept.
    for case in cases(trace, finding, cancel)? {
        doubt = prove(&case, finding, limits, cancel)?;
        proven = Some(case);
        if doubt.is_none() {
            break;
        }
    }
    let case = proven.context("there is no input to report")?;
    let markdown = markdown(trace, finding, &case, cancel);
    let text = std::str::from_utf8(&case.content)
        .ok()
        .filter(|_| !case.name.ends_with(".bc"));
    let test = text.map(|text| {
        (
            case.name.replace("repro", "test"),
            lit_test(&case, text, finding),
        )
    });

    let script = script(&case, finding, limits);
    let mut files = vec![
        (case.name, &case.content[..]),
        ("report.md", markdown.as_bytes()),
    ];
    files.extend(test.iter().map(|(name, text)| (&**name, text.as_bytes())));
    files.push(("repro.sh", script.as_bytes()));
    output::write_folder(folder, &files, &[&variant.input.path])?;
    Ok(Written {
        files: files.iter().map(|(name, _)| folder.join(name)).collect(),
        doubt,
    })
}

/// The same for the same signature, in any sweep.
pub fn folder_name(row: &Row) -> String {
    let hash = row
        .signature
        .iter()
        .flat_map(|signature| signature.bytes())
        .fold(0_u32, |hash, byte| {
            hash.wrapping_mul(31).wrapping_add(byte.into())
        });
    let pass: String = row
        .pass
        .iter()
        .flat_map(|pass| pass.chars())
        .filter(|letter| letter.is_ascii_alphanumeric() || *letter == '-')
        .collect();
    format!("{}-{pass}-{hash:08x}", row.outcome.unwrap_or(Outcome::Ok))
}

fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}
