//! A hierarchy as the metadata file that Oracle Planning imports.

use crate::compile::default_rows;
use crate::load::strategy::hierarchy::{tree, tree_columns};
use crate::load::tables;
use crate::project::{Column, Datastore, Role, Table};
use crate::sql::{self, Name, indented, select};

/// Its headings, and a query that gives parents before children, and no default rows.
/// `None` if the datastore is no hierarchy.
pub fn outline(
    table: &Table,
    datastore: &Datastore,
    dimension: &str,
    is_ordered: bool,
) -> Option<(Vec<String>, String)> {
    let [member, parent] = tree_columns(datastore)?;
    let is_property = |column: &Column| column.role.is_none_or(|role| role == Role::Operator);
    let properties = datastore
        .columns
        .iter()
        .filter(|(name, column)| is_property(column) && *name != member.0)
        .map(|(name, _)| name);
    let heading = |name: &String| match name.to_lowercase().replace(['_', ' ', ':'], "").as_str() {
        "alias" | "aliasdefault" => "Alias: Default".to_owned(),
        _ if name.contains(char::is_uppercase) => name.clone(),
        _ => heck::ToTitleCase::to_title_case(name.as_str()),
    };
    let headings =
        [dimension.to_owned(), "Parent".to_owned()].into_iter().chain(properties.clone().map(heading)).collect();
    let items: Vec<_> = [member, parent]
        .into_iter()
        .chain(properties.map(|name| Name(name)))
        .map(|name| format!("CAST(old.{name} AS VARCHAR)"))
        .collect();
    let is_member =
        default_rows::is_member(datastore, "old.").map(|test| format!("\nWHERE {test}")).unwrap_or_default();
    let tree = indented(&tree(&tables::members(table, datastore, is_ordered), datastore, is_ordered)?);
    Some((
        headings,
        format!(
            "{}\nFROM {} AS old\nJOIN (\n{tree}\n) AS new ON new.member = old.{member}{is_member}\nORDER BY new.position",
            select(&items),
            sql::table(table)
        ),
    ))
}
