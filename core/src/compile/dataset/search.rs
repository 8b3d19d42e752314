//! A lookup among many bands, or among many versions of a member, as an `ASOF` join. An ordinary join tries each of them
//! for each row, which is quicker only while they are few. Where none overlap, both find the same.

use crate::compile::Search;
use crate::sql::{HIDDEN, Name, aliased, all, joined, subquery};

/// From about this many for one key, sorting the rows costs less than trying them all.
const MANY: usize = 48;

/// The candidates' columns that a lookup compares: those that must equal a value, and the ends of `[from, to)`.
pub(super) struct Ranges {
    pub keys: Vec<String>,
    pub from: String,
    pub to: String,
}

impl Ranges {
    /// What follows `FROM` to give those that can match.
    fn rows(&self, candidates: &str) -> String {
        let Self { keys, from, to } = self;
        let given = keys.iter().map(|key| format!("{key} IS NOT NULL"));
        format!("{candidates} WHERE {}", all(given.chain([format!("coalesce({from} < {to}, true)")])))
    }

    fn next_start(&self) -> String {
        let partition =
            if self.keys.is_empty() { String::new() } else { format!("PARTITION BY {} ", self.keys.join(", ")) };
        format!("lead({}) OVER ({partition}ORDER BY {} NULLS FIRST)", start(&self.from), self.from)
    }

    /// `with` completes a query over the candidates.
    pub fn search(&self, read: usize, candidates: &str, with: impl Fn(&str) -> String) -> Search {
        let (rows, keys) = (self.rows(candidates), joined(self.keys.iter().map(|key| format!("{key}, ")), ""));
        let end = format!("row(if({0} IS NULL, 1, 0), {0})", self.to);
        Search {
            read,
            any_crowded: with(&format!("SELECT 'yes' FROM {rows} GROUP BY {keys}() HAVING count(*) >= {MANY} LIMIT 1")),
            any_overlap: with(&format!("SELECT 'yes' FROM {rows} QUALIFY {} < {end} LIMIT 1", self.next_start())),
        }
    }

    /// What follows `FROM`. `wanted` has a value for each key, and then the one that must lie in the range.
    pub fn join(&self, [rows, candidates]: [&str; 2], alias: &str, wanted: &[String]) -> String {
        let name = |side: &str, position: usize| format!("{HIDDEN} {side} {alias} {position}");
        let items = |side: &str, keys: &[String], last: String| {
            joined(keys.iter().chain([&last]).enumerate().map(|(at, value)| aliased(value, &name(side, at))), ", ")
        };
        let (to, count) = (&self.to, self.keys.len());
        // NULL comes before every start. As a struct that is NULL itself, it would find the last range.
        let value = format!("row(if({0} IS NULL, -2, 0), {0})", wanted[count]);
        // A gap is a range of its own, whose columns are all NULL.
        let ranges = format!(
            "SELECT *, {} FROM {own}\nUNION ALL BY NAME\nSELECT {} FROM {own} QUALIFY {to} IS NOT NULL AND {} IS DISTINCT FROM row(0, {to})",
            items("range", &self.keys, start(&self.from)),
            items("range", &self.keys, format!("row(0, {to})")),
            self.next_start(),
            own = self.rows(candidates)
        );
        let condition = |at: usize| {
            format!(
                "{} {} {}",
                Name(&name("wanted", at)),
                if at < count { "=" } else { ">=" },
                Name(&name("range", at))
            )
        };
        format!(
            "(SELECT *, {} FROM {rows})\nASOF LEFT JOIN {} ON {}",
            items("wanted", &wanted[..count], value),
            subquery(&ranges),
            all((0..=count).map(condition))
        )
    }
}

/// An open start comes before all values.
fn start(from: &str) -> String {
    format!("row(if({from} IS NULL, -1, 0), {from})")
}
