//! A message over the page, for what has no place of its own.

use std::sync::Arc;

use leptos::prelude::*;

type Choice = (&'static str, Arc<dyn Fn() + Send + Sync>);

#[derive(Clone)]
pub struct Notice {
    pub is_error: bool,
    pub text: String,
    pub choices: Vec<Choice>,
}

#[derive(Clone, Copy, Default)]
pub struct Notices(pub RwSignal<Vec<Notice>>);

impl Notices {
    pub fn tell(self, text: impl Into<String>) {
        self.show(Notice { is_error: false, text: text.into(), choices: Vec::new() });
    }

    pub fn refuse(self, text: impl Into<String>) {
        self.ask(text, Vec::new());
    }

    pub fn ask(self, text: impl Into<String>, choices: Vec<Choice>) {
        self.show(Notice { is_error: true, text: text.into(), choices });
    }

    /// A next step that the user may want. It goes when they move on.
    pub fn offer(self, text: impl Into<String>, choice: Choice) {
        self.show(Notice { is_error: false, text: text.into(), choices: vec![choice] });
    }

    fn show(self, notice: Notice) {
        self.dismiss(&notice.text);
        self.0.write().push(notice);
    }

    /// Once the user has moved on, only open questions still matter.
    pub fn clear(self) {
        let is_question = |notice: &Notice| notice.is_error && !notice.choices.is_empty();
        if !self.0.with_untracked(|notices| notices.iter().all(is_question)) {
            self.0.write().retain(is_question);
        }
    }

    pub fn dismiss(self, text: &str) {
        self.0.write().retain(|notice| notice.text != text);
    }
}
