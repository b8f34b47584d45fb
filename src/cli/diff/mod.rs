//! `phiscope diff`.

mod lines;
mod pairs;
mod parting;
mod table;

use std::io::{BufWriter, IsTerminal, Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ColorChoice;
use clap::builder::styling::{AnsiColor, Style};
use rayon::prelude::*;
use serde_json::json;

use super::place::CompileFailed;
use super::{Status, print};
use crate::diff::summary::{self, Entry};
use crate::diff::{Class, Classes, Diff, Subject};
use crate::nearest::suggest;
use crate::printable::printable;
use crate::trace::Selector;
use crate::variant::Options;
use pairs::Pair;

/// Compare two files, two folders, or two variants of one, without the noise
#[derive(clap::Args)]
#[command(
    after_help = "Names, numbers, the order of blocks and a version's spelling are no difference. \
    Source is compared after opt, IR as it came, and two variants of one IR file as assembly; --until and --step choose otherwise.\n\n\
    Examples:\n  phiscope diff old.ll new.ll\n  phiscope diff kernel.cl --llvm 19,22 --hide flags,form\n  \
    phiscope diff kernel.cl --cpu tahiti,gfx900 --until asm -y\n  phiscope diff kernels/ -O1,2 --summary\n  \
    phiscope diff kernel.cl --llvm 19,22 --part --same-ir\n  git difftool -y -x 'phiscope diff'"
)]
pub struct Args {
    /// Two files or two folders; or one, with two values for --llvm, --cpu, -O or --options
    #[arg(value_name = "PATH", required = true, num_args = 1..=2)]
    paths: Vec<PathBuf>,
    /// Compare the code after this step: an index, PASS, PASS:N, PASS:last or a stage; before:… for the code that went in
    #[arg(long, value_name = "S")]
    step: Option<Selector>,
    /// Only this function
    #[arg(long, value_name = "F")]
    function: Option<String>,
    /// Find the step at which the two compiles part, and show their passes side by side
    #[arg(long, conflicts_with = "step")]
    part: bool,
    /// Start both variants from the IR that the older one's front end gives
    #[arg(long)]
    same_ir: bool,
    /// Count these classes as differences too [default: all but attributes and metadata]
    #[arg(long, value_delimiter = ',', value_name = "CLASS,...")]
    show: Vec<Class>,
    /// Only count these classes in the summary
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "CLASS,...",
        hide_possible_values = true
    )]
    hide: Vec<Class>,
    /// Print the summary and no code
    #[arg(long)]
    summary: bool,
    /// Two columns in place of a unified diff
    #[arg(short = 'y', long)]
    side_by_side: bool,
    /// Unchanged lines to keep round each change
    #[arg(short = 'U', long, value_name = "LINES", default_value_t = 3)]
    context: u32,
    /// Of the two columns together [default: the terminal's, else 160]
    #[arg(long, value_name = "COLUMNS", value_parser = clap::value_parser!(u16).range(40..))]
    width: Option<u16>,
    #[arg(
        long,
        alias = "colour",
        value_name = "WHEN",
        default_value = "auto",
        help = "When to colour the output"
    )]
    color: ColorChoice,
    #[command(flatten)]
    options: Options,
}

/// How to print.
struct Look {
    shown: Classes,
    context: usize,
    /// Side by side, in this many columns.
    width: Option<usize>,
    coloured: bool,
}

const STRONG: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const PLACE: Style = AnsiColor::Cyan.on_default();
const NOTICE: Style = AnsiColor::Yellow.on_default();
const SIDES: [Style; 2] = [AnsiColor::Red.on_default(), AnsiColor::Green.on_default()];

impl Look {
    fn of(args: &Args) -> Self {
        let on_terminal = stdout().is_terminal();
        let columns = || {
            crossterm::terminal::size()
                .ok()
                .filter(|_| on_terminal)
                .map(|size| size.0.max(40))
        };
        let shown = args
            .show
            .iter()
            .fold(Classes::USUAL, |shown, &class| shown | class);
        Self {
            shown: args
                .hide
                .iter()
                .fold(shown, |shown, &class| shown.without(class)),
            context: args.context as usize,
            width: args
                .side_by_side
                .then(|| args.width.or_else(columns).unwrap_or(160).into()),
            coloured: match args.color {
                ColorChoice::Auto => {
                    on_terminal && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
                }
                choice => choice == ColorChoice::Always,
            },
        }
    }

    /// A stranger's text, made harmless, in a style.
    fn paint(&self, style: Style, text: &str) -> String {
        let style = if self.coloured && !text.is_empty() {
            style
        } else {
            Style::new()
        };
        format!("{style}{}{style:#}", printable(text))
    }
}

/// What comparing one pair of files gave. The listings are gone, so many pairs fit in memory.
struct Report {
    /// Its path within the folders; empty for two files.
    file: String,
    labels: [String; 2],
    entries: Vec<Entry>,
    /// The diff itself, ready to print.
    text: String,
    /// Whether a compile failed after the code that is compared.
    failed: bool,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    let (look, pairs) = (Look::of(args), pairs::of(args)?);
    let mut out = BufWriter::new(stdout().lock());
    if args.part {
        let [pair] = &pairs[..] else {
            bail!("--part follows one kernel; name a file, not a folder");
        };
        let status = parting::run(&mut out, pair, args, &look, json)?;
        return Ok(out.flush().map(|()| status)?);
    }

    let wants_code = !json && !args.summary;
    let results = pairs
        .par_iter()
        .with_max_len(1)
        .map(|pair| compare(pair, args, &look, wants_code));
    let (mut reports, mut errors) = (Vec::new(), Vec::new());
    for (pair, result) in pairs.iter().zip(Vec::from_par_iter(results)) {
        match result {
            Ok(report) => reports.push(report),
            Err(error) if pair.file.is_empty() => return Err(error),
            Err(error) => {
                print::say(format_args!("{}: {error:#}", pair.file));
                errors.push(error);
            }
        }
    }

    let entries = || {
        reports
            .iter()
            .flat_map(|report| report.entries.iter().map(move |entry| (report, entry)))
    };
    if let Some(name) = args
        .function
        .as_deref()
        .filter(|_| entries().next().is_none())
    {
        bail!("no file has a function '{name}'");
    }
    let mut notable: Vec<_> = entries().filter(|(_, entry)| entry.is_notable()).collect();
    notable.sort_by_key(|(_, entry)| entry.rank());
    let sentence = summary::sentence(entries().map(|(_, entry)| entry), look.shown);
    if json {
        for (report, entry) in notable.iter().filter(|(_, entry)| entry.differs) {
            print::json(&mut out, &object(report, entry))?;
        }
        print::say(&sentence);
    } else {
        let labels = match (&args.paths[..], reports.first()) {
            ([a, b], _) if a.is_dir() && b.is_dir() => {
                Some([a, b].map(|path| path.display().to_string()))
            }
            (_, report) => report.map(|report| report.labels.clone()),
        };
        for (side, label) in labels.iter().flatten().enumerate() {
            writeln!(
                out,
                "{}",
                look.paint(
                    SIDES[side].bold(),
                    &format!("{} {label}", ["---", "+++"][side])
                )
            )?;
        }
        table::write(&mut out, &notable, &look)?;
        writeln!(out, "{sentence}")?;
        if notable
            .iter()
            .any(|(_, entry)| !entry.differs && entry.uses_other_resources())
        {
            writeln!(
                out,
                "Where only the resources differ, the back end made the difference: see --until asm, or --part."
            )?;
        }
        for report in &reports {
            out.write_all(report.text.as_bytes())?;
        }
    }
    out.flush()?;

    let unreadable = errors
        .iter()
        .filter(|error| !error.is::<CompileFailed>())
        .count();
    if unreadable > 0 {
        bail!(
            "{unreadable} of {} files could not be compared",
            pairs.len()
        );
    }
    let failed = !errors.is_empty() || reports.iter().any(|report| report.failed);
    Ok(Status::finding_if(
        failed || entries().any(|(_, entry)| entry.differs),
    ))
}

fn compare(pair: &Pair, args: &Args, look: &Look, wants_code: bool) -> Result<Report> {
    let (labels, [a, b]) = pair.read(args)?;
    let listings = [&a.listing, &b.listing];
    let diff = Diff::new(listings[0], listings[1]);
    let mut entries = summary::entries(&diff, listings, [&a.usage, &b.usage], look.shown);
    if let Some(name) = args.function.as_deref() {
        let is_it = |entry: &Entry| entry.names.iter().flatten().any(|own| own == name);
        if pair.file.is_empty() && !entries.iter().any(is_it) {
            let names = entries
                .iter()
                .filter(|it| it.subject == Subject::Function)
                .map(Entry::name);
            bail!(
                "neither side has a function '{name}' here{}",
                suggest(name, names)
            );
        }
        entries.retain(is_it);
    }
    let differing: Vec<&Entry> = entries
        .iter()
        .filter(|entry| wants_code && entry.differs)
        .collect();
    let text = differing.par_iter().map(|entry| {
        let title = if pair.file.is_empty() {
            entry.title()
        } else {
            format!("{}: {}", pair.file, entry.title())
        };
        // The whole of a function that came or went is seldom wanted among the others' changes.
        let whole = args.function.is_some()
            || entry.names.iter().all(Option::is_some)
            || entry.subject == Subject::Module;
        lines::of_rows(
            &diff.sections[entry.section].rows,
            listings,
            &title,
            whole,
            look,
        )
    });
    let report = Report {
        file: pair.file.clone(),
        labels,
        text: text.collect(),
        entries,
        failed: a.failed || b.failed,
    };
    // Freeing takes a twentieth of the whole, and no one need wait for it.
    rayon::spawn(move || drop((diff, a, b)));
    Ok(report)
}

/// An instruction that changed or moved counts as one removed and one added, as in any diff.
fn object(report: &Report, entry: &Entry) -> serde_json::Value {
    let tally = entry.tally;
    let classes = tally
        .classes()
        .iter()
        .map(|class| (class.to_string(), tally.lines(class).into()));
    let mut object = json!({
        "function": entry.name(),
        "added": tally.added + tally.changed + tally.moved,
        "removed": tally.removed + tally.changed + tally.moved,
        "changed": tally.changed,
        "moved": tally.moved,
        "kind": entry.subject.to_string(),
        "names": entry.names,
        "classes": serde_json::Map::from_iter(classes),
    });
    for (name, figure) in summary::FIGURES.into_iter().zip(entry.figures()) {
        if figure != [None; 2] {
            object[name.to_lowercase()] = json!(figure);
        }
    }
    if !report.file.is_empty() {
        object["file"] = json!(report.file);
    }
    object
}
