//! A launch from a kernel's signature alone, with seeded data.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Argument, Buffer, Data, Element, Launch, SIZE_LIMIT, Scalar, read_data};
use crate::llvm::program::{Kernel, Passing, ones};

/// What the user may say of a launch that is made for them.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "With no launch, one is made from the kernel's signature")]
pub struct Recipe {
    /// Only this kernel
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// The global size [default: 64]
    #[arg(long, value_delimiter = ',', value_name = "X[,Y[,Z]]")]
    pub global: Vec<u64>,
    /// The local size [default: the largest that fits, up to 256]
    #[arg(long, value_delimiter = ',', value_name = "X[,Y[,Z]]")]
    pub local: Vec<u64>,
    /// Set an argument: a buffer from a raw or .npy file, or a value from numbers; repeatable
    #[arg(
        long = "arg",
        value_name = "INDEX=FILE|N,...",
        allow_hyphen_values = true
    )]
    pub arguments: Vec<String>,
    /// For the data
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
}

/// Which values the data holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spread {
    All,
    /// No infinity and no NaN.
    Finite,
    /// Small and positive, so that they serve as indices and divisors.
    Tame,
}

/// About a third are edge values, and a third are small.
pub(super) fn values(scalar: Scalar, seed: u64, spread: Spread) -> impl Iterator<Item = u64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let all = ones(scalar.bits());
    let edges = match scalar.format() {
        None => vec![
            0,
            1,
            all,
            all / 2 + 1,
            all / 2,
            all,
            all / 2 + 1,
            2,
            all - 1,
            all >> (scalar.bits() / 2),
            (1 << 24) & all,
            (1 << 31) & all,
        ],
        Some(format) => {
            let (one, infinity) = (format.encode(1.0), format.infinity());
            let mut edges = vec![
                0,
                one,
                one + 1,
                one - 1,
                format.encode(0.5),
                1,
                1 << format.fraction_bits(),
            ];
            edges.extend(
                [infinity - 1, infinity, format.encode(f64::NAN)]
                    .into_iter()
                    .filter(|_| spread == Spread::All),
            );
            edges
                .iter()
                .flat_map(|&edge| [edge, edge | format.sign()])
                .collect()
        }
    };
    std::iter::repeat_with(move || match (scalar.format(), random.u8(..3)) {
        (None, _) if spread == Spread::Tame => random.u64(1..16),
        (Some(format), _) if spread == Spread::Tame => format.encode(0.25 + random.f64()),
        (_, 0) => edges[random.usize(..edges.len())],
        (None, 1) => random.i64(-100..100) as u64 & all,
        (None, _) => random.u64(..) & all,
        (Some(format), 1) => format.encode(random.f64() * 2.0 - 1.0),
        (Some(format), _) => format.encode((random.f64() - 0.5) * 2000.0),
    })
}

impl Recipe {
    /// Launches to try in turn until the kernel is defined on one: a signature does not say how
    /// long a buffer must be, nor which values are too wild.
    pub fn launches<'a>(&'a self, kernel: &'a Kernel) -> impl Iterator<Item = Result<Launch>> + 'a {
        let wild = if kernel.finite_math {
            Spread::Finite
        } else {
            Spread::All
        };
        let tries = [
            (wild, 1, false),
            (wild, 16, true),
            (Spread::Tame, 1, false),
            (Spread::Tame, 16, true),
            (Spread::Tame, 256, false),
        ];
        tries
            .into_iter()
            .map(move |(spread, length, small)| self.launch(kernel, spread, length, small))
    }

    fn launch(&self, kernel: &Kernel, spread: Spread, length: u64, small: bool) -> Result<Launch> {
        ensure!(
            self.global.len().max(self.local.len()) <= 3,
            "a size is one to three numbers"
        );
        let three = |sizes: &[u64]| {
            (!sizes.is_empty()).then(|| [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
        };
        let local = three(&self.local).or(kernel.required_size);
        let global = three(&self.global).or(local).unwrap_or([64, 1, 1]);
        let items = global.into_iter().fold(1, u64::saturating_mul);
        let name = format!(
            "{} with {} data, seed {}",
            kernel.name,
            if spread == Spread::Tame {
                "small"
            } else {
                "edge"
            },
            self.seed
        );
        let dimensions = global
            .iter()
            .rposition(|&size| size > 1)
            .map_or(1, |axis| axis + 1)
            .max(self.global.len());
        let mut launch = Launch {
            name,
            kernel: Some(kernel.name.clone()),
            dimensions,
            global,
            local,
            ..Launch::default()
        };
        for (place, parameter) in kernel.parameters.iter().enumerate() {
            let known = Element::parse(&parameter.type_name);
            let element = known.unwrap_or(Element {
                scalar: Scalar::Uint,
                width: 4,
            });
            let values = || {
                values(
                    element.scalar,
                    self.seed.wrapping_mul(1009).wrapping_add(place as u64),
                    spread,
                )
            };
            let data = |element, bytes: Vec<u8>| Data {
                element,
                bytes: bytes.into(),
            };
            let argument = match parameter.passing {
                Passing::Opaque => Argument::Opaque,
                Passing::Local => {
                    Argument::Null((element.size() as u64 * items.min(1024) * length).min(32 << 10))
                }
                Passing::Buffer { .. } => {
                    let count = items
                        .saturating_mul(length)
                        .min(SIZE_LIMIT / 8 / element.size() as u64);
                    Argument::Buffer(Buffer::holding(data(
                        element,
                        element.pack(count as usize, values()),
                    )))
                }
                Passing::Value if known.is_none() => Argument::Value(data(
                    Element::of(Scalar::Uchar),
                    vec![0; parameter.size as usize],
                )),
                // A lone integer is most often a length.
                Passing::Value if element.scalar.format().is_none() && element.width == 1 => {
                    Argument::Value(data(
                        element,
                        element.pack(1, std::iter::once(if small { 4 } else { global[0] })),
                    ))
                }
                Passing::Value => Argument::Value(data(
                    element,
                    element.pack(
                        1,
                        self::values(element.scalar, self.seed ^ place as u64, Spread::Tame),
                    ),
                )),
            };
            launch.arguments.insert(place, argument);
        }
        self.set_arguments(&mut launch, kernel)?;
        Ok(launch)
    }

    /// Puts in what `--arg` says.
    pub fn set_arguments(&self, launch: &mut Launch, kernel: &Kernel) -> Result<()> {
        for setting in &self.arguments {
            let found = setting.split_once('=').and_then(|(key, value)| {
                let place = key.parse().ok().or(kernel
                    .parameters
                    .iter()
                    .position(|parameter| parameter.name == key))?;
                Some((place, kernel.parameters.get(place)?, value))
            });
            let (place, parameter, value) = found.with_context(|| {
                format!(
                    "--arg {setting}: write INDEX=…, with an index under {}",
                    kernel.parameters.len()
                )
            })?;
            let element = Element::parse(&parameter.type_name);
            let argument = match (parameter.passing, element) {
                (Passing::Local, _) => Argument::Null(value.parse().with_context(|| {
                    format!("--arg {setting}: local memory takes a size in bytes")
                })?),
                (Passing::Value, Some(element)) => {
                    let numbers: Option<Vec<u64>> = value
                        .split(',')
                        .map(|word| element.scalar.parse(word))
                        .collect();
                    let numbers = numbers
                        .filter(|numbers| numbers.len() == element.width)
                        .with_context(|| format!("--arg {setting}: that is no {element}"))?;
                    Argument::Value(Data {
                        element,
                        bytes: element.pack(1, numbers.into_iter()).into(),
                    })
                }
                (Passing::Value, None) => Argument::Value(read_data(&PathBuf::from(value), None)?),
                _ => Argument::Buffer(Buffer::holding(read_data(&PathBuf::from(value), element)?)),
            };
            launch.arguments.insert(place, argument);
        }
        Ok(())
    }
}
