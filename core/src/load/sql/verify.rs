//! What `verify` finds between a target and its work table, once that has been checked as for a load.

use crate::api::Discrepancy;
use crate::flow::{SEEN, is_bookkeeping};
use crate::load::Counter;
use crate::load::sql::multiset::{ADDED, TAKEN};
use crate::load::sql::snapshot::EFFECT;
use crate::load::sql::state;
use crate::load::sql::versions::VERSIONS;
use crate::load::sql::work::{DISMISSED, EXPIRED, MARK, REMOVING, WAITING, WORK, Work};
use crate::project::{Missing, Role, Strategy};
use crate::sql::{Name, Text, joined, names};

pub struct Comparison {
    pub kind: Discrepancy,
    /// Gives the number of rows, as text.
    pub count: String,
    /// Gives the first few: whether the row is `stored` or the `source`'s, and then each compared column as text.
    pub rows: String,
}

const SHOWN: usize = 10;

impl Work<'_> {
    /// The columns that a comparison shows.
    pub fn compared(&self) -> Vec<&String> {
        let is_shown = |name: &&String| {
            let role = self.target.datastore.columns[*name].role;
            let is_filled = matches!(role, Some(Role::Period | Role::ValidFrom | Role::ValidTo | Role::Deleted));
            !is_bookkeeping(name) && (self.mapped().contains(name) || is_filled)
        };
        self.target.datastore.columns.keys().filter(is_shown).collect()
    }

    /// `from` names a stored row `old`, one from the source `new`, or both.
    fn comparison(&self, kind: Discrepancy, sides: &[&str], from: String) -> Comparison {
        let row = |side: &&str| {
            let values = self.compared().into_iter().map(|column| format!("CAST({side}.{} AS VARCHAR)", Name(column)));
            format!("[{}, {}]", Text(if *side == "old" { "stored" } else { "source" }), joined(values, ", "))
        };
        let order = joined(self.compared().into_iter().map(|column| format!("{}.{}", sides[0], Name(column))), ", ");
        let cells = joined((1..=self.compared().len() + 1).map(|index| format!("cells[{index}]")), ", ");
        let rows = format!(
            "SELECT {cells} FROM (SELECT unnest(pair) AS cells FROM (\nSELECT [{}] AS pair FROM {from}\nORDER BY {order} LIMIT {SHOWN}\n))",
            joined(sides.iter().map(row), ", ")
        );
        Comparison { kind, count: format!("SELECT CAST(count(*) AS VARCHAR) FROM {from}"), rows }
    }

    pub fn comparisons(&self) -> Vec<Comparison> {
        let marked = |kind, test: String| self.comparison(kind, &["new"], format!("{WORK} AS new WHERE {MARK} {test}"));
        let mut all = match self.target.load.strategy {
            Strategy::Snapshot => self.by_period(),
            Strategy::Dimension | Strategy::Hierarchy => self.by_version(),
            _ if self.key.is_empty() || self.course.rebuild.is_some() => self.by_group(),
            _ => self.by_key(),
        };
        all.extend([
            marked(Discrepancy::Rejected, format!(">= {DISMISSED}")),
            marked(Discrepancy::Waiting, format!("= {WAITING}")),
            marked(Discrepancy::Expired, format!("= {EXPIRED}")),
        ]);
        all
    }

    /// Stored keys that the source lacks.
    fn leftovers(&self) -> Vec<Comparison> {
        let load = &self.target.load;
        let is_kept = load.missing == Missing::Keep && load.strategy != Strategy::Replace;
        let stored = match load.missing {
            Missing::Close => self.current_members(&self.is_open()).kept.unwrap_or_default(),
            _ => self.all_stored(),
        };
        let rows = |test: &str| format!("{} AS old WHERE {stored} AND {} AND {test}", self.table(), self.is_missing());
        // A load leaves these where it can't be sure that they are missing, or that nothing needs them.
        let is_needed = match load.strategy {
            Strategy::Hierarchy => self.holds_a_rejected_member(),
            _ => self.is_still_referred_to(),
        };
        let is_needed = is_needed.filter(|_| load.missing == Missing::Delete).unwrap_or_else(|| "false".to_owned());
        let is_kept = format!("({is_kept} OR {} OR {is_needed})", state::has_counted(Counter::UnreadKeys));
        vec![
            self.comparison(Discrepancy::Kept, &["old"], rows(&is_kept)),
            self.comparison(Discrepancy::Extra, &["old"], rows(&format!("{is_kept} IS NOT TRUE"))),
        ]
    }

    fn by_key(&self) -> Vec<Comparison> {
        let (table, on_key, load) = (self.table(), self.on_key(), &self.target.load);
        // A member's current version was another when an incremental load took the row.
        let drifts = if load.lookback.is_some() { self.columns_of_current_versions() } else { Vec::new() };
        let mut columns = self.compared();
        columns.retain(|column| !drifts.contains(column));
        let pairs = format!("{WORK} AS new JOIN {table} AS old ON {on_key}");
        let differing = if load.strategy == Strategy::Append { Discrepancy::Unrevised } else { Discrepancy::Different };
        [
            self.comparison(
                Discrepancy::Absent,
                &["new"],
                format!("{WORK} AS new ANTI JOIN {table} AS old ON {on_key} WHERE {MARK} IS NULL"),
            ),
            self.comparison(
                differing,
                &["old", "new"],
                format!("{pairs} WHERE {MARK} IS NULL AND ({})", self.any_differs(&columns)),
            ),
            self.comparison(
                Discrepancy::Extra,
                &["old"],
                format!("{pairs} WHERE {MARK} = {REMOVING} AND {}", self.is_open()),
            ),
        ]
        .into_iter()
        .chain(self.leftovers())
        .collect()
    }

    fn by_group(&self) -> Vec<Comparison> {
        let (table, on_group, scope) = (self.table(), self.on_group(), self.is_in_scope());
        let differing = |test: &str| format!("(FROM {VERSIONS} WHERE {test})");
        let numbered = |rows: String| {
            format!("(SELECT *, row_number() OVER (PARTITION BY {}) AS \"#sw twin\" FROM {rows})", names(self.values()))
        };
        let (fresh, stored) =
            (numbered(format!("{WORK} WHERE {MARK} IS NULL")), numbered(format!("{table} WHERE {scope}")));
        let is_log = self.target.load.strategy == Strategy::Append;
        let both = differing(&format!("{ADDED} > 0 AND {TAKEN} > 0"));
        let (added, taken) = (differing(&format!("{TAKEN} = 0")), differing(&format!("{ADDED} = 0")));
        let absent = format!("{fresh} AS new SEMI JOIN {added} AS old ON {on_group} AND \"#sw twin\" <= {ADDED}");
        let changed = format!("(FROM {stored} AS old SEMI JOIN {both} AS new ON {on_group})");
        let pairs = format!("{changed} AS old JOIN {fresh} AS new ON {on_group}");
        let extra = format!("{stored} AS old SEMI JOIN {taken} AS new ON {on_group} AND \"#sw twin\" <= {TAKEN}");
        let mut all = vec![
            self.comparison(Discrepancy::Absent, &["new"], absent),
            self.comparison(Discrepancy::Different, &["old", "new"], pairs),
            self.comparison(if is_log { Discrepancy::Kept } else { Discrepancy::Extra }, &["old"], extra),
        ];
        let frozen = format!("{table} AS old WHERE {}", self.is_out_of_scope());
        all.extend(self.course.rebuild.as_ref().map(|_| self.comparison(Discrepancy::Frozen, &["old"], frozen)));
        all
    }

    fn by_period(&self) -> Vec<Comparison> {
        let (table, on_row) = (self.table(), self.on_key_and_period());
        let ended = format!(
            "{table} AS old WHERE EXISTS (FROM {WORK} AS new WHERE {}) AND NOT EXISTS (FROM {VERSIONS} AS new WHERE {on_row})",
            self.ends()
        );
        let changed = format!("{VERSIONS} AS new JOIN {table} AS old ON {on_row} WHERE {EFFECT} = 'update'");
        [
            self.comparison(Discrepancy::Absent, &["new"], format!("{VERSIONS} AS new WHERE {EFFECT} = 'insert'")),
            self.comparison(Discrepancy::Different, &["old", "new"], changed),
            self.comparison(Discrepancy::Extra, &["old"], ended),
        ]
        .into_iter()
        .chain(self.leftovers())
        .collect()
    }

    fn by_version(&self) -> Vec<Comparison> {
        let (table, is_versioned) = (self.table(), self.target.datastore.validity().is_some());
        let key = self.given_key().filter(|_| is_versioned).map(|key| format!(" AND old.{key} = new.{key}"));
        let on_version = self.on_key() + &key.unwrap_or_default();
        let changed = format!(
            "{VERSIONS} AS new JOIN {table} AS old ON {on_version} WHERE {}",
            self.any_differs(&self.compared())
        );
        let mut all = vec![
            self.comparison(
                Discrepancy::Absent,
                &["new"],
                format!("{VERSIONS} AS new ANTI JOIN {table} AS old ON {on_version}"),
            ),
            self.comparison(Discrepancy::Different, &["old", "new"], changed),
        ];
        let deleted = format!(
            "{table} AS old SEMI JOIN (FROM {WORK} WHERE {MARK} = {REMOVING}) AS new ON {} AND {} >= list_max(old.{SEEN})",
            self.on_key(),
            self.time()
        );
        all.extend(self.removes_rows().then(|| self.comparison(Discrepancy::Extra, &["old"], deleted)));
        // A version that should have been closed is among those that differ.
        if !is_versioned || self.target.load.missing != Missing::Close {
            all.extend(self.leftovers());
        }
        all
    }
}
