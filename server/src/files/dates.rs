//! What the values of one column say about how it spells dates.

use chrono::{Datelike, NaiveDate, NaiveTime};

use super::numbers::Ambiguity;
use super::typed::{iso_date, iso_time};

/// What DuckDB reads with no format.
const ISO: [&str; 2] = ["%Y-%m-%d", "%Y/%m/%d"];
const ISO_LENGTH: usize = "2024-03-25".len();
/// Each of these has one meaning. `%b` comes before `%B`, which takes short names here but not in DuckDB.
const PLAIN: [&str; 11] = [
    "%Y.%m.%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%B-%Y",
    "%d/%b/%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%Y%m%d",
];
const DAY_OR_MONTH_FIRST: [[&str; 2]; 3] =
    [["%d/%m/%Y", "%m/%d/%Y"], ["%d.%m.%Y", "%m.%d.%Y"], ["%d-%m-%Y", "%m-%d-%Y"]];

/// The date, and the time that follows it, if any does.
fn read<'a>(text: &'a str, format: &str) -> Option<(NaiveDate, &'a str)> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
    let time = if rest.is_empty() { rest } else { rest.strip_prefix([' ', 'T'])? };
    let has_whole_year = (1000..=9999).contains(&date.year()) || (date.year() < 1000 && text.starts_with("000"));
    (has_whole_year && (format != "%Y%m%d" || text.len() - rest.len() == 8)).then_some((date, time))
}

/// A time of day, with or without a zone.
pub fn time_of_day(text: &str) -> Option<NaiveTime> {
    let zone = |rest: &str| {
        matches!(rest, "" | "Z" | "UTC")
            || (rest.starts_with(['+', '-']) && rest[1..].replace(':', "").parse::<u16>().is_ok())
    };
    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    let read = |format: &&str| {
        Some(NaiveTime::parse_and_remainder(text, format).ok().filter(|(_, rest)| zone(rest.trim_start()))?.0)
    };
    iso_time(text.as_bytes()).or_else(|| formats.iter().find_map(read))
}

/// Whether a time of day has an offset.
pub fn has_zone(time: &str) -> bool {
    time.contains(['+', '-']) || time.ends_with('Z') || time.ends_with("UTC")
}

#[derive(Default)]
pub struct Dates {
    plain: Vec<&'static str>,
    /// The pairs of [`DAY_OR_MONTH_FIRST`] that were met, and whether a value proved either order.
    pairs: Vec<[&'static str; 2]>,
    proved: [bool; 2],
    ambiguity: Option<Ambiguity>,
}

impl Dates {
    /// Whether this is so plainly an ISO date that it says nothing, which is far quicker to tell than [`Dates::see`].
    pub fn is_plain_iso(text: &str) -> bool {
        matches!(text.as_bytes(), [_, _, _, b'0'..=b'9', b'-', b'0'..=b'9', ..]) && !text.ends_with(['M', 'm'])
    }

    /// The text after the date, if this is one.
    pub fn see<'a>(&mut self, text: &'a str, line: u64) -> Option<&'a str> {
        if let Some((date, rest)) = text.split_at_checked(ISO_LENGTH)
            && let Some(time) = rest.strip_prefix([' ', 'T']).or(rest.is_empty().then_some(rest))
            && iso_date(date.as_bytes()).is_some()
            && !time.ends_with(['M', 'm'])
        {
            return Some(time);
        }
        for pair in DAY_OR_MONTH_FIRST
            .iter()
            .filter(|pair| text.contains(&pair[0][2..3]) && text.find(&pair[0][2..3]) < Some(3))
        {
            let readings = pair.map(|format| read(text, format));
            let Some((_, time)) = readings[0].or(readings[1]) else { continue };
            match readings {
                [Some(a), Some(b)] if a != b => {
                    self.ambiguity = self.ambiguity.take().or_else(|| Some((text.to_owned(), line)))
                }
                [Some(_), Some(_)] => {}
                [_, month_first] => self.proved[usize::from(month_first.is_some())] = true,
            }
            note(&mut self.pairs, *pair);
            return Some(time);
        }
        let (format, time) = ISO.iter().chain(&PLAIN).find_map(|format| Some((*format, read(text, format)?.1)))?;
        if !ISO.contains(&format) || time.ends_with(['M', 'm']) {
            note(&mut self.plain, format);
        }
        Some(time)
    }

    /// The formats that the column needs besides ISO's.
    pub fn formats(&self) -> Result<Vec<&'static str>, &Ambiguity> {
        let orders: &[usize] = match (self.proved, &self.ambiguity) {
            ([true, false], _) | ([false, false], None) => &[0],
            ([false, true], _) => &[1],
            ([true, true], None) => &[0, 1],
            (_, Some(ambiguity)) => return Err(ambiguity),
        };
        let ordered = self.pairs.iter().flat_map(|pair| orders.iter().map(|order| pair[*order]));
        Ok(ordered.chain(self.plain.iter().copied()).collect())
    }

    pub fn could_be(&self, format: &str) -> bool {
        self.plain.is_empty() && self.proved == [false; 2] && self.pairs.iter().all(|pair| pair.contains(&format))
    }

    /// Whether next month's file can be trusted to have the same formats.
    pub fn is_proved(&self) -> bool {
        self.pairs.is_empty() || self.proved[0] != self.proved[1]
    }
}

fn note<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
