//! The usual change of a dimension: one row for a member, later than all that is stored of it. It is the first version,
//! ends the open one or overwrites, so no history need be put in order. The result is that of [`Work::build_versions`].

use crate::compile::default_rows::{MAX_VALID_TO, MIN_VALID_FROM};
use crate::flow::SEEN;
use crate::load::sql::rewrite::REWRITES;
use crate::load::sql::versions::{INSERTED_BY, UPDATED_BY};
use crate::load::sql::work::{MARK, WORK, Work};
use crate::project::{Missing, OnChange, Role, Strategy};
use crate::sql::{Name, aliased, joined, names, select};

const ID: &str = "\"#sw id\"";
const TIME: &str = "\"#sw time\"";
/// The surrogate key of the member's open version.
const OWNER: &str = "\"#sw owner\"";
const STARTS: &str = "\"#sw starts\"";
const OVERWRITES: &str = "\"#sw overwrites\"";
const IS_NEXT: &str = "\"#sw is next\"";

pub struct NextVersions {
    pub find: String,
    pub count_unusual: String,
    pub build: String,
}

impl Work<'_> {
    fn has_plain_changes(&self) -> bool {
        self.flow.takes_shortcuts && self.target.load.strategy == Strategy::Dimension && !self.target.load.deletes
    }

    pub fn may_have_first_versions(&self) -> bool {
        self.has_plain_changes() && self.course.before.memory.is_none()
    }

    /// Gives 1 if the dimension has any member.
    pub fn any_member(&self) -> String {
        let is_member = self.is_member().unwrap_or_else(|| self.all_stored());
        format!("SELECT count(*) FROM (FROM {} AS old WHERE {is_member} LIMIT 1)", self.table())
    }

    /// What the load gives a column of a version that starts at `since`, for the row `new` that was seen at `time`.
    fn in_new_version(&self, column: &String, since: &str, time: &str) -> String {
        let (name, declared) = (Name(column), &self.target.datastore.columns[column]);
        let value = match declared.role {
            _ if column == SEEN => format!("[{time}]"),
            _ if self.mapped().contains(column) => format!("new.{name}"),
            Some(Role::SurrogateKey) => {
                format!("{} + row_number() OVER (ORDER BY {})", self.last_key(&name), self.new_key())
            }
            Some(Role::ValidFrom) => since.to_owned(),
            Some(Role::ValidTo) => MAX_VALID_TO.to_owned(),
            Some(Role::Current) => "true".to_owned(),
            _ => format!("new.{name}"),
        };
        aliased(&format!("CAST({value} AS {})", declared.data_type.stored()), column)
    }

    /// Where no member is stored and no key is repeated, each row is a member's only version. Gives their number.
    ///
    /// The default rows go in again with them. DuckDB would else compress all rows once more to put them in one block.
    pub fn insert_first_versions(&self) -> String {
        let (table, columns, time) = (self.table(), names(self.stored_columns()), self.time());
        let items: Vec<_> =
            self.stored_columns().map(|column| self.in_new_version(column, MIN_VALID_FROM, &time)).collect();
        let rows = format!("FROM {WORK} AS new WHERE {MARK} IS NULL");
        format!(
            "CREATE OR REPLACE TEMP TABLE defaults AS SELECT {columns} FROM {table};\nDELETE FROM {table};\n\
             INSERT INTO {table} ({columns})\nFROM temp.defaults UNION ALL\n{}\n{rows};\nSELECT count(*) {rows}",
            select(&items)
        )
    }

    /// `None` unless nothing but its rows changes a member.
    pub fn next_versions(&self) -> Option<NextVersions> {
        let (load, course) = (&self.target.load, self.course);
        let is_plain = (self.has_plain_changes()
            && load.missing != Missing::Close
            && self.role(Role::Deleted).is_none())
            && (course.before.memory.is_some() && course.new_columns.is_empty() && course.changed_columns.is_empty());
        self.given_key().filter(|_| is_plain).map(|key| NextVersions {
            find: self.find_next_changes(&key),
            count_unusual: self.count_unusual_changes(),
            build: self.build_next_versions(&key),
        })
    }

    /// Each row that says something new, with what a next version takes from the open one.
    fn find_next_changes(&self, key: &Name) -> String {
        let owner = format!("old.{key}");
        let differs = |on_change| {
            let tests = self.attributes(on_change).into_iter().map(|it| self.column_differs(it.0));
            joined(tests.chain(["false".to_owned()]), " OR ")
        };
        let incoming = [self.attributes(OnChange::AddRow), self.attributes(OnChange::Overwrite)].concat();
        let value = |column: &String| match Name(column) {
            name if incoming.iter().any(|it| it.0 == column) => format!("new.{name}"),
            name => aliased(&format!("if({owner} IS NULL, new.{name}, old.{name})"), column),
        };
        let last =
            format!("greatest(list_max({}), {})", self.seen(), self.stored_time(Role::ValidFrom, MIN_VALID_FROM));
        let items = self.stored_columns().map(value).chain([
            format!("row_number() OVER () AS {ID}, {} AS {TIME}, {owner} AS {OWNER}", self.time()),
            format!("{owner} IS NULL OR {} AS {STARTS}", differs(OnChange::AddRow)),
            format!("{} AS {OVERWRITES}", differs(OnChange::Overwrite)),
            format!("{} > {} AS {IS_NEXT}", self.slot(&self.time()), self.slot(&last)),
        ]);
        format!(
            "CREATE OR REPLACE TEMP TABLE rewrites AS\n{}\n{}",
            select(&items.collect::<Vec<_>>()),
            self.unknown_rows()
        )
    }

    /// Gives a number above 0 if any member needs more than that.
    fn count_unusual_changes(&self) -> String {
        let table = self.table();
        format!(
            "SELECT (SELECT count(*) FROM {REWRITES} WHERE {IS_NEXT} IS NOT TRUE)
  + (SELECT count(*) - count(DISTINCT row({})) FROM {REWRITES})
  + (SELECT count(*) FROM {table} AS old SEMI JOIN (FROM {REWRITES} WHERE {OWNER} IS NULL) AS new ON {})
  + (SELECT count(*) FROM {table} AS old WHERE {})
  + count({})",
            names(self.key),
            self.on_key(),
            self.is_unfilled(),
            self.next_instant()
        )
    }

    fn build_next_versions(&self, key: &Name) -> String {
        let (overwritten, time) = (self.attributes(OnChange::Overwrite), format!("new.{TIME}"));
        let (slot, is_open) = (self.slot(&time), format!("old.{key} = new.{OWNER}"));
        let seen = match self.target.datastore.validity() {
            Some(_) => format!("list_append({}, {time})", self.seen()),
            None => format!("[list_min({}), {time}]", self.seen()),
        };
        let stored = |column: &String| {
            let (name, declared) = (Name(column), &self.target.datastore.columns[column]);
            let ended = |value: &str| {
                format!("if({is_open} AND {STARTS}, CAST({value} AS {}), old.{name})", declared.data_type)
            };
            let value = match declared.role {
                _ if column == SEEN => format!("if({is_open} AND NOT {STARTS}, {seen}, old.{name})"),
                Some(Role::ValidTo) => ended(&slot),
                Some(Role::Current) => ended("false"),
                _ if overwritten.iter().any(|it| it.0 == column) => format!("new.{name}"),
                _ => format!("old.{name}"),
            };
            aliased(&format!("CAST({value} AS {})", declared.data_type.stored()), column)
        };
        let since = format!("if({OWNER} IS NULL, {MIN_VALID_FROM}, {slot})");
        let mut stored: Vec<_> = self.stored_columns().map(stored).collect();
        let mut next: Vec<_> = self.stored_columns().map(|column| self.in_new_version(column, &since, &time)).collect();
        stored.push(format!("NULL::BIGINT AS {INSERTED_BY}, [CASE WHEN {OVERWRITES} THEN {ID} END] AS {UPDATED_BY}"));
        next.push(format!("{ID}, []"));
        let (stored, next) = (select(&stored), select(&next));
        let rows = format!(
            "{stored}\nFROM {} AS old\nJOIN {REWRITES} AS new ON {}\nUNION ALL\n{next}\nFROM {REWRITES} AS new\nWHERE {STARTS}",
            self.table(),
            self.on_key()
        );
        format!("CREATE OR REPLACE TEMP TABLE versions AS\n{rows}")
    }
}
