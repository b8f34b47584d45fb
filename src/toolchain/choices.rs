//! Checks a target and options against what this LLVM really has. LLVM only warns of an unknown cpu
//! or feature, and its C API passes over an unknown option in silence.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::Toolchain;
use crate::llvm::protocol::{Event, Request};
use crate::nearest::suggest;
use crate::target::{Target, architecture};
use crate::worker::{Cancel, Exit, Limits, Program};

/// What one back end can be told to compile for.
#[derive(Debug)]
pub struct Processors {
    pub cpus: Vec<String>,
    pub features: Vec<String>,
}

/// A user's options, sorted by the tool that takes them.
#[derive(Clone, Debug, Default)]
pub struct RoutedArgs {
    pub opt: Vec<String>,
    pub llc: Vec<String>,
    /// One of that tool's options is not in the library.
    pub needs_opt: bool,
    pub needs_llc: bool,
}

const UNKNOWN_OPTION: &str = "Unknown command line argument";

/// The first words of the indented lines under `heading`.
fn listed(help: &str, heading: &str) -> Vec<String> {
    let rows = help
        .lines()
        .skip_while(|line| !line.contains(heading))
        .skip(1)
        .skip_while(|line| line.is_empty());
    rows.take_while(|line| line.starts_with(' '))
        .filter_map(|line| line.split_whitespace().next())
        .map(str::to_owned)
        .collect()
}

impl Toolchain {
    /// Everything that a program prints, and whether it ended well.
    pub fn ask_program(&self, name: &str, args: &[&str]) -> Result<(bool, String)> {
        let words = [self.program(name)?]
            .into_iter()
            .chain(args.iter().map(Into::into));
        let (ended, log) = Program::new(words).run(Limits::QUERY, &Cancel::new())?;
        Ok((
            ended.exit == Exit::Code(0),
            log + &String::from_utf8_lossy(&ended.console),
        ))
    }

    fn ask_for_text(&self, request: &Request) -> Result<String> {
        match self.ask(request)? {
            Some(Event::Output(text)) => Ok(String::from_utf8_lossy(&text).into_owned()),
            _ => bail!("{self} gave no answer"),
        }
    }

    /// The architectures that it generates code for.
    pub fn backends(&self) -> Result<Vec<String>> {
        match self.is_integrated() {
            true => Ok(self
                .ask_for_text(&Request::Backends)?
                .split(' ')
                .map(str::to_owned)
                .collect()),
            false => Ok(listed(
                &self.ask_program("llc", &["--version"])?.1,
                "Registered Targets",
            )),
        }
    }

    pub fn processors(&self, triple: &str) -> Result<Arc<Processors>> {
        if let Some(fault) = self.library_fault().filter(|_| self.programs.is_none()) {
            bail!("cannot use {self}: {fault}; choose another with --llvm");
        }
        let mut known = self.processors.lock().expect("no holder panics");
        if let Some(processors) = known.get(triple) {
            return Ok(processors.clone());
        }
        let help = match self.is_integrated() {
            true => self
                .ask_for_text(&Request::Processors(triple.into()))
                .unwrap_or_default(),
            false => {
                self.ask_program("llc", &[&format!("-mtriple={triple}"), "-mcpu=help"])?
                    .1
            }
        };
        if !help.contains("Available CPUs") {
            let (backends, wanted) = (self.backends()?, architecture(triple));
            let nearest = suggest(wanted, backends.iter().map(String::as_str));
            bail!(
                "{self} has no back end for '{triple}'{nearest} (it has: {})",
                backends.join(", ")
            );
        }
        let processors = Processors {
            cpus: listed(&help, "Available CPUs"),
            features: listed(&help, "Available features"),
        };
        Ok(known
            .entry(triple.into())
            .insert_entry(processors.into())
            .get()
            .clone())
    }

    pub fn check_target(&self, target: &Target) -> Result<()> {
        let Processors { cpus, features } = &*self.processors(&target.triple)?;
        let Target { cpu, triple, .. } = target;
        if !cpu.is_empty() && !cpus.contains(cpu) {
            bail!(
                "{self} has no cpu '{cpu}' for {triple}{}",
                suggest(cpu, cpus.iter().map(String::as_str))
            );
        }
        for feature in target
            .features
            .split(',')
            .map(|feature| feature.trim_start_matches(['+', '-']))
        {
            if !feature.is_empty() && features.iter().all(|known| known != feature) {
                bail!(
                    "{self} has no feature '{feature}' for {triple}{}",
                    suggest(feature, features.iter().map(String::as_str))
                );
            }
        }
        Ok(())
    }

    /// Finds the tool, or both, that each option belongs to.
    pub fn route_args(&self, args: &[String]) -> Result<RoutedArgs> {
        let mut routed = RoutedArgs::default();
        for arg in args {
            if !arg.starts_with('-') {
                bail!(
                    "--llvm-arg={arg} is no option; write an option and its value as one word, as in --llvm-arg=-unroll-count=4"
                );
            }
            let mut complaints = Vec::new();
            let mut takes = |complaint: Option<String>| {
                complaint
                    .map(|complaint| complaints.push(complaint))
                    .is_none()
            };
            let in_library = self.is_integrated()
                && takes(
                    self.ask(&Request::Options(vec![arg.clone()]))
                        .err()
                        .map(|error| error.to_string()),
                );
            let [opt, llc] = ["opt", "llc"].map(|name| {
                in_library || self.program(name).is_ok() && takes(self.program_complaint(name, arg))
            });
            if !opt && !llc {
                return Err(self.refusal(arg, &complaints));
            }
            routed.opt.extend(opt.then(|| arg.clone()));
            routed.llc.extend(llc.then(|| arg.clone()));
            routed.needs_opt |= opt && !in_library;
            routed.needs_llc |= llc && !in_library;
        }
        Ok(routed)
    }

    /// The programs complain of each option as they read it, and stop at `--version`.
    fn program_complaint(&self, name: &str, arg: &str) -> Option<String> {
        let printed = self
            .ask_program(name, &[arg, "--version"])
            .map_or_else(|error| error.to_string(), |(_, printed)| printed);
        let own = printed.lines().filter(|line| {
            line.contains(UNKNOWN_OPTION)
                || line.contains(" option: ")
                || line.contains("Did you mean")
        });
        Some(own.collect::<Vec<_>>().join("\n")).filter(|complaint| !complaint.is_empty())
    }

    fn refusal(&self, arg: &str, complaints: &[String]) -> anyhow::Error {
        if let Some(complaint) = complaints
            .iter()
            .find(|complaint| !complaint.contains(UNKNOWN_OPTION))
        {
            return anyhow!(
                "{self} refuses {arg}: {}",
                complaint
                    .split_once(" option: ")
                    .map_or(&**complaint, |(_, cause)| cause)
                    .trim_end()
            );
        }
        let offers = complaints
            .iter()
            .filter_map(|complaint| complaint.split_once("Did you mean '")?.1.split('\'').next());
        let offers: Vec<String> = offers
            .map(|offer| format!("-{}", offer.trim_start_matches('-')))
            .collect();
        anyhow!(
            "{self} has no option {arg}{}",
            suggest(arg, offers.iter().map(String::as_str))
        )
    }
}
