//! A project's folder: its files, read whole and saved atomically.

mod editors;
mod init;
mod save;
mod versions;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use starwright_core::api::{Draft, Snapshot};
use starwright_core::diagnostic::{Diagnostic, Place};
use starwright_core::format;
use starwright_core::format::{MAX_FILE_BYTES, newer_format};
use starwright_core::project::{Object, Project};

pub use editors::SCHEMA_FOLDER;
pub use init::{DATA_FOLDER, init, init_with};
pub use versions::OWN_FOLDER;

use crate::error::{Context, Error, Result};

const FOLDERS: [&str; 6] = ["models", "interfaces", "plans", "strategies", "tests", "layout"];

#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    /// The context that an engine made from this store works in.
    context: Option<String>,
    /// The one that the command was started in, which a server keeps its schedules in.
    own_context: Option<String>,
    /// Whether its engines work for the read-only token, which sees only declared columns.
    pub(crate) is_for_viewer: bool,
    /// Where users reach the server, if this process is one.
    pub(crate) url: Option<String>,
    /// What a request gives the variables that have no default.
    pub(crate) values: std::collections::BTreeMap<String, String>,
}

impl Store {
    /// The project that holds `folder`.
    pub fn find(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().map_err(|error| Error::Usage(format!("{}: {error}", folder.display())))?;
        let settings = Object::Settings.file();
        let root = folder.ancestors().find(|root| root.join(&settings).is_file()).ok_or_else(|| {
            Error::Usage(format!(
                "there is no {settings} in or above {}: `starwright init` makes a project",
                folder.display()
            ))
        })?;
        Ok(Self::at(root.to_owned()))
    }

    fn at(root: PathBuf) -> Self {
        Self { root, context: None, own_context: None, is_for_viewer: false, url: None, values: Default::default() }
    }

    #[must_use]
    pub fn for_viewer(self) -> Self {
        Self { is_for_viewer: true, ..self }
    }

    #[must_use]
    pub fn served_at(self, url: String) -> Self {
        Self { url: Some(url), ..self }
    }

    #[must_use]
    pub fn started_in(self, context: Option<String>) -> Self {
        Self { own_context: context.clone(), context, ..self }
    }

    #[must_use]
    pub fn in_own_context(&self) -> Self {
        self.in_context(self.own_context.clone())
    }

    #[must_use]
    pub fn in_context(&self, context: Option<String>) -> Self {
        Self { context, ..self.clone() }
    }

    pub fn context(&self) -> Option<&str> {
        self.context.as_deref()
    }

    /// Refuses a project that lacks the context. Settings that can't be read are left for the engine to report.
    pub(crate) fn with_its_context(&self, project: Project) -> Result<Project> {
        if let Some(name) = self.context().filter(|_| !project.faults.contains_key(&Object::Settings)) {
            project.settings.context(name).map_err(Error::Usage)?;
        }
        Ok(project)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Every YAML file where project files belong, so that one in the wrong place is reported and not passed over.
    fn paths(&self) -> Result<Vec<String>> {
        let mut found = vec![Object::Settings.file()];
        let mut folders = FOLDERS.map(str::to_owned).to_vec();
        while let Some(folder) = folders.pop() {
            let entries = match fs::read_dir(self.root.join(&folder)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                entries => entries.at(&folder)?,
            };
            for entry in entries {
                let name = entry.at(&folder)?.file_name().to_string_lossy().into_owned();
                let path = format!("{folder}/{name}");
                let lower = name.to_lowercase();
                if name.starts_with('.') {
                    continue;
                } else if lower.ends_with(".yaml") || lower.ends_with(".yml") {
                    found.push(path);
                } else if path.matches('/').count() < 3 && self.root.join(&path).is_dir() {
                    folders.push(path);
                }
            }
        }
        found.sort();
        Ok(found)
    }

    /// `None` if there is no such file.
    fn text(&self, path: &str) -> Result<Option<String>, Box<Diagnostic>> {
        let fault =
            |line: usize, message: String| Box::new(Diagnostic { line: Some(line), ..Place::new(path).error(message) });
        let mut bytes = Vec::new();
        match fs::File::open(self.root.join(path))
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(fault(1, error.to_string())),
            Ok(size) if size > MAX_FILE_BYTES => {
                return Err(fault(1, format!("a project file can't be over {} MB", MAX_FILE_BYTES >> 20)));
            }
            Ok(_) => {}
        }
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(Some(text.into_owned())),
            (text, _, true) => {
                let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).unwrap_or_default();
                Err(fault(line + 1, "this is not UTF-8 text: save the file with that encoding".to_owned()))
            }
        }
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        let mut snapshot =
            Snapshot { id: format!("{:016x}", hash(&self.root)), context: self.context.clone(), ..Snapshot::default() };
        for path in self.paths()? {
            match self.text(&path) {
                Ok(text) => snapshot.files.extend(text.map(|text| (path, text.into()))),
                Err(fault) => snapshot.unreadable.push(*fault),
            }
        }
        Ok(snapshot)
    }

    pub fn project(&self) -> Result<Project> {
        self.drafted(&Draft::new())
    }

    /// The project as it would be with `draft` saved.
    pub fn drafted(&self, draft: &Draft) -> Result<Project> {
        let Snapshot { files, unreadable, .. } = self.snapshot()?;
        let mut project = format::read_drafted(files, draft);
        let unreadable =
            unreadable.into_iter().filter_map(|fault| Some((Object::of_file(&fault.place.file).ok()?, vec![fault])));
        Arc::make_mut(&mut project.faults).extend(unreadable.collect::<BTreeMap<_, _>>());
        self.with_its_context(project)
    }

    /// What this Starwright would write into a project of a later format could spoil it.
    pub fn refuse_newer(&self) -> Result<()> {
        let file = Object::Settings.file();
        let newer = self.text(&file).ok().flatten().and_then(|text| newer_format(&file, &text));
        newer.map_or(Ok(()), |refusal| Err(Error::Invalid(vec![refusal])))
    }

    /// Differs once a project file has been written, added or removed.
    pub fn stamp(&self) -> Result<u64> {
        let stamp = |path: String| {
            let seen = fs::metadata(self.root.join(&path)).ok().map(|file| (file.len(), file.modified().ok()));
            (path, seen)
        };
        Ok(hash(self.paths()?.into_iter().map(stamp).collect::<Vec<_>>()))
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
