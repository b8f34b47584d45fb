//! Oclgrind's `.sim`: a program, a kernel, two sizes, and then `<header> values` for each argument.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{
    Argument, Buffer, Data, Element, Launch, SIZE_LIMIT, Scalar, Source, Suite, beside,
    choose_kernel,
};
use crate::llvm::program::{Kernel, Parameter, Passing};

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| {
        line.split('#')
            .next()
            .unwrap_or_default()
            .split_whitespace()
    })
}

fn head(text: &str) -> Option<(&str, &str, [u64; 6])> {
    let mut words = words(text);
    let (program, kernel) = (words.next()?, words.next()?);
    let sizes: Vec<u64> = words
        .take(6)
        .map(|word| word.parse().ok())
        .collect::<Option<_>>()?;
    let named = !program.starts_with(['/', ';']) || program.len() > 3;
    Some((program, kernel, sizes.try_into().ok().filter(|_| named)?))
}

pub(super) fn parse_head(text: &std::sync::Arc<str>, path: &Path) -> Option<Suite> {
    let (program, kernel, _) = head(text)?;
    // Oclgrind looks for the program in the working folder.
    let program = Some(beside(path, program))
        .filter(|file| file.exists() || !path.exists())
        .unwrap_or(program.into());
    Some(Suite {
        name: kernel.into(),
        program: Some(Source::File(program)),
        simulation: Some(text.clone()),
        ..Suite::default()
    })
}

pub(super) fn parse(text: &str, kernels: &[Kernel]) -> Result<Launch> {
    let (_, name, [x, y, z, a, b, c]) = head(text).expect("it was read before");
    let kernel = choose_kernel(kernels, Some(name))?;
    let rest = words(text).skip(8).collect::<Vec<_>>().join(" ");
    let given: Vec<&str> = rest.split('<').collect();
    ensure!(
        given[0].is_empty(),
        "an argument starts with a header such as <size=4>, not with '{}'",
        given[0].trim()
    );
    ensure!(
        given.len() - 1 == kernel.parameters.len(),
        "the kernel {name} takes {} arguments, and {} are given",
        kernel.parameters.len(),
        given.len() - 1
    );
    let read = |(place, (text, parameter)): (usize, (&&str, &Parameter))| {
        Ok((
            place,
            argument(text, parameter).with_context(|| format!("argument {place}"))?,
        ))
    };
    Ok(Launch {
        name: name.into(),
        kernel: Some(name.into()),
        dimensions: 3,
        global: [x, y, z],
        local: Some([a, b, c]),
        arguments: given[1..]
            .iter()
            .zip(&kernel.parameters)
            .enumerate()
            .map(read)
            .collect::<Result<_>>()?,
        ..Launch::default()
    })
}

fn argument(text: &str, parameter: &Parameter) -> Result<Argument> {
    let (header, values) = text.split_once('>').context("its header has no '>'")?;
    let has = |flag: &str| header.split(' ').any(|word| word == flag);
    let field = |key: &str| {
        header
            .split(' ')
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    };
    let known = |word: &str| {
        [
            "", "size", "fill", "range", "dump", "hex", "null", "noinit", "ro", "wo",
        ]
        .contains(&word.split('=').next().unwrap_or_default())
    };
    let mut scalar =
        Element::parse(&parameter.type_name).map_or(Scalar::Uchar, |element| element.scalar);
    for word in header.split(' ').filter(|word| !known(word)) {
        scalar = word
            .parse()
            .ok()
            .with_context(|| format!("a header cannot hold '{word}'"))?;
    }
    if has("null") {
        return Ok(Argument::Null(0));
    }
    let size = field("size")
        .and_then(|size| size.parse().ok())
        .filter(|size| (1..=SIZE_LIMIT).contains(size));
    let size =
        size.with_context(|| format!("it needs size=BYTES, from 1 to {SIZE_LIMIT}"))? as usize;
    match parameter.passing {
        Passing::Local => return Ok(Argument::Null(size as u64)),
        Passing::Opaque => return Ok(Argument::Opaque),
        _ => ensure!(
            size.is_multiple_of(scalar.size()),
            "{size} bytes are no whole number of {scalar}"
        ),
    }
    let (element, count, dump) = (Element::of(scalar), size / scalar.size(), has("dump"));
    let read = |word: &str| {
        // C++ streams know no octal.
        let text = match scalar.format() {
            None if has("hex") => Some(format!("0x{}", word.trim_start_matches("0x"))),
            None => word.parse::<i128>().ok().map(|number| number.to_string()),
            Some(_) => Some(word.into()),
        };
        text.and_then(|text| scalar.parse(&text))
            .with_context(|| format!("'{word}' is no {scalar}"))
    };
    let bytes = if has("noinit") && parameter.passing != Passing::Value {
        return Ok(Argument::Buffer(Buffer {
            element,
            size,
            initial: None,
            expected: None,
            dump,
        }));
    } else if let Some(value) = field("fill") {
        element.pack(1, std::iter::once(read(value)?)).repeat(count)
    } else if let Some(range) = field("range") {
        let [start, step, end] = range.split(':').map(read).collect::<Result<Vec<_>>>()?[..] else {
            bail!("a range is START:STEP:END");
        };
        let value = |bits| {
            scalar
                .format()
                .map_or(scalar.rank(bits) as f64, |format| format.decode(bits))
        };
        let made = ((value(end) - value(start)) / value(step)).round() + 1.0;
        ensure!(
            made == count as f64,
            "the range {range} has {made} values, and {size} bytes hold {count}"
        );
        let next = |&bits: &u64| {
            Some(scalar.format().map_or(bits.wrapping_add(step), |format| {
                format.encode(format.decode(bits) + format.decode(step))
            }))
        };
        element.pack(count, std::iter::successors(Some(start), next))
    } else {
        let values = values
            .split_whitespace()
            .map(read)
            .collect::<Result<Vec<_>>>()?;
        ensure!(
            values.len() == count,
            "{size} bytes take {count} values, and {} are given",
            values.len()
        );
        element.pack(count, values.into_iter())
    };
    let data = Data {
        element,
        bytes: bytes.into(),
    };
    Ok(match parameter.passing {
        Passing::Value => Argument::Value(data),
        _ => Argument::Buffer(Buffer {
            dump,
            ..Buffer::holding(data)
        }),
    })
}
