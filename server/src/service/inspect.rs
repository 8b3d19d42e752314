//! What the designer asks of the real data: a datastore's rows, samples, a node on all rows, and an expression's check.

use starwright_core::api::{
    AskCounts, AskExpression, AskPreview, AskRows, Checked, MarkedRows, NodeCounts, Rows, Sample, Types,
};
use starwright_core::compile::OnError;
use starwright_core::compile::read::ResolvedSource;
use starwright_core::diagnostic::{Diagnostic, Place};
use starwright_core::flow::{Flow, Node};
use starwright_core::format;
use starwright_core::inspect::preview::Listing;
use starwright_core::inspect::{marked, preview, row_counts, sample, validate};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::source::access_for;
use crate::warehouse::{Access, Session};
use crate::{check, source};

const MAX_ROWS: usize = 10_000;
/// A sample of a database's table is drawn from this many of its first rows.
const SAMPLED_ROWS: usize = 200_000;
/// Of an interface's files together, and of each table of a source database.
const MAX_COUNTED_BYTES: u64 = 256 << 20;
const MAX_COUNTED_ROWS: u64 = 1_000_000;

pub fn rows(engine: &Engine, AskRows { datastore, limit }: &AskRows) -> Result<MarkedRows> {
    let flow = Flow::of_source(&engine.project, datastore, &engine.current_values()?);
    let files = source::files_of_flow(engine, &flow)?.concat();
    let mut session = engine.open(access_for(&flow), &files)?;
    let first_rows =
        flow.reads.first().map(|read| source::load_first_rows(&session, 0, read, &files, MAX_ROWS.min(*limit)));
    let (sources, total) = first_rows.transpose()?.unwrap_or((ResolvedSource::Declared, None));
    let compiled = session.compile(OnError::Capture, &flow, &[sources]);
    let queries = marked::read_rows(&compiled, &flow, 0, MAX_ROWS.min(*limit)).zip(preview::read_count(&compiled, 0));
    let (listing, count) =
        queries.ok_or_else(|| Error::NotFound(format!("there is no datastore `{datastore}` with columns")))?;
    let rows = session.rows(&listing.sql)?;
    Ok(listing.read(rows, total.map_or_else(|| session.count(&count), Ok)?))
}

pub fn types(engine: &Engine, interface: &str) -> Result<Types> {
    let flow = check::flow_of(engine, interface)?.with_all_columns();
    Ok(engine.open(Access::None, [])?.compile(OnError::Null, &flow, &[]).into_types())
}

pub fn preview(engine: &Engine, AskPreview { interface, node, limit }: &AskPreview) -> Result<MarkedRows> {
    let flow = check::flow_of(engine, interface)?.with_all_columns();
    let (is_loaded, limit) = (validate::is_loaded(&flow, node), MAX_ROWS.min(*limit));
    let mut parents: Vec<_> =
        flow.constraints.iter().filter(|_| is_loaded).filter_map(validate::parent_table).collect();
    let files = source::files_of_flow(engine, &flow)?;
    let access = if parents.is_empty() { access_for(&flow) } else { Access::Read };
    let mut session = engine.open(access, files.iter().flatten())?;
    let sources = source::load_all(&session, &flow, &files)?;
    parents.retain(|table| session.has_table(table).unwrap_or(false));
    let mut compiled = session.compile(OnError::Capture, &flow, &sources);
    // A filter on groups or windows has no rows of its own where errors are captured.
    if preview::count(&compiled, node).is_none() {
        compiled = session.compile(OnError::Null, &flow, &sources);
    }
    let listing = match is_loaded {
        true => validate::validated_rows(&compiled, &flow, &parents, false, limit).map(|(listing, _)| listing),
        false => marked::rows(&compiled, &flow, node, limit),
    };
    let (listing, count) = listing
        .zip(preview::count(&compiled, node))
        .ok_or_else(|| Error::Failed("this part has no rows to show until its errors are fixed".to_owned()))?;
    let rows = session.rows(&listing.sql)?;
    Ok(listing.read(rows, session.count(&count)?))
}

/// `None` where the sources are too large to be read for what nobody has asked for.
pub fn counts(engine: &Engine, AskCounts { interface, dataset }: &AskCounts) -> Result<Option<NodeCounts>> {
    let flow = check::flow_of(engine, interface)?;
    let files = source::files_of_flow(engine, &flow)?;
    if files.iter().flatten().filter_map(|file| file.size()).sum::<u64>() > MAX_COUNTED_BYTES {
        return Ok(None);
    }
    let mut session = engine.open(access_for(&flow), files.iter().flatten())?;
    for (index, read) in flow.reads.iter().enumerate().filter(|(_, read)| source::database(read).is_some()) {
        if source::load_first_rows(&session, index, read, &[], 1)?.1 > Some(MAX_COUNTED_ROWS) {
            return Ok(None);
        }
    }
    let sources = source::load_all(&session, &flow, &files)?;
    let [compiled, plain] = [OnError::Capture, OnError::Null].map(|mode| session.compile(mode, &flow, &sources));
    let mut all = NodeCounts::new();
    for (node, sql) in row_counts::queries(&compiled, &plain, &flow, *dataset) {
        match session.rows(&sql) {
            // Its own preview shows the row on which it fails.
            Err(Error::BadData(_)) => {}
            rows => all.push((node, row_counts::numbers(&rows?))),
        }
    }
    Ok(Some(all))
}

/// A datastore that can't be read gives its error, and leaves the others their samples.
pub fn samples(engine: &Engine, interface: &str) -> Result<Vec<Sample>> {
    let flow = check::flow_of(engine, interface)?.with_all_columns();
    let files: Vec<_> = flow.reads.iter().map(|read| source::files_of(engine, read)).collect();
    let mut session = engine.open(access_for(&flow), files.iter().flatten().flatten())?;
    let reads = flow.reads.iter().zip(files).enumerate();
    let loaded: Vec<Result<(ResolvedSource, Option<u64>)>> = reads
        .map(|(index, (read, files))| source::load_first_rows(&session, index, read, &files?, SAMPLED_ROWS))
        .collect();
    let sources: Vec<ResolvedSource> =
        loaded.iter().map(|read| read.as_ref().map_or(ResolvedSource::Declared, |(it, _)| it.clone())).collect();
    let compiled = session.compile(OnError::Capture, &flow, &sources);
    let size = |(index, loaded): (usize, Result<(ResolvedSource, Option<u64>)>)| {
        loaded?.1.map_or_else(|| session.count(&preview::read_count(&compiled, index).unwrap_or_default()), Ok)
    };
    let mut sizes: Vec<Result<u64>> = loaded.into_iter().enumerate().map(size).collect();
    let known: Vec<Option<u64>> = sizes.iter().map(|size| size.as_ref().ok().copied()).collect();
    for (index, sql) in sample::draw_samples(&compiled, &flow, &known) {
        if let Err(error) = session.execute(&sql) {
            sizes[index] = Err(error);
        }
    }
    let sample = |(index, size): (usize, Result<u64>)| {
        let mut rows = size.and_then(|total| {
            sample::sample_rows(&compiled, index)
                .map_or(Ok(Rows::default()), |listing| listed(&session, listing, total))
        });
        let problems = validate::bad_values(&compiled, index).and_then(|report| session.report(&report).ok()?);
        let warning = problems.and_then(|(_, examples)| examples.into_iter().next());
        Sample {
            bad_cells: rows.as_mut().map(sample::read_sample).unwrap_or_default(),
            datastore: flow.reads[index].reference.clone(),
            rows: rows.map_err(|error| error.to_string()),
            warning,
        }
    };
    Ok(sizes.into_iter().enumerate().map(sample).collect())
}

pub fn check_expression(engine: &Engine, AskExpression { interface, node, column }: &AskExpression) -> Result<Checked> {
    let flow = check::flow_of(engine, interface)?;
    let place: Place = match (node, column) {
        (Node::Join { .. }, _) => node.place(interface).at("condition"),
        (_, Some(column)) => node.place(interface).at(column),
        (_, None) => node.place(interface),
    };
    let (mut session, sources) = source::open_with_data(engine, &flow)?;
    let compiled = session.compile(OnError::Null, &flow, &sources);
    let errors = flow.diagnostics.iter().chain(&compiled.diagnostics).filter(|diagnostic| diagnostic.is_error());
    let (own, others): (Vec<Diagnostic>, Vec<Diagnostic>) =
        errors.cloned().partition(|error| error.place.is_within(&place));
    let column = column
        .as_ref()
        .and_then(|name| flow.body.columns.iter().find(|c| starwright_core::project::same_name(c, name)));
    let Some((data_type, count)) =
        compiled.type_at(&place).cloned().zip(preview::count(&compiled, node)).filter(|_| own.is_empty())
    else {
        let errors = if own.is_empty() { others } else { own };
        return Err(if errors.is_empty() {
            Error::Usage("there is no expression to check".to_owned())
        } else {
            Error::Invalid(format::locate(&engine.project, errors))
        });
    };
    let capturing = session.compile(OnError::Capture, &flow, &sources);
    if let Some((failed, examples)) = validate::failures(&capturing, node, column.map(String::as_str))
        .map(|sql| session.report(&sql))
        .transpose()?
        .flatten()
    {
        return Err(Error::Failed(format!("it fails on {failed} of the rows:\n{}", examples.join("\n"))));
    }
    let count = preview::count(&capturing, node).unwrap_or(count);
    Ok(Checked { data_type, rows: session.count(&count)? })
}

fn listed(session: &Session, Listing { sql, columns }: Listing, total: u64) -> Result<Rows> {
    Ok(Rows { columns, rows: session.rows(&sql)?, total })
}
