//! The one optional file of settings. Without [`load`], as in a program that uses this library, it is empty.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use serde::Deserialize;

const VARIABLE: &str = "PHISCOPE_CONFIG";

static CONFIG: OnceLock<Config> = OnceLock::new();

/// `phiscope config` explains each key.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub theme: Option<String>,
    pub toolchains: BTreeMap<String, PathBuf>,
    /// By the name of an option.
    pub defaults: BTreeMap<String, toml::Value>,
    /// By the name of a command of the workbench.
    pub keys: BTreeMap<String, Vec<String>>,
}

pub fn path() -> PathBuf {
    let usual = || {
        dirs::config_dir()
            .unwrap_or_default()
            .join("phiscope/config.toml")
    };
    std::env::var_os(VARIABLE).map_or_else(usual, PathBuf::from)
}

/// What an error about the settings starts with.
pub fn blame() -> String {
    format!("in {}", path().display())
}

pub fn load() -> Result<()> {
    let path = path();
    let is_usual = std::env::var_os(VARIABLE).is_none();
    let text = match std::fs::read_to_string(&path) {
        // Under `su` or in a container, HOME may be a folder that cannot be entered.
        Err(_) if is_usual && !path.exists() => String::new(),
        other => {
            other.with_context(|| format!("cannot read the settings in {}", path.display()))?
        }
    };
    let mut config: Config = toml::from_str(&text).with_context(blame)?;
    for place in config.toolchains.values_mut() {
        *place = match (place.strip_prefix("~"), dirs::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.parent().unwrap_or(Path::new("")).join(&place),
        };
    }
    CONFIG.get_or_init(|| config);
    Ok(())
}

pub fn get() -> &'static Config {
    CONFIG.get_or_init(Config::default)
}
