//! What the command line asks the workbench to open: one variant, two to compare, or a matrix.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Start;
use crate::input::{Input, Kind};
use crate::trace::Stage;
use crate::triage::{Row, matrix};
use crate::variant::{Options, Variant};

/// More files than this are read only when their turn comes, and the picker lists one file's variants.
const FEW: usize = 16;

/// All that a matrix is made of.
pub struct Sweep {
    /// As the user named them.
    pub paths: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
    pub options: Options,
    /// Rows that were read back already.
    pub saved: Vec<Row>,
}

pub struct Opening {
    pub(super) variants: Vec<Variant>,
    pub(super) sweep: Option<Sweep>,
    /// If it opens on the matrix, the empty module that stands behind that until a cell is opened.
    pub(super) blank: Option<Variant>,
    pub(super) start: Start,
}

impl From<Vec<Variant>> for Opening {
    /// There must be a variant.
    fn from(variants: Vec<Variant>) -> Opening {
        Opening {
            variants,
            sweep: None,
            blank: None,
            start: Start::default(),
        }
    }
}

impl Opening {
    pub fn at(self, start: Start) -> Opening {
        Opening { start, ..self }
    }

    pub fn of(paths: &[PathBuf], options: &Options) -> Result<Opening> {
        ensure!(!paths.is_empty(), "name a file to open");
        let all = matrix::expand(paths);
        ensure!(
            !all.is_empty(),
            "there is no .cl, .ll, .bc or .mir file in {}",
            paths[0].display()
        );
        let (mut variants, mut refusals, mut saved) = (Vec::new(), Vec::new(), Vec::new());
        let (mut files, mut piped, many) = (Vec::new(), false, all.len() > FEW);
        for file in &all {
            let input = match many && file.is_file() {
                true => None,
                false => match Input::read(file) {
                    Ok(input) => Some(Arc::new(input)),
                    // Among many, one that is there and cannot be read is a line of the matrix.
                    Err(_) if all.len() > 2 && file.is_file() => None,
                    Err(error) => return Err(error),
                },
            };
            if let Some(input) = input {
                if let Some(rows) = Row::read_all(&input.text) {
                    saved.extend(
                        rows.map_err(|error| Row::misread(&input, &error))
                            .map_err(anyhow::Error::msg)?,
                    );
                    continue;
                }
                piped |= file == Path::new("-") || !file.is_file();
                for choice in options.choices(input.kind)? {
                    match options.variant_of(&input, &choice) {
                        Ok(variant) => variants.push(variant),
                        Err(error) => refusals.push(error),
                    }
                }
            }
            files.push(file.clone());
        }
        // What came through a pipe cannot be read again for a matrix.
        if !refusals.is_empty() && (piped || variants.is_empty() && saved.is_empty()) {
            return Err(refusals.remove(0));
        }
        let is_matrix =
            all.len() > 2 || variants.len() > 2 || !refusals.is_empty() || !saved.is_empty();
        if piped && !variants.is_empty() || !is_matrix && variants.len() == 1 {
            return Ok(variants.into());
        }
        Ok(Opening {
            variants,
            start: Start::default(),
            blank: is_matrix.then(|| blank(options)).transpose()?,
            sweep: Some(Sweep {
                paths: paths.into(),
                files,
                options: options.clone(),
                saved,
            }),
        })
    }
}

fn blank(options: &Options) -> Result<Variant> {
    let input = Input::from_bytes("blank.ll", "declare void @blank()\n")?;
    let plain = Options {
        llvm: options.llvm.clone(),
        until: Some(Stage::Ir),
        ..Options::default()
    };
    plain.variant_of(&input.into(), &plain.choices(Kind::Ir)?[0])
}
