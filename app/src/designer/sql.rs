//! The SQL tab: the flow as one `SELECT`, and folded below it the statements of its load.

use futures::FutureExt;
use leptos::prelude::*;
use starwright_core::api::{self, AskInterface, Statement};
use starwright_core::design::select::select;

use super::Designer;
use crate::server;
use crate::state::{Derived, latest};
use crate::ui::{code, failure, hint};

pub fn view(designer: Designer) -> AnyView {
    let own = Derived::new(move || select(&designer.analysis.flow.read()));
    let script = latest(move || {
        let (store, flow) = (designer.app.store, designer.analysis.flow.get());
        store.is_offline.track();
        if store.is_link() {
            return Some(super::shared::script(flow).boxed_local());
        }
        flow.target.as_ref()?;
        let ask = store.drafted(AskInterface { interface: flow.body.name.clone() });
        Some(async move { Ok(api::script(&server::post::<Vec<Statement>>("sql", ask).await?)) }.boxed_local())
    });
    let is_open = RwSignal::new(false);
    let toggled =
        move |event: web_sys::Event| is_open.set(event_target::<web_sys::Element>(&event).has_attribute("open"));
    let statements = move || {
        match script.answer.get() {
        None => script.is_busy.get().then(|| hint("Planning the load…")).into_any(),
        Some(Err(error)) => failure(error),
        Some(Ok(script)) => view! {
            <details open=is_open.get_untracked() on:toggle=toggled>
                <summary><b>"The load's statements"</b>" "<span class="soft">"which compute this, check its rows and write them"</span></summary>
                {code(script)}
            </details>
        }
        .into_any(),
    }
    };
    let flow = move || own.get().map_or_else(|| hint("There is no SQL until a column is mapped."), code);
    view! {
        <div class="page sql" tabindex="0" role="group" aria-label="SQL">
            <div data-select>{flow}</div>
            <div aria-busy=move || script.is_busy.get().to_string()>{statements}</div>
        </div>
    }
    .into_any()
}
