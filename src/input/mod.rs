//! What the user brought, known by its content and not by its name.

pub mod bitcode;
pub mod header;
mod kind;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::llvm::protocol::{Code, is_bitcode};
pub use kind::Kind;

/// A hundred times the IR of Blender's Cycles.
pub const SIZE_LIMIT: u64 = 1 << 30;

#[derive(Debug)]
pub struct Input {
    /// `-` for standard input.
    pub path: PathBuf,
    pub kind: Kind,
    /// UTF-8 with plain line feeds and no byte order mark; empty for bitcode.
    pub text: Arc<str>,
    bitcode: Vec<u8>,
    /// Another program can read the same from `path`.
    pub on_disk: bool,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        let shown = path.display();
        let stdin = path == Path::new("-");
        let file = File::open(if stdin { Path::new("/dev/stdin") } else { path });
        let file = file.with_context(|| format!("cannot open {shown}{}", similar_file(path)))?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            bail!("{shown} is a folder; name a kernel in it");
        }
        let mut bytes = Vec::new();
        if metadata.len() <= SIZE_LIMIT {
            file.take(SIZE_LIMIT + 1)
                .read_to_end(&mut bytes)
                .with_context(|| format!("cannot read {shown}"))?;
        }
        if metadata.len().max(bytes.len() as u64) > SIZE_LIMIT {
            bail!(
                "{shown} is larger than {} MiB, the most that phiscope reads",
                SIZE_LIMIT >> 20
            );
        }
        Self::new(path, bytes, metadata.is_file() && !stdin)
    }

    /// An input that is not a file, or not as the file has it.
    pub fn from_bytes(path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Result<Self> {
        Self::new(path.as_ref(), bytes.into(), false)
    }

    fn new(path: &Path, bytes: Vec<u8>, on_disk: bool) -> Result<Self> {
        if is_bitcode(&bytes) {
            return Ok(Self {
                path: path.into(),
                kind: Kind::Bitcode,
                text: "".into(),
                bitcode: bytes,
                on_disk,
            });
        }
        let (text, encoding, _) = encoding_rs::UTF_8.decode(&bytes);
        if text.trim().is_empty() {
            bail!("{} is empty", path.display());
        }
        if text.contains('\0') {
            bail!(
                "{} is neither text nor LLVM bitcode; if it is packed, unpack it first",
                path.display()
            );
        }
        let text: Arc<str> = if text.contains('\r') {
            text.replace("\r\n", "\n").into()
        } else {
            text.into()
        };
        let on_disk = on_disk && encoding == encoding_rs::UTF_8;
        Ok(Self {
            path: path.into(),
            kind: Kind::of(&text, path),
            text,
            bitcode: Vec::new(),
            on_disk,
        })
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub fn bytes(&self) -> &[u8] {
        if self.kind == Kind::Bitcode {
            &self.bitcode
        } else {
            self.text.as_bytes()
        }
    }

    /// IR, bitcode or MIR as a tool's input.
    pub fn code(&self) -> Code {
        Code {
            mir: self.kind == Kind::Mir,
            ..Code::ir(self.name(), self.bytes())
        }
    }
}

/// The end of a message about a missing file: the neighbour that was probably meant.
fn similar_file(path: &Path) -> String {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let wanted = path.file_name().unwrap_or_default().to_string_lossy();
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    let close = names
        .iter()
        .filter(|name| (1..=3).contains(&strsim::damerau_levenshtein(name, &wanted)));
    let nearest = crate::nearest::nearest(&wanted, close.map(String::as_str));
    nearest
        .map(|name| format!(" (the nearest file is '{name}')"))
        .unwrap_or_default()
}
