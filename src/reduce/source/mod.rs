//! Reduces OpenCL C: finds where to start, shrinks the source and its options, and checks the result.

mod declarations;
mod layout;
mod parser;
mod repeats;
mod shrink;
mod statements;
mod text;
mod tokens;
mod tree;

use anyhow::Result;

use super::trial::Trial;
use super::{Goal, Keeper, Reduced};
use crate::failure::Outcome;
use crate::frontend::{self, Preprocess};
use crate::llvm::protocol::Wanted;
use crate::search::{first_success, minimise};
use crate::triage::Twin;
use crate::variant::Variant;
use crate::worker::Cancel;
use declarations::Units;
use layout::lay_out;
use parser::Parser;
use shrink::{read, shrink};
use tokens::{Token, lex, without_markers};

/// Each level of brackets is a candidate as long as the file. clang itself stops at 256 or 2048.
const MOST_NESTING: usize = 4096;
/// Macros that make a file this many times as long are what keeps it readable.
const MOST_GROWTH: usize = 50;

struct Job<'a> {
    goal: Goal<'a>,
    trial: Trial<'a>,
    parser: Option<Parser>,
    keeper: &'a Keeper<'a>,
    cancel: &'a Cancel,
}

pub(super) fn reduce(goal: Goal, keeper: &Keeper, cancel: &Cancel) -> Result<Reduced> {
    let input = &goal.variant().input;
    anyhow::ensure!(
        tokens::depth(&lex(&input.text)) <= MOST_NESTING,
        "{} has brackets more than {MOST_NESTING} deep, which is too deep to reduce as source",
        input.name()
    );
    let trial = Trial::new(goal, Variant::clone(goal.variant()), keeper);
    let parser = Parser::new(&trial.variant_of(&trial.variant.input.text)?, cancel)?;
    let mut job = Job {
        goal,
        trial,
        parser,
        keeper,
        cancel,
    };
    let mut remarks = Vec::new();
    if matches!(goal, Goal::Failure(..))
        && keeper.path.extension().is_none_or(|ending| ending != "cl")
    {
        remarks.push(format!(
            "the front end is what fails, so there is no IR and {} holds OpenCL C",
            keeper.path.display()
        ));
    }
    if job.parser.is_none() {
        remarks.push("found no libclang, so only lines and tokens were taken out".into());
    }
    match job.start()? {
        Some(tokens) => job.shrink(job.fold(tokens)?)?,
        None => {
            job.by_lines()?;
            remarks.push(
                "the problem depends on comments or layout, so only whole lines were taken out"
                    .into(),
            );
        }
    }
    let best = keeper.status().best;
    job.trial.variant.options = job.fewest_options(&best)?;
    let (command, doubt) = job.trial.confirm(&best, cancel)?;
    Ok(Reduced {
        command,
        doubt,
        remarks,
        ..Reduced::default()
    })
}

impl Job<'_> {
    /// The least source at hand that passes the test: preprocessed, and one function, if possible.
    fn start(&self) -> Result<Option<Vec<Token>>> {
        let Self { keeper, cancel, .. } = *self;
        keeper.doing("cutting out the function");
        let variant = self.goal.variant();
        let written = lex(&variant.input.text);
        let switches = Preprocess {
            line_markers: true,
            ..Preprocess::default()
        };
        let expanded = frontend::preprocess(variant, switches, cancel)
            .map(|printed| lex(&without_markers(&printed)))
            .ok()
            .filter(|expanded| {
                variant.input.text.contains("include")
                    || expanded.len() < written.len() * MOST_GROWTH
            });
        let function = match self.goal {
            Goal::Failure(_, finding) => finding.failure.function.as_deref(),
            Goal::Wrong(_, kernel, _) => Some(kernel),
            Goal::Script(..) => None,
        };
        let function = function.map(|name| name.trim_start_matches("__clang_ocl_kern_imp_"));
        for whole in expanded.into_iter().chain([written]) {
            let mut starts = Vec::new();
            if let Some(name) = function {
                let parser = self.parser.as_ref();
                let tree = read(whole.clone(), parser, Wanted::Declarations, cancel)?;
                let alone = Units::of(&tree).only(name).map(|edit| tree.apply([&edit]));
                starts.extend(alone.filter(|alone| alone.len() < whole.len()));
            }
            let size = whole.len();
            for tokens in starts.into_iter().chain([whole]) {
                let text = lay_out(&tokens).text;
                if self.trial.shows(&text, cancel)? {
                    keeper.measured(size as u32, "tokens");
                    keeper.measured(tokens.len() as u32, "tokens");
                    keeper.save(&text)?;
                    return Ok(Some(tokens));
                }
            }
        }
        Ok(None)
    }

    /// For a stack overflow, `tokens` with what they repeat written once, if that still fails.
    fn fold(&self, tokens: Vec<Token>) -> Result<Vec<Token>> {
        if !matches!(self.goal, Goal::Failure(_, finding) if finding.symptom.is_overflow()) {
            return Ok(tokens);
        }
        self.keeper.doing("repetitions");
        let mut choices = repeats::folded(&tokens);
        let found = first_success(choices.len(), self.cancel, |place, cancel| {
            let text = lay_out(&choices[place]).text;
            Ok(self.trial.shows(&text, cancel)?.then_some(text))
        })?;
        let Some((place, text)) = found else {
            return Ok(tokens);
        };
        self.keeper.measured(choices[place].len() as u32, "tokens");
        self.keeper.save(&text)?;
        Ok(choices.swap_remove(place))
    }

    fn shrink(&self, tokens: Vec<Token>) -> Result<()> {
        let parser = self.parser.as_ref();
        let mut best = read(tokens, parser, Wanted::Tree, self.cancel)?;
        if let Some(line) = self.suspect_line(&best.layout.text)? {
            let lines = best.layout.text.split_inclusive('\n');
            let start: usize = lines.take(line.saturating_sub(1)).map(str::len).sum();
            let first = best
                .layout
                .offsets
                .partition_point(|&offset| offset < start);
            if let Some(line) = text::line_spans(&best)
                .iter()
                .find(|line| line.contains(&first))
            {
                let suspects = best.tokens[line.clone()].iter_mut();
                suspects.for_each(|token| token.suspect = true);
            }
        }
        shrink(best, parser, &self.trial, self.keeper, self.cancel)
    }

    /// The line of `text` that the failure points at. LLVM names none when it crashes or hangs.
    fn suspect_line(&self, text: &str) -> Result<Option<usize>> {
        let Goal::Failure(_, finding) = self.goal else {
            return Ok(None);
        };
        if finding.symptom.outcome >= Outcome::Hang {
            return Ok(None);
        }
        let (mut finding, variant) = (finding.clone(), self.trial.variant_of(text)?);
        finding.failure.location = None;
        Twin::start(&variant).confirm(&mut finding, self.cancel)?;
        let location = finding.failure.location;
        let own = location.filter(|location| location.file == variant.input.name());
        Ok(own.map(|location| location.line as usize))
    }

    /// For source that passes the test only as it is written.
    fn by_lines(&self) -> Result<()> {
        let Self { keeper, cancel, .. } = *self;
        let input = &self.trial.variant.input.text;
        if !self.trial.shows(input, cancel)? {
            return Err(self.trial.goal.refusal());
        }
        let keep = |lines: &[&str]| {
            keeper.measured(lines.len() as u32, "lines");
            keeper.save(&lines.concat())
        };
        let lines: Vec<&str> = input.split_inclusive('\n').collect();
        keep(&lines)?;
        keeper.doing("lines");
        keep(&minimise(lines, cancel, |lines, cancel| {
            let shown = self.trial.shows(&lines.concat(), cancel)?;
            if shown && lines.len() < keeper.status().size() as usize {
                keep(lines)?;
            }
            Ok(shown)
        })?)
    }

    /// The build options that `text` needs where it is written, away from the input's headers.
    fn fewest_options(&self, text: &str) -> Result<Vec<String>> {
        let variant = self.trial.variant_of(text)?;
        if !matches!(self.goal, Goal::Failure(..)) {
            return Ok(variant.options);
        }
        self.keeper.doing("options");
        // `-I` and `-D` go with the word after them.
        let groups = variant.options.chunk_by(|_, next| !next.starts_with('-'));
        let needed = minimise(groups.collect(), self.cancel, |groups, cancel| {
            let with_fewer = Variant {
                options: groups.concat(),
                ..variant.clone()
            };
            self.trial.shows_in(with_fewer, cancel)
        })?;
        let mut options = needed.concat();
        let folder = variant.input.path.with_file_name(".");
        options.extend(
            text.contains("include")
                .then(|| format!("-I{}", folder.display())),
        );
        Ok(options)
    }
}
