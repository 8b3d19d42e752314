//! Listing a target's rejects, and the user's decisions on them.

use super::cell;
use super::source_rows::SourceValues;
use crate::api::{RejectStatus, Selection};
use crate::compile::constraint::text_list;
use crate::compile::{TypeQuery, convert};
use crate::flow::Target;
use crate::load::state::{self, CARRIED};
use crate::project::{Table, fold};
use crate::sql::{Text, joined};
use crate::types::DataType;

pub use crate::compile::value_error::UNKNOWN_GROUP;

const SHOWN: usize = 20;
/// See [`may_quote_line`].
pub(crate) const QUOTING_RULES: [&str; 2] = ["fields", UNKNOWN_GROUP];
/// The columns at fault, as JSON.
const AT_FAULT: &str = "CAST(to_json(coalesce(bad_columns, [])) AS VARCHAR)";

fn chosen(table: &Table, Selection { status, constraint, columns, ids, between }: &Selection) -> String {
    let tests = [
        Some(format!("{} AND status NOT IN ('waiting', 'missing')", state::of(table))),
        status.map(|status| format!("status = {}", Text(status.word()))),
        constraint.as_ref().map(|constraint| format!("rule = {}", Text(constraint))),
        columns.as_ref().map(|columns| format!("coalesce(bad_columns, []) = {}", text_list(columns))),
        ids.as_ref().map(|ids| format!("list_contains([{}]::BIGINT[], id)", joined(ids, ", "))),
        between.map(|[first, last]| format!("id BETWEEN {first} AND {last}")),
    ];
    joined(tests.into_iter().flatten(), " AND ")
}

/// Gives a status, a constraint, the columns at fault as JSON, how many rejects have all three, and as JSON those of the
/// columns that show a value. Open ones come first.
pub fn groups(table: &Table) -> String {
    format!(
        "SELECT status, rule, {AT_FAULT} AS at_fault, CAST(count(*) AS VARCHAR),\n  \
         CAST(to_json(max(list_filter(coalesce(bad_columns, []), lambda c: cells[lower(c)] IS NOT NULL))) AS VARCHAR)\n\
         FROM {CARRIED} WHERE {}\n\
         GROUP BY status, rule, at_fault ORDER BY status <> 'open', count(*) DESC, rule, at_fault, status",
        chosen(table, &Selection::default())
    )
}

/// Gives id, status, constraint, reason, origin, run, the bad columns and the source values as JSON, and then the text of each of these
/// columns: as it was read, and after those as it was corrected.
pub fn list(target: &Target, columns: &[String], selection: &Selection, offset: u64, limit: Option<u64>) -> String {
    let declared = || columns.iter().filter_map(|name| target.datastore.columns.get_key_value(name));
    let cells = ["cells", "coalesce(correction, cells)"]
        .into_iter()
        .flat_map(|cells| declared().map(move |(name, column)| cell(cells, name, column)));
    format!(
        "SELECT CAST(id AS VARCHAR), status, rule, reason, origin, CAST(run AS VARCHAR), CAST(to_json(bad_columns) AS VARCHAR), source{}\n\
         FROM {CARRIED} WHERE {} ORDER BY id{} OFFSET {offset}",
        joined(cells.map(|cell| format!(", {cell}")), ""),
        chosen(&target.table, selection),
        limit.map(|limit| format!(" LIMIT {limit}")).unwrap_or_default(),
    )
}

/// Gives the first and the last id of each page of this many rejects.
pub fn pages(table: &Table, selection: &Selection, size: usize) -> String {
    format!(
        "SELECT CAST(min(id) AS VARCHAR), CAST(max(id) AS VARCHAR)\n\
         FROM (SELECT id, (row_number() OVER (ORDER BY id) - 1) // {size} AS page FROM {CARRIED} WHERE {})\n\
         GROUP BY page ORDER BY page",
        chosen(table, selection)
    )
}

/// Identical rows can't be told apart when the source gives them again, so a decision holds for all of them.
fn with_twins(table: &Table, selection: &Selection) -> String {
    let row = "coalesce(identity, concat(cells, reason))";
    let twins = format!("{row} IN (SELECT {row} FROM {CARRIED} WHERE {})", chosen(table, selection));
    format!("{} AND {twins}", chosen(table, &Selection::default()))
}

fn decide(table: &Table, selection: &Selection, change: &str) -> String {
    format!("UPDATE {CARRIED} SET {change} WHERE {}", with_twins(table, selection))
}

/// The source's own row is what is dismissed, so this takes back a correction too.
pub fn dismiss(table: &Table, selection: &Selection) -> String {
    decide(table, selection, &format!("status = {}, corrections = NULL", Text(RejectStatus::Dismissed.word())))
}

/// Takes back a dismissal or a correction.
pub fn reopen(table: &Table, selection: &Selection) -> String {
    decide(
        table,
        selection,
        &format!("status = {}, correction = NULL, corrections = NULL", Text(RejectStatus::Open.word())),
    )
}

/// Gives the id and the source values of each chosen reject, and of its twins, whose sources are corrected.
pub fn corrected_sources(table: &Table, selection: &Selection) -> String {
    format!(
        "SELECT CAST(id AS VARCHAR), source FROM {CARRIED} WHERE corrections IS NOT NULL AND {}",
        with_twins(table, selection)
    )
}

pub fn set_source(table: &Table, id: i64, source: &SourceValues) -> String {
    format!("UPDATE {CARRIED} SET source = {} WHERE {} AND id = {id}", Text(&source.to_json()), state::of(table))
}

pub fn correct_source(table: &Table, selection: &Selection, source: &SourceValues) -> String {
    let (values, corrections) = (source.to_json(), source.corrections());
    let [status, source, corrections] = [RejectStatus::Corrected.word(), &values, &corrections].map(Text);
    decide(table, selection, &format!("status = {status}, source = {source}, corrections = {corrections}"))
}

pub fn correct_cells(table: &Table, selection: &Selection, row: &[(&str, Option<&str>)]) -> String {
    let values =
        joined(row.iter().map(|(_, value)| value.map_or("NULL".to_owned(), |value| Text(value).to_string())), ", ");
    let correction = format!(
        "map_concat(cells, MAP({}, [{values}]::VARCHAR[]))",
        text_list(row.iter().map(|(column, _)| fold(column)))
    );
    decide(table, selection, &format!("status = {}, correction = {correction}", Text(RejectStatus::Corrected.word())))
}

/// Gives `true` if the text is exactly a value of the type.
pub fn is_valid(text: &str, data_type: &DataType) -> TypeQuery {
    TypeQuery::Value(convert::validity_query(text, data_type))
}

/// Gives the column that is at fault in most of a run's rejects.
pub fn worst_column(table: &Table, run: i64) -> String {
    format!(
        "SELECT bad FROM (SELECT unnest(bad_columns) AS bad FROM {CARRIED} WHERE {} AND run = {run})\n\
         GROUP BY bad ORDER BY count(*) DESC, bad LIMIT 1",
        state::of(table)
    )
}

/// Gives the origin and the constraint of the latest open rejects.
pub fn first_places(table: &Table) -> String {
    format!(
        "SELECT origin || ' [' || rule || ']' FROM {CARRIED} WHERE {} AND status = 'open' AND origin IS NOT NULL \
         ORDER BY run DESC, id LIMIT {SHOWN}",
        state::of(table)
    )
}

/// Whether the reason of a reject under this rule may quote a whole line of a file.
pub fn may_quote_line(rule: &str) -> bool {
    QUOTING_RULES.contains(&rule)
}

/// Gives the reasons of the latest open rejects.
pub fn first_reasons(table: &Table) -> String {
    format!(
        "SELECT concat_ws(': ', origin, reason) FROM {CARRIED} WHERE {} AND status = 'open' ORDER BY run DESC, id LIMIT {SHOWN}",
        state::of(table)
    )
}
