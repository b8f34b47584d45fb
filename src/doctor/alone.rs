//! Each `.icd`, loaded alone: its file, its library, what that needs, and whether it has devices.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;

use super::machine::{Driver, Machine};
use super::{Section, switches, word};
use crate::opencl::probe::{Probed, Refusal};
use crate::toolchain::library_version;
use crate::worker::Exit;

pub fn check(machine: &Machine, section: &mut Section) -> Result<()> {
    let drivers = machine.drivers()?;
    for (place, driver) in drivers.iter().enumerate() {
        let (icd, name) = (&driver.icd, driver.icd.name());
        let (library, probed) = match (&icd.library, &driver.probed) {
            (Ok(library), Some(probed)) => (library, probed),
            (library, _) => {
                let why = library.as_ref().err().cloned().unwrap_or_default();
                section.problem("bad-icd", name, why, icd.removal());
                continue;
            }
        };
        let shown = library.display();
        if let Some(Refusal::NotLoaded(why)) = &probed.refusal {
            not_loaded(driver, library, why, section);
        } else if let Some(Refusal::NoDriver(entry)) = &probed.refusal {
            let problem = format!("{shown} is no OpenCL driver: it has no {entry}");
            section.problem("not-a-driver", name, problem, icd.removal());
        } else if let Some(death) = &probed.death {
            let kind = match death.exit {
                Exit::TimedOut => "driver-hang",
                _ => "driver-crash",
            };
            let problem = format!("{shown} {death}, and with it every program that uses OpenCL");
            let found = section.problem(kind, name, problem, icd.removal());
            found.quote(&death.console);
        } else if !machine.can_isolate()? {
            section.fact(name, format!("{shown} loads"));
        } else if let Some(twin) = drivers[..place]
            .iter()
            .find(|other| other.icd.library == icd.library)
            .filter(|_| machine.loading().is_ok_and(|it| it.rules.is_ocl_icd))
        {
            let problem = format!(
                "{} names {shown} too, so ocl-icd lists its platforms twice",
                twin.icd.name()
            );
            section.problem("duplicate-icd", name, problem, icd.removal());
        } else if probed.devices.is_empty() {
            no_devices(machine, driver, probed, section)?;
        } else {
            let llvms = probed.llvms.iter().filter_map(|it| it.file_name());
            let with: String = llvms.map(|it| format!(", {}", it.display())).collect();
            let (platforms, count) = (probed.platforms.join(", "), probed.devices.len());
            let devices = if count == 1 { "device" } else { "devices" };
            let fact = format!("{platforms}: {count} {devices} ({shown}{with})");
            section.fact(name, fact);
        }
    }
    Ok(())
}

/// `why` is what glibc's `dlerror` said.
fn not_loaded(driver: &Driver, library: &OsStr, why: &str, section: &mut Section) {
    let (icd, named) = (&driver.icd, library.to_string_lossy());
    let mend = driver.known.map_or(icd.removal(), |it| it.reinstall());
    let absent = why
        .split_once(": cannot open shared object file: No such file")
        .map(|(file, _)| file);
    let bare = named.trim_start_matches('\u{feff}').trim();
    let (kind, problem, fix) = match absent {
        // Vendors install one .icd for each word size.
        None if why.contains("wrong ELF class") => {
            let fact = format!("{named} is for programs of another word size, and is passed over");
            return section.fact(icd.name(), fact);
        }
        Some(_) if bare != named && !bare.is_empty() && icd.named_by.is_none() => (
            "bad-icd",
            format!(
                "the loader looks for {named:?}: it keeps spaces and carriage returns as part of the name"
            ),
            format!("echo {} | sudo tee {}", word(bare), word(&icd.path)),
        ),
        Some(file) if file == named => {
            let place = match Path::new(library).is_absolute() {
                true => "does not exist",
                false => "is nowhere on the library path",
            };
            let problem = format!("the library that it names is missing: {named} {place}");
            ("missing-library", problem, mend)
        }
        Some(file) => (
            "missing-dependency",
            format!("{named} needs {file}, which is missing"),
            match library_version(file.as_ref()) {
                Some(major) => format!("sudo apt install libllvm{major}"),
                None => format!(
                    "apt-file search {}  # install that package, or put its folder on LD_LIBRARY_PATH",
                    word(file)
                ),
            },
        ),
        None => ("bad-library", format!("{named} does not load: {why}"), mend),
    };
    section.problem(kind, icd.name(), problem, fix);
}

fn no_devices(
    machine: &Machine,
    driver: &Driver,
    probed: &Probed,
    section: &mut Section,
) -> Result<()> {
    let (kind, cause, fix) = match switches::remedy(machine, driver)? {
        Some((cause, fix)) => ("switched-off", cause, fix),
        None if probed.platforms.is_empty() && probed.claimed > 0 => (
            "no-devices",
            "the loader refuses its platform, which lacks cl_khr_icd or its queries".into(),
            driver.icd.removal(),
        ),
        None => (
            "no-devices",
            "it finds no hardware that it supports and may open".into(),
            format!(
                "{}  # unless a problem with a GPU is the cause",
                driver.icd.removal()
            ),
        ),
    };
    let who = driver.known.map_or("the driver", |known| &known.name);
    let problem = format!("{who} loads, but has no devices: {cause}");
    let found = section.problem(kind, driver.icd.name(), problem, fix);
    found.quote(&probed.console);
    Ok(())
}
