//! The header's part for a server that asks for a token.

use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::server;
use crate::state::{App, access};
use crate::ui::button;

pub fn view(app: App) -> AnyView {
    let sign_out = move || {
        spawn_local(async move {
            server::delete("session").await.map_or_else(|error| app.notices.refuse(error), |()| access::start_afresh());
        });
    };
    view! {
        {access::is_read_only().then(|| view! { <span class="read-only" title=access::READ_ONLY>"Read-only"</span> })}
        {access::has_token().then(|| button("Sign out", sign_out).attr("class", "link"))}
    }
    .into_any()
}
