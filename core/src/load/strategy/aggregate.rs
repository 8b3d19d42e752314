//! An aggregate rebuilds some of its periods, which is a [multiset](super::multiset) diff, and may trim its detail.

use chrono::{Months, NaiveDate};

use crate::api::Outcome;
use crate::flow::Detail;
use crate::load::change_set::{ChangeSet, Others, Rows, TableChange};
use crate::load::state::{self, CARRIED, LOAD_STATE};
use crate::load::work::{IS_REJECTED, WORK};
use crate::load::{LoadContext, tables};
use crate::project::{Column, fold};
use crate::sql::{self, Text, aliased, all, day, joined, names, time};

/// The detail, the day before which it is due to be trimmed, and the condition on such a row.
fn trimming<'a>(step: &LoadContext<'a>) -> Option<(&'a Detail, NaiveDate, String)> {
    let cut = step.scope.rebuild.as_ref()?.cut?;
    let (date, total) = (step.compiled.detail_date.as_ref()?, step.compiled.detail_total.clone());
    // What an earlier cut has left is in no total, whatever the aggregates would sum now.
    let is_new = step.scope.rebuild.as_ref()?.earlier_cut.map(|earlier| format!("{date} >= {}", day(earlier)));
    Some((
        step.target.detail.as_ref()?,
        cut,
        all([format!("{date} < {}", day(cut))].into_iter().chain(is_new).chain(total)),
    ))
}

/// The cut, a query that gives the number of rows before it as text, and one that gives why they must stay for now.
/// `None` unless the cut is due to move.
pub fn trimmed_count(step: &LoadContext) -> Option<(NaiveDate, String, String)> {
    let (detail, cut, condition) = trimming(step)?;
    let count = format!("SELECT CAST(count(*) AS VARCHAR) FROM {} WHERE {condition}", sql::table(&detail.table));
    Some((cut, count, reasons_to_wait(step, detail, &condition)))
}

/// Why an aggregate waits for another, which a run of that one puts right.
pub fn awaiting(interface: &str) -> String {
    format!("{interface} doesn't hold all of its rows yet")
}

/// Deletes the detail's rows before the cut, keeps their keys, and freezes those periods.
pub fn add_trimming(step: &LoadContext, changes: &mut ChangeSet) {
    let Some((detail, cut, condition)) = trimming(step) else { return };
    let must_wait = reasons_to_wait(step, detail, &condition);
    let unless = Some(must_wait.clone());
    if let Some((table, keys)) = tables::trimmed_keys(&detail.table, &detail.datastore) {
        let query =
            format!("SELECT {} FROM {} WHERE {condition}", names(keys.columns.keys()), sql::table(&detail.table));
        let rows = Rows::Inserted { query, counted: None };
        let keys =
            TableChange::new(("trimmed_keys", "the keys of the rows to be trimmed"), &table, keys.columns.keys(), rows);
        changes.tables.push(TableChange { unless: unless.clone(), ..keys });
    }
    let subject = ("detail", format!("the detail before {cut}"));
    let rows = Rows::Deleted { condition, counted: Some(Outcome::Trimmed) };
    let trim = TableChange::new((subject.0, &subject.1), &detail.table, detail.datastore.columns.keys(), rows);
    changes.tables.push(TableChange { unless, ..trim });
    let (own, cut) = (state::of(&detail.table), day(cut));
    changes.state.others = Some(Others {
        assignments: format!(
            "cut = CASE WHEN {own} THEN {cut} ELSE cut END, frozen = CASE WHEN {own} THEN frozen ELSE {cut} END"
        ),
        rows: format!(
            "{own} OR target IN ({})",
            joined(detail.aggregates.iter().map(|it| state::name(&it.table)), ", ")
        ),
        unless: must_wait,
    });
}

/// Gives why the detail can't be trimmed yet: every aggregate must hold its rows, under its present logic.
fn reasons_to_wait(step: &LoadContext, detail: &Detail, is_trimmed: &str) -> String {
    let writes = format!("(SELECT writes FROM {LOAD_STATE} WHERE {})", state::of(&detail.table));
    let mut reasons = Vec::new();
    let a_year_on = step.scope.before.instant.and_then(|previous| previous.checked_add_months(Months::new(12)));
    if a_year_on.is_some_and(|limit| step.flow.instant > limit) {
        reasons.push("SELECT 'this run is over a year after the previous one, so the clock may be wrong'".to_owned());
    }
    for aggregate in &detail.aggregates {
        let own = state::of(&aggregate.table);
        let lacks_rows = match aggregate.table.identity() == step.target.table.identity() {
            true if step.is_traced() => format!("EXISTS (SELECT 1 FROM {WORK} WHERE {IS_REJECTED})"),
            true => "false".to_owned(),
            false => format!(
                "NOT EXISTS (SELECT 1 FROM {LOAD_STATE} WHERE {own} AND json_extract_string(fingerprint, 'logic') = {} AND seen_writes = {writes})\n  \
                 OR EXISTS (SELECT 1 FROM {CARRIED} WHERE {own} AND status IN ('open', 'corrected'))",
                Text(&aggregate.logic)
            ),
        };
        reasons.push(format!("SELECT {} WHERE {lacks_rows}", Text(&awaiting(&aggregate.interface))));
    }
    let cell = |(name, column): (&String, &Column)| {
        aliased(&format!("TRY_CAST(cells[{}] AS {})", Text(&fold(name)), column.data_type.stored()), name)
    };
    let rejects = format!(
        "SELECT {} FROM {CARRIED} WHERE {} AND status IN ('open', 'corrected') AND is_kept AND rule <> 'trimmed'",
        joined(detail.datastore.columns.iter().map(cell), ", "),
        state::of(&detail.table)
    );
    let reason =
        Text(&format!("{} has an open reject in those periods: correct or dismiss it", detail.table)).to_string();
    reasons.push(format!("SELECT {reason} WHERE EXISTS (SELECT 1 FROM ({rejects}) WHERE {is_trimmed})"));
    if let Some((first, date)) =
        detail.aggregates.iter().map(|it| it.from).min().flatten().zip(step.compiled.detail_date.as_ref())
    {
        let rows =
            format!("SELECT 1 FROM {} WHERE {is_trimmed} AND {date} < {}", sql::table(&detail.table), time(first));
        reasons.push(format!("SELECT 'no aggregate holds the rows before its `from`' WHERE EXISTS ({rows})"));
    }
    reasons.join("\nUNION ALL ")
}
