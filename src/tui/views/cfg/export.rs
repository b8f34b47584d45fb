//! Writes the graph in view to a file, in the format that its name asks for.

use std::path::Path;

use anyhow::Result;

use super::scene::Scene;
use crate::layout::{canvas, dot, svg};
use crate::output;
use crate::tui::derived::Same;
use crate::tui::overlays::Prompt;
use crate::tui::state::State;

pub fn ask(scene: Same<Scene>, state: &mut State) {
    state.show(Prompt::new(
        " write the graph to (.svg, .dot or .txt): ",
        move |name, state| {
            let said = write(&scene, Path::new(name.trim())).map(|()| format!("wrote {name}"));
            state.say(said.unwrap_or_else(|error| format!("{error:#}")));
        },
    ));
}

fn write(
    Scene {
        diagram, layout, ..
    }: &Scene,
    path: &Path,
) -> Result<()> {
    anyhow::ensure!(
        !path.exists(),
        "{} exists; choose another name",
        path.display()
    );
    let mut bytes = Vec::new();
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("svg") => svg::write(diagram, layout, &mut bytes)?,
        Some("dot" | "gv") => dot::write(diagram, &mut bytes)?,
        _ => canvas::write(diagram, layout, &mut bytes)?,
    }
    output::write(path, &bytes)
}
