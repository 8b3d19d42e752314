//! Proposes a dimension, a hierarchy, a junk dimension or a fact for a source, and makes its table and interface.

mod build;
mod hierarchy;
mod links;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;

pub(crate) use build::apply;
pub use hierarchy::{Hierarchy, Top};
pub use links::DimensionLink;

use crate::design::propose::holders::tells_of_change;
use crate::design::propose::side::{KEY_WORDS, Side, SideColumn, without_prefix};
use crate::design::setup::{self, WAREHOUSE_MODEL};
use crate::project::{
    Calendar, Datastore, DatastoreRef, Location, Object, OnChange, Project, object_name, unique_name,
};
use crate::types::Kind;

/// In the name of a column that is likely to have few values.
const FLAG_WORDS: [&str; 9] = ["is", "has", "flag", "ind", "status", "type", "method", "channel", "priority"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    Dimension,
    /// A dimension from rows of parent and child.
    Hierarchy,
    Fact,
    /// A dimension with a member for each combination of some flags.
    Junk,
}

impl TableKind {
    pub const ALL: [Self; 4] = [Self::Dimension, Self::Hierarchy, Self::Fact, Self::Junk];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Dimension => "dimension",
            Self::Hierarchy => "hierarchy",
            Self::Fact => "fact",
            Self::Junk => "junk dimension",
        }
    }
}

/// What becomes of a column of the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Treatment {
    Key,
    Value(OnChange),
    #[default]
    LeftOut,
}

const COPIED: Treatment = Treatment::Value(OnChange::Overwrite);

/// A proposal, for the user to adjust. [`Edit::Make`](crate::design::edit::Edit::Make) carries it out.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    pub shape: TableKind,
    pub source: DatastoreRef,
    /// The interface gets its name too.
    pub target: DatastoreRef,
    /// Every column of the source.
    pub columns: IndexMap<String, Treatment>,
    /// The source's dates and timestamps.
    pub times: Vec<String>,
    pub changed_on: Option<String>,
    /// A fact's lookups: those proposed, and one for each other dimension.
    pub links: Vec<DimensionLink>,
    /// Is added if a lookup needs it, where the project has no date dimension.
    pub calendar: Option<Calendar>,
    /// Its columns are taken whatever their treatment.
    pub hierarchy: Hierarchy,
}

/// Whether something can be made from this datastore.
pub fn is_source(project: &Project, reference: &DatastoreRef) -> bool {
    !project.provided.contains(reference)
        && project.datastores.get(reference).is_some_and(|it| !it.columns.is_empty() && !it.is_dimension())
}

/// The models that can hold a target.
pub fn warehouses(project: &Project) -> Vec<String> {
    let schemas = project.models.iter().filter(|(_, model)| matches!(model.location, Location::Schema(_)));
    schemas.map(|(name, _)| name.clone()).collect()
}

impl Recipe {
    pub fn propose(project: &Project, source: &DatastoreRef, shape: TableKind) -> Option<Self> {
        let datastore = project.datastores.get(source)?;
        let times = datastore.columns.iter().filter(|(_, column)| column.data_type.kind().is_time());
        let mut recipe = Self {
            shape,
            source: source.clone(),
            target: target(project, source, shape),
            columns: datastore.columns.keys().map(|name| (name.clone(), COPIED)).collect(),
            times: times.map(|(name, _)| name.clone()).collect(),
            changed_on: None,
            links: Vec::new(),
            calendar: None,
            hierarchy: Hierarchy::default(),
        };
        if shape == TableKind::Hierarchy {
            return Some(Self { hierarchy: Hierarchy::propose(project, source, datastore), ..recipe });
        }
        if shape == TableKind::Junk {
            for (name, column) in &datastore.columns {
                recipe.columns[name] =
                    if is_flag(name, column.data_type.kind()) { Treatment::Key } else { Treatment::LeftOut };
            }
            return Some(recipe);
        }
        key(project, source, datastore, shape).iter().for_each(|name| recipe.columns[name] = Treatment::Key);
        if shape == TableKind::Dimension {
            recipe.set_changed_on(recipe.times.iter().find(|name| tells_of_change(name)).cloned());
            recipe.keep_history(true);
        } else {
            let mut dated = project.clone();
            if !recipe.times.is_empty() && !links::has_date_dimension(project) {
                let calendar = setup::calendar_or_usual(project);
                recipe.calendar = setup::add_calendar(&mut dated, calendar).ok().map(|_| calendar);
            }
            let links = links::propose(if recipe.calendar.is_some() { &dated } else { project }, &recipe);
            recipe.change_links(|own| *own = links);
        }
        Some(recipe)
    }

    pub fn has_key(&self) -> bool {
        self.columns.values().any(|own| *own == Treatment::Key)
    }

    pub fn keeps_history(&self) -> bool {
        self.columns.values().any(|own| *own == Treatment::Value(OnChange::AddRow))
    }

    /// For every column but the key and those that keep their first value.
    pub fn keep_history(&mut self, is_kept: bool) {
        let values =
            self.columns.values_mut().filter(|own| matches!(own, Treatment::Value(how) if *how != OnChange::Keep));
        values.for_each(|own| *own = if is_kept { Treatment::Value(OnChange::AddRow) } else { COPIED });
    }

    /// The time is left out: as a value, it would make a version each time that a row is touched.
    pub fn set_changed_on(&mut self, column: Option<String>) {
        let before = std::mem::replace(&mut self.changed_on, column.clone());
        self.exchange(before.as_slice(), column.as_slice());
    }

    /// A column that is looked up gives way to the dimension's key, and comes back when it no longer is.
    pub fn change_links(&mut self, change: impl FnOnce(&mut Vec<DimensionLink>)) {
        let before = self.looked_up();
        change(&mut self.links);
        self.exchange(&before, &self.looked_up());
    }

    /// The calendar, if making this adds it.
    pub fn needed_calendar(&self, project: &Project) -> Option<Calendar> {
        self.calendar.filter(|_| self.used_links().any(|link| !project.datastores.contains_key(&link.dimension)))
    }

    fn used_links(&self) -> impl Iterator<Item = &DimensionLink> {
        self.links.iter().filter(|link| link.is_used)
    }

    /// Without the dates, which a fact keeps beside their keys.
    fn looked_up(&self) -> Vec<String> {
        let columns = self.used_links().flat_map(|link| link.matches.values().flatten());
        columns.filter(|name| !self.times.contains(name)).cloned().collect()
    }

    fn exchange(&mut self, before: &[String], after: &[String]) {
        for (name, own) in self.columns.iter_mut().filter(|(_, own)| **own != Treatment::Key) {
            match (before.contains(name), after.contains(name)) {
                (false, true) => *own = Treatment::LeftOut,
                (true, false) if *own == Treatment::LeftOut => *own = COPIED,
                _ => {}
            }
        }
    }
}

fn is_flag(column: &str, kind: Kind) -> bool {
    let words = object_name(column);
    let is_named_so = words.split('_').any(|word| FLAG_WORDS.contains(&word)) && !ends_as_key(&words);
    kind == Kind::Boolean || (is_named_so && matches!(kind, Kind::Text { .. } | Kind::Integer { .. }))
}

fn ends_as_key(words: &str) -> bool {
    words.rsplit('_').next().is_some_and(|last| KEY_WORDS.contains(&last))
}

/// A dimension must have a key, so its first column serves where no name stands out. A fact can do without.
fn key(project: &Project, source: &DatastoreRef, datastore: &Datastore, shape: TableKind) -> Vec<String> {
    let (declared, name) = (datastore.load_key(), source.to_string());
    if !declared.is_empty() {
        return declared.into_iter().map(str::to_owned).collect();
    }
    let side = Side::new(project, &name);
    // A file's name may stand before that of its sheet or list: `InvoiceId` heads `export_invoice`.
    let is_named_so = |field: &&SideColumn| {
        let stem = field.words.rsplit_once('_').filter(|_| ends_as_key(&field.words));
        stem.is_some_and(|(stem, _)| side.nouns.iter().any(|noun| noun.ends_with(&format!("_{stem}"))))
    };
    let likely =
        side.likely_keys().next().or(side.fields.first().filter(|it| shape == TableKind::Dimension || is_named_so(it)));
    likely.map(|field| field.name.to_owned()).into_iter().collect()
}

fn singular(words: &str) -> String {
    let endings = [("ies", "y"), ("sses", "ss"), ("tuses", "tus"), ("ches", "ch"), ("xes", "x")];
    let kept = ["ss", "us", "is"].map(|ending| (ending, ending));
    let mut forms = endings.iter().chain(&kept).chain(&[("s", "")]);
    let found = forms.find_map(|(many, one)| Some(format!("{}{one}", words.strip_suffix(many)?)));
    found.filter(|one| !one.is_empty()).unwrap_or_else(|| words.to_owned())
}

fn target(project: &Project, source: &DatastoreRef, shape: TableKind) -> DatastoreRef {
    let has_dimensions = |model: &str| project.datastores_of(model).any(|(_, datastore)| datastore.is_dimension());
    let model = warehouses(project)
        .into_iter()
        .min_by_key(|model| (!has_dimensions(model), model != WAREHOUSE_MODEL, *model == source.model))
        .unwrap_or_else(|| unique_name(WAREHOUSE_MODEL, |name| project.is_taken(&Object::Model(name.into()), None)));
    let words = object_name(&source.name);
    let wanted = match shape {
        TableKind::Dimension | TableKind::Hierarchy => format!("dim_{}", singular(without_prefix(&words))),
        TableKind::Fact => format!("fact_{}", without_prefix(&words)),
        TableKind::Junk => format!("dim_{}_flags", singular(without_prefix(&words))),
    };
    let name = unique_name(&wanted, |name| {
        let objects = [Object::Datastore(DatastoreRef::new(&model, name)), Object::Interface(name.to_owned())];
        objects.iter().any(|object| project.is_taken(object, None))
    });
    DatastoreRef::new(model, name)
}
