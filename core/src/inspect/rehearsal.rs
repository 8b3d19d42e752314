//! What a rehearsal changed in a target.

use crate::flow::Target;
use crate::sql::{self, Name, joined, names};

const BEFORE: &str = "temp.main.\"#sw before\"";
const SHOWN: usize = 20;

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
