//! Which part of the project a failed step should send its reader to.

use starwright_core::api::StepRun;
use starwright_core::diagnostic::Place;
use starwright_core::flow::{Flow, Node, Origin};
use starwright_core::load::sql::operate;
use starwright_core::project::{Object, same_name};

use crate::error::Error;
use crate::warehouse::Session;

pub fn place(session: Option<&Session>, flow: &Flow, record: &StepRun, error: &Error, run: i64) -> Option<Place> {
    let target = flow.target.as_ref()?;
    if let Error::Invalid(diagnostics) = error {
        return diagnostics.first().map(|first| first.place.clone());
    }
    if !record.would_discard.is_empty() {
        return Some(Place::new(Object::Datastore(target.reference.clone()).file()).at("columns"));
    }
    let rejected = || {
        let column = session?.list(&operate::most_blamed(&target.table, run)).ok()?.pop()?;
        let mut mappings = flow.body.branches.iter().flat_map(|branch| &branch.mappings);
        mappings.find(|mapping| same_name(&mapping.column, &column)).map(|mapping| mapping.value.place.clone())
    };
    let last = record.statements.last().map_or("", |statement| &statement.name);
    rejected()
        .or_else(|| input_named(flow, last))
        .or_else(|| input_named(flow, &error.to_string()))
        .or_else(|| Some(Node::Result.place(&flow.body.name)))
}

/// The source or lookup whose datastore or table the text names.
fn input_named(flow: &Flow, text: &str) -> Option<Place> {
    let names = |name: String| {
        let ends_there = |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        text.split(&name).skip(1).any(ends_there)
    };
    let is_named = |read: usize| {
        names(flow.reads[read].reference.to_string())
            || flow.reads[read].table().is_some_and(|table| names(table.to_string()))
    };
    [&flow.body].into_iter().chain(&flow.steps).find_map(|body| {
        body.branches.iter().enumerate().find_map(|(dataset, branch)| {
            let source =
                branch.sources.iter().find(|source| matches!(source.origin, Origin::Read(read) if is_named(read)));
            let source = source.map(|source| Node::Source { dataset, alias: source.alias.clone() });
            let lookup = branch.lookups.iter().find(|lookup| is_named(lookup.read));
            let lookup = lookup.map(|lookup| Node::Lookup { dataset, alias: lookup.alias.clone() });
            source.or(lookup).map(|node| node.place(&body.name))
        })
    })
}
