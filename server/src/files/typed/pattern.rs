//! A declared format for dates that has only numbers, such as `%d.%m.%Y`.

use chrono::NaiveDate;

/// The day, month and year in any order, and perhaps then the hour, minute and second.
#[derive(Clone, Copy)]
pub struct Pattern<'a> {
    format: &'a [u8],
    has_time: bool,
}

/// The year, month, day, hour, minute and second.
type Parts = [u32; 6];
const LETTERS: &[u8; 6] = b"YmdHMS";

impl<'a> Pattern<'a> {
    pub fn of(format: &'a str) -> Option<Self> {
        let mut letters: Vec<u8> = format.split('%').skip(1).map(|rest| rest.bytes().next()).collect::<Option<_>>()?;
        let (date, time) = letters.split_at_mut_checked(3)?;
        date.sort_unstable();
        let is_known = date == b"Ydm" && matches!(&*time, b"" | b"HM" | b"HMS");
        let is_plain = format.bytes().all(|byte| LETTERS.contains(&byte) || b"%-./:T ".contains(&byte));
        (is_known && is_plain).then_some(Self { format: format.as_bytes(), has_time: !time.is_empty() })
    }

    /// Seconds from 1970. A time may follow a format that has none.
    pub fn read(self, text: &[u8]) -> Option<i64> {
        let mut parts = Parts::default();
        let mut rest = follow(self.format, text, &mut parts)?;
        for more in [&b" %H:%M"[..], b":%S"] {
            if !rest.is_empty() && !self.has_time {
                rest = follow(more, rest, &mut parts)?;
            }
        }
        let [year, month, day, hour, minute, second] = parts;
        let date =
            NaiveDate::from_ymd_opt(year.cast_signed(), month, day).filter(|_| rest.is_empty() && year >= 1000)?;
        Some(date.and_hms_opt(hour, minute, second)?.and_utc().timestamp())
    }
}

/// Gives what follows the format. As for `strptime`, each number takes as many digits as it can have.
fn follow<'t>(mut format: &[u8], mut text: &'t [u8], parts: &mut Parts) -> Option<&'t [u8]> {
    loop {
        (format, text) = match format {
            [] => return Some(text),
            [b'%', letter, rest @ ..] => {
                let most = if *letter == b'Y' { 4 } else { 2 };
                let length = text.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
                let number = text[..length].iter().fold(0, |number, digit| number * 10 + u32::from(digit & 0xF));
                parts[LETTERS.iter().position(|it| it == letter).filter(|_| length > 0)?] = number;
                (rest, &text[length..])
            }
            [byte, rest @ ..] => (rest, text.strip_prefix(&[*byte])?),
        };
    }
}
