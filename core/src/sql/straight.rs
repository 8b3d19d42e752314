//! A flow's rows put straight into the target, and checked on their way or once they are there.

use super::progress::within_reason;
use super::quote::{Name, Text, aliased, indented, joined, names, select, time};
use super::requirement::repeats;
use super::state::{self, TARGETS};
use super::work::{CARRIED, MARK, Outcome, WORK, Work};
use crate::flow::{CHANGED_ON, Node, Requirement, is_lookup_time};
use crate::plan::Counter;

/// The latest time at which a lookup looked is nearly always among the last changes, and quick to find there.
const RECENT: &str = "INTERVAL 7 DAYS";

impl Work<'_> {
    /// It fails at the first row that is bad by itself, or must wait.
    pub fn insert_straight(&self) -> String {
        let (result, columns) = (&self.compiled.nodes[&Node::Result], names(self.stored_columns()));
        let own = self.flow.requirements.iter().filter(|requirement| !requirement.depends_on_other_rows());
        let tests = own.map(|requirement| format!("({})", self.breach(requirement, &Outcome::default()).condition));
        let must_wait = self.target.load.is_timed.then(|| format!("{CHANGED_ON} > {}", time(self.course.bound)));
        let mut rows = format!("{}\nFROM {}", select(&self.items(false)), self.compiled.ctes.name(result));
        rows.extend(self.is_in_span().map(|span| format!("\nWHERE {span}")));
        let mut items: Vec<String> = self.stored_columns().map(|column| Name(column).to_string()).collect();
        let is_bad = joined(tests.chain(must_wait), "\n  OR ");
        if let Some(first) = items.first_mut().filter(|_| !is_bad.is_empty()) {
            *first = format!("CASE WHEN {is_bad}\n  THEN error('a row is bad, or must wait') ELSE {first} END");
        }
        let query = format!("{}\nFROM (\n{}\n) AS new", select(&items), indented(&rows));
        format!("INSERT INTO {} ({columns})\n{}", self.table(), self.compiled.ctes.with(&[result], &query))
    }

    /// A guard that follows the write.
    pub fn has_emptied(&self) -> String {
        let (deleted, inserted) = (state::has_counted(Counter::Deleted), state::has_counted(Counter::Inserted));
        format!("SELECT 'the flow gives no rows' WHERE {deleted} AND NOT {inserted}")
    }

    fn lookup_times(&self) -> impl Iterator<Item = &String> {
        self.mapped().iter().filter(|column| is_lookup_time(column))
    }

    /// The target's rows serve as the work table. They lack the times at which lookups looked.
    pub fn stand_in_for_work(&self) -> String {
        let own = ["*".to_owned(), format!("NULL::INTEGER AS {MARK}"), format!("false AS {CARRIED}")];
        let items: Vec<_> =
            own.into_iter().chain(self.lookup_times().map(|column| aliased("NULL::TIMESTAMP", column))).collect();
        format!("CREATE TEMP VIEW work AS\n{}\nFROM {}", select(&items), self.table())
    }

    pub fn drop_stand_in(&self) -> String {
        format!("DROP VIEW {WORK}")
    }

    pub fn any_repeat(&self, columns: &[String]) -> String {
        format!("SELECT 1 FROM (\n{}\n) LIMIT 1", indented(&repeats(columns, WORK)))
    }

    pub fn any_breach(&self, requirement: &Requirement) -> String {
        format!(
            "SELECT 1 FROM {WORK} AS new\nWHERE {}\nLIMIT 1",
            self.breach(requirement, &Outcome::default()).condition
        )
    }

    /// For each time at which lookups look: a quick search for the latest, a query that gives a reason if that found
    /// it, and a search of all rows.
    pub fn note_lookup_times(&self) -> Vec<[String; 3]> {
        let (result, own) = (&self.compiled.nodes[&Node::Result], state::of(&self.target.table));
        let searches = |column: &String| {
            let search = |bound: &str| {
                let tests = self.is_in_span().into_iter().chain([within_reason(column)]);
                let (rows, tests) = (self.compiled.ctes.name(result), joined(tests, " AND "));
                let query = format!("SELECT max({column}) FROM {rows} WHERE {tests}{bound}");
                format!(
                    "SET VARIABLE latest = (\n{}\n);\n\
                     UPDATE {TARGETS} SET latest_at = greatest(latest_at, getvariable('latest')) WHERE {own}",
                    indented(&self.compiled.ctes.with(&[result], &query))
                )
            };
            let recent = format!("(SELECT max({CHANGED_ON}) - {RECENT} FROM {WORK})");
            [
                format!(
                    "SET VARIABLE recent = {recent};\n{}",
                    search(&format!(" AND {column} >= getvariable('recent')"))
                ),
                format!("SELECT {} WHERE getvariable('latest') IS NOT NULL", Text("it was among the last changes")),
                search(""),
            ]
        };
        self.lookup_times().map(searches).collect()
    }
}
