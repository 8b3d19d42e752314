//! A query from elsewhere, made fit to be a SQL step.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Binder, Refused};
use crate::compile::Options;
use crate::expr::{column_text, word_text};
use crate::flow::{Flow, Node, Values};
use crate::project::{Column, Dataset, Datastore, Interface, Object, Project, QUERY_ALIAS, same_name, unique_name};
use crate::query::Query;
use crate::sql::{joined, select};
use crate::types::DataType;

pub(super) struct Described {
    pub query: Query,
    /// As DuckDB names them in a table that it makes of the query.
    pub columns: IndexMap<String, DataType>,
    /// What a report must say of those.
    pub notes: Vec<String>,
}

pub(super) fn in_sql(query: Query) -> Interface {
    Interface { datasets: vec![Dataset { sql: Some(query), ..Dataset::default() }], ..Interface::default() }
}

pub(super) fn describe(project: &Project, query: &Query, binder: &mut dyn Binder) -> Result<Described, Refused> {
    let name = unique_name("imported query", |name| project.is_taken(&Object::Interface(name.to_owned()), None));
    let (mut project, mut step) = (project.clone(), in_sql(query.clone()));
    if query.is_data_dependent() {
        // Its text may show no column at all, and a step needs one.
        step.datasets[0].mappings.insert(name.clone(), column_text(QUERY_ALIAS, &name));
    }
    project.interfaces.insert(name.clone(), Arc::new(step));
    let flow = Flow::analyse(&project, &name, &Values::default());
    let mut compiled = binder.compile(Options::default(), &flow);
    let mut place = Node::Result.place(&name);
    place.path = vec!["sql".to_owned()];
    let Some(mut found) = compiled.described.remove(&place) else {
        // What is said of its columns' names doesn't count yet, and comes last.
        let is_admitted = flow.queries().any(|own| own.place == place && own.select.is_some());
        let of_analysis = flow.diagnostics.iter().filter(|it| !is_admitted || it.place != place);
        let error = of_analysis.chain(&compiled.diagnostics).chain(&flow.diagnostics).find(|it| it.is_error());
        return Err(match error {
            Some(error) if error.place == place => Refused::within(query.text(), error),
            Some(error) => format!("{}: {}", error.place.file, error.message).into(),
            None => "its columns can't be told".to_owned().into(),
        });
    };
    let mut notes = Vec::new();
    if query.is_data_dependent() {
        found = binder.columns_on_data(&project, &name)?;
        notes.push(
            "Its PIVOT lists no values, so it has a column for each value that the data has now, and no others."
                .to_owned(),
        );
    }
    let mut columns = IndexMap::new();
    for (name, reported) in found {
        let declared = if reported == "\"NULL\"" { Ok(DataType::reported("INTEGER")) } else { reported.parse() };
        notes.extend(
            declared.is_err().then(|| format!("`{name}` is text, since a datastore can't have the type {reported}.")),
        );
        columns.insert(name, declared.unwrap_or_else(|_| DataType::text()));
    }
    Ok(Described { query: query.clone(), columns, notes })
}

impl Described {
    pub fn table(&self) -> Datastore {
        let columns = self.columns.iter().map(|(name, data_type)| (name.clone(), Column::new(data_type.clone())));
        Datastore { columns: columns.collect(), ..Datastore::default() }
    }

    /// The query, inside a `SELECT` that names its columns if it doesn't: each must have a name of its own, and the text
    /// of a reusable step must show them all.
    pub fn as_step(&self, project: &Project, has_target: bool) -> Interface {
        let rows = project.outline(&self.query).rows;
        let names: Vec<&str> = rows.names().collect();
        let is_named = match rows.rest {
            Some(_) => {
                let is_once = |name: &&str| names.iter().filter(|own| same_name(own, name)).count() == 1;
                has_target && names.len() == rows.columns.len() && names.iter().all(is_once)
            }
            None => {
                names.len() == self.columns.len() && names.iter().zip(self.columns.keys()).all(|(a, b)| same_name(a, b))
            }
        };
        let query = tidied(&self.query);
        if is_named {
            return in_sql(query);
        }
        let names: Vec<String> = self.columns.keys().map(|name| word_text(name)).collect();
        let end = query.tokens().last().map_or(0, |last| last.range.end);
        // The order of a `PIVOT`'s columns changes with the data.
        let given = if self.query.is_data_dependent() { String::new() } else { format!(" ({})", joined(&names, ", ")) };
        let inner = query.text().get(..end).unwrap_or_default();
        in_sql(Query::new(format!("{}\nFROM (\n{inner}\n) AS query{given}\n", select(&names))))
    }
}

/// Without carriage returns, spaces at the ends of lines, and the runs of blank lines that Jinja leaves. Those inside a
/// literal stay.
fn tidied(query: &Query) -> Query {
    let (sql, mut tidy, mut done) = (query.text(), String::new(), 0);
    for range in query.tokens().iter().map(|token| token.range.clone()).chain(std::iter::once(sql.len()..sql.len())) {
        let mut lines: Vec<&str> = sql.get(done..range.start).unwrap_or_default().split('\n').collect();
        let last = lines.pop().unwrap_or_default();
        for line in lines.into_iter().map(str::trim_end) {
            if !line.is_empty() || !tidy.ends_with("\n\n") {
                tidy.extend([line, "\n"]);
            }
        }
        done = range.end;
        tidy.extend([last, sql.get(range).unwrap_or_default()]);
    }
    Query::new(format!("{}\n", tidy.trim()))
}
