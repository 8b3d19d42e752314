//! What became of each object, and the mark that stands in a file for a part that wasn't translated.

use super::secrets;
use crate::api::{ImportOutcome, ImportedObject, ObjectNote};
use crate::expr::UNTRANSLATED;
use crate::project::Object;
use crate::sql::Text;

/// Of an original in the report, and in a mark.
const MAX_SHOWN_CHARS: usize = 4_000;

/// Why a part can't come over.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// A clause in lower case.
    pub reason: String,
    pub original: String,
}

impl Failure {
    pub fn new(reason: impl Into<String>, original: &str) -> Self {
        Self { reason: reason.into(), original: shown(original) }
    }

    /// An expression at which `check` fails.
    pub fn mark(&self) -> String {
        format!("{UNTRANSLATED}({}, {})", Text(&self.reason), Text(&self.original))
    }
}

fn shown(original: &str) -> String {
    let mut text = secrets::shown(original.trim()).replace(|c: char| c.is_control() && c != '\n', " ");
    if let Some((end, _)) = text.char_indices().nth(MAX_SHOWN_CHARS) {
        text.replace_range(end.., "…");
    }
    text
}

#[derive(Clone, Debug)]
pub struct Entry(pub ImportedObject);

impl Entry {
    pub fn new(kind: &str, name: &str) -> Self {
        let (kind, name) = (kind.to_owned(), name.replace(char::is_control, " "));
        Self(ImportedObject { kind, name, files: Vec::new(), outcome: ImportOutcome::Imported, notes: Vec::new() })
    }

    pub fn note(&mut self, outcome: ImportOutcome, text: impl Into<String>, original: &str) {
        self.add(outcome, ObjectNote { text: text.into(), original: shown(original) });
    }

    fn add(&mut self, outcome: ImportOutcome, note: ObjectNote) {
        self.0.outcome = self.0.outcome.min(outcome);
        if !self.0.notes.contains(&note) {
            self.0.notes.push(note);
        }
    }

    pub fn assume(&mut self, text: impl Into<String>) {
        self.note(ImportOutcome::Assumed, text, "");
    }

    pub fn leave_out(&mut self, text: impl Into<String>, original: &str) {
        self.note(ImportOutcome::LeftOut, text, original);
    }

    /// Gives the mark for that part, which is a phrase such as "A filter".
    pub fn fail(&mut self, part: &str, failure: &Failure) -> String {
        let text = format!("{part} is not translated: {}.", failure.reason);
        self.add(ImportOutcome::Unfinished, ObjectNote { text, original: failure.original.clone() });
        failure.mark()
    }

    /// What else was noted is of an object that isn't written.
    pub fn keep(&mut self) {
        self.0.notes.clear();
        self.0.outcome = ImportOutcome::Kept;
        self.note(ImportOutcome::Kept, "The project's was edited or written by hand, so it is not written over.", "");
    }

    pub fn became(&mut self, object: &Object) {
        if !self.0.files.contains(&object.file()) {
            self.0.files.push(object.file());
        }
    }

    pub fn renamed(&mut self, old: &str, new: &str) {
        if !old.eq_ignore_ascii_case(new) {
            self.assume(format!("It is named `{new}`, since its own name is taken or can't be used here."));
        }
    }
}
