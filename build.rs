//! Exports the binary's `write`, so that a loaded LLVM's log lines become calls into phiscope
//! (see `src/llvm/stderr.rs`).

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-bins=-Wl,--undefined=write,--export-dynamic-symbol=write");
}
