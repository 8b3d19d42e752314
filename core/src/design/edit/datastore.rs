//! Edits to a datastore, and what they mean for the interfaces that read or load it.

use std::sync::Arc;

use super::reading::{self, Unpivoting};
use super::uses::{self, columns_used};
use super::widths::{self, WidthEdit};
use super::{InterfaceEdit, Refusal, check_member, gone, interface};
use crate::design::refactor;
use crate::flow::Scope;
use crate::project::{
    Column, Constraint, Csv, Datastore, DatastoreRef, Excel, Fresh, Json, Object, OnChange, Project, Role, Rule, find,
    same_name, unique_name,
};

/// What a column is called until the user names it.
pub const NEW_COLUMN: &str = "new_column";

#[derive(Clone, Debug, PartialEq)]
pub enum DatastoreEdit {
    Describe(String),
    /// Empty text means the datastore's own name.
    SetResource(String),
    SetCsv(Csv),
    SetExcel(Excel),
    SetJson(Json),
    /// Adds the column that holds the file's name, or takes it away.
    FileName(bool),
    Inbox(bool),
    SetFresh(Option<Fresh>),
    Unpivot(Unpivoting),
    Widths(WidthEdit),
    /// Takes the columns and settings that were found in the file. Those that stay keep all but their type and how they are read.
    Redetect(Box<Datastore>),
    AddColumn(String, Column),
    Column(String, ColumnEdit),
    SetFilters(Vec<String>),
    /// Adds or replaces the constraint of this name.
    SetConstraint(String, Constraint),
    RenameConstraint(String, String),
    RemoveRule(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ColumnEdit {
    Rename(String),
    /// The type as the user wrote it.
    Retype(String),
    Require(bool),
    Personal(bool),
    /// Puts the column into the load key, or takes it out.
    Key(bool),
    Role(Option<Role>),
    /// `add_row` gives the datastore the columns for versions, if it has none.
    OnChange(OnChange),
    /// An ancestor's level, as the user wrote it.
    Level(String),
    AlsoNamed(Vec<String>),
    Optional(bool),
    NullIf(Vec<String>),
    Describe(String),
    /// Refused while an expression reads it: dropping that too would change a load without anyone seeing it.
    Remove,
}

pub(super) fn open<'a>(project: &'a mut Project, reference: &DatastoreRef) -> Result<&'a mut Datastore, Refusal> {
    project.check_editable(&Object::Datastore(reference.clone()))?;
    project.datastores.get_mut(reference).map(Arc::make_mut).ok_or_else(|| gone("the datastore"))
}

pub(super) fn apply(project: &mut Project, reference: &DatastoreRef, edit: DatastoreEdit) -> Result<(), Refusal> {
    let datastore = open(project, reference)?;
    match edit {
        DatastoreEdit::Describe(text) => datastore.description = text,
        DatastoreEdit::SetResource(name) => datastore.resource = Some(name).filter(|name| !name.is_empty()),
        DatastoreEdit::SetCsv(csv) => datastore.csv = csv,
        DatastoreEdit::SetExcel(excel) => datastore.excel = excel.area().map(|_| excel)?,
        DatastoreEdit::SetJson(json) => datastore.json = json,
        DatastoreEdit::Inbox(is_inbox) => datastore.inbox = is_inbox,
        DatastoreEdit::SetFresh(fresh) => datastore.fresh = fresh,
        DatastoreEdit::FileName(has) => reading::file_name(project, reference, has)?,
        DatastoreEdit::Unpivot(how) => reading::unpivot(project, reference, how)?,
        DatastoreEdit::Widths(edit) => widths::apply(project, reference, edit)?,
        DatastoreEdit::Redetect(found) => reading::redetect(project, reference, *found)?,
        DatastoreEdit::AddColumn(name, mut column) => {
            column.width = column.width.or(datastore.widths().map(|_| 1));
            check_member(&name, datastore.column_names())?;
            datastore.unpivot.iter_mut().for_each(|unpivot| unpivot.keep.push(name.clone()));
            datastore.columns.insert(name, column);
        }
        DatastoreEdit::Column(name, edit) => column(project, reference, &name, edit)?,
        DatastoreEdit::SetFilters(filters) => datastore.filters = filters,
        DatastoreEdit::SetConstraint(name, constraint) => drop(datastore.constraints.insert(name, constraint)),
        DatastoreEdit::RenameConstraint(from, to) => {
            check_member(&to, datastore.constraints.keys().filter(|name| **name != from))?;
            let (index, _, constraint) =
                datastore.constraints.shift_remove_full(&from).ok_or_else(|| gone("the constraint"))?;
            datastore.constraints.shift_insert(index, to.clone(), constraint);
            refactor::follow_constraint(project, reference, &from, &to);
        }
        DatastoreEdit::RemoveRule(name) => drop(datastore.constraints.shift_remove(&name)),
    }
    Ok(())
}

fn column(project: &mut Project, reference: &DatastoreRef, name: &str, edit: ColumnEdit) -> Result<(), Refusal> {
    let datastore = open(project, reference)?;
    let name = find(&datastore.columns, name).ok_or_else(|| gone("the column"))?.0.clone();
    match &edit {
        ColumnEdit::Retype(_) | ColumnEdit::Remove => datastore.untyped.retain(|it| *it != name),
        ColumnEdit::Rename(to) => {
            datastore.untyped.iter_mut().filter(|it| **it == name).for_each(|it| it.clone_from(to))
        }
        _ => {}
    }
    let column = &mut datastore.columns[&name];
    match edit {
        ColumnEdit::Retype(text) => column.data_type = text.parse()?,
        ColumnEdit::Require(is_required) => column.required = is_required,
        ColumnEdit::Personal(is_personal) => column.personal = is_personal,
        ColumnEdit::Role(role) => datastore.set_role(&name, role),
        ColumnEdit::OnChange(on_change) => {
            column.on_change = on_change;
            if on_change == OnChange::AddRow && datastore.with_role(Role::Parent).is_none() {
                datastore.add_versions();
            }
        }
        ColumnEdit::Level(text) if text.is_empty() && column.role != Some(Role::Ancestor) => column.level = None,
        ColumnEdit::Level(text) => {
            let level = text.parse().ok().filter(|level| *level > 0);
            column.level = Some(level.ok_or(format!("`{text}` is not a level: a root is at 1"))?);
        }
        ColumnEdit::AlsoNamed(names) => column.also_named = names,
        ColumnEdit::Optional(is_optional) => column.optional = is_optional,
        ColumnEdit::NullIf(words) => column.null_if = words,
        ColumnEdit::Describe(text) => column.description = text,
        ColumnEdit::Key(is_key) => set_key(datastore, reference, &name, is_key),
        ColumnEdit::Rename(to) if to == name => {}
        ColumnEdit::Rename(to) => rename(project, reference, &name, &to)?,
        ColumnEdit::Remove => remove(project, reference, &name)?,
    }
    Ok(())
}

fn set_key(datastore: &mut Datastore, reference: &DatastoreRef, name: &str, is_key: bool) {
    if datastore.with_role(Role::NaturalKey).is_some() || (datastore.is_dimension() && datastore.load_key().is_empty())
    {
        return datastore.set_role(name, is_key.then_some(Role::NaturalKey));
    }
    let mut key: Vec<String> = datastore.primary_key().into_iter().filter(|c| *c != name).map(str::to_owned).collect();
    key.extend(is_key.then(|| name.to_owned()));
    let constraints = &mut datastore.constraints;
    let known = constraints.iter().find(|(_, constraint)| matches!(constraint.rule, Rule::PrimaryKey(_)));
    let fresh = || unique_name(&format!("pk_{}", reference.name), |name| constraints.contains_key(name));
    let constraint = known.map_or_else(fresh, |(name, _)| name.clone());
    if key.is_empty() {
        constraints.shift_remove(&constraint);
    } else {
        constraints.entry(constraint).or_insert(Rule::PrimaryKey(Vec::new()).into()).rule = Rule::PrimaryKey(key);
    }
}

/// A column that was made here and never saved is in no file or table, so its first name is not worth keeping.
fn rename(project: &mut Project, reference: &DatastoreRef, from: &str, to: &str) -> Result<(), Refusal> {
    let is_saved = refactor::was_saved(project, reference, from);
    refactor::rename_column(project, &reference.to_string(), from, to)?;
    let is_made_here = from.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit()) == NEW_COLUMN
        || project.interfaces.values().any(|interface| interface.target.as_ref() == Some(reference));
    let columns = &mut open(project, reference)?.columns;
    // It still tells the column from one that had its new name first.
    let is_needed = columns.iter().any(|(name, it)| name != to && same_name(it.first_name(name), to));
    if let Some(column) = columns.get_mut(to).filter(|_| is_made_here && !is_saved && !is_needed) {
        column.also_named.pop_if(|name| name == from);
    }
    Ok(())
}

pub(super) fn remove(project: &mut Project, reference: &DatastoreRef, name: &str) -> Result<(), Refusal> {
    let (before, source) = (project.clone(), reference.to_string());
    for (user, interface) in &before.interfaces {
        if uses::reads_column(&before, interface, &source, name) {
            return Err(format!("the interface `{user}` reads `{name}`: take it out there first"));
        }
        if interface.target.as_ref() == Some(reference) {
            interface::apply(project, user, InterfaceEdit::Unmap(name.to_owned()))?;
        }
    }
    let datastore = open(project, reference)?;
    let scope = Scope::of_datastore(reference, &before.datastores[reference]);
    if datastore.conditions().any(|text| columns_used(&scope, text).iter().any(|used| used.column == name)) {
        return Err(format!("a filter or check of `{reference}` reads `{name}`: take it out there first"));
    }
    datastore.remove_column(name);
    datastore.constraints.retain(|_, constraint| !constraint.rule.columns().iter().any(|c| same_name(c, name)));
    Ok(())
}
