//! Which credentials a bucket is given. None of these types has `Debug` or `Display`.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use starwright_core::project::S3Credentials;

use super::profile::Profile;
use super::roles::Role;
use super::variable;
use crate::error::{Error, Result};

/// Temporary keys are renewed this long before they expire.
const MARGIN: TimeDelta = TimeDelta::minutes(5);

/// With the names that AWS's services and helper programs give them.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Keys {
    pub access_key_id: String,
    pub secret_access_key: String,
    #[serde(alias = "Token")]
    pub session_token: Option<String>,
    pub expiration: Option<DateTime<Utc>>,
}

impl Keys {
    /// From three variables or settings. `None` if the first two are both absent.
    fn given(names: [&str; 3], value: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        match names.map(value) {
            [None, None, _] => Ok(None),
            [Some(access_key_id), Some(secret_access_key), session_token] => {
                Ok(Some(Self { access_key_id, secret_access_key, session_token, expiration: None }))
            }
            _ => Err(Error::Failed(format!("S3 needs both {} and {}, and only one is set", names[0], names[1]))),
        }
    }

    /// Hiding a letter or two wherever they occur would only spoil the message.
    pub fn hide_in(&self, message: String) -> String {
        let all = [&self.secret_access_key, &self.access_key_id].into_iter().chain(&self.session_token);
        all.filter(|key| key.len() > 2).fold(message, |message, key| message.replace(key, "***"))
    }
}

pub(super) enum Credentials {
    Anonymous,
    Fixed(Keys),
    Temporary(Role),
}

impl Credentials {
    /// It reaches no server, and runs no program.
    pub fn find(profile: &Profile, allowed: S3Credentials) -> Result<Self> {
        if allowed == S3Credentials::Anonymous {
            return Ok(Self::Anonymous);
        }
        if !profile.is_named {
            let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
            if let Some(keys) = Keys::given(names, variable)? {
                return Ok(Self::Fixed(keys));
            }
            if let Some((role, token_file)) = variable("AWS_ROLE_ARN").zip(variable("AWS_WEB_IDENTITY_TOKEN_FILE")) {
                return Role::web_identity(profile, role, token_file).map(Self::Temporary);
            }
        }
        if let Some(found) = Self::of_profile(profile)? {
            return Ok(found);
        }
        if allowed == S3Credentials::Metadata {
            return Role::of_machine().map(Self::Temporary);
        }
        let remedy = match profile.is_named {
            true => format!("the AWS profile {} has no keys", profile.name),
            false => "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE".to_owned(),
        };
        Err(Error::Failed(format!(
            "there are no credentials for S3: {remedy}. A metadata service is asked only if the project says so"
        )))
    }

    fn of_profile(profile: &Profile) -> Result<Option<Self>> {
        if let Some((role, token_file)) = profile.get("role_arn").zip(profile.get("web_identity_token_file")) {
            return Role::web_identity(profile, role, token_file).map(|role| Some(Self::Temporary(role)));
        }
        // Its own keys would then sign in as someone else than it means.
        if ["role_arn", "sso_session", "sso_start_url"].iter().any(|key| profile.get(key).is_some()) {
            let name = &profile.name;
            return Err(Error::Failed(format!(
                "the AWS profile {name} assumes a role or uses single sign-on, which takes the AWS command line: use \
                 another profile, with credential_process = aws configure export-credentials --profile={name}"
            )));
        }
        let keys =
            Keys::given(["aws_access_key_id", "aws_secret_access_key", "aws_session_token"], |it| profile.get(it))?;
        Ok(keys.map(Self::Fixed).or_else(|| Some(Self::Temporary(Role::Process(profile.get("credential_process")?)))))
    }

    /// For a request that is about to be made.
    pub fn keys(&self) -> Result<Option<Keys>> {
        static ISSUED: LazyLock<Mutex<HashMap<Role, Keys>>> = LazyLock::new(Mutex::default);
        let role = match self {
            Self::Anonymous => return Ok(None),
            Self::Fixed(keys) => return Ok(Some(keys.clone())),
            Self::Temporary(role) => role,
        };
        let mut issued = ISSUED.lock().unwrap_or_else(PoisonError::into_inner);
        if issued.get(role).is_none_or(|keys| keys.expiration.is_some_and(|end| end < Utc::now() + MARGIN)) {
            let mut keys = role.keys()?;
            // A program may give others later, also without saying so.
            keys.expiration.get_or_insert(Utc::now() + MARGIN * 3);
            issued.insert(role.clone(), keys);
        }
        Ok(issued.get(role).cloned())
    }
}
