//! The two things that are compared, and how their code is got from a compile.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::input::Input;
use crate::listing::{Language, Listing};
use crate::step::Stage;
use crate::trace::{Selector, Trace, Watch};
use crate::variant::Variant;
use crate::worker::Cancel;

/// Does something for each side at once. The work may wait for a compile, so it gets a thread of
/// its own rather than one of the pool's.
pub fn both<T: Send>(work: impl Fn(usize) -> Result<T> + Sync) -> Result<[T; 2]> {
    let [a, b] = each(work);
    Ok([a?, b?])
}

/// As [`both`], with each side's own outcome.
pub fn each<T: Send>(work: impl Fn(usize) -> T + Sync) -> [T; 2] {
    std::thread::scope(|scope| {
        let first = scope.spawn(|| work(0));
        let second = work(1);
        [
            first
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            second,
        ]
    })
}

/// A short name for each of two variants: just what sets it apart from the other.
pub fn labels(variants: [&Variant; 2]) -> [String; 2] {
    let facets: [fn(&Variant) -> String; 6] = [
        |it| it.input.name(),
        |it| it.toolchain.to_string(),
        |it| it.target.cpu.clone(),
        |it| format!("-{}", it.level),
        |it| it.options.join(" "),
        |it| it.toolchain.home.display().to_string(),
    ];
    let same_version = variants[0].toolchain.major == variants[1].toolchain.major;
    let facets = &facets[..facets.len() - usize::from(!same_version)];
    let differing = facets
        .iter()
        .map(|facet| variants.map(facet))
        .filter(|[a, b]| a != b);
    let differing: Vec<_> = differing.collect();
    [0, 1].map(|side| {
        let parts = differing
            .iter()
            .map(|pair| &*pair[side])
            .filter(|part| !part.is_empty());
        let label = Vec::from_iter(parts).join(", ");
        if label.is_empty() {
            ["A", "B"][side].into()
        } else {
            label
        }
    })
}

/// The code of the whole module at a step, waiting for the compile to get there.
///
/// LLVM holds the MIR of one function at a time. So for a machine pass this is each function's
/// MIR after its own run of that pass, one after another; `function` then saves the work on the rest.
pub fn listing_at(
    trace: &Trace,
    selector: &Selector,
    function: Option<&str>,
    cancel: &Cancel,
) -> Result<Listing> {
    let point = trace.locate(selector, function, cancel)?;
    let step = point.step().map(|id| trace.index().step(id).clone());
    let stage = step.as_ref().map(|step| step.stage);
    // The stage may end with a step on the whole module.
    let is_machine = *selector == Selector::stage(Stage::Codegen)
        || stage == Some(Stage::Codegen) && step.is_some_and(|step| step.machine);
    if !is_machine || *selector == Selector::end() {
        if stage >= Some(Stage::Asm) {
            trace.wait(cancel)?;
        }
        let text = trace.text(point, None, cancel)?;
        return Ok(match stage {
            Some(Stage::Pp) => Listing::parse_as(text, Language::Unknown),
            _ => Listing::parse(text),
        });
    }
    if function.is_some() {
        return Ok(Listing::parse(trace.text(point, function, cancel)?));
    }

    trace.wait(cancel)?;
    let mut functions: Vec<Arc<str>> = {
        let index = trace.index();
        let selected = index
            .steps
            .iter()
            .filter(|step| step.machine && step.stage == Stage::Codegen);
        selected.filter_map(|step| step.function.clone()).collect()
    };
    let mut seen = rustc_hash::FxHashSet::default();
    functions.retain(|name| seen.insert(name.clone()));
    let (mut text, mut points) = (String::new(), Vec::new());
    for name in functions {
        // An index names one step, whatever the function; and not every pass runs on every function.
        let Ok(point) = trace.locate(selector, Some(&name), cancel) else {
            continue;
        };
        let owner = point
            .step()
            .and_then(|id| trace.index().step(id).function.clone());
        if owner.is_none_or(|owner| owner == name) {
            points.push((point, name));
        }
    }
    for (point, name) in points {
        text += &trace.text(point, Some(&name), cancel)?;
    }
    Ok(Listing::parse(text))
}

/// Both variants, made to start from one module: what the older one's front end and library give.
/// Whatever then differs is the doing of the passes. An LLVM reads the IR of older ones only.
pub fn with_same_ir(variants: [Variant; 2], cancel: &Cancel) -> Result<[Variant; 2]> {
    let older = &variants[usize::from(variants[1].toolchain.major < variants[0].toolchain.major)];
    if !older.is_source() {
        return Ok(variants);
    }
    ensure!(
        variants[0].target.cpu == variants[1].target.cpu
            && variants[0].options == variants[1].options,
        "the cpu and the build options are fixed in the IR, so two variants that differ in them cannot share it"
    );
    let trace = Trace::start(older.up_to(Stage::Ir).into(), Watch::STEPS);
    let linked = trace.locate(&Selector::stage(Stage::Ir), None, cancel);
    let code = linked
        .and_then(|point| trace.code(point, cancel))
        .with_context(|| {
            format!(
                "{} gave no IR to start from\n{}",
                older.toolchain,
                trace.index().log
            )
        })?;
    let input = Arc::new(Input::from_bytes(&older.input.path, code.bytes.to_vec())?);
    let note = format!("both start from the IR of {older}");
    Ok(variants.map(|variant| Variant {
        input: input.clone(),
        libclc: None,
        notes: vec![note.clone()],
        ..variant
    }))
}
