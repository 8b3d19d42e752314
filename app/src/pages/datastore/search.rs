//! What the timeline and the tree share: a search, and questions that follow the datastore.

use std::sync::Arc;

use futures::FutureExt;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use starwright_core::project::{Datastore, DatastoreRef};

use crate::server;
use crate::state::{App, Derived, Latest, latest};

/// Each question reads the whole table, so one that the next keystroke replaces is never sent.
const PAUSE_MS: u32 = 120;

pub type Shape = Derived<Option<Arc<Datastore>>>;

pub fn shape(app: App, reference: DatastoreRef) -> Shape {
    Derived::new(move || app.store.with(|project| project.datastores.get(&reference).cloned()))
}

/// Asks again when the question, the datastore or its data changes. The answer comes with its question.
pub fn asked<A: Serialize + crate::ui::Shared, T: DeserializeOwned + Send + Sync + 'static>(
    app: App,
    shape: Shape,
    route: &'static str,
    ask: impl Fn() -> Option<A> + 'static,
) -> Latest<(A, T)> {
    latest(move || {
        app.store.data.track();
        shape.track();
        let ask = app.store.drafted(ask()?);
        let work = async move {
            TimeoutFuture::new(PAUSE_MS).await;
            let answer = server::post(route, &ask).await?;
            Ok((ask.ask, answer))
        };
        Some(work.boxed_local())
    })
}

pub fn field(search: RwSignal<String>) -> AnyView {
    let typed = move |event| search.set(event_target_value(&event).trim().to_owned());
    view! { <input type="search" aria-label="Find a member" placeholder="Find a member" spellcheck="false" on:input=typed /> }
        .into_any()
}

pub fn reveal(id: &str) {
    document().get_element_by_id(id).iter().for_each(crate::ui::reveal);
}
