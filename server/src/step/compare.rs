//! Compares a target with a fresh read of its sources.

use starwright_core::api::{Difference, Discrepancy, Heading, Rows, StepRun};
use starwright_core::flow::Values;
use starwright_core::load::sql::verify::Comparison;
use starwright_core::load::{self as plan, Counter, Errand, Phase};
use starwright_core::types::DataType;

use super::{Step, course, stored};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::warehouse::Access;
use crate::{check, source};

/// The faults come first.
pub fn compare(engine: &Engine, interface: &str, values: &Values) -> Result<Vec<Difference>> {
    let flow = check::checked_alone(engine, interface, values)?;
    let files = source::files_of_flow(engine, &flow)?;
    let mut session = engine.open(Access::Read, files.iter().flatten())?;
    if super::migration(&session, &flow, &[])?.iter().any(|statement| statement.phase == Phase::Migrate) {
        return Err(Error::Failed(format!("its table has yet to take its new shape: run `{interface}` first")));
    }
    let mut record = StepRun::default();
    let mut step = Step::new(&flow, &mut record);
    let begun = course::begin_course(&session, &flow, Errand::Verify)?;
    let (observed, course) = step.read(&mut session, &files, begun)?;
    let stored = stored::stored_for(&session, &flow)?;
    let compiled = step.stage(&mut session, &observed, &course, &stored)?;
    let work = super::work(&flow, &compiled, &course)?;
    step.execute_all(&session, &plan::checks_alone(&work, &stored))?;

    let heading = |name: &str, data_type: DataType| Heading { name: name.to_owned(), data_type };
    let own =
        work.compared().into_iter().map(|name| heading(name, work.target.datastore.columns[name].data_type.clone()));
    let columns: Vec<Heading> = [heading("row", DataType::text())].into_iter().chain(own).collect();
    let early = Rows { total: step.tally.get(Counter::Narrowed), ..Rows::default() };
    let mut found = vec![Difference { kind: Discrepancy::Early, rows: early }];
    for Comparison { kind, count, rows } in work.comparisons() {
        let total = session.count(&count)?;
        let rows = if total > 0 { session.rows(&rows)? } else { Vec::new() };
        match found.iter_mut().find(|other| other.kind == kind) {
            Some(other) => {
                other.rows.total += total;
                other.rows.rows.extend(rows);
            }
            None => found.push(Difference { kind, rows: Rows { columns: columns.clone(), rows, total } }),
        }
    }
    found.retain(|difference| difference.rows.total > 0);
    found.sort_by_key(|difference| difference.kind);
    Ok(found)
}
