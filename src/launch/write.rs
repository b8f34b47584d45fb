//! Launches as piglit's text.

use std::fmt::Write;

use super::{Argument, Data, Element, Launch, Tolerance};

/// Text that cannot end its line, nor the comment that it may stand in.
fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() || "#\\".contains(c), " ")
        .replace("*/", "* /")
}

fn values(element: Element, bytes: &[u8]) -> String {
    let shown: Vec<String> = element
        .places(bytes.len())
        .map(|place| element.scalar.show(element.scalar.get(bytes, place)))
        .collect();
    if shown.len() > 16 && shown.iter().all(|value| *value == shown[0]) {
        return format!("repeat {}", shown[0]);
    }
    shown
        .chunks(16)
        .map(|line| line.join(" "))
        .collect::<Vec<_>>()
        .join(" \\\n    ")
}

/// piglit's values are of one type, so it takes a struct only as a vector. Any other is an array.
fn value_type(Data { element, bytes }: &Data) -> String {
    match (element.width, bytes.len() / element.size()) {
        (_, 1) => element.to_string(),
        (1, count @ (2 | 4 | 8 | 16)) => format!("{element}{count}"),
        (_, count) => format!("{element}[{count}]"),
    }
}

/// `settings` are further lines of its `[config]`.
pub fn piglit_text(name: &str, settings: &[(&str, &str)], launches: &[Launch]) -> String {
    let mut text = format!("[config]\nname: {}\n", plain(name));
    let mut line =
        |key: &str, value: &str| writeln!(text, "{key}{value}").expect("a string takes it");
    for (key, value) in settings.iter().filter(|(_, value)| !value.is_empty()) {
        line(key, &format!(": {}", plain(value)));
    }
    for launch in launches {
        let sizes = |[x, y, z]: [u64; 3]| format!("{x} {y} {z}");
        line("\n[test]\nname: ", &plain(&launch.name));
        launch
            .kernel
            .iter()
            .for_each(|kernel| line("kernel_name: ", &plain(kernel)));
        line("dimensions: ", &launch.dimensions.to_string());
        line("global_size: ", &sizes(launch.global));
        launch
            .local
            .iter()
            .for_each(|&local| line("local_size: ", &sizes(local)));
        if launch.offset != [0; 3] {
            line("global_offset: ", &sizes(launch.offset));
        }
        for (place, argument) in &launch.arguments {
            let buffer = |element: Element, size: usize, contents: &str| {
                format!(
                    "{place} buffer {element}[{}] {contents}",
                    size / element.size()
                )
            };
            match argument {
                Argument::Value(data) => line(
                    "arg_in: ",
                    &format!(
                        "{place} {} {}",
                        value_type(data),
                        values(data.element, &data.bytes)
                    ),
                ),
                Argument::Null(size) => line(
                    "arg_in: ",
                    &format!("{place} buffer uchar[{}] NULL", size.max(&1)),
                ),
                Argument::Opaque => line("arg_in: ", &format!("{place} image")),
                Argument::Buffer(own) => {
                    own.initial.iter().for_each(|data| {
                        line(
                            "arg_in: ",
                            &buffer(data.element, own.size, &values(data.element, &data.bytes)),
                        )
                    });
                    let contents = own.expected.as_ref().map(|expected| {
                        match (values(own.element, &expected.bytes), expected.tolerance) {
                            (values, None) => values,
                            (values, Some(Tolerance::Ulps(ulps))) => {
                                format!("{values} tolerance {ulps} ulp")
                            }
                            (values, Some(Tolerance::Absolute(size))) => {
                                format!("{values} tolerance {size}")
                            }
                        }
                    });
                    if let Some(contents) =
                        contents.or(own.initial.is_none().then(|| "NULL".into()))
                    {
                        line("arg_out: ", &buffer(own.element, own.size, &contents));
                    }
                }
            }
        }
    }
    text
}

/// The same as a comment at the top of source, or of IR.
pub fn header(text: &str, in_ir: bool) -> String {
    format!("/*!\n{text}!*/")
        .lines()
        .map(|line| {
            format!("{}{line}", if in_ir { "; " } else { "" })
                .trim_end()
                .to_owned()
                + "\n"
        })
        .collect()
}
