//! Jobs on a kernel that compiles.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use phiscope::analysis::flow::Flow;
use phiscope::layout::{self, Diagram, Layout, Link};
use phiscope::listing::Listing;
use phiscope::oracle::Recipe;
use phiscope::trace::{Point, Stage, Trace, Watch};
use phiscope::variant::Variant;
use phiscope::worker::Cancel;

use crate::subject::{BINARY, Subject, time};

/// How many steps, spread evenly over those that change something, are visited.
const VISITS: usize = 30;

/// The proportional set size, in MiB, of this process and its workers, which inherit its environment.
pub fn memory() -> u64 {
    let own = std::fs::read("/proc/self/environ").unwrap_or_default();
    let kib = |process: std::fs::DirEntry| {
        let ours = std::fs::read(process.path().join("environ")).ok()? == own
            && process.file_name().to_str()?.parse::<u32>().is_ok();
        let usage = std::fs::read_to_string(process.path().join("smaps_rollup"))
            .ok()
            .filter(|_| ours)?;
        usage.lines().find_map(|line| {
            line.strip_prefix("Pss:")?
                .trim()
                .strip_suffix(" kB")?
                .parse::<u64>()
                .ok()
        })
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(kib)
        .sum::<u64>()
        >> 10
}

/// Of the functions that get to the back end.
pub fn largest(trace: &Trace) -> Result<Arc<str>> {
    let index = trace.index();
    let selected: HashSet<_> = index
        .steps
        .iter()
        .filter(|step| step.machine)
        .flat_map(|step| &step.function)
        .collect();
    let left = index
        .functions
        .iter()
        .filter(|function| selected.contains(&function.name));
    Ok(left
        .max_by_key(|function| function.size)
        .context("no function")?
        .name
        .clone())
}

pub fn trace(subject: &Subject) -> Result<()> {
    let (cancel, started) = (Cancel::new(), Instant::now());
    let trace = Trace::start(subject.variant().up_to(Stage::Asm).into(), Watch::ALL);
    trace.wait(&cancel)?;
    let indexed = started.elapsed().as_secs_f64();
    let changes = |(id, step): (_, &phiscope::trace::Step)| {
        Some((
            Point::After(id),
            step.function.clone().filter(|_| step.changed)?,
        ))
    };
    let steps: Vec<_> = trace.index().numbered_steps().filter_map(changes).collect();
    // Most steps are on small functions, so those of the largest are visited as well.
    let largest = largest(&trace)?;
    let own: Vec<_> = steps
        .iter()
        .filter(|(_, function)| *function == largest)
        .cloned()
        .collect();
    let (mut waits, mut peak) = (Vec::new(), memory());
    for (point, function) in [steps, own]
        .iter()
        .flat_map(|steps| steps.iter().step_by(steps.len().div_ceil(VISITS)))
    {
        let started = Instant::now();
        trace.texts(&[*point], Some(function), &cancel, &mut |_, text| {
            drop(text.map(Listing::parse))
        })?;
        waits.push(started.elapsed().as_secs_f64());
    }
    peak = peak.max(memory());
    waits.sort_by(f64::total_cmp);
    let count = trace.index().steps.len();
    let stock = Recipe::stock_command(&trace);
    drop(trace);

    let (plain, _) = time(&stock)?;
    subject.report(
        "steps",
        time(&subject.phiscope("steps --json"))?.0,
        "plain compile",
        plain,
        &format!("{count} steps"),
    );
    subject.report(
        "index, with checkpoints",
        indexed,
        "plain compile",
        plain,
        &format!("{peak} MiB"),
    );
    let median = format!(
        "median {:.3} s, of {} steps",
        waits[waits.len() / 2],
        waits.len()
    );
    subject.report(
        "slowest step's text",
        waits[waits.len() - 1],
        "plain compile",
        plain,
        &median,
    );
    Ok(())
}

fn optimised(variant: &Variant) -> Result<String> {
    let trace = Trace::start_for_output(variant.up_to(Stage::Opt).into());
    trace.wait(&Cancel::new())?;
    Ok(String::from_utf8_lossy(&trace.output().context("the middle end fails")?).into_owned())
}

pub fn cfg(subject: &Subject) -> Result<()> {
    let listing = Listing::parse(optimised(subject.variant())?);
    let function = listing
        .function_ids()
        .max_by_key(|&function| listing[function].blocks.len())
        .context("no function")?;
    let started = Instant::now();
    let (diagram, _) = layout::cfg::diagram(
        &listing,
        &Flow::of(&listing, function),
        &layout::cfg::Options::default(),
    );
    std::hint::black_box(Layout::of(&diagram));
    let ours = started.elapsed().as_secs_f64();
    layout::dot::write(
        &diagram,
        &mut std::fs::File::create(subject.path("cfg.dot"))?,
    )?;
    let (theirs, output) = time(&format!(
        "dot -Tplain {} -o /dev/null",
        subject.path("cfg.dot")
    ))?;
    ensure!(
        output.status.success(),
        "dot failed; is graphviz installed?"
    );
    subject.report(
        "layout",
        ours,
        "dot",
        theirs,
        &format!("{} blocks", listing[function].blocks.len()),
    );
    let best = |diagram: &Diagram| {
        let once = |_| {
            let started = Instant::now();
            std::hint::black_box(Layout::of(diagram));
            started.elapsed().as_secs_f64()
        };
        (0..5).map(once).fold(f64::MAX, f64::min)
    };
    subject.report(
        "layout, ten times the blocks",
        best(&in_series(&diagram, 10)),
        "once",
        best(&diagram),
        "",
    );
    Ok(())
}

/// Copies of a graph, each entered from the last node of the one before.
fn in_series(diagram: &Diagram, copies: usize) -> Diagram {
    let mut all = diagram.clone();
    for _ in 1..copies {
        let first = all.nodes.len();
        let moved = |link: &Link| Link {
            from: link.from + first,
            to: link.to + first,
            ..link.clone()
        };
        let joint = diagram.links.first().map(|link| Link {
            from: first - 1,
            to: first,
            ..link.clone()
        });
        all.links
            .extend(diagram.links.iter().map(moved).chain(joint));
        all.nodes.extend(diagram.nodes.iter().cloned());
    }
    all
}

pub fn diff(subject: &Subject) -> Result<()> {
    let [old, new] = &subject.variants[..] else {
        anyhow::bail!("diff needs two variants, such as --llvm 19,22")
    };
    let (a, b, text) = (subject.path("a.ll"), subject.path("b.ll"), optimised(new)?);
    std::fs::write(&a, optimised(old)?)?;
    std::fs::write(&b, &text)?;
    let (theirs, _) = time(&format!(
        "{} {a} {b}",
        new.toolchain.program("llvm-diff")?.display()
    ))?;
    let (ours, output) = time(&format!("{BINARY} diff {a} {b}"))?;
    ensure!(
        output.status.code() != Some(2),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    subject.report(
        "diff",
        ours,
        "llvm-diff",
        theirs,
        &format!("{} lines", text.lines().count()),
    );
    Ok(())
}
