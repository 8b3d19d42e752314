//! What lasts as long as the page. These signals belong to the root, so a task or a late event can always use them.

pub mod access;
mod connection;
pub mod context;
mod derived;
mod drafts;
mod latest;
pub mod link;
mod notices;
mod route;
mod runs;
mod storage;
mod store;
pub mod typing;
pub mod variables;

use std::sync::Arc;

use leptos::prelude::*;
use starwright_core::api::{AskRun, ImportReport, Traced};
use starwright_core::design::edit::Refactoring;
use starwright_core::design::make::TableKind;
use starwright_core::design::share::{Added, SharedInterface};
use starwright_core::diagnostic::Place;
use starwright_core::project::{DatastoreRef, Object};
use wasm_bindgen::JsCast;
use web_sys::HtmlInputElement;

pub use derived::Derived;
pub use latest::{Latest, latest};
pub use notices::{Notice, Notices};
pub use route::{Nav, Page, Route, Tab};
pub use runs::{Attempt, Runs};
pub use storage::Kept;
pub use store::Store;

#[derive(Clone, Copy)]
pub struct App {
    pub store: Store,
    pub nav: Nav,
    pub notices: Notices,
    pub runs: Runs,
    /// The expression whose editor is to take the focus as soon as it is on the page.
    pub focus: RwSignal<Option<Place>>,
    pub dialog: RwSignal<Option<Dialog>>,
    /// The old and new name of each object that was renamed on this page.
    pub renames: RwSignal<Vec<(Object, Object)>>,
    /// That of the last import from ODI on this page.
    pub import_report: RwSignal<Option<Arc<ImportReport>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dialog {
    /// This interface.
    Share(String),
    Rename(Object),
    /// Shows what this would break, and asks whether to go on.
    Delete(Refactoring),
    /// Proposes one for this source.
    Make(DatastoreRef, TableKind),
    Trace(Traced),
    /// Into this interface: the query so far, and what is wrong with it.
    PasteSql(String, String, Option<String>),
    /// Shows what these exports would make, or asks for some.
    ImportOdi(Vec<crate::shell::odi::Dropped>),
    ImportReport,
    /// A member of this table.
    Erase(DatastoreRef),
    /// The warehouse, to another kind.
    Move,
    /// The edits beside what is on disk.
    Changes,
    /// Asks for the variables that this run lacks. It is shown under the interface, if there is one.
    Values(Option<String>, AskRun),
    /// A link's interface, with its sources that have no data here.
    Added(Added, Vec<DatastoreRef>),
}

impl App {
    pub fn start() -> Self {
        let (notices, dialog) = Default::default();
        Self::with(Store::start(notices, dialog), Nav::start(), notices, dialog)
    }

    /// For a link's interface. It asks no server, and can't be edited.
    pub fn of_link(shared: SharedInterface) -> Self {
        let (notices, dialog) = Default::default();
        let nav = Nav::within(Page::Interface(shared.interface().to_owned()));
        Self::with(Store::of_link(shared, notices, dialog), nav, notices, dialog)
    }

    fn with(store: Store, nav: Nav, notices: Notices, dialog: RwSignal<Option<Dialog>>) -> Self {
        let app = Self {
            store,
            nav,
            notices,
            runs: Runs::start(store, notices, dialog),
            focus: RwSignal::new(None),
            dialog,
            renames: RwSignal::default(),
            import_report: RwSignal::default(),
        };
        // For the links in a message, which any view may show.
        provide_context(app);
        app
    }
}

/// Makes the text field that is being typed in give up its text.
pub fn commit_field() {
    if let Some(field) = document().active_element().and_then(|field| field.dyn_into::<HtmlInputElement>().ok()) {
        // It fails only for an element that can't have the focus.
        let _ = field.blur();
    }
}
