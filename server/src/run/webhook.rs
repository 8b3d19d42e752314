//! A plan's webhook. Its URL is often its secret, so no message has it.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::json;
use starwright_core::api::{Delivery, Run, Status};
use starwright_core::project::{Webhook, When};
use ureq::http::{StatusCode, Uri, header};

use super::deliver::delivery;
use crate::engine::Engine;
use crate::net;

const TIMEOUT: Duration = Duration::from_secs(10);
const TRIES: u32 = 4;
/// A server that asks for a longer wait is not called again.
const MAX_WAIT: Duration = Duration::from_secs(120);

/// A call that fails is noted, and changes nothing of what was loaded. `None` if none is due.
pub(super) fn call(engine: &Engine, webhook: &Webhook, run: &Run) -> Option<Delivery> {
    let is_due = match webhook.when {
        When::Always => true,
        When::Success => run.status.has_loaded(),
        When::Failure => !run.status.has_loaded(),
        When::Warning => run.status != Status::Succeeded,
    };
    is_due.then(|| delivery(Delivery::WEBHOOK.to_owned(), post(webhook, &message(engine, run))))
}

/// `text` is what chat services show. No part has a value of a row.
fn message(engine: &Engine, run: &Run) -> String {
    let (project, plan) = (&engine.project.settings.name, run.ask.plan.as_deref().unwrap_or_default());
    let cause = if run.status == Status::Warned { Status::Warned } else { Status::Failed };
    let failed: Vec<_> = run.steps.iter().filter(|step| step.status == cause).map(|step| &*step.interface).collect();
    let at = if failed.is_empty() { String::new() } else { format!(" at {}", failed.join(", ")) };
    let context = run.context.as_ref().map(|context| format!(" ({context})")).unwrap_or_default();
    let steps = run.steps.iter().map(|step| {
        let mut fields = json!(step.counts);
        (fields["interface"], fields["status"]) = (json!(step.interface), json!(step.status));
        (fields["seconds"], fields["error"]) = (json!(step.seconds), json!(step.error_without_values()));
        (fields["rejected_by"], fields["rejected_at"]) = (json!(step.rejected_by), json!(step.rejected_at));
        let missing =
            step.missing.iter().map(|it| json!({"lookup": it.lookup, "datastore": it.datastore, "rows": it.rows}));
        (fields["missing"], fields["stale"]) = (missing.collect(), json!(Vec::from_iter(step.stale_sources())));
        fields
    });
    let url = format!("{}{}", engine.url.as_deref().unwrap_or_default(), run.address());
    let why = run.error.as_ref().and_then(|error| error.lines().next()).map(|it| format!(": {it}")).unwrap_or_default();
    let link = engine.url.as_ref().map(|_| format!("\n{url}")).unwrap_or_default();
    let text = format!("{project}{context}: run {} of {plan} {}{at}{why}{link}", run.id, run.status.word());
    json!({
        "text": text, "project": project, "context": run.context, "plan": plan, "version": run.version, "run": run.id,
        "url": url, "status": run.status, "started": run.started, "seconds": run.seconds, "error": run.error,
        "steps": steps.collect::<Vec<_>>(),
    })
    .to_string()
}

fn post(webhook: &Webhook, body: &str) -> Result<String, String> {
    let url = match &webhook.url_from {
        Some(name) => std::env::var(name).map_err(|_| format!("the environment variable {name} is not set"))?,
        None => webhook.url.clone().unwrap_or_default(),
    };
    let url = url.parse().ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")));
    let url = url.ok_or("its address is not an http or https URL")?;
    let agent = net::config(&url, None)?.timeout_global(Some(TIMEOUT)).build().new_agent();
    let mut tries = 0;
    loop {
        tries += 1;
        let last = if tries > 1 { format!(", at try {tries}") } else { String::new() };
        let (failure, wait) = match agent.post(&url).content_type("application/json").send(body) {
            Ok(reply) if reply.status().is_success() => return Ok(format!("it replied {}{last}", reply.status())),
            Ok(reply) => {
                let (status, asked) = (reply.status(), reply.headers().get(header::RETRY_AFTER));
                let may_pass = status.is_server_error()
                    || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status);
                let wait = wait_after(tries, asked.and_then(|it| it.to_str().ok()), Utc::now());
                (format!("it replied {status}"), wait.filter(|_| may_pass))
            }
            Err(error) => {
                let is_final = net::is_refused_certificate(&error);
                (cause(error), wait_after(tries, None, Utc::now()).filter(|_| !is_final))
            }
        };
        std::thread::sleep(wait.ok_or(failure + &last)?);
    }
}

fn cause(error: ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => format!("it gave no reply in {} s", TIMEOUT.as_secs()),
        other => net::cause(other),
    }
}

/// `None` if there is to be no other try. `asked` is a `Retry-After`: seconds, or a date.
fn wait_after(tries: u32, asked: Option<&str>, now: DateTime<Utc>) -> Option<Duration> {
    let until =
        |date| DateTime::parse_from_rfc2822(date).map(|date| (date.to_utc() - now).to_std().unwrap_or_default());
    let asked = asked.map(str::trim).and_then(|it| it.parse().map(Duration::from_secs).or_else(|_| until(it)).ok());
    Some(asked.unwrap_or(Duration::from_secs(1 << (tries - 1)))).filter(|wait| tries < TRIES && *wait <= MAX_WAIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_unless_the_server_names_one() {
        let now = "2024-05-01T10:00:00Z".parse().unwrap();
        let seconds = |tries, asked| wait_after(tries, asked, now).map(|wait| wait.as_secs());
        assert_eq!([1, 2, 3, 4].map(|tries| seconds(tries, None)), [Some(1), Some(2), Some(4), None]);
        for (asked, wait) in [
            ("30", Some(30)),
            ("Wed, 01 May 2024 10:01:00 GMT", Some(60)),
            ("Wed, 01 May 2024 09:00:00 GMT", Some(0)),
            ("soon", Some(2)),
            ("3600", None),
        ] {
            assert_eq!(seconds(2, Some(asked)), wait, "{asked}");
        }
    }
}
