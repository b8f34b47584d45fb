//! piglit's program tests: a `.program_test`, or the same between `/*!` and `!*/` in a program.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

use super::{
    Argument, Buffer, Data, Element, Expected, Launch, SIZE_LIMIT, Source, Suite, Tolerance,
    beside, read_data,
};
use crate::nearest::suggest;

const KEYS: &str = "name kernel_name dimensions global_size local_size global_offset arg_in arg_out expect_test_fail build_options \
    expect_build_fail program_source_file program_binary_file clc_version_min clc_version_max require_device_extensions \
    require_platform_extensions need_image_support platform_regex device_regex init_kernel_name";

const PROGRAM_SECTION: &str = "[program source]";
const PROGRAM_KEYS: [&str; 2] = ["program_source_file", "program_binary_file"];

/// Without its comment and the space round it.
fn bare(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim()
}

pub(super) fn is_bare(text: &str) -> bool {
    let first = text.lines().map(bare).find(|line| !line.is_empty());
    matches!(first, Some("[config]" | "[test]"))
}

/// Whether a `.program_test` holds or names its program, so that it can be run by itself. It is
/// told without parsing, which would fill every buffer.
pub fn has_program(text: &str) -> bool {
    text.lines().map(bare).any(|line| {
        let (key, value) = line.split_once(':').unwrap_or_default();
        line == PROGRAM_SECTION || PROGRAM_KEYS.contains(&key.trim_end()) && !value.is_empty()
    })
}

/// The tests' text, and the line that it starts on. In IR, each of its lines is a `;` comment.
pub(super) fn find(text: &str) -> Option<(String, usize)> {
    if is_bare(text) {
        return Some((text.into(), 1));
    }
    text.match_indices("/*!").take(64).find_map(|(start, _)| {
        let (inside, _) = text[start + 3..].split_once("!*/")?;
        let inside: String = inside
            .lines()
            .flat_map(|line| [line.trim_start_matches(';'), "\n"])
            .collect();
        is_bare(&inside).then(|| (inside, text[..start].matches('\n').count() + 1))
    })
}

pub(super) fn parse(text: &str, first_line: usize, path: &Path) -> Result<Suite> {
    check_total(text, path)?;
    let mut suite = Suite {
        name: "build".into(),
        ..Suite::default()
    };
    let mut defaults = Launch {
        dimensions: 1,
        global: [1; 3],
        ..Launch::default()
    };
    let (mut lines, mut in_test) = (text.lines().zip(first_line..).peekable(), false);
    while let Some((line, number)) = lines.next() {
        let mut line = bare(line).to_owned();
        while line.ends_with('\\') {
            line.replace_range(line.len() - 1.., " ");
            line += lines.next().map(|(line, _)| bare(line)).unwrap_or_default();
        }
        let read = match &*line {
            "" => Ok(()),
            "[config]" | "[test]" => {
                in_test = line == "[test]";
                let name = format!("test {}", suite.launches.len() + 1);
                suite.launches.extend(in_test.then(|| Launch {
                    name,
                    ..defaults.clone()
                }));
                Ok(())
            }
            PROGRAM_SECTION => {
                let source = std::iter::from_fn(|| {
                    lines.next_if(|(line, _)| !["[config]", "[test]"].contains(&line.trim()))
                });
                suite.program = Some(Source::Text(
                    source.flat_map(|(line, _)| [line, "\n"]).collect(),
                ));
                Ok(())
            }
            _ => match line
                .split_once(':')
                .map(|(key, value)| (key.trim(), value.trim()))
            {
                None => Err(anyhow!(
                    "expected 'key: value', [config], [test] or [program source]"
                )),
                Some((key, value)) if in_test => test_key(
                    suite.launches.last_mut().expect("one was begun"),
                    key,
                    value,
                    path,
                ),
                Some((key, value)) => config_key(&mut suite, &mut defaults, key, value, path),
            },
        };
        read.with_context(|| format!("{}:{number}", path.display()))?;
    }
    Ok(suite)
}

/// `int[4]` as its type and its length.
fn split_shape(shape: &str) -> Option<(&str, &str)> {
    shape.strip_suffix(']')?.split_once('[')
}

/// Every buffer is filled as the file is read, and a few words can ask for gigabytes.
fn check_total(text: &str, path: &Path) -> Result<()> {
    let words = text
        .lines()
        .map(bare)
        .flat_map(|line| line.split([' ', '\t', '\\']));
    let sizes = words.filter_map(split_shape).filter_map(|(name, count)| {
        let size = (Element::parse(name)?.size() as u64).checked_mul(number(count).ok()?)?;
        // One that is too large by itself has its own error, with its line.
        (size <= SIZE_LIMIT).then_some(size)
    });
    if sizes.sum::<u64>() > 4 * SIZE_LIMIT {
        bail!(
            "{}: its buffers hold more than {} GiB together",
            path.display(),
            (4 * SIZE_LIMIT) >> 30
        );
    }
    Ok(())
}

fn truth(value: &str) -> Result<bool> {
    match value {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => bail!("'{value}' is neither true nor false"),
    }
}

fn number(text: &str) -> Result<u64> {
    super::Scalar::Ulong
        .parse(text)
        .filter(|_| !text.starts_with('-'))
        .with_context(|| format!("'{text}' is not a whole number"))
}

fn config_key(
    suite: &mut Suite,
    defaults: &mut Launch,
    key: &str,
    value: &str,
    path: &Path,
) -> Result<()> {
    match key {
        "name" => suite.name = value.into(),
        "build_options" => suite.build_options = value.into(),
        "expect_build_fail" => suite.expects_build_failure = truth(value)?,
        // piglit's template leaves it empty, which would name the test's folder.
        _ if PROGRAM_KEYS.contains(&key) && value.is_empty() => {}
        _ if PROGRAM_KEYS.contains(&key) => suite.program = Some(Source::File(beside(path, value))),
        "clc_version_min" => suite.least_version = number(value)?.min(99) as u32 * 10,
        "require_device_extensions" => suite
            .extensions
            .extend(value.split_whitespace().map(str::to_owned)),
        "need_image_support" => drop(truth(value)?),
        "clc_version_max" | "require_platform_extensions" | "platform_regex" | "device_regex" => {}
        _ => return test_key(defaults, key, value, path),
    }
    Ok(())
}

fn test_key(launch: &mut Launch, key: &str, value: &str, path: &Path) -> Result<()> {
    let sizes = || {
        let mut given = value
            .split_whitespace()
            .map(number)
            .collect::<Result<Vec<u64>>>()?;
        anyhow::ensure!(
            (1..=3).contains(&given.len()),
            "{key} takes one to three numbers"
        );
        given.resize(3, 0);
        Ok([given[0], given[1], given[2]])
    };
    match key {
        "name" => launch.name = value.into(),
        "kernel_name" => launch.kernel = Some(value.into()),
        "expect_test_fail" => launch.expects_failure = truth(value)?,
        "dimensions" => launch.dimensions = number(value)? as usize,
        "global_size" => launch.global = sizes()?,
        "local_size" => launch.local = if is_null(value) { None } else { Some(sizes()?) },
        "global_offset" => launch.offset = if is_null(value) { [0; 3] } else { sizes()? },
        "arg_in" | "arg_out" => argument(launch, key == "arg_out", value, path)?,
        _ if KEYS.split(' ').any(|known| known == key) => {
            bail!("'{key}' cannot stand in this section")
        }
        _ => bail!("there is no key '{key}'{}", suggest(key, KEYS.split(' '))),
    }
    Ok(())
}

fn is_null(word: &str) -> bool {
    word.eq_ignore_ascii_case("null")
}

fn argument(launch: &mut Launch, output: bool, value: &str, path: &Path) -> Result<()> {
    let words: Vec<&str> = value.split_whitespace().collect();
    let [place, kind, rest @ ..] = &words[..] else {
        bail!("an argument is 'INDEX TYPE VALUE' or 'INDEX buffer TYPE[LENGTH] VALUES'");
    };
    let place = number(place)? as usize;
    let element =
        |name: &str| Element::parse(name).with_context(|| format!("there is no type '{name}'"));
    let array = |shape| {
        let (name, count) = split_shape(shape).context("a buffer's type is TYPE[LENGTH]")?;
        let (element, count) = (element(name)?, number(count)?);
        if count == 0 || count > SIZE_LIMIT / element.size() as u64 {
            bail!("a buffer holds from 1 element to {} GiB", SIZE_LIMIT >> 30);
        }
        Ok((element, count as usize))
    };
    let new = match (*kind, rest) {
        ("image" | "sampler", _) => Argument::Opaque,
        ("buffer", [shape, rest @ ..]) => {
            let (element, count) = array(shape)?;
            let (values, limit) = rest.split_at(
                rest.iter()
                    .position(|&word| word == "tolerance")
                    .unwrap_or(rest.len()),
            );
            let data = contents(element, count, values, place as u64, path)?;
            let size = count * element.size();
            match data {
                _ if output => {
                    let tolerance = tolerance(limit)?;
                    let expected = data.map(|data| Expected {
                        bytes: data.bytes,
                        tolerance,
                    });
                    Argument::Buffer(Buffer {
                        element,
                        size,
                        initial: None,
                        expected,
                        dump: false,
                    })
                }
                Some(data) => Argument::Buffer(Buffer::holding(data)),
                None => Argument::Null(size as u64),
            }
        }
        _ if output => bail!("only a buffer can be an output"),
        _ => {
            let (element, count) = match split_shape(kind) {
                Some(_) => array(kind)?,
                None => (element(kind)?, 1),
            };
            let data = contents(element, count, rest, place as u64, path)?;
            Argument::Value(data.context("a value cannot be NULL")?)
        }
    };
    let joined = match (launch.arguments.remove(&place), new) {
        (None, new) | (Some(Argument::Opaque), new @ Argument::Opaque) => new,
        (Some(Argument::Buffer(a)), Argument::Buffer(b))
            if a.initial.is_some() != b.initial.is_some() =>
        {
            let (given, taken) = if output { (a, b) } else { (b, a) };
            if given.size != taken.size {
                bail!(
                    "argument {place} has {} bytes going in and {} coming out",
                    given.size,
                    taken.size
                );
            }
            Argument::Buffer(Buffer {
                initial: given.initial,
                ..taken
            })
        }
        _ => bail!("argument {place} is given twice"),
    };
    launch.arguments.insert(place, joined);
    Ok(())
}

fn tolerance(words: &[&str]) -> Result<Option<Tolerance>> {
    Ok(Some(match words {
        [] => return Ok(None),
        [_, ulps, "ulp"] => Tolerance::Ulps(number(ulps)?),
        [_, size] => Tolerance::Absolute(
            size.parse()
                .ok()
                .filter(|&size| size >= 0.0)
                .with_context(|| format!("'{size}' is no tolerance"))?,
        ),
        _ => bail!("a tolerance is 'tolerance N' or 'tolerance N ulp'"),
    }))
}

/// `None` for `NULL`.
fn contents(
    element: Element,
    count: usize,
    words: &[&str],
    seed: u64,
    path: &Path,
) -> Result<Option<Data>> {
    let scalar = element.scalar;
    let read = |words: &[&str]| {
        words
            .iter()
            .map(|word| {
                scalar
                    .parse(word)
                    .with_context(|| format!("'{word}' is no {scalar}"))
            })
            .collect::<Result<Vec<u64>>>()
    };
    let bytes = match words {
        [word] if is_null(word) => return Ok(None),
        ["random" | "RANDOM"] => element.pack(
            count,
            super::generate::values(scalar, seed, super::generate::Spread::Finite),
        ),
        ["repeat" | "REPEAT", pattern @ ..] if !pattern.is_empty() => {
            element.pack(count, read(pattern)?.into_iter().cycle())
        }
        ["file", name @ ..] => {
            let data = read_data(&beside(path, &name.join(" ")), Some(element))?;
            if data.bytes.len() != count * element.size() {
                bail!(
                    "{} holds {} of {element}, not {count}",
                    name.join(" "),
                    data.bytes.len() / element.size()
                );
            }
            return Ok(Some(data));
        }
        _ if words.len() != count * element.width => bail!(
            "{element}[{count}] takes {} values, and {} are given",
            count * element.width,
            words.len()
        ),
        _ => element.pack(count, read(words)?.into_iter()),
    };
    Ok(Some(Data {
        element,
        bytes: bytes.into(),
    }))
}
