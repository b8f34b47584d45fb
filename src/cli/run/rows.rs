//! One launch on one executor, as text or as JSON.

use std::fmt::Write as _;
use std::path::Path;

use serde_json::json;

use crate::run::{Report, Row};

pub fn json(file: &Path, llvm: Option<u32>, cpu: &str, row: &Row) -> String {
    let (judgement, fault) = (&row.judgement, row.judgement.fault.as_ref());
    let mismatches = judgement.mismatches.iter().take(8).map(|mismatch| {
        let show = |bits| mismatch.scalar.show(bits);
        json!({ "argument": mismatch.argument, "element": mismatch.index, "got": mismatch.got.map(show), "expected": show(mismatch.wanted), "ulp": mismatch.ulps().map(|ulps| ulps as u64) })
    });
    let object = json!({
        "file": file.display().to_string(),
        "test": row.test,
        "on": row.on,
        "verdict": judgement.verdict,
        "detail": row.detail(),
        "llvm": llvm,
        "cpu": cpu,
        "built_by": row.built_by,
        "kind": fault.map(|fault| fault.kind),
        "work_item": fault.map(|fault| &fault.work_item),
        "location": fault.and_then(|fault| fault.place.line.as_ref()).map(|(file, line)| json!({ "file": file, "line": line })),
        "mismatches": mismatches.collect::<Vec<_>>(),
    });
    format!("{object}\n")
}

pub fn text(report: &Report, row: &Row, dump: bool) -> String {
    let judgement = &row.judgement;
    let mut text = format!(
        "{:<11} {:<10} {}\n",
        judgement.verdict.to_string(),
        row.on,
        row.test
    );
    let more = judgement
        .mismatches
        .iter()
        .skip(1)
        .take(3)
        .map(ToString::to_string);
    for line in Some(row.detail())
        .filter(|detail| !detail.is_empty())
        .into_iter()
        .chain(more)
    {
        let _ = writeln!(text, "{:11} {line}", "");
    }
    if let Some((baseline, outputs)) = row
        .baseline
        .map(|place| &report.baselines[place])
        .zip(judgement.outputs.as_ref())
    {
        let judged = |place: usize| baseline.launch.outputs().any(|(own, _)| own == place);
        for (place, buffer) in baseline
            .launch
            .buffers()
            .filter(|&(place, buffer)| buffer.dump || dump && judged(place))
        {
            for index in buffer.element.places(buffer.size) {
                let value = outputs[&place]
                    .get(buffer.element.scalar, index)
                    .map_or("undefined".into(), |bits| buffer.element.scalar.show(bits));
                let _ = writeln!(text, "  arg {place}[{index}] = {value}");
            }
        }
    }
    text
}
