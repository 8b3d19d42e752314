//! What a test needs besides the ordinary load: its rows going in, and a comparison of those that come out.

mod compare;
pub mod given;

use std::sync::Arc;

use chrono::{NaiveDateTime, TimeDelta};

use crate::api::{ComparedRows, Heading, Selection};
use crate::compile::default_rows::{self, MISSING, NOT_ASSIGNED};
use crate::flow::{Flow, Target, is_bookkeeping};
use crate::load::Catalog;
use crate::load::carried::rejects;
use crate::project::{
    Column, Datastore, DatastoreRef, Load, Location, Model, Project, REJECT_CONSTRAINT, Role, Strategy, Test, TestRow,
    find, same_name, unique_name,
};
use crate::sql::{self, Name, Text, joined, names};
use crate::types::DataType;

/// Of the rows that a run leaves, this many are compared. A test expects far fewer.
const MAX_FOUND: u64 = 10_000;
/// It is shown beside a reject, and can't be checked.
const REJECT_REASON: &str = "_reason";

/// Has a reusable step load its columns into a table of its own.
pub fn give_target(project: &mut Project, step: &str, columns: &[Heading]) {
    let is_schema = |name: &str, model: &Model| matches!(&model.location, Location::Schema(it) if same_name(it, name));
    let is_taken = |name: &str| project.models.iter().any(|(own, model)| own == name || is_schema(name, model));
    let reference = DatastoreRef::new(unique_name("step", is_taken), step);
    let columns = columns.iter().map(|it| (it.name.clone(), Column::new(it.data_type.stored()))).collect();
    project.models.insert(reference.model.clone(), Model::new(Location::Schema(reference.model.clone())));
    project.datastores.insert(reference.clone(), Arc::new(Datastore { columns, ..Datastore::default() }));
    if let Some(interface) = project.interfaces.get_mut(step).map(Arc::make_mut) {
        interface.target = Some(reference);
        interface.load = Load { strategy: Some(Strategy::Replace), allow_empty: true.into(), ..Load::default() };
    }
}

/// Of each run, by the project's clock. Those that don't say are a day apart, and if none says, the last is `now`.
pub fn instants(test: &Test, now: NaiveDateTime) -> Vec<NaiveDateTime> {
    let runs = test.played();
    let stated = runs.iter().enumerate().find_map(|(position, run)| Some((position, run.as_of?.0)));
    let (position, instant) = stated.unwrap_or((runs.len() - 1, now));
    let moved = |from: NaiveDateTime, days: i64| from.checked_add_signed(TimeDelta::days(days)).unwrap_or(from);
    let mut last = moved(instant, -1 - position as i64);
    let mut all = Vec::new();
    for run in runs {
        last = run.as_of.map_or(moved(last, 1), |stated| stated.0);
        all.push(last);
    }
    all
}

/// A dimension's default rows count only where the test names their keys.
pub fn compare_rows(
    target: &Target,
    expected: Option<&[TestRow]>,
    catalog: &dyn Catalog,
) -> Result<ComparedRows, String> {
    let heading =
        |(name, column): (&String, &Column)| Heading { name: name.clone(), data_type: column.data_type.stored() };
    let columns: Vec<Heading> = target.declared().map(heading).collect();
    let mut conditions = vec!["true".to_owned()];
    if let Some((key, _)) =
        target.datastore.with_role(Role::SurrogateKey).filter(|_| target.load.strategy.has_members())
    {
        let keys = Vec::from_iter(expected.into_iter().flatten().filter_map(|row| find(row, key)?.1.0.as_deref()));
        let named = [NOT_ASSIGNED.0, MISSING.0].into_iter().filter(|own| keys.contains(&own.to_string().as_str()));
        conditions = Vec::from_iter(default_rows::is_member(&target.datastore, ""));
        conditions.extend(named.map(|own| format!("{} = {own}", Name(key))));
    }
    let rows = format!("FROM {} WHERE {}", sql::table(&target.table), conditions.join(" OR "));
    let texts = joined(columns.iter().map(|column| format!("CAST({} AS VARCHAR)", Name(&column.name))), ", ");
    let order = names(target.key_columns().iter().chain(columns.iter().map(|column| &column.name)));
    let found = catalog.rows(&format!("SELECT {texts} {rows} ORDER BY {order} LIMIT {MAX_FOUND}"))?;
    let total = catalog.value(&format!("SELECT CAST(count(*) AS VARCHAR) {rows}"))?;
    let left_out = total.and_then(|total| total.parse::<u64>().ok()).unwrap_or_default().saturating_sub(MAX_FOUND);
    let lasting = target.declared().filter(|(_, column)| !column.role.is_some_and(Role::is_audit));
    let lasting_columns = lasting.map(|(name, _)| name.clone()).collect();
    compared(
        ComparedRows { columns, lasting_columns, left_out, ..ComparedRows::default() },
        target,
        expected,
        &found,
        catalog,
    )
}

pub fn compare_rejects(
    (flow, target): (&Flow, &Target),
    expected: Option<&[TestRow]>,
    catalog: &dyn Catalog,
) -> Result<ComparedRows, String> {
    let is_checked = |name: &str| expected.into_iter().flatten().any(|row| find(row, name).is_some());
    let is_shown = |name: &String| !is_bookkeeping(name) && (flow.body.columns.contains(name) || is_checked(name));
    let own: Vec<String> = target.datastore.columns.keys().filter(|name| is_shown(name)).cloned().collect();
    let listed = rejects::list(target, &own, &Selection::default(), 0, None);
    // These positions are those of the rule, the first value and the reason.
    let cells = [3].into_iter().chain((0..own.len()).map(|position| 9 + position)).chain([4]);
    let query = format!(
        "SELECT {} FROM ({listed}) WHERE status = {} LIMIT {MAX_FOUND}",
        joined(cells.map(|position| format!("#{position}")), ", "),
        Text("open")
    );
    let all = [&[REJECT_CONSTRAINT.to_owned()], &own[..], &[REJECT_REASON.to_owned()]].concat();
    let heading = |name: &String| Heading {
        name: name.clone(),
        data_type: target.datastore.columns.get(name).map_or(DataType::text(), |column| column.data_type.stored()),
    };
    let (columns, lasting_columns) = (all.iter().map(heading).collect(), all[..=own.len()].to_vec());
    let shape = ComparedRows { columns, lasting_columns, ..ComparedRows::default() };
    compared(shape, target, expected, &catalog.rows(&query)?, catalog)
}

/// `1.5` is `1.50` in a column with two places. Text that is no value of its column stays as it is.
fn compared(
    shape: ComparedRows,
    target: &Target,
    expected: Option<&[TestRow]>,
    found: &[Vec<Option<String>>],
    catalog: &dyn Catalog,
) -> Result<ComparedRows, String> {
    let (columns, written) = (&shape.columns, expected.unwrap_or_default());
    let respelt = if written.is_empty() { Vec::new() } else { catalog.rows(&given::respelt(columns, written))? };
    let row = |(written, respelt): (&TestRow, Vec<Option<String>>)| {
        let cell = |(position, (column, respelt)): (usize, (&Heading, Option<String>))| {
            let (_, value) = find(written, &column.name)?;
            Some((position, respelt.or_else(|| value.0.clone())))
        };
        columns.iter().zip(respelt).enumerate().filter_map(cell).collect()
    };
    let rows: Vec<compare::Expected> = written.iter().zip(respelt).map(row).collect();
    let key = Vec::from_iter((0..columns.len()).filter(|at| target.key_columns().contains(&columns[*at].name)));
    let rows = compare::compare(columns, &key, &rows, found);
    Ok(ComparedRows { is_checked: expected.is_some(), rows, ..shape })
}
