//! The operands of a printed MIR instruction. The listing finds the instructions, but keeps only their names.

use crate::listing::{InstId, Listing};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// With its class, where that is printed, and the index of a part.
    Virtual {
        name: &'a str,
        class: &'a str,
        part: &'a str,
    },
    Physical(&'a str),
    Immediate(i64),
    Block(&'a str),
    Slot(u32),
    Part(&'a str),
    Symbol {
        name: &'a str,
        offset: i64,
        flag: &'a str,
    },
    Other,
}

pub struct Line<'a> {
    pub text: &'a str,
    pub opcode: &'a str,
    pub results: Vec<Value<'a>>,
    /// The explicit ones.
    pub uses: Vec<Value<'a>>,
    /// What the first result starts as.
    pub tied: Option<Value<'a>>,
    pub reads_scc: bool,
    pub writes_scc: bool,
}

const FLAGS: [&str; 10] = [
    "implicit",
    "implicit-def",
    "def",
    "dead",
    "killed",
    "undef",
    "internal",
    "early-clobber",
    "renamable",
    "debug-use",
];

/// Parted at the commas that no bracket encloses.
fn operands(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = text.split(move |c| {
        depth += i32::from("(<".contains(c)) - i32::from(")>".contains(c));
        c == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

fn value(mut text: &str) -> Option<Value<'_>> {
    while let Some((_, rest)) = text
        .split_once(' ')
        .filter(|(word, _)| FLAGS.contains(word))
    {
        text = rest;
    }
    let (flag, text) = text
        .strip_prefix("target-flags(amdgpu-")
        .and_then(|rest| rest.split_once(") "))
        .unwrap_or(("", text));
    let word = text.split(['(', ' ']).next()?;
    Some(if let Some(name) = word.strip_prefix('@') {
        let offset = text[word.len()..].replace(' ', "");
        Value::Symbol {
            name: name.trim_matches('"'),
            offset: if offset.is_empty() {
                0
            } else {
                offset.parse().ok()?
            },
            flag,
        }
    } else if let Some(name) = word.strip_prefix('$') {
        Value::Physical(name)
    } else if let Some(rest) = word.strip_prefix('%') {
        let (rest, class) = rest.split_once(':').unwrap_or((rest, ""));
        match rest.split_once('.').unwrap_or((rest, "")) {
            ("bb", number) => Value::Block(number.split('.').next()?),
            ("stack", number) => Value::Slot(number.split('.').next()?.parse().ok()?),
            ("subreg", part) => Value::Part(part),
            ("fixed-stack" | "const" | "jump-table", _) => Value::Other,
            (name, part) => Value::Virtual { name, class, part },
        }
    } else {
        Value::Immediate(word.parse().ok()?)
    })
}

impl<'a> Line<'a> {
    pub fn of(listing: &'a Listing, id: InstId) -> Self {
        let (whole, opcode) = (listing[id].span.range(), listing[id].opcode.range());
        let text = &listing.text()[whole.clone()];
        let text = [" :: ", ", debug-location ", " debug-location ", "; "]
            .iter()
            .fold(text, |text, end| text.split(end).next().unwrap_or(text))
            .trim_end_matches(['{', ' ']);
        let results = text[..(opcode.start - whole.start).min(text.len())]
            .split_once(" = ")
            .map_or("", |(results, _)| results);
        let mut line = Self {
            text,
            opcode: listing.opcode(id),
            results: operands(results)
                .map(|text| value(text).unwrap_or(Value::Other))
                .collect(),
            uses: Vec::new(),
            tied: None,
            reads_scc: false,
            writes_scc: false,
        };
        for text in operands(text.get(opcode.end - whole.start..).unwrap_or_default()) {
            let own = value(text).unwrap_or(Value::Other);
            line.tied = line.tied.or(text.ends_with("(tied-def 0)").then_some(own));
            match (text.split(' ').next(), own == Value::Physical("scc")) {
                (Some("implicit"), scc) => line.reads_scc |= scc,
                (Some("implicit-def"), scc) => line.writes_scc |= scc,
                _ => line.uses.push(own),
            }
        }
        line
    }

    pub fn is_terminator(&self) -> bool {
        let starts = [
            "S_BRANCH",
            "S_CBRANCH",
            "SI_ELSE",
            "SI_LOOP",
            "SI_BR_UNDEF",
            "SI_WATERFALL_LOOP",
        ];
        self.opcode == "SI_IF"
            || self.opcode.ends_with("_term")
            || starts.iter().any(|start| self.opcode.starts_with(start))
    }
}
