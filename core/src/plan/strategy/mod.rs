//! How checked rows reach the target. Each strategy is one file, and knows nothing of the others.

mod append;
mod merge;
mod replace;

use super::Statement;
use crate::project::Strategy;
use crate::sql::write::Work;

pub struct Writing {
    /// The rows that will be written, as they will be stored. Constraints are checked on these.
    pub incoming: String,
    /// The stored rows that will stay as they are, if any will.
    pub kept: Option<String>,
    pub statements: Vec<Statement>,
}

pub fn writing(work: &Work) -> Writing {
    match work.target.strategy {
        Strategy::Replace => replace::writing(work),
        Strategy::Append => append::writing(work),
        Strategy::Merge => merge::writing(work),
    }
}
