//! Reversing a database's table again: what the source has changed, and what stays the user's.

use crate::project::{Datastore, Rule, object_name, same_name, unique_name};

/// A table as it is now.
#[derive(Clone, Debug, Default)]
pub struct ReversedTable {
    pub datastore: Datastore,
    /// The columns whose type was chosen from their values, since the database's own doesn't say.
    pub guessed: Vec<String>,
}

/// Columns and their types follow the source. Descriptions, filters, constraints and roles are kept. Also gives a line
/// for each difference.
pub fn refreshed(
    existing: &Datastore,
    ReversedTable { datastore: found, guessed }: ReversedTable,
) -> (Datastore, Vec<String>) {
    let (mut datastore, mut changes) = (Datastore { untyped: Vec::new(), ..existing.clone() }, Vec::new());
    let declared = |name: &str| {
        let named = |is_it: &dyn Fn(&str) -> bool| {
            let is_free = |own: &str| same_name(own, name) || !found.columns.keys().any(|other| same_name(other, own));
            let mut columns = existing.columns.iter().filter(|(own, _)| is_free(own));
            columns
                .find(|(own, it)| is_it(own) || it.also_named.iter().any(|other| is_it(other)))
                .map(|(own, _)| own.clone())
        };
        named(&|own| same_name(own, name)).or_else(|| named(&|own| object_name(own) == object_name(name)))
    };
    let present: Vec<String> = found.columns.keys().filter_map(|name| declared(name)).collect();
    for name in existing.columns.keys().filter(|name| !present.contains(name)) {
        datastore.columns.shift_remove(name);
        changes.push(format!("column {name} is gone"));
        let users =
            existing.constraints.iter().filter(|(_, it)| it.rule.columns().iter().any(|own| same_name(own, name)));
        changes.extend(
            users.map(|(constraint, _)| format!("constraint {constraint} still names {name}: change or remove it")),
        );
    }
    for (name, column) in &found.columns {
        let Some(own) = declared(name).and_then(|own| datastore.columns.get_mut(&own)) else {
            changes.push(format!("column {name} {} is new", column.data_type));
            datastore.columns.insert(name.clone(), column.clone());
            continue;
        };
        // Text and JSON hold what the source's own type can't bring, such as zero dates and ragged arrays.
        let is_chosen =
            !column.data_type.is_text() && ["VARCHAR", "JSON"].contains(&own.data_type.to_string().as_str());
        if existing.untyped.iter().any(|untyped| declared(name).is_some_and(|own| same_name(untyped, &own))) {
            own.data_type = column.data_type.clone();
        } else if own.data_type != column.data_type && (is_chosen || guessed.contains(name)) {
            changes.push(format!(
                "column {name} stays {}, though the source suggests {}",
                own.data_type, column.data_type
            ));
        } else if own.data_type != column.data_type {
            changes.push(format!("column {name} was {} and is now {}", own.data_type, column.data_type));
            own.data_type = column.data_type.clone();
        }
        match (own.required, column.required) {
            (false, true) => changes.push(format!("column {name} is now required")),
            (true, false) => changes.push(format!("column {name} stays required, though the source allows NULL")),
            _ => {}
        }
        own.required |= column.required;
        changes.extend(
            describe(&mut own.description, &column.description).then(|| format!("column {name} has a comment now")),
        );
    }
    changes.extend(
        describe(&mut datastore.description, &found.description).then(|| "the table has a comment now".to_owned()),
    );
    for (name, constraint) in &found.constraints {
        let mut constraint = constraint.clone();
        let columns: Vec<String> =
            constraint.rule.columns().iter().map(|it| declared(it).unwrap_or(it.clone())).collect();
        constraint.rule.set_columns(columns.clone());
        if existing.constraints.values().any(|own| own.rule == constraint.rule) {
            continue;
        }
        if matches!(constraint.rule, Rule::PrimaryKey(_)) && !existing.primary_key().is_empty() {
            changes.push(format!("the primary key stays, though the source's is ({})", columns.join(", ")));
            continue;
        }
        let name = unique_name(name, |name| datastore.constraints.contains_key(name));
        changes.push(format!("constraint {name} on ({}) is new", columns.join(", ")));
        datastore.constraints.insert(name, constraint);
    }
    (datastore, changes)
}

/// Gives whether the comment was taken, which it is only where there is no description.
fn describe(description: &mut String, comment: &str) -> bool {
    let is_taken = description.is_empty() && !comment.is_empty();
    description.extend(is_taken.then_some(comment));
    is_taken
}
