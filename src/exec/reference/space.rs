//! The address space of one launch: every object, where it lies, and what holds its bytes.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::Settings;
use crate::exec::abi::{dispatch_packet, implicit_arguments};
use crate::exec::memory::Store;
use crate::exec::race::Cells;
use crate::exec::{Fault, Stop};
use crate::launch::{Argument, Grid, Launch};
use crate::llvm::program::{Kernel, Passing, Program, address};

const MOST_PRIVATE: usize = 16 << 20;
const MOST_LOCAL: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// With its place among the globals.
    Global(usize),
    /// With its offset in a group's memory, or in a work-item's.
    Local(usize),
    Private(usize),
}

pub struct Object {
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub home: Home,
    pub constant: bool,
}

pub struct Global {
    pub store: Store,
    /// `None` where nothing is meant to write.
    pub cells: Option<Cells>,
    pub argument: Option<usize>,
}

/// A store of an undefined value to a buffer. It is a fault only if nothing overwrites it.
pub struct Taint {
    pub fault: Fault,
    pub bytes: usize,
    /// Part of a block copy, so perhaps a struct's padding.
    pub copied: bool,
}

pub struct Space {
    /// In the order of their addresses.
    objects: Vec<Object>,
    pub globals: Vec<Global>,
    pub local_size: usize,
    pub private_size: usize,
    /// Held while atomics are done on global memory.
    pub atomics: Mutex<()>,
    /// By global and offset.
    pub taints: Mutex<FxHashMap<(usize, usize), Taint>>,
}

/// How a launch is run this time.
#[derive(Clone, Copy)]
pub struct Manner {
    pub parallel: bool,
    /// Races are followed for each byte of every buffer, and explained.
    pub exact: bool,
}

impl Space {
    pub fn new(
        program: &Program,
        kernel: &Kernel,
        launch: &Launch,
        grid: &Grid,
        settings: &Settings,
        manner: Manner,
    ) -> Result<Self, Stop> {
        let mut space = Self {
            objects: Vec::new(),
            globals: Vec::new(),
            local_size: 0,
            private_size: 0,
            atomics: Mutex::default(),
            taints: Mutex::default(),
        };
        let cells = |size: usize, grain: usize| {
            settings.races.then(|| {
                Cells::new(
                    size,
                    if manner.exact { 1 } else { grain },
                    manner.exact,
                    manner.parallel,
                    false,
                )
            })
        };
        for variable in &program.variables {
            let name = if variable.name.is_empty() {
                "a variable".into()
            } else {
                format!("'{}'", variable.name)
            };
            if address::VARIABLES.contains(&variable.address) {
                let cells = cells(variable.initial.len(), 4).filter(|_| !variable.constant);
                let global = Global {
                    store: Store::holding(&variable.initial, manner.parallel),
                    cells,
                    argument: None,
                };
                space.add_global(
                    name,
                    variable.address,
                    variable.initial.len(),
                    variable.constant,
                    global,
                );
            } else {
                space.add_own(name, variable.address, variable.size);
            }
        }
        let mut segment = vec![
            0;
            kernel
                .parameters
                .last()
                .map_or(0, |last| (last.offset + last.size).next_multiple_of(4)
                    as usize)
        ];
        let (mut next_local, mut next_narrow) = (address::LOCAL_ARGUMENTS.start, 1 << 31);
        for (place, parameter) in kernel.parameters.iter().enumerate() {
            let name = parameter.describe(place);
            let own = &mut segment[parameter.offset as usize..][..parameter.size as usize];
            let spaced = |next: &mut u64, size: u64| {
                std::mem::replace(
                    next,
                    next.saturating_add(size.min(1 << 40))
                        .next_multiple_of(1 << 20)
                        + (1 << 20),
                )
            };
            let pointer = match (&launch.arguments[&place], parameter.passing) {
                (Argument::Value(data), _) => {
                    own.copy_from_slice(&data.bytes);
                    continue;
                }
                (&Argument::Null(size), Passing::Local) => {
                    let address = spaced(&mut next_local, size);
                    space.add_own(name, address, size.min(1 << 32));
                    address
                }
                (Argument::Buffer(buffer), Passing::Buffer { read_only }) => {
                    let address = if parameter.size >= 8 {
                        (place as u64 + 1) << 40
                    } else {
                        spaced(&mut next_narrow, buffer.size as u64)
                    };
                    let store = Store::of_buffer(buffer, manner.parallel);
                    let cells = cells(buffer.size, buffer.element.scalar.size())
                        .filter(|_| manner.exact || !read_only);
                    space.add_global(
                        name,
                        address,
                        buffer.size,
                        false,
                        Global {
                            store,
                            cells,
                            argument: Some(place),
                        },
                    );
                    address
                }
                _ => 0,
            };
            own.iter_mut()
                .zip(pointer.to_le_bytes())
                .for_each(|(to, byte)| *to = byte);
        }
        for (exceeded, what) in [
            (
                space.private_size > MOST_PRIVATE,
                "more than 16 MiB of private memory",
            ),
            (
                space.local_size > MOST_LOCAL,
                "more than 16 MiB of local memory",
            ),
            (
                next_narrow > 1 << 32,
                "more than 2 GiB of buffers behind 32-bit pointers",
            ),
        ] {
            if exceeded {
                return Err(Stop::Unsupported(what.into()));
            }
        }
        let given = [
            ("the kernel's arguments", address::ARGUMENTS, segment),
            (
                "the implicit arguments",
                address::IMPLICIT_ARGUMENTS,
                implicit_arguments(grid, program.hsa_arguments),
            ),
            (
                "the dispatch packet",
                address::DISPATCH,
                dispatch_packet(grid),
            ),
        ];
        for (name, address, bytes) in given {
            space.add_global(
                name.into(),
                address,
                bytes.len(),
                true,
                Global {
                    store: Store::holding(&bytes, false),
                    cells: None,
                    argument: None,
                },
            );
        }
        space.objects.sort_by_key(|object| object.address);
        Ok(space)
    }

    fn add_global(
        &mut self,
        name: String,
        address: u64,
        size: usize,
        constant: bool,
        global: Global,
    ) {
        self.objects.push(Object {
            name,
            address,
            size: size as u64,
            home: Home::Global(self.globals.len()),
            constant,
        });
        self.globals.push(global);
    }

    /// An object in local or in private memory.
    fn add_own(&mut self, name: String, address: u64, size: u64) {
        let private = address::PRIVATE.contains(&address);
        let used = if private {
            &mut self.private_size
        } else {
            &mut self.local_size
        };
        let offset = std::mem::replace(used, *used + size.next_multiple_of(8) as usize);
        self.objects.push(Object {
            name,
            address,
            size,
            home: if private {
                Home::Private(offset)
            } else {
                Home::Local(offset)
            },
            constant: false,
        });
    }

    /// The last object that starts no later than `address`.
    #[inline]
    pub fn before(&self, address: u64) -> Option<&Object> {
        self.objects[..self
            .objects
            .partition_point(|object| object.address <= address)]
            .last()
    }

    /// The object that a stray address was most likely meant for.
    pub fn nearest(&self, address: u64) -> Option<&Object> {
        let distance = |object: &&Object| {
            if address < object.address {
                object.address - address
            } else {
                (address - object.address).saturating_sub(object.size)
            }
        };
        self.objects
            .iter()
            .min_by_key(distance)
            .filter(|_| address >= 1 << 24)
    }
}
