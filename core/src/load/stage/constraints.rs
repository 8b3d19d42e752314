//! Constraints that hold between rows, which are checked against the target as it will be after the write.

use crate::api::{Attempt, Effect, Phase, Statement};
use crate::compile::constraint::{Violation, repeats, same_key};
use crate::compile::value_error;
use crate::flow::{ResolvedConstraint, Test};
use crate::load::work::{self, IS_GOOD, STATUS, WORK, violates};
use crate::load::{LoadContext, UniqueKey, compare};
use crate::sql::{Text, indented, names, subquery};

const FIND_VIOLATIONS: &str = "check.find_violations";

/// Which rows the target will hold after the write, as conditions.
#[derive(Default)]
pub struct Afterwards {
    /// On a good row of the work table, `new`, where not all are written.
    pub written: Option<String>,
    /// On a stored row, `old`, where any stays as it is.
    pub kept: Option<String>,
}

impl Afterwards {
    /// As a subquery: these columns of those rows.
    pub fn rows(&self, step: &LoadContext, columns: &[String]) -> String {
        let is_written = compare::all([IS_GOOD.to_owned()].into_iter().chain(self.written.clone()));
        let mut rows = format!("SELECT {} FROM {WORK} AS new WHERE {is_written}", names(columns));
        if let Some(kept) = &self.kept {
            rows += &format!("\nUNION ALL\nSELECT {} FROM {} AS old WHERE {kept}", names(columns), step.table());
        }
        subquery(&rows)
    }
}

/// For a constraint on one row, or for the reason of any.
pub fn violation(step: &LoadContext, constraint: &ResolvedConstraint) -> Violation {
    step.compiled.violation(constraint, &|columns| Afterwards::default().rows(step, columns))
}

/// Rejects the rows that break one, all at once for each. Without their source values they can't be kept, so a step that
/// isn't traced starts again.
pub fn check(step: &LoadContext, afterwards: &Afterwards) -> Vec<Statement> {
    let mut plan = Vec::new();
    for (position, constraint) in step.flow.constraints.iter().enumerate().filter(|(_, it)| it.depends_on_other_rows())
    {
        let condition = broken_by(step, constraint, afterwards);
        let name = format!("Check {}: {}", constraint.name, constraint.describe());
        let sql = format!("SELECT count(*) FROM {WORK} AS new\nWHERE {condition}");
        let find = Phase::Settle.statement(FIND_VIOLATIONS, name, sql);
        if !step.is_traced() {
            plan.push(find.with(Effect::Probe(Attempt::Traced)));
            continue;
        }
        let status = format!("CASE WHEN {condition} THEN {} ELSE {STATUS} END", violates(position));
        let sql = work::create(WORK, &format!("SELECT * REPLACE ({status} AS {STATUS})\nFROM {WORK} AS new"));
        plan.extend([find, Phase::Settle.statement("check.reject", "Reject those rows", sql).only_if(FIND_VIOLATIONS)]);
    }
    plan
}

fn broken_by(step: &LoadContext, constraint: &ResolvedConstraint, afterwards: &Afterwards) -> String {
    let violation = step.compiled.violation(constraint, &|columns| afterwards.rows(step, columns));
    let mut conditions = vec![IS_GOOD.to_owned(), violation.condition];
    if matches!(constraint.test, Test::Unique | Test::Reference { .. }) {
        conditions.extend(afterwards.written.clone());
    }
    // A row keeps a unique value that it is stored with, against any newcomer.
    if constraint.test == Test::Unique && afterwards.kept.is_some() && !step.key.is_empty() {
        let same = same_key(&constraint.columns, &constraint.columns);
        conditions.push(format!(
            "NOT EXISTS (SELECT 1 FROM {} AS old WHERE {} AND {same})",
            step.table(),
            step.on_key()
        ));
    }
    conditions.join("\n  AND ")
}

/// The warehouse begins to enforce a key after the rows have committed, so it must be known by then that it can.
pub fn check_new_keys(step: &LoadContext, afterwards: &Afterwards) -> Vec<Statement> {
    if afterwards.kept.is_none() || !step.slice.is_last() {
        return Vec::new();
    }
    let guard = |UniqueKey { constraint, columns }| {
        let start = format!("the unique index for {constraint} can't be built: several stored rows have ");
        let values = value_error::values(columns.iter().map(String::as_str));
        let repeats = subquery(&repeats(&columns, &indented(&afterwards.rows(step, &columns))));
        let sql = format!("SELECT {} || {values}\nFROM {repeats}\nORDER BY 1\nLIMIT 1", Text(&start));
        Phase::Check
            .statement("check.new_key", format!("Check the stored rows for {constraint}"), sql)
            .with(Effect::Guard)
    };
    step.warehouse.new_keys().into_iter().map(guard).collect()
}
