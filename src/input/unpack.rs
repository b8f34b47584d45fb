//! Containers to plain files: gzip and zlib give a file; tar, zip and clang's offload bundles, a folder.
//!
//! Only files and folders are made, never links, and only under names that stay inside, so nothing
//! can be written elsewhere. A container within one is replaced by what it holds.

use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::SIZE_LIMIT;
use super::magic::{BUNDLE, Container, head, is_unknown};

const DEPTH_LIMIT: u32 = 6;
const FILE_LIMIT: u64 = 20_000;

/// An error that is no fault of the format.
#[derive(Debug)]
struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// What may still be unpacked.
struct Budget {
    bytes: u64,
    files: u64,
}

/// Makes a file or a folder at `to`.
pub(super) fn unpack(file: &Path, container: Container, shown: &Path, to: &Path) -> Result<()> {
    let mut budget = Budget {
        bytes: SIZE_LIMIT,
        files: FILE_LIMIT,
    };
    let mut attempt = || {
        let file = File::open(file)?;
        // gzip ends with its size, but one that is cut off ends with anything. Counting is far quicker than writing.
        let (mut size, end) = ([0; 4], file.metadata()?.len().saturating_sub(4));
        if container == Container::Gzip
            && file.read_exact_at(&mut size, end).is_ok()
            && u64::from(u32::from_le_bytes(size)) > SIZE_LIMIT
        {
            let mut plain = flate2::read::MultiGzDecoder::new(&file).take(SIZE_LIMIT + 1);
            let mut plain = BufReader::with_capacity(1 << 18, &mut plain);
            budget.foresee(io::copy(&mut plain, &mut io::sink())?, 1)?;
            (&file).rewind()?;
        }
        budget.stream(&mut BufReader::new(file), to, 0)
    };
    attempt().map_err(|error| {
        let _ = fs::remove_dir_all(to).or_else(|_| fs::remove_file(to));
        let shown = shown.display();
        let is_full = (error.downcast_ref::<io::Error>())
            .is_some_and(|error| error.kind() == io::ErrorKind::StorageFull);
        match error.downcast_ref::<Refused>() {
            Some(reason) => anyhow!("{shown} {reason}"),
            None if is_full => anyhow!("there is no room to unpack {shown}; set TMPDIR"),
            None => anyhow!("{shown} is a {container} file that is cut off or damaged: {error:#}"),
        }
    })
}

impl Budget {
    /// Refuses at once what announces that it is too large.
    fn foresee(&self, bytes: u64, files: u64) -> Result<()> {
        let over = |what: String| {
            Refused(format!(
                "unpacks to more than {what}, the most that phiscope takes"
            ))
        };
        ensure!(
            bytes <= self.bytes,
            over(format!("{} MiB", SIZE_LIMIT >> 20))
        );
        ensure!(files <= self.files, over(format!("{FILE_LIMIT} files")));
        Ok(())
    }

    fn spend(&mut self, bytes: u64, files: u64) -> Result<()> {
        self.foresee(bytes, files)?;
        (self.bytes, self.files) = (self.bytes - bytes, self.files - files);
        Ok(())
    }

    fn copy(&mut self, from: &mut dyn Read, to: &mut File) -> Result<()> {
        let mut from = BufReader::with_capacity(1 << 18, from.take(self.bytes + 1));
        self.spend(io::copy(&mut from, to)?, 0)
    }

    fn stream(&mut self, reader: &mut dyn Read, to: &Path, depth: u32) -> Result<()> {
        let head = head(reader)?;
        let (container, is_useless) = (Container::of(&head), is_unknown(&head));
        let mut reader = Cursor::new(&head).chain(reader);
        let Some(container) = container else {
            let mut file = File::create(to)?;
            // Its start is enough to say that it is no program.
            return match is_useless {
                true => self.copy(&mut &head[..], &mut file),
                false => self.copy(&mut reader, &mut file),
            };
        };
        ensure!(
            depth < DEPTH_LIMIT,
            Refused(format!("is packed more than {DEPTH_LIMIT} times over"))
        );
        match container {
            Container::Gzip => self.stream(
                &mut flate2::read::MultiGzDecoder::new(reader),
                to,
                depth + 1,
            ),
            Container::Zlib => {
                self.stream(&mut flate2::read::ZlibDecoder::new(reader), to, depth + 1)
            }
            Container::Tar => self.tar(&mut reader, to, depth),
            Container::Zip => {
                let mut whole = tempfile::tempfile()?;
                self.copy(&mut reader, &mut whole)?;
                whole.rewind()?;
                self.zip(whole, to, depth)
            }
            Container::Bundle => self.bundle(&mut reader, to, depth),
        }
    }

    fn tar(&mut self, reader: &mut dyn Read, to: &Path, depth: u32) -> Result<()> {
        fs::create_dir(to)?;
        // What is skipped is unpacked all the same, so the stream is bounded too.
        let mut archive = tar::Archive::new(reader.take(2 * SIZE_LIMIT));
        let mut declared = 0;
        for entry in archive.entries()? {
            let mut entry = entry?;
            declared = entry.size().saturating_add(declared);
            Budget {
                bytes: SIZE_LIMIT,
                files: 0,
            }
            .foresee(declared, 0)?;
            self.spend(0, 1)?;
            if entry.header().entry_type().is_file() {
                let name = entry.path()?.into_owned();
                self.member(&mut entry, &name, to, depth)?;
            }
        }
        Ok(())
    }

    fn zip(&mut self, file: File, to: &Path, depth: u32) -> Result<()> {
        fs::create_dir(to)?;
        let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
        let declared = archive.decompressed_size().unwrap_or(0);
        self.foresee(declared.try_into().unwrap_or(u64::MAX), 0)?;
        self.spend(0, archive.len() as u64)?;
        for place in 0..archive.len() {
            let mut entry = match archive.by_index(place) {
                Err(
                    error @ (zip::result::ZipError::UnsupportedArchive(_)
                    | zip::result::ZipError::CompressionMethodNotSupported(_)),
                ) => {
                    bail!(Refused(format!(
                        "cannot be read ({error}); unpack it first"
                    )))
                }
                entry => entry?,
            };
            if entry.is_file() {
                let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
                self.member(&mut entry, Path::new(&name), to, depth)?;
            }
        }
        Ok(())
    }

    /// After the magic come a count and, for each target, an offset, a size and a name.
    fn bundle(&mut self, reader: &mut dyn Read, to: &Path, depth: u32) -> Result<()> {
        fs::create_dir(to)?;
        let mut whole = Vec::new();
        reader.take(self.bytes + 1).read_to_end(&mut whole)?;
        self.foresee(whole.len() as u64, 0)?;
        let mut rest = &whole[BUNDLE.len()..];
        let number = |rest: &mut &[u8]| {
            let mut bytes = [0; 8];
            rest.read_exact(&mut bytes)
                .map(|()| u64::from_le_bytes(bytes) as usize)
        };
        for _ in 0..number(&mut rest)? {
            self.spend(0, 1)?;
            let (offset, size, length) =
                (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
            let name = rest.split_off(..length).context("a name is missing")?;
            let content = whole.get(offset..).and_then(|from| from.get(..size));
            let name = String::from_utf8_lossy(name).into_owned();
            self.member(
                &mut content.context("a part is missing")?,
                Path::new(&name),
                to,
                depth,
            )?;
        }
        Ok(())
    }

    fn member(
        &mut self,
        reader: &mut dyn Read,
        name: &Path,
        folder: &Path,
        depth: u32,
    ) -> Result<()> {
        let path = folder.join(inside(name));
        // A later member replaces an earlier one of its name, as in tar.
        let _ = fs::remove_dir_all(&path);
        let _ = fs::remove_file(&path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        self.stream(reader, &path, depth + 1)
    }
}

/// A member's name with nothing that leads out of the folder, and no `#`, which ends a name.
fn inside(name: &Path) -> PathBuf {
    let parts = name.components().filter_map(|part| match part {
        Component::Normal(part) => Some(part.to_string_lossy().replace('#', "_")),
        _ => None,
    });
    let path: PathBuf = parts.collect();
    if path.as_os_str().is_empty() {
        "unnamed".into()
    } else {
        path
    }
}
