//! Erasing a person.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Run, StepRun};
use crate::project::DatastoreRef;

/// `POST /api/erase` gives an [`Erasure`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskErase {
    pub datastore: DatastoreRef,
    /// A value for each column of the member's key.
    pub key: BTreeMap<String, String>,
    /// Without it nothing changes, and the answer says what would.
    #[serde(default)]
    pub yes: bool,
}

/// It has neither the member's key nor any of its values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Erasure {
    pub is_done: bool,
    pub tables: Vec<ErasedTable>,
    /// Rejects, rows that wait or miss a member, and an inbox's rows without a partner.
    pub carried_rows: u64,
    /// The tables that keep some of the member's values. With any, the command exits 1.
    pub unreached: Vec<UnreachedTable>,
    /// Other places that may have them, each in a sentence.
    pub out_of_reach: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ErasedTable {
    pub datastore: DatastoreRef,
    pub rows: u64,
    /// The columns that become NULL, and those that take a token because they hold a key.
    pub blanked: Vec<String>,
    pub replaced: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct UnreachedTable {
    pub datastore: DatastoreRef,
    pub columns: Vec<String>,
    pub reason: String,
}

impl Run {
    /// Without any text that may quote a row, in the steps that are concerned.
    #[must_use]
    pub fn without_values(self, is_concerned: &dyn Fn(&str) -> bool) -> Self {
        let step = |step: StepRun| if is_concerned(&step.interface) { without_values(step) } else { step };
        let mut run = Self { steps: self.steps.iter().cloned().map(step).collect(), ..self };
        for export in run.deliveries.iter_mut().filter(|it| it.has_failed && it.name != super::Delivery::WEBHOOK) {
            export.outcome = "it could not be written".to_owned();
        }
        run
    }
}

fn without_values(step: StepRun) -> StepRun {
    let mut step = step.without_undeclared();
    if let Some(rehearsed) = &mut step.rehearsed {
        rehearsed.before.rows.clear();
        rehearsed.after.rows.clear();
    }
    step
}
