//! Adds the date and time dimensions to a project.

use std::sync::Arc;

use chrono::NaiveDate;

use crate::project::{
    Calendar, CalendarUnit, Dataset, DatastoreRef, Interface, Load, Location, Model, Object, Project, Role, Strategy,
    unique_name,
};

pub(crate) const WAREHOUSE_MODEL: &str = "dw";
const USUAL_FIRST_YEAR: i32 = 2000;

/// Gives the names of the two interfaces. Where they are there already, it only moves their calendar's dates.
pub fn add_calendar(project: &mut Project, calendar: Calendar) -> Result<Vec<String>, String> {
    calendar.check()?;
    let warehouse = project
        .models
        .entry(WAREHOUSE_MODEL.to_owned())
        .or_insert(Model::new(Location::Schema(WAREHOUSE_MODEL.to_owned())));
    if !matches!(warehouse.location, Location::Schema(_)) {
        return Err(format!("the model `{WAREHOUSE_MODEL}` is no schema, so it can't hold the dimensions"));
    }
    let is_taken =
        |name: &str| project.models.contains_key(name) || project.faults.contains_key(&Object::Model(name.to_owned()));
    let model = calendar_of(project).map_or_else(|| unique_name("calendar", is_taken), |(name, _)| name.clone());
    project.models.entry(model.clone()).or_insert(Model::new(Location::Calendar(calendar))).location =
        Location::Calendar(calendar);
    let loaders = [(CalendarUnit::Days, "dim_date"), (CalendarUnit::Minutes, "dim_time")]
        .map(|(unit, name)| add_dimension(project, &model, unit, name));
    project.provide();
    loaders.into_iter().collect()
}

/// The project's first calendar model.
pub fn calendar_of(project: &Project) -> Option<(&String, Calendar)> {
    project.models.iter().find_map(|(name, model)| {
        if let Location::Calendar(calendar) = model.location { Some((name, calendar)) } else { None }
    })
}

/// The project's calendar, or the one that the designer proposes.
pub fn calendar_or_usual(project: &Project) -> Calendar {
    let usual = Calendar::starting(NaiveDate::from_yo_opt(USUAL_FIRST_YEAR, 1).unwrap_or_default());
    calendar_of(project).map_or(usual, |(_, calendar)| calendar)
}

fn add_dimension(project: &mut Project, model: &str, unit: CalendarUnit, name: &str) -> Result<String, String> {
    let (source, target) =
        (DatastoreRef::new(model, unit.word()).to_string(), DatastoreRef::new(WAREHOUSE_MODEL, name));
    if let Some((loader, interface)) =
        project.interfaces.iter().find(|(_, interface)| interface.target.as_ref() == Some(&target))
    {
        let reads_calendar =
            interface.datasets.iter().any(|dataset| dataset.sources.values().any(|own| *own == source));
        return reads_calendar
            .then(|| loader.clone())
            .ok_or(format!("`{loader}` loads `{target}` already, from something else"));
    }
    let objects = [Object::Datastore(target.clone()), Object::Interface(name.to_owned())];
    if let Some(taken) = objects.iter().find(|object| project.contains(object) || project.faults.contains_key(object)) {
        return Err(format!("{} is there already: rename or remove it first", taken.file()));
    }
    let (mut datastore, alias) = (unit.datastore(), &unit.word()[..1]);
    datastore
        .columns
        .values_mut()
        .zip([Role::SurrogateKey, Role::NaturalKey])
        .for_each(|(column, role)| column.role = Some(role));
    let mappings =
        datastore.columns.keys().map(|column| (column.clone(), crate::expr::column_text(alias, column))).collect();
    let dataset = Dataset { sources: [(alias.to_owned(), source)].into(), mappings, ..Dataset::default() };
    let load = Load { strategy: Some(Strategy::Dimension), ..Load::default() };
    project.datastores.insert(target.clone(), Arc::new(datastore));
    project.interfaces.insert(
        name.to_owned(),
        Arc::new(Interface { target: Some(target), datasets: vec![dataset], load, ..Interface::default() }),
    );
    Ok(name.to_owned())
}
