//! A step's work table: filling it, and marking the rows that are rejected.

use std::collections::BTreeSet;

use crate::compile::constraint::{Violation, repeats, same_key, text_list};
use crate::compile::{Compiled, ERRORS, OnError, value_error};
use crate::flow::{Flow, Node, ResolvedConstraint, SOUGHT, Target, Test, is_lookup_time};
use crate::load::{Course, Slice};
use crate::project::{Role, SetOperator};
use crate::sql::{self, Name, aliased, indented, joined, names, select, subquery};
use crate::types::{DataType, Kind};

pub(crate) const WORK: &str = "temp.work";
const REPEATED: &str = "temp.repeated";

/// NULL for a good row. Else one of the marks below, or `FIRST_REQUIREMENT` plus the position of the one it broke.
pub(crate) const MARK: &str = "\"#sw mark\"";
pub(crate) const HELD: i32 = -7;
pub(crate) const EXPIRED: i32 = -6;
pub(crate) const SUPERSEDED: i32 = -5;
/// A good row that deletes its key. A row with this mark or a lower one has been dealt with, and is no reject.
pub(crate) const REMOVING: i32 = -4;
pub(crate) const WAITING: i32 = -3;
pub(crate) const AWAITING_CORRECTION: i32 = -2;
pub(crate) const DISMISSED: i32 = -1;
pub(crate) const FAULTY: i32 = 0;
pub(crate) const CONFLICTING: i32 = 1;
pub(crate) const CROSSING: i32 = 2;
pub(crate) const FIRST_REQUIREMENT: i32 = 3;
/// The id of the earlier reject that the row is, where it was corrected, dismissed or carried forward.
pub(crate) const REJECT: Name = Name("#sw reject");
/// Whether the row comes from an earlier reject and not from this run's source.
pub(crate) const CARRIED: Name = Name("#sw carried");

/// It has every column of the target.
pub struct Work<'a> {
    pub flow: &'a Flow,
    pub target: &'a Target,
    pub course: &'a Course,
    pub slice: Slice,
    pub compiled: &'a Compiled,
    /// The load key, which may be empty.
    pub(crate) key: &'a [String],
    pub(crate) origins: Vec<String>,
}

/// Which rows the target will hold after the write, as conditions.
#[derive(Default)]
pub struct Outcome {
    /// On a good row of the work table, `new`, where not all are written.
    pub written: Option<String>,
    /// On a stored row, `old`, where any stays as it is.
    pub kept: Option<String>,
}

/// What the column with the role `deleted` holds for a row that is there.
pub(crate) fn live(data_type: &DataType) -> String {
    if data_type.kind() == Kind::Boolean { "false".to_owned() } else { format!("NULL::{data_type}") }
}

impl<'a> Work<'a> {
    pub fn new(flow: &'a Flow, compiled: &'a Compiled, course: &'a Course) -> Option<Self> {
        let (target, result) = (flow.target.as_ref()?, compiled.nodes.get(&Node::Result)?);
        let key = target.key.as_ref().map_or(&[][..], |key| &key.columns);
        Some(Self { flow, target, course, slice: Slice::default(), compiled, key, origins: result.origin_names() })
    }

    pub fn mode(&self) -> OnError {
        self.compiled.mode
    }

    pub(crate) fn table(&self) -> String {
        sql::table(&self.target.table)
    }

    pub(crate) fn on_key(&self) -> String {
        same_key(self.key, self.key)
    }

    /// The run's instant, in the project's time zone.
    pub(crate) fn instant(&self) -> String {
        sql::time(self.flow.instant.naive_local())
    }

    pub(crate) fn stored_columns(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        let target = self.target;
        target.datastore.columns.keys().filter(|name| !target.unstored.contains(name))
    }

    /// On a stored row, where the target has default rows: it isn't one.
    pub(crate) fn is_member(&self) -> Option<String> {
        crate::compile::default_rows::is_member(&self.target.datastore, "old.")
            .filter(|_| self.target.load.strategy.has_members())
    }

    pub(crate) fn mapped(&self) -> &'a [String] {
        &self.flow.body.columns
    }

    /// A row of the work table from one of the flow, which has a list of errors if `is_judged`.
    pub(crate) fn items(&self, is_judged: bool) -> Vec<String> {
        let columns = self.target.datastore.columns.iter().map(|(name, column)| match column.role {
            _ if self.mapped().contains(name) => Name(name).to_string(),
            Some(Role::Deleted) => aliased(&live(&column.data_type), name),
            _ => aliased(&format!("NULL::{}", column.data_type), name),
        });
        let problem = Name(ERRORS);
        let hidden = match is_judged {
            true => [problem.to_string(), format!("CASE WHEN {problem} IS NOT NULL THEN {FAULTY} END AS {MARK}")],
            false => [format!("NULL::{}[] AS {problem}", value_error::TYPE), format!("NULL::INTEGER AS {MARK}")],
        };
        columns.chain(hidden).collect()
    }

    pub fn create(&self) -> String {
        let result = &self.compiled.nodes[&Node::Result];
        let mut items = self.items(self.mode() == OnError::Capture);
        items.extend(
            value_error::named(&self.origins)
                .chain([format!("NULL::BIGINT AS {REJECT}"), format!("false AS {CARRIED}")]),
        );
        let (mut rows, body) = (self.compiled.ctes.name(result), &self.flow.body);
        let is_distinct =
            body.distinct || body.branches.iter().skip(1).last().is_some_and(|it| it.operator != SetOperator::UnionAll);
        // Without a key, nothing else would see that two rows differ only in when they changed.
        if is_distinct && self.key.is_empty() && self.target.load.is_timed {
            let is_sound = if self.mode() == OnError::Capture {
                format!(" OR {} IS NOT NULL", Name(ERRORS))
            } else {
                String::new()
            };
            let (values, order) = (names(self.values()), names(self.ordering()));
            rows = format!(
                "(FROM {rows} QUALIFY row_number() OVER (PARTITION BY {values} ORDER BY {order}) = 1{is_sound})"
            );
        }
        let filter = self.filling().map(|condition| format!("\nWHERE {condition}")).unwrap_or_default();
        let query = format!("{}\nFROM {rows}{filter}", select(&items));
        let Compiled { ctes, reads, .. } = self.compiled;
        let due = self.is_due_detail().map(|(read, condition)| ctes.restricted(&reads[read].relation, &condition));
        format!(
            "{}CREATE OR REPLACE TEMP TABLE work AS\n{}",
            self.set_bound(),
            due.as_ref().unwrap_or(ctes).with(&[result], &query)
        )
    }

    /// Of the columns on which it is joined.
    pub fn analyze(&self) -> String {
        let references = self.flow.constraints.iter().filter(|it| matches!(it.test, Test::Reference { .. }));
        let joined: BTreeSet<_> = references.flat_map(|it| &it.columns).chain(self.key).collect();
        if joined.is_empty() { format!("ANALYZE {WORK}") } else { format!("ANALYZE {WORK}({})", names(joined)) }
    }

    /// What tells a bad row from another with the same good values.
    pub(crate) fn bad_values(&self) -> String {
        // By position, so that a decision outlives the renaming of a column.
        let column = format!("list_position({}, f['name'])", text_list(self.mapped()));
        format!("list_transform({}, lambda f: concat_ws(' ', {column}, f['seen'], to_json(f['value'])))", Name(ERRORS))
    }

    pub(crate) fn undismissed(&self) -> String {
        format!("coalesce({MARK}, {FAULTY}) >= {FAULTY}")
    }

    /// Sets aside every row whose key occurs more than once.
    pub fn find_repeats(&self) -> String {
        let repeats = indented(&repeats(self.key, &format!("(FROM {WORK} WHERE {})", self.undismissed())));
        let (on_key, counted) = (self.on_key(), self.undismissed());
        format!(
            "CREATE OR REPLACE TEMP TABLE repeated AS\nFROM {WORK} AS new\nSEMI JOIN (\n{repeats}\n) AS old ON {on_key}\nWHERE {counted}"
        )
    }

    pub fn remove_repeats(&self) -> String {
        format!(
            "DELETE FROM {WORK} AS new\nWHERE {} AND EXISTS (FROM {REPEATED} AS old WHERE {})",
            self.undismissed(),
            self.on_key()
        )
    }

    /// Identical rows count once. Where a key still has several at one time, nothing says which to load, so all are rejected.
    pub fn restore_distinct(&self) -> String {
        let order = joined([REJECT.to_string()].into_iter().chain(value_error::named(&self.origins)), ", ");
        let change = [self.key, &self.ordering()].concat();
        let mark = format!("CASE WHEN count(*) OVER (PARTITION BY {}) > 1 THEN {CONFLICTING} END", names(change));
        format!(
            "INSERT INTO {WORK}\nSELECT * REPLACE (coalesce({MARK}, {mark}) AS {MARK})\nFROM (\n  FROM {REPEATED}\n  \
             QUALIFY row_number() OVER (PARTITION BY {}, {} ORDER BY {order}) = 1\n)",
            names(self.mapped().iter().filter(|column| !is_lookup_time(column) && *column != SOUGHT)),
            self.bad_values(),
        )
    }

    /// The target's columns that are neither mapped nor filled by the load.
    pub fn unmapped(&self) -> Vec<&'a String> {
        let columns = self.target.datastore.columns.iter();
        columns
            .filter(|(name, column)| !self.mapped().contains(name) && column.role != Some(Role::Deleted))
            .map(|(name, _)| name)
            .collect()
    }

    pub fn take_unmapped_from_target(&self) -> String {
        let columns = joined(self.unmapped().into_iter().map(|column| format!("{0} = old.{0}", Name(column))), ", ");
        format!("UPDATE {WORK} AS new\nSET {columns}\nFROM {} AS old\nWHERE {}", self.table(), self.on_key())
    }

    /// These columns of the rows that the target will hold.
    pub(crate) fn afterwards(&self, columns: &[String], outcome: &Outcome) -> String {
        let written = outcome.written.as_ref().map(|written| format!(" AND {written}")).unwrap_or_default();
        let mut rows = format!("SELECT {} FROM {WORK} AS new WHERE {MARK} IS NULL{written}", names(columns));
        if let Some(kept) = &outcome.kept {
            rows += &format!("\nUNION ALL\nSELECT {} FROM {} AS old WHERE {kept}", names(columns), self.table());
        }
        subquery(&rows)
    }

    pub(crate) fn violation(&self, constraint: &ResolvedConstraint, outcome: &Outcome) -> Violation {
        self.compiled.violation(constraint, &|columns| self.afterwards(columns, outcome))
    }

    /// Rejects the rows that break the flow's constraint at this position, all at once.
    pub fn mark(&self, position: usize, outcome: &Outcome) -> String {
        let constraint = &self.flow.constraints[position];
        let mut conditions = vec![format!("{MARK} IS NULL"), self.violation(constraint, outcome).condition];
        if constraint.test == Test::Unique
            || matches!(constraint.test, Test::Reference { .. }) && constraint.depends_on_other_rows()
        {
            conditions.extend(outcome.written.clone());
        }
        // A row keeps a unique value that it is stored with, against any newcomer.
        if constraint.test == Test::Unique && outcome.kept.is_some() && !self.key.is_empty() {
            let same = same_key(&constraint.columns, &constraint.columns);
            conditions.push(format!("NOT EXISTS (FROM {} AS old WHERE {} AND {same})", self.table(), self.on_key()));
        }
        format!(
            "UPDATE {WORK} AS new\nSET {MARK} = {}\nWHERE {}",
            FIRST_REQUIREMENT as usize + position,
            conditions.join("\n  AND ")
        )
    }
}
