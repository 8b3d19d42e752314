//! Which files a resource names. Only data files inside the model's folder are ever opened.

use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::error::{Context, Error, Result};

const TEXT_ENDINGS: [&str; 6] = ["csv", "tsv", "txt", "tab", "psv", "dat"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Parquet,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "parquet" => Some(Self::Parquet),
            ending => TEXT_ENDINGS.contains(&ending).then_some(Self::Text),
        }
    }
}

#[derive(Clone, Debug)]
pub struct DataFile {
    /// As a message names it: the model's folder, then the file.
    pub name: String,
    pub path: String,
    pub format: Format,
}

/// The folder of a `files` model.
pub struct Folder<'a> {
    name: &'a str,
    path: PathBuf,
}

impl<'a> Folder<'a> {
    pub fn new(root: &Path, name: &'a str) -> Self {
        Self { name: name.trim_end_matches('/'), path: root.join(name) }
    }

    fn matches(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let pattern = format!("{}/{pattern}", Pattern::escape(&self.path.to_string_lossy()));
        let paths = glob::glob_with(&pattern, options).at(&pattern)?.collect::<Result<Vec<_>, _>>().at(self.name)?;
        Ok(paths.into_iter().filter(|path| !path.is_dir()).collect())
    }

    fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.path).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// The data files directly in the folder, by name.
    pub fn list(&self) -> Result<Vec<String>> {
        Ok(self
            .matches("*")?
            .iter()
            .filter(|path| Format::of(path).is_some())
            .map(|path| self.relative(path))
            .collect())
    }

    /// A resource is a file, a file without its ending, or a glob. It must name at least one, all of one format.
    pub fn files(&self, resource: &str) -> Result<Vec<DataFile>> {
        let files = Some(self.any_files(resource)?).filter(|files| !files.is_empty());
        files.ok_or_else(|| Error::Failed(format!("there is no file {}/{resource}", self.name)))
    }

    /// The text file that a resource names, or where it belongs if there is none yet.
    pub fn one_text_file(&self, resource: &str) -> Result<DataFile> {
        let refuse =
            |what: &str| Err(Error::Usage(format!("{}/{resource} is {what}: the grid edits one CSV file", self.name)));
        if resource.contains(['*', '?', '[']) && !self.path.join(resource).is_file() {
            return refuse("a pattern");
        }
        let file = match self.any_files(resource)?.pop() {
            Some(file) => file,
            None => {
                let format = Format::of(Path::new(resource));
                let name = format!("{resource}{}", if format.is_some() { "" } else { ".csv" });
                let path = self.place_for(&name)?.to_string_lossy().into_owned();
                DataFile { name: format!("{}/{name}", self.name), path, format: format.unwrap_or(Format::Text) }
            }
        };
        if file.format == Format::Text { Ok(file) } else { refuse("Parquet") }
    }

    fn any_files(&self, resource: &str) -> Result<Vec<DataFile>> {
        let shown = format!("{}/{resource}", self.name);
        if !Path::new(resource).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(Error::Failed(format!("{resource} is outside the model's folder, {}", self.name)));
        }
        let mut paths = vec![self.path.join(resource)];
        if !paths[0].is_file() {
            paths = self.matches(&format!("{}.*", Pattern::escape(resource)))?;
            paths.retain(|path| Format::of(path).is_some() && path.with_extension("") == self.path.join(resource));
            if paths.len() > 1 {
                return Err(Error::Failed(format!(
                    "{shown} could be several files: set `resource` to one, with its ending"
                )));
            }
        }
        if paths.is_empty() {
            paths = self.matches(resource)?;
        }
        let files = paths.iter().map(|path| self.admit(path)).collect::<Result<Vec<_>>>()?;
        match files.first() {
            Some(first) if files.iter().any(|file| file.format != first.format) => {
                Err(Error::Failed(format!("{shown} matches both text and Parquet files")))
            }
            _ => Ok(files),
        }
    }

    fn admit(&self, path: &Path) -> Result<DataFile> {
        let name = format!("{}/{}", self.name, self.relative(path));
        let real = path.canonicalize().at(&name)?;
        if !real.starts_with(self.path.canonicalize().at(self.name)?) {
            return Err(Error::Failed(format!("{name} is a link to outside the model's folder")));
        }
        let format = Format::of(&real).filter(|_| real.is_file()).ok_or_else(|| Error::Failed(not_data(&name)))?;
        Ok(DataFile { name, path: real.to_string_lossy().into_owned(), format })
    }

    /// Where an uploaded file belongs.
    pub fn place_for(&self, name: &str) -> Result<PathBuf> {
        if name.starts_with('.') || name.contains(['/', '\\']) || name.contains(char::is_control) {
            return Err(Error::Usage(format!("{name:?} can't be the name of a data file")));
        }
        Format::of(Path::new(name)).map(|_| self.path.join(name)).ok_or_else(|| Error::Usage(not_data(name)))
    }
}

fn not_data(name: &str) -> String {
    format!("{name} is not a data file: those end in .{} or .parquet", TEXT_ENDINGS.join(", ."))
}
