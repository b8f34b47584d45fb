//! Where the headers of a program are that clang would not find by itself: in the same archive, or
//! at the root of Cycles' tree.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::input::spot::Spot;
use crate::input::{Input, Kind};

pub(super) fn find(input: &mut Input, spot: &Spot) {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^[ \t]*#[ \t]*include[ \t]*(?:["<]([^">\n]+))?"#)
            .expect("a fixed pattern")
    });
    let is_cycles = input.record.origin.as_deref() == Some("a kernel of Cycles");
    if input.kind != Kind::Source
        || spot.archive.is_none() && !is_cycles
        || !INCLUDE.is_match(&input.text)
    {
        return;
    }
    let Ok(own) = std::path::absolute(spot.folder()) else {
        return;
    };
    let within = |folder: &&Path| {
        spot.archive
            .as_ref()
            .is_none_or(|root| folder.starts_with(root))
    };
    let candidates: Vec<_> = (own.ancestors().take_while(within))
        .flat_map(|folder| [folder.into(), folder.join("include"), folder.join("inc")])
        .collect();
    let mut folders = Vec::from_iter(spot.archive.as_ref().map(|_| &own));
    for name in INCLUDE
        .captures_iter(&input.text)
        .filter_map(|found| found.get(1))
    {
        let folder = candidates
            .iter()
            .find(|folder| folder.join(name.as_str()).is_file());
        folders.extend(folder.filter(|folder| !folders.contains(folder)));
    }
    input.record.includes = folders.into_iter().cloned().collect();
}
