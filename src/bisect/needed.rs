//! A minimal list of passes that still fails.

use anyhow::Result;

use crate::llvm::protocol::{Code, Tool};
use crate::oracle::{Oracle, Recipe, Verdict};
use crate::search::minimise;
use crate::worker::Cancel;

/// The fewest passes of the middle end of `recipe` for which `holds`, as text and by name. `likely`
/// are those that were seen to change something. `None` if the middle end cannot be taken apart.
pub fn fewest_passes(
    recipe: &Recipe,
    likely: Option<&[String]>,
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
    let holds_for =
        |places: &[usize], cancel: &Cancel| holds(&recipe.with_passes(&tree.only(places)), cancel);
    let named = |names: &[&str]| -> Vec<usize> {
        (0..leaves.len())
            .filter(|&place| names.contains(&leaves[place]))
            .collect()
    };
    let mut names = leaves.clone();
    names.sort_unstable();
    names.dedup();
    let active: Vec<&str> = names
        .iter()
        .copied()
        .filter(|name| likely.is_none_or(|likely| likely.iter().any(|pass| pass == name)))
        .collect();
    if active.len() < names.len() && holds_for(&named(&active), cancel)? {
        names = active;
    } else if !holds_for(&named(&names), cancel)? {
        return Ok(None);
    }
    // A pass runs many times, so first whole passes go, and then single runs of those that are left.
    let names = minimise(names, cancel, |names, cancel| {
        holds_for(&named(names), cancel)
    })?;
    let mut places = named(&names);
    if places.len() > names.len() {
        places = minimise(places, cancel, holds_for)?;
    }
    Ok(Some((
        tree.only(&places),
        places
            .into_iter()
            .map(|place| leaves[place].to_owned())
            .collect(),
    )))
}

/// The fewest of the back end's `optional` passes that must stay on. `None` if they cannot be switched off.
pub(super) fn fewest_in_back_end(
    recipe: &Recipe,
    optional: &[String],
    likely: &[String],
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
    if holds(&[], cancel)? {
        return Ok(Some(Vec::new()));
    }
    let active: Vec<String> = optional
        .iter()
        .filter(|pass| likely.contains(pass))
        .cloned()
        .collect();
    let start = if holds(&active, cancel)? {
        active
    } else {
        optional.to_vec()
    };
    minimise(start, cancel, holds).map(Some)
}
