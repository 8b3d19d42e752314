//! Where a Trino is, and how to sign in to it.

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::{HeaderValue, Uri};

/// Has no `Debug` or `Display`, so it can't be printed by accident.
#[derive(Clone)]
pub struct Address {
    /// The scheme, host and port.
    pub(super) origin: Uri,
    /// A token names its user itself.
    pub(super) user: Option<HeaderValue>,
    pub(super) authorization: Option<HeaderValue>,
}

impl Address {
    /// From the decoded parts of a URL. The error says what the URL must be, and repeats no value.
    pub fn new(is_secure: bool, parts: &[(String, String)]) -> Result<Self, String> {
        const PARTS: [&str; 5] = ["host", "port", "user", "password", "access_token"];
        if let Some((name, _)) = parts.iter().find(|(name, _)| !PARTS.contains(&name.as_str())) {
            return Err(format!("must not have a `{name}`: only `access_token` may follow its port"));
        }
        let [host, port, user, password, token] =
            PARTS.map(|name| parts.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str()));
        let authorization = match (user, password, token) {
            (_, Some(_), Some(_)) => return Err("must have a password or an `access_token`, and not both".to_owned()),
            (None, _, None) => return Err("must name a user, as in https://user@host".to_owned()),
            (Some(user), Some(password), _) => {
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
            }
            (.., token) => token.map(|token| format!("Bearer {token}")),
        };
        if authorization.is_some() && !is_secure {
            return Err("must start with https://, since a password or token is never sent without TLS".to_owned());
        }
        let host = host.map(|host| if host.contains(':') { format!("[{host}]") } else { host.to_owned() });
        let (scheme, port) = (if is_secure { "https" } else { "http" }, port.map(|port| format!(":{port}")));
        let origin = host.and_then(|host| format!("{scheme}://{host}{}", port.unwrap_or_default()).parse().ok());
        let header = |value: Option<&str>| {
            value.map(HeaderValue::from_str).transpose().map_err(|_| "must have no control character".to_owned())
        };
        Ok(Self {
            origin: origin.ok_or("must name one host")?,
            user: header(user)?,
            authorization: header(authorization.as_deref())?,
        })
    }

    /// Whether a link in a reply leads back to this server, so that it may be sent the credentials.
    pub(super) fn has(&self, link: &Uri) -> bool {
        let place = |it: &Uri| {
            let usual = if it.scheme_str() == Some("https") { 443 } else { 80 };
            (it.scheme().cloned(), it.host().map(str::to_ascii_lowercase), it.port_u16().unwrap_or(usual))
        };
        place(link) == place(&self.origin)
    }
}
