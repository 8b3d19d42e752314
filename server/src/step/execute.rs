//! Executes a plan's statements, and keeps their log and counts.

use std::collections::HashMap;
use std::time::Instant;

use starwright_core::api::{Attempt, Effect, Executed, Phase, Question, QuestionKind, Skip, Statement, StepRun};
use starwright_core::load::Tally;

use super::Consent;
use crate::error::{Error, Result};
use crate::files::mark::Watch;
use crate::warehouse::{Journal, Session};

/// Is shown the step's record whenever that has news, with the statement that starts if there is one.
type Observer<'a> = &'a mut dyn FnMut(&mut StepRun, Option<&Statement>);

pub struct Executor<'a> {
    pub(super) record: &'a mut StepRun,
    observer: Option<Observer<'a>>,
    consent: Consent,
    /// What the slice under way has counted, and whether it has committed.
    pub(super) tally: Tally,
    pub(super) has_committed: bool,
    /// Whether carried rows were found that must be run through the flow.
    pub(super) are_due: bool,
    /// How many rows the slice's latest statement with each id found.
    found: HashMap<String, u64>,
    /// The attempt that is to follow bad data, and the one that a failure has called for.
    fallback: Option<Attempt>,
    restart: Option<Attempt>,
    /// The files that statements read themselves. They must be as they were when the step first commits.
    pub(super) watch: Watch,
    pub(super) journal: Journal,
    is_in_transaction: bool,
    is_last_slice: bool,
}

impl<'a> Executor<'a> {
    pub fn new(record: &'a mut StepRun) -> Self {
        let (tally, found) = Default::default();
        Self {
            record,
            observer: None,
            consent: Consent::default(),
            tally,
            has_committed: false,
            are_due: false,
            found,
            fallback: None,
            restart: None,
            watch: Watch::default(),
            journal: Journal::default(),
            is_in_transaction: false,
            is_last_slice: false,
        }
    }

    pub fn observed(self, observer: Observer<'a>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    pub fn with_consent(self, consent: Consent) -> Self {
        Self { consent, ..self }
    }

    pub fn with_journal(self, journal: Journal) -> Self {
        Self { journal, ..self }
    }

    /// What the work has written commits with its undo data.
    fn transaction<T>(&mut self, session: &Session, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let journal = self.journal.clone();
        self.is_in_transaction = true;
        let outcome = session.atomically(|| work(self).and_then(|done| self.journal.save(session).map(|()| done)));
        self.is_in_transaction = false;
        if outcome.is_err() {
            self.journal = journal;
        }
        outcome
    }

    pub(super) fn start_attempt(&mut self, fallback: Option<Attempt>) {
        (self.fallback, self.restart, self.found, self.tally) = (fallback, None, HashMap::new(), Tally::default());
        (self.record.counts, self.record.slicing, self.record.rejected_by) = Default::default();
    }

    pub(super) fn next_slice(&mut self, is_last: bool) {
        self.is_last_slice = is_last;
        (self.tally, self.has_committed) = Default::default();
    }

    /// There is no starting again once a slice has committed.
    pub(super) fn restart(&self) -> Option<Attempt> {
        self.restart.filter(|_| self.record.counts.slices == 0)
    }

    pub(super) fn execute(&mut self, session: &Session, plan: &[Statement]) -> Result<()> {
        let mut rest = plan;
        while let Some(first) = rest.first() {
            let length = match (&first.effect, first.phase) {
                (Effect::Begin | Effect::BeginAfterOthers, _) => {
                    rest.iter().take_while(|it| it.effect != Effect::Commit).count() + 1
                }
                (Effect::Ask(..), _) => rest.iter().take_while(|it| matches!(it.effect, Effect::Ask(..))).count(),
                (_, Phase::Settle) => rest.iter().take_while(|it| it.phase == Phase::Settle).count(),
                _ => 1,
            };
            let (unit, later) = rest.split_at(length.min(rest.len()));
            match unit {
                [_, statements @ .., commit] if commit.effect == Effect::Commit && !self.is_needless(first) => {
                    if first.effect == Effect::BeginAfterOthers {
                        session.lease.wait_for_older_work();
                    }
                    let work = |this: &mut Self| {
                        this.execute(session, statements).and_then(|()| session.failpoint())?;
                        if commit.phase == Phase::Write && this.consent.confirms_deletions {
                            this.confirm_deletions()?;
                        }
                        // On a lake, one more transaction would be one more snapshot.
                        if commit.phase == Phase::Write && this.is_last_slice && session.lake_writer().is_some() {
                            this.journal.finish_early(session)?;
                        }
                        this.watch.check(&|| session.check_stopped()).map(|()| Instant::now())
                    };
                    let seconds = self.transaction(session, work)?.elapsed().as_secs_f64();
                    self.has_committed |= commit.phase == Phase::Write;
                    if self.has_committed {
                        self.watch = Watch::default();
                    }
                    self.record
                        .statements
                        .extend((commit.phase == Phase::Write).then(|| Executed::of(commit, seconds)));
                }
                _ if first.phase == Phase::Settle => while self.settle(session, unit)? {},
                _ => unit.iter().try_for_each(|statement| self.one(session, statement))?,
            }
            // All questions in a row are asked at once.
            if matches!(first.effect, Effect::Ask(..) | Effect::CountsAndAsks(..)) {
                self.consent.require(&self.record.interface, &self.record.questions)?;
            }
            rest = later;
        }
        Ok(())
    }

    /// A table that the user has already agreed to lose rows of, as in an earlier slice, isn't asked about again.
    fn confirm_deletions(&mut self) -> Result<()> {
        let slice = self.record.slicing.as_ref().filter(|it| it.done + 1 < it.total).and_then(|it| it.current.as_ref());
        for mut question in self.consent.settings.questions(&self.tally, slice.map(|(_, label)| label.as_str())) {
            let table = |it: &Question| it.subject.split_once(':').map(|(table, _)| table.to_owned());
            if !self.record.questions.iter().any(|it| it.is_accepted && table(it) == table(&question)) {
                question.is_accepted = self.consent.covers(question.kind, &question.subject, &question.digest);
                self.record.questions.push(question);
            }
        }
        self.consent.require(&self.record.interface, &self.record.questions)
    }

    /// One round. Gives whether it rejected any row, which is what its conditional statements do.
    fn settle(&mut self, session: &Session, statements: &[Statement]) -> Result<bool> {
        statements.iter().try_fold(false, |has_rejected, statement| {
            self.one(session, statement)?;
            Ok(has_rejected || (statement.skip.is_some() && self.has_found(&statement.id)))
        })
    }

    pub(super) fn has_found(&self, id: &str) -> bool {
        self.found.get(id).is_some_and(|rows| *rows > 0)
    }

    fn is_needless(&self, statement: &Statement) -> bool {
        match &statement.skip {
            Some(Skip::IfNone(id)) => !self.has_found(id),
            Some(Skip::IfAny(id)) => self.has_found(id),
            _ => false,
        }
    }

    fn one(&mut self, session: &Session, statement: &Statement) -> Result<()> {
        let is_needless = self.is_needless(statement);
        self.found.remove(&statement.id);
        let left_out = match &statement.skip {
            _ if is_needless => return Ok(()),
            Some(Skip::Because(query)) => session.list(query)?.pop(),
            Some(Skip::Always(reason)) => Some(reason.clone()),
            _ => None,
        };
        if left_out.is_some() || statement.sql.is_empty() {
            let logged = Executed { sql: String::new(), left_out, ..Executed::of(statement, 0.0) };
            self.record.statements.extend(logged.left_out.is_some().then_some(logged));
            return Ok(());
        }
        session.failpoint()?;
        let outcome = match self.is_in_transaction || statement.writes.is_empty() {
            true => self.effect(session, statement),
            false => self.transaction(session, |this| this.effect(session, statement)),
        };
        // Only the statements that run the flow can meet a value that another attempt would cope with.
        if matches!(outcome, Err(Error::BadData(_))) && statement.runs_flow() {
            self.restart = self.fallback;
        }
        outcome
    }

    fn effect(&mut self, session: &Session, statement: &Statement) -> Result<()> {
        let sql = &statement.sql;
        if let Effect::Counts | Effect::Guard | Effect::Warn | Effect::Ask(..) | Effect::CountsAndAsks(..) =
            statement.effect
        {
            let rows = self.logged(statement, || session.rows(sql).map(|rows| (rows, None)))?;
            return match (&statement.effect, rows.first().and_then(|row| row.first()?.clone())) {
                (Effect::Guard, Some(problem)) => {
                    self.record.statements.last_mut().into_iter().for_each(|logged| logged.name += " (failed)");
                    Err(match statement.fix {
                        Some(control) => Error::mended_by(control, problem),
                        None => Error::Failed(problem),
                    })
                }
                (Effect::Warn, Some(warning)) => {
                    self.record.warnings.extend((!self.record.warnings.contains(&warning)).then_some(warning));
                    Ok(())
                }
                (Effect::Ask(kind, subject), Some(_)) => {
                    self.note_question(*kind, subject, &rows[0]);
                    Ok(())
                }
                _ => {
                    for row in &rows {
                        match (&statement.effect, &row[..]) {
                            (Effect::CountsAndAsks(kind, subject), [None, rest @ ..]) => {
                                self.note_question(*kind, subject, rest)
                            }
                            _ => self.tally.add_row(row),
                        }
                    }
                    Ok(())
                }
            };
        }
        let shows_rows = !matches!(statement.phase, Phase::Migrate | Phase::Finish);
        let mut journal = std::mem::take(&mut self.journal);
        let rows = self
            .logged(statement, || journal.execute(session, statement).map(|rows| (rows, shows_rows.then_some(rows))));
        self.journal = journal;
        let rows = rows?;
        self.found.insert(statement.id.clone(), rows);
        match statement.effect {
            Effect::Count(outcome) => self.tally.add(outcome, rows),
            Effect::Due => self.are_due = rows > 0,
            Effect::Probe(attempt) if rows > 0 => {
                self.restart = Some(attempt);
                return Err(Error::Failed("the rows changed while they were loaded".to_owned()));
            }
            _ => {}
        }
        Ok(())
    }

    /// From its message and its digest.
    fn note_question(&mut self, kind: QuestionKind, subject: &str, row: &[Option<String>]) {
        let [Some(message), digest] = row else { return };
        let (subject, message, digest) = (subject.to_owned(), message.clone(), digest.clone().unwrap_or_default());
        let is_accepted = self.consent.covers(kind, &subject, &digest);
        self.record.would_discard.extend((kind == QuestionKind::Column && !is_accepted).then(|| subject.clone()));
        let question = Question { kind, subject, message, digest, is_accepted };
        self.record.questions.extend((!self.record.questions.contains(&question)).then_some(question));
    }

    /// `work` also gives the number of rows for the log.
    pub(super) fn logged<T>(
        &mut self,
        statement: &Statement,
        work: impl FnOnce() -> Result<(T, Option<u64>)>,
    ) -> Result<T> {
        self.observer.iter_mut().for_each(|observer| observer(self.record, Some(statement)));
        let start = Instant::now();
        let outcome = work();
        let (rows, seconds) = (outcome.as_ref().ok().and_then(|(_, rows)| *rows), start.elapsed().as_secs_f64());
        let name = if outcome.is_ok() { statement.name.clone() } else { format!("{} (failed)", statement.name) };
        self.record.statements.push(Executed { name, rows, ..Executed::of(statement, seconds) });
        outcome.map(|(value, _)| value)
    }
}
