//! The line that opens each dump, as LLVM's pass managers and change reporters write it.

use crate::step::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum When {
    /// `-print-changed` opens with the module.
    Start,
    Before,
    After,
    /// `-print-changed` saw no change, and prints nothing.
    Unchanged,
    /// The pass deleted what it ran on, so there is nothing to print.
    Deleted,
    /// A pass manager, or a pass that is filtered out: no step.
    Nothing,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Banner<'a> {
    pub when: When,
    pub title: &'a str,
    /// From LLVM 13 on, the legacy manager gives the command-line name too.
    pub name: Option<&'a str>,
    pub legacy: bool,
    /// Only the new manager tells.
    pub scope: Option<Scope>,
    pub function: Option<&'a str>,
}

/// `line` starts at the stars. Also gives where the dump starts, which can be on the same line.
pub(super) fn parse(line: &str) -> Option<(Banner<'_>, usize)> {
    let end = line.get(3..)?.find(" ***")? + 3;
    let inner = line.get(4..end)?;
    let rest = &line[end + 4..];
    let length = if matches!(rest, "" | ":") {
        line.len() + 1
    } else {
        end + 4
    };
    const OPENINGS: [(&str, When); 6] = [
        ("IR Dump After ", When::After),
        ("IR Dump Before ", When::Before),
        ("IR Pass ", When::Nothing),
        ("IR Deleted After ", When::Deleted),
        ("IR Dump At Start", When::Start),
        ("Dump of IR Before Last Pass ", When::Before),
    ];
    let (mut what, mut when) =
        (OPENINGS.iter()).find_map(|&(start, when)| Some((inner.strip_prefix(start)?, when)))?;
    let endings = [
        (" omitted because no change", When::Unchanged),
        (" filtered out", When::Nothing),
        (" (invalidated)", When::Deleted),
        (" invalidated", When::Deleted),
        (" Started", when),
    ];
    if let Some(found) = endings
        .iter()
        .find_map(|&(end, when)| Some((what.strip_suffix(end)?, when)))
    {
        (what, when) = found;
    }
    if what.starts_with("PassManager<") || what.starts_with("DummyCGSCCPass") {
        when = When::Nothing;
    }
    let mut banner = Banner {
        when,
        title: what,
        name: None,
        legacy: true,
        scope: None,
        function: None,
    };
    // -print-pass-numbers puts a number first.
    let what = what
        .split_once('-')
        .filter(|(number, _)| number.parse::<u32>().is_ok())
        .map_or(what, |(_, rest)| rest);
    let is_class = |title: &str| !title.split('<').next().unwrap_or_default().contains(' ');
    match what.split_once(" on ") {
        Some((title, unit))
            if is_class(title)
                && !title.ends_with(')')
                && (title.contains("Pass") || !unit.contains(' ') || is_loop(unit)) =>
        {
            (banner.title, banner.legacy) = (title, false);
            let scope;
            (scope, banner.function) = scope_of(unit);
            banner.scope = Some(scope);
        }
        _ => {
            // -print-changed names the function after a machine pass's name.
            let named = what
                .rsplit_once(") on ")
                .filter(|(_, function)| !function.ends_with(')'));
            banner.function = named.map(|(_, function)| function);
            let titled = named.map(|(pass, _)| pass).or(what.strip_suffix(')'));
            let parts = titled
                .and_then(|pass| pass.rsplit_once(" ("))
                .filter(|(_, name)| !name.contains(' '));
            banner.title = parts.map_or(what, |(title, _)| title);
            banner.name = parts.map(|(_, name)| name).filter(|name| !name.is_empty());
            banner.legacy = when != When::Deleted && !inner.starts_with("Dump of");
        }
    }
    Some((banner, length))
}

fn is_loop(unit: &str) -> bool {
    unit.starts_with("loop %") || unit.contains("Loop at depth ")
}

fn scope_of(unit: &str) -> (Scope, Option<&str>) {
    if unit == "[module]" {
        (Scope::Module, None)
    } else if let Some(functions) = unit.strip_prefix('(') {
        (Scope::CallGraph, functions.split([',', ')']).next())
    } else if is_loop(unit) {
        let (own, function) = unit
            .rsplit_once(" in function ")
            .map_or((unit, None), |(own, name)| (own, Some(name)));
        let header = own.split_once('%').map_or("", |(_, blocks)| blocks);
        (
            Scope::Loop(header.split("<header>").next().unwrap_or_default().into()),
            function,
        )
    } else {
        (Scope::Function, Some(unit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_s_form_is_read() {
        for (line, when, title, name, function) in [
            (
                "*** IR Dump After SROA ***",
                When::After,
                "SROA",
                None,
                None,
            ),
            (
                "*** IR Dump After Early CSE (early-cse) ***",
                When::After,
                "Early CSE",
                Some("early-cse"),
                None,
            ),
            (
                "*** IR Dump Before Turn on x (y z) (a-b) ***:",
                When::Before,
                "Turn on x (y z)",
                Some("a-b"),
                None,
            ),
            (
                "*** IR Dump After SI Fold (si-fold) on k omitted because no change ***",
                When::Unchanged,
                "SI Fold",
                Some("si-fold"),
                Some("k"),
            ),
            (
                "*** IR Dump After 12-InlinerPass on (f, g) ***",
                When::After,
                "InlinerPass",
                None,
                Some("f"),
            ),
            (
                "*** IR Dump After LICMPass on loop %x in function k ***",
                When::After,
                "LICMPass",
                None,
                Some("k"),
            ),
            (
                "*** IR Dump After SROA on k ***",
                When::After,
                "SROA",
                None,
                Some("k"),
            ),
            (
                "*** IR Pass LoopDeletionPass invalidated ***",
                When::Deleted,
                "LoopDeletionPass",
                None,
                None,
            ),
        ] {
            let (banner, length) = parse(line).unwrap();
            assert_eq!(
                (banner.when, banner.title, banner.name, banner.function),
                (when, title, name, function)
            );
            assert_eq!(length, line.len() + 1);
        }
        assert!(parse("*** Bad machine code: no ***").is_none());
    }
}
