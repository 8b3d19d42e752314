//! Looks at ODI's SQL without parsing it: its dotted names, and the parts of a condition.

use std::ops::Range;

#[derive(Debug, PartialEq)]
enum Piece {
    /// Without its quotes.
    Word(String),
    Literal(String),
    Sign(char),
}

/// Without spaces and comments.
fn pieces(text: &str) -> Vec<(Range<usize>, Piece)> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let until =
            |skipped: usize, end: &str| rest[skipped..].find(end).map_or(rest.len(), |it| skipped + it + end.len());
        let inner = |length: usize| rest[1..length].trim_end_matches(first).to_owned();
        let (length, piece) = match first {
            _ if rest.starts_with("--") => (until(2, "\n"), None),
            _ if rest.starts_with("/*") => (until(2, "*/"), None),
            '\'' => (until(1, "'"), Some(Piece::Literal(inner(until(1, "'"))))),
            '"' => (until(1, "\""), Some(Piece::Word(inner(until(1, "\""))))),
            _ if first.is_alphanumeric() || "_#:".contains(first) => {
                let mut later = rest.char_indices().skip(1);
                let end = later.find(|(_, c)| !c.is_alphanumeric() && !"_$#".contains(*c));
                let length = end.map_or(rest.len(), |(end, _)| end);
                (length, Some(Piece::Word(rest[..length].to_owned())))
            }
            _ => (first.len_utf8(), (!first.is_whitespace()).then_some(Piece::Sign(first))),
        };
        found.extend(piece.map(|piece| (at..at + length, piece)));
        at += length;
    }
    found
}

/// The alias and column of each `ALIAS.COLUMN`, which may have a dataset's name before it.
pub fn columns(text: &str) -> Vec<(String, String)> {
    let (pieces, mut found) = (pieces(text), Vec::new());
    for (at, window) in pieces.windows(3).enumerate() {
        let goes_on = matches!(pieces.get(at + 3), Some((_, Piece::Sign('.' | '('))));
        if let [(_, Piece::Word(alias)), (_, Piece::Sign('.')), (_, Piece::Word(column))] = window
            && !goes_on
            && !alias.starts_with(|c: char| c.is_ascii_digit() || "#:".contains(c))
        {
            found.push((alias.clone(), column.clone()));
        }
    }
    found
}

/// If the whole text is one.
pub fn column(text: &str) -> Option<(String, String)> {
    let is_name = pieces(text).iter().enumerate().all(|(at, (_, piece))| match piece {
        Piece::Word(_) => at % 2 == 0,
        other => at % 2 == 1 && *other == Piece::Sign('.'),
    });
    if is_name { columns(text).pop() } else { None }
}

pub fn words(text: &str) -> impl Iterator<Item = String> + use<> {
    pieces(text).into_iter().filter_map(|(_, piece)| if let Piece::Word(word) = piece { Some(word) } else { None })
}

pub fn literals(text: &str) -> Vec<String> {
    let literal = |(_, piece)| if let Piece::Literal(text) = piece { Some(text) } else { None };
    pieces(text).into_iter().filter_map(literal).collect()
}

/// The words and signs outside any bracket and `CASE`, in upper case.
fn outermost(text: &str) -> Vec<(Range<usize>, String)> {
    let (mut depth, mut found) = (0_usize, Vec::new());
    for (range, _) in pieces(text) {
        let spelt = if text[..range.start].ends_with('.') { String::new() } else { text[range.clone()].to_uppercase() };
        match spelt.as_str() {
            "(" | "CASE" => depth += 1,
            ")" | "END" => depth = depth.saturating_sub(1),
            _ if depth == 0 => found.push((range, spelt)),
            _ => {}
        }
    }
    found
}

fn cut(text: &str, separators: impl Iterator<Item = Range<usize>>) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for separator in separators.chain(std::iter::once(text.len()..text.len())) {
        parts.push(text[start..separator.start].trim());
        start = separator.end;
    }
    parts.retain(|part| !part.is_empty());
    parts
}

/// The parts of a condition that must all hold.
pub fn conjuncts(text: &str) -> Vec<&str> {
    let (mut separators, mut is_in_between) = (Vec::new(), false);
    for (range, word) in outermost(text) {
        match word.as_str() {
            "OR" => return vec![text.trim()],
            "BETWEEN" => is_in_between = true,
            "AND" if !std::mem::take(&mut is_in_between) => separators.push(range),
            _ => {}
        }
    }
    cut(text, separators.into_iter())
}

/// The two sides of `a = b`.
pub fn equality(text: &str) -> Option<[&str; 2]> {
    let outermost = outermost(text);
    let is_other = outermost.iter().any(|(_, it)| ["<", ">", "!", "^", "OR", "AND", "NOT"].contains(&it.as_str()));
    let signs = outermost.into_iter().filter(|(_, it)| it == "=" && !is_other);
    cut(text, signs.map(|(range, _)| range)).try_into().ok()
}

pub fn list(text: &str) -> Vec<&str> {
    cut(text, outermost(text).into_iter().filter(|(_, it)| it == ",").map(|(range, _)| range))
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// In upper case, with `_` between its words: options and properties are spelt in several ways.
pub fn code(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_found_outside_text_comments_and_variables() {
        let found = columns("D.A.x || 'B.y' || \"c d\".\"e\" /* F.g */ || #P.V || pkg.f(1.5) -- H.i");
        assert_eq!(found, [("A".to_owned(), "x".to_owned()), ("c d".to_owned(), "e".to_owned())]);
        assert_eq!((column(" A.x "), column("A.x + 1")), (Some(("A".to_owned(), "x".to_owned())), None));
    }

    #[test]
    fn a_condition_is_cut_only_where_all_parts_must_hold() {
        let parts = conjuncts("a.x BETWEEN 1 AND 2 and (b AND c) AND CASE WHEN d AND e THEN 1 END = a.end");
        assert_eq!(parts, ["a.x BETWEEN 1 AND 2", "(b AND c)", "CASE WHEN d AND e THEN 1 END = a.end"]);
        assert_eq!(conjuncts("a AND b OR c"), ["a AND b OR c"]);
        assert_eq!((equality("a.x = f(b = 1)"), equality("a.x >= 1")), (Some(["a.x", "f(b = 1)"]), None));
    }
}
