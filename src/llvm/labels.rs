//! Names a function's unnamed blocks for as long as region passes run on it.
//!
//! LLVM logs a region by its entry and exit, three times a step, and to print an unnamed block it
//! first numbers the whole function; on a large one that costs more than the compile. So each such
//! block is given its number as its name. No region pass reads names, and no one else sees these.

use std::cell::Cell;

use super::ir::Value;

thread_local!(static LABELLED: Cell<Option<Value>> = const { Cell::new(None) });

pub(super) fn put_on(function: Value) {
    if LABELLED.replace(Some(function)).is_some() {
        return;
    }
    let mut number = function
        .parameters()
        .iter()
        .filter(|parameter| parameter.name_bytes().is_empty())
        .count();
    for block in function.blocks() {
        if block.value().name_bytes().is_empty() {
            block.value().set_name(format!("%{number}").as_bytes());
            number += 1;
        }
        number += block
            .instructions()
            .filter(|instruction| instruction.is_data() && instruction.name_bytes().is_empty())
            .count();
    }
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
