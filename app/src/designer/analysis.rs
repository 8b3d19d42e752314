//! What is known of the open interface: its flow at once, then its types, samples and counts as DuckDB gives them.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::DateTime;
use leptos::prelude::*;
use starwright_core::check;
use starwright_core::design::edit::Site;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::flow::{Flow, Node, Values};
use starwright_core::inspect::browser;
use starwright_core::inspect::row_counts::RowCounts;

use super::outcomes::{self, Outcomes};
use crate::preview::{self, Sampled, Typed, Work};
use crate::state::{App, Derived, Latest, latest};
use crate::ui::warm_editor;

#[derive(Clone, Copy)]
pub struct Analysis {
    pub flow: Derived<Arc<Flow>>,
    /// Whether the browser's DuckDB can't compute this flow.
    pub needs_server: Derived<bool>,
    pub problems: Derived<Vec<Diagnostic>>,
    /// Of each join and filter of the open dataset.
    pub tallies: Latest<HashMap<Node, RowCounts>>,
    /// Of each lookup of the open dataset, by its alias.
    pub outcomes: Latest<HashMap<String, Outcomes>>,
    pub work: Work,
}

impl Analysis {
    pub fn start(app: App, site: Derived<Site>) -> Self {
        let now = DateTime::from_timestamp_millis(js_sys::Date::now() as i64).unwrap_or_default();

        let flow = Derived::new(move || {
            let name = site.get().interface;
            let values = Values { instant: now.fixed_offset(), ..app.store.values() };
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
        let tallies = latest(move || {
            let dataset = site.read().dataset;
            work.afterwards(move |sampled| count(sampled, dataset))
        });
        let outcomes = latest(move || {
            let dataset = site.read().dataset;
            flow.read().body.branches.get(dataset)?.lookups.first()?;
            work.afterwards(move |sampled| outcomes::count(sampled, dataset))
        });
        // Another interface's counts must not stay on this one's pills, even for a moment.
        Effect::new(move || {
            site.track();
            tallies.answer.set(None);
            outcomes.answer.set(None);
        });
        Self { flow, needs_server, problems, tallies, outcomes, work }
    }

    /// The types of the flow as it is now, once they are known.
    pub fn typed(self) -> Option<Arc<Typed>> {
        self.work.typed()
    }
}

async fn count(sampled: Sampled, dataset: usize) -> Result<HashMap<Node, RowCounts>, String> {
    let mut tallies = HashMap::new();
    let Some(branch) = sampled.typed.flow.body.branches.get(dataset) else { return Ok(tallies) };
    let joins = branch.joins.iter().map(|join| Node::Join { dataset, index: join.index });
    for node in joins.chain(branch.filters.iter().map(|filter| Node::Filter { dataset, index: filter.index })) {
        tallies.extend(sampled.tally(&node).await.map(|tally| (node, tally)));
    }
    Ok(tallies)
}
