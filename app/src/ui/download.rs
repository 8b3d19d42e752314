//! Hands the user a file.

use gloo::file::{Blob, ObjectUrl};
use gloo::timers::callback::Timeout;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskExport, AskQuery, AskRejects, ExportFormat, Exported, Queried};
use wasm_bindgen::JsCast;
use web_sys::HtmlAnchorElement;

use super::{Shared, button};
use crate::server;
use crate::state::App;

/// The browser may ask where to save the file before it reads it.
const KEPT_MS: u32 = 120_000;

pub fn download(name: &str, media_type: &str, bytes: &[u8]) {
    let url = ObjectUrl::from(Blob::new_with_options(bytes, Some(media_type)));
    if let Ok(link) = document().create_element("a").map(JsCast::unchecked_into::<HtmlAnchorElement>) {
        link.set_href(&url);
        link.set_download(name);
        link.click();
    }
    Timeout::new(KEPT_MS, move || drop(url)).forget();
}

/// A small button that asks the server for a file, named `name` and the format's ending.
pub fn download_button(
    app: App,
    text: &'static str,
    format: ExportFormat,
    what: impl Fn() -> Option<(String, Wanted)> + Shared,
) -> AnyView {
    let is_busy = RwSignal::new(false);
    let fetch = move || {
        let Some((name, wanted)) = untrack(&what).filter(|_| !is_busy.get_untracked()) else { return };
        is_busy.set(true);
        spawn_local(async move {
            let bytes = file(app, wanted, format).await;
            match bytes {
                Ok(bytes) => download(&format!("{name}.{}", format.word()), format.media_type(), &bytes),
                Err(error) => app.notices.refuse(error),
            }
            is_busy.try_set(false);
        });
    };
    button(text, fetch)
        .attr("aria-label", format!("Download {text}"))
        .attr("aria-busy", move || is_busy.get().to_string())
        .into_any()
}

async fn file(app: App, wanted: Wanted, format: ExportFormat) -> Result<Vec<u8>, server::Error> {
    let of = match wanted {
        Wanted::Export(of) => of,
        Wanted::Query(ask) => Exported::Rows(server::post::<Queried>("query", ask).await?.into()),
        Wanted::Rejects(ask) => return server::post_for_bytes(&format!("rejects.{}", format.word()), ask).await,
    };
    match of {
        // A shared link has no server, and a page's own rows need none.
        Exported::Rows(rows) if format == ExportFormat::Csv => Ok(rows.spreadsheet_csv().into_bytes()),
        of => server::post_for_bytes("export", app.store.drafted(AskExport { of, format })).await,
    }
}

pub enum Wanted {
    Export(Exported),
    Query(AskQuery),
    Rejects(AskRejects),
}

/// What every grid has in its bar: CSV and Excel, and any `more` buttons.
pub fn downloads(app: App, what: impl Fn() -> Option<(String, Wanted)> + Shared, more: Vec<AnyView>) -> AnyView {
    let excel = (!app.store.is_link()).then(|| download_button(app, "Excel", ExportFormat::Excel, what.clone()));
    view! {
        <div class="downloads">
            <span class="soft" aria-hidden="true">"Download"</span>
            {download_button(app, "CSV", ExportFormat::Csv, what)}{excel}{more}
        </div>
    }
    .into_any()
}
