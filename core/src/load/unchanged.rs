//! A step is passed over if all that goes into it is as it was when it last loaded, and nothing waits or is due.

use super::{Course, Errand, Phase, Skip, Statement, Stored, Survey};
use crate::flow::{Flow, Parent, Read, Test};
use crate::load::sql::index::Index;
use crate::load::sql::progress;
use crate::project::{Location, Missing, Strategy};

impl Course {
    /// All that decides what the step does, apart from its flow and its files. `None` if that can't be told, or if a
    /// second run does more than the first.
    pub fn circumstances(&self, flow: &Flow, survey: &dyn Survey) -> Result<Option<String>, String> {
        let Some(target) = flow.target.as_ref() else { return Ok(None) };
        let load = &target.load;
        let goes_by_the_clock = match load.strategy {
            Strategy::Append => target.key.is_none(),
            Strategy::Snapshot => !load.is_timed,
            // A version can't end in the instant, or on the day, in which it starts.
            Strategy::Dimension => load.missing == Missing::Close && target.datastore.validity().is_some(),
            _ => target.detail.iter().flat_map(|it| &it.aggregates).any(|it| it.keep.is_some() || it.grain.is_none()),
        };
        let is_watched =
            |read: &Read| matches!(read.location, Location::Files(_) | Location::Schema(_) | Location::Calendar(_));
        let can_be_told = !flow.varies && !goes_by_the_clock && flow.reads.iter().all(is_watched);
        if !(flow.takes_shortcuts && self.errand == Errand::Run && can_be_told) {
            return Ok(None);
        }
        let period =
            load.grain.filter(|_| load.strategy == Strategy::Snapshot).map(|grain| grain.start(self.bound.date()));
        let mut text = format!("{period:?} {:?}", self.before.cut);
        let parents = flow.constraints.iter().filter_map(|requirement| match &requirement.test {
            Test::Reference { parent: Parent::Table(table), .. } => Some(table.clone()),
            _ => None,
        });
        for table in flow.reads.iter().filter_map(Read::table).chain(parents) {
            // One that no step loads may be a view of any other.
            let progress = survey.progress(&table)?;
            if progress.memory.is_none() {
                return Ok(None);
            }
            text += &format!(" {} {} {:?}", progress.writes, progress.corrections, progress.cut);
        }
        Ok(Some(text))
    }

    /// What the step does in place of loading, if it needn't load.
    pub fn pass_over(&self, flow: &Flow, stored: &Stored, run: i64) -> Option<Vec<Statement>> {
        let (target, before) = (flow.target.as_ref()?, &self.before);
        let is_same = self.inputs.is_some() && self.inputs == before.inputs && before.through <= Some(self.bound);
        let is_complete = before.memory.is_some() && before.waiting_from.is_none() && !stored.has_rejects;
        let is_indexed = Index::of(&target.datastore).iter().all(|index| stored.indexes.contains(index));
        let reason = "its sources and its logic are as they were when it last loaded".to_owned();
        let load = Statement::new(Phase::Read, "Read the sources", String::new()).skipping(Skip::Always(reason));
        let through =
            Statement::new(Phase::Write, "Remember how far it got", progress::move_on(target, flow, self.bound));
        (is_same && is_complete && is_indexed)
            .then(|| [load].into_iter().chain(super::conclusion::record(target, flow, run)).chain([through]).collect())
    }
}
