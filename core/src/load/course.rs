//! What a step must read and may overwrite, given what earlier steps have loaded.

use chrono::{NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone};

use super::progress::{Memory, Progress};
use super::rebuild::Rebuild;
use crate::compile::Compiled;
use crate::flow::{CHANGED_ON, Flow, Lookup, Origin, Target, is_sequence};
use crate::project::{DatastoreRef, Lookback, Role, Strategy, Table, fold};

/// The warehouse, as far as setting a course needs it.
pub trait Survey {
    fn progress(&self, table: &Table) -> Result<Progress, String>;
    /// For a query whose columns are all text.
    fn rows(&self, query: &str) -> Result<Vec<Vec<Option<String>>>, String>;

    fn value(&self, query: &str) -> Result<Option<String>, String> {
        Ok(self.rows(query)?.concat().pop().flatten())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Errand {
    #[default]
    Run,
    Reload {
        may_drop: bool,
    },
    Verify,
}

/// Why a step reads its sources from the start.
#[derive(Clone, Debug, PartialEq)]
pub enum Reread {
    Asked,
    Logic,
    EarlierStart,
    Corrected(DatastoreRef),
    /// A version was added behind loaded rows, or a band changed.
    Lookups,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Course {
    pub errand: Errand,
    pub reread: Option<Reread>,
    /// Rows that changed before this were loaded by earlier steps.
    pub since: Option<NaiveDateTime>,
    /// Rows that changed after this wait, for the dimension if there is one, and else for their time to come.
    pub bound: NaiveDateTime,
    pub waits_for: Option<DatastoreRef>,
    /// Columns that the last step didn't map, and those that it mapped otherwise.
    pub new_columns: Vec<String>,
    pub changed_columns: Vec<String>,
    pub rebuild: Option<Rebuild>,
    pub before: Progress,
    /// What the step will leave in `before`'s place.
    pub memory: Memory,
    /// A digest of all that goes into the step, where that can be told.
    pub inputs: Option<String>,
}

/// The rows of one slice: those that changed in `[start, end)`. The first and the last take all that lies beyond.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slice {
    pub start: Option<NaiveDateTime>,
    pub end: Option<NaiveDateTime>,
}

/// Whether setting the course looks at the rows of this read.
pub fn is_surveyed(flow: &Flow, read: usize) -> bool {
    let load = flow.target.as_ref().map(|target| &target.load);
    let is_signed = |it: &Lookup| it.read == read && (it.is_ranged() || flow.reads[read].datastore.is_dimension());
    load.is_some_and(|load| {
        load.strategy == Strategy::Aggregate || (load.lookback.is_some() && flow.lookups().any(is_signed))
    })
}

fn target_of(flow: &Flow) -> Result<&Target, String> {
    flow.target.as_ref().ok_or_else(|| format!("`{}` has nothing to load", flow.body.name))
}

impl Course {
    /// As far as it follows from the load state alone.
    pub fn begin(flow: &Flow, errand: Errand, survey: &dyn Survey) -> Result<Self, String> {
        let target = target_of(flow)?;
        let (load, before) = (&target.load, survey.progress(&target.table)?);
        let (logic, mappings) = (flow.fingerprint(), flow.mapping_logic());
        let memory = Memory { logic, mappings, from: load.from, grain: load.grain, ..Memory::default() };
        let mut course = Self { errand, bound: flow.instant.naive_local(), before, memory, ..Self::default() };
        course.compare_mappings(target);
        course.wait_for_dimensions(flow, target, survey).map(|()| course)
    }

    /// Completes one that was begun. `compiled` is lenient, and `zone` is the project's.
    pub fn set(
        self,
        flow: &Flow,
        compiled: &Compiled,
        zone: &impl TimeZone,
        survey: &dyn Survey,
    ) -> Result<Self, String> {
        let (target, errand, mut course) = (target_of(flow)?, self.errand, self);
        let (load, corrected) = (&target.load, course.note_sources(flow, survey)?);
        if let Some(earlier) = &course.before.memory {
            let have_lookups_changed = || match compiled.lookup_signature(flow, course.before.latest_at) {
                Some(query) => survey.value(&query).map(|signature| signature != course.before.lookups),
                None => Ok(false),
            };
            course.reread = match corrected {
                _ if errand != Errand::Run => Some(Reread::Asked),
                _ if earlier.logic != course.memory.logic => Some(Reread::Logic),
                _ if load.from < earlier.from => Some(Reread::EarlierStart),
                Some(source) => Some(Reread::Corrected(source)),
                None => have_lookups_changed()?.then_some(Reread::Lookups),
            };
        }
        course.since = match (load.lookback, course.before.watermark) {
            _ if course.reread.is_some() => None,
            (Some(lookback), Some(watermark)) => {
                [Some(look_back(watermark, lookback, zone)), course.before.waiting_from].into_iter().flatten().min()
            }
            // Every other load can read a committed slice again, and find it unchanged.
            _ => None,
        };
        if target.key.is_none() && load.strategy == Strategy::Append && errand == Errand::Run {
            course.since = course.before.resumes_at;
        }
        if let Some(detail) = &target.detail {
            course.rebuild = Some(course.rebuild(flow, target, detail, compiled, survey)?);
        }
        course.refuse_the_impossible(target).map(|()| course)
    }

    /// Gives a source whose stored rows were corrected since the last step.
    fn note_sources(&mut self, flow: &Flow, survey: &dyn Survey) -> Result<Option<DatastoreRef>, String> {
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
            let (name, corrections) = (table.identity().to_string(), survey.progress(&table)?.corrections);
            if self.before.memory.as_ref().is_some_and(|earlier| earlier.sources.get(&name) != Some(&corrections)) {
                corrected = Some(read.reference.clone());
            }
            self.memory.sources.insert(name, corrections);
        }
        Ok(corrected)
    }

    fn compare_mappings(&mut self, target: &Target) {
        let Some(earlier) = &self.before.memory else { return };
        for (name, column) in &target.datastore.columns {
            let Some(now) = self.memory.mappings.get(&fold(name)) else { continue };
            match [name].into_iter().chain(&column.also_named).find_map(|name| earlier.mappings.get(&fold(name))) {
                None => self.new_columns.push(name.clone()),
                Some(then) if !now.is_same_as(then) => self.changed_columns.push(name.clone()),
                Some(_) => {}
            }
        }
    }

    fn wait_for_dimensions(&mut self, flow: &Flow, target: &Target, survey: &dyn Survey) -> Result<(), String> {
        let loaded = flow.lookups().filter(|lookup| lookup.has_loader && target.load.is_timed);
        for read in loaded.map(|lookup| &flow.reads[lookup.read]).filter(|read| read.datastore.is_dimension()) {
            let through = read.table().map(|table| survey.progress(&table)).transpose()?.and_then(|it| it.through);
            if let Some(through) = through.filter(|through| *through < self.bound) {
                (self.bound, self.waits_for) = (through, Some(read.reference.clone()));
            }
        }
        Ok(())
    }

    fn refuse_the_impossible(&self, target: &Target) -> Result<(), String> {
        let reference = &target.reference;
        let is_undated = target.expiry.as_ref().is_some_and(|expiry| expiry.date.is_none());
        if let Some(cut) = self.before.cut.filter(|_| is_undated) {
            return Err(format!(
                "{reference} was trimmed before {cut}, and its aggregate's `date` no longer tells which rows those are: mend that first"
            ));
        }
        if self.regrains() && target.load.strategy == Strategy::Snapshot && !self.is_reload() {
            return Err(format!(
                "{reference} holds periods of another grain: undo the change, or reload it, which replaces them with what the source holds"
            ));
        }
        Ok(())
    }

    pub fn is_reload(&self) -> bool {
        matches!(self.errand, Errand::Reload { .. })
    }

    pub fn regrains(&self) -> bool {
        self.before.memory.as_ref().and_then(|earlier| earlier.grain).is_some_and(|old| Some(old) != self.memory.grain)
    }

    /// The stored times mean something else than the incoming ones.
    pub fn reorders(&self) -> bool {
        self.errand != Errand::Verify
            && self.changed_columns.iter().chain(&self.new_columns).any(|name| name == CHANGED_ON || is_sequence(name))
    }

    /// Whether an incoming row overwrites a stored one that is newer.
    pub fn overrides(&self) -> bool {
        self.is_reload() || self.reorders()
    }

    /// `days` are the first days of the periods that have rows yet to be loaded, in order.
    pub fn slices(&self, target: &Target, days: &[NaiveDate]) -> Vec<Slice> {
        let ends = days.iter().rev().skip(1).rev().filter_map(|day| Some(target.load.slice?.end(*day).into()));
        let edges: Vec<Option<NaiveDateTime>> = [None].into_iter().chain(ends.map(Some)).chain([None]).collect();
        edges.array_windows().map(|&[start, end]| Slice { start, end }).collect()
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
