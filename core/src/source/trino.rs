//! How each of Trino's types arrives exactly. All come as the text that its protocol has for them.

use super::types::{Holds, Reading, Spelling, reading};
use crate::types::DataType;

/// DuckDB's times have this many places, unless their type says otherwise.
const SECOND_PLACES: u32 = 6;

/// For a type whose every value DuckDB reads from that text as it is.
fn cast(sql: &str, own: &str, holds: Holds) -> Reading {
    Reading { unpack: Some(|text, own| format!("CAST({text} AS {own})")), ..reading(sql, own, holds) }
}

/// The same for one with a year, which has a plus sign from the year 10000 on.
fn dated(sql: &str, own: &str) -> Reading {
    let unpack = |text: &str, own: &DataType| format!("CAST(ltrim({text}, '+') AS {own})");
    Reading { unpack: Some(unpack), ..reading(sql, own, Holds::Values) }
}

pub(super) fn column(name: &str, type_name: &str, declared: &str) -> Reading {
    let json = reading(name, "JSON", Holds::Unknown);
    let Some(element) = type_name.strip_prefix("array(").and_then(|rest| rest.strip_suffix(')')) else {
        return if is_nested(type_name) { json } else { scalar(name, &Spelling::new(type_name)) };
    };
    // A list is made of elements that need no work on either side. Any other array stays JSON.
    let Reading { sql, types, .. } = scalar(name, &Spelling::new(element));
    match &types[..] {
        [own] if sql == name && !is_nested(element) && element != "varbinary" && declared != "JSON" => {
            let texts = |json: &str, _: &DataType| format!("json_extract_string({json}, '$[*]')");
            let own = if own.is_text() { DataType::text() } else { own.clone() };
            // DuckDB would read a number in JSON as a DOUBLE.
            let sql = if element.starts_with("decimal") { format!("CAST({name} AS array(varchar))") } else { sql };
            Reading { unpack: Some(texts), ..reading(sql, &format!("{own}[]"), Holds::Unknown) }
        }
        _ => json,
    }
}

fn is_nested(type_name: &str) -> bool {
    ["array(", "map(", "row(", "json"].iter().any(|start| type_name.starts_with(start))
}

fn scalar(name: &str, spelling: &Spelling) -> Reading {
    let is_fine = spelling.sizes.first().is_some_and(|places| *places > SECOND_PLACES);
    let in_utc = format!("replace(CAST({name} AT TIME ZONE 'UTC' AS varchar), ' UTC', '+00')");
    match spelling.words.as_str() {
        own @ ("tinyint" | "smallint" | "integer" | "bigint" | "boolean") => {
            cast(name, &own.to_uppercase(), Holds::Values)
        }
        "decimal" => cast(name, spelling.decimal().as_deref().unwrap_or("VARCHAR"), Holds::Values),
        // There, NaN is neither above a number nor equal to itself.
        "real" => cast(name, "FLOAT", Holds::Unknown),
        "double" => cast(name, "DOUBLE", Holds::Unknown),
        "uuid" => cast(name, "UUID", Holds::Values),
        "varchar" => reading(name, &spelling.text(), Holds::Text),
        "char" => reading(format!("trim(TRAILING ' ' FROM CAST({name} AS varchar))"), &spelling.text(), Holds::Unknown),
        "varbinary" => {
            Reading { unpack: Some(|text, _| format!("from_base64({text})")), ..reading(name, "BLOB", Holds::Unknown) }
        }
        "date" => dated(name, "DATE"),
        "timestamp" if is_fine => reading(name, "TIMESTAMP TIMESTAMP_NS VARCHAR", Holds::Unknown),
        "timestamp" => dated(name, "TIMESTAMP"),
        "timestamp with time zone" if is_fine => reading(in_utc, "TIMESTAMPTZ VARCHAR", Holds::Unknown),
        "timestamp with time zone" => dated(&in_utc, "TIMESTAMPTZ"),
        "time" if is_fine => reading(name, "TIME VARCHAR", Holds::Unknown),
        "time" => cast(name, "TIME", Holds::Unknown),
        "time with time zone" => reading(name, "TIMETZ VARCHAR", Holds::Unknown),
        _ => reading(name, "VARCHAR", Holds::Unknown),
    }
}
