//! From a variant back to the options that give it, and from those to the words of a command line.

use std::path::Path;

use super::{Options, Variant};
use crate::step::Stage;
use crate::target::{Level, architecture};
use crate::toolchain;

/// Words as a shell reads them. An option's name stays outside the quotes of its value.
pub fn shell_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quote = |text: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "+,-./:=@_".contains(c);
        match !text.is_empty() && text.chars().all(is_plain) {
            true => text.to_owned(),
            false => format!("'{}'", text.replace('\'', r"'\''")),
        }
    };
    let spell = |word: S| match word.as_ref().split_once('=') {
        Some((name, value)) if name.starts_with("--") => {
            format!("{}={}", quote(name), quote(value))
        }
        _ => quote(word.as_ref()),
    };
    Vec::from_iter(words.into_iter().map(spell)).join(" ")
}

/// A file's name, such that it is not taken for an option.
pub fn file_word(path: &Path) -> String {
    match path.display().to_string() {
        name if name.len() > 1 && name.starts_with('-') => format!("./{name}"),
        name => name,
    }
}

impl Variant {
    /// The middle end, if it is not the one that this input gets by default.
    pub fn own_passes(&self) -> Option<String> {
        let level = self.level.to_string();
        let usual =
            super::pick::usual_passes(&self.input, &self.pipeline).replace("{level}", &level);
        Some(self.unskipped.clone().unwrap_or(self.passes.clone())).filter(|own| *own != usual)
    }

    /// The options that give this compile of its input.
    pub fn as_options(&self) -> Options {
        let (toolchain, target, source) = (&self.toolchain, &self.target, self.is_source());
        let major = toolchain.major.to_string();
        let llvm = match (toolchain::choose(Some(&major), source), &toolchain.library) {
            (Ok(usual), _) if usual.home == toolchain.home => major,
            (_, Some(library)) if toolchain.programs.is_none() => library.display().to_string(),
            _ => toolchain.home.display().to_string(),
        };
        let mut alike = self.pipeline.targets.iter().map(|own| &own.triple);
        let usual = alike.find(|own| architecture(own) == architecture(&target.triple));
        let implied = target.stated || source && usual == Some(&target.triple);
        let filled = |text: String| Some(text).filter(|text| !text.is_empty());
        let only_opt = (self.llvm_args.opt.iter()).filter(|arg| !self.llvm_args.llc.contains(arg));
        let last = match target.has_objects() {
            true => Stage::Obj,
            false => Stage::Asm,
        };
        let libclc = self.libclc.as_deref().and_then(Path::parent);
        Options {
            llvm: vec![llvm],
            pipeline: source.then(|| self.pipeline.name.clone()),
            triple: (!implied).then(|| target.triple.clone()),
            cpu: Vec::from_iter(filled(target.cpu.clone())),
            features: filled(target.features.clone()),
            level: Vec::from_iter(Some(self.level).filter(|own| *own != Level::default())),
            options: Vec::from_iter(filled(shell_line(&self.options))),
            libclc: libclc
                .map(Path::to_owned)
                .filter(|folder| !toolchain.libclc_folders().contains(folder)),
            passes: self.own_passes(),
            skip: self.skip.clone(),
            until: Some(self.until).filter(|until| *until != last),
            llvm_arg: only_opt.chain(&self.llvm_args.llc).cloned().collect(),
            timeout: self.timeout,
            memory: Some(self.memory.map_or(0, |bytes| (bytes >> 20) as u32))
                .filter(|own| *own != super::options::MEMORY),
            ..Options::default()
        }
    }
}

impl Options {
    pub fn words(&self) -> Vec<String> {
        let list = |items: &[String]| Vec::from_iter((!items.is_empty()).then(|| items.join(",")));
        let one = |value: Option<String>| Vec::from_iter(value);
        let levels = self
            .level
            .iter()
            .map(|level| level.to_string()[1..].to_owned());
        let named = [
            ("--llvm", list(&self.llvm)),
            ("--pipeline", one(self.pipeline.clone())),
            ("--triple", one(self.triple.clone())),
            ("--cpu", list(&self.cpu)),
            ("--features", one(self.features.clone())),
            ("-O", list(&Vec::from_iter(levels))),
            ("--options", self.options.clone()),
            ("-D", self.define.clone()),
            ("-I", self.include.clone()),
            ("--libclc", one(self.libclc.as_deref().map(file_word))),
            ("--passes", one(self.passes.clone())),
            ("--skip", list(&self.skip)),
            ("--until", one(self.until.map(|it| it.to_string()))),
            ("--llvm-arg", self.llvm_arg.clone()),
            (
                "--timeout",
                one(self.timeout.map(|it| it.as_secs_f64().to_string())),
            ),
            ("--memory", one(self.memory.map(|it| it.to_string()))),
        ];
        let pairs = named
            .into_iter()
            .flat_map(|(name, values)| values.into_iter().map(move |value| (name, value)));
        pairs
            .flat_map(|(name, value)| match name.len() {
                2 => vec![format!("{name}{value}")],
                _ if value.starts_with('-') => vec![format!("{name}={value}")],
                _ => vec![name.into(), value],
            })
            .collect()
    }
}
