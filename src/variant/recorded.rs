//! What an input records of its compile, as defaults under the user's options.

use std::sync::Arc;

use super::{Choice, Options};
use crate::input::Input;
use crate::target::architecture;
use crate::toolchain;

impl Options {
    /// The options and the choice, with what the user left open filled in from the input's record.
    pub(super) fn with_record(
        mut self,
        input: &Input,
        choice: &Choice,
        notes: &mut Vec<String>,
    ) -> (Self, Choice) {
        let (record, mut choice) = (&input.record, choice.clone());
        let settings = record.settings();
        notes.extend(
            record
                .origin
                .as_ref()
                .map(|origin| match settings.is_empty() {
                    true => format!("{} is {origin}", input.name()),
                    false => format!("{} is {origin}, so it gets {settings}", input.name()),
                }),
        );
        notes.extend(record.notes.iter().cloned());
        if !record.offers.is_empty() && self.options.is_empty() && self.define.is_empty() {
            let offers = record
                .offers
                .iter()
                .map(|offer| format!("\n  --options='{offer}'"));
            notes.push(format!(
                "it is built with no defines; each platform has its own:{}",
                String::from_iter(offers)
            ));
        }
        if let Some(major) = record.llvm.filter(|_| self.llvm.is_empty()) {
            let able = |own: &Arc<toolchain::Toolchain>| {
                own.clang.is_some() || choice.toolchain.clang.is_none()
            };
            match toolchain::choose(Some(&major.to_string()), false)
                .ok()
                .filter(able)
            {
                Some(own) => (choice.peers, choice.toolchain) = ([own.clone()].into(), own),
                None => notes.push(format!(
                    "LLVM {major} is not on this machine, so {} stands in",
                    choice.toolchain
                )),
            }
        }
        let is_same_machine = match (&self.triple, &record.triple) {
            (Some(asked), Some(own)) => architecture(asked) == architecture(own),
            _ => true,
        };
        if is_same_machine && choice.cpu.is_none() {
            choice.cpu = record.cpu.clone();
            self.features = self.features.or(record.features.clone());
        }
        if self.pipeline.is_none() {
            self.triple = self.triple.or(record.triple.clone());
            self.pipeline = record.pipeline.map(str::to_owned);
        }
        // Another version may not have an option that the one which made the dump had.
        let (known, unknown): (Vec<_>, Vec<_>) =
            (record.llvm_args.iter().cloned()).partition(|arg| {
                choice
                    .toolchain
                    .route_args(std::slice::from_ref(arg))
                    .is_ok()
            });
        if !unknown.is_empty() {
            notes.push(format!(
                "left out, as {} does not take them: {}",
                choice.toolchain,
                unknown.join(" ")
            ));
        }
        let known = Vec::from_iter(known.into_iter().filter(|arg| !self.llvm_arg.contains(arg)));
        self.llvm_arg.splice(0..0, known);
        (self, choice)
    }
}
