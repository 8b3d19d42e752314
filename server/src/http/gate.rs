//! Who may come in: the server's tokens, and the names that it goes by.

use std::net::IpAddr;
use std::str::FromStr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri, header};
use sha2::{Digest, Sha256};
use starwright_core::api::Visitor;

use super::route::Right;
use crate::error::{Context, Result};

const MIN_TOKEN: usize = 16;

/// The default is that of a server on loopback, which asks for no token.
#[derive(Default)]
pub struct Gate {
    pub token: Option<Token>,
    /// Counts only beside `token`.
    pub read_token: Option<Token>,
    pub public_url: Option<PublicUrl>,
    /// What `--host` said, unless that is loopback.
    pub host: Option<String>,
}

impl Gate {
    /// What a request's credentials allow. A header that is there decides, even if it is wrong.
    pub fn right(&self, headers: &HeaderMap) -> Right {
        if self.token.is_none() {
            return Right::Change;
        }
        // A proxy may pass on `Basic` credentials of its own.
        let bearer = text(headers, "authorization").and_then(|value| value.split_once(' '));
        if let Some((_, token)) = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            return self.find(token.trim(), |token| token.0.clone()).map_or(Right::None, |(_, right)| right);
        }
        let name = self.cookie_name(headers);
        let lines = headers.get_all(header::COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let right = |cookie: &str| {
            let (_, value) = cookie.trim().split_once('=').filter(|(key, _)| *key == name)?;
            self.find(value, Token::cookie).map(|(_, right)| right)
        };
        lines.filter_map(|line| line.split(';').filter_map(right).max()).max().unwrap_or(Right::None)
    }

    pub fn visitor(&self, right: Right) -> Visitor {
        Visitor { has_token: self.token.is_some(), is_read_only: right < Right::Change }
    }

    /// The `Set-Cookie` that signs a browser in with this token, if it is one of the server's.
    pub fn sign_in(&self, token: &str, headers: &HeaderMap) -> Option<(String, Right)> {
        const DAYS: u32 = 90;
        let (token, right) = self.find(token.trim(), |token| token.0.clone())?;
        Some((self.set_cookie(&token.cookie(), DAYS * 86_400, headers), right))
    }

    pub fn sign_out(&self, headers: &HeaderMap) -> String {
        self.set_cookie("", 0, headers)
    }

    /// Digests are compared, so the time that it takes tells nothing of a token.
    fn find(&self, given: &str, form: impl Fn(&Token) -> String) -> Option<(&Token, Right)> {
        let known = [(&self.read_token, Right::View), (&self.token, Right::Change)];
        let mut known = known.into_iter().filter_map(|(token, right)| Some((token.as_ref()?, right)));
        known.find(|(token, _)| Sha256::digest(form(token)) == Sha256::digest(given))
    }

    fn set_cookie(&self, value: &str, seconds: u32, headers: &HeaderMap) -> String {
        let is_secure = text(headers, "origin").is_some_and(|origin| origin.starts_with("https://"));
        let (name, secure) = (self.cookie_name(headers), if is_secure { "; Secure" } else { "" });
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }

    /// A browser keeps cookies by host alone, so two servers on one machine need a name each.
    fn cookie_name(&self, headers: &HeaderMap) -> String {
        let port = text(headers, "host").and_then(|host| host.parse::<Authority>().ok()?.port_u16());
        format!("starwright-{}", port.unwrap_or_default())
    }

    /// Any port will do, so that a tunnel works. An address is safe, since another site can point only a name here.
    pub fn answers_to(&self, host: &str) -> bool {
        let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
        let name = authority.host().trim_matches(['[', ']']);
        let public = self.public_url.as_ref().map(|url| url.host.as_str());
        [Some("localhost"), public, self.host.as_deref()]
            .into_iter()
            .flatten()
            .any(|own| own.eq_ignore_ascii_case(name))
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback() || self.host.is_some())
    }

    /// A proxy may or may not pass `Host` on, so the public URL counts with any.
    pub fn is_own_origin(&self, origin: &str, host: &str) -> bool {
        let is_direct = origin.strip_prefix("http://") == Some(host);
        match &self.public_url {
            Some(public) => origin == public.origin || (is_direct && !public.host.eq_ignore_ascii_case(host)),
            None => is_direct,
        }
    }
}

/// A header that isn't text reads as empty, which matches nothing.
pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Has no `Debug` or `Display`, so that it gets into no message by accident.
#[derive(Clone, PartialEq)]
pub struct Token(String);

impl Token {
    pub fn random() -> Result<Self> {
        let mut bytes = [0; 20];
        getrandom::fill(&mut bytes).at("making a token")?;
        Ok(Self(hex::encode(bytes)))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// What a browser keeps in the token's place.
    fn cookie(&self) -> String {
        hex::encode(Sha256::digest(format!("starwright cookie {}", self.0)))
    }
}

impl FromStr for Token {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() < MIN_TOKEN || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!("a token is at least {MIN_TOKEN} ASCII characters, without spaces"));
        }
        Ok(Self(text.to_owned()))
    }
}

/// Where users reach the server, as a browser spells it.
#[derive(Clone, Debug)]
pub struct PublicUrl {
    pub origin: String,
    host: String,
}

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || "write it like https://warehouse.example.com, without a path".to_owned();
        let uri: Uri = text.to_lowercase().parse().map_err(|_| wrong())?;
        let (scheme, authority) = uri.scheme_str().zip(uri.authority()).ok_or_else(wrong)?;
        let (_, usual) =
            [("http", ":80"), ("https", ":443")].into_iter().find(|(known, _)| *known == scheme).ok_or_else(wrong)?;
        if uri.path() != "/" || text.contains(['@', '?', '#']) || authority.host().is_empty() {
            return Err(wrong());
        }
        let place = authority.as_str().strip_suffix(usual).unwrap_or(authority.as_str());
        Ok(Self { origin: format!("{scheme}://{place}"), host: authority.host().trim_matches(['[', ']']).to_owned() })
    }
}
