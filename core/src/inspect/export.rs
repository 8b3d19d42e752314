//! All the rows of a datastore or a node, on their way to a file.

use crate::api::is_formula;
use crate::compile::Compiled;
use crate::compile::ctes::Relation;
use crate::compile::field::Field;
use crate::flow::Node;
use crate::inspect::preview::{self, Listing};
use crate::sql::{Name, Text, aliased, select};

pub struct ExportQuery<'a> {
    compiled: &'a Compiled,
    relation: &'a Relation,
}

/// Without a node, the first read.
pub fn export<'a>(compiled: &'a Compiled, node: Option<&Node>) -> Option<ExportQuery<'a>> {
    let relation = node.map_or_else(|| Some(&compiled.reads.first()?.relation), |node| compiled.nodes.get(node))?;
    (!relation.fields.is_empty()).then_some(ExportQuery { compiled, relation })
}

impl ExportQuery<'_> {
    pub fn count(&self) -> String {
        preview::counted(self.compiled, self.relation)
    }

    pub fn listing(&self, rows: usize) -> Option<Listing> {
        preview::listing(self.compiled, self.relation, rows)
    }

    pub fn parquet(&self, path: &str) -> String {
        self.copy(path, "parquet", |field| Name(&field.name).to_string())
    }

    /// What [`is_formula`] gets an apostrophe.
    pub fn csv(&self, path: &str) -> String {
        self.copy(path, "csv, HEADER", |field| {
            let name = Name(&field.name);
            let is_number = format!(r"regexp_full_match({name}, '[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d{{1,2}})?')");
            let value = match field.data_type.is_text() {
                true => format!(
                    r"if(regexp_matches({name}, '(?s)^ *[=+@\t\r-].') AND NOT {is_number}, '''' || {name}, {name})"
                ),
                false => name.to_string(),
            };
            aliased(&value, &format!("{}{}", if is_formula(&field.name) { "'" } else { "" }, field.name))
        })
    }

    fn copy(&self, path: &str, format: &str, item: fn(&Field) -> String) -> String {
        let (ctes, fields) = (&self.compiled.ctes, self.relation.fields.iter());
        let items: Vec<String> = fields.map(item).collect();
        let query = ctes.with(&[self.relation], &format!("{}\nFROM {}", select(&items), ctes.name(self.relation)));
        format!("COPY (\n{query}\n) TO {} (FORMAT {format}, USE_TMP_FILE false)", Text(path))
    }
}
