//! The statements that take entries back. They must all commit together.

use std::collections::BTreeMap;

use super::{Definition, Entry, HASH, Kind, described};
use crate::api::{Effect, Phase, Statement};
use crate::compile::constraint::same_key;
use crate::load::change_set::ROW;
use crate::load::state::{CARRIED, LOAD_STATE};
use crate::load::work::create;
use crate::load::{Catalog, carried};
use crate::project::Table;
use crate::sql::{self, Name, Text, joined, names};
use crate::warehouse::duckdb::{TableInfo, apply};

/// The stored rows that have a hash of the entry, and its copies. Those have no [`ROW`].
const ROWS: &str = "temp.undo_rows";
/// There: the step wrote this row.
const GOES: Name = Name("#sw goes");
const POSITION: Name = Name("#sw position");
const KEPT: &str = "temp.undo_table";
const COUNTERS: &str = "temp.undo_counters";

fn statement(sql: String) -> Statement {
    Phase::Write.statement("undo.revert", "Take back a change", sql)
}

/// Takes entries back, the latest first.
#[derive(Default)]
pub struct Reverting {
    /// For each table that has been made anew: the statements that build its indexes, once all of its rows are back.
    /// The first are those that were made by hand, and the second Starwright's.
    indexes: BTreeMap<Table, [Vec<String>; 2]>,
}

impl Reverting {
    /// No surrogate key or reject's id is given twice, so the last ones are noted here and put back at the end.
    pub fn begin() -> Vec<Statement> {
        vec![statement(create(COUNTERS, &format!("SELECT target, last_key, last_reject FROM {LOAD_STATE}")))]
    }

    pub fn end(self) -> Vec<Statement> {
        let counters = format!(
            "MERGE INTO {LOAD_STATE} AS old USING {COUNTERS} AS new ON old.target = new.target\n\
             WHEN MATCHED THEN UPDATE SET last_key = greatest(old.last_key, new.last_key), last_reject = greatest(old.last_reject, new.last_reject)\n\
             WHEN NOT MATCHED THEN INSERT (target, last_key, last_reject, writes, corrections, rows_again)\n  \
             VALUES (new.target, new.last_key, new.last_reject, 0, 0, 0)"
        );
        self.indexes.into_values().flatten().flatten().chain([counters]).map(statement).collect()
    }

    /// It looks at the entry's table, once all later entries have been taken back. The error may be a refusal.
    pub fn entry(&mut self, entry: &Entry, catalog: &dyn Catalog) -> Result<Vec<Statement>, String> {
        let (table, now) = (entry.table(), TableInfo::read(catalog, &entry.table())?);
        let (name, columns) = (sql::table(&table), described(&now.columns));
        let fits = match entry.kind {
            Kind::Rows => columns == entry.columns,
            Kind::Whole => !columns.is_empty(),
            Kind::Definition => {
                columns.len() >= entry.columns.len() && entry.columns.iter().zip(&columns).all(|(a, b)| a.1 == b.1)
            }
        };
        if !fits {
            return Err(entry.refusal("the table"));
        }
        let lock = now.is_indexed.then(|| apply::lock(&table));
        if entry.kind == Kind::Rows {
            return Ok(lock.into_iter().chain(entry.revert_rows()).collect());
        }
        let differs =
            entry.digest.as_ref().map(|digest| format!("({}) <> {}", entry.digest_of_table(&columns), Text(digest)));
        let mut plan = Vec::from_iter(differs.map(|it| entry.guard("the rows of", &it)));
        let rows = match entry.kind {
            Kind::Whole => format!("SELECT {} FROM {}", names(entry.column_names()), entry.own_rows()),
            _ => {
                format!("SELECT {} FROM {name}", names(columns.iter().take(entry.columns.len()).map(|(name, _)| name)))
            }
        };
        let (then, now) = (&entry.definition, Definition::read(catalog, &table)?);
        if entry.columns.is_empty() {
            self.indexes.remove(&table.identity());
            plan.push(statement(format!("DROP TABLE {name}")));
        } else if columns != entry.columns || now.own_indexes != then.own_indexes {
            // An index blocks a change of the columns, and holds until the commit unless its table goes.
            self.indexes.entry(table.identity()).or_insert([now.other_indexes, Vec::new()])[1]
                .clone_from(&then.own_indexes);
            plan.extend(
                [create(KEPT, &rows), format!("DROP TABLE {name}")]
                    .into_iter()
                    .chain(then.table.clone())
                    .map(statement),
            );
            plan.push(statement(format!("INSERT INTO {name} SELECT * FROM {KEPT}")));
        } else {
            self.indexes.entry(table.identity()).and_modify(|[_, own]| own.clear());
            if entry.kind == Kind::Whole {
                plan.extend(lock);
                plan.extend([format!("DELETE FROM {name}"), format!("INSERT INTO {name} {rows}")].map(statement));
            }
        }
        Ok(plan)
    }
}

impl Entry {
    fn refusal(&self, what: &str) -> String {
        format!(
            "another program has changed {what} {} since run {}, so that run can't be undone",
            self.table(),
            self.run
        )
    }

    fn guard(&self, what: &str, condition: &str) -> Statement {
        let sql = format!("SELECT {} WHERE {condition}", Text(&self.refusal(what)));
        Phase::Write.statement("undo.check", "Check that the rows are as the run left them", sql).with(Effect::Guard)
    }

    /// A step with slices may have written a row and then changed it. So of the rows with a hash, stored or copied, as
    /// many of the newest go as the step wrote.
    fn revert_rows(&self) -> Vec<Statement> {
        let (table, columns, hash, own) = (self.table(), names(self.column_names()), self.hash(), self.own_rows());
        // Only there can two copies with one hash differ.
        let order = if self.is_shared() { "ORDER BY rowid" } else { "" };
        let rows = format!(
            "WITH written AS (SELECT {HASH}, count(*) AS \"#sw times\" FROM {own} AND {HASH} IS NOT NULL GROUP BY 1)
SELECT *, row_number() OVER (PARTITION BY {HASH} ORDER BY {POSITION} DESC NULLS FIRST, {ROW} DESC) <= coalesce(\"#sw times\", 0) AS {GOES}
FROM (
  SELECT {columns}, {hash} AS {HASH}, {ROW}, NULL AS {POSITION} FROM {} WHERE {hash} IN (SELECT {HASH} FROM written)
  UNION ALL SELECT {columns}, {hash}, NULL, row_number() OVER ({order}) FROM {own} AND {HASH} IS NULL
) LEFT JOIN written USING ({HASH})",
            self.stored_rows()
        );
        let going = format!("(SELECT {ROW} FROM {ROWS} WHERE {GOES} AND {ROW} IS NOT NULL)");
        let returning = format!("SELECT {columns} FROM {ROWS} WHERE NOT {GOES} AND {ROW} IS NULL");
        let mut plan = vec![statement(create(ROWS, &rows))];
        if !self.is_internal() {
            plan.push(self.guard("rows of", &format!("(SELECT count(*) FROM {ROWS} WHERE {GOES}) < {}", self.written)));
        }
        let owned: Vec<String> = self.column_names().into_iter().cloned().collect();
        plan.push(statement(apply::delete_located(&table, &owned, &going, &self.info())));
        if !self.key.is_empty() {
            let same = same_key(&self.key, &self.key);
            let is_taken =
                format!("EXISTS (SELECT 1 FROM ({returning}) AS new JOIN {} AS old ON {same})", sql::table(&table));
            plan.push(self.guard("rows of", &is_taken));
        }
        plan.push(statement(format!("INSERT INTO {} ({columns}) {returning}", sql::table(&table))));
        plan.extend((sql::table(&table) == CARRIED).then(keep_decisions));
        plan
    }
}

/// A reject that comes back takes the decision that has been made since. One that the step added stays if it has one:
/// it isn't tried again, and its decision holds when the source gives it.
fn keep_decisions() -> Statement {
    let is_corrected = "(new.correction IS NOT NULL OR new.corrections IS NOT NULL)";
    let status = format!(
        "CASE WHEN new.status = 'dismissed' THEN 'dismissed' WHEN {is_corrected} THEN 'corrected' ELSE 'open' END"
    );
    let value = |(name, _): (&str, &str)| match name {
        "status" => status.clone(),
        "is_kept" => "NULL".to_owned(),
        _ => format!("new.{name}"),
    };
    statement(format!(
        "MERGE INTO {CARRIED} AS old
USING (SELECT * FROM {ROWS} WHERE {GOES} AND {ROW} IS NOT NULL) AS new ON old.target = new.target AND old.id = new.id
WHEN MATCHED AND (new.correction IS DISTINCT FROM old.correction OR new.corrections IS DISTINCT FROM old.corrections
  OR (new.status <> 'loaded' AND (new.status = 'dismissed') <> (old.status = 'dismissed')))
THEN UPDATE SET status = {status}, correction = new.correction, corrections = new.corrections, source = new.source
WHEN NOT MATCHED AND (new.status = 'dismissed' OR {is_corrected}) THEN INSERT ({}) VALUES ({})",
        joined(carried::COLUMNS.map(|(name, _)| name), ", "),
        joined(carried::COLUMNS.map(value), ", ")
    ))
}
