//! The project being edited, kept in step with the server's files.

use std::sync::Arc;

use futures::lock::Mutex;
use gloo::events::EventListener;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{Draft, Drafted, Snapshot};
use starwright_core::diagnostic::{Diagnostic, Place, listed};
use starwright_core::edit::{Edit, Workspace};
use starwright_core::project::Project;

use super::{Derived, Notices};
use crate::server;

#[derive(Clone, Copy)]
pub struct Store {
    pub workspace: RwSignal<Workspace>,
    /// `None` until the first reply.
    pub loaded: RwSignal<Option<Result<(), String>>>,
    pub unreadable: RwSignal<Vec<Diagnostic>>,
    pub is_unsaved: Derived<bool>,
    /// Fires when the rows of a file or table may have changed.
    pub data: Trigger,
    /// Held across a save or a reload, so that an older snapshot can't arrive after a newer one.
    turn: StoredValue<Arc<Mutex<()>>>,
    notices: Notices,
}

impl Store {
    pub(super) fn start(notices: Notices) -> Self {
        let workspace = RwSignal::new(Workspace::default());
        let store = Self {
            workspace,
            loaded: RwSignal::new(None),
            unreadable: RwSignal::default(),
            is_unsaved: Derived::new(move || workspace.read().changes().map_or(true, |changes| !changes.is_empty())),
            data: Trigger::new(),
            turn: StoredValue::default(),
            notices,
        };
        store.reload();
        if let Ok(events) = web_sys::EventSource::new("/api/events") {
            // `open` covers whatever changed while the stream was down.
            for kind in ["open", "message", "changed"] {
                EventListener::new(&events, kind, move |_| store.reload()).forget();
            }
        }
        store
    }

    pub fn with<T>(self, read: impl FnOnce(&Project) -> T) -> T {
        self.workspace.with(|workspace| read(workspace.project()))
    }

    /// As [`Store::with`], without subscribing.
    pub fn peek<T>(self, read: impl FnOnce(&Project) -> T) -> T {
        untrack(|| self.with(read))
    }

    /// A question to the server about the project as it is here. It doesn't subscribe.
    pub fn drafted<T>(self, ask: T) -> Drafted<T> {
        Drafted { draft: self.workspace.read_untracked().draft(), ask }
    }

    /// Whether the edit was made. A refusal is shown.
    pub fn apply(self, edit: Edit) -> bool {
        self.apply_typing(edit, None)
    }

    /// Keystrokes in the field at one place are one undo step.
    pub fn apply_typing(self, edit: Edit, place: Option<Place>) -> bool {
        let outcome = self.workspace.write().apply(edit, place);
        self.notices.clear();
        outcome.map_err(|refusal| self.notices.refuse(refusal)).is_ok()
    }

    pub fn reload(self) {
        spawn_local(async move {
            let turn = self.turn.get_value();
            let _turn = turn.lock().await;
            match server::get("project").await {
                Ok(snapshot) => self.receive(snapshot),
                Err(error) if self.loaded.get_untracked() != Some(Ok(())) => self.loaded.set(Some(Err(error.into()))),
                Err(error) => self.notices.refuse(error),
            }
        });
    }

    fn receive(self, Snapshot { files, unreadable, .. }: Snapshot) {
        if *self.workspace.read_untracked().saved().files != files {
            self.workspace.write().receive(files);
        }
        self.unreadable.set(unreadable);
        self.loaded.set(Some(Ok(())));
    }

    /// Whether all that was edited is on disk now. A refusal is shown.
    pub async fn save(self) -> bool {
        let turn = self.turn.get_value();
        let _turn = turn.lock().await;
        let changes = self.workspace.read_untracked().changes();
        let Ok(changes) = changes.map_err(|refusal| self.notices.refuse(refusal)) else { return false };
        if changes.is_empty() {
            return true;
        }
        match server::save(&changes).await {
            Ok(snapshot) => {
                self.workspace.write().mark_saved(&changes.into_iter().map(|c| (c.path, c.text)).collect());
                self.receive(snapshot);
                return true;
            }
            Err(error) if error.failure.conflicts.is_empty() => self.notices.refuse(error),
            Err(error) => self.offer_choice(error.failure.conflicts),
        }
        false
    }

    pub fn start_save(self) {
        crate::ui::commit_field();
        spawn_local(async move {
            self.save().await;
        });
    }

    fn offer_choice(self, theirs: Draft) {
        let text = format!("Nothing was written, because someone else has changed {}.", listed(theirs.keys()));
        let replaced = theirs.clone();
        let keep = move || {
            self.workspace.write().mark_saved(&replaced);
            self.start_save();
        };
        let take = move || self.workspace.write().accept(&theirs);
        self.notices.ask(text, vec![("Take theirs", Arc::new(take)), ("Overwrite with mine", Arc::new(keep))]);
    }
}
