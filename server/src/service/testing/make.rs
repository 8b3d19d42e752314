//! Starts a test from the first rows of an interface's preview: it is given the source rows that they are made of, and
//! expects what those load today.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{SubsecRound, TimeDelta};
use indexmap::IndexMap;
use starwright_core::api::{AskPreview, AskRows, Heading, Hop, Rows, TestRunOutcome, Verdict};
use starwright_core::check::test_inputs;
use starwright_core::diagnostic::Place;
use starwright_core::flow::erasure::Design;
use starwright_core::flow::{Flow, Node, Parent, Read, Test as Rule};
use starwright_core::inspect::trace;
use starwright_core::project::{DatastoreRef, MAX_TEST_ROWS, Moment, Project, Test, TestRow, TestRun, TestValue, find};
use starwright_core::types::{DataType, Kind};

use crate::check;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::service::trace::tracing;
use crate::service::{preview, rows};

const ROWS: usize = 5;

type Given = IndexMap<DatastoreRef, Vec<TestRow>>;

pub fn make_test(engine: &Engine, interface: &str) -> Result<Test> {
    let (project, flow) = (&engine.project, check::flow_of(engine, interface)?);
    check::refuse_errors(engine, std::slice::from_ref(&flow), false)?;
    let shown = preview(engine, &AskPreview { interface: interface.to_owned(), node: Node::Result, limit: ROWS })?.rows;
    let wanted = Vec::from_iter((0..shown.rows.len()).map(|row| shown.values(row)));
    let hops =
        if wanted.is_empty() { Vec::new() } else { tracing(engine, &flow, |it| trace::of_results(it, &wanted))? };

    let given = source_rows(engine, &flow, &hops, ROWS)?;

    let is_open = |name: &String| find(&project.settings.variables, name).is_some_and(|(_, it)| it.default.is_none());
    let variables = flow.variables.iter().filter(|it| is_open(&it.name));
    let variables = variables.filter_map(|it| Some((it.name.clone(), it.value.clone()?))).collect();
    let goes_by_time =
        flow.target.as_ref().is_some_and(|it| it.load.strategy.has_periods() || it.load.strategy.has_members());
    let now = flow.instant.naive_local().trunc_subsecs(0) + TimeDelta::seconds(1);
    let as_of = (flow.varies || goes_by_time).then_some(Moment(now));
    let base = TestRun { as_of, variables, given, rejects: Some(Vec::new()), ..TestRun::default() };
    let mut test = Test { interface: interface.to_owned(), base, ..Test::default() };

    let mut first = outcome_of(engine, &test)?;
    if is_blank(&first)
        && !wanted.is_empty()
        && let Some(other) = narrowed(engine, &test, source_rows(engine, &flow, &hops, MAX_TEST_ROWS)?)
    {
        test = other;
        first = outcome_of(engine, &test)?;
    }
    if add_parents(&flow, &first, &mut test.base.given) {
        first = outcome_of(engine, &test)?;
    }
    // A value that differs from run to run, such as a random one, can't be expected.
    let (mut expected, again) = (first.rows.as_expected(), outcome_of(engine, &test)?.rows.as_expected());
    for (row, again) in expected.iter_mut().zip(&again) {
        row.retain(|column, value| again.get(column) == Some(value));
    }
    test.base.expect = Some(expected);
    test.base.rejects = Some(first.rejects.as_expected()).filter(|rejects| !rejects.is_empty());
    Ok(test)
}

/// The rows that the trace has found, and the first `limit` of each source that it doesn't reach.
fn source_rows(engine: &Engine, flow: &Flow, hops: &[Hop], limit: usize) -> Result<Given> {
    let project = &engine.project;
    let (inputs, mut given) = (test_inputs(project, &project.interfaces[&flow.body.name]), Given::new());
    for read in flow.reads.iter().filter(|read| inputs.contains(&&read.reference)) {
        let name = read.reference.to_string();
        let own: Vec<&Hop> = hops.iter().filter(|hop| hop.code == name).collect();
        let mut all = Vec::new();
        for traced in own.iter().filter(|hop| hop.verdict == Verdict::Passed).filter_map(|hop| hop.rows.as_ref()) {
            let new = Vec::from_iter(used_values(read, &traced.rows).into_iter().filter(|row| !all.contains(row)));
            all.extend(new);
        }
        // A trace doesn't reach every source, such as the right side of a semi join, or what a query reads.
        if own.is_empty() {
            all = used_values(read, &rows(engine, &AskRows { datastore: read.reference.clone(), limit })?.rows);
        }
        given.entry(read.reference.clone()).or_default().extend(all);
    }
    mask_personal_values(project, &mut given);
    Ok(given)
}

fn is_blank(outcome: &TestRunOutcome) -> bool {
    outcome.rows.rows.is_empty() && outcome.rejects.rows.is_empty()
}

/// With as few of these rows as halving finds that still load something. `None` if not even all of them do.
fn narrowed(engine: &Engine, test: &Test, given: Given) -> Option<Test> {
    let with = |given: Given| {
        let own = Test { base: TestRun { given, ..test.base.clone() }, ..test.clone() };
        outcome_of(engine, &own).is_ok_and(|outcome| !is_blank(&outcome)).then_some(own)
    };
    let mut best = with(given)?;
    for position in 0..best.base.given.len() {
        while best.base.given[position].len() > ROWS {
            let rows = &best.base.given[position];
            let smaller = rows.chunks(rows.len().div_ceil(2)).find_map(|half| {
                let mut given = best.base.given.clone();
                given[position] = half.to_vec();
                with(given)
            });
            let Some(smaller) = smaller else { break };
            best = smaller;
        }
    }
    Some(best)
}

fn outcome_of(engine: &Engine, test: &Test) -> Result<TestRunOutcome> {
    let mut runs = Vec::new();
    super::play(engine, test, &Place::default(), &mut runs)?;
    let run = runs.pop().unwrap_or_default();
    run.fault.clone().map_or(Ok(run), |fault| Err(Error::Failed(format!("on these rows, {fault}"))))
}

/// A lookup's rows start with what it looked for, and their own columns have its alias before them.
fn used_values(read: &Read, rows: &Rows) -> Vec<TestRow> {
    let position = |name: &String| {
        let is_of_alias = |column: &Heading| column.name.split_once('.').is_some_and(|(_, own)| own == name);
        rows.columns.iter().rposition(|column| column.name == *name || is_of_alias(column))
    };
    let row = |cells: &Vec<Option<String>>| {
        let cell = |name: &String| Some((name.clone(), TestValue(Some(cells.get(position(name)?)?.clone()?))));
        read.columns.iter().filter_map(cell).collect()
    };
    rows.rows.iter().map(row).collect()
}

/// Gives each table that the target refers to, and that the flow doesn't read, the keys that were rejected for the lack
/// of it. Gives whether there were any.
fn add_parents(flow: &Flow, outcome: &TestRunOutcome, given: &mut Given) -> bool {
    let (rejects, before) = (outcome.rejects.as_expected(), given.len());
    for constraint in &flow.constraints {
        let Rule::Reference { to, parent: Parent::Table(_), key } = &constraint.test else { continue };
        if flow.reads.iter().any(|read| read.reference == *to) {
            continue;
        }
        for reject in &rejects {
            let value = |column: &String| reject.get(column).filter(|value| value.0.is_some()).cloned();
            let values: Option<Vec<TestValue>> = constraint.columns.iter().map(value).collect();
            let Some(row) = values.map(|values| key.iter().cloned().zip(values).collect::<TestRow>()) else { continue };
            let rows = given.entry(to.clone()).or_default();
            rows.extend((!rows.contains(&row)).then_some(row));
        }
    }
    given.len() > before
}

/// A test's file is beyond the reach of an erasure. Equal values stay equal, so that rows still join.
fn mask_personal_values(project: &Project, given: &mut Given) {
    let marked = project.datastores.iter().filter(|(_, it)| it.columns.values().any(|column| column.personal));
    if marked.count() == 0 {
        return;
    }
    let design = Design::new(project);
    let reaches = Vec::from_iter(project.datastores.keys().filter_map(|it| Some(design.reach(design.subject(it)?))));
    let mut numbers = BTreeMap::new();
    for (reference, rows) in given {
        let Some(datastore) = project.datastores.get(reference) else { continue };
        let holdings = Vec::from_iter(reaches.iter().flat_map(|reach| reach.at(&reference.to_string())));
        let personal =
            datastore.columns.iter().filter(|(name, it)| it.personal || holdings.iter().any(|it| it.holds(name)));
        let personal: BTreeSet<&String> = personal.map(|(name, _)| name).collect();
        for (name, value) in rows.iter_mut().flatten().filter(|(name, _)| personal.contains(name)) {
            let next = numbers.len() + 1;
            let number = *numbers.entry(value.0.take()).or_insert(next);
            value.0 = stand_in(&datastore.columns[name].data_type, number);
        }
    }
}

fn stand_in(data_type: &DataType, number: usize) -> Option<String> {
    match data_type.kind() {
        Kind::Text { .. } => Some(format!("x{number}")),
        Kind::Boolean => Some("false".to_owned()),
        Kind::Uuid => Some(format!("00000000-0000-0000-0000-{number:012}")),
        kind if kind.is_time() => Some(format!("{}-01-01", 1950 + number)),
        _ => data_type.is_number().then(|| number.to_string()),
    }
}
