//! What an erasure touches, and what it can't.

use std::collections::BTreeSet;

use starwright_core::api::Erasure;
use starwright_core::project::{Location, Table};
use starwright_core::warehouse::duckdb::erase::{carried, lines};
use starwright_core::warehouse::duckdb::session;
use starwright_core::words::{listed, plural};

use super::Job;
use crate::error::{Error, Result};
use crate::warehouse::Session;

/// Also gives whether there are rows at -99 that may be about the member.
pub fn of(job: &Job, session: &Session) -> Result<(Erasure, bool)> {
    let mut without_member = Vec::new();
    let mut report = Erasure { out_of_reach: sources(job), ..Erasure::default() };
    for (table, is_view) in job.tables(session)? {
        let touched = table.touched(session).map_err(Error::Failed)?;
        if is_view {
            let view = format!("{} is a view, and the tables behind it are not followed.", table.reference);
            report.out_of_reach.extend(touched.map(|_| view));
        } else {
            report.tables.extend(touched);
            report.unreached.extend(table.unreached(session).map_err(Error::Failed)?);
            without_member.extend(table.unreached_without_member(session).map_err(Error::Failed)?);
        }
    }
    for (datastore, column) in &job.reach.unclaimed {
        report
            .out_of_reach
            .push(format!("{datastore}.{column} is personal, but may be another person's, so it stays."));
    }
    if session.has_state {
        report.carried_rows = carried::count(&job.blanker(), session).map_err(Error::Failed)?;
        let rejects = session.count(&lines::count(&job.blanker()))?;
        report.out_of_reach.extend((rejects > 0).then(|| {
            let rejects = plural(rejects, "reject");
            format!(
                "Lines that are no row have no key, so their text goes from {rejects}, and stays only in their files."
            )
        }));
    }
    for root in job.reach.root.iter().filter(|root| job.design.has_earlier_keys(root)) {
        report.out_of_reach.push(format!(
            "The key of {root} was once mapped in another way. If the person is a member under that key too, erase that one."
        ));
    }
    report.out_of_reach.extend(undeclared_tables(job, session)?);
    report.out_of_reach.extend(copies(job));
    let may_be_missing = !without_member.is_empty();
    report.unreached.extend(without_member);
    Ok((report, may_be_missing))
}

fn sources(Job { engine, reach, .. }: &Job) -> Vec<String> {
    let mut all = Vec::new();
    for (reference, datastore) in &engine.project.datastores {
        let holdings = reach.at(&reference.to_string());
        let columns: Vec<_> =
            datastore.columns.keys().filter(|name| holdings.iter().any(|it| it.holds(name))).cloned().collect();
        let place = match engine.project.models.get(&reference.model).map(|model| &model.location) {
            Some(Location::Files(folder)) => format!("source files of {reference}, in {folder}"),
            Some(Location::Database(_)) => format!("source table of {reference}"),
            _ => continue,
        };
        all.extend((!columns.is_empty()).then(|| format!("The {place}: {}.", columns.join(", "))));
    }
    all
}

fn undeclared_tables(Job { engine, .. }: &Job, session: &Session) -> Result<Option<String>> {
    let project = &engine.project;
    let declared: BTreeSet<Table> =
        project.datastores.keys().filter_map(|it| Some(project.table(it)?.identity())).collect();
    let mut others = Vec::new();
    for row in session.rows(&session::user_tables())? {
        let [Some(schema), Some(name)] = &row[..] else { continue };
        let table = Table { schema: schema.clone(), name: name.clone() };
        others.extend((!declared.contains(&table.identity())).then(|| table.to_string()));
    }
    Ok((!others.is_empty()).then(|| format!("Tables that no datastore declares: {}.", listed(others).replace('`', ""))))
}

fn copies(Job { engine, .. }: &Job) -> Vec<String> {
    let mut all = vec![
        "Backups, and other copies of the warehouse. A restore erases the member again from what it brings back."
            .to_owned(),
        "Earlier exports and downloads, and links that were shared with rows.".to_owned(),
    ];
    let mut exports = engine.project.plans.values().flat_map(|plan| &plan.exports);
    all.extend(exports.next().map(|_| "What plans have exported or delivered, until they next run.".to_owned()));
    let contexts = engine.without_context.settings.contexts.keys();
    all.extend((contexts.len() > 0).then(|| "The warehouses of other contexts: erase the member in each.".to_owned()));
    all
}
