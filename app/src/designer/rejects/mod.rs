//! The Rejects tab: the rows that loads turned away, by cause, to correct, dismiss, trace or download.

mod group;
mod row;
mod sources;

use futures::FutureExt;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskDecision, AskRejects, Decision, RejectStatus, Rejects, Selection};
use starwright_core::words::counted;

use super::Designer;
use crate::server;
use crate::state::{App, Derived, latest};
use crate::ui::{Wanted, downloads, each, failure, hint, keyed, when};
use group::Cause;

/// How many groups show their rows at first.
const UNFOLDED: usize = 6;

/// What the tab shows.
#[derive(Clone, Copy)]
struct View {
    app: App,
    interface: StoredValue<String>,
    changed: Trigger,
}

impl View {
    fn all(self) -> AskRejects {
        AskRejects { interface: self.interface.get_value(), ..AskRejects::default() }
    }

    /// Each decision may be for one line of a source. `refused` is told why, if the server doesn't take one.
    fn decide(
        self,
        selection: Selection,
        decisions: Vec<(Option<String>, Decision)>,
        refused: impl FnOnce(String) + 'static,
    ) {
        let interface = self.interface.get_value();
        spawn_local(async move {
            for (line, decision) in decisions {
                let ask = AskDecision { interface: interface.clone(), selection: selection.clone(), decision, line };
                if let Err(error) = server::post::<u64>("rejects/decide", ask).await {
                    return refused(error.into());
                }
            }
            self.changed.notify();
        });
    }

    fn decide_plainly(self, selection: Selection, decision: Decision) {
        self.decide(selection, vec![(None, decision)], move |why| self.app.notices.refuse(why));
    }

    fn download(self) -> AnyView {
        let what = move || {
            let ask = self.all();
            Some((format!("{} rejects", ask.interface), Wanted::Rejects(ask)))
        };
        downloads(self.app, what, Vec::new())
    }
}

/// The number beside the tab's name.
pub fn badge(designer: Designer) -> AnyView {
    let open = move || {
        let last = designer.app.runs.last.read();
        last.get(&designer.site.read().interface).map(|(_, step)| step.counts.rejected).filter(|count| *count > 0)
    };
    (move || open().map(|count| view! { " "<mark>{count}</mark> })).into_any()
}

pub fn view(designer: Designer) -> AnyView {
    let loader = move || designer.interface(|it| it.target.is_some()).then(|| designer.site.get().interface);
    let body = keyed(loader, move |loader| match loader {
        Some(interface) => of_interface(designer.app, interface),
        None => hint("Without a target nothing is loaded, so nothing is rejected."),
    });
    view! { <div class="page rejects">{body}</div> }.into_any()
}

fn of_interface(app: App, interface: String) -> AnyView {
    let is_saved =
        app.store.workspace.with_untracked(|workspace| workspace.saved().interfaces.contains_key(&interface));
    let interface = StoredValue::new(interface);
    let tab = View { app, interface, changed: Trigger::new() };
    let found = latest(move || {
        tab.changed.track();
        app.store.data.track();
        let ask = AskRejects { limit: Some(0), ..tab.all() };
        let has_run = app.runs.last.with_untracked(|last| last.contains_key(&ask.interface));
        Some(async move { Ok(if is_saved || has_run { server::post("rejects", ask).await? } else { Rejects::default() }) }.boxed_local())
    });
    let groups = Derived::new(move || found.answer.get().and_then(Result::ok).map(|it| it.groups).unwrap_or_default());
    let count = move |status| groups.read().iter().filter(|it| it.status == status).map(|it| it.count).sum::<u64>();
    // A decision changes what is open, which the tab's name and the tree show.
    Effect::new(move || {
        if let Some(Ok(_)) = found.fresh() {
            let open = count(RejectStatus::Open);
            app.runs.last.update(|last| {
                last.get_mut(&interface.get_value()).into_iter().for_each(|(_, step)| step.counts.rejected = open)
            });
        }
    });
    let note = move || match found.answer.get() {
        None => Some(hint("Reading…")),
        Some(Err(error)) => Some(failure(error)),
        Some(Ok(rejects)) => rejects.groups.is_empty().then(|| {
            hint("No rejects. A row that doesn't fit the target's types or constraints is kept here, with the reason.")
        }),
    };
    let summary = move || {
        let is_waiting = move || count(RejectStatus::Corrected) > 0;
        view! {
            <div class="chips" role="group" aria-label="Reasons">
                <b>{move || counted(count(RejectStatus::Open), "open reject")}</b>
                {when(is_waiting, || hint("The next load takes the corrected rows."))}
                <span class="gap"></span>
                {tab.download()}
            </div>
        }
        .into_any()
    };
    let one = move |cause: Cause| {
        let position = groups.read().iter().position(|group| Cause::of(group) == cause);
        let own = cause.clone();
        let size = Derived::new(move || groups.read().iter().find(|it| Cause::of(it) == own).map_or(0, |it| it.count));
        group::view(tab, cause, move || size.get(), position.is_some_and(|position| position < UNFOLDED))
    };
    view! { {note}{when(move || !groups.read().is_empty(), summary)}{each(move || groups.read().iter().map(Cause::of).collect(), one)} }.into_any()
}
