//! How the design differs from those that loaded the stored rows.

use std::collections::BTreeMap;

use chrono::{FixedOffset, Offset, TimeZone};

use super::IncrementalScope;
use crate::flow::{CHANGED_ON, Flow, GENERATION, MappingLogic, Read, Target};
use crate::load::state::{Design, Generation, LoadState};
use crate::project::{OnChange, Strategy, fold};

/// How the mappings differ from those of an earlier generation, in the columns whose stored values a load doesn't
/// simply overwrite.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remapping {
    pub generation: usize,
    pub new_columns: Vec<String>,
    pub changed_columns: Vec<String>,
    /// Its times are not those that `changed_on` gives now.
    pub has_other_times: bool,
}

pub fn of(flow: &Flow, target: &Target, before: &LoadState) -> Design {
    let versions = target.datastore.validity().map(|(from, _)| from.clone());
    let history = target.declared().filter(|(_, column)| column.on_change == OnChange::AddRow);
    let keys = flow.dimension_keys().into_iter().rev();
    Design {
        strategy: target.load.strategy,
        key: target.row_key().into_iter().chain(versions).map(|column| fold(&column)).collect(),
        history: history.map(|(name, _)| fold(name)).collect(),
        time_zone: flow.time_zone.clone(),
        dimensions: keys
            .filter_map(|(column, it)| Some((fold(column), flow.reads[it.read].table()?.identity().to_string())))
            .collect(),
        calendar: flow.reads.iter().find_map(Read::calendar).map(|calendar| [calendar.from, calendar.to]),
        filters: target.state_filters.iter().map(|filter| filter.mark.clone()).collect(),
        is_upgraded: before.fingerprint.as_ref().is_some_and(|it| it.design.as_ref().is_none_or(|it| it.is_upgraded)),
    }
}

/// The strategy that loaded the stored rows. Format 1 didn't record it, but often left it to be worked out.
pub fn earlier_strategy(flow: &Flow, before: &LoadState) -> Option<Strategy> {
    let earlier = before.fingerprint.as_ref()?;
    if let Some(design) = &earlier.design {
        return Some(design.strategy);
    }
    let has_that_logic = |strategy: &Strategy| {
        let mut other = flow.clone();
        other.target.iter_mut().for_each(|target| target.load.strategy = *strategy);
        other.fingerprint() == earlier.logic
    };
    let by_state = before.last_key.map(|_| Strategy::Dimension).or(before.frozen.map(|_| Strategy::Aggregate));
    Strategy::ALL.iter().copied().find(has_that_logic).or(by_state)
}

/// The time zone of the stored times, if that isn't the project's `zone`. Format 1 didn't record it, but a step that
/// waited for nothing left its instant both in UTC and by the local clock.
pub fn earlier_zone(flow: &Flow, before: &LoadState, zone: &impl TimeZone) -> Option<String> {
    if let Some(design) = &before.fingerprint.as_ref()?.design {
        return (design.time_zone != flow.time_zone).then(|| design.time_zone.clone());
    }
    let may_have_waited = flow.target.as_ref()?.load.is_timed && flow.lookups().any(|lookup| lookup.has_loader);
    if may_have_waited || before.resumes_at.is_some() {
        return None;
    }
    let instant = before.instant?.naive_utc();
    let offset = FixedOffset::east_opt((before.through? - instant).num_seconds().try_into().ok()?)?;
    (offset != zone.offset_from_utc_datetime(&instant).fix()).then(|| format!("UTC{offset}"))
}

impl IncrementalScope {
    /// The columns that are new, and those that are mapped otherwise.
    fn remapped(
        &self,
        target: &Target,
        earlier: &BTreeMap<String, MappingLogic>,
        is_of_format_1: bool,
    ) -> [Vec<String>; 2] {
        let [mut new, mut changed] = [Vec::new(), Vec::new()];
        for (name, column) in &target.datastore.columns {
            let Some(now) = self.fingerprint.mappings.get(&fold(name)) else { continue };
            match [name].into_iter().chain(&column.also_named).find_map(|name| earlier.get(&fold(name))) {
                None => new.push(name.clone()),
                Some(then) if !now.is_same_as(then, is_of_format_1) => changed.push(name.clone()),
                // A variable's new value is no change of the member.
                Some(then) if column.on_change == OnChange::AddRow && now.has_other_values_than(then) => {
                    changed.push(name.clone())
                }
                Some(_) => {}
            }
        }
        [new, changed]
    }

    pub(super) fn compare_mappings(&mut self, flow: &Flow, target: &Target) {
        let mut generations = Vec::new();
        if let Some(earlier) = &self.before.fingerprint {
            [self.new_columns, self.changed_columns] =
                self.remapped(target, &earlier.mappings, earlier.design.is_none());
            generations.clone_from(&earlier.generations);
            if generations.is_empty() {
                let time_zone = earlier.design.as_ref().map(|design| design.time_zone.clone());
                generations.push(Generation { mappings: earlier.mappings.clone(), design: None, time_zone });
            }
        }
        if !target.datastore.columns.contains_key(GENERATION) {
            return;
        }
        let remapping = |(generation, earlier): (usize, &Generation)| {
            let [mut new_columns, mut changed_columns] =
                self.remapped(target, &earlier.mappings, earlier.time_zone.is_none());
            let has_other_times = new_columns.iter().chain(&changed_columns).any(|it| it == CHANGED_ON)
                || (!target.load.is_timed && earlier.mappings.contains_key(CHANGED_ON))
                || earlier.time_zone.as_ref().map_or(self.is_rezoned, |zone| *zone != flow.time_zone);
            for columns in [&mut new_columns, &mut changed_columns] {
                columns.retain(|name| target.datastore.columns[name].on_change != OnChange::Overwrite);
            }
            Remapping { generation, new_columns, changed_columns, has_other_times }
        };
        let mut remappings: Vec<Remapping> = generations.iter().enumerate().map(remapping).collect();
        if remappings
            .pop_if(|last| *last == Remapping { generation: last.generation, ..Remapping::default() })
            .is_some()
        {
            generations.pop();
        }
        let (mappings, time_zone) = (self.fingerprint.mappings.clone(), Some(flow.time_zone.clone()));
        generations.push(Generation { mappings, design: target.design.clone(), time_zone });
        (self.remappings, self.fingerprint.generations) = (remappings, generations);
    }

    pub fn earlier_design(&self) -> Option<&Design> {
        self.before.fingerprint.as_ref()?.design.as_ref()
    }

    pub fn shortens_calendar(&self) -> bool {
        let days = |design: Option<&Design>| design?.calendar;
        let both = days(self.earlier_design()).zip(days(self.fingerprint.design.as_ref()));
        both.is_some_and(|([first, last], [from, to])| from > first || to < last)
    }
}
