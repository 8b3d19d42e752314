//! What the values of one column say about how it spells numbers.

use std::borrow::Cow;

use starwright_core::compile::Notation;

/// A number under one decimal mark.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shape {
    pub whole_digits: usize,
    pub places: usize,
    pub is_grouped: bool,
    pub has_exponent: bool,
    /// A leading zero or plus, or a last point, would be lost: it is a postcode, a telephone number or a heading's.
    pub is_code: bool,
}

/// What is negative in `5-` or `(5)`, as accounts write it.
pub fn outer_signed(text: &str) -> Option<&str> {
    let inner = text.strip_suffix('-').or_else(|| text.strip_prefix('(')?.strip_suffix(')'))?.trim_matches(' ');
    inner.starts_with(|c: char| c.is_ascii_digit() || ".,".contains(c)).then_some(inner)
}

pub fn is_number(text: &str) -> bool {
    shape(text, '.').or_else(|| shape(text, ',')).is_some()
}

/// Whether it holds a number like `1.200`, which has a meaning under either mark.
pub fn holds_doubtful_point(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_digit() && !".,".contains(c)).any(|number| {
        matches!(number.as_bytes(), [b'1'..=b'9', whole @ .., b'.', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9']
            if whole.len() < 3 && whole.iter().all(u8::is_ascii_digit))
    })
}

/// Whether it is a number only if a comma is the decimal mark, as `0,5` and `1.234.567` are.
#[inline]
pub fn has_decimal_comma(text: &str) -> bool {
    !text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().any(|byte| matches!(byte, b',' | b'.'))
        && shape(text.trim(), ',').is_some()
        && shape(text.trim(), '.').is_none()
}

/// Near enough to add up.
pub fn approximate(text: &str, mark: char) -> Option<f64> {
    shape(text, mark)?;
    let (sign, text) = outer_signed(text).map_or((1.0, text), |inner| (-1.0, inner));
    let kept = text.chars().filter(|c| c.is_ascii_alphanumeric() || "+-".contains(*c) || *c == mark);
    kept.map(|c| if c == mark { '.' } else { c }).collect::<String>().parse::<f64>().ok().map(|n| sign * n)
}

/// Whether floating point gives these digits again.
pub fn survives_as_float(text: &str, mark: char) -> bool {
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.chars().filter(char::is_ascii_digit).collect::<String>().trim_matches('0').to_owned()
    };
    let own = digits(text);
    let is_same = |n: f64| digits(&format!("{n:.0$e}", own.len().saturating_sub(1))) == own;
    approximate(text, mark).is_some_and(|n| n.is_finite() && own.len() <= 19 && is_same(n))
}

pub fn shape(text: &str, mark: char) -> Option<Shape> {
    // Most values are told by their first characters.
    let whole_digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let plain =
        |places| Shape { whole_digits, places, is_code: whole_digits > 1 && text.starts_with('0'), ..Shape::default() };
    match (whole_digits, &text.as_bytes()[whole_digits..]) {
        (0, [first, ..]) if first.is_ascii_alphabetic() => None,
        (1.., [b':', ..] | [b'-', b'0'..=b'9', ..]) => None,
        (1.., []) => Some(plain(0)),
        (1.., [own, fraction @ ..]) if !fraction.is_empty() && fraction.iter().all(u8::is_ascii_digit) => match own {
            _ if char::from(*own) == mark => Some(plain(fraction.len())),
            b'.' | b',' if fraction.len() != 3 => None,
            _ => any_shape(text, mark),
        },
        _ => any_shape(text, mark),
    }
}

fn any_shape(text: &str, mark: char) -> Option<Shape> {
    let text = outer_signed(text).unwrap_or(text);
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (number, exponent) =
        text.split_once(['e', 'E']).map_or((text, None), |(number, exponent)| (number, Some(exponent)));
    let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
    let is_grouped = !digits(whole);
    let whole_digits =
        if is_grouped { grouped_digits(whole, if mark == ',' { '.' } else { ',' })? } else { whole.len() };
    let is_number = digits(fraction)
        && whole_digits + fraction.len() > 0
        && exponent.is_none_or(|power| power.parse::<i16>().is_ok());
    let is_code = (whole_digits > 1 && whole.starts_with('0'))
        || number.ends_with(mark)
        || (number.starts_with('+') && whole_digits > 6 && fraction.is_empty());
    is_number.then_some(Shape {
        whole_digits,
        places: fraction.len(),
        is_grouped,
        has_exponent: exponent.is_some(),
        is_code,
    })
}

/// Groups are of three digits, or of two before the last as in India.
fn grouped_digits(whole: &str, separator: char) -> Option<usize> {
    let groups: Vec<&str> = whole.split(|c| c == separator || Notation::GROUP_MARKS.contains(c)).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let is_grouped = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && middle.iter().all(|group| (2..=3).contains(&group.len()))
        && last.len() == 3;
    is_grouped.then(|| groups.iter().map(|group| group.len()).sum())
}

/// `1.5e-3` as `0.0015`, where an exact type could hold it.
pub fn without_exponent(number: &str) -> Cow<'_, str> {
    let letter = number.bytes().position(|byte| byte.eq_ignore_ascii_case(&b'e'));
    let parts = letter.and_then(|at| Some((&number[..at], number[at + 1..].parse::<i8>().ok()?)));
    let Some((mantissa, power @ -38..=38)) = parts else { return number.into() };
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let zeros = "0".repeat(power.unsigned_abs().into());
    let digits = format!("{zeros}{whole}{fraction}{zeros}");
    let (whole, fraction) = digits.split_at((zeros.len() + whole.len()).saturating_add_signed(power.into()));
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    format!("{sign}{whole:0>1}{}{fraction}", if fraction.is_empty() { "" } else { "." }).into()
}

/// A spreadsheet's fraction to the 15 digits that it shows: `0.1 + 0.2` is stored as 0.30000000000000004.
pub fn as_shown(number: &str) -> Cow<'_, str> {
    match Some(number).filter(|it| it.len() > 16 && it.contains('.') && !it.contains('e')).map(str::parse::<f64>) {
        Some(Ok(float)) => without_exponent(&format!("{float:.14e}")).into_owned().into(),
        _ => number.into(),
    }
}

/// A value with two meanings, and its line.
pub type Ambiguity = (String, u64);

#[derive(Default)]
pub struct Numbers {
    /// How many values are numbers under only that mark.
    pub by_point: u64,
    pub by_comma: u64,
    pub has_outer_signs: bool,
    is_grouped: bool,
    /// The first like `1,234`, and the first like `1.234`.
    comma_ambiguity: Option<Ambiguity>,
    point_ambiguity: Option<Ambiguity>,
}

impl Numbers {
    pub fn see(&mut self, text: &str, line: u64) {
        self.has_outer_signs |= outer_signed(text).is_some();
        if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') {
            return;
        }
        let (point, comma) = (shape(text, '.'), shape(text, ','));
        self.is_grouped |= point.is_some_and(|shape| shape.is_grouped);
        match (point, comma) {
            (Some(_), None) => self.by_point += 1,
            (None, Some(_)) => self.by_comma += 1,
            (Some(_), Some(_)) if text.contains([',', '.']) => {
                let ambiguity = if text.contains(',') { &mut self.comma_ambiguity } else { &mut self.point_ambiguity };
                ambiguity.get_or_insert_with(|| (text.to_owned(), line));
            }
            _ => {}
        }
    }

    /// The first value like `1.234`, if no other tells what its point is.
    pub fn open_point(&self) -> Option<&Ambiguity> {
        self.point_ambiguity.as_ref().filter(|_| self.by_point == 0 && self.by_comma == 0)
    }

    /// The mark to name in the column's [`Notation`]. Programs write `1.234` for a fraction, so that is in doubt only
    /// where a decimal comma is `plausible`: between semicolons, say.
    pub fn decimal(&self, plausible: bool) -> Result<Option<char>, &Ambiguity> {
        let is_settled = (self.by_point > 0) != (self.by_comma > 0);
        let point_ambiguity = self
            .point_ambiguity
            .as_ref()
            .filter(|_| plausible || (self.by_comma > 0 && self.by_comma >= self.by_point));
        match self.comma_ambiguity.as_ref().or(point_ambiguity) {
            Some(ambiguity) if !is_settled => Err(ambiguity),
            _ if self.by_comma > self.by_point => Ok(Some(',')),
            _ => Ok(self.is_grouped.then_some('.')),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_that_is_told_at_once_is_the_general_one() {
        let mut texts = vec![String::new()];
        for _ in 0..5 {
            texts = texts.iter().flat_map(|text| "01.,-:e ".chars().map(move |c| format!("{text}{c}"))).collect();
            for (text, mark) in texts.iter().flat_map(|text| [(text, '.'), (text, ',')]) {
                assert_eq!(shape(text, mark), any_shape(text, mark), "{text}");
            }
        }
    }

    #[test]
    fn numbers_are_spelt_out_exactly() {
        let given = ["1e3", "-1.50E+1", "1.5e-3", "0e0", "12.5", "1e300"];
        assert_eq!(given.map(without_exponent), ["1000", "-15", "0.0015", "0", "12.5", "1e300"]);
        let stored = ["0.30000000000000004", "-2.9999999999999996", "9007199254740991", "1.005"];
        assert_eq!(stored.map(as_shown), ["0.3", "-3", "9007199254740991", "1.005"]);
    }
}
