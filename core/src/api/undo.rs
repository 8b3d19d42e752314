//! Taking runs back.

use serde::{Deserialize, Serialize};

use crate::words::{plural, series};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct AskUndo {
    /// Goes back to before this run. Without it, the latest run that changed anything is taken back.
    pub run: Option<i64>,
    /// The runs that the preview listed. The undo is refused if it would now take back others.
    pub shown: Option<Vec<i64>>,
}

/// What an undo does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Undo {
    /// The runs that it takes back, oldest first.
    pub runs: Vec<i64>,
    pub tables: Vec<TableUndo>,
    /// A sentence for each input of those runs that can't be read again as it was.
    pub lost_inputs: Vec<String>,
}

impl Undo {
    pub const NO_ROWS: &str = "No table's rows change. Watermarks, rejects and the record of loaded files go back.";

    /// `run 7`, or `runs 7 and 8`.
    pub fn title(&self) -> String {
        let runs: Vec<String> = self.runs.iter().map(i64::to_string).collect();
        format!("{} {}", if runs.len() > 1 { "runs" } else { "run" }, series(&runs))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TableUndo {
    pub table: String,
    /// The rows that go, and those that come back. A row that was updated is among both.
    pub removed: u64,
    pub restored: u64,
    /// The runs made the table.
    pub is_dropped: bool,
    /// They changed its columns.
    pub has_other_columns: bool,
}

impl TableUndo {
    pub fn describe(&self) -> String {
        if self.is_dropped {
            return format!("the table goes, with its {}", plural(self.removed, "row"));
        }
        let parts = [
            (self.removed > 0).then(|| format!("{} taken out", plural(self.removed, "row"))),
            (self.restored > 0).then(|| format!("{} put back", plural(self.restored, "earlier row"))),
            self.has_other_columns.then(|| "its columns as they were".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
