//! Finds the cursor's place again in the text of another step.
//!
//! Names are the surest guide: the same function, the same named value, and the block of the same
//! name, which MIR and assembly keep from the IR. Within what they narrow it to, the lines round the
//! cursor vote: each line of the new text that looks like one of them proposes a shift, and counts
//! for more the rarer that look is. It takes one pass over hashes, so it can run on a key press.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};

use super::document::Document;
use super::widgets::pager::Cursor;
use crate::listing::{BlockId, FunctionId, Language, Listing, SymbolKind};

/// How many lines on each side of the cursor vote.
const REACH: usize = 16;
/// A look that more lines have than this says nothing.
const COMMON: usize = 400;

/// Hashes of a line's text, of its text without digits, and of its opcode; 0 where it has none.
pub type Prints = [u32; 3];

pub fn prints(listing: &Listing) -> Vec<Prints> {
    let of_line = |line| {
        let (mut exact, mut shape) = (0u32, 0u32);
        for byte in listing.line(line).bytes().filter(|byte| *byte > b' ') {
            exact = exact.wrapping_mul(31).wrapping_add(byte.into());
            if !byte.is_ascii_digit() {
                shape = shape.wrapping_mul(33).wrapping_add(byte.into());
            }
        }
        [exact, shape, 0]
    };
    let mut prints: Vec<_> = (0..listing.line_count()).map(of_line).collect();
    for instruction in &listing.instructions {
        // `V_MUL_F32_e64` of MIR is `v_mul_f32_e32` in assembly.
        let mut hasher = FxHasher::default();
        let opcode = listing.str(instruction.opcode).bytes().take(9);
        opcode.for_each(|byte| hasher.write_u8(byte.to_ascii_lowercase()));
        prints[instruction.line()][2] = hasher.finish() as u32;
    }
    prints
}

/// The place in `to` that is most like `cursor` in `from`; `function` is the one in view.
pub fn carry(from: &Document, cursor: Cursor, to: &Document, function: Option<&str>) -> Cursor {
    let line = match (&from.source, &to.source) {
        (Some(_), Some(_)) => vote(from, cursor.line, to, 0..to.prints.len()),
        (None, None) => within_listings(from, cursor.line, to),
        _ => None,
    };
    match line {
        Some(line)
            if from.prints.get(cursor.line).map(|p| p[1]) == to.prints.get(line).map(|p| p[1]) =>
        {
            Cursor { line, ..cursor }
        }
        Some(line) => Cursor::start_of(line, to.lines()),
        None => {
            let mut names = function.into_iter().chain(function_at(from, cursor.line));
            names
                .find_map(|name| start_of_function(to, name))
                .unwrap_or_default()
        }
    }
}

/// The name of the function that a line lies in.
pub fn function_at(document: &Document, line: usize) -> Option<&str> {
    let listing = &document.listing;
    match &document.source {
        Some(source) => Some(source.outline.function_at(line)?.name(document.lines())),
        None => Some(listing.str(listing[listing.function_at(line)?].name)),
    }
}

/// Where a function starts. `name` may be spelled as in the source or as in the IR.
pub fn start_of_function(document: &Document, name: &str) -> Option<Cursor> {
    let listing = &document.listing;
    let Some(source) = &document.source else {
        let spelled = |id: &FunctionId| source_name(listing.str(listing[*id].name)) == name;
        let id = listing
            .function_named(name)
            .or_else(|| listing.function_ids().find(spelled))?;
        return Some(Cursor {
            line: listing[id].lines.start,
            byte: 0,
        });
    };
    let mut functions = source.outline.functions();
    Some(
        functions
            .find(|found| found.name(document.lines()) == source_name(name))?
            .at,
    )
}

/// A function's name without its mangling, the prefix of clang 22's kernel bodies, or the suffix of
/// a copy.
pub fn source_name(name: &str) -> &str {
    let name = name.strip_prefix("__clang_ocl_kern_imp_").unwrap_or(name);
    let unmangled = name.strip_prefix("_Z").and_then(|rest| {
        let rest = rest.strip_prefix('L').unwrap_or(rest);
        let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    });
    unmangled.or(name.split('.').next()).unwrap_or(name)
}

fn within_listings(from: &Document, line: usize, to: &Document) -> Option<usize> {
    let (old, new) = (&*from.listing, &*to.listing);
    let Some(old_function) = old.function_at(line) else {
        return vote(from, line, to, 0..to.prints.len());
    };
    let function = new.function_named(old.str(old[old_function].name))?;
    let whole = new[function].lines.clone();
    if line == old[old_function].lines.start {
        return Some(whole.start);
    }
    if let Some(line) = same_value(old, line, new, function) {
        return Some(line);
    }
    let block = old.block_at(line)?;
    if let Some((here, there)) = same_block(old, block, new, function) {
        let inside = |found: &usize| there.contains(found);
        let voted = vote(from, line, to, there.clone())
            .filter(inside)
            .filter(|_| line > here.start);
        return Some(voted.unwrap_or_else(|| in_proportion(line, here, there)));
    }
    let earlier = || {
        let blocks = (old[old_function].blocks.start.0..block.0)
            .rev()
            .take(REACH);
        let mut kept = blocks.filter_map(|block| same_block(old, BlockId(block), new, function));
        Some(kept.next()?.1.end.saturating_sub(1))
    };
    let found = vote(from, line, to, whole.clone()).or_else(earlier);
    Some(found.unwrap_or_else(|| in_proportion(line, old[old_function].lines.clone(), whole)))
}

fn is_numbered(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_digit())
}

/// The line that defines the same value. IR renumbers its unnamed values, but MIR does not.
fn same_value(old: &Listing, line: usize, new: &Listing, function: FunctionId) -> Option<usize> {
    let value = old[old.instruction_at(line)?].result?;
    let name = old.name(value);
    let lasting = old.language == Language::Mir || !is_numbered(name);
    if old.language != new.language || old[value].kind != SymbolKind::Value || !lasting {
        return None;
    }
    let instructions = new.instructions[new[function].instructions.range()].iter();
    let mut defining =
        instructions.filter(|found| found.result.is_some_and(|result| new.name(result) == name));
    let only = defining.next().filter(|_| defining.next().is_none())?;
    Some(only.line())
}

/// The lines of a block, and of the block of that name in `new`.
fn same_block(
    old: &Listing,
    block: BlockId,
    new: &Listing,
    function: FunctionId,
) -> Option<(Range<usize>, Range<usize>)> {
    fn ir_name(listing: &Listing, block: BlockId) -> &str {
        let block = &listing[block];
        listing.str(if listing.language == Language::Ir {
            block.name
        } else {
            block.origin
        })
    }
    let name = ir_name(old, block);
    if name.is_empty() || is_numbered(name) && old.language == new.language {
        return None;
    }
    // Several machine blocks may come from one block of IR: they are matched in order.
    let earlier = (old[old[block].function].blocks.start.0..block.0).map(BlockId);
    let rank = earlier.filter(|other| ir_name(old, *other) == name).count();
    let same = new[function]
        .blocks
        .iter()
        .filter(|other| ir_name(new, *other) == name);
    Some((
        old[block].lines.clone(),
        new[same.take(rank + 1).last()?].lines.clone(),
    ))
}

fn in_proportion(line: usize, here: Range<usize>, there: Range<usize>) -> usize {
    let last = |lines: &Range<usize>| lines.len().saturating_sub(1);
    let into = line.saturating_sub(here.start).min(last(&here));
    there.start + (into * last(&there)).div_ceil(last(&here).max(1))
}

/// The line in `range` of `to` that the lines round `line` agree on, if enough of them do.
fn vote(from: &Document, line: usize, to: &Document, range: Range<usize>) -> Option<usize> {
    let voters = line.saturating_sub(REACH)..from.prints.len().min(line + REACH + 1);
    let mut votes = FxHashMap::<usize, f32>::default();
    for (kind, worth) in [1.0, 1.0, 0.5].into_iter().enumerate() {
        let looks = voters.clone().map(|voter| from.prints[voter][kind]);
        let mut alike: FxHashMap<_, _> = looks
            .filter(|look| *look != 0)
            .map(|look| (look, Vec::new()))
            .collect();
        for candidate in range.clone() {
            if let Some(lines) = alike.get_mut(&to.prints[candidate][kind]) {
                lines.push(candidate);
            }
        }
        for voter in voters.clone() {
            let Some(lines) = alike
                .get(&from.prints[voter][kind])
                .filter(|lines| lines.len() <= COMMON)
            else {
                continue;
            };
            let distance = voter.abs_diff(line) as f32;
            let weight =
                worth / lines.len() as f32 * if voter == line { 3.0 } else { 1.0 / distance };
            for candidate in lines {
                *votes
                    .entry((candidate + line).saturating_sub(voter))
                    .or_default() += weight;
            }
        }
    }
    let nearer = |a: usize, b: usize| b.abs_diff(line).cmp(&a.abs_diff(line));
    let (best, weight) = votes
        .into_iter()
        .max_by(|a, b| a.1.total_cmp(&b.1).then(nearer(a.0, b.0)))?;
    (weight >= 0.05).then(|| best.min(range.end - 1).max(range.start))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Carries the cursor from the line marked `<<` in `from`, and expects the one marked in `to`.
    fn check(parse: [fn(std::sync::Arc<str>) -> Document; 2], from: &str, to: &str) {
        let marked = |text: &str| text.lines().position(|line| line.ends_with("<<")).unwrap();
        let (old, new) = (
            parse[0](from.replace("<<", "").into()),
            parse[1](to.replace("<<", "").into()),
        );
        let cursor = Cursor {
            line: marked(from),
            byte: 0,
        };
        assert_eq!(carry(&old, cursor, &new, None).line, marked(to));
    }

    const LISTINGS: [fn(std::sync::Arc<str>) -> Document; 2] = [Document::of_listing; 2];
    const IR: &str = "define void @k(ptr %p) {
entry:
  br label %body
body:
  %0 = load float, ptr %p
  %1 = fmul float %0, %0<<
  store float %1, ptr %p
  ret void
}";
    const MIR: &str = "# Machine code for function k: NoPHIs
bb.0.entry:
  $vgpr1 = V_MOV_B32_e32 0, implicit $exec
bb.1.body:
  $vgpr0 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 0
  $vgpr0 = V_MUL_F32_e32 $vgpr0, $vgpr0<<
  FLAT_STORE_DWORD $vgpr0, 0
  S_ENDPGM 0
# End machine code for function k.";

    #[test]
    fn through_renumbering() {
        let to = "define void @k(ptr %p) {
  %1 = call i32 @id()
  %2 = getelementptr float, ptr %p, i32 %1
  %3 = load float, ptr %p
  %4 = fmul float %3, %3<<
  store float %4, ptr %p
  ret void
}";
        check(LISTINGS, IR, to);
    }

    #[test]
    fn with_a_value_that_is_hoisted() {
        let from =
            "define void @k() {\na:\n  br label %b\nb:\n  %x = add i32 1, 2<<\n  ret void\n}";
        let to =
            "define void @k() {\na:\n  %x = add nsw i32 1, 2<<\n  br label %b\nb:\n  ret void\n}";
        check(LISTINGS, from, to);
    }

    #[test]
    fn from_ir_to_mir_to_assembly() {
        let assembly = "\t.type k,@function
k:
; %bb.0: ; %entry
\tv_mul_f32_e32 v1, 0, v1
.LBB0_1: ; %body
\tflat_load_dword v0, v[0:1]
\ts_waitcnt vmcnt(0)
\ts_nop 0
\tv_mul_f32_e32 v0, v0, v0<<
\tflat_store_dword v[0:1], v0
\ts_endpgm
.Lfunc_end0:";
        check(LISTINGS, IR, MIR);
        check(LISTINGS, MIR, assembly);
    }

    #[test]
    fn between_source_and_ir() {
        let source = "int other() { return 1; }\nkernel void k(global float *p) {<<\n}";
        check([Document::of_listing, Document::of_source], IR, source);
        assert_eq!(
            ["_ZL3foof", "__clang_ocl_kern_imp_foo", "foo.12"].map(source_name),
            ["foo"; 3]
        );
    }
}
