//! What is stored, against what is declared: the changes that the next load makes to a table, and Verify.

use leptos::prelude::*;
use starwright_core::api::{AskDatastore, IndexState, TableState, Verified};

use super::Form;
use crate::server;
use crate::state::{Derived, Latest, latest};
use crate::ui::{button, failure, heading, hint, verified};

impl Form {
    /// Changes whenever the datastore or its data does.
    fn watched(self) -> Derived<Option<(AskDatastore, starwright_core::project::Datastore)>> {
        Derived::new(move || Some((AskDatastore { datastore: (self.reference)(self.app)? }, self.with(Clone::clone))))
    }

    pub fn table_state(self) -> Latest<TableState> {
        let (watched, store) = (self.watched(), self.app.store);
        latest(move || {
            store.data.track();
            let (ask, _) =
                watched.get().filter(|(ask, _)| store.peek(|project| project.table(&ask.datastore).is_some()))?;
            let ask = store.drafted(ask);
            server::asking("table", ask)
        })
    }
}

/// Shows nothing while the table is as declared, or while the datastore has errors, which have their own place.
pub fn changes(table: Latest<TableState>) -> AnyView {
    let shown = move || {
        let TableState { changes, losses, indexes, .. } = table.answer.get()?.ok()?;
        let indexes = indexes.into_iter().filter_map(|(constraint, state)| match state {
            IndexState::Built => None,
            IndexState::Pending => Some(format!("Build the index for {constraint}")),
            IndexState::Obsolete => Some(format!("Drop the index for {constraint}")),
        });
        let changes: Vec<String> = changes.into_iter().chain(indexes).collect();
        let lost = |(_, loss): (String, String)| {
            failure(format!(
                "The load will stop, because {loss}. Undo the change, or choose to discard them when it asks."
            ))
        };
        (!changes.is_empty()).then(|| {
            view! {
                {heading("The next load will")}
                <ul class="changes">{changes.into_iter().map(|change| view! { <li>{change}</li> }).collect_view()}</ul>
                {losses.into_iter().map(lost).collect_view()}
            }
        })
    };
    shown.into_any()
}

pub fn verify(form: Form) -> AnyView {
    let (watched, asked, store) = (form.watched(), RwSignal::new(None), form.app.store);
    // An answer is shown only for as long as the datastore is the one that was verified, and follows its data.
    let found = latest(move || {
        let (ask, _) = asked.get().filter(|asked| watched.read().as_ref() == Some(asked))?;
        store.data.track();
        let ask = store.drafted(ask);
        server::asking::<Verified>("verify", ask)
    });
    Effect::new(move || {
        form.app.runs.is_running.track();
        asked.set(None);
    });
    let shown = move || match found.fresh() {
        None => found.is_busy.get().then(|| hint("Verifying…")),
        Some(Err(error)) => Some(failure(error)),
        Some(Ok(found)) => Some(verified(found)),
    };
    view! {
        <div class="buttons">{button("Verify stored rows", move || asked.set(watched.get_untracked()))}{super::erase::opener(form)}</div>
        <div role="status">{shown}</div>
    }
    .into_any()
}
