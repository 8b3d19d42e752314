//! The statements that a step ran, and where its time went.

use serde::{Deserialize, Serialize};

use super::{Phase, Statement, StepRun};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Executed {
    /// Empty in runs of version 0.1.0.
    #[serde(default)]
    pub id: String,
    pub name: String,
    pub phase: Phase,
    pub sql: String,
    /// Why it was left out, in which case it has no SQL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<String>,
    /// The rows that it wrote or found, where it counts any.
    pub rows: Option<u64>,
    pub seconds: f64,
}

impl Executed {
    pub fn of(Statement { id, name, phase, sql, .. }: &Statement, seconds: f64) -> Self {
        Self {
            id: id.clone(),
            name: name.clone(),
            phase: *phase,
            sql: sql.clone(),
            left_out: None,
            rows: None,
            seconds,
        }
    }
}

impl StepRun {
    /// The seconds of each kind of work that it did, which add up to its own. All that is no statement is planning.
    pub fn time_spent(&self) -> Vec<(&'static str, f64)> {
        let kinds = [
            ("reading", Phase::Read..=Phase::Stage),
            ("checking", Phase::Check..=Phase::Settle),
            ("writing", Phase::Diff..=Phase::Write),
            ("finishing", Phase::Finish..=Phase::OnFailure),
        ];
        let spent = kinds.map(|(kind, phases)| {
            (kind, self.statements.iter().filter(|it| phases.contains(&it.phase)).map(|it| it.seconds).sum::<f64>())
        });
        let planning = self.seconds - spent.iter().map(|(_, seconds)| seconds).sum::<f64>();
        [("planning", planning)].into_iter().chain(spent).filter(|(_, seconds)| *seconds > 0.0).collect()
    }
}
