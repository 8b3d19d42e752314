//! The one CSV file of a datastore, for the designer's grid.

use starwright_core::api::{SaveSheet, Sheet};
use starwright_core::project::{Datastore, DatastoreRef, Location, Object};

use super::Engine;
use crate::error::{Error, Result};
use crate::files::folder::{DataFile, Folder};
use crate::files::{lock_folder, sheet};

impl Engine {
    fn sheet_file(&self, reference: &DatastoreRef) -> Result<(DataFile, &Datastore)> {
        // A setting that couldn't be read may be the very one that says how the file is written.
        let objects = [Object::Datastore(reference.clone()), Object::Model(reference.model.clone())];
        if let Some(faults) = objects.iter().find_map(|object| self.project.faults.get(object)) {
            return Err(Error::Invalid(faults.clone()));
        }
        let datastore = self.project.datastores.get(reference);
        let datastore = datastore.ok_or_else(|| Error::NotFound(format!("there is no datastore `{reference}`")))?;
        let Location::Files(folder) = self.location(&reference.model)? else {
            return Err(Error::Usage(format!("{reference} is no file, so it can't be edited in the grid")));
        };
        Ok((Folder::new(&self.root, folder).one_text_file(datastore.resource(reference))?, datastore))
    }

    pub fn sheet(&self, reference: &DatastoreRef) -> Result<Sheet> {
        let (file, datastore) = self.sheet_file(reference)?;
        sheet::read(&file, datastore)
    }

    pub fn save_sheet(&self, SaveSheet { datastore, sheet }: &SaveSheet) -> Result<Sheet> {
        // Held until the end, so that no other save comes between the comparison and the write.
        let _lock = lock_folder(&self.root)?;
        let (file, datastore) = self.sheet_file(datastore)?;
        sheet::write(&file, datastore, sheet)
    }
}
