//! A run: check the selection, migrate its tables, then load each step in order.

use std::collections::BTreeSet;
use std::time::Instant;

use starwright_core::api::{AskRun, Run, Status, StepRun};
use starwright_core::flow::{Flow, Values};
use starwright_core::order::Graph;
use starwright_core::plan::{self, Statement};
use starwright_core::project::{Object, Strategy};
use starwright_core::sql::{Mode, state};

use super::Engine;
use super::history::Recorder;
use super::observe::is_text;
use super::session::{Access, Session};
use super::step::{self, Step};
use crate::error::{Error, Result};
use crate::files::folder::DataFile;

/// A run that has passed its check and is in the history, but hasn't started.
pub struct Prepared {
    flows: Vec<Flow>,
    discard: Vec<String>,
    recorder: Recorder,
}

impl Prepared {
    pub fn run(&self) -> &Run {
        &self.recorder.run
    }
}

/// Is told of each step once it is over.
pub type Progress<'a> = &'a mut dyn FnMut(&StepRun);

impl Engine {
    pub fn prepare(&self, ask: &AskRun, as_of: Option<&str>) -> Result<Prepared> {
        let flows = self.selected(&ask.select, &self.values(&ask.set, as_of)?)?;
        let recorder = self.history()?.begin(flows.iter().map(|flow| flow.body.name.clone()))?;
        Ok(Prepared { flows, discard: ask.discard.clone(), recorder })
    }

    pub(super) fn interfaces_selected_by(&self, selectors: &[String]) -> Result<Vec<&str>> {
        let faults =
            |selector: &String| self.project.faults.get(&Object::Interface(selector.trim_matches('+').to_owned()));
        Graph::new(&self.project).select(selectors).map_err(|unknown| match selectors.iter().find_map(faults) {
            Some(faults) => Error::Invalid(faults.clone()),
            None => Error::Usage(unknown),
        })
    }

    fn selected(&self, selectors: &[String], values: &Values) -> Result<Vec<Flow>> {
        let names = self.interfaces_selected_by(selectors)?;
        let flows: Vec<Flow> = names.into_iter().map(|name| Flow::analyse(&self.project, name, values)).collect();
        let is_open_ended = selectors.is_empty() || selectors.iter().any(|selector| selector.contains('+'));
        self.refuse_errors(&flows, is_open_ended).map(|()| flows)
    }

    pub fn execute(&self, mut prepared: Prepared, progress: Progress) -> Result<Run> {
        let start = Instant::now();
        let outcome = self.execute_steps(&mut prepared, progress);
        let run = &mut prepared.recorder.run;
        run.error = outcome.err().map(|error| error.to_string());
        run.steps.iter_mut().filter(|step| !step.status.is_over()).for_each(|step| step.status = Status::Skipped);
        let has_failed = run.error.is_some() || !run.steps.iter().all(|step| step.status.has_loaded());
        let has_rejects = run.steps.iter().any(|step| step.status == Status::Warned);
        run.status = if has_failed {
            Status::Failed
        } else if has_rejects {
            Status::Warned
        } else {
            Status::Succeeded
        };
        run.seconds = start.elapsed().as_secs_f64();
        prepared.recorder.finish()
    }

    fn open_for_loading<'a>(&self, files: impl IntoIterator<Item = &'a DataFile>) -> Result<Session> {
        let session = self.open(Access::Write, files)?;
        if session.state_format()?.is_none() {
            session.atomically(|| state::create().iter().try_for_each(|sql| session.execute(sql).map(drop)))?;
        }
        Ok(session)
    }

    /// Gives every dimension its table and default rows. Gives why that couldn't be done, for each that has errors.
    pub fn prepare_dimensions(&self) -> Result<Vec<String>> {
        let values = self.current_values()?;
        let names = self
            .project
            .interfaces
            .iter()
            .filter(|(_, interface)| interface.load.strategy.is_some_and(Strategy::has_members));
        let flows: Vec<Flow> = names.map(|(name, _)| Flow::analyse(&self.project, name, &values)).collect();
        let checks: Vec<_> = flows.iter().map(|flow| self.refuse_errors(std::slice::from_ref(flow), false)).collect();
        let session = self.open_for_loading([])?;
        let prepare = |(flow, checked): (&Flow, Result<()>)| {
            let outcome = checked
                .and_then(|()| Step::new(flow, &mut StepRun::waiting(flow.body.name.clone())).migrate(&session, &[]));
            outcome.err().map(|error| format!("`{}` has no default rows yet:\n{error}", flow.body.name))
        };
        Ok(flows.iter().zip(checks).filter_map(prepare).collect())
    }

    fn execute_steps(&self, Prepared { flows, discard, recorder }: &mut Prepared, progress: Progress) -> Result<()> {
        let files: Vec<_> = flows.iter().map(|flow| self.files(flow)).collect();
        let mut session = self.open_for_loading(files.iter().flatten().flatten().flatten())?;
        session.announce(&format!("run {}", recorder.run.id));
        recorder.run.status = Status::Running;
        let mut ready = Vec::new();
        for ((flow, files), record) in flows.iter().zip(files).zip(&mut recorder.run.steps) {
            ready.push(files.and_then(|files| Step::new(flow, record).migrate(&session, discard).map(|()| files)));
        }
        let (graph, mut stopped) = (Graph::new(&self.project), BTreeSet::new());
        for (position, (flow, ready)) in flows.iter().zip(ready).enumerate() {
            let (name, start, run) = (flow.body.name.as_str(), Instant::now(), recorder.run.id);
            let cause =
                (!stopped.is_empty()).then(|| graph.upstream(name).intersection(&stopped).next().copied()).flatten();
            recorder.run.steps[position].status = Status::Running;
            recorder.save_step(position)?;
            let record = &mut recorder.run.steps[position];
            (record.status, record.error) = match cause {
                Some(cause) => (Status::Skipped, Some(format!("{cause} failed"))),
                None => match ready.and_then(|files| Step::new(flow, record).load(&mut session, &files, run)) {
                    Ok(()) if record.counts.rejected > 0 => (Status::Warned, None),
                    Ok(()) => (Status::Succeeded, None),
                    Err(error) => (Status::Failed, Some(error.to_string())),
                },
            };
            record.seconds = start.elapsed().as_secs_f64();
            stopped.extend((record.status == Status::Failed).then_some(name));
            progress(record);
            recorder.save_step(position)?;
        }
        Ok(())
    }

    /// The statements that a run of this interface would execute now.
    pub fn explain(&self, interface: &str, values: &Values) -> Result<Vec<Statement>> {
        let mut flows = self.selected(&[interface.to_owned()], values)?;
        flows.retain(|flow| interface.contains('+') || flow.body.name == interface);
        let files = flows.iter().map(|flow| self.files(flow)).collect::<Result<Vec<_>>>()?;
        let mut session = self.open(Access::Read, files.iter().flatten().flatten())?;
        let (mut all, run) = (Vec::new(), self.history()?.next_id()?);
        for (flow, files) in flows.iter().zip(&files) {
            all.extend(step::migration(&session, flow, &[])?);
            let reads = || flow.reads.iter().zip(files).enumerate();
            all.extend(
                reads().filter(|(_, (_, files))| is_text(files)).map(|(index, (read, _))| plan::read_text(index, read)),
            );
            let observed = reads().map(|(_, (read, files))| Ok(session.observe(read, files)?.or_as_declared(read)));
            let observed = observed.collect::<Result<Vec<_>>>()?;
            all.extend(step::statements(&mut session, Mode::Strict, flow, &observed, run)?);
        }
        Ok(all)
    }
}
