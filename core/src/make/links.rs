//! Which dimensions a fact looks up, and by which of its columns.

use indexmap::IndexMap;

use super::{Recipe, ends_as_key, is_dated, tells_of_change};
use crate::expr::column_text;
use crate::project::{Column, Datastore, DatastoreRef, Project, Role, find, object_name};
use crate::propose::is_common;
use crate::propose::side::{KEY_WORDS, Side, without_prefix};
use crate::sql::Kind;

/// What a junk dimension holds for a NULL flag, since NULL can be neither part of a key nor looked up.
const NO_FLAG: &str = "Not given";

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub dimension: DatastoreRef,
    pub is_used: bool,
    /// For each column of the natural key, the source's column, once there is one.
    pub matches: IndexMap<String, Option<String>>,
    pub has_history: bool,
    /// The source's column that chooses a version. Without it, the current one serves.
    pub at: Option<String>,
}

impl Link {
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

/// A flag as a junk dimension keeps it, and as a fact must look it up.
pub(super) fn flag_text(alias: &str, column: &str, declared: &Column) -> String {
    let value = column_text(alias, column);
    let text = if declared.data_type.is_text() { value } else { format!("CAST({value} AS VARCHAR)") };
    format!("coalesce({text}, '{NO_FLAG}')")
}

/// The source's column of which a column of a junk dimension is made.
pub(super) fn flag_behind<'a>(project: &'a Project, dimension: &DatastoreRef, key: &str) -> Option<&'a String> {
    let loader = project.interfaces.values().find(|it| it.target.as_ref() == Some(dimension))?;
    let dataset = loader.datasets.first()?;
    let (_, mapping) = find(&dataset.mappings, key)?;
    dataset.sources.iter().find_map(|(alias, source)| {
        let mut columns = project.datastores.get(&source.parse::<DatastoreRef>().ok()?)?.columns.iter();
        columns.find(|(name, column)| flag_text(alias, name, column) == *mapping).map(|(name, _)| name)
    })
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

pub(super) fn propose(project: &Project, recipe: &Recipe) -> Vec<Link> {
    let Some(source) = project.datastores.get(&recipe.source) else { return Vec::new() };
    let event = recipe.times.iter().min_by_key(|name| tells_of_change(name));
    let mut links = Vec::new();
    for (reference, dimension) in dimensions(project) {
        let (key, has_history) = (dimension.load_key(), dimension.validity().is_some());
        let link = |columns: Vec<Option<&String>>, is_used: bool| Link {
            dimension: reference.clone(),
            is_used,
            matches: key.iter().zip(columns).map(|(key, own)| ((*key).to_owned(), own.cloned())).collect(),
            has_history,
            at: event.filter(|_| has_history).cloned(),
        };
        let kinds = source.columns.iter().map(|(name, column)| (name, column.data_type.kind()));
        let candidates = |key: &str| holders(project, source, reference, dimension, key);
        let mut found: Vec<Link> = match (key_kind(dimension), &key[..]) {
            (Some(Kind::Date), _) => {
                let dates = recipe.times.iter();
                dates.map(|name| link(vec![Some(name)], Some(name) == event || !tells_of_change(name))).collect()
            }
            (Some(Kind::Time), _) => kinds
                .filter(|(_, kind)| *kind == Kind::Time || (is_dated(*kind) && *kind != Kind::Date))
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

/// The source's columns whose names say that they hold this part of a dimension's natural key, best first.
fn holders<'a>(
    project: &Project,
    source: &'a Datastore,
    reference: &DatastoreRef,
    dimension: &Datastore,
    key: &str,
) -> Vec<&'a String> {
    if let Some(flag) = flag_behind(project, reference, key) {
        return find(&source.columns, flag).map(|(name, _)| name).into_iter().collect();
    }
    let (words, is_alone) = (object_name(key), dimension.load_key().len() == 1);
    let nouns = Side::new(project, &reference.to_string()).nouns;
    let mut names: Vec<String> = nouns.iter().map(|noun| format!("{noun}_{words}")).collect();
    names.extend((!is_common(&words)).then_some(words));
    let is_alike = |column: &Column| {
        let own = dimension.columns.get(key).map(|key| &key.data_type);
        own.is_some_and(|own| own.is_text() == column.data_type.is_text()) && column.role != Some(Role::SurrogateKey)
    };
    let called = |is_so: &dyn Fn(&str, &Column) -> bool| -> Vec<&'a String> {
        source.columns.iter().filter(|(name, column)| is_so(&object_name(name), column)).map(|(name, _)| name).collect()
    };
    let mut found = called(&|own, _| names.iter().any(|name| name.replace('_', "") == own.replace('_', "")));
    if found.is_empty() && is_alone {
        let is_for = |own: &str, noun: &String| own == noun || KEY_WORDS.iter().any(|it| own == format!("{noun}_{it}"));
        found = called(&|own, column| is_alike(column) && nouns.iter().any(|noun| is_for(own, noun)));
    }
    let in_roles = called(&|own, _| names.iter().any(|name| name.contains('_') && own.ends_with(&format!("_{name}"))));
    found.extend(in_roles.into_iter().filter(|name| !found.contains(name)).collect::<Vec<_>>());
    found
}
