//! Looks into a stored dimension or hierarchy, a page at a time. Each query gives text, and ends in the total.

use crate::api::Among;
use crate::flow::ORDER;
use crate::load::strategy::shared;
use crate::load::tables;
use crate::project::{Datastore, Role, SharedMembers, Table};
use crate::sql::{self, Name, Text, joined};

const MEMBERS: usize = 50;
const VERSIONS: usize = 200;
const CHILDREN: usize = 200;
const NO_TEXT: &str = "CAST(NULL AS VARCHAR)";

fn text(column: &str) -> String {
    format!("CAST(t.{} AS VARCHAR)", Name(column))
}

/// The text columns that describe a member, with the one that is likeliest to name it first.
fn descriptions(datastore: &Datastore) -> Vec<&str> {
    let (key, columns) = (datastore.load_key(), datastore.columns.iter());
    let plain =
        columns.filter(|(name, it)| it.role.is_none() && it.data_type.is_text() && !key.contains(&name.as_str()));
    let mut names: Vec<&str> = plain.map(|(name, _)| name.as_str()).collect();
    names.sort_by_key(|name| !["name", "alias", "label"].iter().any(|word| name.to_lowercase().contains(word)));
    names
}

/// The key's columns, the label and the number of versions. `None` if the datastore keeps no versions.
pub fn members(table: &Table, datastore: &Datastore, search: &str) -> Option<String> {
    let (key, described, (from, _)) = (datastore.load_key(), descriptions(datastore), datastore.validity()?);
    let (first, search) = (Name(key.first()?), format!("lower({})", Text(search)));
    let label = described.first().map_or(NO_TEXT.to_owned(), |it| format!("arg_max({}, t.{})", text(it), Name(from)));
    let (grouped, shown) =
        (joined(key.iter().map(|it| format!("t.{}", Name(it))), ", "), joined(key.iter().map(|it| text(it)), ", "));
    Some(format!(
        "SELECT {shown}, {label}, CAST(count(*) AS VARCHAR), CAST(count(*) OVER () AS VARCHAR)
FROM {} AS t WHERE t.{first} IS NOT NULL
GROUP BY {grouped} HAVING bool_or(contains(lower(concat_ws(' ', {})), {search}))
ORDER BY lower(concat_ws(' ', {shown})) = {search} DESC, count(*) DESC, {grouped} LIMIT {MEMBERS}",
        sql::table(table),
        joined(key.iter().chain(&described).map(|it| text(it)), ", "),
    ))
}

/// Every column, the newest version first. `None` unless the datastore keeps versions under a key of this length.
pub fn versions(table: &Table, datastore: &Datastore, values: &[String]) -> Option<String> {
    let (key, (from, _)) = (datastore.load_key(), datastore.validity()?);
    (!key.is_empty() && key.len() == values.len()).then(|| {
        format!(
            "SELECT {}, CAST(count(*) OVER () AS VARCHAR)\nFROM {} AS t WHERE {}\nORDER BY t.{} DESC LIMIT {VERSIONS}",
            joined(datastore.columns.keys().map(|it| text(it)), ", "),
            sql::table(table),
            joined(key.iter().zip(values).map(|(it, value)| format!("{} = {}", text(it), Text(value))), " AND "),
            Name(from),
        )
    })
}

/// The fields of a [`Branch`](crate::api::Branch). `None` if the datastore is no hierarchy.
pub fn branches(
    table: &Table,
    datastore: &Datastore,
    is_ordered: bool,
    shared: Option<&SharedMembers>,
    among: &Among,
) -> Option<String> {
    let (member, (parent, _)) = (*datastore.load_key().first()?, datastore.with_role(Role::Parent)?);
    let optional = |column: Option<&str>| column.map_or(NO_TEXT.to_owned(), text);
    let members = format!(
        "SELECT {} AS member, {} AS parent, {} AS label, {} AS sign, {} AS place, t.{5} AS own, false AS is_shared FROM {6} AS t WHERE t.{5} IS NOT NULL",
        text(member),
        text(parent),
        optional(descriptions(datastore).first().copied()),
        optional(datastore.with_role(Role::Operator).map(|(name, _)| name.as_str())),
        if is_ordered { format!("t.{ORDER}") } else { "0".to_owned() },
        Name(member),
        tables::members(table, datastore, is_ordered),
    );
    let shares = shared.and_then(|it| shared::accepted(table, datastore, it)).map(|shares| {
        format!(
            " UNION ALL SELECT base.member, CAST(share.parent AS VARCHAR), label, share.operator, share.place, own, true \
             FROM {shares} AS share JOIN bases AS base ON own = share.member"
        )
    });
    let shares = shares.unwrap_or_default();
    let (test, order, offset, shown) = match among {
        Among::Children { parent, offset } => (
            parent.as_deref().map_or("parent IS NULL".to_owned(), |parent| format!("parent = {}", Text(parent))),
            String::new(),
            *offset,
            "shown AS (SELECT *, false AS is_match FROM found)",
        ),
        Among::Matches(search) => (
            format!("contains(lower(concat_ws(' ', member, label)), lower({}))", Text(search)),
            format!("lower(member) = lower({}) DESC, ", Text(search)),
            0,
            "above(member) AS (SELECT parent FROM found UNION SELECT parent FROM bases JOIN above USING (member)),
shown AS (SELECT *, true AS is_match FROM found UNION ALL SELECT *, false FROM (FROM bases SEMI JOIN above USING (member) EXCEPT FROM found))",
        ),
    };
    let limit = if matches!(among, Among::Matches(_)) { MEMBERS } else { CHILDREN };
    Some(format!(
        "WITH RECURSIVE bases AS MATERIALIZED ({members}),
members AS MATERIALIZED (FROM bases{shares}),
found AS MATERIALIZED (FROM members WHERE {test} ORDER BY {order}is_shared, place, own LIMIT {limit} OFFSET {offset}),
{shown}
SELECT member, parent, label, sign,
  CAST(CASE WHEN NOT is_shared THEN (SELECT count(*) FROM members AS child WHERE child.parent = shown.member) END AS VARCHAR),
  CAST(is_shared AS VARCHAR), CAST(is_match AS VARCHAR), (SELECT CAST(count(*) AS VARCHAR) FROM members WHERE {test})
FROM shown ORDER BY shown.is_shared, place, own"
    ))
}
