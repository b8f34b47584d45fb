//! The config file on the command line: its defaults, and `phiscope config`.

use anyhow::{Context, Result, bail};
use clap::{Arg, Command};
use toml::Value;

use super::{Status, print};
use crate::nearest::suggest;
use crate::{config, tui};

const TEMPLATE: &str = r#"# The workbench's colours: dark, light, neutral or plain.
# theme = "dark"

# Names for --llvm: an install prefix, a build folder or a libLLVM.
[toolchains]
# dev = "~/llvm-project/build"

# For an option that is not given: any under "What to compile with" in --help, and jobs.
[defaults]
# llvm = "dev"
# cpu = "oland"
# O = 2
# options = "-cl-fast-relaxed-math"
# I = ["/usr/share/darktable/kernels"]
# timeout = 60

# The keys of a command, in place of its own. Another command that had one of them loses it.
# A key is a character or a name, after any of ctrl-, alt- and shift-; "g d" is two in a row.
[keys]
"#;

/// Print a config file to copy and change, with every key of the workbench
#[derive(clap::Args)]
#[command(
    after_help = "The file is optional. It is ~/.config/phiscope/config.toml, or what PHISCOPE_CONFIG names.\n\n\
    Examples:\n  mkdir -p ~/.config/phiscope && phiscope config > ~/.config/phiscope/config.toml\n  phiscope config --path"
)]
pub struct Args {
    /// Print where the file is looked for
    #[arg(long)]
    path: bool,
}

pub fn run(args: &Args) -> Result<Status> {
    print::text(&match args.path {
        true => format!("{}\n", config::path().display()),
        false => TEMPLATE.to_owned() + &tui::key_settings(),
    })?;
    Ok(Status::Well)
}

fn spelling(arg: &Arg) -> Option<String> {
    let short = arg.get_short().map(String::from);
    arg.get_long().map(str::to_owned).or(short)
}

fn words(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(words).collect(),
        other => vec![other.to_string()],
    }
}

/// The command line, with the config file's defaults for its own.
pub fn with_defaults(plain: Command) -> Result<Command> {
    let settable: Vec<_> = plain
        .get_arguments()
        .filter(|arg| {
            arg.get_help_heading() == Some("What to compile with") || arg.get_id() == "jobs"
        })
        .filter_map(|arg| Some((spelling(arg)?, arg.get_id().clone())))
        .collect();
    let mut command = plain.clone();
    for (name, value) in &config::get().defaults {
        let Some((_, id)) = settable.iter().find(|(own, _)| own == name) else {
            let nearest = suggest(name, settable.iter().map(|(own, _)| &**own));
            bail!("[defaults] cannot set '{name}'{nearest}");
        };
        let (values, dashes) = (words(value), if name.len() == 1 { "-" } else { "--" });
        let given = values.iter().map(|value| format!("{dashes}{name}={value}"));
        let tried = plain
            .clone()
            .try_get_matches_from([String::new(), "file".into()].into_iter().chain(given));
        if let Err(error) = tried {
            let error = error.to_string();
            let first = error.lines().next().context("clap gave no reason")?;
            bail!("[defaults] {name}: {}", first.trim_start_matches("error: "));
        }
        let set = |arg: Arg| match arg.get_id() == id {
            true => arg.default_values(values.clone()),
            false => arg,
        };
        command = command
            .mut_args(set)
            .mut_subcommands(|own| own.mut_args(set));
    }
    Ok(command)
}
