//! Numbers, lists and suggestions in sentences.

/// `2,536`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 row`, `2,536 rows`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), ending(number == 1))
}

/// `1 row`, `2536 rows`: for a terminal or a file, where a program may read the number.
pub fn plural<N: std::fmt::Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    format!("{number} {noun}{}", ending(number == N::from(1)))
}

fn ending(is_one: bool) -> &'static str {
    if is_one { "" } else { "s" }
}

/// The candidate that is a typing slip away from `wrong`.
pub fn nearest<S: AsRef<str>>(wrong: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    const LONGEST_COMPARED: usize = 100;
    let prepared = |text: &str| text.chars().take(LONGEST_COMPARED).collect::<String>().to_lowercase();
    let wrong = prepared(wrong);
    let allowed = wrong.chars().count().div_ceil(3);
    let distances = candidates.into_iter().map(|c| (strsim::osa_distance(&wrong, &prepared(c.as_ref())), c));
    distances.filter(|(distance, _)| *distance <= allowed).min_by_key(|(distance, _)| *distance).map(|(_, c)| c)
}

/// The end of a message, which is empty if no candidate is near.
pub fn did_you_mean<S: AsRef<str>>(wrong: &str, candidates: impl IntoIterator<Item = S>) -> String {
    nearest(wrong, candidates).map(|near| format!(": did you mean `{}`?", near.as_ref())).unwrap_or_default()
}

/// `a, b and c`.
pub fn series(parts: &[String]) -> String {
    match parts {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => parts.concat(),
    }
}

/// `` `a`, `b` and `c` ``, for a message.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    series(&Vec::from_iter(names.into_iter().map(|name| format!("`{}`", name.as_ref()))))
}

/// A name in a command that the user may paste into a shell.
pub fn argument(name: &str) -> String {
    match name.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it)) {
        true => name.to_owned(),
        false => format!("'{}'", name.replace('\'', "'\\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_is_singular_and_only_people_get_commas() {
        assert_eq!(
            [0, 1, 999, 1_002_030].map(|n| counted(n, "row")),
            ["0 rows", "1 row", "999 rows", "1,002,030 rows"]
        );
        assert_eq!([plural(1, "row"), plural(2536, "row")], ["1 row", "2536 rows"]);
    }

    #[test]
    fn a_name_is_one_argument() {
        assert_eq!(["dw.a_1", "Load sales", "o'$x"].map(argument), ["dw.a_1", "'Load sales'", r"'o'\''$x'"]);
    }
}
