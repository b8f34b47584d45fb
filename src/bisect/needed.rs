//! A minimal list of passes that still fails.

use std::cmp::Reverse;

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::llvm::protocol::{Code, Tool};
use crate::oracle::{Oracle, Recipe, Verdict};
use crate::search::minimise;
use crate::step::Step;
use crate::worker::Cancel;

/// The fewest passes of the middle end of `recipe` for which `holds`, as text and by name. `seen` are
/// its steps, if known, up to one that is surely needed. `None` if the middle end cannot be taken apart.
pub fn fewest_passes(
    recipe: &Recipe,
    seen: &[Step],
    cancel: &Cancel,
    holds: &(dyn Fn(&Recipe, &Cancel) -> Result<bool> + Sync),
) -> Result<Option<(String, Vec<String>)>> {
    let Some(passes) = recipe.passes() else {
        return Ok(None);
    };
    let tree = recipe
        .toolchain
        .expand(passes, &recipe.compiles[0].target)?;
    let leaves: Vec<&str> = tree.leaves().collect();
    let in_order = |places: &[usize]| {
        let mut places = places.to_vec();
        places.sort_unstable();
        places
    };
    let holds_for = |places: &[usize], cancel: &Cancel| {
        holds(&recipe.with_passes(&tree.only(&in_order(places))), cancel)
    };
    let places = in_order(&minimise(
        likeliest_first(&leaves, seen),
        cancel,
        holds_for,
    )?);
    if places.len() == leaves.len() && !holds_for(&places, cancel)? {
        return Ok(None);
    }
    Ok(Some((
        tree.only(&places),
        places
            .into_iter()
            .map(|place| leaves[place].to_owned())
            .collect(),
    )))
}

/// The places of a pipeline's `passes`: first that of the last step, then by how much their steps
/// changed the code. Steps go round and round the pipeline, so each is of the next pass with its name.
fn likeliest_first(passes: &[&str], steps: &[Step]) -> Vec<usize> {
    let (mut weights, mut sizes) = (vec![0; passes.len()], FxHashMap::default());
    let mut last = None;
    for step in steps {
        let next = last.map_or(0, |place| place + 1);
        let mut round = (next..passes.len()).chain((0..next).rev());
        let Some(place) = round.find(|&place| passes[place] == step.pass.name) else {
            continue;
        };
        last = Some(place);
        weights[place] += u64::from(step.changed || !step.exact);
        for change in &step.changes {
            if let Some(size) = change.size
                && let Some(before) = sizes.insert(&change.function, size)
            {
                weights[place] += u64::from(size.abs_diff(before));
            }
        }
    }
    let mut places: Vec<usize> = (0..passes.len()).collect();
    places.sort_by_key(|&place| Reverse((Some(place) == last, weights[place])));
    places
}

/// The fewest of the back end's `optional` passes that must stay on. `None` if they cannot be switched off.
pub(super) fn fewest_in_back_end(
    recipe: &Recipe,
    optional: &[String],
    seen: &[Step],
    oracle: &dyn Oracle,
    cancel: &Cancel,
) -> Result<Option<Vec<String>>> {
    let Some(llc) = recipe
        .compiles
        .last()
        .filter(|llc| matches!(llc.tool, Tool::Llc { .. }))
    else {
        return Ok(Some(Vec::new()));
    };
    if !recipe.toolchain.integrates(llc) {
        return Ok(None);
    }
    let mut back_end = Recipe {
        compiles: vec![llc.clone()],
        ..recipe.clone()
    };
    if recipe.compiles.len() > 1 {
        let Some(optimised) = Recipe {
            compiles: recipe.compiles[..1].to_vec(),
            ..recipe.clone()
        }
        .run(cancel)?
        .output
        else {
            return Ok(Some(Vec::new()));
        };
        back_end = back_end.with_code(Code::ir(&recipe.code().name, optimised));
    }
    let holds = |on: &[String], cancel: &Cancel| {
        let mut recipe = back_end.clone();
        recipe.compiles[0]
            .skip
            .extend(optional.iter().filter(|pass| !on.contains(pass)).cloned());
        Ok(recipe.verdict(oracle, cancel)? == Verdict::Same)
    };
    let names: Vec<&str> = optional.iter().map(String::as_str).collect();
    let likeliest = likeliest_first(&names, seen)
        .into_iter()
        .map(|place| optional[place].clone());
    let needed = minimise(likeliest.collect(), cancel, holds)?;
    let in_order = optional.iter().filter(|pass| needed.contains(pass));
    Ok(Some(in_order.cloned().collect()))
}
