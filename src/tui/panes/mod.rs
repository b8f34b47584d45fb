//! The parts of the screen that stay whichever view is shown.

pub mod functions;
pub mod header;
pub mod heading;
pub mod status;
pub mod steps;
pub mod tabs;

use ratatui::text::{Line, Span};

use super::theme::Theme;
use super::widgets::frame;
use super::widgets::search::Search;

/// A list's title, with its filter if it has one.
fn list_title(name: &str, filter: Option<&Search>, focused: bool, theme: &Theme) -> Line<'static> {
    let mut title = frame::title(name, focused, theme);
    title.extend(filter.map(|filter| Span::styled(format!("/{} ", filter.text), theme.key)));
    title
}
