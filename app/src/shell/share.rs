//! The Share dialog.

use futures::FutureExt;
use leptos::html::Input;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::Sample;
use starwright_core::design::share::SharedInterface;
use starwright_core::words::counted;

use crate::state::{App, Page, latest, link};
use crate::ui::{button, dialog, failure, hint};

#[derive(Clone)]
struct Link {
    address: String,
    /// What is to be said of its sample rows.
    rows: Option<String>,
}

async fn make(app: App, interface: String, has_samples: bool) -> Result<Link, String> {
    let mut samples = if has_samples { app.store.samples(interface.clone()).await? } else { Vec::new() };
    if let Some(Sample { datastore, rows: Err(error), .. }) = samples.iter().find(|sample| sample.rows.is_err()) {
        return Err(format!("{datastore} can't be read: {error}"));
    }
    let count = |samples: &[Sample]| samples.iter().flat_map(|it| &it.rows).map(|it| it.rows.len() as u64).sum::<u64>();
    let drawn = count(&samples);
    let fragment = app.store.peek(|project| SharedInterface::fitted(project, &interface, &mut samples))?;
    let rows = has_samples.then(|| {
        let cut = if count(&samples) < drawn { " They were cut to fit, so joins may find fewer partners." } else { "" };
        format!(
            "Anyone with the link can read these {}, with all of their columns.{cut}",
            counted(count(&samples), "row")
        )
    });
    Ok(Link { address: format!("{}{}#{fragment}", location().origin().unwrap_or_default(), link::PATH), rows })
}

pub fn view(app: App, interface: String) -> AnyView {
    let own = location().origin().unwrap_or_default() + &Page::Interface(interface.clone()).href();
    let (title, has_samples) = (format!("Share {interface}"), RwSignal::new(false));
    let link = latest(move || {
        app.store.workspace.track();
        Some(make(app, interface.clone(), has_samples.get()).boxed_local())
    });
    // While a new link is made, the old one must not be copied: it may hold rows that were just unticked.
    let address = move || link.fresh().and_then(Result::ok).map(|link| link.address).unwrap_or_default();
    let note = move || match link.fresh() {
        Some(Ok(link)) => link.rows.map(|rows| view! { <p class="warning">"▲ "{rows}</p> }.into_any()),
        Some(Err(error)) => Some(failure(error)),
        None => Some(hint("Making the link…")),
    };
    let body = view! {
        {copy_field("Address in this project", "Copy address", move || own.clone())}
        {hint("For someone who can reach this server. It shows what is on disk.")}
        {copy_field("Link that contains the interface", "Copy link", address)}
        {hint("It holds the interface as you see it and its datastores' columns, and no folder, connection or secret.")}
        <label class="check"><input type="checkbox" bind:checked=has_samples />"Include sample rows"</label>
        <div role="status">{note}</div>
        <div class="buttons">{button("Close", move || app.dialog.set(None))}</div>
    };
    dialog(app, move || title.clone(), body.into_any())
}

fn copy_field(label: &'static str, action: &'static str, text: impl Fn() -> String + crate::ui::Shared) -> AnyView {
    let (field, outcome) = (NodeRef::<Input>::new(), RwSignal::new(""));
    let (shown, watched, present) = (text.clone(), text.clone(), text.clone());
    Effect::new(move || {
        watched();
        outcome.set("");
    });
    let select = move || field.get_untracked().iter().for_each(|field| field.select());
    let copy = move |_| {
        select();
        // A page that came over plain HTTP from another machine has no clipboard.
        if !window().is_secure_context() {
            return outcome.set("Press Ctrl+C");
        }
        let written =
            wasm_bindgen_futures::JsFuture::from(window().navigator().clipboard().write_text(&untrack(&text)));
        spawn_local(async move {
            outcome.try_set(if written.await.is_ok() { "✓ Copied" } else { "The browser refused: press Ctrl+C" });
        });
    };
    view! {
        <div class="copy">
            <label class="field">
                <span>{label}</span>
                <input type="text" readonly node_ref=field prop:value=shown on:click=move |_| select() />
            </label>
            <button type="button" disabled=move || present().is_empty() on:click=copy>{action}</button>
            <small role="status">{move || outcome.get()}</small>
        </div>
    }
    .into_any()
}
