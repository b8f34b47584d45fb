//! From the paths and options of `phiscope diff` to pairs of listings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::Args;
use crate::cli::place::CompileFailed;
use crate::cli::print;
use crate::diff::sides;
use crate::diff::summary::{self, Usage};
use crate::failure::worst;
use crate::input::{Input, Kind};
use crate::listing::{Language, Listing};
use crate::step::Stage;
use crate::trace::{Selector, Trace, Watch};
use crate::variant::{Choice, Variant};
use crate::worker::Cancel;

/// The files of a folder that are compared.
const ENDINGS: [&str; 13] = [
    "cl", "ll", "bc", "mir", "s", "asm", "ptx", "hip", "cu", "br", "il", "Z", "spv",
];

pub struct Pair {
    /// The path within the folders; empty if files were named.
    pub file: String,
    /// None where the file does not exist, or git passes `/dev/null` for it.
    paths: [Option<PathBuf>; 2],
    /// One path was named, so the options must tell the sides apart.
    is_one: bool,
}

#[derive(Default)]
pub struct Side {
    pub listing: Listing,
    pub usage: Usage,
    /// The compile failed, though only after the listing was made.
    pub failed: bool,
}

pub fn of(args: &Args) -> Result<Vec<Pair>> {
    let roots = [&args.paths[0], &args.paths[args.paths.len() - 1]];
    let is_one = args.paths.len() == 1;
    if roots.iter().any(|root| !root.is_dir()) {
        if let Some(side) = roots.iter().position(|root| root.is_dir()) {
            Input::read(roots[1 - side])?;
            bail!(
                "{} is a folder and {} is a file; name two of one kind",
                roots[side].display(),
                roots[1 - side].display()
            );
        }
        let paths = roots.map(|root| (root != Path::new("/dev/null")).then(|| root.clone()));
        return Ok(vec![Pair {
            file: String::new(),
            paths,
            is_one,
        }]);
    }
    let found = [kernels_in(roots[0])?, kernels_in(roots[1])?];
    let pair = |file: &PathBuf| Pair {
        file: file.display().to_string(),
        paths: [0, 1].map(|side| found[side].contains(file).then(|| roots[side].join(file))),
        is_one,
    };
    let pairs: Vec<Pair> = found[0].union(&found[1]).map(pair).collect();
    if pairs.is_empty() {
        bail!(
            "{} holds no file that ends in .{}",
            roots[0].display(),
            ENDINGS.join(", .")
        );
    }
    if is_one && args.options.choices(Kind::Ir)?.len() != 2 {
        return Err(not_two(roots[0]));
    }
    Ok(pairs)
}

/// Links to files are followed, as `git difftool --dir-diff` needs; links to folders are not.
fn kernels_in(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let (mut found, mut folders) = (BTreeSet::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        let unreadable = || format!("cannot read the folder {}", root.join(&folder).display());
        for entry in std::fs::read_dir(root.join(&folder)).with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?;
            let path = folder.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                folders.push(path);
            } else if path
                .extension()
                .is_some_and(|it| ENDINGS.iter().any(|ending| it == *ending))
                && entry.path().is_file()
            {
                found.insert(path);
            }
        }
    }
    Ok(found)
}

fn not_two(path: &Path) -> anyhow::Error {
    anyhow::anyhow!(
        "name a second path, or exactly two variants of {}: --llvm 19,22, --cpu tahiti,gfx900, -O1,2, or --options twice",
        path.display()
    )
}

/// Kinds that are compared with each other.
fn family(kind: Kind) -> Kind {
    match kind {
        Kind::Bitcode => Kind::Ir,
        Kind::PrintedMir => Kind::Mir,
        Kind::CodeObject => Kind::Assembly,
        kind => kind,
    }
}

/// The inputs of a pair, and what each is to be compiled with.
struct Plan {
    inputs: [Option<Arc<Input>>; 2],
    kind: Kind,
    /// The options make two variants.
    varies: bool,
}

impl Pair {
    fn plan(&self, args: &Args) -> Result<Plan> {
        let read = |side: usize| {
            self.paths[side]
                .as_deref()
                .map(|path| Input::read(path).map(Arc::new))
                .transpose()
        };
        let inputs = if self.is_one {
            let input = read(0)?;
            [input.clone(), input]
        } else {
            sides::both(read)?
        };
        let kind = inputs
            .iter()
            .flatten()
            .next()
            .context("there is nothing to compare")?
            .kind;
        inputs
            .iter()
            .flatten()
            .try_for_each(|input| input.check_known())?;
        if let [Some(a), Some(b)] = &inputs
            && family(a.kind) != family(b.kind)
        {
            bail!(
                "{} is {} and {} is {}; compare two of one kind (`phiscope compile --until STAGE` makes the later kind from the earlier)",
                a.name(),
                a.kind,
                b.name(),
                b.kind
            );
        }
        let options = &args.options;
        let lists = [
            options.llvm.len(),
            options.cpu.len(),
            options.level.len(),
            options.options.len(),
        ];
        let variants: usize = lists.iter().map(|length| (*length).max(1)).product();
        if variants > 2 {
            bail!(
                "these options make {variants} variants, and diff compares two; give two values for one of them"
            );
        } else if self.is_one && variants < 2 {
            return Err(not_two(&args.paths[0]));
        }
        Ok(Plan {
            inputs,
            kind,
            varies: variants == 2,
        })
    }

    /// The two variants, each stopping after `until` unless the user has said where.
    pub fn variants(&self, args: &Args, until: Stage) -> Result<[Variant; 2]> {
        match self.plan(args)?.variants(args, until)? {
            [Some(a), Some(b)] => Ok([a, b]),
            _ => bail!("one side has no file to compile"),
        }
    }

    /// The labels of the sides, and their code.
    pub fn read(&self, args: &Args) -> Result<([String; 2], [Side; 2])> {
        let plan = self.plan(args)?;
        let mut labels = self.paths.each_ref().map(|path| {
            path.as_ref()
                .map_or("/dev/null".into(), |it| it.display().to_string())
        });
        let runs_passes = plan.kind == Kind::Source || args.options.passes.is_some();
        let usual = if runs_passes {
            Some(Stage::Opt)
        } else {
            plan.varies.then_some(Stage::Asm)
        };
        let selector = args
            .step
            .clone()
            .or(args.options.until.or(usual).map(Selector::stage))
            .or((plan.kind == Kind::PassLog).then(Selector::end));
        let Some(selector) = selector.filter(|it| {
            plan.kind.compiles()
                || plan.kind == Kind::PassLog
                || plan.varies
                || it.last_stage().is_none()
        }) else {
            return Ok((labels, sides::both(|side| plan.as_it_came(args, side))?));
        };

        // With no step named, the compile runs on, so that the summary has the resources.
        let until = args
            .step
            .as_ref()
            .and_then(Selector::last_stage)
            .unwrap_or(Stage::Asm);
        let variants = plan.variants(args, until)?;
        if let [Some(a), Some(b)] = &variants {
            labels = sides::labels([a, b]);
        }
        let traces = variants.map(|variant| variant.map(|it| Trace::start(it.into(), Watch::TEXT)));
        if self.file.is_empty() {
            say_notes(traces.iter().flatten());
        }
        let side = |side: usize| match &traces[side] {
            Some(trace) => self.compiled(trace, &selector, args, &labels[side]),
            None => Ok(Side::default()),
        };
        match sides::each(side) {
            [Err(a), Err(b)] if a.is::<CompileFailed>() && b.is::<CompileFailed>() => {
                Err(CompileFailed(format!("{a}\n{b}")).into())
            }
            [a, b] => Ok((labels, [a?, b?])),
        }
    }

    fn compiled(
        &self,
        trace: &Trace,
        selector: &Selector,
        args: &Args,
        label: &str,
    ) -> Result<Side> {
        let cancel = Cancel::new();
        let listing = sides::listing_at(trace, selector, args.function.as_deref(), &cancel);
        if args.step.is_none() || listing.is_err() {
            trace.wait(&cancel)?;
        }
        let failure = {
            let index = trace.index();
            worst(&index.failures).map(|failure| format!("{label}: {failure}"))
        };
        let listing = match (listing, &failure) {
            (Ok(listing), _) => listing,
            (Err(_), Some(failure)) => {
                let hint = if self.file.is_empty() {
                    "; --part compares the steps before that"
                } else {
                    ""
                };
                let is_source_error = trace
                    .index()
                    .failures
                    .iter()
                    .any(|it| it.stage <= Stage::Ir);
                return Err(CompileFailed(format!(
                    "{failure}{}",
                    if is_source_error { "" } else { hint }
                ))
                .into());
            }
            (Err(error), None) => return Err(error.context(label.to_owned())),
        };
        let failure = failure.filter(|_| args.step.is_none());
        if let Some(failure) = &failure {
            print::say(format_args!(
                "{}{}{failure}",
                self.file,
                if self.file.is_empty() { "" } else { ": " }
            ));
        }
        let usage = match trace.assembly().filter(|_| failure.is_none()) {
            Some(assembly) if assembly != *listing.text() => {
                summary::usage(&Listing::parse(assembly))
            }
            _ => summary::usage(&listing),
        };
        Ok(Side {
            listing,
            usage,
            failed: failure.is_some(),
        })
    }
}

/// What was picked for the user, each note once.
pub fn say_notes<'a>(traces: impl Iterator<Item = &'a Trace>) {
    let mut said = BTreeSet::new();
    for note in traces
        .flat_map(|trace| &trace.variant().notes)
        .filter(|&note| said.insert(note))
    {
        print::say(format_args!("note: {note}"));
    }
}

impl Plan {
    fn choice(&self, args: &Args, side: usize) -> Result<Choice> {
        let mut choices = args.options.choices(self.kind)?;
        Ok(choices.swap_remove(side.min(choices.len() - 1)))
    }

    fn variants(&self, args: &Args, until: Stage) -> Result<[Option<Variant>; 2]> {
        let mut options = args.options.ending_at(until)?;
        options.is_viewing = matches!(self.kind, Kind::Source | Kind::PassLog);
        let variant = |side: usize| {
            let input = self.inputs[side].as_ref();
            input
                .map(|input| options.variant_of(input, &self.choice(args, side)?))
                .transpose()
        };
        Ok(match sides::both(variant)? {
            [Some(a), Some(b)] if args.same_ir => {
                if a.input.path != b.input.path {
                    bail!("--same-ir gives two variants one input; name one file");
                }
                sides::with_same_ir([a, b], &Cancel::new())?.map(Some)
            }
            variants => variants,
        })
    }

    fn as_it_came(&self, args: &Args, side: usize) -> Result<Side> {
        let Some(input) = &self.inputs[side] else {
            return Ok(Side::default());
        };
        let listing = match input.kind {
            Kind::Bitcode => {
                let toolchain = self.choice(args, side)?.toolchain;
                Listing::parse_as(
                    toolchain.print(&input.code(), &Cancel::new())?,
                    Language::Ir,
                )
            }
            _ => Listing::parse(input.text.clone()),
        };
        if listing.language == Language::Unknown
            && !matches!(input.kind, Kind::Assembly | Kind::CodeObject)
        {
            bail!(
                "{} holds no IR, MIR or assembly that phiscope can read",
                input.name()
            );
        }
        Ok(Side {
            usage: summary::usage(&listing),
            listing,
            failed: false,
        })
    }
}
