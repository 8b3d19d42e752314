//! Brings a table to its declared shape without losing a stored value.

use super::{Effect, Phase, Statement, Stored};
use crate::api::Heading;
use crate::compile::default_rows;
use crate::flow::{Target, is_bookkeeping};
use crate::load::sql::index::Index;
use crate::load::sql::{ledger, progress, state, table, trim};
use crate::project::{Datastore, DatastoreRef, Strategy, Table, closure, same_name};
use crate::types::DataType;

/// A table as it must be.
pub struct Shape {
    pub reference: DatastoreRef,
    pub datastore: Datastore,
    pub table: Table,
    pub has_default_rows: bool,
    /// Load state, whose values follow the target's without a word.
    pub is_own: bool,
}

/// The tables that a load writes: its target, a hierarchy's closure, and those that remember deleted and trimmed keys.
pub fn shapes(target: &Target) -> Vec<Shape> {
    let Target { reference, table, .. } = target;
    let own = Shape {
        reference: reference.clone(),
        datastore: target.stored(),
        table: table.clone(),
        has_default_rows: target.load.strategy.has_members(),
        is_own: false,
    };
    let closure = closure(&own.datastore, table).filter(|_| target.load.strategy == Strategy::Hierarchy);
    let closure = closure.map(|datastore| Shape {
        reference: reference.closure(),
        datastore,
        table: table.closure(),
        has_default_rows: false,
        is_own: false,
    });
    let trimmed = [
        target.expiry.as_ref().and_then(|_| trim::shape(table, &target.datastore)),
        target.detail.as_ref().and_then(|detail| trim::shape(&detail.table, &detail.datastore)),
    ];
    let state = ledger::shape(target).into_iter().chain(trimmed.into_iter().flatten());
    let state = state.map(|(table, datastore)| Shape {
        reference: reference.clone(),
        datastore,
        table,
        has_default_rows: false,
        is_own: true,
    });
    [own].into_iter().chain(closure).chain(state).collect()
}

/// `discard` names columns whose values may be lost. An index that is new is left for the load to build.
pub fn migrate(shape: &Shape, stored: &Stored, discard: &[String]) -> Vec<Statement> {
    let defaults = default_rows::provide(&shape.table, &shape.datastore).filter(|_| shape.has_default_rows);
    let defaults = defaults.map(|sql| Statement::new(Phase::Seed, "See to the default rows", sql));
    let opening = super::open_indexes(&shape.table, stored, Phase::Seed).filter(|_| defaults.is_some());
    reshape(shape, stored, discard).into_iter().chain(opening).chain(defaults).collect()
}

fn reshape(
    Shape { reference, datastore, table, is_own, .. }: &Shape,
    stored: &Stored,
    discard: &[String],
) -> Vec<Statement> {
    let change = |name: String, sql: String| Statement::new(Phase::Migrate, name, sql);
    let enrolment = match stored.has_state {
        _ if *is_own => None,
        true => {
            stored.columns.is_empty().then(|| change("Start its load state again".to_owned(), progress::forget(table)))
        }
        false => Some(change("Start its load state".to_owned(), state::enrol(table))),
    };
    if stored.columns.is_empty() {
        return [change(format!("Create {table}"), table::create(table, datastore))]
            .into_iter()
            .chain(enrolment)
            .collect();
    }
    let protect = |old: &Heading, to: Option<&DataType>, what: String| {
        let column = format!("{reference}.{}", old.name);
        let sql = table::lost_values(table, &old.name, &old.data_type, to, &what);
        let is_lifted = *is_own || is_bookkeeping(&old.name) || discard.iter().any(|lifted| same_name(lifted, &column));
        (!is_lifted).then(|| {
            Statement::new(Phase::Unindex, format!("Check what {} holds", old.name), sql).with(Effect::Protect(column))
        })
    };
    let (mut guards, mut changes) = (Vec::new(), Vec::new());
    let mut unclaimed: Vec<&Heading> = stored.columns.iter().collect();
    for (name, column) in &datastore.columns {
        let mut names = std::iter::once(name).chain(column.also_named.iter().rev());
        let Some(position) = names.find_map(|name| unclaimed.iter().position(|old| same_name(&old.name, name))) else {
            changes.push(change(format!("Add the column {name}"), table::add_column(table, name, &column.data_type)));
            continue;
        };
        let (old, to) = (unclaimed.remove(position), &column.data_type);
        if old.name != *name {
            changes
                .push(change(format!("Rename {} to {name}", old.name), table::rename_column(table, &old.name, name)));
        }
        if old.data_type != to.stored() {
            guards.extend(protect(old, Some(to), format!("changing {table}.{} to {to}", old.name)));
            changes.push(change(
                format!("Change {name} from {} to {to}", old.data_type),
                table::change_type(table, name, &old.data_type, to),
            ));
        }
    }
    for old in unclaimed {
        guards.extend(protect(old, None, format!("removing the column {table}.{}", old.name)));
        changes.push(change(format!("Remove the column {}", old.name), table::drop_column(table, &old.name)));
    }
    if let Some(last) = changes.last_mut().filter(|_| !is_own) {
        last.sql += &format!(";\n{}", progress::unsettle(table));
    }
    let (wanted, mut rebuilt) = (Index::of(datastore), Vec::new());
    for index in stored.indexes.iter().filter(|index| !changes.is_empty() || !wanted.contains(index)) {
        guards.push(Statement::new(
            Phase::Unindex,
            format!("Drop the index for {}", index.constraint),
            index.drop(table),
        ));
        let again = Statement::new(
            Phase::Reindex,
            format!("Build the index for {} again", index.constraint),
            index.create(table),
        );
        rebuilt.extend(wanted.contains(index).then_some(again));
    }
    [guards, changes, enrolment.into_iter().collect(), rebuilt].concat()
}
