//! Each column of a dimension's row, from its version `this`, its `member`, and the stored row `old` that has its key.

use super::{INSERTED_BY, IS_CLOSED_NOW, IS_DELETED_NOW, Member, UPDATED_BY, spans};
use crate::compile::default_rows::{MAX_VALID_TO, live};
use crate::flow::{GENERATION, NOTES, ORDER, SEEN, SPANS};
use crate::load::compare;
use crate::load::strategy::tombstones;
use crate::project::Role;
use crate::sql::Name;
use crate::types::Kind;

/// The stored columns, and then what the row is counted for.
pub fn items(member: &Member) -> Vec<String> {
    let step = member.step;
    let (mut items, mut changes) = (Vec::new(), Vec::new());
    let mut is_deleted = "this.is_deleted AND old.until IS DISTINCT FROM this.until".to_owned();
    for column in step.stored_columns() {
        let (name, data_type, value) = (Name(column), step.data_type(column), value(member, column));
        let is_flag = !member.is_versioned && step.target.datastore.columns[column].role == Some(Role::Deleted);
        if is_flag {
            is_deleted =
                format!("member.is_removed AND member.stored.{name} IS NOT DISTINCT FROM {}", live(&data_type));
        }
        if (is_flag || member.overwritten.contains(&column) || member.kept.contains(&column)) && column != ORDER {
            let cast = compare::exact_cast(step, column);
            changes.push(format!("(({value}){cast} IS DISTINCT FROM member.stored.{name}{cast})"));
        }
        items.push(format!("CAST({value} AS {data_type}) AS {name}"));
    }
    let maker = if member.is_versioned { "this.first_id" } else { "member.last_id" };
    items.extend([
        format!("CASE WHEN this.owner IS NULL THEN {maker} END AS {INSERTED_BY}"),
        format!(
            "[CASE WHEN old.k IS NOT NULL AND (old.v IS DISTINCT FROM this.v OR old.since > this.since) THEN this.news END,\n  \
             CASE WHEN old.was IS DISTINCT FROM old.v THEN old.completed_by END,\n  \
             CASE WHEN member.stored IS NOT NULL AND {} THEN member.last_id END] AS {UPDATED_BY}",
            compare::any(changes)
        ),
        format!("coalesce(old.is_leaving, false) AS {IS_CLOSED_NOW}"),
        format!("{is_deleted} AS {IS_DELETED_NOW}"),
    ]);
    items
}

fn value(member: &Member, column: &String) -> String {
    let (step, name) = (member.step, Name(column));
    let chosen = |which: &str, when: &str| {
        format!("CASE WHEN member.stored IS NULL OR {when} THEN member.{which}.{name} ELSE member.stored.{name} END")
    };
    if let Some(index) = step.key.iter().position(|key| key == column) {
        return format!("this.k.k{index}");
    }
    if let Some(index) = member.history.iter().position(|own| *own == column) {
        return format!("this.v.c{index}");
    }
    if member.overwritten.contains(&column) {
        return chosen("latest", "member.last_t >= member.known_until");
    }
    if let Some(index) = member.kept.iter().position(|own| *own == column) {
        let (first, amended) =
            (chosen("earliest", "member.first_t < member.first_seen"), format!("member.amended_{index}"));
        return format!("CASE WHEN {amended} IS NULL THEN {first} ELSE {amended}.value END");
    }
    match step.target.datastore.columns[column].role {
        Some(Role::SurrogateKey) => format!(
            "coalesce(this.owner, {} + row_number() OVER (PARTITION BY this.owner IS NULL ORDER BY this.k, this.run))",
            member.last_key(name)
        ),
        Some(Role::ValidFrom) => "this.since".to_owned(),
        Some(Role::ValidTo) => "this.until".to_owned(),
        Some(Role::Current) => format!("this.until = {MAX_VALID_TO}"),
        Some(Role::Deleted) => deleted(member, column),
        _ if column == NOTES => {
            let is_own = format!("this.since <= {slot} AND {slot} < this.until", slot = member.slot("n['t']"));
            format!("nullif(list_sort(list_distinct(list_filter(member.notes, lambda n: {is_own}))), [])")
        }
        _ if column == SPANS => spans::OF_VERSION.to_owned(),
        _ if column == GENERATION => {
            format!("CASE WHEN this.is_given OR old.k IS NULL THEN {} ELSE old.whole.{name} END", member.generation())
        }
        _ if column == SEEN && !member.keeps_all_times() => {
            "list_sort(list_distinct([this.seen[1], this.seen[-1]]))".to_owned()
        }
        _ if column == SEEN => "this.seen".to_owned(),
        _ => format!("CASE WHEN old.k IS NULL THEN member.stored.{name} ELSE old.whole.{name} END"),
    }
}

/// The column with the role `deleted`.
fn deleted(member: &Member, column: &str) -> String {
    let (name, data_type) = (Name(column), member.step.data_type(column));
    let is_closed = format!("this.is_last AND this.until < {MAX_VALID_TO}");
    if member.is_versioned {
        return if data_type.kind() == Kind::Boolean {
            is_closed
        } else {
            format!("CASE WHEN {is_closed} THEN this.until END")
        };
    }
    let open =
        format!("coalesce(CASE WHEN member.last_id IS NULL THEN member.stored.{name} END, {})", live(&data_type));
    match tombstones::closed(member.step, "member.removed_at", &|name| format!("member.stored.{name}")) {
        Some((_, closed)) => format!("CASE WHEN member.is_removed THEN {closed} ELSE {open} END"),
        None => open,
    }
}
