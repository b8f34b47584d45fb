//! "Did you mean…?"

/// The choice that is most like `wrong`.
pub fn nearest<'a>(wrong: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    let likeness = |choice: &str| {
        let choice = choice.to_lowercase();
        strsim::normalized_damerau_levenshtein(&wrong, &choice)
            + strsim::jaro_winkler(&wrong, &choice)
    };
    let scored = choices.into_iter().map(|choice| (likeness(choice), choice));
    scored
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, choice)| choice)
}

/// The end of an error message that offers the nearest choice, if there is any.
pub fn suggest<'a>(wrong: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    nearest(wrong, choices)
        .map(|choice| format!("; the nearest is '{choice}'"))
        .unwrap_or_default()
}
