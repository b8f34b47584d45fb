//! The operands and modifiers of loads, stores and atomics.

use super::Printer;
use crate::gcn::meaning::{Access, Action, Space, Type};
use crate::gcn::{Generation, Operand};

impl Printer<'_> {
    pub(super) fn access(&mut self, access: Access) {
        let of = self.of;
        let [result, _, address, data, third, base] = of.operands(1).map(|(operand, words)| {
            (words > 0 && operand != Operand::None).then(|| self.operand(operand, words, Type::B32))
        });
        let off = |operand: Option<String>| operand.or(Some("off".into()));
        let mut offset = of.offset;
        let operands = match access.space {
            Space::Scalar | Space::ScalarBuffer => {
                let units = if self.generation == Generation::Gfx6 {
                    4
                } else {
                    1
                };
                let last = third.unwrap_or_else(|| {
                    format!(
                        "{}{:#x}",
                        if offset < 0 { "-" } else { "" },
                        std::mem::take(&mut offset).abs() / units
                    )
                });
                [result.or(Some("null".into())), base, Some(last), None]
            }
            Space::Buffer => [
                data.or(result),
                off(address),
                base,
                third.or(Some("null".into())),
            ],
            Space::Flat => [result, address, data, None],
            Space::Global | Space::Scratch => [result, off(address), data, off(base)],
            Space::Local => [result, address, data, third],
        };
        self.operands.extend(operands.into_iter().flatten());
        for (present, name) in [
            (of.idxen, "idxen"),
            (of.offen, "offen"),
            (of.addr64, "addr64"),
        ] {
            self.modifier(present, name);
        }
        self.modifier(
            offset != 0,
            format!(
                "offset{}:{offset}",
                if access.pair.is_some() { "0" } else { "" }
            ),
        );
        self.modifier(
            of.second_offset != 0,
            format!("offset1:{}", of.second_offset),
        );
        let atomic = matches!(access.action, Action::Atomic { .. });
        let named_so = atomic && access.space == Space::Local;
        for (present, name) in [
            (of.glc && !named_so, "glc"),
            (of.slc, "slc"),
            (of.dlc && !atomic, "dlc"),
        ] {
            self.modifier(present, name);
        }
    }
}
