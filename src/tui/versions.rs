//! The compile in view on the other LLVMs of this machine: on one, to compare, or on all, as a matrix.

use std::sync::Arc;

use super::keymap::Command;
use super::opening::Sweep;
use super::overlays::Choice;
use super::state::State;
use crate::toolchain;
use crate::variant::Options;

/// The options of the compile in view, and the `--llvm` of each other version that can take its input.
fn others(state: &State) -> (Options, Vec<u32>) {
    let variant = state.variant();
    let able = toolchain::all().iter().rev().filter(|other| {
        let is_same =
            other.major == variant.toolchain.major && other.home == variant.toolchain.home;
        !variant.is_recorded() && !is_same && (other.clang.is_some() || !variant.is_source())
    });
    let options = Options {
        libclc: None,
        ..variant.as_options()
    };
    let mut majors = Vec::from_iter(able.map(|other| other.major));
    majors.retain(|major| options.llvm != [major.to_string()]);
    majors.dedup();
    (options, majors)
}

fn sweep(options: Options, state: &State) -> Option<Arc<Sweep>> {
    let files = vec![state.variant().input.path.clone()];
    let programs = state.sweep.iter().flat_map(|sweep| sweep.programs.clone());
    Some(Arc::new(Sweep {
        paths: files.clone(),
        files,
        options,
        saved: Vec::new(),
        programs: programs.collect(),
    }))
}

pub fn try_all(state: &mut State) {
    let (mut options, majors) = others(state);
    if majors.is_empty() {
        return state.say("there is no other LLVM that can compile this");
    }
    let own = majors.partition_point(|major| *major <= state.variant().toolchain.major);
    let mut names = Vec::from_iter(majors.iter().map(u32::to_string));
    names.splice(own..own, options.llvm);
    options.llvm = names;
    state.sweep = sweep(options, state);
    state.reveal(Command::ShowMatrix);
}

/// Rows for the list of variants.
pub fn choices(state: &State) -> Vec<Choice> {
    let (options, majors) = others(state);
    let choice = |major: u32| {
        let mut both = options.clone();
        both.llvm.insert(0, major.to_string());
        Choice::new(format!("Compare with LLVM {major}"), "", move |state| {
            let (both, input) = (both.clone(), state.variant().input.clone());
            state.sweep = sweep(both.clone(), state);
            state.compare_with(move || both.variant_of(&input, &both.choices(input.kind)?[0]));
        })
    };
    majors.into_iter().map(choice).collect()
}
