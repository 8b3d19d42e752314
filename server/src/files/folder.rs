//! Which files a resource names. Only data files inside the model's folder are ever opened.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use starwright_core::fix::Control;
use starwright_core::project::{FileFormat, S3Url};

use super::mark::size_and_time;
use super::{is_same_place, real_path};
use crate::error::{Context, Error, Result};
use crate::s3::{self, Object, Stop};

const WILDCARDS: [char; 3] = ['*', '?', '['];
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// The file's format, and whether it is packed.
fn kind(path: &Path) -> Option<(FileFormat, bool)> {
    FileFormat::of(&path.file_name()?.to_string_lossy()).map(|(_, format, is_packed)| (format, is_packed))
}

/// A file's name without its folders and endings.
pub fn stem(resource: &str) -> String {
    let name = Path::new(resource).file_name().unwrap_or_default().to_string_lossy();
    let other = || Path::new(resource).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    FileFormat::of(&name).map_or_else(other, |(stem, ..)| stem.to_owned())
}

#[derive(Clone, Debug)]
pub struct DataFile {
    /// As a message names it: the model's folder, then the file.
    pub name: String,
    /// Within the model's folder.
    pub short_name: String,
    /// For an object there may be nothing yet, so a reader goes by [`Self::local_path`].
    pub path: String,
    pub format: FileFormat,
    pub is_packed: bool,
    /// In S3. The file is then a copy of that.
    pub object: Option<Arc<Object>>,
}

impl DataFile {
    /// Where its bytes are, once this has returned.
    pub fn local_path(&self) -> Result<&str> {
        self.object.iter().try_for_each(|object| object.fetch()).map(|()| self.path.as_str())
    }

    pub fn open(&self) -> Result<File> {
        File::open(self.local_path()?).at(&self.name)
    }

    /// `None` if it is gone.
    pub fn size(&self) -> Option<u64> {
        self.object.as_ref().map(|object| object.size()).or_else(|| Some(Path::new(&self.path).metadata().ok()?.len()))
    }

    /// Tells it from a file that was written in its place. `None` if it is gone.
    pub fn version(&self) -> Option<String> {
        self.object.as_ref().map(|object| object.version()).or_else(|| size_and_time(self.path.as_ref()))
    }
}

/// A reader fetches its own object, but this fetches several at once, and can be stopped.
pub fn prefetch<'a>(files: impl IntoIterator<Item = &'a DataFile>, stop: Stop) -> Result<()> {
    s3::fetch_all(files.into_iter().filter_map(|file| file.object.as_ref()), stop)
}

fn parts(pattern: &str) -> Vec<&str> {
    pattern.split('/').filter(|part| !["", "."].contains(part)).collect()
}

fn is_inside(resource: &str) -> bool {
    Path::new(resource).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// What all the names that a resource could mean start with, and whether they may have a `/` after that. `None` if it
/// leads out of the folder.
pub fn listed_part(resource: &str) -> Option<(String, bool)> {
    let whole = parts(resource).join("/");
    let (start, rest) = whole.split_at(whole.find(WILDCARDS).unwrap_or(whole.len()));
    is_inside(resource).then(|| (start.to_owned(), rest.contains('/')))
}

/// Whether the resource names the object, by its name within the prefix, or would once that is written.
pub fn would_read_object(resource: &str, name: &str) -> bool {
    let whole = parts(resource).join("/");
    let bare = Path::new(name).with_file_name(stem(name));
    whole == name || Path::new(&whole) == bare || Glob::new(resource).is_ok_and(|glob| glob.matches(name))
}

/// The folder of a `files` model.
pub struct Folder<'a> {
    name: &'a str,
    /// Empty in S3.
    path: PathBuf,
    /// In S3, by their names within the prefix.
    objects: Option<BTreeMap<String, Arc<Object>>>,
}

impl<'a> Folder<'a> {
    pub fn new(root: &Path, name: &'a str) -> Self {
        Self { name: name.trim_end_matches('/'), path: root.join(name), objects: None }
    }

    /// A prefix in S3, as far as it has been listed.
    pub fn of_objects(name: &'a str, objects: Vec<Arc<Object>>) -> Self {
        let objects = objects.into_iter().map(|object| (object.name().to_owned(), object)).collect();
        Self { name: name.trim_end_matches('/'), path: PathBuf::new(), objects: Some(objects) }
    }

    /// The file of just this name.
    fn exact(&self, resource: &str) -> Option<PathBuf> {
        match &self.objects {
            Some(objects) => objects.get_key_value(&parts(resource).join("/")).map(|(name, _)| name.into()),
            None => Some(self.path.join(resource)).filter(|path| path.is_file()),
        }
    }

    fn matches(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let (mut paths, shown) = (Vec::new(), format!("{}/{pattern}", self.name));
        if let Some(objects) = &self.objects {
            let glob = Glob::new(pattern).at(shown)?;
            paths.extend(objects.keys().filter(|name| glob.matches(name)).map(PathBuf::from));
        } else {
            walk(&self.path, &parts(pattern), &mut paths).at(shown)?;
            paths.retain(|path| !path.is_dir());
        }
        paths.sort();
        paths.dedup_by(|one, other| one.as_os_str() == other.as_os_str());
        // Excel keeps such a file beside a workbook while that is open.
        let is_lock = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"~$"));
        Ok(paths.into_iter().filter(|path| !is_lock(path)).collect())
    }

    fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.path).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// The data files directly in the folder, by name.
    pub fn list(&self) -> Result<Vec<String>> {
        Ok(self.matches("*")?.iter().filter(|path| kind(path).is_some()).map(|path| self.relative(path)).collect())
    }

    /// A resource is a file, a file without its ending, or a glob. It must name at least one, and only Parquet or none.
    pub fn files(&self, resource: &str) -> Result<Vec<DataFile>> {
        let files = Some(self.any_files(resource)?).filter(|files| !files.is_empty());
        files.ok_or_else(|| Error::Failed(format!("there is no file {}/{resource}", self.name)))
    }

    /// Whether the resource names the file at the absolute `path`, or would once that is written.
    pub fn would_read(&self, resource: &str, path: &Path) -> bool {
        let named = self.path.join(resource);
        let with_ending = self.with_ending(resource).unwrap_or_default();
        let mut there = with_ending.into_iter().chain(self.matches(resource).unwrap_or_default());
        // The folders before the first wildcard may be links.
        let start = Path::new(resource).ancestors().find(|start| !start.to_string_lossy().contains(WILDCARDS));
        let is_matched = |real: &Path| {
            let pattern = Pattern::new(Path::new(resource).strip_prefix(start?).ok()?.to_str()?).ok()?;
            Some(pattern.matches_path_with(real.strip_prefix(real_path(&self.path.join(start?))).ok()?, MATCHING))
        };
        let real = real_path(path);
        is_same_place(&named, &real)
            || is_same_place(&named, &real.with_file_name(stem(&real.to_string_lossy())))
            || is_matched(&real) == Some(true)
            || there.any(|file| is_same_place(&file, &real))
    }

    /// The data files whose name is the resource and an ending.
    fn with_ending(&self, resource: &str) -> Result<Vec<PathBuf>> {
        let mut paths = self.matches(&format!("{}.*", Pattern::escape(resource)))?;
        let named = self.path.join(parts(resource).join("/"));
        let is_it = |path: &Path| path.with_file_name(stem(&path.to_string_lossy())) == named;
        paths.retain(|path| kind(path).is_some() && is_it(path));
        Ok(paths)
    }

    /// The text file that a resource names, or where it belongs if there is none yet.
    pub fn one_text_file(&self, resource: &str) -> Result<DataFile> {
        let refuse =
            |what: &str| Err(Error::Usage(format!("{}/{resource} is {what}: the grid edits one CSV file", self.name)));
        if S3Url::is_one(self.name) {
            return refuse("in S3");
        }
        if resource.contains(WILDCARDS) && !self.path.join(resource).is_file() {
            return refuse("a pattern");
        }
        let file = match self.any_files(resource)?.pop() {
            Some(file) => file,
            None => {
                let known = kind(Path::new(resource));
                let short_name = format!("{resource}{}", if known.is_some() { "" } else { ".csv" });
                let path = self.place_for(&short_name)?.to_string_lossy().into_owned();
                let (format, is_packed) = known.unwrap_or((FileFormat::Text, false));
                DataFile {
                    name: format!("{}/{short_name}", self.name),
                    short_name,
                    path,
                    format,
                    is_packed,
                    object: None,
                }
            }
        };
        match file.format {
            _ if file.is_packed => refuse("compressed"),
            FileFormat::Text => Ok(file),
            FileFormat::Excel => refuse("a workbook"),
            FileFormat::Json | FileFormat::JsonLines => refuse("JSON"),
            FileFormat::Parquet => refuse("Parquet"),
        }
    }

    /// The same, where there may be none.
    pub fn any_files(&self, resource: &str) -> Result<Vec<DataFile>> {
        let shown = format!("{}/{resource}", self.name);
        if !is_inside(resource) {
            return Err(Error::Failed(format!("{resource} is outside the model's folder, {}", self.name)));
        }
        let mut paths = Vec::from_iter(self.exact(resource));
        if paths.is_empty() {
            paths = self.with_ending(resource)?;
            if paths.len() > 1 {
                let message = format!("{shown} could be several files: set `resource` to one, with its extension");
                return Err(Error::mended_by(Control::Resource, message));
            }
        }
        if paths.is_empty() {
            paths = self.matches(resource)?;
        }
        let files = paths.iter().map(|path| self.admit(path)).collect::<Result<Vec<_>>>()?;
        if (1..files.len()).contains(&files.iter().filter(|file| file.format == FileFormat::Parquet).count()) {
            return Err(Error::Failed(format!("{shown} matches both Parquet and other files")));
        }
        Ok(files)
    }

    fn admit(&self, path: &Path) -> Result<DataFile> {
        let name = format!("{}/{}", self.name, self.relative(path));
        if let Some(object) = self.objects.as_ref().and_then(|objects| objects.get(path.to_str()?)) {
            let (format, is_packed) = kind(path).ok_or_else(|| Error::Failed(not_data(&name)))?;
            let (short_name, path) = (object.name().to_owned(), object.path().to_string_lossy().into_owned());
            return Ok(DataFile { name, short_name, path, format, is_packed, object: Some(object.clone()) });
        }
        let real = path.canonicalize().at(&name)?;
        if real.to_str().is_none() || path.to_str().is_none() {
            return Err(Error::Failed(format!("{name}: its name isn't UTF-8: rename it")));
        }
        if !real.starts_with(self.path.canonicalize().at(self.name)?) {
            return Err(Error::Failed(format!("{name} is a link to outside the model's folder")));
        }
        let (format, is_packed) =
            kind(&real).filter(|_| real.is_file()).ok_or_else(|| Error::Failed(not_data(&name)))?;
        Ok(DataFile {
            name,
            short_name: self.relative(path),
            path: real.to_string_lossy().into_owned(),
            format,
            is_packed,
            object: None,
        })
    }

    /// Where an uploaded file belongs.
    pub fn place_for(&self, name: &str) -> Result<PathBuf> {
        if S3Url::is_one(self.name) {
            return Err(Error::Usage(format!("{} is in S3: put the file there with a tool of the store's", self.name)));
        }
        if name.starts_with('.') || name.contains(['/', '\\']) || name.contains(char::is_control) {
            return Err(Error::Usage(format!("{name:?} can't be the name of a data file")));
        }
        kind(Path::new(name)).map(|_| self.path.join(name)).ok_or_else(|| Error::Usage(not_data(name)))
    }
}

/// Matches names as [`walk`] would find them. `None` stands for `**`.
struct Glob(Vec<Option<Pattern>>);

impl Glob {
    fn new(pattern: &str) -> Result<Self, glob::PatternError> {
        let part = |part: &str| (part != "**").then(|| Pattern::new(part)).transpose();
        parts(pattern).into_iter().map(part).collect::<Result<_, _>>().map(Self)
    }

    fn matches(&self, name: &str) -> bool {
        Self::follows(&self.0, &name.split('/').collect::<Vec<_>>())
    }

    fn follows(parts: &[Option<Pattern>], names: &[&str]) -> bool {
        match (parts, names) {
            ([None, rest @ ..], [name, deeper @ ..]) => {
                Self::follows(rest, names) || (!name.starts_with('.') && Self::follows(parts, deeper))
            }
            ([Some(part), rest @ ..], [name, deeper @ ..]) => {
                part.matches_with(name, MATCHING) && Self::follows(rest, deeper)
            }
            _ => parts.is_empty() && names.is_empty(),
        }
    }
}

/// The `glob` crate's own walk panics at a name that isn't UTF-8, or passes over it.
fn walk(path: &Path, parts: &[&str], found: &mut Vec<PathBuf>) -> Result<(), Box<dyn std::error::Error>> {
    let Some((part, rest)) = parts.split_first() else {
        found.extend(path.symlink_metadata().is_ok().then(|| path.to_owned()));
        return Ok(());
    };
    let pattern = Pattern::new(part)?;
    if !part.contains(WILDCARDS) {
        return walk(&path.join(part), rest, found);
    }
    if !path.is_dir() {
        return Ok(());
    }
    if *part == "**" {
        walk(path, rest, found)?;
    }
    for entry in path.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        match *part {
            "**" if entry.path().is_dir() && !name.starts_with('.') => walk(&entry.path(), parts, found)?,
            "**" => {}
            _ if pattern.matches_with(&name, MATCHING) => walk(&entry.path(), rest, found)?,
            _ => {}
        }
    }
    Ok(())
}

fn not_data(name: &str) -> String {
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.to_lowercase().ends_with(ending));
    if ends_in(&[".sqlite", ".sqlite3", ".duckdb", ".db"]) {
        return format!(
            "{name} is a database, not a data file: add a SQLite or DuckDB model, and give it the file's path"
        );
    }
    format!("{name} is not a data file: those end in {}", FileFormat::ENDINGS)
}
