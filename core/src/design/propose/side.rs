//! What a source's declarations and names say about how to join it.

use crate::diagnostic::Place;
use crate::expr::Expression;
use crate::flow::Scope;
use crate::project::{Datastore, Project, Source, find, object_name};
use crate::query::{Passage, Query};
use crate::types::DataType;

/// Ends the name of a column that identifies something.
pub const KEY_WORDS: [&str; 6] = ["id", "key", "code", "number", "no", "uuid"];
const TABLE_PREFIXES: [&str; 6] = ["dim_", "fact_", "stg_", "src_", "raw_", "tbl_"];
const MAX_STEPS_FOLLOWED: usize = 8;

pub struct Side<'a> {
    pub source: &'a str,
    pub datastore: Option<&'a Datastore>,
    pub fields: Vec<SideColumn<'a>>,
    /// What one row may be called: `category` for `dim_categories`.
    pub nouns: Vec<String>,
}

pub struct SideColumn<'a> {
    pub name: &'a str,
    /// The name in snake case.
    pub words: String,
    /// `None` for a column that a reusable step computes.
    pub data_type: Option<&'a DataType>,
}

impl SideColumn<'_> {
    pub fn compares_with(&self, other: &SideColumn) -> bool {
        let Some((a, b)) = self.data_type.zip(other.data_type) else { return true };
        a == b || (a.is_text() && b.is_text()) || (a.is_number() && b.is_number())
    }

    pub fn is_called(&self, words: &str) -> bool {
        self.words.bytes().filter(|byte| *byte != b'_').eq(words.bytes().filter(|byte| *byte != b'_'))
    }
}

impl<'a> Side<'a> {
    pub fn new(project: &'a Project, source: &'a str) -> Self {
        let datastore = match project.source(source) {
            Some(Source::Datastore(_, datastore)) => Some(&**datastore),
            _ => None,
        };
        let field = |name| SideColumn { name, words: object_name(name), data_type: type_of(project, source, name, 0) };
        let fields = project.source_columns(source).into_iter().map(field).collect();
        let name = object_name(source.rsplit('.').next().unwrap_or(source));
        let name = without_prefix(&name);
        let endings = [("", ""), ("s", ""), ("es", ""), ("ies", "y")];
        let nouns = endings.iter().filter_map(|(many, one)| Some(format!("{}{one}", name.strip_suffix(many)?)));
        Self { source, datastore, fields, nouns: nouns.collect() }
    }

    /// A column that is a copy of another has its type.
    pub fn of_query(project: &'a Project, query: &'a Query) -> Self {
        let field = |column: &crate::query::Column<'a>| {
            let copied = column.value.shown().next().filter(|_| column.value.passage == Passage::Copied);
            let data_type = copied.and_then(|(table, position)| {
                match project.source(&project.source_named(&query.tables()[table])?)? {
                    Source::Datastore(_, datastore) => Some(&datastore.columns.get_index(position)?.1.data_type),
                    Source::Step(_) => None,
                }
            });
            column.name.map(|name| SideColumn { name, words: object_name(name), data_type })
        };
        let fields = project.outline(query).rows.columns.iter().filter_map(field).collect();
        Self { source: "", datastore: None, fields, nouns: Vec::new() }
    }

    /// `None` unless there are some, and all exist.
    pub fn named(&self, names: &[impl AsRef<str>]) -> Option<Vec<&SideColumn<'a>>> {
        let field = |name: &str| self.fields.iter().find(|field| crate::project::same_name(field.name, name));
        names.iter().map(|name| field(name.as_ref())).collect::<Option<Vec<_>>>().filter(|fields| !fields.is_empty())
    }

    /// The columns that look like the key, where none is declared.
    pub fn likely_keys(&self) -> impl Iterator<Item = &SideColumn<'a>> {
        let is_own =
            |field: &SideColumn, word: &str| self.nouns.iter().any(|noun| field.is_called(&format!("{noun}_{word}")));
        self.fields.iter().filter(move |field| KEY_WORDS.iter().any(|word| field.words == *word || is_own(field, word)))
    }
}

/// `customer` for `dim_customer`.
pub fn without_prefix(name: &str) -> &str {
    TABLE_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}

/// A reusable step's column has the type of the one that it passes on unchanged.
fn type_of<'a>(project: &'a Project, source: &str, column: &str, depth: usize) -> Option<&'a DataType> {
    let dataset = match project.source(source)? {
        Source::Datastore(_, datastore) => return datastore.columns.get(column).map(|column| &column.data_type),
        Source::Step(step) => step.datasets.first().filter(|_| depth < MAX_STEPS_FOLLOWED)?,
    };
    let expression = Expression::parse(find(&dataset.mappings, column)?.1).ok().filter(Expression::is_column)?;
    let used = Scope::of_dataset(project, dataset).resolve(expression.references.first()?, &Place::default()).ok()?;
    let source = dataset.input(&used.alias?).filter(|_| used.fields.is_empty())?;
    type_of(project, &source, &used.column, depth + 1)
}
