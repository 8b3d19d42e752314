//! A stored dimension's members and versions, and a hierarchy's branches.

use starwright_core::api::{AskBranches, AskMembers, AskVersions, Branch, Found, Heading, Member, Rows};
use starwright_core::inspect::browse;
use starwright_core::project::{Datastore, DatastoreRef, SharedMembers, Table, same_name};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::warehouse::{Access, TextRows};

const NO_VERSIONS: &str = "keeps no versions under such a key: it needs a natural key, valid_from and valid_to";

/// Asks of those declared columns that are stored. Gives them, and the rows without the total that ends each.
fn browse(
    engine: &Engine,
    reference: &DatastoreRef,
    unsuited: &str,
    query: impl Fn(&Table, &Datastore, bool, Option<&SharedMembers>) -> Option<String>,
) -> Result<(Datastore, TextRows, u64)> {
    let found = engine.project.table(reference).zip(engine.project.datastores.get(reference));
    let (table, declared) = found.ok_or_else(|| Error::NotFound(format!("there is no table `{reference}`")))?;
    query(&table, declared, false, None).ok_or_else(|| Error::Usage(format!("{reference} {unsuited}")))?;
    let session = engine.open(Access::Read, [])?;
    let (stored, mut datastore) = (session.columns(&table)?, Datastore::clone(declared));
    let is_stored = |name: &str| stored.iter().any(|column| same_name(&column.name, name));
    datastore.columns.retain(|name, _| is_stored(name));
    if stored.is_empty() {
        return Ok((datastore, Vec::new(), 0));
    }
    let shared = session.shared_members(&engine.project, reference)?;
    let query = query(&table, &datastore, session.is_ordered(&table)?, shared.as_ref())
        .filter(|_| datastore.load_key() == declared.load_key());
    let query = query.ok_or_else(|| Error::Failed(format!("{reference} has new key columns: load it first")))?;
    let mut rows = session.rows(&query)?;
    let total = rows.iter_mut().fold(0, |_, row| number(row.pop().flatten()));
    Ok((datastore, rows, total))
}

pub fn members(engine: &Engine, AskMembers { datastore, search }: &AskMembers) -> Result<Found<Member>> {
    let (_, rows, total) =
        browse(engine, datastore, NO_VERSIONS, |table, it, _, _| browse::members(table, it, search))?;
    let member = |mut row: Vec<Option<String>>| {
        let (versions, label) = (number(row.pop().flatten()), row.pop().flatten());
        Member { key: row.into_iter().map(Option::unwrap_or_default).collect(), label, versions }
    };
    Ok(Found { items: rows.into_iter().map(member).collect(), total })
}

pub fn versions(engine: &Engine, AskVersions { datastore, key }: &AskVersions) -> Result<Rows> {
    let (stored, mut rows, total) =
        browse(engine, datastore, NO_VERSIONS, |table, it, _, _| browse::versions(table, it, key))?;
    rows.reverse();
    let columns = stored.columns.into_iter().map(|(name, column)| Heading { name, data_type: column.data_type });
    Ok(Rows { columns: columns.collect(), rows, total })
}

pub fn branches(engine: &Engine, AskBranches { datastore, among }: &AskBranches) -> Result<Found<Branch>> {
    let (_, rows, total) = browse(
        engine,
        datastore,
        "is no hierarchy: it needs a natural key and a parent",
        |table, it, is_ordered, shared| browse::branches(table, it, is_ordered, shared, among),
    )?;
    let branch = |row: Vec<Option<String>>| {
        let [member, parent, label, operator, children, is_shared, is_match] = row.try_into().ok()?;
        let [is_shared, is_match] = [is_shared, is_match].map(|it| it.as_deref() == Some("true"));
        Some(Branch { member: member?, parent, label, operator, children: number(children), is_shared, is_match })
    };
    Ok(Found { items: rows.into_iter().filter_map(branch).collect(), total })
}

fn number(text: Option<String>) -> u64 {
    text.and_then(|text| text.parse().ok()).unwrap_or_default()
}
