//! A reject's [source values](crate::compile::trace) as the rows that a user sees and corrects.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use crate::api::{SourceRow, SourceValue};
use crate::compile::trace::{CORRECTED, LINE, MALFORMED, NOTATION, WRITTEN};
use crate::compile::{Notation, TypeQuery, convert};
use crate::flow::{Flow, Read};

/// The corrected values as the user typed them.
pub(super) const TYPED: &str = "#sw typed";

pub struct SourceValues(Value);

/// One row of a datastore among them.
pub struct Entry<'a> {
    pub alias: String,
    /// Its file and line, or else its number among the rows of its source.
    pub line: String,
    pub read: &'a Read,
    values: Map<String, Value>,
}

/// Takes the alias, the source's description and the values of a row of a datastore.
type Visitor<'a> = &'a mut dyn FnMut(&str, &Value, &mut Map<String, Value>);

fn walk(units: &mut Value, visit: Visitor) {
    for unit in units.as_array_mut().into_iter().flatten() {
        let sources = unit["sources"].as_array().cloned().unwrap_or_default();
        for row in unit.get_mut("rows").and_then(Value::as_array_mut).into_iter().flatten() {
            for (source, alias) in sources.iter().filter_map(|source| Some((source, source["alias"].as_str()?))) {
                match row.get_mut(alias) {
                    Some(Value::Object(values)) => visit(alias, source, values),
                    Some(step) => walk(step, visit),
                    None => {}
                }
            }
        }
    }
}

impl SourceValues {
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().map(Self)
    }

    pub fn to_json(&self) -> String {
        self.0.to_string()
    }

    /// Those of datastores that the flow still reads. A row that was joined to several others is listed once.
    pub fn entries<'a>(&mut self, flow: &'a Flow) -> Vec<Entry<'a>> {
        let (mut entries, mut seen, mut counts) = (Vec::new(), HashSet::new(), HashMap::new());
        walk(&mut self.0, &mut |alias, source, values| {
            let is_it = |read: &&Read| source["name"] == read.reference.to_string() || source["place"] == read.place();
            let Some(read) = flow.reads.iter().chain(flow.queries().map(|query| &query.row)).find(is_it) else {
                return;
            };
            if seen.insert((alias.to_owned(), json!(values).to_string())) {
                let number = counts.entry(alias.to_owned()).and_modify(|count| *count += 1).or_insert(1);
                let line =
                    values.get(LINE).and_then(Value::as_str).map_or(format!("{alias} row {number}"), str::to_owned);
                entries.push(Entry { alias: alias.to_owned(), line, read, values: values.clone() });
            }
        });
        entries
    }

    /// Each of `changes` is a column, its value as DuckDB writes it, and as the user did.
    pub fn correct(&mut self, entry: &Entry, changes: &[(&String, Option<String>, Option<String>)]) {
        let mut corrected = entry.values.clone();
        for (column, value, typed) in changes {
            corrected.entry(CORRECTED).or_insert(Value::Null)[column] = json!(value);
            corrected.entry(TYPED).or_insert(Value::Null)[column] = json!(typed);
        }
        walk(&mut self.0, &mut |_, _, values| {
            if *values == entry.values {
                values.clone_from(&corrected);
            }
        });
    }

    pub fn take_back_corrections(&mut self) {
        walk(&mut self.0, &mut |_, _, values| values.retain(|key, _| key != CORRECTED && key != TYPED));
    }

    /// The column `corrections` of a carried row.
    pub fn corrections(&self) -> String {
        let mut all = Vec::new();
        walk(&mut self.0.clone(), &mut |_, source, values| {
            if values.get(CORRECTED).is_some_and(Value::is_object) {
                all.push(json!({"name": source["name"], "place": source["place"], "entry": values}));
            }
        });
        all.dedup();
        json!(all).to_string()
    }
}

impl Entry<'_> {
    /// A column's value in one of the row's objects, under any of its names.
    fn find(&self, part: Option<&str>, column: &String) -> Option<&Value> {
        let object = part.map_or(Some(&self.values), |part| self.values.get(part)?.as_object())?;
        self.read.names(column).find_map(|name| object.get(name))
    }

    /// Whether its line had the wrong number of fields, so that no value of it can be trusted.
    pub fn is_malformed(&self) -> bool {
        self.values.get(MALFORMED).is_some_and(Value::is_string)
    }

    /// In the columns that the flow uses.
    pub fn row(&self) -> SourceRow {
        let text = |value: Option<&Value>| value.and_then(Value::as_str).map(str::to_owned);
        let value = |column: &String| {
            let (own, written) = (text(self.find(None, column)), text(self.find(Some(WRITTEN), column)));
            let corrected = self.find(Some(TYPED), column).or_else(|| self.find(Some(CORRECTED), column));
            let is_text = self.read.datastore.columns[column].data_type.is_text();
            let is_bad =
                corrected.is_none() && (self.is_malformed() || (own.is_none() && written.is_some() && !is_text));
            let as_read = written.or(own);
            let value = if corrected.is_some() { text(corrected) } else { as_read.clone() };
            SourceValue { column: column.clone(), as_read, value, is_bad, is_suspect: false }
        };
        SourceRow {
            alias: self.alias.clone(),
            line: self.line.clone(),
            values: self.read.columns.iter().map(value).collect(),
        }
    }

    /// As [`Entry::row`], with the values picked out that may have caused a reject under this constraint.
    pub fn row_at_fault(&self, flow: &Flow, constraint: &str, bad_columns: &[String]) -> SourceRow {
        let broken = self.read.constraints.iter().filter(|it| it.name == constraint).flat_map(|it| &it.columns);
        let used = bad_columns.iter().flat_map(|column| flow.ancestry(column).source_columns);
        let suspects: Vec<&String> =
            used.filter(|(alias, _)| **alias == self.alias).map(|(_, column)| column).chain(broken).collect();
        let mut row = self.row();
        row.values.iter_mut().for_each(|it| it.is_suspect = suspects.contains(&&it.column));
        row
    }

    /// Gives the value that this text has in the row's file, or NULL if it is no value of the column's type.
    pub fn reading(&self, column: &String, text: &str) -> TypeQuery {
        let (csv, found) = (&self.read.datastore.csv, self.find(Some(NOTATION), column));
        let mut notation: Notation = found.and_then(|it| serde_json::from_value(it.clone()).ok()).unwrap_or_default();
        notation.decimal = notation.decimal.or(csv.decimal);
        notation.has_outer_signs = true;
        notation.dates.extend(csv.date_format.clone());
        TypeQuery::Value(convert::reading_query(text, &self.read.datastore.columns[column].data_type, &notation))
    }
}
