//! A snapshot as a dimension.

use indexmap::IndexMap;

use super::column_of;
use super::manifest::Node;
use super::models::{Notes, loading, unique_key};
use crate::expr::name_text;
use crate::project::{Column, Datastore, DatastoreRef, Load, Missing, OnChange, Role, Strategy, find};
use crate::sql::{Name, aliased, joined, select};
use crate::types::DataType;

const SURROGATE_KEY: &str = "dbt_version_key";

/// A project may have its own names for dbt's columns.
fn meta_column<'a>(node: &'a Node, usual: &'a str) -> &'a str {
    node.config.get("snapshot_meta_column_names").and_then(|names| names.get(usual)?.as_str()).unwrap_or(usual)
}

pub(super) fn dimension(node: &Node, datastore: &mut Datastore, notes: &mut Notes) -> Result<Load, String> {
    let key = unique_key(node, datastore).ok_or("Its key is an expression, and a dimension's is made of columns.")?;
    let changed_on = node.setting("updated_at").map(|name| column_of(datastore, name));
    let changed_on = changed_on.map(|found| found.ok_or("Its time of change is no column.")).transpose()?;
    let listed = node.names("check_cols");
    let checked: Option<Vec<String>> = match node.setting("strategy") {
        Some("check") if listed != ["all"] => {
            let columns = listed.iter().map(|name| column_of(datastore, name)).collect::<Option<_>>();
            Some(columns.ok_or("It checks an expression, and a dimension compares columns.")?)
        }
        Some("check" | "timestamp") => None,
        other => return Err(format!("Its strategy `{}` is the project's own.", other.unwrap_or_default())),
    };
    for (name, column) in &mut datastore.columns {
        if key.contains(name) {
            column.role = Some(Role::NaturalKey);
        } else if checked.as_ref().is_none_or(|checked| checked.contains(name)) {
            column.on_change = OnChange::AddRow;
        }
    }
    if datastore.columns.values().any(|column| column.role.is_none() && column.on_change == OnChange::Overwrite) {
        notes.push(
            "A column that isn't checked has its latest value in all versions, which dbt leaves alone.".to_owned(),
        );
    }
    if node.setting("strategy") == Some("timestamp") {
        notes.push("A row that changes while its time stays starts a version too, which dbt would miss.".to_owned());
    }
    let with_role = |data_type, role| Column { role: Some(role), ..Column::new(DataType::reported(data_type)) };
    datastore.columns.shift_insert(0, SURROGATE_KEY.to_owned(), with_role("BIGINT", Role::SurrogateKey));
    for (name, role) in [("dbt_valid_from", Role::ValidFrom), ("dbt_valid_to", Role::ValidTo)] {
        datastore.columns.insert(meta_column(node, name).to_owned(), with_role("TIMESTAMP", role));
    }
    notes.push(
        "It is a dimension, whose history starts with the first run: dbt's versions are not copied. It has a surrogate key \
        and two default rows, a first version starts in 1900, and an open one ends in 9999. Models read it through a \
        reusable step that gives it dbt's shape."
            .to_owned(),
    );
    let closes = node.has("invalidate_hard_deletes") || node.setting("hard_deletes").is_some_and(|it| it != "ignore");
    if node.setting("hard_deletes") == Some("new_record") {
        notes.push("A row that leaves its source has its version closed, and gets no version that says so.".to_owned());
    }
    let missing = if closes { Missing::Close } else { Missing::Keep };
    Ok(Load {
        changed_on: changed_on.map(|name| name_text(&name)),
        missing: missing.into(),
        ..loading(Strategy::Dimension)
    })
}

/// The dimension's rows as the snapshot would have them. `columns` are those of its query.
pub(super) fn as_dbt_has_it(node: &Node, target: &DatastoreRef, columns: &IndexMap<String, DataType>) -> String {
    let [from, to] = ["dbt_valid_from", "dbt_valid_to"].map(|name| Name(meta_column(node, name)).to_string());
    let changed_on = node.setting("updated_at").and_then(|name| find(columns, name.trim().trim_matches('"')));
    let end = node.setting("dbt_valid_to_current").unwrap_or("NULL");
    let (start, to) = match changed_on {
        Some((name, data_type)) => (
            format!("CASE WHEN year({from}) = 1900 THEN {} ELSE CAST({from} AS {data_type}) END", Name(name)),
            format!("CASE WHEN year({to}) = 9999 THEN {end} ELSE CAST({to} AS {data_type}) END"),
        ),
        None => (from, format!("CASE WHEN year({to}) = 9999 THEN {end} ELSE {to} END")),
    };
    let hashed = node.names("unique_key").into_iter().chain([start.as_str()]);
    let id = format!("md5({})", joined(hashed.map(|it| format!("coalesce(CAST({it} AS VARCHAR), '')")), " || '|' || "));
    let own = [(&id, "dbt_scd_id"), (&start, "dbt_updated_at"), (&start, "dbt_valid_from"), (&to, "dbt_valid_to")];
    let own = own.map(|(value, name)| aliased(value, meta_column(node, name)));
    let items: Vec<String> = columns.keys().map(|name| Name(name).to_string()).chain(own).collect();
    format!("{}\nFROM {}.{}\nWHERE {SURROGATE_KEY} > 0\n", select(&items), Name(&target.model), Name(&target.name))
}
