//! Reduces the command: its passes and its options.

use anyhow::Result;

use super::Keeper;
use crate::bisect::fewest_passes;
use crate::llvm::protocol::{Code, Tool};
use crate::oracle::Recipe;
use crate::search::minimise;
use crate::toolchain::PassTree;
use crate::worker::Cancel;

pub(super) type Holds<'a> = &'a (dyn Fn(&Recipe, &Cancel) -> Result<bool> + Sync);

/// The least of `original` that still fails. Where its first passes only prepare the code, their
/// result becomes the code, if that fails under `original` too.
pub(super) fn least(
    original: &Recipe,
    holds: Holds,
    keeper: &Keeper,
    cancel: &Cancel,
) -> Result<Recipe> {
    keeper.doing("passes and options");
    let mut recipe = original.clone();
    if let Some((passes, names)) = fewest_passes(original, &[], cancel, holds)? {
        recipe = original.with_passes(&passes);
        let tree = PassTree::parse(&passes);
        let places: Vec<usize> = (0..names.len()).collect();
        for done in (1..=names.len()).rev() {
            let mut first = recipe.with_passes(&tree.only(&places[..done]));
            first.compiles.truncate(1);
            if let Tool::Opt { text, .. } = &mut first.compiles[0].tool {
                *text = false;
            }
            let Some(output) = first.run(cancel)?.output else {
                continue;
            };
            let later = recipe
                .with_passes(&tree.only(&places[done..]))
                .with_code(Code::ir(&recipe.code().name, output));
            if holds(&later, cancel)? && holds(&original.with_code(later.code().clone()), cancel)? {
                recipe = later;
                break;
            }
        }
        // One pass needs none of the nesting and parameters that it had in the pipeline.
        let bare = PassTree::parse(recipe.passes().unwrap_or_default())
            .leaves()
            .collect::<Vec<_>>()
            .join(",");
        if holds(&recipe.with_passes(&bare), cancel)? {
            recipe = recipe.with_passes(&bare);
        }
    }
    if recipe.passes() == Some("") && recipe.compiles.len() > 1 {
        let code = recipe.compiles.remove(0).code;
        recipe = recipe.with_code(code);
    }
    for place in 0..recipe.compiles.len() {
        let with_args = |args: &[String]| {
            let mut recipe = recipe.clone();
            recipe.compiles[place].args = args.to_vec();
            recipe
        };
        // What LLVM needs to read the text is not needed to read a candidate's bitcode.
        let (fixed, args): (Vec<String>, Vec<String>) = recipe.compiles[place]
            .args
            .iter()
            .cloned()
            .partition(|arg| arg == "-opaque-pointers");
        let needed = minimise(args, cancel, |args, cancel| {
            holds(&with_args(&[args, &fixed].concat()), cancel)
        })?;
        recipe = with_args(&[needed, fixed].concat());
    }
    Ok(recipe)
}
