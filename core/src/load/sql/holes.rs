//! Deleting scattered rows from a table that is large for the memory limit.
//!
//! For each block of rows that has ever lost one, DuckDB holds a list in memory that it can't spill. So once those lists
//! would take too much of the limit, the rows that stay are copied to a new table, which needs none.

use crate::load::Counter;
use crate::load::sql::state::{self, TARGETS};
use crate::load::sql::work::Work;
use crate::project::Table;
use crate::sql::{self, Name};
use crate::warehouse::duckdb::session::of_table;

const BLOCK_ROWS: u32 = 2048;
const LIST_BYTES: u32 = 8 * BLOCK_ROWS;
/// The part of the limit that one table's lists may take.
const SHARE: u32 = 8;

fn are_too_many(blocks: &str) -> String {
    format!("{blocks} * {LIST_BYTES} * {SHARE} > parse_formatted_bytes(current_setting('memory_limit'))")
}

/// On a row of `duckdb_tables()`.
pub(crate) fn has_many_blocks() -> String {
    are_too_many(&format!("estimated_size // {BLOCK_ROWS}"))
}

/// Gives whether the table has nothing that a copy would lose.
pub fn can_be_copied(table: &Table) -> String {
    format!(
        "SELECT CAST(count(*) AS VARCHAR) FROM duckdb_tables()\nWHERE {0} AND index_count + check_constraint_count = 0 AND comment IS NULL\n  \
         AND NOT EXISTS (FROM duckdb_columns() WHERE {0}\n    \
         AND (comment IS NOT NULL OR column_default IS NOT NULL OR NOT is_nullable OR lower(column_name) = 'rowid'))",
        of_table(table)
    )
}

/// `goes` is the condition on a stored row that is to be deleted.
impl Work<'_> {
    pub fn count_holed_blocks(&self, goes: &str) -> String {
        format!("SELECT count(DISTINCT old.rowid // {BLOCK_ROWS}) FROM {} AS old\nWHERE {goes}", self.table())
    }

    /// Gives 1 if they are too many, with those of earlier steps.
    pub fn add_holed_blocks(&self) -> String {
        let (own, more) = (state::of(&self.target.table), state::count(Counter::Holed));
        format!(
            "UPDATE {TARGETS} SET holed = holed + {more} WHERE {own};\nSELECT count(*) FROM {TARGETS} WHERE {own} AND {}",
            are_too_many("holed")
        )
    }

    /// In order of period, so that the rows which later steps delete lie together.
    pub fn copy_without(&self, goes: &str) -> String {
        let (table, own) = (&self.target.table, self.table());
        let copy = sql::table(&Table { name: format!("{} {}copy", table.name, crate::sql::HIDDEN), ..table.clone() });
        let order =
            self.target.period_column().map(|period| format!("\nORDER BY {}", Name(period))).unwrap_or_default();
        format!(
            "CREATE TABLE {copy} AS\nFROM {own} AS old\nWHERE ({goes}) IS NOT TRUE{order};\nDROP TABLE {own};\n\
             ALTER TABLE {copy} RENAME TO {};\nUPDATE {TARGETS} SET holed = 0 WHERE {}",
            Name(&table.name),
            state::of(table)
        )
    }

    pub fn delete_where(&self, goes: &str) -> String {
        format!("DELETE FROM {} AS old\nWHERE {goes}", self.table())
    }

    pub fn delete_unless_copied(&self, goes: &str) -> String {
        self.delete_where(&format!("NOT {} AND {goes}", state::has_counted(Counter::Copied)))
    }
}
