//! Finds out whether the terminal is dark or light, without waiting for it.
//!
//! The question is xterm's OSC 11. Libraries that ask it block on the answer, which delays the
//! first frame on a terminal that gives none and eats what is typed meanwhile. Here the answer is
//! picked out of the ordinary input whenever it comes: crossterm reports `ESC ] 11;rgb:… ESC \` as
//! Alt-], plain characters, and Alt-\ (or Ctrl-G, from a terminal that ends with BEL).

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::theme::Shade;

pub const QUESTION: &str = "\x1b]11;?\x1b\\";
const OPENING: &str = "11;rgb";

/// What a key turned out to be.
#[derive(Debug, PartialEq)]
pub enum Heard {
    Key,
    Part,
    Answer(Shade),
}

/// The answer so far.
#[derive(Default)]
pub struct Listener(Option<String>);

impl Listener {
    pub fn hear(&mut self, key: KeyEvent) -> Heard {
        match (key.code, key.modifiers, self.0.take()) {
            (KeyCode::Char(']'), KeyModifiers::ALT, _) => self.0 = Some(String::new()),
            (KeyCode::Char('\\'), KeyModifiers::ALT, Some(answer))
            | (KeyCode::Char('g'), KeyModifiers::CONTROL, Some(answer)) => {
                return shade(&answer).map_or(Heard::Part, Heard::Answer);
            }
            (KeyCode::Char(c), _, Some(mut answer)) if fits(&answer, c) => {
                answer.push(c);
                self.0 = Some(answer);
            }
            _ => return Heard::Key,
        }
        Heard::Part
    }
}

fn fits(answer: &str, next: char) -> bool {
    match OPENING.get(answer.len()..).filter(|rest| !rest.is_empty()) {
        Some(rest) => rest.starts_with(next),
        None => next.is_ascii_hexdigit() || next == ':' || next == '/',
    }
}

fn shade(answer: &str) -> Option<Shade> {
    let channels = answer.split_once(':')?.1.split('/');
    let mut brightness = 0.0;
    for (digits, weight) in channels.zip([0.30, 0.59, 0.11]) {
        let full = 16f32.powi(digits.len() as i32) - 1.0;
        brightness += weight * f32::from(u16::from_str_radix(digits, 16).ok()?) / full;
    }
    Some(if brightness < 0.5 {
        Shade::Dark
    } else {
        Shade::Light
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hear(text: &str) -> Vec<Heard> {
        let alt = |c| KeyEvent::new(KeyCode::Char(c), KeyModifiers::ALT);
        let plain = text.chars().map(|c| KeyCode::Char(c).into());
        let keys = [alt(']')].into_iter().chain(plain).chain([alt('\\')]);
        let mut listener = Listener::default();
        let heard = keys.map(|key| listener.hear(key));
        heard.filter(|heard| *heard != Heard::Part).collect()
    }

    #[test]
    fn answers_are_taken_out_and_keys_let_through() {
        assert_eq!(hear("11;rgb:1e1e/1e1e/2e2e"), [Heard::Answer(Shade::Dark)]);
        assert_eq!(hear("11;rgb:fd/f6/e3"), [Heard::Answer(Shade::Light)]);
        assert_eq!(hear("q"), [Heard::Key, Heard::Key]);
    }
}
