//! Queries that find what must stop a step. Each gives a message for the first few bad rows, and how many there are.

use super::quote::{self, Name, Text, indented, joined, names};
use super::read::origin_text;
use super::write::{REPEATED, WORK, Work, same_key};
use super::{Compiled, PROBLEM};
use crate::flow::{Flow, Node, Reference};

const SHOWN: usize = 10;

pub(super) fn report(message: &str, from: &str, order: &str) -> String {
    format!("SELECT {message} AS problem, count(*) OVER () AS problems\nFROM {from}\nORDER BY {order}\nLIMIT {SHOWN}")
}

/// `id = 1, code = A`.
fn values(columns: &[&str]) -> String {
    let value = |column: &&str| {
        format!("{} || coalesce(left(CAST({} AS VARCHAR), 80), 'NULL')", Text(&format!("{column} = ")), Name(column))
    };
    format!("concat_ws(', ', {})", joined(columns.iter().map(value), ", "))
}

impl Compiled {
    /// Values of a source that don't convert. A row that the datastore's filters leave out doesn't count, unless
    /// one of the values that they look at is missing, as it is when it didn't convert.
    pub fn bad_source_values(&self, flow: &Flow, index: usize) -> Option<String> {
        let (read, compiled) = (flow.reads.get(index)?, self.reads.get(index).filter(|read| read.can_fail)?);
        let mut from = format!("{}\nWHERE {} IS NOT NULL", self.ctes.name(&compiled.relation), Name(PROBLEM));
        for (filter, condition) in read.filters.iter().zip(&compiled.conditions) {
            let unknown = filter.columns.iter().map(|used| format!(" OR {} IS NULL", Name(&used.column)));
            from += &format!("\n  AND (({condition}){})", joined(unknown, ""));
        }
        let (place, order) = match compiled.relation.origins.first() {
            Some((origin, _)) => (origin_text(origin, &compiled.origin_labels), Name(origin).to_string()),
            None => (Text(&read.reference.to_string()).to_string(), "problem".to_owned()),
        };
        Some(
            self.ctes
                .with(&[&compiled.relation], &report(&format!("{place} || ': ' || {}", Name(PROBLEM)), &from, &order)),
        )
    }

    /// Mapped values that don't suit the target, straight from the flow.
    pub fn bad_mapped_values(&self, node: &Node, column: &str) -> Option<String> {
        let relation = self.nodes.get(node)?;
        let from = format!(
            "{}\nWHERE {} IS NULL AND starts_with({}, {})",
            self.ctes.name(relation),
            Name(column),
            Name(PROBLEM),
            Text(column)
        );
        Some(self.ctes.with(
            &[relation],
            &report(&located(&self.origin_text(node), &Name(PROBLEM).to_string()), &from, "problem"),
        ))
    }

    /// Where a row of a node came from: a file and line for each source that has them, or NULL.
    pub(super) fn origin_text(&self, node: &Node) -> String {
        let origins = self.nodes.get(node).into_iter().flat_map(|relation| &relation.origins);
        let texts: Vec<_> =
            origins.map(|(column, read)| origin_text(column, &self.reads[*read].origin_labels)).collect();
        match &texts[..] {
            [] => "NULL::VARCHAR".to_owned(),
            [only] => only.clone(),
            _ => format!("nullif(concat_ws(' with ', {}), '')", texts.join(", ")),
        }
    }
}

fn located(origin: &str, message: &str) -> String {
    format!("concat_ws(': ', {origin}, {message})")
}

impl Work<'_> {
    fn report(&self, message: &str, from: &str) -> String {
        let order = self.origins.iter().map(|origin| Name(origin).to_string()).chain(["problem".to_owned()]);
        report(&located(&self.origin, message), from, &joined(order, ", "))
    }

    /// Values that don't fit their column, and NULLs where a value is needed.
    pub fn bad_values(&self) -> String {
        self.report(&Name(PROBLEM).to_string(), &format!("{WORK}\nWHERE {} IS NOT NULL", Name(PROBLEM)))
    }

    /// Keys whose rows differ, so that nothing says which to load.
    pub fn conflicting_keys(&self) -> String {
        let places = format!("array_to_string(list_sort(list({}))[:5], ', ')", self.origin);
        let message = format!("'rows with the key ' || {} || ' differ'", values(&self.key));
        let from = format!(
            "{REPEATED}\nGROUP BY {}\nHAVING count(DISTINCT row({})) > 1",
            names(&self.key),
            names(self.columns)
        );
        report(&located(&format!("nullif({places}, '')"), &message), &from, "problem")
    }

    /// `incoming` has the rows to write, and `kept` the stored ones that will stay, each with every column.
    pub fn repeated_values(&self, constraint: &str, key: &[&str], incoming: &str, kept: Option<&str>) -> String {
        let mut rows = format!(
            "SELECT {}, {} AS \"{PROBLEM}\", true AS \"{PROBLEM} new\" FROM (\n{}\n)",
            names(key),
            self.origin,
            indented(incoming)
        );
        if let Some(kept) = kept {
            rows += &format!("\nUNION ALL\nSELECT {}, 'a stored row', false FROM (\n{}\n)", names(key), indented(kept));
        }
        let places = format!("nullif(array_to_string(list_sort(list({}))[:5], ', '), '')", Name(PROBLEM));
        let message = format!("{} || {}", Text(&format!("{constraint} allows only one row with ")), values(key));
        let from = format!(
            "(\n{}\n)\nWHERE {}\nGROUP BY {}\nHAVING count(*) > 1 AND bool_or(\"{PROBLEM} new\")",
            indented(&rows),
            all_given(key),
            names(key)
        );
        report(&located(&places, &message), &from, "problem")
    }

    /// One query for each check constraint, with its name.
    pub fn failed_checks(&self, incoming: &str) -> Vec<(String, String)> {
        let check = |(name, bound): &(String, crate::flow::Bound)| {
            let (_, condition) = self.compiled.checks.iter().find(|(compiled, _)| compiled == name)?;
            let mut columns: Vec<&str> = bound.columns.iter().map(|used| used.column.as_str()).collect();
            columns.dedup();
            let failure = Text(&format!("{name} ({}) fails", bound.text)).to_string();
            let message =
                if columns.is_empty() { failure } else { format!("{failure} || ' for ' || {}", values(&columns)) };
            Some((
                name.clone(),
                self.report(&message, &format!("(\n{}\n)\nWHERE NOT ({condition})", indented(incoming))),
            ))
        };
        self.target.checks.iter().filter_map(check).collect()
    }

    /// Rows that refer to one that doesn't exist. A table that refers to itself is taken as it will be.
    pub fn broken_references(&self, reference: &Reference, incoming: &str, kept: Option<&str>) -> String {
        let (own, theirs): (Vec<&str>, Vec<&str>) =
            reference.columns.iter().map(|(a, b)| (a.as_str(), b.as_str())).unzip();
        let parents = if reference.table.identity() == self.target.table.identity() {
            let rows = [Some(incoming), kept].into_iter().flatten();
            format!(
                "(\n{}\n)",
                indented(&joined(rows.map(|rows| format!("SELECT {} FROM ({rows})", names(&theirs))), "\nUNION ALL\n"))
            )
        } else {
            quote::table(&reference.table)
        };
        let from = format!(
            "(\n{}\n) AS new\nANTI JOIN {parents} AS old ON {}\nWHERE {}",
            indented(incoming),
            same_key(&own, &theirs),
            all_given(&own)
        );
        let message =
            format!("{} || {}", Text(&format!("{}: {} has no row for ", reference.name, reference.to)), values(&own));
        self.report(&message, &from)
    }

    pub fn would_empty(&self) -> String {
        let target = &self.target.reference;
        let message = format!("the flow gives no rows, which would empty {target}: set allow_empty if that is meant");
        format!(
            "SELECT {} AS problem, 1 AS problems\nWHERE NOT EXISTS (FROM {WORK}) AND EXISTS (FROM {})",
            Text(&message),
            quote::table(&self.target.table)
        )
    }
}

fn all_given(columns: &[&str]) -> String {
    joined(columns.iter().map(|column| format!("{} IS NOT NULL", Name(column))), " AND ")
}
