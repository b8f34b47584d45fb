//! A kernel's sizes, arguments and expected outputs, and the files that they come in.

mod element;
mod fit;
mod generate;
mod grid;
mod npy;
mod piglit;
mod sim;
mod smaller;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::input::{Input, beside};
use crate::llvm::program::Kernel;
pub use element::{Element, Scalar};
pub use fit::choose_kernel;
pub use generate::Recipe;
pub use grid::Grid;
pub use piglit::has_program;
pub use write::{header, piglit_text};

/// The most bytes in one argument.
pub const SIZE_LIMIT: u64 = 2 << 30;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    pub name: String,
    /// `None` for a program's only kernel.
    pub kernel: Option<String>,
    pub dimensions: usize,
    pub global: [u64; 3],
    /// `None` leaves it to the executor.
    pub local: Option<[u64; 3]>,
    pub offset: [u64; 3],
    pub arguments: BTreeMap<usize, Argument>,
    /// The test is that the outputs are not as expected.
    pub expects_failure: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Value(Data),
    Buffer(Buffer),
    /// So many bytes of local memory; for a pointer to anything else, null.
    Null(u64),
    /// An image or a sampler.
    Opaque,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Data {
    pub element: Element,
    pub bytes: Arc<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    /// What its contents are compared and shown as.
    pub element: Element,
    pub size: usize,
    /// `None` if it starts uninitialised.
    pub initial: Option<Data>,
    pub expected: Option<Expected>,
    /// The launch asks for it to be printed.
    pub dump: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expected {
    pub bytes: Arc<Vec<u8>>,
    pub tolerance: Option<Tolerance>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    Ulps(u64),
    Absolute(f64),
}

impl Buffer {
    pub fn holding(data: Data) -> Self {
        Self {
            element: data.element,
            size: data.bytes.len(),
            initial: Some(data),
            expected: None,
            dump: false,
        }
    }
}

impl Launch {
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.arguments
            .iter()
            .filter_map(|(&place, argument)| match argument {
                Argument::Buffer(buffer) => Some((place, buffer)),
                _ => None,
            })
    }

    pub fn buffers_mut(&mut self) -> impl Iterator<Item = (usize, &mut Buffer)> {
        self.arguments
            .iter_mut()
            .filter_map(|(&place, argument)| match argument {
                Argument::Buffer(buffer) => Some((place, buffer)),
                _ => None,
            })
    }

    pub fn has_expectations(&self) -> bool {
        self.buffers().any(|(_, buffer)| buffer.expected.is_some())
    }

    /// The buffers by which a run is judged: those with expected contents, or else all.
    pub fn outputs(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        let all = !self.has_expectations();
        self.buffers()
            .filter(move |(_, buffer)| all || buffer.expected.is_some())
    }
}

/// A file of launches for one program.
#[derive(Clone, Debug, Default)]
pub struct Suite {
    pub path: PathBuf,
    pub name: String,
    /// The program, if the file is not itself that.
    pub program: Option<Source>,
    pub build_options: String,
    pub expects_build_failure: bool,
    /// OpenCL C's version, as 120 for 1.2.
    pub least_version: u32,
    pub extensions: Vec<String>,
    launches: Vec<Launch>,
    /// An Oclgrind file, whose arguments can be read only with the kernel's types at hand.
    simulation: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    Text(String),
}

impl Suite {
    pub fn read(path: &Path) -> Result<Self> {
        let Some(suite) = Self::within(&Input::read_whole(path)?)? else {
            bail!(
                "{} is not a launch: it has no piglit [config] or [test] section, and does not start as an Oclgrind .sim file does",
                path.display()
            );
        };
        Ok(suite)
    }

    /// The launches that a file is, or has in its header.
    pub fn within(input: &Input) -> Result<Option<Self>> {
        let suite = match piglit::find(&input.text) {
            Some((text, line)) => Some(piglit::parse(&text, line, &input.path)?),
            None => sim::parse_head(&input.text, &input.path),
        };
        Ok(suite.map(|suite| Self {
            path: input.path.clone(),
            ..suite
        }))
    }

    /// Whether a file's launches are all that it holds.
    pub fn is_all_of(input: &Input) -> bool {
        piglit::is_bare(&input.text) || sim::parse_head(&input.text, &input.path).is_some()
    }

    /// It only asks whether the program builds.
    pub fn is_build_test(&self) -> bool {
        self.launches.is_empty() && self.simulation.is_none()
    }

    /// The names of its launches.
    pub fn names(&self) -> Vec<String> {
        match self.launches.is_empty() {
            true => vec![self.name.clone()],
            false => self
                .launches
                .iter()
                .map(|launch| launch.name.clone())
                .collect(),
        }
    }

    pub fn launches(&self, kernels: &[Kernel]) -> Result<Vec<Launch>> {
        match &self.simulation {
            Some(text) => Ok(vec![
                sim::parse(text, kernels).with_context(|| self.path.display().to_string())?,
            ]),
            None => Ok(self.launches.clone()),
        }
    }
}

/// A buffer's contents from a raw or `.npy` file.
pub fn read_data(path: &Path, element: Option<Element>) -> Result<Data> {
    let shown = path.display();
    let file = path
        .metadata()
        .with_context(|| format!("cannot open {shown}"))?;
    if !file.is_file() || file.len() > SIZE_LIMIT || file.len() == 0 {
        bail!(
            "{shown} must be a plain file of 1 byte to {} GiB",
            SIZE_LIMIT >> 30
        );
    }
    let mut bytes = std::fs::read(path).with_context(|| format!("cannot read {shown}"))?;
    let stated = npy::unwrap(&mut bytes).with_context(|| format!("cannot read {shown}"))?;
    let element = element.unwrap_or(Element::of(stated.unwrap_or(Scalar::Uchar)));
    let alike = |stated: Scalar| {
        stated.size() == element.scalar.size() && stated.format() == element.scalar.format()
    };
    if let Some(stated) = stated.filter(|&stated| !alike(stated)) {
        bail!("{shown} holds {stated}, where {element} is wanted");
    }
    if !bytes.len().is_multiple_of(element.size()) {
        bail!(
            "{shown} holds {} bytes, which is no whole number of {element}",
            bytes.len()
        );
    }
    Ok(Data {
        element,
        bytes: bytes.into(),
    })
}
