//! Finding LLVMs.

use crate::harness::*;

#[test]
fn every_version_is_found_with_its_parts() {
    let rows = phiscope("toolchains --json").expect(0).rows();
    assert!(rows.is_sorted_by_key(|row| std::cmp::Reverse(row["llvm"].as_u64())));
    for version in versions() {
        let row = rows.iter().find(|row| row["llvm"] == version).unwrap();
        assert!(row["programs"].is_string());
        assert_eq!(
            ["library", "clang", "libclc"].map(|part| row[part].is_string()),
            [version >= 14; 3],
            "{row}"
        );
    }
}

#[test]
fn a_prefix_or_a_library_names_a_toolchain() {
    let rows = phiscope("toolchains --json").expect(0).rows();
    let row = rows
        .iter()
        .find(|row| row["llvm"] == modern_versions()[0])
        .unwrap();
    let compile = |llvm: &serde_json::Value| {
        phiscope(&format!("compile samples/saxpy.cl --llvm {llvm}"))
            .expect(0)
            .out
    };
    for name in ["home", "library", "programs"] {
        assert_eq!(compile(&row[name]), compile(&row["llvm"]));
    }
}

#[test]
fn rusts_own_llvm_compiles_ir() {
    let sysroot = run("rustc", "--print sysroot").expect(0).out;
    let out = phiscope(&format!(
        "compile {LOOP} --cpu gfx900 --passes default<O2> --llvm {sysroot}"
    ))
    .expect(0)
    .out;
    assert!(out.contains("s_endpgm"));
}
