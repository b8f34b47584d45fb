//! The CPU reference and the emulator against Oclgrind, all with their checks on, as whole commands
//! on the same `.sim` files: `cargo bench --bench run`. It needs `oclgrind-kernel`.
//!
//! The emulator's time includes the compile, and the run of the reference that it is judged by.

use std::process::{Command, Stdio};
use std::time::Instant;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/run");

/// Seconds of wall time.
fn time(program: &str, args: &[&str]) -> f64 {
    let started = Instant::now();
    let status = Command::new(program)
        .args(args)
        .current_dir(FOLDER)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    assert!(
        status.as_ref().is_ok_and(|status| status.success()),
        "{program} {args:?}: {status:?}"
    );
    started.elapsed().as_secs_f64()
}

fn main() {
    println!("| kernel | oclgrind-kernel | reference | times as fast | emulator | times as fast |");
    println!("| --- | --- | --- | --- | --- | --- |");
    let ratios = ["stream", "tiles", "collatz"].map(|name| {
        let file = format!("{name}.sim");
        let theirs = time(
            "oclgrind-kernel",
            &["--data-races", "--uninitialized", &file],
        );
        let ours = ["reference", "emulator"].map(|on| {
            let mut times =
                [(); 3].map(|()| time(env!("CARGO_BIN_EXE_phiscope"), &["run", &file, "--on", on]));
            times.sort_by(f64::total_cmp);
            times[1]
        });
        let cells = ours.map(|own| format!("{own:.2} s | {:.0}", theirs / own));
        println!("| {name} | {theirs:.1} s | {} |", cells.join(" | "));
        ours.map(|own| theirs / own)
    });
    let mean = |place: usize| ratios.iter().map(|own| own[place]).product::<f64>().cbrt();
    println!("| geometric mean | | | {:.0} | | {:.0} |", mean(0), mean(1));
}
