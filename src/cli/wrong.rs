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
use crate::triage::matrix::Matrix;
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

    pub fn triage(
        &self,
        files: &[PathBuf],
        options: &Options,
        folder: Option<&Path>,
        json: bool,
        cancel: &Cancel,
    ) -> Result<Status> {
        let (mut rows, mut errors) = (Vec::new(), 0);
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
                    ..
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
                let told = match (&wrong, &finding) {
                    (Some(wrong), _) => story(&trace, wrong),
                    (_, Some(finding)) => format!("{}\n", finding.failure),
                    _ => "ok\n".into(),
                };
                if json {
                    print::json(&mut stdout(), &row)?;
                } else if !several {
                    print::text(&printable(&format!("{title}\n{told}")))?;
                }
                let is_new = !rows.iter().any(|own: &Row| own.signature == row.signature);
                if let Some((folder, finding)) = folder.zip(finding.as_ref()).filter(|_| is_new) {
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
                rows.push(row);
            }
        }
        let found = rows.iter().any(Row::failed);
        if !json && rows.len() + errors > 1 && !rows.is_empty() {
            print::text(&printable(&super::triage::table(&Matrix::new(rows))))?;
        }
        if errors > 0 {
            bail!("{errors} variants could not be judged");
        }
        Ok(Status::finding_if(found))
    }

    /// The code on each side of the guilty step, the launch, and a script that shows the difference.
    fn report(
        &self,
        subject: &Subject,
        trace: &Trace,
        wrong: &Wrong,
        told: &str,
        folder: &Path,
        cancel: &Cancel,
    ) -> Result<()> {
        let (variant, step) = (&subject.variant, wrong.finding.failure.step);
        let ir = |point| variant.toolchain.print(&trace.code(point, cancel)?, cancel);
        let launch = piglit_text(&wrong.finding.signature, &[], &[wrong.baseline.recorded()]);
        let mut files = vec![("launch.program_test", launch)];
        let run = |file: &str, on: &str, more: &[String]| {
            let words = [
                "phiscope",
                "run",
                file,
                "--launch",
                "launch.program_test",
                "--on",
                on,
                "--ignore-races",
                "--llvm",
                &variant.toolchain.major.to_string(),
            ]
            .map(str::to_owned);
            shell_words(&[&words[..], more].concat())
        };
        let (right, after) = if wrong.machine {
            let last = Recipe::whole(trace)
                .and_then(|mut recipe| recipe.compiles.pop())
                .context("no pass ran")?;
            files.push(("input.ll", variant.toolchain.print(&last.code, cancel)?));
            for (name, point) in step.iter().flat_map(|&step| {
                [
                    ("before.txt", Point::Before(step)),
                    ("after.txt", Point::After(step)),
                ]
            }) {
                files.push((name, trace.text(point, None, cancel)?.to_string()));
            }
            let target = &variant.target;
            let mut options = vec![
                format!("--triple={}", target.triple),
                format!("--cpu={}", target.cpu),
                format!("-{}", variant.level),
            ];
            options.extend(
                (!target.features.is_empty()).then(|| format!("--features={}", target.features)),
            );
            options.extend(
                variant
                    .as_options()
                    .llvm_arg
                    .iter()
                    .map(|arg| format!("--llvm-arg={arg}")),
            );
            (
                run("input.ll", "reference", &options),
                run("input.ll", "emulator", &options),
            )
        } else {
            let step = step.context("the step is not known, so there is no report to write")?;
            files.extend([
                ("before.ll", ir(Point::Before(step))?),
                ("after.ll", ir(Point::After(step))?),
            ]);
            (
                run("before.ll", "reference", &[]),
                run("after.ll", "reference", &[]),
            )
        };
        let script = format!(
            "#!/bin/sh\n# Exits with 0 if the first run is right, and the second wrong.\ncd \"$(dirname \"$0\")\" || exit 2\n{right} || exit 1\n{after}\n[ $? -eq 1 ]\n"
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
        files.push(("report.md", markdown));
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
    let code = if wrong.machine { "code" } else { "IR" };
    let remarks: String = wrong
        .answer
        .remarks
        .iter()
        .map(|remark| format!("    ({remark})\n"))
        .collect();
    if let Some((id, step)) = &wrong.answer.step {
        let (pass, function) = (&step.pass, step.function.as_deref().unwrap_or("the module"));
        return [
            format!(
                "{what}The {code} is right before step {}, and wrong after it:\n",
                number(*id)
            ),
            format!(
                "    {} ({}) on {function}\n{remarks}\n",
                pass.name, pass.title
            ),
            format!(
                "Passes that it needs:\n    {}\n\n",
                wrong.answer.needed.join(", ")
            ),
            format!(
                "With stock tools, add -print-before={0} -print-after={0} to:\n",
                pass.name
            ),
            format!("    {}\n", Recipe::stock_command(trace)),
        ]
        .concat();
    }
    let named = |id: Option<crate::step::StepId>| {
        format!(
            "{} ({})",
            number(id),
            id.map_or("?".into(), |id| trace.index().step(id).pass.name.clone())
        )
    };
    let range = wrong.answer.hidden.iter().map(|(first, last, by)| format!("It goes wrong among steps {} to {}, between which the {code} cannot be judged:\n    {by}\n", named(*first), named(*last)));
    what + &range.collect::<String>()
}
