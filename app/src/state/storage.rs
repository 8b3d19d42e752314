//! What the browser keeps. It may forbid that, and then nothing is kept.

use leptos::prelude::window;
use web_sys::Storage;

#[derive(Clone, Copy)]
pub enum Kept {
    /// For every tab of this address, until it is removed.
    Always,
    /// Through a reload.
    ByTab,
}

impl Kept {
    fn storage(self) -> Option<Storage> {
        match self {
            Self::Always => window().local_storage().ok()?,
            Self::ByTab => window().session_storage().ok()?,
        }
    }

    pub fn get(self, key: &str) -> Option<String> {
        self.storage()?.get_item(key).ok()?
    }

    /// Whether it was kept.
    pub fn set(self, key: &str, value: &str) -> bool {
        self.storage().is_some_and(|storage| storage.set_item(key, value).is_ok())
    }

    pub fn take(self, key: &str) -> Option<String> {
        let value = self.get(key)?;
        self.storage()?.remove_item(key).ok().map(|()| value)
    }

    pub fn keys(self) -> Vec<String> {
        let keys = self.storage().map(|storage| js_sys::Object::keys(&storage).to_vec()).unwrap_or_default();
        keys.iter().filter_map(wasm_bindgen::JsValue::as_string).collect()
    }
}
