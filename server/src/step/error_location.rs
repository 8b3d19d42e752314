//! Which part of the project a failed step should send its reader to.

use starwright_core::api::StepRun;
use starwright_core::diagnostic::Place;
use starwright_core::flow::{Flow, Node, Origin};
use starwright_core::load::carried::rejects;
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
        let column = session?.list(&rejects::worst_column(&target.table, run)).ok()?.pop()?;
        let mut mappings = flow.body.branches.iter().flat_map(|branch| &branch.mappings);
        mappings.find(|mapping| same_name(&mapping.column, &column)).map(|mapping| mapping.value.place.clone())
    };
    let query = || flow.queries().last().map(|query| query.place.clone());
    record.at_fault.clone().or_else(rejected).or_else(query).or_else(|| Some(Node::Result.place(&flow.body.name)))
}

/// The first source or lookup that uses a read.
pub(super) fn of_read(flow: &Flow, read: usize) -> Option<Place> {
    [&flow.body].into_iter().chain(&flow.steps).find_map(|body| {
        if let Some(query) = &body.query {
            let mut sources = body.branches.iter().flat_map(|branch| &branch.sources);
            return sources.any(|source| source.origin == Origin::Read(read)).then(|| query.place.clone());
        }
        body.branches.iter().enumerate().find_map(|(dataset, branch)| {
            let source = branch.sources.iter().find(|source| source.origin == Origin::Read(read));
            let source = source.map(|source| Node::Source { dataset, alias: source.alias.clone() });
            let lookup = branch.lookups.iter().find(|lookup| lookup.read == read);
            let lookup = lookup.map(|lookup| Node::Lookup { dataset, alias: lookup.alias.clone() });
            source.or(lookup).map(|node| node.place(&body.name))
        })
    })
}
