//! How to make each driver dump its kernels; those that are installed come first.

use anyhow::Result;

use super::machine::Machine;
use super::{Section, known};

pub fn check(machine: &Machine, section: &mut Section) -> Result<()> {
    let icds = machine.loading()?.icds.iter();
    let installed: Vec<_> = icds
        .filter_map(|icd| known::by_library(icd.library.as_ref().ok()?))
        .map(|known| &known.name)
        .collect();
    let mut all: Vec<_> = known::all().iter().collect();
    all.sort_by_key(|known| !installed.contains(&&known.name));
    for known in all {
        section.fact(
            &known.name,
            format!("{}\ngives {}", known.dump, known.dumped),
        );
    }
    section.fact(
        "Cycles",
        "CYCLES_OPENCL_DEBUG=1\ngives its whole source as a .cl file in Blender's cache folder",
    );
    Ok(())
}
