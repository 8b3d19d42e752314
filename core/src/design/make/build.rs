//! The table and the interface that a recipe describes.

use std::sync::Arc;

use super::{DimensionLink, Recipe, TableKind, Top, Treatment};
use crate::design::propose::holders::{flag_behind, flag_text};
use crate::design::propose::side::without_prefix;
use crate::design::propose::to_the_minute;
use crate::design::setup;
use crate::expr::column_text;
use crate::project::{
    Column, Dataset, Datastore, DatastoreRef, Interface, Load, Location, Lookup, Model, Object, Project, Role, Rule,
    Strategy, find, object_name, unique_name,
};
use crate::sql::Text;
use crate::types::{DataType, Kind};

/// The columns that a hierarchy's load fills.
const PLACE_IN_HIERARCHY: [(Role, &str, &str); 4] = [
    (Role::Level, "level", "INTEGER"),
    (Role::Path, "path", "VARCHAR"),
    (Role::Leaf, "is_leaf", "BOOLEAN"),
    (Role::Position, "sort_order", "INTEGER"),
];

pub(crate) fn apply(project: &mut Project, recipe: &Recipe) -> Result<(), String> {
    let Recipe { shape, target, .. } = recipe;
    match shape {
        TableKind::Dimension if !recipe.has_key() => {
            return Err("choose the columns that tell members apart".to_owned());
        }
        TableKind::Junk if !recipe.has_key() => return Err("choose at least one flag".to_owned()),
        _ => {}
    }
    if let Some(calendar) = recipe.needed_calendar(project) {
        setup::add_calendar(project, calendar)?;
    }
    project.check_new(&target.name, &Object::Datastore(target.clone()))?;
    project.check_new(&target.name, &Object::Interface(target.name.clone()))?;
    if !project.models.contains_key(&target.model) {
        project.check_new(&target.model, &Object::Model(target.model.clone()))?;
        project.models.insert(target.model.clone(), Model::new(Location::Schema(target.model.clone())));
    }
    let source = project.datastores.get(&recipe.source).ok_or("the source is no longer there")?;
    let alias = object_name(&recipe.source.name);
    let dataset = Dataset { sources: [(alias.clone(), recipe.source.to_string())].into(), ..Dataset::default() };
    let mut draft = TableBuilder { project, source, alias, table: Datastore::default(), dataset };
    if *shape == TableKind::Hierarchy {
        draft.add_members(recipe)?;
    }
    let key = draft.copy(recipe)?;
    let mut load = Load { strategy: Some(Strategy::Dimension), ..Load::default() };
    if *shape == TableKind::Fact {
        draft.table.columns.sort_by_key(|name, _| !key.contains(name));
        for (index, link) in recipe.used_links().enumerate() {
            draft.look_up(link, key.len() + index)?;
        }
        load.strategy = Some(if key.is_empty() { Strategy::Replace } else { Strategy::Merge });
        let primary = (!key.is_empty()).then(|| (format!("pk_{}", target.name), Rule::PrimaryKey(key).into()));
        draft.table.constraints.extend(primary);
    } else if *shape == TableKind::Hierarchy {
        load.strategy = Some(Strategy::Hierarchy);
        draft.table.add_surrogate_key(without_prefix(&object_name(&target.name)));
        for (role, name, data_type) in PLACE_IN_HIERARCHY {
            draft.table.add_filled(role, name, DataType::reported(data_type));
        }
    } else {
        draft.table.add_surrogate_key(without_prefix(&object_name(&target.name)));
        if recipe.keeps_history() {
            draft.table.add_versions();
        }
        load.changed_on = recipe.changed_on.as_ref().map(|column| column_text(&draft.alias, column));
    }
    let TableBuilder { table, mut dataset, .. } = draft;
    if table.columns.is_empty() {
        return Err("every column is left out".to_owned());
    }
    dataset.mappings.sort_by_key(|name, _| table.columns.get_index_of(name));
    let (datasets, distinct) = (vec![dataset], *shape == TableKind::Junk);
    let mut interface = Interface { target: Some(target.clone()), datasets, distinct, load, ..Interface::default() };
    if let Some(column) = &recipe.hierarchy.shared {
        add_shared_members(project, recipe, column, (&table, &mut interface))?;
    }
    project.datastores.insert(target.clone(), Arc::new(table));
    project.interfaces.insert(target.name.clone(), Arc::new(interface));
    Ok(())
}

/// Gives the rows that `column` marks to a table and an interface of their own, which the hierarchy's load then names.
fn add_shared_members(
    project: &mut Project,
    Recipe { source, target, .. }: &Recipe,
    column: &str,
    (hierarchy, loader): (&Datastore, &mut Interface),
) -> Result<(), String> {
    let own = DatastoreRef::new(&target.model, format!("{}_shared", target.name));
    project.check_new(&own.name, &Object::Datastore(own.clone()))?;
    project.check_new(&own.name, &Object::Interface(own.name.clone()))?;
    let declared = project.datastores.get(source).and_then(|it| it.columns.get(column));
    let declared = declared.ok_or_else(|| format!("the source no longer has `{column}`"))?;
    let value = column_text(&object_name(&source.name), column);
    let is_shared = match declared.data_type.is_text() {
        true => format!("lower({value}) IN ('shared', 'shared member', 'sharedata', 'y', 'yes', 'true', '1')"),
        false => format!("CAST({value} AS BOOLEAN)"),
    };
    let mut table = hierarchy.clone();
    table.columns.retain(|_, it| it.role.is_some_and(|role| !role.is_filled()));
    let key = table.columns.iter().filter(|(_, it)| it.role != Some(Role::Operator)).map(|(name, _)| name.clone());
    table.constraints.insert(format!("pk_{}", own.name), Rule::PrimaryKey(key.collect()).into());
    table.columns.values_mut().for_each(|it| it.role = it.role.filter(|role| *role != Role::NaturalKey));
    let mut interface = loader.clone();
    interface.target = Some(own.clone());
    interface.load = Load { strategy: Some(Strategy::Merge), ..Load::default() };
    for (own, base) in interface.datasets.iter_mut().zip(&mut loader.datasets) {
        own.mappings.retain(|name, _| table.columns.contains_key(name));
        own.filters.push(is_shared.clone());
        base.filters.push(format!("({is_shared}) IS NOT TRUE"));
    }
    loader.load.shared = Some(own.clone());
    project.interfaces.insert(own.name.clone(), Arc::new(interface));
    project.datastores.insert(own, Arc::new(table));
    Ok(())
}

struct TableBuilder<'a> {
    project: &'a Project,
    source: &'a Datastore,
    alias: String,
    table: Datastore,
    dataset: Dataset,
}

impl TableBuilder<'_> {
    fn declared(&self, name: &str) -> Result<&Column, String> {
        self.source.columns.get(name).ok_or_else(|| format!("the source no longer has `{name}`"))
    }

    fn add(&mut self, position: usize, wanted: &str, column: Column, mapping: String) -> String {
        let name = self.table.free_name(wanted);
        self.table.columns.shift_insert(position, name.clone(), column);
        self.dataset.mappings.insert(name.clone(), mapping);
        name
    }

    /// A hierarchy's member, parent, alias and operator.
    fn add_members(&mut self, Recipe { hierarchy, .. }: &Recipe) -> Result<(), String> {
        let member = hierarchy.member.as_ref().ok_or("choose the column that names the member")?;
        let parent = hierarchy.parent.as_ref().ok_or("choose the column that names its parent")?;
        if member == parent {
            return Err("the member and its parent must be two columns".to_owned());
        }
        // The two must have one type.
        let key_type = match [&self.declared(member)?.data_type, &self.declared(parent)?.data_type] {
            [own, other] if own.stored() == other.stored() => own.stored(),
            [own, other] if own.is_number() && other.is_number() => own.stored(),
            _ => DataType::text(),
        };
        for (part, name) in hierarchy.parts() {
            let (declared, value) = (self.declared(name)?, column_text(&self.alias, name));
            let (role, data_type) = match part {
                "member" => (Some(Role::NaturalKey), key_type.clone()),
                "parent" => (Some(Role::Parent), key_type.clone()),
                "operator" => (Some(Role::Operator), DataType::text()),
                _ => (None, DataType::text()),
            };
            let is_alike = declared.data_type.is_text() == self.declared(member)?.data_type.is_text();
            let as_text =
                |value: &str, is_text: bool| if is_text { value.to_owned() } else { format!("{value}::VARCHAR") };
            let own = || as_text(&value, declared.data_type.is_text());
            let mapping = match &hierarchy.top {
                _ if role != Some(Role::Parent) => value,
                Top::Empty => value,
                Top::Itself if is_alike => format!("nullif({value}, {})", column_text(&self.alias, member)),
                Top::Itself => format!("nullif({}, {}::VARCHAR)", own(), column_text(&self.alias, member)),
                Top::Value(top) if top.parse::<i64>().is_ok() && declared.data_type.is_number() => {
                    format!("nullif({value}, {top})")
                }
                Top::Value(top) => format!("nullif({}, {})", own(), Text(top)),
            };
            let column = Column { role, description: declared.description.clone(), ..Column::new(data_type) };
            let wanted = if part == "alias" { part.to_owned() } else { object_name(name) };
            self.add(self.table.columns.len(), &wanted, column, mapping);
        }
        Ok(())
    }

    /// Gives the names of the key's columns.
    fn copy(&mut self, recipe: &Recipe) -> Result<Vec<String>, String> {
        let mut key = Vec::new();
        for (name, own) in
            recipe.columns.iter().filter(|(name, own)| **own != Treatment::LeftOut && !recipe.hierarchy.has(name))
        {
            let declared = self.declared(name)?;
            let (data_type, mapping) = match recipe.shape {
                TableKind::Junk => (DataType::text(), flag_text(&self.alias, name, Some(&declared.data_type))),
                // A length that fits a code would cut the labels of the default rows short.
                TableKind::Dimension | TableKind::Hierarchy => {
                    (declared.data_type.stored(), column_text(&self.alias, name))
                }
                TableKind::Fact => (declared.data_type.clone(), column_text(&self.alias, name)),
            };
            let mut column = Column { description: declared.description.clone(), ..Column::new(data_type) };
            match own {
                Treatment::Value(on_change) => column.on_change = *on_change,
                _ => column.role = (recipe.shape != TableKind::Fact).then_some(Role::NaturalKey),
            }
            let name = self.add(self.table.columns.len(), &object_name(name), column, mapping);
            key.extend((*own == Treatment::Key).then_some(name));
        }
        Ok(key)
    }

    fn look_up(&mut self, link: &DimensionLink, position: usize) -> Result<(), String> {
        let reference = &link.dimension;
        let dimension = self.project.datastores.get(reference);
        let (dimension, (surrogate, key)) = dimension
            .and_then(|it| Some((it, it.with_role(Role::SurrogateKey)?)))
            .ok_or_else(|| format!("`{reference}` is no longer a dimension"))?;
        let mut lookup = Lookup::new(reference.clone());
        for (theirs, own) in &link.matches {
            let own =
                own.as_ref().ok_or_else(|| format!("choose the column that holds `{theirs}` of `{reference}`"))?;
            let (declared, value) = (self.declared(own)?, column_text(&self.alias, own));
            let wanted = dimension.columns.get(theirs).map(|column| column.data_type.kind());
            let value = match (wanted, declared.data_type.kind()) {
                _ if flag_behind(self.project, reference, theirs).is_some() => {
                    flag_text(&self.alias, own, Some(&declared.data_type))
                }
                (Some(Kind::Date), kind) if kind.is_time() && kind != Kind::Date => format!("CAST({value} AS DATE)"),
                (Some(Kind::Time), kind) if kind.is_time() || kind == Kind::Time => to_the_minute(&value),
                _ => value,
            };
            lookup.matches.insert(theirs.clone(), value);
        }
        lookup.at = link.at.as_ref().map(|column| column_text(&self.alias, column));
        let alias = unique_name(&link.role(), |name| {
            find(&self.dataset.sources, name).is_some() || find(&self.dataset.lookups, name).is_some()
        });
        let column = Column::new(key.data_type.clone());
        self.add(position, &format!("{alias}_key"), column, column_text(&alias, surrogate));
        self.dataset.lookups.insert(alias, lookup);
        Ok(())
    }
}
