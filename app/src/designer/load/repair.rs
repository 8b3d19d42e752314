//! Verify and Reload. Both start by comparing the target with a fresh read, so Reload can show what it would drop.

use leptos::prelude::*;
use starwright_core::api::{AskDatastore, Difference, Discrepancy, Verified};
use starwright_core::project::Strategy;
use starwright_core::words::counted;

use super::Designer;
use crate::server;
use crate::state::latest;
use crate::ui::{button, differences, edit_button, failure, hint, still_grid, verified};

#[derive(Clone, Copy, PartialEq)]
enum Asked {
    Verify,
    Reload,
}

pub fn view(designer: Designer) -> AnyView {
    let (store, asked) = (designer.app.store, RwSignal::new(None));
    let found = latest(move || {
        asked.get()?;
        let datastore = untrack(|| designer.interface(|it| it.target.clone()))?;
        let ask = untrack(|| store.drafted(AskDatastore { datastore }));
        server::asking::<Verified>("verify", ask)
    });
    // An answer holds only for the project and the data that it was given for.
    Effect::new(move || {
        store.data.track();
        store.with(|_| ());
        asked.set(None);
    });
    let shown = move || {
        Some(match (asked.get()?, found.fresh()) {
            (_, None) => hint("Reading the sources…"),
            (_, Some(Err(error))) => failure(error),
            (Asked::Verify, Some(Ok(found))) => verified(found),
            (Asked::Reload, Some(Ok(found))) => confirmation(designer, found.differences, move || asked.set(None)),
        })
    };
    let buttons = view! {
        <div class="buttons">
            {button("Verify", move || asked.set(Some(Asked::Verify)))}
            {edit_button("Reload…", move || asked.set(Some(Asked::Reload)))}
            <span class="soft">"Both read the sources from the start. Verify changes nothing."</span>
        </div>
        <div class="verdict" role="status">{shown}</div>
    };
    (!store.is_link()).then_some(buttons).into_any()
}

fn confirmation(
    designer: Designer,
    found: Option<Result<Vec<Difference>, String>>,
    close: impl Fn() + crate::ui::Shared + Copy,
) -> AnyView {
    let has_members = designer.interface(|it| it.load.strategy.is_some_and(Strategy::has_members));
    let is_dropped = |it: &Difference| it.kind == Discrepancy::Extra || (it.kind == Discrepancy::Kept && !has_members);
    let (body, action, drops) = match found.unwrap_or(Ok(Vec::new())) {
        Err(error) => {
            let words = hint("So what a reload would drop can't be shown.");
            (
                view! { {failure(error)}{words} }.into_any(),
                "Reload, and drop what its flow no longer gives".to_owned(),
                true,
            )
        }
        Ok(found) => {
            let (dropped, others): (Vec<_>, Vec<_>) = found.into_iter().partition(is_dropped);
            let total: u64 = dropped.iter().map(|it| it.rows.total).sum();
            let words = match total {
                0 if has_members => "A reload drops nothing. Every key and all history stay.".to_owned(),
                0 => "A reload drops nothing.".to_owned(),
                _ => format!("A reload drops {} that the flow no longer gives:", counted(total, "row")),
            };
            let rows = dropped.into_iter().map(|it| still_grid(it.rows)).collect_view();
            let mended = differences(others.into_iter().filter(|it| it.kind.is_fault()).collect());
            let action =
                if total > 0 { format!("Reload and drop {}", counted(total, "row")) } else { "Reload".to_owned() };
            (view! { <p><b>{words}</b></p>{rows}{mended} }.into_any(), action, total > 0)
        }
    };
    let reload = move |_| {
        close();
        designer.app.runs.reload(designer.site.get_untracked().interface, drops);
    };
    view! {
        {body}
        <div class="buttons">
            <button type="button" class=if drops { "danger" } else { "primary" } on:click=reload>{action}</button>
            {button("Cancel", close)}
        </div>
    }
    .into_any()
}
