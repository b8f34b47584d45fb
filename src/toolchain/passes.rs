//! The middle end as a tree of passes, from which some can be taken out.

use anyhow::Result;

use super::{Toolchain, names};
use crate::llvm::protocol::{Code, Compile, Tool};
use crate::target::{Level, Target};
use crate::worker::{Cancel, Limits};

/// `opt`'s pipeline syntax, as a row of words.
#[derive(Clone, Debug)]
pub struct PassTree(Vec<Word>);

#[derive(Clone, Debug)]
enum Word {
    /// With its parameters.
    Pass(String),
    /// `function(`, `loop-mssa(`, `devirt<4>(`.
    Open(String),
    Close,
}

/// A pass without its parameters; those of `require` and its kin are its name.
fn bare(pass: &str) -> &str {
    let whole = ["require<", "invalidate<", "default<", "print<"]
        .iter()
        .any(|start| pass.starts_with(start));
    if whole {
        pass
    } else {
        pass.split('<').next().unwrap_or(pass)
    }
}

impl PassTree {
    pub fn parse(text: &str) -> Self {
        let (mut words, mut word, mut angles) = (Vec::new(), String::new(), 0_u32);
        for letter in text.trim().chars().chain([',']) {
            match letter {
                '(' if angles == 0 => words.push(Word::Open(std::mem::take(&mut word))),
                ',' | ')' if angles == 0 => {
                    words.extend((!word.is_empty()).then(|| Word::Pass(std::mem::take(&mut word))));
                    words.extend((letter == ')').then_some(Word::Close));
                }
                _ => {
                    angles = angles
                        .saturating_add_signed(i32::from(letter == '<') - i32::from(letter == '>'));
                    word.push(letter);
                }
            }
        }
        Self(words)
    }

    /// The names of the passes, in order.
    pub fn leaves(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|word| {
            if let Word::Pass(pass) = word {
                Some(bare(pass))
            } else {
                None
            }
        })
    }

    /// The text of the tree with only the leaves at these places, which are in order.
    pub fn only(&self, kept: &[usize]) -> String {
        let mut text = String::new();
        // For each group that is open: its name, if it has not been written yet.
        let mut groups: Vec<Option<&str>> = Vec::new();
        let mut places = 0..;
        let write = |text: &mut String, word: &str, end: &str| {
            let separator = if text.is_empty() || text.ends_with('(') {
                ""
            } else {
                ","
            };
            text.extend([separator, word, end]);
        };
        for word in &self.0 {
            match word {
                Word::Open(group) => groups.push(Some(group)),
                Word::Close => text.extend(
                    groups
                        .pop()
                        .is_some_and(|unwritten| unwritten.is_none())
                        .then_some(')'),
                ),
                Word::Pass(pass)
                    if places
                        .next()
                        .is_some_and(|place| kept.binary_search(&place).is_ok()) =>
                {
                    groups
                        .iter_mut()
                        .filter_map(Option::take)
                        .for_each(|group| write(&mut text, group, "("));
                    write(&mut text, pass, "");
                }
                Word::Pass(_) => {}
            }
        }
        text
    }
}

impl Toolchain {
    /// `passes` with each `default<…>` spelled out, where this toolchain's `opt` can do that.
    pub fn expand(&self, passes: &str, target: &Target) -> Result<PassTree> {
        if !passes.contains("default<")
            || self.major < super::FIRST_LIBRARY
            || self.programs.is_none()
        {
            return Ok(PassTree::parse(passes));
        }
        let compile = Compile {
            tool: Tool::Opt {
                passes: passes.into(),
                text: false,
            },
            code: Code::ir("empty", ""),
            target: Target {
                stated: false,
                ..target.clone()
            },
            level: Level::O0,
            args: [
                "-print-pipeline-passes",
                "-disable-output",
                "-disable-verify",
            ]
            .map(str::to_owned)
            .into(),
            needs_program: true,
            skip: Vec::new(),
        };
        // It prints first and then complains if it cannot read its own words, which are mended here.
        let (ended, _) = self
            .bare_program(&compile, &[])?
            .run(Limits::QUERY, &Cancel::new())?;
        let printed = String::from_utf8_lossy(&ended.console);
        let mut tree = PassTree::parse(printed.lines().next().unwrap_or(passes));
        for word in &mut tree.0 {
            if let Word::Pass(pass) = word
                && let Some(name) = names::middle_end(pass, self.major)
            {
                *pass = name.to_owned();
            }
        }
        Ok(tree)
    }
}

#[cfg(test)]
mod tests {
    use super::PassTree;

    #[test]
    fn groups_go_with_their_last_pass() {
        let text = "a,function<e>(b<x;y>,loop(c,d)),cgscc(devirt<4>(require<e,f>))";
        let tree = PassTree::parse(text);
        assert_eq!(
            tree.leaves().collect::<Vec<_>>(),
            ["a", "b", "c", "d", "require<e,f>"]
        );
        assert_eq!(tree.only(&[0, 1, 2, 3, 4]), text);
        assert_eq!(tree.only(&[0, 3]), "a,function<e>(loop(d))");
        assert_eq!(tree.only(&[]), "");
    }
}
