//! Load state, which lives in the warehouse so that it commits with the rows. It is kept by target table, so renaming
//! an interface or a datastore loses none of it.

use crate::flow::{Flow, Target};
use crate::load::Counter;
use crate::project::{STATE_SCHEMA, Table};
use crate::sql::{self, Text};

/// The version of what the state schema holds.
pub const FORMAT: u64 = 1;

pub(crate) const TARGETS: &str = "_starwright.targets";
pub(crate) const INSTANTS: &str = "_starwright.instants";
pub(crate) const REJECTS: &str = "_starwright.rejects";

pub fn create() -> Vec<String> {
    vec![
        format!("CREATE SCHEMA {STATE_SCHEMA}"),
        format!("CREATE TABLE {STATE_SCHEMA}.format AS SELECT {FORMAT} AS version"),
        // `stale_rows` have been updated or deleted since statistics were gathered. It is NULL if they never were.
        format!(
            "CREATE TABLE {TARGETS} (target VARCHAR, run BIGINT, instant TIMESTAMPTZ, stale_rows BIGINT, last_reject BIGINT, last_key BIGINT, holed BIGINT DEFAULT 0, {})",
            crate::load::sql::progress::COLUMNS
        ),
        format!("CREATE TABLE {INSTANTS} (target VARCHAR, instant TIMESTAMP)"),
        // A reject `is_kept` if later runs try it again, and `is_held` if its cells alone can't give its row.
        format!(
            "CREATE TABLE {REJECTS} (target VARCHAR, id BIGINT, status VARCHAR, is_kept BOOLEAN, is_held BOOLEAN, rule VARCHAR, \
             reason VARCHAR, origin VARCHAR, run BIGINT, bad_columns VARCHAR[], cells MAP(VARCHAR, VARCHAR), \
             correction MAP(VARCHAR, VARCHAR), identity VARCHAR, saved_in BIGINT)"
        ),
    ]
}

/// The table that holds the format, and a query that gives it.
pub fn format() -> (Table, String) {
    let table = Table { schema: STATE_SCHEMA.to_owned(), name: "format".to_owned() };
    let query = format!("SELECT CAST(max(version) AS VARCHAR) FROM {}", sql::table(&table));
    (table, query)
}

/// It is stored, so it doesn't follow what SQL needs quoted, which changes with DuckDB's keywords.
pub(crate) fn name(table: &Table) -> String {
    let Table { schema, name } = table.identity();
    let part = |it: String| if it.contains(['.', '"']) { format!("\"{}\"", it.replace('"', "\"\"")) } else { it };
    Text(&format!("{}.{}", part(schema), part(name))).to_string()
}

pub(crate) fn of(table: &Table) -> String {
    format!("target = {}", name(table))
}

/// Gives whether the target has its row of state, any rejects, and any that the user has corrected or dismissed.
pub fn observe(table: &Table) -> String {
    let exists = |rows: String| format!("CAST(EXISTS (FROM {rows}) AS VARCHAR)");
    let rejects = format!("{REJECTS} WHERE {}", of(table));
    let decided = format!("{rejects} AND (status = 'dismissed' OR correction IS NOT NULL)");
    format!("SELECT {}, {}, {}", exists(format!("{TARGETS} WHERE {}", of(table))), exists(rejects), exists(decided))
}

pub fn enrol(table: &Table) -> String {
    format!("INSERT INTO {TARGETS} (target, last_reject) VALUES ({}, 0)", name(table))
}

/// Notes that the whole step committed, and in which run. A retry or a resumed run then leaves the step out.
pub fn record(table: &Table, flow: &Flow, run: i64) -> String {
    format!(
        "UPDATE {TARGETS} SET run = {run}, instant = TIMESTAMPTZ {} WHERE {}",
        Text(&flow.instant.to_rfc3339()),
        of(table)
    )
}

/// `None` unless the target [keeps instants](Target::keeps_instants).
pub fn note_instant(target: &Target, flow: &Flow) -> Option<String> {
    let (name, instant) = (name(&target.table), sql::time(flow.instant.naive_local()));
    target.keeps_instants().then(|| format!("INSERT INTO {INSTANTS} VALUES ({name}, {instant})"))
}

/// DuckDB samples rows as they are inserted, which serves as well as reading this many of them again.
const WELL_SAMPLED: u64 = 100_000;

/// Notes that a new table has its statistics, if it is large enough.
pub fn trust_sample(table: &Table) -> String {
    let inserted = format!("(SELECT count(*) FROM {})", sql::table(table));
    format!(
        "UPDATE {TARGETS} SET stale_rows = 0 WHERE {} AND stale_rows IS NULL AND {inserted} >= {WELL_SAMPLED}",
        of(table)
    )
}

/// Gives why statistics aren't due, or nothing if they are: on a new table, or once a tenth of its rows has changed.
pub fn statistics_can_wait(table: &Table) -> String {
    format!(
        "SELECT CASE WHEN stored = 0 THEN 'it has no rows' WHEN stale_rows = 0 AND {} * 2 > stored THEN 'DuckDB sampled the rows as they were inserted'\n  ELSE 'only ' || stale_rows || ' of its ' || stored || ' rows have changed since' END\n\
         FROM {TARGETS}, (SELECT count(*) AS stored FROM {})\nWHERE {} AND (stored = 0 OR stale_rows * 10 < stored)",
        count(Counter::Inserted),
        sql::table(table),
        of(table),
    )
}

pub fn analyze(table: &Table) -> String {
    format!("ANALYZE {};\nUPDATE {TARGETS} SET stale_rows = 0 WHERE {}", sql::table(table), of(table))
}

/// A guard: no fact is keyed to -99 only because its dimension's interface has yet to run.
pub fn never_loaded(table: &Table, datastore: &str) -> String {
    let message = format!("{datastore} has never been loaded: run its interface first");
    format!("SELECT {}\nWHERE NOT EXISTS (FROM {TARGETS} WHERE {} AND memory IS NOT NULL)", Text(&message), of(table))
}

/// A guard for a table that a reference points to.
pub fn absent(table: &Table, datastore: &str) -> String {
    format!(
        "SELECT {}\nWHERE NOT EXISTS (FROM information_schema.tables WHERE lower(table_schema) = lower({}) AND lower(table_name) = lower({}))",
        Text(&format!("a reference points to {datastore}, which has never been loaded: run its interface first")),
        Text(&table.schema),
        Text(&table.name),
    )
}

/// Gives `reason` if the table has no rows.
pub fn if_empty(table: &Table, reason: &str) -> String {
    format!("SELECT {} WHERE NOT EXISTS (FROM {})", Text(reason), sql::table(table))
}

/// What a step has counted so far is kept in DuckDB's variables, for later statements to use.
pub fn count(counter: Counter) -> String {
    format!("getvariable({})", Text(&variable(counter)))
}

pub fn has_counted(counter: Counter) -> String {
    format!("{} > 0", count(counter))
}

/// The counts that statements read, which a step starts at zero.
pub const SHARED_COUNTS: [Counter; 12] = [
    Counter::Holed,
    Counter::Copied,
    Counter::Staged,
    Counter::Narrowed,
    Counter::Refused,
    Counter::UnreadKeys,
    Counter::Inserted,
    Counter::Updated,
    Counter::Rewritten,
    Counter::Deleted,
    Counter::Removed,
    Counter::Repaired,
];

pub fn set_count(counter: Counter, value: u64) -> String {
    format!("SET VARIABLE {} = {value}::BIGINT", variable(counter))
}

fn variable(counter: Counter) -> String {
    heck::ToSnakeCase::to_snake_case(format!("{counter:?}").as_str())
}
