//! An expression of the interface, with its type, and its check on the real data.

use leptos::prelude::*;
use starwright_core::api::{AskExpression, Checked};
use starwright_core::design::canvas::Spot;
use starwright_core::design::edit::DatasetEdit;
use starwright_core::words::counted;

use crate::designer::Designer;
use crate::server;
use crate::state::latest;
use crate::ui::{Shared, button, expression, failure, heading, hint};

pub fn editor(
    designer: Designer,
    label: &'static str,
    spot: Spot,
    text: impl Fn() -> String + Shared,
    edit: impl Fn(String) -> DatasetEdit + Shared,
) -> AnyView {
    let Designer { app, analysis, .. } = designer;
    let (site, place) = (designer.site.get(), designer.place(&spot));
    let ask = AskExpression { interface: site.interface.clone(), node: designer.node(&spot.part), column: spot.column };
    // The verdict is about one flow, and goes with the next edit.
    let asked_of = RwSignal::new(None);
    let checked = latest(move || {
        asked_of.get().filter(|flow| *flow == analysis.flow.get())?;
        let ask = app.store.drafted(ask.clone());
        server::asking::<Checked>("check-expression", ask)
    });
    let verdict = move || match checked.fresh() {
        Some(Ok(Checked { data_type, rows })) => {
            view! { <p class="state ok">{format!("✓ The database gives {data_type}, on {}", counted(rows, "row"))}</p> }
                .into_any()
        }
        Some(Err(error)) => failure(error),
        None => checked.is_busy.get().then(|| hint("Checking…")).into_any(),
    };
    let own = place.clone();
    let validity = move || {
        let is_wrong = analysis.problems.read().iter().any(|found| found.place == own && found.is_error());
        let data_type = analysis.typed().filter(|_| !is_wrong)?.compiled.type_at(&own)?.to_string();
        Some(format!("✓ Valid, gives {data_type}"))
    };
    view! {
        {heading(label)}
        {expression(app, label, place, analysis.problems, text, move |text| Some(site.edit(edit(text))))}
        <p class="state ok validity">{validity}</p>
        {button("Check in the database", move || asked_of.set(Some(analysis.flow.get())))}
        <div role="status">{verdict}</div>
    }
    .into_any()
}
