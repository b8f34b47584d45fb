//! The global memory of one launch. Each object starts at a multiple of 4 GiB, so the high word of
//! an address says which it is, and the low word is the offset.

use std::ops::Range;
use std::sync::Mutex;

use super::Dispatch;
use crate::exec::Outputs;
use crate::exec::abi::{dispatch_packet, implicit_arguments};
use crate::exec::memory::Store;
use crate::exec::race::LARGEST_GROUP;
use crate::gcn::{Abi, Descriptor, Object};
use crate::launch::{Argument, Launch};
use crate::llvm::program::Passing;

/// High words. The code object's is 1.
pub const ARGUMENTS: u32 = 2;
pub const DISPATCH: u32 = 3;
pub const QUEUE: u32 = 4;
/// What the scratch buffer's descriptor points at: each wave's own private memory.
pub const SCRATCH: u32 = 5;
pub const MIR: u32 = 6;
/// The windows through which flat addresses reach local and private memory.
pub const SHARED: u32 = 1 << 16;
pub const PRIVATE: u32 = 2 << 16;
/// Buffers lie where the reference has them, this many high words apart.
const BUFFER_STEP: u32 = 256;

const MOST_LOCAL: u64 = 64 << 10;
/// The most that the hardware's scratch offsets reach, for each work-item.
const MOST_PRIVATE: u32 = 256 << 10;
/// What a stack of unknown depth may grow by.
const DYNAMIC_STACK: u32 = 128 << 10;

/// What memory and registers hold before they are written.
pub const JUNK: u32 = 0xbad0_5eed;

pub fn scribble(store: &Store, bytes: Range<usize>) {
    bytes
        .step_by(4)
        .for_each(|at| store.data.set(at, 4, JUNK.into()));
}

pub struct Region {
    pub name: String,
    pub store: Store,
    pub size: u32,
    /// The offsets that may be written.
    pub writable: Vec<Range<u32>>,
}

pub struct Space {
    system: Vec<Region>,
    /// By the argument's index.
    buffers: Vec<Option<Region>>,
    pub local_size: usize,
    /// For each work-item.
    pub private_size: u32,
    /// Held while atomics are done on global memory.
    pub atomics: Mutex<()>,
}

fn constant(name: &str, bytes: &[u8]) -> Region {
    Region {
        name: name.into(),
        store: Store::holding(bytes, true),
        size: bytes.len() as u32,
        writable: Vec::new(),
    }
}

impl Space {
    pub fn new(
        dispatch: &Dispatch,
        descriptor: &Descriptor,
        parallel: bool,
    ) -> Result<Self, String> {
        let Dispatch {
            kernel,
            launch,
            grid,
            ..
        } = dispatch;
        let object = &dispatch.executable.object;
        let refuse_if = |refused: bool, what: &str| {
            if refused {
                Err(what.to_owned())
            } else {
                Ok(())
            }
        };
        refuse_if(launch.has_images(kernel), "images and samplers")?;
        // LLVM counts on this limit, and a driver refuses a launch that is past it.
        let listed = object
            .metadata
            .kernels
            .iter()
            .find(|own| own.name == kernel.name);
        let largest = listed
            .and_then(|own| own.largest_group)
            .unwrap_or(LARGEST_GROUP)
            .min(LARGEST_GROUP);
        refuse_if(
            grid.group_size() > largest,
            &format!(
                "a group of more than {largest} work-items, which is the most that the kernel was compiled for"
            ),
        )?;
        refuse_if(
            descriptor.private_size > MOST_PRIVATE,
            "more than 256 KiB of private memory",
        )?;

        let end = kernel
            .parameters
            .iter()
            .map(|parameter| parameter.offset + parameter.size)
            .max()
            .unwrap_or(0);
        let mut segment =
            vec![0; end.next_multiple_of(if object.abi == Abi::Mesa { 4 } else { 8 }) as usize];
        let (mut buffers, mut local_size) = (Vec::new(), u64::from(descriptor.local_size));
        for (place, parameter) in kernel.parameters.iter().enumerate() {
            let mut region = None;
            let bytes = match (&launch.arguments[&place], parameter.passing) {
                (Argument::Value(data), _) => data.bytes.to_vec(),
                (&Argument::Null(size), Passing::Local) => {
                    let start = local_size.next_multiple_of(if size < 128 { 16 } else { 128 });
                    local_size = start + size.min(1 << 32);
                    start.to_le_bytes().into()
                }
                (Argument::Buffer(buffer), _) => {
                    refuse_if(
                        parameter.size < 8 || place >= 255,
                        "a buffer behind a 32-bit pointer, or after argument 254",
                    )?;
                    let store = Store::of_buffer(buffer, parallel);
                    let (size, name) = (buffer.size as u32, parameter.describe(place));
                    region = Some(Region {
                        name,
                        store,
                        size,
                        writable: std::iter::once(0..size).collect(),
                    });
                    (u64::from((place as u32 + 1) * BUFFER_STEP) << 32)
                        .to_le_bytes()
                        .into()
                }
                _ => Vec::new(),
            };
            let own = &mut segment[parameter.offset as usize..][..parameter.size as usize];
            own.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte);
            buffers.push(region);
        }
        refuse_if(local_size > MOST_LOCAL, "more than 64 KiB of local memory")?;
        segment.extend(match object.abi {
            // Before version 5 only the global offset is there.
            Abi::Hsa(..5) if dispatch.hsa_arguments => grid
                .offset
                .iter()
                .chain(&[0; 29])
                .flat_map(|word| word.to_le_bytes())
                .collect(),
            _ => implicit_arguments(grid, dispatch.hsa_arguments),
        });

        let mut packet = dispatch_packet(grid);
        packet[24..28].copy_from_slice(&descriptor.private_size.to_le_bytes());
        packet[28..32].copy_from_slice(&(local_size as u32).to_le_bytes());
        packet[44..48].copy_from_slice(&ARGUMENTS.to_le_bytes());
        let mut queue = [0; 256];
        queue[64..72].copy_from_slice(bytemuck::bytes_of(&[SHARED, PRIVATE]));
        let offset = |address: u64| (address - Object::BASE) as u32;
        let image = Region {
            writable: object
                .writable
                .iter()
                .map(|range| offset(range.start)..offset(range.end))
                .collect(),
            ..constant("the code object", &object.image)
        };
        for &(slot, address) in &dispatch.executable.patches {
            image.store.data.set(offset(slot) as usize, 8, address);
        }
        Ok(Self {
            system: vec![
                image,
                constant("the kernel's arguments", &segment),
                constant("the dispatch packet", &packet),
                constant("the queue", &queue),
            ],
            buffers,
            local_size: local_size.next_multiple_of(4) as usize,
            private_size: descriptor.private_size.next_multiple_of(4)
                + if descriptor.dynamic_stack {
                    DYNAMIC_STACK
                } else {
                    0
                },
            atomics: Mutex::default(),
        })
    }

    #[inline]
    pub fn region(&self, high: u32) -> Option<&Region> {
        match (high / BUFFER_STEP, high % BUFFER_STEP) {
            (0, place) => self.system.get((place as usize).wrapping_sub(1)),
            (place, 0) => self.buffers.get(place as usize - 1)?.as_ref(),
            _ => None,
        }
    }

    /// Where a stray address lies, as seen from the object that it was most likely meant for.
    pub fn describe(&self, address: u64) -> String {
        let high = (address >> 32) as u32;
        let near = [
            high,
            high.wrapping_add(1),
            high.wrapping_add(BUFFER_STEP / 2) / BUFFER_STEP * BUFFER_STEP,
        ];
        match near
            .into_iter()
            .find_map(|high| Some((high, self.region(high)?)))
        {
            Some((high, region)) => format!(
                "at offset {} of {}, which has {} bytes,",
                address.wrapping_sub(u64::from(high) << 32) as i64,
                region.name,
                region.size
            ),
            None => format!("at {address:#x}, where nothing lies,"),
        }
    }

    pub fn outputs(&self, launch: &Launch) -> Outputs {
        let output = |(place, _)| {
            Some((
                place,
                self.region((place as u32 + 1) * BUFFER_STEP)?
                    .store
                    .output(),
            ))
        };
        launch.buffers().filter_map(output).collect()
    }
}
