//! Writes a layout as SVG: the terminal's picture, with real lines.

use std::io::{self, Write};

use super::diagram::printable;
use super::{Change, Diagram, Layout, Link, Node, Point, Zoom};
use crate::listing::EdgeKind;

/// The size of a cell in pixels. A monospace glyph of 13 pixels is a little under 8 wide.
const WIDTH: usize = 8;
const HEIGHT: usize = 18;

const PLAIN: &str = "#57606a";
const GREEN: &str = "#1a7f37";
const RED: &str = "#cf222e";
const BLUE: &str = "#0969da";
const PURPLE: &str = "#8250df";
const ORANGE: &str = "#bc4c00";

pub(super) fn node_colour(node: &Node) -> &'static str {
    match node.change {
        _ if node.damaged => RED,
        Change::Removed => RED,
        Change::Added => GREEN,
        _ if node.irreducible => PURPLE,
        _ if node.divergent => ORANGE,
        _ => PLAIN,
    }
}

pub(super) fn link_colour(link: &Link) -> &'static str {
    match (link.change, link.kind) {
        (Change::Removed, _) => RED,
        (Change::Added, _) => GREEN,
        _ if link.back => PURPLE,
        (_, EdgeKind::True) => BLUE,
        (_, EdgeKind::False) => ORANGE,
        _ => PLAIN,
    }
}

/// At most `cells` wide.
fn escaped(text: &str, cells: usize) -> String {
    let mut used = 0;
    let mut kept: String = printable(text)
        .map_while(|(c, width)| {
            used += width;
            (used <= cells).then_some(c)
        })
        .collect();
    if used > cells && kept.pop().is_some() {
        kept.push('…');
    }
    kept.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// The middle of a cell, inside a margin of one cell.
fn centre(point: Point) -> (usize, usize) {
    (
        point.x * WIDTH + WIDTH * 3 / 2,
        point.y * HEIGHT + HEIGHT * 3 / 2,
    )
}

pub fn write(diagram: &Diagram, layout: &Layout, out: &mut impl Write) -> io::Result<()> {
    let (width, height) = ((layout.width + 2) * WIDTH, (layout.height + 2) * HEIGHT);
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="monospace" font-size="13" xml:space="preserve">"#
    )?;
    writeln!(
        out,
        "<title>{}</title>",
        escaped(&diagram.title, usize::MAX)
    )?;
    writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    let dashes = |change| {
        if change == Change::Removed {
            r#" stroke-dasharray="4 3""#
        } else {
            ""
        }
    };
    for ((link, route), label) in diagram
        .links
        .iter()
        .zip(&layout.routes)
        .zip(diagram.labels())
    {
        let [start, .., end] = route[..] else {
            continue;
        };
        let points: Vec<_> = route
            .iter()
            .map(|&point| centre(point))
            .map(|(x, y)| format!("{x},{y}"))
            .collect();
        let (points, colour, weight) = (
            points.join(" "),
            link_colour(link),
            if link.back { 2.5 } else { 1.2 },
        );
        let dashes = dashes(link.change);
        writeln!(
            out,
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{weight}"{dashes}/>"#
        )?;
        if diagram.zoom == Zoom::Dots {
            continue;
        }
        let ((x, y), target) = (centre(end), layout.boxes[link.to]);
        let head = if end.y == target.y {
            "l-4-7h8z"
        } else {
            "l-8-4v8z"
        };
        writeln!(out, r#"<path d="M{x} {y}{head}" fill="{colour}"/>"#)?;
        let (label, x, y) = match (link.kind, centre(start)) {
            (EdgeKind::True, (x, y)) => ("T", x + 3, y + 11),
            (EdgeKind::False, (x, y)) => ("F", x + 3, y + 11),
            _ => (label, x + 7, y - 4),
        };
        if !label.is_empty() {
            writeln!(
                out,
                r#"<text x="{x}" y="{y}" font-size="10" fill="{colour}">{}</text>"#,
                escaped(label, target.width - 4)
            )?;
        }
    }
    for (node, rect) in diagram.nodes.iter().zip(&layout.boxes) {
        let ((x, y), colour) = (
            centre(Point {
                x: rect.x,
                y: rect.y,
            }),
            node_colour(node),
        );
        let heading = node.heading();
        if diagram.zoom == Zoom::Dots {
            let name = escaped(&heading, usize::MAX);
            writeln!(
                out,
                r#"<circle cx="{x}" cy="{y}" r="5" fill="{colour}"><title>{name}</title></circle>"#
            )?;
            continue;
        }
        let (width, height, dashes) = (
            (rect.width - 1) * WIDTH,
            (rect.height - 1) * HEIGHT,
            dashes(node.change),
        );
        writeln!(
            out,
            r##"<rect x="{x}" y="{y}" width="{width}" height="{height}" rx="5" fill="#f6f8fa" stroke="{colour}"{dashes}/>"##
        )?;
        let (x, y, cells) = (x + WIDTH * 3 / 2, y + HEIGHT + 4, rect.width - 4);
        let tags = escaped(
            &node.tags,
            cells.saturating_sub(heading.chars().count() + 2),
        );
        let heading = escaped(&heading, cells);
        writeln!(
            out,
            r#"<text x="{x}" y="{y}"><tspan font-weight="bold">{heading}</tspan>  <tspan fill="{colour}">{tags}</tspan></text>"#
        )?;
        for (n, row) in node.rows.iter().enumerate() {
            writeln!(
                out,
                r#"<text x="{x}" y="{}">{}</text>"#,
                y + (n + 1) * HEIGHT,
                escaped(&row.text, cells)
            )?;
        }
    }
    writeln!(out, "</svg>")
}
