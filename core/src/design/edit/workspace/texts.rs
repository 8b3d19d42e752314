//! The texts that saves have replaced, so that an object which returns to an earlier state gets that file back, with its
//! comments and its layout.

use std::collections::BTreeMap;

use crate::api::FileChange;
use crate::format;
use crate::project::{Object, Project};

const TEXTS_OF_A_FILE: usize = 50;

/// By path, the latest last. Each is a project of that one file.
#[derive(Clone, Debug, Default)]
pub struct EarlierTexts(BTreeMap<String, Vec<Project>>);

impl EarlierTexts {
    pub fn note(&mut self, path: &str, text: &str) {
        let alone = format::read([(path.to_owned(), text.into())].into());
        if alone.faults.is_empty() {
            let texts = self.0.entry(path.to_owned()).or_default();
            texts.push(alone);
            texts.drain(..texts.len().saturating_sub(TEXTS_OF_A_FILE));
        }
    }

    pub fn forget(&mut self, is_outdated: impl Fn(&str) -> bool) {
        self.0.retain(|path, _| !is_outdated(path));
    }

    /// The text to save in place of the change's own.
    pub fn text(&self, project: &Project, change: &FileChange) -> Option<String> {
        let (texts, object) = (self.0.get(&change.path)?, Object::of_file(&change.path).ok()?);
        change.text.as_ref()?;
        if let Some(same) = texts.iter().rev().find(|it| format::agrees_on(project, it, &object)) {
            return same.files.get(&change.path).map(ToString::to_string);
        }
        let last = texts.last().filter(|_| change.base.is_none())?;
        let mut changed = last.clone();
        changed.adopt(project, &object);
        format::changes(&changed, last).ok()?.pop()?.text
    }
}
