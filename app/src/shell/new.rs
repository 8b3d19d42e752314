//! Asks for the name of a new object, in place.

use leptos::html::Input;
use leptos::prelude::*;
use starwright_core::design::edit::{Edit, Site};
use starwright_core::project::{Database, Datastore, DatastoreRef, Location, Model, S3Url, System};

use crate::state::{App, Page};
use crate::ui::choice;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum New {
    Model,
    /// In this model.
    Datastore(String),
    Interface,
    Step,
    Plan,
    Strategy,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Files,
    S3,
    Schema,
    Database(System),
}

impl New {
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Datastore(_) => "datastore",
            Self::Interface => "interface",
            Self::Step => "reusable step",
            Self::Plan => "plan",
            Self::Strategy => "strategy",
        }
    }

    fn named(&self, name: String, kind: Kind) -> (Edit, Page) {
        match self {
            Self::Model => {
                let location = match kind {
                    Kind::Files => Location::Files(format!("data/{name}")),
                    Kind::S3 => Location::Files(S3Url::PLACEHOLDER.to_owned()),
                    Kind::Schema => Location::Schema(name.clone()),
                    Kind::Database(system) => Location::Database(Database::usual(system, &name)),
                };
                (Edit::AddModel(name.clone(), Model::new(location)), Page::Model(name))
            }
            Self::Datastore(model) => {
                let reference = DatastoreRef::new(model, name);
                (Edit::AddDatastore(reference.clone(), Datastore::default()), Page::Datastore(reference))
            }
            Self::Interface => (Edit::AddInterface(name.clone()), Page::Interface(name)),
            Self::Plan => (Edit::AddPlan(name.clone()), Page::Plan(name)),
            Self::Strategy => (Edit::AddStrategy(name.clone()), Page::Strategy(name)),
            Self::Step => {
                let site = Site { interface: name.clone(), dataset: 0 };
                (Edit::Many(vec![Edit::AddInterface(name.clone()), site.make_step()]), Page::Interface(name))
            }
        }
    }
}

/// `open` is set to `None` when the form is done with.
pub fn new_form(app: App, new: New, open: RwSignal<Option<New>>) -> AnyView {
    let (field, chosen) = (NodeRef::<Input>::new(), RwSignal::new(Kind::Files));
    Effect::new(move || drop(field.get().map(|field| field.focus())));
    let mut kinds = vec![
        (Kind::Files, "A folder of files".to_owned()),
        (Kind::S3, "Files in S3".to_owned()),
        (Kind::Schema, "A warehouse schema".to_owned()),
    ];
    kinds.extend(System::ALL.iter().map(|system| (Kind::Database(*system), system.title().to_owned())));
    let kind =
        (new == New::Model).then(|| choice("Kind of model", kinds, move || chosen.get(), move |kind| chosen.set(kind)));
    let label = format!("Name of the new {}", new.noun());
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        let name = field.get_untracked().map(|field| field.value().trim().to_owned()).unwrap_or_default();
        let (edit, page) = new.named(name, chosen.get_untracked());
        if app.store.apply(edit) {
            open.set(None);
            app.nav.open(page);
        }
    };
    view! {
        <form class="new" on:submit=submit on:keydown=move |event| if event.key() == "Escape" { open.set(None) }>
            <input type="text" node_ref=field aria-label=label placeholder="Name" spellcheck="false" />
            {kind}
            <button class="primary">"Create"</button>
        </form>
    }
    .into_any()
}
