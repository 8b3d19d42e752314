//! Tokens, names and origins, against a server on loopback.

use serde_json::{Value, json};

use crate::served::Served;
use crate::support::Sandbox;

const FULL: &str = "full-token-of-this-test";
const READ: &str = "read-token-of-this-test";
pub const AS_FULL: (&str, &str) = ("authorization", "Bearer full-token-of-this-test");
pub const AS_READER: (&str, &str) = ("authorization", "Bearer read-token-of-this-test");

pub fn with_tokens(sandbox: &Sandbox, args: &[&str]) -> Served {
    Served::new(sandbox, args, &[("STARWRIGHT_TOKEN", FULL), ("STARWRIGHT_READ_TOKEN", READ)])
}

/// Each route as a request, with its part of the OpenAPI document.
pub fn operations(server: &Served) -> Vec<(String, Value)> {
    let document = server.send("GET /api/openapi.json", &[], "").json();
    let of_path = |(path, methods): (&String, &Value)| {
        let parts: Vec<_> = path.split('/').map(|part| if part.starts_with('{') { "1" } else { part }).collect();
        let request = |method: &str| format!("{} {}", method.to_uppercase(), parts.join("/"));
        methods.as_object().unwrap().iter().map(|(method, rest)| (request(method), rest.clone())).collect::<Vec<_>>()
    };
    document["paths"].as_object().unwrap().iter().flat_map(of_path).collect()
}

#[test]
fn every_route_asks_for_the_token_that_the_document_says() {
    let sandbox = Sandbox::new();
    let server = with_tokens(&sandbox, &[]);
    let (mut open, mut changing) = (Vec::new(), Vec::new());
    for (request, operation) in operations(&server) {
        let status = |headers: &[(&str, &str)]| server.send(&request, headers, "").status;
        let tokens = operation["security"].as_array().unwrap().len();
        assert_eq!(status(&[]) == 401, tokens > 0, "{request}");
        assert_eq!(status(&[("authorization", "Bearer not-a-token-of-this-test")]) == 401, tokens > 0, "{request}");
        assert_eq!(status(&[AS_READER]) == 403, tokens == 1, "{request}");
        assert!(![401, 403, 405].contains(&status(&[AS_FULL])), "{request}");
        match tokens {
            0 => open.push(request),
            1 => changing.push(request),
            _ => assert!(request.starts_with("GET") || request.starts_with("POST"), "{request}"),
        }
    }
    assert_eq!(open, ["GET /api/health", "GET /api/openapi.json", "POST /api/session", "DELETE /api/session"]);
    for request in ["PUT /api/files", "PUT /api/upload", "PUT /api/sheet", "POST /api/runs", "POST /api/rejects/decide"]
    {
        assert!(changing.iter().any(|other| other == request), "{request}");
    }
    for undeclared in ["GET /api/nothing", "DELETE /api/project", "HEAD /api/project", "POST /assets/a", "GET /runs"] {
        assert_eq!(server.send(undeclared, &[], "").status, 401, "{undeclared}");
    }
    assert_eq!(server.send("GET /api/health", &[], "").json(), json!({"status": "ok"}));
    let said = server.stop();
    assert!(said.contains("Serving") && !said.contains(FULL) && !said.contains(READ), "{said}");
}

#[test]
fn the_document_has_each_route_s_types() {
    let sandbox = Sandbox::new();
    let server = Served::new(&sandbox, &[], &[]);
    let reply = server.send("GET /api/openapi.json", &[], "");
    let document = reply.json();
    for reference in reply.body.split("\"$ref\":\"#").skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference:.60}");
    }
    let schema = |of: &Value| of["content"]["application/json"]["schema"]["$ref"].as_str().unwrap()[1..].to_owned();
    let rows = &document["paths"]["/api/rows"]["post"];
    assert_eq!(document.pointer(&schema(&rows["requestBody"])).unwrap()["required"], json!(["datastore", "limit"]));
    assert_eq!(schema(&rows["responses"]["200"]), "/components/schemas/MarkedRows");
    assert_eq!(document["paths"]["/api/runs/{id}"]["get"]["parameters"][0]["schema"]["type"], "integer");
    assert_eq!(document["paths"]["/api/upload"]["put"]["parameters"][0]["name"], "model");
    for (wrong, status) in [("GET /api/runs/first", 400), ("DELETE /api/project", 405), ("GET /api/nothing", 404)] {
        let reply = server.send(wrong, &[], "");
        assert!(reply.status == status && reply.json()["message"].as_str().is_some_and(|text| !text.is_empty()));
    }
}

#[test]
fn a_viewer_can_t_name_another_folder_in_a_draft() {
    let sandbox = Sandbox::new();
    sandbox.write("data/open.csv", "n\n1\n");
    sandbox.write("private/pay.csv", "n\n1\n");
    let server = with_tokens(&sandbox, &[]);
    let ask = |who, draft: &str| server.send("POST /api/resources", &[who], &format!(r#"{{"model": "src", {draft}}}"#));
    let elsewhere = r#""draft": {"models/src.yaml": "files: private"}"#;
    assert_eq!(ask(AS_READER, r#""draft": {}"#).json(), json!(["open.csv"]));
    assert_eq!(ask(AS_FULL, elsewhere).json(), json!(["pay.csv"]));
    assert_eq!(ask(AS_READER, elsewhere).status, 403);
    assert_eq!(ask(AS_READER, &format!(r#"{elsewhere}, "draft": {{}}"#)).status, 422);
}

#[test]
fn a_browser_signs_in_once_with_a_token_that_the_server_made() {
    let sandbox = Sandbox::new();
    let mut server = Served::new(&sandbox, &["--public-url", "https://DW.example:443/"], &[]);
    let mut cookies = Vec::new();
    for (purpose, is_read_only) in [("Sign in", false), ("Read-only", true)] {
        let link = server.says(purpose);
        let (_, token) = link.split_once("https://dw.example/sign-in#token=").unwrap();
        let origin = ("origin", "https://dw.example");
        let reply = server.send("POST /api/session", &[origin], &json!({"token": token}).to_string());
        assert!(reply.head.contains("; httponly; samesite=lax; secure") && !reply.head.contains(token));
        let cookie = reply.head.split("set-cookie: ").nth(1).unwrap().split(';').next().unwrap().to_owned();
        let session = server.send("GET /api/session", &[("cookie", &format!("other=1; {cookie}"))], "");
        assert_eq!(session.json(), json!({"has_token": true, "is_read_only": is_read_only}));
        cookies.push(cookie);
    }
    assert_eq!(server.send("PUT /api/files", &[("cookie", &cookies[0])], "[]").status, 200);
    assert_eq!(server.send("PUT /api/files", &[("cookie", &cookies[1])], "[]").status, 403);
    assert_eq!(server.send("PUT /api/files", &[("cookie", &format!("{}0", cookies[0]))], "[]").status, 401);
    for wrong in ["", "not-a-token-of-this-test"] {
        let reply = server.post("/api/session", json!({"token": wrong}));
        assert!(reply.status == 401 && !reply.head.contains("set-cookie"));
    }
    assert_eq!(server.post("/api/session", json!({"token": "a".repeat(5_000)})).status, 413);
    assert!(server.send("DELETE /api/session", &[], "").head.contains("max-age=0"));
}

#[test]
fn behind_a_proxy_only_the_public_url_is_the_server_s_own() {
    let sandbox = Sandbox::new();
    let server = with_tokens(&sandbox, &["--public-url", "https://dw.example"]);
    let proxied = ("x-forwarded-for", "192.0.2.7");
    for (host, origin, status) in [
        ("dw.example", "https://dw.example", 200),
        (&server.address, "https://dw.example", 200),
        ("dw.example", "http://dw.example", 403),
        ("dw.example", "https://dw.example:8443", 403),
        ("dw.example", "https://dw.example.other.example", 403),
        ("dw.example", "null", 403),
        ("other.example", "https://dw.example", 403),
        ("other.example", "http://other.example", 403),
    ] {
        let reply = server.send("PUT /api/files", &[AS_FULL, proxied, ("host", host), ("origin", origin)], "[]");
        assert_eq!(reply.status, status, "{host} {origin}");
    }
    let reply = Served::new(&sandbox, &[], &[]).send("GET /api/project", &[proxied], "");
    assert!(reply.status == 403 && reply.body.contains("--public-url"));
}

#[test]
fn every_reply_carries_the_policy_and_a_large_body_is_refused_unread() {
    let sandbox = Sandbox::new();
    let server = with_tokens(&sandbox, &[]);
    for (request, headers) in
        [("GET /", &[AS_FULL][..]), ("GET /", &[]), ("GET /sign-in", &[]), ("GET /api/project", &[AS_FULL])]
    {
        let head = server.send(request, headers, "").head;
        for part in ["default-src 'self'; script-src 'self' 'wasm-unsafe-eval';", "frame-ancestors 'none'", "nosniff"] {
            assert!(head.contains(part), "{request}: {part}");
        }
    }
    for (request, limit) in [("PUT /api/files", "32 MB"), ("PUT /api/upload?model=src&name=a.csv", "4 GB")] {
        let reply = server.send(request, &[AS_FULL, ("content-length", "5000000000")], "");
        assert!(reply.status == 413 && reply.body.contains(limit), "{}", reply.body);
    }
}

#[test]
fn signing_out_ends_that_cookie_alone_and_for_good() {
    let sandbox = Sandbox::new();
    let server = with_tokens(&sandbox, &[]);
    // A cookie's name has the port.
    let host = ("host", "localhost:4280");
    let [gone, kept] = [(); 2].map(|()| {
        let reply = server.send("POST /api/session", &[host], &json!({"token": FULL}).to_string());
        reply.head.split("set-cookie: ").nth(1).unwrap().split(';').next().unwrap().to_owned()
    });
    let statuses =
        |server: &Served| [&gone, &kept].map(|it| server.send("GET /api/session", &[host, ("cookie", it)], "").status);
    assert_eq!(statuses(&server), [200, 200]);
    assert_eq!(server.send("DELETE /api/session", &[host, ("cookie", &gone)], "").status, 204);
    assert_eq!(statuses(&server), [401, 200]);
    assert_eq!(statuses(&with_tokens(&sandbox, &[])), [401, 200]);
    assert_eq!(
        statuses(&Served::new(&sandbox, &[], &[("STARWRIGHT_TOKEN", "another-token-of-this-test")])),
        [401, 401]
    );
}

/// Only root can be another user, as it is in CI.
#[cfg(target_os = "linux")]
#[test]
fn on_loopback_only_the_server_s_own_user_needs_no_token() {
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::process::CommandExt;

    let sandbox = Sandbox::new();
    let mut server = Served::new(&sandbox, &[], &[]);
    assert_eq!(server.send("GET /api/session", &[], "").json(), json!({"has_token": false, "is_read_only": false}));
    let token = server.says("Sign in").split_once("/sign-in#token=").unwrap().1.to_owned();
    assert_eq!(server.post("/api/session", json!({"token": token})).status, 200);
    if sandbox.root().metadata().unwrap().uid() != 0 {
        return;
    }
    let as_nobody = |path: &str, token: &str| {
        let script = r#"exec 3<>"/dev/tcp/${0/://}"; printf 'GET %s HTTP/1.0\r\nhost: %s\r\n%s\r\n' "$1" "$0" "$2" >&3; head -1 <&3"#;
        let header = if token.is_empty() { String::new() } else { format!("authorization: Bearer {token}\r\n") };
        let mut bash = std::process::Command::new("bash");
        let output = bash.args(["-c", script, &server.address, path, &header]).current_dir("/").uid(65534).output();
        String::from_utf8(output.unwrap().stdout).unwrap()[9..12].to_owned()
    };
    assert_eq!([as_nobody("/api/project", ""), as_nobody("/runs", "")], ["401", "401"]);
    assert_eq!([as_nobody("/api/project", &token), as_nobody("/api/health", "")], ["200", "200"]);
}
