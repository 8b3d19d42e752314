//! Brings a target's table to its declared shape without losing a stored value.

use super::{Effect, Phase, Statement};
use crate::api::Heading;
use crate::flow::Target;
use crate::project::same_name;
use crate::sql::{DataType, table};

/// `stored` is empty if there is no table yet. `discard` names columns whose values may be lost.
pub fn migrate(target: &Target, stored: &[Heading], discard: &[String]) -> Vec<Statement> {
    let Target { reference, datastore, table, .. } = target;
    let change = |name: String, sql: String| Statement::new(Phase::Migrate, name, sql, Effect::None);
    if stored.is_empty() {
        return vec![
            change(format!("Create the schema {}", table.schema), table::create_schema(table)),
            change(format!("Create {table}"), table::create(table, datastore)),
        ];
    }
    let protect = |old: &Heading, to: Option<&DataType>, what: String| {
        let column = format!("{reference}.{}", old.name);
        let remedy = format!("undo the change, or run once with --discard {column}");
        let sql = table::lost_values(table, &old.name, &old.data_type, to, &what, &remedy);
        let is_lifted = discard.iter().any(|lifted| same_name(lifted, &column));
        (!is_lifted).then(|| {
            Statement::new(Phase::Migrate, format!("Check what {} holds", old.name), sql, Effect::Protect(column))
        })
    };
    let (mut guards, mut changes) = (Vec::new(), Vec::new());
    let mut unclaimed: Vec<&Heading> = stored.iter().collect();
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
            guards.extend(protect(old, Some(to), format!("making {table}.{} a {to}", old.name)));
            changes.push(change(format!("Make {name} a {to}"), table::change_type(table, name, &old.data_type, to)));
        }
    }
    for old in unclaimed {
        guards.extend(protect(old, None, format!("removing the column {table}.{}", old.name)));
        changes.push(change(format!("Remove the column {}", old.name), table::drop_column(table, &old.name)));
    }
    [guards, changes].concat()
}
