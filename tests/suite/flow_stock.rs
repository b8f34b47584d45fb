//! Edges, dominators, loops, damage and occupancy against what LLVM's own tools say.

use std::collections::{BTreeMap, BTreeSet};

use phiscope::analysis::occupancy::{Limit, Simd};
use phiscope::analysis::{damage, flow::Flow, resources};
use phiscope::listing::Listing;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::harness::{Scratch, newest, phiscope, run, tool, versions};

/// A function in which every block is reachable and can return. Block `n` is called `bN`.
fn random_function(random: &mut TestRng, name: usize, irreducible: bool) -> String {
    let count = random.random_range(2..25);
    let mut text = format!("define void @f{name}(i1 %c, i32 %n) {{\n");
    // Forward edges jump over no header, unless the graph is to be irreducible.
    let headers: Vec<usize> = (1..count).filter(|_| random.random_bool(0.3)).collect();
    for block in 0..count {
        let mut target = || {
            let (earlier, later) =
                headers.split_at(headers.partition_point(|&header| header <= block));
            match random.random_bool(0.4) {
                _ if irreducible => random.random_range(1..=count),
                true if !earlier.is_empty() => earlier[random.random_range(0..earlier.len())],
                _ => random.random_range(block + 1..=later.first().copied().unwrap_or(count)),
            }
        };
        let (a, b, next) = (target(), target(), block + 1);
        text += &match random.random_range(0..4) {
            0 => format!("b{block}:\n  br label %b{next}\n"),
            1 => format!(
                "b{block}:\n  switch i32 %n, label %b{a} [\n i32 0, label %b{next}\n i32 1, label %b{b}\n ]\n"
            ),
            2 => format!("b{block}:\n  br i1 %c, label %b{next}, label %b{a}\n"),
            _ => format!("b{block}:\n  br i1 %c, label %b{a}, label %b{next}\n"),
        };
    }
    text + &format!("b{count}:\n  ret void\n}}\n")
}

fn numbers(text: &str) -> Vec<usize> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .filter_map(|word| word.strip_prefix('b')?.parse().ok())
        .collect()
}

/// The flow of 150 random functions, each with what a printer pass says of it.
fn printed(pass: &str, irreducible: bool) -> Vec<(Flow, String)> {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let module: String = (0..150)
        .map(|name| random_function(&mut random, name, irreducible))
        .collect();
    let scratch = Scratch::new();
    let args = format!(
        "-disable-output -passes=function(print,{pass}) {}",
        scratch.file("random.ll", &module)
    );
    let report = run(tool("opt", newest()), &args).expect(0).err;
    let listing = Listing::parse(module);
    let reports: Vec<_> = report.split("define void").skip(1).collect();
    assert_eq!(reports.len(), 150);
    listing
        .function_ids()
        .zip(reports)
        .map(|(id, report)| (Flow::of(&listing, id), report.to_owned()))
        .collect()
}

/// From each block to its parent in a printed tree.
fn parents(report: &str) -> BTreeMap<usize, Option<usize>> {
    let (mut path, mut parents) = (vec![None], BTreeMap::new());
    for (level, node) in report
        .lines()
        .filter_map(|line| line.trim().strip_prefix('[')?.split_once(']'))
    {
        path.truncate(level.parse().unwrap());
        let block = numbers(node).first().copied();
        parents.extend(block.map(|block| (block, path[path.len() - 1])));
        path.push(block);
    }
    parents
}

#[test]
fn edges_and_dominators_are_llvms() {
    for (flow, report) in printed("print<domtree>", true) {
        let blocks = 0..flow.blocks.len();
        assert_eq!(
            parents(&report),
            blocks
                .map(|block| (block, flow.dominators.immediate(block)))
                .collect(),
            "{report}"
        );
        for line in report.lines().filter(|line| line.contains("; preds")) {
            let mut listed = numbers(line);
            let block = listed.remove(0);
            listed.sort_unstable();
            assert_eq!(listed, flow.graph.predecessors(block), "{report}");
        }
    }
    for (flow, report) in printed("print<postdomtree>", true) {
        let blocks = 0..flow.blocks.len();
        assert_eq!(
            parents(&report),
            blocks
                .map(|block| (block, flow.post_dominators.immediate(block)))
                .collect(),
            "{report}"
        );
    }
}

#[test]
fn loops_are_llvms() {
    for (pass, irreducible, start) in [
        ("print<loops>", false, "Loop at depth "),
        ("print<cycles>", true, "depth="),
    ] {
        let mut seen = [0; 2];
        for (flow, report) in printed(pass, irreducible) {
            let (mut theirs, mut entries) = (BTreeSet::new(), BTreeSet::new());
            for line in report
                .lines()
                .filter_map(|line| line.trim().strip_prefix(start))
            {
                let depth: usize = line.split([' ', ':']).next().unwrap().parse().unwrap();
                let own = line
                    .split_once(')')
                    .map_or(Vec::new(), |(entries, _)| numbers(entries));
                theirs.insert((
                    numbers(line)[0],
                    depth,
                    own.len() > 1,
                    BTreeSet::from_iter(numbers(line)),
                ));
                entries.extend(own.iter().filter(|_| own.len() > 1));
                seen[usize::from(own.len() > 1)] += 1;
            }
            let blocks = || 0..flow.blocks.len();
            let ours = flow.loops.all.iter().enumerate().map(|(id, found)| {
                (
                    found.header,
                    found.depth,
                    found.irreducible,
                    blocks()
                        .filter(|&block| flow.loops.contains(id, block))
                        .collect(),
                )
            });
            assert_eq!(theirs, ours.collect(), "{report}");
            assert_eq!(
                entries,
                blocks()
                    .filter(|&block| flow.loops.is_irreducible_entry(block))
                    .collect::<BTreeSet<usize>>(),
                "{report}"
            );
        }
        assert!(seen[usize::from(irreducible)] > 50);
    }
}

#[test]
fn damage_is_what_the_verifier_rejects() {
    let sound = "define i32 @f(i1 %c) {\nentry:\n  br i1 %c, label %a, label %b\na:\n  %x = add i32 1, 2\n  br label %b\n\
                 b:\n  %p = phi i32 [ %x, %a ], [ 0, %entry ]\n  %y = add i32 %p, 1\n  ret i32 %y\n}\n";
    let edits = [
        ("", "", ""),
        (
            "ret i32 %y",
            "ret i32 %x",
            "%x, defined in a, does not dominate this use",
        ),
        (
            "[ 0, %entry ]",
            "[ %x, %entry ]",
            "%x, defined in a, does not dominate this use",
        ),
        (
            "i32 %p, 1",
            "i32 %y, 1",
            "%y, defined in b, does not dominate this use",
        ),
        (
            ", [ 0, %entry ]",
            "",
            "%p has no value for the predecessor entry",
        ),
        (
            "label %a, label %b",
            "label %a, label %a",
            "%p has a value for entry, which is not a predecessor",
        ),
        ("ret i32 %y", "ret i32 %z", "%z is used but never defined"),
        (
            "ret i32 %y",
            "br label %gone",
            "b branches to gone, which does not exist",
        ),
        (
            "ret i32 %y",
            "br label %entry",
            "the entry block entry has a predecessor",
        ),
        ("  ret i32 %y\n", "", "b has no terminator"),
        (
            "b:\n",
            "b:\n  fence acquire\n",
            "the PHI %p is not at the top of its block",
        ),
    ];
    let scratch = Scratch::new();
    for (old, new, expected) in edits {
        let text = sound.replacen(old, new, 1);
        let listing = Listing::parse(text.as_str());
        let found = damage::find(
            &listing,
            &Flow::of(&listing, listing.function_named("f").unwrap()),
        );
        assert_eq!(
            found
                .iter()
                .map(|damage| damage.message.as_str())
                .collect::<String>(),
            expected
        );
        let verified = run(
            tool("opt", newest()),
            &format!("-disable-output {}", scratch.file("f.ll", text)),
        );
        assert_eq!(verified.status == 0, found.is_empty(), "{expected}");
    }
}

/// Machine blocks list their successors, and the assembly printed from them must give the same graph.
#[test]
fn assembly_has_the_edges_of_its_mir() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let functions: String = (0..4)
        .map(|name| random_function(&mut random, name, false))
        .collect();
    let module = functions.replace(":\n", ":\n  call void asm sideeffect \"\", \"\"()\n");
    let scratch = Scratch::new();
    let file = scratch.file("random.ll", module);
    for version in versions() {
        for target in ["amdgcn-- -mcpu=tahiti", "nvptx64", "riscv32"]
            .into_iter()
            .take(if version < 9 { 2 } else { 3 })
        {
            let ran = run(
                tool("llc", version),
                &format!("-mtriple={target} -O0 -print-after-all {file} -o -"),
            )
            .expect(0);
            let (mir, assembly) = (Listing::parse(ran.err), Listing::parse(ran.out));
            assert_eq!(assembly.functions.len(), 4, "LLVM {version}, {target}");
            for function in assembly.function_ids() {
                let name = assembly.str(assembly[function].name);
                let last = mir
                    .function_ids()
                    .rfind(|&id| mir.str(mir[id].name) == name)
                    .unwrap();
                let edges = |listing, id| Flow::graph(listing, id).edges().collect::<BTreeSet<_>>();
                let (printed, listed) = (edges(&assembly, function), edges(&mir, last));
                // Lanes may skip a block by their mask alone, with no branch.
                let by_mask = |&(from, _): &(usize, usize)| {
                    assembly
                        .lines_text(assembly[assembly[function].blocks.at(from)].lines.clone())
                        .contains("exec")
                };
                assert!(
                    printed.is_subset(&listed) && listed.difference(&printed).all(by_mask),
                    "LLVM {version}, {target}, {name}: {printed:?} {listed:?}"
                );
            }
        }
    }
}

#[test]
fn occupancy_is_llcs() {
    let kernel = |name: &str, register: String, body: &str| {
        format!(
            "define amdgpu_kernel void @{name}() \"amdgpu-flat-work-group-size\"=\"1,256\" {{\n  call void asm sideeffect \"\", \"~{{{register}}}\"()\n{body}  ret void\n}}\n"
        )
    };
    let vgprs = (3..250)
        .step_by(7)
        .map(|n| kernel(&format!("v{n}"), format!("v{n}"), ""));
    let sgprs = (30..96)
        .step_by(5)
        .map(|n| kernel(&format!("s{n}"), format!("s{n}"), ""));
    let lds = kernel(
        "lds",
        "v0".into(),
        "  store volatile i8 0, ptr addrspace(3) @shared\n",
    ) + "@shared = addrspace(3) global [32000 x i8] undef\n";
    let scratch = Scratch::new();
    let file = scratch.file("k.ll", vgprs.chain(sgprs).chain([lds]).collect::<String>());
    for cpu in [
        "bonaire", "fiji", "gfx900", "gfx90a", "gfx1010", "gfx1030", "gfx1100", "gfx1102",
        "gfx1200",
    ] {
        let listing = Listing::parse(
            phiscope(&format!(
                "compile {file} --llvm {} --triple amdgcn-amd-amdhsa --cpu {cpu} -o -",
                newest()
            ))
            .expect(0)
            .out,
        );
        let simd = Simd::of(cpu, cpu.len() < 7 || !cpu.starts_with("gfx")).unwrap();
        let mut all = resources::of(&listing, None);
        let lds = all.pop().unwrap();
        assert_eq!(
            (lds.lds, lds.limit),
            (Some(32000), Some(Limit::Lds)),
            "{cpu}"
        );
        for uses in all {
            let waves = simd
                .waves_by_vgprs(uses.vgprs.unwrap())
                .min(simd.waves_by_sgprs(uses.sgprs.unwrap()));
            assert_eq!(Some(waves), uses.occupancy, "{cpu}: {uses:?}");
            assert!(
                matches!(
                    uses.limit,
                    Some(Limit::Hardware | Limit::Vgprs | Limit::Sgprs)
                ),
                "{cpu}: {uses:?}"
            );
        }
    }
}

#[test]
fn live_registers_are_no_more_than_llvm_allocates_and_not_far_below() {
    use crate::harness::phiscope;
    for version in crate::harness::modern_versions() {
        let shown = |step: &str| {
            let line = format!(
                "show samples/reduction.cl --llvm {version} --function reduce_sum --step {step}"
            );
            phiscope::listing::Listing::parse(phiscope(&line).expect(0).out)
        };
        let used = phiscope::analysis::resources::of(&shown("asm"), None)[0]
            .vgprs
            .unwrap();
        for step in ["before:virtregrewriter:last", "codegen"] {
            let code = shown(step);
            let peak =
                phiscope::analysis::pressure::peak(&code, code.function_ids().next().unwrap());
            let peak = u64::from(peak.unwrap());
            assert!(
                (used / 2..=used).contains(&peak),
                "LLVM {version}, {step}: {peak} of {used}"
            );
        }
    }
}
