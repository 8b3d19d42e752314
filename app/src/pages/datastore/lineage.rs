//! The lineage of the column that the address names, or that last had the focus.

use leptos::prelude::*;
use starwright_core::lineage::Column;

use super::{ColumnForm, Form};
use crate::ui::lineage;

pub fn view(form: Form, chosen: RwSignal<usize>) -> AnyView {
    Effect::new(move |_| {
        let name = form.app.nav.route.get().selection?.column?;
        untrack(|| form.with(|datastore| datastore.columns.get_index_of(&name))).map(|index| chosen.set(index))
    });
    let name = move || Some(ColumnForm { form, index: chosen.try_get()? }.name()).filter(|name| !name.is_empty());
    let column = move || Some(Column { source: (form.reference)(form.app)?.to_string(), name: name()? });
    view! {
        {move || name().map(|name| view! { <h2 class="divided">"Column "{name}</h2> })}
        {lineage(form.app, column)}
    }
    .into_any()
}
