//! A dimension whose members have parents.

use super::{Writing, dimension};
use crate::load::sql::work::Work;
use crate::load::{Effect, Phase, Statement};

pub fn writing(work: &Work) -> Writing {
    let mut writing = dimension::writing(work, work.holds_a_rejected_member());
    let step = |phase: Phase, name: &str, sql: Option<String>| sql.map(|sql| Statement::new(phase, name, sql));
    writing.preparations.extend(step(Phase::Settle, "Walk down from the roots", work.reach(&writing.outcome)));
    writing.preparations.push(Statement::new(Phase::Settle, "Check the depth", work.too_deep()).with(Effect::Guard));
    writing.preparations.extend(step(Phase::Collect, "Number the siblings", work.number_siblings()));
    writing.statements.extend(step(Phase::Write, "Build the tree", work.build_tree()));
    writing.statements.extend(step(Phase::Write, "Fill the columns that follow from it", work.fill_tree_columns()));
    writing
        .statements
        .extend(step(Phase::Write, "Check their lengths", work.too_long()).map(|s| s.with(Effect::Guard)));
    writing.statements.extend(step(Phase::Write, "Write the closure", Some(work.write_closure())));
    writing
}
