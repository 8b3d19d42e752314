//! Unsaved edits, kept in the browser's storage at each change.
//!
//! Each tab writes a draft of its own, and holds a Web Lock of the same name for as long as it lives. So a draft whose
//! lock is free was left by a tab that has closed, crashed or reloaded, and only one new tab can take it up.

use futures::channel::oneshot;
use js_sys::{Object, Promise, Reflect};
use leptos::prelude::*;
use starwright_core::api::FileChange;
use starwright_core::design::edit::{Refusal, Saves, Unsaved, Workspace};
use wasm_bindgen::prelude::*;

use super::{Derived, Kept, Notices};

/// In session storage, which a reload keeps: the name of this tab's draft.
const OWN: &str = "starwright.draft";
/// There too, before the project's id: what this tab has saved.
const SAVES: &str = "starwright.saves.";
const NOT_KEPT: &str = "The browser has no room to keep these edits, so closing the page would lose them. Save soon.";

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = ["navigator", "locks"], js_name = request)]
    fn request_lock(name: &str, options: &Object, granted: &JsValue) -> Result<Promise, JsValue>;
}

/// Whether this page now holds the lock, until it goes. `None` where there are no locks, as over plain HTTP.
async fn lock(name: &str) -> Option<bool> {
    let (sender, receiver) = oneshot::channel();
    let granted = Closure::once_into_js(move |lock: JsValue| {
        let _ = sender.send(!lock.is_null());
        Promise::new(&mut |_, _| ())
    });
    let options = Object::new();
    let request = Reflect::set(&options, &"ifAvailable".into(), &true.into());
    let request = request.and_then(|_| request_lock(name, &options, &granted)).ok()?;
    // The request settles only if it is refused, as it is where storage is forbidden.
    let refused = wasm_bindgen_futures::JsFuture::from(request);
    Some(matches!(futures::future::select(receiver, refused).await, futures::future::Either::Left((Ok(true), _))))
}

#[derive(Clone, Copy)]
pub struct Drafts {
    /// The project's id, and the name of this tab's draft of it.
    claimed: StoredValue<Option<(String, String)>>,
    /// Where edits are written. There is none while a draft is being taken up.
    written_to: RwSignal<Option<String>>,
}

impl Drafts {
    pub fn start(
        workspace: RwSignal<Workspace>,
        changes: Derived<Result<Vec<FileChange>, Refusal>>,
        notices: Notices,
    ) -> Self {
        let drafts = Self { claimed: StoredValue::new(None), written_to: RwSignal::new(None) };
        Effect::new(move || {
            let Some((name, changes)) = drafts.written_to.get().zip(changes.get().ok()) else { return };
            let unsaved = workspace.read().unsaved(changes);
            let changes = &unsaved.changes;
            let is_kept =
                !changes.is_empty() && serde_json::to_string(&unsaved).is_ok_and(|text| Kept::Always.set(&name, &text));
            if !is_kept {
                // An older draft must not pass for the last one.
                Kept::Always.take(&name);
            }
            if !is_kept && !changes.is_empty() {
                notices.refuse(NOT_KEPT);
            }
        });
        drafts
    }

    pub fn are_of(self, project: &str) -> bool {
        self.claimed.read_value().as_ref().is_some_and(|(id, _)| id == project)
    }

    /// Takes up this tab's draft from before a reload, or else the newest that no open tab has.
    pub async fn claim(self, project: String) -> (Unsaved, Saves) {
        self.written_to.set(None);
        let (prefix, own) = (format!("{OWN}.{project}."), Kept::ByTab.get(OWN));
        let mut names = Kept::Always.keys();
        names.retain(|name| name.starts_with(&prefix));
        names.sort_by_key(|name| std::cmp::Reverse((Some(name) == own.as_ref(), name.clone())));
        names.push(format!("{prefix}{}-{}", js_sys::Date::now(), js_sys::Math::random()));
        let mut name = String::new();
        for candidate in names {
            name = candidate;
            if lock(&name).await.unwrap_or(Some(&name) == own.as_ref()) {
                break;
            }
        }
        // Without it, a reload takes up the newest draft, which is nearly always the same.
        Kept::ByTab.set(OWN, &name);
        let draft = Kept::Always.get(&name).and_then(|text| {
            // A draft of version 0.1.0 is just the changes.
            let older = serde_json::from_str(&text).map(|changes| Unsaved { changes, ..Unsaved::default() });
            older.or_else(|_| serde_json::from_str(&text)).ok()
        });
        let saves = Kept::ByTab.get(&format!("{SAVES}{project}")).and_then(|text| serde_json::from_str(&text).ok());
        self.claimed.set_value(Some((project, name)));
        (draft.unwrap_or_default(), saves.unwrap_or_default())
    }

    pub fn keep_saves(self, saves: &Saves) {
        if let Some(((project, _), text)) = self.claimed.get_value().zip(serde_json::to_string(saves).ok()) {
            Kept::ByTab.set(&format!("{SAVES}{project}"), &text);
        }
    }

    /// To be called once the workspace holds the draft that was claimed.
    pub fn keep(self) {
        self.written_to.set(self.claimed.get_value().map(|(_, name)| name));
    }
}
