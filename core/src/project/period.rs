//! Calendar periods and spans of time, in the project's time zone.

use std::fmt;

use chrono::{Datelike, Days, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use serde::{Serialize, Serializer};

use super::{Calendar, words};

words!(
    /// From the shortest to the longest. Weeks start on Monday.
    #[derive(PartialOrd, Ord)]
    Period {
        Day = "day",
        Week = "week",
        #[default]
        Month = "month",
        Quarter = "quarter",
        Year = "year",
    }
);

/// Counting back stops here, long before any data and well within what DuckDB reads.
const EARLIEST: NaiveDate = match NaiveDate::from_ymd_opt(1, 1, 1) {
    Some(date) => date,
    None => NaiveDate::MIN,
};

impl Period {
    fn months(self) -> Option<u32> {
        match self {
            Self::Day | Self::Week => None,
            Self::Month => Some(1),
            Self::Quarter => Some(3),
            Self::Year => Some(12),
        }
    }

    fn days(self) -> u64 {
        if self == Self::Week { 7 } else { 1 }
    }

    /// The first day of the period that holds this one.
    pub fn start(self, day: NaiveDate) -> NaiveDate {
        let start = match self.months() {
            Some(months) => NaiveDate::from_ymd_opt(day.year(), day.month0() / months * months + 1, 1),
            None => day.checked_sub_days(Days::new(u64::from(day.weekday().num_days_from_monday()) % self.days())),
        };
        start.unwrap_or(day)
    }

    /// The first day after the period that holds this one.
    pub fn end(self, day: NaiveDate) -> NaiveDate {
        let end = match self.months() {
            Some(months) => self.start(day).checked_add_months(Months::new(months)),
            None => self.start(day).checked_add_days(Days::new(self.days())),
        };
        end.unwrap_or(NaiveDate::MAX)
    }

    /// The first day of the period that lies `count` before this day's.
    pub fn back(self, day: NaiveDate, count: u32) -> NaiveDate {
        let start = match self.months() {
            Some(months) => self.start(day).checked_sub_months(Months::new(months.saturating_mul(count))),
            None => self.start(day).checked_sub_days(Days::new(self.days() * u64::from(count))),
        };
        start.unwrap_or(EARLIEST).max(EARLIEST)
    }

    /// The first days of the periods from that of one day through that of another.
    pub fn between(self, first: NaiveDate, last: NaiveDate) -> impl Iterator<Item = NaiveDate> {
        let next = move |day: &NaiveDate| Some(self.end(*day)).filter(|next| next > day);
        std::iter::successors(Some(self.start(first)), next).take_while(move |day| *day <= last)
    }

    /// `12 May 2024`, `week 53 of 2020`, `May 2024`, `Q2 2024` or `2024`.
    pub fn label(self, day: NaiveDate) -> String {
        match self {
            Self::Day => day.format("%-d %B %Y").to_string(),
            Self::Week => format!("week {} of {}", day.iso_week().week(), day.iso_week().year()),
            Self::Month => day.format("%B %Y").to_string(),
            Self::Quarter => format!("Q{} {}", day.month0() / 3 + 1, day.year()),
            Self::Year => day.year().to_string(),
        }
    }
}

/// How far before its watermark a load reads, such as `3 days`, or a count where that is no time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lookback {
    count: u32,
    unit: &'static str,
}

/// Each with its seconds, or else its months.
const UNITS: [(&str, i64, u32); 8] = [
    ("second", 1, 0),
    ("minute", 60, 0),
    ("hour", 3600, 0),
    ("day", 86_400, 0),
    ("week", 7 * 86_400, 0),
    ("month", 0, 1),
    ("quarter", 0, 3),
    ("year", 0, 12),
];

impl Lookback {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let (count, unit) = lower.split_at(lower.find(|c: char| !c.is_ascii_digit()).unwrap_or(lower.len()));
        let word = unit.trim().strip_suffix('s').unwrap_or(unit.trim());
        let known = UNITS.iter().map(|(word, ..)| *word).find(|known| *known == word);
        let unit = if unit.trim().is_empty() { Some("") } else { known };
        let lookback = count.parse().ok().zip(unit).map(|(count, unit)| Self { count, unit });
        lookback.ok_or_else(|| format!("`{text}` is not a span such as 0 days, 5 minutes or 2 months, or a count"))
    }

    /// `None` for a span of time, other than none at all.
    pub fn count(self) -> Option<u32> {
        (self.unit.is_empty() || self.count == 0).then_some(self.count)
    }

    /// By the clock on the wall.
    pub fn before(self, time: NaiveDateTime) -> NaiveDateTime {
        if self.count == 0 {
            return time;
        }
        let earlier = UNITS.iter().find(|(word, ..)| *word == self.unit).and_then(|(_, seconds, months)| {
            time.checked_sub_months(Months::new(months.saturating_mul(self.count)))?
                .checked_sub_signed(TimeDelta::try_seconds(seconds * i64::from(self.count))?)
        });
        earlier.unwrap_or(EARLIEST.into()).max(EARLIEST.into())
    }
}

impl fmt::Display for Lookback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.unit.is_empty() { self.count.fmt(f) } else { f.write_str(&crate::words::plural(self.count, self.unit)) }
    }
}

impl Serialize for Lookback {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.unit.is_empty() { serializer.serialize_u32(self.count) } else { serializer.collect_str(self) }
    }
}

/// A date, or a date with a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub NaiveDateTime);

impl Moment {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));
        let moment = Calendar::date(date).ok().zip(time.trim().parse::<NaiveTime>().ok());
        let moment = moment.map(|(date, time)| Self(date.and_time(time)));
        moment.ok_or_else(|| format!("`{text}` is not a date such as 2024-01-31, or a time such as 2024-01-31 09:30"))
    }

    /// `12 May 2024`, or `12 May 2024, 09:30`.
    pub fn label(self) -> String {
        let day = Period::Day.label(self.0.date());
        if self.0.time() == NaiveTime::MIN { day } else { format!("{day}, {}", self.0.format("%H:%M")) }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.time() == NaiveTime::MIN { self.0.date().fmt(f) } else { self.0.fmt(f) }
    }
}

impl<'de> serde::Deserialize<'de> for Moment {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&<String as serde::Deserialize>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(text: &str) -> NaiveDate {
        text.parse().unwrap()
    }

    #[test]
    fn periods_cross_year_ends_leap_days_and_week_53() {
        for (period, inside, start, end, label) in [
            (Period::Day, "2024-02-29", "2024-02-29", "2024-03-01", "29 February 2024"),
            (Period::Week, "2021-01-03", "2020-12-28", "2021-01-04", "week 53 of 2020"),
            (Period::Week, "2024-12-30", "2024-12-30", "2025-01-06", "week 1 of 2025"),
            (Period::Month, "2024-02-29", "2024-02-01", "2024-03-01", "February 2024"),
            (Period::Quarter, "2023-12-31", "2023-10-01", "2024-01-01", "Q4 2023"),
            (Period::Year, "2024-12-31", "2024-01-01", "2025-01-01", "2024"),
        ] {
            let inside = day(inside);
            assert_eq!((period.start(inside), period.end(inside)), (day(start), day(end)));
            assert_eq!(period.label(inside), label);
            assert_eq!(period.back(day(end), 1), day(start));
        }
        assert_eq!(Period::Year.back(day("2005-05-01"), 3), day("2002-01-01"));
        assert_eq!(Period::Year.back(day("2005-05-01"), u32::MAX), EARLIEST);
        assert_eq!(Period::Day.between(day("2024-02-27"), day("2024-03-01")).count(), 4);
    }

    #[test]
    fn a_lookback_is_a_count_and_a_unit() {
        let from = |text: &str| Lookback::parse(text).map(|span| span.before(day("2024-03-31").into()).to_string());
        assert_eq!(from("1 Month").unwrap(), "2024-02-29 00:00:00");
        assert_eq!(from("90minutes").unwrap(), "2024-03-30 22:30:00");
        assert_eq!(from("0").unwrap(), "2024-03-31 00:00:00");
        assert_eq!(from("4000000000 years").unwrap(), "0001-01-01 00:00:00");
        assert_eq!(["3", "3 days"].map(|text| Lookback::parse(text).unwrap().count()), [Some(3), None]);
        assert!(["3s", "-1 day", "1.5 days", "days", "2 moons"].iter().all(|text| from(text).is_err()));
    }
}
