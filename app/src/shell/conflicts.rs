//! What was changed both here and on disk, and the choice between the two.

use leptos::prelude::*;
use starwright_core::design::edit::{Conflict, Side};
use starwright_core::words::counted;

use super::compared;
use crate::state::{App, Derived};
use crate::ui::{button, failure, hint};

pub fn view(app: App) -> AnyView {
    let store = app.store;
    let conflicts = Derived::new(move || store.workspace.read().conflicts().to_vec());
    let summary = move || {
        let count = counted(conflicts.read().len() as u64, "thing");
        failure(format!("Nothing was written, because someone else has changed {count} that you changed too."))
    };
    let one = |Conflict { subject, mine, theirs }: Conflict| {
        let (first, rest) = subject.split_at_checked(1).unwrap_or_default();
        compared(&(first.to_uppercase() + rest), [theirs.as_deref(), mine.as_deref()], ["Theirs", "Yours"])
    };
    let along = move |winner, start: &'static str| {
        move || {
            let lost = store.workspace.read().casualties(winner);
            (!lost.is_empty()).then(|| view! { <p class="along"><b>{start}</b>{format!(" {}.", lost.join("; "))}</p> })
        }
    };
    let settle = move |winner| {
        app.dialog.set(None);
        store.workspace.write().settle(winner);
    };
    let keep = move || {
        settle(Side::Mine);
        store.start_save();
    };
    view! {
        {summary}
        {hint("All other changes, yours and theirs, stay whichever you choose.")}
        <div class="versions conflicts" tabindex="0" role="group" aria-label="Both versions">
            {move || conflicts.get().into_iter().map(one).collect_view()}
        </div>
        {along(Side::Theirs, "Taking theirs also takes back the rest of your edit:")}
        {along(Side::Mine, "Overwriting also takes back the rest of their edit:")}
        <div class="buttons">
            {button("Take theirs", move || settle(Side::Theirs))}
            {button("Overwrite with mine", keep)}
            {button("Close", move || app.dialog.set(None))}
        </div>
    }
    .into_any()
}
