//! Descriptions as the comments of tables and columns. A comment that someone has made by hand stays until a description
//! takes its place, so the texts of Starwright's own are on record.

use std::collections::{BTreeMap, BTreeSet};

use super::session::of_table;
use crate::load::{Catalog, state};
use crate::project::{Datastore, STATE_SCHEMA, Table, WAREHOUSE, find};
use crate::sql::{self, Literal, Name, Text, joined};

/// It is made along with the first comment.
const RECORD: &str = "comments";

/// By column, and `None` for the table's own. No comment is empty text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comments(BTreeMap<Option<String>, String>);

impl Comments {
    pub fn declared(datastore: &Datastore) -> Self {
        let columns = datastore.columns.iter().map(|(name, column)| (Some(name.clone()), &column.description));
        let all = columns.chain([(None, &datastore.description)]).filter(|(_, text)| !text.is_empty());
        Self(all.map(|(subject, text)| (subject, text.replace('\0', "\u{fffd}"))).collect())
    }

    pub fn stored(catalog: &dyn Catalog, table: &Table) -> Result<Self, String> {
        let mut all = read(catalog, &format!("{} AND comment <> ''", of_table(table)))?;
        Ok(all.remove(&table.identity()).unwrap_or_default())
    }

    /// `table` is SQL.
    pub fn statements(&self, table: &str) -> Vec<String> {
        let statement = |(column, text): (&Option<String>, &String)| {
            let text = if text.is_empty() { "NULL".to_owned() } else { Literal(text).to_string() };
            match column {
                Some(column) => format!("COMMENT ON COLUMN {table}.{} IS {text}", Name(column)),
                None => format!("COMMENT ON TABLE {table} IS {text}"),
            }
        };
        self.0.iter().map(statement).collect()
    }
}

/// By each table's identity. Where a subject has no comment, its text is empty.
fn read(catalog: &dyn Catalog, condition: &str) -> Result<BTreeMap<Table, Comments>, String> {
    let query = format!(
        "SELECT schema_name, table_name, NULL, comment FROM duckdb_tables() WHERE {condition}\n\
         UNION ALL SELECT schema_name, table_name, column_name, comment FROM duckdb_columns() WHERE {condition}"
    );
    let mut all: BTreeMap<Table, Comments> = BTreeMap::new();
    for row in catalog.rows(&query)? {
        if let Ok([Some(schema), Some(name), column, text]) = <[_; 4]>::try_from(row) {
            all.entry(Table { schema, name }.identity()).or_default().0.insert(column, text.unwrap_or_default());
        }
    }
    Ok(all)
}

/// What gives these tables their descriptions, for one transaction. The catalogue is read once for them all.
pub fn update(catalog: &dyn Catalog, tables: &[(Table, Datastore)]) -> Result<Vec<String>, String> {
    let record = state::state_table(RECORD);
    let has_record = super::session::has_table(catalog, &record)?;
    if !has_record && tables.iter().all(|(_, datastore)| Comments::declared(datastore).0.is_empty()) {
        return Ok(Vec::new());
    }
    let record = sql::table(&record);
    let mut recorded: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for row in if has_record { catalog.rows(&format!("SELECT target, comment FROM {record}"))? } else { Vec::new() } {
        if let Ok([Some(target), Some(text)]) = <[_; 2]>::try_from(row) {
            recorded.entry(Text(&target).to_string()).or_default().insert(text);
        }
    }
    let stored = read(catalog, &format!("database_name = {} AND schema_name <> '{STATE_SCHEMA}'", Text(WAREHOUSE)))?;
    let mut statements = Vec::new();
    for (table, datastore) in tables {
        // A view has no row of its own.
        let Some(stored) = stored.get(&table.identity()).filter(|it| it.0.contains_key(&None)) else { continue };
        let target = state::name(table);
        let before = recorded.remove(&target).unwrap_or_default();
        let (changes, own) = changes(stored, datastore, &before);
        statements.extend(changes.statements(&sql::table(table)));
        if own != before {
            statements.push(format!("DELETE FROM {record} WHERE target = {target}"));
            let rows = joined(own.iter().map(|text| format!("({target}, {})", Literal(text))), ", ");
            statements.extend((!own.is_empty()).then(|| format!("INSERT INTO {record} VALUES {rows}")));
        }
    }
    if !has_record && !statements.is_empty() {
        statements.insert(0, format!("CREATE TABLE {record} (target VARCHAR, comment VARCHAR)"));
    }
    Ok(statements)
}

/// The comments that change, and the texts that are Starwright's afterwards.
fn changes(stored: &Comments, datastore: &Datastore, own: &BTreeSet<String>) -> (Comments, BTreeSet<String>) {
    let (declared, mut changes, mut afterwards) = (Comments::declared(datastore), Comments::default(), BTreeSet::new());
    for (column, text) in &stored.0 {
        let subject = match column {
            Some(column) => find(&datastore.columns, column).map(|(name, _)| Some(name.clone())),
            None => Some(None),
        };
        let wanted = match subject.as_ref().map(|subject| declared.0.get(subject)) {
            Some(Some(description)) => description.as_str(),
            _ if !own.contains(text) => continue,
            Some(None) => "",
            // A column that this design lacks.
            None => text,
        };
        if wanted != text {
            changes.0.insert(column.clone(), wanted.to_owned());
        }
        afterwards.extend((!wanted.is_empty()).then(|| wanted.to_owned()));
    }
    (changes, afterwards)
}
