//! A program gives the same result however it is wrapped, and a bad wrapping gets a clear error.

use std::io::Write;
use std::process::Command;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};

use crate::bench::Bench;
use crate::harness::*;

const KERNEL: &str = "kernel void k(global int *p)\n{\n    *p = N;\n}\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

pub fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut packer = ZlibEncoder::new(Vec::new(), Compression::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// The names go in as they are, which `tar::Builder` would refuse for some.
fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in files {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[track_caller]
pub fn refused(args: &str, expected: &str) {
    let ran = phiscope(args).expect(2);
    assert!(ran.err.contains(expected), "{args}\n{}", ran.err);
}

/// The names that `list` gives, less the folder.
pub fn listed(path: &str) -> Vec<String> {
    let rows = phiscope(&format!("list {path} --json")).expect(0).rows();
    let name = |row: &serde_json::Value| {
        row["file"]
            .as_str()
            .unwrap()
            .strip_prefix(path)
            .unwrap()
            .to_owned()
    };
    rows.iter().map(name).collect()
}

#[test]
fn every_wrapping_gives_the_same_code() {
    let (scratch, ir) = (Scratch::new(), std::fs::read_to_string(LOOP).unwrap());
    let bitcode = run(tool("llvm-as", newest()), &format!("{LOOP} -o -"))
        .expect(0)
        .bytes;
    let with = |margin: &str| String::from_iter(ir.lines().map(|line| format!("{margin}{line}\n")));
    let utf16 = "\u{feff}"
        .encode_utf16()
        .chain(ir.encode_utf16())
        .flat_map(u16::to_le_bytes);
    let wrapped: [Vec<u8>; 13] = [
        gzip(ir.as_bytes()),
        zlib(ir.as_bytes()),
        bitcode.clone(),
        gzip(&tar(&[
            ("notes.txt", b"It fails."),
            ("d/k.bc.txt", &bitcode),
        ])),
        zip(&[
            ("inner.tar", &tar(&[("k", &gzip(ir.as_bytes()))])),
            ("__MACOSX/._k.ll", b"\0\x05"),
        ]),
        format!("\u{feff}{}", ir.replace('\n', "\r\n")).into(),
        utf16.collect(),
        ir.replace("  ", "\u{a0} ").into(),
        ir.replace("define", "\x1b[1;32mdefine\x1b[0m").into(),
        format!("# A hang\n\n```llvm\n{ir}```\n\nIt prints:\n\n```\nLLVM ERROR: no\n```\n").into(),
        format!("starting up\nshader 1:\n{ir}LLVM ERROR: no\n").into(),
        format!("On Monday, someone wrote:\n{}", with("> ")).into(),
        with("2025-03-01T10:00:00.1234567Z ").into(),
    ];
    let expected = phiscope(&format!("compile {LOOP}")).expect(0).out;
    for (number, bytes) in wrapped.iter().enumerate() {
        let file = scratch.file("attachment.txt", bytes);
        assert_eq!(
            phiscope(&format!("compile {file}")).expect(0).out,
            expected,
            "{number}"
        );
        let piped = run("sh", &format!("-c 'cat {file} | {BINARY} compile -'"));
        assert_eq!(piped.expect(0).out, expected, "{number}");
    }
}

fn bundle(scratch: &Scratch) -> String {
    let ir = std::fs::read(LOOP).unwrap();
    let source = format!("#include \"n.h\"\n{KERNEL}");
    let files: [(&str, &[u8]); 4] = [
        ("bug/include/n.h", b"#define N 77\n"),
        ("bug/src/k.cl", source.as_bytes()),
        ("bug/two.txt", &[&ir[..], &ir[..]].concat()),
        (
            "bug/host.c",
            b"int main() { puts(\"kernel void k() {}\"); }",
        ),
    ];
    scratch.file("bug.zip", zip(&files))
}

#[test]
fn several_programs_are_named_and_each_name_leads_back() {
    let scratch = Scratch::new();
    let file = bundle(&scratch);
    assert_eq!(
        listed(&file),
        ["#bug/src/k.cl", "#bug/two.txt#1", "#bug/two.txt#2"]
    );
    refused(
        &format!("compile {file}"),
        "bug.zip#bug/two.txt#2  LLVM IR; k",
    );
    refused(&format!("show {file}#k.cll"), "the nearest is 'k.cl'");
    refused(&format!("show {file}#4"), "holds no program '4'");
    for choice in ["bug/src/k.cl", "k.cl", "1"] {
        assert!(
            phiscope(&format!("show {file}#{choice}"))
                .expect(0)
                .out
                .contains("i32 77")
        );
    }
    phiscope(&format!("diff {file}#2 {file}#bug/two.txt#2")).expect(0);
    phiscope(&format!("run {file}#k.cl --on reference")).expect(0);
    let rows = phiscope(&format!("triage {file} --json")).expect(0).rows();
    assert!(rows.len() == 3 && rows.iter().all(|row| row["outcome"] == "ok"));
    assert!(
        phiscope(&format!("extract {file}#k.cl"))
            .expect(0)
            .out
            .ends_with(KERNEL)
    );
    refused(&format!("compile {file}#k.cl -o {file}"), "is the input");
}

#[test]
fn a_launch_in_an_archive_finds_its_program() {
    let (scratch, read) = (Scratch::new(), |name| std::fs::read(name).unwrap());
    let sim = b"k.cl\nsaxpy\n1 1 1\n1 1 1\n<size=4 float dump> 1\n<size=4 float> 2\n<size=4 float> 3\n<size=4 uint> 1\n";
    let file = scratch.file(
        "bug.zip",
        zip(&[("k.cl", &read("samples/saxpy.cl")), ("k.sim", sim)]),
    );
    for args in [
        format!("{file}#k.sim"),
        format!("{file} --launch {file}#k.sim"),
    ] {
        let ran = phiscope(&format!("run {args} --on reference --dump")).expect(0);
        assert!(ran.out.contains('7'), "{}", ran.out);
    }
}

#[test]
fn the_workbench_offers_the_list() {
    let scratch = Scratch::new();
    let mut bench = Bench::open_all(&[&bundle(&scratch)], "");
    bench
        .shows("Files and variants")
        .shows("two.txt#2  LLVM IR")
        .shows("kernel void k(global int *p)");
    bench
        .press("down enter")
        .lacks("Files and variants")
        .shows("φ two.txt#1")
        .shows("define amdgpu_kernel");
    bench
        .press("v")
        .shows("k.cl  OpenCL C")
        .press("esc M")
        .shows("two.txt#2");
}

#[test]
fn a_report_is_compiled_as_its_command_says_and_its_finding_can_be_checked() {
    let scratch = Scratch::new();
    let ir = std::fs::read_to_string("tests/cases/flat-load-no-mcpu/input.ll").unwrap();
    let report = |cpu: &str| {
        scratch.file(
            "issue.md",
            format!("Run `llc -mtriple=amdgcn-- -mcpu={cpu} -O1 k.ll` on\n```\n{ir}```\n"),
        )
    };
    let row = &phiscope(&format!("triage {} --json", report("gfx900")))
        .expect(0)
        .rows()[0];
    assert_eq!(
        (&row["cpu"], &row["level"]),
        (&"gfx900".into(), &"O1".into())
    );
    let told = phiscope(&format!("triage {}", report("tahiti")))
        .expect(1)
        .out;
    let command = told
        .lines()
        .find(|line| line.contains("phiscope extract"))
        .unwrap();
    let stock = finish(Command::new("sh").args([
        "-c",
        &command.replace("phiscope extract", &format!("{BINARY} extract")),
    ]));
    assert!(stock.err.contains("Cannot select"), "{}", stock.err);
    phiscope(&format!(
        "reduce {} -o {}",
        report("tahiti"),
        scratch.path("small.ll")
    ))
    .expect(0);
}

#[test]
fn an_archive_writes_only_in_its_folder_and_leaves_nothing() {
    let (scratch, ir) = (Scratch::new(), std::fs::read(LOOP).unwrap());
    let (temporary, outside) = (scratch.path("tmp"), scratch.path("outside.ll"));
    std::fs::create_dir(&temporary).unwrap();
    let mut linked = tar::Builder::new(Vec::new());
    let mut link = tar::Header::new_gnu();
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_size(0);
    linked
        .append_link(&mut link, "link", scratch.path(""))
        .unwrap();
    let files: [(&str, &[u8]); 3] = [
        ("../../../outside.ll", &ir),
        (&outside, &ir),
        ("link/outside.ll", &ir),
    ];
    for archive in [[&linked.get_ref()[..], &tar(&files)].concat(), zip(&files)] {
        let file = scratch.file("archive", archive);
        let ran = finish(
            Command::new(BINARY)
                .args(["list", &file])
                .env("TMPDIR", &temporary),
        );
        assert_eq!(ran.expect(0).out.lines().count(), 3);
        assert!(!std::path::Path::new(&outside).exists());
        assert_eq!(std::fs::read_dir(&temporary).unwrap().count(), 0);
    }
}

#[test]
fn what_cannot_be_read_gets_its_name_and_the_cause() {
    let (scratch, ir) = (Scratch::new(), std::fs::read(LOOP).unwrap());
    let cut = |bytes: Vec<u8>| bytes[..bytes.len() / 3].to_vec();
    let mut huge = tar::Header::new_gnu();
    huge.set_path("k.ll").unwrap();
    huge.set_size(2 << 30);
    huge.set_cksum();
    let many = Vec::from_iter((0..20_001).map(|number| number.to_string()));
    for (bytes, cause) in [
        (cut(gzip(&ir)), "is a gzip file that is cut off"),
        (cut(zlib(&ir)), "is a zlib file that is cut off"),
        (cut(zip(&[("k.ll", &ir)])), "is a zip file that is cut off"),
        (cut(tar(&[("k.ll", &ir)])), "is a tar file that is cut off"),
        (gzip(b"\n"), "is empty"),
        (gzip(huge.as_bytes()), "unpacks to more than 1024 MiB"),
        (
            tar(&Vec::from_iter(many.iter().map(|name| (&**name, &b""[..])))),
            "unpacks to more than 20000 files",
        ),
        (
            (0..8).fold(ir.clone(), |bytes, _| gzip(&bytes)),
            "is packed more than 6 times over",
        ),
        (b"\xfd7zXZ\0\0".into(), "is packed with xz"),
        (b"\x89PNG\r\n\x1a\n\0\0".into(), "is neither text nor"),
        ([&ir[..], b"\0"].concat(), "is text with a NUL byte in line"),
        (
            b"It crashes. Please help.\n".into(),
            "is text in which phiscope finds no",
        ),
    ] {
        refused(
            &format!("show {}", scratch.file("sent", bytes)),
            &format!("sent {cause}"),
        );
    }
    refused(
        &format!("show {}", scratch.file("sent", zip(&[("a.txt", b"hello")]))),
        "there is no kernel source",
    );
}
