//! What completion offers.

use serde::Serialize;
use starwright_core::design::browse::query;
use starwright_core::design::{self};
use starwright_core::diagnostic::Place;
use starwright_core::expr::{column_text, name_text};
use starwright_core::flow::{OPERATION, PLACEHOLDERS};
use starwright_core::inspect::functions::{self, Function};
use starwright_core::project::{Dataset, Object, Project, QUERY_ALIAS, Source};

use crate::preview;

/// CodeMirror's `Completion`.
#[derive(Serialize)]
pub struct Word {
    /// As it must be typed.
    label: String,
    detail: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    info: String,
    /// `function` for one that is completed with its brackets.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
}

impl Word {
    fn new((label, detail, info): (String, String, String)) -> Self {
        Self { label, detail, info, kind: None }
    }
}

/// The columns, variables and functions that the expression at a place can name.
pub fn names(project: &Project, place: &Place) -> Vec<Word> {
    let mut words = match project.objects().find(|object| object.file() == place.file) {
        Some(Object::Interface(name)) => {
            let (index, path) = place.in_dataset();
            let dataset = project.interfaces.get(&name).and_then(|interface| interface.datasets.get(index));
            match dataset.and_then(|it| it.sql.as_ref()).filter(|_| path == ["sql"]) {
                Some(own) => design::query::offers(project, &name, own).into_iter().map(Word::new).collect(),
                None => dataset.map(|dataset| of_dataset(project, dataset)).unwrap_or_default(),
            }
        }
        Some(Object::Datastore(reference)) => columns(project, &reference.to_string(), name_text),
        Some(Object::Settings) => {
            let function = place.path.get(1).and_then(|name| project.settings.functions.get(name));
            let parameter = |name: &String| Word::new((name_text(name), "parameter".to_owned(), String::new()));
            function.iter().flat_map(|it| &it.of).map(parameter).collect()
        }
        Some(Object::Strategy(name)) => return of_strategy(project, &name),
        _ => Vec::new(),
    };
    words.extend(project.settings.variables.iter().map(|(name, variable)| Word {
        label: format!("${name}"),
        detail: variable.data_type.label(),
        info: variable.description.clone(),
        kind: None,
    }));
    words.extend(project.settings.functions.iter().map(|(name, function)| Word {
        label: name.clone(),
        detail: format!("({})", function.of.join(", ")),
        info: if function.description.is_empty() { &function.is } else { &function.description }.clone(),
        kind: Some("function"),
    }));
    words
}

pub fn of_query(project: &Project, text: &str) -> Vec<Word> {
    query::offers(project, text).into_iter().map(Word::new).collect()
}

fn of_strategy(project: &Project, name: &str) -> Vec<Word> {
    let word = |label: &str, detail: &str| Word::new((label.to_owned(), detail.to_owned(), String::new()));
    let options = project.strategies.get(name).into_iter().flat_map(|it| it.options.keys());
    let own = [("incoming", "table"), ("stored", "table"), (OPERATION, "column")].into_iter().chain(PLACEHOLDERS);
    own.map(|(label, detail)| word(label, detail)).chain(options.map(|name| word(name, "option"))).collect()
}

fn of_dataset(project: &Project, dataset: &Dataset) -> Vec<Word> {
    let own = dataset.sql.iter().flat_map(|query| Vec::from_iter(project.outline(query).rows.names()));
    let own = own.map(|name| Word::new((column_text(QUERY_ALIAS, name), String::new(), String::new())));
    let sources = dataset.inputs();
    own.chain(sources.flat_map(|(alias, source)| columns(project, &source, |column| column_text(alias, column))))
        .collect()
}

fn columns(project: &Project, source: &str, spell: impl Fn(&str) -> String) -> Vec<Word> {
    let word = |name: &str| {
        let declared = match project.source(source) {
            Some(Source::Datastore(_, datastore)) => datastore.columns.get(name),
            _ => None,
        };
        let (detail, info) = declared.map(|it| (it.data_type.label(), it.description.clone())).unwrap_or_default();
        Word::new((spell(name), detail, info))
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
        kind: Some("function"),
    };
    functions::functions(listed).into_iter().map(word).collect()
}
