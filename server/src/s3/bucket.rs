//! Signed requests to one bucket. A request's address has its credentials, so no message has that.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rusty_s3::{S3Action, UrlStyle};
use starwright_core::project::{S3Access, S3Url};
use ureq::http::{Method, Request, Response, StatusCode, Uri};
use ureq::{Agent, Body};

use super::credentials::{Credentials, Keys};
use super::element;
use super::profile::{Profile, aws_host, is_region};
use crate::error::{Context, Error, Result};
use crate::net;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
/// As long as AWS lets a signature in a header last.
const SIGNATURE_LASTS: Duration = Duration::from_secs(15 * 60);
const RETRY_WAITS: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(400), Duration::from_millis(1600)];
/// How many requests are made at once.
pub(super) const CONNECTIONS: usize = 8;

#[derive(Clone)]
pub struct Bucket(Arc<Connection>);

struct Connection {
    name: String,
    /// `None` for AWS's own.
    endpoint: Option<Uri>,
    /// The store corrects one that isn't the bucket's.
    region: Mutex<String>,
    credentials: Credentials,
    certificates: Option<PathBuf>,
    agent: Agent,
}

/// Why a request has failed.
pub(super) enum Fault {
    /// Another try may succeed.
    Passing(String),
    /// The object isn't the one that was asked for, or is gone.
    Replaced,
    Final(String),
}

impl From<ureq::Error> for Fault {
    fn from(error: ureq::Error) -> Self {
        // A server that is silent has been waited for long enough.
        let is_final = net::is_refused_certificate(&error) || matches!(error, ureq::Error::Timeout(_));
        (if is_final { Self::Final } else { Self::Passing })(net::cause(error))
    }
}

/// What signs a request.
pub(super) struct Signer {
    pub bucket: rusty_s3::Bucket,
    credentials: Option<rusty_s3::Credentials>,
    keys: Option<Keys>,
}

impl Signer {
    pub fn credentials(&self) -> Option<&rusty_s3::Credentials> {
        self.credentials.as_ref()
    }
}

impl Bucket {
    /// Fails if there are no credentials. It reaches no server.
    pub fn new(url: &S3Url, access: &S3Access) -> Result<Self> {
        let profile = Profile::find(&access.profile)?;
        let credentials = Credentials::find(&profile, access.credentials)?;
        let (endpoint, region) = (profile.endpoint("s3").map(|it| endpoint(&it)).transpose()?, profile.region()?);
        let address = address(endpoint.as_ref(), &region, &url.bucket)?.base_url().as_str().parse().at(url)?;
        let certificates = profile.certificates();
        let agent = (net::config(&address, certificates.as_deref()).map_err(Error::Failed)?)
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .timeout_per_write(Some(SILENCE_TIMEOUT))
            .max_idle_connections_per_host(CONNECTIONS)
            .build()
            .new_agent();
        let (name, region) = (url.bucket.clone(), Mutex::new(region));
        Ok(Self(Arc::new(Connection { name, endpoint, region, credentials, certificates, agent })))
    }

    /// Tells it from a bucket of the same name in another store.
    pub(super) fn identity(&self) -> String {
        format!("{:?} {}", self.0.endpoint, self.0.name)
    }

    pub(super) fn endpoint(&self) -> Option<&Uri> {
        self.0.endpoint.as_ref()
    }

    /// The file that the AWS configuration says to trust.
    pub(super) fn certificates(&self) -> Option<String> {
        self.0.certificates.as_ref().map(|path| path.to_string_lossy().into_owned())
    }

    pub(super) fn keys(&self) -> Result<Option<Keys>> {
        self.0.credentials.keys()
    }

    pub(super) fn address(&self) -> Result<rusty_s3::Bucket> {
        address(self.endpoint(), &self.0.region.lock().unwrap_or_else(PoisonError::into_inner), &self.0.name)
    }

    /// Gives `None` if the object has been replaced.
    pub(super) fn retrying<T>(&self, mut attempt: impl FnMut(&Signer) -> Result<T, Fault>) -> Result<Option<T>> {
        let mut waits = RETRY_WAITS.into_iter();
        loop {
            let keys = self.keys()?;
            let credentials = keys.clone().map(|it| {
                let token = it.session_token.unwrap_or_default();
                rusty_s3::Credentials::new_with_token(it.access_key_id, it.secret_access_key, token)
            });
            let signer = Signer { bucket: self.address()?, credentials, keys };
            match (attempt(&signer), waits.next()) {
                (Ok(done), _) => return Ok(Some(done)),
                (Err(Fault::Replaced), _) => return Ok(None),
                (Err(Fault::Passing(_)), Some(wait)) => std::thread::sleep(wait),
                (Err(Fault::Passing(why) | Fault::Final(why)), _) => {
                    let why = signer.keys.iter().fold(why, |why, keys| keys.hide_in(why));
                    let store = signer.bucket.base_url().origin().ascii_serialization();
                    return Err(Error::Failed(format!("S3 at {store}: {why}")));
                }
            }
        }
    }

    /// For a request that is about no version of an object.
    pub(super) fn persisting<T>(&self, attempt: impl FnMut(&Signer) -> Result<T, Fault>) -> Result<T> {
        self.retrying(attempt)?.ok_or_else(|| Error::Failed("S3 lacks what was asked for".to_owned()))
    }

    /// Only a success is a response.
    pub(super) fn send<'a, A: S3Action<'a>>(
        &self,
        action: &A,
        headers: &[(&str, String)],
        body: Option<&[u8]>,
    ) -> Result<Response<Body>, Fault> {
        let method = Method::from_bytes(A::METHOD.to_str().as_bytes()).unwrap_or_default();
        let request = Request::builder().method(method).uri(action.sign(SIGNATURE_LASTS).as_str());
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let malformed = |_| Fault::Final("no request can be made for that name".to_owned());
        let reply = match body {
            Some(body) => self.0.agent.run(request.body(body).map_err(malformed)?)?,
            None => self.0.agent.run(request.body(()).map_err(malformed)?)?,
        };
        if reply.status().is_success() { Ok(reply) } else { Err(self.refusal(reply)) }
    }

    fn refusal(&self, mut reply: Response<Body>) -> Fault {
        let (status, text) = (reply.status(), reply.body_mut().read_to_string().unwrap_or_default());
        let (code, why) = (element(&text, "Code").unwrap_or_default(), said(status, &text));
        let named = reply.headers().get("x-amz-bucket-region").and_then(|it| it.to_str().ok()).map(str::to_owned);
        if let Some(region) = named.or_else(|| element(&text, "Region")).filter(|region| is_region(region))
            && [StatusCode::MOVED_PERMANENTLY, StatusCode::TEMPORARY_REDIRECT, StatusCode::BAD_REQUEST]
                .contains(&status)
        {
            *self.0.region.lock().unwrap_or_else(PoisonError::into_inner) = region;
            return Fault::Passing(why);
        }
        match status {
            StatusCode::PRECONDITION_FAILED | StatusCode::RANGE_NOT_SATISFIABLE => Fault::Replaced,
            StatusCode::NOT_FOUND if code == "NoSuchKey" => Fault::Replaced,
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => Fault::Passing(why),
            _ if code == "RequestTimeout" => Fault::Passing(why),
            _ => Fault::Final(why),
        }
    }
}

/// The rest of an error's document may quote the request.
pub(super) fn said(status: StatusCode, text: &str) -> String {
    match (element(text, "Code"), element(text, "Message").filter(|it| !it.contains("X-Amz-"))) {
        (Some(code), Some(message)) => format!("it replied {code}: {}", message.trim_end_matches('.')),
        (Some(code), None) => format!("it replied {code}"),
        _ => format!("it replied {status}"),
    }
}

fn endpoint(text: &str) -> Result<Uri> {
    let is_plain = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && !text.contains(['@', '?']);
    let refusal = || Error::Failed("the endpoint for S3 must look like https://host:port, with no password".to_owned());
    text.parse().ok().filter(is_plain).ok_or_else(refusal)
}

/// AWS has the bucket in the host's name, unless its certificate couldn't cover that. Other stores have it in the path.
fn address(endpoint: Option<&Uri>, region: &str, name: &str) -> Result<rusty_s3::Bucket> {
    let is_label = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let style = if endpoint.is_none() && is_label { UrlStyle::VirtualHost } else { UrlStyle::Path };
    let url = endpoint.map_or_else(|| format!("https://{}", aws_host("s3", region)), Uri::to_string);
    rusty_s3::Bucket::new(url.parse().at("the endpoint for S3")?, style, name.to_owned(), region.to_owned()).at(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_aws_has_the_bucket_in_the_host_s_name() {
        let shown = |store: Option<&str>, region, name| {
            address(store.map(|it| endpoint(it).unwrap()).as_ref(), region, name).unwrap().base_url().to_string()
        };
        assert_eq!(shown(None, "eu-west-2", "lake"), "https://lake.s3.eu-west-2.amazonaws.com/");
        assert_eq!(shown(None, "cn-north-1", "a.b"), "https://s3.cn-north-1.amazonaws.com.cn/a.b/");
        assert_eq!(shown(Some("http://127.0.0.1:9000/s3"), "auto", "lake"), "http://127.0.0.1:9000/s3/lake/");
        assert!(["127.0.0.1:9000", "http://id:key@127.0.0.1"].iter().all(|it| endpoint(it).is_err()));
    }
}
