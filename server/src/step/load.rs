//! A step of a run: its tables take their shape, and then its rows are written, one slice at a time.

use std::time::Instant;

use starwright_core::api::{Counts, Effect, Outcome, Phase, Slicing, Statement};
use starwright_core::flow::Flow;
use starwright_core::flow::erasure::Lineage;
use starwright_core::load::consent::{self, Redesign};
use starwright_core::load::identity::Pairing;
use starwright_core::load::rewind::rewind;
use starwright_core::load::{Catalog, LoadContext, Misses, RunMode, Slice, stage, step, tables};
use starwright_core::project::{Datastore, Table};
use starwright_core::warehouse::duckdb::erase::lineage;
use starwright_core::warehouse::duckdb::{TableInfo, comments, migrate};

use super::{Executor, Step, target_of};
use crate::engine::{Engine, clock};
use crate::error::{Context, Error, Result};
use crate::files::folder::DataFile;
use crate::files::mark::{digest, mark};
use crate::warehouse::Session;

/// Slices repeat the same statements, so of a long backfill the log keeps the text of the first few and the last.
const LOGGED_SLICES: usize = 2;

/// What brings a flow's tables to their declared shape. Nothing changes until all questions have been asked.
pub(super) fn migration(session: &Session, (engine, flow): (&Engine, &Flow)) -> Result<Vec<Statement>> {
    let target = target_of(flow)?;
    let (shapes, mut stored) = (tables::shapes(target), Vec::new());
    let stored_table =
        |table: &Table, declared: &Datastore| TableInfo::for_migration(session, table, declared).map_err(Error::Failed);
    let (mut info, before) =
        (stored_table(&target.table, &target.stored())?, session.load_state(&target.table).map_err(Error::Failed)?);
    let own = Pairing::new(&target.stored(), &info.columns, &before, &flow.mapping_logic());
    for column in std::mem::take(&mut info.columns) {
        let stays = engine.is_unpublished(target, &column.name)? && !own.is_paired(&column.name);
        info.columns.extend((!stays).then_some(column));
    }
    for shape in &shapes {
        let has_state = shape.is_internal || session.load_state(&shape.table).map_err(Error::Failed)?.exists;
        let (info, pairing) = if shape.table == target.table {
            (info.clone(), own.clone())
        } else {
            let info = stored_table(&shape.table, &shape.datastore)?;
            let leader = if shape.is_beside(&target.table) { &own } else { &Pairing::default() };
            let pairing = leader.beside(&shape.datastore, &info.columns);
            (info, pairing)
        };
        stored.push(migrate::Stored { shape, info, pairing, has_state });
    }
    let Redesign { questions, consequences } =
        consent::redesign(flow, target, (&info.columns, &own), &session.context.zone, session)
            .map_err(Error::Failed)?;
    let changes = migrate::migrate(&stored);
    let (losses, changes): (Vec<_>, Vec<_>) = changes.into_iter().partition(|it| matches!(it.effect, Effect::Ask(..)));
    let clock = flow.instant.max(clock().with_timezone(&session.context.zone).fixed_offset());
    let rewind = rewind(target, &before, clock);
    Ok([losses, questions, Phase::Migrate.transaction(Effect::Begin, consequences), changes, rewind].concat())
}

pub fn migrate(session: &Session, mut executor: Executor, step: (&Engine, &Flow)) -> Result<()> {
    let outcome = executor.execute(session, &migration(session, step)?);
    outcome.and(executor.journal.finish(session))
}

/// Gives the flows' tables their descriptions as comments, whatever has made or changed those tables.
pub fn update_comments(session: &Session, flows: &[Flow]) -> Result<()> {
    let shapes = flows.iter().flat_map(|flow| &flow.target).flat_map(tables::shapes).filter(|it| !it.is_internal);
    let session = session.fork_uncancellable()?;
    let statements = comments::update(&session, &Vec::from_iter(shapes.map(|it| (it.table, it.datastore))));
    let statements = statements.map_err(Error::Failed)?;
    if statements.is_empty() {
        return Ok(());
    }
    session.atomically(|| statements.iter().try_for_each(|sql| session.execute(sql).map(drop)))
}

/// `files` has those of each of the flow's reads. The step's temporary tables last as long as the session.
pub fn load(
    session: &mut Session,
    mut executor: Executor,
    (engine, flow): (&Engine, &Flow),
    files: &[Vec<DataFile>],
    (run, mode): (i64, RunMode),
) -> Result<()> {
    let mut step = Step::begin(session, (engine, flow), mode, run)?;
    step.scope.inputs = inputs(session, &step, files)?;
    if let Some(plan) = step::pass_over(flow, &step.scope, &*step.warehouse, run) {
        session.part = Some(flow.body.name.clone());
        executor.execute(session, &plan)?;
        let rows = step.scope.before.rows_again;
        executor.record.counts = Counts { read: rows, unchanged: rows, slices: 1, ..Counts::default() };
        executor.record.is_passed_over = true;
        return Ok(());
    }
    note_lineage(session, &mut step)?;
    session.part = Some(flow.body.name.clone());
    let outcome = step.attempt(session, &mut executor, files, write_slices);
    outcome.and(executor.journal.finish(session))
}

fn note_lineage(session: &Session, Step { flow, scope, .. }: &mut Step) -> Result<()> {
    let Some([id, record]) = Lineage::record(flow) else { return Ok(()) };
    scope.note_lineage(flow, &id, session).map_err(Error::Failed)?;
    let is_saved = scope.before.fingerprint.as_ref().is_some_and(|it| it.lineages.contains(&id));
    if is_saved { Ok(()) } else { session.execute_together(&[lineage::save(&id, &record)]) }
}

/// Whether a run would now pass over the step.
pub(super) fn is_passed_over(
    session: &Session,
    (engine, flow): (&Engine, &Flow),
    files: &[Vec<DataFile>],
) -> Result<bool> {
    let mut step = Step::begin(session, (engine, flow), RunMode::Run, 0)?;
    step.scope.inputs = inputs(session, &step, files)?;
    Ok(step::pass_over(flow, &step.scope, &*step.warehouse, 0).is_some())
}

/// A digest of all that goes into the step. Another version of Starwright may load otherwise, so that is part of it.
fn inputs(session: &Session, Step { flow, scope, .. }: &Step, files: &[Vec<DataFile>]) -> Result<Option<String>> {
    let with_the_rest = |circumstances: String| {
        let marks: Vec<String> = files.iter().map(|files| mark(files)).collect::<Option<_>>()?;
        let (flow, zone) = (Flow { instant: Default::default(), ..Flow::clone(flow) }, session.context.zone);
        let rules = starwright_zones::VERSION;
        Some(digest(format!("{} {zone} {rules} {circumstances} {marks:?} {flow:?}", env!("CARGO_PKG_VERSION"))))
    };
    Ok(scope.circumstances(flow, session).map_err(Error::Failed)?.and_then(with_the_rest))
}

fn write_slices(session: &Session, executor: &mut Executor, mut context: LoadContext) -> Result<()> {
    let list = |it: Statement| executor.logged(&it, || session.list(&it.sql).map(|days| (days, None)));
    let days = stage::list_slices(&context).map(list).transpose()?.unwrap_or_default();
    let days: Vec<_> = days.iter().filter_map(|day| day.parse().ok()).collect();
    let (load, slices, start) = (&context.target.load, context.scope.slices(context.target, &days), Instant::now());
    let slicing = |done: usize| {
        let current = days.get(done).zip(load.slice).map(|(day, period)| (*day, period.label(*day)));
        let pace = (done > 0).then(|| start.elapsed().as_secs_f64() / done as f64);
        let seconds_left = pace.map(|pace| pace * (slices.len() - done) as f64).filter(|_| done < slices.len());
        Slicing { done: done as u64, total: slices.len() as u64, current, seconds_left }
    };
    let (mut earlier_rejects, mut misses) = (0, Misses::default());
    for (done, slice) in slices.iter().enumerate() {
        context.slice = Slice { earlier_rejects, ..*slice };
        executor.record.slicing = (!days.is_empty()).then(|| slicing(done));
        executor.next_slice(slice.is_last());
        let logged = executor.record.statements.len();
        let outcome = write(session, executor, &context);
        let Executor { record, tally, has_committed, .. } = executor;
        record.counts += tally.counts(load.strategy, *has_committed);
        if *has_committed {
            misses.absorb(std::mem::take(&mut tally.misses));
            record.missing = misses.listed();
        }
        earlier_rejects += tally.get(Outcome::NewReject);
        for (constraint, count) in &tally.rejected_by {
            *record.rejected_by.entry(constraint.clone()).or_default() += count;
        }
        match (outcome, record.slicing.as_ref().and_then(|it| it.current.as_ref())) {
            (Ok(()), _) => {}
            (failure, _) if *has_committed => return failure.at("the rows are loaded, but then"),
            (failure, Some((_, label))) if slices.len() > 1 => return failure.at(format_args!("in {label}")),
            (failure, _) => return failure,
        }
        if done >= LOGGED_SLICES && !slice.is_last() {
            record.statements[logged..].iter_mut().for_each(|it| it.sql = String::new());
        }
    }
    executor.record.slicing = (slices.len() > 1).then(|| slicing(slices.len()));
    Ok(())
}

fn write(session: &Session, executor: &mut Executor, context: &LoadContext) -> Result<()> {
    let (on_failure, plan): (Vec<_>, Vec<_>) =
        step::write(context).into_iter().partition(|it| it.phase == Phase::OnFailure);
    let outcome = executor.execute(session, &plan);
    if let Err(failure) = &outcome
        && !executor.has_committed
    {
        executor.execute(session, &on_failure).at(format_args!("{failure}\nand its rejects could not be saved"))?;
    }
    outcome
}
