//! Writes the graph in view to a file, in the format that its name asks for.

use std::path::Path;

use anyhow::Result;

use super::scene::Scene;
use crate::layout::{canvas, dot, svg};
use crate::output;
use crate::tui::derived::Same;
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::{files, recall};

pub fn ask(scene: Same<Scene>, state: &mut State) {
    let label = " write the graph to (.svg, .dot or .txt): ";
    state.show(files::new_file(label, move |path, state| {
        let command = recall::command_line(Command::ShowCfg, state);
        let said = write(&scene, &path, &command).map(|()| format!("wrote {}", path.display()));
        state.say(said.unwrap_or_else(|error| format!("{error:#}")));
    }));
}

fn write(scene: &Scene, path: &Path, command: &str) -> Result<()> {
    let (diagram, layout, mut bytes) = (&scene.diagram, &scene.layout, Vec::new());
    let signature = match path.extension().and_then(|extension| extension.to_str()) {
        Some("svg") => {
            svg::write(diagram, layout, &mut bytes)?;
            // An XML comment cannot hold the two dashes of an option.
            format!("<?command {}?>\n", command.replace("?>", "? >"))
        }
        Some("dot" | "gv") => {
            dot::write(diagram, &mut bytes)?;
            format!("// {command}\n")
        }
        _ => {
            canvas::write(diagram, layout, &mut bytes)?;
            format!("# {command}\n")
        }
    };
    output::write(path, &[&bytes, signature.as_bytes()].concat())
}
