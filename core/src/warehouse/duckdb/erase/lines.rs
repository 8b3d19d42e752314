//! A line that is no row has no key, so its reject loses the line's text whoever that is about.

use crate::compile::erasure::unquoted;
use crate::compile::trace::MALFORMED;
use crate::compile::value_error::UNKNOWN_GROUP;
use crate::load::Catalog;
use crate::load::carried::blank::Blanker;
use crate::load::state::{self, CARRIED, state_table};
use crate::sql::{Text, any};
use crate::warehouse::duckdb::undo::{self, Extent, Rewrite};

/// Of the carried rows of targets that read personal values.
fn rewrite(Blanker { design, reach, .. }: &Blanker) -> Rewrite {
    let is_personal = |(_, input): (&String, &String)| reach.at(input).iter().any(|it| it.personal().next().is_some());
    let mut tables = design.tables();
    tables.retain(|own, _| design.inputs(&own.to_string()).into_iter().any(is_personal));
    // Each reason among the source values, as JSON has it.
    let pattern = format!(r#""{MALFORMED}":("(?:[^"\\]|\\.)*")"#);
    let replaced = |column: &str, within: &str, [old, new]: [&str; 2]| {
        let quotes = format!("regexp_extract_all({within}, {}, 1)", Text(&pattern));
        format!(
            "coalesce(list_reduce({quotes}, lambda whole, quote: replace(whole, {old}, {new}), {column}), {column})"
        )
    };
    let plain = "(quote ->> '$')";
    let in_json =
        |column| replaced(column, column, ["quote", &format!("CAST(to_json({}) AS VARCHAR)", unquoted(plain))]);
    let reason = format!(
        "CASE WHEN old.rule IN ('fields', {}) THEN {} ELSE {} END",
        Text(UNKNOWN_GROUP),
        unquoted("old.reason"),
        replaced("old.reason", "old.source", [plain, &unquoted(plain)])
    );
    let values = [("reason", reason), ("source", in_json("old.source")), ("corrections", in_json("old.corrections"))];
    let changes = any(values.iter().map(|(column, value)| format!("({value}) <> old.{column}")));
    Rewrite {
        condition: format!("{} AND {changes}", any(tables.values().map(state::of))),
        values: values.map(|(column, value)| (column.to_owned(), value)).into(),
    }
}

/// Gives how many such rejects there are.
pub fn count(blanker: &Blanker) -> String {
    format!("SELECT CAST(count(*) AS VARCHAR) FROM {CARRIED} AS old WHERE {}", rewrite(blanker).condition)
}

pub fn statements(blanker: &Blanker, catalog: &dyn Catalog) -> Result<Vec<String>, String> {
    undo::rewrite(&state_table("carried"), Extent::All, &|_| Some(rewrite(blanker)), catalog)
}
