//! Each of doctor's checks, on a broken set-up that is built in a temporary folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::bench::Bench;
use crate::harness::{self, BINARY, Ran, Scratch, finish, newest, tool};

struct Setup {
    scratch: Scratch,
    variables: Vec<(&'static str, String)>,
    args: String,
}

impl Setup {
    /// The system's loader with its link, no driver, no GPU, and one sound toolchain.
    fn new() -> Self {
        let scratch = Scratch::new();
        for folder in ["vendors", "lib", "dev/dri"] {
            fs::create_dir_all(scratch.path(folder)).unwrap();
        }
        let loader = harness::run("cc", "-print-file-name=libOpenCL.so.1").out;
        symlink(loader.trim(), scratch.path("lib/libOpenCL.so")).unwrap();
        Self {
            variables: vec![
                ("OCL_ICD_VENDORS", scratch.path("vendors")),
                ("LD_LIBRARY_PATH", scratch.path("lib")),
            ],
            args: format!("--llvm {}", newest()),
            scratch,
        }
    }

    fn set(&mut self, name: &'static str, value: &str) -> &mut Self {
        self.variables.push((name, value.into()));
        self
    }

    fn library(&self, name: &str, source: &str, flags: &str) -> String {
        let (path, folder) = (self.scratch.path("lib/") + name, self.scratch.path("lib"));
        let line = format!("-w -shared -fPIC tests/doctor/{source}.c -Wl,-soname,{name}");
        let line = format!("{line} -o {path} -L{folder} -Wl,--no-as-needed {flags}");
        harness::run("cc", &line).expect(0);
        path
    }

    fn icd(&self, name: &str, text: &str) -> String {
        self.scratch.file(&format!("vendors/{name}.icd"), text)
    }

    /// A mock driver, and the `.icd` that names it.
    fn driver(&self, name: &str, flags: &str) -> String {
        let library = self.library(&format!("lib{name}.so"), "driver", flags);
        self.icd(name, &(library + "\n"))
    }

    fn pocl(&self) -> String {
        let text = fs::read_to_string("/etc/OpenCL/vendors/pocl.icd").unwrap();
        self.icd("pocl", &text)
    }

    fn gpu(&self, slot: &str, vendor: &str, driver: Option<&str>) {
        let folder = format!("sys/bus/pci/devices/{slot}");
        fs::create_dir_all(self.scratch.path(&folder)).unwrap();
        for (name, text) in [
            ("class", "0x030000"),
            ("vendor", vendor),
            ("device", "0x6600"),
        ] {
            self.scratch.file(&format!("{folder}/{name}"), text);
        }
        if let Some(driver) = driver {
            let link = self.scratch.path(&format!("{folder}/driver"));
            symlink(format!("../../drivers/{driver}"), link).unwrap();
        }
    }

    fn command(&self, binary: &str, more: &str) -> Command {
        let mut command = Command::new(binary);
        let args = format!(
            "doctor --root {} {} {more}",
            self.scratch.path(""),
            self.args
        );
        command.args(shlex::split(&args).unwrap());
        command.envs(self.variables.clone());
        command
    }

    fn run(&self, more: &str) -> Ran {
        finish(&mut self.command(BINARY, more))
    }

    fn problems(&self) -> Problems {
        Problems(self.run("--json").expect(1).rows())
    }
}

struct Problems(Vec<Value>);

impl Problems {
    /// Expects a problem of that kind and subject, whose other keys hold all of `words`.
    #[track_caller]
    fn has(&self, kind: &str, subject: &str, words: &[&str]) -> &Self {
        let fits = |row: &&Value| {
            row["kind"] == kind && row["subject"].as_str().unwrap().contains(subject)
        };
        let row = self.0.iter().find(fits);
        let row = row.unwrap_or_else(|| panic!("no {kind} of {subject} in {:#?}", self.0));
        assert!(!row["fix"].as_str().unwrap().is_empty());
        let text = ["problem", "fix", "said", "stack"].map(|key| row[key].to_string());
        for word in words {
            assert!(text.concat().contains(word), "no {word:?} in {row:#}");
        }
        self
    }

    #[track_caller]
    fn count(&self, kind: &str, expected: usize) -> &Self {
        let found = self.0.iter().filter(|row| row["kind"] == kind).count();
        assert_eq!(found, expected, "{kind} in {:#?}", self.0);
        self
    }
}

#[test]
fn a_sound_set_up_has_no_problem_and_is_left_as_it_was() {
    let mut setup = Setup::new();
    setup.pocl();
    let empty = Scratch::new();
    setup.set("XDG_CACHE_HOME", &empty.path(""));
    setup.set("TMPDIR", &empty.path(""));
    let out = setup.run("").expect(0).out;
    for words in [
        "ocl-icd 2.",
        "as OCL_ICD_VENDORS says",
        "Portable Computing Language: 1 device",
        "it builds and runs a kernel",
        "no assertions",
        "amdgcn (",
        "headers: /",
        "CLOVER_DEBUG_FILE",
        "No problem found.",
    ] {
        assert!(out.contains(words), "no {words:?} in\n{out}");
    }
    assert_eq!(fs::read_dir(empty.path("")).unwrap().count(), 0);
}

#[test]
fn the_loader_is_broken_unlinked_or_sent_nowhere() {
    let mut setup = Setup::new();
    let vendors = setup.scratch.path("vendors");
    setup.set("OCL_ICD_FILENAMES", "libx.so");
    (setup.problems())
        .has(
            "no-drivers",
            &vendors,
            &["holds no file", "unset OCL_ICD_VENDORS"],
        )
        .has(
            "ignored-variable",
            "OCL_ICD_FILENAMES",
            &["OCL_ICD_VENDORS=libx.so"],
        )
        .count("loader-link", 0);

    let link = setup.scratch.path("lib/libOpenCL.so");
    fs::rename(&link, format!("{link}.1")).unwrap();
    fs::write(&link, "").unwrap();
    (setup.problems()).has("loader-link", &link, &["libOpenCL.so is not", "ln -sf"]);

    fs::rename(&link, format!("{link}.1")).unwrap();
    let gone = setup.icd("gone", "libgone.so");
    (setup.problems())
        .has("no-loader", "libOpenCL.so.1", &["ocl-icd-libopencl1"])
        .has("missing-library", &gone, &[]);
}

#[test]
fn the_khronos_loader_reads_other_variables() {
    let mut setup = Setup::new();
    let reads = r#"'-DREADS="OCL_ICD_VENDORS OCL_ICD_FILENAMES"'"#;
    setup.library("libOpenCL.so.1", "loader", reads);
    let file = setup.icd("one", "libone.so");
    setup.set("OCL_ICD_VENDORS", &file);
    setup.set("OPENCL_VENDOR_PATH", "/elsewhere");
    (setup.problems())
        .has("no-drivers", &file, &["takes only a folder"])
        .has("ignored-variable", "OPENCL_VENDOR_PATH", &["only ocl-icd"])
        .has("loader-link", "libOpenCL.so", &["another loader"]);
    setup.set("OCL_ICD_FILENAMES", "libgone.so");
    (setup.problems()).has(
        "missing-library",
        "libgone.so",
        &["unset OCL_ICD_FILENAMES"],
    );
    assert!(
        setup
            .run("")
            .out
            .contains("Khronos OpenCL ICD Loader 3.0.6")
    );

    setup.library("libOpenCL.so.1", "loader", r#"'-DREADS=""'"#);
    (setup.problems()).has("fixed-loader", "libOpenCL.so.1", &["no device was tried"]);
}

#[test]
fn each_icd_that_does_not_load_is_told_with_its_cause() {
    let setup = Setup::new();
    let needed = [
        setup.library("libLLVM-9.so.1", "llvm", ""),
        setup.library("libhelp.so.3", "llvm", ""),
    ];
    let no_llvm = setup.driver("no-llvm", "-l:libLLVM-9.so.1");
    let no_help = setup.driver("no-help", "-l:libhelp.so.3");
    needed.iter().for_each(|it| fs::remove_file(it).unwrap());
    let text = setup.scratch.file("lib/libtext.so", "x".repeat(99));
    let dangling = setup.scratch.path("vendors/dangling.icd");
    symlink("nowhere", &dangling).unwrap();
    let gone = setup.icd("mesa", "/nowhere/libMesaOpenCL.so.1\n");
    let (empty, dos) = (setup.icd("empty", ""), setup.icd("dos", "libm.so.6\r\n"));
    let (other, text) = (setup.icd("other", "libm.so.6"), setup.icd("text", &text));
    let hostile = setup.icd("a;b", "\x1b[2J$(x).so");
    (setup.problems())
        .has(
            "missing-library",
            &gone,
            &["does not exist", "mesa-opencl-icd"],
        )
        .has(
            "missing-dependency",
            &no_llvm,
            &["libLLVM-9.so.1", "install libllvm9"],
        )
        .has("missing-dependency", &no_help, &["needs libhelp.so.3"])
        .has("bad-icd", &empty, &["names no library"])
        .has("bad-icd", &dangling, &["cannot be read"])
        .has("bad-icd", &dos, &["echo libm.so.6 | sudo tee"])
        .has("not-a-driver", &other, &["clGetExtensionFunctionAddress"])
        .has("bad-library", &text, &["invalid ELF header"])
        .has("missing-library", &hostile, &[&format!("mv '{hostile}'")]);
    assert!(!setup.run("").out.contains('\x1b'));
}

#[test]
fn a_crash_or_a_hang_costs_only_its_own_driver() {
    let mut setup = Setup::new();
    let crashes = setup.driver("crashes", "-DWHILE_LOADING");
    let hangs = setup.driver("hangs", "-DWHILE_LOADING -DHANGS=SIG_UNBLOCK");
    let deaf = setup.driver("deaf", "-DWHILE_LOADING -DHANGS=SIG_BLOCK");
    let builds = setup.driver("builds", "-DWHILE_BUILDING");
    setup.args += " --timeout 2";
    let stack = "go_wrong in libcrashes.so";
    (setup.problems())
        .has(
            "driver-crash",
            &crashes,
            &["SIGSEGV while it is loaded", stack],
        )
        .has("driver-hang", &hangs, &["go_wrong in libhangs.so"])
        .has("driver-hang", &deaf, &["hangs while it is loaded"])
        .has(
            "device-crash",
            "Mock GPU",
            &["while it builds", &builds, "go_wrong"],
        )
        .count("drivers-clash", 0);
}

#[test]
fn a_driver_with_no_devices_is_tried_with_its_switches() {
    let mut setup = Setup::new();
    let none = setup.driver("none", "-DONLY_IF=0");
    let rusticl = setup.driver("RusticlOpenCL", r#"'-DONLY_IF=getenv("RUSTICL_ENABLE")'"#);
    let rocm = setup.driver("amdocl64", r#"'-DONLY_IF=!getenv("GPU_DEVICE_ORDINAL")'"#);
    let shy = setup.driver("shy", "-DHIDES_INFO");
    fs::copy(&none, setup.scratch.path("vendors/again.icd")).unwrap();
    setup.gpu("0000:01:00.0", "0x1002", Some("amdgpu"));
    setup.set("GPU_DEVICE_ORDINAL", "7");
    (setup.problems())
        .has("no-devices", ".icd", &["no hardware"])
        .has("duplicate-icd", ".icd", &["twice"])
        .has(
            "switched-off",
            &rusticl,
            &["export RUSTICL_ENABLE=radeonsi", "Mock GPU"],
        )
        .has(
            "switched-off",
            &rocm,
            &["is '7'", "unset GPU_DEVICE_ORDINAL"],
        )
        .has(
            "switched-off",
            &shy,
            &["export OCL_ICD_ASSUME_ICD_EXTENSION=1"],
        );
}

#[test]
fn the_pair_with_two_llvms_is_named_and_the_fix_isolates_one() {
    let mut setup = Setup::new();
    setup.library("libLLVM-7.so.1", "llvm", "");
    setup.library("libLLVM-8.so.1", "llvm", "");
    let old = setup.driver("old", "-l:libLLVM-7.so.1 -DONLY_IF=0");
    let new = setup.driver("new", "-l:libLLVM-8.so.1");
    let bystander = setup.driver("bystander", "-DONLY_IF=0");
    let fix = format!("export OCL_ICD_VENDORS={new}");
    let words = [
        "two LLVMs",
        "libLLVM-7",
        "libLLVM-8",
        "SIGABRT",
        "more than once",
        &fix,
    ];
    let problems = setup.problems();
    (problems.count("drivers-clash", 1))
        .has("drivers-clash", &old, &words)
        .has("drivers-clash", &new, &[]);
    let clash = problems.0.iter().find(|row| row["kind"] == "drivers-clash");
    assert!(!clash.unwrap().to_string().contains(&bystander));
    setup.set("OCL_ICD_VENDORS", &new);
    setup.problems().count("drivers-clash", 0);
}

#[test]
fn each_device_builds_and_runs_a_kernel() {
    let mut setup = Setup::new();
    let silent = setup.driver("silent", r#"'-DEXTENSIONS="cl_amd_fp64"'"#);
    let bare = setup.driver("bare", "-DCOMPILER=0");
    setup.driver("busy", "-DAVAILABLE=0");
    setup.driver("full", "-DRUN_STATUS=-5");
    setup.driver(
        "log",
        r#"'-DBUILD_LOG="cannot open /usr/lib/clc/oland.bc"'"#,
    );
    setup.set("CYCLES_OPENCL_TEST", "CPU");
    (setup.problems())
        .has("wrong-result", "Mock GPU", &[&silent, "[15, 19, 23, 27]"])
        .has("no-compiler", "Mock GPU", &[&bare])
        .has("unavailable", "Mock GPU", &[])
        .has("no-run", "Mock GPU", &["CL_OUT_OF_RESOURCES"])
        .has("no-build", "Mock GPU", &["oland.bc", "reinstall libclc"])
        .has("no-fp64", "Mock GPU", &["cl_khr_fp64"])
        .has("cycles-switch", "CYCLES_OPENCL_TEST", &["=ALL"])
        .count("no-fp64", 1);
}

#[test]
fn a_gpu_needs_a_kernel_driver_a_node_and_an_icd() {
    let setup = Setup::new();
    setup.gpu("0000:01:00.0", "0x1002", Some("radeon"));
    setup.gpu("0000:02:00.0", "0x10de", None);
    setup.gpu("0000:03:00.0", "0x8086", Some("i915"));
    setup.gpu("0000:04:00.0", "0x1234", Some("bochs"));
    setup.driver("igdrcl", "");
    (setup.problems())
        .has("gpu-without-icd", "1002:6600 at 0000:01:00.0", &["radeon"])
        .has("no-kernel-driver", "NVIDIA", &["modprobe nvidia"])
        .has("no-device-node", "dev/dri", &["--device"])
        .count("gpu-without-icd", 1);
}

#[test]
fn a_node_that_may_not_be_opened_names_its_group() {
    let setup = Setup::new();
    let render = setup.scratch.file("dev/dri/renderD128", "");
    let kfd = setup.scratch.file("dev/kfd", "");
    let chmod = |path: &str, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    chmod(&render, 0o060);
    chmod(&kfd, 0o400);
    let mut command = setup.command(BINARY, "--json");
    // Root may open anything, so it asks as nobody; and only root can give a file away.
    let is_root = nix::unistd::getuid().is_root();
    if is_root {
        let video = nix::unistd::Group::from_name("video").unwrap().unwrap();
        chown(&render, None, Some(video.gid.as_raw())).unwrap();
        chmod(&setup.scratch.path(""), 0o755);
        let binary = setup.scratch.path("phiscope");
        harness::run("cp", &format!("{BINARY} {binary}")).expect(0);
        command = setup.command(&binary, "--json");
        command.uid(65534).gid(65534).current_dir("/");
    }
    let fix = if is_root {
        "usermod -aG video nobody"
    } else {
        "setfacl"
    };
    Problems(finish(&mut command).expect(1).rows())
        .has("no-permission", &render, &[fix])
        .has("no-permission", &kfd, &["mode is 400", "setfacl"]);
}

#[test]
fn a_toolchain_is_missing_broken_or_lacks_a_part() {
    let mut setup = Setup::new();
    let prefix = |name: &str, major: u32, llc: &str, clang: Option<&str>| {
        let path = |rest: &str| setup.scratch.path(&format!("{name}/{rest}"));
        fs::create_dir_all(path("bin")).unwrap();
        fs::create_dir_all(path("include/llvm/Config")).unwrap();
        let header = format!("#define LLVM_VERSION_MAJOR {major}");
        fs::write(path("include/llvm/Config/llvm-config.h"), header).unwrap();
        for (program, body) in [("bin/llc", Some(llc)), ("bin/clang", clang)] {
            if let Some(body) = body {
                let script = format!("#!/bin/sh\n{body}\n");
                phiscope::output::write_script(Path::new(&path(program)), &script).unwrap();
            }
        }
        setup.scratch.path(name)
    };
    let x86 = "printf 'LLVM version 4.0.1\n Optimized build with assertions.\n Registered Targets:\n  x86 - X86\n'";
    let bare = prefix("bare", 4, x86, None);
    setup.scratch.file("bare/CMakeCache.txt", "");
    let real = format!("exec {} \"$@\"", tool("llc", newest()).display());
    let mixed = prefix("mixed", newest(), &real, Some("echo clang version 3.9.0"));
    let dead = prefix(
        "dead",
        9,
        "echo libtinfo.so.5 is missing >&2; exit 127",
        None,
    );
    setup.args = format!("--llvm 3,{bare},{mixed},{dead},/nowhere");
    (setup.problems())
        .has("no-toolchain", "LLVM 3", &["llvmdev=3"])
        .has("no-toolchain", "/nowhere", &["no such file"])
        .has("no-amdgpu", &bare, &["LLVM_TARGETS_TO_BUILD"])
        .has("no-clang", &bare, &[])
        .has("no-libclc", &bare, &[])
        .has("wrong-clang", &mixed, &["3.9.0"])
        .has("no-headers", &mixed, &["libclang-common"])
        .has("broken-toolchain", &dead, &["libtinfo"])
        .count("no-amdgpu", 1);
    assert!(setup.run("").out.contains("4.0.1, with assertions"));
}

#[test]
fn the_workbench_has_it_as_a_page() {
    let mut bench = Bench::open(harness::LOOP, "");
    bench.lacks("Doctor").press("g o").resize(120, 200);
    bench
        .shows("it builds and runs a kernel")
        .shows("Toolchains");
    bench.at_every_size().press("esc").shows("define");
}
