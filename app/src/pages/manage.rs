//! Renaming and deleting what has a page of its own, and a datastore's columns.

use leptos::html::Input;
use leptos::prelude::*;
use starwright_core::design::edit::{Edit, Refactoring, Refusal, edited};
use starwright_core::design::refactor::breakage;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::project::{DatastoreRef, Object};
use starwright_core::words::counted;

use super::href_of_file;
use crate::state::{App, Dialog, Page};
use crate::ui::{self, button, dialog, failure, hint};

fn noun_and_name(object: &Object) -> (&'static str, String) {
    match object.clone() {
        Object::Model(name) => ("model", name),
        Object::Datastore(reference) => ("datastore", reference.name),
        Object::Interface(name) => ("interface", name),
        Object::Plan(name) => ("plan", name),
        Object::Strategy(name) => ("strategy", name),
        Object::Test(name) => ("test", name),
        other => ("file", other.file()),
    }
}

pub fn buttons(app: App, object: Object) -> AnyView {
    let noun = noun_and_name(&object).0;
    let opener = |verb: &str, class, dialog: Dialog| {
        let open = move |_| app.dialog.set(Some(dialog.clone()));
        view! { <button type="button" data-edits class=class on:click=open>{format!("{verb} {noun}")}</button> }
            .into_any()
    };
    let delete = opener("Delete", "danger", Dialog::Delete(Refactoring::Delete(object.clone())));
    view! { {opener("Rename", "", Dialog::Rename(object))}{delete} }.into_any()
}

/// Keeps the address on its object when that is renamed, and when the rename is undone.
pub fn follow_renames(app: App) {
    Effect::new(move |_| {
        let open = app.nav.page.get().object()?;
        let renames = app.renames.get();
        let ways = renames.iter().rev().flat_map(|(old, new)| [(old, new), (new, old)]);
        let mut others = ways.filter_map(|(from, to)| match (&open, from, to) {
            (Object::Datastore(it), Object::Model(from), Object::Model(to)) if it.model == *from => {
                Some(Object::Datastore(DatastoreRef::new(to, &it.name)))
            }
            _ => (open == *from).then(|| to.clone()),
        });
        let moved = app.store.with(|project| others.find(|it| !project.contains(&open) && project.contains(it)))?;
        Page::of(&moved).map(|page| app.nav.moved_to(page))
    });
}

pub fn rename_dialog(app: App, object: Object) -> AnyView {
    let ((noun, name), field, refusal) = (noun_and_name(&object), NodeRef::<Input>::new(), RwSignal::new(None));
    request_animation_frame(move || field.try_get_untracked().flatten().iter().for_each(|field| field.select()));
    let note = match object {
        Object::Interface(_) => "Whatever reads it is rewritten. Earlier runs stay under the old name.",
        Object::Plan(_) => "Earlier runs stay under the old name, and so does a pause of its schedule.",
        Object::Strategy(_) => "The interfaces that use it are rewritten.",
        Object::Test(_) => "Its file is renamed too.",
        _ => "Whatever uses the name is rewritten. Its data stays where it is.",
    };
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        let name = field.get_untracked().map(|field| field.value().trim().to_owned()).unwrap_or_default();
        let renamed = match &object {
            Object::Model(_) => Object::Model(name.clone()),
            Object::Datastore(old) => Object::Datastore(DatastoreRef::new(&old.model, &name)),
            Object::Plan(_) => Object::Plan(name.clone()),
            Object::Strategy(_) => Object::Strategy(name.clone()),
            Object::Test(_) => Object::Test(name.clone()),
            _ => Object::Interface(name.clone()),
        };
        // A notice would be behind the dialog.
        let outcome =
            app.store.workspace.write().apply(Edit::Refactor(Refactoring::Rename(object.clone(), name)), None);
        match outcome {
            Err(why) => refusal.set(Some(why)),
            Ok(()) => {
                app.renames.write().push((object.clone(), renamed));
                app.dialog.set(None);
            }
        }
    };
    let body = view! {
        <form on:submit=submit>
            <label class="field">
                <span>"New name"</span>
                <input type="text" node_ref=field value=name.clone() spellcheck="false" autocomplete="off" />
            </label>
            {hint(note)}
            {move || refusal.get().map(failure)}
            <div class="buttons">{button("Cancel", move || app.dialog.set(None))}<button class="primary">"Rename"</button></div>
        </form>
    }
    .into_any();
    dialog(app, move || format!("Rename the {noun} {name}"), body)
}

/// The errors that a delete would cause, and what else it would do.
fn consequences(app: App, deletion: &Refactoring) -> Result<(Vec<Diagnostic>, Vec<String>), Refusal> {
    app.store.peek(|project| {
        let after = edited(project, Edit::Refactor(deletion.clone()))?;
        Ok((breakage(project, &after), deletion.side_effects(project)))
    })
}

/// A column that nothing depends on goes without a question.
pub fn delete_column(app: App, reference: DatastoreRef, name: String) {
    let deletion = Refactoring::DeleteColumn(reference, name);
    match consequences(app, &deletion) {
        Ok((broken, effects)) if broken.is_empty() && effects.is_empty() => {
            app.store.apply(Edit::Refactor(deletion));
        }
        _ => app.dialog.set(Some(Dialog::Delete(deletion))),
    }
}

pub fn delete_dialog(app: App, deletion: Refactoring) -> AnyView {
    let (noun, name) = match &deletion {
        Refactoring::Delete(object) => noun_and_name(object),
        Refactoring::DeleteColumn(reference, name) => ("column", format!("{reference}.{name}")),
        _ => return ().into_any(),
    };
    let found = consequences(app, &deletion);
    let delete = move || {
        app.dialog.set(None);
        let is_open =
            matches!(&deletion, Refactoring::Delete(it) if Page::of(it) == Some(app.nav.page.get_untracked()));
        if app.store.apply(Edit::Refactor(deletion.clone())) && is_open {
            app.nav.open(Page::Home);
        }
    };
    let confirm = found.as_ref().ok().map(|(broken, _)| {
        button(if broken.is_empty() { "Delete" } else { "Delete anyway" }, delete).attr("class", "destructive")
    });
    let report = found.map_or_else(failure, |(broken, effects)| {
        let verdict = match broken.len() {
            0 => view! { <p class="ok">"✓ Nothing else would break."</p> }.into_any(),
            count => {
                view! { <p><b>{format!("This would cause {}:", counted(count as u64, "error"))}</b></p> }.into_any()
            }
        };
        let effects = (!broken.is_empty() || !effects.is_empty())
            .then(|| ui::breakage(effects, &broken, |it| href_of_file(&it.place.file)));
        view! { {verdict}{effects}{hint("No data file or stored table is deleted, and Undo brings this back.")} }
            .into_any()
    });
    let body = view! { {report}<div class="buttons">{button("Cancel", move || app.dialog.set(None))}{confirm}</div> };
    dialog(app, move || format!("Delete the {noun} {name}?"), body.into_any())
}
