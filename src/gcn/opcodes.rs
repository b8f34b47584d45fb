//! The tables of opcodes.
//!
//! A row starts with its format and a colon. A number sets the opcode, and each name takes the next
//! one. Names lack their format's prefix. `name=other` is an instruction that this generation spells
//! its own way: the second name is LLVM's for all generations, under which its meaning is found.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop2,
    Vop1,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Mubuf,
    Flat,
    /// The same opcodes as `Flat`.
    Global,
    Scratch,
}

impl Format {
    fn prefix(self) -> &'static str {
        match self {
            Self::Ds => "ds_",
            Self::Mubuf => "buffer_",
            Self::Flat => "flat_",
            Self::Global => "global_",
            Self::Scratch => "scratch_",
            _ if self <= Self::Smem => "s_",
            _ => "v_",
        }
    }
}

pub struct Opcode {
    pub spelled: String,
    pub name: String,
}

pub struct Opcodes(FxHashMap<(Format, u32), Opcode>);

impl Opcodes {
    pub(super) fn parse(tables: &[&str]) -> Self {
        let (mut all, mut format, mut next) = (FxHashMap::default(), Format::Sop2, 0);
        let lines = tables.iter().flat_map(|table| table.lines());
        for word in lines
            .filter(|line| !line.starts_with('#'))
            .flat_map(str::split_whitespace)
        {
            if let Some(name) = word.strip_suffix(':') {
                format = name.parse().expect("a table names only formats");
            } else if let Ok(number) = word.parse() {
                next = number;
            } else {
                let (spelled, name) = word.split_once('=').unwrap_or((word, word));
                let alike: &[Format] = if format == Format::Flat {
                    &[Format::Global, Format::Scratch]
                } else {
                    &[]
                };
                for &format in alike.iter().chain([&format]) {
                    let [spelled, name] =
                        [spelled, name].map(|name| [format.prefix(), name].concat());
                    all.insert((format, next), Opcode { spelled, name });
                }
                next += 1;
            }
        }
        Self(all)
    }

    pub fn get(&self, format: Format, opcode: u32) -> Option<&Opcode> {
        self.0.get(&(format, opcode))
    }

    pub fn all(&self) -> impl Iterator<Item = (Format, u32, &Opcode)> {
        self.0
            .iter()
            .map(|(&(format, number), opcode)| (format, number, opcode))
    }
}
