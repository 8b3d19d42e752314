//! What tells a table's stored rows apart. It comes from columns that the table only seems to have, which one of its
//! own hides if it has the same name.

use super::duckdb::TableInfo;
use crate::load::change_set::ROW;
use crate::project::{Table, WarehouseKind, same_name};
use crate::sql::{self, HIDDEN, Name, Text, aliased, joined, names};

/// In a lake's [`located_rows`]: the row's file.
const FILE: Name = Name("#sw file");

/// A lake's `rowid` won't do: it changes, and may repeat, once a transaction has changed rows that it inserted. So there
/// it is the row's file and its position in that. `prefix` is empty, or an alias with its dot.
pub fn of_row(info: &TableInfo, prefix: &str) -> String {
    match info.kind {
        WarehouseKind::DuckDb => format!("{prefix}rowid"),
        WarehouseKind::DuckLake => {
            format!("((CAST(hash({prefix}filename) AS HUGEINT) << 40) + {prefix}file_row_number)")
        }
    }
}

pub fn is_hidden(info: &TableInfo) -> bool {
    let needed: &[&str] = match info.kind {
        WarehouseKind::DuckDb => &["rowid"],
        WarehouseKind::DuckLake => &["rowid", "filename", "file_row_number"],
    };
    info.columns.iter().any(|column| needed.iter().any(|name| same_name(&column.name, name)))
}

/// As a subquery: these columns, and [`ROW`].
pub fn located_rows(table: &Table, columns: &[&String], info: &TableInfo) -> String {
    rows(table, columns, info, false)
}

/// The same, with all that the condition of [`later_rows`] needs.
pub fn placed_rows(table: &Table, columns: &[&String], info: &TableInfo) -> String {
    rows(table, columns, info, info.kind == WarehouseKind::DuckLake)
}

fn rows(table: &Table, columns: &[&String], info: &TableInfo, with_file: bool) -> String {
    let table = sql::table(table);
    let place = |prefix: &str| {
        let file = if with_file { format!(", {prefix}filename AS {FILE}") } else { String::new() };
        format!("{} AS {ROW}{file}", of_row(info, prefix))
    };
    if !is_hidden(info) {
        return format!("(SELECT {}, {} FROM {table})", names(columns), place(""));
    }
    let other = |name: &String| format!("{HIDDEN} {name}");
    let items = joined(columns.iter().map(|column| aliased(&Name(&other(column)).to_string(), column)), ", ");
    let others = names(info.columns.iter().map(|it| other(&it.name)));
    format!("(SELECT {items}, {} FROM {table} AS own({others}))", place("own."))
}

/// Gives the condition on these [`placed_rows`] that only rows which are inserted from now on will meet.
pub fn later_rows(rows: &str, kind: WarehouseKind) -> String {
    match kind {
        WarehouseKind::DuckDb => {
            format!("SELECT {} || coalesce(max({ROW}), -1) FROM {rows}", Text(&format!("{ROW} > ")))
        }
        WarehouseKind::DuckLake => format!(
            "SELECT coalesce({} || string_agg(DISTINCT hash({FILE}), ', ') || ')', 'true') FROM (SELECT DISTINCT {FILE} FROM {rows})",
            Text(&format!("hash({FILE}) NOT IN ("))
        ),
    }
}
