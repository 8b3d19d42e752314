//! The project being edited, kept in step with the server's files.

use std::sync::Arc;

use futures::lock::Mutex;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskInterface, Drafted, FileChange, Sample, Snapshot};
use starwright_core::design::edit::{Edit, News, Refusal, Workspace};
use starwright_core::design::share::SharedInterface;
use starwright_core::diagnostic::{Diagnostic, Place};
use starwright_core::flow::Values;
use starwright_core::project::{Files, Project, fold};

use super::drafts::Drafts;
use super::{Derived, Dialog, Notices, access, connection, typing};
use crate::{later, server};

const SIGNED_OUT: &str = "This browser is no longer signed in. Unsaved edits are kept.";
const NOT_WRITTEN: &str = "Nothing was written, because the server can't be reached. Save again once it is back.";
/// A save that meets a change on disk merges with it and tries again, up to this many times in all.
const SAVE_ATTEMPTS: usize = 5;
/// Of the changes that someone has overwritten, a notice names this many.
const NAMED_CHANGES: usize = 3;

#[derive(Clone, Copy)]
pub struct Store {
    pub workspace: RwSignal<Workspace>,
    /// `None` until the first reply.
    pub loaded: RwSignal<Option<Result<(), String>>>,
    pub unreadable: RwSignal<Vec<Diagnostic>>,
    pub changes: Derived<Result<Vec<FileChange>, Refusal>>,
    pub is_unsaved: Derived<bool>,
    pub is_offline: RwSignal<bool>,
    /// The one that the server answers in.
    pub context: RwSignal<Option<String>>,
    /// Fires when the rows of a file or table may have changed.
    pub data: Trigger,
    /// Fires when a run may have ended, wherever it was started.
    pub loads: Trigger,
    /// Held across a save or a reload, so that an older snapshot can't arrive after a newer one.
    turn: StoredValue<Arc<Mutex<()>>>,
    drafts: Drafts,
    /// Where the project is a link's, and not the server's.
    link: StoredValue<Option<SharedInterface>>,
    notices: Notices,
    dialog: RwSignal<Option<Dialog>>,
}

impl Store {
    fn new(link: Option<SharedInterface>, notices: Notices, dialog: RwSignal<Option<Dialog>>) -> Self {
        let workspace = RwSignal::new(Workspace::default());
        let changes = Derived::new(move || workspace.read().changes());
        Self {
            workspace,
            loaded: RwSignal::new(None),
            unreadable: RwSignal::default(),
            changes,
            is_unsaved: Derived::new(move || !changes.read().as_ref().is_ok_and(Vec::is_empty)),
            is_offline: RwSignal::new(false),
            context: RwSignal::new(None),
            data: Trigger::new(),
            loads: Trigger::new(),
            turn: StoredValue::default(),
            drafts: Drafts::start(workspace, changes, notices),
            link: StoredValue::new(link),
            notices,
            dialog,
        }
    }

    pub(super) fn start(notices: Notices, dialog: RwSignal<Option<Dialog>>) -> Self {
        let store = Self::new(None, notices, dialog);
        store.reload();
        connection::watch(store);
        // Whatever changes the workspace without `apply` is undone too.
        Effect::new(move || {
            if store.is_unsaved.get() && access::is_read_only() {
                store.workspace.update(Workspace::discard);
                notices.tell(access::READ_ONLY);
            }
        });
        Effect::new(move || {
            if store.workspace.read().has_news() {
                let news = store.workspace.write_untracked().take_news();
                news.into_iter().for_each(|news| store.tell(news));
            }
        });
        store
    }

    fn tell(self, news: News) {
        match news {
            News::Refused(refusal) => self.notices.refuse(refusal),
            News::Overwritten(lost) => {
                let (named, others) = lost.subjects.split_at(lost.subjects.len().min(NAMED_CHANGES));
                let more = if others.is_empty() { String::new() } else { format!("; and {} more", others.len()) };
                let text = format!("Someone has overwritten what you saved: {}{more}.", named.join("; "));
                self.notices
                    .ask(text, vec![("Put mine back", Arc::new(move || self.workspace.write().put_back(&lost)))]);
            }
        }
    }

    pub(super) fn of_link(shared: SharedInterface, notices: Notices, dialog: RwSignal<Option<Dialog>>) -> Self {
        let files = Files::clone(&shared.project().files);
        let store = Self::new(Some(shared), notices, dialog);
        store.workspace.write().receive(files);
        store
    }

    pub fn is_link(self) -> bool {
        self.link.read_value().is_some()
    }

    pub fn is_editable(self) -> bool {
        !self.is_link() && !access::is_read_only()
    }

    pub fn with<T>(self, read: impl FnOnce(&Project) -> T) -> T {
        self.workspace.with(|workspace| read(workspace.project()))
    }

    /// As [`Store::with`], without subscribing.
    pub fn peek<T>(self, read: impl FnOnce(&Project) -> T) -> T {
        untrack(|| self.with(read))
    }

    /// The variables of the context in use, for what the browser computes itself.
    pub fn values(self) -> Values {
        let of = |name: String| self.with(|project| Some(project.settings.context(&name).ok()?.1.variables.clone()));
        let given = self.context.get().and_then(of).into_iter().flatten();
        Values { variables: given.map(|(name, value)| (fold(&name), value)).collect(), ..Values::default() }
    }

    /// A question to the server about the project as it is here. It doesn't subscribe.
    pub fn drafted<T>(self, ask: T) -> Drafted<T> {
        let changes = self.changes.get_untracked().unwrap_or_default();
        Drafted { draft: changes.into_iter().map(|change| (change.path, change.text)).collect(), ask }
    }

    /// A sample of each datastore that an interface reads.
    pub async fn samples(self, interface: String) -> Result<Vec<Sample>, server::Error> {
        match self.link.with_value(|link| link.as_ref().map(|shared| shared.samples().to_vec())) {
            Some(samples) => Ok(samples),
            None => server::post("samples", self.drafted(AskInterface { interface })).await,
        }
    }

    /// Whether the edit was made. A refusal is shown.
    pub fn apply(self, edit: Edit) -> bool {
        self.apply_typing(edit, None)
    }

    /// Keystrokes in the field at one place are one undo step.
    pub fn apply_typing(self, edit: Edit, place: Option<Place>) -> bool {
        if self.is_link() {
            self.notices.tell("A shared link can't be edited. Add it to a project to change it.");
            return false;
        }
        if access::is_read_only() {
            self.notices.tell(access::READ_ONLY);
            return false;
        }
        let outcome = self.workspace.write().apply(edit, place);
        self.notices.clear();
        outcome.map_err(|refusal| self.notices.refuse(refusal)).is_ok()
    }

    pub fn reload(self) {
        spawn_local(async move {
            let turn = self.turn.get_value();
            let _turn = turn.lock().await;
            match server::get("project").await {
                Ok(snapshot) => self.receive(snapshot).await,
                Err(error) if self.loaded.get_untracked() != Some(Ok(())) => self.loaded.set(Some(Err(error.into()))),
                Err(error) if error.status.is_none() => self.set_offline(true),
                Err(error) if error.status == Some(server::SIGNED_OUT) => {
                    self.notices.ask(SIGNED_OUT, vec![("Sign in", Arc::new(access::start_afresh))]);
                }
                Err(error) => self.notices.refuse(error),
            }
        });
    }

    pub(super) fn set_offline(self, is_offline: bool) {
        if self.is_offline.get_untracked() != is_offline {
            self.is_offline.set(is_offline);
            if !is_offline {
                self.data.notify();
            }
        }
    }

    async fn receive(self, Snapshot { id, files, unreadable, visitor, context }: Snapshot) {
        access::admit(visitor);
        self.notices.dismiss(SIGNED_OUT);
        super::context::note_in_use(context.clone());
        if self.context.get_untracked() != context {
            self.context.set(context);
        }
        if !self.drafts.are_of(&id) && !visitor.is_read_only {
            // The edits to a project that was served here before stay in its own draft.
            let (mut workspace, (draft, saves)) = (Workspace::default(), self.drafts.claim(id).await);
            workspace.receive(files);
            workspace.restore(draft, saves);
            self.workspace.set(workspace);
            self.drafts.keep();
        } else if *self.workspace.read_untracked().disk() != files {
            typing::pause();
            self.workspace.write().receive(files);
            spawn_local(async move {
                later::after_paint().await;
                if let Some(text) = typing::resume() {
                    self.notices.refuse(format!(
                        "Someone has renamed or removed what you were typing in. You had typed: {text}"
                    ));
                }
            });
        }
        self.drafts.keep_saves(self.workspace.read_untracked().saves());
        self.unreadable.set(unreadable);
        self.loaded.set(Some(Ok(())));
        self.set_offline(false);
    }

    /// Whether all that was edited is on disk now. A refusal is shown.
    pub async fn save(self) -> bool {
        let turn = self.turn.get_value();
        let _turn = turn.lock().await;
        for _ in 0..SAVE_ATTEMPTS {
            match self.write().await {
                Ok(Some(is_saved)) => return is_saved,
                Ok(None) => continue,
                Err(error) if error.status.is_none() => {
                    self.set_offline(true);
                    self.notices.refuse(NOT_WRITTEN);
                }
                Err(error) => self.notices.refuse(error),
            }
            return false;
        }
        self.notices.refuse("Nothing was written, because the files keep changing on disk. Save again.");
        false
    }

    /// Whether all is saved. `None` if the disk had changed, which has now been taken in.
    async fn write(self) -> Result<Option<bool>, server::Error> {
        if !self.workspace.read_untracked().conflicts().is_empty() {
            self.dialog.set(Some(Dialog::Changes));
            return Ok(Some(false));
        }
        let changes = self.changes.get_untracked();
        let Ok(changes) = changes.map_err(|refusal| self.notices.refuse(refusal)) else { return Ok(Some(false)) };
        if changes.is_empty() {
            return Ok(Some(true));
        }
        match server::save(&changes).await {
            Ok(snapshot) => {
                self.notices.dismiss(NOT_WRITTEN);
                self.workspace.write().mark_saved(&changes.into_iter().map(|c| (c.path, c.text)).collect());
                self.receive(snapshot).await;
                Ok(Some(true))
            }
            Err(error) if error.failure.conflicts.is_empty() => Err(error),
            Err(_) => {
                self.receive(server::get("project").await?).await;
                Ok(None)
            }
        }
    }

    pub fn start_save(self) {
        super::commit_field();
        spawn_local(async move {
            self.save().await;
        });
    }
}
