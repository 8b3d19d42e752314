//! What an import makes, and what it has to say of that.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::project::{
    Context, Datastore, DatastoreRef, Function, Interface, Model, OwnStrategy, Plan, Project, Variable,
};
use crate::words::{counted, series};

/// Objects that are not in the project yet, or not in this form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Imported {
    pub models: BTreeMap<String, Model>,
    pub datastores: BTreeMap<DatastoreRef, Datastore>,
    pub interfaces: BTreeMap<String, Interface>,
    pub plans: BTreeMap<String, Plan>,
    pub strategies: BTreeMap<String, OwnStrategy>,
    pub variables: IndexMap<String, Variable>,
    pub functions: IndexMap<String, Function>,
    pub contexts: IndexMap<String, Context>,
    /// It has parts that fail `check` until they are written by hand, and the report names them.
    pub is_unfinished: bool,
    /// Reusable steps that only what is replaced had a use for.
    pub dropped_steps: Vec<String>,
    pub report: ImportReport,
}

impl Imported {
    /// Whether it would change nothing.
    pub fn is_empty(&self) -> bool {
        let objects = self.models.len() + self.datastores.len() + self.interfaces.len() + self.dropped_steps.len();
        let settings = self.variables.len() + self.functions.len() + self.contexts.len();
        objects + self.plans.len() + self.strategies.len() + settings == 0
    }

    /// What it would do to that project, in a sentence or two.
    pub fn effect_on(&self, project: &Project) -> String {
        fn known<'a, K: 'a>(keys: impl Iterator<Item = &'a K>, is_there: impl Fn(&K) -> bool) -> Vec<bool> {
            keys.map(is_there).collect()
        }
        let settings = &project.settings;
        let kinds = [
            ("model", known(self.models.keys(), |it| project.models.contains_key(it))),
            ("datastore", known(self.datastores.keys(), |it| project.datastores.contains_key(it))),
            ("interface", known(self.interfaces.keys(), |it| project.interfaces.contains_key(it))),
            ("plan", known(self.plans.keys(), |it| project.plans.contains_key(it))),
            ("strategy file", known(self.strategies.keys(), |it| project.strategies.contains_key(it))),
            ("variable", known(self.variables.keys(), |it| settings.variables.contains_key(it))),
            ("function", known(self.functions.keys(), |it| settings.functions.contains_key(it))),
            ("context", known(self.contexts.keys(), |it| settings.contexts.contains_key(it))),
        ];
        let counts = |is_there: bool| {
            kinds.iter().map(|(noun, all)| (*noun, all.iter().filter(|it| **it == is_there).count())).collect()
        };
        let sentence = |(verb, counts): (&str, Vec<(&str, usize)>)| {
            let parts: Vec<String> =
                counts.into_iter().filter(|it| it.1 > 0).map(|(noun, count)| counted(count as u64, noun)).collect();
            (!parts.is_empty()).then(|| format!("It would {verb} {}.", series(&parts)))
        };
        let dropped = vec![("reusable step", self.dropped_steps.len())];
        let all = [("add", counts(false)), ("change", counts(true)), ("remove", dropped)];
        let sentences: Vec<String> = all.into_iter().filter_map(sentence).collect();
        if sentences.is_empty() { "It would change nothing.".to_owned() } else { sentences.join(" ") }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ImportReport {
    /// What was made, in a sentence.
    pub summary: String,
    /// What came over, and doesn't work quite as it did.
    pub differences: Vec<ImportNote>,
    pub left_out: Vec<ImportNote>,
    /// Each object of an export from ODI, with what became of it.
    pub objects: Vec<ImportedObject>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ImportedObject {
    /// Such as `mapping` or `procedure`.
    pub kind: String,
    /// The one that it had.
    pub name: String,
    /// The project's files that it became.
    pub files: Vec<String>,
    pub outcome: ImportOutcome,
    pub notes: Vec<ObjectNote>,
}

/// Those that need the most attention come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ImportOutcome {
    LeftOut,
    /// It fails `check` at the part that a note names.
    Unfinished,
    Assumed,
    /// The project has an edited one, which stays.
    Kept,
    Imported,
}

impl ImportOutcome {
    pub const ALL: [Self; 5] = [Self::LeftOut, Self::Unfinished, Self::Assumed, Self::Kept, Self::Imported];

    pub fn heading(self) -> &'static str {
        match self {
            Self::LeftOut => "Not imported",
            Self::Unfinished => "Imported in part, and failing the check until that is mended",
            Self::Assumed => "Imported with an assumption",
            Self::Kept => "Kept as it is in the project",
            Self::Imported => "Imported",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ObjectNote {
    /// Whole sentences.
    pub text: String,
    /// The text in the export that it is about, if any.
    pub original: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ImportNote {
    /// What it is about, by the name that it had. It is empty for a note on the whole.
    pub subject: String,
    /// Whole sentences.
    pub text: String,
}

impl ImportReport {
    pub fn differs(&mut self, subject: &str, text: impl Into<String>) {
        self.differences.push(ImportNote { subject: subject.to_owned(), text: text.into() });
    }

    pub fn leaves_out(&mut self, subject: &str, text: impl Into<String>) {
        self.left_out.push(ImportNote { subject: subject.to_owned(), text: text.into() });
    }
}

/// Each text comes once, with all that it is about under it.
impl fmt::Display for ImportReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.summary)?;
        for (heading, notes) in [("What differs", &self.differences), ("What didn't come over", &self.left_out)] {
            let mut subjects = IndexMap::<&str, Vec<&str>>::new();
            notes.iter().for_each(|note| subjects.entry(&note.text).or_default().push(&note.subject));
            if !notes.is_empty() {
                writeln!(f, "\n{heading}:")?;
            }
            for (text, subjects) in subjects {
                writeln!(f, "- {}", text.replace('\n', "\n  "))?;
                subjects.iter().filter(|it| !it.is_empty()).try_for_each(|subject| writeln!(f, "    {subject}"))?;
            }
        }
        ImportOutcome::ALL.into_iter().try_for_each(|outcome| self.write_objects(outcome, f))
    }
}

impl ImportReport {
    /// The usual name of its file.
    pub const FILE: &str = "odi-import.txt";

    /// The objects with this outcome, by the notes that they have in common.
    pub fn groups(&self, outcome: ImportOutcome) -> IndexMap<&[ObjectNote], Vec<&ImportedObject>> {
        let mut groups = IndexMap::<&[ObjectNote], Vec<&ImportedObject>>::new();
        for object in self.objects.iter().filter(|it| it.outcome == outcome) {
            groups.entry(&object.notes).or_default().push(object);
        }
        groups
    }

    fn write_objects(&self, outcome: ImportOutcome, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = self.groups(outcome);
        if !groups.is_empty() {
            writeln!(f, "\n{} ({}):", outcome.heading(), groups.values().map(Vec::len).sum::<usize>())?;
        }
        for (notes, objects) in groups {
            writeln!(f)?;
            for ImportedObject { kind, name, files, .. } in objects {
                writeln!(f, "  {kind} {name}{}{}", if files.is_empty() { "" } else { " → " }, files.join(", "))?;
            }
            for ObjectNote { text, original } in notes {
                writeln!(f, "    - {text}")?;
                original.lines().try_for_each(|line| writeln!(f, "      | {line}"))?;
            }
        }
        Ok(())
    }
}

/// `POST /api/import-odi` gives the [`Imported`], with only what is new or changed, and saves nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskOdiImport {
    pub files: Vec<OdiFile>,
    /// Also writes over what was edited since an earlier import.
    #[serde(default)]
    pub replace: bool,
}

/// An export, or a zip of some.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OdiFile {
    pub name: String,
    pub base64: String,
}

impl OdiFile {
    /// Of those in one request, before they are encoded.
    pub const MAX_BYTES: usize = 180 << 20;

    pub fn new(name: impl Into<String>, bytes: &[u8]) -> Self {
        Self { name: name.into(), base64: STANDARD.encode(bytes) }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        STANDARD.decode(&self.base64).map_err(|error| format!("{}: this is not Base64: {error}", self.name))
    }
}

/// `POST /api/import` gives the [`Imported`], and saves nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskImport {
    pub interface: String,
    pub change: ImportChange,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ImportChange {
    /// Fills an interface that has no source yet. Its target is made too.
    Paste(String),
    /// Turns its SQL into a drawing.
    Draw,
    /// Turns its drawing into SQL.
    ConvertToSql,
}
