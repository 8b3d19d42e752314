//! The first rows of a relation that meet a condition, with their files and lines.

use super::Connection;
use crate::api::{Heading, RowValues, Rows, TracedRows};
use crate::compile::convert::{Manner, convert};
use crate::compile::ctes::{Ctes, Relation};
use crate::compile::expression::term::Term;
use crate::compile::field::Field;
use crate::compile::{Compiled, value_error};
use crate::flow::is_bookkeeping;
use crate::project::same_name;
use crate::sql::{Name, Text, all, indented, joined, names, select};
use crate::types::DataType;

/// How many rows are followed, and how many each hop lists.
pub(super) const SHOWN: usize = 20;

pub(super) struct Cell {
    pub heading: Heading,
    /// In its type.
    pub value: String,
    /// As text, which is there also for a value that didn't convert.
    pub text: String,
}

impl Cell {
    pub fn new(name: &str, data_type: DataType, value: String) -> Self {
        Self { heading: Heading { name: name.to_owned(), data_type }, text: format!("CAST({value} AS VARCHAR)"), value }
    }

    /// `2.50` has the value `2.5`.
    fn has(&self, wanted: Option<&str>) -> String {
        let Some(wanted) = wanted else { return format!("{} IS NULL", self.value) };
        let typed = convert(&Term::text(wanted), &DataType::text(), &self.heading.data_type, Manner::Exact).0;
        format!("({} = {} OR {} = ({typed}))", self.text, Text(wanted), self.value)
    }
}

pub(super) struct Listing<'a> {
    pub cells: Vec<Cell>,
    /// What is read in place of the relation itself.
    pub from: Option<String>,
    pub needs: Vec<&'a Relation>,
    place: String,
    order: Vec<String>,
    condition: String,
    is_distinct: bool,
}

impl<'a> Listing<'a> {
    /// Headings are without `prefix`.
    pub fn of(compiled: &Compiled, relation: &'a Relation, prefix: &str) -> Self {
        let cell = |field: &Field| {
            let name = field.name.strip_prefix(prefix).unwrap_or(&field.name);
            let cell = Cell::new(name, field.data_type.clone(), Name(&field.name).to_string());
            let text = value_error::first([cell.text.clone()].into_iter().chain(value_error::named(&field.written)));
            Cell { text: text.unwrap_or_default(), ..cell }
        };
        Self {
            cells: relation.fields.iter().filter(|field| !is_bookkeeping(&field.name)).map(cell).collect(),
            from: None,
            needs: vec![relation],
            place: compiled.origins_of(relation),
            order: relation.origin_names(),
            condition: "true".to_owned(),
            is_distinct: false,
        }
    }

    /// The same columns, from a later relation that still has them.
    pub fn reading(self, relation: &'a Relation) -> Self {
        Self { needs: vec![relation], ..self }
    }

    pub fn without_places(self) -> Self {
        Self { place: "NULL::VARCHAR".to_owned(), order: Vec::new(), ..self }
    }

    pub fn only(self, condition: String) -> Self {
        Self { condition, ..self }
    }

    pub fn distinct(self) -> Self {
        Self { is_distinct: true, ..self }
    }

    /// On a row: it has these values, in those columns that are listed.
    pub fn has(&self, values: &RowValues) -> String {
        let test = |(name, value): &(String, Option<String>)| {
            Some(self.cells.iter().find(|cell| same_name(&cell.heading.name, name))?.has(value.as_deref()))
        };
        format!("({})", all(values.iter().filter_map(test)))
    }

    pub fn rows<C: Connection>(&self, ctes: &Ctes, connection: &C) -> Result<TracedRows, C::Error> {
        Ok(self.by_kind("''", ctes, connection)?.pop().map_or_else(|| self.empty(), |(_, rows)| rows))
    }

    fn empty(&self) -> TracedRows {
        let columns = self.cells.iter().map(|cell| cell.heading.clone()).collect();
        TracedRows { rows: Rows { columns, ..Rows::default() }, ..TracedRows::default() }
    }

    /// The rows for each value that the text `kind` has.
    pub fn by_kind<C: Connection>(
        &self,
        kind: &str,
        ctes: &Ctes,
        connection: &C,
    ) -> Result<Vec<(String, TracedRows)>, C::Error> {
        let texts: Vec<String> = (0..self.cells.len()).map(|position| format!("c{position}")).collect();
        let mut items = vec![format!("{kind} AS \"#sw kind\""), format!("{} AS \"#sw place\"", self.place)];
        items.extend(self.cells.iter().zip(&texts).map(|(cell, name)| format!("{} AS \"#sw {name}\"", cell.text)));
        items.extend(value_error::named(&self.order));
        let from = self.from.clone().or_else(|| Some(ctes.name(self.needs.first()?))).unwrap_or_default();
        let distinct = if self.is_distinct { "DISTINCT " } else { "" };
        let rows = format!("SELECT {distinct}{}\nFROM {from}\nWHERE {}", items.join(", "), self.condition);

        let texts = || texts.iter().map(|name| format!("#sw {name}"));
        let order = names(self.order.iter().cloned().chain(texts()).chain(["#sw kind".to_owned()]));
        let head = ["\"#sw kind\"", "CAST(count(*) OVER alike AS VARCHAR)", "\"#sw place\""].map(str::to_owned);
        let query = format!(
            "{}\nFROM (\n{}\n)\nWINDOW alike AS (PARTITION BY \"#sw kind\")\n\
             QUALIFY row_number() OVER (alike ORDER BY {order}) <= {SHOWN}\nORDER BY {}",
            select(&head.into_iter().chain(texts().map(|name| Name(&name).to_string())).collect::<Vec<_>>()),
            indented(&rows),
            joined(["\"#sw kind\"", &order], ", "),
        );
        let mut kinds: Vec<(String, TracedRows)> = Vec::new();
        for row in connection.rows(&ctes.with(&self.needs, &query))? {
            let Some(([Some(kind), Some(total), place], cells)) = row.split_first_chunk() else { continue };
            if kinds.last().is_none_or(|(last, _)| last != kind) {
                kinds.push((kind.clone(), self.empty()));
            }
            if let Some((_, TracedRows { rows, places, .. })) = kinds.last_mut() {
                rows.total = total.parse().unwrap_or_default();
                rows.rows.push(cells.to_vec());
                places.push(place.clone());
            }
        }
        Ok(kinds)
    }
}
