//! `phiscope run`.

mod rows;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::{Status, print};
use crate::input::{Input, Kind};
use crate::launch::{Recipe, has_program};
use crate::printable::printable;
use crate::run::{Builder, Checks, Executor, Files, Plan, Report, Verdict, beyond_emulator};
use crate::trace::Selector;
use crate::variant::Options;
use crate::worker::Cancel;

/// Run kernels on the CPU reference, the AMDGPU emulator and OpenCL devices, and compare the results
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope run kernel.cl\n  phiscope run kernel.ll --launch kernel.program_test --step instcombine:2\n  \
    phiscope run piglit/*.cl --on reference,nvidia --pipeline nvptx --build pipeline,driver"
)]
pub struct Args {
    /// OpenCL C, IR or bitcode, with or without a piglit header; a .program_test; an Oclgrind .sim; an AMDGPU code object
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A piglit test or an Oclgrind .sim with the sizes, arguments and expected outputs
    #[arg(long, value_name = "L")]
    launch: Option<PathBuf>,
    /// reference, emulator, compiled (the IR that goes into instruction selection), or part of an OpenCL platform's or device's name [default: reference, emulator and every GPU]
    #[arg(long, value_delimiter = ',', value_name = "EXECUTOR,...")]
    on: Vec<String>,
    /// The reference runs the IR, or the emulator the MIR, after this step: an index, PASS, PASS:N, before:PASS or a stage [default: before any pass]
    #[arg(long, value_name = "S")]
    step: Option<Selector>,
    /// The emulator runs this code object, in place of the one that the pipeline builds
    #[arg(long, value_name = "FILE", conflicts_with = "step")]
    object: Option<PathBuf>,
    /// Who compiles for a device [default: the pipeline if the device can load its code]
    #[arg(long, value_delimiter = ',', value_name = "WHO,...")]
    build: Vec<Builder>,
    /// Only the tests with this in their name
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Do not look for data races
    #[arg(long)]
    ignore_races: bool,
    /// Write the launches as a piglit test that expects the reference's outputs
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Print the outputs
    #[arg(long)]
    dump: bool,
    #[command(flatten)]
    recipe: Recipe,
    #[command(flatten)]
    options: Options,
}

/// What one file gave.
#[derive(Default)]
struct Told {
    text: String,
    notes: Vec<String>,
    verdicts: Vec<Verdict>,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    // With --launch or --save, the tests that lie beside a program are not what is asked for.
    let tests = (args.launch.is_none() && args.save.is_none()).then_some(has_program as _);
    let files = crate::input::expand_with(&args.files, tests);
    if files.is_empty() {
        bail!(
            "there is no kernel source or IR in {}",
            args.files[0].display()
        );
    }
    if let Some(output) = &args.save {
        if files.len() > 1 {
            bail!("--save takes the launches of one file");
        }
        args.files
            .iter()
            .chain(&args.launch)
            .chain(&args.object)
            .try_for_each(|input| crate::output::check(output, input))?;
    }
    let cancel = Cancel::new();
    let object = args.object.as_deref().map(Input::read).transpose()?;
    if let Some(object) = object
        .as_ref()
        .filter(|object| object.kind != Kind::CodeObject)
    {
        bail!(
            "--object takes a code object, and {} is {}",
            object.name(),
            object.kind
        );
    }
    let plan = Plan {
        object: object.map(Into::into),
        executors: if args.on.is_empty() && args.step.is_some() {
            vec![Executor::Latest]
        } else {
            Executor::choose(&args.on, &cancel)?
        },
        step: args.step.clone(),
        builders: args.build.clone(),
        recipe: args.recipe.clone(),
        only: args.only.clone(),
        checks: Checks {
            ignore_races: args.ignore_races,
            timeout: args.options.timeout,
            cancel,
        },
    };
    // Files are run side by side, and told in their order.
    let waiting = Mutex::new((0, BTreeMap::new()));
    let counts: Mutex<BTreeMap<Option<Verdict>, usize>> = Mutex::default();
    files
        .iter()
        .enumerate()
        .par_bridge()
        .try_for_each(|(place, file)| {
            let told = match run_file(file, files.len() > 1, args, &plan, json) {
                Err(error) if files.len() == 1 => return Err(error),
                told => told,
            };
            let (next, waiting) = &mut *waiting.lock().expect("no holder panics");
            let mut counts = counts.lock().expect("no holder panics");
            waiting.insert(place, told);
            while let Some(told) = waiting.remove(next) {
                match told {
                    Ok(told) => {
                        told.notes
                            .iter()
                            .filter(|_| files.len() == 1)
                            .for_each(|note| print::say(format_args!("note: {note}")));
                        print::text(&told.text)?;
                        told.verdicts
                            .into_iter()
                            .for_each(|verdict| *counts.entry(Some(verdict)).or_default() += 1);
                    }
                    Err(error) => {
                        print::say(format_args!("error: {}: {error:#}", files[*next].display()));
                        *counts.entry(None).or_default() += 1;
                    }
                }
                *next += 1;
            }
            Ok(())
        })?;
    let counts = counts.into_inner().expect("no holder panics");
    if !json && counts.values().sum::<usize>() > 4 {
        let parts: Vec<String> = counts
            .iter()
            .filter_map(|(verdict, count)| Some(format!("{count} {}", (*verdict)?)))
            .collect();
        print::text(&format!("\n{}\n", parts.join(", ")))?;
    }
    if let Some(count) = counts.get(&None) {
        bail!("{count} of the {} files could not be run", files.len());
    }
    if counts
        .keys()
        .all(|&verdict| verdict == Some(Verdict::Unsupported))
    {
        bail!("nothing was checked: every run is unsupported");
    }
    Ok(Status::finding_if(
        [Verdict::Fail, Verdict::Undefined, Verdict::NotBuilt]
            .iter()
            .any(|&verdict| counts.contains_key(&Some(verdict))),
    ))
}

fn run_file(file: &Path, has_others: bool, args: &Args, plan: &Plan, json: bool) -> Result<Told> {
    let files = Files::read(file, args.launch.as_deref())?;
    let mut told = Told::default();
    let tell = |told: &mut Told,
                report: &Report,
                variant: Option<String>,
                llvm: Option<u32>,
                cpu: &str| {
        if !json && (variant.is_some() || has_others) {
            let variant = variant
                .map(|variant| format!(" ({variant})"))
                .unwrap_or_default();
            told.text += &printable(&format!("{}{variant}\n", file.display()));
        }
        for row in &report.rows {
            told.verdicts.push(row.judgement.verdict);
            told.text += &if json {
                rows::json(file, llvm, cpu, row)
            } else {
                printable(&rows::text(report, row, args.dump)).into()
            };
        }
    };
    if files.input.kind == Kind::CodeObject {
        if args.save.is_some() {
            bail!(
                "--save records the reference's outputs, and the reference cannot run a code object"
            );
        }
        let (report, object) = files.run_object(plan)?;
        tell(&mut told, &report, None, None, object.chip.name);
        return Ok(told);
    }
    let variants = files.options(&args.options).variants(&files.input)?;
    let several = variants.len() > 1;
    for variant in variants {
        let subject = files.subject(variant);
        let (report, variant) = (subject.run(plan)?, &subject.variant);
        told.notes.extend(variant.notes.iter().cloned());
        tell(
            &mut told,
            &report,
            several.then(|| variant.to_string()),
            Some(variant.toolchain.major),
            &variant.target.cpu,
        );
        if args.on.is_empty() && args.step.is_none() && plan.object.is_none() {
            told.notes.extend(
                beyond_emulator(variant).map(|why| format!("machine code was not run: {why}")),
            );
        }
        if let Some(output) = &args.save {
            subject.save(&report.baselines, output)?;
        } else if subject.suite.is_none() && !report.baselines.is_empty() {
            told.notes.push("the launch was made from the kernel's signature; --save FILE writes it, to keep or to edit".into());
        }
        let fails = |name: &str| {
            report
                .rows
                .iter()
                .any(|row| row.on == name && row.judgement.verdict == Verdict::Fail)
        };
        if (fails("compiled") || fails("emulator") && plan.object.is_none()) && !fails("reference")
        {
            told.notes.push(match subject.suite {
                Some(_) => "LLVM changes the result; `phiscope bisect --launch` names the pass".into(),
                None => "LLVM changes the result; after --save L, `phiscope bisect --launch L` names the pass".into(),
            });
        }
    }
    Ok(told)
}
