//! The rows of a `calendar` model.

use crate::project::{Calendar, CalendarUnit};
use crate::sql::{Text, aliased, select, subquery};

/// `t` is the day or minute, and `f` the day moved so that its fiscal year starts in January. That year is named for the
/// one in which it ends.
fn value(column: &str) -> &'static str {
    match column {
        "date_key" => "year(t) * 10000 + month(t) * 100 + day(t)",
        "year" => "year(t)",
        "quarter" => "quarter(t)",
        "month" => "month(t)",
        "month_name" => "monthname(t)",
        "month_start" => "date_trunc('month', t)",
        "day" => "day(t)",
        "day_of_year" => "dayofyear(t)",
        "day_of_week" => "isodow(t)",
        "day_name" => "dayname(t)",
        "is_weekend" => "isodow(t) >= 6",
        "iso_year" => "isoyear(t)",
        "iso_week" => "week(t)",
        "week_start" => "date_trunc('week', t)",
        "fiscal_year" => "year(f)",
        "fiscal_quarter" => "quarter(f)",
        "fiscal_month" => "month(f)",
        "time_key" => "hour(t) * 60 + minute(t) + 1",
        "hour" => "hour(t)",
        "minute" => "minute(t)",
        "label" => "strftime(t, '%H:%M')",
        "am_pm" => "strftime(t, '%p')",
        // The day or the minute itself.
        _ => "t",
    }
}

/// As a subquery.
pub(crate) fn rows(calendar: &Calendar, unit: CalendarUnit) -> String {
    let items: Vec<_> = unit
        .columns()
        .iter()
        .map(|[name, data_type]| aliased(&format!("CAST({} AS {data_type})", value(name)), name))
        .collect();
    let (from, to, shift) =
        (calendar.from.to_string(), calendar.to.to_string(), (13 - calendar.fiscal_year_starts) % 12);
    let series = match unit {
        CalendarUnit::Days => {
            format!("generate_series(TIMESTAMP {}, TIMESTAMP {}, INTERVAL 1 DAY)", Text(&from), Text(&to))
        }
        CalendarUnit::Minutes => "range(TIMESTAMP '2000-01-01', TIMESTAMP '2000-01-02', INTERVAL 1 MINUTE)".to_owned(),
    };
    let query =
        format!("{}\nFROM (SELECT t, t + INTERVAL {shift} MONTH AS f FROM {series} AS series(t))", select(&items));
    subquery(&query)
}
