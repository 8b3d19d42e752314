//! Fills the work table, and checks its rows until each is good or has a status that says why not.

pub(super) mod constraints;
pub(super) mod dense;
mod repeats;
pub(super) mod slices;
pub(super) mod span;
mod spelling;
pub(super) mod status;
pub(super) mod watermark;

pub use repeats::FIND_REPEATS;
pub(super) use repeats::{deciding_condition, latest_condition, supersede_earlier};
pub use slices::list_slices;

use super::work::{self, IS_GIVEN, KEPT_IDENTITY, KEPT_SOURCE, STATUS, WORK};
use super::{Catalog, LoadContext, carried, compare, deliveries};
use crate::api::{Attempt, Effect, Phase, Statement};
use crate::compile::dataset::builder::clause;
use crate::compile::read::{self, ResolvedSource};
use crate::compile::typed::{self, TypedColumn};
use crate::compile::{ERRORS, default_rows, value_error};
use crate::flow::{Flow, Node, Parent, Read, Test, is_bookkeeping};
use crate::project::{Role, SetOperator, Table};
use crate::sql::{Name, aliased, indented, joined, names, select};

pub(super) const FILL: &str = "stage.fill";

/// Reads text files. It comes before the rest is planned, because how they spell their values is seen on the way.
pub fn read_text(index: usize, read: &Read) -> Statement {
    let sql = read::create_text_table(index, read);
    Phase::Read.statement("read.text", format!("Read {}", read.reference), sql).with(Effect::Fill)
}

/// The same for large ones.
pub fn read_typed(index: usize, read: &Read, columns: &[TypedColumn]) -> Statement {
    let name = format!("Read {}, and convert its plain values", read.reference);
    Phase::Read.statement("read.typed", name, typed::create_table(index, columns)).with(Effect::Fill)
}

/// What brings in the rows of files, where they aren't read in place.
pub fn read_files(index: usize, read: &Read, source: &ResolvedSource) -> Option<Statement> {
    match source {
        ResolvedSource::Text(_) => Some(read_text(index, read)),
        ResolvedSource::Typed(typed) => Some(read_typed(index, read, &typed.columns)),
        _ => None,
    }
}

/// No fact is keyed to -99, or rejected, only because another interface has yet to run. Gives the read at fault, if it
/// is one.
pub fn check_prerequisites(
    flow: &Flow,
    catalog: &dyn Catalog,
    exists: impl Fn(&Table) -> bool,
) -> Result<(), (Option<usize>, String)> {
    for lookup in flow.lookups().filter(|lookup| lookup.has_loader) {
        let read = &flow.reads[lookup.read];
        let Some(table) = read.table() else { continue };
        if catalog.load_state(&table).map_err(|error| (None, error))?.fingerprint.is_none() {
            return Err((
                Some(lookup.read),
                format!("{} has never been loaded: run its interface first", read.reference),
            ));
        }
    }
    if let Some(shared) = flow.target.iter().flat_map(|it| &it.shared).find(|it| !exists(&it.table)) {
        return Err((None, format!("{} has never been loaded: run its interface first", shared.reference)));
    }
    for constraint in &flow.constraints {
        if let Test::Reference { to, parent: Parent::Table(table), .. } = &constraint.test
            && !exists(table)
        {
            return Err((
                None,
                format!("a reference points to {to}, which has never been loaded: run its interface first"),
            ));
        }
    }
    Ok(())
}

/// What must hold of the sources before the flow is run.
pub(super) fn check_sources(step: &LoadContext, sources: &[ResolvedSource]) -> Vec<Statement> {
    let mut plan = Vec::new();
    let reads = step.flow.reads.iter().zip(sources).enumerate();
    let bad_values = reads.filter_map(|(index, (read, source))| read::any_bad_row(index, read, source));
    let probes: Vec<String> = bad_values.chain(step.compiled.probes.iter().cloned()).collect();
    if step.attempt != Attempt::Capturing && !probes.is_empty() {
        let sql = joined(probes.iter().map(|probe| format!("(\n{}\n)", indented(probe))), " UNION ALL ");
        let probe = Phase::Stage.statement("stage.probe", "Look for a bad value, or a lookup with two matches", sql);
        plan.push(probe.with(Effect::Probe(Attempt::Capturing)));
    }
    let guard = |(name, sql): &(String, String)| Phase::Stage.statement("stage.bands", name, sql.clone());
    plan.extend(step.compiled.guards.iter().map(|it| guard(it).with(Effect::Guard)));
    plan
}

/// Fills the work table with the rows of all slices, and checks them one by one.
pub(super) fn fill(step: &LoadContext, sources: &[ResolvedSource]) -> Vec<Statement> {
    let name = match step.attempt {
        Attempt::Direct | Attempt::Staged => "Fill the work table, and check each row",
        Attempt::Traced => "Fill the work table, with each row's source values, and check each row",
        Attempt::Capturing => "Fill the work table, with each row's source values and errors, and check each row",
    };
    let has_few_rows =
        |source: &ResolvedSource| matches!(source.inner(), ResolvedSource::Typed(it) if it.rows < work::ROW_GROUP);
    let is_small = step.flow.takes_shortcuts && matches!(sources, [only] if has_few_rows(only));
    let create = if is_small { work::create_small } else { work::create };
    let fill = Phase::Stage.statement(FILL, name, create(WORK, &flow_rows(step)));
    [fill].into_iter().chain(carried::find_due(step)).collect()
}

/// Checks the rows of each key against each other, once the carried ones are among them.
pub(super) fn check_keys(step: &LoadContext) -> Vec<Statement> {
    let mut plan = Vec::from_iter(spelling::align(step));
    plan.extend(repeats::resolve(step));
    if !step.is_traced() {
        let sql = format!("SELECT 1 FROM {WORK} WHERE {} OR {STATUS} = {} LIMIT 1", work::IS_REJECTED, work::WAITING);
        let probe = Phase::Check.statement("check.carried", "Look for a row that is rejected, or must wait", sql);
        plan.push(probe.with(Effect::Probe(Attempt::Traced)));
    }
    plan
}

/// Every column of the target, from a row of the flow.
pub(crate) fn target_columns(flow: &Flow) -> Vec<String> {
    let columns = flow.target.iter().flat_map(|target| &target.datastore.columns);
    let item = |(name, column): (&String, &crate::project::Column)| match column.role {
        _ if flow.body.columns.contains(name) => Name(name).to_string(),
        Some(Role::Deleted) => aliased(&default_rows::live(&column.data_type), name),
        _ => aliased(&format!("CAST(NULL AS {})", column.data_type.stored()), name),
    };
    columns.map(item).collect()
}

/// The hidden columns that a row brings from the flow: where it came from, and its source values.
pub(super) fn source_columns(step: &LoadContext) -> Vec<String> {
    let origins = step.compiled.nodes[&Node::Result].origin_names();
    let is_needed = step.is_traced() || step.target.keeps_input_order();
    let trace = step.compiled.trace.iter().flat_map(|trace| trace.columns.clone());
    origins.into_iter().filter(|_| is_needed).chain(trace).collect()
}

fn flow_rows(step: &LoadContext) -> String {
    let result = &step.compiled.nodes[&Node::Result];
    let mut items = target_columns(step.flow);
    items.extend(value_error::named(&source_columns(step)));
    if step.is_traced() {
        let errors = match step.attempt {
            Attempt::Capturing => Name(ERRORS).to_string(),
            _ => aliased(&format!("CAST(NULL AS {}[])", value_error::TYPE), ERRORS),
        };
        let kept = [KEPT_SOURCE, KEPT_IDENTITY].map(|column| format!("CAST(NULL AS VARCHAR) AS {column}"));
        items.extend([errors, format!("true AS {IS_GIVEN}")].into_iter().chain(kept));
    }
    let from = super::strategy::filtered::with_times_of_groups(step, step.compiled.ctes.name(result));
    let mut rows = format!("{}\nFROM {from}", select(&items));
    let conditions = span::staging_condition(step).into_iter().chain(deliveries::unloaded_condition(step));
    rows += &clause("WHERE", &Vec::from_iter(conditions));
    rows.extend(first_of_twins(step));
    if step.is_traced() {
        rows = carried::with_decisions(step, &rows);
    }
    let query = status::classify(step, &rows);
    match span::due_detail(step) {
        Some((read, condition)) => {
            step.compiled.ctes.restricted(&step.compiled.reads[read].relation, &condition).with(&[result], &query)
        }
        None => step.compiled.ctes.with(&[result], &query),
    }
}

/// Without a key, nothing else would see that two distinct rows differ only in when they changed.
fn first_of_twins(step: &LoadContext) -> Option<String> {
    let body = &step.flow.body;
    let ends_distinct = body.branches.iter().skip(1).last().is_some_and(|it| it.operator != SetOperator::UnionAll);
    if !(body.distinct || ends_distinct) || !step.key.is_empty() || !step.target.load.is_timed {
        return None;
    }
    let values = names(step.mapped().iter().filter(|column| !is_bookkeeping(column)));
    let order = names(compare::order_columns(step));
    let is_bad =
        if step.attempt == Attempt::Capturing { format!(" OR {} IS NOT NULL", Name(ERRORS)) } else { String::new() };
    Some(format!("\nQUALIFY row_number() OVER (PARTITION BY {values} ORDER BY {order}) = 1{is_bad}"))
}
