//! Every change that the designer can make, as a value. Pointer, keyboard and forms all make an [`Edit`].

mod combine;
mod compare;
mod dataset;
mod datastore;
mod history;
mod interface;
mod load;
mod lookup;
mod places;
mod reading;
mod roles;
mod settings;
#[cfg(test)]
pub(crate) mod tests;
mod uses;
mod workspace;

use std::sync::Arc;

pub use combine::CombineEdit;
pub use compare::{Line, Pair, side_by_side};
pub use dataset::DatasetEdit;
pub use datastore::{ColumnEdit, DatastoreEdit, NEW_COLUMN};
pub use interface::InterfaceEdit;
pub use load::LoadEdit;
pub use reading::Unpivoting;
pub use settings::{ContextEdit, SettingsEdit, VariableEdit};
pub(crate) use uses::fitted;
pub use uses::{columns_used, losses};
pub use workspace::Workspace;

use crate::project::{Datastore, DatastoreRef, Files, Layout, Model, Object, Plan, Project, check_name, same_name};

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
    /// Makes every object what these files say, as a published version has them.
    Restore(Files),
    /// With its date and time dimensions.
    AddCalendar(crate::project::Calendar),
    /// A new table, and the interface that loads it.
    Make(Box<crate::make::Recipe>),
    Refactor(crate::refactor::Refactoring),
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

impl Project {
    /// The project after the edit.
    pub fn edited(&self, edit: Edit) -> Result<Project, Refusal> {
        let mut project = self.clone();
        project.apply(edit)?;
        project.provide();
        Ok(project)
    }

    fn apply(&mut self, edit: Edit) -> Result<(), Refusal> {
        match edit {
            Edit::Many(edits) => edits.into_iter().try_for_each(|edit| self.apply(edit))?,
            Edit::AddModel(name, model) => {
                self.check_new(&name, &Object::Model(name.clone()))?;
                self.models.insert(name, model);
            }
            Edit::SetModel(name, model) => {
                self.check_editable(&Object::Model(name.clone()))?;
                model.check()?;
                self.models.insert(name, model);
            }
            Edit::AddDatastore(reference, datastore) => {
                self.check_new(&reference.name, &Object::Datastore(reference.clone()))?;
                self.datastores.insert(reference, Arc::new(datastore));
            }
            Edit::SetDatastore(reference, datastore) => {
                check_name(&reference.name)?;
                self.check_editable(&Object::Datastore(reference.clone()))?;
                self.datastores.insert(reference, Arc::new(datastore));
            }
            Edit::AddInterface(name) => {
                self.check_new(&name, &Object::Interface(name.clone()))?;
                self.interfaces.insert(name, Arc::default());
            }
            Edit::AddPlan(name) => {
                self.check_new(&name, &Object::Plan(name.clone()))?;
                self.plans.insert(name, Plan::default());
            }
            Edit::SetPlan(name, plan) => {
                self.check_editable(&Object::Plan(name.clone()))?;
                *self.plans.get_mut(&name).ok_or_else(|| gone("the plan"))? = *plan;
            }
            Edit::Restore(files) => {
                let restored = Project::read(files);
                self.faults.keys().try_for_each(|object| self.check_editable(object))?;
                restored.faults.keys().try_for_each(|object| restored.check_editable(object))?;
                *self = Project { files: self.files.clone(), ..restored };
            }
            Edit::AddCalendar(calendar) => drop(crate::setup::add_calendar(self, calendar)?),
            Edit::Make(recipe) => crate::make::apply(self, &recipe)?,

            Edit::Refactor(refactoring) => refactoring.apply(self)?,
            Edit::Datastore(reference, edit) => datastore::apply(self, &reference, edit)?,
            Edit::Interface(name, edit) => interface::apply(self, &name, edit)?,
            Edit::Dataset(site, edit) => dataset::apply(self, &site, edit)?,
            Edit::Combine(name, edit) => combine::apply(self, &name, edit)?,
            Edit::Settings(edit) => settings::apply(self, edit)?,
            Edit::Tidy(site) => places::rekey(self, &site.interface, |dataset, part| {
                (dataset != site.dataset).then_some((dataset, part))
            }),
            Edit::Place(name, places) => Arc::make_mut(self.layouts.entry(name).or_default()).extend(places),
        }
        Ok(())
    }

    /// Letter case doesn't tell files apart on every system.
    pub(crate) fn check_new(&self, name: &str, object: &Object) -> Result<(), Refusal> {
        check_name(name)?;
        let is_taken = crate::refactor::is_taken(self, object, None);
        if is_taken { Err(format!("the name `{name}` is taken")) } else { Ok(()) }
    }

    pub(crate) fn check_editable(&self, object: &Object) -> Result<(), Refusal> {
        if let Object::Datastore(reference) = object
            && self.provided.contains(reference)
        {
            return Err(format!("`{reference}` comes with its calendar or hierarchy, so it can't be changed"));
        }
        if self.faults.contains_key(object) {
            return Err(format!("{} has errors, so it can't be changed here until they are mended", object.file()));
        }
        Ok(())
    }
}

/// For a column, alias or constraint that is to stand beside `others`.
fn check_member<'a>(name: &str, mut others: impl Iterator<Item = &'a String>) -> Result<(), Refusal> {
    match crate::check::check_name(name) {
        Some(fault) => Err(fault),
        None if others.any(|other| same_name(other, name)) => Err(format!("the name `{name}` is taken")),
        None => Ok(()),
    }
}

fn gone(what: &str) -> Refusal {
    format!("{what} is no longer there")
}
