//! Tells a changed mapping from a changed member. Where an incoming value differs from that of a version which other
//! mappings loaded, those are evaluated on the incoming row. If they give the stored value, only the mapping has changed,
//! and the version is amended in place.

use super::Member;
use super::versions::key_of;
use crate::api::{Phase, Statement};
use crate::compile::{Compiled, ERRORS, default_rows};
use crate::flow::{CHANGED_ON, Flow, GENERATION, Node, earlier_flow};
use crate::load::work::{self, IS_GOOD, WORK, qualified};
use crate::load::{LoadContext, Remapping, change_set, compare};
use crate::project::{Project, same_name};
use crate::sql::{Name, Text, joined, names, subquery};

/// The incoming rows that differ from such a version.
const REMAPPED: &str = "temp.remapped";
/// What the earlier mappings make of them. Each value is a struct, which is NULL where it can't be computed.
const AMENDMENTS: &str = "temp.amendments";
const TIME: Name = Name("#sw time");

/// Lists the generations whose mappings must be evaluated, after [`find`].
pub const GENERATIONS: &str = "SELECT DISTINCT CAST(\"#sw generation\" AS VARCHAR) FROM temp.remapped";

fn changed<'a>(step: &LoadContext<'a>) -> impl Iterator<Item = &'a Remapping> + Clone {
    step.scope.remappings.iter().filter(|it| !it.changed_columns.is_empty())
}

/// Those that any generation mapped otherwise.
fn changed_columns<'a>(step: &LoadContext<'a>) -> Vec<&'a String> {
    step.mapped().iter().filter(|column| changed(step).any(|it| it.changed_columns.contains(column))).collect()
}

/// Whether the step has yet to [`evaluate`] earlier mappings.
pub fn are_due(step: &LoadContext) -> bool {
    changed(step).next().is_some()
}

pub(crate) fn find(step: &LoadContext) -> Vec<Statement> {
    if changed(step).next().is_none() {
        return Vec::new();
    }
    let (member, generation) = (Member::new(step), Name(GENERATION));
    let ([from, to], time) = (member.validity(), compare::change_time(step));
    let differs = |it: &Remapping| {
        format!(
            "(coalesce(old.{generation}, 0) = {} AND {})",
            it.generation,
            compare::any_differs(step, &it.changed_columns)
        )
    };
    let rows = format!(
        "SELECT DISTINCT {}, {time} AS {TIME}, coalesce(old.{generation}, 0) AS {generation}
FROM {WORK} AS new JOIN {} AS old ON {}
WHERE {IS_GOOD} AND ({to} >= {} OR ({from} <= {slot} AND {slot} < {to})) AND {}",
        qualified("new", step.key).join(", "),
        change_set::stored_rows(step),
        step.on_key(),
        default_rows::MAX_VALID_TO,
        compare::any(changed(step).map(differs)),
        slot = member.slot(&time)
    );
    let rows = work::create(REMAPPED, &rows);
    let find =
        Phase::Check.statement("check.remapped", "Find the rows that differ from a version of other mappings", rows);
    let values = changed_columns(step)
        .into_iter()
        .map(|it| format!(", CAST(NULL AS STRUCT(value {})) AS {}", step.data_type(it), Name(it)));
    let empty =
        format!("SELECT {}, {TIME}, {generation}{} FROM {REMAPPED} WHERE false", names(step.key), joined(values, ""));
    vec![
        find,
        Phase::Check.statement(
            "check.amendments",
            "Make room for what those mappings give",
            work::create(AMENDMENTS, &empty),
        ),
    ]
}

/// The flow of one generation. `None` if it can't be made, as when a source that it needs is gone.
pub fn flow_of(step: &LoadContext, project: &Project, generation: usize) -> Option<Flow> {
    let columns = step.scope.remappings.get(generation)?.changed_columns.iter().chain(step.key);
    let wanted: Vec<&String> = columns.flat_map(|column| earlier_names(step, column)).collect();
    earlier_flow(project, step.flow, step.scope.fingerprint.generations.get(generation)?.design.as_ref()?, &wanted)
}

fn earlier_names<'a>(step: &LoadContext<'a>, column: &'a String) -> impl Iterator<Item = &'a String> + use<'a> {
    [column].into_iter().chain(&step.target.datastore.columns[column].also_named)
}

/// Evaluates that flow, which was compiled to capture errors. A row is known in it by its key and its time.
pub fn evaluate(step: &LoadContext, generation: usize, flow: &Flow, compiled: &Compiled) -> Option<Statement> {
    let remapping = step.scope.remappings.get(generation)?;
    let result = compiled.nodes.get(&Node::Result).filter(|_| compiled.diagnostics.is_empty())?;
    let then =
        |column| earlier_names(step, column).find_map(|name| flow.body.columns.iter().find(|it| same_name(it, name)));
    let as_now = |column| Some(format!("TRY_CAST(again.{} AS {})", Name(then(column)?), step.data_type(column)));
    let mut is_same: Vec<String> =
        step.key.iter().map(|it| Some(format!("{} = new.{}", as_now(it)?, Name(it)))).collect::<Option<_>>()?;
    if step.target.load.is_timed && !remapping.has_other_times {
        is_same.push(format!("coalesce(again.{CHANGED_ON}, {}) = new.{TIME}", step.instant()));
    }
    let value = |column| {
        let spoils =
            format!("list_filter({}, lambda f: coalesce(f['name'] = {}, true))", Name(ERRORS), Text(then(column)?));
        Some(format!(
            ", CASE WHEN coalesce(len({spoils}), 0) = 0 THEN {{'value': {}}} END AS {}",
            as_now(column)?,
            Name(column)
        ))
    };
    let (keys, number) = (names(step.key), Name(GENERATION));
    let rows = format!(
        "SELECT DISTINCT {}, new.{TIME}, new.{number}{}\nFROM {REMAPPED} AS new JOIN {} AS again ON {}\nWHERE new.{number} = {generation}",
        qualified("new", step.key).join(", "),
        joined(remapping.changed_columns.iter().filter_map(value), ""),
        compiled.ctes.name(result),
        compare::all(is_same)
    );
    let query = format!("SELECT * FROM {}\nQUALIFY count(*) OVER (PARTITION BY {keys}, {TIME}) = 1", subquery(&rows));
    let sql = format!("INSERT INTO {AMENDMENTS} BY NAME\n{}", compiled.ctes.with(&[result], &query));
    Some(Phase::Check.statement("check.earlier_mappings", "Evaluate the mappings that loaded those versions", sql))
}

/// From `held` and `given`. It adds the values that a version `was`, the row that it is `completed_by`, `amended_N` for
/// each column that keeps its first value, and whether a reload has overwritten it without proof.
pub(super) fn amended(member: &Member) -> String {
    let step = member.step;
    let columns: Vec<&String> = member.history.iter().chain(&member.kept).copied().collect();
    let is_remapped = |column: &String| {
        step.scope.remappings.iter().any(|it| it.new_columns.contains(column) || it.changed_columns.contains(column))
    };
    let kept =
        |value: &dyn Fn(usize, &String) -> String| {
            joined(
                member.kept.iter().enumerate().map(|(index, column)| {
                    format!(", {} AS amended_{index}", value(member.history.len() + index, column))
                }),
                "",
            )
        };
    let none = |column: &String| format!("CAST(NULL AS STRUCT(value {}))", step.data_type(column));
    if !columns.iter().any(|column| is_remapped(column)) {
        let kept = kept(&|_, column| none(column));
        return format!(
            "SELECT *, v AS was, CAST(NULL AS BIGINT) AS completed_by, false AS is_overwritten{kept} FROM held"
        );
    }
    let (mut firsts, mut amends, mut overwrites) = (Vec::new(), Vec::new(), Vec::new());
    for (index, column) in columns.iter().enumerate().filter(|(_, column)| is_remapped(column)) {
        let (name, exactly, cast) = (Name(column), compare::exactly(step, column), compare::exact_cast(step, column));
        let among = |which: fn(&Remapping) -> &Vec<String>| {
            let numbers = step.scope.remappings.iter().filter(|it| which(it).contains(column)).map(|it| it.generation);
            format!("list_contains([{}], coalesce(held.whole.{}, 0))", joined(numbers, ", "), Name(GENERATION))
        };
        let mut tests = vec![format!("({} AND held.whole.{name} IS NULL)", among(|it| &it.new_columns))];
        if changed_columns(step).contains(column) {
            let differs = format!(
                "{} AND new.whole.{exactly} IS DISTINCT FROM held.whole.{exactly}",
                among(|it| &it.changed_columns)
            );
            tests.push(format!("({differs} AND old.{name} IS NOT NULL AND old.{name}.value{cast} IS NOT DISTINCT FROM held.whole.{exactly})"));
            let is_unproven = step.scope.is_reload().then(|| format!("({differs} AND old.{name} IS NULL)"));
            tests.extend(is_unproven.clone());
            overwrites.extend(is_unproven);
        }
        let test = compare::any(tests);
        firsts.push(format!(",\n    arg_min({{'value': new.whole.{name}}}, new.t) FILTER (WHERE {test}) AS c{index}"));
        amends.push(test);
    }
    let earlier = match changed(step).next() {
        None => String::new(),
        Some(_) => format!(
            "\n  LEFT JOIN {AMENDMENTS} AS old ON {} = new.k AND old.{TIME} = new.as_given AND old.{1} = coalesce(held.whole.{1}, 0)",
            key_of(member, "old"),
            Name(GENERATION)
        ),
    };
    let values = member.history.iter().enumerate().map(|(index, column)| match is_remapped(column) {
        true => format!(
            ", 'c{index}': CASE WHEN first.c{index} IS NULL THEN held.v.c{index} ELSE first.c{index}.value{} END",
            compare::exact_cast(step, column)
        ),
        false => format!(", 'c{index}': held.v.c{index}"),
    });
    format!(
        "SELECT held.* REPLACE ({{'_': 0{}}} AS v), held.v AS was, first.id AS completed_by, first.is_overwritten{}
FROM held LEFT JOIN (
  SELECT held.k, held.since, arg_min(new.id, new.t) FILTER (WHERE {}) AS id, bool_or({}) AS is_overwritten{}
  FROM given AS new JOIN held ON held.k = new.k{earlier}
  WHERE held.since <= {slot} AND {slot} < held.until GROUP BY held.k, held.since
) AS first ON first.k = held.k AND first.since = held.since",
        joined(values, ""),
        kept(&|index, column| if is_remapped(column) { format!("first.c{index}") } else { none(column) }),
        compare::any(amends),
        compare::any(overwrites),
        firsts.concat(),
        slot = member.slot("new.t")
    )
}
