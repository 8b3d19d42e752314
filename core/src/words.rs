//! Numbers in sentences.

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
}
