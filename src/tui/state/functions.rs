//! The functions of a trace, filtered and in the order that the user chose.

use std::cmp::Reverse;

use crate::trace::{Function, Index};
use crate::tui::widgets::search::Search;

#[derive(Clone, Copy, Default, PartialEq, strum::Display)]
pub enum Order {
    /// Kernels first, and those that were deleted last.
    #[default]
    #[strum(to_string = "by size")]
    Size,
    #[strum(to_string = "by name")]
    Name,
    #[strum(to_string = "as in the module")]
    Module,
}

#[derive(Default)]
pub struct Functions {
    /// None stands for the whole module.
    pub listed: Vec<Option<Function>>,
    /// The instructions of all that are left.
    pub total: usize,
    pub order: Order,
    pub filter: Option<Search>,
}

impl Functions {
    pub fn rebuild(&mut self, index: &Index) {
        let matches = |function: &&Function| {
            self.filter
                .as_ref()
                .is_none_or(|filter| filter.is_in(&function.name))
        };
        let mut functions: Vec<_> = index.functions.iter().filter(matches).collect();
        match self.order {
            Order::Size => {
                functions.sort_by_key(|f| (f.gone.is_some(), !f.kernel, Reverse(f.size)))
            }
            Order::Name => functions.sort_by_key(|f| (f.gone.is_some(), &f.name)),
            Order::Module => {}
        }
        let module = self.filter.is_none().then_some(None);
        self.listed = module
            .into_iter()
            .chain(functions.into_iter().cloned().map(Some))
            .collect();
        let left = index
            .functions
            .iter()
            .filter(|function| function.gone.is_none());
        self.total = left.map(|function| function.size as usize).sum();
    }

    pub fn reorder(&mut self) {
        self.order = match self.order {
            Order::Size => Order::Name,
            Order::Name => Order::Module,
            Order::Module => Order::Size,
        };
    }

    pub fn position(&self, name: Option<&str>) -> Option<usize> {
        self.listed
            .iter()
            .position(|row| row.as_ref().map(|function| &*function.name) == name)
    }
}
