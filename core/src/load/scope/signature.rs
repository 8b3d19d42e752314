//! Signatures of what a step reads besides its rows, by which the next step notices that it has changed. They use
//! DuckDB's `hash`, which may change with its version: a signature that no longer matches only costs one full read.

use crate::compile::Compiled;
use crate::compile::ctes::Relation;
use crate::compile::dataset::settings::period_of;
use crate::compile::default_rows::{MAX_VALID_TO, MIN_VALID_FROM};
use crate::compile::field::Field;
use crate::flow::{Detail, Flow, Lookup, is_lookup_time};
use crate::load::handover::SIGN;
use crate::load::state::{LoadState, PeriodSignature};
use crate::project::{Period, Role};
use crate::sql::{Name, Text, day, hashable, joined, names, time};
use crate::types::{DataType, Kind};

/// The same for the same rows in any order.
fn signature(values: &str) -> String {
    format!("concat_ws(' ', count(*), sum(hash(hash(0, {values}))))")
}

fn all_of(relation: &Relation) -> String {
    let values = relation.fields.iter().map(|field| hashable(&Name(&field.name).to_string(), &field.data_type));
    if relation.fields.is_empty() { "0".to_owned() } else { joined(values, ", ") }
}

fn combined(compiled: &Compiled, parts: Vec<(usize, String)>) -> String {
    let reads: Vec<&Relation> = parts.iter().map(|(read, _)| &compiled.reads[*read].relation).collect();
    let query = format!("SELECT concat_ws(';', ''{})", joined(parts.iter().map(|(_, it)| format!(",\n  ({it})")), ""));
    if reads.is_empty() { query } else { compiled.ctes.with(&reads, &query) }
}

fn whole(compiled: &Compiled, read: usize) -> String {
    let relation = &compiled.reads[read].relation;
    format!("SELECT {} FROM {}", signature(&all_of(relation)), compiled.ctes.name(relation))
}

/// Gives the first day of each period of an aggregate's detail, a signature of its rows, and the least and the
/// largest value of [`Detail::dating_column`], unless that is NULL in any.
pub fn of_periods(compiled: &Compiled, detail: &Detail, grain: Period) -> String {
    let relation = &compiled.reads[detail.read].relation;
    let period = compiled.detail_date.as_ref().map_or("NULL::DATE".to_owned(), |date| period_of(date, grain));
    let (rows, hashed) = (compiled.ctes.name(relation), format!("hash(hash(0, {}))", all_of(relation)));
    let column = detail.dating_column().map_or("NULL".to_owned(), |(name, _)| Name(name).to_string());
    // Rows have few days between them, so the period is worked out for each day and not for each row.
    let is_daily = detail.dating_column().is_some_and(|(_, kind)| matches!(kind, Kind::Integer { .. } | Kind::Date));
    let (rows, count, hashed) = match is_daily {
        true => (
            format!(
                "(SELECT {column}, count(*) AS \"#sw rows\", sum({hashed}) AS \"#sw hash\" FROM {rows} GROUP BY 1)"
            ),
            "sum(\"#sw rows\")",
            "\"#sw hash\"".to_owned(),
        ),
        false => (rows, "count(*)", hashed),
    };
    let end = |end: &str| format!("CASE WHEN count({column}) = count(*) THEN CAST({end}({column}) AS VARCHAR) END");
    let query = format!(
        "SELECT CAST(day AS VARCHAR), it, least, largest\nFROM (SELECT {period}, concat_ws(' ', {count}, sum({hashed})), {}, {} FROM {rows} GROUP BY 1) \
             AS _(day, it, least, largest)\nORDER BY day",
        end("min"),
        end("max")
    );
    compiled.ctes.with(&[relation], &query)
}

/// As [`of_periods`], from the earlier signatures and the table of the rows that came and went since. A signature is a
/// count and a sum, so those rows are added to it and taken from it. A range never narrows.
pub fn of_changed_periods(
    compiled: &Compiled,
    detail: &Detail,
    grain: Period,
    earlier: &[PeriodSignature],
    changes: &str,
) -> String {
    let relation = &compiled.reads[detail.read].relation;
    let period = compiled.detail_date.as_ref().map_or("NULL::DATE".to_owned(), |date| period_of(date, grain));
    let dating = detail.dating_column().and_then(|(name, _)| detail.datastore.columns.get_key_value(name));
    let (column, data_type) = dating
        .map_or(("NULL".to_owned(), DataType::text()), |(name, it)| (Name(name).to_string(), it.data_type.stored()));
    let stored = |it: &PeriodSignature| {
        let (count, sum) = it.signature.split_once(' ').unwrap_or(("0", "0"));
        let ends = it
            .range
            .as_ref()
            .map_or("NULL, NULL".to_owned(), |(least, largest)| format!("{}, {}", Text(least), Text(largest)));
        format!(",\n    ({}, {}, {}, {ends})", it.day.map_or("NULL".to_owned(), day), Text(count), Text(sum))
    };
    let end = |end: &str, column: &str| {
        format!("CASE WHEN count({column}) = count(*) THEN CAST({end}({column}) AS VARCHAR) END")
    };
    let query = format!(
        "SELECT CAST(day AS VARCHAR), concat_ws(' ', sum(n), sum(hashed)), {}, {}
FROM (
  SELECT {period}, {SIGN}, {SIGN} * CAST(hash(hash(0, {})) AS HUGEINT), {column}, {column} FROM {}
  UNION ALL SELECT day, CAST(n AS BIGINT), CAST(hashed AS HUGEINT), CAST(low AS {data_type}), CAST(high AS {data_type})
  FROM (VALUES (NULL::DATE, NULL, NULL, NULL, NULL){}) AS _(day, n, hashed, low, high) WHERE n IS NOT NULL
) AS _(day, n, hashed, low, high)
GROUP BY day HAVING sum(n) > 0 ORDER BY day",
        end("min", "low"),
        end("max", "high"),
        all_of(relation),
        compiled.ctes.name(relation),
        joined(earlier.iter().map(stored), "")
    );
    let typed = |field: &Field| format!("CAST({0} AS {1}) AS {0}, ", Name(&field.name), field.data_type);
    let rows = format!("SELECT {}{SIGN} FROM {changes}", joined(relation.fields.iter().map(typed), ""));
    compiled.ctes.replaced(relation, rows).with(&[relation], &query)
}

/// Gives one signature of all else that an aggregate reads.
pub fn of_other_reads(compiled: &Compiled, detail: &Detail) -> String {
    let others = (0..compiled.reads.len()).filter(|read| *read != detail.read);
    combined(compiled, others.map(|read| (read, whole(compiled, read))).collect())
}

/// As [`of_lookups`], for the rows that are stored.
pub fn of_lookups_as_stored(flow: &Flow, compiled: &Compiled, state: &LoadState) -> Option<String> {
    of_lookups(flow, compiled, &state.latest_at.map_or(MIN_VALID_FROM.to_owned(), time))
}

/// Gives one signature of all that could make a lookup find something else for a row that an incremental load has
/// passed, where none of those looked later than `latest_at`. `None` if nothing could.
pub fn of_lookups(flow: &Flow, compiled: &Compiled, latest_at: &str) -> Option<String> {
    flow.target.as_ref().filter(|target| target.load.is_incremental)?;
    let mut parts = Vec::new();
    for branch in flow.branches() {
        let is_tracked = branch.mappings.iter().any(|mapping| is_lookup_time(&mapping.column));
        let until = if is_tracked { latest_at } else { MAX_VALID_TO };
        let part = |lookup: &Lookup| {
            let datastore = &flow.reads[lookup.read].datastore;
            let rows = compiled.ctes.name(&compiled.reads.get(lookup.read)?.relation);
            let key = datastore.with_role(Role::SurrogateKey).map(|(name, _)| Name(name));
            let (from, to) = datastore.validity().filter(|_| lookup.at.is_some()).unzip();
            Some(match (key, from.map(|it| Name(it)).zip(to.map(|it| Name(it)))) {
                _ if lookup.range.is_some() => whole(compiled, lookup.read),
                // A new member changes nothing here: the rows that missed it are repaired. Where rows are grouped or
                // compared, it can change others too.
                (Some(key), Some((from, to))) if branch.is_row_by_row => format!(
                    "SELECT {} FROM (SELECT {key} AS member, unnest([{from}, {to}]) AS edge FROM {rows}) \
                         WHERE edge > {MIN_VALID_FROM} AND edge <= {until} AND edge < {MAX_VALID_TO}",
                    signature("member, edge")
                ),
                (_, Some(_)) => whole(compiled, lookup.read),
                (Some(_), None) if !branch.is_row_by_row => {
                    let members = names(lookup.matches.iter().map(|(column, _)| column));
                    format!("SELECT {} FROM (SELECT DISTINCT {members} FROM {rows})", signature(&members))
                }
                _ => return None,
            })
        };
        parts.extend(branch.lookups.iter().filter_map(|lookup| Some((lookup.read, part(lookup)?))));
    }
    (!parts.is_empty()).then(|| combined(compiled, parts))
}
