//! A JSON object's members, and the rows of a list inside it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::MAX_DEPTH;
use crate::error::Result;
use crate::files::names::bare;

/// Stands before the key of an enclosing object, once for each level, until the key has its name. It is a noncharacter.
pub const PARENT: char = '\u{fdd0}';

/// An object's members in order, with any key that it has twice.
pub struct Members<'a>(pub Vec<Member<'a>>);

pub type Member<'a> = (Cow<'a, str>, &'a RawValue);

/// Is copied only if it has an escape.
#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// Room for this many saves most objects from growing their list.
const USUAL_MEMBERS: usize = 16;

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(USUAL_MEMBERS)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Key(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}

/// The members of a row, or why it is none.
pub type Row<'a> = Result<Vec<Member<'a>>, String>;

pub fn parse(text: &str) -> Row<'_> {
    serde_json::from_str(text).map(|Members(members)| members).map_err(|error| fault(&error, text))
}

/// `parent_id` for the enclosing object's `id`.
pub fn name_of(key: &str) -> String {
    key.replace(PARENT, "parent_")
}

/// Gives the objects of a list inside others.
pub struct Unnesting<'a> {
    /// Whether an enclosing object's list or object of this name is needed. Each row would have a copy.
    pub is_wanted: &'a dyn Fn(&str) -> bool,
    pub take: &'a mut dyn FnMut(Row) -> Result<()>,
    /// Whether any object had the list's key.
    pub is_found: bool,
}

impl Unnesting<'_> {
    /// `outer` has the values of the objects that enclose this one, which is a row if it stands in a list.
    pub fn rows<'v>(&mut self, members: Vec<Member<'v>>, path: &str, outer: &[Member<'v>], is_row: bool) -> Result<()> {
        let rest_of = |key: &str| {
            let mut ends = path.match_indices('.').map(|(at, _)| at).chain([path.len()]);
            ends.find(|end| bare(&path[..*end]) == bare(key)).map(|end| path[end..].trim_start_matches('.'))
        };
        let (inner, own): (Vec<_>, Vec<_>) = members.into_iter().partition(|(key, _)| rest_of(key).is_some());
        let mut outer = outer.to_vec();
        if is_row {
            outer = own.into_iter().chain(outer).map(|(key, value)| (format!("{PARENT}{key}").into(), value)).collect();
            outer.retain(|(key, value)| !value.get().starts_with(['{', '[']) || (self.is_wanted)(&name_of(key)));
        }
        for (key, value) in inner {
            let (rest, is_list) = (rest_of(&key).unwrap_or_default(), value.get().starts_with('['));
            self.is_found |= rest.is_empty() || matches!(value.get(), "null" | "[]");
            let items: Vec<&RawValue> = match serde_json::from_str(value.get()) {
                Ok(items) => items,
                Err(_) if value.get() == "null" => Vec::new(),
                Err(_) => vec![value],
            };
            for item in items {
                match parse(item.get()) {
                    Ok(members) if !rest.is_empty() => self.rows(members, rest, &outer, is_list)?,
                    row => (self.take)(row.map(|members| [members, outer.clone()].concat()))?,
                }
            }
        }
        Ok(())
    }
}

/// Adds the path of each list of objects inside this object.
pub fn inner_lists(members: &[Member], path: &str, depth: usize, found: &mut BTreeSet<String>) {
    for (key, value) in members.iter().filter(|(_, value)| depth < MAX_DEPTH && value.get().contains('{')) {
        let items = serde_json::from_str::<Vec<&RawValue>>(value.get()).ok();
        for item in items.clone().unwrap_or_else(|| vec![value]).into_iter().filter(|it| it.get().starts_with('{')) {
            found.extend(items.is_some().then(|| format!("{path}{key}")));
            inner_lists(&parse(item.get()).unwrap_or_default(), &format!("{path}{key}."), depth + 1, found);
        }
    }
}

pub fn fault(error: &serde_json::Error, text: &str) -> String {
    let (cause, shown) = (error.to_string(), text.chars().take(2000).collect::<String>());
    // The position is within the row's text, and not within the file.
    let position = format!(" at line {} column {}", error.line(), error.column());
    format!("a row must be a JSON object ({}): {shown}", cause.trim_end_matches(&position))
}
