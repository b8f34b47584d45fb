//! The drivers that load alone, in one process, as every program gets them. If that fails, each pair.

use std::ffi::OsString;

use anyhow::Result;

use super::machine::{Driver, Machine};
use super::vendors::{FILENAMES, Rules, VENDORS};
use super::{Section, side_by_side, word};
use crate::opencl::probe::{Depth, Probed, Trial};

/// A driver that loads alone: its library, and what it did.
type Sound<'a> = (&'a Driver, &'a OsString, &'a Probed);

/// What goes wrong that did not alone, and what was printed.
type Clash = (String, String);

pub fn check(machine: &Machine, section: &mut Section) -> Result<()> {
    let mut sound: Vec<Sound> = Vec::new();
    for driver in machine.drivers()? {
        let is_new = |(library, _): &(&OsString, _)| sound.iter().all(|it| it.1 != *library);
        let loaded = driver.loaded().filter(is_new);
        sound.extend(loaded.map(|(library, alone)| (driver, library, alone)));
    }
    if sound.len() < 2 {
        return Ok(());
    }
    let Some(of_all) = clash(machine, &sound)? else {
        let llvms = llvms(&sound).map(|llvms| format!(", though they bring {llvms}"));
        section.fact(
            format!("{} drivers", sound.len()),
            format!("they work in one process{}", llvms.unwrap_or_default()),
        );
        return Ok(());
    };
    let pairs: Vec<[Sound; 2]> = (0..sound.len())
        .filter(|_| sound.len() > 2)
        .flat_map(|second| (0..second).map(move |first| [first, second]))
        .map(|places| places.map(|place| sound[place]))
        .collect();
    let rules = &machine.loading()?.rules;
    for (pair, found) in pairs
        .iter()
        .zip(side_by_side(&pairs, |it| clash(machine, it)))
    {
        if let Some(clash) = found? {
            report(pair, clash, rules, section);
        }
    }
    if section.problems.is_empty() {
        report(&sound, of_all, rules, section);
    }
    Ok(())
}

fn clash(machine: &Machine, drivers: &[Sound]) -> Result<Option<Clash>> {
    let libraries: Vec<_> = drivers.iter().map(|it| it.1.clone()).collect();
    let alone = drivers
        .iter()
        .flat_map(|it| it.2.devices.iter().zip(&it.2.trials));
    // A device that hangs alone would only use up its time again.
    let all_live = alone.clone().all(|(_, it)| !matches!(it, Trial::Died(_)));
    let depth = if all_live { Depth::Run } else { Depth::List };
    let probed = machine.probe(&libraries, &[], depth)?;
    if let Some(death) = probed.death {
        let what = format!("one {death}");
        return Ok(Some((what, death.console)));
    }
    for (device, _) in alone.filter(|(_, trial)| **trial == Trial::Right) {
        let same =
            |it: &crate::opencl::Device| it.platform == device.platform && it.name == device.name;
        let name = &device.name;
        let place = probed.devices.iter().position(same);
        return Ok(Some(match place.map(|place| probed.trials.get(place)) {
            Some(None | Some(Trial::Right)) => continue,
            None => (format!("{name} is gone"), probed.console),
            Some(Some(Trial::Died(death))) => (format!("{name} {death}"), death.console.clone()),
            Some(Some(_)) => (format!("{name} fails a tiny kernel"), probed.console),
        }));
    }
    Ok(None)
}

/// The LLVMs that they bring, if there is more than one.
fn llvms(drivers: &[Sound]) -> Option<String> {
    let mut files: Vec<_> = drivers.iter().flat_map(|it| &it.2.llvms).collect();
    files.sort();
    files.dedup();
    let names: Vec<_> = files.iter().map(|it| it.display().to_string()).collect();
    let count = match names.len() {
        0 | 1 => return None,
        2 => "two".into(),
        count => count.to_string(),
    };
    Some(format!("{count} LLVMs ({})", names.join(" and ")))
}

fn report(drivers: &[Sound], (what, console): Clash, rules: &Rules, section: &mut Section) {
    let names: Vec<_> = drivers.iter().map(|it| it.0.icd.name()).collect();
    let cause = match llvms(drivers) {
        Some(llvms) => format!(": they bring {llvms} into it"),
        // How LLVM dies when a second copy, even one linked into a driver, registers its options.
        None if console.contains("registered more than once") => {
            ": LLVM's options are registered twice, as when two LLVMs meet".into()
        }
        None => String::new(),
    };
    let problem = format!(
        "{} each load alone, but in one process {what}{cause}",
        names.join(" and ")
    );
    let worth = |it: &&Sound| {
        let devices = &it.2.devices;
        (devices.iter().any(|device| device.is_gpu), devices.len())
    };
    let (kept, library, _) = drivers.iter().max_by_key(worth).expect("there are two");
    let fix = match rules.is_ocl_icd {
        true => format!("export {VENDORS}={}", word(&kept.icd.path)),
        false if rules.reads_filenames => {
            format!("export {VENDORS}=/dev/null {FILENAMES}={}", word(library))
        }
        false => format!(
            "export {VENDORS}=$(mktemp -d)/; cp {} \"${VENDORS}\"",
            word(&kept.icd.path)
        ),
    };
    let fix = format!("{fix}  # loads this one alone");
    let found = section.problem("drivers-clash", names.join(" + "), problem, fix);
    found.quote(&console);
}
