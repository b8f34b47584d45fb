//! The registers and memory that each function uses, read from its assembly.
//!
//! The figures are LLVM's own, from the comments after a function. One that LLVM does not print, or
//! leaves as an expression for the assembler, is None; but a kernel's metadata has its registers
//! even then.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::occupancy::{Limit, Simd};
use crate::listing::{FunctionId, Isa, Language, Listing};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Resources {
    /// With the AGPRs, where the two share one file.
    pub vgprs: Option<u64>,
    pub sgprs: Option<u64>,
    /// Instructions that store a spilled register to the stack.
    pub spills: u64,
    pub reloads: u64,
    /// `v_writelane` instructions, by which LLVM spills SGPRs into the lanes of a VGPR.
    pub lane_spills: u64,
    /// Bytes for each work-item.
    pub scratch: Option<u64>,
    /// Bytes for each work-group.
    pub lds: Option<u64>,
    pub code_bytes: Option<u64>,
    /// Waves for each SIMD.
    pub occupancy: Option<u64>,
    pub max_occupancy: Option<u64>,
    pub limit: Option<Limit>,
}

/// One entry for each of the listing's functions; none unless it is assembly. `cpu` is needed only
/// for the limit on occupancy, and only if the assembly does not name it.
pub fn of(listing: &Listing, cpu: Option<&str>) -> Vec<Resources> {
    if !matches!(listing.language, Language::Assembly(_)) {
        return Vec::new();
    }
    let named = [".amdgcn_target", ".amd_amdgpu_isa"]
        .iter()
        .find_map(|directive| {
            let rest = &listing.text()[listing.text().find(directive)?..];
            let target = rest.lines().next()?;
            target[target.find("gfx")?..]
                .split(|c: char| !c.is_ascii_alphanumeric())
                .next()
        });
    let stated = LazyCell::new(|| from_metadata(listing.text()));
    let complete = |function| {
        let mut found = of_function(listing, function, named.or(cpu));
        let name = listing.str(listing[function].name);
        found.vgprs = found
            .vgprs
            .or_else(|| stated.get(&(name, ".vgpr_count")).copied());
        found.sgprs = found
            .sgprs
            .or_else(|| stated.get(&(name, ".sgpr_count")).copied());
        found
    };
    listing.function_ids().map(complete).collect()
}

/// The numbers of an HSA module's metadata, by kernel and key; only the keys that follow `.name`.
fn from_metadata(text: &str) -> FxHashMap<(&str, &str), u64> {
    let metadata = text.rfind("\namdhsa.kernels:").map_or("", |at| &text[at..]);
    let mut kernel = "";
    let numbers = metadata.lines().filter_map(|line| {
        // An argument's keys are indented further.
        let (key, value) = line.strip_prefix("    ")?.split_once(':')?;
        if key == ".name" {
            kernel = value.trim();
        }
        Some(((kernel, key), value.trim().parse().ok()?))
    });
    numbers.collect()
}

fn of_function(listing: &Listing, function: FunctionId, cpu: Option<&str>) -> Resources {
    let mut found = Resources::default();
    let mut wave64 = true;
    for line in listing[function]
        .lines
        .clone()
        .map(|line| listing.line(line).trim_ascii())
    {
        found.spills += u64::from(line.ends_with(" Spill"));
        found.reloads += u64::from(line.ends_with(" Reload") || line.ends_with(" Reload Reuse"));
        found.lane_spills += u64::from(line.starts_with("v_writelane_b32"));
        wave64 &= !matches!(line, ".amdhsa_wavefront_size32 1" | "wavefront_size = 5");
        if listing.language == Language::Assembly(Isa::Ptx) && line.starts_with('.') {
            // `.local .align 4 .b8 __local_depot0[64];`
            let bytes = line
                .split(['[', ']'])
                .nth(1)
                .and_then(|bytes| bytes.parse::<u32>().ok());
            match (line.split_ascii_whitespace().next(), bytes) {
                (Some(".local"), Some(bytes)) => {
                    *found.scratch.get_or_insert(0) += u64::from(bytes)
                }
                (Some(".shared"), Some(bytes)) => *found.lds.get_or_insert(0) += u64::from(bytes),
                _ => {}
            }
        }
        let Some((key, value)) = line
            .strip_prefix("; ")
            .and_then(|comment| comment.split_once([':', '=']))
        else {
            continue;
        };
        let field = match key.trim_end() {
            "NumVgprs" | "TotalNumVgprs" => &mut found.vgprs,
            "NumSgprs" | "TotalNumSgprs" => &mut found.sgprs,
            "ScratchSize" => &mut found.scratch,
            "LDSByteSize" => &mut found.lds,
            "codeLenInByte" => &mut found.code_bytes,
            "Occupancy" => &mut found.occupancy,
            _ => continue,
        };
        *field = value
            .split_ascii_whitespace()
            .next()
            .and_then(|number| number.parse().ok());
    }
    if let (Some(simd), Some(waves), Some(vgprs), Some(sgprs)) = (
        cpu.and_then(|cpu| Simd::of(cpu, wave64)),
        found.occupancy,
        found.vgprs,
        found.sgprs,
    ) {
        found.max_occupancy = Some(simd.max_waves);
        found.limit = Some(simd.limit(waves, vgprs, sgprs, found.lds.unwrap_or(0)));
    }
    found
}
