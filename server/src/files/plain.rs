//! Tells a line whose fields any CSV reader would cut alike, and a value that any would convert alike.

/// A spelling that has one meaning, and that a cast neither rounds nor refuses.
#[derive(Clone, Copy, Debug)]
pub enum Plain {
    /// Whatever the field holds.
    Any,
    Number {
        is_signed: bool,
        whole_digits: usize,
        places: usize,
    },
    Date,
    Timestamp,
    Boolean,
    Never,
}

impl Plain {
    pub fn admits(self, text: &[u8]) -> bool {
        match self {
            Self::Any => true,
            Self::Number { is_signed, whole_digits, places } => {
                let text = text.strip_prefix(b"-").filter(|_| is_signed).unwrap_or(text);
                let whole = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
                (1..=whole_digits).contains(&whole) && is_fraction(&text[whole..], places)
            }
            Self::Date => is_date(text),
            Self::Timestamp => match text.split_at_checked(10) {
                Some((date, [b' ' | b'T', h, i, b':', m, n, b':', s, t, fraction @ ..])) => {
                    let is_time = pair(*h, *i) < 24 && pair(*m, *n) < 60 && pair(*s, *t) < 60;
                    is_time && is_date(date) && is_fraction(fraction, 6)
                }
                _ => false,
            },
            Self::Boolean => matches!(text, b"true" | b"false"),
            Self::Never => false,
        }
    }
}

fn is_fraction(text: &[u8], places: usize) -> bool {
    match text {
        [] => true,
        [b'.', digits @ ..] => (1..=places).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

/// 100 unless both are digits.
fn pair(tens: u8, ones: u8) -> u8 {
    if tens.is_ascii_digit() && ones.is_ascii_digit() { (tens - b'0') * 10 + (ones - b'0') } else { 100 }
}

fn is_date(text: &[u8]) -> bool {
    let &[a, b, c, d, b'-', m, n, b'-', e, f] = text else { return false };
    let (century, year) = (pair(a, b), pair(c, d));
    let days = match pair(m, n) {
        2 => 28 + u8::from((if year == 0 { century } else { year }).is_multiple_of(4)),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    (10..100).contains(&century) && year < 100 && (1..=days).contains(&pair(e, f))
}

/// Cuts one row from the start of `text`, and gives what follows its line end. `take` gets each field without its
/// quotes. `None` for an empty or ragged row, a line break or NUL in a field, and a quote anywhere but around one.
pub fn row<'a>(
    mut text: &'a [u8],
    (delimiter, has_returns, width): (u8, bool, usize),
    mut take: impl FnMut(usize, &'a [u8]) -> bool,
) -> Option<&'a [u8]> {
    let mut is_filled = false;
    for position in 0..width {
        let field;
        (field, text) = match text {
            [b'"', inside @ ..] => {
                let mut end = 0;
                loop {
                    end += inside[end..].iter().position(|byte| matches!(byte, b'"' | b'\n' | b'\r' | 0))?;
                    match inside[end..] {
                        [b'"', b'"', ..] => end += 2,
                        [b'"', ..] => break (&inside[..end], &inside[end + 1..]),
                        _ => return None,
                    }
                }
            }
            _ => {
                let ends =
                    |byte: &u8| *byte == delimiter || (*byte <= b'"' && matches!(byte, b'"' | b'\n' | b'\r' | 0));
                text.split_at(text.iter().position(ends)?)
            }
        };
        is_filled = is_filled
            || field.iter().any(u8::is_ascii_graphic)
            || str::from_utf8(field).is_ok_and(|it| !it.trim().is_empty());
        text = match (text, position + 1 == width, has_returns) {
            ([byte, rest @ ..], false, _) if *byte == delimiter => rest,
            ([b'\n', rest @ ..], true, false) | ([b'\r', b'\n', rest @ ..], true, true) => rest,
            _ => return None,
        };
        take(position, field).then_some(())?;
    }
    is_filled.then_some(text)
}
