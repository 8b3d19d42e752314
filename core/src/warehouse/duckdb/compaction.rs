//! Deleting scattered rows from a table that is large for the memory limit.
//!
//! For each block of rows that has ever lost one, DuckDB holds a list in memory that it can't spill. So once those lists
//! would take too much of the limit, the rows that stay are copied to a new table, which needs none.

use super::DuckDbFile;
use super::session::of_table;
use crate::api::{Phase, Statement};
use crate::load::state::{self, LOAD_STATE};
use crate::project::Table;
use crate::sql::{self, HIDDEN, Name};

const BLOCK_ROWS: u32 = 2048;
const LIST_BYTES: u32 = 8 * BLOCK_ROWS;
/// The part of the limit that one table's lists may take.
const SHARE: u32 = 8;
const COUNT_BLOCKS: &str = "write.count_blocks";

fn too_many(blocks: &str) -> String {
    format!("{blocks} * {LIST_BYTES} * {SHARE} > parse_formatted_bytes(current_setting('memory_limit'))")
}

/// On a row of `duckdb_tables()`.
pub fn has_many_blocks() -> String {
    too_many(&format!("estimated_size // {BLOCK_ROWS}"))
}

/// Gives 1 if the table has nothing that a copy would lose.
pub fn can_be_copied(table: &Table) -> String {
    format!(
        "SELECT CAST(count(*) AS VARCHAR) FROM duckdb_tables()\nWHERE {0} AND index_count + check_constraint_count = 0\n  \
         AND NOT EXISTS (FROM duckdb_columns() WHERE {0}\n    \
         AND (column_default IS NOT NULL OR NOT is_nullable OR lower(column_name) = 'rowid'))",
        of_table(table)
    )
}

/// Copies the table without the rows whose ids are `going`, or else executes `delete`.
pub fn or_else(delete: Statement, DuckDbFile { target, info }: &DuckDbFile, going: &str) -> Vec<Statement> {
    let (table, own) = (sql::table(&target.table), state::of(&target.table));
    let count = format!(
        "UPDATE {LOAD_STATE} SET blocks_with_deletes = coalesce(blocks_with_deletes, 0) + (SELECT count(DISTINCT id // {BLOCK_ROWS}) FROM {going} AS going(id)) WHERE {own};\n\
         SELECT count(*) FROM {LOAD_STATE} WHERE {own} AND {}",
        too_many("blocks_with_deletes")
    );
    let copy = sql::table(&Table { name: format!("{} {HIDDEN}copy", target.table.name), ..target.table.clone() });
    // In order of period, so that the rows which later steps delete lie together.
    let order = target.period_column().map(|period| format!("\nORDER BY {}", Name(period))).unwrap_or_default();
    let comments: String = info.comments.statements(&table).iter().map(|sql| format!("{sql};\n")).collect();
    let compact = format!(
        "CREATE TABLE {copy} AS\nSELECT * FROM {table} WHERE rowid NOT IN {going}{order};\nDROP TABLE {table};\n\
         ALTER TABLE {copy} RENAME TO {};\n{comments}UPDATE {LOAD_STATE} SET blocks_with_deletes = 0 WHERE {own}",
        Name(&target.table.name)
    );
    let compact = Phase::Write.statement("write.compact", "Copy the table without those rows", compact);
    vec![
        Phase::Write.statement(COUNT_BLOCKS, "Hold the blocks that lose rows against the memory limit", count),
        Statement { writes: delete.writes.clone(), ..compact.only_if(COUNT_BLOCKS) },
        delete.unless(COUNT_BLOCKS),
    ]
}
