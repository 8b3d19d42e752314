//! Deletions from a change feed. A table beside the target remembers them, so that a change which arrives late
//! brings no key back. For a dimension it also holds the last `sequence` at each time.

use crate::compile::ERRORS;
use crate::compile::constraint::{all_given, text_list};
use crate::flow::{CHANGED_ON, DELETES, SEEN, Target, sequence_column};
use crate::load::sql::work::{FAULTY, MARK, REMOVING, WORK, Work};
use crate::project::{Column, Datastore, Role, STATE_SCHEMA, Strategy, Table};
use crate::sql::{self, Name, aliased, joined, names};
use crate::types::{DataType, Kind};

/// The ledger as it will be, for the keys of the work table.
pub(crate) const CHANGES: &str = "temp.changes";

/// A table of the state schema that belongs to a target.
pub(crate) fn beside(target: &Table, holds: &str) -> Table {
    Table { schema: STATE_SCHEMA.to_owned(), name: format!("{holds} {}", target.identity()) }
}

/// These columns with their types and earlier names, so that it follows the target's changes.
pub(crate) fn key_columns(datastore: &Datastore, key: &[impl AsRef<str>]) -> Datastore {
    let column = |name: &str| {
        let declared = datastore.columns.get(name)?;
        Some((
            name.to_owned(),
            Column { also_named: declared.also_named.clone(), ..Column::new(declared.data_type.clone()) },
        ))
    };
    Datastore { columns: key.iter().filter_map(|name| column(name.as_ref())).collect(), ..Datastore::default() }
}

/// `None` if the target needs none.
pub fn shape(target: &Target) -> Option<(Table, Datastore)> {
    let load = &target.load;
    let is_needed = load.deletes || (load.strategy.has_members() && load.sequence > 0);
    let mut ledger = key_columns(&target.datastore, &target.key.as_ref().filter(|_| is_needed)?.columns);
    let sequence = (0..load.sequence).map(|position| (sequence_column(position), "BLOB"));
    let own = [(CHANGED_ON.to_owned(), "TIMESTAMP"), (DELETES.to_owned(), "BOOLEAN")].into_iter().chain(sequence);
    ledger.columns.extend(own.map(|(name, data_type)| (name, Column::new(DataType::reported(data_type)))));
    Some((beside(&target.table, "changes"), ledger))
}

impl Work<'_> {
    pub(crate) fn ledger(&self) -> Option<String> {
        shape(self.target).map(|(table, _)| sql::table(&table))
    }

    /// Whether a deletion takes its key's rows away, and doesn't mark or end them.
    pub(crate) fn removes_rows(&self) -> bool {
        let datastore = &self.target.datastore;
        let is_versioned = self.target.load.strategy.has_members() && datastore.validity().is_some();
        self.target.load.deletes && datastore.with_role(Role::Deleted).is_none() && !is_versioned
    }

    /// A deletion needs only its key and its place in the order, so nothing else can make it a reject.
    pub fn mark_deletions(&self) -> Option<String> {
        let needed = text_list([self.key, &self.ordering(), &[DELETES.to_owned()]].concat());
        let is_readable = format!(
            "NOT list_bool_or(list_transform({}, lambda f: coalesce(list_contains({needed}, f['name']), true)))",
            Name(ERRORS)
        );
        self.target.load.deletes.then(|| {
            format!(
                "UPDATE {WORK} SET {MARK} = {REMOVING}\nWHERE {DELETES} AND {}\n  AND ({MARK} IS NULL OR ({MARK} = {FAULTY} AND {is_readable}))",
                all_given(self.key)
            )
        })
    }

    /// Where a deletion only marks a row, an older change still gives it its values.
    pub fn supersede_by_deletion(&self) -> Option<String> {
        let is_moot = if self.removes_rows() { format!("{MARK} IS NULL OR ") } else { String::new() };
        let is_older = format!(
            "{} < {}\n  AND ({is_moot}{MARK} = {REMOVING} OR {})",
            self.order("new"),
            self.stored_order("old"),
            self.is_bad()
        );
        self.ledger().filter(|_| !self.course.overrides()).map(|ledger| self.supersede(&ledger, &is_older))
    }

    /// A deletion stands unless a change of values follows it at the same time or, in a merge, at any time.
    pub fn gather_changes(&self) -> Option<String> {
        let (ledger, keys, strategy) = (self.ledger()?, names(self.key), self.target.load.strategy);
        let sequence = self.sequence();
        let [columns, descending] =
            ["", " DESC"].map(|way| joined(sequence.iter().map(|it| format!(", {it}{way}")), ""));
        let incoming = format!("(FROM {WORK} WHERE {MARK} IS NULL OR {MARK} = {REMOVING})");
        let earlier = match strategy {
            Strategy::Merge if self.course.overrides() => " WHERE false".to_owned(),
            Strategy::Snapshot => String::new(),
            _ => format!(" SEMI JOIN {incoming} AS new ON {}", self.on_key()),
        };
        let rivals = if strategy == Strategy::Merge { keys.clone() } else { format!("{keys}, {CHANGED_ON}") };
        let is_last = |among: &str| {
            format!(
                "row_number() OVER (PARTITION BY {among} ORDER BY {CHANGED_ON} DESC{descending}, \"#sw is new\" DESC) = 1"
            )
        };
        let keeps_values = strategy.has_members() && !sequence.is_empty();
        let values = if keeps_values { is_last(&format!("{rivals}, {DELETES}")) } else { "false".to_owned() };
        Some(format!(
            "CREATE OR REPLACE TEMP TABLE changes AS\nSELECT {keys}, {CHANGED_ON}, {DELETES}{columns}\nFROM (\n  \
             SELECT old.*, false AS \"#sw is new\" FROM {ledger} AS old{earlier}\n  UNION ALL BY NAME\n  \
             SELECT {keys}, {}, {MARK} IS NOT NULL AS {DELETES}{columns}, true AS \"#sw is new\" FROM {incoming} AS new\n)\n\
             QUALIFY if({DELETES}, {}, {values})",
            aliased(&self.time(), CHANGED_ON),
            is_last(&rivals),
        ))
    }

    pub fn write_ledger(&self) -> Option<String> {
        let (ledger, on_key) = (self.ledger()?, self.on_key());
        let is_given =
            format!("EXISTS (FROM {WORK} AS new WHERE ({MARK} IS NULL OR {MARK} = {REMOVING}) AND {on_key})");
        Some(format!(
            "DELETE FROM {ledger} AS old WHERE {is_given};\nINSERT INTO {ledger} BY NAME FROM {CHANGES} AS old WHERE {is_given}"
        ))
    }

    /// The column with the role `deleted`, and what it holds for a key that was deleted at this time. `stored` is what
    /// it holds now, which stays where every run would give another time.
    pub(crate) fn closed(&self, time: &str, stored: &dyn Fn(Name) -> String) -> Option<(Name<'_>, String)> {
        let (name, data_type) = self.role(Role::Deleted).filter(|_| self.target.load.deletes)?;
        let at = format!("CAST({time} AS {data_type})");
        let value = match data_type.kind() {
            Kind::Boolean => "true".to_owned(),
            _ => format!("if({time} = {}, coalesce({}, {at}), {at})", self.instant(), stored(name)),
        };
        Some((name, value))
    }

    /// In a merge: a row's values are loaded, though a later change deleted its key.
    pub fn close_deleted_rows(&self) -> Option<String> {
        let stored =
            |name: Name| format!("(SELECT max(old.{name}) FROM {} AS old WHERE {})", self.table(), self.on_key());
        let (name, closed) = self.closed(&format!("change.{CHANGED_ON}"), &stored)?;
        let on_key = joined(self.key.iter().map(|column| format!("change.{0} = new.{0}", Name(column))), " AND ");
        Some(format!(
            "UPDATE {WORK} AS new\nSET {name} = {closed}\nFROM {CHANGES} AS change\nWHERE {MARK} IS NULL AND {on_key}"
        ))
    }

    /// For a merge.
    pub fn apply_deletions(&self) -> Option<String> {
        let (table, deletions) =
            (self.table(), format!("{WORK} AS new\nWHERE {MARK} = {REMOVING} AND {}", self.on_key()));
        Some(match self.closed(&self.time(), &|name| format!("old.{name}")) {
            Some((name, closed)) => {
                format!(
                    "UPDATE {table} AS old\nSET {name} = {closed}\nFROM {deletions} AND old.{name} IS DISTINCT FROM {closed}"
                )
            }
            None => self.target.load.deletes.then(|| format!("DELETE FROM {table} AS old\nUSING {deletions}"))?,
        })
    }

    /// In a dimension: a good row is replaced by one at the same time with a later `sequence`, and where deletions
    /// remove members, by any later deletion.
    pub fn supersede_by_changes(&self) -> Option<String> {
        let time = self.time();
        let by_sequence = (!self.sequence().is_empty()).then(|| {
            format!(
                "(NOT old.{DELETES} AND old.{CHANGED_ON} = {time} AND {} < {})",
                self.order("new"),
                self.stored_order("old")
            )
        });
        let by_deletion = self.removes_rows().then(|| format!("(old.{DELETES} AND old.{CHANGED_ON} >= {time})"));
        let tests = by_sequence.into_iter().chain(by_deletion).reduce(|a, b| format!("{a} OR {b}"))?;
        Some(self.supersede(CHANGES, &format!("{MARK} IS NULL AND ({tests})")))
    }

    /// For a dimension without versions or a column for it.
    pub fn remove_deleted_members(&self) -> Option<String> {
        self.removes_rows().then(|| {
            format!(
                "DELETE FROM {} AS old\nUSING {CHANGES} AS new\nWHERE {} AND new.{DELETES} AND coalesce(new.{CHANGED_ON} >= list_max(old.{SEEN}), true)",
                self.table(),
                self.on_key()
            )
        })
    }
}
