//! The source line of each instruction: from `!dbg` in IR, the trailing comment in MIR, and `.loc`
//! in assembly. Code that was inlined belongs to the line where it was written, not to the call.

use rustc_hash::FxHashMap;

use crate::listing::{InstId, Language, Listing, SymbolId, SymbolKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// An index into [`SourceMap::files`].
    pub file: u32,
    /// From 1, as compilers count.
    pub line: u32,
}

#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    pub files: Vec<String>,
    /// One entry for each of the listing's instructions.
    pub places: Vec<Option<Place>>,
}

impl SourceMap {
    pub fn of(listing: &Listing) -> SourceMap {
        let lines = match listing.language {
            Language::Ir => from_metadata(listing),
            Language::Mir => from_comments(listing),
            _ => from_directives(listing),
        };
        let mut files = Vec::new();
        let mut numbers = FxHashMap::default();
        let place = |found: Option<(&str, &str)>| {
            let (file, line) = found?;
            let line = line.parse().ok().filter(|&line| line > 0)?;
            let file = *numbers.entry(file.to_owned()).or_insert_with(|| {
                files.push(file.to_owned());
                files.len() as u32 - 1
            });
            Some(Place { file, line })
        };
        let places = lines.into_iter().map(place).collect();
        SourceMap { files, places }
    }

    pub fn place(&self, instruction: InstId) -> Option<Place> {
        *self.places.get(instruction.index())?
    }
}

/// For each instruction, its file and the digits of its line.
type Lines<'l> = Vec<Option<(&'l str, &'l str)>>;

/// A field of a metadata node, without quotes: `12` for `line` in `!DILocation(line: 12, ...)`.
pub fn field<'t>(node: &'t str, name: &str) -> Option<&'t str> {
    let starts_field =
        |at: usize| node[..at].ends_with(['(', ' ']) && node[at + name.len()..].starts_with(": ");
    let at = node
        .match_indices(name)
        .map(|(at, _)| at)
        .find(|&at| starts_field(at))?;
    let value = &node[at + name.len() + 2..];
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split([',', ')']).next(),
    }
}

fn from_metadata(listing: &Listing) -> Lines<'_> {
    let line_of = |node: SymbolId| Some(listing.definition(node)?.0);
    let follow = |line: usize, name: &str| {
        let target = field(listing.line(line), name)?;
        line_of(
            listing
                .mentions_in(listing.line_span(line))
                .iter()
                .find(|m| listing.str(m.span) == target)?
                .symbol,
        )
    };
    let mut known = FxHashMap::default();
    let lines = listing.instructions.iter().map(|instruction| {
        let attached = listing.mentions(instruction).iter().find(|mention| {
            listing[mention.symbol].kind == SymbolKind::Metadata
                && listing.text()[..mention.span.start as usize].ends_with("!dbg ")
        })?;
        *known.entry(attached.symbol).or_insert_with(|| {
            let location = line_of(attached.symbol)?;
            let file = follow(follow(location, "scope")?, "file")?;
            Some((
                field(listing.line(file), "filename")?,
                field(listing.line(location), "line")?,
            ))
        })
    });
    lines.collect()
}

/// `..., debug-location !12; kernel.cl:7:3 @[ kernel.cl:20:5 ]`
fn from_comments(listing: &Listing) -> Lines<'_> {
    let lines = listing.instructions.iter().map(|instruction| {
        let comment = listing.text().get(
            instruction.span.end as usize..listing.line_span(instruction.line()).end as usize,
        )?;
        let place = comment.split(" @[").next()?.strip_prefix("; ")?;
        let place = place.rsplit_once("dbg:").map_or(place, |(_, place)| place);
        let (rest, last) = place.rsplit_once(':')?;
        let with_column = rest
            .rsplit_once(':')
            .filter(|(_, line)| line.parse::<u32>().is_ok());
        Some(with_column.unwrap_or((rest, last)))
    });
    lines.collect()
}

fn from_directives(listing: &Listing) -> Lines<'_> {
    let directive = |line: usize, name: &str| {
        let mut words = listing.line(line).split_ascii_whitespace();
        (words.next()? == name).then_some(())?;
        words.next().zip(words.next())
    };
    // `.file 1 "folder" "kernel.cl" md5 0x...`; PTX puts these last.
    let files: FxHashMap<_, _> = (0..listing.line_count())
        .filter_map(|line| {
            Some((
                directive(line, ".file")?.0,
                listing.line(line).rsplit('"').nth(1)?,
            ))
        })
        .collect();
    let mut lines = Lines::new();
    for function in &listing.functions {
        let (mut current, mut read) = (None, function.lines.start);
        for id in function.instructions.iter() {
            let latest = (read..listing[id].line())
                .rev()
                .find_map(|line| directive(line, ".loc"));
            current = latest.or(current);
            read = listing[id].line();
            lines.push(current.and_then(|(file, line)| Some((*files.get(file)?, line))));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) {
        let map = SourceMap::of(&Listing::parse(text));
        assert_eq!(map.files, ["a b.cl"]);
        assert_eq!(map.places, [None, Some(Place { file: 0, line: 7 })]);
    }

    #[test]
    fn every_language_has_lines() {
        check(
            "define void @f() {\n  fence acquire, !dbg !4\n  ret void, !dbg !3\n}\n!1 = !DIFile(filename: \"a b.cl\", directory: \"/\")\n\
             !2 = distinct !DISubprogram(scope: !1, file: !1, scopeLine: 2)\n!3 = !DILocation(line: 7, column: 1, scope: !2)\n\
             !4 = !DILocation(line: 0, scope: !2)\n",
        );
        check(
            "# Machine code for function f: IsSSA\nbb.0:\n  S_NOP 0\n  S_ENDPGM 0, debug-location !3; a b.cl:7:1 @[ c.cl:9:2 ]\n",
        );
        check(
            "f:\n\t.file 1 \"/\" \"a b.cl\" md5 0x1\n\ts_nop 0\n\t.loc 1 7 1 prologue_end\n\ts_endpgm\n",
        );
    }
}
