//! A hierarchy as the metadata file that Oracle Planning imports.

mod headings;
mod names;

use crate::api::{Heading, Rows};
use crate::compile::default_rows;
use crate::load::strategy::hierarchy::{tree, tree_columns};
use crate::load::strategy::shared;
use crate::load::tables;
use crate::project::{Datastore, Role, SharedMembers, Table};
use crate::sql::{self, Name, Text, indented, joined};
use crate::types::DataType;
use crate::words::counted;

use headings::DATA_STORAGE;

/// How many faults a refusal lists.
const SHOWN: usize = 50;

pub struct Outline {
    /// The first is the dimension's name, and the second is of the parent.
    headings: Vec<String>,
    /// Gives parents before children, bases before shared members, and no default rows. A closed member is there only if
    /// an open one is below it. Each row ends in whether it is of a shared member.
    pub query: String,
}

/// A column of the file, with its value for a member, `old`, and for a shared one, `share`.
struct Property {
    heading: String,
    own: String,
    shared: String,
}

fn properties(datastore: &Datastore, member: &str, shared: Option<&SharedMembers>) -> Vec<Property> {
    // Planning would leave an empty operator as it was.
    let operator = |value: &str| format!("coalesce(nullif(trim({value}), ''), '+')");
    let mut all = Vec::new();
    let mut add = |heading: String, own: String| {
        let shared = match heading.split(" (").next() {
            Some(DATA_STORAGE) => "'Shared'".to_owned(),
            Some(headings::AGGREGATION) => operator("share.operator"),
            _ => "NULL".to_owned(),
        };
        all.push(Property { heading, own, shared });
    };
    let plain = datastore.columns.iter().filter(|(name, it)| it.role.is_none() && *name != member);
    let mut has_storage = false;
    for (name, _) in plain {
        let heading = headings::of_property(name);
        has_storage |= heading == DATA_STORAGE;
        add(heading, format!("CAST(old.{} AS VARCHAR)", Name(name)));
    }
    if shared.is_some() && !has_storage {
        add(DATA_STORAGE.to_owned(), "CAST(NULL AS VARCHAR)".to_owned());
    }
    match (datastore.with_role(Role::Operator), shared.and_then(|it| it.datastore.with_role(Role::Operator))) {
        (Some((name, _)), _) => add(headings::of_operator(name), operator(&format!("old.{}", Name(name)))),
        (None, Some((name, _))) => add(headings::of_operator(name), "'+'".to_owned()),
        (None, None) => {}
    }
    all
}

impl Outline {
    /// `None` if the datastore is no hierarchy.
    pub fn new(
        table: &Table,
        datastore: &Datastore,
        name: &str,
        is_ordered: bool,
        shared: Option<&SharedMembers>,
    ) -> Option<Self> {
        let [member, parent] = tree_columns(datastore).filter(|_| datastore.load_key().len() == 1)?;
        let (dimension, properties) = (headings::of_dimension(name), properties(datastore, member.0, shared));
        let tree = indented(&tree(&tables::members(table, datastore, is_ordered), datastore, is_ordered)?);
        let rows = format!("FROM {} AS old\nJOIN \"#sw tree\" AS new ON new.member = old.{member}", sql::table(table));
        let leads_to_open = default_rows::is_live(datastore, "old.")
            .map(|is_open| format!("new.member IN (SELECT unnest(new.line) {rows} WHERE {is_open})"));
        let tests = default_rows::is_member(datastore, "old.").into_iter().chain(leads_to_open);
        let mut ctes = format!(
            "\"#sw tree\" AS (\n{tree}\n),\n\"#sw written\" AS (SELECT new.* {rows}\nWHERE {})",
            joined(["true".to_owned()].into_iter().chain(tests), " AND ")
        );
        let values = |of: fn(&Property) -> &str| joined(properties.iter().map(|it| format!("{}, ", of(it))), "");
        let (mut is_later, mut shares) = ("false", String::new());
        if let Some(accepted) = shared.and_then(|it| shared::accepted(table, datastore, it)) {
            ctes += &format!(
                ",\n\"#sw shares\" AS (
SELECT share.*, above.position, above.line[1] AS root, base.line[1] AS base_root FROM {accepted} AS share
JOIN \"#sw written\" AS base ON base.member = share.member JOIN \"#sw written\" AS above ON above.member = share.parent)"
            );
            // Planning also wants a base to be shown above its shared members.
            is_later = "new.line[1] IN (SELECT root FROM \"#sw shares\" WHERE root <> base_root)";
            shares = format!(
                "\nUNION ALL\nSELECT CAST(member AS VARCHAR), CAST(parent AS VARCHAR), {}'true', [2, position, row_number() OVER (ORDER BY place, member)]
FROM \"#sw shares\" AS share",
                values(|it| &it.shared)
            );
        }
        // The dimension is its own top member, which Planning has already. A root names it, since an empty parent moves nothing.
        let top = Text(&dimension);
        let query = format!(
            "WITH {ctes}
SELECT * EXCLUDE (\"#sw order\") FROM (
SELECT CAST(old.{member} AS VARCHAR), coalesce(CAST(old.{parent} AS VARCHAR), {top}), {}'false', [CAST({is_later} AS BIGINT), new.position] AS \"#sw order\"
FROM {} AS old JOIN \"#sw written\" AS new ON new.member = old.{member}
WHERE old.{parent} IS NOT NULL OR CAST(old.{member} AS VARCHAR) <> {top}{shares}
) ORDER BY \"#sw order\"",
            values(|it| &it.own),
            sql::table(table)
        );
        let headings = [dimension, "Parent".to_owned()].into_iter().chain(properties.into_iter().map(|it| it.heading));
        Some(Self { headings: headings.collect(), query })
    }

    /// The file's rows, from those of the query. The error lists what Planning would refuse.
    pub fn checked(self, mut rows: Vec<Vec<Option<String>>>) -> Result<Rows, String> {
        let is_shared: Vec<bool> = rows.iter_mut().map(|row| row.pop().flatten().as_deref() == Some("true")).collect();
        let bases = rows.iter().zip(is_shared).filter(|(_, is_shared)| !is_shared).map(|(row, _)| &row[..]);
        let faults = names::faults(&self.headings, bases);
        if !faults.is_empty() {
            let more = (faults.len() > SHOWN).then(|| format!("and {} more", faults.len() - SHOWN));
            let lines = joined(faults.iter().take(SHOWN).cloned().chain(more), "\n");
            let count = counted(faults.len() as u64, "name");
            return Err(format!("Oracle Planning would refuse {count}, so no outline is written:\n{lines}"));
        }
        let columns = self.headings.into_iter().map(|name| Heading { name, data_type: DataType::text() }).collect();
        Ok(Rows { columns, total: rows.len() as u64, rows })
    }
}
