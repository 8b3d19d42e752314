//! A flow over the [source values](super::trace) of carried rows, in place of its sources.
//!
//! The rows were joined when they were read, so a replay starts after the joins. Lookups, filters, groups, mappings and
//! conversions are the flow's own, as they are now. A value that a row never had is an error that `is_absent`.

use std::collections::HashMap;

use super::ctes::{Ctes, Relation};
use super::trace::{self, KEY, SOURCE, of_source};
use crate::flow::{Body, Bound, Flow, Origin};
use crate::sql::{Name, Text, aliased, joined, select, subquery};

/// A unit and one of its rows, each as `MAP(VARCHAR, JSON)`, and texts that tell them from all others.
pub(super) const UNIT: Name = Name("#sw unit");
pub(super) const ROW: Name = Name("#sw joined row");
pub(super) const UNIT_KEY: Name = Name("#sw unit key");
const ROW_KEY: Name = Name("#sw row key");
/// For each source: what the row has for it, which is an empty object if it has nothing.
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
            let units = Relation { cte: ctes.add("units", units, &Vec::from_iter(&needs)), ..Relation::default() };
            for (dataset, branch) in body.branches.iter().enumerate() {
                let sql = joined_rows(flow, body, dataset, &ctes.name(&units));
                let rows = Relation { cte: ctes.add("joined rows", sql, &[&units]), ..Relation::default() };
                for (position, _) in branch.joined_sources() {
                    let Origin::Step(step) = branch.sources[position].origin else { continue };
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

fn joined_rows(flow: &Flow, body: &Body, dataset: usize, units: &str) -> String {
    let aliases = format!("CAST({UNIT}['sources'] AS MAP(VARCHAR, VARCHAR))");
    let mut own = format!("SELECT *, CAST({UNIT}['rows'] AS JSON[]) AS joined FROM {units}");
    if body.branches.len() > 1 {
        // Datasets may have been added or removed since, so a unit goes to one that starts from the same datastore.
        let position = format!("CAST({UNIT}['dataset'] AS INTEGER)");
        let firsts =
            body.branches.iter().map(|branch| trace::source_names(flow, branch).into_iter().next().unwrap_or_default());
        let tests: Vec<_> = firsts.map(|first| format!("map_contains({aliases}, {})", Text(&first))).collect();
        let same =
            tests.iter().enumerate().map(|(index, test)| format!("WHEN {position} = {index} AND {test} THEN {index}"));
        let moved = tests.iter().enumerate().map(|(index, test)| format!("WHEN {test} THEN {index}"));
        own += &format!(
            "\nWHERE CASE {}\n  ELSE least({position}, {}) END = {dataset}",
            joined(same.chain(moved), "\n  "),
            tests.len() - 1
        );
    }
    let branch = &body.branches[dataset];
    let entry = |(source, name): (&crate::flow::Source, String)| {
        let (alias, earlier) = (Text(&source.alias), format!("{aliases}[{}]", Text(&name)));
        let entry = format!(
            "CASE WHEN map_contains({ROW}, {alias}) THEN {ROW}[{alias}]\n  \
             WHEN map_contains({ROW}, {earlier}) THEN {ROW}[{earlier}] ELSE CAST('{{}}' AS JSON) END"
        );
        aliased(&entry, &of_source(ENTRY, &source.alias))
    };
    let entries = branch.sources.iter().zip(trace::source_names(flow, branch)).map(entry);
    let rows = unnested("joined", [UNIT_KEY, ROW_KEY, ROW], &format!("{KEY}, {UNIT_KEY}, {UNIT}"), &own);
    format!("{}\nFROM {}", select(&["*".to_owned()].into_iter().chain(entries).collect::<Vec<_>>()), subquery(&rows))
}
