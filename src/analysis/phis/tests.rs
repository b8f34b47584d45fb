//! Each meaning, on a small function.

use super::*;

fn explained(text: &str) -> Vec<(Meaning, String)> {
    let listing = Listing::parse(text);
    let flow = Flow::of(&listing, crate::listing::FunctionId(0));
    let say = |cycle: &Cycle| {
        [
            vec![cycle.sentence(&listing, &flow)],
            cycle.remarks(&listing, &flow),
        ]
        .concat()
        .join(" ")
    };
    cycles(&listing, &flow, None)
        .iter()
        .map(|cycle| (cycle.meaning, say(cycle)))
        .collect()
}

/// A loop whose body may take a detour through `then`, which computes `%new`.
fn check(head: &str, latch: &str, meaning: Meaning, sentences: &str) {
    let text = format!(
        "define void @f(i32 %n, i1 %c) {{\nentry:\n  br label %head\nhead:\n{head}\n  br i1 %c, label %then, label %latch\n\
         then:\n  %new = call i32 @g()\n  br label %latch\nlatch:\n{latch}\n  br i1 %go, label %head, label %exit\nexit:\n  ret void\n}}\n"
    );
    assert_eq!(explained(&text), [(meaning, sentences.to_owned())]);
}

#[test]
fn meanings() {
    let used = "call void @use(i32 %a)";
    check(
        "%a = phi i32 [ %n, %entry ], [ %a, %latch ]",
        "#dbg_value(i32 %a, !1)",
        Meaning::Dead,
        "%a is only handed round: nothing else reads it, so this PHI can be deleted.",
    );
    check(
        "%a = phi i32 [ poison, %entry ], [ %a, %latch ]",
        used,
        Meaning::Undefined,
        "%a is read but never given a value: no real value enters.",
    );
    check(
        "%a = phi i32 [ undef, %entry ], [ %b, %latch ]",
        &format!("%b = phi i32 [ %a, %head ], [ %n, %then ]\n{used}"),
        Meaning::Constant,
        "The value in %a and %b never changes: nothing enters except undef and %n, so %a and %b always equal %n.",
    );
    check(
        "%a = phi i32 [ 0, %entry ], [ %b, %latch ]\n%b = phi i32 [ 1, %entry ], [ %a, %latch ]",
        used,
        Meaning::Swap,
        "%a and %b trade values on latch → head: the PHIs of a block are assigned all at once, so each gets the other's old value.",
    );
}

#[test]
fn a_value_made_in_the_loop_is_assigned_even_if_only_undef_came_before() {
    check(
        "%best.0 = phi i32 [ undef, %entry ], [ %best.1, %latch ]",
        "%best.1 = phi i32 [ %best.0, %head ], [ %new, %then ]\n%go = icmp eq i32 %best.1, 0",
        Meaning::Carried,
        "`best` starts as undef, keeps its old value on head → latch, and is assigned %new on then → latch. \
         A condition computed from it decides the exit from the loop at head, in latch.",
    );
}

#[test]
fn a_constant_group_inside_a_cycle() {
    check(
        "%a = phi i32 [ 0, %entry ], [ %b, %latch ]\n%in = phi i32 [ %a, %x ], [ %in, %y ]",
        "%b = phi i32 [ %in, %head ], [ %new, %then ]\nstore i32 %b, ptr null",
        Meaning::Carried,
        "The value in %a, %in and %b starts as 0, keeps its old value on head → latch, and is assigned %new on then → latch. \
         Inside it is a constant group: %in can only hold %a.",
    );
}

#[test]
fn mir_follows_the_condition_through_scc() {
    let text = "# Machine code for function k: IsSSA\nbb.0:\n  successors: %bb.1\n  %0:sreg_32 = S_MOV_B32 0\n\
                bb.1:\n  successors: %bb.1, %bb.2\n  %1:sreg_32 = PHI killed %0:sreg_32, %bb.0, %1:sreg_32, %bb.1\n\
                \x20 DBG_VALUE %1:sreg_32, $noreg, !\"limit\", !DIExpression()\n\
                \x20 S_CMP_EQ_U32 %1:sreg_32, 0, implicit-def $scc\n  S_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.2:\n";
    let expected = "`limit` never changes: nothing enters except %0, so %1 always equals %0. \
                    A condition computed from it decides the exit from the loop at bb.1, in bb.1.";
    assert_eq!(explained(text), [(Meaning::Constant, expected.to_owned())]);
}
