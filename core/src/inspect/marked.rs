//! Lists rows so that a bad value shows as it came, and never as NULL. All of it needs a flow compiled in
//! [`OnError::Capture`](crate::compile::OnError::Capture).

use crate::api::{Flaw, Heading, MarkedRows, Rows};
use crate::compile::Compiled;
use crate::compile::ctes::Relation;
use crate::compile::field::Field;
use crate::compile::value_error::{self, named};
use crate::flow::{Flow, Node, is_internal};
use crate::load::carried::reasons;
use crate::sql::{Name, joined, select};

/// A query of text. After the columns come why a row is bad, or NULL, and a digit for each column: 1 if its value is.
pub struct MarkedListing {
    pub sql: String,
    pub columns: Vec<Heading>,
}

impl MarkedListing {
    /// From the query's rows.
    pub fn read(self, mut rows: Vec<Vec<Option<String>>>, total: u64) -> MarkedRows {
        let flaw = |(row, cells): (usize, &mut Vec<Option<String>>)| {
            let (digits, reason) = (cells.pop().flatten().unwrap_or_default(), cells.pop().flatten()?);
            Some(Flaw { row, columns: digits.match_indices('1').map(|(column, _)| column).collect(), reason })
        };
        let flaws = rows.iter_mut().enumerate().filter_map(flaw).collect();
        MarkedRows { rows: Rows { columns: self.columns, rows, total }, flaws }
    }
}

/// The last column of a listing, from each listed column's error.
pub(super) fn digits(errors: impl Iterator<Item = String>) -> String {
    format!("concat({})", joined(errors.map(|error| format!("if({error} IS NULL, '0', '1')")), ", "))
}

/// `None` for a node that has errors, or nothing to show yet.
pub fn rows(compiled: &Compiled, flow: &Flow, node: &Node, limit: usize) -> Option<MarkedListing> {
    let relation = compiled.nodes.get(node)?;
    match flow.target.is_some() && matches!(node, Node::Result | Node::Mapping { .. }) {
        true => listing(compiled, relation, |field| value_error::of_column(&field.name), &reasons(), limit),
        false => unconverted(compiled, relation, limit),
    }
}

/// A datastore's rows, before its filters.
pub fn read_rows(compiled: &Compiled, read: usize, limit: usize) -> Option<MarkedListing> {
    unconverted(compiled, &compiled.reads.get(read)?.relation, limit)
}

/// Until rows are in a target's types, each error is a column of its own.
fn unconverted(compiled: &Compiled, relation: &Relation, limit: usize) -> Option<MarkedListing> {
    let mut all: Vec<&String> = relation.fields.iter().flat_map(|it| &it.errors).chain(&relation.row_errors).collect();
    all.sort();
    all.dedup();
    let each = joined(named(all).map(|error| format!("{error}.reason")).chain(["NULL::VARCHAR".to_owned()]), ", ");
    let reason = format!("array_to_string(list_sort(list_distinct([{each}])), '; ')");
    // A value's own error comes after its row's, and is the one that holds the value.
    let error = |field: &Field| value_error::first(named(field.errors.iter().rev())).unwrap_or_else(value_error::none);
    listing(compiled, relation, error, &reason, limit)
}

fn listing(
    compiled: &Compiled,
    relation: &Relation,
    error: impl Fn(&Field) -> String,
    reason: &str,
    limit: usize,
) -> Option<MarkedListing> {
    let columns = super::preview::listing(compiled, relation, limit)?.columns;
    let fields = || relation.fields.iter().filter(|field| !is_internal(&field.name));
    let text = |field: &Field| format!("coalesce(CAST({} AS VARCHAR), ({})['value'])", Name(&field.name), error(field));
    let marks = [format!("nullif({reason}, '')"), digits(fields().map(&error))];
    let items: Vec<String> = fields().map(text).chain(marks).collect();
    let query = format!("{}\nFROM {}\nLIMIT {limit}", select(&items), compiled.ctes.name(relation));
    Some(MarkedListing { sql: compiled.ctes.with(&[relation], &query), columns })
}
