//! Keeps the values of columns that the design lacks, as a published version lacks those of later work. A changed row
//! is deleted and inserted anew, so they are noted before the writes and put back after them.

use super::TableInfo;
use crate::api::{Phase, Statement};
use crate::compile::constraint::same_values;
use crate::flow::{Target, is_bookkeeping};
use crate::load::work::create;
use crate::project::{Role, find};
use crate::sql::{self, HIDDEN, Name, all, any, joined, names};
use crate::warehouse::row_id;

/// The statement before the writes, and the one after them. `None` if there are no such columns.
pub fn around_writes(target: &Target, info: &TableInfo) -> Option<[Statement; 2]> {
    let declared = target.stored();
    let is_undeclared = |name: &&String| !is_bookkeeping(name) && find(&target.datastore.columns, name).is_none();
    let kept: Vec<&String> = info.columns.iter().map(|it| &it.name).filter(is_undeclared).collect();
    if kept.is_empty() {
        return None;
    }
    let surrogate_key = declared.with_role(Role::SurrogateKey).filter(|_| target.load.strategy.has_members());
    let key: Vec<String> = match surrogate_key {
        Some((name, _)) => vec![name.clone()],
        None if target.key.is_some() => target.row_key(),
        None => declared.columns.keys().filter(|name| !is_bookkeeping(name)).cloned().collect(),
    };
    let (table, twin, row) = (sql::table(&target.table), format!("\"{HIDDEN} twin\""), format!("\"{HIDDEN} id\""));
    // Rows that have no key of their own are paired with their equals in order.
    let (order, id, is_row) = match row_id::is_hidden(info) {
        true => ("1", "1".to_owned(), same_values(&key)),
        false => ("rowid", row_id::of_row(info, ""), format!("{} = new.{row}", row_id::of_row(info, "old."))),
    };
    let (keys, values) = (names(&key), names(&kept));
    let number = format!("row_number() OVER (PARTITION BY {keys} ORDER BY {order}) AS {twin}");
    let has_value = any(kept.iter().map(|name| format!("{} IS NOT NULL", Name(name))));
    let note = create("undeclared", &format!("SELECT {keys}, {values}, {number} FROM {table} QUALIFY {has_value}"));
    let assignments = joined(kept.iter().map(|name| format!("{0} = new.{0}", Name(name))), ", ");
    let lacks_values = all(kept.iter().map(|name| format!("old.{} IS NULL", Name(name))));
    let put_back = format!(
        "UPDATE {table} AS old SET {assignments}\nFROM (\n  SELECT new.*, old.{row}\n  \
         FROM (SELECT {keys}, {id} AS {row}, {number} FROM {table}) AS old\n  \
         JOIN temp.undeclared AS new ON {} AND new.{twin} = old.{twin}\n) AS new\nWHERE {is_row} AND {lacks_values}",
        same_values(&key)
    );
    Some([
        Phase::Write.statement("write.undeclared.note", "Note the values of columns that this design lacks", note),
        Phase::Write.statement("write.undeclared.put_back", "Put those values back", put_back),
    ])
}
