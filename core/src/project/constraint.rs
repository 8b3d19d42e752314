//! What every row of a datastore must satisfy.

use serde::{Deserialize, Serialize};

use super::{DatastoreRef, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ConstraintFile", into = "ConstraintFile")]
pub struct Constraint {
    pub rule: Rule,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    PrimaryKey(Vec<String>),
    AlternateKey(Vec<String>),
    /// These columns hold the primary key, else the natural key, of a row of `to`.
    Reference {
        columns: Vec<String>,
        to: DatastoreRef,
    },
    Check(String),
}

impl Rule {
    pub fn columns(&self) -> &[String] {
        match self {
            Self::PrimaryKey(columns) | Self::AlternateKey(columns) | Self::Reference { columns, .. } => columns,
            Self::Check(_) => &[],
        }
    }
}

impl From<Rule> for Constraint {
    fn from(rule: Rule) -> Self {
        Self { rule, description: String::new() }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConstraintFile {
    #[serde(skip_serializing_if = "is_default")]
    primary_key: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    alternate_key: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    reference: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    to: Option<DatastoreRef>,
    #[serde(skip_serializing_if = "is_default")]
    check: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    description: String,
}

impl TryFrom<ConstraintFile> for Constraint {
    type Error = &'static str;

    fn try_from(file: ConstraintFile) -> Result<Self, Self::Error> {
        let rule = match (file.primary_key, file.alternate_key, file.reference, file.to, file.check) {
            (Some(columns), None, None, None, None) => Rule::PrimaryKey(columns),
            (None, Some(columns), None, None, None) => Rule::AlternateKey(columns),
            (None, None, Some(columns), Some(to), None) => Rule::Reference { columns, to },
            (None, None, None, None, Some(condition)) => Rule::Check(condition),
            _ => {
                return Err("a constraint is one of `primary_key`, `alternate_key`, `check`, or `reference` with `to`");
            }
        };
        Ok(Self { rule, description: file.description })
    }
}

impl From<Constraint> for ConstraintFile {
    fn from(Constraint { rule, description }: Constraint) -> Self {
        let file = Self { description, ..Self::default() };
        match rule {
            Rule::PrimaryKey(columns) => Self { primary_key: Some(columns), ..file },
            Rule::AlternateKey(columns) => Self { alternate_key: Some(columns), ..file },
            Rule::Reference { columns, to } => Self { reference: Some(columns), to: Some(to), ..file },
            Rule::Check(condition) => Self { check: Some(condition), ..file },
        }
    }
}
