//! What the MODE register and the output modifiers do to floats: flushing, rounding, scaling and clamping.

use std::array::from_fn;

use super::RESULT;
use super::words::{Words, flush, get, put};
use crate::exec::each_lane;
use crate::exec::emulator::wave::Wave;
use crate::float::Format;
use crate::gcn::meaning::exact::{self, Rounding};
use crate::gcn::meaning::lanes::{Call, Source};
use crate::gcn::meaning::{Denormals, Type, Vector, signed_field};
use crate::gcn::{Generation, Instruction};

/// Bits of MODE: clamping turns a NaN into zero; signalling NaNs are honoured.
const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;

impl Wave<'_> {
    /// The two bits that MODE has for a format, from `first` on for singles.
    fn mode_of(&self, format: Format, first: u32) -> u32 {
        self.mode >> (first + if format == Format::Single { 0 } else { 2 }) & 3
    }

    /// Bit 0 asks about sources, and bit 1 about results.
    pub(super) fn flushes(&self, op: &Vector, format: Format, side: u32) -> bool {
        match op.denormals {
            Denormals::Kept => false,
            Denormals::Flushed => true,
            Denormals::Selected if self.generation == Generation::Gfx6 => false,
            _ => self.mode_of(format, 4) & side == 0,
        }
    }

    /// Runs the operation on staged sources, under the mode and the output modifiers.
    pub(super) fn compute(
        &mut self,
        instruction: &Instruction,
        op: &Vector,
        sources: [Source; 4],
        lanes: u64,
    ) -> (Words, u64) {
        let call = Call {
            sources,
            result: self.registers.temporary(RESULT),
            lanes,
        };
        let flags = (op.run)(&mut self.registers.rows, &call);
        let mut words = self.staged(RESULT);
        let Some(format) = op.result.and_then(Type::format) else {
            return (words, flags);
        };
        if let Some(rounding) = Rounding::from_repr(self.mode_of(format, 0) as usize)
            .filter(|&rounding| rounding != Rounding::Nearest)
        {
            self.round(op, &mut words, format, rounding, lanes);
        }
        // The hardware ignores the multiplier in IEEE mode, and where denormals are kept.
        let scales =
            instruction.omod != 0 && self.mode & IEEE == 0 && self.mode_of(format, 4) & 2 == 0;
        for lane in each_lane(if scales || instruction.clamp {
            lanes
        } else {
            0
        }) {
            let mut value = format.decode(get(&words, lane, Type::Float(format)));
            value *= if scales {
                [1.0, 2.0, 4.0, 0.5][usize::from(instruction.omod & 3)]
            } else {
                1.0
            };
            if instruction.clamp {
                value = if value.is_nan() && self.mode & DX10_CLAMP != 0 {
                    0.0
                } else {
                    value.clamp(0.0, 1.0) + 0.0
                };
            }
            put(&mut words, lane, format.encode(value));
        }
        if self.flushes(op, format, 2) {
            flush(&mut words, format);
        }
        (words, flags)
    }

    /// Does the operation again in another direction. Those not named here are exact, or ignore the mode.
    #[cold]
    fn round(
        &mut self,
        op: &Vector,
        words: &mut Words,
        format: Format,
        rounding: Rounding,
        lanes: u64,
    ) {
        let (stem, sources) = (
            op.name.split('_').nth(1).unwrap_or_default(),
            [0, 1, 2].map(|place| self.staged(place)),
        );
        for lane in each_lane(lanes) {
            let [a, b, c] = from_fn(|place| match op.sources.get(place) {
                Some(&of @ Type::Float(own)) => own.decode(get(&sources[place], lane, of)),
                Some(&of) if stem == "ldexp" || op.name.contains("_i") => {
                    signed_field(get(&sources[place], lane, of) as i64, 0, of.bits()) as f64
                }
                Some(&of) => get(&sources[place], lane, of) as f64,
                None => 0.0,
            });
            let same = |value: f64| [value, 1.0, 0f64.copysign(value)];
            let (terms, power) = match stem {
                _ if op.name.contains("ubyte") || op.name.contains("off") => return,
                "mad" | "mac" | "madak" | "madmk" | "div" | "dot2" | "dot2c" => {
                    return self
                        .registers
                        .refuse(format!("{} with directed rounding", op.name));
                }
                "add" => ([a, 1.0, b], 0),
                "sub" => ([a, 1.0, -b], 0),
                "subrev" => ([b, 1.0, -a], 0),
                _ if op.name.contains("legacy") && (a == 0.0 || b == 0.0) => continue,
                "mul" => ([a, b, 0f64.copysign(a.signum() * b.signum())], 0),
                "fma" | "fmac" | "fmaak" | "fmamk" => ([a, b, c], 0),
                "cvt" => (same(a), 0),
                "ldexp" => (same(a), b.clamp(-4096.0, 4096.0) as i64),
                _ => return,
            };
            put(words, lane, exact::fused(terms, power, format, rounding));
        }
    }
}
