//! Parts that several pages use. Views are plain functions, and take the state that they read as an argument.

mod diagram;
mod dialog;
mod download;
mod expression;
mod fields;
mod grid;
mod lineage;
mod problems;
pub mod profile;
mod run;
mod sheet;
mod traceable;
mod variables;
mod verified;
mod worded;

use std::hash::Hash;
use std::sync::Arc;

use leptos::prelude::*;

pub use diagram::{LEGIBLE, diagram};
pub use dialog::{dialog, modal};
pub use download::{Wanted, download, download_button, downloads};
pub use expression::{code, expression, query_editor, warm_editor};
pub use fields::{
    button, checkbox, choice, close_button, edit_button, edit_last_name, labelled, move_buttons, names, remove_button,
    text_field, type_list,
};
pub use grid::{grid, still_grid, stored_rows};
pub use lineage::lineage;
pub use problems::{breakage, failure, failure_with, problem_list, refusal};
pub use run::{last_status, questions, run_status, status, step_outcome, step_status, step_summary};
pub use sheet::Sheet;
pub use traceable::traceable;
pub use variables::{values_dialog, variable_fields};
pub use verified::{differences, verified};
pub use worded::worded;

/// What a closure must be to live in a view.
pub trait Shared: Clone + Send + Sync + 'static {}
impl<T: Clone + Send + Sync + 'static> Shared for T {}

/// A view for each item, which keeps its elements, and so its focus, while an equal item is in the list.
/// No two items may be equal.
pub fn each<T: Shared + Eq + Hash>(
    items: impl Fn() -> Vec<T> + Shared,
    view: impl Fn(T) -> AnyView + Shared,
) -> AnyView {
    each_boxed(Arc::new(items), Arc::new(view))
}

/// Compiled once for each type of item, and not for each caller.
fn each_boxed<T: Shared + Eq + Hash>(
    items: Arc<dyn Fn() -> Vec<T> + Send + Sync>,
    view: Arc<dyn Fn(T) -> AnyView + Send + Sync>,
) -> AnyView {
    view! { <For each=move || items() key=T::clone children=move |item| untrack(|| view(item)) /> }.into_any()
}

/// A view that is made afresh when the key changes, and only then.
pub fn keyed<T: Shared + Eq + Hash>(key: impl Fn() -> T + Shared, view: impl Fn(T) -> AnyView + Shared) -> AnyView {
    each(move || vec![key()], view)
}

pub fn when(condition: impl Fn() -> bool + Shared, view: impl Fn() -> AnyView + Shared) -> AnyView {
    each(move || if condition() { vec![()] } else { Vec::new() }, move |()| view())
}

pub fn hint(text: impl Into<String>) -> AnyView {
    view! { <p class="hint">{text.into()}</p> }.into_any()
}

pub fn heading(text: &'static str) -> AnyView {
    view! { <h2 class="eyebrow">{text}</h2> }.into_any()
}

/// Scrolls no further than it takes.
pub fn reveal(element: &web_sys::Element) {
    let options = web_sys::ScrollIntoViewOptions::new();
    options.set_block(web_sys::ScrollLogicalPosition::Nearest);
    element.scroll_into_view_with_scroll_into_view_options(&options);
}
