//! The SQL of a link's interface. There are no files or warehouse to look at, so all is taken to be as declared.

use crate::api::{self, Attempt};
use crate::compile;
use crate::compile::read::{ResolvedSource, TextFile};
use crate::compile::{Compiled, Notation, OnError, TypeCache};
use crate::diagnostic::Diagnostic;
use crate::flow::{Flow, Node, Read};
use crate::inspect::preview;
use crate::load::identity::Pairing;
use crate::load::{IncrementalScope, LoadContext, Rebuild, stage, step, tables};
use crate::warehouse::duckdb::migrate::{Stored, migrate};
use crate::warehouse::duckdb::{DuckDbFile, TableInfo};

const STEP_ROWS: usize = 100;

fn assumed(flow: &Flow) -> Vec<ResolvedSource> {
    let resolved = |read: &Read| match read.table() {
        Some(_) => ResolvedSource::Declared.or_as_declared(read),
        None => ResolvedSource::Text(vec![TextFile {
            label: format!("{}:", read.reference),
            notations: vec![Notation::default(); read.columns.len()],
            has_malformed_rows: false,
        }]),
    };
    flow.reads.iter().map(resolved).collect()
}

pub fn compile(flow: &Flow, cache: &TypeCache) -> Compiled {
    compile::compile_in(OnError::Fail, flow, &assumed(flow), cache)
}

/// A first load, or for a reusable step, the query of its first rows.
pub fn script(flow: &Flow, compiled: &Compiled) -> Result<String, String> {
    let errors = flow.diagnostics.iter().chain(&compiled.diagnostics).filter(|found| found.is_error());
    let errors: Vec<_> = errors.map(Diagnostic::to_string).collect();
    if !errors.is_empty() {
        return Err(errors.join("\n"));
    }
    let nothing = || "there is no SQL until a column is mapped".to_owned();
    let Some(target) = &flow.target else {
        let query = preview::rows(compiled, &Node::Result, STEP_ROWS).ok_or_else(nothing)?.sql;
        return Ok(format!("-- A reusable step loads nothing. This gives its first rows.\n{query};\n"));
    };
    let shapes = tables::shapes(target);
    let absent = |shape| Stored { shape, info: TableInfo::default(), pairing: Pairing::default(), has_state: false };
    let mut statements = migrate(&shapes.iter().map(absent).collect::<Vec<_>>());
    let files = flow.reads.iter().enumerate().filter(|(_, read)| read.table().is_none());
    statements.extend(files.map(|(index, read)| stage::read_text(index, read)));
    let rebuild = target.detail.as_ref().map(|_| Rebuild::default());
    let scope = IncrementalScope {
        now: flow.instant.naive_local(),
        bound: flow.instant.naive_local(),
        rebuild,
        is_target_empty: true,
        ..IncrementalScope::default()
    };
    let file = DuckDbFile { target, info: TableInfo::default() };
    let context = LoadContext::new(flow, &scope, (Attempt::Staged, compiled), &file, 1).ok_or_else(nothing)?;
    statements.extend(step::plan(&context, &assumed(flow)));
    let note =
        "-- A first load, planned without the data: files are taken as text, with numbers and dates in ISO form.";
    Ok(format!("{note}\n\n{}", api::script(&statements)))
}
