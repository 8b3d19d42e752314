//! A step is passed over if all that goes into it is as it was when it last loaded, and nothing waits or is due.

use super::{IncrementalScope, RunMode};
use crate::flow::{Flow, Parent, Read, Test};
use crate::load::Catalog;
use crate::project::{Location, Missing, Strategy};

impl IncrementalScope {
    /// All that decides what the step does, apart from its flow and its files. `None` if that can't be told, or if a
    /// second run does more than the first.
    pub fn circumstances(&self, flow: &Flow, catalog: &dyn Catalog) -> Result<Option<String>, String> {
        let Some(target) = flow.target.as_ref() else { return Ok(None) };
        let load = &target.load;
        let goes_by_the_clock = match load.strategy {
            Strategy::Append => target.key.is_none(),
            Strategy::Snapshot => !load.is_timed,
            // There is no telling what its query does with the same rows again.
            Strategy::Own => true,
            // A version can't end in the instant, or on the day, in which it starts.
            Strategy::Dimension => load.missing == Missing::Close && target.datastore.validity().is_some(),
            _ => target.detail.iter().flat_map(|it| &it.aggregates).any(|it| it.keep.is_some() || it.grain.is_none()),
        };
        let is_watched =
            |read: &Read| matches!(read.location, Location::Files(_) | Location::Schema(_) | Location::Calendar(_));
        let can_be_told = !flow.varies && !goes_by_the_clock && flow.reads.iter().all(is_watched);
        if !(flow.takes_shortcuts && self.mode == RunMode::Run && can_be_told) {
            return Ok(None);
        }
        let period =
            load.grain.filter(|_| load.strategy == Strategy::Snapshot).map(|grain| grain.start(self.bound.date()));
        let mut text = format!("{period:?} {:?}", self.before.cut);
        let parents = flow.constraints.iter().filter_map(|requirement| match &requirement.test {
            Test::Reference { parent: Parent::Table(table), .. } => Some(table.clone()),
            _ => None,
        });
        let shared = target.shared.iter().map(|it| it.table.clone());
        for table in flow.reads.iter().filter_map(Read::table).chain(parents).chain(shared) {
            // One that no step loads may be a view of any other.
            let state = catalog.load_state(&table)?;
            if state.fingerprint.is_none() {
                return Ok(None);
            }
            text += &format!(" {} {} {:?}", state.writes, state.corrections, state.cut);
        }
        // A missing row goes once nothing refers to it.
        for referrer in target.referrers.iter().filter(|_| load.missing == Missing::Delete) {
            text += &format!(" {}", catalog.load_state(&referrer.table)?.writes);
        }
        Ok(Some(text))
    }

    pub fn is_unchanged(&self) -> bool {
        let before = &self.before;
        let is_same = self.inputs.is_some() && self.inputs == before.inputs && before.through <= Some(self.bound);
        is_same && before.fingerprint.is_some() && before.waiting_from.is_none() && !before.carried.unloaded
    }
}
