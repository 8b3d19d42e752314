//! Which files a step reads, where its target keeps a record of those that have loaded.

use std::collections::{HashMap, HashSet};

use starwright_core::compile::OnError;
use starwright_core::compile::read::ResolvedSource;
use starwright_core::flow::Flow;
use starwright_core::load::IncrementalScope;
use starwright_core::load::deliveries::{self, Arrival, Deliveries, Record, unjoined};
use starwright_core::project::Strategy;

use super::ledger::{Ledger, Standing, compare, grows_at_end};
use super::{Step, target_of};
use crate::error::{Error, Result};
use crate::files::folder::{DataFile, prefetch};
use crate::files::mark::stamp_of;
use crate::warehouse::Session;

/// A table that was dropped by hand has none of the rows that its records tell of.
fn records(session: &Session, flow: &Flow, scope: &IncrementalScope) -> Result<(Vec<Record>, Vec<Record>)> {
    if !scope.before.exists {
        return Ok(Default::default());
    }
    let all = deliveries::records(&target_of(flow)?.table, session).map_err(Error::Failed)?;
    Ok(if scope.before.fingerprint.is_some() { (all, Vec::new()) } else { (Vec::new(), all) })
}

impl Step<'_> {
    /// Notes in the scope which of the files are due, and gives those for each read.
    pub(super) fn choose_files(
        &mut self,
        session: &Session,
        files: &[Vec<DataFile>],
        from_start: bool,
    ) -> Result<Vec<Vec<DataFile>>> {
        let (flow, mut chosen) = (&*self.flow, files.to_vec());
        if !flow.records_files() {
            return Ok(chosen);
        }
        let (target, (records, forgotten)) = (target_of(flow)?, records(session, flow, &self.scope)?);
        let latest = records.iter().map(|it| &it.short_name).max().cloned();
        let (ledger, mut found) = (Ledger::new(records), Deliveries { latest, forgotten, ..Deliveries::default() });
        let there: HashMap<&str, _> = files.iter().flatten().map(|it| (it.name.as_str(), &it.short_name)).collect();
        let short_names: HashSet<_> = there.values().collect();
        let last_gone = ledger.all().map(|it| &it.short_name).filter(|name| !short_names.contains(name)).max();
        // A snapshot's row lasts until the next that is read, so it can't be rebuilt across a file that is gone.
        let has_gap =
            |file: &DataFile| target.load.strategy == Strategy::Snapshot && Some(&file.short_name) < last_gone;
        for read in (0..files.len()).filter(|read| flow.records_files_of(*read)) {
            let (mut arrivals, part) = (Vec::new(), flow.part_of_files(read));
            chosen[read].clear();
            let known = |file: &DataFile| ledger.find(file, &part, |name| there.contains_key(name));
            let objects = files[read].iter().filter(|file| file.object.is_some());
            let changed = objects.filter(|file| known(file).is_none_or(|it| it.stamp != stamp_of(file)));
            prefetch(changed, &|| session.check_stopped())?;
            for file in &files[read] {
                session.check_stopped()?;
                let known = known(file);
                found.forgotten.extend(known.filter(|it| it.name != file.name).cloned());
                match compare((flow, read), file, known, from_start && !has_gap(file))? {
                    Standing::Loaded(record) => found.refreshed.extend((Some(&*record) != known).then_some(*record)),
                    Standing::Due(arrival) => {
                        arrivals.push(*arrival);
                        chosen[read].push(file.clone());
                    }
                }
            }
            found.arrivals.insert(read, arrivals);
        }
        found.has_others = flow.has_inbox() && last_gone.is_some();
        let is_remapped = |it: &Record| there.contains_key(it.name.as_str()) && it.logic != flow.fingerprint();
        let differs =
            || ledger.all().any(is_remapped) || found.arrivals.values().flatten().any(|it| it.record.was_replaced);
        if self.scope.is_reload() && found.has_others && target.key.is_none() && differs() {
            return Err(Error::Failed(format!(
                "{} has no key, some of its inbox's files are gone, and its logic or another file has changed. \
                 So there is no telling which stored rows are to be replaced: give it a key",
                target.reference
            )));
        }
        if self.scope.is_reload() && !found.has_others {
            // The table will hold the rows of these files alone.
            found.forgotten.extend(ledger.all().cloned());
            found.arrivals.values_mut().flatten().for_each(|it| it.record.was_replaced = false);
        }
        self.scope.deliveries = found;
        Ok(chosen)
    }

    /// Whether only their rows can tell that the files have grown. That takes all of their declared columns.
    pub(super) fn signs_rows(&self, files: &[Vec<DataFile>]) -> bool {
        let is_signed = |read: &usize| files[*read].iter().any(|file| !grows_at_end(&self.flow.reads[*read], file));
        self.target.key.is_none() && self.scope.deliveries.arrivals.keys().any(is_signed)
    }

    /// Completes what the scope has of the files, once they have been read.
    pub(super) fn survey_files(
        &mut self,
        session: &mut Session,
        files: &[Vec<DataFile>],
        sources: &[ResolvedSource],
    ) -> Result<()> {
        if self.scope.deliveries.arrivals.values().any(|it| !it.is_empty()) {
            let (compiled, signs) = (session.compile(OnError::Null, &self.flow, sources), self.signs_rows(files));
            self.scope.deliveries.survey(&self.flow, &compiled, signs, session).map_err(Error::Failed)?;
        }
        let IncrementalScope { deliveries, before, .. } = &mut self.scope;
        for (read, arrivals) in deliveries.arrivals.iter().filter(|(read, _)| self.flow.reads[**read].is_inbox()) {
            let mut groups = unjoined::groups(&self.flow, *read, session).map_err(Error::Failed)?;
            for group in &mut groups {
                let is_whole = |it: &Arrival| it.record.short_name == group.file && it.record.extents.is_empty();
                group.is_read = before.fingerprint.is_some() && !arrivals.iter().any(is_whole);
            }
            // A bad row is a reject, and is joined again only once that has been corrected.
            groups.retain(|it| !(it.is_bad && it.is_read) || before.carried.needs_source);
            deliveries.unjoined.insert(*read, groups);
        }
        Ok(())
    }
}
