//! The rows of a `calendar` model.

use crate::project::{Calendar, Column, Datastore, words};
use crate::sql::{Text, aliased, select, subquery};
use crate::types::DataType;

words!(Unit {
    #[default]
    Days = "days",
    Minutes = "minutes",
});

/// Each column's name, type and value. The key comes first, and then what it stands for. `t` is the day or minute, and
/// `f` the day moved so that its fiscal year starts in January. That year is named for the one in which it ends.
fn columns(unit: Unit) -> &'static [[&'static str; 3]] {
    match unit {
        Unit::Days => &[
            ["date_key", "INTEGER", "year(t) * 10000 + month(t) * 100 + day(t)"],
            ["date", "DATE", "t"],
            ["year", "INTEGER", "year(t)"],
            ["quarter", "INTEGER", "quarter(t)"],
            ["month", "INTEGER", "month(t)"],
            ["month_name", "VARCHAR", "monthname(t)"],
            ["month_start", "DATE", "date_trunc('month', t)"],
            ["day", "INTEGER", "day(t)"],
            ["day_of_year", "INTEGER", "dayofyear(t)"],
            ["day_of_week", "INTEGER", "isodow(t)"],
            ["day_name", "VARCHAR", "dayname(t)"],
            ["is_weekend", "BOOLEAN", "isodow(t) >= 6"],
            ["iso_year", "INTEGER", "isoyear(t)"],
            ["iso_week", "INTEGER", "week(t)"],
            ["week_start", "DATE", "date_trunc('week', t)"],
            ["fiscal_year", "INTEGER", "year(f)"],
            ["fiscal_quarter", "INTEGER", "quarter(f)"],
            ["fiscal_month", "INTEGER", "month(f)"],
        ],
        Unit::Minutes => &[
            ["time_key", "INTEGER", "hour(t) * 60 + minute(t) + 1"],
            ["time", "TIME", "t"],
            ["hour", "INTEGER", "hour(t)"],
            ["minute", "INTEGER", "minute(t)"],
            ["label", "VARCHAR", "strftime(t, '%H:%M')"],
            ["am_pm", "VARCHAR", "strftime(t, '%p')"],
        ],
    }
}

pub fn datastore(unit: Unit) -> Datastore {
    let columns = columns(unit)
        .iter()
        .map(|[name, data_type, _]| ((*name).to_owned(), Column::new(DataType::reported(data_type))));
    Datastore { columns: columns.collect(), ..Datastore::default() }
}

/// As a subquery.
pub(crate) fn rows(calendar: &Calendar, unit: Unit) -> String {
    let items: Vec<_> = columns(unit)
        .iter()
        .map(|[name, data_type, value]| aliased(&format!("CAST({value} AS {data_type})"), name))
        .collect();
    let (from, to, shift) =
        (calendar.from.to_string(), calendar.to.to_string(), (13 - calendar.fiscal_year_starts) % 12);
    let series = match unit {
        Unit::Days => format!("generate_series(TIMESTAMP {}, TIMESTAMP {}, INTERVAL 1 DAY)", Text(&from), Text(&to)),
        Unit::Minutes => "range(TIMESTAMP '2000-01-01', TIMESTAMP '2000-01-02', INTERVAL 1 MINUTE)".to_owned(),
    };
    let query =
        format!("{}\nFROM (SELECT t, t + INTERVAL {shift} MONTH AS f FROM {series} AS series(t))", select(&items));
    subquery(&query)
}
