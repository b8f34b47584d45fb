//! The drivers that doctor knows by name, from `drivers.toml`.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

/// `drivers.toml` explains each key.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Known {
    pub name: String,
    library: String,
    pub package: String,
    #[serde(default)]
    pub kernel_drivers: Vec<String>,
    pub enable: Option<String>,
    #[serde(default)]
    pub hiders: Vec<String>,
    pub fp64: Option<(String, String)>,
    pub dump: String,
    pub dumped: String,
}

pub fn all() -> &'static [Known] {
    #[derive(Deserialize)]
    struct Table {
        driver: Vec<Known>,
    }
    static TABLE: LazyLock<Table> =
        LazyLock::new(|| toml::from_str(include_str!("drivers.toml")).expect("tested"));
    &TABLE.driver
}

pub fn by_library(library: &OsStr) -> Option<&'static Known> {
    let file = Path::new(library).file_name()?.to_string_lossy();
    all().iter().find(|known| file.starts_with(&known.library))
}

impl Known {
    pub fn reinstall(&self) -> String {
        format!("sudo apt install --reinstall {}", self.package)
    }
}
