//! The worker's side of a probe. It tells of each step as it ends, so a death shows where it was.

use std::ffi::{CStr, OsStr, OsString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use super::probe::{Depth, Loader, Question, Refusal, Sighting, Task, Trial};
use super::{Answer, Argument, Code, Device, Dispatch, driver};
use crate::worker::serve::send;

type Extension = unsafe extern "C" fn(*const c_char) -> *mut c_void;
type LoaderInfo = unsafe extern "C" fn(u32, usize, *mut c_void, *mut usize) -> i32;
type PlatformIds = unsafe extern "C" fn(u32, *mut c_void, *mut u32) -> i32;

const EXTENSION: &str = "clGetExtensionFunctionAddress";
const PLATFORM_IDS: &CStr = c"clIcdGetPlatformIDsKHR";

/// It needs the builtin library, which is a part of a driver that often goes missing.
const KERNEL: &str =
    "kernel void tiny(global int *a) { size_t i = get_global_id(0); a[i] = a[i] * 3 + (int)i; }";
const GIVEN: [i32; 4] = [5, 6, 7, 8];
const EXPECTED: [i32; 4] = [15, 19, 23, 27];

pub(super) fn carry_out(task: Task) {
    for (name, value) in task.environment {
        // SAFETY: no driver is loaded yet, so there is one thread.
        match value {
            Some(value) => unsafe { std::env::set_var(name, value) },
            None => unsafe { std::env::remove_var(name) },
        }
    }
    crate::llvm::crash::catch_signals();
    match task.question {
        Question::Loader => send(&Sighting::Loader(loader())),
        Question::Drivers {
            libraries,
            depth,
            first,
        } => drivers(&libraries, depth, first)
            .unwrap_or_else(|refusal| send(&Sighting::Refused(refusal))),
    }
}

/// Loads a library for good, and gives the one entry point that loaders and drivers all export.
fn open(name: &OsStr) -> Result<(&'static Library, Extension), Refusal> {
    // SAFETY: whatever its constructors do can harm only this worker. The type is OpenCL's.
    let library = unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_LOCAL) }
        .map_err(|error| Refusal::NotLoaded(anyhow::Error::new(error).root_cause().to_string()))?;
    let library = &*Box::leak(Box::new(library));
    let entry = unsafe { library.get::<Extension>(EXTENSION) };
    Ok((
        library,
        *entry.or(Err(Refusal::NoDriver(EXTENSION.into())))?,
    ))
}

fn file_of(function: Extension) -> PathBuf {
    // SAFETY: the function lies in a loaded library, whose name `dladdr` then points to.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(function as *const c_void, &mut found);
        CStr::from_ptr(found.dli_fname)
    };
    Path::new(OsStr::from_bytes(name.to_bytes())).to_owned()
}

fn loader() -> Result<Loader, String> {
    let (_, extension) = open("libOpenCL.so.1".as_ref()).map_err(|refusal| match refusal {
        Refusal::NotLoaded(why) => why,
        Refusal::NoDriver(entry) => format!("it has no {entry}"),
    })?;
    // SAFETY: the types and the numbers are those of cl_loader_info.
    let info: Option<LoaderInfo> =
        unsafe { std::mem::transmute(extension(c"clGetICDLoaderInfoOCLICD".as_ptr())) };
    let ask = |what| {
        let mut text = [0_u8; 256];
        let status = unsafe { info?(what, text.len(), text.as_mut_ptr().cast(), null_mut()) };
        let text = CStr::from_bytes_until_nul(&text).ok()?;
        (status == 0).then(|| text.to_string_lossy().into_owned())
    };
    Ok(Loader {
        path: file_of(extension),
        link: open("libOpenCL.so".as_ref())
            .ok()
            .map(|(_, at)| file_of(at)),
        identity: ask(3).zip(ask(2)),
    })
}

fn drivers(libraries: &[OsString], depth: Depth, first: usize) -> Result<(), Refusal> {
    let mut opened = Vec::new();
    for name in libraries {
        opened.push(open(name)?);
        tell_of_llvms();
    }
    send(&Sighting::Opened);
    let mut claimed = 0;
    for (library, extension) in opened {
        // SAFETY: the type is that of cl_khr_icd, and the count has a place to go.
        unsafe {
            let offered: Option<PlatformIds> =
                std::mem::transmute(extension(PLATFORM_IDS.as_ptr()));
            let exported = || library.get::<PlatformIds>(PLATFORM_IDS).ok().map(|it| *it);
            let lacking = Refusal::NoDriver(PLATFORM_IDS.to_string_lossy().into());
            let mut count = 0;
            offered.or_else(exported).ok_or(lacking)?(0, null_mut(), &mut count);
            claimed += count;
        }
    }
    send(&Sighting::Claimed(claimed));
    if depth == Depth::Open {
        return Ok(());
    }
    let platforms = opencl3::platform::get_platforms().unwrap_or_default();
    let names = platforms.iter().map(|it| it.name().unwrap_or_default());
    let devices: Vec<Device> = driver::all().into_iter().map(|(_, it)| it).collect();
    tell_of_llvms();
    send(&Sighting::Listed(names.collect(), devices.clone()));
    for device in devices.iter().skip(first).filter(|_| depth == Depth::Run) {
        let trial = try_kernel(device);
        tell_of_llvms();
        send(&Sighting::Tried(trial));
    }
    Ok(())
}

/// Some drivers load their compiler only when they first build.
fn tell_of_llvms() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let files = maps
        .lines()
        .filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    let is_llvm = |file: &&Path| {
        let name = file.file_name().unwrap_or_default().as_bytes();
        name.starts_with(b"libLLVM-") || name.starts_with(b"libLLVM.so")
    };
    let mut llvms: Vec<PathBuf> = files.filter(is_llvm).map(Path::to_owned).collect();
    llvms.sort();
    llvms.dedup();
    send(&Sighting::Llvms(llvms));
}

fn try_kernel(device: &Device) -> Trial {
    if !device.is_available || !device.has_compiler {
        return Trial::NotTried;
    }
    let code = Code::Source {
        text: KERNEL.into(),
        options: String::new(),
    };
    let (context, program) = match driver::build(device.place, &code) {
        Ok(built) => built,
        Err(Answer::NotBuilt(log)) => return Trial::NotBuilt(log),
        Err(Answer::Failed(why) | Answer::Refused(why)) => return Trial::Failed(why),
        Err(Answer::Done(_)) => unreachable!("a build that is done gives its program"),
    };
    send(&Sighting::Built);
    let given = bytemuck::cast_slice(&GIVEN).to_vec();
    let mut dispatch = Dispatch {
        kernel: "tiny".into(),
        global: vec![GIVEN.len()],
        local: vec![1],
        offset: vec![0],
        arguments: vec![Argument::Buffer(given.into())],
    };
    match driver::launch(&context, &program, &mut dispatch) {
        Ok(buffers) => match bytemuck::pod_collect_to_vec::<u8, i32>(&buffers[0]) {
            got if got == EXPECTED => Trial::Right,
            got => Trial::Wrong(format!("{got:?} in place of {EXPECTED:?}")),
        },
        Err(error) => Trial::Failed(format!("the driver gave {error}")),
    }
}
