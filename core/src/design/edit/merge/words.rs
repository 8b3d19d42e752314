//! A difference in the user's words.

use serde_json::Value;

use super::tree::{ITEM, ORDER};
use super::{Difference, Side};
use crate::format;
use crate::project::Object;

/// One thing that was changed both here and on disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// Such as "the mapping of `city` in `dim_customer`".
    pub subject: String,
    /// `None` where that side doesn't have it.
    pub mine: Option<String>,
    pub theirs: Option<String>,
}

/// What the entries under a key are called.
fn noun(key: &str) -> Option<&'static str> {
    Some(match key {
        "columns" => "the column",
        "constraints" => "the constraint",
        "contexts" => "the context",
        "lookups" => "the lookup",
        "mappings" => "the mapping of",
        "match" => "the match on",
        "models" => "the model",
        "given" => "the rows of",
        "options" => "the option",
        "sources" => "the source",
        "variables" => "the variable",
        "combine" => "a dataset",
        "exports" => "an export",
        "filters" => "a filter",
        "joins" => "a join",
        "runs" => "a run",
        _ => return None,
    })
}

/// From the outermost to the innermost.
fn parts(keys: &[String]) -> Vec<String> {
    let (part, rest) = match (keys, keys.first().and_then(|key| noun(key))) {
        ([], _) => return Vec::new(),
        ([key, rest @ ..], _) if key == "load" && !rest.is_empty() => return parts(rest),
        ([key], _) if key == "expect" => ("the expected rows".to_owned(), &[][..]),
        ([key, last], _) if last == ORDER => (format!("the order of the {key}"), &[][..]),
        ([_, item, rest @ ..], Some(noun)) if item.starts_with(ITEM) => (noun.to_owned(), rest),
        ([_, name, rest @ ..], Some(noun)) => (format!("{noun} `{name}`"), rest),
        ([key, rest @ ..], _) if key.contains('_') => (format!("the setting \"{}\"", key.replace('_', " ")), rest),
        ([key, rest @ ..], _) => (format!("the {key}"), rest),
    };
    [vec![part], parts(rest)].concat()
}

impl Difference {
    pub fn subject(&self) -> String {
        let (noun, name) = match &self.object {
            Object::Settings => ("", "the project's settings".to_owned()),
            Object::Model(name) => ("the model ", format!("`{name}`")),
            Object::Datastore(reference) => ("the datastore ", format!("`{reference}`")),
            Object::Interface(name) => ("the interface ", format!("`{name}`")),
            Object::Layout(name) => return format!("the layout of `{name}`"),
            Object::Plan(name) => ("the plan ", format!("`{name}`")),
            Object::Strategy(name) => ("the strategy ", format!("`{name}`")),
            Object::Test(name) => ("the test ", format!("`{name}`")),
        };
        let parts: Vec<String> = parts(self.path.get(1..).unwrap_or_default()).into_iter().rev().collect();
        if parts.is_empty() { format!("{noun}{name}") } else { format!("{} in {name}", parts.join(" of ")) }
    }

    pub fn conflict(&self) -> Conflict {
        let text = |side| match self.version(side)? {
            Value::String(text) => Some(text.clone()),
            other => Some(format::document(other)),
        };
        Conflict { subject: self.subject(), mine: text(Side::Mine), theirs: text(Side::Theirs) }
    }
}
