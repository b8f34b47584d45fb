//! The compile that a reduction's result fails.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::input::{Input, Kind};
use crate::step::Stage;
use crate::variant::Variant;

/// `stage` is where `original` failed, and `path` holds the result.
pub fn result_variant(original: &Variant, stage: Stage, path: &Path) -> Result<Variant> {
    let input = Arc::new(Input::read(path)?);
    let mut variant = Variant {
        notes: Vec::new(),
        ..original.clone()
    };
    if variant.is_source() && input.kind != Kind::Source {
        (variant.internalize, variant.libclc) = (false, None);
        variant.options.clear();
        // What the back end failed on has been through the middle end.
        if stage > Stage::Opt {
            (variant.passes, variant.unskipped) = Default::default();
        }
    }
    Ok(Variant { input, ..variant })
}
