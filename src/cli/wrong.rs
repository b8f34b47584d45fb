//! `--launch` on `triage`, `bisect` and `reduce`: the failure is a wrong result.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::print;
use crate::bisect::{Examined, Progress, bisect_result};
use crate::run::{Checks, Files, Plan, Subject};
use crate::variant::Options;
use crate::worker::Cancel;

#[derive(clap::Args)]
pub struct Launched {
    /// Look for a wrong result on these launches: a piglit test, an Oclgrind .sim, or FILE itself, for its piglit header or else the launches that `run` makes
    #[arg(long, value_name = "L")]
    pub launch: Option<PathBuf>,
    /// With --launch: only the tests with this in their name
    #[arg(long, value_name = "TEXT", requires = "launch")]
    only: Option<String>,
    /// With --launch: do not look for data races
    #[arg(long, requires = "launch")]
    ignore_races: bool,
}

impl Launched {
    pub fn plan(&self, options: &Options, cancel: &Cancel) -> Plan {
        Plan {
            only: self.only.clone(),
            checks: Checks {
                ignore_races: self.ignore_races,
                timeout: options.timeout,
                cancel: cancel.clone(),
            },
            ..Plan::default()
        }
    }

    /// The one variant of `file`, if there is a launch.
    pub fn subject(&self, file: &Path, options: &Options) -> Result<Option<Subject>> {
        let open = |launch| {
            let files = Files::read(file, Some(launch))?;
            Ok(files.subject(files.options(options).variant(&files.input)?))
        };
        self.launch.as_deref().map(open).transpose()
    }

    pub fn examine(
        &self,
        subject: &Subject,
        options: &Options,
        cancel: &Cancel,
        tell: &(dyn Fn(Progress) + Sync),
    ) -> Result<Examined> {
        let examined = bisect_result(subject, &self.plan(options, cancel), tell)?;
        examined
            .excused
            .iter()
            .for_each(|excuse| print::say(format_args!("note: {excuse}")));
        if let Some(why) = examined
            .unchecked
            .as_ref()
            .filter(|_| examined.wrong.is_none())
        {
            print::say(format_args!(
                "note: the result is right up to instruction selection; machine code was not run: {why}"
            ));
        }
        Ok(examined)
    }
}
