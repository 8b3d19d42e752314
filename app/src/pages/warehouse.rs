//! The fields that say where a warehouse is: the project's, or a context's.

use leptos::prelude::*;
use starwright_core::project::{Lake, S3Url, System, WarehouseSetting};

use crate::state::Derived;
use crate::ui::{Shared, choice, labelled, text_field, when};

/// `None` stands for a DuckDB file, and otherwise this is where a lake's catalogue is.
const KINDS: [(Option<System>, &str); 3] = [
    (None, "DuckDB file"),
    (Some(System::Sqlite), "DuckLake, with a SQLite catalogue"),
    (Some(System::Postgres), "DuckLake, with a PostgreSQL catalogue"),
];

/// What the kind, the file, a catalogue's file, a catalogue's variable and a lake's files are called.
pub type Labels = [&'static str; 5];

/// `usual` is the file that is used where none is named, and `name` what a new lake is called after.
pub fn fields(
    [kind_label, file_label, catalog_label, variable_label, files_label]: Labels,
    (usual, name): (impl Fn() -> String + Shared, impl Fn() -> String + Shared),
    own: impl Fn() -> Option<WarehouseSetting> + Shared,
    commit: impl Fn(Option<WarehouseSetting>) + Shared,
) -> AnyView {
    let (own, commit) = (Derived::new(own), Callback::new(commit));
    let lake = move || own.get().and_then(|it| it.lake().cloned());
    let kind = Derived::new(move || lake().map(|it| it.catalog.system));
    let choose = move |system: Option<System>| {
        let new = system.map(|system| Lake::usual(system, &untrack(&name)));
        let with_its_files = |new: Lake| Lake { catalog: new.catalog.clone(), ..untrack(lake).unwrap_or(new) };
        commit.run(new.map(with_its_files).map(WarehouseSetting::Lake));
    };
    let of_lake = move |label, part: fn(&mut Lake) -> &mut String| {
        let change = move |text| {
            let Some(mut lake) = untrack(lake) else { return };
            *part(&mut lake) = text;
            commit.run(Some(WarehouseSetting::Lake(lake)));
        };
        labelled(
            label,
            text_field(label, move || lake().map(|mut it| part(&mut it).clone()).unwrap_or_default(), change),
        )
    };
    let places = move || match kind.get() {
        None => {
            let change = move |text: String| commit.run((!text.is_empty()).then_some(WarehouseSetting::File(text)));
            let field = text_field(file_label, move || own.get().map(|it| it.path()).unwrap_or_default(), change);
            vec![labelled(file_label, field.attr("placeholder", usual.clone()))]
        }
        Some(system) => vec![
            of_lake(if system.is_file() { catalog_label } else { variable_label }, |it| &mut it.catalog.address),
            of_lake(files_label, |it| &mut it.files),
        ],
    };
    let access = move || {
        let set = move |s3| commit.run(untrack(lake).map(|lake| WarehouseSetting::Lake(Lake { s3, ..lake })));
        super::s3::fields(" of the lake", move || lake().map(|it| it.s3).unwrap_or_default(), set)
    };
    let kinds = KINDS.map(|(kind, title)| (kind, title.to_owned())).into();
    view! {
        {labelled(kind_label, choice(kind_label, kinds, move || kind.get(), choose))}
        {places}
        {when(move || lake().is_some_and(|it| S3Url::is_one(&it.files)), access)}
    }
    .into_any()
}
