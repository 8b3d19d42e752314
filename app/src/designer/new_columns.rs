//! A column that was added blank takes the type of its mapping, until the user chooses one or a load stores it.

use std::sync::Arc;

use futures::FutureExt;
use leptos::prelude::*;
use starwright_core::compile::OnError;
use starwright_core::design::canvas::{Part, Spot};
use starwright_core::design::edit::{ColumnEdit, DatastoreEdit, Edit, NEW_COLUMN, Site};
use starwright_core::flow::Flow;
use starwright_core::project::{Project, find};
use starwright_core::types::DataType;

use super::Designer;
use crate::preview;
use crate::state::{Derived, latest};

/// A column of the open interface's target.
#[derive(Clone, PartialEq)]
struct Column {
    name: String,
    data_type: DataType,
    mapping: String,
}

#[derive(Clone, PartialEq)]
struct Followed {
    site: Site,
    /// As it was last seen.
    column: Column,
    /// Its mapping has changed, and its type has yet to.
    is_due: bool,
}

fn columns(project: &Project, site: &Site) -> Vec<Column> {
    let Some(((_, target), dataset)) = site.target(project).zip(site.find(project)) else { return Vec::new() };
    let column = |(name, column): (&String, &starwright_core::project::Column)| Column {
        name: name.clone(),
        data_type: column.data_type.clone(),
        mapping: find(&dataset.mappings, name).map(|(_, text)| text.clone()).unwrap_or_default(),
    };
    target.columns.iter().map(column).collect()
}

/// Catches up with an edit, and gives whether the column still follows its mapping.
fn goes_on(followed: &mut Followed, before: &[Column], now: &[Column]) -> bool {
    let is_gone = |name: &str, from: &[Column]| from.iter().all(|it| it.name != name);
    let renamed =
        || before.iter().zip(now).find(|(old, new)| old.name == followed.column.name && is_gone(&new.name, before));
    let found = now.iter().find(|it| it.name == followed.column.name).or_else(|| Some(renamed()?.1));
    let Some(column) = found.filter(|it| it.data_type == followed.column.data_type) else { return false };
    followed.is_due |= column.mapping != followed.column.mapping;
    followed.column = column.clone();
    true
}

/// The flow in which the column is text, so that its mapping isn't rounded to the type that it has so far.
fn as_written(flow: &Flow, name: &str) -> Flow {
    let mut flow = flow.clone();
    if let Some(column) = flow.target.as_mut().and_then(|it| Arc::make_mut(&mut it.datastore).columns.get_mut(name)) {
        column.data_type = DataType::text();
    }
    flow
}

pub fn follow_types(designer: Designer) {
    let (Designer { app, site, analysis, .. }, followed) = (designer, RwSignal::<Vec<Followed>>::default());
    Effect::new(move |before: Option<(Site, Vec<Column>)>| {
        let site = site.get();
        let now = app.store.with(|project| columns(project, &site));
        let before = before.filter(|(own, _)| *own == site).map(|(_, columns)| columns).unwrap_or_default();
        let mut all = followed.get_untracked();
        all.retain_mut(|it| it.site != site || goes_on(it, &before, &now));
        let is_mapped = |name: &str| analysis.flow.read_untracked().body.columns.iter().any(|it| it == name);
        for column in now.iter().filter(|it| it.name.starts_with(NEW_COLUMN) && it.mapping.is_empty()) {
            let is_known = all.iter().any(|it| it.site == site && it.column.name == column.name);
            if column.data_type == DataType::text() && !is_known && !is_mapped(&column.name) {
                all.push(Followed { site: site.clone(), column: column.clone(), is_due: false });
            }
        }
        if *followed.read_untracked() != all {
            followed.set(all);
        }
        (site, now)
    });
    Effect::new(move || {
        if app.runs.attempt.read().as_ref().is_some_and(|it| it.run.is_some()) {
            followed.write().retain(|it| it.column.mapping.is_empty());
        }
    });

    let due = Derived::new(move || {
        let site = site.get();
        followed.read().iter().find(|it| it.site == site && it.is_due).cloned()
    });
    Effect::new(move || app.runs.is_held.set(due.read().is_some()));
    latest(move || {
        let due = due.get()?;
        let (place, flow) = (designer.place(&Spot::column(Part::Target, &due.column.name)), analysis.flow.get());
        let typed = if analysis.needs_server.get() { Some(analysis.typed()?) } else { None };
        let retype = async move {
            let given = match typed {
                Some(typed) => typed.compiled.type_at(&place).cloned(),
                None => {
                    let compiled = preview::compile(OnError::Null, &as_written(&flow, &due.column.name)).await;
                    compiled.ok().and_then(|compiled| compiled.type_at(&place).cloned())
                }
            };
            let data_type = given.unwrap_or_else(|| due.column.data_type.clone());
            for own in followed.write().iter_mut().filter(|it| **it == due) {
                (own.column.data_type, own.is_due) = (data_type.clone(), false);
            }
            if let Some(target) = flow.target.as_ref().filter(|_| data_type != due.column.data_type) {
                let edit = DatastoreEdit::Column(due.column.name, ColumnEdit::Retype(data_type.to_string()));
                // One undo takes back the typing and the type.
                app.store.apply_typing(Edit::Datastore(target.reference.clone(), edit), Some(place));
            }
            Ok(())
        };
        Some(retype.boxed_local())
    });
}
