//! Compares the outputs of runs with each other, and with what a launch expects.
//!
//! Integers must be equal, and floats within the launch's tolerance. Beyond that, a [`Leeway`] holds
//! what the kernel gave when it took every liberty that OpenCL and its build options allow: how far
//! those results lie apart is how far a right one may, however much the kernel cancels or amplifies.

use std::fmt;

use super::{Output, Outputs};
use crate::launch::{Launch, Scalar, Tolerance};

/// A handful of random trials does not find the worst case.
const MARGIN: f64 = 2.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    pub argument: usize,
    /// Counted in scalars.
    pub index: usize,
    pub scalar: Scalar,
    /// `None` if nothing defined is there.
    pub got: Option<u64>,
    pub wanted: u64,
}

impl Mismatch {
    /// How many floats lie between; `None` for integers and NaNs.
    pub fn ulps(&self) -> Option<u128> {
        let (format, got) = (self.scalar.format()?, self.got?);
        (!format.decode(got).is_nan() && !format.decode(self.wanted).is_nan()).then(|| {
            self.scalar
                .rank(got)
                .abs_diff(self.scalar.rank(self.wanted))
        })
    }

    pub fn bits(&self, bits: u64) -> String {
        format!("{bits:#0width$x}", width = self.scalar.size() * 2 + 2)
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let got = self
            .got
            .map_or("an undefined value".into(), |bits| self.scalar.show(bits));
        write!(
            f,
            "arg {}, element {}: {got} instead of {}",
            self.argument,
            self.index,
            self.scalar.show(self.wanted)
        )?;
        match self.ulps().zip(self.got) {
            Some((ulps, got)) => write!(
                f,
                " ({ulps} ulp; {} and {})",
                self.bits(got),
                self.bits(self.wanted)
            ),
            None => Ok(()),
        }
    }
}

/// Other right results of the same launch.
#[derive(Clone, Debug, Default)]
pub struct Leeway {
    pub centre: Outputs,
    pub trials: Vec<Outputs>,
}

impl Output {
    pub fn get(&self, scalar: Scalar, index: usize) -> Option<u64> {
        (self.undefined.is_empty() || scalar.get(&self.undefined, index) == 0)
            .then(|| scalar.get(&self.bytes, index))
    }
}

fn within(scalar: Scalar, got: u64, wanted: u64, tolerance: Option<Tolerance>) -> bool {
    let apart = scalar.rank(got).abs_diff(scalar.rank(wanted));
    match (
        scalar
            .format()
            .map(|format| (format.decode(got), format.decode(wanted))),
        tolerance,
    ) {
        (Some((got, wanted)), _) if got.is_nan() || wanted.is_nan() => {
            got.is_nan() && wanted.is_nan()
        }
        _ if apart == 0 => true,
        (_, None) => false,
        (_, Some(Tolerance::Ulps(ulps))) => apart <= ulps.into(),
        (Some((got, wanted)), Some(Tolerance::Absolute(size))) => (got - wanted).abs() <= size,
        (None, Some(Tolerance::Absolute(size))) => apart as f64 <= size,
    }
}

impl Leeway {
    /// Whether the kernel may rightly give `bits` at the place of a mismatch.
    pub fn allows(&self, at: &Mismatch, bits: u64) -> bool {
        let scalar = at.scalar;
        let get = |outputs: &Outputs| outputs.get(&at.argument)?.get(scalar, at.index);
        let Some(centre) = get(&self.centre) else {
            return false;
        };
        let trials = || self.trials.iter().filter_map(get).chain([centre]);
        let distance = |bits| match scalar.format() {
            Some(format) => (format.decode(bits) - format.decode(centre)).abs(),
            None => scalar.rank(bits).abs_diff(scalar.rank(centre)) as f64,
        };
        let spread = trials()
            .map(distance)
            .filter(|distance| distance.is_finite())
            .fold(0.0, f64::max);
        trials().any(|trial| within(scalar, bits, trial, None)) || distance(bits) <= spread * MARGIN
    }

    /// The most that a buffer's elements moved.
    pub fn widest(&self, argument: usize, scalar: Scalar) -> u64 {
        let centre = &self.centre[&argument];
        let apart = |trial: &Outputs, index| {
            let (wanted, got) = (
                centre.get(scalar, index)?,
                trial[&argument].get(scalar, index),
            );
            Mismatch {
                argument,
                index,
                scalar,
                got,
                wanted,
            }
            .ulps()
        };
        let all = self.trials.iter().flat_map(|trial| {
            (0..centre.bytes.len() / scalar.size()).filter_map(|index| apart(trial, index))
        });
        (all.max().unwrap_or(0) as f64 * MARGIN) as u64
    }
}

/// Where `got` is not what the launch expects. If it expects nothing, where it is not what
/// `reference` defines.
pub fn mismatches<'a>(
    launch: &'a Launch,
    got: &'a Outputs,
    reference: Option<&'a Outputs>,
) -> impl Iterator<Item = Mismatch> + 'a {
    launch.outputs().flat_map(move |(argument, buffer)| {
        let (scalar, own) = (buffer.element.scalar, &got[&argument]);
        let stated = buffer.expected.as_ref();
        let wanted = stated.map(|expected| Output {
            bytes: expected.bytes.clone(),
            undefined: Vec::new(),
        });
        let other = reference.map(|outputs| &outputs[&argument]);
        let differs = wanted
            .as_ref()
            .or(other)
            .is_some_and(|wanted| wanted != own);
        buffer
            .element
            .places(if differs { buffer.size } else { 0 })
            .filter_map(move |index| {
                let (wanted, got) = (
                    wanted.as_ref().or(other)?.get(scalar, index)?,
                    own.get(scalar, index),
                );
                let fits = got.is_some_and(|got| {
                    within(
                        scalar,
                        got,
                        wanted,
                        stated.and_then(|expected| expected.tolerance),
                    )
                });
                (!fits).then_some(Mismatch {
                    argument,
                    index,
                    scalar,
                    got,
                    wanted,
                })
            })
    })
}
