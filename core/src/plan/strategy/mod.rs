//! How checked rows reach the target. Each strategy is one file, and knows nothing of the others.

mod append;
mod merge;
mod replace;

use super::Statement;
use crate::project::Strategy;
use crate::sql::work::{Outcome, Work};

pub struct Writing {
    /// Constraints are checked against this.
    pub outcome: Outcome,
    /// Whether a reject is tried again once the source no longer has its row.
    pub carries_rejects: bool,
    /// What must happen before the constraints are checked.
    pub preparations: Vec<Statement>,
    pub statements: Vec<Statement>,
}

pub fn writing(work: &Work) -> Writing {
    match work.target.load.strategy.unwrap_or_default() {
        Strategy::Replace => replace::writing(work),
        Strategy::Append => append::writing(work),
        Strategy::Merge => merge::writing(work),
    }
}
