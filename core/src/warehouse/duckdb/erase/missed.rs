//! Stored rows whose lookup found no member. They hold the key -99, so their carried rows say which are the member's.

use serde_json::json;

use super::tables::Stored;
use crate::compile::default_rows::MISSING;
use crate::flow::erasure::{Holding, Tie, TieKind};
use crate::load::carried::blank::Missed;
use crate::project::DatastoreRef;
use crate::sql::{Text, any, joined};

/// On `old`: it is one of these rows. `None` if there are none. A table without a key has them compared whole, as a repair does.
pub(super) fn is_one_of(stored: &Stored, rows: &[&Missed], also_compared: &[&String]) -> Option<String> {
    let is_known =
        |column: &str| stored.heading(column).is_some() && rows.iter().all(|it| it.cells.contains_key(column));
    let key = stored.datastore.member_key();
    let has_key = !key.is_empty() && key.iter().all(|it| is_known(it));
    let declared = stored.datastore.columns.iter().filter(|(_, it)| !it.role.is_some_and(|role| role.is_filled()));
    let is_compared = |name: &&String| !has_key || key.contains(&name.as_str()) || also_compared.contains(name);
    let compared: Vec<&String> = declared.map(|(name, _)| name).filter(|it| is_known(it)).filter(is_compared).collect();
    if rows.is_empty() || compared.is_empty() {
        return None;
    }
    let text = |values: Vec<String>| {
        format!(
            "CAST(to_json([{}]) AS VARCHAR)",
            joined(values.iter().map(|it| format!("CAST({it} AS VARCHAR)")), ", ")
        )
    };
    let typed =
        |name: &&String| Some(format!("TRY_CAST(cells[{}] AS {})", Text(name), stored.heading(name)?.data_type));
    Some(format!(
        "{} IN (SELECT {} FROM (SELECT unnest(CAST(CAST({} AS JSON) AS MAP(VARCHAR, VARCHAR)[])) AS cells))",
        text(compared.iter().map(|name| stored.column(name)).collect()),
        text(compared.iter().filter_map(typed).collect()),
        Text(&json!(Vec::from_iter(rows.iter().map(|it| &it.cells))).to_string())
    ))
}

/// On `old`: it is one of these rows, and has the member's value in this column. `None` if none has.
pub(super) fn has_value(stored: &Stored, rows: &[Missed], holdings: &[Holding], column: &String) -> Option<String> {
    let is_set = |row: &&Missed| row.columns.contains(column) && row.cells.get(column).is_some_and(Option::is_some);
    let ties = holdings.iter().filter(|it| it.holds(column)).flat_map(|it| &it.ties).flat_map(Tie::columns);
    stored.heading(column)?;
    is_one_of(stored, &Vec::from_iter(rows.iter().filter(is_set)), &Vec::from_iter(ties.chain([column])))
}

/// The dimension whose key is all that ties a holding's rows to a member, and the column that has that key.
pub(super) fn only_key(holding: &Holding) -> Option<(&DatastoreRef, &String)> {
    let tie = holding.ties.iter().find(|tie| matches!(tie.kind, TieKind::Surrogate(_)))?;
    let TieKind::Surrogate(dimension) = &tie.kind else { return None };
    (!holding.has_natural_tie()).then_some((dimension, tie.parts.first()?.as_column()?))
}

/// On `old`: it is at -99, and one of these columns has another value than the member "Missing" gives it.
pub(super) fn has_any_value(stored: &Stored, key: &str, columns: &[String]) -> String {
    let values = columns.iter().map(|it| format!("CAST({} AS VARCHAR) <> {}", stored.column(it), Text(MISSING.1)));
    format!("TRY_CAST({} AS HUGEINT) = {} AND {}", stored.column(key), MISSING.0, any(values))
}
