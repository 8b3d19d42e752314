//! How things are named, and which file holds each.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use heck::ToSnakeCase;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Place};

const MAX_NAME_BYTES: usize = 200;

/// `model.datastore`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct DatastoreRef {
    pub model: String,
    pub name: String,
}

impl DatastoreRef {
    pub fn new(model: impl Into<String>, name: impl Into<String>) -> Self {
        Self { model: model.into(), name: name.into() }
    }
}

impl FromStr for DatastoreRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('.') {
            Some((model, name)) if !model.is_empty() && !name.is_empty() => Ok(Self::new(model, name)),
            _ => Err(format!("`{text}` is not a datastore: write it as model.datastore")),
        }
    }
}

impl TryFrom<String> for DatastoreRef {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<DatastoreRef> for String {
    fn from(reference: DatastoreRef) -> String {
        reference.to_string()
    }
}

impl fmt::Display for DatastoreRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.model, self.name)
    }
}

/// Whatever has a file of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Object {
    Settings,
    Model(String),
    Datastore(DatastoreRef),
    Interface(String),
    Layout(String),
    Plan(String),
    Strategy(String),
    Test(String),
}

impl Object {
    pub fn file(&self) -> String {
        match self {
            Self::Settings => "starwright.yaml".to_owned(),
            Self::Model(name) => format!("models/{name}.yaml"),
            Self::Datastore(DatastoreRef { model, name }) => format!("models/{model}/{name}.yaml"),
            Self::Interface(name) => format!("interfaces/{name}.yaml"),
            Self::Layout(name) => format!("layout/{name}.yaml"),
            Self::Plan(name) => format!("plans/{name}.yaml"),
            Self::Strategy(name) => format!("strategies/{name}.yaml"),
            Self::Test(name) => format!("tests/{name}.yaml"),
        }
    }

    /// The object that a file at this path would hold, or why none would.
    pub fn of_file(path: &str) -> Result<Self, String> {
        let stem = path.strip_suffix(".yaml").ok_or("a project file's name ends in .yaml")?;
        let named = |name: &str| check_name(name).map(|()| name.to_owned());
        match stem.split('/').collect::<Vec<_>>()[..] {
            ["starwright"] => Ok(Self::Settings),
            ["models", name] => Ok(Self::Model(named(name)?)),
            ["models", model, name] => Ok(Self::Datastore(DatastoreRef::new(named(model)?, named(name)?))),
            ["interfaces", name] => Ok(Self::Interface(named(name)?)),
            ["layout", name] => Ok(Self::Layout(named(name)?)),
            ["plans", name] => Ok(Self::Plan(named(name)?)),
            ["strategies", name] => Ok(Self::Strategy(named(name)?)),
            ["tests", name] => Ok(Self::Test(named(name)?)),
            _ => {
                Err("project files belong directly in models/, models/MODEL/, interfaces/, plans/, strategies/, tests/ or layout/"
                    .to_owned())
            }
        }
    }
}

/// The name of a model, datastore or interface is also a file name, a part of a URL and a selector.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.trim() != name {
        return Err("a name can't be empty, or start or end with a space".to_owned());
    }
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("a name can't be longer than {MAX_NAME_BYTES} bytes"));
    }
    match name.chars().find(|c| c.is_control() || (c.is_ascii() && !c.is_alphanumeric() && !"_- ".contains(*c))) {
        Some(other) => Err(format!("a name can't hold {other:?}: use letters, digits, spaces, _ and -")),
        None => Ok(()),
    }
}

/// The name that an object made from a file or table gets: `Order Lines` and `OrderLines` become `order_lines`.
pub fn object_name(original: &str) -> String {
    Some(original.to_snake_case()).filter(|name| !name.is_empty()).unwrap_or_else(|| "unnamed".to_owned())
}

/// `wanted`, or else the first of `wanted_2`, `wanted_3`… that is free.
pub fn unique_name(wanted: &str, taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|n| format!("{wanted}_{n}"));
    std::iter::once(wanted.to_owned()).chain(numbered).find(|name| !taken(name)).unwrap_or_default()
}

/// Names of columns, aliases and variables match without regard to letter case.
pub fn fold(name: &str) -> String {
    name.to_lowercase()
}

pub fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b) || (!(a.is_ascii() && b.is_ascii()) && fold(a) == fold(b))
}

/// The entry with this name in any letter case, with the name as it was declared.
pub fn find<'a, T>(map: &'a IndexMap<String, T>, name: &str) -> Option<(&'a String, &'a T)> {
    map.get_key_value(name).or_else(|| map.iter().find(|(key, _)| same_name(key, name)))
}

/// The catalogue under which the warehouse is attached, whatever its file is called.
pub const WAREHOUSE: &str = "_warehouse";
/// The schema of the warehouse that holds load state.
pub const STATE_SCHEMA: &str = "_starwright";

pub fn is_reserved_schema(name: &str) -> bool {
    [STATE_SCHEMA, WAREHOUSE, "temp", "system", "memory", "information_schema", "pg_catalog"]
        .iter()
        .any(|reserved| reserved.eq_ignore_ascii_case(name))
}

/// Starts the name of each column that travels with the rows but is not the user's.
pub const HIDDEN: &str = "#sw";

/// Why this can't be the name of a column, alias, table or schema.
pub fn check_identifier(name: &str) -> Option<String> {
    if name.trim().is_empty() {
        Some("a name can't be empty".to_owned())
    } else if name.contains(char::is_control) {
        Some("a name can't hold a line break or other control character".to_owned())
    } else {
        name.starts_with(HIDDEN).then(|| format!("a name can't start with {HIDDEN}"))
    }
}

/// For the keys of a map of columns, aliases or variables.
pub(crate) fn check_identifiers<'a>(place: &Place, names: impl Iterator<Item = &'a String>) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    let fault = |name: &String| {
        let twice = || {
            (!seen.insert(fold(name))).then(|| format!("`{name}` is given twice: letter case doesn't tell names apart"))
        };
        check_identifier(name).or_else(twice).map(|fault| place.at(name).error(fault))
    };
    names.filter_map(fault).collect()
}
