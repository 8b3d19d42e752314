//! How the carried rows, and the kept rows of inboxes, lose a member's values. They are read a page at a time, since
//! their source values are JSON of any depth.

use std::collections::BTreeMap;

use serde_json::json;

use super::copies_of;
use crate::compile::erasure::{Blank, by_name, keyed_identity, member};
use crate::flow::erasure::Mask;
use crate::load::Catalog;
use crate::load::carried::blank::{Blanker, KeptRow, Missed, Texts};
use crate::load::state::{self, state_table};
use crate::load::work::create;
use crate::project::Table;
use crate::sql::{self, Text, aliased, joined};
use crate::types::DataType;
use crate::warehouse::duckdb::undo::{self, Extent, Rewrite};

const PAGE: usize = 5000;
const BLANKED: &str = "temp.blanked_rows";
const CELLS: &str = "MAP(VARCHAR, VARCHAR)";

/// A table of such rows.
struct Kept {
    table: Table,
    /// The fields of a [`KeptRow`], as SQL.
    fields: String,
    /// The columns that may change, with their types.
    columns: &'static [(&'static str, &'static str)],
}

impl Kept {
    fn all(blanker: &Blanker) -> [Self; 2] {
        let tables = blanker.design.tables().into_iter();
        let whens = tables.map(|(own, table)| format!(" WHEN {} THEN {}", state::name(&table), Text(&own.to_string())));
        let fields = ["status", "rule", "reason", "bad_columns", "cells", "correction", "source", "corrections"];
        let fields = joined(fields.map(|name| format!("'{name}': old.{name}")), ", ");
        [
            Self {
                table: state_table("carried"),
                fields: format!("'datastore': CASE old.target WHEN NULL THEN NULL{} END, {fields}", joined(whens, "")),
                columns: &[
                    ("reason", "VARCHAR"),
                    ("cells", CELLS),
                    ("correction", CELLS),
                    ("source", "VARCHAR"),
                    ("corrections", "VARCHAR"),
                ],
            },
            Self {
                table: state_table("unjoined"),
                fields: "'datastore': old.source, 'place': old.place, 'cells': old.cells".to_owned(),
                columns: &[("cells", CELLS)],
            },
        ]
    }

    fn digest(&self) -> String {
        format!("md5(CAST(to_json({{{}}}) AS VARCHAR))", self.fields)
    }

    /// The rows of this table, or of its undo data, that are about the member, as they are to be.
    fn blanked(&self, table: &Table, blanker: &Blanker, catalog: &dyn Catalog) -> Result<Vec<KeptRow>, String> {
        let mut blanked = Vec::new();
        for offset in (0..).step_by(PAGE) {
            let query = format!(
                "SELECT CAST(to_json({{'digest': {}, {}}}) AS VARCHAR)\n\
                 FROM (SELECT * FROM {} WHERE target IS NOT NULL LIMIT {PAGE} OFFSET {offset}) AS old",
                self.digest(),
                self.fields,
                sql::table(table)
            );
            let rows: Vec<KeptRow> = parsed(catalog, &query)?;
            // The first pass only collects the keys, so that DuckDB is asked about them all at once.
            let mut asked: BTreeMap<String, BTreeMap<Texts, Option<Texts>>> = BTreeMap::new();
            for row in &rows {
                blanker.blanked(row, &mut |source, keys| {
                    asked.entry(source.to_owned()).or_default().entry(keys).or_default().clone()
                });
            }
            for (source, answers) in &mut asked {
                answer(blanker, source, answers, catalog)?;
            }
            let find = &mut |source: &str, keys: Texts| asked.get(source)?.get(&keys)?.clone();
            blanked.extend(rows.iter().filter_map(|row| blanker.blanked(row, find)));
            if rows.len() < PAGE {
                break;
            }
        }
        Ok(blanked)
    }
}

fn parsed<T: serde::de::DeserializeOwned>(catalog: &dyn Catalog, query: &str) -> Result<Vec<T>, String> {
    let rows = catalog.rows(query)?.into_iter().flatten().flatten();
    rows.map(|json| serde_json::from_str(&json).map_err(|error| format!("a carried row is damaged: {error}"))).collect()
}

/// Fills in what becomes of the rows that have these keys.
fn answer(
    blanker: &Blanker,
    source: &str,
    answers: &mut BTreeMap<Texts, Option<Texts>>,
    catalog: &dyn Catalog,
) -> Result<(), String> {
    let datastore = source.parse().ok().and_then(|reference| blanker.project.datastores.get(&reference));
    let text = |column: &str| format!("keys[{}]", Text(column));
    let typed = |column: &str| match datastore.and_then(|it| it.columns.get(column)) {
        Some(declared) => format!("TRY_CAST({} AS {})", text(column), declared.data_type.stored()),
        None => text(column),
    };
    let holdings = blanker.reach.at(source).iter().filter(|it| !it.ties.is_empty() && it.personal().next().is_some());
    let masks = holdings.map(|it| Mask { subject: blanker.reach.subject.clone(), holding: it.clone() });
    let (mut members, mut blanks) = (vec!["position, keys".to_owned()], Vec::new());
    for (number, mask) in masks.enumerate() {
        let (name, any_text) = (format!("member {number}"), DataType::text());
        let entry = |column: &String| {
            let untyped = Blank { column, data_type: &any_text, is_key: false };
            let blank = datastore.and_then(|it| Blank::of(it, column)).unwrap_or(untyped);
            let value = blank.replacement(&mask, &by_name(&name), &text(column));
            blank
                .is_possible(&mask.holding)
                .then(|| format!("{{'key': {}, 'value': CAST({value} AS VARCHAR)}}", Text(column)))
        };
        let entries = joined(mask.holding.personal().filter_map(entry), ", ");
        members.push(aliased(&member(&mask, &typed), &name));
        blanks.push(format!(
            "CASE WHEN {} IS NOT NULL THEN CAST([{entries}] AS STRUCT(key VARCHAR, value VARCHAR)[]) END",
            by_name(&name)
        ));
    }
    if blanks.is_empty() {
        return Ok(());
    }
    let query = format!(
        "WITH given AS (SELECT CAST(CAST({} AS JSON) AS {CELLS}[]) AS list),\n\
         numbered AS (SELECT generate_subscripts(list, 1) - 1 AS position, unnest(list) AS keys FROM given),\n\
         blanks AS (SELECT position, flatten([{}]) AS entries FROM (SELECT {} FROM numbered))\n\
         SELECT CAST(json_array(position, [[e['key'], e['value']] FOR e IN entries]) AS VARCHAR) FROM blanks WHERE len(entries) > 0",
        Text(&json!(Vec::from_iter(answers.keys())).to_string()),
        blanks.join(", "),
        members.join(", ")
    );
    let mut found: BTreeMap<usize, Vec<(String, Option<String>)>> = parsed(catalog, &query)?.into_iter().collect();
    for (position, answer) in answers.values_mut().enumerate() {
        *answer = found.remove(&position).map(Texts::from_iter);
    }
    Ok(())
}

/// How many such rows are about the member.
pub fn count(blanker: &Blanker, catalog: &dyn Catalog) -> Result<u64, String> {
    Kept::all(blanker).iter().map(|kept| Ok(kept.blanked(&kept.table, blanker, catalog)?.len() as u64)).sum()
}

/// The stored rows at -99 that are about the member, with those that only undo data has.
pub fn missed(blanker: &Blanker, catalog: &dyn Catalog) -> Result<Vec<Missed>, String> {
    let ([carried, _], mut all) = (Kept::all(blanker), Vec::new());
    for table in [carried.table.clone()].into_iter().chain(copies_of(&carried.table, catalog)?) {
        all.extend(carried.blanked(&table, blanker, catalog)?.into_iter().filter_map(|row| row.missed));
    }
    Ok(all)
}

pub fn statements(blanker: &Blanker, catalog: &dyn Catalog) -> Result<Vec<String>, String> {
    let mut statements = Vec::new();
    for kept in Kept::all(blanker) {
        let mut rows = BTreeMap::new();
        for table in [kept.table.clone()].into_iter().chain(copies_of(&kept.table, catalog)?) {
            rows.extend(
                kept.blanked(&table, blanker, catalog)?.into_iter().map(|row| (row.digest.clone(), json!(row))),
            );
        }
        if rows.is_empty() {
            continue;
        }
        let listed = Text(&json!(Vec::from_iter(rows.values())).to_string()).to_string();
        let query = format!(
            "SELECT it ->> 'digest' AS digest, it FROM (SELECT unnest(CAST(CAST({listed} AS JSON) AS JSON[])) AS it)"
        );
        statements.push(create(BLANKED, &query));
        let field = |name: &str| format!("(SELECT it ->> '{name}' FROM {BLANKED} WHERE digest = {})", kept.digest());
        let value = |(name, data_type): &(&str, &str)| match *data_type {
            CELLS => ((*name).to_owned(), format!("CAST(CAST({} AS JSON) AS {CELLS})", field(name))),
            _ => ((*name).to_owned(), field(name)),
        };
        let mut values: Vec<(String, String)> = kept.columns.iter().map(value).collect();
        if kept.table == state_table("carried") {
            let keyed = keyed_identity(&blanker.reach.subject, "old.identity");
            let identity = format!("CASE WHEN {} = 'true' THEN {keyed} ELSE old.identity END", field("is_member"));
            values.push(("identity".to_owned(), identity));
        }
        let condition = format!("{} IN (SELECT digest FROM {BLANKED})", kept.digest());
        let rewrite = |_: &[_]| Some(Rewrite { values: values.clone(), condition: condition.clone() });
        statements.extend(undo::rewrite(&kept.table, Extent::All, &rewrite, catalog)?);
    }
    Ok(statements)
}
