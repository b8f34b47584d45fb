//! The loader: whether programs find it, which one it is, and where the variables send it.

use anyhow::Result;

use super::machine::{Loading, Machine, variable};
use super::vendors::{FILENAMES, VENDOR_PATH, VENDORS};
use super::{Section, word};
use crate::opencl::probe::Loader;

const INSTALL: &str = "sudo apt install --reinstall ocl-icd-libopencl1";

pub fn check(machine: &Machine, section: &mut Section) -> Result<()> {
    let loading = machine.loading()?;
    match &loading.loader {
        Ok(loader) => itself(loader, loading, section),
        Err(why) => {
            let problem = format!("no program can use OpenCL: the loader does not load: {why}");
            section.problem("no-loader", "libOpenCL.so.1", problem, INSTALL);
        }
    }
    variables(loading, section);
    Ok(())
}

fn itself(loader: &Loader, loading: &Loading, section: &mut Section) {
    let family = match loading.rules.is_ocl_icd {
        true => "ocl-icd",
        false => "Khronos",
    };
    let path = loader.path.display();
    section.fact(
        &path,
        match &loader.identity {
            Some((_, version)) if loading.rules.is_ocl_icd => format!("ocl-icd {version}"),
            Some((name, version)) => format!("{name} {version}"),
            None => format!("it does not say who made it; taken to act as the {family} loader"),
        },
    );
    if !loading.rules.reads_vendors {
        let problem = format!(
            "this loader does not read {VENDORS}, so no driver can be isolated, and no device was tried"
        );
        section.problem("fixed-loader", &path, problem, INSTALL);
    }
    let link = loader.path.with_file_name("libOpenCL.so");
    let fix = format!("sudo ln -sf libOpenCL.so.1 {}", word(&link));
    let (problem, fix) = match &loader.link {
        Some(other) if other.canonicalize().ok() == loader.path.canonicalize().ok() => return,
        Some(other) => (
            format!(
                "libOpenCL.so is another loader than libOpenCL.so.1: {}, so programs differ in which they get",
                other.display()
            ),
            fix,
        ),
        None => (
            "libOpenCL.so.1 is there but libOpenCL.so is not, so -lOpenCL does not link, and programs \
             that load it by that name, as Blender's Cycles does, find no OpenCL"
                .into(),
            match loader.path.starts_with("/usr/lib") || loader.path.starts_with("/lib") {
                true => format!("sudo apt install ocl-icd-opencl-dev  # or: {fix}"),
                false => fix,
            },
        ),
    };
    section.problem("loader-link", link.display(), problem, fix);
}

fn variables(Loading { rules, icds, .. }: &Loading, section: &mut Section) {
    let (source, sent_by) = rules.source(&variable);
    for name in [VENDORS, VENDOR_PATH, FILENAMES] {
        let Some(value) = variable(name).filter(|value| !value.is_empty()) else {
            continue;
        };
        let first = std::env::split_paths(&value).next().unwrap_or_default();
        let (problem, instead) = match name {
            _ if rules.reads(name) => {
                if name == VENDOR_PATH && sent_by != Some(name) {
                    section.fact(name, format!("{VENDORS} overrides it"));
                }
                continue;
            }
            FILENAMES if rules.is_ocl_icd => ("ocl-icd does not read it", first.into_os_string()),
            VENDOR_PATH if rules.reads_vendors => ("only ocl-icd reads it", value.clone()),
            _ => {
                section.fact(name, "this loader does not read it");
                continue;
            }
        };
        section.problem(
            "ignored-variable",
            name,
            format!("{name}={} has no effect: {problem}", value.display()),
            format!("unset {name}; export {VENDORS}={}", word(instead)),
        );
    }

    let because = sent_by.map_or(String::new(), |name| format!(", as {name} says"));
    if !icds.is_empty() {
        let listed = icds.iter().filter(|it| it.named_by == Some(FILENAMES));
        let more = match listed.count() {
            0 => String::new(),
            count => format!(", after {count} from {FILENAMES}"),
        };
        let fact = format!("the loader looks for drivers here{because}{more}");
        return section.fact(source.display(), fact);
    }
    let cause = match source.read_dir() {
        Ok(_) => "holds no file whose name ends in .icd".into(),
        Err(_) if source.is_file() => "is a file, and this loader takes only a folder".into(),
        Err(error) => format!("cannot be read: {error}"),
    };
    let fix = match sent_by {
        Some(name) => format!("unset {name}"),
        None => "sudo apt install pocl-opencl-icd  # for the CPU; or your GPU's driver".into(),
    };
    let subject = match source.as_os_str().is_empty() {
        true => VENDORS.into(),
        false => source.display().to_string(),
    };
    let problem = format!(
        "there is no driver: the loader looks in '{}'{because}, which {cause}",
        source.display()
    );
    section.problem("no-drivers", subject, problem, fix);
}
