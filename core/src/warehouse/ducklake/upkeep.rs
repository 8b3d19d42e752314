//! Merging a lake's small files, expiring its snapshots, and deleting the files that none of them needs.

use super::attach::metadata;
use super::snapshots::Snapshot;
use crate::load::Catalog;
use crate::project::{STATE_SCHEMA, Table, WAREHOUSE};
use crate::sql::{Text, joined};

const SMALL_BYTES: u64 = 16 << 20;
/// A table's small files are merged once it has this many.
const MANY_FILES: u64 = 10;
/// A larger file is written anew once it has lost this part of its rows.
const DELETED_SHARE: f64 = 0.3;

/// The catalogue has bounds for each column of a table, by which DuckDB leaves out work. DuckLake takes bounds that are
/// unknown for those of no rows, and narrows them to the next rows that come. So this must precede each transaction.
pub fn drop_unknown_bounds() -> String {
    drop_bounds("min_value IS NULL OR max_value IS NULL")
}

/// DuckLake compares a file's bounds with a float as if that were written in SQL, which may be another number. It would
/// then pass over a file that has the value. So this must follow each commit.
pub fn drop_bounds_of_floats() -> String {
    format!(
        "UPDATE {0}.ducklake_file_column_stats SET min_value = NULL, max_value = NULL WHERE min_value IS NOT NULL\n  \
         AND (table_id, column_id) IN (SELECT table_id, column_id FROM {0}.ducklake_column WHERE column_type LIKE 'float%')",
        metadata()
    )
}

fn drop_bounds(condition: &str) -> String {
    format!("DELETE FROM {}.ducklake_table_column_stats WHERE {condition}", metadata())
}

pub enum Merge {
    /// It changes the catalogue by itself.
    Prepare(String),
    /// It makes a snapshot.
    Write(String),
}

/// Of the tables outside the state schema, only `own` are looked after.
pub fn merges(catalog: &dyn Catalog, own: &[Table]) -> Result<Vec<Merge>, String> {
    let (lake, metadata) = (Text(WAREHOUSE), metadata());
    let due = format!(
        "WITH files AS (
  SELECT d.table_id, d.file_size_bytes < {SMALL_BYTES} AS is_small, x.delete_count / d.record_count AS deleted
  FROM {metadata}.ducklake_data_file AS d
  LEFT JOIN (FROM {metadata}.ducklake_delete_file WHERE end_snapshot IS NULL) AS x USING (data_file_id)
  WHERE d.end_snapshot IS NULL
), tables AS (
  SELECT table_id, count(*) FILTER (is_small) >= {MANY_FILES} AS has_many, min(deleted) FILTER (is_small) AS least,
    bool_or(NOT is_small AND deleted >= {DELETED_SHARE}) AS is_sparse
  FROM files GROUP BY table_id
)
SELECT schema_name, table_name, CAST(table_id AS VARCHAR), CASE WHEN has_many THEN 'yes' END,
  CAST(least(CASE WHEN has_many THEN least * 0.99 END, CASE WHEN is_sparse THEN {DELETED_SHARE} END) AS VARCHAR)
FROM tables JOIN {metadata}.ducklake_table AS t USING (table_id) JOIN {metadata}.ducklake_schema AS s USING (schema_id)
WHERE (has_many OR is_sparse) AND t.end_snapshot IS NULL AND s.end_snapshot IS NULL ORDER BY ALL"
    );
    let mut statements = Vec::new();
    for row in catalog.rows(&due)? {
        let Ok([Some(schema), Some(name), Some(id), has_many, threshold]) = <[_; 5]>::try_from(row) else { continue };
        let table = format!("{lake}, {}, schema => {}", Text(&name), Text(&schema));
        let identity = Table { schema, name }.identity();
        if identity.schema != STATE_SCHEMA && own.iter().all(|it| it.identity() != identity) {
            continue;
        }
        // DuckLake merges no file that has lost rows, so those are written anew first.
        if let Some(threshold) = threshold.and_then(|it| it.parse::<f64>().ok()) {
            // That would narrow the bounds, which queries of earlier snapshots go by too.
            statements.push(Merge::Prepare(drop_bounds(&format!("table_id = {}", Text(&id)))));
            let rewrite = format!("CALL ducklake_rewrite_data_files({table}, delete_threshold => {threshold:e})");
            statements.push(Merge::Write(rewrite));
        }
        let merge = format!("CALL ducklake_merge_adjacent_files({table}, max_file_size => {SMALL_BYTES})");
        statements.extend(has_many.map(|_| Merge::Write(merge)));
    }
    Ok(statements)
}

pub fn expire(snapshots: &[Snapshot]) -> Option<String> {
    let ids = joined(snapshots.iter().map(|it| it.id), ", ");
    (!snapshots.is_empty()).then(|| format!("CALL ducklake_expire_snapshots({}, versions => [{ids}])", Text(WAREHOUSE)))
}

fn older_than(microseconds: Option<i64>) -> String {
    microseconds.map_or("cleanup_all => true".to_owned(), |time| format!("older_than => make_timestamptz({time})"))
}

/// Deletes the files that no snapshot has needed since that time, or all that none needs now.
pub fn delete_files(microseconds: Option<i64>) -> String {
    format!("CALL ducklake_cleanup_old_files({}, {})", Text(WAREHOUSE), older_than(microseconds))
}

/// Gives the files that a load wrote and never committed: in the folders of the state schema and of these tables, and
/// under DuckLake's own names. Any other file may be another program's. `files` ends in a separator.
pub fn orphans(files: &str, own: &[Table], microseconds: Option<i64>) -> String {
    let (metadata, files) = (metadata(), Text(files));
    let names = own.iter().map(Table::identity).map(|it| format!("({}, {})", Text(&it.schema), Text(&it.name)));
    let is_own = joined(names.map(|name| format!(" OR (lower(schema_name), lower(table_name)) = {name}")), "");
    format!(
        "WITH found AS (
  SELECT path, regexp_extract(path[length({files}) + 1:], '^([^/]+/[^/]+/)ducklake-[^/]+$', 1) AS folder
  FROM ducklake_delete_orphaned_files({}, dry_run => true, {}) WHERE starts_with(path, {files})
)
SELECT path FROM found WHERE starts_with(folder, '{STATE_SCHEMA}/') OR folder IN (
  SELECT s.path || t.path FROM {metadata}.ducklake_table AS t JOIN {metadata}.ducklake_schema AS s USING (schema_id)
  WHERE false{is_own})",
        Text(WAREHOUSE),
        older_than(microseconds)
    )
}

/// Has the next [`delete_files`] take these too.
pub fn schedule_deletion(paths: &[String]) -> Option<String> {
    // No file has that id.
    let row = |path: &String| format!("({}, {}, false, TIMESTAMPTZ '2000-01-01 00:00:00+00')", i64::MAX, Text(path));
    (!paths.is_empty()).then(|| {
        format!(
            "INSERT INTO {}.ducklake_files_scheduled_for_deletion VALUES {}",
            metadata(),
            joined(paths.iter().map(row), ", ")
        )
    })
}

/// The catalogue has the least and the largest value of each column, which a deleted row leaves in its free pages.
pub const VACUUM_POSTGRES: &str = "VACUUM FULL public.ducklake_file_column_stats, public.ducklake_table_column_stats";
pub const VACUUM_SQLITE: &str = "VACUUM";
/// Its first value is 0 unless a reader was in the way.
pub const EMPTY_SQLITE_LOG: &str = "PRAGMA wal_checkpoint(TRUNCATE)";
