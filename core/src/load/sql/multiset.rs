//! The work table against the stored rows, where no key pairs them up. Rows are compared whole, and written by group.

use crate::flow::{Level, is_bookkeeping};
use crate::load::sql::versions::VERSIONS;
use crate::load::sql::work::{DISMISSED, FAULTY, MARK, WAITING, WORK, Work};
use crate::sql::{Name, Text, joined, names};

/// How many rows of a group only the work table has, and how many only the target.
pub(crate) const ADDED: &str = "\"#sw added\"";
pub(crate) const TAKEN: &str = "\"#sw taken\"";

#[derive(Clone, Copy)]
pub enum Tallied {
    New,
    Changed,
    Gone,
}

impl Work<'_> {
    pub(crate) fn values(&self) -> Vec<&String> {
        self.mapped().iter().filter(|column| !is_bookkeeping(column)).collect()
    }

    /// An aggregate's key, or else what it is grouped by. For any other target, the whole row.
    fn groups(&self) -> Vec<&String> {
        let mappings = || self.flow.body.branches.iter().flat_map(|branch| &branch.mappings);
        let is_grouping = |column: &&String| {
            self.course.rebuild.is_none()
                || mappings().all(|it| it.column != **column || it.value.level() == Level::Row)
        };
        if self.key.is_empty() {
            self.values().into_iter().filter(is_grouping).collect()
        } else {
            self.key.iter().collect()
        }
    }

    pub(crate) fn on_group(&self) -> String {
        joined(
            self.groups().into_iter().map(|column| format!("old.{0} IS NOT DISTINCT FROM new.{0}", Name(column))),
            " AND ",
        )
    }

    /// On a stored row: this step decides whether it stays.
    pub(crate) fn is_in_scope(&self) -> String {
        self.is_in_span().filter(|_| self.course.rebuild.is_some()).unwrap_or_else(|| "true".to_owned())
    }

    pub fn is_out_of_scope(&self) -> String {
        format!("{} IS NOT TRUE", self.is_in_scope())
    }

    pub fn any_in_scope(&self) -> String {
        format!("SELECT count(*) FROM (FROM {} WHERE {} LIMIT 1)", self.table(), self.is_in_scope())
    }

    /// A group whose row is rejected, or waits, stays as it is stored.
    pub fn find_differences(&self) -> String {
        let (groups, values) = (names(self.groups()), names(self.values()));
        format!(
            "CREATE OR REPLACE TEMP TABLE versions AS
FROM (
  SELECT {groups}, sum(greatest(\"#sw side\", 0)) AS {ADDED}, sum(greatest(-\"#sw side\", 0)) AS {TAKEN}
  FROM (
    SELECT {values}, sum(\"#sw side\") AS \"#sw side\"
    FROM (
      SELECT {values}, 1 AS \"#sw side\" FROM {WORK} WHERE {MARK} IS NULL
      UNION ALL SELECT {values}, -1 FROM {} WHERE {}
    )
    GROUP BY {values} HAVING sum(\"#sw side\") <> 0
  )
  GROUP BY {groups}
) AS old
ANTI JOIN (FROM {WORK} WHERE {MARK} >= {FAULTY} OR {MARK} IN ({DISMISSED}, {WAITING})) AS new ON {}",
            self.table(),
            self.is_in_scope(),
            self.on_group()
        )
    }

    fn tallied(what: Tallied) -> String {
        let rows = match what {
            Tallied::New => format!("greatest({ADDED} - {TAKEN}, 0)"),
            Tallied::Changed => format!("least({ADDED}, {TAKEN})"),
            Tallied::Gone => format!("greatest({TAKEN} - {ADDED}, 0)"),
        };
        format!("CAST(coalesce(sum({rows}), 0) AS BIGINT)")
    }

    pub fn count_differences(&self, what: Tallied) -> String {
        format!("SELECT {} FROM {VERSIONS}", Self::tallied(what))
    }

    /// On a stored row.
    pub fn is_in_differing_group(&self) -> String {
        format!("{} AND EXISTS (FROM {VERSIONS} AS new WHERE {})", self.is_in_scope(), self.on_group())
    }

    pub fn insert_differing_groups(&self) -> String {
        self.insert(Some(format!("EXISTS (FROM {VERSIONS} AS old WHERE {})", self.on_group())))
    }

    /// A guard.
    pub fn would_drop_rows(&self) -> String {
        self.would_drop(&self.count_differences(Tallied::Gone))
    }

    /// A guard, for a flow that gave no rows.
    pub fn would_empty_periods(&self) -> String {
        let message = format!(
            "the flow gives no rows, which would empty {}: set allow_empty if that is meant",
            self.target.reference
        );
        format!(
            "SELECT {}\nWHERE (SELECT bool_and({} IS TRUE) FROM {})",
            Text(&message),
            self.is_in_scope(),
            self.table()
        )
    }
}
