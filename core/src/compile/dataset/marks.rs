//! Marks, by which a row is followed through a flow. Each row of a source gets one, and a row that is made of others
//! has all of theirs.
//!
//! A mark is a HUGEINT: the position of its source's [`Stage`], and then 64 bits of a hash of the row.

use super::builder::Builder;
use crate::compile::ctes::Relation;
use crate::compile::trace::of_source;
use crate::flow::{Node, Origin};
use crate::sql::{Name, aliased, names, subquery};

/// On a row of a read: the hash of its values, and of its file and line.
pub(crate) const HASH: Name = Name("#sw hash");
/// On a group or a mapped row: the list of its marks. Before that each alias has a list, which ends in its row's own.
pub(crate) const MARKS: Name = Name("#sw marks");

/// The rows after one node of an interface or of a reusable step. Stages are listed in the order in which rows pass them.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub body: String,
    pub node: Node,
    pub rows: Relation,
    pub inputs: Vec<Relation>,
    /// The hidden columns with lists of marks.
    pub columns: Vec<String>,
}

impl Stage {
    pub fn of_mapped(body: &str, node: Node, rows: &Relation) -> Self {
        Self { body: body.to_owned(), node, rows: rows.clone(), inputs: Vec::new(), columns: vec![MARKS.0.to_owned()] }
    }

    /// The list of a row's marks.
    pub fn marks(&self) -> String {
        concatenated(&self.columns)
    }

    /// Whether its rows are groups, or are mapped.
    pub fn is_gathered(&self) -> bool {
        self.columns == [MARKS.0]
    }
}

fn concatenated(columns: &[String]) -> String {
    if columns.len() == 1 { names(columns) } else { format!("list_concat({})", names(columns)) }
}

pub(crate) fn mark(stage: usize, hash: &str) -> String {
    format!("({}::HUGEINT + {hash})", (stage as u128) << u64::BITS)
}

/// A read's query, with [`HASH`].
pub(crate) fn hashed(sql: &str, read: &Relation) -> String {
    let values = read.fields.iter().flat_map(|field| [&field.name].into_iter().chain(&field.written));
    let values: Vec<&String> = values.chain(read.origins.iter().map(|(name, _)| name)).collect();
    let values = if values.is_empty() { "NULL".to_owned() } else { names(values) };
    format!("SELECT *, hash({values}) AS {HASH}\nFROM {}", subquery(sql))
}

/// The item that gives a source's rows their list. That source's stage must be the next.
pub(super) fn of_alias(builder: &Builder, alias: &str, origin: Origin) -> String {
    let stage = builder.compiler.out.stages.len();
    let list = match origin {
        _ if builder.compiler.flow.kept_read(origin).is_some() => format!("[{}]", mark(stage, &HASH.to_string())),
        _ => format!("list_append({MARKS}, {})", mark(stage, &format!("hash({MARKS})"))),
    };
    aliased(&list, &of_source(MARKS, alias))
}

fn columns(builder: &Builder, rows: &Relation) -> Vec<String> {
    let sources = builder.branch.sources.iter().map(|source| &source.alias);
    let aliases = sources.chain(builder.branch.lookups.iter().map(|lookup| &lookup.alias));
    let is_there = |alias: &&String| rows.fields.iter().any(|field| field.name.starts_with(&format!("{alias}.")));
    aliases.filter(is_there).map(|alias| of_source(MARKS, alias)).collect()
}

/// The list of a joined row's marks.
pub(super) fn of_row(builder: &Builder, rows: &Relation) -> String {
    concatenated(&columns(builder, rows))
}

/// The marks of a group's rows, in an order that each query repeats.
pub(crate) fn of_group(marks: &str) -> String {
    format!("list_sort(list_distinct(flatten(list({marks})))) AS {MARKS}")
}

pub(super) fn record(builder: &mut Builder, node: &Node, rows: &Relation, inputs: &[&Relation], is_grouped: bool) {
    if builder.compiler.options.is_marked {
        let columns = if is_grouped { vec![MARKS.0.to_owned()] } else { columns(builder, rows) };
        let (body, inputs) = (builder.body.to_owned(), inputs.iter().copied().cloned().collect());
        builder.compiler.out.stages.push(Stage { body, node: node.clone(), rows: rows.clone(), inputs, columns });
    }
}
