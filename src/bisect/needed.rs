//! A minimal list of passes that still fails.

use std::cmp::Reverse;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::protocol::{Code, Tool};
use crate::oracle::{Oracle, Recipe, Verdict};
use crate::search::minimise_ranked;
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
    let Some(places) = minimise_ranked(likeliest_first(&leaves, seen), cancel, holds_for)? else {
        return Ok(None);
    };
    let places = in_order(&places);
    Ok(Some((
        tree.only(&places),
        places
            .into_iter()
            .map(|place| leaves[place].to_owned())
            .collect(),
    )))
}

/// The places of a pipeline's `passes`: first that of the last step, then by how much their steps
/// changed the code, and each kind once before any comes again. Steps go round and round the pipeline,
/// so each is of the next pass with its name.
fn likeliest_first(passes: &[&str], steps: &[Step]) -> Vec<usize> {
    let (mut weights, mut sizes) = (vec![0; passes.len()], FxHashMap::default());
    let (mut last, mut unmeasured) = (None, Vec::new());
    for step in steps {
        let next = last.map_or(0, |place| place + 1);
        let mut round = (next..passes.len()).chain((0..next).rev());
        let Some(place) = round.find(|&place| passes[place] == step.pass.name) else {
            continue;
        };
        last = Some(place);
        weights[place] += u64::from(step.changed || !step.exact);
        for change in &step.changes {
            // A large function is not measured after a loop pass, which then shares the next pass's credit.
            unmeasured.push(place);
            if let Some(size) = change.size {
                let growth = sizes
                    .insert(&change.function, size)
                    .map_or(0, |before| size.abs_diff(before));
                let share = u64::from(growth) / unmeasured.len() as u64;
                unmeasured
                    .drain(..)
                    .for_each(|place| weights[place] += share);
            }
        }
    }
    let mut places: Vec<usize> = (0..passes.len()).collect();
    places.sort_by_key(|&place| Reverse((Some(place) == last, weights[place])));
    let mut names = FxHashSet::default();
    let is_first_of_its_kind =
        |&place: &usize| (weights[place] > 0 || Some(place) == last) && names.insert(passes[place]);
    let (first, rest): (Vec<_>, Vec<_>) = places.into_iter().partition(is_first_of_its_kind);
    [first, rest].concat()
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
    let mut back_end = recipe.last();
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
    let needed =
        minimise_ranked(likeliest.collect(), cancel, holds)?.unwrap_or_else(|| optional.to_vec());
    let in_order = optional.iter().filter(|pass| needed.contains(pass));
    Ok(Some(in_order.cloned().collect()))
}
