//! Which of a table's rows differ from those that were last delivered. Of those, only two hashes are kept: one of the
//! whole row, and one of its key. So it doesn't matter what changed the table.
//!
//! Rows that are stored together form a block. Most keep their places, so only the blocks whose sums differ are compared.

use super::definition::{Column, Definition, row_key};
use crate::api::Heading;
use crate::compile::read::read_parquet;
use crate::export::ExportedTable;
use crate::sql::{self, Name, Text, any, joined};
use crate::types::Kind;
use crate::warehouse::duckdb::session::of_table;

/// How many rows one statement deletes.
const DELETED_AT_ONCE: u32 = 20_000;
const BLOCK_ROWS: u32 = 128;

/// Over the columns `c0`, `c1` and so on, as they travel.
pub(super) fn hash<'a>(columns: impl Iterator<Item = (usize, &'a Column)>) -> String {
    // In `hash`, changes to the eighth bytes of text can cancel out, so text counts again, one byte on.
    let text = |value: String| format!("{value}, '.' || {value}");
    let parts = columns.map(|(at, column)| {
        let value = format!("CAST(c{at} AS {})", column.data_type.wire);
        match column.data_type.wire.kind() {
            Kind::Text { .. } => text(value),
            // It takes -0.0 for 0.0, and the two halves of a wide number for each other.
            Kind::Float | Kind::Decimal { digits: 19.., .. } | Kind::Blob => text(format!("CAST({value} AS VARCHAR)")),
            _ => value,
        }
    });
    format!("hash({})", joined(parts, ", "))
}

/// Statements for the warehouse's DuckDB. Its temporary tables have the number `position` in their names.
pub struct Comparison<'a> {
    pub table: &'a ExportedTable,
    pub definition: &'a Definition,
    pub position: usize,
    /// The file for the hashes of its rows as they are now.
    pub path: &'a str,
}

impl Comparison<'_> {
    /// The temporary table for [`Destination::read_back`](super::Destination::read_back).
    pub const PLACES: &'static str = "delivered places";
    /// Hashes from another version of DuckDB may differ.
    pub const HASH_VERSION: &'static str = "SELECT version()";

    /// Gives 1 if a row has no value in its key.
    pub fn find_null_key(table: &ExportedTable) -> String {
        let (key, columns) = (row_key(table), table.datastore.columns.keys().zip(&table.stored));
        let tests =
            columns.filter(|(name, _)| key.contains(name)).map(|(_, own)| format!("{} IS NULL", Name(&own.name)));
        format!("SELECT '1' FROM {} WHERE {} LIMIT 1", sql::table(&table.table), any(tests))
    }

    fn temporary(&self, holds: &str) -> String {
        Name(&format!("delivered {holds} {}", self.position)).to_string()
    }

    /// All rows, as they travel.
    pub fn all_rows(&self) -> String {
        format!("SELECT {} FROM {}", self.travelling(), sql::table(&self.table.table))
    }

    fn travelling(&self) -> String {
        let item = |(at, (stored, column)): (usize, (&Heading, &Column))| {
            let own = Name(&stored.name);
            let value = if stored.data_type.is_nested() { format!("to_json({own})") } else { own.to_string() };
            format!("CAST({value} AS {}) AS c{at}", column.data_type.wire)
        };
        joined(self.table.stored.iter().zip(&self.definition.columns).enumerate().map(item), ", ")
    }

    fn row_hash(&self) -> String {
        hash(self.definition.columns.iter().enumerate())
    }

    /// Gives 1 if the rows have numbers. A view's don't, and a column may hide them.
    pub fn find_row_ids(&self) -> String {
        format!(
            "SELECT '1' FROM duckdb_tables() WHERE {0} AND NOT EXISTS (FROM duckdb_columns() WHERE {0} AND lower(column_name) = 'rowid')",
            of_table(&self.table.table)
        )
    }

    /// Gives the number of rows. Those without numbers are all one block.
    pub fn save_hashes(&self, has_row_ids: bool) -> String {
        format!(
            "COPY (SELECT {} AS whole, {} AS identity, block FROM (SELECT {}, CAST({} // {BLOCK_ROWS} AS UINTEGER) AS block FROM {})) TO {} \
             (FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, USE_TMP_FILE false)",
            self.row_hash(),
            hash(self.definition.identity()),
            self.travelling(),
            if has_row_ids { "rowid" } else { "0" },
            sql::table(&self.table.table),
            Text(self.path)
        )
    }

    pub fn count_saved(path: &str) -> String {
        format!("SELECT CAST(count(*) AS VARCHAR) FROM {}", read_parquet([path]))
    }

    /// Notes for each hash how many more rows have it now than had it then.
    pub fn compare_with(&self, path: &str) -> String {
        let (files, blocks) = ([self.path, path].map(|path| read_parquet([path])), self.temporary("blocks"));
        // Values that two rows swap could cancel out in a sum of their own hashes.
        let [sums, earlier] =
            files.each_ref().map(|it| format!("(SELECT block, sum(hash(whole)) AS total FROM {it} GROUP BY 1)"));
        let [now, then] = files.map(|it| format!("(SELECT whole, identity FROM {it} WHERE block IN (FROM {blocks}))"));
        let rows = match self.definition.has_key() {
            // No two rows are equal, and a join is quicker than grouping them all.
            true => format!(
                "SELECT coalesce(a.whole, b.whole) AS whole, coalesce(a.identity, b.identity) AS identity, if(a.whole IS NULL, -1, 1) AS n \
                 FROM {now} AS a FULL JOIN {then} AS b ON a.whole = b.whole WHERE a.whole IS NULL OR b.whole IS NULL"
            ),
            false => format!("SELECT *, 1 AS n FROM {now} UNION ALL SELECT *, -1 FROM {then}"),
        };
        format!(
            "CREATE TEMP TABLE {blocks} AS SELECT block FROM {sums} AS a FULL JOIN {earlier} AS b USING (block) WHERE a.total IS DISTINCT FROM b.total;\n\
             CREATE TEMP TABLE {} AS SELECT whole, identity, sum(n) AS surplus FROM ({rows}) GROUP BY ALL HAVING surplus <> 0",
            self.temporary("differences")
        )
    }

    /// For each identity, how many more rows have it now.
    fn balance(&self) -> String {
        format!("(SELECT identity, sum(surplus) AS surplus FROM {} GROUP BY 1)", self.temporary("differences"))
    }

    /// Give how many rows are to be sent, how many of those are new, and how many have gone.
    pub fn counts(&self) -> [String; 3] {
        let sum = |rows: String, sign: &str| {
            format!("SELECT CAST(sum(abs(surplus)) AS VARCHAR) FROM {rows} WHERE surplus {sign} 0")
        };
        [sum(self.temporary("differences"), ">"), sum(self.balance(), ">"), sum(self.balance(), "<")]
    }

    /// Gives 1 if a row that is to be sent has the key of another.
    pub fn find_repeated_key(&self) -> String {
        format!(
            "SELECT '1' FROM {} WHERE {} AND identity IN (SELECT identity FROM {}) GROUP BY identity HAVING count(*) > 1 LIMIT 1",
            read_parquet([self.path]),
            self.definition.has_key(),
            self.temporary("differences")
        )
    }

    /// The rows that are new or changed, as they travel.
    pub fn changed_rows(&self) -> String {
        format!(
            "SELECT own.* FROM ({}) AS own JOIN {} ON whole = {} AND surplus > 0 QUALIFY row_number() OVER (PARTITION BY whole) <= surplus",
            self.all_rows(),
            self.temporary("differences"),
            self.row_hash()
        )
    }

    pub fn create_places() -> String {
        format!("CREATE OR REPLACE TEMP TABLE {} (place VARCHAR, identity UBIGINT)", Name(Self::PLACES))
    }

    /// Picks the places of the rows that have gone, and gives their number.
    pub fn find_gone(&self) -> String {
        format!(
            "CREATE TEMP TABLE {} AS SELECT place FROM {} JOIN {} USING (identity) WHERE surplus < 0 \
             QUALIFY row_number() OVER (PARTITION BY identity) <= -surplus",
            self.temporary("gone"),
            Name(Self::PLACES),
            self.balance()
        )
    }

    /// Gives those places as PostgreSQL's arrays.
    pub fn gone(&self) -> String {
        format!(
            r#"SELECT '{{' || string_agg('"' || place || '"', ',') || '}}' FROM {} GROUP BY rowid // {DELETED_AT_ONCE}"#,
            self.temporary("gone")
        )
    }
}
