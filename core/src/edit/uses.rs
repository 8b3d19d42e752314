//! Which columns an expression names, even while other parts of it are wrong.

use super::Site;
use crate::diagnostic::Place;
use crate::expr::Expression;
use crate::flow::{ColumnUse, Scope};
use crate::project::{Dataset, Project};
use crate::sql::{DataType, Kind};

pub fn columns_used(scope: &Scope, text: &str) -> Vec<ColumnUse> {
    let references = Expression::parse(text).map(|parsed| parsed.references).unwrap_or_default();
    references.iter().filter_map(|reference| scope.resolve(reference, &Place::default()).ok()).collect()
}

pub(super) fn expressions(dataset: &Dataset) -> impl Iterator<Item = &String> {
    dataset.joins.iter().map(|join| &join.condition).chain(&dataset.filters).chain(dataset.mappings.values())
}

/// A column's text, with the cast that a timestamp needs to meet a date.
pub fn fitted(text: String, given: Option<&DataType>, wanted: Option<&DataType>) -> String {
    match (given.map(DataType::kind), wanted.map(DataType::kind)) {
        (Some(Kind::Timestamp | Kind::TimestampWithZone), Some(Kind::Date)) => text + "::DATE",
        _ => text,
    }
}

/// The mappings and filters that go along with a source, in words. Losing them is no error, but changes the load.
pub fn losses(before: &Project, after: &Project, site: &Site) -> Vec<String> {
    let Some((old, new)) = site.find(before).zip(site.find(after)) else { return Vec::new() };
    if old.sources.len() == new.sources.len() {
        return Vec::new();
    }
    let mappings = old.mappings.keys().filter(|column| !new.mappings.contains_key(*column));
    let filters = old.filters.iter().filter(|text| !new.filters.contains(text));
    let mappings = mappings.map(|column| format!("`{column}` loses its mapping"));
    mappings.chain(filters.map(|text| format!("the filter `{}` goes", text.trim()))).collect()
}
