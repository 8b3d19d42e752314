//! The lineage of the column that the address names, or that last had the focus.

use leptos::prelude::*;
use starwright_core::design::lineage::ColumnRef;

use super::{ColumnForm, Form};
use crate::ui::lineage;

pub fn view(form: Form, chosen: RwSignal<usize>) -> AnyView {
    let section = NodeRef::<leptos::html::Div>::new();
    Effect::new(move |_| {
        let name = form.app.nav.route.get().selection?.column?;
        chosen.set(untrack(|| form.with(|datastore| datastore.columns.get_index_of(&name)))?);
        section.get().map(|section| section.scroll_into_view_with_bool(false))
    });
    let name = move || Some(ColumnForm { form, index: chosen.try_get()? }.name()).filter(|name| !name.is_empty());
    let column = move || Some(ColumnRef { source: (form.reference)(form.app)?.to_string(), name: name()? });
    view! {
        <div node_ref=section>
            {move || name().map(|name| view! { <h2 class="divided">"Lineage of "{name}</h2> })}
            {lineage(form.app, column)}
        </div>
    }
    .into_any()
}
