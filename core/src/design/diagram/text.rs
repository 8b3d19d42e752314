//! Text for a picture. No font is at hand to measure, so widths are estimates that err on the wide side.

/// Font sizes in tenths of a pixel, with an allowance for weight.
pub const BOLD: i32 = 146;
pub const SMALL: i32 = 120;

/// In hundredths of the font's size.
fn advance(c: char) -> i32 {
    match c {
        'i' | 'j' | 'l' | 'I' | ' ' | '.' | ',' | ':' | ';' | '\'' | '|' | '!' => 30,
        'f' | 'r' | 't' | '(' | ')' => 40,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 98,
        'a'..='z' | '_' => 60,
        'A'..='Z' => 74,
        '\0'..='\u{52f}' => 68,
        _ => 105,
    }
}

pub fn width(text: &str, size: i32) -> i32 {
    const WIDER_THAN_ANY_BOX: usize = 200;
    (text.chars().take(WIDER_THAN_ANY_BOX).map(advance).sum::<i32>() * size + 999) / 1000
}

/// On one line, and ending in an ellipsis if it doesn't fit.
pub fn cut(text: &str, size: i32, room: i32) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if width(&text, size) <= room {
        return text;
    }
    let mut left = room * 1000 / size - advance('…');
    let fits = |c: &char| {
        left -= advance(*c);
        left >= 0
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// For content and for attributes. XML has no way to write most control characters.
pub fn escaped(text: &str) -> String {
    let is_unwritable = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}');
    let text = text.replace(is_unwritable, " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
