//! Which column a name in an expression stands for.

use super::ColumnUse;
use crate::diagnostic::{Diagnostic, Place};
use crate::expr::{Reference, Word, column_text, name_text};
use crate::project::{Dataset, Datastore, DatastoreRef, Project, QUERY_ALIAS, same_name};
use crate::words::{listed, nearest};

#[derive(Clone, Debug)]
pub struct Scope<'a> {
    relations: Vec<Relation<'a>>,
    /// A datastore's own expressions may put its name before a column, but it is no alias.
    has_aliases: bool,
}

#[derive(Clone, Debug)]
struct Relation<'a> {
    alias: &'a str,
    /// `None` if the source can't be found, which is reported where it is named.
    columns: Option<Vec<&'a str>>,
    /// A lookup's columns always take its alias, so that adding one makes no name ambiguous.
    is_lookup: bool,
    /// A query with columns that only DuckDB can name may have any.
    is_open: bool,
}

impl<'a> Scope<'a> {
    pub fn of_dataset(project: &'a Project, dataset: &'a Dataset) -> Self {
        let relation = |(alias, source): (&'a String, String)| Relation {
            alias,
            columns: project.source(&source).map(|_| project.source_columns(&source)),
            is_lookup: dataset.sql.is_some() || !dataset.sources.contains_key(alias),
            is_open: false,
        };
        let query = dataset.sql.as_ref().map(|query| {
            let rows = project.outline(query).rows;
            let is_open = rows.rest.is_some() || !query.faults().is_empty();
            Relation { alias: QUERY_ALIAS, columns: Some(rows.names().collect()), is_lookup: false, is_open }
        });
        let inputs = dataset.inputs().skip(if query.is_some() { dataset.sources.len() } else { 0 });
        Self { relations: query.into_iter().chain(inputs.map(relation)).collect(), has_aliases: true }
    }

    pub fn of_datastore(reference: &'a DatastoreRef, datastore: &'a Datastore) -> Self {
        let columns = Some(datastore.columns.keys().map(String::as_str).collect());
        Self {
            relations: vec![Relation { alias: &reference.name, columns, is_lookup: false, is_open: false }],
            has_aliases: false,
        }
    }

    /// The column, or what is wrong: nothing, if the fault lies with a source and is reported there.
    pub fn resolve(&self, reference: &Reference, place: &Place) -> Result<ColumnUse, Option<Box<Diagnostic>>> {
        self.resolve_among(reference, place, &|_| true)
    }

    /// A name without an alias is looked for only in the sources that are `visible`.
    pub(super) fn resolve_among(
        &self,
        reference: &Reference,
        place: &Place,
        visible: &dyn Fn(&str) -> bool,
    ) -> Result<ColumnUse, Option<Box<Diagnostic>>> {
        let (first, rest) = reference.parts.split_first().ok_or(None)?;
        let named = self.relations.iter().find(|relation| same_name(relation.alias, &first.name));
        if let (Some(relation), Some((word, fields))) = (named, rest.split_first()) {
            let columns = relation.columns.as_ref().ok_or(None)?;
            return match columns.iter().find(|column| same_name(column, &word.name)) {
                Some(column) => Ok(self.found(relation, column, fields)),
                None if relation.is_open => Ok(self.found(relation, &word.name, fields)),
                None => {
                    let unknown = at(word, place, format!("`{}` has no column `{}`", relation.alias, word.name));
                    Err(Some(fixed(unknown, nearest(&word.name, columns).map(|near| name_text(near))).into()))
                }
            };
        }
        let all = self.relations.iter().filter(|relation| !relation.is_lookup && visible(relation.alias));
        let all = all.flat_map(|relation| relation.columns.iter().flatten().map(move |column| (relation, *column)));
        let holders: Vec<_> = all.clone().filter(|(_, column)| same_name(column, &first.name)).collect();
        if let Some(open) = self.relations.iter().find(|it| it.is_open && holders.is_empty() && rest.is_empty()) {
            return Ok(self.found(open, &first.name, rest));
        }
        match holders[..] {
            [(relation, column)] => Ok(self.found(relation, column, rest)),
            [(relation, column), ..] => {
                let aliases = listed(holders.iter().map(|(relation, _)| relation.alias));
                let ambiguous = at(first, place, format!("`{}` is a column of {aliases}", first.name));
                Err(Some(fixed(ambiguous, Some(column_text(relation.alias, column))).into()))
            }
            [] if !rest.is_empty() => {
                let near = nearest(&first.name, self.relations.iter().map(|relation| relation.alias));
                let unknown = at(first, place, format!("no source has the alias `{}`", first.name));
                Err(Some(fixed(unknown, near.map(name_text)).into()))
            }
            [] if self.relations.iter().any(|relation| relation.columns.is_none()) => Err(None),
            [] => {
                let near = nearest(&first.name, all.clone().map(|(_, column)| column));
                let near = all.clone().find(|(_, column)| Some(*column) == near).map(|(relation, column)| {
                    if self.has_aliases { column_text(relation.alias, column) } else { name_text(column) }
                });
                let unknown = at(first, place, format!("there is no column `{}`", first.name));
                let hint = format!("text goes in single quotes, which in a file is \"'{}'\"", first.name);
                Err(Some(fixed(unknown.hint(hint), near).into()))
            }
        }
    }

    fn found(&self, relation: &Relation, column: &str, fields: &[Word]) -> ColumnUse {
        ColumnUse {
            alias: self.has_aliases.then(|| relation.alias.to_owned()),
            column: column.to_owned(),
            fields: fields.iter().map(|field| field.name.clone()).collect(),
        }
    }
}

pub(super) fn at(word: &Word, place: &Place, message: String) -> Diagnostic {
    Diagnostic { range: Some(word.range.clone()), ..place.error(message) }
}

pub(super) fn fixed(diagnostic: Diagnostic, fix: Option<String>) -> Diagnostic {
    match fix {
        Some(fix) => Diagnostic { fix: Some(fix.clone()), ..diagnostic.hint(format!("did you mean `{fix}`?")) },
        None => diagnostic,
    }
}
