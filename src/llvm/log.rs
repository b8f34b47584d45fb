//! Reads the pass managers' logs: `-debug-pass-manager` for the middle end, and
//! `-debug-pass=Executions` for the legacy manager, which runs the back end.

use crate::step::Scope;

/// A pass that is about to run.
#[derive(Debug, PartialEq)]
pub struct Running<'a> {
    pub title: &'a str,
    pub scope: Scope,
    /// One, but for a part of the call graph; none where LLVM does not say.
    pub functions: Vec<String>,
    /// The address of the legacy manager that runs it.
    pub manager: Option<usize>,
}

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Running(Running<'a>),
    /// The step before is over, and what runs now is no step: a manager, or clean-up.
    Between,
    /// The tool's own check of the IR begins, on this function.
    Verifying(Option<String>),
    /// The pass with this title says that it changed something.
    Modified(&'a str),
    /// The middle end drops an analysis, which it does after a change.
    Invalidated,
    /// `-opt-bisect-limit` lets the pass with this number run. The middle end says so before it
    /// logs the pass; the legacy manager, after.
    Optional(u32),
    /// Part of the log, with nothing to tell.
    Noise,
    /// Not part of the log.
    Other,
}

#[derive(Default, PartialEq)]
enum Outline {
    #[default]
    Outside,
    /// The legacy manager first lists its passes: the immutable ones, then an indented tree.
    Immutable,
    Tree,
}

#[derive(Default)]
pub struct Reader {
    major: u32,
    /// Loops and regions are logged without their function.
    function: Option<String>,
    outline: Outline,
    in_module: bool,
    after_loop: bool,
}

impl Reader {
    pub fn new(major: u32) -> Self {
        Self {
            major,
            ..Self::default()
        }
    }

    /// The function that was named last.
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// Of a line that lists a loop's blocks, all that comes before the loop.
    pub fn before_blocks<'a>(&self, line: &'a str) -> Option<&'a str> {
        let start = (self.major < 16).then(|| line.find(" on Loop at depth "))??;
        Some(&line[..start + " on ".len()])
    }

    pub fn read<'a>(&mut self, line: &'a str) -> Line<'a> {
        // LLVM 14 and 15 end a loop's description with a line break of its own.
        if std::mem::take(&mut self.after_loop) && line.is_empty() {
            return Line::Noise;
        }
        if let Some(rest) = line.strip_prefix("Running pass: ") {
            return self.middle_end(rest).unwrap_or(Line::Other);
        }
        if let Some(read) = line.strip_prefix('[').and_then(|rest| self.legacy(rest)) {
            self.outline = Outline::Outside;
            return read;
        }
        if let Some(rest) = line.strip_prefix("BISECT: ") {
            let number = rest
                .strip_prefix("running pass (")
                .and_then(|rest| rest.split(')').next()?.parse().ok());
            self.after_loop = true;
            return number.map_or(Line::Noise, Line::Optional);
        }
        const NOISE: [&str; 4] = [
            "Running analysis: ",
            "Clearing all analysis results",
            "Skipping pass",
            "Invalidating analysis: ",
        ];
        if let Some(kind) = NOISE.iter().position(|start| line.starts_with(start)) {
            self.after_loop = true;
            return if kind == 3 {
                Line::Invalidated
            } else {
                Line::Noise
            };
        }
        self.outline = match self.outline {
            _ if line.starts_with("Pass Arguments: ") => Outline::Immutable,
            Outline::Immutable if !line.starts_with(' ') => Outline::Immutable,
            Outline::Immutable | Outline::Tree if line.starts_with("  ") => Outline::Tree,
            _ => Outline::Outside,
        };
        if self.outline == Outline::Outside {
            Line::Other
        } else {
            Line::Noise
        }
    }

    fn middle_end<'a>(&mut self, rest: &'a str) -> Option<Line<'a>> {
        let (title, unit) = rest.split_once(" on ")?;
        // What `opt` adds round the passes that it was asked for.
        match title {
            "VerifierPass" => return Some(Line::Verifying(None)),
            "BitcodeWriterPass" | "PrintModulePass" => return Some(Line::Between),
            _ => {}
        }
        let counted = |noun: &str| {
            unit.rsplit_once(" (")
                .filter(|(_, count)| count.contains(noun))
                .map(|(name, _)| name)
        };
        let members = counted(" node")
            .unwrap_or(unit)
            .strip_prefix('(')
            .and_then(|list| list.strip_suffix(')'));
        let (scope, functions) = if unit == "[module]" {
            (Scope::Module, Vec::new())
        } else if let Some(members) = members {
            // A long list is cut short with dots.
            let names = members.split(", ").filter(|_| !members.contains(", ..., "));
            (Scope::CallGraph, names.map(str::to_owned).collect())
        } else if let Some(header) = self.loop_header(unit, counted(" instruction").is_some()) {
            self.after_loop = true;
            (
                Scope::Loop(header.to_owned()),
                self.function.iter().cloned().collect(),
            )
        } else {
            let name = counted(" instruction").unwrap_or(unit);
            (
                Scope::Function,
                vec![self.function.insert(name.to_owned()).clone()],
            )
        };
        Some(Line::Running(Running {
            title,
            scope,
            functions,
            manager: None,
        }))
    }

    /// 14 and 15 list a loop's blocks; 16 gives the header alone, and a size only for functions.
    fn loop_header<'a>(&self, unit: &'a str, sized: bool) -> Option<&'a str> {
        if sized {
            None
        } else if let Some((_, blocks)) = unit.split_once(" containing: %") {
            blocks.split(['<', ',']).next()
        } else if let Some(rest) = unit.strip_prefix("loop %") {
            rest.split(" in function ").next()
        } else {
            (self.major >= 16).then_some(unit)
        }
    }

    /// `[time] 0xmanager   Executing Pass 'Title' on Function 'name'...`
    fn legacy<'a>(&mut self, rest: &'a str) -> Option<Line<'a>> {
        let (address, indented) = rest.split_once("] 0x")?.1.split_once(' ')?;
        let message = indented.trim_start();
        let (action, subject) = message.split_once(" '")?;
        if action == "Freeing Pass" {
            return Some(Line::Noise);
        }
        let (title, unit) = subject.split_once("' on ")?;
        let (kind, name) = unit.strip_suffix("'...")?.split_once(" '")?;
        // A module pass can run function analyses for itself, in a manager that is not nested.
        let on_the_fly =
            self.in_module && kind == "Function" && indented.len() - message.len() <= 2;
        self.in_module |= kind == "Module";
        match action {
            _ if on_the_fly => return Some(Line::Noise),
            "Made Modification" => return Some(Line::Modified(title)),
            "Executing Pass" => {}
            _ => return None,
        }
        let scope = match kind {
            "Module" => Scope::Module,
            "Call Graph Nodes" => Scope::CallGraph,
            "Loop" => Scope::Loop(name.to_owned()),
            "Region" => Scope::Region(name.to_owned()),
            "Function" => {
                self.function = Some(name.to_owned());
                Scope::Function
            }
            _ => Scope::Function,
        };
        if title.ends_with("Pass Manager")
            || [
                "Free MachineFunction",
                "Bitcode Writer",
                "MIR Printing Pass",
            ]
            .contains(&title)
        {
            return Some(Line::Between);
        }
        if title == "Module Verifier" {
            return Some(Line::Verifying(self.function.clone()));
        }
        let functions = self
            .function
            .iter()
            .filter(|_| !scope.is_wide())
            .cloned()
            .collect();
        let manager = usize::from_str_radix(address, 16).ok();
        Some(Line::Running(Running {
            title,
            scope,
            functions,
            manager,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(major: u32, log: &[&str], title: &str, scope: Scope, functions: &[&str]) {
        let mut reader = Reader::new(major);
        let Some(Line::Running(last)) = log.iter().map(|line| reader.read(line)).last() else {
            panic!("no step in {log:?}")
        };
        assert_eq!((last.title, last.scope), (title, scope));
        assert_eq!(last.functions, functions);
    }

    #[test]
    fn every_spelling_of_a_loop_has_its_function() {
        for (major, function, unit) in [
            (14, "k", "Loop at depth 1 containing: %h<header>,%b<latch>"),
            (16, "k (9 instructions)", "h"),
            (22, "k (1 instruction)", "loop %h in function k"),
        ] {
            let log = [
                format!("Running pass: LCSSAPass on {function}"),
                format!("Running pass: LICMPass on {unit}"),
            ];
            check(
                major,
                &[&log[0], &log[1]],
                "LICMPass",
                Scope::Loop("h".into()),
                &["k"],
            );
        }
    }

    #[test]
    fn call_graph_parts_name_their_members() {
        check(
            14,
            &["Running pass: InlinerPass on (f, g)"],
            "InlinerPass",
            Scope::CallGraph,
            &["f", "g"],
        );
        check(
            19,
            &["Running pass: InlinerPass on (f) (1 node)"],
            "InlinerPass",
            Scope::CallGraph,
            &["f"],
        );
        check(
            19,
            &["Running pass: InlinerPass on (a, b, ..., z) (26 nodes)"],
            "InlinerPass",
            Scope::CallGraph,
            &[],
        );
    }

    #[test]
    fn a_region_belongs_to_the_function_of_its_manager() {
        let log = [
            "[t] 0x10       Executing Pass 'Region Pass Manager' on Function 'k'...",
            "[t] 0x20         Executing Pass 'Structurize control flow' on Region 'a => b'...",
        ];
        check(
            19,
            &log,
            "Structurize control flow",
            Scope::Region("a => b".into()),
            &["k"],
        );
    }
}
