//! What the load compiler needs of a warehouse.

use super::LoadContext;
use super::change_set::ChangeSet;
use super::state::LoadState;
use crate::api::{Heading, Statement};
use crate::project::{Table, WarehouseKind};

/// Answers the questions that planning a step takes.
pub trait Catalog {
    /// For the warehouse's own statements. No strategy asks.
    fn kind(&self) -> WarehouseKind;

    fn load_state(&self, table: &Table) -> Result<LoadState, String>;

    /// None if there is no such table or view.
    fn columns(&self, table: &Table) -> Result<Vec<Heading>, String>;

    /// For a query whose columns are all text.
    fn rows(&self, query: &str) -> Result<Vec<Vec<Option<String>>>, String>;

    fn value(&self, query: &str) -> Result<Option<String>, String> {
        Ok(self.rows(query)?.concat().pop().flatten())
    }
}

/// Columns that the warehouse will hold unique, so that a step must not leave a repeat of them.
pub struct UniqueKey {
    pub constraint: String,
    pub columns: Vec<String>,
}

/// A warehouse as it was found for one step's target. It alone knows how rows are written.
pub trait Warehouse {
    /// As a subquery: these columns of a table, and in [`ROW`](super::change_set::ROW) a value that tells each row from
    /// all others until the step's transaction ends.
    fn located_rows(&self, table: &Table, columns: &[&String]) -> String;

    /// The keys that it will begin to enforce once the step's rows have committed.
    fn new_keys(&self) -> Vec<UniqueKey>;

    /// Whether it has nothing to catch up on, so that a step with no new rows can be passed over.
    fn is_up_to_date(&self) -> bool;

    /// What helps it to compare the work table with the stored rows.
    fn prepare(&self, step: &LoadContext) -> Vec<Statement>;

    /// Executes `diff`, which works out the change set, then applies that and executes `checks`. All of it commits or
    /// none does. Upkeep may follow the commit.
    fn apply(
        &self,
        step: &LoadContext,
        diff: Vec<Statement>,
        changes: &ChangeSet,
        checks: Vec<Statement>,
    ) -> Vec<Statement>;

    /// The same for a change set that leaves the target's rows alone.
    fn apply_state(&self, changes: &ChangeSet) -> Vec<Statement>;
}
