//! What a run asks of the warehouse around its steps: what committed, what is to blame, and what a rehearsal changed.

use crate::flow::Target;
use crate::load::sql::state::{self, REJECTS, TARGETS};
use crate::project::Table;
use crate::sql::{self, Name, joined, names};

const BEFORE: &str = "temp.main.\"#sw before\"";
const SHOWN: usize = 20;

/// Gives the run of the target's last complete step, and a text that differs after each such step.
pub fn last_commit(table: &Table) -> String {
    format!(
        "SELECT CAST(run AS VARCHAR), concat(run, ' ', epoch_us(instant)) FROM {TARGETS} WHERE {} AND run IS NOT NULL",
        state::of(table)
    )
}

/// Gives the column that most of a run's rejects blame.
pub fn most_blamed(table: &Table, run: i64) -> String {
    format!(
        "SELECT blamed FROM (SELECT unnest(bad_columns) AS blamed FROM {REJECTS} WHERE {} AND run = {run})\n\
         GROUP BY blamed ORDER BY count(*) DESC, blamed LIMIT 1",
        state::of(table)
    )
}

pub fn first_rejects(table: &Table) -> String {
    format!(
        "SELECT concat_ws(': ', origin, reason) FROM {REJECTS} WHERE {} AND status = 'open' ORDER BY run DESC, id LIMIT {SHOWN}",
        state::of(table)
    )
}

fn declared(target: &Target) -> String {
    format!("SELECT {} FROM {}", names(target.declared().map(|(name, _)| name)), sql::table(&target.table))
}

/// Keeps the target's rows to compare with, and counts them.
pub fn keep_before(target: &Target) -> String {
    format!("CREATE OR REPLACE TEMP TABLE {BEFORE} AS {}", declared(target))
}

pub fn count_after(target: &Target) -> String {
    format!("SELECT CAST(count(*) AS VARCHAR) FROM {}", sql::table(&target.table))
}

/// Gives the first rows that are only there before the step, and those that are only there after it. Each row starts
/// with how many there are in all. A changed row is in both, and they are in the key's order so that they line up.
pub fn differences(target: &Target) -> [String; 2] {
    let (key, columns) = (target.datastore.load_key(), || target.declared().map(|(name, _)| name.as_str()));
    let order = joined(key.into_iter().chain(columns()).map(|column| format!("differing.{}", Name(column))), ", ");
    let texts = joined(columns().map(|column| format!("CAST({} AS VARCHAR)", Name(column))), ", ");
    let (before, after) = (format!("FROM {BEFORE}"), declared(target));
    [(&before, &after), (&after, &before)].map(|(rows, others)| {
        format!(
            "SELECT CAST(count(*) OVER () AS VARCHAR), {texts}\n\
             FROM ({rows} EXCEPT ALL {others}) AS differing ORDER BY {order} LIMIT {SHOWN}"
        )
    })
}
