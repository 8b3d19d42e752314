//! What became of a step's rows, in numbers.

use std::collections::BTreeMap;

use super::LoadContext;
use super::change_set::{CHANGES, OUTCOME, counted_as};
use super::missing_members::{self, Misses};
use super::work::{
    CORRECTED, DELETING, DISMISSED, EXPIRED, IS_RETRIED, SKIPPED, STATUS, SUPERSEDED, WAITING, WORK, none_of,
};
use crate::api::{Counts, Effect, Outcome, Phase, Statement};
use crate::project::Strategy;

/// What the statements of one slice have counted.
#[derive(Debug, Default)]
pub struct Tally {
    counted: BTreeMap<&'static str, u64>,
    pub rejected_by: BTreeMap<String, u64>,
    pub misses: Misses,
}

impl Tally {
    pub fn get(&self, outcome: Outcome) -> u64 {
        self.counted.get(outcome.word()).copied().unwrap_or_default()
    }

    pub fn add(&mut self, outcome: Outcome, rows: u64) {
        *self.counted.entry(outcome.word()).or_default() += rows;
    }

    /// Takes a row of a statement with [`Effect::Counts`].
    pub fn add_row(&mut self, row: &[Option<String>]) {
        let [Some(word), constraint, Some(rows)] = row else { return };
        let Some((outcome, rows)) = Outcome::ALL.iter().find(|it| it.word() == word).zip(rows.parse().ok()) else {
            return;
        };
        if *outcome == Outcome::Unmatched {
            return self.misses.add(constraint.as_deref().unwrap_or_default(), rows);
        }
        self.add(*outcome, rows);
        if let Some(constraint) = constraint {
            *self.rejected_by.entry(constraint.clone()).or_default() += rows;
        }
    }

    /// A slice that didn't commit wrote nothing, whatever its statements had counted.
    pub fn counts(&self, strategy: Strategy, has_committed: bool) -> Counts {
        // A direct write has no work table to count, and inserts each row.
        let given = self.counted.get(Outcome::Read.word()).copied().unwrap_or(self.get(Outcome::Inserted));
        let repaired = if has_committed { self.get(Outcome::Repaired) } else { 0 };
        let read = given + repaired;
        let rejected = self.get(Outcome::Rejected);
        let seen = Counts { read, retried: self.get(Outcome::Retried) + repaired, rejected, ..Counts::default() };
        if !has_committed {
            return seen;
        }
        let [inserted, updated, deleted] =
            [Outcome::Inserted, Outcome::Updated, Outcome::Deleted].map(|it| self.get(it));
        let (changed, removed) = match strategy {
            Strategy::Snapshot => (self.get(Outcome::Effective), self.get(Outcome::Ended)),
            Strategy::Own => (self.get(Outcome::Effective), 0),
            _ => (inserted + updated, deleted),
        };
        let written = changed + removed;
        let [superseded, dismissed, waiting, expired] =
            [Outcome::Superseded, Outcome::Dismissed, Outcome::Waiting, Outcome::Expired].map(|it| self.get(it));
        // A deletion that finds nothing to delete has been overtaken.
        let superseded = superseded + self.get(Outcome::Deleting).saturating_sub(removed);
        Counts {
            inserted,
            updated: updated + repaired,
            deleted: deleted + self.get(Outcome::Missing),
            unchanged: given.saturating_sub(written + superseded + rejected + dismissed + waiting + expired),
            trimmed: self.get(Outcome::Trimmed),
            superseded,
            dismissed,
            waiting,
            expired,
            slices: 1,
            ..seen
        }
    }
}

/// `rejects` is a query that counts those in the same way.
pub fn count_staged(step: &LoadContext, rejects: Option<String>) -> Statement {
    let count = |outcome: Outcome, condition: &str| {
        format!("SELECT {}, NULL, CAST(count(*) AS VARCHAR) FROM {WORK} WHERE {condition}", counted_as(outcome))
    };
    let is_read = none_of(&[SKIPPED, CORRECTED]);
    let set_aside = [SKIPPED, SUPERSEDED, WAITING, EXPIRED, DISMISSED, DELETING].join(", ");
    let mut parts = vec![
        count(Outcome::Read, &is_read),
        format!(
            "SELECT {STATUS}, NULL, CAST(count(*) AS VARCHAR) FROM {WORK} WHERE {STATUS} IN ({set_aside}) GROUP BY 1"
        ),
    ];
    if step.is_traced() {
        parts.push(count(Outcome::Retried, &format!("{IS_RETRIED} AND {is_read}")));
    }
    parts.extend(rejects.into_iter().chain(super::deliveries::unjoined::count(step)));
    parts.extend(missing_members::count(step));
    Phase::Check.statement("check.count", "Count the rows by status", parts.join("\nUNION ALL ")).with(Effect::Counts)
}

pub fn count_changes() -> Statement {
    let sql = format!("SELECT {OUTCOME}, NULL, CAST(count(*) AS VARCHAR) FROM {CHANGES} GROUP BY 1");
    Phase::Diff.statement("diff.count", "Count the changes", sql).with(Effect::Counts)
}
