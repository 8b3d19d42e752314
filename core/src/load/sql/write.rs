//! The statements and conditions from which strategies write the work table to the target.

use crate::compile::constraint::all_given;
use crate::flow::{Parent, Test};
use crate::load::Errand;
use crate::load::sql::work::{DISMISSED, MARK, WAITING, WORK, Work, live};
use crate::project::Role;
use crate::sql::{Name, Text, joined, names};
use crate::types::Kind;

impl Work<'_> {
    /// On a row of the work table.
    pub fn is_not_stored(&self) -> Option<String> {
        (!self.key.is_empty()).then(|| format!("NOT EXISTS (FROM {} AS old WHERE {})", self.table(), self.on_key()))
    }

    /// On a good row of the work table. `None` if all are.
    pub fn is_appended(&self) -> Option<String> {
        Some(joined(self.is_not_stored().into_iter().chain(self.is_latest()), " AND "))
            .filter(|tests| !tests.is_empty())
    }

    /// Gives 1 if the key of any row is stored.
    pub fn any_stored(&self) -> String {
        format!(
            "SELECT count(*) FROM (FROM {} AS old SEMI JOIN {WORK} AS new ON {} LIMIT 1)",
            self.table(),
            self.on_key()
        )
    }

    /// On a stored row: no good row has its key, and none deletes it.
    pub fn is_not_rewritten(&self) -> String {
        format!("NOT EXISTS (FROM {WORK} AS new WHERE {} AND {})", self.decides(), self.on_key())
    }

    /// Gives the number of rows whose key is blank or couldn't be read. Any stored row could be one of them.
    pub fn count_unread_keys(&self) -> String {
        format!(
            "SELECT count(*) FROM {}\nWHERE {} AND NOT ({})",
            self.all_keys(),
            self.undismissed(),
            all_given(self.key)
        )
    }

    /// On a stored row: one that stays as it is refers to it, directly or through rows that are missing.
    /// `None` if the target doesn't refer to itself.
    pub fn is_still_referred_to(&self) -> Option<String> {
        let packed = |columns: &[String]| {
            let fields = columns.iter().enumerate().map(|(index, column)| format!("k{index} := old.{}", Name(column)));
            format!("struct_pack({})", joined(fields, ", "))
        };
        let own = self.flow.constraints.iter().filter_map(|constraint| match &constraint.test {
            Test::Reference { parent: Parent::Itself, key, .. } => Some((packed(key), packed(&constraint.columns))),
            _ => None,
        });
        let (keys, parents): (Vec<_>, Vec<_>) = own.unzip();
        let (key, parents) = (keys.first()?, parents.join(", "));
        Some(format!(
            "{key} IN (
  WITH RECURSIVE links AS (
    SELECT {key} AS child, unnest([{parents}]) AS parent, {} AS is_missing
    FROM {} AS old WHERE {}
  ),
  needed AS (
    SELECT parent FROM links WHERE NOT is_missing
    UNION SELECT links.parent FROM links JOIN needed ON links.child = needed.parent
  )
  FROM needed
)",
            self.is_missing(),
            self.table(),
            self.is_not_rewritten()
        ))
    }

    /// On a stored row: the source has no row with its key, not even a rejected one.
    pub fn is_missing(&self) -> String {
        // A snapshot of another grain is replaced whole.
        if self.course.regrains() && self.course.is_reload() {
            return self.all_stored();
        }
        let is_absent = format!("NOT EXISTS (FROM {} AS new WHERE {})", self.all_keys(), self.on_key());
        joined([is_absent].into_iter().chain(self.is_member()), " AND ")
    }

    /// On a stored row, where missing ones are deleted unless `is_held_back`.
    pub fn survives_deletion(&self, is_held_back: &str) -> String {
        format!("{} AND ({is_held_back} OR NOT ({}))", self.is_not_rewritten(), self.is_missing())
    }

    pub fn all_stored(&self) -> String {
        "true".to_owned()
    }

    pub(crate) fn is_open(&self) -> String {
        let deleted = self.target.datastore.with_role(Role::Deleted);
        deleted.map_or("true".to_owned(), |(name, column)| match column.data_type.kind() {
            Kind::Boolean => format!("old.{} IS NOT TRUE", Name(name)),
            _ => format!("old.{} IS NULL", Name(name)),
        })
    }

    /// A guard. With `counts_rejects`, a rejected row is enough to show that the source wasn't empty.
    pub fn would_empty(&self, counts_rejects: bool) -> String {
        let (which, rows) =
            if counts_rejects { ("", format!("DISTINCT FROM {DISMISSED}")) } else { (" good", "NULL".to_owned()) };
        let message = format!(
            "the flow gives no{which} rows, which would empty {}: set allow_empty if that is meant",
            self.target.reference
        );
        format!(
            "SELECT {}\nWHERE NOT EXISTS (FROM {} WHERE {MARK} IS {rows}) AND EXISTS (FROM {} AS old WHERE {})",
            Text(&message),
            self.all_keys(),
            self.table(),
            self.current_members(&self.is_open()).kept.unwrap_or_default()
        )
    }

    /// A row stays while all the changes of its key wait.
    pub fn delete_all(&self) -> String {
        let (all, on_key) = (format!("DELETE FROM {}", self.table()), self.on_key());
        match self.target.load.is_timed && !self.key.is_empty() {
            true => format!(
                "{all} AS old\nWHERE NOT (EXISTS (FROM {WORK} AS new WHERE {MARK} = {WAITING} AND {on_key}) AND {})",
                self.is_not_rewritten()
            ),
            false => all,
        }
    }

    fn missing_rows(&self, is_spared: Option<&str>) -> String {
        let unless = is_spared.map(|spared| format!("\n  AND NOT {spared}")).unwrap_or_default();
        format!("FROM {} AS old\nWHERE {}{unless}", self.table(), self.is_missing())
    }

    pub fn delete_missing(&self, is_spared: Option<&str>) -> String {
        format!("DELETE {}", self.missing_rows(is_spared))
    }

    /// Whether the step must fail rather than drop rows that its flow no longer gives.
    pub fn needs_consent(&self) -> bool {
        let strategy = self.target.load.strategy;
        self.course.errand == (Errand::Reload { may_drop: false })
            && !strategy.has_members()
            && self.course.rebuild.is_none()
    }

    /// A guard, from a query that gives a number of rows.
    pub(crate) fn would_drop(&self, count: &str) -> String {
        let rest =
            format!(" of {} that its flow no longer gives: reload with --yes if that is meant", self.target.reference);
        format!(
            "SELECT 'a reload would drop ' || format('{{:,}}', n) || if(n = 1, ' row', ' rows') || {}\nFROM ({count}) AS _(n) WHERE n > 0",
            Text(&rest)
        )
    }

    pub fn would_drop_keys(&self, is_spared: Option<&str>) -> String {
        self.would_drop(&format!("SELECT count(*) {}", self.missing_rows(is_spared)))
    }

    /// `None` if no column has the role `deleted`.
    pub fn close_missing(&self) -> Option<String> {
        let (name, column) = self.target.datastore.with_role(Role::Deleted)?;
        let instant = format!("TIMESTAMPTZ {}", Text(&self.flow.instant.to_rfc3339()));
        let closed = if live(&column.data_type) == "false" { "true".to_owned() } else { instant };
        Some(format!(
            "UPDATE {} AS old\nSET {} = {closed}\nWHERE {} AND {}",
            self.table(),
            Name(name),
            self.is_open(),
            self.is_missing()
        ))
    }

    pub fn insert(&self, condition: Option<String>) -> String {
        let columns = names(self.stored_columns());
        let condition = condition.map(|condition| format!("\n  AND {condition}")).unwrap_or_default();
        format!(
            "INSERT INTO {} ({columns})\nSELECT {columns}\nFROM {WORK} AS new\nWHERE {MARK} IS NULL{condition}",
            self.table()
        )
    }

    /// Whether an update can change any of these columns.
    pub fn updates_any(&self, columns: &[String]) -> bool {
        columns.iter().any(|column| !self.key.contains(column))
    }

    /// What follows a value of this column where it is compared. To DuckDB, 30 days equal a month.
    pub(crate) fn exact_cast(&self, column: &str) -> &'static str {
        let declared = self.target.datastore.columns.get(column);
        if declared.is_some_and(|it| it.data_type.kinds().any(|kind| kind == crate::types::Kind::Interval)) {
            "::VARCHAR"
        } else {
            ""
        }
    }

    /// A column as it is compared, to follow a table's alias.
    pub(crate) fn exactly(&self, column: &str) -> String {
        format!("{}{}", Name(column), self.exact_cast(column))
    }

    /// On a stored row and one from the source.
    pub(crate) fn column_differs(&self, column: &str) -> String {
        format!("old.{0} IS DISTINCT FROM new.{0}", self.exactly(column))
    }

    /// On a stored row and one from the source.
    pub(crate) fn any_differs(&self, columns: &[&String]) -> String {
        let differs = columns.iter().map(|column| self.column_differs(column));
        if columns.is_empty() { "false".to_owned() } else { joined(differs, "\n    OR ") }
    }

    /// On a stored row: it has a good row that differs from it in these columns.
    fn differs(&self, columns: &[&String]) -> String {
        format!("{MARK} IS NULL AND {}\n  AND ({})", self.on_key(), self.any_differs(columns))
    }

    fn update(&self, columns: &[&String]) -> String {
        let values = columns.iter().map(|column| format!("{0} = new.{0}", Name(column)));
        let values =
            joined(values.chain(self.new_order().iter().map(|(column, value)| format!("{column} = {value}"))), ", ");
        format!("UPDATE {} AS old\nSET {values}\nFROM {WORK} AS new\nWHERE {}", self.table(), self.differs(columns))
    }

    /// `None` if only the key is mapped.
    pub(crate) fn updated(&self) -> Option<Vec<&String>> {
        let (unmapped, ordering) = (self.unmapped(), self.ordering());
        let columns = self
            .stored_columns()
            .filter(|name| !self.key.contains(name) && !unmapped.contains(name) && !ordering.contains(name));
        Some(columns.collect::<Vec<_>>()).filter(|columns| !columns.is_empty())
    }

    pub fn update_changed(&self) -> Option<String> {
        self.updated().map(|columns| self.update(&columns))
    }

    pub fn delete_changed(&self) -> Option<String> {
        self.updated().map(|columns| {
            format!("DELETE FROM {} AS old\nUSING {WORK} AS new\nWHERE {}", self.table(), self.differs(&columns))
        })
    }
}
