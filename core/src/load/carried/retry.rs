//! Brings earlier rejects and waiting rows into the work table, with the user's corrections.

use super::correction::applied_condition;
use super::{NOT_KEPT, POSTDATED, cell, identity, keeps_rejects, match_keys, origin, own_rows};
use crate::api::{Effect, Phase, Statement};
use crate::compile::constraint::{all_given, text_list};
use crate::compile::conversion::{Conversion, with_errors};
use crate::compile::convert::Manner;
use crate::compile::trace::{KEY, MISSED, MISSES, SOURCE};
use crate::compile::value_error::{self, ValueError};
use crate::compile::{ERRORS, ROW_ERROR, Replay};
use crate::flow::{CHANGED_ON, Node, is_bookkeeping};
use crate::load::stage::{self, span, status};
use crate::load::strategy::filtered;
use crate::load::work::{
    self, CARRIED_ID, CORRECTED, IS_GIVEN, IS_REJECTED, IS_RETRIED, KEPT_IDENTITY, KEPT_SOURCE, STATUS, WAITING, WORK,
    cte,
};
use crate::load::{LoadContext, RunMode, compare, deliveries};
use crate::project::{Column, SetOperator, fold};
use crate::sql::{Name, Text, aliased, joined, names, select, subquery, time};
use crate::types::DataType;
use std::collections::BTreeSet;

/// The corrections of rows that the source gave, and the carried rows that it didn't give again.
const DUE: &str = "temp.due";
/// The errors that the flow gives for a carried row now.
const FLOW_ERRORS: Name = Name("#sw flow errors");
/// Whether the source was read again without the row.
const WAS_READ: Name = Name("#sw was read");
const IS_POSTDATED: Name = Name("#sw is postdated");

pub fn find_due(step: &LoadContext) -> Option<Statement> {
    step.compiled.retry.as_ref()?;
    let name = "Find the carried rows that were corrected, or that the source didn't give again";
    Some(Phase::Stage.statement("stage.due", name, work::create(DUE, &due(step))).with(Effect::Due))
}

pub fn retry(step: &LoadContext) -> Option<Statement> {
    let replay = step.compiled.retry.as_ref()?;
    let ctes = [
        cte("What the flow makes of their source values now.", "texts", &texts(step, replay)),
        cte("In the target's types.", "typed", &typed(step)),
    ];
    let rows = work::with(&ctes, &status::classify(step, &still_current(step)));
    Some(Phase::Stage.statement(
        "stage.carried",
        "Run the flow over their source values, and add them to the work table",
        format!("INSERT INTO {WORK} BY NAME\n{rows}"),
    ))
}

fn due(step: &LoadContext) -> String {
    let given: String = stage::source_columns(step).iter().map(|column| format!(", new.{}", Name(column))).collect();
    let corrected = format!(
        "SELECT old.*, true AS {IS_GIVEN}{given}\nFROM {} AS old\nJOIN {WORK} AS new ON new.{CARRIED_ID} = old.id AND new.{STATUS} = {CORRECTED}",
        own_rows(step, "correction IS NOT NULL")
    );
    let takes_earlier = step.scope.mode == RunMode::Run || (step.scope.is_reload() && step.strategy().has_members());
    if !keeps_rejects(step.target) || !takes_earlier {
        return corrected;
    }
    let mut is_due = "(is_kept OR (NOT is_kept AND coalesce(CAST(correction AS VARCHAR), corrections) IS NOT NULL)) AND status IN ('open', 'corrected', 'waiting')".to_owned();
    if step.scope.before.carried.corrected && !step.scope.is_partial() {
        is_due += &format!(" AND NOT {}", applied_condition(step));
    }
    let earlier = own_rows(step, &is_due);
    // Without a key, only its place tells a row from an equal one.
    let has_key = if step.key.is_empty() { "false".to_owned() } else { all_given(step.key) };
    format!(
        "{corrected}
UNION ALL BY NAME
SELECT *, false AS {IS_GIVEN} FROM {earlier} AS old
WHERE NOT EXISTS (SELECT 1 FROM {WORK} AS new WHERE new.{CARRIED_ID} = old.id) AND NOT EXISTS (
  SELECT 1 FROM (
    SELECT {} AS identity,
      {} AS origin, {has_key} AS has_key
    FROM {WORK} WHERE {IS_REJECTED} OR {STATUS} = {WAITING}
  ) AS new
  WHERE old.correction IS NULL AND new.identity = old.identity AND (new.has_key OR new.origin IS NOT DISTINCT FROM old.origin)
)",
        identity(step),
        origin(step)
    )
}

fn mapped<'a>(step: &LoadContext<'a>) -> impl Iterator<Item = (&'a String, &'a Column)> + Clone {
    let target = step.target;
    step.mapped().iter().filter_map(move |name| target.datastore.columns.get_key_value(name))
}

/// Each column as text: the user's value, else the flow's, else its cell. A row that the flow now filters out ends here.
fn texts(step: &LoadContext, replay: &Replay) -> String {
    let errors = format!("again.{}", Name(ERRORS));
    // A row that belongs to no dataset or group any more has only its cells.
    let is_stray = format!("{errors}[1].is_absent AND {errors}[1].kind = {}", Text(value_error::UNKNOWN_GROUP));
    let has_no_source = format!("(kept.source IS NULL OR ({is_stray}) IS TRUE)");
    let is_incomplete = format!(
        "({has_no_source} OR kept.identity IS NULL OR list_bool_or(list_transform({errors}, lambda f: f['is_absent'])) IS TRUE)"
    );
    let was_lacking = format!("kept.correction IS NULL AND kept.rule IS NOT DISTINCT FROM {}", Text(NOT_KEPT));
    let is_held = format!("(kept.is_held AND kept.correction IS NULL AND NOT ({was_lacking}) AND {is_incomplete})");
    let (mut items, mut lacking) = (Vec::new(), Vec::new());
    for (name, column) in mapped(step) {
        let error = value_error::of_column(name);
        let is_absent = match step.target.file_column.as_ref() == Some(name) {
            true => "true".to_owned(),
            false => format!("({has_no_source} OR {error}.is_absent IS TRUE)"),
        };
        let (own, corrected) = (cell("kept.cells", name, column), cell("kept.correction", name, column));
        let text = format!(
            "CASE WHEN kept.correction IS NOT NULL AND ({has_no_source} OR {error} IS NOT NULL OR {corrected} IS DISTINCT FROM {own}) THEN {corrected}\n  \
             WHEN NOT {is_absent} THEN CAST(again.{} AS VARCHAR)\n  \
             WHEN NOT ({is_held} AND list_contains(kept.bad_columns, {})) THEN {own} END",
            Name(name),
            Text(name)
        );
        items.push(aliased(&text, name));
        let known = text_list([name].into_iter().chain(&column.also_named).map(|name| fold(name)));
        let has_cell = format!("list_has_any(map_keys(coalesce(kept.correction, kept.cells)), {known})");
        let (reason, own) =
            (Text(&format!("{name} needs a source value that wasn't kept")).to_string(), Text(name).to_string());
        let lack = ValueError {
            kind: &Text(NOT_KEPT).to_string(),
            name: Some(&own),
            reason: &reason,
            ..ValueError::default()
        };
        let is_lacking =
            format!("{is_absent} AND (NOT {has_cell} OR ({was_lacking} AND list_contains(kept.bad_columns, {own})))");
        lacking.extend((!is_bookkeeping(name)).then(|| lack.when(&is_lacking)));
    }
    let held = ValueError { kind: "kept.rule", reason: "kept.reason", ..ValueError::default() }.when(&is_held);
    let own_errors = format!("list_filter({errors}, lambda f: f['is_absent'] IS NOT TRUE)");
    items.extend([
        aliased(&held, ROW_ERROR),
        format!(
            "list_concat(CASE WHEN kept.correction IS NULL AND NOT {is_held} THEN {own_errors} END,\n  \
             list_filter([{}], lambda f: f IS NOT NULL AND NOT {is_held})) AS {FLOW_ERRORS}",
            lacking.join(",\n  ")
        ),
        format!("kept.correction IS NULL AND kept.corrections IS NULL AND {} AS {WAS_READ}", was_read(step)),
        format!("kept.status = 'waiting' AND kept.rule IS NOT DISTINCT FROM {POSTDATED} AS {IS_POSTDATED}"),
        format!("kept.id AS {CARRIED_ID}, kept.{IS_GIVEN}, kept.identity AS {KEPT_IDENTITY}"),
        format!("CAST(to_json(again.{SOURCE}) AS VARCHAR) AS {KEPT_SOURCE}"),
    ]);
    for column in stage::source_columns(step) {
        let row = if [MISSED.0, MISSES.0].contains(&column.as_str()) { "again" } else { "kept" };
        items.push(format!("{row}.{}", Name(&column)));
    }
    format!(
        "{}\nFROM (SELECT *, {} AS \"#sw match\" FROM {DUE}) AS kept\nLEFT JOIN {} AS again ON again.{KEY} = CAST(kept.id AS VARCHAR)\n\
         WHERE again.{KEY} IS NOT NULL OR kept.source IS NULL",
        select(&items),
        match_keys(step)[1],
        subquery(&replay.query(&format!("(SELECT DISTINCT id, source FROM {DUE})")))
    )
}

/// On a carried row: all of its files were read again. A group has no origin. Where a pattern picks the files, there is
/// no telling whether they were its own, unless it is among the rows.
fn was_read(step: &LoadContext) -> String {
    let partly: BTreeSet<_> = deliveries::partly_read(step).collect();
    let labels = step.compiled.reads.iter().flat_map(|read| &read.origin_labels);
    let labels = text_list(labels.filter(|label| !partly.contains(label)));
    let rest = format!(
        "list_reduce({labels}, lambda rest, label: replace(rest, ' with ' || label, ''), ' with ' || kept.origin)"
    );
    let has_pattern = step.flow.reads.iter().any(|read| read.datastore.resource(&read.reference).contains(['*', '?']));
    let without_origin = match has_pattern {
        true => format!("kept.\"#sw match\" IN (SELECT {} FROM {WORK} AS new)", match_keys(step)[0]),
        false => "true".to_owned(),
    };
    format!("coalesce(regexp_full_match({rest}, '\\d*'), {without_origin})")
}

/// The hidden columns that go into the work table as they are.
fn passed(step: &LoadContext) -> Vec<String> {
    let own = [CARRIED_ID, IS_GIVEN, KEPT_IDENTITY, KEPT_SOURCE].map(|name| name.0.to_owned());
    own.into_iter().chain(stage::source_columns(step)).collect()
}

fn typed(step: &LoadContext) -> String {
    let text = DataType::text();
    let conversions: Vec<_> = mapped(step)
        .map(|(column, it)| Conversion { column, from: &text, to: &it.data_type, manner: Manner::Exact })
        .collect();
    let hidden = [FLOW_ERRORS, WAS_READ, IS_POSTDATED].map(|name| name.0.to_owned());
    let held = [(ROW_ERROR, Name(ROW_ERROR).to_string())];
    with_errors(&conversions, false, &held, &[&passed(step)[..], &hidden].concat(), "texts")
}

/// The rows in the columns of the work table, without those that the source has replaced. A newer row for its key
/// supersedes a carried one, and one with no key ends when all its files are read again.
fn still_current(step: &LoadContext) -> String {
    let is_in_span = span::condition(step).unwrap_or_else(|| "true".to_owned());
    let is_unread = format!("({WAS_READ} AND {is_in_span}) IS NOT TRUE");
    let stays = match step.key {
        [] => is_unread,
        key => format!(
            "({} OR {is_unread})\n  AND NOT EXISTS (SELECT 1 FROM {WORK} AS new WHERE {} AND {})",
            all_given(key),
            step.on_key(),
            supersedes(step)
        ),
    };
    let is_void = filtered::just_left_condition(step).map(|has_left| format!("({IS_POSTDATED} AND {has_left})"));
    let stays =
        compare::all([stays].into_iter().chain(subtracted(step).chain(is_void).map(|test| format!("NOT {test}"))));
    let current = format!("SELECT * FROM typed AS old\nWHERE {IS_GIVEN} OR ({stays})");
    let mut items = stage::target_columns(step.flow);
    let errors = format!("list_concat({FLOW_ERRORS}, {})", Name(ERRORS));
    items.extend([
        aliased(&format!("CASE WHEN len({errors}) > 0 THEN {errors} END"), ERRORS),
        format!("NOT {IS_GIVEN} AS {IS_RETRIED}, CAST(NULL AS VARCHAR) AS {STATUS}"),
        names(passed(step)),
    ]);
    format!("{}\nFROM {} AS new", select(&items), subquery(&current))
}

/// For each of the last datasets that is taken away, on a carried row, `old`: it lists that row now.
fn subtracted<'a>(step: &'a LoadContext) -> impl Iterator<Item = String> + 'a {
    let datasets = step.flow.body.branches.iter().enumerate().skip(1).rev();
    let subtracted = datasets.take_while(|(_, branch)| branch.operator == SetOperator::Except);
    subtracted.filter_map(|(dataset, _)| step.compiled.nodes.get(&Node::Mapping { dataset })).map(|rows| {
        let listed = step.compiled.ctes.with(&[rows], &format!("SELECT * FROM {}", step.compiled.ctes.name(rows)));
        let is_same = compare::all_equal(step, step.mapped().iter().filter(|column| !is_bookkeeping(column)));
        format!("EXISTS (SELECT 1 FROM {} AS new WHERE {is_same})", subquery(&listed))
    })
}

/// On a row that the source gave, `new`, and a carried one with its key, `old`. A row that waits supersedes no earlier
/// one yet. A date after the run that read it may have been a mistake, which would override every later change.
fn supersedes(step: &LoadContext) -> String {
    if !step.target.load.is_timed {
        return "true".to_owned();
    }
    let is_due = format!(
        "coalesce(new.{CHANGED_ON} <= {} OR new.{CHANGED_ON} = old.{CHANGED_ON}, true)",
        time(step.scope.bound)
    );
    let is_newer = format!("{} >= {}", compare::order(step), compare::stored_order(step, "old"));
    format!("({})", joined([format!("old.{IS_POSTDATED}"), format!("({is_due} AND {is_newer})")], " OR "))
}
