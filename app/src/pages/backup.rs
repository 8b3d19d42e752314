//! Downloads a backup.

use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::server;
use crate::state::App;
use crate::ui::{download, edit_button, heading, hint};

pub fn view(app: App) -> AnyView {
    let is_busy = RwSignal::new(false);
    let fetch = move || {
        if is_busy.get_untracked() {
            return;
        }
        is_busy.set(true);
        let name = app.store.peek(|project| format!("{}-backup.zip", project.settings.name));
        spawn_local(async move {
            match server::post_for_bytes("backup", ()).await {
                Ok(bytes) => download(&name, "application/zip", &bytes),
                Err(error) => app.notices.refuse(error),
            }
            is_busy.try_set(false);
        });
    };
    view! {
        <div data-edits>
            {heading("Backup")}
            {hint("It has the warehouse, its history and the published versions, and the restore command brings it back. The browser holds it in memory, so use the backup command for a large warehouse.")}
            {edit_button("Download a backup", fetch).attr("aria-busy", move || is_busy.get().to_string())}
        </div>
    }
    .into_any()
}
