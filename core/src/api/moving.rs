//! Moving a warehouse to another kind.

use serde::{Deserialize, Serialize};

use crate::project::WarehouseSetting;
use crate::words::plural;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskMove {
    pub to: WarehouseSetting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Moved {
    pub from: WarehouseSetting,
    pub to: WarehouseSetting,
    /// Without Starwright's own.
    pub tables: u64,
    pub rows: u64,
    /// What other programs had made, and the new warehouse lacks.
    pub left_behind: Vec<String>,
    /// The version that was published so that schedules load the new warehouse.
    pub published: Option<u32>,
}

impl Moved {
    pub fn sentences(&self) -> Vec<String> {
        let Self { from, to, left_behind, .. } = self;
        let (rows, tables) = (plural(self.rows, "row"), plural(self.tables, "table"));
        let mut all = vec![
            format!("Copied {rows} in {tables} to {to}, with the load state, rejects, undo data and history."),
            "The two are equal, and the project now loads the new one.".to_owned(),
        ];
        all.extend((!left_behind.is_empty()).then(|| format!("Not copied: {}.", left_behind.join("; "))));
        let published = |it| format!("Published version {it}, which differs from the last only in its warehouse.");
        all.extend(self.published.map(published));
        all.push(format!("Delete {from} and its state folder once you no longer need them: no erasure reaches them."));
        all
    }
}
