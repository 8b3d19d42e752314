//! A target's rejects: listing them, and the user's decisions.

mod correct;

use correct::Correction;
use starwright_core::api::{
    AskDecision, AskRejects, Decision, Heading, Reject, RejectGroup, RejectStatus, Rejects, Rows, Selection,
};
use starwright_core::flow::{Flow, Target, is_internal};
use starwright_core::format;
use starwright_core::load::carried::source_rows::SourceValues;
use starwright_core::load::carried::{NOT_KEPT, rejects};
use starwright_core::project::same_name;
use starwright_core::types::DataType;

use crate::check;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::warehouse::{Access, Session};

/// A reject shows this many rows of its sources.
const SHOWN_SOURCES: usize = 50;
const PAGE_ROWS: usize = 10_000;

/// An interface, its target, and the columns that it maps.
struct Loader {
    flow: Flow,
    target: Target,
    columns: Vec<String>,
}

fn loader(engine: &Engine, interface: &str) -> Result<Loader> {
    check::interfaces_selected_by(engine, &[interface.to_owned()])?;
    let flow = Flow::analyse(&engine.project, interface, &engine.current_values()?);
    let target = flow.target.clone();
    let target = target.ok_or_else(|| Error::Invalid(format::locate(&engine.project, flow.diagnostics.clone())))?;
    let columns = flow.body.columns.iter().filter(|column| !is_internal(column)).cloned().collect();
    Ok(Loader { flow, target, columns })
}

impl Loader {
    fn no_rejects(&self) -> Rejects {
        let heading = |name: &String| {
            Some(Heading { name: name.clone(), data_type: self.target.datastore.columns.get(name)?.data_type.clone() })
        };
        Rejects { columns: self.columns.iter().filter_map(heading).collect(), ..Rejects::default() }
    }
}

/// All of them, a page at a time, so that memory doesn't grow with their number. There is at least one page.
pub fn each_page(
    engine: &Engine,
    interface: &str,
    selection: &Selection,
    take: &mut dyn FnMut(Rejects) -> Result<()>,
) -> Result<()> {
    let (loader, session) = (loader(engine, interface)?, engine.open(Access::Read, [])?);
    let pages = rejects::pages(&loader.target.table, selection, PAGE_ROWS);
    let pages = if session.has_state { session.rows(&pages)? } else { Vec::new() };
    for ends in &pages {
        let ends: Vec<i64> = ends.iter().flatten().filter_map(|id| id.parse().ok()).collect();
        let page = Selection { between: ends.try_into().ok(), ..selection.clone() };
        let rows = list(&session, &loader, &page, 0, None)?.into_iter().map(|(reject, _)| reject).collect();
        take(Rejects { rows, ..loader.no_rejects() })?;
    }
    if pages.is_empty() { take(loader.no_rejects()) } else { Ok(()) }
}

pub fn rejects(engine: &Engine, AskRejects { interface, selection, offset, limit }: &AskRejects) -> Result<Rejects> {
    let (loader, session) = (loader(engine, interface)?, engine.open(Access::Read, [])?);
    let (target, mut found) = (&loader.target, loader.no_rejects());
    if session.has_state {
        let group = |row: Vec<Option<String>>| {
            let [Some(word), Some(constraint), Some(columns), Some(count), Some(shown)] =
                <[_; 5]>::try_from(row).ok()?
            else {
                return None;
            };
            let (columns, columns_with_values) =
                (serde_json::from_str(&columns).ok()?, serde_json::from_str(&shown).ok()?);
            Some(RejectGroup {
                status: status(&word)?,
                constraint,
                columns,
                columns_with_values,
                count: count.parse().ok()?,
            })
        };
        found.groups = session.rows(&rejects::groups(&target.table))?.into_iter().filter_map(group).collect();
        found.rows = list(&session, &loader, selection, *offset, *limit)?.into_iter().map(|(it, _)| it).collect();
    }
    Ok(found)
}

/// Gives the number of rejects that changed.
pub fn decide(engine: &Engine, ask: &AskDecision) -> Result<u64> {
    let (loader, session) = (loader(engine, &ask.interface)?, engine.open(Access::Write, [])?);
    let changed = write_decision(&session, &loader, ask)?;
    session.close().map(|()| changed)
}

fn write_decision(session: &Session, loader: &Loader, ask: &AskDecision) -> Result<u64> {
    let AskDecision { interface, selection, decision, line } = ask;
    let mut chosen = match session.has_state {
        true => list(session, loader, selection, 0, selection.ids.as_ref().map_or(Some(2), |_| None))?,
        false => Vec::new(),
    };
    let unknown = selection.ids.iter().flatten().find(|id| chosen.iter().all(|(reject, _)| reject.id != **id));
    let table = &loader.target.table;
    let sql = match (decision, &mut chosen[..], unknown) {
        (.., Some(id)) => return Err(Error::NotFound(format!("`{interface}` has no reject {id}"))),
        (_, [], _) => return Ok(0),
        (Decision::Dismiss, ..) => rejects::dismiss(table, selection),
        (Decision::Reopen, ..) => rejects::reopen(table, selection),
        (Decision::Correct(values), [(reject, source)], _) => {
            let correction = Correction { session, loader, selection, values };
            let sql = match source.as_mut().filter(|_| !reject.sources.is_empty()) {
                Some(source) => correction.of_source(source, line.as_deref())?,
                None => correction.of_cells(reject)?,
            };
            return session.atomically(|| session.execute(&sql));
        }
        (Decision::Correct(_), ..) => return Err(Error::Usage("a correction is for one reject".to_owned())),
    };
    session.atomically(|| {
        for row in session.rows(&rejects::corrected_sources(table, selection))? {
            let [Some(id), Some(source)] = &row[..] else { continue };
            let (id, mut source) = id.parse().ok().zip(SourceValues::parse(source)).ok_or_else(damaged)?;
            source.take_back_corrections();
            session.execute(&rejects::set_source(table, id, &source))?;
        }
        session.execute(&sql)
    })
}

fn damaged() -> Error {
    Error::Failed("a stored reject is damaged".to_owned())
}

fn status(word: &str) -> Option<RejectStatus> {
    RejectStatus::ALL.iter().copied().find(|status| status.word() == word)
}

fn list(
    session: &Session,
    Loader { flow, target, columns }: &Loader,
    selection: &Selection,
    offset: u64,
    limit: Option<u64>,
) -> Result<Vec<(Reject, Option<SourceValues>)>> {
    let reject = |row: Vec<Option<String>>| {
        let (head, cells) = row.split_first_chunk::<8>()?;
        let [Some(id), Some(word), Some(constraint), Some(reason), origin, Some(run), Some(bad_columns), source] =
            head.clone()
        else {
            return None;
        };
        let is_hidden = session.context.is_for_viewer && rejects::may_quote_line(&constraint);
        let reason = if is_hidden { starwright_core::api::MALFORMED_ROW.to_owned() } else { reason };
        let (as_read, values) = cells.split_at_checked(columns.len())?;
        let (id, status, run) = (id.parse().ok()?, status(&word)?, run.parse().ok()?);
        let bad_columns: Vec<String> = serde_json::from_str(&bad_columns).ok()?;
        let mut source = source.filter(|_| constraint != NOT_KEPT).and_then(|source| SourceValues::parse(&source));
        let entries = source.iter_mut().flat_map(|it| it.entries(flow));
        let mut sources: Vec<_> = entries.map(|it| it.row_at_fault(flow, &constraint, &bad_columns)).collect();
        sources.sort_by_key(|row| !row.values.iter().any(|it| it.is_bad || it.value != it.as_read));
        sources.truncate(SHOWN_SOURCES);
        let (as_read, values) = (as_read.to_vec(), values.to_vec());
        Some((Reject { id, status, constraint, reason, origin, run, bad_columns, as_read, values, sources }, source))
    };
    let rows = session.rows(&rejects::list(target, columns, selection, offset, limit))?;
    rows.into_iter().map(|row| reject(row).ok_or_else(damaged)).collect()
}

/// Rejects as one table: what is known of each, and then its row.
pub fn as_rows(Rejects { columns, rows, .. }: Rejects, with_status: bool) -> Rows {
    let labels = [
        ("reject", "BIGINT"),
        ("status", "VARCHAR"),
        ("constraint", "VARCHAR"),
        ("reason", "VARCHAR"),
        ("origin", "VARCHAR"),
        ("run", "BIGINT"),
    ];
    let is_shown = |position: &usize| with_status || *position != 1;
    // A bad value is text, whatever its column's type, and a column of the target may have a label's name.
    let free = |label: &str| {
        starwright_core::project::unique_name(label, |name| columns.iter().any(|column| same_name(&column.name, name)))
    };
    let head = (0..labels.len())
        .filter(is_shown)
        .map(|i| Heading { name: free(labels[i].0), data_type: DataType::reported(labels[i].1) });
    let headings = head
        .chain(columns.iter().map(|column| Heading { name: column.name.clone(), data_type: DataType::text() }))
        .collect();
    let row = |Reject { id, status, constraint, reason, origin, run, values, .. }: Reject| {
        let head = [
            Some(id.to_string()),
            Some(status.word().to_owned()),
            Some(constraint),
            Some(reason),
            origin,
            Some(run.to_string()),
        ];
        head.into_iter()
            .enumerate()
            .filter(|(position, _)| is_shown(position))
            .map(|(_, cell)| cell)
            .chain(values)
            .collect()
    };
    Rows { columns: headings, total: rows.len() as u64, rows: rows.into_iter().map(row).collect() }
}
