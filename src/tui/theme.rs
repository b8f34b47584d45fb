//! The colours, by what they mean.
//!
//! The terminal's own foreground and background are never painted over. Tinted backgrounds need to
//! know whether it is dark or light, so until it has said, the theme is one of mid-tones that can
//! be read on both. Nothing is told by colour alone, which is why the plain theme loses nothing.

use std::env;

use ratatui::style::{Color, Style};

/// Which palette to use; `PHISCOPE_THEME` takes these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Shade {
    Dark,
    Light,
    Neutral,
    Plain,
}

impl Shade {
    /// The shade that the environment or the config file insists on, if any.
    pub fn chosen() -> Option<Shade> {
        if env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            return Some(Shade::Plain);
        }
        let named = env::var("PHISCOPE_THEME").ok();
        (named.and_then(|name| name.parse().ok())).or(Shade::configured().ok()?)
    }

    pub(super) fn configured() -> anyhow::Result<Option<Shade>> {
        let parse = |name: &String| {
            let wrong = |_| anyhow::anyhow!("theme = '{name}': give dark, light, neutral or plain");
            name.parse().map_err(wrong)
        };
        crate::config::get().theme.as_ref().map(parse).transpose()
    }

    pub fn next(self) -> Shade {
        match self {
            Shade::Dark => Shade::Light,
            Shade::Light => Shade::Neutral,
            Shade::Neutral => Shade::Plain,
            Shade::Plain => Shade::Dark,
        }
    }
}

/// What a piece of code is, in any of the languages shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Comment,
    Keyword,
    Opcode,
    Type,
    Value,
    Function,
    Label,
    Number,
    Text,
    /// Attributes, flags and metadata: there, but seldom what is looked for.
    Aside,
}

#[derive(Clone, Copy)]
pub struct Theme {
    pub shade: Shade,
    pub accent: Style,
    pub dim: Style,
    pub border: Style,
    pub error: Style,
    pub warning: Style,
    pub good: Style,
    /// Keys, in hints and in the help.
    pub key: Style,
    /// The current stage or tab.
    pub badge: Style,
    /// The chosen row of a list that has the focus, and of one that has not.
    pub selected: Style,
    pub chosen: Style,
    pub cursor_line: Style,
    pub cursor: Style,
    /// Matches of the search, and other mentions of the name under the cursor.
    pub found: Style,
    pub mention: Style,
    /// Whole lines of a diff, and the words in them that differ.
    pub added: Style,
    pub removed: Style,
    pub added_word: Style,
    pub removed_word: Style,
    hues: Hues,
}

#[derive(Clone, Copy)]
struct Hues {
    blue: Style,
    purple: Style,
    teal: Style,
    green: Style,
    orange: Style,
    yellow: Style,
}

/// A colour for dark and for light terminals, each as RGB and as the best of the 256, and one of
/// the 256 for when the background is not known.
struct Tone((u32, u8), (u32, u8), Option<u8>);

const BLUE: Tone = Tone((0x7aa2f7, 111), (0x1d5fc2, 26), Some(33));
const PURPLE: Tone = Tone((0xc49af7, 177), (0x8a3fc4, 91), Some(134));
const TEAL: Tone = Tone((0x5fc9c2, 80), (0x0b7a80, 30), Some(37));
const GREEN: Tone = Tone((0x9ccb6b, 149), (0x2f7d1e, 28), Some(71));
const ORANGE: Tone = Tone((0xf5a06a, 215), (0xb8520a, 166), Some(166));
const YELLOW: Tone = Tone((0xe5c178, 180), (0x8c6600, 94), Some(136));
const RED: Tone = Tone((0xf7768e, 204), (0xcb2434, 160), Some(167));
const GREY: Tone = Tone((0x80879c, 245), (0x6d7380, 243), Some(244));
const RULE: Tone = Tone((0x4a5066, 239), (0xb9bec9, 250), Some(242));
const ON_COLOUR: Tone = Tone((0x16181f, 234), (0xffffff, 231), Some(231));
const LINE: Tone = Tone((0x2a2e3d, 236), (0xeceef4, 255), None);
const SELECTION: Tone = Tone((0x2f426e, 238), (0xcfdffa, 153), None);
const MENTION: Tone = Tone((0x434a63, 239), (0xd9dce6, 253), None);
const ADDED: Tone = Tone((0x1e3326, 235), (0xe1f7e3, 194), None);
const ADDED_WORD: Tone = Tone((0x2a6139, 22), (0xa5e8b0, 157), None);
const REMOVED: Tone = Tone((0x3b2229, 235), (0xfde8e8, 224), None);
const REMOVED_WORD: Tone = Tone((0x772f3b, 52), (0xf9b9bb, 217), None);

impl Theme {
    pub fn new(shade: Shade) -> Theme {
        let true_colour = env::var("COLORTERM").is_ok_and(|v| v == "truecolor" || v == "24bit");
        let fit = |(rgb, index)| match true_colour {
            true => Color::from_u32(rgb),
            false => Color::Indexed(index),
        };
        let colour = |Tone(dark, light, neutral)| match shade {
            Shade::Dark => Some(fit(dark)),
            Shade::Light => Some(fit(light)),
            Shade::Neutral => neutral.map(Color::Indexed),
            Shade::Plain => None,
        };
        let none = Style::new();
        let ink = |tone, otherwise| colour(tone).map_or(otherwise, |colour| none.fg(colour));
        let tint = |tone, otherwise| colour(tone).map_or(otherwise, |colour| none.bg(colour));
        let filled = |tone| tint(tone, none.reversed()).patch(ink(ON_COLOUR, none));
        Theme {
            shade,
            accent: ink(BLUE, none.bold()),
            dim: ink(GREY, none.dim()),
            border: ink(RULE, none.dim()),
            error: ink(RED, none.bold()),
            warning: ink(YELLOW, none),
            good: ink(GREEN, none),
            key: ink(YELLOW, none).bold(),
            badge: filled(BLUE).bold(),
            selected: tint(SELECTION, filled(BLUE).not_dim()).bold(),
            chosen: tint(LINE, none).bold(),
            cursor_line: tint(LINE, none),
            cursor: none.reversed(),
            found: filled(YELLOW),
            mention: tint(MENTION, none.underlined()),
            added: tint(ADDED, ink(GREEN, none)),
            removed: tint(REMOVED, ink(RED, none.dim())),
            added_word: tint(ADDED_WORD, none.bold().underlined()),
            removed_word: tint(REMOVED_WORD, none.bold().underlined()),
            hues: Hues {
                blue: ink(BLUE, none),
                purple: ink(PURPLE, none.bold()),
                teal: ink(TEAL, none),
                green: ink(GREEN, none),
                orange: ink(ORANGE, none),
                yellow: ink(YELLOW, none.bold()),
            },
        }
    }

    pub fn syntax(&self, syntax: Syntax) -> Style {
        match syntax {
            Syntax::Comment => self.dim.italic(),
            Syntax::Aside => self.dim,
            Syntax::Keyword | Syntax::Opcode => self.hues.purple,
            Syntax::Type => self.hues.teal,
            Syntax::Value => Style::new(),
            Syntax::Function => self.hues.blue,
            Syntax::Label => self.hues.yellow,
            Syntax::Number => self.hues.orange,
            Syntax::Text => self.hues.green,
        }
    }
}
