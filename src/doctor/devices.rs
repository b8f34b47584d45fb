//! Each device: whether it has a compiler and doubles, and what it makes of one tiny kernel.

use anyhow::Result;

use super::Section;
use super::machine::{Driver, Machine};
use crate::opencl::Device;
use crate::opencl::probe::{Depth, Trial};

pub fn check(machine: &Machine, section: &mut Section) -> Result<()> {
    for driver in machine.drivers()? {
        let Some((_, probed)) = driver.loaded() else {
            continue;
        };
        for (device, trial) in probed.devices.iter().zip(&probed.trials) {
            kernel(driver, device, trial, section);
            doubles(machine, driver, device, section)?;
        }
    }
    Ok(())
}

fn kernel(driver: &Driver, device: &Device, trial: &Trial, section: &mut Section) {
    let removal = || driver.icd.removal();
    let mut fix = driver.known.map_or_else(removal, |it| it.reinstall());
    let (kind, problem, printed) = match trial {
        Trial::Right => {
            let fact = format!("{}; it builds and runs a kernel", device.version.trim());
            return section.fact(subject(device), fact);
        }
        Trial::NotTried if !device.is_available => {
            fix = "sudo dmesg | grep -i -e drm -e gpu  # tells why".into();
            let problem = "its driver says that it is not available";
            ("unavailable", problem.into(), "")
        }
        Trial::NotTried => {
            let problem = "it has no compiler, so it takes only binaries: its driver was built without one, or cannot load it";
            ("no-compiler", problem.into(), "")
        }
        Trial::NotBuilt(log) if log.contains("/clc") || log.contains("libclc") => {
            let llvms = driver.probed.iter().flat_map(|probed| &probed.llvms);
            let major = llvms
                .filter_map(|it| crate::toolchain::library_version(it))
                .next();
            let package = major.map_or("libclc".into(), |it| format!("libclc-{it}"));
            fix = format!("sudo apt install --reinstall {package} {package}-dev");
            let problem = "a tiny kernel does not build, and the log speaks of libclc";
            ("no-build", problem.into(), &**log)
        }
        Trial::NotBuilt(log) => ("no-build", "a tiny kernel does not build".into(), &**log),
        Trial::Failed(why) => ("no-run", format!("a tiny kernel does not run: {why}"), ""),
        Trial::Wrong(got) => ("wrong-result", format!("a tiny kernel gives {got}"), ""),
        Trial::Died(death) => ("device-crash", format!("it {death}"), &*death.console),
    };
    let problem = format!("{problem} ({})", driver.icd.name());
    let found = section.problem(kind, subject(device), problem, fix);
    found.quote(printed);
}

fn has_doubles(device: &Device) -> bool {
    let mut extensions = device.extensions.split_whitespace();
    extensions.any(|name| name == "cl_khr_fp64")
}

fn doubles(
    machine: &Machine,
    driver: &Driver,
    device: &Device,
    section: &mut Section,
) -> Result<()> {
    let Some((library, _)) = driver.loaded().filter(|_| !has_doubles(device)) else {
        return Ok(());
    };
    let mut fix =
        "phiscope compile KERNEL.cl --until ir | grep -nw double  # finds what to make float, \
                   or build with -cl-single-precision-constant"
            .to_owned();
    if let Some((name, value)) = driver.known.and_then(|known| known.fp64.clone()) {
        let setting = (name.clone(), Some((&value).into()));
        let with = machine.probe(std::slice::from_ref(library), &[setting], Depth::List)?;
        if (with.devices.iter()).any(|it| it.name == device.name && has_doubles(it)) {
            fix = format!("export {name}={value}");
        }
    }
    let problem = "it lacks cl_khr_fp64, so a kernel that uses double does not build";
    section.problem("no-fp64", subject(device), problem, fix);
    Ok(())
}

/// Two drivers may give one device the same name.
fn subject(device: &Device) -> String {
    format!("{} ({})", device.name, device.platform)
}
