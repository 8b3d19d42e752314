//! What a plan's webhook is told, and how it is reached.

use serde_json::json;
use starwright_core::api::{Delivery, Run, Status};

use crate::hook::Hook;
use crate::operate::appending;
use crate::support::{Sandbox, said};
use crate::tls::TlsServer;

fn run(sandbox: &Sandbox, when: &str, url: &str, environment: &[(&str, &str)]) -> Run {
    sandbox.write("plans/p.yaml", format!("webhook: {{url_from: HOOK, when: {when}}}\n"));
    let mut command = sandbox.command();
    command.args(["run", "--plan", "p", "--json"]).env_clear().env("HOOK", format!("{url}/s3cret"));
    let output = command.envs(environment.iter().copied()).output().unwrap();
    assert!(!said(&output).contains("s3cret"));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn call(url: &str, environment: &[(&str, &str)]) -> Delivery {
    run(&Sandbox::new(), "always", url, environment).deliveries.remove(0)
}

#[test]
fn it_hears_the_outcome_that_it_asked_for_and_its_url_stays_secret() {
    let (sandbox, hook) = (appending(), Hook::new(&["404 Not Found"]));
    assert!(run(&sandbox, "failure", &hook.url, &[]).deliveries.is_empty());
    let refused = run(&sandbox, "success", &hook.url, &[]);
    assert!(refused.status == Status::Succeeded && refused.deliveries[0].has_failed);
    assert_eq!(hook.bodies().iter().map(|it| &it["steps"][0]["read"]).collect::<Vec<_>>(), [1000]);
    sandbox.write("data/s.csv", "n\nx\n");
    assert!(run(&sandbox, "success", &hook.url, &[]).deliveries.is_empty());
    assert!(!run(&sandbox, "failure", &hook.url, &[]).deliveries[0].has_failed);
    assert_eq!(hook.bodies()[0]["text"], "case: run 4 of p failed at quick");
}

#[test]
fn it_gets_counts_constraints_files_and_lines_and_no_values() {
    let hook = Hook::new(&[]);
    for (file, expression, wanted) in [
        ("n,iban\n1,DE00\n2,DE00,x\n", "s.n", &["1 row rejected by fields", "data/s.csv:3 [fields]"][..]),
        ("n\n1\nDE00\n", "CAST(s.n AS INTEGER)", &["data/s.csv:3 [expression]", "mappings.c0"]),
        ("1,DE00\n", "s.n", &["in data/s.csv:1"]),
        ("n\n1\n\"DE00\n", "s.n", &["in data/s.csv:3"]),
        ("n\n", "s.n", &["it failed at \"Check that there are rows\""]),
    ] {
        let sandbox = Sandbox::new();
        sandbox.map("n: VARCHAR", &[("VARCHAR", expression)]);
        sandbox.write("data/s.csv", "n\n1\n");
        sandbox.run().unwrap();
        sandbox.write("data/s.csv", file);
        assert_eq!(run(&sandbox, "failure", &hook.url, &[]).status, Status::Failed, "{file}");
        let body = hook.bodies().remove(0);
        let error = body["steps"][0]["error"].as_str().unwrap();
        assert!(!body.to_string().contains("DE00") && wanted.iter().all(|part| error.contains(part)), "{body}");
    }
}

#[test]
fn what_may_pass_is_tried_again() {
    let hook = Hook::new(&["", "429 Slow\r\nretry-after: 0", "503 Away\r\nretry-after: 0"]);
    assert_eq!(call(&hook.url, &[]).outcome, "it replied 200 OK, at try 4");
    let bodies = hook.bodies();
    assert!(bodies.len() == 4 && bodies.iter().all(|body| *body == bodies[0]));
    let hook = Hook::new(&["500 Oops\r\nretry-after: 0"; 4]);
    assert!(call(&hook.url, &[]).has_failed && hook.calls().len() == 4);
}

#[test]
fn a_timeout_is_tried_again() {
    assert_eq!(call(&Hook::new(&["stall"]).url, &[]).outcome, "it replied 200 OK, at try 2");
}

#[test]
fn a_proxy_gets_only_the_calls_of_its_scheme() {
    let (hook, proxy) = (Hook::new(&[]), Hook::new(&[]));
    for (environment, is_proxied) in [
        (&[("HTTPS_PROXY", &*proxy.url)][..], false),
        (&[("http_proxy", &proxy.url)], true),
        (&[("HTTP_PROXY", &proxy.url), ("HTTPS_PROXY", &hook.url)], true),
        (&[("ALL_PROXY", &proxy.url)], true),
        (&[("HTTP_PROXY", &proxy.url), ("NO_PROXY", "localhost, 127.0.0.0/8")], false),
        (&[("HTTP_PROXY", &proxy.url), ("no_proxy", "*")], false),
    ] {
        assert!(!call(&hook.url, environment).has_failed, "{environment:?}");
        assert_eq!(
            (proxy.calls().len(), hook.calls().len()),
            if is_proxied { (1, 0) } else { (0, 1) },
            "{environment:?}"
        );
    }
}

#[test]
fn it_trusts_the_certificates_that_it_is_pointed_to_and_no_others() {
    let server = TlsServer::start("https", "(_, reply) => reply.end()");
    assert_eq!(call(&server.url, &[("SSL_CERT_FILE", &server.authority)]).outcome, "it replied 200 OK");
    let refused = call(&server.url, &[]);
    assert!(refused.has_failed && refused.outcome.contains("certificate"), "{refused:?}");
}

#[test]
fn a_run_s_address_has_its_context() {
    let (sandbox, hook) = (Sandbox::new(), Hook::new(&[]));
    sandbox.write("starwright.yaml", "format: 1\nname: case\ncontexts: {prod: {}}\n");
    sandbox.write("plans/p.yaml", format!("webhook: {{url: '{}'}}\n", hook.url));
    let server = crate::served::Served::new(&sandbox, &[], &[("no_proxy", "*")]);
    for context in ["prod", ""] {
        server.post(&format!("/api/runs?context={context}"), json!({"plan": "p"}));
        let (body, url) = (hook.next(), format!("http://{}/runs/1?context={context}", server.address));
        assert!(body["url"] == url && body["text"].as_str().unwrap().ends_with(&url), "{body}");
    }
}
