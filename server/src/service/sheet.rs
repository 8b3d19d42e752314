//! The one CSV file of a datastore, for the designer's grid.

use starwright_core::api::{SaveSheet, Sheet};
use starwright_core::project::{Datastore, DatastoreRef, Location, Object};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::files::folder::{DataFile, Folder};
use crate::files::{lock_folder, sheet};

fn sheet_file<'a>(engine: &'a Engine, reference: &DatastoreRef) -> Result<(DataFile, &'a Datastore)> {
    // A setting that couldn't be read may be the very one that says how the file is written.
    let objects = [Object::Datastore(reference.clone()), Object::Model(reference.model.clone())];
    if let Some(faults) = objects.iter().find_map(|object| engine.project.faults.get(object)) {
        return Err(Error::Invalid(faults.clone()));
    }
    let datastore = engine.project.datastores.get(reference);
    let datastore = datastore.ok_or_else(|| Error::NotFound(format!("there is no datastore `{reference}`")))?;
    let Location::Files(folder) = engine.location(&reference.model)? else {
        return Err(Error::Usage(format!("{reference} is no file, so it can't be edited in the grid")));
    };
    Ok((Folder::new(&engine.root, folder).one_text_file(datastore.resource(reference))?, datastore))
}

pub fn sheet(engine: &Engine, reference: &DatastoreRef) -> Result<Sheet> {
    let (file, datastore) = sheet_file(engine, reference)?;
    sheet::read(&file, datastore)
}

pub fn save_sheet(engine: &Engine, SaveSheet { datastore, sheet }: &SaveSheet) -> Result<Sheet> {
    // Held until the end, so that no other save comes between the comparison and the write.
    let _lock = lock_folder(&engine.root)?;
    let (file, datastore) = sheet_file(engine, datastore)?;
    sheet::write(&file, datastore, sheet)
}
