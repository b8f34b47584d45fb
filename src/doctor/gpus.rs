//! The GPUs on the PCI bus: whether each has a kernel driver and an `.icd`, and may be opened.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::unistd::{AccessFlags, Group, User, access, getgroups, getuid};

use super::machine::{Machine, variable};
use super::{Section, known, word};

/// PCI's number, the name, and the usual kernel driver.
const VENDORS: [(u32, &str, &str); 3] = [
    (0x1002, "AMD", "amdgpu"),
    (0x8086, "Intel", "i915"),
    (0x10de, "NVIDIA", "nvidia"),
];

pub struct Gpu {
    /// `AMD GPU 1002:6600 at 0000:01:00.0`.
    name: String,
    vendor: u32,
    usual_driver: &'static str,
    pub kernel_driver: Option<String>,
}

fn children(folder: PathBuf) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn last_part(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

pub fn all(root: &Path) -> Vec<Gpu> {
    const DISPLAY: u32 = 0x03;
    const ACCELERATOR: u32 = 0x12;
    let read = |slot: PathBuf| {
        let number = |name| {
            let text = std::fs::read_to_string(slot.join(name)).ok()?;
            u32::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
        };
        let (vendor, maker, usual_driver) = VENDORS
            .into_iter()
            .find(|(own, ..)| Some(*own) == number("vendor"))?;
        // AMD's Instinct cards call themselves accelerators; Intel's of that class are no GPUs.
        let class = number("class")? >> 16;
        (class == DISPLAY || class == ACCELERATOR && maker == "AMD").then_some(())?;
        let (device, at) = (number("device")?, last_part(&slot));
        Some(Gpu {
            name: format!("{maker} GPU {vendor:04x}:{device:04x} at {at}"),
            vendor,
            usual_driver,
            kernel_driver: slot
                .join("driver")
                .read_link()
                .ok()
                .map(|it| last_part(&it)),
        })
    };
    let slots = children(root.join("sys/bus/pci/devices"));
    slots.into_iter().filter_map(read).collect()
}

pub fn check(machine: &Machine, section: &mut Section) -> Result<()> {
    let root = &machine.scope.root;
    let gpus = all(root);
    if gpus.is_empty() {
        section.fact("PCI", "no GPU of AMD, Intel or NVIDIA");
    }
    for gpu in &gpus {
        served(machine, gpu, section)?;
    }
    let dri = children(root.join("dev/dri"));
    let starting = |paths: &[PathBuf], start| {
        let fits = |path: &&PathBuf| last_part(path).starts_with(start) && !path.is_dir();
        paths.iter().filter(fits).cloned().collect::<Vec<_>>()
    };
    // Drivers open a card's own node only where there is no render node.
    let mut nodes = starting(&dri, "renderD");
    if nodes.is_empty() {
        nodes = starting(&dri, "card");
    }
    let needs_dri = |gpu: &&Gpu| {
        let driver = gpu.kernel_driver.as_deref();
        driver.is_some_and(|driver| !["nvidia", "vfio-pci"].contains(&driver))
    };
    if let Some(gpu) = gpus.iter().find(needs_dri).filter(|_| nodes.is_empty()) {
        section.problem(
            "no-device-node",
            root.join("dev/dri").display(),
            format!("{} has no node here, as in a container that was not given it", gpu.name),
            "docker run --device /dev/dri --device /dev/kfd IMAGE  # outside a container: sudo udevadm trigger",
        );
    }
    let top = children(root.join("dev"));
    for node in [nodes, starting(&top, "kfd"), starting(&top, "nvidia")].concat() {
        permission(&node, section);
    }
    Ok(())
}

fn served(machine: &Machine, gpu: &Gpu, section: &mut Section) -> Result<()> {
    let Some(kernel_driver) = &gpu.kernel_driver else {
        let fix = format!("sudo modprobe {}", gpu.usual_driver);
        section.problem(
            "no-kernel-driver",
            &gpu.name,
            "no kernel driver has it",
            fix,
        );
        return Ok(());
    };
    let serves = |known: &&known::Known| known.kernel_drivers.contains(kernel_driver);
    let is_its = |it: &crate::opencl::Device| it.is_gpu && it.vendor_id == gpu.vendor;
    let drivers = machine.drivers()?.iter();
    let serving: Vec<_> = drivers
        .filter(|driver| {
            let mut devices = driver.probed.iter().flat_map(|probed| &probed.devices);
            driver.known.filter(serves).is_some() || devices.any(is_its)
        })
        .map(|driver| driver.icd.name())
        .collect();
    // Of those that serve it, the one that needs no switch.
    let offered = known::all().iter().filter(serves);
    let Some(offered) = offered
        .min_by_key(|it| it.enable.is_some())
        .filter(|_| serving.is_empty())
    else {
        let by: String = serving.iter().map(|icd| format!(", {icd}")).collect();
        section.fact(&gpu.name, format!("{kernel_driver}{by}"));
        return Ok(());
    };
    let rules = &machine.loading()?.rules;
    let installed = rules.in_folder(&rules.folder).into_iter().find(|icd| {
        let known = icd
            .library
            .as_ref()
            .ok()
            .and_then(|it| known::by_library(it));
        known.filter(serves).is_some()
    });
    let (cause, fix) = match installed.zip(rules.source(&variable).1) {
        Some((icd, name)) => (
            format!("{name} keeps the loader from {}", icd.name()),
            format!("unset {name}"),
        ),
        None => (
            format!("no .icd is for a GPU that {kernel_driver} drives"),
            format!("sudo apt install {}", offered.package),
        ),
    };
    let problem = format!("OpenCL cannot see it: {cause}");
    section.problem("gpu-without-icd", &gpu.name, problem, fix);
    Ok(())
}

fn permission(node: &Path, section: &mut Section) {
    // Unlike the mode's bits, this knows of the access lists that a login at the console is given.
    let (Err(_), Ok(file)) = (
        access(node, AccessFlags::R_OK | AccessFlags::W_OK),
        node.metadata(),
    ) else {
        return;
    };
    let user = User::from_uid(getuid()).ok().flatten();
    let user = user.map_or(getuid().to_string(), |user| user.name);
    let group = Group::from_gid(file.gid().into()).ok().flatten();
    let may_help = |group: &Group| {
        let is_in = getgroups().is_ok_and(|own| own.contains(&group.gid));
        file.mode() & 0o060 == 0o060 && group.gid.as_raw() != 0 && !is_in
    };
    let (cause, fix) = match group.filter(may_help) {
        Some(Group { name, mem, .. }) if mem.contains(&user) => (
            format!("{user} joined the group {name} after this login began"),
            format!("newgrp {}  # or log in again", word(name)),
        ),
        Some(Group { name, .. }) => (
            format!("it belongs to the group {name}, and {user} does not"),
            format!(
                "sudo usermod -aG {} {}  # then log in again",
                word(name),
                word(&user)
            ),
        ),
        None => (
            format!(
                "its mode is {:03o}, and no group to join would help",
                file.mode() & 0o777
            ),
            format!("sudo setfacl -m u:{}:rw {}", word(&user), word(node)),
        ),
    };
    let problem = format!("no permission to open it, so drivers see no GPU: {cause}");
    section.problem("no-permission", node.display(), problem, fix);
}
