//! A flow over the [source values](super::trace) of carried rows, in place of its sources.
//!
//! The rows were joined when they were read, so a replay starts after the joins. Lookups, filters, groups, mappings and
//! conversions are the flow's own, as they are now. A value that a row never had is an error that `is_absent`.

use std::collections::HashMap;

use super::ctes::{Ctes, Relation};
use super::trace::{self, KEY, SOURCE, of_source};
use crate::flow::{Body, Bound, Branch, Flow, Origin, Source};
use crate::sql::{Name, Text, aliased, joined, select, subquery};

/// A unit and one of its rows, each as `MAP(VARCHAR, JSON)`, and texts that tell them from all others.
pub(super) const UNIT: Name = Name("#sw unit");
pub(super) const ROW: Name = Name("#sw joined row");
pub(super) const UNIT_KEY: Name = Name("#sw unit key");
/// A unit's `sources`, and the dataset that it belongs to now.
const SOURCES: Name = Name("#sw sources");
pub(super) const DATASET: Name = Name("#sw dataset");
const ROW_KEY: Name = Name("#sw row key");
/// For each source: the alias that it had, and what the row has for it, which is an empty object if it has nothing.
pub(super) const ALIAS: Name = Name("#sw alias");
pub(super) const ENTRY: Name = Name("#sw entry");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The rows have yet to load.
    Retry,
    /// They are stored, and their lookups are to find more.
    Repair,
}

#[derive(Debug)]
pub(crate) struct Replay {
    pub(super) ctes: Ctes,
    pub(super) input: Relation,
    pub(super) result: Relation,
}

impl Replay {
    /// `carried` is a subquery with `id` and `source`. The query gives the flow's columns and its errors, the id as
    /// [`KEY`], [`SOURCE`] and [`MISSED`](trace::MISSED). A group may become several rows, and a filter leaves none.
    pub fn query(&self, carried: &str) -> String {
        let units = format!(
            "SELECT CAST(id AS VARCHAR) AS {KEY}, CAST(CAST(source AS JSON) AS JSON[]) AS {SOURCE} FROM {carried}"
        );
        let ctes = self.ctes.replaced(&self.input, units);
        ctes.with(&[&self.result], &format!("SELECT * FROM {}", ctes.name(&self.result)))
    }
}

/// The joined rows of each dataset, by the name of its interface or step and its position.
pub(super) struct Unpacked {
    pub purpose: Purpose,
    pub input: Relation,
    pub rows: HashMap<(String, usize), Relation>,
}

/// What the rows of a source are known by, on a joined row.
pub(super) fn source_key(position: usize) -> String {
    format!("{ROW_KEY} || ':{position}'")
}

impl Unpacked {
    /// A step is unpacked once, after all that use it.
    pub fn new(flow: &Flow, purpose: Purpose, ctes: &mut Ctes) -> Self {
        let input = Relation { cte: ctes.add("carried rows", String::new(), &[]), ..Relation::default() };
        let mut inputs = vec![Vec::new(); flow.steps.len()];
        inputs.push(vec![(format!("SELECT * FROM {}", ctes.name(&input)), input.clone())]);
        let mut unpacked = Self { purpose, input, rows: HashMap::new() };
        for body in [&flow.body].into_iter().chain(flow.steps.iter().rev()) {
            let (queries, needs): (Vec<_>, Vec<_>) = inputs.pop().unwrap_or_default().into_iter().unzip();
            if queries.is_empty() {
                continue;
            }
            let units =
                unnested(&SOURCE.to_string(), [KEY, UNIT_KEY, UNIT], &KEY.to_string(), &queries.join("\nUNION ALL\n"));
            let sources = format!("CAST({UNIT}['sources'] AS STRUCT(alias VARCHAR, name VARCHAR, place VARCHAR)[])");
            let units = subquery(&format!("SELECT *, {sources} AS {SOURCES} FROM {}", subquery(&units)));
            let units = format!("SELECT *, {} AS {DATASET}\nFROM {units}", route(flow, body));
            let units = Relation { cte: ctes.add("units", units, &Vec::from_iter(&needs)), ..Relation::default() };
            for (dataset, branch) in body.branches.iter().enumerate() {
                let sql = joined_rows(flow, body, dataset, &ctes.name(&units));
                let rows = Relation { cte: ctes.add("joined rows", sql, &[&units]), ..Relation::default() };
                for (position, _) in branch.joined_sources() {
                    let Origin::Step(step) = branch.sources[position].origin else { continue };
                    if flow.steps[step].query.is_some() {
                        continue;
                    }
                    let entry = Name(&of_source(ENTRY, &branch.sources[position].alias)).to_string();
                    let query = format!(
                        "SELECT {} AS {KEY}, CAST({entry} AS JSON[]) AS {SOURCE}\nFROM {} WHERE json_type({entry}) = 'ARRAY'",
                        source_key(position),
                        ctes.name(&rows)
                    );
                    inputs[step].push((query, rows.clone()));
                }
                unpacked.rows.insert((body.name.clone(), dataset), rows);
            }
        }
        unpacked
    }

    /// A filter on the clock or a variable chose the row when it was read, and a stored row has passed them all.
    pub fn applies(&self, filter: &Bound) -> bool {
        self.purpose == Purpose::Retry && !filter.expression.varies && filter.variables.is_empty()
    }
}

/// A row for each object in a list, with the columns that are `kept`.
fn unnested(list: &str, [outer_key, key, object]: [Name; 3], kept: &str, rows: &str) -> String {
    format!(
        "SELECT {kept}, {outer_key} || '.' || generate_subscripts({list}, 1) AS {key},\n  \
         CAST(unnest({list}) AS MAP(VARCHAR, JSON)) AS {object}\nFROM {}",
        subquery(rows)
    )
}

/// On a unit: the alias under which its rows have this source, or NULL. Values are never taken for those of another
/// datastore, or of another use of the same. A step's are checked in turn by its own datasets.
fn earlier_alias(flow: &Flow, branch: &Branch, source: &Source) -> String {
    let ((name, place), alias) = (trace::describe(flow, source), Text(&source.alias));
    let aliases = |test: String| format!("[s['alias'] FOR s IN {SOURCES} IF {test}]");
    let is_named = format!("s['name'] = {}", Text(&name));
    let (same, alike) = match &place {
        Some(place) => {
            let same = aliases(format!("{is_named} OR s['place'] = {}", Text(place)));
            (same.clone(), same)
        }
        None => (aliases(is_named), aliases("s['place'] IS NULL".to_owned())),
    };
    let is_only_use = branch.sources.iter().filter(|other| other.origin == source.origin).count() == 1;
    let renamed = if is_only_use { format!(" WHEN len({same}) = 1 THEN {same}[1]") } else { String::new() };
    // Format 1 kept only the aliases.
    format!("CASE WHEN {SOURCES} IS NULL OR list_contains({alike}, {alias}) THEN {alias}{renamed} END")
}

/// The dataset of a source that is a step which can be computed from one joined row.
fn inside<'a>(flow: &'a Flow, source: &Source) -> Option<&'a Branch> {
    let Origin::Step(step) = source.origin else { return None };
    flow.steps[step].branches.first().filter(|_| flow.steps[step].is_row_by_row())
}

/// On a unit: it has values of one of the dataset's sources, which may since have moved into a step.
fn knows(flow: &Flow, branch: &Branch) -> String {
    let own = branch.sources.iter().map(|source| format!("{} IS NOT NULL", earlier_alias(flow, branch, source)));
    let moved = branch.sources.iter().filter_map(|source| inside(flow, source)).map(|inner| knows(flow, inner));
    joined(own.chain(moved), " OR ")
}

/// On a unit: the dataset that it belongs to now, or NULL. Once one has been removed, only an unchanged one will do.
fn route(flow: &Flow, body: &Body) -> String {
    let number = |key: &str| format!("CAST({UNIT}['{key}'] AS INTEGER)");
    let is_unchanged = |branch| format!("{UNIT}['mark'] ->> '$' = '{}'", flow.dataset_mark(branch));
    let mut whens = vec![format!("WHEN {UNIT}['is_lost'] ->> '$' = 'true' THEN NULL")];
    for (needs_mark, needs_position) in [(true, true), (true, false), (false, true), (false, false)] {
        for (index, branch) in body.branches.iter().enumerate().filter(|_| !needs_position || body.branches.len() > 1) {
            let mut tests = vec![match needs_mark {
                true => format!("({})", is_unchanged(branch)),
                false => format!("coalesce({} <= {}, true)", number("datasets"), body.branches.len()),
            }];
            tests.extend(needs_position.then(|| format!("{} = {index}", number("dataset"))));
            whens.push(format!("WHEN {} AND ({}) THEN {index}", tests.join(" AND "), knows(flow, branch)));
        }
    }
    format!("CASE {} END", whens.join("\n  "))
}

/// A unit that belongs to no dataset goes to the first, where it has no values.
fn joined_rows(flow: &Flow, body: &Body, dataset: usize, units: &str) -> String {
    let own = format!(
        "SELECT *, CAST({UNIT}['rows'] AS JSON[]) AS joined FROM {units} WHERE coalesce({DATASET}, 0) = {dataset}"
    );
    let branch = &body.branches[dataset];
    let entry = |source: &Source| {
        let alias = Name(&of_source(ALIAS, &source.alias)).to_string();
        let moved = inside(flow, source).map(|inner| {
            let unit = format!("to_json([map_concat({UNIT}, MAP {{'rows': to_json([{ROW}])}})])");
            format!("\n  WHEN {DATASET} IS NOT NULL AND {alias} IS NULL AND ({}) THEN {unit}", knows(flow, inner))
        });
        let moved = moved.unwrap_or_default();
        let entry = format!(
            "CASE WHEN {DATASET} IS NOT NULL AND map_contains({ROW}, {alias}) THEN {ROW}[{alias}]{moved}\n  ELSE CAST('{{}}' AS JSON) END"
        );
        aliased(&entry, &of_source(ENTRY, &source.alias))
    };
    let alias = |source: &Source| aliased(&earlier_alias(flow, branch, source), &of_source(ALIAS, &source.alias));
    let kept = format!(
        "{KEY}, {UNIT_KEY}, {UNIT}, {SOURCES}, {DATASET},\n  {}",
        joined(branch.sources.iter().map(alias), ",\n  ")
    );
    let rows = unnested("joined", [UNIT_KEY, ROW_KEY, ROW], &kept, &own);
    let items: Vec<_> = ["*".to_owned()].into_iter().chain(branch.sources.iter().map(entry)).collect();
    format!("{}\nFROM {}", select(&items), subquery(&rows))
}
