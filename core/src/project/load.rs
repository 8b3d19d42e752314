//! An interface's `load` settings.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use super::{is_default, words};

words!(Strategy {
    #[default]
    Replace = "replace",
    Append = "append",
    Merge = "merge",
    Dimension = "dimension",
    Hierarchy = "hierarchy",
});

impl Strategy {
    pub fn has_members(self) -> bool {
        matches!(self, Self::Dimension | Self::Hierarchy)
    }
}

words!(SiblingOrder {
    #[default]
    Name = "name",
    Input = "input",
});

words!(
    /// What a merge does with a stored key that the source no longer has.
    Missing {
        #[default]
        Keep = "keep",
        Delete = "delete",
        /// Sets the column with the role `deleted`.
        Close = "close",
    }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Load {
    /// An interface with a target must name one: no strategy is harmless enough to be assumed.
    #[serde(skip_serializing_if = "is_default")]
    pub strategy: Option<Strategy>,
    /// An expression for when a row changed. Without it, the run's instant serves.
    #[serde(skip_serializing_if = "is_default")]
    pub changed_on: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub order: SiblingOrder,
    #[serde(skip_serializing_if = "is_default")]
    pub missing: Missing,
    #[serde(skip_serializing_if = "is_default")]
    pub max_rejects: MaxRejects,
    #[serde(skip_serializing_if = "is_default")]
    pub allow_empty: bool,
    #[serde(skip_serializing_if = "Clone::clone")]
    pub analyze: bool,
    /// A run of this interface also runs those that read its target.
    #[serde(skip_serializing_if = "is_default")]
    pub refresh_dependents: bool,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            strategy: None,
            changed_on: None,
            order: SiblingOrder::Name,
            refresh_dependents: false,
            missing: Missing::Keep,
            max_rejects: MaxRejects::default(),
            allow_empty: false,
            analyze: true,
        }
    }
}

/// How many of the rows that the source gives may be rejected before the step fails.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum MaxRejects {
    Count(u64),
    Percent(f64),
    Unlimited,
}

impl Default for MaxRejects {
    fn default() -> Self {
        Self::Count(0)
    }
}

impl FromStr for MaxRejects {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let limit = match text.trim().strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Self::Percent),
            None if text.trim().eq_ignore_ascii_case("unlimited") => Some(Self::Unlimited),
            None => text.trim().parse().ok().map(Self::Count),
        };
        limit.ok_or_else(|| format!("`{text}` is not a count, a share such as 1%, or `unlimited`"))
    }
}

impl TryFrom<String> for MaxRejects {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for MaxRejects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
            Self::Unlimited => f.write_str("unlimited"),
        }
    }
}

impl Serialize for MaxRejects {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => serializer.serialize_u64(*count),
            other => serializer.collect_str(other),
        }
    }
}
