//! Tells when the data behind a project has changed, without opening any of it.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use starwright_core::project::Location;

use crate::engine::Engine;
use crate::error::Result;
use crate::files::folder::Folder;
use crate::history::History;
use crate::store::Store;
use crate::warehouse::{LockTimeout, Warehouse};

/// The data files and the warehouses of a project, in all of its contexts.
#[derive(Default)]
pub struct Watched {
    root: PathBuf,
    /// Each model's folder, alone or with a resource that lies deeper than its listing goes.
    folders: BTreeSet<(String, Option<String>)>,
    warehouses: Vec<Warehouse>,
}

impl Watched {
    pub fn of(store: &Store) -> Result<Self> {
        let project = store.in_context(None).project()?;
        let mut watched = Self { root: store.root().to_owned(), ..Self::default() };
        for context in project.settings.contexts.keys().cloned().map(Some).chain([None]) {
            let engine = Engine::new(&store.in_context(context), project.clone(), LockTimeout::After(Duration::ZERO));
            for (name, model) in engine.project.models.iter() {
                let Location::Files(folder) = &model.location else { continue };
                if model.is_in_s3() {
                    continue;
                }
                let resources = engine.project.datastores_of(name).map(|(reference, it)| it.resource(reference));
                let deeper = resources.filter(|resource| resource.contains('/')).map(|it| Some(it.to_owned()));
                watched.folders.extend(deeper.chain([None]).map(|resource| (folder.clone(), resource)));
            }
            watched.warehouses.push(engine.warehouse);
        }
        Ok(watched)
    }

    /// Differs once a data file has been written, added or removed.
    pub fn files(&self) -> u64 {
        stamp(self.folders.iter().flat_map(|(name, resource)| -> Vec<PathBuf> {
            let folder = Folder::new(&self.root, name);
            match resource {
                Some(resource) => folder.any_files(resource).into_iter().flatten().map(|it| it.path.into()).collect(),
                None => folder.list().into_iter().flatten().map(|file| self.root.join(name).join(file)).collect(),
            }
        }))
    }

    /// Differs once a run has ended. `None` while a warehouse is in use, when a page could only wait for it.
    pub fn loads(&self) -> Option<u64> {
        let files = self.warehouses.iter().flat_map(|it| [it.path().to_owned(), History::file(&it.state_folder())]);
        self.warehouses.iter().all(|it| !it.is_held()).then(|| stamp(files))
    }
}

fn stamp(paths: impl Iterator<Item = PathBuf>) -> u64 {
    let (mut hasher, seen) = (DefaultHasher::new(), |path: &Path| fs::metadata(path).ok());
    paths.for_each(|path| (seen(&path).map(|it| (it.len(), it.modified().ok())), path).hash(&mut hasher));
    hasher.finish()
}
