//! What can run a launch, and the names that `--on` has for each.

use anyhow::{Context, Result};

use crate::opencl::{self, Device};
use crate::worker::Cancel;

#[derive(Clone, Debug)]
pub enum Executor {
    /// The interpreter, on the IR before any pass or at the step asked for.
    Reference,
    /// The interpreter, on the IR that goes into instruction selection.
    Compiled,
    /// The pipeline's machine code, or the MIR at the step asked for.
    Emulator,
    /// The emulator; for what that cannot run, the interpreter on the latest IR.
    Latest,
    Device(Device),
}

impl Executor {
    /// Those that `--on` names. With no name: the reference, the emulator and every GPU.
    pub fn choose(names: &[String], cancel: &Cancel) -> Result<Vec<Self>> {
        if names.is_empty() {
            let gpus = opencl::devices(cancel)
                .unwrap_or_default()
                .into_iter()
                .filter(|device| device.is_gpu);
            return Ok([Self::Reference, Self::Latest]
                .into_iter()
                .chain(gpus.map(Self::Device))
                .collect());
        }
        let choose = |name: &String| match &*name.to_lowercase() {
            "reference" => Ok(Self::Reference),
            "compiled" => Ok(Self::Compiled),
            "emulator" => Ok(Self::Emulator),
            part => {
                let devices = opencl::devices(cancel)?;
                // PoCL's platform spells its name out.
                let full = |device: &Device| {
                    format!(
                        "{}: {}",
                        device.platform.replace(
                            "Portable Computing Language",
                            "Portable Computing Language (PoCL)"
                        ),
                        device.name
                    )
                };
                let known: String = devices
                    .iter()
                    .map(|device| format!(", '{}'", full(device)))
                    .collect();
                let found = devices
                    .into_iter()
                    .find(|device| full(device).to_lowercase().contains(part));
                found.map(Self::Device).with_context(|| format!("--on {name}: no executor or OpenCL device has that in its name; there are reference, compiled, emulator{known}"))
            }
        };
        names.iter().map(choose).collect()
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Reference => "reference",
            Self::Compiled => "compiled",
            Self::Emulator | Self::Latest => "emulator",
            Self::Device(device) => &device.name,
        }
    }
}
