//! What a warehouse of any kind holds, and the statements that put that into another. A move goes by way of a DuckDB
//! file, so each kind needs only to be copied to one, and filled from one.

use std::collections::{BTreeMap, BTreeSet};

use super::duckdb::comments::Comments;
use super::duckdb::index::Index;
use super::duckdb::{session, undo};
use super::ducklake::copy::in_order;
use crate::api::Heading;
use crate::check::in_place_of;
use crate::load::{Catalog, state};
use crate::project::{STATE_SCHEMA, Table, WAREHOUSE, WarehouseKind};
use crate::sql::{self, Name, Text, joined};
use crate::types::DataType;
use crate::words::plural;

const OLD: Name = Name("#sw old");

pub fn attach_old(path: &str) -> String {
    format!("ATTACH {} AS {OLD} (TYPE duckdb, READ_ONLY)", Text(path))
}

pub fn detach_old() -> String {
    format!("DETACH {OLD}")
}

/// Those of the state schema too.
pub fn tables(catalog: &dyn Catalog) -> Result<BTreeSet<Table>, String> {
    let own = catalog.rows(&session::tables(STATE_SCHEMA))?.into_iter().flatten().flatten();
    let others = texts(catalog, &session::user_tables())?.map(|[schema, name]| Table { schema, name });
    Ok(own.map(|name| state::state_table(&name)).chain(others).collect())
}

struct Contents {
    columns: Vec<Heading>,
    /// The number of its rows, and the sum of their hashes.
    digest: String,
    comments: Comments,
}

impl Contents {
    fn rows(&self) -> u64 {
        self.digest.split(' ').next().and_then(|count| count.parse().ok()).unwrap_or_default()
    }
}

/// Each of the [`tables`], with a digest of its rows.
pub struct Inventory(BTreeMap<Table, Contents>);

impl Inventory {
    /// It reads every row.
    pub fn read(catalog: &dyn Catalog) -> Result<Self, String> {
        let contents = |table: Table| {
            let columns = catalog.columns(&table)?;
            let entry = undo::Entry { schema: table.schema.clone(), name: table.name.clone(), ..Default::default() };
            let digest = catalog.value(&entry.digest_of_table(&undo::described(&columns)))?.unwrap_or_default();
            let is_internal = table.schema == STATE_SCHEMA;
            let comments = if is_internal { Comments::default() } else { Comments::stored(catalog, &table)? };
            Ok((table, Contents { columns, digest, comments }))
        };
        tables(catalog)?.into_iter().map(contents).collect::<Result<_, _>>().map(Self)
    }

    pub fn has_just(&self, tables: &BTreeSet<Table>) -> bool {
        self.0.keys().eq(tables)
    }

    /// How many tables there are outside the state schema, and how many rows they have.
    pub fn size(&self) -> (u64, u64) {
        let users = self.0.iter().filter(|(table, _)| table.schema != STATE_SCHEMA);
        users.fold((0, 0), |(tables, rows), (_, contents)| (tables + 1, rows + contents.rows()))
    }

    /// The first way in which the copy lacks what this has.
    pub fn difference(&self, copy: &Self) -> Option<String> {
        self.0.iter().find_map(|(table, own)| match copy.0.get(table) {
            None => Some(format!("{table} is missing")),
            Some(other) if other.columns != own.columns => Some(format!("{table} has other columns")),
            Some(other) if other.rows() != own.rows() => {
                Some(format!("{table} has {} in place of {}", plural(other.rows(), "row"), own.rows()))
            }
            Some(other) => (other.digest != own.digest).then(|| format!("{table} has other values")),
        })
    }

    /// The first column that a warehouse of this kind can't hold, with what to do about it.
    pub fn obstacle(&self, kind: WarehouseKind) -> Option<String> {
        let (holder, in_place_of) = match kind {
            WarehouseKind::DuckDb => return None,
            WarehouseKind::DuckLake => ("a lake", in_place_of),
        };
        let columns = self.0.iter().flat_map(|(table, it)| it.columns.iter().map(move |column| (table, column)));
        let unfit = columns.filter_map(|(table, column)| Some((table, column, in_place_of(&column.data_type)?)));
        let (table, Heading { name, data_type }, other) = unfit.min_by_key(|it| it.0.schema == STATE_SCHEMA)?;
        Some(match table.schema == STATE_SCHEMA {
            true => format!(
                "the undo data has values of {name} as {data_type}, which {holder} can't hold exactly: \
                 turn undo off for one run"
            ),
            false => format!("{table}.{name} is {data_type}, which {holder} can't hold exactly: change it to {other}"),
        })
    }

    /// The statements that fill a warehouse from [the old file](attach_old), each with its table. They commit together.
    pub fn copy(&self) -> Vec<(&Table, String)> {
        let (mut schemas, mut all) = (BTreeSet::new(), Vec::new());
        for (table, Contents { columns, comments, .. }) in &self.0 {
            let schema = schemas.insert(&table.schema).then(|| create_schema(table));
            let item = |it: &Heading| format!("CAST({0} AS {1}) AS {0}", Name(&it.name), it.data_type);
            let (name, items) = (sql::table(table), joined(columns.iter().map(item), ", "));
            let copy = format!("CREATE TABLE {name} AS SELECT {items} FROM {OLD}.{name}{}", in_order(table));
            all.extend(schema.into_iter().chain([copy]).chain(comments.statements(&name)).map(|sql| (table, sql)));
        }
        all
    }
}

fn create_schema(table: &Table) -> String {
    format!("CREATE SCHEMA IF NOT EXISTS {}", Name(&table.schema))
}

/// Something besides tables and rows, which another program has made. Not every kind of warehouse can have it.
pub struct Extra {
    /// As in `the view dw.sales`.
    pub name: String,
    /// What makes it. There is nothing if a move can't.
    pub statements: Vec<String>,
    pub view: Option<Table>,
}

pub fn extras(catalog: &dyn Catalog) -> Result<Vec<Extra>, String> {
    let own = format!("database_name = {} AND schema_name <> '{STATE_SCHEMA}'", Text(WAREHOUSE));
    let columns = format!("duckdb_columns() WHERE {own} AND table_oid IN (SELECT table_oid FROM duckdb_tables())");
    let query = format!(
        "SELECT 'view', schema_name, view_name, '', sql FROM duckdb_views() WHERE {own} AND NOT internal
UNION SELECT 'type', schema_name, table_name, column_name, data_type FROM {columns}
UNION SELECT 'default', schema_name, table_name, column_name, column_default FROM {columns} AND column_default <> 'NULL'
UNION SELECT 'NOT NULL', schema_name, table_name, column_name, '' FROM {columns} AND NOT is_nullable
UNION SELECT 'constraints', schema_name, table_name, '', '' FROM duckdb_constraints() WHERE {own} AND constraint_type <> 'NOT NULL'
UNION SELECT 'index', schema_name, index_name, coalesce(comment, ''), sql FROM duckdb_indexes() WHERE {own}
UNION SELECT 'macro', schema_name, function_name, '', '' FROM duckdb_functions() WHERE {own} AND NOT internal
UNION SELECT 'sequence', schema_name, sequence_name, '', '' FROM duckdb_sequences() WHERE {own} ORDER BY ALL"
    );
    let extra = |[kind, schema, name, part, text]: [String; 5]| {
        let object = Table { schema, name };
        let alter =
            |change: &str| vec![format!("ALTER TABLE {} ALTER {} SET {change}", sql::table(&object), Name(&part))];
        // A definition may leave its schema out.
        let within = |text: String| {
            vec![
                create_schema(&object),
                format!("USE {WAREHOUSE}.{}", Name(&object.schema)),
                text,
                session::use_warehouse(),
            ]
        };
        let (name, statements) = match kind.as_str() {
            "view" => (format!("the view {object}"), within(text)),
            // One that Starwright doesn't know, such as an enum, is copied as text.
            "type" => text.parse::<DataType>().is_err().then(|| (format!("the type of {object}.{part}"), vec![]))?,
            "default" => (format!("the default of {object}.{part}"), alter(&format!("DEFAULT {text}"))),
            "NOT NULL" => (format!("NOT NULL on {object}.{part}"), alter("NOT NULL")),
            "constraints" => (format!("the constraints of {object}"), vec![]),
            // The next load builds Starwright's own.
            "index" => Index::from_comment(&part).is_none().then(|| (format!("the index {object}"), within(text)))?,
            _ => (format!("the {kind} {object}"), vec![]),
        };
        Some(Extra { name, statements, view: (kind == "view").then_some(object) })
    };
    Ok(texts(catalog, &query)?.filter_map(extra).collect())
}

fn texts<const N: usize>(
    catalog: &dyn Catalog,
    query: &str,
) -> Result<impl Iterator<Item = [String; N]> + use<N>, String> {
    let texts = |row: Vec<Option<String>>| row.into_iter().collect::<Option<Vec<_>>>()?.try_into().ok();
    Ok(catalog.rows(query)?.into_iter().filter_map(texts))
}
