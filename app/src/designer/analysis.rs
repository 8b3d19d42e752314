//! What is known of the open interface: its flow at once, then its types, samples and counts as DuckDB gives them.

use std::sync::Arc;

use chrono::DateTime;
use leptos::prelude::*;
use starwright_core::check;
use starwright_core::design::edit::Site;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::flow::{Flow, Values};
use starwright_core::inspect::browser;

use super::counts::Counts;
use crate::preview::{self, Typed, Work};
use crate::state::{App, Derived, variables};
use crate::ui::warm_editor;

#[derive(Clone, Copy)]
pub struct Analysis {
    pub flow: Derived<Arc<Flow>>,
    /// Whether the browser's DuckDB can't compute this flow.
    pub needs_server: Derived<bool>,
    pub problems: Derived<Vec<Diagnostic>>,
    pub counts: Counts,
    pub work: Work,
}

impl Analysis {
    pub fn start(app: App, site: Derived<Site>) -> Self {
        let now = DateTime::from_timestamp_millis(js_sys::Date::now() as i64).unwrap_or_default();

        let flow = Derived::new(move || {
            let name = site.get().interface;
            let values = Values { instant: now.fixed_offset(), ..variables::values(app.store) };
            Arc::new(app.store.with(|project| Flow::analyse(project, &name, &values)).with_all_columns())
        });
        let needs_server = Derived::new(move || browser::needs_server(&flow.read()));
        let work = Work::start(app, flow, needs_server);
        Effect::new(move |was_loaded: Option<bool>| {
            let is_loaded = app.store.loaded.get() == Some(Ok(()));
            if is_loaded && was_loaded != Some(true) {
                warm_editor();
                preview::warm();
            }
            is_loaded
        });

        let problems = Derived::new(move || {
            let flow = flow.get();
            let mut found = flow.diagnostics.clone();
            found.extend(work.typed().iter().flat_map(|typed| typed.compiled.diagnostics.clone()));
            app.store.with(|project| found.extend(flow.uses.iter().flat_map(|object| check::object(project, object))));
            found
        });
        let counts = Counts::start(app, site, flow, work, needs_server);
        Self { flow, needs_server, problems, counts, work }
    }

    /// The types of the flow as it is now, once they are known.
    pub fn typed(self) -> Option<Arc<Typed>> {
        self.work.typed()
    }
}
