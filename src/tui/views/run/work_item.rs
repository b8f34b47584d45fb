//! One work-item's run: its values beside the IR, or its path on the graph.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{Ask, Run};
use crate::printable::printable;
use crate::run::Visits;
use crate::tui::state::State;
use crate::tui::views::View;
use crate::tui::views::divergence::Shown;
use crate::tui::widgets::{frame, words};

impl Run {
    pub(super) fn draw_work_item(
        &mut self,
        ask: &Ask,
        mut area: Rect,
        buffer: &mut Buffer,
        state: &State,
    ) {
        let (theme, shown) = (
            &state.theme,
            Shown::at_cursor(state).filter(|_| ask.point.is_some()),
        );
        let Some((shown, (_, followed))) = shown.zip(self.here.of(ask)) else {
            let why = if ask.point.is_some() {
                "Running…"
            } else {
                "A work-item's values stand beside IR: 3 goes to the front end's, and 4 to the optimised IR."
            };
            return frame::notice(area, buffer, why, theme.dim);
        };
        let (listing, none) = (&*shown.listing, Visits::default());
        let (blocks, visits) = (
            listing[shown.function].blocks,
            followed.functions.get(shown.name()).unwrap_or(&none),
        );
        let path: Vec<_> = visits
            .path
            .iter()
            .filter_map(|&place| blocks.iter().nth(place as usize))
            .collect();
        let names: Vec<&str> = path
            .iter()
            .take(200)
            .map(|&block| listing.str(listing[block].name))
            .collect();
        let title = match (names.is_empty(), followed.cut_short) {
            (true, _) => " it does not enter this function ".into(),
            (false, cut) => format!(
                " {}{} ",
                if cut { "its first steps: " } else { "" },
                names.join(" → ")
            ),
        };
        frame::rule(
            frame::take_top(&mut area, 1),
            buffer,
            Span::styled(
                words::clip(&printable(&title), area.width.into()),
                theme.accent,
            )
            .into(),
            theme,
        );
        if self.graph {
            self.cfg.path = path
                .iter()
                .zip(path.iter().skip(1).chain(path.last()))
                .map(|(&from, &to)| (from, to))
                .collect();
            return self.cfg.draw(area, buffer, state);
        }
        let width = (area.width / 4).min(36);
        let gutter = frame::take_left(&mut area, width);
        self.code.draw(area, buffer, state);
        for ((line, _), row) in self
            .code
            .window()
            .rows(listing.line_count())
            .zip(gutter.rows())
        {
            let seen = listing
                .instruction_at(line)
                .filter(|&id| listing[id].line() == line)
                .and_then(|id| {
                    let block = &listing[listing[id].block];
                    let function = &listing[block.function];
                    let place = (
                        function.blocks.position(listing[id].block)? as u32,
                        block.instructions.position(id)? as u32,
                    );
                    followed
                        .functions
                        .get(listing.str(function.name))?
                        .values
                        .get(&place)
                });
            if let Some((count, latest)) = seen {
                let fits = |skip: &usize| latest[*skip..].join(", ").len() + 8 <= width.into();
                let text = latest[(0..latest.len())
                    .find(fits)
                    .unwrap_or(latest.len().saturating_sub(1))..]
                    .join(", ");
                let times = Span::styled(
                    if *count > 1 {
                        format!(" ×{count}")
                    } else {
                        " ·".into()
                    },
                    theme.dim,
                );
                frame::ends(
                    row,
                    buffer,
                    times.into(),
                    Span::styled(text, theme.good).into(),
                );
            }
        }
    }
}
