//! `--step` and `--function`: which code a command looks at.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::print;
use crate::input::{Input, Kind};
use crate::listing::Listing;
use crate::nearest::suggest;
use crate::step::Stage;
use crate::trace::{Absent, Point, Selector, Trace, Watch, function_text};
use crate::variant::Options;
use crate::worker::Cancel;

#[derive(clap::Args)]
pub struct Place {
    /// Source, IR, MIR, assembly or a pass log, or a name from `phiscope list`; - for standard input
    pub file: PathBuf,
    /// The code after this step: an index, PASS, PASS:N (from 1), PASS:last or a stage; before:… for the code that went in [default: IR as it came, source after opt]
    #[arg(long, value_name = "S")]
    pub step: Option<Selector>,
    /// Only this function
    #[arg(long, value_name = "F")]
    pub function: Option<String>,
    #[command(flatten)]
    pub options: Options,
}

pub struct Found {
    pub input: Arc<Input>,
    pub text: Arc<str>,
    pub point: Point,
    /// `None` if the file was only read. Its compile may still be running.
    pub trace: Option<Trace>,
}

/// The error when a compile failed before the step asked for: a finding, not bad usage.
#[derive(Debug)]
pub struct CompileFailed(pub String);

impl fmt::Display for CompileFailed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for CompileFailed {}

impl Place {
    /// The code, from a compile that is followed as closely as `watch` says.
    pub fn find(&self, watch: Watch) -> Result<Found> {
        let input = Arc::new(Input::read(&self.file)?);
        input.check_known()?;
        let function = self.function.as_deref();
        let runs_passes = input.kind == Kind::Source || self.options.passes.is_some();
        let stage = self.options.until.or(runs_passes.then_some(Stage::Opt));
        let selector = match self.step.clone().or(stage.map(Selector::stage)) {
            Some(selector) => selector,
            None if input.kind == Kind::PassLog => Selector::end(),
            None if input.text.is_empty() => Selector::stage(Stage::Ir),
            None => {
                return Ok(Found {
                    text: as_it_came(&input, function)?,
                    point: Point::Input,
                    trace: None,
                    input,
                });
            }
        };
        let variant = self
            .options
            .viewing()
            .ending_at(selector.last_stage().unwrap_or(Stage::Asm))?
            .variant(&input)?;
        let (trace, cancel) = (
            Trace::start(
                variant.into(),
                Watch {
                    checkpoints: true,
                    ..watch
                },
            ),
            Cancel::new(),
        );
        let found = trace
            .locate(&selector, function, &cancel)
            .and_then(|point| Ok((point, trace.text(point, function, &cancel)?)));
        match found {
            Ok((point, text)) => {
                trace
                    .index()
                    .notes
                    .iter()
                    .for_each(|note| print::say(format_args!("note: {note}")));
                Ok(Found {
                    text,
                    point,
                    trace: Some(trace),
                    input,
                })
            }
            Err(error) if error.is::<Absent>() && input.kind != Kind::Bitcode => {
                trace.index().check_function(function.unwrap_or_default())?;
                Err(anyhow!(
                    "{error}: it has been inlined or deleted, or is not yet made; `phiscope steps --changed --function …` shows its steps"
                ))
            }
            Err(error) if !trace.index().failures.is_empty() => {
                print::report(&trace.index());
                Err(CompileFailed(format!("{error:#}")).into())
            }
            Err(error) => Err(error),
        }
    }
}

fn as_it_came(input: &Input, function: Option<&str>) -> Result<Arc<str>> {
    let Some(name) = function else {
        return Ok(input.text.clone());
    };
    function_text(input.text.clone(), name).ok_or_else(|| {
        let listing = Listing::parse(input.text.clone());
        let names = listing
            .functions
            .iter()
            .map(|function| listing.str(function.name));
        anyhow!(
            "{} has no function '{name}'{}",
            input.name(),
            suggest(name, names)
        )
    })
}
