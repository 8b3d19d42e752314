//! Files in S3, on a real server. Every command is given a loopback address for the store and for the metadata service.

mod credentials;
mod exports;
mod faults;
pub mod relay;
mod sources;

use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use relay::Relay;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use serde::Deserialize;

use crate::support::{Sandbox, assert_has, lend, said};

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Server {
    port: u16,
    endpoint: String,
    bucket: String,
    access_key: String,
    secret_key: String,
    extensions: String,
}

static SERVER: LazyLock<(Server, std::process::Child)> = LazyLock::new(|| lend("s3"));

/// A project whose model `s3` is a new, empty prefix, which it reaches through a relay.
struct Remote {
    project: Sandbox,
    server: Server,
    relay: Relay,
    prefix: String,
}

impl Remote {
    fn new() -> Self {
        Self::on(SERVER.0.clone())
    }

    fn on(server: Server) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let prefix = format!("case {}", MADE.fetch_add(1, Ordering::Relaxed));
        let remote = Self { project: Sandbox::new(), relay: Relay::to(server.port), server, prefix };
        remote.model("");
        remote
    }

    fn url(&self) -> String {
        format!("s3://{}/{}", self.server.bucket, self.prefix)
    }

    fn model(&self, access: &str) {
        self.project.write("models/s3.yaml", format!("files: {}\ns3: {{{access}}}\n", self.url()));
    }

    fn signer(&self, name: &str) -> (Bucket, Credentials, String) {
        let Server { endpoint, bucket, access_key, secret_key, .. } = &self.server;
        let bucket = Bucket::new(endpoint.parse().unwrap(), UrlStyle::Path, bucket.clone(), "us-east-1").unwrap();
        (bucket, Credentials::new(access_key, secret_key), format!("{}/{name}", self.prefix))
    }

    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let (bucket, keys, key) = self.signer(name);
        let put = || agent().put(bucket.put_object(Some(&keys), &key).sign(MINUTE).as_str()).send(bytes.as_ref());
        // A busy store may answer 500, which every client of S3 tries again.
        let again = |_| {
            std::thread::sleep(Duration::from_secs(2));
            put()
        };
        put().or_else(again).or_else(again).unwrap();
    }

    fn get(&self, name: &str) -> Option<Vec<u8>> {
        let (bucket, keys, key) = self.signer(name);
        let mut reply = agent().get(bucket.get_object(Some(&keys), &key).sign(MINUTE).as_str()).call().ok()?;
        Some(reply.body_mut().with_config().limit(u64::MAX).read_to_vec().unwrap())
    }

    fn delete(&self, name: &str) {
        let (bucket, keys, key) = self.signer(name);
        agent().delete(bucket.delete_object(Some(&keys), &key).sign(MINUTE).as_str()).call().unwrap();
    }

    /// With nothing of this machine's AWS configuration.
    fn without_keys(&self, args: &[&str]) -> Command {
        let mut command = self.project.command_without_aws();
        command.env("AWS_SHARED_CREDENTIALS_FILE", self.project.root().join("aws/credentials"));
        command.env("AWS_ENDPOINT_URL", self.relay.url()).env("AWS_EC2_METADATA_SERVICE_ENDPOINT", self.relay.url());
        command.env("STARWRIGHT_EXTENSIONS", &self.server.extensions);
        command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.without_keys(args);
        command.env("AWS_ACCESS_KEY_ID", &self.server.access_key).env("AWS_SECRET_ACCESS_KEY", &self.server.secret_key);
        command
    }

    #[track_caller]
    fn ends(&self, status: i32, args: &[&str]) -> String {
        ends(status, &mut self.command(args))
    }

    /// Declares `s3.s`, with an `id` and a `name`, and loads it into `dw.t`.
    fn interface(&self, settings: &str, strategy: &str) {
        self.project.write("models/s3/s.yaml", format!("{settings}\ncolumns: {{id: INTEGER, name: VARCHAR}}"));
        self.project.write("models/dw/t.yaml", "columns: {id: INTEGER, name: VARCHAR}");
        let body = "target: dw.t\nsources: {s: s3.s}\nmappings: {id: s.id, name: s.name}";
        self.project.write("interfaces/t.yaml", format!("{body}\nload: {{strategy: {strategy}}}"));
    }

    fn rows(&self) -> Vec<String> {
        self.project.query("FROM dw.t ORDER BY ALL")
    }

    /// The names of the project's files, at any depth, that hold this text.
    fn files_with(&self, text: &str) -> Vec<String> {
        let (mut found, mut pending) = (Vec::new(), vec![self.project.root().to_owned()]);
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if memchr::memmem::find(&std::fs::read(&path).unwrap(), text.as_bytes()).is_some() {
                found.push(path.strip_prefix(self.project.root()).unwrap().to_string_lossy().into_owned());
            }
        }
        found
    }
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().new_agent()
}

/// Gives what it said, in which there is no key.
#[track_caller]
fn ends(status: i32, command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{}", said(&output));
    assert!(!said(&output).contains("s3cret") && !said(&output).contains("X-Amz"), "{}", said(&output));
    said(&output)
}

/// Too many bytes for the buffers of a connection.
fn many_rows(name: &str) -> String {
    (0..3000).fold("id,name\n".to_owned(), |text, id| text + &format!("{id},{}\n", name.repeat(8000 / name.len())))
}
