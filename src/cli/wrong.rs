//! `--launch` on `triage`, `bisect` and `reduce`: the failure is a wrong result.

use std::io::stdout;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Status, print};
use crate::bisect::{Examined, Progress, Wrong, bisect_result};
use crate::launch::piglit_text;
use crate::oracle::{Recipe, shell_words};
use crate::output;
use crate::printable::printable;
use crate::run::{Checks, Files, Plan, Subject};
use crate::trace::{Point, Trace};
use crate::triage::{Row, examine};
use crate::variant::Options;
use crate::worker::Cancel;

#[derive(clap::Args)]
pub struct Launched {
    /// Look for a wrong result on these launches: a piglit test, an Oclgrind .sim, or FILE itself if it has a piglit header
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
        if examined.wrong.is_none()
            && examined.excused.is_empty()
            && examined.trace.index().failures.is_empty()
        {
            print::say(
                "note: the result is right up to instruction selection; machine code was not run",
            );
        }
        Ok(examined)
    }

    pub fn triage(
        &self,
        files: &[PathBuf],
        options: &Options,
        folder: Option<&Path>,
        json: bool,
        cancel: &Cancel,
    ) -> Result<Status> {
        let (mut found, mut errors) = (false, 0);
        for file in files {
            let opened = Files::read(file, self.launch.as_deref())?;
            let variants = opened.options(options).variants(&opened.input)?;
            let several = files.len() * variants.len() > 1;
            for subject in variants.into_iter().map(|variant| opened.subject(variant)) {
                let title = format!("{}: {}", subject.variant.input.name(), subject.variant);
                let Examined {
                    trace,
                    wrong,
                    excused,
                } = match self.examine(&subject, options, cancel, &|_| {}) {
                    Err(error) if several && !cancel.is_cancelled() => {
                        print::say(format_args!("error: {title}: {error:#}"));
                        errors += 1;
                        continue;
                    }
                    examined => examined?,
                };
                let finding = wrong
                    .as_ref()
                    .map(|wrong| wrong.finding.clone())
                    .or(examine(&trace, cancel)?);
                let mut row = Row::new(&subject.variant, finding.as_ref());
                row.more.remarks.extend(excused);
                found |= row.failed();
                let told = match (&wrong, &finding) {
                    (Some(wrong), _) => story(&trace, wrong),
                    (_, Some(finding)) => format!("{}\n", finding.failure),
                    _ => "ok\n".into(),
                };
                match json {
                    true => print::json(&mut stdout(), &row)?,
                    false => print::text(&printable(&format!("{title}\n{told}\n")))?,
                }
                if let Some((folder, finding)) = folder.zip(finding.as_ref()) {
                    let own = if several {
                        folder.join(super::triage::folder_name(&row))
                    } else {
                        folder.into()
                    };
                    match &wrong {
                        Some(wrong) => self.report(
                            &subject,
                            &trace,
                            wrong,
                            &format!("{title}\n\n{told}"),
                            &own,
                            cancel,
                        )?,
                        None => drop(crate::triage::report::write_for(
                            &trace, finding, &own, cancel,
                        )?),
                    }
                    print::say(format_args!("wrote a report in {}", own.display()));
                }
            }
        }
        if errors > 0 {
            bail!("{errors} variants could not be judged");
        }
        Ok(Status::finding_if(found))
    }

    /// The IR on each side of the guilty step, the launch, and a script that runs both.
    fn report(
        &self,
        subject: &Subject,
        trace: &Trace,
        wrong: &Wrong,
        told: &str,
        folder: &Path,
        cancel: &Cancel,
    ) -> Result<()> {
        let step = wrong
            .finding
            .failure
            .step
            .context("the step is not known, so there is no report to write")?;
        let ir = |point| {
            subject
                .variant
                .toolchain
                .print(&trace.code(point, cancel)?, cancel)
        };
        let launch = piglit_text(&wrong.finding.signature, &[], &[wrong.baseline.recorded()]);
        let run = |file: &str| {
            shell_words(
                &[
                    "phiscope",
                    "run",
                    file,
                    "--launch",
                    "launch.program_test",
                    "--on",
                    "reference",
                    "--ignore-races",
                    "--llvm",
                    &subject.variant.toolchain.major.to_string(),
                ]
                .map(str::to_owned),
            )
        };
        let script = format!(
            "#!/bin/sh\n# Exits with 0 if the IR is right before the pass, and wrong after it.\ncd \"$(dirname \"$0\")\" || exit 2\n{} || exit 1\n{}\n[ $? -eq 1 ]\n",
            run("before.ll"),
            run("after.ll")
        );
        let markdown = format!(
            "# {}\n\n{}",
            wrong.finding.signature,
            told.lines()
                .map(|line| format!("    {line}\n"))
                .collect::<String>()
        );
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let files = [
            ("before.ll", ir(Point::Before(step))?),
            ("after.ll", ir(Point::After(step))?),
            ("launch.program_test", launch),
            ("report.md", markdown),
        ];
        for (name, _) in &files {
            self.launch
                .iter()
                .chain([&subject.variant.input.path])
                .try_for_each(|input| output::check(&folder.join(name), input))?;
        }
        files
            .iter()
            .try_for_each(|(name, text)| output::write(&folder.join(name), text.as_bytes()))?;
        output::write_script(&folder.join("repro.sh"), &script)
    }
}

pub fn story(trace: &Trace, wrong: &Wrong) -> String {
    let number =
        |step: Option<crate::step::StepId>| step.map_or("?".into(), |step| step.to_string());
    let what = format!(
        "wrong-result on '{}': {}\n\n",
        wrong.baseline.launch.name, wrong.judgement.detail
    );
    match (&wrong.answer.step, &wrong.answer.hidden) {
        (Some((id, step)), _) => format!(
            "{what}The IR is right before step {}, and wrong after it:\n    {} ({}) on {}\n\nPasses that it needs:\n    {}\n\nWith stock tools, add -print-before={1} -print-after={1} to:\n    {}\n",
            number(*id), step.pass.name, step.pass.title, step.function.as_deref().unwrap_or("the module"), wrong.answer.needed.join(", "), Recipe::stock_command(trace)
        ),
        (None, hidden) => what + &hidden.iter().map(|(first, last, by)| format!("It goes wrong among steps {} to {}, between which the IR cannot be run:\n    {by}\n", number(*first), number(*last))).collect::<String>(),
    }
}
