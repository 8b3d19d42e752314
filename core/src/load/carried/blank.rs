//! Takes an erased member's values out of a row that is carried already. A load keeps them out of new ones itself.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::source_rows::TYPED;
use crate::compile::erasure::ERASED_REASON;
use crate::compile::trace::{CORRECTED, WRITTEN};
use crate::flow::erasure::{Design, Reach, Tie};
use crate::project::{HIDDEN, Project};

/// Texts by the present names of their columns.
pub type Texts = BTreeMap<String, Option<String>>;
/// From the keys of a row of a datastore or step: the new text of each personal column, if the row is about the member.
pub type Finder<'a> = &'a mut dyn FnMut(&str, Texts) -> Option<Texts>;
type Object = Map<String, Value>;

/// What a carried row has that may be personal. An inbox's row without a partner has only cells.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KeptRow {
    /// Tells its contents from any other's.
    pub digest: String,
    /// The datastore that its cells are of, by name and by place.
    pub datastore: Option<String>,
    pub place: Option<String>,
    pub status: Option<String>,
    pub rule: Option<String>,
    pub reason: Option<String>,
    pub bad_columns: Option<Vec<String>>,
    pub cells: Option<Object>,
    pub correction: Option<Object>,
    pub source: Option<String>,
    pub corrections: Option<String>,
    /// Set here, if its cells are about the member.
    pub is_member: bool,
    /// Set here, if it stands for a stored row that misses a member and has the erased one's values.
    #[serde(skip)]
    pub missed: Option<Missed>,
}

/// A stored row at -99 has no key of the member's. Its carried row has one, and says what the stored row holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Missed {
    pub datastore: String,
    pub cells: Texts,
    /// Those that have the member's values.
    pub columns: BTreeSet<String>,
}

pub struct Blanker<'a> {
    pub project: &'a Project,
    pub design: &'a Design<'a>,
    pub reach: &'a Reach,
}

/// The work on one row.
struct Pass<'a, 'f> {
    of: &'a Blanker<'a>,
    find: Finder<'f>,
    /// The aliases of the row's flow, for values that don't say what they are of.
    inputs: Vec<(&'a String, &'a String)>,
    /// Each text that has gone, with what took its place.
    removed: Vec<(String, Option<String>)>,
    /// Each datastore and column in which the row has the member's value.
    personal: BTreeSet<(String, String)>,
    matches: usize,
}

impl Blanker<'_> {
    /// `None` if the row is not about the member.
    pub fn blanked(&self, row: &KeptRow, find: Finder) -> Option<KeptRow> {
        let own = self.named(row.datastore.as_deref().unwrap_or_default(), row.place.as_deref().unwrap_or_default());
        let inputs = self.design.inputs(&own);
        let mut pass = Pass { of: self, find, inputs, removed: Vec::new(), personal: BTreeSet::new(), matches: 0 };
        let mut row = row.clone();

        let mut blanks = None;
        for cells in row.cells.iter().chain(&row.correction) {
            blanks = blanks.or(pass.blanks(&own, &[cells]));
        }
        row.is_member = blanks.is_some();
        pass.json(&mut row.source, Pass::units);
        pass.json(&mut row.corrections, Pass::corrections);
        if pass.matches == 0 {
            return None;
        }
        let is_personal = |source: &str, column: &str| pass.personal.contains(&(source.to_owned(), column.to_owned()));
        let (mut columns, mut blanks) = (self.design.loaded_from(&own, &is_personal), blanks.unwrap_or_default());
        let keys = self.key_columns(&own);
        columns.retain(|column| !keys.contains(column.as_str()));
        if row.status.as_deref() == Some("missing") {
            // Its cells must stay equal to the stored row.
            columns.retain(|column| !blanks.contains_key(column) && self.can_be_null(&own, column));
            let cells = row.cells.iter().flatten();
            let cells =
                cells.map(|(name, it)| (self.present_name(&own, name).to_owned(), it.as_str().map(str::to_owned)));
            row.missed = Some(Missed { datastore: own.clone(), cells: cells.collect(), columns: columns.clone() });
        } else if !row.is_member {
            columns.extend(self.reach.at(&own).iter().flat_map(|it| it.personal()).cloned());
        }
        for column in columns {
            blanks.entry(column).or_default();
        }
        for cells in row.cells.iter_mut().chain(&mut row.correction) {
            pass.apply(&own, cells, &blanks);
            cells.remove(super::BAD_VALUES.trim_matches('\''));
        }
        let is_plain =
            |column: &String| !self.reach.at(&own).iter().any(|it| it.holds(self.present_name(&own, column)));
        let quotes_only_those = !matches!(row.rule.as_deref(), Some("expression" | "lookup"))
            && row.bad_columns.as_ref().is_some_and(|columns| !columns.is_empty() && columns.iter().all(is_plain));
        if let Some(reason) = &mut row.reason
            && (!quotes_only_those || pass.removed.iter().any(|(old, _)| reason.contains(old)))
        {
            *reason = ERASED_REASON.to_owned();
        }
        Some(row)
    }

    /// The present name of a datastore, or its last one.
    fn named(&self, name: &str, place: &str) -> String {
        self.design.find(name, place).map_or(name.to_owned(), |(reference, _)| reference.to_string())
    }

    /// Whether a stored column is personal, and no part of its table's key.
    fn can_be_null(&self, source: &str, column: &str) -> bool {
        let datastore = source.parse().ok().and_then(|reference| self.project.datastores.get(&reference));
        self.reach.at(source).iter().any(|it| it.holds(column))
            && datastore.is_none_or(|it| !it.load_key().contains(&column))
    }

    fn present_name<'n>(&'n self, source: &str, name: &'n str) -> &'n str {
        let datastore = source.parse().ok().and_then(|reference| self.project.datastores.get(&reference));
        datastore.and_then(|it| it.present_name(name)).map_or(name, String::as_str)
    }

    /// The columns that a [`Finder`] is given.
    pub fn key_columns(&self, source: &str) -> BTreeSet<&str> {
        let datastore = source.parse().ok().and_then(|reference| self.project.datastores.get(&reference));
        let holdings = self.reach.at(source).iter();
        let own_key = datastore
            .into_iter()
            .flat_map(|it| it.load_key())
            .filter(|column| holdings.clone().any(|it| it.holds(column)));
        holdings.clone().flat_map(|it| &it.ties).flat_map(Tie::columns).map(String::as_str).chain(own_key).collect()
    }
}

impl Pass<'_, '_> {
    /// A value in a later one of the objects comes before one in an earlier.
    fn blanks(&mut self, source: &str, objects: &[&Object]) -> Option<Texts> {
        let (wanted, mut keys) = (self.of.key_columns(source), Texts::new());
        for (name, text) in objects.iter().copied().flatten().filter_map(|(name, value)| Some((name, value.as_str()?)))
        {
            let column = self.of.present_name(source, name);
            keys.extend(wanted.contains(column).then(|| (column.to_owned(), Some(text.to_owned()))));
        }
        let blanks = (!keys.is_empty()).then(|| (self.find)(source, keys)).flatten();
        self.matches += usize::from(blanks.is_some());
        blanks
    }

    fn apply(&mut self, source: &str, values: &mut Object, blanks: &Texts) {
        self.personal.extend(blanks.keys().map(|column| (source.to_owned(), column.clone())));
        for (name, value) in values.iter_mut() {
            match (value, blanks.get(self.of.present_name(source, name))) {
                (Value::Object(part), _) if [WRITTEN, CORRECTED, TYPED].contains(&name.as_str()) => {
                    self.apply(source, part, blanks)
                }
                (Value::Null, _) | (_, None) => {}
                (value, Some(new)) => {
                    let old = std::mem::replace(value, json!(new));
                    let old = old.as_str().filter(|old| !old.trim().is_empty() && Some(*old) != new.as_deref());
                    self.removed.extend(old.map(|old| (old.to_owned(), new.clone())));
                }
            }
        }
    }

    fn json(&mut self, text: &mut Option<String>, work: fn(&mut Self, &mut Value)) {
        let Some(mut value) = text.as_ref().and_then(|text| serde_json::from_str(text).ok()) else { return };
        let before = self.matches;
        work(self, &mut value);
        if self.matches > before {
            *text = Some(value.to_string());
        }
    }

    fn named(&self, description: &Value) -> Option<String> {
        let [name, place] = ["name", "place"].map(|key| description[key].as_str().unwrap_or_default());
        (!name.is_empty()).then(|| self.of.named(name, place))
    }

    /// A row of a source, as [`trace`](crate::compile::trace) describes it.
    fn entry(&mut self, source: &str, values: &mut Object) {
        let parts = [WRITTEN, CORRECTED].map(|part| values.get(part).and_then(Value::as_object));
        let [written, corrected] = parts.map(Vec::from_iter);
        let as_read = [written, vec![&*values]].concat();
        let mut blanks = self.blanks(source, &as_read);
        if blanks.is_none() && !corrected.is_empty() {
            blanks = self.blanks(source, &[as_read, corrected].concat());
        }
        blanks.iter().for_each(|blanks| self.apply(source, values, blanks));
    }

    fn corrections(&mut self, all: &mut Value) {
        for correction in all.as_array_mut().into_iter().flatten() {
            if let Some((source, values)) =
                self.named(correction).zip(correction.get_mut("entry").and_then(Value::as_object_mut))
            {
                self.entry(&source, values);
            }
        }
    }

    fn units(&mut self, units: &mut Value) {
        for unit in units.as_array_mut().into_iter().flatten() {
            let sources = unit["sources"].as_array().cloned().unwrap_or_default();
            for row in unit.get_mut("rows").and_then(Value::as_array_mut).into_iter().flatten() {
                row.as_object_mut().into_iter().for_each(|row| self.joined_row(row, &sources));
            }
            unit.get_mut("windows").into_iter().for_each(|windows| self.replace_removed(windows));
        }
    }

    fn joined_row(&mut self, row: &mut Object, sources: &[Value]) {
        let before = self.matches;
        let sources_of = |pass: &Self, alias: &String| match sources.iter().find(|it| it["alias"] == **alias) {
            Some(description) => Vec::from_iter(pass.named(description)),
            None => pass.inputs.iter().filter(|(own, _)| *own == alias).map(|(_, source)| (*source).clone()).collect(),
        };
        for (alias, value) in row.iter_mut() {
            if value.is_array() {
                self.units(value);
            }
            for source in sources_of(self, alias) {
                values_of(value).into_iter().for_each(|values| self.entry(&source, values));
            }
        }
        if self.matches == before {
            return;
        }
        // What was joined to the member's row is the member's too, though it has no key of its own.
        for (alias, value) in row.iter_mut() {
            let own = sources_of(self, alias);
            if own.is_empty() && is_match(value) {
                *value = Value::Null;
            }
            for source in own {
                let untied = self.of.reach.at(&source).iter().filter(|it| it.ties.is_empty());
                let blanks = untied.flat_map(|it| it.personal()).map(|column| (column.clone(), None)).collect();
                values_of(value).into_iter().for_each(|values| self.apply(&source, values, &blanks));
            }
        }
        for (key, value) in row {
            if key.starts_with("sought_") {
                self.replace_removed(value);
            } else if is_match(value)
                && let Some(Value::String(sought)) = value.get_mut("sought")
            {
                *sought = self.without_removed(sought);
            }
        }
    }

    /// In an object of values that were computed from the row's.
    fn replace_removed(&self, object: &mut Value) {
        for value in object.as_object_mut().into_iter().flat_map(Map::values_mut) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned).trim().to_lowercase();
            if let Some((_, new)) = self.removed.iter().find(|(old, _)| old.trim().to_lowercase() == text) {
                *value = json!(new);
            }
        }
    }

    /// The same in a struct as DuckDB writes it, such as `{'v0': a, 'v1': 'b, c'}`.
    fn without_removed(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (old, new) in &self.removed {
            for old in [old.clone(), old.trim().to_owned(), old.trim().to_lowercase(), old.trim().to_uppercase()] {
                let quoted = format!("'{}'", old.replace('\\', "\\\\").replace('\'', "\\'"));
                for (old, end) in [&old, &quoted].into_iter().flat_map(|old| [(old, ','), (old, '}')]) {
                    text =
                        text.replace(&format!(": {old}{end}"), &format!(": {}{end}", new.as_deref().unwrap_or("NULL")));
                }
            }
        }
        text
    }
}

/// Whether it is what a lookup looked for and found.
fn is_match(value: &Value) -> bool {
    let is_own = |key: &String| key.starts_with(HIDDEN);
    value.as_object().is_some_and(|it| it.get("found").is_some_and(Value::is_object) && !it.keys().any(is_own))
}

fn values_of(value: &mut Value) -> Option<&mut Object> {
    if is_match(value) { value.get_mut("found")?.as_object_mut() } else { value.as_object_mut() }
}
