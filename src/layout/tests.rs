//! Random graphs against an independent checker of the geometry, and a few pictures in full.

use std::collections::{BTreeSet, HashMap};

use proptest::prelude::*;

use super::*;
use crate::analysis::{damage, flow::Flow};
use crate::listing::{FunctionId, Listing};

fn random_diagram() -> impl Strategy<Value = Diagram> {
    let zoom = prop::sample::select(vec![Zoom::Dots, Zoom::Names, Zoom::Instructions]);
    let sizes = prop::collection::vec((0..30usize, 0..3usize), 1..40);
    let edges = prop::collection::vec((0..40usize, 0..40usize, any::<bool>()), 0..90);
    (zoom, sizes, edges, 0..16usize).prop_map(|(zoom, sizes, mut edges, cases)| {
        // Node 1 is a switch, and a third of the time nothing else leads to its cases.
        edges.retain(|&(_, to, near)| cases % 3 != 0 || !near && to >= 2 + cases);
        edges.extend((0..cases).flat_map(|case| [(0, 1, false), (1, 2 + case, false)]));
        let row = Row {
            text: String::new(),
            line: 0,
            is_code: true,
        };
        let node = |&(width, rows): &(usize, usize)| Node {
            name: "x".repeat(width),
            rows: vec![row.clone(); rows],
            ..Node::default()
        };
        // Half of the edges are short and forward, as in real code.
        let ends = |&(from, to, near): &(usize, usize, bool)| {
            (
                from % sizes.len(),
                if near { from + 1 + to % 3 } else { to } % sizes.len(),
            )
        };
        let links = edges
            .iter()
            .map(ends)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|(from, to)| Link::new(from, to));
        Diagram {
            title: String::new(),
            zoom,
            nodes: sizes.iter().map(node).collect(),
            links: links.collect(),
        }
    })
}

/// Every cell of a route, each with whether the route turns there and whether it arrives sideways.
fn cells(route: &[Point]) -> Vec<(Point, bool, bool)> {
    let mut cells = vec![(route[0], false, false)];
    for pair in route.windows(2) {
        let (mut at, to) = (pair[0], pair[1]);
        assert!(
            (at.x == to.x) != (at.y == to.y),
            "{at:?} to {to:?} is not a straight line"
        );
        let toward =
            |from: usize, to: usize| from + usize::from(from < to) - usize::from(from > to);
        while at != to {
            at = Point {
                x: toward(at.x, to.x),
                y: toward(at.y, to.y),
            };
            cells.push((at, at == to, pair[0].y == to.y));
        }
    }
    cells
}

fn check_geometry(diagram: &Diagram, layout: &Layout) {
    for (n, rect) in layout.boxes.iter().enumerate() {
        assert!(
            layout.boxes[..n].iter().all(|other| !other.meets(rect)),
            "box {n} overlaps another"
        );
    }
    let mut used: HashMap<Point, Vec<(&Link, bool, bool)>> = HashMap::new();
    for (link, route) in diagram.links.iter().zip(&layout.routes) {
        let cells = cells(route);
        let [(start, ..), between @ .., (end, ..)] = &cells[..] else {
            panic!("{link:?} has no route")
        };
        let (from, to) = (layout.boxes[link.from], layout.boxes[link.to]);
        assert!(
            from.contains(*start) && start.y + 1 == from.bottom(),
            "{link:?} does not leave its box"
        );
        assert!(
            to.contains(*end) && (end.y == to.y || end.x == to.x),
            "{link:?} does not reach its box"
        );
        for &(point, turns, sideways) in between {
            assert!(point.x < layout.width && point.y < layout.height);
            assert!(
                !layout.boxes.iter().any(|rect| rect.contains(point)),
                "{link:?} crosses a box at {point:?}"
            );
            for &(other, other_turns, other_sideways) in used.entry(point).or_default().iter() {
                let crosses = !turns && !other_turns && sideways != other_sideways;
                assert!(
                    crosses || other.from == link.from || other.to == link.to,
                    "{link:?} joins {other:?} at {point:?}"
                );
            }
            used.entry(point).or_default().push((link, turns, sideways));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 600, ..ProptestConfig::default() })]

    #[test]
    fn every_edge_joins_its_boxes_and_crosses_none(diagram in random_diagram()) {
        check_geometry(&diagram, &Layout::of(&diagram));
    }

    #[test]
    fn a_view_shows_what_the_whole_picture_has_there(diagram in random_diagram(), x in 0..40usize, y in 0..40usize) {
        let layout = Layout::of(&diagram);
        let paint = |x, y, width, height| canvas::Canvas::paint(&diagram, &layout, Rect { x, y, width, height }, |_| 0);
        let (whole, part) = (paint(0, 0, x + 30, y + 10), paint(x, y, 30, 10));
        prop_assert!(whole.rows().skip(y).map(|row| &row[x..]).eq(part.rows()));
    }
}

/// `a>b,c b>c` is a function in which `a` branches to `b` or `c`.
fn function(blocks: &str) -> Listing {
    let block = |block: &str| {
        let (name, targets) = block.split_once('>').unwrap_or((block, ""));
        match targets.split_once(',') {
            Some((yes, no)) => format!("{name}:\n  br i1 true, label %{yes}, label %{no}\n"),
            None if targets.is_empty() => format!("{name}:\n  ret void\n"),
            None => format!("{name}:\n  br label %{targets}\n"),
        }
    };
    Listing::parse(format!(
        "define void @f() {{\n{}}}\n",
        blocks.split(' ').map(block).collect::<String>()
    ))
}

fn draw(listing: &Listing, options: cfg::Options) -> (Diagram, Layout, String) {
    let flow = Flow::of(listing, FunctionId(0));
    let damage = damage::find(listing, &flow);
    let (diagram, _) = cfg::diagram(
        listing,
        &flow,
        &cfg::Options {
            damage: &damage,
            ..options
        },
    );
    let (layout, mut text) = (Layout::of(&diagram), Vec::new());
    check_geometry(&diagram, &layout);
    canvas::write(&diagram, &layout, &mut text).unwrap();
    (diagram, layout, String::from_utf8(text).unwrap())
}

const NESTED: &str =
    "entry>outer outer>inner,exit inner>then,latch then>latch latch>inner,next next>outer exit";

#[test]
fn pictures() {
    let plain = cfg::Options::default();
    let (old, new) = (
        function("a>b,c b>d c>d d"),
        function("a>b,flow b>flow flow>d d"),
    );
    let became = vec![Some((0, true)), Some((1, true)), None, Some((3, false))];
    let before = cfg::Before {
        listing: &old,
        function: FunctionId(0),
        became,
    };
    let pictures = [
        draw(&function(NESTED), plain),
        draw(
            &function(NESTED),
            cfg::Options {
                zoom: Zoom::Dots,
                ..plain
            },
        ),
        draw(
            &function(NESTED),
            cfg::Options {
                folded: &[2],
                ..plain
            },
        ),
        draw(
            &function(NESTED),
            cfg::Options {
                focus: Some((3, 1)),
                ..plain
            },
        ),
        draw(&function("entry>a,b a>b b>a,exit exit"), plain),
        draw(
            &function("entry>a,gone a lost>a"),
            cfg::Options {
                zoom: Zoom::Instructions,
                ..plain
            },
        ),
        draw(
            &new,
            cfg::Options {
                before: Some(&before),
                ..plain
            },
        ),
    ];
    insta::assert_snapshot!(pictures.map(|(.., text)| text).join("\n"));
}

#[test]
fn the_cases_of_a_large_switch_hang_from_one_trunk() {
    let cases: String = (1..6)
        .map(|n| format!("i32 {n}, label %case{n}\n"))
        .collect();
    let blocks: String = (1..6).map(|n| format!("case{n}:\n  br i1 true, label %then{n}, label %latch\nthen{n}:\n  br label %latch\n")).collect();
    let listing = Listing::parse(format!(
        "define void @f() {{\nentry:\n  br label %head\nhead:\n  switch i32 0, label %exit [\n{cases}]\n{blocks}latch:\n  br label %head\nexit:\n  ret void\n}}\n"
    ));
    insta::assert_snapshot!(draw(&listing, cfg::Options::default()).2);
}

#[test]
fn reordering_blocks_and_inverting_branches_moves_nothing() {
    let places = |blocks| {
        let (diagram, layout, _) = draw(&function(blocks), cfg::Options::default());
        diagram
            .nodes
            .into_iter()
            .map(|node| node.name)
            .zip(layout.boxes)
            .collect::<HashMap<_, _>>()
    };
    assert_eq!(
        places("entry>a,b a>c,d b>d c>d d"),
        places("entry>b,a d b>d c>d a>d,c")
    );
}

#[test]
fn a_hundred_thousand_blocks_deep_stay_narrow() {
    let blocks: Vec<_> = (0..100_000)
        .map(|n| format!("b{n}>b{},b{}", n + 1, n + 2))
        .collect();
    let listing = function(&(blocks.join(" ") + " b100000 b100001"));
    let (diagram, _) = cfg::diagram(
        &listing,
        &Flow::of(&listing, FunctionId(0)),
        &cfg::Options::default(),
    );
    assert!(Layout::of(&diagram).width < 200);
}

#[test]
fn names_stay_text_in_every_format() {
    let listing = Listing::parse("define void @f() {\n\"<a>&\\22\u{1b}[2J\":\n  ret void\n}\n");
    let (diagram, layout, text) = draw(&listing, cfg::Options::default());
    let (mut dot, mut svg) = (Vec::new(), Vec::new());
    dot::write(&diagram, &mut dot).unwrap();
    svg::write(&diagram, &layout, &mut svg).unwrap();
    let [dot, svg] = [dot, svg].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(text.contains("<a>&\\22\u{fffd}[2J"));
    assert!(dot.contains("label=\"<a>&amp;\\\\22\u{fffd}[2J\""));
    assert!(svg.contains(">&lt;a&gt;&amp;\\22\u{fffd}[2J<"));
}
