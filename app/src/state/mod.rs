//! What lasts as long as the page. These signals belong to the root, so a task or a late event can always use them.

mod derived;
mod latest;
mod notices;
mod route;
mod runs;
mod store;

use leptos::prelude::*;
use starwright_core::diagnostic::Place;

pub use derived::Derived;
pub use latest::{Latest, latest};
pub use notices::{Notice, Notices};
pub use route::{Nav, Page, Route, Tab};
pub use runs::{Attempt, Runs};
pub use store::Store;

#[derive(Clone, Copy)]
pub struct App {
    pub store: Store,
    pub nav: Nav,
    pub notices: Notices,
    pub runs: Runs,
    /// The expression whose editor is to take the focus as soon as it is on the page.
    pub focus: RwSignal<Option<Place>>,
}

impl App {
    pub fn start() -> Self {
        let notices = Notices::default();
        let store = Store::start(notices);
        Self { store, nav: Nav::start(), notices, runs: Runs::start(store), focus: RwSignal::new(None) }
    }
}
