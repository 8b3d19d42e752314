//! Errors and warnings.

use leptos::prelude::*;
use starwright_core::api::Failure;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::fix::Fix;

use super::worded;

pub fn failure(text: String) -> AnyView {
    failure_with(&text, &[], None)
}

/// See [`worded`].
pub fn failure_with(text: &str, fixes: &[Fix], about: Option<&str>) -> AnyView {
    let text = worded(text, fixes, about);
    view! { <p class="problem error" role="alert"><span aria-hidden="true">"✕ "</span>{text}</p> }.into_any()
}

/// Why the server didn't start something.
pub fn refusal(
    Failure { message, diagnostics, fixes, .. }: &Failure,
    link: impl Fn(&Diagnostic) -> Option<String>,
) -> AnyView {
    view! { {failure_with(message, fixes, None)}{problem_list(diagnostics, link)} }.into_any()
}

pub(super) fn problem(found: &Diagnostic) -> AnyView {
    let (class, mark) =
        if found.is_error() { ("problem error", "✕ Error: ") } else { ("problem warning", "▲ Warning: ") };
    let words = |text: &str| worded(text, &found.fixes, Some(&found.place.file));
    let hint = found.hint.as_deref().map(|hint| view! { <span class="soft">" — "{words(hint)}</span> });
    view! { <p class=class>{mark}{words(&found.message)}{hint}</p> }.into_any()
}

/// Each with its file and line, which is a link where `link` knows a page for it.
pub fn problem_list(problems: &[Diagnostic], link: impl Fn(&Diagnostic) -> Option<String>) -> AnyView {
    let item = |found: &Diagnostic| {
        let place = format!("{}{}", found.place.file, found.line.map(|line| format!(":{line}")).unwrap_or_default());
        view! { <li>{problem(found)}<a href=link(found)><code>{place}</code></a></li> }
    };
    view! { <ul class="problems">{problems.iter().map(item).collect_view()}</ul> }.into_any()
}

/// What a delete would take with it, and the errors that it would cause.
pub fn breakage(losses: Vec<String>, errors: &[Diagnostic], link: impl Fn(&Diagnostic) -> Option<String>) -> AnyView {
    let losses = losses.into_iter().map(|text| view! { <li class="problem warning">"▲ "{text}</li> });
    view! {
        <div class="breakage" tabindex="0" role="group" aria-label="What would break">
            <ul class="problems">{losses.collect_view()}</ul>
            {problem_list(errors, link)}
        </div>
    }
    .into_any()
}
