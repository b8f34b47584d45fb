//! Each language parses into the outline that a reader would draw from it.

use proptest::prelude::*;

use super::*;

/// One line for each block: function, name, opcodes and edges.
fn outline(listing: &Listing) -> String {
    let block = |id: BlockId| {
        let block = &listing[id];
        let opcodes: Vec<_> = block
            .instructions
            .iter()
            .map(|i| listing.opcode(i))
            .collect();
        let edge = |e: &Edge| {
            format!(
                " {:?}{}>{}",
                e.kind,
                listing.str(e.case),
                listing.name(e.target)
            )
        };
        let edges: String = listing.edges(id).iter().map(edge).collect();
        let function = listing.str(listing[block.function].name);
        format!(
            "{function}/{}: {}{edges}\n",
            listing.str(block.name),
            opcodes.join(",")
        )
    };
    (0..listing.blocks.len() as u32)
        .map(BlockId)
        .map(block)
        .collect()
}

fn check(text: &str, language: Language, expected: &str) -> Listing {
    let listing = Listing::parse(text);
    assert_eq!(listing.language, language);
    assert_eq!(outline(&listing), expected);
    assert_eq!(
        outline(&Listing::parse(format!(
            "\u{feff}{}",
            text.replace('\n', "\r\n")
        ))),
        expected
    );
    listing
}

fn incoming(listing: &Listing) -> Vec<(&str, &str)> {
    let phi = (0..).map(InstId).find(|&id| listing.is_phi(id)).unwrap();
    listing
        .incoming(phi)
        .iter()
        .map(|i| (listing.str(i.text), listing.name(i.block)))
        .collect()
}

const IR: &str = r#"%0 = type { i32, %T }
@g = global i32 0
define amdgpu_kernel void @"k\C3\A9"(%0* byval(%0), i32 %n) #0 {
  %2 = getelementptr inbounds %0, %0* %0, i32 %n ; comment
    #dbg_value(i32 %n, !1, !DIExpression(), !1)
  switch i32 %n, label %"a b" [
    i32 -1, label %3
  ]
; <label>:3:
  invoke void @f()
          to label %"a b" unwind label %gone
"a b":
  %p = phi [1 x i32] [ [i32 1], %1 ], [ %p, %"a b" ], [ undef, %3 ]
  tail call void @llvm.dbg.value(metadata i32 %n, metadata !1)
  br i1 true, label %"a b", label %3, !loop !1
}
define void @f() { ret void }
attributes #0 = { nounwind }
!1 = !{}
"#;

#[test]
fn ir() {
    let expected = "ké/1: getelementptr,switch Default>a b Case-1>3\nké/3: invoke Jump>a b Unwind>gone\n\
                    ké/a b: phi,br True>a b False>3\nf/0: ret\n";
    let listing = check(IR, Language::Ir, expected);
    assert!(listing.functions[0].is_kernel && !listing.functions[1].is_kernel);
    assert_eq!(listing.functions[0].lines, 2..16);
    assert_eq!(listing.debug_records.len(), 2);
    assert_eq!(listing.edges(BlockId(1))[1].to, None);
    assert_eq!(
        incoming(&listing),
        [("[i32 1]", "1"), ("%p", "a b"), ("undef", "3")]
    );
    let named: Vec<_> = listing
        .tokens(3)
        .iter()
        .filter(|t| t.symbol.is_some())
        .map(|t| t.class)
        .collect();
    assert_eq!(
        named,
        [
            Class::Value,
            Class::Type,
            Class::Type,
            Class::Value,
            Class::Value
        ]
    );
    let definition = |line: usize, text: &str| {
        let mention = listing
            .mention_at(line, listing.line(line).rfind(text).unwrap())
            .unwrap();
        (
            listing.definition(mention.symbol).unwrap().0,
            listing.uses(mention.symbol).count(),
        )
    };
    assert_eq!(definition(3, "%n"), (2, 2));
    assert_eq!(definition(3, "%0"), (2, 1));
    assert_eq!(definition(9, "@f"), (16, 1));
    assert_eq!(definition(2, "#0"), (17, 1));
    assert_eq!(definition(14, "!1"), (18, 1));
}

#[test]
fn loop_fragment() {
    let text = "; Preheader:\npre:\n  br label %l\n\n; Loop:\nl: ; preds = %l\n  br i1 %c, label %l, label %x\n";
    let listing = check(
        text,
        Language::Ir,
        "/pre: br Jump>l\n/l: br True>l False>x\n",
    );
    assert!(listing.functions[0].is_fragment);
}

const MIR: &str = "# Machine code for function k: IsSSA
0B\tbb.0.entry:
\t  successors: %bb.1(0x80000000); %bb.1(100.00%)
16B\t  %0:sreg_32 = nsw S_MOV_B32 0, implicit-def dead $scc
bb.1.for.body (align 4):
; predecessors: %bb.0, %bb.1
  successors: %bb.2(0x1), %bb.1(0x1)
  %1:sreg_32 = PHI %0.sub0:sreg_32, %bb.0, undef %1:sreg_32, %bb.1
  BUNDLE implicit-def $sgpr0 {
    $sgpr0 = S_GETPC_B64
  }
  S_CBRANCH_SCC1 %bb.1, implicit $scc
bb.2:
  S_ENDPGM
# End machine code for function k.
";

#[test]
fn printed_mir() {
    let expected = "k/bb.0: S_MOV_B32 Fallthrough>bb.1\n\
                    k/bb.1: PHI,BUNDLE,S_GETPC_B64,S_CBRANCH_SCC1 False>bb.2 True>bb.1\nk/bb.2: S_ENDPGM\n";
    let listing = check(MIR, Language::Mir, expected);
    assert_eq!(listing.str(listing.blocks[1].origin), "for.body");
    assert_eq!(
        incoming(&listing),
        [("%0.sub0:sreg_32", "bb.0"), ("undef %1:sreg_32", "bb.1")]
    );
}

#[test]
fn mir_of_llvm_5() {
    let text = "# Machine code for function k: IsSSA\nBB#0: derived from LLVM BB %entry\n    Live Ins: %SGPR0\n\
                \t%vreg1<def> = PHI %vreg9, <BB#0>, %vreg2, <BB#3>; SReg_32:%vreg1\n\tS_BRANCH <BB#0>\n\
                \x20   Successors according to CFG: BB#0(?%)\n";
    let listing = check(text, Language::Mir, "k/BB#0: PHI,S_BRANCH Jump>BB#0\n");
    assert_eq!(incoming(&listing), [("%vreg9", "BB#0"), ("%vreg2", "BB#3")]);
}

#[test]
fn mir_file_without_successors() {
    let text = "--- |\n  define void @k() {\n    ret void\n  }\n...\n---\nname: k\nregisters:\n  - { id: 0 }\n\
                body: |\n  bb.0:\n    BNE %4, %1, %bb.2\n  bb.1:\n    PseudoRET\n  bb.2:\n    PseudoBR %bb.1\n...\n";
    let expected =
        "k/bb.0: BNE True>bb.2 False>bb.1\nk/bb.1: PseudoRET\nk/bb.2: PseudoBR Jump>bb.1\n";
    check(text, Language::Mir, expected);
}

const GCN: &str = "\t.type k,@function\nk: ; @k\n\t.amd_kernel_code_t\n\t\tx = 1\n\t.end_amd_kernel_code_t
; %bb.0: ; %entry\n\tv_add_i32_e32 v5, vcc, 4, v0\n.LBB0_1: ; %l\n.Ltmp0:\n\ts_cbranch_scc1 .LBB0_1
\ts_add_u32 s4, s4, (.LBB0_3-.Lpost_getpc0)&15\n\ts_setpc_b64 s[4:5]\n.LBB0_3:\n\ts_endpgm\n.Lfunc_end0:
; Kernel info:\n; NumVgprs: 3\ng:\n\t.long 0\n";

#[test]
fn gcn() {
    let expected = "k/bb.0: v_add_i32_e32 Fallthrough>.LBB0_1\nk/.LBB0_1: s_cbranch_scc1 True>.LBB0_1 False>line.11\n\
                    k/line.11: s_add_u32,s_setpc_b64 Jump>.LBB0_3\nk/.LBB0_3: s_endpgm\n";
    let listing = check(GCN, Language::Assembly(Isa::Gcn), expected);
    assert!(listing.functions[0].is_kernel);
    assert_eq!(listing.functions[0].lines, 1..17);
    let roles: Vec<_> = listing
        .mentions(&listing.instructions[0])
        .iter()
        .map(|m| m.role)
        .collect();
    assert_eq!(roles, [Role::Definition, Role::Definition, Role::Use]);
}

#[test]
fn other_assembly() {
    let ptx = ".version 3.2\n.visible .entry k(\n\t.param .b64 p\n)\n{\n\t.reg .pred %p<3>;\n// %bb.0:\n\
               \tcall.uni\n\tf,\n\t(\n\t);\n$L__BB0_1:\n\t@!%p2 bra $L__BB0_1;\n\tbra.uni $L__BB0_2;\n$L__BB0_2:\n\tret;\n}\n";
    let expected = "k/bb.0: call.uni Fallthrough>$L__BB0_1\n\
                    k/$L__BB0_1: bra,bra.uni True>$L__BB0_1 False>$L__BB0_2\nk/$L__BB0_2: ret\n";
    assert!(check(ptx, Language::Assembly(Isa::Ptx), expected).functions[0].is_kernel);
    let riscv = "k: # @k\n# %bb.0:\n\tlui a1, %hi(.LJTI0_0)\n\tjr a1\n.LBB0_1:\n\tli a0, 1\n.LBB0_2:\n\tret\n\
                 .Lfunc_end0:\n.LJTI0_0:\n\t.word .LBB0_1\n\t.word .LBB0_2\n";
    let expected = "k/bb.0: lui,jr Case>.LBB0_1 Case>.LBB0_2\nk/.LBB0_1: li Fallthrough>.LBB0_2\nk/.LBB0_2: ret\n";
    check(riscv, Language::Assembly(Isa::RiscV), expected);
    let r600 = "k:\n; %bb.0:\n\tALU 1, @16\n\tCF_END\n\tALU clause starting at 16:\n\t  MOV * T1.X, KC0[2].Y,\n";
    check(
        r600,
        Language::Assembly(Isa::R600),
        "k/bb.0: ALU,CF_END,MOV\n",
    );
    check("int main() {\n  return 0;\n}\n", Language::Unknown, "");
}

#[test]
fn r600_branches_by_address() {
    let function = "; %bb.0:\n\tLOOP_START_DX10 @9\n\tPUSH @2 POP:1\n.Ltmp0:\n\tALU 0, @10\n\tJUMP @5 POP:0\n\
                    \tLOOP_BREAK @8\n\tELSE @8 POP:1\n\tTEX 0 @12\n\tPOP @8 POP:1\n\tEND_LOOP @1\n\tCF_END\n\
                    \tALU clause starting at 10:\n\t  MOV * T1.X, KC0[2].Y,\n.Lfunc_end0:\n";
    let blocks = "k/bb.0: LOOP_START_DX10 True>cf.9 False>cf.1\n\
                  k/cf.1: PUSH,ALU,JUMP True>cf.5 False>cf.4\n\
                  k/cf.4: LOOP_BREAK True>cf.8 False>cf.5\n\
                  k/cf.5: ELSE True>cf.8 False>cf.6\n\
                  k/cf.6: TEX,POP Fallthrough>cf.8\n\
                  k/cf.8: END_LOOP True>cf.1 False>cf.9\n\
                  k/cf.9: CF_END,MOV\n";
    // Addresses start again in each function.
    check(
        &format!("k:\n{function}two:\ntwo$local:\n{function}"),
        Language::Assembly(Isa::R600),
        &(blocks.to_owned() + &blocks.replace("k/", "two/")),
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn damaged_text_still_parses(sample in 0..3usize, cuts in prop::collection::vec((0..900usize, 0..30usize, "[\n\"%@,:=(){}\\[\\] é]{0,2}"), 0..8)) {
        let mut text = [IR, MIR, GCN][sample].to_owned();
        for (at, length, insert) in cuts {
            let at = at % (text.len() + 1);
            let end = (at + length).min(text.len());
            if text.is_char_boundary(at) && text.is_char_boundary(end) {
                text.replace_range(at..end, &insert);
            }
        }
        for language in [Language::Ir, Language::Mir, Language::Assembly(Isa::Gcn), Language::Assembly(Isa::Ptx)] {
            let listing = Listing::parse_as(text.as_str(), language);
            outline(&listing);
            prop_assert!(listing.mentions.is_sorted_by_key(|mention| mention.span.start));
            for line in 0..listing.line_count() {
                let tokens: String = listing.tokens(line).iter().map(|token| listing.str(token.span)).collect();
                prop_assert_eq!(tokens.replace([' ', '\t'], ""), listing.line(line).replace([' ', '\t'], ""));
            }
            for id in (0..listing.instructions.len() as u32).map(InstId) {
                listing.incoming(id);
            }
        }
    }
}
