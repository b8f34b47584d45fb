//! Asks the variant's own LLVM which values and branches are divergent.
//!
//! LLVM's printer numbers the whole function again for each line that shows an unnamed value, an
//! attribute group or metadata: minutes, for a real kernel. So it is given a module in which every
//! value is named and instructions carry neither, none of which the analysis reads. Its answer is
//! carried back by position.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;

use crate::analysis::divergence::Divergence;
use crate::failure::worst;
use crate::listing::{Block, Class, FunctionId, Language, Listing, Role, SymbolId, Token};
use crate::llvm::protocol::{Code, Compile, Tool, Watch};
use crate::trace::{Point, Trace};
use crate::variant::Variant;
use crate::worker::Cancel;

/// The same as [`of`], at a point of a trace.
pub fn at(
    trace: &Trace,
    point: Point,
    shown: &Listing,
    functions: &[FunctionId],
    cancel: &Cancel,
) -> Result<Vec<Divergence>> {
    let mut module = trace.text(point, None, cancel)?;
    // An old LLVM prints only the function. The declarations that its phase began with mostly do.
    if let Some(phase) = point
        .step()
        .and_then(|step| trace.phase_of(step))
        .filter(|_| !module.contains("source_filename"))
    {
        module = trace
            .variant()
            .toolchain
            .print(&phase.compile.code, cancel)?
            .into();
    }
    of(
        trace.variant(),
        &Listing::parse(module),
        shown,
        functions,
        cancel,
    )
}

/// The divergence of some functions of `shown`. `module` is the whole module at the same point.
pub fn of(
    variant: &Variant,
    module: &Listing,
    shown: &Listing,
    functions: &[FunctionId],
    cancel: &Cancel,
) -> Result<Vec<Divergence>> {
    let (toolchain, target) = (&variant.toolchain, &variant.target);
    ensure!(
        shown.language == Language::Ir,
        "LLVM reports it only for IR"
    );
    ensure!(
        matches!(
            target.architecture(),
            "amdgcn" | "r600" | "nvptx" | "nvptx64"
        ),
        "the target '{}' is not a GPU",
        target.triple
    );
    let names: Vec<_> = functions
        .iter()
        .map(|&id| shown.str(shown[id].name))
        .collect();
    let lean = lean(
        module,
        shown,
        &names
            .iter()
            .copied()
            .zip(functions.iter().copied())
            .collect(),
    );
    let code = Code::ir(variant.input.name(), lean.as_str());
    let (passes, text) = match toolchain.major {
        16.. => ("function(instnamer,print<uniformity>)", true),
        13.. => ("function(instnamer,print<divergence>)", true),
        _ => ("analyze,divergence", false),
    };
    let compile = Compile {
        tool: Tool::Opt {
            passes: passes.into(),
            text,
        },
        target: target.clone(),
        level: variant.level,
        args: toolchain.reading_args(&code),
        needs_program: false,
        skip: Vec::new(),
        code,
    };
    let finished = toolchain.follow(
        &compile,
        Watch::STEPS,
        variant.limits(lean.len()),
        cancel,
        &mut |_| {},
    )?;
    let Some(output) = finished.output else {
        bail!(
            "{toolchain} cannot analyse this IR: {}",
            worst(&finished.failures).map_or("", |failure| &failure.message)
        );
    };
    let output = String::from_utf8_lossy(&output);
    let (analysed, report) = if text {
        (&*output, &*finished.log)
    } else {
        (&*lean, &*output)
    };
    let analysed = Listing::parse_as(analysed, Language::Ir);
    let twins: FxHashMap<_, _> = analysed
        .function_ids()
        .map(|id| (analysed.str(analysed[id].name), id))
        .collect();
    let reports = Divergence::reports(report);
    let one = |(&function, name): (&FunctionId, &str)| {
        let found = twins
            .get(name)
            .zip(reports.get(name))
            .and_then(|(&twin, report)| {
                carried(
                    &Divergence::from_report(&analysed, twin, report),
                    (&analysed, twin),
                    (shown, function),
                )
            });
        found.with_context(|| format!("{toolchain} said nothing of {name}"))
    };
    functions.iter().zip(names).map(one).collect()
}

/// The module with no bodies but those of `wanted`, which come from `shown`.
fn lean(module: &Listing, shown: &Listing, wanted: &FxHashMap<&str, FunctionId>) -> String {
    let mut text = String::new();
    let mut done = 0;
    let copy =
        |text: &mut String, lines: Range<usize>| text.extend([module.lines_text(lines), "\n"]);
    for function in &module.functions {
        let Some(first) = function
            .blocks
            .iter()
            .next()
            .map(|block| module[block].lines.start)
        else {
            continue;
        };
        copy(&mut text, done..function.lines.start);
        done = function.lines.end;
        if first == function.lines.start
            || module[function.blocks.at(function.blocks.len() - 1)]
                .lines
                .end
                == done
        {
            // Someone wrote code on the line of a brace.
            copy(&mut text, function.lines.clone());
            continue;
        }
        for line in function.lines.start..first {
            let (before, after) = module
                .line(line)
                .split_once(" !dbg !")
                .unwrap_or((module.line(line), ""));
            text.extend([
                before,
                after.trim_start_matches(|c: char| c.is_ascii_digit()),
                "\n",
            ]);
        }
        match wanted.get(module.str(function.name)).copied() {
            Some(function) => shown[function]
                .blocks
                .iter()
                .for_each(|block| bare_block(shown, &shown[block], &mut text)),
            None => text += "  unreachable\n",
        }
        text += "}\n";
    }
    copy(&mut text, done..module.line_count());
    text
}

/// Writes a block without its debug records, attribute groups and metadata.
fn bare_block(listing: &Listing, block: &Block, text: &mut String) {
    let label = listing
        .mentions_in(listing.line_span(block.lines.start))
        .first();
    if let Some(label) =
        label.filter(|label| label.symbol == block.symbol && label.role == Role::Definition)
        && !listing.line(block.lines.start).starts_with(';')
    {
        text.extend([listing.str(label.span), ":\n"]);
    }
    for instruction in &listing.instructions[block.instructions.range()] {
        let mut code = listing.str(instruction.span);
        if code.contains(['!', '#']) && listing.str(instruction.opcode) != "invoke" {
            let tokens = listing.tokens_in(instruction.span);
            let is_attached = |pair: &&[Token]| {
                pair[1].class == Class::Attributes
                    || pair[1].class == Class::Metadata && listing.str(pair[0].span) == ","
            };
            if let Some(pair) = tokens.windows(2).find(is_attached) {
                code = listing
                    .str(instruction.span.to(pair[0].span))
                    .trim_end_matches(',');
            }
        }
        text.extend(["  ", code, "\n"]);
    }
}

/// The same facts, about a function that differs only in its names.
fn carried(
    found: &Divergence,
    (from, old): (&Listing, FunctionId),
    (to, new): (&Listing, FunctionId),
) -> Option<Divergence> {
    let values = |listing: &Listing, function: FunctionId| -> Vec<Option<SymbolId>> {
        let results = listing[function]
            .instructions
            .iter()
            .map(|id| listing[id].result);
        listing[function]
            .arguments
            .iter()
            .copied()
            .map(Some)
            .chain(results)
            .collect()
    };
    let (old_values, new_values) = (values(from, old), values(to, new));
    let (old_blocks, new_blocks) = (from[old].blocks, to[new].blocks);
    let pairs = old_values
        .iter()
        .zip(&new_values)
        .filter_map(|(old, new)| old.zip(*new));
    let branches = found
        .branches
        .iter()
        .filter_map(|&block| Some(new_blocks.at(old_blocks.position(block)?)));
    (old_values.len() == new_values.len() && old_blocks.len() == new_blocks.len()).then(|| {
        Divergence {
            values: Some(
                pairs
                    .filter(|&(old, _)| found.has_value(old))
                    .map(|(_, new)| new)
                    .collect(),
            ),
            branches: branches.collect(),
        }
    })
}
