//! The chips whose code can be read.

use std::sync::OnceLock;

use super::opcodes::Opcodes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx6,
    Gfx9,
    Gfx10,
}

impl Generation {
    /// The counters of an `s_waitcnt`, each with its largest value: loads, exports, local and scalar memory.
    pub fn counters(self, bits: u32) -> [(u32, u32); 3] {
        let loads = if self == Self::Gfx6 { 15 } else { 63 };
        let local = if self == Self::Gfx10 { 63 } else { 15 };
        [
            ((bits & 15 | bits >> 14 << 4) & loads, loads),
            (bits >> 4 & 7, 7),
            (bits >> 8 & local, local),
        ]
    }
}

pub struct Chip {
    pub name: &'static str,
    /// `EF_AMDGPU_MACH` in a code object's flags.
    machine: u32,
    pub generation: Generation,
    /// Later ones replace the rows of earlier ones.
    tables: &'static [&'static str],
    opcodes: OnceLock<Opcodes>,
}

const GFX6: &str = include_str!("tables/gfx6.txt");
const GFX9: &str = include_str!("tables/gfx9.txt");
const GFX906: &str = include_str!("tables/gfx906.txt");
const GFX90A: &str = include_str!("tables/gfx90a.txt");
const GFX10: &str = include_str!("tables/gfx10.txt");

static CHIPS: [Chip; 18] = [
    Chip::new("gfx600", 0x20, Generation::Gfx6, &[GFX6]),
    Chip::new("gfx601", 0x21, Generation::Gfx6, &[GFX6]),
    Chip::new("gfx602", 0x3a, Generation::Gfx6, &[GFX6]),
    Chip::new("gfx900", 0x2c, Generation::Gfx9, &[GFX9]),
    Chip::new("gfx902", 0x2d, Generation::Gfx9, &[GFX9]),
    Chip::new("gfx904", 0x2e, Generation::Gfx9, &[GFX9, GFX906]),
    Chip::new("gfx906", 0x2f, Generation::Gfx9, &[GFX9, GFX906]),
    Chip::new("gfx908", 0x30, Generation::Gfx9, &[GFX9, GFX906]),
    Chip::new("gfx909", 0x31, Generation::Gfx9, &[GFX9]),
    Chip::new("gfx90a", 0x3f, Generation::Gfx9, &[GFX9, GFX906, GFX90A]),
    Chip::new("gfx90c", 0x32, Generation::Gfx9, &[GFX9]),
    Chip::new("gfx1030", 0x36, Generation::Gfx10, &[GFX10]),
    Chip::new("gfx1031", 0x37, Generation::Gfx10, &[GFX10]),
    Chip::new("gfx1032", 0x38, Generation::Gfx10, &[GFX10]),
    Chip::new("gfx1033", 0x39, Generation::Gfx10, &[GFX10]),
    Chip::new("gfx1034", 0x3e, Generation::Gfx10, &[GFX10]),
    Chip::new("gfx1035", 0x3d, Generation::Gfx10, &[GFX10]),
    Chip::new("gfx1036", 0x45, Generation::Gfx10, &[GFX10]),
];

/// LLVM's other names for them.
const ALIASES: [(&str, &str); 5] = [
    ("tahiti", "gfx600"),
    ("pitcairn", "gfx601"),
    ("verde", "gfx601"),
    ("hainan", "gfx602"),
    ("oland", "gfx602"),
];

impl Chip {
    /// For messages.
    pub const KNOWN: &str =
        "GFX6 (tahiti to oland), GFX9 (gfx900 to gfx90c) and GFX10.3 (gfx1030 to gfx1036)";

    const fn new(
        name: &'static str,
        machine: u32,
        generation: Generation,
        tables: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            machine,
            generation,
            tables,
            opcodes: OnceLock::new(),
        }
    }

    pub fn named(cpu: &str) -> Option<&'static Self> {
        let alias = ALIASES.iter().find(|(alias, _)| *alias == cpu);
        let name = alias.map_or(cpu, |(_, name)| name);
        CHIPS.iter().find(|chip| chip.name == name)
    }

    pub(super) fn of_machine(machine: u32) -> Option<&'static Self> {
        CHIPS.iter().find(|chip| chip.machine == machine)
    }

    pub fn opcodes(&self) -> &Opcodes {
        self.opcodes.get_or_init(|| Opcodes::parse(self.tables))
    }

    /// It packs a work-item's ids into one register, and keeps both kinds of vector register in one file.
    pub fn is_cdna2(&self) -> bool {
        self.name == "gfx90a"
    }
}
