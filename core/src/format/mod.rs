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

pub(crate) use emit::document;
pub use tree::MAX_FILE_BYTES;
pub(crate) use tree::without_mark;

/// Reads whatever can be read. A file that can't leaves the others as they are, and an entry in `faults`.
pub fn read(files: Files) -> Project {
    let mut project = Project::default();
    let mut faults = BTreeMap::new();
    for (path, text) in &files {
        let Ok(object) = Object::of_file(path) else { continue };
        let found = insert(&mut project, &object, text);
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
    read(files)
}

fn insert(project: &mut Project, object: &Object, text: &str) -> Vec<Diagnostic> {
    fn into<T: DeserializeOwned>(file: &str, text: &str, keep: impl FnOnce(T)) -> Vec<Diagnostic> {
        let (value, faults) = read::read(file, text);
        value.map(keep);
        faults
    }
    let file = object.file();
    match object.clone() {
        Object::Settings => match newer_format(&file, text) {
            Some(refusal) => vec![refusal],
            None => into(&file, text, |settings| project.settings = settings),
        },
        Object::Model(name) => into(&file, text, |model| drop(project.models.insert(name, model))),
        Object::Datastore(name) => into(&file, text, |datastore| drop(project.datastores.insert(name, datastore))),
        Object::Interface(name) => into(&file, text, |interface| drop(project.interfaces.insert(name, interface))),
        Object::Layout(name) => into(&file, text, |layout| drop(project.layouts.insert(name, layout))),
        Object::Plan(name) => into(&file, text, |plan| drop(project.plans.insert(name, plan))),
        Object::Strategy(name) => into(&file, text, |strategy| drop(project.strategies.insert(name, strategy))),
        Object::Test(name) => into(&file, text, |test| drop(project.tests.insert(name, test))),
    }
}

/// The files to write so that `saved`, the project as it was read, becomes `project`. Only the lines whose
/// meaning changed differ. A file with faults may be deleted, but is not rewritten: that would drop what
/// couldn't be read.
pub fn changes(project: &Project, saved: &Project) -> Result<Vec<FileChange>, String> {
    let mut changes = Vec::new();
    for object in differing(project, saved) {
        let path = object.file();
        let base = saved.files.get(&path).map(|text| text.to_string());
        let is_faulty = saved.faults.contains_key(&object);
        if is_faulty && project.contains(&object) && !matches!(object, Object::Layout(_)) {
            return Err(format!("{path} has errors, so it can't be changed here until they are fixed"));
        }
        let text = value(project, &object).map(|new| match (&base, value(saved, &object)) {
            (Some(base), Some(old)) if !is_faulty => patched(project, &object, base, &old, &new),
            _ => match former_file(project, saved, &object, &new) {
                Some((text, old)) => patched(project, &object, text, &old, &new),
                None => emit::document(&new),
            },
        });
        changes.push(FileChange { path, base, text });
    }
    Ok(changes)
}

/// A renamed object keeps its comments. As git does, this takes a deleted file that has most of the lines of a
/// new one for its former project.
fn former_file<'a>(project: &Project, saved: &'a Project, object: &Object, new: &Value) -> Option<(&'a str, Value)> {
    let is_gone = |former: &Object| discriminant(former) == discriminant(object) && !project.contains(former);
    let lines = emit::body(new, "", 0);
    let candidates = saved.objects().filter(is_gone).filter_map(|former| {
        let old = value(saved, &former).filter(|_| !saved.faults.contains_key(&former))?;
        let shared = emit::body(&old, "", 0).iter().filter(|line| lines.contains(line)).count();
        Some((shared, &**saved.files.get(&former.file())?, old))
    });
    let (shared, text, old) = candidates.max_by_key(|(shared, ..)| *shared)?;
    (shared * 3 >= lines.len() * 2).then_some((text, old))
}

/// An object's file in canonical form.
pub fn text_of(project: &Project, object: &Object) -> Option<String> {
    value(project, object).map(|value| emit::document(&value))
}

fn patched(project: &Project, object: &Object, base: &str, old: &Value, new: &Value) -> String {
    let text = patch::patch(base, old, new);
    // Lines can change meaning as neighbours: a `>` text takes in a comment below it. What is saved must read back.
    let mut reread = Project::default();
    if insert(&mut reread, object, &text).is_empty() && agrees_on(project, &reread, object) {
        text
    } else {
        patch::comments(base) + &emit::document(new)
    }
}

/// The objects that only one of the two has, or that they have otherwise.
pub(crate) fn differing(project: &Project, other: &Project) -> impl Iterator<Item = Object> + use<> {
    let objects = project.objects().chain(other.objects()).filter(|object| !agrees_on(project, other, object));
    objects.collect::<BTreeSet<Object>>().into_iter()
}

/// A project that has just this object, if the value is a valid one.
pub(crate) fn of_value(object: &Object, value: &Value) -> Option<Project> {
    let mut project = Project::default();
    insert(&mut project, object, &emit::document(value)).is_empty().then_some(project)
}

pub(crate) fn agrees_on(project: &Project, other: &Project, object: &Object) -> bool {
    fn same<T: PartialEq>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
        a.zip(b).is_some_and(|(a, b)| Arc::ptr_eq(a, b)) || a == b
    }
    match object {
        Object::Settings => project.settings == other.settings,
        Object::Model(name) => project.models.get(name) == other.models.get(name),
        Object::Datastore(name) => same(project.datastores.get(name), other.datastores.get(name)),
        Object::Interface(name) => same(project.interfaces.get(name), other.interfaces.get(name)),
        Object::Layout(name) => same(project.layouts.get(name), other.layouts.get(name)),
        Object::Plan(name) => project.plans.get(name) == other.plans.get(name),
        Object::Strategy(name) => same(project.strategies.get(name), other.strategies.get(name)),
        Object::Test(name) => same(project.tests.get(name), other.tests.get(name)),
    }
}

pub(crate) fn value(project: &Project, object: &Object) -> Option<Value> {
    fn of(value: Option<&impl Serialize>) -> Option<Value> {
        serde_json::to_value(value?).ok()
    }
    match object {
        Object::Settings => of(Some(&project.settings)),
        Object::Model(name) => of(project.models.get(name)),
        Object::Datastore(name) => of(project.datastores.get(name).filter(|_| !project.provided.contains(name))),
        Object::Interface(name) => of(project.interfaces.get(name)),
        Object::Layout(name) => of(project.layouts.get(name)),
        Object::Plan(name) => of(project.plans.get(name)),
        Object::Strategy(name) => of(project.strategies.get(name)),
        Object::Test(name) => of(project.tests.get(name)),
    }
}

/// Gives each diagnostic its line, and puts them in the order of the files, each once.
pub fn locate(project: &Project, mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut trees = BTreeMap::new();
    for diagnostic in diagnostics.iter_mut().filter(|diagnostic| diagnostic.line.is_none()) {
        let file = &diagnostic.place.file;
        let tree = trees.entry(file.clone()).or_insert_with(|| tree::parse(project.files.get(file)?).ok());
        diagnostic.line = tree.as_ref().map(|tree| tree.root.line_of(&diagnostic.place.path));
        let within = || {
            position(
                project.files.get(file)?,
                diagnostic.line?,
                diagnostic.place.path.last()?,
                diagnostic.lead.as_ref()?,
            )
        };
        if let Some((line, column)) = within() {
            (diagnostic.line, diagnostic.column) = (Some(line), Some(column));
        }
    }
    let order = |d: &Diagnostic| (d.place.file.clone(), d.line, d.column, d.place.path.clone(), d.message.clone());
    diagnostics.sort_by_cached_key(order);
    diagnostics.dedup();
    diagnostics
}

/// The line and column at which `lead` ends, where that starts the value of a key on this line. However YAML has folded,
/// indented or quoted the value, its other characters come in the same order.
fn position(text: &str, line: usize, key: &str, lead: &str) -> Option<(usize, u32)> {
    let mut lines = (1..).zip(tree::without_mark(text).lines()).skip(line.checked_sub(1)?).peekable();
    let (before, value) = lines.peek()?.1.split_once(&format!("{key}:"))?;
    let start = match value.trim_start().chars().next() {
        None | Some('|' | '>' | '#') => usize::MAX,
        Some(first) => {
            let (spaces, is_quoted) = (value.len() - value.trim_start().len(), "'\"".contains(first));
            before.chars().count() + key.len() + 1 + spaces + usize::from(is_quoted)
        }
    };
    let mut places = lines.flat_map(|(number, text)| {
        (1..).zip(text.chars()).skip(if number == line { start } else { 0 }).map(move |(column, c)| (number, column, c))
    });
    let mut found = None;
    for wanted in lead.chars().filter(|c| !c.is_whitespace()) {
        found = Some(places.find(|(_, _, c)| *c == wanted)?);
    }
    found.map(|(line, column, _)| (line, column))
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
