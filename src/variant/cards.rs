//! Reports name the card on the box; LLVM wants the chip.

/// The cpu of a Radeon or Instinct card, with or without its brand and series.
pub fn cpu_of(card: &str) -> Option<&'static str> {
    let wanted = squeeze(card);
    include_str!("cards.tsv")
        .lines()
        .filter_map(|row| row.split_once('\t'))
        .find_map(|(cpu, cards)| {
            let fits = |card: &str| {
                squeeze(card) == wanted
                    || card
                        .split_once(' ')
                        .is_some_and(|(_, model)| squeeze(model) == wanted)
            };
            cards.split(',').any(fits).then_some(cpu)
        })
}

fn squeeze(name: &str) -> String {
    let letters: String = name
        .to_lowercase()
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .collect();
    ["amd", "ati", "radeon", "instinct"]
        .iter()
        .fold(&*letters, |rest, brand| {
            rest.strip_prefix(brand).unwrap_or(rest)
        })
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::cpu_of;

    #[test]
    fn cards_are_known_as_people_write_them() {
        for (card, cpu) in [
            ("HD 7970", "tahiti"),
            ("8770M", "oland"),
            ("AMD Radeon HD6970", "cayman"),
            ("rx-7900-xtx", "gfx1100"),
        ] {
            assert_eq!(cpu_of(card), Some(cpu));
        }
        assert_eq!(cpu_of("gfx900"), None);
    }
}
