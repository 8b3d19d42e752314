//! An answer that takes time, where only the newest question counts.

use futures::future::{AbortHandle, LocalBoxFuture, abortable};
use leptos::prelude::*;
use leptos::task::spawn_local;

pub struct Latest<T> {
    /// While `is_busy`, this still answers the question before.
    pub answer: RwSignal<Option<Result<T, String>>>,
    pub is_busy: RwSignal<bool>,
}

impl<T> Clone for Latest<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Latest<T> {}

impl<T: Clone + Send + Sync + 'static> Latest<T> {
    /// The answer to the newest question, once there is one.
    pub fn fresh(self) -> Option<Result<T, String>> {
        self.answer.get().filter(|_| !self.is_busy.get())
    }
}

struct Pending(AbortHandle);

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Asks again whenever a signal that `ask` reads changes, and drops the earlier question, so that its answer can't
/// arrive after the newer one's. `None` means that there is nothing to ask.
pub fn latest<T: Send + Sync + 'static>(
    ask: impl Fn() -> Option<LocalBoxFuture<'static, Result<T, String>>> + 'static,
) -> Latest<T> {
    let (answer, is_busy) = (RwSignal::new(None), RwSignal::new(false));
    Effect::new(move |earlier: Option<Option<Pending>>| {
        drop(earlier);
        let question = ask();
        is_busy.set(question.is_some());
        let Some((question, handle)) = question.map(abortable) else {
            answer.set(None);
            return None;
        };
        spawn_local(async move {
            if let Ok(found) = question.await {
                answer.try_set(Some(found));
                is_busy.try_set(false);
            }
        });
        Some(Pending(handle))
    });
    Latest { answer, is_busy }
}
