//! `phiscope completions` and `phiscope man`: both are made from the command line's own definition.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Status, print};
use crate::output;

/// Print a shell's completions
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  source <(phiscope completions bash)\n  phiscope completions zsh > ~/.zfunc/_phiscope\n  \
    phiscope completions fish > ~/.config/fish/completions/phiscope.fish"
)]
pub struct Completions {
    shell: Shell,
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope man | man -l -\n  phiscope man -o ~/.local/share/man/man1"
)]
pub struct Pages {
    /// Write phiscope.1 and a page for each command there
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn completions(args: &Completions, mut command: Command) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "phiscope", &mut script);
    print::text(str::from_utf8(&script)?)?;
    Ok(Status::Well)
}

/// A page's file name and its text.
fn page(command: Command) -> Result<(String, String)> {
    let source = concat!("phiscope ", env!("CARGO_PKG_VERSION"));
    let (man, mut roff) = (Man::new(command).source(source), Vec::new());
    man.render(&mut roff)?;
    // The help's last words are prose, and then examples whose lines must stay as they are.
    let roff = String::from_utf8(roff)?
        .replace(".SH EXTRA\nExamples:", "Examples:")
        .replace(".SH EXTRA", ".SH NOTES")
        .replace("Examples:\n", ".SH EXAMPLES\n.nf\n");
    Ok((man.get_filename(), roff))
}

pub fn pages(args: &Pages, command: Command) -> Result<Status> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let Some(folder) = &args.output else {
        print::text(&page(command)?.1)?;
        return Ok(Status::Well);
    };
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for command in command.get_subcommands().chain([&command]) {
        let (name, roff) = page(command.clone())?;
        output::write(&folder.join(name), roff.as_bytes())?;
    }
    Ok(Status::Well)
}
