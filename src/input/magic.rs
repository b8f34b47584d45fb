//! What a file's first bytes tell: that it is a container, or that it is nothing that phiscope reads.

use std::io::{self, Read};
use std::path::Path;

use anyhow::anyhow;

use super::Kind;

/// Enough to tell a format by.
pub(super) const HEAD: u64 = 4096;
pub(super) const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Container {
    Gzip,
    Zlib,
    Tar,
    Zip,
    #[strum(to_string = "offload bundle")]
    Bundle,
}

impl Container {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The fourth form, `x^`, is also text; it is zlib only if it goes on as none.
            [0x78, 0x01 | 0x9c | 0xda, ..] => Some(Self::Zlib),
            [0x78, 0x5e, ..] if str::from_utf8(&head[..head.len().min(32)]).is_err() => {
                Some(Self::Zlib)
            }
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Zip),
            _ if head.starts_with(BUNDLE) => Some(Self::Bundle),
            _ if matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) => Some(Self::Tar),
            _ => None,
        }
    }
}

/// Whether a file that starts so can be told to be of no use without reading on.
pub(super) fn is_unknown(head: &[u8]) -> bool {
    head.contains(&0)
        && Container::of(head).is_none()
        && Kind::of_binary(head).is_none()
        && encoding_rs::Encoding::for_bom(head).is_none()
}

/// The error for bytes that are neither text nor a format that phiscope reads.
pub(super) fn unknown(path: &Path, head: &[u8]) -> anyhow::Error {
    if head.starts_with(b"\x7fELF") {
        return anyhow!(
            "{} is an ELF file, but no AMDGPU code object: it is cut off, or for another machine",
            path.display()
        );
    }
    const PACKERS: [(&[u8], &str, &str); 7] = [
        (b"\xfd7zXZ", "xz", "xz -d"),
        (b"\x28\xb5\x2f\xfd", "zstd", "zstd -d"),
        (b"BZh", "bzip2", "bzip2 -d"),
        (b"\x1f\x9d", "compress", "gzip -d"),
        (b"7z\xbc\xaf", "7-Zip", "7z x"),
        (b"Rar!", "RAR", "unrar x"),
        (
            b"CCOB",
            "clang's bundler",
            "clang-offload-bundler --unbundle",
        ),
    ];
    let path = path.display();
    match PACKERS.iter().find(|(magic, ..)| head.starts_with(magic)) {
        Some((_, packer, command)) => {
            anyhow!(
                "{path} is packed with {packer}, which phiscope does not read; unpack it with `{command}`"
            )
        }
        None if head
            .iter()
            .filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
            .count()
            * 100
            < head.len() =>
        {
            let line = head
                .iter()
                .take_while(|byte| **byte != 0)
                .filter(|byte| **byte == b'\n')
                .count();
            anyhow!(
                "{path} is text with a NUL byte in line {}, so it is damaged",
                line + 1
            )
        }
        None => anyhow!(
            "{path} is neither text nor LLVM bitcode, SPIR-V, a code object or a gzip, zlib, zip or tar file"
        ),
    }
}

pub(super) fn head(reader: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.take(HEAD).read_to_end(&mut head)?;
    Ok(head)
}
