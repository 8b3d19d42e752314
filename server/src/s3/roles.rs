//! Temporary credentials, from a program, a web identity or a metadata service. No message quotes what these give.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use ureq::http::{Response, Uri};
use ureq::{Agent, Body};

use super::credentials::Keys;
use super::profile::{Profile, aws_host};
use super::{element, variable};
use crate::error::{Context, Error, Result};
use crate::net;

const INSTANCE_SERVICE: &str = "http://169.254.169.254";
const CONTAINER_SERVICE: &str = "http://169.254.170.2";
/// Such a service is next door, or not there at all.
const METADATA_TIMEOUT: Duration = Duration::from_secs(3);
const TOKEN_SERVICE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// A profile's `credential_process`.
    Process(String),
    WebIdentity {
        role: String,
        token_file: String,
        service: String,
        certificates: Option<PathBuf>,
    },
    /// Each has its service's address.
    Container(String),
    Instance(String),
}

impl Role {
    pub fn web_identity(profile: &Profile, role: String, token_file: String) -> Result<Self> {
        let service = profile.endpoint("sts").unwrap_or(format!("https://{}", aws_host("sts", &profile.region()?)));
        Ok(Self::WebIdentity { role, token_file, service, certificates: profile.certificates() })
    }

    pub fn of_machine() -> Result<Self> {
        let relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").map(|it| format!("{CONTAINER_SERVICE}{it}"));
        if let Some(url) = relative.or_else(|| variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")) {
            return Ok(Self::Container(url));
        }
        if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
            return Err(Error::Failed("there are no credentials for S3, and AWS_EC2_METADATA_DISABLED is set".into()));
        }
        let service = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT").unwrap_or(INSTANCE_SERVICE.to_owned());
        Ok(Self::Instance(service.trim_end_matches('/').to_owned()))
    }

    pub fn keys(&self) -> Result<Keys> {
        match self {
            Self::Process(command) => from_process(command).at("the profile's credential_process"),
            Self::WebIdentity { role, token_file, service, certificates } => {
                from_web_identity(role, token_file, service, certificates.as_ref()).at("AWS's token service")
            }
            Self::Container(url) => from_container(url).at("the container's metadata service"),
            Self::Instance(service) => from_instance(service).at("the machine's metadata service"),
        }
    }
}

fn no_keys() -> Error {
    Error::Failed("it gave no credentials".to_owned())
}

fn from_json(text: &[u8]) -> Result<Keys> {
    serde_json::from_slice(text).map_err(|_| no_keys())
}

fn from_process(command: &str) -> Result<Keys> {
    let words = shlex::split(command).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or_else(|| Error::Failed("it is no command".to_owned()))?;
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().at(program)?;
    if !output.status.success() {
        return Err(Error::Failed(format!("{program} failed ({}): run it yourself to see why", output.status)));
    }
    from_json(&output.stdout)
}

fn text(reply: Result<Response<Body>, ureq::Error>) -> Result<String> {
    let unanswered = |error| Error::Failed(net::cause(error));
    let mut reply = reply.map_err(unanswered)?;
    let text = reply.body_mut().read_to_string().map_err(unanswered)?;
    if reply.status().is_success() {
        return Ok(text);
    }
    let code = element(&text, "Code").map(|code| format!(" ({code})")).unwrap_or_default();
    Err(Error::Failed(format!("it replied {}{code}", reply.status())))
}

fn from_web_identity(role: &str, token_file: &str, service: &str, certificates: Option<&PathBuf>) -> Result<Keys> {
    let (token, url) = (std::fs::read_to_string(token_file).at(token_file)?, service.parse::<Uri>().at("its address")?);
    let session = variable("AWS_ROLE_SESSION_NAME").unwrap_or("starwright".to_owned());
    let config = net::config(&url, certificates.map(PathBuf::as_path)).map_err(Error::Failed)?;
    let reply = text(config.timeout_global(Some(TOKEN_SERVICE_TIMEOUT)).build().new_agent().post(&url).send_form([
        ("Action", "AssumeRoleWithWebIdentity"),
        ("Version", "2011-06-15"),
        ("RoleArn", role),
        ("RoleSessionName", &session),
        ("WebIdentityToken", token.trim()),
    ]))?;
    Ok(Keys {
        access_key_id: element(&reply, "AccessKeyId").ok_or_else(no_keys)?,
        secret_access_key: element(&reply, "SecretAccessKey").ok_or_else(no_keys)?,
        session_token: element(&reply, "SessionToken"),
        expiration: element(&reply, "Expiration").and_then(|time| time.parse().ok()),
    })
}

/// It goes through no proxy.
fn metadata_agent() -> Agent {
    let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    config.timeout_global(Some(METADATA_TIMEOUT)).build().new_agent()
}

fn from_container(url: &str) -> Result<Keys> {
    let token = match variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        Some(file) => Some(std::fs::read_to_string(&file).at(file)?),
        None => variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
    };
    let request = token.iter().fold(metadata_agent().get(url), |it, token| it.header("Authorization", token.trim()));
    from_json(text(request.call())?.as_bytes())
}

fn from_instance(service: &str) -> Result<Keys> {
    let agent = metadata_agent();
    let request = agent.put(format!("{service}/latest/api/token")).header("X-aws-ec2-metadata-token-ttl-seconds", "60");
    let token = text(request.send_empty())?;
    let get = |role: &str| {
        let request = agent.get(format!("{service}/latest/meta-data/iam/security-credentials/{role}"));
        text(request.header("X-aws-ec2-metadata-token", token.trim()).call())
    };
    from_json(get(get("")?.lines().next().ok_or_else(no_keys)?)?.as_bytes())
}
