//! What has become of rows that the flow gives: whether the target has them, and why not.

use super::back::identifying_columns;
use super::listing::{Cell, Listing};
use super::{Connection, Tracer, hop, it_or};
use crate::api::{Hop, MALFORMED_ROW, TracedRows, Verdict};
use crate::compile::constraint::{same_values, text_list};
use crate::compile::ctes::Ctes;
use crate::compile::dataset::marks::Stage;
use crate::compile::{ERRORS, erasure, value_error};
use crate::flow::{CHANGED_ON, DELETES, ResolvedConstraint, Target, Test, is_bookkeeping};
use crate::load::carried::reasons;
use crate::load::carried::rejects::QUOTING_RULES;
use crate::load::stage::target_columns;
use crate::load::state::{self, CARRIED, LOAD_STATE};
use crate::sql::{self, Name, Text, joined, time};
use crate::types::DataType;
use crate::words::counted;

/// On a row: the status and the reason of the carried row that it is, and why a load would reject it.
const STATUS: Name = Name("#sw carried status");
const REASON: Name = Name("#sw carried reason");
const FAULT: Name = Name("#sw fault");

/// One thing that can have become of a row.
struct Fate {
    /// On `new`.
    test: String,
    verdict: Verdict,
    /// `{}` stands for the rows.
    text: &'static str,
    has_reason: bool,
    is_stored: bool,
}

/// The result's rows, with a bad value as it came.
pub(super) fn listing<'a, C>(tracer: &Tracer<C>, result: &'a Stage) -> Listing<'a> {
    let mut listing = Listing::of(tracer.compiled, &result.rows, "");
    for cell in listing.cells.iter_mut().filter(|_| tracer.flow.target.is_some()) {
        cell.text = value_error::shown(&cell.heading.name);
    }
    listing
}

/// The first that holds decides.
fn fates<C>(Tracer { flow, compiled, stored, .. }: &Tracer<C>, target: &Target) -> Vec<Fate> {
    let fate = |test: String, verdict, text| Fate { test, verdict, text, has_reason: false, is_stored: false };
    let faulty = |test: String, verdict, text| Fate { has_reason: true, ..fate(test, verdict, text) };
    let carried = |status: &str| format!("{STATUS} = {}", Text(status));
    let is_stored = |columns: &[String]| {
        let has = |name: &String| target.datastore.columns.get(name).is_some_and(|it| stored.has(name, &it.data_type));
        match !columns.is_empty() && columns.iter().all(has) {
            true => {
                format!("EXISTS (SELECT 1 FROM {} AS old WHERE {})", sql::table(&target.table), same_values(columns))
            }
            false => "false".to_owned(),
        }
    };
    let mapped: Vec<String> = flow.body.columns.iter().filter(|column| !is_bookkeeping(column)).cloned().collect();
    let mut fates = vec![
        faulty(carried("open"), Verdict::Stopped, "has rejected {}"),
        faulty(carried("dismissed"), Verdict::Stopped, "has rejected {}, and the reject is dismissed"),
        faulty(carried("corrected"), Verdict::Warned, "has rejected {}, and the next run takes the correction"),
        fate(carried("waiting"), Verdict::Warned, "keeps {} waiting, as a change that is later than the last run"),
    ];
    fates.extend(target.load.deletes.then(|| fate(DELETES.to_owned(), Verdict::Ended, "takes {} as a deletion")));
    fates.extend([
        faulty(format!("{FAULT} IS NOT NULL"), Verdict::Stopped, "would reject {}"),
        Fate { is_stored: true, ..fate(is_stored(&mapped), Verdict::Passed, "has {}") },
    ]);
    if let Some(from) = target.load.earliest().filter(|_| target.load.is_timed) {
        let text = "leaves {} out, as a change from before the first day that it loads";
        fates.push(fate(format!("{CHANGED_ON} < {}", time(from)), Verdict::Stopped, text));
    }
    let text = "has other values for {}: either no run has loaded these yet, or the load keeps those that it has";
    fates.push(fate(is_stored(&identifying_columns(flow)), Verdict::Warned, text));
    if let Some(date) = compiled.own_date.as_ref().filter(|_| stored.has_state) {
        let cut = format!("(SELECT max(cut) FROM {LOAD_STATE} WHERE {})", state::of(&target.table));
        fates.push(fate(format!("try({date}) < {cut}"), Verdict::Ended, "no longer keeps {}: that period was trimmed"));
    }
    fates.push(fate("true".to_owned(), Verdict::Warned, "lacks {}, which the flow gives and no run has stored"));
    fates
}

/// On `new`: why a load would reject it, as far as the row alone tells.
fn fault<C>(Tracer { flow, compiled, .. }: &Tracer<C>) -> String {
    let is_own = |it: &&ResolvedConstraint| !it.depends_on_other_rows() && !matches!(it.test, Test::Reference { .. });
    let broken = flow.constraints.iter().filter(is_own).map(|constraint| {
        let violation = compiled.violation(constraint, &|_| String::new());
        format!(" WHEN {} THEN {}", violation.condition, violation.reason)
    });
    format!("CASE WHEN {} IS NOT NULL THEN {}{} END", Name(ERRORS), reasons(), joined(broken, ""))
}

/// As a subquery: the target's carried rows, one for each identity.
fn carried_rows<C>(tracer: &Tracer<C>, target: &Target) -> String {
    if !tracer.stored.has_state {
        return format!("(SELECT NULL::VARCHAR AS identity, NULL::VARCHAR AS {STATUS}, NULL::VARCHAR AS {REASON})");
    }
    let hidden = text_list(QUOTING_RULES.into_iter().filter(|_| tracer.is_for_viewer));
    let reason = format!("CASE WHEN list_contains({hidden}, rule) THEN {} ELSE reason END", Text(MALFORMED_ROW));
    format!(
        "(SELECT identity, arg_max(status, id) AS {STATUS}, arg_max({reason}, id) AS {REASON} FROM {CARRIED} WHERE {} GROUP BY identity)",
        state::of(&target.table)
    )
}

/// A hop for each thing that has become of the result's rows that meet a condition.
pub(super) fn hops<C: Connection>(
    tracer: &Tracer<C>,
    ctes: &Ctes,
    result: &Stage,
    condition: &str,
) -> Result<Vec<Hop>, C::Error> {
    let mut listing = listing(tracer, result).without_places();
    let Some((target, trace)) = tracer.flow.target.as_ref().zip(tracer.compiled.trace.as_ref()) else {
        let rows = listing.only(condition.to_owned()).rows(ctes, tracer.connection)?;
        let given =
            hop(result, Verdict::Passed, "Step", &result.body, format!("gives {}", counted(rows.rows.total, "row")));
        return Ok(Vec::from_iter((rows.rows.total > 0).then_some(Hop { rows: Some(rows), ..given })));
    };
    let own = format!(
        "SELECT {}, {}, {} AS \"#sw own\" FROM {} WHERE {condition}",
        target_columns(tracer.flow).join(", "),
        Name(ERRORS),
        erasure::identity(tracer.flow, &trace.identity),
        ctes.name(&result.rows)
    );
    listing.from = Some(format!(
        "(SELECT new.*, {STATUS}, {REASON}\nFROM (SELECT *, {} AS {FAULT} FROM ({own}) AS new) AS new\n\
         LEFT JOIN {} AS carried ON carried.identity = new.\"#sw own\") AS new",
        fault(tracer),
        carried_rows(tracer, target)
    ));
    let reason = format!("CASE WHEN {STATUS} IN ('open', 'dismissed', 'corrected') THEN {REASON} ELSE {FAULT} END");
    listing.cells.insert(0, Cell::new("reason", DataType::text(), reason));

    let fates = fates(tracer, target);
    let whens = fates.iter().enumerate().map(|(position, fate)| format!("\n  WHEN {} THEN '{position}'", fate.test));
    let one = |(position, mut found): (String, TracedRows)| {
        let fate = fates.get(position.parse::<usize>().ok()?)?;
        let mut text = fate.text.replace("{}", &it_or(found.rows.total));
        // The reason of a single row is part of the sentence.
        if !fate.has_reason || found.rows.total == 1 {
            found.rows.columns.remove(0);
            let reasons = found.rows.rows.iter_mut().filter_map(|row| row.remove(0)).collect::<Vec<_>>();
            text.extend(reasons.first().filter(|_| fate.has_reason).map(|reason| format!(": {reason}")));
        }
        found.table = fate.is_stored.then(|| target.reference.clone());
        Some(Hop { rows: Some(found), ..hop(result, fate.verdict, "Target", target.reference.to_string(), text) })
    };
    let found = listing.by_kind(&format!("CASE{}\nEND", joined(whens, "")), ctes, tracer.connection)?;
    Ok(found.into_iter().filter_map(one).collect())
}
