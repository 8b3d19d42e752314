//! What completion offers.

use serde::Serialize;
use starwright_core::design::browse::query;
use starwright_core::diagnostic::Place;
use starwright_core::expr::{column_text, name_text};
use starwright_core::inspect::functions::{self, Function};
use starwright_core::project::{Dataset, Object, Project, Source};

use crate::preview;

/// CodeMirror's `Completion`.
#[derive(Serialize)]
pub struct Word {
    /// As it must be typed.
    label: String,
    detail: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    info: String,
}

/// The columns and variables that the expression at a place can name.
pub fn names(project: &Project, place: &Place) -> Vec<Word> {
    let mut words = match project.objects().find(|object| object.file() == place.file) {
        Some(Object::Interface(name)) => {
            let (index, _) = place.in_dataset();
            let dataset = project.interfaces.get(&name).and_then(|interface| interface.datasets.get(index));
            dataset.map(|dataset| of_dataset(project, dataset)).unwrap_or_default()
        }
        Some(Object::Datastore(reference)) => columns(project, &reference.to_string(), name_text),
        _ => Vec::new(),
    };
    words.extend(project.settings.variables.iter().map(|(name, variable)| Word {
        label: format!("${name}"),
        detail: variable.data_type.label(),
        info: variable.description.clone(),
    }));
    words
}

pub fn of_query(project: &Project, text: &str) -> Vec<Word> {
    query::offers(project, text).into_iter().map(|(label, detail, info)| Word { label, detail, info }).collect()
}

fn of_dataset(project: &Project, dataset: &Dataset) -> Vec<Word> {
    let sources = dataset.inputs();
    sources.flat_map(|(alias, source)| columns(project, &source, |column| column_text(alias, column))).collect()
}

fn columns(project: &Project, source: &str, spell: impl Fn(&str) -> String) -> Vec<Word> {
    let word = |name: &str| {
        let declared = match project.source(source) {
            Some(Source::Datastore(_, datastore)) => datastore.columns.get(name),
            _ => None,
        };
        let (detail, info) = declared.map(|it| (it.data_type.label(), it.description.clone())).unwrap_or_default();
        Word { label: spell(name), detail, info }
    };
    project.source_columns(source).into_iter().map(word).collect()
}

/// None while DuckDB can't start.
pub async fn functions() -> Vec<Word> {
    let listed = preview::query(functions::FUNCTIONS, &[]).await.unwrap_or_default();
    let word = |Function { name, parameters, description }| Word {
        label: name,
        detail: format!("({parameters})"),
        info: description,
    };
    functions::functions(listed).into_iter().map(word).collect()
}
