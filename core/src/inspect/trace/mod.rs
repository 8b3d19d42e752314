//! Follows rows through a flow by their [marks](crate::compile::dataset::marks): back to the sources, or on to the target.
//! The flow is computed again, on the sources as they are now.

mod arrival;
mod back;
mod forth;
mod listing;

pub use back::{kept_sources, of_reject, of_results};
pub use forth::of_source;

use crate::api::{Heading, Hop, RowValues, TracedRows, Verdict};
use crate::compile::ctes::Ctes;
use crate::compile::dataset::lookup::{outcome_column, sought_column};
use crate::compile::dataset::marks::Stage;
use crate::compile::{Compiled, OnError, Options};
use crate::flow::{Branch, Flow, Node, Origin};
use crate::load::carried;
use crate::project::DatastoreRef;
use crate::sql::Name;
use crate::types::DataType;
use listing::{Cell, Listing};

pub trait Connection {
    type Error;

    /// For a query whose columns are all text.
    fn rows(&self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Self::Error>;
    fn execute(&self, sql: &str) -> Result<(), Self::Error>;
}

/// What the warehouse has of the flow's target.
#[derive(Default)]
pub struct Stored {
    /// Empty if it has no such table.
    pub columns: Vec<Heading>,
    /// Whether any run has touched the warehouse.
    pub has_state: bool,
}

pub struct Tracer<'a, C> {
    pub flow: &'a Flow,
    /// With the [`options`].
    pub compiled: &'a Compiled,
    pub stored: &'a Stored,
    pub connection: &'a C,
    /// Whether the reason of a reject must not quote a line of a file.
    pub is_for_viewer: bool,
}

/// The flow that reads every column. As in a load, only those that it uses make a row's identity.
pub fn widened(flow: &Flow) -> Flow {
    let mut wide = flow.clone().with_all_columns();
    for (read, narrow) in wide.reads.iter_mut().zip(&flow.reads) {
        read.spare = read.columns.iter().filter(|column| !narrow.columns.contains(column)).cloned().collect();
        read.is_traced = true;
    }
    wide
}

/// How the flow must be compiled. It also lists the user's corrections, which apply as they do in a load.
pub fn options<C: Connection>(flow: &Flow, stored: &Stored, connection: &C) -> Result<Options, C::Error> {
    let mut options = Options { on_error: OnError::Capture, is_traced: true, is_marked: true, ..Options::default() };
    if let Some(target) = flow.target.as_ref().filter(|_| stored.has_state) {
        let [create, any] = carried::corrections_of(&target.table);
        connection.execute(&create)?;
        options.corrects = !connection.rows(&any)?.is_empty();
        options.pins = target.key.is_some() && target.declared().all(|(name, it)| stored.has(name, &it.data_type));
    }
    Ok(options)
}

/// Whether the flow has this datastore as a source, or looks it up.
pub fn reads(flow: &Flow, datastore: &DatastoreRef) -> bool {
    let Some(read) = flow.reads.iter().position(|read| read.reference == *datastore) else { return false };
    flow.lookups().any(|lookup| lookup.read == read)
        || flow.branches().flat_map(|branch| &branch.sources).any(|source| source.origin == Origin::Read(read))
}

/// The first of a datastore's rows that have these values, before its filters. The flow is that of the datastore.
pub fn chosen<C: Connection>(tracer: &Tracer<C>, values: &RowValues) -> Result<TracedRows, C::Error> {
    let Some(read) = tracer.compiled.reads.first() else { return Ok(TracedRows::default()) };
    let listing = Listing::of(tracer.compiled, &read.relation, "");
    let condition = listing.has(values);
    listing.only(condition).rows(&tracer.compiled.ctes, tracer.connection)
}

impl Stored {
    fn has(&self, name: &str, data_type: &DataType) -> bool {
        let is_it = |column: &Heading| crate::project::same_name(&column.name, name);
        self.columns.iter().any(|column| is_it(column) && column.data_type == data_type.stored())
    }
}

/// `it`, or `3 rows`.
fn it_or(count: u64) -> String {
    if count == 1 { "it".to_owned() } else { crate::words::counted(count, "row") }
}

fn hop(stage: &Stage, verdict: Verdict, title: impl Into<String>, code: impl Into<String>, text: String) -> Hop {
    let node = Some((stage.body.clone(), stage.node.clone()));
    Hop { verdict, title: title.into(), code: code.into(), text, node, rows: None }
}

fn dataset_of(node: &Node) -> Option<usize> {
    match node {
        Node::Source { dataset, .. }
        | Node::Join { dataset, .. }
        | Node::Filter { dataset, .. }
        | Node::Lookup { dataset, .. }
        | Node::Mapping { dataset } => Some(*dataset),
        Node::Result => None,
    }
}

impl<C: Connection> Tracer<'_, C> {
    fn branch(&self, stage: &Stage) -> Option<&Branch> {
        let body = self.flow.steps.iter().chain([&self.flow.body]).find(|body| body.name == stage.body)?;
        body.branches.get(dataset_of(&stage.node)?)
    }

    /// For the stage of a source: its alias, and what it reads. `None` for that of a lookup's datastore.
    fn source(&self, stage: &Stage) -> Option<(&str, Origin)> {
        let Node::Source { alias, .. } = &stage.node else { return None };
        let source = self.branch(stage)?.sources.iter().find(|source| source.alias == *alias)?;
        Some((&source.alias, source.origin))
    }

    /// The flow's queries, in which these sources have only the rows that meet their conditions. That is quicker, and
    /// changes nothing for those rows unless one row depends on others of its own source.
    fn narrowed<'s>(&self, sources: impl IntoIterator<Item = (&'s Stage, String)>) -> Ctes {
        let ctes = self.compiled.ctes.clone();
        if !self.flow.takes_shortcuts || self.flow.has_groups() || !self.flow.steps.is_empty() {
            return ctes;
        }
        sources.into_iter().fold(ctes, |ctes, (stage, condition)| ctes.restricted(&stage.rows, &condition))
    }

    /// What a lookup looked for and found for the rows that meet a condition: a hop for each outcome.
    fn lookup(&self, ctes: &Ctes, stage: &Stage, condition: String) -> Result<Vec<Hop>, C::Error> {
        let Node::Lookup { dataset, alias } = &stage.node else { return Ok(Vec::new()) };
        let own = Node::Source { dataset: *dataset, alias: alias.clone() };
        let members = self.compiled.stages.iter().find(|it| it.body == stage.body && it.node == own);
        let lookup = self.branch(stage).and_then(|branch| branch.lookups.iter().find(|it| it.alias == *alias));
        let Some((members, lookup)) = members.zip(lookup) else { return Ok(Vec::new()) };

        let mut listing = Listing::of(self.compiled, &members.rows, "").reading(&stage.rows);
        let sought = lookup.inputs().enumerate().map(|(position, input)| {
            let data_type = self.compiled.type_at(&input.place).cloned().unwrap_or_else(DataType::text);
            Cell::new(&input.text, data_type, format!("{}.v{position}", Name(&sought_column(alias))))
        });
        listing.cells.splice(0..0, sought);
        let outcome = Name(&outcome_column(alias)).to_string();
        let reference = self.flow.reads[lookup.read].reference.to_string();
        let one = |(outcome, rows): (String, TracedRows)| {
            let (verdict, text) = match outcome.as_str() {
                "matched" => (Verdict::Passed, "finds a match"),
                "missing" => (Verdict::Warned, "finds no match"),
                "bad value" => (Verdict::Warned, "has a bad value to look for"),
                _ => (Verdict::Warned, "has NULL to look for"),
            };
            Hop { rows: Some(rows), ..hop(stage, verdict, format!("Lookup {alias}"), &reference, text.to_owned()) }
        };
        Ok(listing.only(condition).distinct().by_kind(&outcome, ctes, self.connection)?.into_iter().map(one).collect())
    }
}
