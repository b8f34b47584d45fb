//! The source keeps to the layers that `docs/architecture.md` draws.

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn imports_point_down() {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let rows = page.split("```").nth(1).unwrap().lines();
    let order: Vec<&str> = rows
        .flat_map(|row| row.split("  ").next().unwrap().split_whitespace())
        .map(|name| name.trim_end_matches('/'))
        .collect();
    let rank = |name: &str| {
        let found = order.iter().position(|own| *own == name);
        found.unwrap_or_else(|| panic!("the table lacks {name}"))
    };
    let import = Regex::new(r"crate::(\w+)").unwrap();
    let mut seen = 0;
    for file in glob::glob(&format!("{ROOT}/src/**/*.rs"))
        .unwrap()
        .flatten()
    {
        let inner = file
            .strip_prefix(format!("{ROOT}/src"))
            .unwrap()
            .with_extension("");
        let module = inner.iter().next().unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(&file).unwrap();
        for found in import.captures_iter(text.split("#[cfg(test)]").next().unwrap()) {
            assert!(
                rank(&found[1]) >= rank(module),
                "{} imports {}",
                file.display(),
                &found[1]
            );
            seen += 1;
        }
    }
    assert!(seen > 100);
}
