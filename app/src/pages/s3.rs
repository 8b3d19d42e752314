//! How a model of files in S3 signs in.

use leptos::prelude::*;
use starwright_core::design::edit::Edit;
use starwright_core::project::{S3Access, S3Credentials};

use crate::state::App;
use crate::ui::{choice, hint, labelled, text_field};

pub fn fields(app: App, name: StoredValue<String>) -> AnyView {
    let model = move || app.store.with(|project| project.models.get(&name.get_value()).cloned());
    let access = move || model().map(|model| model.s3).unwrap_or_default();
    let set = move |s3: S3Access| {
        if let Some(mut model) = untrack(model) {
            model.s3 = s3;
            app.store.apply(Edit::SetModel(name.get_value(), model));
        }
    };
    let profile = text_field(
        "AWS profile",
        move || access().profile,
        move |text| set(S3Access { profile: text.trim().to_owned(), ..untrack(access) }),
    );
    let title = |credentials: &S3Credentials| match credentials {
        S3Credentials::Given => "Variables or profile",
        S3Credentials::Metadata => "Also the machine's role",
        S3Credentials::Anonymous => "None: a public bucket",
    };
    let credentials = choice(
        "Credentials",
        S3Credentials::ALL.iter().map(|it| (*it, title(it).to_owned())).collect(),
        move || access().credentials,
        move |credentials| set(S3Access { credentials, ..untrack(access) }),
    );
    view! { {labelled("AWS profile", profile.attr("placeholder", "The server's own"))}{labelled("Credentials", credentials)} }
        .into_any()
}

pub fn note() -> AnyView {
    hint(
        "Keys, the region and another store's endpoint come from the AWS variables or profiles where Starwright runs. \
         None of them is saved in the project.",
    )
}
