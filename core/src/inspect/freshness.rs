//! How new a source's rows are.

use chrono::NaiveDateTime;

use crate::compile::Compiled;
use crate::flow::Read;
use crate::sql::{Name, all};

const FORMAT: &str = "%Y-%m-%d %H:%M:%S";

/// Gives the latest value of a column of the first read, among the rows that pass its filters, in the project's time
/// zone, or NULL. It is for [`parse`].
pub fn newest(compiled: &Compiled, read: &Read, column: &str) -> Option<String> {
    let (relation, column) = (&compiled.reads.first()?.relation, Name(column));
    let filters = read.filters.iter().filter_map(|filter| compiled.conditions.get(&filter.place));
    let conditions = all(filters.map(|filter| format!("({filter})")).chain([format!("isfinite({column})")]));
    let query = format!(
        "SELECT strftime(CAST(max({column}) AS TIMESTAMP), '{FORMAT}') FROM {} WHERE {conditions}",
        compiled.ctes.name(relation)
    );
    Some(compiled.ctes.with(&[relation], &query))
}

pub fn parse(text: &str) -> Option<NaiveDateTime> {
    NaiveDateTime::parse_from_str(text, FORMAT).ok()
}
