//! The config file's `[keys]`, laid over the keymap's table.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Result, bail, ensure};

use super::keymap::{Binding, Command, DEFAULTS};
use crate::nearest::suggest;

const NAMED: &str = "space enter esc tab backspace delete insert up down left right home end pgup pgdn \
                     f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12";

type Settings = BTreeMap<String, Vec<String>>;

fn name(command: Command) -> &'static str {
    command.into()
}

/// Whether a key press can have this name.
fn is_key(key: &str) -> bool {
    let rest = key.strip_prefix("ctrl-").unwrap_or(key);
    let rest = rest.strip_prefix("alt-").unwrap_or(rest);
    let bare = rest.strip_prefix("shift-").unwrap_or(rest);
    rest.chars().count() == 1 || NAMED.split(' ').any(|named| named == bare)
}

/// Whether one of two keys would keep the other from ever being complete.
fn collide(a: &str, b: &str) -> bool {
    a.split(' ').zip(b.split(' ')).all(|(a, b)| a == b)
}

pub fn apply(settings: &'static Settings) -> Result<Vec<Binding>> {
    let mut table = DEFAULTS.to_vec();
    let mut taken: Vec<(&str, &Binding)> = Vec::new();
    for (command, keys) in settings {
        let Some(row) = DEFAULTS.iter().find(|row| name(row.command) == command) else {
            let nearest = suggest(command, DEFAULTS.iter().map(|row| name(row.command)));
            bail!("[keys] has no command '{command}'{nearest}");
        };
        for key in keys {
            ensure!(
                key.split(' ').count() <= 2 && key.split(' ').all(is_key),
                "[keys] {command}: '{key}' is no key; write as in \"x\", \"ctrl-x\", \"f5\" or \"g x\""
            );
            let clash = taken
                .iter()
                .find(|(own, it)| it.meets(row) && collide(own, key));
            if let Some((own, other)) = clash {
                let other = name(other.command);
                bail!("[keys] gives '{key}' to {command}, and '{own}' to {other}");
            }
            taken.push((key, row));
        }
    }
    for row in &mut table {
        // A view's own key would win over one that the user chose for everywhere.
        let is_lost = |key: &str| {
            let shadows = |it: &Binding| it.meets(row) || it.views.is_empty();
            taken
                .iter()
                .any(|(own, it)| shadows(it) && collide(own, key))
        };
        let keys: Vec<&str> = match settings.get(name(row.command)) {
            Some(keys) => keys.iter().map(String::as_str).collect(),
            None => row
                .keys
                .iter()
                .copied()
                .filter(|key| !is_lost(key))
                .collect(),
        };
        row.keys = keys.leak();
    }
    Ok(table)
}

/// Every command with its own keys, as comments for the config file.
pub fn key_settings() -> String {
    let mut text = String::new();
    for rows in DEFAULTS.chunk_by(|a, b| a.section == b.section) {
        let _ = writeln!(text, "\n## {}", rows[0].section);
        for row in rows {
            let setting = format!("{} = {:?}", name(row.command), row.keys);
            let _ = writeln!(text, "# {setting:44} # {}", row.help);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rebound(text: &str) -> Result<Vec<Binding>> {
        apply(Box::leak(Box::new(toml::from_str(text).unwrap())))
    }

    #[test]
    fn the_template_gives_the_table_again() {
        let table = rebound(&key_settings().replace("\n# ", "\n")).unwrap();
        assert!(table.iter().zip(DEFAULTS).all(|(a, b)| a.keys == b.keys));
    }

    #[test]
    fn a_key_is_taken_from_the_commands_that_had_it() {
        let table = rebound("next-step = ['.', 'g']\nnext-change = ['n']").unwrap();
        let keys = |command: Command| table[command as usize].keys;
        assert_eq!(keys(Command::NextStep), [".", "g"]);
        assert_eq!(keys(Command::Top), ["home"]);
        assert_eq!(keys(Command::GoFault), [""; 0]);
        assert_eq!(keys(Command::NextMatch), ["n"]);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, words) in [
            ("next-stop = ['x']", "next-step"),
            ("quit = ['control-q']", "is no key"),
            ("quit = ['x']\nhelp = ['x y']", "'x y' to help"),
        ] {
            let error = rebound(text).err().unwrap().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
