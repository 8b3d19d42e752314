//! Keeps a flow's types and samples up to date, and decides what DuckDB works on first.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, pending, ready};
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use starwright_core::api::AskInterface;
use starwright_core::compile::{Compiled, OnError};
use starwright_core::flow::Flow;

use super::{Sampled, Samples, Typed, compile, samples};
use crate::server;
use crate::state::{App, Derived, Latest, latest};

/// What asks the server, or isn't the rows on screen, waits for a pause in the typing.
pub const PAUSE_MS: u32 = 150;

type TypeQuery<T> = Option<LocalBoxFuture<'static, Result<T, String>>>;

#[derive(Clone, Copy)]
pub struct Work {
    flow: Derived<Arc<Flow>>,
    compiled: Latest<Arc<Typed>>,
    samples: Latest<Arc<Samples>>,
    /// Whether the panel is waiting for its rows.
    pub is_listing: RwSignal<bool>,
    /// Nothing is computed until the next edit or selection.
    pub is_stopped: RwSignal<bool>,
}

impl Work {
    pub fn start(app: App, flow: Derived<Arc<Flow>>, needs_server: Derived<bool>) -> Self {
        let again = Trigger::new();
        let compiled = latest(move || {
            again.track();
            let flow = Some(flow.get()).filter(|flow| flow.has_sources())?;
            Some(with_types(app, flow, needs_server.get()).boxed_local())
        });
        // Types don't depend on rows, but a failure may have been the connection's.
        Effect::new(move || {
            app.store.data.track();
            if matches!(*compiled.answer.read_untracked(), Some(Err(_))) {
                again.notify();
            }
        });
        let samples = draw_samples(app, flow, needs_server);
        let work = Self { flow, compiled, samples, is_listing: RwSignal::new(false), is_stopped: RwSignal::new(false) };
        Effect::new(move || {
            flow.track();
            app.nav.route.track();
            work.is_stopped.maybe_update(std::mem::take);
        });
        work
    }

    pub fn typed(self) -> Option<Arc<Typed>> {
        let flow = self.flow.get();
        self.compiled.answer.get()?.ok().filter(|typed| typed.flow == flow)
    }

    /// Whether the last samples that were drawn leave out any rows.
    pub fn is_partial(self) -> bool {
        matches!(&*self.samples.answer.read(), Some(Ok(samples)) if !samples.are_whole())
    }

    /// A question for [`latest`] about the flow as it is now, which waits for its types and samples.
    pub fn ask<T: 'static, F>(self, ask: impl FnOnce(Sampled) -> F + 'static) -> TypeQuery<T>
    where
        F: Future<Output = Result<T, String>> + 'static,
    {
        let has_samples = self.samples.is_busy.get() || self.samples.answer.read().is_some();
        let has_values = self.flow.read().variables.iter().all(|variable| variable.value.is_some());
        let typed = self.typed().map(Ok).or_else(|| self.compiled.fresh()?.err().map(Err));
        let known = typed.zip(self.samples.fresh());
        let question = async move {
            let Some((typed, samples)) = known else { return pending().await };
            ask(Sampled { typed: typed?, samples: samples? }).await
        };
        (has_samples && has_values && !self.is_stopped.get()).then(|| question.boxed_local())
    }

    /// As [`Work::ask`], but it makes way for the rows and for the next keystroke.
    pub fn afterwards<T: 'static, F>(self, ask: impl FnOnce(Sampled) -> F + 'static) -> TypeQuery<T>
    where
        F: Future<Output = Result<T, String>> + 'static,
    {
        let (question, is_listing) = (self.ask(ask)?, self.is_listing.get());
        let later = async move {
            if is_listing {
                pending().await
            } else {
                TimeoutFuture::new(PAUSE_MS).await
            }
            question.await
        };
        Some(later.boxed_local())
    }
}

async fn with_types(app: App, flow: Arc<Flow>, needs_server: bool) -> Result<Arc<Typed>, String> {
    let compiled = if needs_server {
        TimeoutFuture::new(PAUSE_MS).await;
        let ask = app.store.drafted(AskInterface { interface: flow.body.name.clone() });
        Compiled::from_types(server::post("types", ask).await?)
    } else {
        compile(OnError::Null, &flow).await?
    };
    Ok(Arc::new(Typed { flow, compiled }))
}

fn draw_samples(app: App, flow: Derived<Arc<Flow>>, needs_server: Derived<bool>) -> Latest<Arc<Samples>> {
    let sources = Derived::new(move || {
        let flow = flow.get();
        (!needs_server.get() && flow.has_sources()).then(|| (flow.body.name.clone(), flow.reads.clone()))
    });
    // Samples keep partners, so they depend on the joins and lookups too, unless they hold every row.
    let joins = Derived::new(move || {
        let flow = flow.get();
        let matches = flow.lookups().flat_map(|lookup| lookup.matches.clone());
        let joins = flow.join_conditions().map(|(_, condition)| condition.clone());
        (joins.collect::<Vec<_>>(), matches.collect::<Vec<_>>())
    });
    let changes = StoredValue::new(0_u64);
    let version = Derived::new(move || {
        app.store.data.track();
        sources.track();
        changes.update_value(|changes| *changes += 1);
        changes.get_value()
    });
    let whole = StoredValue::new(None::<(u64, Arc<Samples>)>);
    latest(move || {
        let version = version.get();
        joins.track();
        sources.read().as_ref()?;
        if let Some((_, samples)) = whole.get_value().filter(|(drawn, _)| *drawn == version) {
            return Some(ready(Ok(samples)).boxed_local());
        }
        let draw = async move {
            TimeoutFuture::new(PAUSE_MS).await;
            let samples = Arc::new(samples::draw(app, &flow.get_untracked()).await?);
            whole.set_value((samples.are_whole() && !samples.are_kept).then(|| (version, samples.clone())));
            Ok(samples)
        };
        Some(draw.boxed_local())
    })
}
