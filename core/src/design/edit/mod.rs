//! Every change that the designer can make, as a value. Pointer, keyboard and forms all make an [`Edit`].

mod combine;
mod compare;
mod dataset;
mod datastore;
mod functions;
mod interface;
mod load;
mod lookup;
mod merge;
mod places;
mod reading;
mod refactoring;
mod settings;
mod strategy;
mod test;
#[cfg(test)]
pub(crate) mod tests;
mod uses;
mod widths;
mod workspace;

use std::sync::Arc;

pub use combine::CombineEdit;
pub use compare::{DiffLine, Pair, side_by_side};
pub use dataset::DatasetEdit;
pub use datastore::{ColumnEdit, DatastoreEdit, NEW_COLUMN};
pub use functions::FunctionEdit;
pub use interface::InterfaceEdit;
pub use load::LoadEdit;
pub use merge::{Conflict, Side};
pub use reading::Unpivoting;
pub use refactoring::Refactoring;
pub use settings::{ContextEdit, SettingsEdit, VariableEdit};
pub use strategy::{OptionEdit, StrategyEdit};
pub use test::{RowList, TestEdit, TestRunEdit, cell_text};
pub use uses::{columns_used, losses};
pub use widths::WidthEdit;
pub use workspace::{News, Overwritten, Saves, Unsaved, Workspace};

use crate::format;
use crate::project::{
    Datastore, DatastoreRef, Files, Layout, Model, Object, OwnStrategy, Plan, Project, Test, check_identifier,
    check_name, same_name,
};

/// Why an edit was not made, in words for the user.
pub type Refusal = String;

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// All of these in order, or none.
    Many(Vec<Edit>),
    AddModel(String, Model),
    SetModel(String, Model),
    AddDatastore(DatastoreRef, Datastore),
    /// Adds or replaces it, as reversing does.
    SetDatastore(DatastoreRef, Datastore),
    AddInterface(String),
    AddPlan(String),
    SetPlan(String, Box<Plan>),
    AddStrategy(String),
    Strategy(String, StrategyEdit),
    AddTest(String, Arc<Test>),
    Test(String, TestEdit),
    /// Makes every object what these files say, as a published version has them.
    Restore(Files),
    /// With its date and time dimensions.
    AddCalendar(crate::project::Calendar),
    /// A new table, and the interface that loads it.
    Make(Box<crate::design::make::Recipe>),
    /// Adds or replaces its objects.
    Import(Box<crate::api::Imported>),
    Refactor(Refactoring),
    Datastore(DatastoreRef, DatastoreEdit),
    Interface(String, InterfaceEdit),
    Combine(String, CombineEdit),
    Dataset(Site, DatasetEdit),
    Settings(SettingsEdit),
    /// Forgets where the boxes of a dataset were put, so that they are laid out afresh.
    Tidy(Site),
    /// Sets where some boxes of an interface stand.
    Place(String, Layout),
}

/// One dataset of one interface, which is what a canvas shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Site {
    pub interface: String,
    pub dataset: usize,
}

impl Site {
    pub fn edit(&self, edit: DatasetEdit) -> Edit {
        Edit::Dataset(self.clone(), edit)
    }

    /// Makes an interface without a target a reusable step, by giving it a column.
    pub fn make_step(&self) -> Edit {
        self.edit(DatasetEdit::Map { column: NEW_COLUMN.to_owned(), expression: String::new() })
    }

    pub fn find<'a>(&self, project: &'a Project) -> Option<&'a crate::project::Dataset> {
        project.interfaces.get(&self.interface)?.datasets.get(self.dataset)
    }

    pub fn target<'a>(&self, project: &'a Project) -> Option<(&'a DatastoreRef, &'a Arc<Datastore>)> {
        project.datastores.get_key_value(project.interfaces.get(&self.interface)?.target.as_ref()?)
    }
}

/// The project after the edit.
pub fn edited(project: &Project, edit: Edit) -> Result<Project, Refusal> {
    let mut project = project.clone();
    apply(&mut project, edit)?;
    project.provide();
    Ok(project)
}

fn apply(project: &mut Project, edit: Edit) -> Result<(), Refusal> {
    match edit {
        Edit::Many(edits) => edits.into_iter().try_for_each(|edit| apply(project, edit))?,
        Edit::AddModel(name, model) => {
            project.check_new(&name, &Object::Model(name.clone()))?;
            project.models.insert(name, model);
        }
        Edit::SetModel(name, model) => {
            project.check_editable(&Object::Model(name.clone()))?;
            model.check()?;
            project.models.insert(name, model);
        }
        Edit::AddDatastore(reference, datastore) => {
            project.check_new(&reference.name, &Object::Datastore(reference.clone()))?;
            project.datastores.insert(reference, Arc::new(datastore));
        }
        Edit::SetDatastore(reference, datastore) => {
            check_name(&reference.name)?;
            project.check_editable(&Object::Datastore(reference.clone()))?;
            project.datastores.insert(reference, Arc::new(datastore));
        }
        Edit::AddInterface(name) => {
            project.check_new(&name, &Object::Interface(name.clone()))?;
            project.interfaces.insert(name, Arc::default());
        }
        Edit::AddPlan(name) => {
            project.check_new(&name, &Object::Plan(name.clone()))?;
            project.plans.insert(name, Plan::default());
        }
        Edit::SetPlan(name, plan) => {
            project.check_editable(&Object::Plan(name.clone()))?;
            plan.exports.iter().try_for_each(crate::project::Export::check)?;
            *project.plans.get_mut(&name).ok_or_else(|| gone("the plan"))? = *plan;
        }
        Edit::AddStrategy(name) => {
            project.check_new(&name, &Object::Strategy(name.clone())).and(OwnStrategy::check_name(&name))?;
            project.strategies.insert(name, Arc::new(OwnStrategy::template()));
        }
        Edit::Strategy(name, edit) => strategy::apply(project, &name, edit)?,
        Edit::AddTest(name, test) => {
            project.check_new(&name, &Object::Test(name.clone()))?;
            project.tests.insert(name, test);
        }
        Edit::Test(name, edit) => test::apply(project, &name, edit)?,
        Edit::Restore(files) => {
            let restored = format::read(files);
            project.faults.keys().try_for_each(|object| project.check_editable(object))?;
            restored.faults.keys().try_for_each(|object| restored.check_editable(object))?;
            *project = Project { files: project.files.clone(), ..restored };
        }
        Edit::AddCalendar(calendar) => drop(crate::design::setup::add_calendar(project, calendar)?),
        Edit::Make(recipe) => crate::design::make::apply(project, &recipe)?,
        Edit::Import(imported) => crate::design::import::add(project, *imported)?,
        Edit::Refactor(refactoring) => refactoring.apply(project)?,
        Edit::Datastore(reference, edit) => datastore::apply(project, &reference, edit)?,
        Edit::Interface(name, edit) => interface::apply(project, &name, edit)?,
        Edit::Dataset(site, edit) => dataset::apply(project, &site, edit)?,
        Edit::Combine(name, edit) => combine::apply(project, &name, edit)?,
        Edit::Settings(edit) => settings::apply(project, edit)?,
        Edit::Tidy(site) => places::rekey(project, &site.interface, |dataset, part| {
            (dataset != site.dataset).then_some((dataset, part))
        }),
        Edit::Place(name, places) => Arc::make_mut(project.layouts.entry(name).or_default()).extend(places),
    }
    Ok(())
}

/// For a column, alias or constraint that is to stand beside `others`.
fn check_member<'a>(name: &str, mut others: impl Iterator<Item = &'a String>) -> Result<(), Refusal> {
    match check_identifier(name) {
        Some(fault) => Err(fault),
        None if others.any(|other| same_name(other, name)) => Err(format!("the name `{name}` is taken")),
        None => Ok(()),
    }
}

fn gone(what: &str) -> Refusal {
    format!("{what} is no longer there")
}
