//! Project files: text to objects with every fault and its line, and objects back to text.

mod de;
mod emit;
mod patch;
mod read;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{Draft, FileChange};
use crate::diagnostic::{Diagnostic, Place};
use crate::project::{FORMAT, Files, Object, Project};

pub use tree::MAX_FILE_BYTES;

impl Project {
    /// Reads whatever can be read. A file that can't leaves the others as they are, and an entry in `faults`.
    pub fn read(files: Files) -> Project {
        let mut project = Project::default();
        let mut faults = BTreeMap::new();
        for (path, text) in &files {
            let Ok(object) = Object::of_file(path) else { continue };
            let found = project.insert(&object, text);
            if !found.is_empty() {
                faults.insert(object, found);
            }
        }
        (project.files, project.faults) = (Arc::new(files), Arc::new(faults));
        project.provide();
        project
    }

    /// The project that these files would be after saving `draft`.
    pub fn read_drafted(mut files: Files, draft: &Draft) -> Project {
        for (path, text) in draft {
            match text {
                Some(text) => files.insert(path.clone(), text.as_str().into()),
                None => files.remove(path),
            };
        }
        Project::read(files)
    }

    fn insert(&mut self, object: &Object, text: &str) -> Vec<Diagnostic> {
        fn into<T: DeserializeOwned>(file: &str, text: &str, keep: impl FnOnce(T)) -> Vec<Diagnostic> {
            let (value, faults) = read::read(file, text);
            value.map(keep);
            faults
        }
        let file = object.file();
        match object.clone() {
            Object::Settings => match newer_format(&file, text) {
                Some(refusal) => vec![refusal],
                None => into(&file, text, |settings| self.settings = settings),
            },
            Object::Model(name) => into(&file, text, |model| drop(self.models.insert(name, model))),
            Object::Datastore(name) => into(&file, text, |datastore| drop(self.datastores.insert(name, datastore))),
            Object::Interface(name) => into(&file, text, |interface| drop(self.interfaces.insert(name, interface))),
            Object::Layout(name) => into(&file, text, |layout| drop(self.layouts.insert(name, layout))),
            Object::Plan(name) => into(&file, text, |plan| drop(self.plans.insert(name, plan))),
        }
    }

    /// The files to write so that `saved`, the project as it was read, becomes this one. Only the lines whose
    /// meaning changed differ. A file with faults may be deleted, but is not rewritten: that would drop what
    /// couldn't be read.
    pub fn changes_since(&self, saved: &Project) -> Result<Vec<FileChange>, String> {
        let objects: BTreeSet<Object> = self.objects().chain(saved.objects()).collect();
        let mut changes = Vec::new();
        for object in objects.into_iter().filter(|object| !self.agrees_on(saved, object)) {
            let path = object.file();
            let base = saved.files.get(&path).map(|text| text.to_string());
            let is_faulty = saved.faults.contains_key(&object);
            if is_faulty && self.contains(&object) && !matches!(object, Object::Layout(_)) {
                return Err(format!("{path} has errors, so it can't be changed here until they are mended"));
            }
            let text = self.value(&object).map(|new| match (&base, saved.value(&object)) {
                (Some(base), Some(old)) if !is_faulty => self.patched(&object, base, &old, &new),
                _ => match self.former_file(saved, &object, &new) {
                    Some((text, old)) => self.patched(&object, text, &old, &new),
                    None => emit::document(&new),
                },
            });
            changes.push(FileChange { path, base, text });
        }
        Ok(changes)
    }

    /// A renamed object keeps its comments. As git does, this takes a deleted file that has most of the lines of a
    /// new one for its former self.
    fn former_file<'a>(&self, saved: &'a Project, object: &Object, new: &Value) -> Option<(&'a str, Value)> {
        let is_gone = |former: &Object| discriminant(former) == discriminant(object) && !self.contains(former);
        let lines = emit::body(new, "", 0);
        let candidates = saved.objects().filter(is_gone).filter_map(|former| {
            let old = saved.value(&former).filter(|_| !saved.faults.contains_key(&former))?;
            let shared = emit::body(&old, "", 0).iter().filter(|line| lines.contains(line)).count();
            Some((shared, &**saved.files.get(&former.file())?, old))
        });
        let (shared, text, old) = candidates.max_by_key(|(shared, ..)| *shared)?;
        (shared * 3 >= lines.len() * 2).then_some((text, old))
    }

    /// An object's file in canonical form.
    pub fn text_of(&self, object: &Object) -> Option<String> {
        self.value(object).map(|value| emit::document(&value))
    }

    fn patched(&self, object: &Object, base: &str, old: &Value, new: &Value) -> String {
        let text = patch::patch(base, old, new);
        // Lines can change meaning as neighbours: a `>` text takes in a comment below it. What is saved must read back.
        let mut reread = Project::default();
        if reread.insert(object, &text).is_empty() && self.agrees_on(&reread, object) {
            text
        } else {
            patch::comments(base) + &emit::document(new)
        }
    }

    fn agrees_on(&self, other: &Project, object: &Object) -> bool {
        fn same<T: PartialEq>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
            a.zip(b).is_some_and(|(a, b)| Arc::ptr_eq(a, b)) || a == b
        }
        match object {
            Object::Settings => self.settings == other.settings,
            Object::Model(name) => self.models.get(name) == other.models.get(name),
            Object::Datastore(name) => same(self.datastores.get(name), other.datastores.get(name)),
            Object::Interface(name) => same(self.interfaces.get(name), other.interfaces.get(name)),
            Object::Layout(name) => same(self.layouts.get(name), other.layouts.get(name)),
            Object::Plan(name) => self.plans.get(name) == other.plans.get(name),
        }
    }

    fn value(&self, object: &Object) -> Option<Value> {
        fn of(value: Option<&impl Serialize>) -> Option<Value> {
            serde_json::to_value(value?).ok()
        }
        match object {
            Object::Settings => of(Some(&self.settings)),
            Object::Model(name) => of(self.models.get(name)),
            Object::Datastore(name) => of(self.datastores.get(name).filter(|_| !self.provided.contains(name))),
            Object::Interface(name) => of(self.interfaces.get(name)),
            Object::Layout(name) => of(self.layouts.get(name)),
            Object::Plan(name) => of(self.plans.get(name)),
        }
    }

    /// Gives each diagnostic its line, and puts them in the order of the files, each once.
    pub fn locate(&self, mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let mut trees = BTreeMap::new();
        for diagnostic in diagnostics.iter_mut().filter(|diagnostic| diagnostic.line.is_none()) {
            let file = &diagnostic.place.file;
            let tree = trees.entry(file.clone()).or_insert_with(|| tree::parse(self.files.get(file)?).ok());
            diagnostic.line = tree.as_ref().map(|tree| tree.root.line_of(&diagnostic.place.path));
        }
        let order = |d: &Diagnostic| (d.place.file.clone(), d.line, d.place.path.clone(), d.message.clone());
        diagnostics.sort_by_cached_key(order);
        diagnostics.dedup();
        diagnostics
    }
}

/// A later format may have keys that this one lacks, so its number is looked at before anything else.
pub fn newer_format(file: &str, text: &str) -> Option<Diagnostic> {
    let tree = tree::parse(text).ok()?;
    let entry = tree.root.entry("format")?;
    let format: u32 = entry.node.text()?.parse().ok().filter(|format| *format > FORMAT)?;
    let message = format!("this project has format {format}, and this Starwright reads only format {FORMAT}");
    let refusal = Place::new(file).at("format").error(message).hint("install a newer Starwright");
    Some(Diagnostic { line: Some(entry.line), ..refusal })
}
