//! How a model or a lake with files in S3 signs in.

use leptos::prelude::*;
use starwright_core::design::edit::Edit;
use starwright_core::project::{Model, S3Access, S3Credentials};

use crate::state::{App, Derived};
use crate::ui::{Shared, choice, hint, text_field};

pub fn of_model(app: App, name: StoredValue<String>) -> AnyView {
    let model = move || app.store.with(|project| project.models.get(&name.get_value()).cloned());
    let set = move |s3: S3Access| {
        if let Some(model) = untrack(model) {
            app.store.apply(Edit::SetModel(name.get_value(), Model { s3, ..model }));
        }
    };
    fields("", move || model().map(|model| model.s3).unwrap_or_default(), set)
}

/// `whose` ends each label.
pub fn fields(whose: &str, access: impl Fn() -> S3Access + Shared, set: impl Fn(S3Access) + Shared) -> AnyView {
    let (access, set) = (Derived::new(access), Callback::new(set));
    let [profile_label, credentials_label] = ["AWS profile", "Credentials"].map(|label| format!("{label}{whose}"));
    let profile = text_field(
        profile_label.clone(),
        move || access.get().profile,
        move |profile| set.run(S3Access { profile, ..access.get_untracked() }),
    );
    let title = |credentials: &S3Credentials| match credentials {
        S3Credentials::Given => "Variables or profile",
        S3Credentials::Metadata => "Also the machine's role",
        S3Credentials::Anonymous => "None: a public bucket",
    };
    let credentials = choice(
        "",
        S3Credentials::ALL.iter().map(|it| (*it, title(it).to_owned())).collect(),
        move || access.get().credentials,
        move |credentials| set.run(S3Access { credentials, ..access.get_untracked() }),
    );
    view! {
        <label class="field"><span>{profile_label}</span>{profile.attr("placeholder", "The server's own")}</label>
        <label class="field"><span>{credentials_label.clone()}</span>{credentials.attr("aria-label", credentials_label.clone())}</label>
    }
    .into_any()
}

pub fn note() -> AnyView {
    hint(
        "Keys, the region and another store's endpoint come from the AWS variables or profiles where Starwright runs. \
         None of them is saved in the project.",
    )
}
