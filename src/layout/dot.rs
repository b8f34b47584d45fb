//! Writes a diagram for Graphviz, which lays it out afresh. Nodes are numbered, and names appear only
//! in escaped labels.

use std::io::{self, Write};

use super::diagram::printable;
use super::svg::{link_colour, node_colour};
use super::{Change, Diagram, Zoom};
use crate::listing::EdgeKind;

fn escaped(text: &str) -> String {
    let plain: String = printable(text).map(|(c, _)| c).collect();
    plain
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}

pub fn write(diagram: &Diagram, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "digraph \"{}\" {{", escaped(&diagram.title))?;
    let shape = if diagram.zoom == Zoom::Dots {
        "point"
    } else {
        "box"
    };
    writeln!(
        out,
        "  node [shape={shape}, style=rounded, fontname=monospace];"
    )?;
    for (id, node) in diagram.nodes.iter().enumerate() {
        let mut label = escaped(format!("{}  {}", node.heading(), node.tags).trim_end());
        if !node.rows.is_empty() {
            label += "\\l";
            label.extend(node.rows.iter().map(|row| escaped(&row.text) + "\\l"));
        }
        writeln!(
            out,
            "  n{id} [label=\"{label}\", color=\"{}\"];",
            node_colour(node)
        )?;
    }
    for link in &diagram.links {
        // A label in the middle of an edge takes a rank of its own, which makes `dot` ten times slower.
        let label = match link.kind {
            EdgeKind::True => ", taillabel=T".into(),
            EdgeKind::False => ", taillabel=F".into(),
            _ if link.label.is_empty() => String::new(),
            _ => format!(", headlabel=\"{}\"", escaped(&link.label)),
        };
        let style = match link.change {
            Change::Removed => ", style=dashed",
            _ if link.back => ", style=bold, constraint=false",
            _ => "",
        };
        let colour = link_colour(link);
        writeln!(
            out,
            "  n{} -> n{} [color=\"{colour}\"{label}{style}];",
            link.from, link.to
        )?;
    }
    writeln!(out, "}}")
}
