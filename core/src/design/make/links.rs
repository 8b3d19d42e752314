//! Which dimensions a fact looks up, and by which of its columns.

use indexmap::IndexMap;

use super::{Recipe, ends_as_key};
use crate::design::propose::holders::{Offer, event, holders, tells_of_change};
use crate::design::propose::side::{Side, without_prefix};
use crate::project::{Datastore, DatastoreRef, Project, object_name};
use crate::types::Kind;

#[derive(Clone, Debug, PartialEq)]
pub struct DimensionLink {
    pub dimension: DatastoreRef,
    pub is_used: bool,
    /// For each column of the natural key, the source's column, once there is one.
    pub matches: IndexMap<String, Option<String>>,
    pub has_history: bool,
    /// The source's column that chooses a version. Without it, the current one serves.
    pub at: Option<String>,
}

impl DimensionLink {
    /// What the dimension is to the fact: `ship_to_customer` for the column `ship_to_customer_id`.
    pub(super) fn role(&self) -> String {
        let noun = without_prefix(&object_name(&self.dimension.name)).to_owned();
        let [Some(column)] = self.matches.values().collect::<Vec<_>>()[..] else { return noun };
        let words = object_name(column);
        let is_suffix = |last: &str| ends_as_key(last) || ["at", "on"].contains(&last);
        let stem = words.rsplit_once('_').filter(|(_, last)| is_suffix(last)).map_or(&*words, |(stem, _)| stem);
        match noun.as_str() {
            _ if stem.contains(&noun) => stem.to_owned(),
            "date" | "time" => format!("{stem}_{noun}"),
            _ => noun,
        }
    }
}

/// The type of a natural key of one column.
fn key_kind(dimension: &Datastore) -> Option<Kind> {
    let [key] = dimension.load_key()[..] else { return None };
    Some(dimension.columns.get(key)?.data_type.kind())
}

fn dimensions(project: &Project) -> impl Iterator<Item = (&DatastoreRef, &Datastore)> {
    let all = project.datastores.iter().map(|(reference, datastore)| (reference, &**datastore));
    all.filter(|(_, it)| it.is_dimension() && !it.load_key().is_empty())
}

pub(super) fn has_date_dimension(project: &Project) -> bool {
    dimensions(project).any(|(_, dimension)| key_kind(dimension) == Some(Kind::Date))
}

pub(super) fn propose(project: &Project, recipe: &Recipe) -> Vec<DimensionLink> {
    let Some(source) = project.datastores.get(&recipe.source) else { return Vec::new() };
    let source_name = recipe.source.to_string();
    let side = Side::new(project, &source_name);
    let offers: Vec<Offer> = side.fields.iter().map(|field| ("", field)).collect();
    let column = |(_, field): Offer| source.columns.get_key_value(field.name).map(|(name, _)| name);
    let event = event(&offers).and_then(column);

    let mut links = Vec::new();
    for (reference, dimension) in dimensions(project) {
        let (key, has_history) = (dimension.load_key(), dimension.validity().is_some());
        let link = |columns: Vec<Option<&String>>, is_used: bool| DimensionLink {
            dimension: reference.clone(),
            is_used,
            matches: key.iter().zip(columns).map(|(key, own)| ((*key).to_owned(), own.cloned())).collect(),
            has_history,
            at: event.filter(|_| has_history).cloned(),
        };
        let kinds = source.columns.iter().map(|(name, column)| (name, column.data_type.kind()));
        let name = reference.to_string();
        let table = Side::new(project, &name);
        let candidates = |key: &str| -> Vec<&String> {
            let part = table.fields.iter().filter(|field| field.name == key);
            part.flat_map(|part| holders(project, &table, part, None, &offers)).filter_map(column).collect()
        };

        let mut found: Vec<DimensionLink> = match (key_kind(dimension), &key[..]) {
            (Some(Kind::Date), _) => {
                let main = event.or(recipe.times.first());
                let dates = recipe.times.iter();
                dates.map(|name| link(vec![Some(name)], Some(name) == main || !tells_of_change(name))).collect()
            }
            (Some(Kind::Time), _) => kinds
                .filter(|(_, kind)| *kind == Kind::Time || (kind.is_time() && *kind != Kind::Date))
                .map(|(name, kind)| link(vec![Some(name)], kind == Kind::Time))
                .collect(),
            (_, [only]) => candidates(only).into_iter().map(|name| link(vec![Some(name)], true)).collect(),
            (_, parts) => {
                let columns: Vec<_> = parts.iter().map(|part| candidates(part).first().copied()).collect();
                let is_whole = columns.iter().all(Option::is_some);
                vec![link(columns, is_whole)]
            }
        };
        if found.is_empty() && !matches!(key_kind(dimension), Some(Kind::Date | Kind::Time)) {
            found.push(link(vec![None], false));
        }
        links.extend(found);
    }
    links.sort_by_key(|link| !link.is_used);
    links
}
