//! Each case in `tests/cases` gets its label, on every version.

use std::path::PathBuf;

use rayon::prelude::*;
use serde_json::Value;

use crate::harness::*;

pub struct Case {
    pub folder: PathBuf,
    pub label: toml::Table,
}

impl Case {
    pub fn named(name: &str) -> Self {
        let folder = PathBuf::from("tests/cases").join(name);
        Self {
            label: std::fs::read_to_string(folder.join("case.toml"))
                .unwrap()
                .parse()
                .unwrap(),
            folder,
        }
    }

    /// Those that make the compiler fail.
    pub fn all() -> Vec<Self> {
        let folders = std::fs::read_dir("tests/cases")
            .unwrap()
            .flatten()
            .filter(|entry| entry.path().join("case.toml").exists());
        folders
            .map(|entry| Self::named(entry.file_name().to_str().unwrap()))
            .filter(|case| !case.label.contains_key("launch"))
            .collect()
    }

    pub fn text(&self, key: &str) -> &str {
        self.label
            .get(key)
            .and_then(|value| value.as_str())
            .unwrap_or_default()
    }

    pub fn file(&self) -> String {
        self.folder.join(self.text("input")).display().to_string()
    }

    pub fn failure_on(&self, version: u32) -> Option<&toml::Value> {
        self.label.get("fails")?.get(version.to_string())
    }

    /// phiscope's options for the case's stock command.
    pub fn options(&self, llvm: impl std::fmt::Display) -> String {
        let mut options = format!(
            "--llvm {llvm} --triple {} -O{}",
            self.text("triple"),
            self.text("opt_level")
        );
        options
            .extend((!self.text("cpu").is_empty()).then(|| format!(" --cpu {}", self.text("cpu"))));
        options.extend(
            self.label["llvm_args"]
                .as_array()
                .unwrap()
                .iter()
                .map(|arg| format!(" --llvm-arg={}", arg.as_str().unwrap())),
        );
        let hangs = self
            .label
            .get("fails")
            .is_some_and(|fails| fails.to_string().contains("\"hang\""));
        options.extend(hangs.then_some(" --timeout 3"));
        match (self.text("stages"), self.text("passes")) {
            ("source", _) => format!(
                "{options} --pipeline clang --options='{}'",
                self.text("options")
            ),
            ("opt", "") => format!(
                "{options} --passes default<O{}> --until opt",
                self.text("opt_level")
            ),
            ("opt", passes) => format!("{options} --passes '{passes}' --until opt"),
            _ => options,
        }
    }

    fn lists(&self, key: &str, version: u32) -> bool {
        self.label[key]
            .as_array()
            .unwrap()
            .contains(&i64::from(version).into())
    }

    /// What is wrong with phiscope's answer.
    fn check(&self, version: u32, llvm: &str) -> Option<String> {
        let expected = self.failure_on(version);
        let status = match expected {
            Some(_) => 1,
            None if self.lists("passes_on", version) => 0,
            None if self.lists("unreadable_on", version) => 2,
            None => return None,
        };
        let command = format!("triage {} {} --json", self.file(), self.options(llvm));
        let ran = phiscope(&command);
        let fits = |row: &Value, expected: &toml::Value| {
            let label = |key: &str| expected[key].as_str().unwrap();
            let is = |key: &str, label: &str| row[key].as_str().unwrap_or_default() == label;
            let judgment = self.label.contains_key("pass_is_judgment");
            let other_kind = self
                .label
                .get("kind_may_be")
                .is_some_and(|kinds| kinds.to_string().contains(row["outcome"].as_str().unwrap()));
            // `opt` stops at the first error, so it hides a crash that clang goes on to.
            let stopped =
                llvm.starts_with('/') && row["stage"] == "opt" && is("outcome", "diagnostic");
            if stopped {
                return is("pass", label("pass"));
            }
            (is("outcome", label("kind")) || other_kind)
                && (is("pass", label("pass")) && is("title", label("pass_title"))
                    || judgment && row["pass"].is_string())
                && (is("function", label("function")) || judgment && label("function").is_empty())
                && std::iter::once(row)
                    .chain(row["also"].as_array().unwrap())
                    .any(|told| told["message"].as_str().unwrap().contains(label("message")))
        };
        let right =
            ran.status == status && expected.is_none_or(|expected| fits(&ran.rows()[0], expected));
        (!right).then(|| format!("{command}\n{}{}", ran.out, ran.err))
    }
}

fn check_all(llvms: &[(u32, String)]) {
    let cases = Case::all();
    assert!(cases.len() >= 26);
    let work: Vec<_> = cases
        .iter()
        .flat_map(|case| llvms.iter().map(move |llvm| (case, llvm)))
        .collect();
    let wrong: Vec<String> = work
        .into_par_iter()
        .filter_map(|(case, (version, llvm))| case.check(*version, llvm))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn triage_gives_each_label() {
    check_all(
        &versions()
            .into_iter()
            .map(|version| (version, version.to_string()))
            .collect::<Vec<_>>(),
    );
}

#[test]
fn triage_gives_each_label_with_only_opt_and_llc() {
    let prefixes =
        [modern_versions()[0], newest()].map(|version| (version, programs_only(version)));
    check_all(
        &prefixes
            .each_ref()
            .map(|(version, prefix)| (*version, prefix.path().display().to_string())),
    );
}
