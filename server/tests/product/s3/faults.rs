//! What happens to an object, or to the store, in the middle of a load.

use std::io::{BufRead, BufReader, Write};

use super::*;

const SUMMARY: &str = "SELECT count(*), min(name) = max(name), left(min(name), 3) FROM dw.t";

/// With one row loaded, and many more to load.
fn loaded(remote: Remote) -> Remote {
    remote.interface("", "replace");
    remote.put("s.csv", "id,name\n1,old\n");
    remote.ends(0, &["run"]);
    remote.put("s.csv", many_rows("new"));
    remote.relay.requests();
    remote
}

/// Runs, and does something once the download has begun. That says whether the connection lasts.
fn run_with(remote: &Remote, status: i32, meanwhile: impl FnOnce() -> bool) -> String {
    let (begun, go) = remote.relay.hold();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| remote.ends(status, &["run"]));
        begun.recv_timeout(MINUTE).unwrap();
        go.send(meanwhile()).unwrap();
        run.join().unwrap()
    })
}

#[test]
fn an_object_that_is_replaced_during_a_read_fails_the_step() {
    for lasts in [true, false] {
        let remote = loaded(Remote::new());
        let said = run_with(&remote, 1, || (remote.put("s.csv", many_rows("two")), lasts).1);
        assert_has(&said, &[&format!("{}/s.csv was replaced or deleted while it was read", remote.url())]);
        assert_eq!(remote.rows(), ["1|old"]);
        remote.ends(0, &["run"]);
        assert_eq!(remote.project.query(SUMMARY), ["3000|true|two"]);
    }
}

#[test]
fn a_download_that_is_cut_goes_on_from_where_it_was() {
    let remote = loaded(Remote::new());
    run_with(&remote, 0, || false);
    assert_eq!(remote.project.query(SUMMARY), ["3000|true|new"]);
    assert_eq!(remote.relay.requests().iter().filter(|it| it.contains("range: bytes=")).count(), 1);
}

#[test]
fn a_store_that_stops_fails_the_step_and_the_next_run_is_whole() {
    // So that only one installs what is missing.
    LazyLock::force(&SERVER);
    let (server, mut lender) = lend("s3");
    let (mut input, mut answers) =
        (lender.stdin.take().unwrap(), BufReader::new(lender.stdout.take().unwrap()).lines());
    let mut tell = |what| assert_eq!(writeln!(input, "{what}").and(answers.next().unwrap()).unwrap(), "done");
    let remote = loaded(Remote::on(server));
    let said = run_with(&remote, 1, || (tell("kill"), true).1);
    assert_has(&said, &[&format!("{}/s.csv: S3 at {}: it ", remote.url(), remote.relay.url())]);
    assert_eq!(remote.rows(), ["1|old"]);
    assert_has(&remote.ends(1, &["run"]), &[&format!("{}: S3 at {}: it ", remote.url(), remote.relay.url())]);
    tell("start");
    remote.ends(0, &["run"]);
    assert_eq!(remote.project.query(SUMMARY), ["3000|true|new"]);
    drop(input);
    lender.wait().unwrap();
}

#[test]
fn a_run_can_be_cancelled_while_the_store_is_silent() {
    let remote = loaded(Remote::new());
    let ((begun, _go), run) = (remote.relay.hold(), remote.command(&["run"]).spawn().unwrap());
    begun.recv_timeout(MINUTE).unwrap();
    assert!(Command::new("kill").args(["-INT", &run.id().to_string()]).status().unwrap().success());
    assert_has(&said(&run.wait_with_output().unwrap()), &["cancelled"]);
    assert_eq!(remote.rows(), ["1|old"]);
}

/// Answers listings with this one object, and anything else with its rows.
pub(super) fn store_of(request: &str, key: &str, more: &str) -> (String, String) {
    let object = format!("<Contents><Key>{key}</Key><Size>12</Size><ETag>\"1\"</ETag></Contents>{more}");
    let listing =
        format!(r#"<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{object}</ListBucketResult>"#);
    ("200 OK".to_owned(), if request.contains("list-type=2") { listing } else { "id,name\n1,a\n".to_owned() })
}

#[test]
fn a_store_s_odd_replies_load_nothing() {
    let remote = Remote::new();
    remote.interface("resource: '*/.*/s.csv'\ninbox: true", "append");
    let run = |answer: Relay| ends(1, remote.command(&["run"]).env("AWS_ENDPOINT_URL", answer.url()));
    let listing = |name: &str, more: &'static str| {
        let key = format!("{}/{name}", remote.prefix);
        Relay::answering(move |request| store_of(request, &key, more))
    };
    assert_has(&run(listing("a/.b/s.csv", "<IsTruncated>true</IsTruncated>")), &["its reply is no listing"]);
    assert_has(&run(listing("a/.b/s.csv", "<NextContinuationToken>1</NextContinuationToken>")), &["the same page"]);
    assert_has(&run(listing("a/../s.csv", "")), &["can't be asked for"]);
    assert_has(
        &run(Relay::answering(|_| ("200 OK".into(), "<html>Sign in</html>".into()))),
        &["its reply is no listing"],
    );
    assert_has(&run(Relay::answering(|_| ("503 Slow Down".into(), String::new()))), &["it replied 503"]);
    assert_eq!(remote.rows(), [""; 0]);
}

#[test]
fn a_bucket_in_another_region_is_asked_there() {
    let remote = Remote::new();
    remote.interface("", "replace");
    let key = format!("{}/s.csv", remote.prefix);
    let store = Relay::answering(move |request| match request.contains("/eu-north-1/s3/aws4_request") {
        true => store_of(request, &key, ""),
        false => ("301 Moved Permanently\r\nx-amz-bucket-region: eu-north-1".to_owned(), String::new()),
    });
    ends(0, remote.command(&["run"]).env("AWS_ENDPOINT_URL", store.url()));
    assert_eq!(remote.rows(), ["1|a"]);
}
