//! The columns of a dimension by what a change does to them, and the parts of SQL that its diffs share.

use crate::compile::default_rows::{MAX_VALID_TO, MIN_VALID_FROM};
use crate::flow::{CHANGED_ON, GENERATION, ORDER, SEEN, is_bookkeeping};
use crate::load::state::{self, INSTANTS, LOAD_STATE};
use crate::load::work::{IS_GOOD, WORK};
use crate::load::{LoadContext, compare};
use crate::project::{Column, Missing, OnChange, Role};
use crate::sql::{Name, names};
use crate::types::Kind;

pub struct Member<'a> {
    pub step: &'a LoadContext<'a>,
    pub is_versioned: bool,
    /// The surrogate key, unless there is none or it is mapped.
    pub given_key: Option<Name<'a>>,
    /// The incoming columns outside the key, by their `on_change`.
    pub history: Vec<&'a String>,
    pub overwritten: Vec<&'a String>,
    pub kept: Vec<&'a String>,
}

impl<'a> Member<'a> {
    pub fn new(step: &'a LoadContext<'a>) -> Self {
        let is_incoming = |name: &String| (step.mapped().contains(name) && !is_bookkeeping(name)) || name == ORDER;
        // A mapped surrogate key never changes.
        let on_change = |it: &Column| if it.role == Some(Role::SurrogateKey) { OnChange::Keep } else { it.on_change };
        let attributes = |wanted: OnChange| {
            let columns =
                step.target.datastore.columns.iter().filter(|(name, _)| is_incoming(name) && !step.key.contains(name));
            columns.filter(|(_, column)| on_change(column) == wanted).map(|(name, _)| name).collect()
        };
        let surrogate_key = step.role(Role::SurrogateKey).map(|(name, _)| name);
        Self {
            step,
            is_versioned: step.target.datastore.validity().is_some(),
            given_key: surrogate_key.filter(|name| !step.mapped().iter().any(|column| column == name.0)),
            history: attributes(OnChange::AddRow),
            overwritten: attributes(OnChange::Overwrite),
            kept: attributes(OnChange::Keep),
        }
    }

    /// Without versions or `changed_on`, only the first and the last time at which a member was seen decide anything.
    pub fn keeps_all_times(&self) -> bool {
        self.is_versioned || self.step.target.load.is_timed
    }

    pub fn closes_versions(&self) -> bool {
        self.is_versioned && self.step.removal() == Missing::Close
    }

    /// What rows are written in the order of.
    pub fn order(&self) -> String {
        self.given_key.map_or_else(|| names(self.step.key), |key| key.to_string())
    }

    /// The number of the mappings in force, as it is stored.
    pub fn generation(&self) -> String {
        match self.step.scope.remappings.len() {
            0 => "CAST(NULL AS INTEGER)".to_owned(),
            number => number.to_string(),
        }
    }

    /// On a stored row: other mappings loaded it.
    pub fn outdated_condition(&self) -> String {
        match self.step.scope.remappings.len() {
            0 => "false".to_owned(),
            number => format!("old.{} IS DISTINCT FROM {number}", Name(GENERATION)),
        }
    }

    /// A change's time, as precisely as a version can start.
    pub fn slot(&self, time: &str) -> String {
        match self.step.role(Role::ValidFrom) {
            Some((_, data_type)) if data_type.kind() == Kind::Date => {
                format!("greatest(CAST(date_trunc('day', {time}) AS TIMESTAMP), {MIN_VALID_FROM})")
            }
            _ => format!("greatest({time}, {MIN_VALID_FROM})"),
        }
    }

    /// When the stored row `old` starts, and when it ends.
    pub fn validity(&self) -> [String; 2] {
        [(Role::ValidFrom, MIN_VALID_FROM), (Role::ValidTo, MAX_VALID_TO)].map(|(role, otherwise)| {
            match self.step.role(role) {
                Some((name, _)) => format!("coalesce(CAST(old.{name} AS TIMESTAMP), {otherwise})"),
                None => otherwise.to_owned(),
            }
        })
    }

    /// The times at which the source showed the stored row.
    pub fn seen(&self) -> String {
        match self.step.target.datastore.columns.contains_key(SEEN) {
            true => format!("coalesce(nullif(old.{SEEN}, []), [{}])", self.validity()[0]),
            false => format!("[{MIN_VALID_FROM}]"),
        }
    }

    /// The first run after this one's instant, if it is run as of an earlier time.
    pub fn next_instant(&self) -> String {
        let (own, now) = (state::of(&self.step.target.table), self.step.instant());
        match self.step.target.keeps_instants() {
            true => format!("(SELECT min(instant) FROM {INSTANTS} WHERE {own} AND instant > {now})"),
            false => "CAST(NULL AS TIMESTAMP)".to_owned(),
        }
    }

    /// The largest surrogate key that was ever given.
    pub fn last_key(&self, key: Name) -> String {
        let own = state::of(&self.step.target.table);
        format!(
            "greatest((SELECT last_key FROM {LOAD_STATE} WHERE {own}), (SELECT max({key}) FROM {}), 0)",
            self.step.table()
        )
    }

    /// On a stored row: it was loaded before the table had one of the columns that the load fills.
    pub fn unfilled_condition(&self) -> String {
        let flag = self.step.role(Role::Deleted).filter(|(_, data_type)| data_type.kind() == Kind::Boolean);
        let others =
            [Role::ValidFrom, Role::ValidTo, Role::Current].into_iter().filter_map(|role| self.step.role(role));
        let columns = self.given_key.into_iter().chain(others.chain(flag).map(|(name, _)| name));
        compare::any(columns.map(|column| format!("old.{column} IS NULL")))
    }

    /// The good rows that say anything which isn't stored, as `new`, each with its member's open version as `old`. This
    /// keeps a quiet run from rebuilding any member.
    pub fn news(&self, stored: &str) -> String {
        let step = self.step;
        let ([from, to], slot) = (self.validity(), self.slot(&compare::change_time(step)));
        let mut is_known = vec![
            step.on_key(),
            format!("{from} <= {slot} AND {slot} < {to} AND {}", step.undeleted_condition()),
            compare::all_equal(step, self.history.iter().chain(&self.overwritten)),
        ];
        is_known.extend((!step.scope.remappings.is_empty()).then(|| format!("NOT {}", self.outdated_condition())));
        if step.target.load.is_timed {
            is_known.push(format!("(new.{CHANGED_ON} IS NULL OR list_contains(old.{SEEN}, new.{CHANGED_ON}))"));
        }
        format!(
            "FROM {WORK} AS new\nLEFT JOIN (SELECT * FROM {stored} AS old WHERE {to} >= {MAX_VALID_TO}) AS old ON {}\nWHERE {IS_GOOD} AND ({}) IS NOT TRUE",
            step.on_key(),
            is_known.join("\n  AND ")
        )
    }
}
