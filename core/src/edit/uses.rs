//! Which columns an expression names, even while other parts of it are wrong.

use crate::diagnostic::Place;
use crate::expr::Expression;
use crate::flow::{ColumnUse, Scope};
use crate::project::Dataset;

pub fn columns_used(scope: &Scope, text: &str) -> Vec<ColumnUse> {
    let references = Expression::parse(text).map(|parsed| parsed.references).unwrap_or_default();
    references.iter().filter_map(|reference| scope.resolve(reference, &Place::default()).ok()).collect()
}

pub(super) fn expressions(dataset: &Dataset) -> impl Iterator<Item = &String> {
    dataset.joins.iter().map(|join| &join.condition).chain(&dataset.filters).chain(dataset.mappings.values())
}
