//! Checks a launch against its kernel, and settles its sizes.

use anyhow::{Context, Result, bail, ensure};

use super::{Argument, Grid, Launch};
use crate::llvm::program::{Kernel, Passing};
use crate::nearest::suggest;

pub fn choose_kernel<'a>(kernels: &'a [Kernel], name: Option<&str>) -> Result<&'a Kernel> {
    let names = || kernels.iter().map(|kernel| &*kernel.name);
    match (name, kernels) {
        (_, []) => bail!("the program has no kernel"),
        (Some(name), _) => kernels
            .iter()
            .find(|kernel| kernel.name == name)
            .with_context(|| format!("there is no kernel '{name}'{}", suggest(name, names()))),
        (None, [only]) => Ok(only),
        (None, _) => bail!(
            "the launch names no kernel, and there are several: {}",
            names().collect::<Vec<_>>().join(", ")
        ),
    }
}

impl Launch {
    /// Its sizes, if it fits the kernel.
    pub fn fit(&self, kernel: &Kernel) -> Result<Grid> {
        let (name, count) = (&kernel.name, kernel.parameters.len());
        if let Some(extra) = self.arguments.keys().find(|&&place| place >= count) {
            bail!(
                "argument {extra} is given, but the kernel {name} takes only {count}, counted from 0"
            );
        }
        for (place, parameter) in kernel.parameters.iter().enumerate() {
            let wanted = match parameter.passing {
                Passing::Value => format!("a value of {} bytes", parameter.size),
                Passing::Buffer { .. } => "a buffer".into(),
                Passing::Local => "local memory (buffer TYPE[N] NULL)".into(),
                Passing::Opaque => "an image or a sampler".into(),
            };
            let given = match (self.arguments.get(&place), parameter.passing) {
                (Some(Argument::Value(data)), Passing::Value)
                    if data.bytes.len() as u64 == parameter.size =>
                {
                    continue;
                }
                (Some(Argument::Buffer(_) | Argument::Null(_)), Passing::Buffer { .. })
                | (Some(Argument::Null(_)), Passing::Local) => continue,
                (Some(Argument::Opaque), _) | (Some(_), Passing::Opaque) => continue,
                (None, _) => "nothing".into(),
                (Some(Argument::Value(data)), _) => {
                    format!("a value of {} bytes ({})", data.bytes.len(), data.element)
                }
                (Some(_), _) => "a buffer".to_owned(),
            };
            bail!(
                "argument {place} of the kernel {name} is {wanted}, and the launch gives {given}"
            );
        }
        self.grid(kernel)
    }

    fn grid(&self, kernel: &Kernel) -> Result<Grid> {
        let dimensions = self.dimensions;
        ensure!(
            (1..=3).contains(&dimensions),
            "a launch has 1 to 3 dimensions, not {dimensions}"
        );
        let used = |sizes: [u64; 3], rest| {
            [0, 1, 2].map(|axis| if axis < dimensions { sizes[axis] } else { rest })
        };
        let global = used(self.global, 1);
        ensure!(
            global.iter().all(|size| (1..1 << 32).contains(size)),
            "the global size {:?} must be from 1 to 2^32 - 1 each way",
            &global[..dimensions]
        );
        let mut room = 256;
        let largest = global.map(|size| {
            let part = (1..=room)
                .rfind(|&part| size.is_multiple_of(part))
                .unwrap_or(1);
            room /= part;
            part
        });
        let local = used(self.local.or(kernel.required_size).unwrap_or(largest), 1);
        let divides =
            (0..3).all(|axis| local[axis] > 0 && global[axis].is_multiple_of(local[axis]));
        ensure!(
            divides,
            "the local size {:?} does not divide the global size {:?}",
            &local[..dimensions],
            &global[..dimensions]
        );
        if let Some(required) = kernel.required_size.filter(|&required| required != local) {
            bail!(
                "the kernel {} requires the local size {required:?}, not {local:?}",
                kernel.name
            );
        }
        let offset = used(self.offset, 0);
        ensure!(
            offset.iter().all(|&offset| offset < 1 << 32),
            "the global offset must be under 2^32 each way"
        );
        Ok(Grid {
            dimensions,
            global,
            local,
            offset,
        })
    }

    /// Whether it has what no executor here can be given.
    pub fn has_images(&self, kernel: &Kernel) -> bool {
        self.arguments
            .values()
            .any(|argument| *argument == Argument::Opaque)
            || kernel
                .parameters
                .iter()
                .any(|parameter| parameter.passing == Passing::Opaque)
    }
}
