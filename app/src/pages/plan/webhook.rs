//! A plan's webhook.

use leptos::prelude::*;
use starwright_core::project::{Plan, Webhook, When};

use super::Form;
use crate::ui::{choice, hint, labelled, when};

pub fn view(form: Form) -> AnyView {
    let read = |plan: &Plan| plan.webhook.as_ref().and_then(|it| it.url.clone().or(it.url_from.clone()));
    let address = form.field("URL, or a variable that holds it", "none", read, |plan, text| {
        let kept = Webhook { when: plan.webhook.take().unwrap_or_default().when, ..Webhook::default() };
        plan.webhook = (!text.is_empty()).then(|| match text.contains([':', '/']) {
            true => Webhook { url: Some(text), ..kept },
            false => Webhook { url_from: Some(text), ..kept },
        });
        Ok(())
    });
    let occasion = move || {
        let options = [
            (When::Always, "After every run"),
            (When::Success, "On success"),
            (When::Failure, "On failure"),
            (When::Warning, "On a warning or failure"),
        ];
        let chosen = move |when| form.change(|plan| plan.webhook.get_or_insert_default().when = when);
        let shown = form.part(|plan| plan.webhook.as_ref().map(|it| it.when).unwrap_or_default());
        labelled(
            "Call it",
            choice("Call it", options.map(|(when, text)| (when, text.to_owned())).to_vec(), shown, chosen),
        )
    };
    view! {
        <div class="fields">{address}{when(form.part(|plan| plan.webhook.is_some()), occasion)}</div>
        {hint("It is sent the run's outcome as JSON. If the URL is a secret, name an environment variable of the server's.")}
    }
    .into_any()
}
