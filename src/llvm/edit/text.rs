//! Reductions of what has no handle in the C API, or a new one in each version: attributes, flags,
//! metadata and types. They rewrite the printed module, and come last, when it is small.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::workshop::Workshop;
use crate::llvm::ir::Module;

macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($text).expect("a fixed pattern"));
        &*PATTERN
    }};
}

/// The length of printed IR, not counting comments or how long its names are.
pub(super) fn length(text: &str) -> u32 {
    let names = pattern!(r"%[-0-9A-Za-z_$.]+|(?m:^[-0-9A-Za-z_$.]+:)| *;.*").find_iter(text);
    (text.len() - names.map(|name| name.len()).sum::<usize>()) as u32
}

/// Cuts the chosen ones of `sites`, which are in order, out of `text`.
fn cut(shop: &mut Workshop, text: &str, sites: Vec<Range<usize>>) {
    let (mut rest, mut from) = (String::new(), 0);
    for site in shop.choose(sites) {
        rest += &text[from..site.start];
        from = site.end;
    }
    rest += &text[from..];
    // A group may be left undefined, but not empty.
    shop.rewritten = Some(
        pattern!(r"(?m)^attributes #[0-9]+ = \{ *\}$")
            .replace_all(&rest, "")
            .into_owned(),
    );
}

/// The matches of `pattern` on the lines that `wanted` picks, but for an intrinsic's declaration,
/// whose attributes the parser puts back.
fn find(text: &str, pattern: &Regex, wanted: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
    let lines = text.split_inclusive('\n').scan(0, |start, line| {
        Some((std::mem::replace(start, *start + line.len()), line))
    });
    let lines =
        lines.filter(|(_, line)| !line.starts_with(';') && !is_intrinsic(line) && wanted(line));
    lines
        .flat_map(|(start, line)| {
            pattern
                .find_iter(line)
                .map(move |found| start + found.start()..start + found.end())
        })
        .collect()
}

fn is_intrinsic(line: &str) -> bool {
    line.starts_with("declare ") && line.contains(" @llvm.")
}

pub(super) fn metadata(shop: &mut Workshop) {
    let text = shop.module.print();
    let pattern = pattern!(
        r"^![A-Za-z].*|^module asm .*|^source_filename.*|,? ![A-Za-z][-0-9A-Za-z_.]* ![0-9]+"
    );
    cut(shop, &text, find(&text, pattern, |_| true));
}

/// The cpu stays, so that the result needs no `--cpu` that the input did not need.
pub(super) fn attributes(shop: &mut Workshop) {
    let text = shop.module.print();
    let groups = |line: &str| {
        pattern!(r"#[0-9]+")
            .find_iter(line)
            .map(|group| format!("attributes {} ", group.as_str()))
            .collect::<Vec<_>>()
    };
    let own: Vec<String> = text
        .lines()
        .filter(|line| !line.starts_with("attributes") && !is_intrinsic(line))
        .flat_map(groups)
        .collect();
    let pattern = pattern!(r#" "[^"]*"(?:="[^"]*")?| [a-z_]+(?:\([^)]*\)|=[0-9]+)?"#);
    let mut sites = find(&text, pattern, |line| {
        own.iter().any(|group| line.starts_with(group))
    });
    sites.retain(|site| !text[site.clone()].starts_with(" \"target-cpu\""));
    cut(shop, &text, sites);
}

pub(super) fn flags(shop: &mut Workshop) {
    let text = shop.module.print();
    let pattern = pattern!(concat!(
        r#",? align [0-9]+|, section "[^"]*"|,? comdat(?:\([^)]*\))?| syncscope\("[^"]*"\)"#,
        r"| (?:dereferenceable(?:_or_null)?|nofpclass|range|captures|initializes|byval|byref|sret)\((?:[^()]|\([^()]*\))*\)",
        r"| (?:nsw|nuw|nusw|inbounds|exact|disjoint|nneg|samesign|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|volatile|tail|sideeffect",
        r"|noundef|nonnull|noalias|nocapture|nofree|readonly|readnone|writeonly|writable|returned|signext|zeroext|inreg|dead_on_[a-z]+",
        r"|dso_local|hidden|protected|internal|private|linkonce_odr|linkonce|weak_odr|weak|local_unnamed_addr|unnamed_addr|fastcc|amdgpu_[a-z]+)(?-u:\b)",
    ));
    cut(
        shop,
        &text,
        find(&text, pattern, |line| {
            !line.starts_with(['!', 'a', 't', 's'])
        }),
    );
}

/// Narrows one type wherever it stands: a vector, an array, or a wide number.
pub(super) fn types(shop: &mut Workshop) {
    let text = shop.module.print();
    let pattern =
        pattern!(r"([<\[])([0-9]+) x ([a-z0-9]+)([>\]])|(?-u:\b)(?:i[0-9]{3,}|i64|double)(?-u:\b)");
    let mut sites: Vec<(&str, String)> = Vec::new();
    for found in text
        .lines()
        .filter(|line| !line.starts_with("target"))
        .flat_map(|line| pattern.captures_iter(line))
    {
        let whole = found.get_match().as_str();
        let narrower =
            match found
                .get(2)
                .and_then(|count| count.as_str().parse::<u64>().ok())
            {
                Some(count) => {
                    let shorter = [1, 2, count / 2]
                        .into_iter()
                        .filter(|&less| less < count && less > u64::from(&found[1] == "<"));
                    let scalar = (&found[1] == "<").then(|| found[3].to_owned());
                    scalar
                        .into_iter()
                        .chain(shorter.map(|less| {
                            format!("{}{less} x {}{}", &found[1], &found[3], &found[4])
                        }))
                        .collect()
                }
                None => vec![if whole == "double" { "float" } else { "i32" }.to_owned()],
            };
        for site in narrower.into_iter().map(|narrower| (whole, narrower)) {
            sites.extend((!sites.contains(&site)).then_some(site));
        }
    }
    let mut chosen = shop.choose(sites);
    chosen.dedup_by_key(|(wide, _)| *wide);
    let narrow = |line: &str| match line.starts_with("target") {
        true => line.to_owned(),
        false => pattern
            .replace_all(line, |found: &regex::Captures| {
                chosen
                    .iter()
                    .find(|(wide, _)| *wide == &found[0])
                    .map_or(found[0].to_owned(), |(_, narrower)| narrower.clone())
            })
            .into_owned(),
    };
    shop.rewritten = Some(text.split_inclusive('\n').map(narrow).collect());
}

/// The module with nothing that a reader, or the parser, does not need. What is said of an intrinsic
/// is LLVM's own knowledge, which an `old` LLVM would not even read.
pub(super) fn for_people(module: Module, old: bool) -> String {
    let text = module.print();
    let own = |line: &&str| {
        !line.starts_with("; ModuleID")
            && !line.starts_with("; Function Attrs")
            && *line != "source_filename = \"\""
    };
    let bare = |line: &str| match is_intrinsic(line) {
        true if old => {
            pattern!(r" #[0-9]+$| (?:immarg|noundef|nocapture|noalias|writeonly|readonly)")
                .replace_all(line, "")
                .into_owned()
        }
        true => pattern!(r" #[0-9]+$").replace(line, "").into_owned(),
        false => line.to_owned(),
    };
    let (groups, code): (Vec<String>, Vec<String>) = text
        .lines()
        .filter(own)
        .map(bare)
        .partition(|line| line.starts_with("attributes #"));
    let code = code.join("\n");
    let used: rustc_hash::FxHashSet<&str> = pattern!(r"#[0-9]+")
        .find_iter(&code)
        .map(|group| group.as_str())
        .collect();
    let groups: String = groups
        .iter()
        .filter(|group| {
            group
                .split(' ')
                .nth(1)
                .is_some_and(|number| used.contains(number))
        })
        .flat_map(|group| [group, "\n"])
        .collect();
    pattern!(r"\n{3,}")
        .replace_all(format!("{}\n\n{groups}", code.trim()).trim_end(), "\n\n")
        .into_owned()
        + "\n"
}
