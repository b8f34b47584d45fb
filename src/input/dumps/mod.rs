//! Drivers' dumps: knowing each, and reading what it records.

mod clang;
mod clover;
mod cycles;
mod includes;
mod pocl;
mod radeonsi;

use super::Input;
use super::paste::Piece;
use super::spot::Spot;

pub(super) use clang::source_of_script;
pub(super) use clover::sources_in_log;
pub(super) use radeonsi::assembly_in_log;

/// Each adds to the record of a program that it knows, by its content or by the files beside it.
const OF_FILES: [fn(&mut Input, &Spot); 7] = [
    clang::reproducer,
    clang::temporaries,
    clang::pasted_headers,
    clover::recognise,
    pocl::recognise,
    cycles::recognise,
    includes::find,
];

/// Each does the same by the text round the programs.
const OF_LOGS: [fn(&str, &mut [Piece]); 2] = [clover::recognise_log, radeonsi::recognise_log];

pub(super) fn recognise(input: &mut Input, spot: &Spot) {
    OF_FILES.iter().for_each(|recognise| recognise(input, spot));
}

pub(super) fn recognise_log(text: &str, pieces: &mut [Piece]) {
    OF_LOGS.iter().for_each(|recognise| recognise(text, pieces));
}
