//! The CPU reference against Oclgrind, both with their checks on, as whole commands on the same
//! `.sim` files: `cargo bench --bench run`. It needs `oclgrind-kernel`.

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
    println!(
        "| kernel | oclgrind-kernel | phiscope run | times as fast |\n| --- | --- | --- | --- |"
    );
    let ratios = ["stream", "tiles", "collatz"].map(|name| {
        let file = format!("{name}.sim");
        let theirs = time(
            "oclgrind-kernel",
            &["--data-races", "--uninitialized", &file],
        );
        let mut ours = [(); 3].map(|()| {
            time(
                env!("CARGO_BIN_EXE_phiscope"),
                &["run", &file, "--on", "reference"],
            )
        });
        ours.sort_by(f64::total_cmp);
        println!(
            "| {name} | {theirs:.1} s | {:.2} s | {:.0} |",
            ours[1],
            theirs / ours[1]
        );
        theirs / ours[1]
    });
    println!(
        "| geometric mean | | | {:.0} |",
        ratios.iter().product::<f64>().cbrt()
    );
}
