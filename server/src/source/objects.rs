//! A `files` model's folder, on disk or in S3.

use std::collections::HashMap;
use std::sync::Arc;

use starwright_core::project::{Location, Model, Project, S3Access, S3Url};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::files::folder::{Folder, listed_part};
use crate::files::mark::size_and_time;
use crate::s3::{Bucket, Listing, Object};

/// With at least the files that `resource` could name.
pub fn folder<'a>(engine: &'a Engine, model: &str, resource: &str) -> Result<Folder<'a>> {
    let Location::Files(name) = engine.location(model)? else {
        return Err(Error::Usage(format!("`{model}` is no folder, and holds no files")));
    };
    if !S3Url::is_one(name) {
        return Ok(Folder::new(&engine.root, name));
    }
    let objects = match listed_part(resource) {
        Some((start, is_deep)) => list(engine, model, &start, is_deep)?,
        None => Vec::new(),
    };
    Ok(Folder::of_objects(name, objects))
}

/// Fails if the model has no credentials. It reaches no server.
pub fn bucket(engine: &Engine, model: &str) -> Result<Option<(Bucket, S3Url)>> {
    let place = engine.project.models.get(model).and_then(|model| Some((model.s3_url()?, &model.s3)));
    place.map(|(url, access)| Ok((Bucket::new(&url, access)?, url))).transpose()
}

fn list(engine: &Engine, model: &str, start: &str, is_deep: bool) -> Result<Vec<Arc<Object>>> {
    let Some((bucket, url)) = bucket(engine, model)? else { return Ok(Vec::new()) };
    // The objects may still have the values of a person who has been erased.
    let reaches = engine.reaches()?;
    let is_reached = |name: String| reaches.iter().any(|reach| !reach.at(&name).is_empty());
    let keeps_copies = !engine.project.datastores_of(model).any(|(reference, _)| is_reached(reference.to_string()));
    Listing::new(bucket, url, &engine.copies, keeps_copies)?.objects(start, is_deep, &|| engine.check_stopped())
}

/// The model with the longest prefix that has the object, and the object's name there.
fn model_of<'a>(project: &'a Project, object: &'a S3Url) -> Option<(&'a String, &'a str)> {
    let within = project.models.iter().filter_map(|(name, model)| Some((name, model.s3_url()?.path_to(object)?)));
    within.min_by_key(|(_, path)| path.len())
}

/// That of the model that has the object, or else the usual one.
pub fn access_to(project: &Project, object: &S3Url) -> S3Access {
    model_of(project, object).map(|(model, _)| project.models[model].s3.clone()).unwrap_or_default()
}

/// Looks at files that runs have read, by the names that messages give them. Each folder in S3 is listed once.
#[derive(Default)]
pub struct Versions(HashMap<(String, String), Option<HashMap<String, String>>>);

impl Versions {
    /// As [`DataFile::version`](crate::files::folder::DataFile::version), and `None` if the file is gone.
    pub fn of(&mut self, engine: &Engine, name: &str) -> Result<Option<String>> {
        if !S3Url::is_one(name) {
            return Ok(size_and_time(&engine.root.join(name)));
        }
        let unknown = || Error::Failed("can't be looked at now".to_owned());
        let within =
            |(model, own): (&String, &Model)| Some((model.clone(), name.strip_prefix(&format!("{}/", own.s3_url()?))?));
        let (model, path) = engine.project.models.iter().find_map(within).ok_or_else(unknown)?;
        let parent = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        let listed = self.0.entry((model.clone(), parent.to_owned())).or_insert_with(|| {
            let objects = list(engine, &model, parent, false).ok()?;
            Some(objects.iter().map(|object| (object.name().to_owned(), object.version())).collect())
        });
        Ok(listed.as_ref().ok_or_else(unknown)?.get(path).cloned())
    }
}
