//! A wrong result for others to read: in words, and as a folder that shows it.

use std::path::Path;

use anyhow::{Context, Result};

use super::Wrong;
use super::words::number;
use crate::launch::piglit_text;
use crate::oracle::{Recipe, shell_words};
use crate::output;
use crate::printable::printable;
use crate::run::Subject;
use crate::step::StepId;
use crate::trace::{Point, Trace};
use crate::worker::Cancel;

impl Wrong {
    pub fn story(&self, trace: &Trace) -> String {
        let what = format!(
            "wrong-result on '{}': {}\n\n",
            self.baseline.launch.name, self.judgement.detail
        );
        let code = if self.machine { "code" } else { "IR" };
        let remarks: String = self
            .answer
            .remarks
            .iter()
            .map(|remark| format!("    ({remark})\n"))
            .collect();
        if let Some((id, step)) = &self.answer.step {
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
                    self.answer.needed.join(", ")
                ),
                format!(
                    "With stock tools, add -print-before={0} -print-after={0} to:\n",
                    pass.name
                ),
                format!("    {}\n", Recipe::stock_command(trace)),
            ]
            .concat();
        }
        let named = |id: Option<StepId>| {
            format!(
                "{} ({})",
                number(id),
                id.map_or("?".into(), |id| trace.index().step(id).pass.name.clone())
            )
        };
        let range = self.answer.hidden.iter().map(|(first, last, by)| format!("It goes wrong among steps {} to {}, between which the {code} cannot be judged:\n    {by}\n", named(*first), named(*last)));
        what + &range.collect::<String>()
    }

    /// The code on each side of the guilty step, the launch, and a script that shows the difference.
    pub fn write_report(
        &self,
        subject: &Subject,
        trace: &Trace,
        folder: &Path,
        cancel: &Cancel,
    ) -> Result<()> {
        let (variant, step) = (&subject.variant, self.finding.failure.step);
        let ir = |point| variant.toolchain.print(&trace.code(point, cancel)?, cancel);
        let launch = piglit_text(&self.finding.signature, &[], &[self.baseline.recorded()]);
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
        let (right, after) = if self.machine {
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
        let told = format!(
            "{}: {variant}\n\n{}",
            variant.input.name(),
            self.story(trace)
        );
        let indented: String = told.lines().map(|line| format!("    {line}\n")).collect();
        let markdown = format!("# {}\n\n{indented}", self.finding.signature);
        files.extend([
            ("report.md", printable(&markdown).into()),
            ("repro.sh", script),
        ]);
        let files = Vec::from_iter(files.iter().map(|(name, text)| (*name, text.as_bytes())));
        output::write_folder(folder, &files, &Vec::from_iter(subject.sources()))
    }
}
