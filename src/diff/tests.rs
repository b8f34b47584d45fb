//! Examples of what is and is not a difference.

use super::{Change, Class, Classes, Diff};
use crate::listing::Listing;

/// The rows that differ, one line for each side: a sign, the classes, and the text with its
/// highlights in guillemets.
pub fn described(a: &str, b: &str) -> Vec<String> {
    let listings = [a, b].map(Listing::parse);
    let diff = Diff::new(&listings[0], &listings[1]);
    let mut described = Vec::new();
    for row in diff.rows().filter(|row| row.differs(Classes::ALL)) {
        let classes = Vec::from_iter(row.classes.iter().map(|class| class.to_string())).join("+");
        for (side, line) in row.lines.iter().enumerate() {
            let Some(line) = line else { continue };
            let mut text = listings[side].line(*line as usize).to_owned();
            for highlight in row.highlights.iter().rev().filter(|it| it.side == side) {
                text.insert(highlight.columns.end, '»');
                text.insert(highlight.columns.start, '«');
            }
            let sign = match row.change {
                Change::Changed => ["~", "="],
                Change::MovedTo(_) | Change::MovedFrom(_) => ["<", ">"],
                _ => ["-", "+"],
            };
            described.push(format!("{} {classes}: {}", sign[side], text.trim()));
        }
    }
    described
}

#[track_caller]
fn check(a: &str, b: &str, expected: &[&str]) {
    assert_eq!(described(a, b), expected);
}

#[track_caller]
fn same(a: &str, b: &str) {
    check(a, b, &[]);
    check(b, a, &[]);
}

#[track_caller]
fn edited(text: &str, from: &str, to: &str, expected: &[&str]) {
    assert!(text.contains(from), "{from} is not in the text");
    check(text, &text.replacen(from, to, 1), expected);
}

#[track_caller]
fn classes_of_edit(text: &str, from: &str, to: &str) -> Vec<Class> {
    assert!(text.contains(from), "{from} is not in the text");
    let diff = Diff::new(
        &Listing::parse(text),
        &Listing::parse(text.replacen(from, to, 1)),
    );
    diff.rows()
        .fold(Classes::NONE, |all, row| all | row.classes)
        .iter()
        .collect()
}

pub const LOOP: &str = r#"
@table = internal constant [2 x i32] [i32 1, i32 2]
declare i32 @f(i32)
declare i32 @g(i32)
define amdgpu_kernel void @k(ptr addrspace(1) noalias %out, i32 %n, i32 %m) #0 {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %x = sub nsw i32 %i, %m
  %y = call i32 @f(i32 %x)
  switch i32 %y, label %latch [
    i32 1, label %done
    i32 2, label %loop2
  ]
loop2:
  %t = load i32, ptr @table, align 4
  store i32 %t, ptr addrspace(1) %out, align 4, !tbaa !0
  br label %latch
latch:
  %next = add i32 %i, %n
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
attributes #0 = { convergent "target-cpu"="gfx900" }
!0 = !{!1, !1, i64 0}
!1 = !{!"int"}
"#;

#[test]
fn one_changed_operand_is_one_changed_line() {
    let rows = [
        "~ code: %x = sub nsw i32 %i, «%m»",
        "= code: %x = sub nsw i32 %i, «%n»",
    ];
    edited(LOOP, "%i, %m", "%i, %n", &rows);
    let rows = [
        "~ code: i32 «2», label %loop2",
        "= code: i32 «3», label %loop2",
    ];
    edited(LOOP, "i32 2, label", "i32 3, label", &rows);
    let rows = [
        "~ code: %i = phi i32 [ 0, %entry ], [ «%next», %latch ]",
        "= code: %i = phi i32 [ «%x», %latch ], [ 0, %entry ]",
    ];
    edited(
        LOOP,
        "[ 0, %entry ], [ %next, %latch ]",
        "[ %x, %latch ], [ 0, %entry ]",
        &rows,
    );
}

#[test]
fn each_difference_has_its_class() {
    use Class::*;
    for (from, to, class) in [
        ("call i32 @f", "call i32 @g", Code),
        ("i32 1, i32 2]", "i32 1, i32 3]", Code),
        ("load i32", "load volatile i32", Code),
        ("amdgpu_kernel ", "", Code),
        ("label %loop, label %done", "label %done, label %loop", Code),
        ("ult i32 %next, %n", "ult i32 %n, %next", Code),
        ("ult i32 %next, %n", "ugt i32 %n, %next", Form),
        ("add i32 %i, %n", "add i32 %n, %i", Form),
        ("nsw ", "", Flags),
        ("align 4,", "align 2,", Flags),
        ("noalias ", "", Attributes),
        ("convergent ", "", Attributes),
        ("gfx900", "gfx906", Attributes),
        ("!\"int\"", "!\"float\"", Metadata),
        (", !tbaa !0", "", Metadata),
    ] {
        assert_eq!(classes_of_edit(LOOP, from, to), [class], "{from} -> {to}");
    }
}

#[test]
fn names_and_numbers_are_no_difference() {
    let renamed = [
        ("@k", "@kernel"),
        ("@table", "@0"),
        ("#0", "#7"),
        ("!1", "!9"),
        ("%i,", "%j,"),
        ("%i =", "%j ="),
    ];
    same(
        LOOP,
        &renamed
            .iter()
            .fold(LOOP.to_owned(), |text, (from, to)| text.replace(from, to)),
    );
    same(LOOP, &LOOP.replace(", align 4", ""));
    same(LOOP, &format!("\u{feff}{}", LOOP.replace('\n', "\r\n")));
    same(
        LOOP,
        &LOOP.replace("[\n    i32 1, label %done\n   ", "[ i32 1, label %done"),
    );
    same(
        "define i32 @f(i32, i32) {\n  ret i32 %1\n}",
        "define i32 @f(i32 %a, i32 %b) { ret i32 %b }",
    );
}

#[test]
fn exchanged_parameters_differ() {
    assert_eq!(
        classes_of_edit(LOOP, "i32 %n, i32 %m", "i32 %m, i32 %n"),
        [Class::Code]
    );
}

#[test]
fn a_dropped_parameter_changes_only_the_header() {
    let text = "define i32 @f(i8 %u, i32 %a, i32 %b) {\n  %r = sub i32 %a, %b\n  ret i32 %r\n}";
    let rows = [
        "~ code: define i32 @f(«i8 %u», i32 %a, i32 %b) {",
        "= code: define i32 @f(i32 %a, i32 %b) {",
    ];
    edited(text, "i8 %u, ", "", &rows);
}

#[test]
fn a_function_printed_alone_may_be_renumbered_but_only_consistently() {
    let text = "; Function Attrs: nounwind\ndefine void @f(ptr %p) #0 {
  store i32 1, ptr %p, !tbaa !3
  store i32 2, ptr %p, !tbaa !3
  store i32 3, ptr %p, !tbaa !3
  store i32 4, ptr %p, !tbaa !4
  ret void
}";
    same(
        text,
        &text
            .replace("#0", "#2")
            .replace("!4", "!8")
            .replace("!3", "!4"),
    );
    let rows = [
        "~ metadata: store i32 1, ptr %p, «!tbaa !3»",
        "= metadata: store i32 1, ptr %p, «!tbaa !4»",
    ];
    edited(text, "!3", "!4", &rows);
    assert_eq!(
        classes_of_edit(text, "nounwind", "nofree nounwind"),
        [Class::Attributes]
    );
}

#[test]
fn a_versions_spelling_is_no_difference() {
    let old = r#"
%struct.S = type { i32, %struct.S addrspace(1)* }
@text = constant [2 x i8] c"a\00"
declare void @llvm.lifetime.start.p5i8(i64, i8 addrspace(5)* nocapture) #0
define <2 x float> @f(%struct.S addrspace(1)* nocapture %s, <2 x float> %v, void (i8*)* %g) {
  %a = alloca [4 x i32], addrspace(5)
  %b = bitcast [4 x i32] addrspace(5)* %a to i8 addrspace(5)*
  call void @llvm.lifetime.start.p5i8(i64 16, i8 addrspace(5)* %b)
  %p = getelementptr %struct.S, %struct.S addrspace(1)* %s, i64 0, i32 0
  %x = load i32, i32 addrspace(1)* %p
  call void @llvm.dbg.value(metadata i32 %x, metadata !0, metadata !DIExpression()), !dbg !1
  call void %g(i8* getelementptr inbounds ([2 x i8], [2 x i8]* @text, i64 0, i64 0))
  %w = fmul <2 x float> %v, <float 2.0, float 2.0>
  %r = shufflevector <2 x float> %w, <2 x float> poison, <2 x i32> <i32 1, i32 undef>
  ret <2 x float> %r
}
attributes #0 = { argmemonly nounwind }
!0 = !DILocalVariable(name: "x")
!1 = !DILocation(line: 2)"#;
    let new = r#"
@text = constant [2 x i8] c"a\00"
declare void @llvm.lifetime.start.p5(ptr addrspace(5) captures(none)) #0
define <2 x float> @f(ptr addrspace(1) captures(none) %s, <2 x float> %v, ptr %g) {
  %a = alloca [4 x i32], addrspace(5)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %a)
  %x = load i32, ptr addrspace(1) %s
    #dbg_value(i32 %x, !5, !DIExpression(), !6)
  call void %g(ptr @text)
  %w = fmul <2 x float> %v, splat (float 2.000000e+00)
  %r = shufflevector <2 x float> %w, <2 x float> poison, <2 x i32> <i32 1, i32 poison>
  ret <2 x float> %r
}
attributes #0 = { nounwind memory(argmem: readwrite) }
!5 = !DILocalVariable(name: "x")
!6 = !DILocation(line: 2)"#;
    same(old, new);
    assert_eq!(
        described(old, &new.replace("2.000000e+00", "3.000000e+00")).len(),
        2
    );
    assert_eq!(
        described(
            old,
            &new.replace("ptr addrspace(1) %s", "ptr addrspace(3) %s")
        )
        .len(),
        2
    );
}

#[test]
fn the_same_address_by_other_indices_is_another_form() {
    let text = "target datalayout = \"e-i64:64-v96:128\"
%S = type { i8, i64, [3 x <3 x float>] }
define ptr @f(ptr %p) {
  %q = getelementptr %S, ptr %p, i64 1, i32 2, i64 1
  ret ptr %q
}";
    let indices = "%S, ptr %p, i64 1, i32 2, i64 1";
    assert_eq!(
        classes_of_edit(text, indices, "i8, ptr %p, i64 96"),
        [Class::Form]
    );
    assert_eq!(
        classes_of_edit(text, indices, "i8, ptr %p, i64 92"),
        [Class::Code]
    );
    assert_eq!(
        classes_of_edit(text, "i8, i64", "i8, [3 x i64]"),
        [Class::Code]
    );
}

#[test]
fn a_kernel_stub_is_no_difference_unless_it_does_more_than_call() {
    let plain =
        "define amdgpu_kernel void @k(i32 %a, i32 %b) {\n  %x = sub i32 %a, %b\n  ret void\n}\n";
    let code = plain.replace("amdgpu_kernel void @", "void @__clang_ocl_kern_imp_");
    let stub = "define amdgpu_kernel void @k(i32 %a, i32 %b) {
  %s = alloca i32
  store i32 %a, ptr %s
  %l = load i32, ptr %s
  call void @__clang_ocl_kern_imp_k(i32 %l, i32 %b)
  ret void
}\n";
    same(plain, &format!("{plain}{code}"));
    same(plain, &format!("{stub}{code}"));
    assert!(
        !described(
            plain,
            &format!("{}{code}", stub.replace("%l, i32 %b", "%b, i32 %l"))
        )
        .is_empty()
    );
    assert_eq!(
        described(plain, &format!("{stub}{}", code.replace("sub", "xor"))).len(),
        2
    );
}

#[test]
fn a_moved_instruction_leaves_its_users_alone() {
    let sunk = LOOP.replace("  %next = add i32 %i, %n\n", "");
    let hoisted = sunk.replace("  %x =", "  %next = add i32 %i, %n\n  %x =");
    check(
        LOOP,
        &hoisted,
        &[
            "> code: %next = add i32 %i, %n",
            "< code: %next = add i32 %i, %n",
        ],
    );
}

pub const MIR: &str = "# Machine code for function k: IsSSA
0B\tbb.0 (%ir-block.3):
\t  successors: %bb.1(0x80000000); %bb.1(100.00%)
16B\t  %1:sreg_32 = COPY $sgpr8
32B\t  %2:vgpr_32 = nsw V_ADD_U32_e32 killed %1:sreg_32, %1:sreg_32, implicit $exec

48B\tbb.1 (%ir-block.4):
64B\t  %2:vgpr_32 = V_LOAD %2.sub0:vgpr_32, %stack.0.x :: (load (s32) from %ir.7, addrspace 1)
80B\t  S_ENDPGM 0, implicit %2:vgpr_32

# End machine code for function k.
";

#[test]
fn mir_is_compared_the_same_way() {
    use Class::*;
    let renamed = [
        ("%2", "%9"),
        ("bb.1", "bb.5"),
        ("%ir.7", "%ir.p"),
        ("16B", "24B"),
        ("stack.0", "stack.3"),
    ];
    same(
        MIR,
        &renamed
            .iter()
            .fold(MIR.to_owned(), |text, (from, to)| text.replace(from, to)),
    );
    assert_eq!(described(MIR, &MIR.replace("sreg_32", "sgpr_32")).len(), 2);
    for (from, to, class) in [
        ("implicit %2:vgpr_32", "implicit %1:sreg_32", Code),
        ("sub0", "sub1", Code),
        ("$sgpr8", "$sgpr9", Registers),
        ("killed ", "", Flags),
        ("nsw ", "", Flags),
        ("(s32)", "(s16)", Metadata),
    ] {
        assert_eq!(classes_of_edit(MIR, from, to), [class], "{from} -> {to}");
    }
}

pub const ASSEMBLY: &str = "k:
; %bb.0:
\ts_cbranch_scc1 .LBB0_2
.LBB0_1:
\tv_mov_b32_e32 v0, 1
\ts_endpgm
.LBB0_2:
\tv_add_f32_e32 v0, v1, v2
\ts_endpgm
.LBB0_3:
\tv_mov_b32_e32 v0, 3
\ts_endpgm
\t.amdhsa_next_free_vgpr 3
.Lfunc_end0:
\t.section .rodata
table:
\t.long 7
";

#[test]
fn assembly_is_compared_the_same_way() {
    same(
        ASSEMBLY,
        &ASSEMBLY.replace("LBB0_", "LBB4_1").replace("end0", "end4"),
    );
    let rows = [
        "~ registers: v_add_f32_e32 v0, «v1», v2",
        "= registers: v_add_f32_e32 v0, «v3», v2",
    ];
    edited(ASSEMBLY, "v1", "v3", &rows);
    assert_eq!(
        classes_of_edit(ASSEMBLY, "vgpr 3", "vgpr 4"),
        [Class::Attributes]
    );
    assert_eq!(
        classes_of_edit(ASSEMBLY, ".long 7", ".long 8"),
        [Class::Code]
    );
}

#[test]
fn falling_into_another_block_is_a_difference() {
    let [first, third] = [1, 3].map(|n| format!(".LBB0_{n}:\n\tv_mov_b32_e32 v0, {n}\n"));
    let exchanged = ASSEMBLY
        .replace(&first, "?")
        .replace(&third, &first)
        .replace('?', &third);
    assert!(!described(ASSEMBLY, &exchanged).is_empty());
}

#[test]
fn other_text_is_compared_line_by_line() {
    let rows = [
        "~ code: int b = «2»;",
        "= code: int b = «3»;",
        "+ code: b++;",
    ];
    check(
        "int a;\nint b = 2;\nuse(b);\n",
        "int a;\n\nint b = 3;\nuse(b);\nb++;\n",
        &rows,
    );
}
