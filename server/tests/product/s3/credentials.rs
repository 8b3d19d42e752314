//! Where credentials come from, and that they go nowhere else.

use serde_json::json;
use starwright_core::design::share::SharedInterface;

use super::faults::store_of;
use super::*;
use crate::tls::TlsServer;

fn with_one_object() -> Remote {
    let remote = Remote::new();
    remote.interface("", "replace");
    remote.put("s.csv", "id,name\n1,a\n");
    remote
}

fn keys_as_json(Server { access_key, secret_key, .. }: &Server) -> String {
    json!({"Version": 1, "AccessKeyId": access_key, "SecretAccessKey": secret_key, "Expiration": "2100-01-01T00:00:00Z"})
        .to_string()
}

#[test]
fn a_metadata_service_is_asked_only_if_the_model_says_so() {
    let remote = with_one_object();
    let keys = keys_as_json(&remote.server);
    let service = Relay::answering(move |request| match request.split(' ').nth(1).unwrap() {
        "/latest/api/token" if request.starts_with("PUT") => ("200 OK".into(), "ticket".into()),
        _ if !request.contains(": ticket") => ("401 Unauthorized".into(), String::new()),
        "/latest/meta-data/iam/security-credentials/" => ("200 OK".into(), "loader\n".into()),
        "/latest/meta-data/iam/security-credentials/loader" | "/task" => ("200 OK".into(), keys.clone()),
        _ => ("404 Not Found".into(), String::new()),
    });
    let on_machine = |status, args: &[&str]| {
        ends(status, remote.without_keys(args).env("AWS_EC2_METADATA_SERVICE_ENDPOINT", service.url()))
    };
    let in_container = |status| {
        let mut command = remote.without_keys(&["run"]);
        command.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/task", service.url()));
        ends(status, command.env("AWS_CONTAINER_AUTHORIZATION_TOKEN", "ticket"))
    };
    for said in [on_machine(0, &["check"]), on_machine(1, &["run"]), on_machine(1, &["tables", "s3"]), in_container(1)]
    {
        assert_has(&said, &["there are no credentials for S3: set AWS_ACCESS_KEY_ID"]);
    }
    remote.model("credentials: metadata");
    assert!(!on_machine(0, &["check"]).contains("credentials"));
    assert_eq!([service.requests(), remote.relay.requests()].concat(), [""; 0]);

    on_machine(0, &["run"]);
    assert_eq!((service.requests().len(), remote.rows()), (3, vec!["1|a".to_owned()]));
    in_container(0);
    assert_eq!(service.requests().len(), 1);
    assert_eq!(remote.files_with("s3cret"), [""; 0]);
}

#[test]
fn a_profile_gives_keys_and_an_endpoint() {
    let (remote, elsewhere) = (with_one_object(), Relay::answering(|_| ("403 Forbidden".into(), String::new())));
    let (Server { access_key, secret_key, .. }, url) = (&remote.server, remote.relay.url());
    let keys = format!("aws_access_key_id = {access_key}\naws_secret_access_key = {secret_key}");
    remote.project.write("aws/credentials", format!("[default]\n{keys}\n[own]\n{keys}\n[role]\n{keys}\n"));
    remote.project.write("aws/keys.json", keys_as_json(&remote.server));
    let config = format!(
        "[profile own]\nservices = store\n[services store]\ns3 =\n  endpoint_url = {url}\n\
         [profile program]\ncredential_process = cat 'aws/keys.json'\n[profile broken]\ncredential_process = cat aws/credentials\n\
         [profile role]\nrole_arn = arn:aws:iam::1:role/x\nsource_profile = role\n"
    );
    remote.project.write("aws/config", config);
    let with = |status, profile: &str| ends(status, remote.without_keys(&["tables", "s3"]).env("AWS_PROFILE", profile));
    ["", "own", "program"].into_iter().for_each(|profile| assert_has(&with(0, profile), &["s.csv"]));
    assert_has(&with(1, "absent"), &["lacks the profile that AWS_PROFILE names"]);
    assert_has(&with(1, "broken"), &["credential_process: it gave no credentials"]);
    assert_has(&with(1, "role"), &["assumes a role"]);

    remote.model("profile: own");
    ends(0, remote.command(&["run"]).env("AWS_ENDPOINT_URL", elsewhere.url()).env("AWS_SECRET_ACCESS_KEY", "other"));
    assert_eq!((elsewhere.requests().len(), remote.rows()), (0, vec!["1|a".to_owned()]));
}

#[test]
fn a_web_identity_is_exchanged_for_a_session() {
    let remote = Remote::new();
    let key = format!("{}/s.csv", remote.prefix);
    let aws = Relay::answering(move |request| match request {
        _ if request.contains("RoleArn=loader") && request.ends_with("WebIdentityToken=s3cret-proof") => {
            let keys = "<AccessKeyId>id</AccessKeyId><SecretAccessKey>key</SecretAccessKey>";
            ("200 OK".into(), format!("<Credentials>{keys}<SessionToken>s3cret-session</SessionToken></Credentials>"))
        }
        _ if request.contains("X-Amz-Security-Token=s3cret-session") => store_of(request, &key, ""),
        _ => ("403 Forbidden".into(), String::new()),
    });
    remote.project.write("aws/token", "s3cret-proof\n");
    let mut command = remote.without_keys(&["tables", "s3"]);
    command.env("AWS_ENDPOINT_URL", aws.url()).env("AWS_ROLE_ARN", "loader");
    assert_has(&ends(0, command.env("AWS_WEB_IDENTITY_TOKEN_FILE", "aws/token")), &["s.csv"]);
}

#[test]
fn a_refusal_has_its_cause_and_no_key() {
    let remote = with_one_object();
    let with = |name, value: &str| ends(1, remote.command(&["run"]).env(name, value));
    assert_has(&with("AWS_SECRET_ACCESS_KEY", "s3cret-wrong"), &["SignatureDoesNotMatch"]);
    assert_has(&with("AWS_ACCESS_KEY_ID", "s3cret-unknown"), &["InvalidAccessKeyId"]);
    assert_has(&with("AWS_SECRET_ACCESS_KEY", ""), &["only one is set"]);
    assert_has(&with("AWS_ENDPOINT_URL", &remote.relay.url().replace("//", "//me:s3cret@")), &["with no password"]);
    let quoting = "<Error><Code>Denied</Code><Message>s3cret-id may not</Message></Error>";
    let store = Relay::answering(move |_| ("403 Forbidden".into(), quoting.into()));
    assert_has(&with("AWS_ENDPOINT_URL", &store.url()), &["Denied: *** may not"]);

    remote.model("credentials: anonymous");
    remote.relay.requests();
    assert_has(&remote.ends(1, &["run"]), &["AccessDenied"]);
    assert!(!remote.relay.requests()[0].contains("X-Amz"));
    remote.project.write("models/s3.yaml", "files: s3://absent/x");
    assert_has(&remote.ends(1, &["tables", "s3"]), &["NoSuchBucket"]);
    assert_eq!(remote.files_with("s3cret"), [""; 0]);

    for (address, why) in [("s3://id:s3cret@lake/x", "no secret belongs"), ("gs://lake/x", "like s3://bucket/prefix")] {
        remote.project.write("models/s3.yaml", format!("files: {address}"));
        assert_has(&remote.ends(1, &["check"]), &["models/s3.yaml:1", why]);
    }
}

#[test]
fn a_link_has_the_rows_and_nothing_of_the_bucket() {
    let remote = with_one_object();
    remote.model("credentials: metadata");
    let said = remote.ends(0, &["share", "t", "--rows"]);
    let shared = SharedInterface::decode(said.lines().next().unwrap().split_once('#').unwrap().1).unwrap();
    let all = format!("{shared:?}");
    assert!(
        !shared.samples().is_empty() && ["s3cret", "s3://", "metadata"].iter().all(|it| !all.contains(it)),
        "{all}"
    );
}

#[test]
fn a_model_and_a_lake_trust_the_certificates_that_they_are_pointed_to() {
    let remote = with_one_object();
    let pass_on = format!(
        "client => stream.pipeline(client, net.connect({}, '127.0.0.1'), client, () => {{}})",
        remote.server.port
    );
    let store = TlsServer::start("tls", &pass_on);
    let lake = format!("warehouse: {{ducklake: {{catalog: lake.sqlite, files: '{}/lake'}}}}", remote.url());
    remote.project.write("starwright.yaml", format!("format: 1\nname: case\n{lake}"));
    let with = |status, args: &[&str], variable: &str| {
        let mut command = remote.command(args);
        // That proxy is for the other scheme.
        command.env("AWS_ENDPOINT_URL", &store.url).env("HTTP_PROXY", remote.relay.url().replace("//", "//me:s3cret@"));
        ends(status, command.env(variable, &store.authority))
    };
    assert_has(&with(1, &["run"], "UNUSED"), &["certificate"]);
    assert_has(&with(0, &["run"], "AWS_CA_BUNDLE"), &["1 inserted"]);
    assert_has(&with(0, &["query", "FROM dw.t", "--format", "csv"], "SSL_CERT_FILE"), &["1,a"]);
    assert_eq!(remote.relay.requests(), [""; 0]);
}
