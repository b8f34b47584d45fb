//! Names a function's unnamed blocks while LLVM logs them.
//!
//! To print one unnamed block, LLVM first numbers the whole function; on a large one that costs more
//! than the compile. It logs a region by its entry and exit, three times a step, and before LLVM 16 a
//! loop by all its blocks. No one else sees these labels. No region pass reads names, so there they
//! stay on from step to step; loop passes do, so there they last for one line of the log.

use std::cell::Cell;

use super::ir::{Block, Value};

thread_local!(static LABELLED: Cell<Option<Value>> = const { Cell::new(None) });

fn is_unnamed(value: &Value) -> bool {
    value.name_bytes().is_empty()
}

/// The unnamed blocks, each with the number that LLVM prints for it.
fn numbered(function: Value) -> impl Iterator<Item = (Block, usize)> {
    let mut next = function.parameters().into_iter().filter(is_unnamed).count();
    function.blocks().filter_map(move |block| {
        let own = is_unnamed(&block.value()).then_some((block, next));
        let values = block.instructions().filter(|value| value.is_data());
        next += usize::from(own.is_some()) + values.filter(is_unnamed).count();
        own
    })
}

fn label(function: Value, blocks: impl Iterator<Item = (Block, usize)>) {
    if LABELLED.replace(Some(function)).is_none() {
        blocks.for_each(|(block, number)| block.value().set_name(format!("%{number}").as_bytes()));
    }
}

/// Each label is the block's number.
pub(super) fn put_on(function: Value) {
    label(function, numbered(function));
}

/// Each label only counts the unnamed blocks, which takes no look at the instructions.
pub(super) fn put_on_roughly(function: Value) {
    let unnamed = function.blocks().filter(|block| is_unnamed(&block.value()));
    label(function, unnamed.zip(0..));
}

/// The number of the block that was logged as `rough`, now that the labels are off.
pub(super) fn number(function: Value, rough: &str) -> Option<usize> {
    let place = rough.strip_prefix("\"%")?.strip_suffix('"')?.parse().ok()?;
    numbered(function).nth(place).map(|(_, number)| number)
}

/// Gives each block that had one, with its label.
pub(super) fn take_off() -> Vec<(Value, Vec<u8>)> {
    let blocks = LABELLED
        .take()
        .into_iter()
        .flat_map(Value::blocks)
        .map(|block| block.value());
    let labelled: Vec<_> = blocks
        .filter(|block| block.name_bytes().starts_with(b"%"))
        .map(|block| (block, block.name_bytes().to_vec()))
        .collect();
    labelled.iter().for_each(|(block, _)| block.set_name(b""));
    labelled
}

/// Lets `look` see the code as it really is.
pub(super) fn without<T>(look: impl FnOnce() -> T) -> T {
    let (function, labelled) = (LABELLED.get(), take_off());
    let seen = look();
    labelled
        .iter()
        .for_each(|(block, label)| block.set_name(label));
    LABELLED.set(function);
    seen
}
