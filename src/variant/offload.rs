//! The headers and device libraries of HIP and CUDA, as options for clang.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::input::{Dialect, Input};
use crate::toolchain::{Toolchain, bitcode};

/// The variables that name a folder, then the usual ones.
fn roots(variables: &[&str], usual: &[&str]) -> Vec<PathBuf> {
    let named = variables
        .iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    named.chain(usual.iter().map(PathBuf::from)).collect()
}

fn rocm_roots() -> Vec<PathBuf> {
    roots(
        &["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"],
        &["/opt/rocm", "/usr/local", "/usr"],
    )
}

/// The prefix that has the language's headers.
fn headers(dialect: Dialect) -> Option<PathBuf> {
    if dialect == Dialect::Hip {
        return rocm_roots()
            .into_iter()
            .find(|root| root.join("include/hip/hip_runtime.h").is_file());
    }
    let usual = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"];
    let roots = roots(&["CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"], &usual).into_iter();
    // conda keeps the toolkit under `targets`; Debian keeps its headers with all others.
    let mut roots = roots.flat_map(|root| [root.join("targets/x86_64-linux"), root]);
    let has_headers = |root: &Path| root.join("include/cuda_runtime.h").is_file();
    roots.find(|root| {
        root.join("nvvm/libdevice").is_dir()
            && (has_headers(root) || has_headers(Path::new("/usr")))
    })
}

/// HIP and CUDA look alike, so the cpu decides; with none, source that could be either takes the one that is installed.
pub(super) fn dialect(own: Dialect, cpu: Option<&str>) -> Dialect {
    match (own, cpu) {
        (Dialect::OpenCl | Dialect::Brook, _) => own,
        (_, Some(cpu)) if cpu.starts_with("sm_") => Dialect::Cuda,
        (_, Some(_)) => Dialect::Hip,
        (Dialect::Cuda, None) if headers(own).is_none() && headers(Dialect::Hip).is_some() => {
            Dialect::Hip
        }
        _ => own,
    }
}

pub(super) fn options(
    dialect: Dialect,
    input: &Input,
    toolchain: &Toolchain,
    cpu: &str,
    notes: &mut Vec<String>,
) -> Result<Vec<String>> {
    if !matches!(dialect, Dialect::Hip | Dialect::Cuda) {
        return Ok(Vec::new());
    }
    let root = headers(dialect);
    let is_complete = input.record.has_headers
        || input.text.contains("__attribute__((global))") && !input.text.contains("#include");
    if root.is_none() && !is_complete {
        let remedy = match dialect {
            Dialect::Hip => {
                "install them (on Debian: libamdhip64-dev and rocm-device-libs), or set ROCM_PATH"
            }
            _ => "install the CUDA toolkit, or set CUDA_PATH",
        };
        bail!(
            "{} is {dialect}, whose headers are not on this machine; {remedy}",
            input.name()
        );
    }
    if dialect != input.record.dialect {
        notes.push(format!(
            "{} is compiled as {dialect}; --cpu or --pipeline says otherwise",
            input.name()
        ));
    }
    // With no line markers, clang does not know the system's headers for such, and finds fault with them.
    let lenient = ["-nogpuinc", "-Wno-invalid-constexpr", "-Wno-keyword-compat"];
    let mut options = Vec::from_iter(
        lenient
            .into_iter()
            .filter(|_| is_complete)
            .map(str::to_owned),
    );
    match (dialect, root) {
        (Dialect::Cuda, Some(root)) => options.push(format!("--cuda-path={}", root.display())),
        (Dialect::Cuda, None) => options.push("-nogpulib".into()),
        (_, root) => {
            if let Some(root) = root.filter(|_| !is_complete) {
                options.extend([
                    format!("--rocm-path={}", root.display()),
                    "-includehip/hip_runtime.h".into(),
                ]);
                // Headers before ROCm 7 need a macro that clang 22 no longer defines.
                let lanes = if cpu.starts_with("gfx1") { 32 } else { 64 };
                options.extend(
                    (toolchain.major >= 22).then(|| format!("-D__AMDGCN_WAVEFRONT_SIZE={lanes}")),
                );
            }
            options.extend(device_libraries(toolchain, cpu, notes));
        }
    }
    Ok(options)
}

fn device_libraries(toolchain: &Toolchain, cpu: &str, notes: &mut Vec<String>) -> Vec<String> {
    let own = format!("lib/clang/{}/amdgcn/bitcode", toolchain.major);
    let places = [
        "amdgcn/bitcode",
        "lib/amdgcn/bitcode",
        "lib/x86_64-linux-gnu/amdgcn/bitcode",
    ];
    let roots = rocm_roots();
    let folders = roots
        .iter()
        .flat_map(|root| places.map(|place| root.join(place)));
    let fits = |folder: &PathBuf| {
        let chip = folder.join(format!(
            "oclc_isa_version_{}.bc",
            cpu.trim_start_matches("gfx")
        ));
        bitcode::producer_of_file(&chip).is_some_and(|producer| producer <= toolchain.major)
    };
    let Some(folder) = [toolchain.home.join(own)]
        .into_iter()
        .chain(folders)
        .find(fits)
    else {
        notes.push(format!(
            "no device library is linked: found none of ROCm's for {cpu} that {toolchain} can read"
        ));
        return vec!["-nogpulib".into()];
    };
    let mut options = vec![format!("--rocm-device-lib-path={}", folder.display())];
    // clang refuses libraries that are older than its own version of the code object.
    let has = |version: &u32| {
        folder
            .join(format!("oclc_abi_version_{version}00.bc"))
            .is_file()
    };
    if toolchain.major >= 18 && !has(&6) {
        options.push(format!(
            "-mcode-object-version={}",
            if has(&5) { 5 } else { 4 }
        ));
    }
    options
}
