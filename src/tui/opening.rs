//! What the command line asks the workbench to open: one variant, two to compare, or a matrix.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Start;
use crate::input::{self, Entry, Input, Kind};
use crate::trace::Stage;
use crate::triage::Row;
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
    /// What the files hold, if they are more than plain kernels.
    pub programs: Vec<Entry>,
}

pub struct Opening {
    pub(super) variants: Vec<Variant>,
    pub(super) sweep: Option<Sweep>,
    /// If it opens on the matrix, the empty module that stands behind that until a cell is opened.
    pub(super) blank: Option<Variant>,
    pub(super) start: Start,
    /// It opens on the list of programs.
    pub(super) has_list: bool,
}

impl From<Vec<Variant>> for Opening {
    /// There must be a variant.
    fn from(variants: Vec<Variant>) -> Opening {
        Opening {
            variants,
            sweep: None,
            blank: None,
            start: Start::default(),
            has_list: false,
        }
    }
}

impl Opening {
    pub fn at(self, start: Start) -> Opening {
        Opening { start, ..self }
    }

    pub fn of(paths: &[PathBuf], options: &Options) -> Result<Opening> {
        ensure!(!paths.is_empty(), "name a file to open");
        if let [only] = paths {
            let programs = input::list(only)?;
            let mut compiled = programs
                .iter()
                .filter(|program| program.compiles)
                .peekable();
            // A folder of kernels is a matrix.
            let is_plain = compiled.peek().is_some() && compiled.all(|program| program.is_plain);
            if !is_plain && (programs.len() > 1 || only.is_dir()) {
                return Self::of_programs(only, programs, options);
            }
        }
        let all = input::expand(paths);
        ensure!(
            !all.is_empty(),
            "there is no kernel source, IR or MIR in {}",
            paths[0].display()
        );
        let viewing = options.viewing();
        let (mut variants, mut refusals, mut saved) = (Vec::new(), Vec::new(), Vec::new());
        let (mut files, many) = (Vec::new(), all.len() > FEW);
        for file in &all {
            let input = match many && !file.is_dir() {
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
                let choices = options.choices(input.kind)?;
                if all.len() == 1 && choices.len() == 1 {
                    return Ok(viewing.offered(&input)?.into());
                }
                for choice in choices {
                    match viewing.variant_of(&input, &choice) {
                        Ok(variant) => variants.push(variant),
                        Err(error) => refusals.push(error),
                    }
                }
            }
            files.push(file.clone());
        }
        if !refusals.is_empty() && variants.is_empty() && saved.is_empty() {
            return Err(refusals.remove(0));
        }
        let is_matrix =
            all.len() > 2 || variants.len() > 2 || !refusals.is_empty() || !saved.is_empty();
        if !is_matrix && variants.len() == 1 {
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
                programs: Vec::new(),
            }),
            has_list: false,
        })
    }

    /// Behind the list stands the first program that opens; a by-product only if no other does.
    fn of_programs(path: &Path, programs: Vec<Entry>, options: &Options) -> Result<Opening> {
        let mut order = Vec::from_iter(&programs);
        order.sort_by_key(|program| program.minor);
        let open = |program: &Entry| {
            options
                .viewing()
                .offered(&Input::read(&program.path)?.into())
        };
        let variants = open(order[0]).or_else(|error| {
            order
                .iter()
                .skip(1)
                .take(FEW)
                .find_map(|program| open(program).ok())
                .ok_or(error)
        })?;
        let compiled = programs
            .iter()
            .filter(|program| program.compiles && !program.minor);
        Ok(Opening {
            has_list: programs.len() > 1 || variants.len() > 2,
            sweep: Some(Sweep {
                paths: vec![path.into()],
                files: compiled.map(|program| program.path.clone()).collect(),
                options: options.clone(),
                saved: Vec::new(),
                programs,
            }),
            ..variants.into()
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
