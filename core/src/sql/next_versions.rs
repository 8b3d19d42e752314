//! The usual change of a dimension: one row for a member, later than all that is stored of it. It is the first version,
//! ends the open one or overwrites, so no history need be put in order. The result is that of [`Work::build_versions`].

use super::defaults::{DAWN, OPEN_END};
use super::quote::{Name, aliased, joined, names, select};
use super::rewrite::REWRITES;
use super::versions::{INSERTED_BY, UPDATED_BY};
use super::work::{MARK, WORK, Work};
use crate::flow::SEEN;
use crate::project::{Missing, OnChange, Role, Strategy};

const ID: &str = "\"#sw id\"";
const TIME: &str = "\"#sw time\"";
/// The surrogate key of the member's open version.
const OWNER: &str = "\"#sw owner\"";
const STARTS: &str = "\"#sw starts\"";
const OVERWRITES: &str = "\"#sw overwrites\"";
const IS_NEXT: &str = "\"#sw is next\"";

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

    /// Where nothing is stored and no key is repeated, each row is a member's only version.
    pub fn insert_first_versions(&self) -> String {
        let value = |name: &String| match self.target.datastore.columns[name].role {
            _ if name == SEEN => format!("[{}]", self.time()),
            _ if self.mapped().contains(name) => Name(name).to_string(),
            Some(Role::SurrogateKey) => {
                format!("{} + row_number() OVER (ORDER BY {})", self.last_key(&Name(name)), names(self.key))
            }
            Some(Role::ValidFrom) => DAWN.to_owned(),
            Some(Role::ValidTo) => OPEN_END.to_owned(),
            Some(Role::Current) => "true".to_owned(),
            _ => Name(name).to_string(),
        };
        let (columns, items) = (names(self.stored_columns()), self.stored_columns().map(value).collect::<Vec<_>>());
        format!(
            "INSERT INTO {} ({columns})\n{}\nFROM {WORK} AS new\nWHERE {MARK} IS NULL",
            self.table(),
            select(&items)
        )
    }

    /// Whether nothing but its rows changes a member.
    pub fn may_have_next_versions(&self) -> bool {
        let (load, course) = (&self.target.load, self.course);
        (self.has_plain_changes() && self.given_key().is_some())
            && (load.missing != Missing::Close && self.role(Role::Deleted).is_none())
            && (course.before.memory.is_some() && course.new_columns.is_empty() && course.changed_columns.is_empty())
    }

    /// Each row that says something new, with what a next version takes from the open one.
    pub fn find_next_changes(&self) -> String {
        let owner = self.given_key().map_or("NULL".to_owned(), |key| format!("old.{key}"));
        let differs = |on_change| {
            let tests = self.attributes(on_change).into_iter().map(|it| format!("old.{it} IS DISTINCT FROM new.{it}"));
            joined(tests.chain(["false".to_owned()]), " OR ")
        };
        let incoming = [self.attributes(OnChange::AddRow), self.attributes(OnChange::Overwrite)].concat();
        let value = |column: &String| match Name(column) {
            name if incoming.iter().any(|it| it.0 == column) => format!("new.{name}"),
            name => aliased(&format!("if({owner} IS NULL, new.{name}, old.{name})"), column),
        };
        let last = format!("greatest(list_max({}), {})", self.seen(), self.stored_time(Role::ValidFrom, DAWN));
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
    pub fn count_unusual_changes(&self) -> String {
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

    pub fn build_next_versions(&self) -> String {
        let (overwritten, slot) = (self.attributes(OnChange::Overwrite), self.slot(&format!("new.{TIME}")));
        let is_open = self.given_key().map_or("true".to_owned(), |key| format!("old.{key} = new.{OWNER}"));
        let seen = match self.target.datastore.validity() {
            Some(_) => format!("list_append({}, new.{TIME})", self.seen()),
            None => format!("[list_min({}), new.{TIME}]", self.seen()),
        };
        let order = joined(self.key.iter().map(|column| format!("new.{}", Name(column))), ", ");
        let (mut stored, mut next) = (Vec::new(), Vec::new());
        for column in self.stored_columns() {
            let (name, declared) = (Name(column), &self.target.datastore.columns[column]);
            let (old, new) = (format!("old.{name}"), format!("new.{name}"));
            let ended =
                |value: &str| format!("if({is_open} AND {STARTS}, CAST({value} AS {}), {old})", declared.data_type);
            let values = match declared.role {
                _ if column == SEEN => {
                    [format!("if({is_open} AND NOT {STARTS}, {seen}, {old})"), format!("[new.{TIME}]")]
                }
                Some(Role::SurrogateKey) => {
                    [old, format!("{} + row_number() OVER (ORDER BY {})", self.last_key(&name), order)]
                }
                Some(Role::ValidFrom) => [old, format!("if({OWNER} IS NULL, {DAWN}, {slot})")],
                Some(Role::ValidTo) => [ended(&slot), OPEN_END.to_owned()],
                Some(Role::Current) => [ended("false"), "true".to_owned()],
                _ if overwritten.iter().any(|it| it.0 == column) => [new.clone(), new],
                _ => [old, new],
            };
            let [was, is] =
                values.map(|value| aliased(&format!("CAST({value} AS {})", declared.data_type.stored()), column));
            stored.push(was);
            next.push(is);
        }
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
