//! Erases a member: records it, blanks what is stored, and writes the warehouse anew.
//!
//! The record is saved before the rows commit, and the warehouse notes an erasure only once all is done. Whatever
//! opens it for loading first finishes those that it lacks, whether a kill or an older copy of the file is the cause.

mod member;
mod rekey;
mod report;

pub use rekey::follow_keys;

use std::collections::BTreeSet;

use starwright_core::api::{AskErase, Erasure};
use starwright_core::flow::Flow;
use starwright_core::flow::erasure::{Design, Reach, sources_of};
use starwright_core::load::carried::blank::Blanker;
use starwright_core::load::{Catalog, state};
use starwright_core::project::Object;
use starwright_core::warehouse::duckdb::erase::members::Applies;
use starwright_core::warehouse::duckdb::erase::tables::TableErasure;
use starwright_core::warehouse::duckdb::erase::{self, carried, lineage, lines};
use starwright_core::warehouse::duckdb::undo;
use starwright_core::warehouse::ducklake::snapshots::ERASURE;
use starwright_core::{check, format};

use crate::engine::{Engine, applied_erasures, introduce};
use crate::error::{Context, Error, Result};
use crate::files::folder::DataFile;
use crate::warehouse::{Access, Erased, Session, lake};

/// The erasure of some members of one subject.
struct Job<'a> {
    engine: &'a Engine,
    design: &'a Design<'a>,
    /// Of the stored rows, and of those along with their undo data.
    reach: Reach,
    with_undo: Reach,
    /// With only those members.
    erased: Erased,
}

impl<'a> Job<'a> {
    fn new(engine: &'a Engine, design: &'a Design<'a>, erased: Erased) -> Self {
        let [reach, with_undo] = [false, true].map(|with_undo| design.stored_reach(&erased.subject, with_undo));
        Self { engine, design, reach, with_undo, erased }
    }

    fn introduce(&self, session: &Session) -> Result<()> {
        let sources: Vec<String> = self.with_undo.holdings.keys().cloned().collect();
        introduce((self.engine, session), (&self.with_undo, &self.erased), &sources, true)
    }

    fn blanker(&self) -> Blanker<'_> {
        Blanker { project: &self.engine.project, design: self.design, reach: &self.with_undo }
    }

    /// Each with whether it is a view, whose rows are those of other tables.
    fn tables(&self, session: &Session) -> Result<Vec<(TableErasure<'_>, bool)>> {
        let missed = session.has_state.then(|| carried::missed(&self.blanker(), session));
        let (missed, mut all) = (missed.transpose().map_err(Error::Failed)?.unwrap_or_default(), Vec::new());
        for (reference, table) in self.design.tables() {
            let name = reference.to_string();
            if self.with_undo.at(&name).is_empty() {
                continue;
            }
            let columns = session.columns(&table)?;
            let is_view = !columns.is_empty() && !session.has_table(&table)?;
            let erasure = TableErasure {
                design: self.design,
                reach: &self.reach,
                datastore: self.engine.project.datastores.get(&reference).map(|it| (**it).clone()).unwrap_or_default(),
                state: session.load_state(&table).map_err(Error::Failed)?,
                missed: missed.iter().filter(|it| it.datastore == name).cloned().collect(),
                reference,
                table,
                columns,
            };
            all.push((erasure.with_undeclared(), is_view));
        }
        Ok(all)
    }

    /// It must be in a transaction.
    fn blank(&self, session: &Session) -> Result<()> {
        let execute = |statements: Result<Vec<String>, String>| {
            let statements = statements.map_err(Error::Failed)?;
            statements.iter().try_for_each(|sql| session.execute(sql).map(drop)).and_then(|()| session.failpoint())
        };
        for (table, _) in self.tables(session)?.iter().filter(|(_, is_view)| !is_view) {
            execute(table.undo_statements(&self.with_undo, session)).at(&table.reference)?;
            execute(table.statements(session)).at(&table.reference)?;
        }
        execute(lines::statements(&self.blanker(), session)).at("the rejected lines")?;
        execute(carried::statements(&self.blanker(), session)).at("the carried rows")?;
        execute(Ok([state::forget_all_inputs(), undo::forget_all_inputs()].into()))
    }
}

fn with_past<'a>(design: Design<'a>, session: &Session) -> Result<Design<'a>> {
    lineage::read(session).map(|past| design.with_past(past)).map_err(Error::Failed)
}

/// Lineage can't be followed through what can't be read.
fn refuse_errors(engine: &Engine, reach: &Reach) -> Result<()> {
    let project = &engine.project;
    let unread = project
        .faults
        .iter()
        .filter(|(object, _)| !matches!(object, Object::Plan(_) | Object::Test(_) | Object::Layout(_)));
    let mut errors: Vec<_> = unread.flat_map(|(_, faults)| faults.clone()).collect();
    errors.extend(reach.root.iter().flat_map(|root| check::object(project, &Object::Datastore(root.clone()))));
    for flow in project.interfaces.keys().map(|name| Flow::analyse(project, name, &Default::default())) {
        let is_loaded = flow.target.is_some()
            && sources_of(&flow).iter().any(|it| reach.at(it).iter().any(|it| it.personal().next().is_some()));
        errors.extend(flow.diagnostics.into_iter().filter(|it| is_loaded && !it.was_accepted));
    }
    errors.retain(|it| it.is_error());
    if errors.is_empty() { Ok(()) } else { Err(Error::Invalid(format::locate(project, errors))) }
}

/// Without `yes`, it only says what it would do.
pub fn erase(engine: &Engine, ask: &AskErase) -> Result<Erasure> {
    let design = Design::new(&engine.project);
    let (subject, key) = member::asked(engine, &design, ask)?;
    refuse_errors(engine, &design.reach(subject.clone()))?;
    let not_loaded = || Error::Failed(format!("{} is not loaded yet", ask.datastore));
    if !engine.warehouse.may_exist() {
        return Err(not_loaded());
    }
    let session = if ask.yes { open_for_loading(engine, &[])? } else { engine.open(Access::Read, [])? };
    if !session.lease.instance.has_warehouse() {
        return Err(not_loaded());
    }
    session.announce(ERASURE);
    let design = with_past(design, &session)?;
    let subject = design.subject(&ask.datastore).unwrap_or(subject);
    let member::Found { job, records, is_known } = member::find(engine, &design, &session, subject, &key)?;
    job.introduce(&session)?;
    let (report, may_be_missing) = report::of(&job, &session)?;
    let is_found = is_known || may_be_missing || !report.tables.is_empty() || report.carried_rows > 0;
    if !is_found && !member::is_stored(&job, &session)? {
        return Err(Error::NotFound(format!("nothing in the warehouse is about that member of {}", ask.datastore)));
    }
    if ask.yes {
        let record = || records.iter().try_for_each(|erased| engine.warehouse.save_erasures(erased));
        apply(engine, session, &[job], &record)?;
    }
    Ok(Erasure { is_done: ask.yes, ..report })
}

fn apply(engine: &Engine, session: Session, jobs: &[Job], record: &dyn Fn() -> Result<()>) -> Result<()> {
    let ids: Vec<String> = jobs.iter().flat_map(|job| &job.erased.members).map(|member| member.id.clone()).collect();
    session.atomically(|| {
        erase::begin(&ids).iter().try_for_each(|sql| session.execute(sql).map(drop))?;
        jobs.iter().try_for_each(|job| job.introduce(&session).and_then(|()| job.blank(&session)))?;
        record().and_then(|()| session.failpoint())
    })?;
    let finish = || {
        session.failpoint()?;
        let flows =
            engine.project.interfaces.keys().map(|name| Flow::analyse(&engine.project, name, &Default::default()));
        let is_apart = |flow: &Flow| {
            sources_of(flow).iter().all(|source| jobs.iter().all(|job| job.with_undo.at(source).is_empty()))
        };
        let apart: BTreeSet<String> = flows.filter(is_apart).map(|flow| flow.body.name).collect();
        let clear_history = || {
            engine.history()?.remove_values(&|interface| !apart.contains(interface))?;
            engine.copies.delete_all()
        };
        if engine.warehouse.lake().is_some() {
            let mut tables = BTreeSet::new();
            for job in jobs {
                let stored =
                    job.tables(&session)?.into_iter().filter(|(it, is_view)| !is_view && !it.columns.is_empty());
                tables.extend(stored.map(|(it, _)| it.table.identity()));
            }
            return clear_history().and_then(|()| lake::purge(&session, &Vec::from_iter(tables), &ids));
        }
        let lock = session.close_keeping_lock()?;
        clear_history().and_then(|()| engine.write_anew(&lock, &ids))
    };
    finish().at("the erasure is recorded, and the next run or erasure will finish it")
}

/// As [`Engine::open_for_loading`], for a warehouse that has been through every recorded erasure.
pub fn open_for_loading(engine: &Engine, files: &[&DataFile]) -> Result<Session> {
    loop {
        let session = engine.open_for_loading(files.iter().copied())?;
        let (applied, recorded) = (applied_erasures(&session)?, engine.warehouse.erased_ids()?);
        if !applied.is_subset(&recorded) {
            return Err(engine.lost_erasures());
        }
        if recorded == applied {
            return Ok(session);
        }
        let (mut all, design) = (engine.warehouse.erasures()?, with_past(Design::new(&engine.project), &session)?);
        let firsts = all.iter().flat_map(|it| &it.members).filter(|it| it.applies != Applies::ToLoads);
        let firsts: BTreeSet<String> = firsts.map(|it| it.id.clone()).collect();
        for erased in &mut all {
            // The file is from before the erasure, and so from before any later key.
            erased
                .members
                .retain(|it| !applied.contains(&it.id) && (it.applies != Applies::ToLoads || !firsts.contains(&it.id)));
        }
        let due = all.into_iter().filter(|erased| !erased.members.is_empty());
        let jobs: Vec<Job> = due.map(|erased| Job::new(engine, &design, erased)).collect();
        jobs.iter().try_for_each(|job| refuse_errors(engine, &job.reach))?;
        session.announce(ERASURE);
        apply(engine, session, &jobs, &|| Ok(()))?;
    }
}
