//! Lists rows so that a bad value shows as it came, and never as NULL. All of it needs a flow compiled in
//! [`OnError::Capture`](crate::compile::OnError::Capture).

use std::collections::BTreeSet;

use crate::api::{Flaw, Heading, MarkedRows, Rows};
use crate::compile::Compiled;
use crate::compile::constraint::Violation;
use crate::compile::ctes::Relation;
use crate::compile::field::Field;
use crate::compile::value_error::{self, named};
use crate::flow::{Flow, Node, is_internal};
use crate::load::carried::reasons;
use crate::sql::{Name, Text, aliased, all, joined, select};
use crate::types::DataType;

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

/// A relation whose rows have their errors with them.
struct Marked<'a> {
    relation: &'a Relation,
    /// In a target's types a row has a list of errors. Until then, each is a column of its own.
    is_converted: bool,
    /// Each gives the reason where a row breaks a constraint.
    violations: Vec<String>,
}

impl<'a> Marked<'a> {
    fn of(compiled: &'a Compiled, flow: &Flow, node: &Node) -> Option<Self> {
        let is_converted = flow.target.is_some() && matches!(node, Node::Result | Node::Mapping { .. });
        Some(Self { relation: compiled.nodes.get(node)?, is_converted, violations: Vec::new() })
    }

    fn fields(&self) -> impl Iterator<Item = &'a Field> {
        self.relation.fields.iter().filter(|field| !is_internal(&field.name))
    }

    fn error(&self, field: &Field) -> String {
        if self.is_converted {
            return value_error::of_column(&field.name);
        }
        // A value's own error comes after its row's, and is the one that holds the value.
        value_error::first(named(field.errors.iter().rev())).unwrap_or_else(value_error::none)
    }

    fn text(&self, field: &Field) -> String {
        format!("coalesce(CAST({} AS VARCHAR), ({})['value'])", Name(&field.name), self.error(field))
    }

    fn reason(&self) -> String {
        if self.is_converted {
            return reasons();
        }
        let Relation { fields, row_errors, .. } = self.relation;
        let errors: BTreeSet<&String> = fields.iter().flat_map(|it| &it.errors).chain(row_errors).collect();
        let each = named(errors).map(|error| format!("{error}.reason")).chain(self.violations.iter().cloned());
        let each = each.chain(["NULL::VARCHAR".to_owned()]);
        format!("array_to_string(list_sort(list_distinct([{}])), '; ')", joined(each, ", "))
    }

    fn query(&self, compiled: &Compiled, items: &[String]) -> String {
        format!("{}\nFROM {}", select(items), compiled.ctes.name(self.relation))
    }

    fn listing(&self, compiled: &Compiled, limit: usize) -> Option<MarkedListing> {
        let columns = super::preview::listing(compiled, self.relation, limit)?.columns;
        let marks = [format!("nullif({}, '')", self.reason()), digits(self.fields().map(|it| self.error(it)))];
        let items: Vec<String> = self.fields().map(|it| self.text(it)).chain(marks).collect();
        let query = format!("{}\nLIMIT {limit}", self.query(compiled, &items));
        Some(MarkedListing { sql: compiled.ctes.with(&[self.relation], &query), columns })
    }
}

/// `None` for a node that has errors, or nothing to show yet.
pub fn rows(compiled: &Compiled, flow: &Flow, node: &Node, limit: usize) -> Option<MarkedListing> {
    Marked::of(compiled, flow, node)?.listing(compiled, limit)
}

/// A datastore's rows, before its filters. One that breaks a constraint which a load checks has a reason, but no bad value.
pub fn read_rows(compiled: &Compiled, flow: &Flow, read: usize, limit: usize) -> Option<MarkedListing> {
    let relation = &compiled.reads.get(read)?.relation;
    let violations = flow.reads.get(read)?.constraints.iter().map(|constraint| {
        let Violation { condition, reason, .. } = compiled.violation(constraint, &|_| String::new());
        let inputs =
            relation.fields.iter().filter(|it| constraint.columns.contains(&it.name)).flat_map(|it| &it.errors);
        let is_broken = all(named(inputs).map(|error| format!("{error} IS NULL")).chain([format!("({condition})")]));
        format!("CASE WHEN {is_broken} THEN {reason} END")
    });
    Marked { relation, is_converted: false, violations: violations.collect() }.listing(compiled, limit)
}

/// Gives one row, with the name of each of the node's columns that has a bad value.
pub fn bad_columns(compiled: &Compiled, flow: &Flow, node: &Node) -> Option<String> {
    let marked = Marked::of(compiled, flow, node)?;
    let name = |it: &Field| format!("if(count(({})['value']) > 0, {}, NULL)", marked.error(it), Text(&it.name));
    let items: Vec<String> = marked.fields().map(name).collect();
    (!items.is_empty()).then(|| compiled.ctes.with(&[marked.relation], &marked.query(compiled, &items)))
}

/// Makes these columns of the node text, so that a file of its rows can hold their bad values.
pub fn keep_as_text(compiled: &mut Compiled, flow: &Flow, node: &Node, columns: &[String]) {
    let Some(marked) = Marked::of(compiled, flow, node) else { return };
    let column = |it: &Field| match columns.contains(&it.name) {
        true => (aliased(&marked.text(it), &it.name), Field::new(&it.name, &DataType::text())),
        false => (Name(&it.name).to_string(), Field::new(&it.name, &it.data_type)),
    };
    let (items, fields): (Vec<_>, Vec<_>) = marked.fields().map(column).unzip();
    let (query, input) = (marked.query(compiled, &items), marked.relation.clone());
    let cte = compiled.ctes.add("as_text", query, &[&input]);
    compiled.nodes.insert(node.clone(), Relation { cte, fields, ..Relation::default() });
}
