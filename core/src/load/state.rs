//! Load state: what the warehouse remembers of a target's loads. It lives in the warehouse, so that it commits with the
//! rows, and it is kept by table, so that renaming an interface or a datastore loses none of it. Times are in the
//! project's time zone.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::api::{Phase, Statement, Written};
use crate::flow::MappingLogic;
use crate::project::{Period, STATE_SCHEMA, Strategy, Table};
use crate::sql::{Text, joined};

/// The version of what the state schema holds.
pub const FORMAT: u64 = 2;

pub const LOAD_STATE: &str = "_starwright.load_state";
pub const CARRIED: &str = "_starwright.carried";
pub const DELIVERIES: &str = "_starwright.deliveries";
pub const UNJOINED: &str = "_starwright.unjoined";
pub const INSTANTS: &str = "_starwright.instants";
/// The times at which the source showed many members of a dimension.
pub const SHARED_TIMES: &str = "_starwright.shared_times";
pub const SHARED_TIMES_COLUMNS: [(&str, &str); 3] = [("target", "VARCHAR"), ("series", "INTEGER"), ("t", "TIMESTAMP")];

pub fn state_table(name: &str) -> Table {
    Table { schema: STATE_SCHEMA.to_owned(), name: name.to_owned() }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct LoadState {
    /// `None` until a step has committed.
    pub fingerprint: Option<Fingerprint>,
    /// That of the last step that committed whole, and of the one before.
    pub instant: Option<DateTime<Utc>>,
    pub earlier_instant: Option<DateTime<Utc>>,
    /// The largest surrogate key that was ever given.
    pub last_key: Option<i64>,
    /// The least and the largest `changed_on` loaded.
    pub first_change: Option<NaiveDateTime>,
    pub watermark: Option<NaiveDateTime>,
    /// The largest value of `watermark` that was loaded, as text.
    pub high_value: Option<String>,
    /// The least `changed_on` of the rows that had to wait.
    pub waiting_from: Option<NaiveDateTime>,
    /// The bound of the last step or slice. A calendar has none.
    pub through: Option<NaiveDateTime>,
    /// Where the next slice starts, if a step ended before its last.
    pub resumes_at: Option<NaiveDateTime>,
    /// The latest time at which a loaded row's lookup looked, and a signature of all that could be found up to then.
    pub latest_at: Option<NaiveDateTime>,
    pub lookups: Option<String>,
    /// How many steps changed the rows, and how many did so in a way that `changed_on` doesn't show.
    pub writes: i64,
    pub corrections: i64,
    /// For an aggregate: its detail's `writes` when it last ran.
    pub seen_writes: Option<i64>,
    /// The day before which the table was trimmed, and that before which an aggregate's detail was.
    pub cut: Option<NaiveDate>,
    pub frozen: Option<NaiveDate>,
    /// The [`inputs`](super::IncrementalScope::inputs) of the last step, and how many rows it would read if it ran again.
    pub inputs: Option<String>,
    pub rows_again: u64,
    pub column_names: ColumnNames,
    /// Whether the table has its row of load state.
    pub exists: bool,
    pub carried: CarriedKinds,
}

/// For each stored column that has had another name: all of its names, the [first](super::identity) one first. They are
/// in lower case.
pub type ColumnNames = BTreeMap<String, Vec<String>>;

/// Which kinds of carried rows a target has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct CarriedKinds {
    /// Rejects in any status, and rows that wait.
    pub unloaded: bool,
    pub open: bool,
    /// Rejects that the user has corrected or dismissed.
    pub decided: bool,
    /// Those with corrected source values, and those among them that only the source can give, and has yet to.
    pub corrected: bool,
    pub needs_source: bool,
    /// Rejects from format 1, which have no identity.
    pub unidentified: bool,
    /// Stored rows that miss a member.
    pub missing: bool,
}

impl CarriedKinds {
    pub fn any(self) -> bool {
        self.unloaded || self.missing
    }
}

/// What a step was planned from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprint {
    pub logic: String,
    pub mappings: BTreeMap<String, MappingLogic>,
    pub from: Option<NaiveDateTime>,
    pub grain: Option<Period>,
    /// The `corrections` of each table that is a source.
    pub sources: BTreeMap<String, i64>,
    /// For an aggregate: its detail's periods, and a signature of all else that it reads.
    pub periods: Vec<PeriodSignature>,
    pub others: String,
    /// `None` in a fingerprint from format 1.
    pub design: Option<Design>,
    /// The mappings that a target with members has had, by [number](crate::flow::GENERATION). The last is in force.
    pub generations: Vec<Generation>,
    /// The ids of the [lineages](crate::flow::erasure::Lineage) that the stored rows may have come by.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub lineages: BTreeSet<String>,
}

/// What gives the stored rows their meaning. Names are in lower case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Design {
    pub strategy: Strategy,
    /// The columns that tell rows apart, and those that start a version.
    pub key: Vec<String>,
    pub history: Vec<String>,
    pub time_zone: String,
    /// For each column that holds a dimension's keys, that dimension's table.
    pub dimensions: BTreeMap<String, String>,
    /// The first and the last day of the calendar that it reads.
    pub calendar: Option<[NaiveDate; 2]>,
    /// The marks of the [state filters](crate::flow::StateFilter).
    pub filters: Vec<String>,
    /// Format 1 loaded the table, and left rows in it that had stopped passing a filter.
    pub is_upgraded: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Generation {
    pub mappings: BTreeMap<String, MappingLogic>,
    /// Format 1 kept neither. The first is a [`Target::design`](crate::flow::Target::design).
    pub design: Option<String>,
    pub time_zone: Option<String>,
}

/// The rows of an aggregate's detail in one period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PeriodSignature {
    /// The period's first day. `None` for the rows that have no date.
    pub day: Option<NaiveDate>,
    pub signature: String,
    /// What their [dating column](crate::flow::Detail::dating_column) lies between.
    pub range: Option<(String, String)>,
}

const TIMES: [&str; 6] = ["first_change", "watermark", "waiting_from", "through", "resumes_at", "latest_at"];

/// A table's name in the state schema, as a literal. It doesn't follow what SQL needs quoted, which changes with
/// DuckDB's keywords.
pub fn name(table: &Table) -> String {
    let Table { schema, name } = table.identity();
    let part = |it: String| if it.contains(['.', '"']) { format!("\"{}\"", it.replace('"', "\"\"")) } else { it };
    Text(&format!("{}.{}", part(schema), part(name))).to_string()
}

/// On a row of a table of the state schema.
pub fn of(table: &Table) -> String {
    format!("target = {}", name(table))
}

/// For a statement that writes a table's load state.
pub fn writing(statement: Statement, table: &Table) -> Statement {
    statement.writing(&state_table("load_state"), Written::Changed(of(table)))
}

/// Changes the rows of load state that meet a condition.
pub fn update(id: &str, name: &str, assignments: &str, rows: &str) -> Statement {
    let statement = Phase::Write.statement(id, name, format!("UPDATE {LOAD_STATE}\nSET {assignments}\nWHERE {rows}"));
    statement.writing(&state_table("load_state"), Written::Changed(rows.to_owned()))
}

/// Gives a [`LoadState`] as JSON, or nothing if the table has none.
pub fn read(table: &Table) -> String {
    let times = TIMES.map(|column| format!("'{column}': strftime({column}, '%Y-%m-%dT%H:%M:%S.%f')"));
    let in_utc = |it| format!("'{it}': strftime(make_timestamp(epoch_us({it})), '%Y-%m-%dT%H:%M:%S.%fZ')");
    let plain = [
        "last_key",
        "high_value",
        "lookups",
        "writes",
        "corrections",
        "seen_writes",
        "cut",
        "frozen",
        "inputs",
        "rows_again",
    ];
    let kinds = [
        ("unloaded", "status <> 'missing'"),
        ("open", "status IN ('open', 'corrected')"),
        ("decided", "status = 'dismissed' OR correction IS NOT NULL OR corrections IS NOT NULL"),
        ("corrected", "corrections IS NOT NULL"),
        ("needs_source", "status = 'corrected' AND list_contains(source ->> '$..is_lost', 'true')"),
        ("unidentified", "status <> 'missing' AND identity IS NULL"),
        ("missing", "status = 'missing'"),
    ];
    format!(
        "SELECT CAST(to_json({{'exists': true, 'fingerprint': CAST(fingerprint AS JSON), {}, {}, \
         'column_names': CAST(coalesce(column_names, '{{}}') AS JSON), {}, \
         'carried': (SELECT {{{}}} FROM {CARRIED} WHERE {own})}}) AS VARCHAR) FROM {LOAD_STATE} WHERE {own}",
        times.join(", "),
        joined(plain.map(|column| format!("'{column}': {column}")), ", "),
        joined(["instant", "earlier_instant"].map(in_utc), ", "),
        joined(kinds.map(|(kind, test)| format!("'{kind}': coalesce(bool_or({test}), false)")), ", "),
        own = of(table)
    )
}

pub fn start(table: &Table) -> String {
    let counters = "last_reject, writes, corrections, rows_again";
    format!("INSERT INTO {LOAD_STATE} (target, {counters}) VALUES ({}, 0, 0, 0, 0)", name(table))
}

/// For a table that was dropped by hand: nothing that its state says was loaded is there.
pub fn reset(table: &Table) -> String {
    let columns =
        ["fingerprint", "seen_writes", "high_value"].into_iter().chain(TIMES).map(|column| format!("{column} = NULL"));
    format!(
        "UPDATE {LOAD_STATE} SET {}, writes = writes + 1, corrections = corrections + 1 WHERE {}",
        joined(columns, ", "),
        of(table)
    )
}

/// For a table whose columns have changed: its next step loads, even if that change is undone first.
pub fn forget_inputs(table: &Table) -> String {
    format!("UPDATE {LOAD_STATE} SET inputs = NULL, writes = writes + 1 WHERE {}", of(table))
}

/// For a warehouse that another program has written to: any table may differ from what its last step left.
pub fn forget_all_inputs() -> String {
    format!("UPDATE {LOAD_STATE} SET inputs = NULL, seen_writes = NULL")
}

/// Gives the run of the target's last complete step, and a text that differs after each such step.
pub fn last_commit(table: &Table) -> String {
    let own = of(table);
    format!(
        "SELECT CAST(run AS VARCHAR), concat(run, ' ', epoch_us(instant)) FROM {LOAD_STATE} WHERE {own} AND run IS NOT NULL"
    )
}
