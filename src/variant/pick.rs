//! Fills in what the user left open, and checks the rest, so that a bad request fails before any compile.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

use super::{Choice, Options, Variant, offload, spir};
use crate::input::{Dialect, Input, Kind, Record, bitcode, header};
use crate::llvm::protocol::Summary;
use crate::nearest::suggest;
use crate::pipeline::{Pipeline, PipelineTarget};
use crate::step::Stage;
use crate::target::{Level, Target, architecture};
use crate::toolchain::Toolchain;
use crate::worker::Cancel;

impl Options {
    pub fn variant_of(&self, input: &Arc<Input>, choice: &Choice) -> Result<Variant> {
        input.check_known()?;
        let mut notes = Vec::new();
        let (options, choice) = &self
            .with_own_llvm_args()?
            .with_record(input, choice, &mut notes);
        if !input.compiles() {
            return options.view_of(input, choice, notes);
        }
        let toolchain = &choice.toolchain;
        let source = input.kind == Kind::Source;
        let said = what_it_says(input, toolchain)?;
        let is_spir = spir::is_spir(&said.triple) && options.triple.is_none();
        if is_spir && options.until.is_none_or(|until| until > Stage::Ir) {
            return options.for_spir(input, choice, notes);
        }

        let asked_cpu = choice.cpu_name();
        let cpu = asked_cpu.or(said
            .cpus
            .first()
            .filter(|_| said.cpus.len() == 1)
            .map(String::as_str));
        let triple = options
            .triple
            .as_deref()
            .or(Some(&*said.triple).filter(|triple| !triple.is_empty()));
        if let Some(other) = said
            .cpus
            .iter()
            .find(|own| asked_cpu.is_some_and(|asked| asked != *own))
        {
            notes.push(format!(
                "functions that name {other} as their target-cpu keep it, as in llc"
            ));
        }
        let wanted = Wanted {
            triple,
            cpu,
            source,
            choice,
            libclc: options.libclc.as_deref(),
        };
        let (pipeline, place) = match &options.pipeline {
            Some(name) => wanted.within(Pipeline::load(name)?)?,
            None => match offload::dialect(input.record.dialect, cpu) {
                Dialect::Hip if source => wanted.within(Pipeline::load("hip")?)?,
                Dialect::Cuda if source => wanted.within(Pipeline::load("cuda")?)?,
                _ => wanted.pick(&mut notes)?,
            },
        };
        let default = &pipeline.targets[place];
        let own_machine = source
            && triple.is_none_or(|triple| architecture(triple) == architecture(&default.triple));
        let cpu = cpu
            .or(own_machine.then_some(&default.cpu))
            .unwrap_or_default();
        let features = options
            .features
            .as_deref()
            .or((own_machine && cpu == default.cpu).then_some(&default.features));
        let target = Target {
            triple: triple.unwrap_or(&default.triple).into(),
            stated: triple.is_some() && options.triple.is_none(),
            cpu: cpu.into(),
            features: features.unwrap_or_default().into(),
        };
        if !is_spir {
            toolchain.check_target(&target)?;
        }
        if !source && triple.is_none() {
            notes.push(format!(
                "{} names no triple; picked {} (set it with --triple)",
                input.name(),
                target.triple
            ));
        }

        let until = options.until.unwrap_or(if target.has_objects() {
            Stage::Obj
        } else {
            Stage::Asm
        });
        if until == Stage::Obj && !target.has_objects() {
            bail!("{} has no object format; use --until asm", target.triple);
        }
        if until == Stage::Pp && !source {
            bail!(
                "{} is {}, which has no preprocessor stage",
                input.name(),
                input.kind
            );
        }
        let libclc = if source && until > Stage::Pp {
            wanted.library(&pipeline, default, cpu, &mut notes)?
        } else {
            None
        };
        let (mut build, built_at) = build_options(options, choice, &input.record)?;
        if source {
            let language = pipeline.frontend.language;
            let mut needed = offload::options(language, input, toolchain, cpu, &mut notes)?;
            needed.retain(|option| !build.contains(option));
            build.splice(0..0, needed);
        }
        let level = choice.level.or(built_at).unwrap_or_default();
        let passes = (options.passes.clone()).unwrap_or_else(|| {
            usual_passes(input, &pipeline).replace("{level}", &level.to_string())
        });
        if input.kind == Kind::Mir && !passes.is_empty() {
            bail!(
                "{} is MIR, on which the middle end cannot run; name passes with --llvm-arg=-run-pass=NAME",
                input.name()
            );
        }
        let llvm_args = toolchain.route_args(&options.llvm_arg)?;
        notes.extend(
            toolchain
                .library_fault()
                .map(|fault| format!("using {toolchain}'s opt and llc, which is slower: {fault}")),
        );
        let mut variant = Variant {
            input: input.clone(),
            toolchain: toolchain.clone(),
            internalize: source && pipeline.opt.internalize,
            pipeline,
            target,
            level,
            options: build,
            includes: input.record.includes.clone(),
            libclc,
            passes,
            llvm_args,
            skip: Vec::new(),
            unskipped: None,
            until,
            timeout: options.timeout,
            memory: options.memory_limit(),
            notes,
        };
        if options.llvm.is_empty() || source && (options.pipeline.is_none() || asked_cpu.is_none())
        {
            variant.notes.insert(0, format!("picked {variant}"));
        }
        if options.skip.is_empty() {
            Ok(variant)
        } else {
            variant.without(&options.skip)
        }
    }

    /// SPIR is no machine's IR, so like source it takes a pipeline's target and builtins.
    fn for_spir(&self, input: &Input, choice: &Choice, mut notes: Vec<String>) -> Result<Variant> {
        let wanted = Wanted {
            triple: None,
            cpu: choice.cpu_name(),
            source: true,
            choice,
            libclc: self.libclc.as_deref(),
        };
        let (pipeline, place) = match &self.pipeline {
            Some(name) => wanted.within(Pipeline::load(name)?)?,
            None => wanted.pick(&mut notes)?,
        };
        let target = &pipeline.targets[place];
        let cpu = wanted.cpu.unwrap_or(&target.cpu);
        let library = wanted.library(&pipeline, target, cpu, &mut notes)?;
        let made = spir::for_amdgpu(input, &choice.toolchain, &target.triple, library.as_deref())?;
        let mut choice = choice.clone();
        choice.cpu = Some(cpu.into());
        let mut variant = self.variant_of(&made.into(), &choice)?;
        notes.push(format!(
            "its SPIR was made into IR for {}, as the pipeline {} has it",
            target.triple, pipeline.name
        ));
        // libclc names the chip in its own way.
        variant.notes.retain(|note| !note.contains("target-cpu"));
        variant.notes.extend(notes);
        Ok(variant)
    }

    /// For an input that cannot be compiled; Brook is still preprocessed.
    fn view_of(
        &self,
        input: &Arc<Input>,
        choice: &Choice,
        mut notes: Vec<String>,
    ) -> Result<Variant> {
        let (name, language, source) = (input.name(), input.language(), input.kind == Kind::Source);
        let why = match input.kind {
            Kind::Source => {
                "for which no compiler can be had: ATI Stream is gone. It can be preprocessed (--until pp), and compared after that"
            }
            Kind::AmdIl => {
                "for which no compiler can be had: ATI Stream is gone. It can be shown, drawn and compared"
            }
            Kind::PassLog => {
                "whose steps can be shown, drawn and compared, but not run again; `phiscope show --step` takes code out of it"
            }
            _ => "which can be shown, drawn and compared, but not compiled",
        };
        if !self.is_viewing && !(source && self.until == Some(Stage::Pp)) {
            bail!("{name} is {language}, {why}");
        }
        if matches!(input.kind, Kind::Source | Kind::AmdIl) {
            notes.insert(0, format!("{name} is {language}, {why}"));
        }
        if source {
            what_it_says(input, &choice.toolchain)?;
        }
        Ok(Variant {
            input: input.clone(),
            toolchain: choice.toolchain.clone(),
            pipeline: Pipeline::load(if source { "brook" } else { "clang" })?,
            target: Target::default(),
            level: Level::O0,
            options: build_options(self, choice, &input.record)?.0,
            includes: input.record.includes.clone(),
            libclc: None,
            passes: String::new(),
            internalize: false,
            llvm_args: Default::default(),
            skip: Vec::new(),
            unskipped: None,
            until: if source { Stage::Pp } else { Stage::Codegen },
            timeout: self.timeout,
            memory: self.memory_limit(),
            notes,
        })
    }

    fn memory_limit(&self) -> Option<u64> {
        Some(u64::from(self.memory.unwrap_or(super::options::MEMORY)) << 20)
            .filter(|&bytes| bytes > 0)
    }
}

/// The middle end if none is named; `{level}` stands for the level.
pub(super) fn usual_passes<'a>(input: &'a Input, pipeline: &'a Pipeline) -> &'a str {
    match input.kind {
        Kind::Source => &pipeline.opt.passes,
        _ => input.record.passes.as_deref().unwrap_or_default(),
    }
}

fn what_it_says(input: &Input, toolchain: &Toolchain) -> Result<Summary> {
    match input.kind {
        Kind::Source if toolchain.clang.is_none() => {
            bail!(
                "{toolchain} has no clang, which {} needs; install clang-{}, or choose another with --llvm",
                input.name(),
                toolchain.major
            )
        }
        Kind::Source => Ok(Summary::default()),
        Kind::Ir | Kind::Mir => Ok(header::target(&input.text)),
        _ => toolchain.describe(&input.code(), &Cancel::new()),
    }
}

/// The build options, less those that set the optimisation level, and the level that they set.
fn build_options(
    options: &Options,
    choice: &Choice,
    record: &Record,
) -> Result<(Vec<String>, Option<Level>)> {
    let text = choice.options.as_deref().unwrap_or_default();
    // A shell would take `#` at the start of a word for a comment; a driver does not.
    let words = shlex::split(&text.replace(" #", " \\#"))
        .with_context(|| format!("--options={text} has an open quote"))?;
    let (mut build, mut level) = (record.options.clone(), record.level);
    build.retain(|recorded| !words.contains(recorded));
    for word in words {
        let own = if word == "-cl-opt-disable" {
            Some("0")
        } else {
            word.strip_prefix("-O")
        };
        match own.and_then(|own| Level::from_str(own, false).ok()) {
            Some(own) => level = Some(own),
            None => build.push(word),
        }
    }
    build.extend(options.define.iter().map(|macro_| format!("-D{macro_}")));
    build.extend(options.include.iter().map(|folder| format!("-I{folder}")));
    Ok((build, level))
}

struct Wanted<'a> {
    triple: Option<&'a str>,
    cpu: Option<&'a str>,
    source: bool,
    choice: &'a Choice,
    libclc: Option<&'a Path>,
}

/// The parts of a triple that say something.
fn telling(triple: &str) -> Vec<&str> {
    triple
        .split('-')
        .filter(|part| !["", "unknown", "amd", "mesa"].contains(part))
        .collect()
}

impl Wanted<'_> {
    fn has_cpu(&self, target: &PipelineTarget) -> bool {
        let known = |cpu: &str, toolchain: &Toolchain| {
            toolchain
                .processors(&target.triple)
                .is_ok_and(|all| all.cpus.iter().any(|known| known == cpu))
        };
        self.cpu.is_none_or(|cpu| {
            self.choice
                .peers
                .iter()
                .any(|toolchain| known(cpu, toolchain))
        })
    }

    /// The place of the pipeline's target that fits.
    fn within(&self, pipeline: Arc<Pipeline>) -> Result<(Arc<Pipeline>, usize)> {
        let mut targets = pipeline.targets.iter();
        let place = match self.triple {
            Some(triple) => targets
                .position(|target| architecture(&target.triple) == architecture(triple))
                .or(Some(0)),
            None => targets.position(|target| self.has_cpu(target)),
        };
        let place = place.ok_or_else(|| {
            self.unknown_cpu(
                &pipeline.targets,
                &format!(" in the pipeline {}", pipeline.name),
            )
        })?;
        Ok((pipeline, place))
    }

    fn unknown_cpu(&self, targets: &[PipelineTarget], scope: &str) -> anyhow::Error {
        let (toolchain, cpu) = (&self.choice.toolchain, self.cpu.unwrap_or_default());
        let (known, lacking): (Vec<_>, Vec<_>) = targets
            .iter()
            .map(|target| toolchain.processors(&target.triple))
            .partition(Result::is_ok);
        let cpus = known
            .iter()
            .flatten()
            .flat_map(|all| &all.cpus)
            .map(String::as_str);
        match lacking
            .into_iter()
            .find_map(Result::err)
            .filter(|_| known.is_empty())
        {
            Some(error) => error,
            None => anyhow::anyhow!(
                "{toolchain} has no cpu '{cpu}'{scope}{}",
                suggest(cpu, cpus)
            ),
        }
    }

    /// The first built-in pipeline that fits, and gives right code with every toolchain asked for.
    fn pick(&self, notes: &mut Vec<String>) -> Result<(Arc<Pipeline>, usize)> {
        let all = Pipeline::built_in().iter();
        let all =
            Vec::from_iter(all.filter(|pipeline| pipeline.frontend.language == Dialect::OpenCl));
        let (&plain, drivers) = all.split_last().expect("there are five");
        let mut passed_over = None;
        for &pipeline in drivers.iter().filter(|_| self.source) {
            for (place, target) in pipeline.targets.iter().enumerate() {
                let is_default = self.triple.is_none() && self.cpu.is_none();
                let fits = self.triple.map_or_else(
                    || self.has_cpu(target),
                    |triple| telling(triple) == telling(&target.triple),
                );
                if !fits || is_default && architecture(&target.triple) != "amdgcn" {
                    continue;
                }
                let fault = |toolchain: &Arc<Toolchain>| match self.find_library(
                    toolchain,
                    target,
                    self.cpu.unwrap_or(&target.cpu),
                ) {
                    _ if target.libclc.is_empty() => None,
                    Some(library) => why_broken(target, &library),
                    None => Some(format!(
                        "found no libclc for {toolchain} (name its folder with --libclc)"
                    )),
                };
                match self.choice.peers.iter().find_map(fault) {
                    None => return Ok((pipeline.clone(), place)),
                    fault => passed_over = fault,
                }
            }
        }
        notes.extend(passed_over.map(|fault| format!("no builtin library is linked: {fault}")));
        self.within(plain.clone())
            .map_err(|_| self.unknown_cpu(&plain.targets, ""))
    }

    /// A libclc that `toolchain` can read: an LLVM reads the bitcode of older ones.
    fn find_library(
        &self,
        toolchain: &Toolchain,
        target: &PipelineTarget,
        cpu: &str,
    ) -> Option<PathBuf> {
        let folders = self
            .libclc
            .map_or_else(|| toolchain.libclc_folders(), |folder| vec![folder.into()]);
        let files = folders.iter().flat_map(|folder| {
            target
                .libclc
                .iter()
                .map(move |name| folder.join(name.replace("{cpu}", cpu)))
        });
        let readable = files.filter_map(|file| {
            Some((
                toolchain
                    .major
                    .checked_sub(bitcode::producer_of_file(&file)?)?,
                file,
            ))
        });
        readable.min_by_key(|(age, _)| *age).map(|(_, file)| file)
    }

    fn library(
        &self,
        pipeline: &Pipeline,
        target: &PipelineTarget,
        cpu: &str,
        notes: &mut Vec<String>,
    ) -> Result<Option<PathBuf>> {
        let toolchain = &self.choice.toolchain;
        if let Some(folder) = self.libclc.filter(|folder| !folder.is_dir()) {
            bail!("--libclc {}: no such folder", folder.display());
        }
        let Some(name) = target.libclc.first() else {
            return Ok(None);
        };
        let library = self.find_library(toolchain, target, cpu).with_context(|| {
            let place = self.libclc.map(Path::to_owned).or(toolchain.libclc_folders().into_iter().next()).unwrap_or_default();
            format!(
                "the pipeline {} needs libclc's {}, of version {} or older; put it in {}, name its folder with --libclc, or use --pipeline clang",
                pipeline.name, name.replace("{cpu}", cpu), toolchain.major, place.display()
            )
        })?;
        notes.extend(why_broken(target, &library));
        Ok(Some(library))
    }
}

fn why_broken(target: &PipelineTarget, library: &Path) -> Option<String> {
    let version = bitcode::producer_of_file(library)?;
    let broken = target
        .broken
        .as_ref()
        .filter(|broken| version >= broken.since)?;
    Some(format!(
        "libclc {version} gives wrong code for {}: {}",
        target.triple, broken.why
    ))
}
