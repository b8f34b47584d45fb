//! What the user brought, known by its content and not by its name.
//!
//! A path leads to programs in three moves: containers are unpacked (`unpack`), a text is cut into the
//! programs that it holds (`split`), and a driver's dump gives up what it records (`dumps`). `find`
//! names each program so that the name alone leads back to it.

mod command;
mod dumps;
mod find;
mod kind;
mod magic;
mod object;
mod paste;
mod quoted;
mod record;
pub mod scratch;
mod spirv;
mod split;
mod spot;
mod tool;
mod unpack;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::llvm::protocol::Code;
pub use command::acts;
pub use find::{Entry, beside, expand, expand_with, list, table};
pub use kind::{Dialect, Kind};
pub use record::Record;

/// The most that a file may have, or unpack to: a hundred times the IR of Blender's Cycles.
pub const SIZE_LIMIT: u64 = 1 << 30;

/// One program.
#[derive(Clone, Debug)]
pub struct Input {
    /// `-` for standard input. After a `#` comes its place in an archive, or its number in a text.
    pub path: PathBuf,
    pub kind: Kind,
    /// UTF-8 with plain line feeds and no byte order mark; empty for bitcode and for a pass log.
    pub text: Arc<str>,
    binary: Arc<[u8]>,
    /// A pass log, which is never read whole.
    pub log: Option<Arc<File>>,
    /// Another program can read the same from `path`.
    pub on_disk: bool,
    pub record: Record,
}

impl Input {
    /// The one program that `path` holds or names.
    pub fn read(path: &Path) -> Result<Self> {
        let input = find::one(path)?;
        match input.kind {
            Kind::SpirV => spirv::translate(input),
            Kind::CodeObject => object::disassembled(input),
            _ => Ok(input),
        }
    }

    /// A file that is not searched for programs: a launch, or a header.
    pub fn read_whole(path: &Path) -> Result<Self> {
        let spot = find::file(path)?;
        Self::from_bytes(&spot.shown, spot.bytes()?)
    }

    /// An input that is not a file, or not as the file has it.
    pub fn from_bytes(path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let (path, bytes) = (path.as_ref(), bytes.into());
        match Kind::of_binary(&bytes) {
            Some(kind) => Ok(Self {
                binary: bytes.into(),
                ..Self::new(path, kind, "")
            }),
            None => {
                let text = decode(path, &bytes)?;
                let kind = Kind::of(&text).unwrap_or_else(|| Kind::by_name(path));
                Ok(Self::new(path, kind, &text))
            }
        }
    }

    fn new(path: &Path, kind: Kind, text: &str) -> Self {
        Self {
            path: path.into(),
            kind,
            text: text.into(),
            binary: Arc::default(),
            log: None,
            on_disk: false,
            record: Record::default(),
        }
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub fn bytes(&self) -> &[u8] {
        if self.binary.is_empty() {
            self.text.as_bytes()
        } else {
            &self.binary
        }
    }

    /// IR, bitcode or MIR as a tool's input.
    pub fn code(&self) -> Code {
        Code {
            mir: self.kind == Kind::Mir,
            ..Code::ir(self.name(), self.bytes())
        }
    }

    /// Its kind; for source, its language.
    pub fn language(&self) -> String {
        match self.kind {
            Kind::Source => self.record.dialect.to_string(),
            kind => kind.to_string(),
        }
    }

    pub fn compiles(&self) -> bool {
        self.kind.compiles() && self.record.dialect != Dialect::Brook
    }

    /// The error for text in which no language was found.
    pub fn check_known(&self) -> Result<()> {
        if self.kind == Kind::Text {
            bail!(
                "{} is text in which phiscope finds no kernel source, IR, MIR, assembly or pass log",
                self.name()
            );
        }
        Ok(())
    }
}

fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.trim().is_empty() {
        bail!("{} is empty", path.display());
    }
    if memchr::memchr(0, text.as_bytes()).is_some() {
        return Err(magic::unknown(path, bytes));
    }
    Ok(if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into_owned()
    })
}
