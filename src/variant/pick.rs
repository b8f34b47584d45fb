//! Fills in what the user left open, and checks the rest, so that a bad request fails before any compile.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

use super::wanted::Wanted;
use super::{Choice, Options, Variant, offload, spir};
use crate::input::{Dialect, Input, Kind, Record};
use crate::llvm::protocol::Summary;
use crate::pipeline::Pipeline;
use crate::step::Stage;
use crate::target::{Level, Target, architecture};
use crate::toolchain::{Toolchain, header};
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
        let names_a_start = |arg: &String| arg.contains("-run-pass") || arg.contains("-start-");
        if input.kind == Kind::Mir && !options.llvm_arg.iter().any(names_a_start) {
            notes.push("llc runs the whole back end on MIR, and may fail on any that is past its start; give --llvm-arg=-start-before=PASS or --llvm-arg=-run-pass=PASS".into());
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
        if !(self.is_viewing || source && self.until == Some(Stage::Pp)) {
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
