//! From rows of the result, or a reject, to the rows of the sources that made them and to what each lookup found.

use super::listing::Listing;
use super::{Connection, Tracer, arrival, forth, hop};
use crate::api::{Heading, Hop, Reject, RowValues, Rows, TracedRows, Verdict};
use crate::compile::dataset::mapping::is_key;
use crate::compile::dataset::marks::Stage;
use crate::flow::{Flow, Node, Origin};
use crate::load::state::{self, CARRIED};
use crate::load::work;
use crate::project::same_name;
use crate::sql::{Name, all, any, joined};
use crate::types::DataType;
use crate::words::counted;

/// The marks of the rows that are traced.
const TRACED: &str = "temp.\"#sw traced\"";

fn note(verdict: Verdict, title: &str, text: &str) -> Hop {
    Hop { verdict, title: title.to_owned(), text: text.to_owned(), ..Hop::default() }
}

/// The columns by which a row is known when its other values have changed: the load key, or what rows are grouped by.
pub(super) fn identifying_columns(flow: &Flow) -> Vec<String> {
    let mut key = flow.target.as_ref().map(|target| target.key_columns().to_vec()).unwrap_or_default();
    key.retain(|column| flow.body.columns.contains(column));
    match &flow.body.branches[..] {
        [branch] if key.is_empty() => {
            branch.mappings.iter().filter(|it| is_key(branch, it)).map(|it| it.column.clone()).collect()
        }
        _ => key,
    }
}

/// The hops of the flow's rows that have the values of any of `wanted`, or failing that, their key.
pub fn of_results<C: Connection>(tracer: &Tracer<C>, wanted: &[RowValues]) -> Result<Vec<Hop>, C::Error> {
    let Some(result) = tracer.compiled.stages.last() else { return Ok(Vec::new()) };
    let (listing, key) = (arrival::listing(tracer, result), identifying_columns(tracer.flow));
    let exact: Vec<String> = wanted.iter().map(|values| listing.has(values)).collect();
    let by_key = |values: &RowValues| {
        let own: RowValues =
            values.iter().filter(|(name, _)| key.iter().any(|it| same_name(it, name))).cloned().collect();
        if own.len() == key.len() && !key.is_empty() { listing.has(&own) } else { "false".to_owned() }
    };
    let by_key: Vec<String> = wanted.iter().map(by_key).collect();

    let found = exact.iter().chain(&by_key).map(|test| format!("CAST(bool_or({test}) AS VARCHAR)"));
    let query =
        format!("SELECT {} FROM {}", found.collect::<Vec<_>>().join(", "), tracer.compiled.ctes.name(&result.rows));
    let found = tracer.connection.rows(&tracer.compiled.ctes.with(&[&result.rows], &query))?.concat();
    let is_found = |position: usize| found.get(position).is_some_and(|it| it.as_deref() == Some("true"));

    let (mut tests, mut changed, mut gone) = (Vec::new(), 0, 0);
    for (position, (exact, by_key)) in exact.into_iter().zip(by_key).enumerate() {
        match (is_found(position), is_found(wanted.len() + position)) {
            (true, _) => tests.push(exact),
            (false, true) => {
                tests.push(by_key);
                changed += 1;
            }
            (false, false) => gone += 1,
        }
    }
    let which = |count: u64| if wanted.len() == 1 { "this row".to_owned() } else { format!("{count} of these rows") };
    let mut hops = Vec::new();
    if gone > 0 {
        hops.push(note(Verdict::Warned, "The sources", &format!("as they are now don't give {}", which(gone))));
    }
    if changed > 0 {
        hops.push(note(Verdict::Warned, "The sources", &format!("now give {} with other values", which(changed))));
    }
    if !tests.is_empty() {
        hops.extend(made_of(tracer, result, &any(tests))?);
    }
    Ok(hops)
}

/// Where the flow no longer gives the row, its corrected source rows are followed. Empty if the sources give neither.
pub fn of_reject<C: Connection>(tracer: &Tracer<C>, reject: &Reject) -> Result<Vec<Hop>, C::Error> {
    let id = reject.id;
    let parts = (tracer.compiled.stages.last(), &tracer.compiled.trace, &tracer.flow.target);
    let (Some(result), Some(trace), Some(target)) = parts else { return Ok(Vec::new()) };
    let own = format!("SELECT identity FROM {CARRIED} WHERE {} AND id = {id}", state::of(&target.table));
    let hops = made_of(tracer, result, &format!("{} IN ({own})", trace.identity))?;
    if !hops.is_empty() {
        return Ok(hops);
    }
    let mut hops = forth::of_correction(tracer, id)?;
    if !hops.is_empty() {
        let values = reject.sources.iter().flat_map(|row| row.values.iter().map(move |value| (&row.line, value)));
        let changes = values
            .filter(|(_, it)| it.value != it.as_read)
            .map(|(line, it)| format!("{} to {} in {line}", it.column, it.value.as_deref().unwrap_or("NULL")));
        hops.insert(0, note(Verdict::Passed, "The correction", &format!("sets {}", joined(changes, ", and "))));
    }
    Ok(hops)
}

/// What a reject has kept of sources that no longer give it.
pub fn kept_sources(reject: &Reject) -> Vec<Hop> {
    let mut hops =
        vec![note(Verdict::Warned, "The sources", "no longer give this row, so these are the values that it kept")];
    for (position, first) in reject.sources.iter().enumerate() {
        if reject.sources[..position].iter().any(|earlier| earlier.alias == first.alias) {
            continue;
        }
        let own: Vec<_> = reject.sources.iter().filter(|row| row.alias == first.alias).collect();
        let columns = first.values.iter().map(|it| Heading { name: it.column.clone(), data_type: DataType::text() });
        let cells = own.iter().map(|row| row.values.iter().map(|it| it.value.clone()).collect());
        let rows = Rows { columns: columns.collect(), rows: cells.collect(), total: own.len() as u64 };
        let places = own.iter().map(|row| Some(row.line.clone())).collect();
        let text = format!("gave {}", counted(rows.total, "row"));
        let rows = Some(TracedRows { rows, places, table: None });
        hops.push(Hop { rows, ..note(Verdict::Passed, &format!("Source {}", first.alias), &text) });
    }
    hops.push(note(Verdict::Stopped, "The load", &format!("rejected it: {}", reject.reason)));
    hops
}

/// On a row of a stage: each of the rows that it is joined of went into what is traced.
fn is_traced(stage: &Stage) -> String {
    let own = |column: &String| format!("({0} IS NULL OR {0}[-1] IN (SELECT mark FROM {TRACED}))", Name(column));
    all(stage.columns.iter().map(own))
}

/// `condition` chooses rows of the result.
fn made_of<C: Connection>(tracer: &Tracer<C>, result: &Stage, condition: &str) -> Result<Vec<Hop>, C::Error> {
    let Tracer { flow, compiled, connection, .. } = tracer;
    let arrivals = arrival::hops(tracer, &compiled.ctes, result, condition)?;
    if arrivals.is_empty() {
        return Ok(arrivals);
    }
    let marks = format!(
        "SELECT unnest({}) AS mark FROM {} WHERE {condition}",
        result.marks(),
        compiled.ctes.name(&result.rows)
    );
    connection.execute(&work::create(TRACED, &compiled.ctes.with(&[&result.rows], &marks)))?;

    // A semi or anti join leaves no mark of its right side, which must stay whole.
    let is_joined = |stage: &&Stage| {
        let Some(((alias, _), branch)) = tracer.source(stage).zip(tracer.branch(stage)) else { return false };
        branch.joined_sources().iter().any(|(position, _)| branch.sources[*position].alias == alias)
    };
    let ctes = tracer.narrowed(compiled.stages.iter().filter(is_joined).map(|stage| (stage, is_traced(stage))));
    let mut hops = Vec::new();
    for stage in &compiled.stages {
        if let Node::Lookup { .. } = stage.node {
            hops.extend(tracer.lookup(&ctes, stage, is_traced(stage))?);
        }
        let Some((alias, origin)) = tracer.source(stage) else { continue };
        let listing = Listing::of(compiled, &stage.rows, &format!("{alias}.")).only(is_traced(stage));
        let mut rows = listing.rows(&ctes, *connection)?;
        let (title, name) = match origin {
            _ if flow.query_of(origin).is_some() => ("Query", String::new()),
            Origin::Step(step) => ("Step", flow.steps[step].name.clone()),
            Origin::Read(read) => {
                let read = &flow.reads[read];
                rows.table = read.table().map(|_| read.reference.clone());
                ("Source", read.reference.to_string())
            }
        };
        if rows.rows.total > 0 {
            let text = format!("gives {}", counted(rows.rows.total, "row"));
            hops.push(Hop { rows: Some(rows), ..hop(stage, Verdict::Passed, format!("{title} {alias}"), name, text) });
        }
    }
    hops.extend(arrivals);
    Ok(hops)
}
