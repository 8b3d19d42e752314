//! What became of a project's tests.

use serde::{Deserialize, Serialize};

use super::{Heading, RowValues};
use crate::diagnostic::Diagnostic;
use crate::project::{TestRow, TestValue};

/// `POST /api/tests` gives a [`TestOutcome`] for each test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskTests {
    /// Tests, or interfaces for all of theirs. None means every test.
    #[serde(default)]
    pub names: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TestOutcome {
    pub name: String,
    pub interface: String,
    pub seconds: f64,
    /// What kept it from running to its end: errors of its own file, or of its interface.
    pub errors: Vec<Diagnostic>,
    /// They end with one that has a fault.
    pub runs: Vec<TestRunOutcome>,
}

impl TestOutcome {
    pub fn has_passed(&self) -> bool {
        self.errors.is_empty() && self.runs.iter().all(TestRunOutcome::has_passed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TestRunOutcome {
    /// It failed where it should have loaded, or the other way round.
    pub fault: Option<String>,
    pub rows: ComparedRows,
    pub rejects: ComparedRows,
}

impl TestRunOutcome {
    pub fn has_passed(&self) -> bool {
        self.fault.is_none() && self.rows.agree() && self.rejects.agree()
    }
}

/// The rows that there are after a run, beside those that its test expects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ComparedRows {
    /// Whether the test says what they must be.
    pub is_checked: bool,
    pub columns: Vec<Heading>,
    /// The columns that a test of them would check: not those that tell which run wrote a row, or a reject's reason.
    pub lasting_columns: Vec<String>,
    /// One for each expected row, in order, and then one for each other row that was found.
    pub rows: Vec<ComparedRow>,
    /// How many more rows were found than are listed.
    pub left_out: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ComparedRow {
    /// The columns that are checked, with their values as DuckDB writes them.
    pub expected: Option<RowValues>,
    /// A value for each column.
    pub found: Option<Vec<Option<String>>>,
    /// Where it has both: the columns in which they differ.
    pub differing: Vec<String>,
}

impl ComparedRow {
    pub fn agrees(&self) -> bool {
        self.expected.is_some() && self.found.is_some() && self.differing.is_empty()
    }
}

impl ComparedRows {
    pub fn agree(&self) -> bool {
        !self.is_checked || (self.left_out == 0 && self.rows.iter().all(ComparedRow::agrees))
    }

    /// What a test would have to expect, to agree. A row checks the columns that it does now, and a new one all that
    /// the others check.
    pub fn as_expected(&self) -> Vec<TestRow> {
        let checks = |row: &ComparedRow, name: &String| row.expected.iter().flatten().any(|(own, _)| own == name);
        let names = self.columns.iter().map(|column| &column.name);
        let mut usual: Vec<&String> = names.filter(|name| self.rows.iter().any(|row| checks(row, name))).collect();
        if usual.is_empty() {
            usual.extend(&self.lasting_columns);
        }
        let expected = |row: &ComparedRow| {
            let is_kept =
                |name: &String| if row.expected.is_some() { checks(row, name) } else { usual.contains(&name) };
            let cells = self.columns.iter().zip(row.found.as_ref()?).filter(|(column, _)| is_kept(&column.name));
            Some(cells.map(|(column, value)| (column.name.clone(), TestValue(value.clone()))).collect())
        };
        self.rows.iter().filter_map(expected).collect()
    }
}
