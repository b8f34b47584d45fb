//! clang's command line for a variant.

use anyhow::{Context, Result};

use crate::input::Dialect;
use crate::target::Target;
use crate::variant::Variant;
use crate::worker::{Cancel, Limits, Program};

/// What the preprocessor's output keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::Args)]
#[command(next_help_heading = "What preprocessed source keeps")]
pub struct Preprocess {
    /// Comments
    #[arg(long)]
    pub comments: bool,
    /// Line markers
    #[arg(long)]
    pub line_markers: bool,
    /// Macro definitions
    #[arg(long)]
    pub defines: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Preprocess(Preprocess),
    /// Bitcode on which no pass has run, without the builtin library.
    Unlinked,
    /// The same, with it.
    Linked,
}

/// Options of the driver that `-cc1` spells otherwise.
const FOR_CC1: [(&str, &[&str]); 3] = [
    ("-g", &["-debug-info-kind=limited", "-dwarf-version=5"]),
    (
        "-gline-tables-only",
        &["-debug-info-kind=line-tables-only", "-dwarf-version=5"],
    ),
    ("-g0", &[]),
];

/// For HIP and CUDA, `-target` would name the host.
fn machine(variant: &Variant) -> Vec<String> {
    let (frontend, Target { triple, cpu, .. }) = (&variant.pipeline.frontend, &variant.target);
    let mut words = match frontend.language {
        Dialect::OpenCl if frontend.cc1 => vec!["-triple".into(), triple.clone()],
        Dialect::OpenCl => vec!["-target".into(), triple.clone()],
        Dialect::Hip | Dialect::Cuda => return vec![format!("--offload-arch={cpu}")],
        Dialect::Brook => return Vec::new(),
    };
    match frontend.cc1 {
        _ if cpu.is_empty() => {}
        true => words.extend(["-target-cpu".into(), cpu.clone()]),
        false if triple.starts_with("nvptx") => words.push(format!("-march={cpu}")),
        false => words.push(format!("-mcpu={cpu}")),
    }
    words
}

/// The language, the target and the options: all but what to do, and on which file.
fn settings(variant: &Variant) -> Vec<String> {
    let (frontend, target) = (&variant.pipeline.frontend, &variant.target);
    let mut words = machine(variant);
    for feature in target
        .features
        .split(',')
        .filter(|feature| !feature.is_empty())
    {
        let signed = if feature.starts_with(['+', '-']) {
            feature.into()
        } else {
            format!("+{feature}")
        };
        words.extend(inner(variant, &["-target-feature", &signed]));
    }
    let language = match frontend.language {
        Dialect::OpenCl => "cl",
        Dialect::Hip => "hip",
        Dialect::Cuda => "cuda",
        Dialect::Brook => "c",
    };
    words.extend(["-x".into(), language.into(), format!("-{}", variant.level)]);
    words.extend(frontend.args.iter().cloned());
    for option in &variant.options {
        let spelled = FOR_CC1
            .iter()
            .find(|(name, _)| frontend.cc1 && name == option);
        match (frontend.rewrite.get(option), spelled) {
            (Some(rewritten), _) => words.extend(rewritten.iter().cloned()),
            (None, Some((_, spelling))) => words.extend(spelling.iter().map(|&word| word.into())),
            (None, None) => words.push(option.clone()),
        }
    }
    words.extend((variant.includes.iter()).map(|folder| format!("-I{}", folder.display())));
    // Source that comes on standard input has no folder of its own to include from.
    if let Some(folder) = variant
        .input
        .path
        .parent()
        .filter(|folder| !variant.input.on_disk && folder.is_dir())
    {
        words.extend(["-iquote".into(), folder.display().to_string()]);
    }
    words
}

/// Options for the compiler proper, whoever gets the command line.
fn inner(variant: &Variant, options: &[&str]) -> Vec<String> {
    let prefix = (!variant.pipeline.frontend.cc1).then_some("-Xclang");
    options
        .iter()
        .flat_map(|&option| prefix.into_iter().chain([option]))
        .map(str::to_owned)
        .collect()
}

/// Everything but the input and the output.
pub fn arguments(variant: &Variant, action: Action) -> Vec<String> {
    let cc1 = variant.pipeline.frontend.cc1;
    let mut words = vec![
        if cc1 {
            "-cc1"
        } else {
            "-fno-crash-diagnostics"
        }
        .to_owned(),
    ];
    words.extend(settings(variant));
    if let Action::Preprocess(keep) = action {
        let switches = [
            (true, "-E"),
            (keep.comments, "-C"),
            (!keep.line_markers, "-P"),
            (keep.defines, "-dD"),
        ];
        words.extend(
            switches
                .iter()
                .filter(|(on, _)| *on)
                .map(|&(_, flag)| flag.into()),
        );
        return words;
    }
    let emit = if cc1 {
        ["-emit-llvm-bc", "-emit-llvm-uselists"]
    } else {
        ["-emit-llvm", "-c"]
    };
    words.extend(emit.map(str::to_owned));
    words.extend(inner(variant, &["-disable-llvm-passes"]));
    if let Some(library) = variant.libclc.as_ref().filter(|_| action == Action::Linked) {
        words.extend(inner(
            variant,
            &["-mlink-builtin-bitcode", &library.to_string_lossy()],
        ));
    }
    words
}

/// The input as clang is told of it, such that it cannot be taken for an option or a file of options.
pub fn source_argument(variant: &Variant) -> String {
    match variant.input.name() {
        _ if !variant.input.on_disk => "-".into(),
        name if name.starts_with(['-', '@']) => format!("./{name}"),
        name => name,
    }
}

/// libclang takes the driver's options, and does not know where clang's headers are.
pub fn libclang_arguments(variant: &Variant, cancel: &Cancel) -> Result<Vec<String>> {
    let clang = variant
        .toolchain
        .clang
        .clone()
        .context("there is no clang")?;
    let (asked, _) =
        Program::new([clang, "-print-resource-dir".into()]).run(Limits::QUERY, cancel)?;
    let resources = String::from_utf8_lossy(&asked.console).trim().to_owned();
    let mut words = vec![
        format!("-isystem{resources}/include"),
        "-ferror-limit=200".into(),
    ];
    if variant.pipeline.frontend.cc1 {
        words.extend(
            [
                "-target",
                &variant.target.triple,
                "-x",
                "cl",
                "-nogpulib",
                "-cl-no-stdinc",
            ]
            .map(str::to_owned),
        );
        words.extend(
            settings(variant)
                .into_iter()
                .flat_map(|word| ["-Xclang".into(), word]),
        );
    } else {
        words.extend(settings(variant));
    }
    Ok(words)
}
