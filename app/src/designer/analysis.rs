//! What is known of the open interface: its flow at once, then its types and samples as DuckDB gives them.

use std::sync::Arc;

use chrono::DateTime;
use futures::FutureExt;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use starwright_core::api::AskInterface;
use starwright_core::check;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::edit::Site;
use starwright_core::flow::{Flow, Values};

use crate::preview::{self, Loaded, Typed};
use crate::server;
use crate::state::{App, Derived, Latest, latest};

/// Typing a join's condition would otherwise draw new samples at each key.
const SAMPLE_PAUSE_MS: u32 = 120;

#[derive(Clone, Copy)]
pub struct Analysis {
    pub flow: Derived<Arc<Flow>>,
    /// Whether the browser's DuckDB can't compute this flow.
    pub needs_server: Derived<bool>,
    pub compiled: Latest<Arc<Typed>>,
    pub samples: Latest<Loaded>,
    pub problems: Derived<Vec<Diagnostic>>,
}

impl Analysis {
    pub fn start(app: App, site: Derived<Site>) -> Self {
        let now = DateTime::from_timestamp_millis(js_sys::Date::now() as i64).unwrap_or_default();
        let values = Values { instant: now.fixed_offset(), ..Values::default() };
        let flow = Derived::new(move || {
            let name = site.get().interface;
            Arc::new(app.store.with(|project| Flow::analyse(project, &name, &values)).with_all_columns())
        });
        let needs_server = Derived::new(move || preview::needs_server(&flow.read()));
        let is_computable = move || !needs_server.get() && !flow.read().reads.is_empty();
        let compiled = latest(move || is_computable().then(|| preview::compile(flow.get()).boxed_local()));

        // Samples keep join partners, so they depend on the joins as well as on the datastores.
        let sampled = Derived::new(move || {
            let flow = flow.get();
            let branches = flow.steps.iter().chain([&flow.body]).flat_map(|body| &body.branches);
            let joins: Vec<_> = branches.flat_map(|b| &b.joins).filter_map(|join| join.condition.clone()).collect();
            is_computable().then(|| (flow.body.name.clone(), flow.reads.clone(), joins))
        });
        let samples = latest(move || {
            app.store.data.track();
            let (interface, ..) = sampled.get()?;
            let load = async move {
                TimeoutFuture::new(SAMPLE_PAUSE_MS).await;
                preview::load(server::post("samples", app.store.drafted(AskInterface { interface })).await?).await
            };
            Some(load.boxed_local())
        });

        let problems = Derived::new(move || {
            let flow = flow.get();
            let mut found = flow.diagnostics.clone();
            found.extend(typed(compiled, &flow).iter().flat_map(|typed| typed.compiled.diagnostics.clone()));
            app.store.with(|project| found.extend(flow.uses.iter().flat_map(|object| check::object(project, object))));
            found
        });
        Self { flow, needs_server, compiled, samples, problems }
    }

    /// The types of the flow as it is now, once they are known.
    pub fn typed(self) -> Option<Arc<Typed>> {
        typed(self.compiled, &self.flow.get())
    }
}

fn typed(compiled: Latest<Arc<Typed>>, flow: &Arc<Flow>) -> Option<Arc<Typed>> {
    compiled.answer.get()?.ok().filter(|typed| typed.flow == *flow)
}
