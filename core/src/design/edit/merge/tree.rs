//! Three versions of one file's values, merged setting by setting.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::{Path, Side};

/// Something as the base, mine and theirs have it.
pub type Versions<T> = [Option<T>; 3];

/// Starts a key of a path that stands for an item of a list.
pub const ITEM: &str = "#item";
/// The last key of a path to the order of a list or map.
pub const ORDER: &str = "#order";

/// Maps whose keys the user chooses. A file leaves one out when it is empty.
const NAMED: &[&str] = &[
    "columns",
    "constraints",
    "contexts",
    "given",
    "lookups",
    "mappings",
    "match",
    "models",
    "options",
    "sources",
    "variables",
];
/// Groups of settings, which a file leaves out when none is set.
const GROUPS: &[&str] = &["csv", "excel", "json", "load"];
/// Lists whose items stand for themselves. Any other list, such as a key's columns, is one value.
const LISTS: &[&str] = &["combine", "exports", "filters", "joins", "runs"];
/// How alike two items in different positions must be to count as one that was edited.
const LEAST_LIKENESS: f64 = 0.5;

#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    /// It is there or not, so removing it conflicts with a change inside it.
    Entry,
    Named,
    Group,
    List,
}

impl Node {
    fn child(self, key: &str) -> Self {
        match self {
            Self::Named | Self::List => Self::Entry,
            _ if NAMED.contains(&key) => Self::Named,
            _ if GROUPS.contains(&key) => Self::Group,
            _ if LISTS.contains(&key) => Self::List,
            _ => Self::Entry,
        }
    }
}

pub type Choose<'a> = &'a mut dyn FnMut(&Path, Versions<&Value>) -> Side;

/// `choose` is asked about each smallest part in which the versions differ.
pub fn merge(path: &mut Path, node: Node, versions: Versions<&Value>, choose: Choose) -> Option<Value> {
    let Some(maps) = children(path, node, versions) else {
        let is_same = versions.iter().all(|it| *it == versions[0]);
        return if is_same { versions[0].cloned() } else { versions[choose(path, versions) as usize].cloned() };
    };
    let mut merged = Map::new();
    for key in order(path, &maps, choose) {
        path.push(key.clone());
        let value = merge(path, node.child(key), maps.each_ref().map(|map| map.get(key)), choose);
        merged.extend(value.map(|value| (key.clone(), value)));
        path.pop();
    }
    match node {
        Node::Named | Node::Group | Node::List if merged.is_empty() => None,
        Node::List => Some(merged.into_values().collect()),
        _ => Some(merged.into()),
    }
}

/// `None` for what can only be taken whole.
fn children(path: &Path, node: Node, versions: Versions<&Value>) -> Option<[Map<String, Value>; 3]> {
    if node == Node::List {
        let lists = versions.map(|it| it.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
        return Some(lists.map(|list| keyed(lists[0], list)));
    }
    // Columns of one name whose earlier names differ may well be different columns.
    let earlier_names = versions.map(|it| it.and_then(|it| it.get("also_named")));
    if matches!(&path[..], [_, key, _] if key == "columns") && earlier_names.iter().any(|it| *it != earlier_names[0]) {
        return None;
    }
    let [base, mine, theirs] = versions.map(|version| match version {
        Some(value) => value.as_object().cloned(),
        None => (node != Node::Entry).then(Map::new),
    });
    Some([base?, mine?, theirs?])
}

/// Each item under a key that names the item of `base` which it comes from, or else what it holds.
fn keyed(base: &[Value], list: &[Value]) -> Map<String, Value> {
    let mut origins: Vec<Option<usize>> = Vec::new();
    for item in list {
        origins.push((0..base.len()).find(|at| base[*at] == *item && !origins.contains(&Some(*at))));
    }
    let mut pairs = Vec::new();
    for at in (0..list.len()).filter(|at| origins[*at].is_none()) {
        for from in (0..base.len()).filter(|from| !origins.contains(&Some(*from))) {
            pairs.extend(likeness(&base[from], &list[at], from == at).map(|likeness| (likeness, at, from)));
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, at, from) in pairs {
        if origins[at].is_none() && !origins.contains(&Some(from)) {
            origins[at] = Some(from);
        }
    }
    let mut items = Map::new();
    for (item, origin) in list.iter().zip(origins) {
        let mut key = match (origin, joined_aliases(item)) {
            (Some(from), _) => format!("{ITEM} {from}"),
            (None, Some(aliases)) => format!("{ITEM} {aliases:?}"),
            (None, None) => format!("{ITEM} +{item}"),
        };
        while items.contains_key(&key) {
            key.push('+');
        }
        items.insert(key, item.clone());
    }
    items
}

fn joined_aliases(join: &Value) -> Option<[&str; 2]> {
    let mut aliases = [join.get("left")?.as_str()?, join.get("right")?.as_str()?];
    aliases.sort_unstable();
    Some(aliases)
}

/// `None` if `new` can't be an edit of `old`.
fn likeness(old: &Value, new: &Value, is_in_place: bool) -> Option<f64> {
    let likeness = strsim::sorensen_dice(&old.to_string(), &new.to_string());
    let is_edit = match joined_aliases(old) {
        Some(aliases) => joined_aliases(new) == Some(aliases),
        None => is_in_place || likeness >= LEAST_LIKENESS,
    };
    is_edit.then_some(likeness)
}

/// The keys of all versions: in the order of the side that moved some, with the other's new ones where it has them.
fn order<'a>(path: &mut Path, maps: &'a [Map<String, Value>; 3], choose: Choose) -> Vec<&'a String> {
    let is_common = |key: &&String| maps.iter().all(|map| map.contains_key(*key));
    let common = maps.each_ref().map(|map| map.keys().filter(is_common).collect::<Vec<_>>());
    let mut leader = Side::Theirs;
    if common.iter().any(|keys| *keys != common[0]) {
        let shown = |key: &&String| if key.starts_with(ITEM) { maps[0][*key].clone() } else { key.as_str().into() };
        let orders = common.map(|keys| keys.iter().map(shown).collect::<Value>());
        path.push(ORDER.to_owned());
        leader = choose(path, orders.each_ref().map(Some));
        path.pop();
    }
    let mut keys: Vec<&String> = maps[leader as usize].keys().collect();
    for map in maps.iter().rev() {
        let placed: BTreeSet<&String> = keys.iter().copied().collect();
        let (mut before, mut run) = (BTreeMap::new(), Vec::new());
        for key in map.keys() {
            match placed.contains(key) {
                true => drop(before.insert(key, std::mem::take(&mut run))),
                false => run.push(key),
            }
        }
        let with_those_before = |key| before.remove(key).into_iter().flatten().chain([key]);
        keys = keys.into_iter().flat_map(with_those_before).chain(run).collect();
    }
    keys
}
