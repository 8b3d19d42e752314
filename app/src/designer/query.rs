//! A dataset that is written in SQL: its editor, in place of the canvas, and its columns in the inspector.

use leptos::prelude::*;
use starwright_core::design::edit::{DatasetEdit, DatastoreEdit, Edit, InterfaceEdit, Site};
use starwright_core::design::query::{self, Fate};
use starwright_core::diagnostic::Place;
use starwright_core::flow::query_place;
use starwright_core::project::Column;
use starwright_core::types::DataType;

use super::Designer;
use crate::state::Derived;
use crate::ui::{choice, each, edit_button, expression, heading, labelled, when};

impl Designer {
    pub(super) fn has_query(self) -> bool {
        self.dataset(|it| it.sql.is_some())
    }

    /// Whether the Mapping tab has the editor, and not the canvas.
    pub(super) fn shows_query(self) -> bool {
        self.has_query() && self.selection.read().is_none() && !self.wants_canvas.get()
    }

    fn query_place(self) -> Place {
        let site = self.site.get();
        query_place(&site.interface, site.dataset)
    }

    pub(super) fn open_query(self) {
        self.select(None);
        self.wants_canvas.set(false);
        self.app.focus.set(Some(untrack(|| self.query_place())));
    }

    pub(super) fn write_sql(self) {
        self.edit(DatasetEdit::SetQuery(Some(String::new())));
        self.open_query();
    }

    /// The canvas stays once something on it has been selected, until another dataset is opened.
    pub(super) fn follow_query(self) {
        Effect::new(move |before: Option<Site>| {
            let (site, is_selected) = (self.site.get(), self.selection.read().is_some());
            if is_selected || before.as_ref() != Some(&site) {
                self.wants_canvas.set(is_selected);
            }
            site
        });
    }
}

/// The switch between the two, in the bar.
pub fn switch(designer: Designer) -> AnyView {
    let is_pressed = move |own: bool| move || (designer.shows_query() == own).to_string();
    view! {
        <span class="sides" role="group" aria-label="View">
            <button type="button" aria-pressed=is_pressed(true) on:click=move |_| designer.open_query()>"Query"</button>
            <button type="button" aria-pressed=is_pressed(false) on:click=move |_| designer.wants_canvas.set(true)>"Canvas"</button>
        </span>
    }
    .into_any()
}

pub fn editor(designer: Designer) -> AnyView {
    let (site, place) = untrack(|| (designer.site.get(), designer.query_place()));
    let text = move || designer.dataset(|it| it.sql.as_ref().map(|query| query.text().to_owned())).unwrap_or_default();
    let edit = move |text| Some(site.edit(DatasetEdit::SetQuery(Some(text))));
    view! { <div class="step-query" data-query>{expression(designer.app, "Query", place, designer.analysis.problems, text, edit)}</div> }
        .into_any()
}

fn row(designer: Designer, name: String, fate: Fate) -> AnyView {
    let place = untrack(|| designer.query_place()).at(&name);
    // The last type stays while the next is computed, so that typing doesn't flicker.
    let last = StoredValue::new(None);
    let data_type = Derived::new(move || {
        if let Some(typed) = designer.analysis.typed() {
            last.set_value(typed.compiled.type_at(&place).cloned());
        }
        last.get_value()
    });
    let own = name.clone();
    let add = move || {
        let Some(target) = untrack(|| designer.interface(|it| it.target.clone())) else { return };
        let column = Column::new(data_type.get_untracked().unwrap_or_else(DataType::text));
        designer.app.store.apply(Edit::Datastore(target, DatastoreEdit::AddColumn(own.clone(), column)));
    };
    let note = match fate {
        Fate::Passed => None,
        Fate::Used => Some(view! { <span class="soft">"used, not stored"</span> }.into_any()),
        Fate::Unfilled => Some(view! { <span class="soft">"not given"</span> }.into_any()),
        Fate::Spare => {
            Some(edit_button("Add to target", add).attr("disabled", move || data_type.read().is_none()).into_any())
        }
    };
    let shown = move || data_type.get().map(|it| it.to_string().to_lowercase());
    view! {
        <li aria-label=name.clone() class:unfilled=fate == Fate::Unfilled class:spare=fate == Fate::Spare>
            <b>{name.clone()}</b><code title=shown>{shown}</code>{note}
        </li>
    }
    .into_any()
}

/// In the inspector, while nothing is selected.
pub fn columns(designer: Designer) -> AnyView {
    let all = move || {
        let (site, flow) = (designer.site.get(), designer.analysis.flow.get());
        designer.app.store.with(|project| query::columns(project, &site.interface, site.dataset, &flow))
    };
    let tables = designer.app.store.peek(|project| {
        let tables = project.datastores.keys().filter(|it| project.table(it).is_some());
        let none = (None, "None: a reusable step".to_owned());
        [none].into_iter().chain(tables.map(|it| (Some(it.clone()), it.to_string()))).collect()
    });
    let set = move |table| designer.edit_interface(InterfaceEdit::SetTarget(table));
    let is_empty = move || designer.dataset(|it| it.sql.as_ref().is_some_and(|query| query.text().trim().is_empty()));
    let draw = move || edit_button("Draw it instead", move || designer.edit(DatasetEdit::SetQuery(None)));
    view! {
        {labelled("Target", choice("Target", tables, move || designer.interface(|it| it.target.clone()), set))}
        {heading("Columns")}
        <ul class="query-columns" aria-label="Columns of the query">{each(all, move |(name, fate)| row(designer, name, fate))}</ul>
        {when(is_empty, draw)}
    }
    .into_any()
}
