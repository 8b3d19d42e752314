//! What `verify` finds between a target and its sources: the changes that a load would make, and the rows that are meant
//! to differ.

use crate::api::{Discrepancy, Outcome};
use crate::flow::is_bookkeeping;
use crate::load::change_set::{self, CHANGES, DELETE, INSERT, OP, OUTCOME, ROW, UPDATE, counted_as};
use crate::load::strategy::{append, missing, multiset};
use crate::load::work::{DISMISSED, EXPIRED, IS_REJECTED, STATUS, WAITING, WORK, qualified};
use crate::load::{LoadContext, any_differs};
use crate::project::{Missing, Role, Strategy};
use crate::sql::{Name, Text, joined};

pub struct Comparison {
    pub kind: Discrepancy,
    /// Gives the number of rows, as text.
    pub count: String,
    /// Gives the first few: whether the row is `stored` or the `source`'s, and then each compared column as text.
    pub rows: String,
}

const SHOWN: usize = 10;

/// The columns that a comparison shows.
pub fn compared_columns<'a>(step: &LoadContext<'a>) -> Vec<&'a String> {
    let is_shown = |name: &&String| {
        let role = step.target.datastore.columns[*name].role;
        let is_filled = matches!(role, Some(Role::Period | Role::ValidFrom | Role::ValidTo | Role::Deleted));
        let is_computed = step.strategy() == Strategy::Own && !role.is_some_and(Role::is_audit);
        !is_bookkeeping(name) && (step.mapped().contains(name) || is_filled || is_computed)
    };
    step.target.datastore.columns.keys().filter(is_shown).collect()
}

/// `from` names a stored row `old`, one from the source `new`, or both.
fn comparison(step: &LoadContext, kind: Discrepancy, sides: &[&str], from: &str) -> Comparison {
    let columns = compared_columns(step);
    let row = |side: &&str| {
        let values = columns.iter().map(|column| format!("CAST({side}.{} AS VARCHAR)", Name(column)));
        format!("[{}, {}]", Text(if *side == "old" { "stored" } else { "source" }), joined(values, ", "))
    };
    let rows = format!(
        "SELECT {} FROM (SELECT unnest(pair) AS cells FROM (\nSELECT [{}] AS pair FROM {from}\nORDER BY {} LIMIT {SHOWN}\n))",
        joined((1..=columns.len() + 1).map(|index| format!("cells[{index}]")), ", "),
        joined(sides.iter().map(row), ", "),
        qualified(sides[0], &columns).join(", ")
    );
    Comparison { kind, count: format!("SELECT CAST(count(*) AS VARCHAR) FROM {from}"), rows }
}

/// They follow [`step::compare`](crate::load::step::compare).
pub fn comparisons(step: &LoadContext) -> Vec<Comparison> {
    let (load, stored) = (&step.target.load, change_set::stored_rows(step));
    let is_append = step.strategy() == Strategy::Append;
    // A member's current version was another when an incremental load took the row.
    let is_by_key = matches!(step.strategy(), Strategy::Append | Strategy::Merge);
    let drifts = if is_by_key && load.is_incremental { append::columns_of_current_versions(step) } else { Vec::new() };
    let differs = any_differs(step, compared_columns(step).into_iter().filter(|column| !drifts.contains(column)));
    let pairs = format!("{CHANGES} AS new JOIN {stored} AS old ON old.{ROW} = new.{ROW}");
    let goes = format!(
        "({OP} = {DELETE} OR {OUTCOME} IN ({}))",
        [Outcome::Missing, Outcome::Deleted].map(counted_as).join(", ")
    );
    let with_status = |kind, test: String| comparison(step, kind, &["new"], &format!("{WORK} AS new WHERE {test}"));
    let mut all = vec![
        comparison(step, Discrepancy::Absent, &["new"], &format!("{CHANGES} AS new WHERE {OP} = {INSERT}")),
        comparison(
            step,
            if is_append { Discrepancy::Unrevised } else { Discrepancy::Different },
            &["old", "new"],
            &format!("{pairs} WHERE {OP} = {UPDATE} AND {goes} IS NOT TRUE AND {differs}"),
        ),
        comparison(
            step,
            if is_append { Discrepancy::Kept } else { Discrepancy::Extra },
            &["old"],
            &format!("{pairs} WHERE {goes}"),
        ),
        with_status(Discrepancy::Rejected, format!("{IS_REJECTED} OR {STATUS} = {DISMISSED}")),
        with_status(Discrepancy::Waiting, format!("{STATUS} = {WAITING}")),
        with_status(Discrepancy::Expired, format!("{STATUS} = {EXPIRED}")),
    ];
    if step.scope.rebuild.is_some() {
        let frozen = format!("{stored} AS old WHERE {} IS NOT TRUE", multiset::scope_condition(step));
        all.push(comparison(step, Discrepancy::Frozen, &["old"], &frozen));
    } else if !step.key.is_empty() {
        // The source lacks their key, and a load leaves them.
        let is_open = match load.missing {
            Missing::Close => format!("{} AND {}", step.undeleted_condition(), step.current_condition()),
            _ => "true".to_owned(),
        };
        let is_unchanged =
            format!("NOT EXISTS (SELECT 1 FROM {CHANGES} AS new WHERE {OP} IS NOT NULL AND new.{ROW} = old.{ROW})");
        let kept =
            format!("{stored} AS old WHERE {is_open} AND {} AND {is_unchanged}", missing::absent_condition(step));
        all.push(comparison(step, Discrepancy::Kept, &["old"], &kept));
    }
    all
}
