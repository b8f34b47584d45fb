//! Loads a code object, linked or not, as a driver would: sections placed, relocations applied.

mod relocate;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use object::elf;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object as _, ObjectSection, ObjectSymbol, SymbolKind};

use super::descriptor::{self, Descriptor};
use super::metadata::Metadata;
use super::{Chip, meaning::field};
use crate::target::Target;

/// The most memory that a code object's sections may take.
const SIZE_LIMIT: u64 = 1 << 30;
/// A symbol of this type is a kernel that starts with its `amd_kernel_code_t`.
const STT_AMDGPU_HSA_KERNEL: u8 = 10;
const NT_AMDGPU_METADATA: u32 = 32;

/// Whether it starts as an ELF file for AMDGPU does.
pub fn is_code_object(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG) && bytes.get(18..20) == Some(&elf::EM_AMDGPU.0.to_le_bytes())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// With the version of its code objects.
    Hsa(u8),
    Mesa,
    /// PAL's, or none. Its kernels have no descriptors.
    Other,
}

pub struct Object {
    pub chip: &'static Chip,
    pub abi: Abi,
    /// What lies at [`Self::BASE`]; a table of the symbols' addresses comes last.
    pub image: Vec<u8>,
    /// The addresses that hold instructions, and those that may be written.
    pub text: Vec<Range<u64>>,
    pub writable: Vec<Range<u64>>,
    /// Where each function's instructions start.
    pub functions: BTreeMap<u64, String>,
    /// Each symbol's address, and that of the word which holds it.
    pub symbols: BTreeMap<String, (u64, u64)>,
    /// The symbols that it uses and does not have, by the addresses that they were given.
    pub missing: BTreeMap<u64, String>,
    pub kernels: Vec<Descriptor>,
    pub metadata: Metadata,
}

/// Marks the errors of a file that no other reader will do better with.
#[derive(Debug)]
pub struct Damaged;

impl std::fmt::Display for Damaged {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("it is cut off or damaged")
    }
}

type File<'a> = ElfFile64<'a, LittleEndian>;

impl Object {
    pub const BASE: u64 = 1 << 32;
    const MISSING: u64 = Self::BASE + SIZE_LIMIT * 3 / 2;

    pub fn load(bytes: &[u8]) -> Result<Self> {
        Self::load_for(bytes, &Target::default())
    }

    /// LLVM 5 names no cpu in an object, and HSA whatever the triple, so `target` has the last word.
    pub fn load_for(bytes: &[u8], target: &Target) -> Result<Self> {
        ensure!(is_code_object(bytes), "it is no ELF file for AMDGPU");
        ensure!(
            bytes[4] == 2,
            "it is a 32-bit ELF file, as R600's are; only {} can be read",
            Chip::KNOWN
        );
        let file = File::parse(bytes).context(Damaged)?;
        let machine = bytes[48];
        let Some(chip) =
            Chip::of_machine(machine.into()).or(Chip::named(&target.cpu).filter(|_| machine == 0))
        else {
            let which = if machine == 0 {
                "no particular cpu".into()
            } else {
                format!("another cpu (EF_AMDGPU_MACH {machine:#x})")
            };
            bail!("it is for {which}; only {} can be read", Chip::KNOWN);
        };
        let mut object = Self {
            chip,
            abi: match bytes[7] {
                _ if target.triple.contains("mesa3d") => Abi::Mesa,
                64 => Abi::Hsa(bytes[8].saturating_add(2)),
                66 => Abi::Mesa,
                _ => Abi::Other,
            },
            image: Vec::new(),
            text: Vec::new(),
            writable: Vec::new(),
            functions: BTreeMap::new(),
            symbols: BTreeMap::new(),
            missing: BTreeMap::new(),
            kernels: Vec::new(),
            metadata: Metadata::default(),
        };
        object.fill(&file).context(Damaged)?;
        Ok(object)
    }

    fn fill(&mut self, file: &File) -> Result<()> {
        let linked = file.kind() != object::ObjectKind::Relocatable;
        let starts = self.place_sections(file, linked)?;
        let start = |index: object::SectionIndex| starts.get(&index.0).copied();
        let mut descriptors = BTreeMap::new();
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let name = symbol.name()?;
            let address = match symbol.section_index().and_then(start) {
                _ if name.is_empty() || self.symbols.contains_key(name) => continue,
                Some(section) => {
                    if linked { Self::BASE } else { section }.wrapping_add(symbol.address())
                }
                None if symbol.section() == object::SymbolSection::Absolute => symbol.address(),
                None => {
                    let address = Self::MISSING + self.missing.len() as u64 * 8;
                    self.missing.insert(address, name.into());
                    address
                }
            };
            let slot = self.image.len().next_multiple_of(8);
            self.image.resize(slot, 0);
            self.image.extend(address.to_le_bytes());
            self.symbols
                .insert(name.into(), (address, Self::BASE + slot as u64));
            if symbol.elf_symbol().st_type().0 == STT_AMDGPU_HSA_KERNEL {
                descriptors.insert(name, (address, descriptor::HEADER_SIZE));
            } else if let Some(kernel) = name.strip_suffix(".kd") {
                descriptors.insert(kernel, (address, descriptor::SIZE));
            } else if symbol.kind() == SymbolKind::Text && !name.ends_with("$local") {
                self.functions.insert(address, name.into());
            }
        }
        if linked {
            for (at, relocation) in file.dynamic_relocations().into_iter().flatten() {
                self.relocate(
                    Self::BASE.wrapping_add(at),
                    &relocation,
                    file.dynamic_symbol_table(),
                    start,
                )?;
            }
        } else {
            for (section, first) in file
                .sections()
                .filter_map(|section| start(section.index()).map(|first| (section, first)))
            {
                for (at, relocation) in section.relocations() {
                    self.relocate(
                        first.wrapping_add(at),
                        &relocation,
                        file.symbol_table(),
                        start,
                    )?;
                }
            }
        }
        for (name, (address, size)) in descriptors {
            let kernel = Descriptor::read(
                name,
                address,
                &self.image[self.span(address, size)?],
                self.chip,
            );
            self.functions.insert(kernel.entry, name.into());
            if size == descriptor::HEADER_SIZE {
                let cut = |text: &Range<u64>| {
                    [
                        text.start..text.end.min(address),
                        text.start.max(address + size as u64)..text.end,
                    ]
                };
                self.text = self
                    .text
                    .iter()
                    .flat_map(cut)
                    .filter(|text| !text.is_empty())
                    .collect();
            }
            self.kernels.push(kernel);
        }
        self.kernels.sort_by_key(|kernel| kernel.entry);
        self.read_notes(file)
    }

    /// Returns the address of each section that is loaded, by its index.
    fn place_sections(&mut self, file: &File, linked: bool) -> Result<BTreeMap<usize, u64>> {
        let (mut starts, mut total) = (BTreeMap::new(), 0u64);
        for section in file.sections() {
            let flags = section.elf_section_header().sh_flags(LittleEndian).0;
            let has = |flag: u32| field(flags, flag, 1) == 1;
            let (writable, loaded, executable) = (has(0), has(1), has(2));
            if !loaded {
                continue;
            }
            let start = match linked {
                true => section.address(),
                false => {
                    (self.image.len() as u64).next_multiple_of(section.align().clamp(256, 1 << 16))
                }
            };
            let (end, data) = (start.saturating_add(section.size()), section.data()?);
            total = total.saturating_add(section.size());
            ensure!(
                end.max(total) <= SIZE_LIMIT,
                "its sections take more than {} MiB",
                SIZE_LIMIT >> 20
            );
            self.image.resize(self.image.len().max(end as usize), 0);
            self.image[start as usize..][..data.len()].copy_from_slice(data);
            let range = Self::BASE + start..Self::BASE + end;
            starts.insert(section.index().0, range.start);
            let fresh = self.text.last().is_none_or(|last| last.end <= range.start);
            self.text
                .extend((executable && fresh && !data.is_empty()).then(|| range.clone()));
            self.writable.extend(writable.then_some(range));
        }
        Ok(starts)
    }

    fn span(&self, address: u64, size: usize) -> Result<Range<usize>> {
        let start = address.wrapping_sub(Self::BASE) as usize;
        let end = start
            .checked_add(size)
            .filter(|&end| end <= self.image.len());
        Ok(start..end.context("an address lies outside its sections")?)
    }

    fn read_notes(&mut self, file: &File) -> Result<()> {
        for section in file.sections() {
            let mut notes = section
                .elf_section_header()
                .notes(LittleEndian, file.data())?;
            while let Some(note) = notes
                .as_mut()
                .map(|notes| notes.next())
                .transpose()?
                .flatten()
            {
                if note.name() == b"AMDGPU" && note.n_type(LittleEndian).0 == NT_AMDGPU_METADATA {
                    let own: Metadata = rmp_serde::from_slice(note.desc())
                        .context("its metadata cannot be read")?;
                    self.metadata.kernels.extend(own.kernels);
                }
            }
        }
        Ok(())
    }
}
