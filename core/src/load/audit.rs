//! The columns that tell which run wrote a row. A strategy takes them for unmapped columns, and they get their values
//! once the change set is known, so they never make a row count as changed.

use super::change_set::{self, CHANGES, INSERT, OP, ROW, UPDATE};
use super::{LoadContext, compare, work};
use crate::api::{Phase, Statement};
use crate::project::Role;
use crate::sql::{Name, Text, joined, names, subquery};

/// Each with its role, and its value in this run.
fn columns<'a>(step: &LoadContext<'a>) -> Vec<(Name<'a>, Role, String)> {
    let column = |role: Role| {
        let (name, data_type) = step.role(role)?;
        let value = match role {
            Role::RunId => step.run.to_string(),
            _ => format!("TIMESTAMPTZ {}", Text(&step.flow.instant.to_rfc3339())),
        };
        Some((name, role, format!("CAST({value} AS {})", data_type.stored())))
    };
    [Role::InsertedAt, Role::UpdatedAt, Role::RunId].into_iter().filter_map(column).collect()
}

/// For a query of new rows of the target.
pub fn stamped(step: &LoadContext, query: String) -> String {
    let values = joined(columns(step).into_iter().map(|(name, _, value)| format!("{value} AS {name}")), ", ");
    if values.is_empty() {
        return query;
    }
    format!(
        "SELECT * REPLACE ({values})\nFROM {} AS new({})",
        subquery(&query),
        names(step.target.stored().columns.keys())
    )
}

/// An update of the load's own columns alone leaves them as they are. `None` if the target has none.
pub fn stamp_changes(step: &LoadContext) -> Option<Statement> {
    let own = step.target.declared().filter(|(_, column)| !column.role.is_some_and(Role::is_audit));
    let is_changed = format!("new.{OP} = {UPDATE} AND {}", compare::any_differs(step, own.map(|(name, _)| name)));
    let value = |(name, role, value): (Name, Role, String)| {
        let is_due = if role == Role::InsertedAt { String::new() } else { format!(" OR ({is_changed})") };
        format!("CASE WHEN new.{OP} = {INSERT}{is_due} THEN {value} ELSE old.{name} END AS {name}")
    };
    let values = joined(columns(step).into_iter().map(value), ",\n  ");
    let query = format!(
        "SELECT new.* REPLACE (\n  {values}\n)\nFROM {CHANGES} AS new LEFT JOIN {} AS old ON old.{ROW} = new.{ROW}",
        change_set::stored_rows(step)
    );
    let name = "Note this run in the rows that are new or changed";
    (!values.is_empty()).then(|| Phase::Diff.statement("diff.audit", name, work::create(CHANGES, &query)))
}
