//! What a step must read and may overwrite, given what earlier steps have loaded.

pub(super) mod design;
mod lineage;
mod rebuild;
pub(super) mod signature;
mod unchanged;

use chrono::{
    DateTime, FixedOffset, MappedLocalTime, NaiveDate, NaiveDateTime, Offset, SubsecRound, TimeDelta, TimeZone,
};
pub use design::Remapping;
pub use rebuild::Rebuild;

use super::deliveries::Deliveries;
use super::stage::watermark;
use super::state::{Fingerprint, LoadState};
use super::{Catalog, Slice};
use crate::api::Heading;
use crate::compile::dataset::settings::MICROSECONDS_AN_HOUR;
use crate::compile::{Compiled, default_rows};
use crate::flow::{CHANGED_ON, Flow, Lookup, Origin, Referrer, Target, is_sequence};
use crate::project::{DatastoreRef, Lookback, Missing, Role, Strategy, same_name};
use crate::source::Since;
use crate::sql;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunMode {
    #[default]
    Run,
    Reload,
    Verify,
}

/// Why a step reads its sources from the start.
#[derive(Clone, Debug, PartialEq)]
pub enum Reread {
    Asked,
    Logic,
    EarlierStart,
    Corrected(DatastoreRef),
    /// A corrected reject must be joined or compared again.
    Correction,
    /// A version was added behind loaded rows, or a band changed.
    Lookups,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct IncrementalScope {
    pub mode: RunMode,
    pub reread: Option<Reread>,
    /// Rows that changed before this were loaded by earlier steps.
    pub since: Option<NaiveDateTime>,
    /// The same by the value of `watermark`, as text.
    pub least_value: Option<String>,
    pub deliveries: Deliveries,
    /// The run's instant, in the form in which a load keeps times.
    pub now: NaiveDateTime,
    /// Whether that is the machine's time, and not an earlier one that the user has named.
    pub follows_clock: bool,
    /// Rows that changed after this wait, for the dimension if there is one, and else for their time to come.
    pub bound: NaiveDateTime,
    pub waits_for: Option<DatastoreRef>,
    /// Columns that the last step didn't map, and those that it mapped otherwise.
    pub new_columns: Vec<String>,
    pub changed_columns: Vec<String>,
    /// The same for each earlier generation of a target with members.
    pub remappings: Vec<Remapping>,
    /// Those of the target's that exist, with their columns as they are stored.
    pub referrers: Vec<Referrer>,
    pub rebuild: Option<Rebuild>,
    pub before: LoadState,
    /// Whether the stored times are in another time zone.
    pub is_rezoned: bool,
    /// Whether the target has no rows, apart from a dimension's default rows.
    pub is_target_empty: bool,
    /// What the step will leave in `before`'s place.
    pub fingerprint: Fingerprint,
    /// A digest of all that goes into the step, where that can be told.
    pub inputs: Option<String>,
}

/// Whether a step's scope depends on the rows of this read.
pub fn depends_on_rows_of(flow: &Flow, read: usize) -> bool {
    let load = flow.target.as_ref().map(|target| &target.load);
    let is_signed = |it: &Lookup| it.read == read && (it.is_ranged() || flow.reads[read].datastore.is_dimension());
    load.is_some_and(|load| {
        load.strategy == Strategy::Aggregate || (load.is_incremental && flow.lookups().any(is_signed))
    })
}

fn target_of(flow: &Flow) -> Result<&Target, String> {
    flow.target.as_ref().ok_or_else(|| format!("`{}` has nothing to load", flow.body.name))
}

/// Gives a row if the target has one that is no default row.
fn any_row(target: &Target, stored: &[Heading]) -> String {
    let key =
        target.datastore.with_role(Role::SurrogateKey).filter(|(name, _)| stored.iter().any(|it| it.name == **name));
    let is_member =
        key.filter(|_| target.load.strategy.has_members()).and(default_rows::is_member(&target.datastore, ""));
    format!("SELECT 'yes' FROM {} WHERE {} LIMIT 1", sql::table(&target.table), is_member.as_deref().unwrap_or("true"))
}

/// Whether the source is the whole truth about groups. One that loses a row shows no later time, and may show an earlier.
pub(super) fn recomputes_groups(flow: &Flow) -> bool {
    flow.has_groups() && flow.target.as_ref().is_some_and(|target| target.load.missing != Missing::Keep)
}

fn stored_referrers(target: &Target, catalog: &dyn Catalog) -> Result<Vec<Referrer>, String> {
    let mut all = Vec::new();
    for Referrer { table, columns } in &target.referrers {
        let stored = catalog.columns(table)?;
        let as_stored = |(own, names): &(String, Vec<String>)| {
            let name = names.iter().find(|name| stored.iter().any(|it| same_name(&it.name, name)))?;
            Some((own.clone(), vec![name.clone()]))
        };
        let columns: Option<_> = columns.iter().map(as_stored).collect();
        all.extend(columns.map(|columns| Referrer { table: table.clone(), columns }));
    }
    Ok(all)
}

/// As the compiler does with a time of the source: each pass of the hour that the clock repeats gets half of it.
fn local_in_order(instant: DateTime<FixedOffset>, zone: &impl TimeZone) -> NaiveDateTime {
    let local = instant.naive_local();
    let MappedLocalTime::Ambiguous(first, _) = zone.from_local_datetime(&local) else { return local };
    let into_hour = TimeDelta::microseconds(local.and_utc().timestamp_micros().rem_euclid(MICROSECONDS_AN_HOUR));
    let pass = if first == instant { TimeDelta::zero() } else { TimeDelta::minutes(30) };
    (local - into_hour / 2 + pass).trunc_subsecs(6)
}

impl IncrementalScope {
    /// As far as it follows from the load state alone.
    pub fn begin(flow: &Flow, mode: RunMode, zone: &impl TimeZone, catalog: &dyn Catalog) -> Result<Self, String> {
        let target = target_of(flow)?;
        let (load, before) = (&target.load, catalog.load_state(&target.table)?);
        let (logic, mappings, design) =
            (flow.fingerprint(), flow.mapping_logic(), Some(design::of(flow, target, &before)));
        let fingerprint =
            Fingerprint { logic, mappings, design, from: load.from, grain: load.grain, ..Fingerprint::default() };
        let now = local_in_order(flow.instant, zone);
        let is_rezoned = design::earlier_zone(flow, &before, zone).is_some();
        let mut scope = Self { mode, now, bound: now, before, is_rezoned, fingerprint, ..Self::default() };
        scope.compare_mappings(flow, target);
        scope.wait_for_dimensions(flow, target, catalog).map(|()| scope)
    }

    /// `compiled` takes a bad value as NULL, `stored` are the columns of the target's table, and `zone` is the project's.
    pub fn complete(
        &mut self,
        flow: &Flow,
        compiled: &Compiled,
        stored: &[Heading],
        zone: &impl TimeZone,
        catalog: &dyn Catalog,
    ) -> Result<(), String> {
        let (target, mode, scope) = (target_of(flow)?, self.mode, self);
        scope.is_target_empty = stored.is_empty() || catalog.value(&any_row(target, stored))?.is_none();
        let (load, corrected) = (&target.load, scope.note_sources(flow, catalog)?);
        if let Some(earlier) = &scope.before.fingerprint {
            let have_lookups_changed = || match signature::of_lookups_as_stored(flow, compiled, &scope.before) {
                Some(query) => catalog.value(&query).map(|signature| signature != scope.before.lookups),
                None => Ok(false),
            };
            scope.reread = match corrected {
                _ if mode != RunMode::Run => Some(Reread::Asked),
                _ if earlier.logic != scope.fingerprint.logic || scope.is_rezoned => Some(Reread::Logic),
                _ if load.from < earlier.from => Some(Reread::EarlierStart),
                _ if scope.before.carried.needs_source => Some(Reread::Correction),
                Some(source) => Some(Reread::Corrected(source)),
                // A strategy of the project's own may add each row to what is stored, so a new member repeats none.
                None if target.own.is_some() => None,
                None => have_lookups_changed()?.then_some(Reread::Lookups),
            };
        }
        scope.since = match (load.lookback, scope.before.watermark) {
            _ if scope.reread.is_some() || recomputes_groups(flow) => None,
            (Some(lookback), Some(watermark)) => {
                [Some(look_back(watermark, lookback, zone)), scope.before.waiting_from].into_iter().flatten().min()
            }
            // Every other load can read a committed slice again, and find it unchanged.
            _ => None,
        };
        let least = watermark::least_query(flow, compiled, scope)
            .filter(|_| scope.reread.is_none() && !recomputes_groups(flow));
        scope.least_value = least.map(|query| catalog.value(&query)).transpose()?.flatten();
        // The record of a file says which of its slices have loaded.
        let has_records = scope.deliveries.latest.is_some();
        if target.key.is_none() && load.strategy == Strategy::Append && mode == RunMode::Run && !has_records {
            scope.since = scope.before.resumes_at;
        }
        let may_delete = scope.missing(target) == Missing::Delete || load.deletes || !target.state_filters.is_empty();
        if may_delete || target.own.is_some() || scope.shortens_calendar() {
            scope.referrers = stored_referrers(target, catalog)?;
        }
        if let Some(detail) = &target.detail {
            scope.rebuild = Some(scope.rebuild(flow, target, detail, compiled, catalog)?);
        }
        scope.check(target)
    }

    /// Gives a source whose stored rows were corrected since the last step.
    fn note_sources(&mut self, flow: &Flow, catalog: &dyn Catalog) -> Result<Option<DatastoreRef>, String> {
        // A correction leaves a dimension's keys as they are, so a lookup counts only if it gives something else.
        let is_source = |index: usize| {
            let key = flow.reads[index].datastore.with_role(Role::SurrogateKey).map(|(name, _)| name);
            flow.branches().any(|branch| {
                let used =
                    || branch.mappings.iter().flat_map(|it| &it.value.columns).filter(|it| Some(&it.column) != key);
                branch.sources.iter().any(|it| it.origin == Origin::Read(index))
                    || branch
                        .lookups
                        .iter()
                        .any(|it| it.read == index && used().any(|used| used.alias.as_ref() == Some(&it.alias)))
            })
        };
        let mut corrected = None;
        for (_, read) in flow.reads.iter().enumerate().filter(|(index, _)| is_source(*index)) {
            let Some(table) = read.table() else { continue };
            let (name, corrections) = (table.identity().to_string(), catalog.load_state(&table)?.corrections);
            if self.before.fingerprint.as_ref().is_some_and(|earlier| earlier.sources.get(&name) != Some(&corrections))
            {
                corrected = Some(read.reference.clone());
            }
            self.fingerprint.sources.insert(name, corrections);
        }
        Ok(corrected)
    }

    fn wait_for_dimensions(&mut self, flow: &Flow, target: &Target, catalog: &dyn Catalog) -> Result<(), String> {
        let loaded = flow.lookups().filter(|lookup| lookup.has_loader && target.load.is_timed);
        for read in loaded.map(|lookup| &flow.reads[lookup.read]).filter(|read| read.datastore.is_dimension()) {
            let through = read.table().map(|table| catalog.load_state(&table)).transpose()?.and_then(|it| it.through);
            if let Some(through) = through.filter(|through| *through < self.bound) {
                (self.bound, self.waits_for) = (through, Some(read.reference.clone()));
            }
        }
        Ok(())
    }

    fn check(&self, target: &Target) -> Result<(), String> {
        let reference = &target.reference;
        let is_undated = target.expiry.as_ref().is_some_and(|expiry| expiry.date.is_none());
        if let Some(cut) = self.before.cut.filter(|_| is_undated) {
            return Err(format!(
                "{reference} was trimmed before {cut}, and its aggregate's `date` no longer tells which rows those are: fix that first"
            ));
        }
        if self.regrains() && target.load.strategy == Strategy::Snapshot && !self.is_reload() {
            return Err(format!(
                "{reference} holds periods of another grain: undo the change, or reload it, which replaces them with what the source holds"
            ));
        }
        Ok(())
    }

    /// What the whole step does with stored keys that the source lacks.
    pub fn missing(&self, target: &Target) -> Missing {
        let load = &target.load;
        let is_whole_truth = match self.mode {
            RunMode::Run => false,
            RunMode::Reload => matches!(load.strategy, Strategy::Append | Strategy::Merge | Strategy::Snapshot),
            RunMode::Verify => load.strategy == Strategy::Replace,
        };
        if is_whole_truth && (load.missing == Missing::Keep || self.regrains()) {
            Missing::Delete
        } else {
            load.missing
        }
    }

    /// Whether the step may leave out rows that earlier ones loaded.
    pub fn is_partial(&self) -> bool {
        let skips_files = !self.deliveries.arrivals.is_empty() && self.mode == RunMode::Run;
        self.since.is_some() || self.least_value.is_some() || skips_files || self.deliveries.has_others
    }

    /// What a source database may leave out rows before.
    pub fn pushed_bound(&self, flow: &Flow) -> Option<Since> {
        let load = &flow.target.as_ref().filter(|_| self.mode == RunMode::Run)?.load;
        match load.watermark {
            Some(_) => self.least_value.clone().map(Since::Value),
            None => self.since.max(load.earliest()).map(Since::Time),
        }
    }

    /// Whether this slice has rows that earlier steps loaded.
    pub fn revisits(&self, slice: Slice) -> bool {
        slice.is_first() || slice.start <= self.before.watermark
    }

    pub fn is_reload(&self) -> bool {
        self.mode == RunMode::Reload
    }

    pub fn regrains(&self) -> bool {
        self.before
            .fingerprint
            .as_ref()
            .and_then(|earlier| earlier.grain)
            .is_some_and(|old| Some(old) != self.fingerprint.grain)
    }

    /// The stored times mean something else than the incoming ones.
    pub fn reorders(&self) -> bool {
        let is_remapped =
            self.changed_columns.iter().chain(&self.new_columns).any(|name| name == CHANGED_ON || is_sequence(name));
        self.mode != RunMode::Verify && (is_remapped || self.is_rezoned)
    }

    /// Whether an incoming row overwrites a stored one that is newer.
    pub fn overrides(&self) -> bool {
        self.is_reload() || self.reorders()
    }

    /// `days` are the first days of the periods that have rows yet to be loaded, in order.
    pub fn slices(&self, target: &Target, days: &[NaiveDate]) -> Vec<Slice> {
        let ends = days.iter().rev().skip(1).rev().filter_map(|day| Some(target.load.slice?.end(*day).into()));
        let edges: Vec<Option<NaiveDateTime>> = [None].into_iter().chain(ends.map(Some)).chain([None]).collect();
        edges.array_windows().map(|&[start, end]| Slice { start, end, earlier_rejects: 0 }).collect()
    }
}

/// The watermark less the lookback, by the clock or by the time that passed, whichever is earlier. In the hour that a
/// clock repeats, a later change can show an earlier time, so that whole hour is read again.
fn look_back(watermark: NaiveDateTime, lookback: Lookback, zone: &impl TimeZone) -> NaiveDateTime {
    let (by_clock, instants) = (lookback.before(watermark), zone.from_local_datetime(&watermark));
    let (Some(first), Some(second)) = (instants.clone().earliest(), instants.latest()) else { return by_clock };
    let repeated =
        TimeDelta::seconds((first.offset().fix().local_minus_utc() - second.offset().fix().local_minus_utc()).into());
    let by_time = first.checked_sub_signed(watermark - by_clock + repeated).map(|time| time.naive_local());
    by_time.map_or(by_clock, |by_time| by_time.min(by_clock))
}
