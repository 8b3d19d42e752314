//! Queries that show a node: its rows, and how many there are.

use crate::api::{BadCells, Heading, Rows};
use crate::compile::Compiled;
use crate::compile::conversion::raw_column;
use crate::compile::ctes::Relation;
use crate::compile::read::{MALFORMED, ResolvedSource, sample_table};
use crate::flow::{Flow, Node};
use crate::project::DatastoreRef;
use crate::sql::{Name, Text, aliased, joined, select};
use crate::types::Kind;

/// A query whose every column is text, with the names and types that they stand for.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub sql: String,
    pub columns: Vec<Heading>,
}

/// What the browser compiles against: every read comes from its sample.
pub fn samples(flow: &Flow) -> Vec<ResolvedSource> {
    vec![ResolvedSource::Sample; flow.reads.len()]
}

/// How a sample gets into duckdb-wasm: register `text` as the file `name`, then run `sql`.
pub struct SampleImport {
    pub name: String,
    pub text: String,
    pub sql: String,
}

pub fn load(datastore: &DatastoreRef, sample: &Rows, bad_cells: &BadCells) -> SampleImport {
    let name = "samples/rows.csv".to_owned();
    // The first column lists the positions of the bad values, with 0 for the line itself, and keeps a row of one NULL
    // from being an empty line. NULL is the only other value without quotes.
    let mut text = format!("{}\n", ",".repeat(sample.columns.len()));
    for (number, row) in sample.rows.iter().enumerate() {
        let bad = bad_cells.range((number, None)..(number + 1, None));
        text += &format!(":{}", joined(bad.map(|(_, it)| format!("{}:", it.map_or(0, |it| it.saturating_add(1)))), ""));
        let cell = |index: usize| {
            row.get(index).and_then(Option::as_ref).map_or(String::new(), |v| format!("\"{}\"", v.replace('"', "\"\"")))
        };
        text += &format!("{}\n", joined((0..sample.columns.len()).map(|index| format!(",{}", cell(index))), ""));
    }
    let mut items =
        vec![aliased("CASE WHEN contains(c0, ':0:') THEN 'the line doesn''t fit its datastore' END", MALFORMED)];
    for (position, Heading { name, data_type }) in (1..).zip(&sample.columns) {
        // Text that DuckDB wrote reads back as it was. Only that tells the bad values of a link from 0.1.0.
        let (text, cast) = (format!("c{position}"), format!("TRY_CAST(c{position} AS {data_type})"));
        let is_plain = data_type.exact().is_some() || data_type.kind() == Kind::Date;
        let value = if is_plain { format!("CASE WHEN CAST({cast} AS VARCHAR) = {text} THEN {cast} END") } else { cast };
        // Text is held against its length when it is read.
        let is_bad = format!("contains(c0, ':{position}:')");
        let value = if data_type.is_text() { value } else { format!("CASE WHEN NOT {is_bad} THEN {value} END") };
        items.extend([
            aliased(&value, name),
            aliased(&format!("CASE WHEN ({value}) IS NULL THEN {text} END"), &raw_column(name)),
        ]);
    }
    let sql = format!(
        "CREATE OR REPLACE TABLE {} AS {}\nFROM read_csv({}, auto_detect = false, header = true, delim = ',', quote = '\"', \
         escape = '\"', allow_quoted_nulls = false, columns = {{{}}})",
        sample_table(datastore),
        select(&items),
        Text(&name),
        joined((0..=sample.columns.len()).map(|i| format!("c{i}: 'VARCHAR'")), ", "),
    );
    SampleImport { name, text, sql }
}

/// `None` for a node that has errors, or nothing to show yet.
pub fn rows(compiled: &Compiled, node: &Node, limit: usize) -> Option<Listing> {
    compiled.nodes.get(node).and_then(|relation| listing(compiled, relation, limit))
}

/// A datastore's rows, before its filters.
pub fn read_rows(compiled: &Compiled, read: usize, limit: usize) -> Option<Listing> {
    listing(compiled, &compiled.reads.get(read)?.relation, limit)
}

pub(crate) fn listing(compiled: &Compiled, relation: &Relation, limit: usize) -> Option<Listing> {
    let fields = || relation.fields.iter().filter(|field| !crate::flow::is_internal(&field.name));
    let texts: Vec<_> = fields().map(|field| format!("CAST({} AS VARCHAR)", Name(&field.name))).collect();
    let columns = fields().map(|field| Heading { name: field.name.clone(), data_type: field.data_type.clone() });
    let query = format!("{}\nFROM {}\nLIMIT {limit}", select(&texts), compiled.ctes.name(relation));
    (!texts.is_empty()).then(|| Listing { sql: compiled.ctes.with(&[relation], &query), columns: columns.collect() })
}

/// Gives the number of the node's rows, as text.
pub fn count(compiled: &Compiled, node: &Node) -> Option<String> {
    compiled.nodes.get(node).map(|relation| counted(compiled, relation))
}

pub fn read_count(compiled: &Compiled, read: usize) -> Option<String> {
    compiled.reads.get(read).map(|read| counted(compiled, &read.relation))
}

pub(crate) fn counted(compiled: &Compiled, relation: &Relation) -> String {
    compiled.ctes.with(&[relation], &format!("SELECT CAST(count(*) AS VARCHAR) FROM {}", compiled.ctes.name(relation)))
}
