//! A profile of each column.

use futures::FutureExt;
use leptos::prelude::*;
use starwright_core::api::{AskRows, MarkedRows};
use starwright_core::flow::Flow;
use starwright_core::inspect::sample;
use starwright_core::words::{counted, grouped};

use crate::state::{App, Derived, latest};
use crate::ui::{heading, hint, profile};
use crate::{preview, server};

pub fn view(app: App) -> AnyView {
    let flow = Derived::new(move || {
        let reference = super::open(app)?;
        let mut flow = app
            .store
            .with(|project| Flow::of_datastore(project, &reference, &crate::state::variables::values(app.store)));
        // The rows are those before the filters and checks, so typing one changes nothing here.
        for read in &mut flow.reads {
            let datastore = std::sync::Arc::make_mut(&mut read.datastore);
            (read.filters, datastore.filters, datastore.constraints) = Default::default();
        }
        flow.reads.first().filter(|read| !read.columns.is_empty())?;
        Some((reference, flow.reads))
    });
    let profiles = latest(move || {
        app.store.data.track();
        let (datastore, reads) = flow.get()?;
        let ask = app.store.drafted(AskRows { datastore, limit: sample::ROWS as usize });
        let work = async move {
            let MarkedRows { mut rows, mut flaws } = server::post("rows", ask).await?;
            flaws.retain(|flaw| !flaw.columns.is_empty());
            for flaw in &flaws {
                let cells = rows.rows.get_mut(flaw.row).into_iter().flatten().enumerate();
                cells.filter(|(column, _)| flaw.columns.contains(column)).for_each(|(_, cell)| *cell = None);
            }
            let extent = match (rows.rows.len() as u64, rows.total) {
                (_, 0) => return Ok(("There are no rows yet.".to_owned(), Vec::new())),
                (read, total) if read < total => {
                    format!("Of the first {} of {}.", grouped(read), counted(total, "row"))
                }
                (_, total) => format!("Of all the data: {}.", counted(total, "row")),
            };
            let extent = match flaws.len() as u64 {
                0 => extent,
                bad => format!("{extent} In {}, a bad value counts as null.", counted(bad, "row")),
            };
            Ok((extent, preview::profiles(Flow { reads, ..Flow::default() }, rows).await?))
        };
        Some(work.boxed_local())
    });
    let shown = move || {
        let body = match profiles.answer.get() {
            Some(Ok((extent, columns))) => {
                let cards = columns.into_iter().map(|(name, found)| {
                    view! { <figure><figcaption class="name">{name}</figcaption>{profile::view(&found)}</figure> }
                });
                view! { {hint(extent)}<div class="profiles">{cards.collect_view()}</div> }.into_any()
            }
            Some(Err(error)) => hint(format!("There are none, because of this: {error}")),
            None => profiles.is_busy.get().then(|| hint("Computing…"))?,
        };
        Some(view! { {heading("Profiles")}{body} })
    };
    view! { <div aria-busy=move || profiles.is_busy.get().to_string()>{shown}</div> }.into_any()
}
