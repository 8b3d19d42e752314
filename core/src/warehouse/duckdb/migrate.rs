//! Brings a table to its declared shape without losing a stored value.

use std::collections::{BTreeMap, BTreeSet};

use super::index::Index;
use super::{TableInfo, apply};
use crate::api::{Effect, Heading, Phase, QuestionKind, RowKey, Statement, Written};
use crate::compile::convert::reversibly;
use crate::compile::default_rows::{self, MISSING, NOT_ASSIGNED};
use crate::compile::expression::term::Term;
use crate::flow::is_bookkeeping;
use crate::load::identity::Pairing;
use crate::load::tables::Shape;
use crate::load::{consent, state, work};
use crate::project::{Datastore, Role, Table, WarehouseKind, fold};
use crate::sql::{self, HIDDEN, Name, Text, indented, joined, names};
use crate::types::DataType;
use crate::warehouse::ducklake::copy;

/// How a table differs from its shape.
#[derive(Default)]
pub struct Alterations {
    /// Guards against those changes that would lose values.
    pub guards: Vec<Statement>,
    pub changes: Vec<Statement>,
    /// They do no more than rename columns and add some.
    pub keeps_values: bool,
}

/// A table as it is declared and as it is stored.
pub struct Stored<'a> {
    pub shape: &'a Shape,
    pub info: TableInfo,
    pub pairing: Pairing,
    /// Whether it has its load state.
    pub has_state: bool,
}

/// Changes all of a target's tables in one transaction, after the questions. An index that is new is left for the load
/// to build.
pub fn migrate(tables: &[Stored]) -> Vec<Statement> {
    let (mut plan, mut all, mut rebuilt) = (Vec::new(), Vec::new(), Vec::new());
    for Stored { shape, info, pairing, has_state } in tables {
        let Alterations { guards, mut changes, keeps_values } = alterations(shape, info, pairing);
        let table = &shape.table;
        if let Some(first) = changes.first_mut() {
            first.writes.push((table.clone(), if keeps_values { Written::Definition } else { Written::Everything }));
        }
        // An index blocks a change to its table until dropping it has committed.
        let wanted = Index::of(&shape.datastore);
        let in_the_way = || info.indexes.iter().filter(|index| !changes.is_empty() || !wanted.contains(index));
        plan.extend(guards.into_iter().chain(in_the_way().map(|index| index.drop(table))));
        rebuilt.extend(in_the_way().filter(|it| wanted.contains(it)).map(|it| it.create(table, Phase::Migrate)));
        let state =
            |name: &str, sql: String| state::writing(Phase::Migrate.statement("migrate.state", name, sql), table);
        let state = match has_state {
            _ if shape.is_internal => None,
            false => Some(state("Start its load state", state::start(table))),
            true if info.columns.is_empty() => Some(state("Start its load state again", state::reset(table))),
            true if changes.is_empty() => None,
            true => Some(state("Have its next step load", state::forget_inputs(table))),
        };
        all.extend(changes.into_iter().chain(state).chain(pairing.state_changes(table)));
    }
    plan.extend(Phase::Migrate.transaction(Effect::Begin, all));
    plan.extend(Phase::Migrate.transaction(Effect::BeginAfterOthers, rebuilt));
    for Stored { shape, info, .. } in tables.iter().filter(|it| it.shape.has_default_rows) {
        plan.extend(default_rows(&shape.table, &shape.datastore, info));
    }
    plan
}

pub fn alterations(shape: &Shape, info: &TableInfo, pairing: &Pairing) -> Alterations {
    let Shape { reference, datastore, table, .. } = shape;
    let alter = |name: String, change: String| {
        Phase::Migrate.statement("migrate.alter", name, format!("ALTER TABLE {} {change}", sql::table(table)))
    };
    let protect = |old: &Heading, to: Option<&DataType>, what: String| {
        let column = format!("{reference}.{}", old.name);
        let is_lifted = shape.is_internal || is_bookkeeping(&old.name) || shape.numbering == Some(&old.name);
        let guard = Phase::Migrate.statement(
            "migrate.protect",
            format!("Check what {} holds", old.name),
            lost_values(table, old, to, &what),
        );
        (!is_lifted).then(|| guard.with(Effect::Ask(QuestionKind::Column, column)))
    };
    let mut all = Alterations::default();
    if info.columns.is_empty() {
        all.changes.push(Phase::Migrate.statement("migrate.create", format!("Create {table}"), create(shape)));
        return all;
    }
    all.keeps_values = true;
    let rename =
        |title: String, old: &str, new: &str| alter(title, format!("RENAME COLUMN {} TO {}", Name(old), Name(new)));
    // A column whose name another one takes has to leave it first.
    let taken =
        datastore.columns.keys().filter(|name| pairing.stored_name(name).is_none_or(|it| fold(it) != fold(name)));
    let taken: BTreeSet<String> = taken.map(|name| fold(name)).collect();
    let (mut unclaimed, mut retyped) = (BTreeMap::new(), Vec::new());
    for (position, old) in info.columns.iter().enumerate() {
        let mut name = old.name.clone();
        if taken.contains(&fold(&name)) {
            name = format!("{HIDDEN} aside {position}");
            all.changes.push(rename(format!("Free the name {}", old.name), &old.name, &name));
        }
        unclaimed.insert(old.name.as_str(), (old, name));
    }
    for (name, column) in &datastore.columns {
        let (own, to) = (Name(name), column.data_type.stored());
        let Some((old, current)) = pairing.stored_name(name).and_then(|stored| unclaimed.remove(stored)) else {
            all.changes.push(alter(format!("Add the column {name}"), format!("ADD COLUMN {own} {to}")));
            continue;
        };
        if pairing.is_doubtful(name) {
            let title = format!("Check what {} holds", old.name);
            let guard = Phase::Migrate.statement("migrate.protect", title, inherited_values(table, old, name));
            all.guards.push(guard.with(Effect::Ask(QuestionKind::Design, format!("{reference}:values.{name}"))));
        }
        if current != *name {
            all.changes.push(rename(format!("Rename {} to {name}", old.name), &current, name));
        }
        if old.data_type != to {
            let declared = &column.data_type;
            all.keeps_values = false;
            let is_validity = matches!(column.role, Some(Role::ValidFrom | Role::ValidTo));
            let beside = if is_validity { ", which may merge versions and change their facts' keys," } else { "" };
            all.guards.extend(protect(old, Some(&to), format!("changing {table}.{} to {declared}{beside}", old.name)));
            // A value that wouldn't survive becomes NULL.
            let value = |column: &str| reversibly(&Term::column(column), &old.data_type, &to);
            let title = format!("Change {name} from {} to {declared}", old.data_type);
            match info.kind {
                WarehouseKind::DuckDb => {
                    all.changes.push(alter(title, format!("ALTER COLUMN {own} TYPE {to} USING {}", value(name))))
                }
                WarehouseKind::DuckLake => {
                    retyped.push((title, format!("CAST({} AS {to}) AS {}", value(&old.name), Name(&old.name))))
                }
            }
        }
    }
    for (old, current) in info.columns.iter().filter_map(|old| unclaimed.remove(old.name.as_str())) {
        all.keeps_values = false;
        all.guards.extend(protect(old, None, format!("removing the column {table}.{}", old.name)));
        if shape.numbering == Some(&old.name) {
            // DuckDB can't alter a table in the transaction that has deleted from it.
            let sql =
                format!("CREATE OR REPLACE TABLE {0} AS FROM {0} WHERE {1} = 1", sql::table(table), Name(&current));
            all.changes.push(Phase::Migrate.statement("migrate.alter", format!("Keep the first {}", old.name), sql));
        }
        all.changes.push(alter(format!("Remove the column {}", old.name), format!("DROP COLUMN {}", Name(&current))));
    }
    // A lake can only widen a column. So its table is written anew, while the columns have their old names.
    if !retyped.is_empty() {
        let (titles, values): (Vec<_>, Vec<_>) = retyped.into_iter().unzip();
        let sql = copy::rebuild(table, &format!("* REPLACE ({})", values.join(", ")), &info.comments);
        all.changes.insert(0, Phase::Migrate.statement("migrate.alter", titles.join(". "), sql));
    }
    all
}

/// Keys and references are checked by query: DuckDB's own constraints slow a load and block valid updates.
fn create(Shape { table, datastore, is_internal, .. }: &Shape) -> String {
    let columns =
        datastore.columns.iter().map(|(name, column)| format!("{} {}", Name(name), column.data_type.stored()));
    let schema =
        if *is_internal { String::new() } else { format!("CREATE SCHEMA IF NOT EXISTS {};\n", Name(&table.schema)) };
    format!("{schema}CREATE TABLE {} (\n{}\n)", sql::table(table), indented(&joined(columns, ",\n")))
}

/// A guard against dropping a column, or giving it the type `to`. `change` starts its message.
fn lost_values(table: &Table, old: &Heading, to: Option<&DataType>, change: &str) -> String {
    let name = Name(&old.name).to_string();
    let is_lost = to.map_or(String::new(), |to| {
        format!(" AND {} IS NULL", reversibly(&Term::column(&old.name), &old.data_type, to))
    });
    format!(
        "SELECT {} || count(*) || ' of its stored values, such as \"' || left(min(CAST({name} AS VARCHAR)), 80) || '\"', {}\n\
         FROM {}\nWHERE {name} IS NOT NULL{is_lost}\nHAVING count(*) > 0",
        Text(&format!("{change} would lose ")),
        consent::digest(&name),
        sql::table(table),
    )
}

/// A guard against giving a stored column's values to one that may be another.
fn inherited_values(table: &Table, old: &Heading, heir: &str) -> String {
    let name = Name(&old.name).to_string();
    format!(
        "SELECT {} || count(*) || {} || left(min(CAST({name} AS VARCHAR)), 80) || {}, {}\n\
         FROM {}\nWHERE {name} IS NOT NULL\nHAVING count(*) > 0",
        Text(&format!("{heir} would get the ")),
        Text(&format!(" stored values of {table}.{}, such as \"", old.name)),
        Text("\", though it is mapped otherwise. If it is a new column, give it another name"),
        consent::digest(&name),
        sql::table(table),
    )
}

/// Adds them, or mends them after a change of columns.
fn default_rows(own: &Table, datastore: &Datastore, info: &TableInfo) -> Vec<Statement> {
    const FIND: &str = "migrate.find_default_rows";
    let Some(key) = datastore.with_role(Role::SurrogateKey).map(|(name, _)| Name(name)) else { return Vec::new() };
    let lock = info.is_indexed.then(|| Statement { phase: Phase::Migrate, ..apply::lock(own) });
    let row = |which| {
        joined(datastore.columns.iter().map(|(name, it)| default_rows::value(datastore, name, it, which)), ", ")
    };
    let (table, columns) = (sql::table(own), names(datastore.columns.keys()));
    let lacking = format!(
        "SELECT * FROM (VALUES\n  ({}),\n  ({})\n) AS wanted({columns})\nEXCEPT SELECT {columns} FROM {table} WHERE {key} <= 0",
        row(NOT_ASSIGNED),
        row(MISSING)
    );
    let sql = format!(
        "DELETE FROM {table} WHERE {key} <= 0 AND {key} IN (SELECT {key} FROM temp.defaults);\n\
         INSERT INTO {table} ({columns}) SELECT * FROM temp.defaults"
    );
    let find = Phase::Migrate.statement(
        FIND,
        "Find the default rows that are absent or differ",
        work::create("defaults", &lacking),
    );
    let rows = Written::Matching { key: RowKey::required(&[key.0]), query: "SELECT * FROM temp.defaults".to_owned() };
    let write = Phase::Migrate.statement("migrate.default_rows", "Write those rows", sql).writing(own, rows);
    let write = Phase::Migrate.transaction(Effect::Begin, lock.into_iter().chain([write]).collect());
    [find].into_iter().chain(write.into_iter().map(|statement| statement.only_if(FIND))).collect()
}
