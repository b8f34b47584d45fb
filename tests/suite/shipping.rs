//! What comes with the binary: help, man pages, completions, the config file and the package.

use std::process::Command;

use crate::harness::{BINARY, LOOP, Ran, Scratch, finish, modern_versions, phiscope, run, tool};

fn commands() -> Vec<String> {
    let help = phiscope("--help").expect(0).out;
    let listed = help.split("Commands:\n").nth(1).unwrap().lines();
    let rows = listed.take_while(|line| !line.is_empty());
    let names = rows.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names
        .filter(|name| !["", "help"].contains(name))
        .map(str::to_owned)
        .collect()
}

fn with_config(text: &str, args: &str) -> Ran {
    let scratch = Scratch::new();
    let mut command = Command::new(BINARY);
    command.env("PHISCOPE_CONFIG", scratch.file("config.toml", text));
    finish(command.args(shlex::split(args).unwrap()))
}

#[test]
fn every_command_has_examples_a_page_and_completions() {
    let scratch = Scratch::new();
    phiscope(&format!("man -o {}", scratch.path("man1"))).expect(0);
    let script = scratch.file("bash", phiscope("completions bash").expect(0).out);
    let complete = |words: &str, last: usize| {
        let call = format!(
            ". {script}; COMP_WORDS=({words}); COMP_CWORD={last}; \
             _phiscope phiscope ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[*]}}"
        );
        finish(Command::new("bash").args(["-c", &call]))
            .expect(0)
            .out
    };
    assert_eq!(complete("phiscope tri", 1), "triage\n");
    assert_eq!(complete("phiscope reduce --pipe", 2), "--pipeline\n");
    assert!(phiscope("man").expect(0).out.contains(".SH EXAMPLES"));
    assert!(commands().len() > 12);
    for command in commands() {
        let help = phiscope(&format!("{command} --help")).expect(0).out;
        assert!(help.contains("Examples:\n"), "{help}");
        let page = std::fs::read_to_string(scratch.path(&format!("man1/phiscope-{command}.1")));
        assert!(page.unwrap().contains(".SH EXAMPLES"), "{command}");
    }
}

#[test]
fn the_config_file_names_toolchains_and_gives_defaults() {
    let version = modern_versions()[0];
    let llc = tool("llc", version);
    let prefix = llc.ancestors().nth(2).unwrap();
    let config = format!(
        "toolchains.mine = {prefix:?}\n[defaults]\nllvm = 'mine'\ncpu = ['oland', 'tahiti']\nO = 1\njobs = 1"
    );
    let rows = with_config(&config, &format!("triage {LOOP} --json"))
        .expect(0)
        .rows();
    let told = |row: &serde_json::Value| format!("{} {} {}", row["llvm"], row["cpu"], row["level"]);
    let mut all: Vec<_> = rows.iter().map(told).collect();
    all.sort();
    assert_eq!(
        all,
        ["oland", "tahiti"].map(|cpu| format!("{version} {cpu:?} \"O1\""))
    );
    let rows = with_config(&config, &format!("triage {LOOP} --json --cpu gfx900")).rows();
    assert_eq!((rows.len(), &rows[0]["cpu"]), (1, &"gfx900".into()));
    with_config(&phiscope("config").expect(0).out, "toolchains").expect(0);
}

#[test]
fn a_mistake_in_the_config_file_is_named() {
    for (text, words) in [
        ("[defaults]\ncpus = 'oland'", "'cpu'"),
        ("[defaults]\ntimeout = 'soon'", "number of seconds"),
        ("[default]", "unknown field"),
        ("theme = 'pink'", "dark, light"),
        ("keys.next-stop = ['x']", "next-step"),
    ] {
        let err = with_config(text, LOOP).expect(2).err;
        assert!(err.contains("config.toml") && err.contains(words), "{err}");
    }
}

#[test]
fn the_debian_package_declares_what_it_needs() {
    let scratch = Scratch::new();
    let made = run("scripts/deb.sh", &format!("{} {BINARY}", scratch.path(""))).expect(0);
    let package = made.out.trim();
    let depends = run("dpkg-deb", &format!("--field {package} Depends")).out;
    assert!(
        depends.contains("libc6 (>= ") && depends.contains("libllvm14"),
        "{depends}"
    );
    run(
        "dpkg-deb",
        &format!("-x {package} {}", scratch.path("root")),
    )
    .expect(0);
    for file in [
        "man/man1/phiscope.1.gz",
        "bash-completion/completions/phiscope",
        "doc/phiscope/copyright",
    ] {
        assert!(
            std::fs::exists(scratch.path("root/usr/share/") + file).unwrap(),
            "{file}"
        );
    }
    let mut installed = Command::new(scratch.path("root/usr/bin/phiscope"));
    let sample = "usr/share/doc/phiscope/examples/saxpy.cl";
    let ran = finish(
        installed
            .current_dir(scratch.path("root"))
            .args(["compile", sample]),
    );
    assert!(ran.expect(0).out.contains("s_endpgm"));
}
