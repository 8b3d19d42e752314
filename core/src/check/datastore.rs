//! A datastore's columns, constraints and file settings.

use crate::diagnostic::{Diagnostic, Place};
use crate::expr::Expression;
use crate::fix::Control;
use crate::flow::{Scope, is_bookkeeping};
use crate::project::{
    Column, Datastore, DatastoreRef, Location, Object, OnChange, Project, Role, Rule, check_identifier,
    check_identifiers, find, same_name,
};
use crate::words::listed;

pub const MAX_COLUMNS: usize = 5_000;

pub fn check(project: &Project, reference: &DatastoreRef, place: &Place) -> Vec<Diagnostic> {
    let Some(datastore) = project.datastores.get(reference) else { return Vec::new() };
    if datastore.columns.len() > MAX_COLUMNS {
        return vec![place.at("columns").error(format!("a datastore can't have more than {MAX_COLUMNS} columns"))];
    }
    let mut found = columns(datastore, &place.at("columns"));
    if !datastore.untyped.is_empty() {
        let error =
            place.at("untyped").error(format!("the import could not tell the types of {}", listed(&datastore.untyped)));
        found.push(error.hint(match project.table(reference) {
            Some(_) => "reverse the sources that it is loaded from, or set each type",
            None => "point its model at the data and reverse it, or set each type",
        }));
    }
    found.extend(super::lake::column_types(project, reference, &place.at("columns")));
    let clashes = if project.table(reference).is_some() { shared_first_names } else { shared_headers };
    found.extend(clashes(datastore, &place.at("columns")));
    let model = Object::Model(reference.model.clone());
    if !project.contains(&model) && !project.faults.contains_key(&model) {
        found.push(
            place.error(format!("there is no model `{}`", reference.model)).hint(format!("add {}", model.file())),
        );
    }
    if project.models.get(&reference.model).is_some_and(|model| matches!(model.location, Location::Calendar(_)))
        && !project.provided.contains(reference)
    {
        found.push(place.error("a calendar gives its datastores itself, so this file must go"));
    }
    found.extend(
        datastore.resource.as_deref().and_then(check_identifier).map(|fault| place.at("resource").error(fault)),
    );
    found.extend(super::reading::check(datastore, project.models.get(&reference.model).map(|it| &it.location), place));
    found.extend(fresh(datastore, &place.at("fresh").at("column")));
    let scope = Scope::of_datastore(reference, datastore);
    for (index, filter) in datastore.filters.iter().enumerate() {
        found.extend(condition(&scope, filter, &place.at("filters").at(index)));
    }
    found.extend(check_identifiers(&place.at("constraints"), datastore.constraints.keys()));
    let mut has_primary_key = false;
    for (name, constraint) in &datastore.constraints {
        let place = place.at("constraints").at(name);
        for column in constraint.rule.columns().iter().filter(|column| find(&datastore.columns, column).is_none()) {
            let unknown = place.error(format!("`{reference}` has no column `{column}`"));
            found.push(unknown.suggest(column, datastore.columns.keys()));
        }
        let is_indexed = constraint.active && constraint.in_database;
        let columns = constraint.rule.columns().iter().filter_map(|column| find(&datastore.columns, column));
        for (name, column) in columns.filter(|(_, column)| is_indexed && !column.data_type.can_be_indexed()) {
            found.push(place.error(format!("`{name}` is of type {}, which an index can't hold", column.data_type)));
        }
        match &constraint.rule {
            Rule::Check(text) => found.extend(condition(&scope, text, &place.at("check"))),
            rule if rule.columns().is_empty() => found.push(place.error("this constraint names no column")),
            Rule::PrimaryKey(_) if constraint.active && std::mem::replace(&mut has_primary_key, true) => {
                found.push(place.error("a datastore has one primary key").hint("make this an `alternate_key`"));
            }
            Rule::Reference { columns, to } if constraint.active => {
                found.extend(parent(project, reference, columns, to, &place.at("to")))
            }
            _ => {}
        }
    }
    found
}

fn fresh(datastore: &Datastore, place: &Place) -> Option<Diagnostic> {
    let name = &datastore.fresh.as_ref()?.column;
    match find(&datastore.columns, name) {
        None => Some(place.error(format!("`{name}` is not among the columns")).suggest(name, datastore.columns.keys())),
        Some((_, column)) if column.data_type.kind().is_time() => None,
        Some((_, column)) => {
            Some(place.error(format!("`{name}` is {}, and must be a date or a timestamp", column.data_type)))
        }
    }
}

fn columns(datastore: &Datastore, place: &Place) -> Vec<Diagnostic> {
    let mut found = check_identifiers(place, datastore.columns.keys());
    if datastore.columns.is_empty() {
        found.push(place.error("there are no columns yet"));
    }
    for (name, column) in &datastore.columns {
        let error = |fault| place.at(name).error(fault).naming(&[Control::Role, Control::Level, Control::OnChange]);
        found.extend(role(datastore, name, column).map(error));
    }
    found
}

/// A table's column may take a name that another has left, but no two are known by one first name.
fn shared_first_names(datastore: &Datastore, place: &Place) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (name, column) in &datastore.columns {
        let Some(first) = column.also_named.first() else { continue };
        let mut others = datastore.columns.iter().filter(|(other, _)| *other != name);
        if let Some((other, _)) = others.find(|(other, it)| same_name(it.first_name(other), first)) {
            let error = place.at(name).at("also_named").error(format!("`{first}` names both `{name}` and `{other}`"));
            let hint = format!("if `{other}` is a new column, start its `also_named` with an unused name");
            found.push(error.hint(hint).naming(&[Control::AlsoNamed]));
        }
    }
    found
}

fn shared_headers(datastore: &Datastore, place: &Place) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (name, column) in &datastore.columns {
        for other in &column.also_named {
            let mut others = datastore.columns.iter().filter(|(namesake, _)| *namesake != name);
            let namesake =
                others.find(|(namesake, c)| c.also_named.iter().chain([*namesake]).any(|n| same_name(n, other)));
            let clash = namesake.map(|(namesake, _)| format!("`{other}` names both `{name}` and `{namesake}`"));
            found.extend(clash.map(|clash| place.at(name).at("also_named").error(clash)));
        }
    }
    found
}

fn role(datastore: &Datastore, name: &str, column: &Column) -> Option<String> {
    let is_key = datastore.load_key().contains(&name);
    match column.role {
        _ if is_bookkeeping(name) => Some(format!("`{name}` is the name of a column that loads keep for themselves")),
        _ if column.on_change != OnChange::Overwrite && (is_key || column.role.is_some_and(Role::is_filled)) => {
            Some("`on_change` is for a column that is mapped, and not part of the key".to_owned())
        }
        _ if (column.role == Some(Role::Ancestor)) != column.level.is_some() || column.level == Some(0) => {
            Some("the role `ancestor` and a `level` from 1 go together".to_owned())
        }
        Some(role) if !role.can_repeat() && datastore.with_role(role).is_some_and(|(first, _)| first != name) => {
            Some(format!("only one column can have the role `{}`", role.word()))
        }
        role => role.and_then(|role| {
            Some(format!("a column with the role `{}` is {}", role.word(), role.wants(&column.data_type)?))
        }),
    }
}

fn condition(scope: &Scope, text: &str, place: &Place) -> Vec<Diagnostic> {
    match Expression::parse(text) {
        Ok(parsed) => parsed.references.iter().filter_map(|name| Some(*scope.resolve(name, place).err()??)).collect(),
        Err(error) => vec![error.at(place)],
    }
}

fn parent(
    project: &Project,
    from: &DatastoreRef,
    columns: &[String],
    to: &DatastoreRef,
    place: &Place,
) -> Option<Diagnostic> {
    let Some(parent) = project.datastores.get(to) else {
        return Some(project.no_datastore(to, place));
    };
    let message = match parent.referenced_key().len() {
        _ if project.table(from).is_some() && project.table(to).is_none() => {
            format!("`{to}` is not in the warehouse, so a table can't refer to it")
        }
        0 => format!("`{to}` has no key to refer to"),
        length if length != columns.len() => format!("the key of `{to}` has {length} columns, not {}", columns.len()),
        _ => {
            let own = &project.datastores.get(from)?.columns;
            let pairs = columns.iter().zip(parent.referenced_key());
            let mut pairs = pairs.filter_map(|(column, key)| find(own, column).zip(find(&parent.columns, key)));
            let ((name, column), (key, other)) =
                pairs.find(|((_, a), (_, b))| a.data_type.is_text() != b.data_type.is_text())?;
            format!(
                "`{name}` is {} and `{to}.{key}` is {}: text can refer only to text",
                column.data_type, other.data_type
            )
        }
    };
    Some(place.error(message))
}
