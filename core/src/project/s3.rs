//! A place in an S3 bucket, and how to sign in there. No secret is ever here.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{is_default, words};

const SCHEME: &str = "s3://";

/// `s3://bucket/key`, of an object or of a prefix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct S3Url {
    pub bucket: String,
    /// Without a `/` at either end. Empty for the whole bucket.
    pub key: String,
}

impl S3Url {
    /// What a new model has until its address is typed. No bucket is asked for it.
    pub const PLACEHOLDER: &str = SCHEME;

    pub fn is_one(text: &str) -> bool {
        text.starts_with(SCHEME)
    }

    /// Passes a path on disk, and of the addresses only a proper one in S3.
    pub fn check(place: &str) -> Result<(), &'static str> {
        if place.contains("://") && place != Self::PLACEHOLDER { Self::parse(place).map(drop) } else { Ok(()) }
    }

    /// The message never repeats the text, which may have a secret in it.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let rest = text.strip_prefix(SCHEME).ok_or("an address in S3 is written like s3://bucket/prefix")?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let key = key.trim_end_matches('/');
        if bucket.contains([':', '@']) || rest.contains('?') {
            return Err("an address in S3 has only a bucket and a path: credentials and the endpoint go in the AWS \
                variables or a profile, since no secret belongs in a project's files");
        }
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(is_allowed) {
            return Err("a bucket's name has letters, digits, dots and hyphens, as in s3://bucket/prefix");
        }
        if key.contains('*') {
            return Err("an address in S3 has no wildcard: a pattern belongs in a datastore");
        }
        let is_odd = |part: &str| ["", ".", ".."].contains(&part) || part.contains(char::is_control);
        if !key.is_empty() && key.split('/').any(is_odd) {
            return Err("no part of a path in S3 can be empty, . or .., or have a control character");
        }
        Ok(Self { bucket: bucket.to_owned(), key: key.to_owned() })
    }

    /// What the key of each object under it starts with.
    pub fn prefix(&self) -> String {
        if self.key.is_empty() { String::new() } else { format!("{}/", self.key) }
    }

    /// The rest of the other's key, if that lies under this.
    pub fn path_to<'a>(&self, other: &'a Self) -> Option<&'a str> {
        other.key.strip_prefix(&self.prefix()).filter(|_| self.bucket == other.bucket)
    }
}

impl fmt::Display for S3Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}{}{}", self.bucket, if self.key.is_empty() { "" } else { "/" }, self.key)
    }
}

/// How to sign in to S3.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct S3Access {
    /// A profile of the AWS configuration, which then comes before the AWS variables.
    #[serde(skip_serializing_if = "is_default")]
    pub profile: String,
    #[serde(skip_serializing_if = "is_default")]
    pub credentials: S3Credentials,
}

words!(S3Credentials {
    /// Those of the AWS variables or a profile.
    #[default]
    Given = "given",
    /// The same or, if there are none, those of the machine's or container's metadata service.
    Metadata = "metadata",
    /// Requests aren't signed, as for a public bucket.
    Anonymous = "anonymous",
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_bucket_and_a_plain_path() {
        let shown = |text| S3Url::parse(text).map(|url| (url.to_string(), url.prefix()));
        assert_eq!(shown("s3://lake/"), Ok(("s3://lake".to_owned(), String::new())));
        assert_eq!(shown("s3://lake/a b/é/"), Ok(("s3://lake/a b/é".to_owned(), "a b/é/".to_owned())));
        for text in ["s3://", "s3://id:k/ey@lake/a", "s3://lake/a?s3_secret=x", "s3://lake/a/../b", "s3://lake//a"] {
            assert!(shown(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_prefix_ends_at_a_slash() {
        let [prefix, inside, beside, elsewhere] =
            ["s3://b/in", "s3://b/in/x/y", "s3://b/inner/y", "s3://c/in/y"].map(|it| S3Url::parse(it).unwrap());
        assert_eq!([&inside, &beside, &elsewhere].map(|it| prefix.path_to(it)), [Some("x/y"), None, None]);
    }
}
