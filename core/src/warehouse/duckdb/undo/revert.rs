//! The statements that take entries back. They must all commit together.

use super::{Entry, HASH, Kind, described};
use crate::api::{Effect, Phase, Statement};
use crate::compile::constraint::same_key;
use crate::load::carried;
use crate::load::change_set::ROW;
use crate::load::state::{CARRIED, LOAD_STATE};
use crate::load::work::create;
use crate::project::Table;
use crate::sql::{self, HIDDEN, Name, Text, aliased, joined, names};
use crate::warehouse::duckdb::{TableInfo, apply};

/// The stored rows that have a hash of the entry, and its copies. Those have no [`ROW`].
const ROWS: &str = "temp.undo_rows";
/// There: the step wrote this row.
const GOES: Name = Name("#sw goes");
const POSITION: Name = Name("#sw position");
const COUNTERS: &str = "temp.undo_counters";

fn statement(sql: String) -> Statement {
    Phase::Write.statement("undo.revert", "Take back a change", sql)
}

/// What goes before all entries and after them, so that no surrogate key or reject's id is given twice.
pub fn around() -> [Vec<Statement>; 2] {
    let note = create(COUNTERS, &format!("SELECT target, last_key, last_reject FROM {LOAD_STATE}"));
    let put_back = format!(
        "MERGE INTO {LOAD_STATE} AS old USING {COUNTERS} AS new ON old.target = new.target\n\
         WHEN MATCHED THEN UPDATE SET last_key = greatest(old.last_key, new.last_key), last_reject = greatest(old.last_reject, new.last_reject)\n\
         WHEN NOT MATCHED THEN INSERT (target, last_key, last_reject, writes, corrections, rows_again)\n  \
         VALUES (new.target, new.last_key, new.last_reject, 0, 0, 0)"
    );
    [vec![statement(note)], vec![statement(put_back)]]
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

    /// `now` is its table once all later entries have been taken back. The error is a refusal.
    pub fn revert(&self, now: &TableInfo) -> Result<Vec<Statement>, String> {
        let columns = described(&now.columns);
        let fits = match self.kind {
            Kind::Rows => columns == self.columns,
            Kind::Whole => !columns.is_empty(),
            Kind::Columns => {
                columns.len() >= self.columns.len() && self.columns.iter().zip(&columns).all(|(a, b)| a.1 == b.1)
            }
        };
        if !fits {
            return Err(self.refusal("the table"));
        }
        let lock = now.is_indexed.then(|| apply::lock(&self.table()));
        Ok(match self.kind {
            Kind::Rows => lock.into_iter().chain(self.revert_rows()).collect(),
            Kind::Whole => self.revert_whole(now, lock),
            Kind::Columns => {
                let items = self
                    .columns
                    .iter()
                    .zip(&columns)
                    .map(|((then, _), (now, _))| aliased(&Name(now).to_string(), then));
                self.rebuild(&format!("SELECT {} FROM {}", joined(items, ", "), sql::table(&self.table())))
            }
        })
    }

    /// An index blocks a change of the columns, and goes only with its table. The next run builds it again.
    fn rebuild(&self, query: &str) -> Vec<Statement> {
        let copy = sql::table(&Table { name: format!("{} {HIDDEN}copy", self.name), ..self.table() });
        let statements = [
            format!("CREATE TABLE {copy} AS {query}"),
            format!("DROP TABLE {}", sql::table(&self.table())),
            format!("ALTER TABLE {copy} RENAME TO {}", Name(&self.name)),
        ];
        statements.map(statement).into()
    }

    fn revert_whole(&self, now: &TableInfo, lock: Option<Statement>) -> Vec<Statement> {
        let (table, copies) =
            (sql::table(&self.table()), format!("SELECT {} FROM {}", names(self.column_names()), self.own_rows()));
        let differs = self.digest.as_ref().map(|digest| format!("({}) <> {}", self.digest_of_table(), Text(digest)));
        let mut plan = Vec::from_iter(differs.filter(|_| !self.is_internal()).map(|it| self.guard("the rows of", &it)));
        // The earlier rows may not suit an index that was built since.
        let has_new_key = now.indexes.iter().any(|index| index.is_unique && !self.indexes.contains(&index.constraint));
        if self.columns.is_empty() {
            plan.push(statement(format!("DROP TABLE {table}")));
        } else if described(&now.columns) != self.columns || (has_new_key && self.copied > 0) {
            plan.extend(self.rebuild(&copies));
        } else {
            plan.extend(lock);
            plan.extend([format!("DELETE FROM {table}"), format!("INSERT INTO {table} {copies}")].map(statement));
        }
        plan
    }

    /// A step with slices may have written a row and then changed it. So of the rows with a hash, stored or copied, as
    /// many of the newest go as the step wrote.
    fn revert_rows(&self) -> Vec<Statement> {
        let (table, columns, hash, own) = (self.table(), names(self.column_names()), self.hash(), self.own_rows());
        let rows = format!(
            "WITH written AS (SELECT {HASH}, count(*) AS \"#sw times\" FROM {own} AND {HASH} IS NOT NULL GROUP BY 1)
SELECT *, row_number() OVER (PARTITION BY {HASH} ORDER BY {POSITION} DESC NULLS FIRST, {ROW} DESC) <= coalesce(\"#sw times\", 0) AS {GOES}
FROM (
  SELECT {columns}, {hash} AS {HASH}, {ROW}, NULL AS {POSITION} FROM {} WHERE {hash} IN (SELECT {HASH} FROM written)
  UNION ALL SELECT {columns}, {hash}, NULL, row_number() OVER () FROM {own} AND {HASH} IS NULL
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
