//! Which drivers a loader loads, as `ocl_icd_loader.c` and Khronos' `icd_linux.c` decide it.
//!
//! | | ocl-icd | Khronos |
//! | --- | --- | --- |
//! | `OCL_ICD_VENDORS` | a folder, an `.icd` or a library; empty is unset | only a folder; empty is none |
//! | `OPENCL_VENDOR_PATH` | replaces the default folder | not read |
//! | `OCL_ICD_FILENAMES` | not read | more libraries, loaded first |
//! | an `.icd` names | its first line | all of it but a last newline |

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::word;

pub const VENDORS: &str = "OCL_ICD_VENDORS";
pub const VENDOR_PATH: &str = "OPENCL_VENDOR_PATH";
pub const FILENAMES: &str = "OCL_ICD_FILENAMES";

/// No path is longer.
const LONGEST: u64 = 4096;

pub type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

#[derive(Clone, Debug)]
pub struct Rules {
    pub is_ocl_icd: bool,
    pub reads_vendors: bool,
    pub reads_filenames: bool,
    /// The one that it was built with.
    pub folder: PathBuf,
}

/// Those of the loader that a fix would install.
impl Default for Rules {
    fn default() -> Self {
        Self {
            is_ocl_icd: true,
            reads_vendors: true,
            reads_filenames: false,
            folder: "/etc/OpenCL/vendors".into(),
        }
    }
}

/// One request to load a driver.
#[derive(Clone, Debug)]
pub struct Icd {
    /// The `.icd` file; the library, if a variable names that.
    pub path: PathBuf,
    /// That variable.
    pub named_by: Option<&'static str>,
    /// Or why it names none.
    pub library: Result<OsString, String>,
}

impl Icd {
    fn direct(library: &OsStr, variable: &'static str) -> Self {
        Self {
            path: library.into(),
            named_by: Some(variable),
            library: Ok(library.into()),
        }
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// The command after which it is no longer loaded.
    pub fn removal(&self) -> String {
        match self.named_by {
            Some(variable) => format!("unset {variable}"),
            None => format!("sudo mv {0} {0}.off", word(&self.path)),
        }
    }
}

impl Rules {
    /// From a loader's file. Forks and old versions differ and few say who they are, but none can
    /// read a variable whose name it does not hold.
    pub fn of(code: &[u8]) -> Self {
        let holds = |name: &str| memchr::memmem::find(code, name.as_bytes()).is_some();
        let is_folder = |text: &&[u8]| {
            let bare = text.strip_suffix(b"/").unwrap_or(text);
            text.starts_with(b"/") && bare.ends_with(b"/OpenCL/vendors")
        };
        let folder = code.split(|&byte| byte == 0).find(is_folder);
        Self {
            is_ocl_icd: holds(VENDOR_PATH),
            reads_vendors: holds(VENDORS),
            reads_filenames: holds(FILENAMES),
            folder: folder.map_or(Self::default().folder, |it| OsStr::from_bytes(it).into()),
        }
    }

    pub fn reads(&self, variable: &str) -> bool {
        match variable {
            VENDORS => self.reads_vendors,
            VENDOR_PATH => self.is_ocl_icd,
            _ => self.reads_filenames,
        }
    }

    /// A variable's value, as this loader sees it.
    fn value(&self, variable: &str, environment: Environment) -> Option<OsString> {
        environment(variable)
            .filter(|value| self.reads(variable) && !(self.is_ocl_icd && value.is_empty()))
    }

    /// The folder or file that it turns to, and the variable that sends it there.
    pub fn source(&self, environment: Environment) -> (PathBuf, Option<&'static str>) {
        let set = |name| Some((self.value(name, environment)?.into(), Some(name)));
        let named = set(VENDORS).or_else(|| set(VENDOR_PATH));
        named.unwrap_or((self.folder.clone(), None))
    }

    pub fn icds(&self, environment: Environment) -> Vec<Icd> {
        let listed = self.value(FILENAMES, environment).unwrap_or_default();
        let libraries = std::env::split_paths(&listed).filter(|it| !it.as_os_str().is_empty());
        let mut icds: Vec<_> = libraries
            .map(|library| Icd::direct(library.as_os_str(), FILENAMES))
            .collect();
        let (source, variable) = self.source(environment);
        if source.is_dir() || !self.is_ocl_icd || variable != Some(VENDORS) {
            icds.extend(self.in_folder(&source));
        } else if is_icd(&source) {
            let folder = self.value(VENDOR_PATH, environment);
            let beside = folder.map_or(self.folder.clone(), Into::into).join(&source);
            let is_bare = source.components().count() == 1 && beside.exists();
            icds.push(self.read(if is_bare { beside } else { source }));
        } else {
            icds.push(Icd::direct(source.as_os_str(), VENDORS));
        }
        icds
    }

    /// In the order of `readdir`, as both loaders take them.
    pub fn in_folder(&self, folder: &Path) -> Vec<Icd> {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let files = entries.map(|entry| entry.path()).filter(|it| is_icd(it));
        files.map(|file| self.read(file)).collect()
    }

    fn read(&self, path: PathBuf) -> Icd {
        let mut text = Vec::new();
        // Opening a pipe would wait for ever.
        let read = match path.metadata() {
            Ok(file) if !file.is_file() => Err(std::io::Error::other("it is no plain file")),
            _ => std::fs::File::open(&path).and_then(|it| it.take(LONGEST).read_to_end(&mut text)),
        };
        let whole = text.strip_suffix(b"\n").unwrap_or(&text);
        let ends = |&byte: &u8| byte == 0 || byte == b'\n' && self.is_ocl_icd;
        let library = match (read, whole.split(ends).next().unwrap_or_default()) {
            (Err(error), _) => Err(format!("it cannot be read: {error}")),
            (_, []) => Err("it names no library: its first line is empty".into()),
            (_, name) => Ok(OsStr::from_bytes(name).into()),
        };
        Icd {
            path,
            named_by: None,
            library,
        }
    }
}

fn is_icd(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "icd")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `@` stands for a folder that holds `default/OpenCL/vendors/a.icd` and `other/b.icd`.
    fn check(variables: &str, by_ocl_icd: &str, by_khronos: &str) {
        let top = tempfile::tempdir().unwrap();
        let spelled = |text: &str| text.replace('@', &top.path().to_string_lossy());
        for (file, text) in [
            ("@/default/OpenCL/vendors/a.icd", "liba.so\n"),
            ("@/other/b.icd", "libb.so"),
            ("@/other/c.icd.off", "libc.so"),
            ("@/lines/d.icd", "libd.so\n\n"),
        ] {
            let file = PathBuf::from(spelled(file));
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let environment = |name: &str| {
            let mut set = variables.split(' ').filter_map(|it| it.split_once('='));
            Some(spelled(set.find(|(own, _)| *own == name)?.1).into())
        };
        for (second, expected) in [(VENDOR_PATH, by_ocl_icd), (FILENAMES, by_khronos)] {
            let code = spelled(&format!(
                "\0{VENDORS}\0{second}\0@/default/OpenCL/vendors\0"
            ));
            let icds = Rules::of(code.as_bytes()).icds(&environment);
            let names = icds
                .into_iter()
                .map(|icd| icd.library.unwrap_or("?".into()));
            assert_eq!(names.collect::<Vec<_>>().join(" ".as_ref()), expected);
        }
    }

    #[test]
    fn the_loaders_read_the_variables_differently() {
        check("", "liba.so", "liba.so");
        check("OCL_ICD_VENDORS=@/other", "libb.so", "libb.so");
        check("OCL_ICD_VENDORS=", "liba.so", "");
        check("OCL_ICD_VENDORS=@/other/b.icd", "libb.so", "");
        check("OCL_ICD_VENDORS=a.icd", "liba.so", "");
        check("OCL_ICD_VENDORS=libx.so", "libx.so", "");
        check("OPENCL_VENDOR_PATH=@/other", "libb.so", "liba.so");
        check(
            "OPENCL_VENDOR_PATH=@/other OCL_ICD_VENDORS=b.icd",
            "libb.so",
            "",
        );
        check(
            "OCL_ICD_FILENAMES=x.so:y.so",
            "liba.so",
            "x.so y.so liba.so",
        );
        check("OCL_ICD_VENDORS=@/lines", "libd.so", "libd.so\n");
    }
}
