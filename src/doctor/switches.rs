//! Variables that hide devices, or that a driver or a program needs before it shows any.

use anyhow::Result;

use super::machine::{Driver, Machine, variable};
use super::{Section, gpus, known, side_by_side};
use crate::opencl::Device;
use crate::opencl::probe::{Depth, Setting};

const CYCLES: &str = "CYCLES_OPENCL_TEST";

/// Each kernel driver's Gallium drivers.
const GALLIUM: [(&str, &str); 5] = [
    ("amdgpu", "radeonsi"),
    ("radeon", "radeonsi,r600"),
    ("i915", "iris"),
    ("xe", "iris"),
    ("nouveau", "nouveau"),
];

pub fn check(machine: &Machine, section: &mut Section) -> Result<()> {
    for known in known::all() {
        for name in known.enable.iter().chain(&known.hiders) {
            if let Some(value) = variable(name) {
                let fact = format!("'{}' chooses {}'s devices", value.display(), known.name);
                section.fact(name, fact);
            }
        }
    }
    let Some(value) = variable(CYCLES) else {
        let fact = "not set: Blender 2.6x and early 2.7x offer no OpenCL, and later ones only on \
                    the drivers that they support, until it is ALL";
        section.fact(CYCLES, fact);
        return Ok(());
    };
    let offers = |device: &Device| match value.to_str() {
        Some("NONE") => false,
        Some("CPU") => device.is_cpu,
        Some("GPU") => device.is_gpu,
        Some("ACCELERATOR") => !device.is_cpu && !device.is_gpu,
        _ => true,
    };
    let (devices, value) = (machine.devices()?, value.display());
    if devices.is_empty() || devices.into_iter().any(offers) {
        section.fact(CYCLES, format!("'{value}' has Cycles try any driver"));
    } else {
        let problem = format!("{CYCLES}={value} hides every device of this machine from Cycles");
        let fix = format!("export {CYCLES}=ALL");
        section.problem("cycles-switch", CYCLES, problem, fix);
    }
    Ok(())
}

/// For a driver with no devices: a setting with which it was seen to have some, as cause and fix.
pub fn remedy(machine: &Machine, driver: &Driver) -> Result<Option<(String, String)>> {
    let Some((library, probed)) = driver.loaded() else {
        return Ok(None);
    };
    let mut settings: Vec<Setting> = Vec::new();
    if let Some(known) = driver.known {
        let set = known.hiders.iter().filter(|name| variable(name).is_some());
        settings.extend(set.map(|name| (name.clone(), None)));
        let gpus = gpus::all(&machine.scope.root);
        let present = GALLIUM.iter().filter(|(kernel, _)| {
            let mut drivers = gpus.iter().filter_map(|gpu| gpu.kernel_driver.as_ref());
            drivers.any(|own| own == kernel)
        });
        // Mesa 22 knows llvmpipe as swrast, and later ones by both names.
        for value in present.map(|it| it.1).chain(["llvmpipe", "swrast"]) {
            let names = known.enable.iter().cloned();
            settings.extend(names.map(|name| (name, Some(value.into()))));
        }
    }
    // ocl-icd passes over a driver that does not export clGetPlatformInfo.
    if probed.platforms.is_empty() && probed.claimed > 0 {
        settings.push(("OCL_ICD_ASSUME_ICD_EXTENSION".into(), Some("1".into())));
    }
    let one = std::slice::from_ref;
    let tried = side_by_side(&settings, |setting| {
        machine.probe(one(library), std::slice::from_ref(setting), Depth::List)
    });
    for ((name, value), probed) in settings.iter().zip(tried) {
        let Some(device) = probed?.devices.into_iter().next() else {
            continue;
        };
        let now = match variable(name) {
            Some(now) => format!("{name} is '{}'", now.display()),
            None => format!("{name} is not set"),
        };
        let fix = match value {
            Some(value) => format!("export {name}={}", value.display()),
            None => format!("unset {name}"),
        };
        let cause = format!("{now}; after the fix it has {}", device.name);
        return Ok(Some((cause, fix)));
    }
    Ok(None)
}
