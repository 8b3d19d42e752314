//! `strategies/NAME.yaml`: a strategy of the project's own, which is one `SELECT`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Strategy, is_default};
use crate::types::DataType;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct OwnStrategy {
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// What each interface that uses the strategy sets under `load.options`. `{{name}}` stands for one in `changes`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: IndexMap<String, StrategyOption>,
    /// A `SELECT` over `incoming` and `stored` that gives each changed row with its `_op`: insert, update or delete.
    /// `{{key}}`, `{{mapped}}` and `{{columns}}` stand for lists of the target's columns, and `{{s.key}}` for one with an alias.
    pub changes: String,
}

impl OwnStrategy {
    /// What a new one starts as, which is a merge.
    pub fn template() -> Self {
        let changes = "SELECT *, 'insert' AS _op\n\
            FROM incoming ANTI JOIN stored USING ({{key}})\n\
            UNION ALL BY NAME\n\
            SELECT i.*, 'update' AS _op\n\
            FROM incoming i JOIN stored s USING ({{key}})\n\
            WHERE row({{i.mapped}}) IS DISTINCT FROM row({{s.mapped}})\n";
        Self { changes: changes.to_owned(), ..Self::default() }
    }

    /// An interface that named it would get the built-in strategy.
    pub fn check_name(name: &str) -> Result<(), String> {
        match Strategy::built_in(name) {
            Some(strategy) => Err(format!("`{}` is the name of a built-in strategy", strategy.word())),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct StrategyOption {
    /// `column` or `columns` for those of the target, or else a type such as INTEGER.
    #[serde(rename = "type")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub kind: OptionKind,
    /// Without one, each interface must set the option.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<OptionValue>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum OptionKind {
    Column,
    Columns,
    Value(DataType),
}

impl OptionKind {
    pub fn names_columns(&self) -> bool {
        !matches!(self, Self::Value(_))
    }
}

impl TryFrom<String> for OptionKind {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "column" => Ok(Self::Column),
            "columns" => Ok(Self::Columns),
            _ => text
                .parse()
                .map(Self::Value)
                .map_err(|why| format!("{why}. An option can also be a column, or columns")),
        }
    }
}

impl From<OptionKind> for String {
    fn from(kind: OptionKind) -> String {
        match kind {
            OptionKind::Column => "column".to_owned(),
            OptionKind::Columns => "columns".to_owned(),
            OptionKind::Value(data_type) => data_type.to_string(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a value, or a list of columns such as [a, b]")]
pub enum OptionValue {
    One(String),
    List(Vec<String>),
}

impl OptionValue {
    pub fn items(&self) -> &[String] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::List(items) => items,
        }
    }

    pub fn items_mut(&mut self) -> &mut [String] {
        match self {
            Self::One(item) => std::slice::from_mut(item),
            Self::List(items) => items,
        }
    }

    /// With its `$`, if it names a variable.
    pub fn variable(&self) -> Option<&String> {
        if let Self::One(text) = self { Some(text).filter(|text| text.starts_with('$')) } else { None }
    }

    pub fn variable_mut(&mut self) -> Option<&mut String> {
        if let Self::One(text) = self { Some(text).filter(|text| text.starts_with('$')) } else { None }
    }
}
