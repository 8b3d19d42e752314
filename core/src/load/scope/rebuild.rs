//! Which periods an aggregate rebuilds, and where it trims its detail.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;

use super::{IncrementalScope, signature};
use crate::compile::Compiled;
use crate::flow::{Detail, Flow, Periods, Sibling, Target};
use crate::load::state::PeriodSignature;
use crate::load::{Catalog, handover};
use crate::project::Period;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rebuild {
    /// By first day, with `None` for the rows that have no date. `None` for all that aren't frozen.
    pub periods: Option<Vec<Option<NaiveDate>>>,
    /// The detail no longer has the rows before this day.
    pub frozen: Option<NaiveDate>,
    /// The day before which the detail is to be trimmed, if that is later.
    pub cut: Option<NaiveDate>,
    pub earlier_cut: Option<NaiveDate>,
    /// The detail's `writes`.
    pub writes: i64,
}

impl IncrementalScope {
    /// A period was touched if the signature of its rows has changed, whatever changed them.
    pub(super) fn rebuild(
        &mut self,
        flow: &Flow,
        target: &Target,
        detail: &Detail,
        compiled: &Compiled,
        catalog: &dyn Catalog,
    ) -> Result<Rebuild, String> {
        let (grain, today) = (target.load.grain.unwrap_or_default(), flow.instant.date_naive());
        let rows = catalog.load_state(&detail.table)?;
        let frozen = rows.cut.max(self.before.frozen);
        if let Some(cut) = frozen.filter(|cut| grain.start(*cut) != *cut && target.load.from < Some((*cut).into())) {
            return Err(format!(
                "{} was trimmed before {cut}, so {} can't be summed whole: set `from: {}`",
                detail.table,
                grain.label(cut),
                grain.end(cut)
            ));
        }
        let earlier = self.before.fingerprint.as_ref().filter(|_| self.reread.is_none());
        let is_untouched = rows.fingerprint.is_some() && self.before.seen_writes == Some(rows.writes);
        self.fingerprint.periods = match earlier {
            Some(earlier) if is_untouched => earlier.periods.clone(),
            _ => {
                let period = |row: Vec<Option<String>>| {
                    let [day, signature, least, largest] = row.try_into().ok()?;
                    Some(PeriodSignature {
                        day: day.and_then(|day| day.parse().ok()),
                        signature: signature?,
                        range: least.zip(largest),
                    })
                };
                let is_one_behind = self.before.seen_writes == Some(rows.writes - 1) && rows.cut.is_none();
                let changes = is_one_behind.then(|| handover::changes_of(&detail.table, rows.writes, catalog));
                let query = match earlier.zip(changes.transpose()?.flatten()) {
                    Some((earlier, changes)) => {
                        signature::of_changed_periods(compiled, detail, grain, &earlier.periods, &changes)
                    }
                    None => signature::of_periods(compiled, detail, grain),
                };
                catalog.rows(&query)?.into_iter().filter_map(period).collect()
            }
        };
        self.fingerprint.others = catalog.value(&signature::of_other_reads(compiled, detail))?.unwrap_or_default();
        // A rejected group is missing from its period until that is built again.
        let earlier = earlier.filter(|it| it.others == self.fingerprint.others && !self.before.carried.open);
        let periods = earlier.and_then(|earlier| {
            let mut periods = touched(&earlier.periods, &self.fingerprint.periods);
            if !periods.is_empty() && !detail.is_by_period {
                return None;
            }
            // An outer join gives rows without a date, which depend on all the others.
            periods.extend((!periods.is_empty() && flow.branches().any(|it| !it.joins.is_empty())).then_some(None));
            let first = target.load.refreshed_from(today);
            let held =
                self.fingerprint.periods.iter().filter_map(|it| it.day).min().map_or(today, |day| day.min(today));
            periods.extend(grain.between(first.max(held), today).map(Some));
            Some(periods.into_iter().filter(|day| day.is_none() || *day >= frozen).collect())
        });
        // The clock may have jumped. So the period of the latest row is frozen only if the previous run would have too.
        let latest = self.fingerprint.periods.iter().filter_map(|it| it.day).max();
        let limit = self.before.instant.filter(|_| self.follows_clock).map(|previous| {
            cut(&detail.aggregates, previous.with_timezone(flow.instant.offset()).date_naive(), None).max(latest)
        });
        let cut = cut(&detail.aggregates, today, limit.flatten());
        let cut = cut.filter(|cut| Some(*cut) > rows.cut);
        Ok(Rebuild { periods, frozen, cut, earlier_cut: rows.cut, writes: rows.writes })
    }
}

fn touched(earlier: &[PeriodSignature], now: &[PeriodSignature]) -> BTreeSet<Option<NaiveDate>> {
    let [earlier, now] =
        [earlier, now].map(|all| all.iter().map(|it| (it.day, &it.signature)).collect::<BTreeMap<_, _>>());
    earlier.keys().chain(now.keys()).filter(|day| earlier.get(day) != now.get(day)).copied().collect()
}

/// The longest `keep` counts, and the cut moves back until it divides no period of any aggregate.
fn cut(aggregates: &[Sibling], today: NaiveDate, limit: Option<NaiveDate>) -> Option<NaiveDate> {
    let grains: Vec<Period> = aggregates.iter().map(|aggregate| aggregate.grain).collect::<Option<_>>()?;
    let mut cut =
        aggregates.iter().filter_map(|aggregate| aggregate.keep).map(|keep| Periods::start(keep, today)).min()?;
    cut = limit.map_or(cut, |limit| cut.min(limit));
    while let Some(earlier) = grains.iter().map(|grain| grain.start(cut)).find(|start| *start < cut) {
        cut = earlier;
    }
    Some(cut)
}
