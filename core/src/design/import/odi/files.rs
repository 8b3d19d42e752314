//! How a file's lines are read.

use super::catalogue::Table;
use super::export::Row;
use super::report::{Entry, Failure};
use crate::project::{Column, Csv, Datastore, Quoting};
use crate::types::DataType;

/// Java's letters, the longest first.
const DATE_PARTS: [(&str, &str); 11] = [
    ("yyyy", "%Y"),
    ("yy", "%y"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("MM", "%m"),
    ("M", "%-m"),
    ("dd", "%d"),
    ("d", "%-d"),
    ("HH", "%H"),
    ("mm", "%M"),
    ("ss", "%S"),
];

pub fn describe(table: &Table, row: &Row, datastore: &mut Datastore, entry: &mut Entry) {
    let columns = || table.columns.values().filter_map(|it| it.row);
    // ODI takes columns by their positions, whatever a header says.
    let skip = row.number("FileFirstRow").and_then(|lines| lines.try_into().ok()).unwrap_or(0);
    datastore.csv = Csv { header: Some(false), skip, ..Csv::default() };
    let mut refuse = |datastore: &mut Datastore, reason: &str, original: &str| {
        datastore.filters.push(entry.fail("Its format", &Failure::new(reason, original)));
    };
    if row.get("FileFormat") == "F" {
        if cut(table, datastore).is_none() {
            refuse(datastore, "its columns overlap, or have no width", "");
        }
    } else {
        datastore.csv.delimiter = Some(characters(row.get("FileSepField"))).filter(|it| !it.is_empty());
        match row.get("FileEncField") {
            "" => datastore.csv.quoting = Some(Quoting::None),
            quote if characters(quote) == "\"" => {}
            other => refuse(datastore, "its values are quoted with another sign than \"", other),
        }
    }
    if !["", "\n", "\r\n", "\r"].contains(&characters(row.get("FileSepRow")).as_str()) {
        refuse(datastore, "its rows don't end with a line break", row.get("FileSepRow"));
    }
    if columns().any(|it| it.has("RecCodeList")) {
        refuse(datastore, "it picks its lines by a record code", "");
    }
    if columns().any(|it| {
        ["EBCDIC", "PACKED", "BINARY", "ZONED"].iter().any(|kind| it.get("SourceDt").to_uppercase().contains(kind))
    }) {
        refuse(datastore, "it has binary or EBCDIC columns", "");
    }
    let mut marks = columns().map(|it| it.get("ColDecSep")).chain([row.get("FileDecSep")]);
    datastore.csv.decimal = marks.find_map(|it| it.chars().next()).filter(|mark| ".,".contains(*mark));
    let dates = columns().filter(|it| it.get("SourceDt").eq_ignore_ascii_case("DATE") && it.has("ColFormat"));
    let mut formats: Vec<&str> = dates.map(|it| it.get("ColFormat")).collect();
    formats.dedup();
    match formats[..] {
        [] => {}
        [format] if date_format(format).is_some() => datastore.csv.date_format = date_format(format),
        _ => refuse(datastore, "its dates have several formats, or one that is unknown", &formats.join("\n")),
    }
    for (name, column) in &mut datastore.columns {
        if columns().any(|it| it.get("ColName") == name && it.get("ColFormat").contains('H'))
            && column.data_type.kind().is_time()
        {
            column.data_type = DataType::reported("TIMESTAMP");
        }
        column.null_if.extend(Some(row.get("FileNullValue").to_owned()).filter(|it| !it.is_empty()));
    }
}

/// Gives each column its width, and each gap a column.
fn cut(table: &Table, datastore: &mut Datastore) -> Option<()> {
    let mut columns: Vec<(&String, &Row)> = table.columns.values().filter_map(|it| Some((&it.name, it.row?))).collect();
    columns.sort_by_key(|(_, row)| row.number("FilePos"));
    let (mut next, mut cut) = (1_u32, indexmap::IndexMap::new());
    for (name, row) in columns {
        let start = row.number("FilePos").map_or(Some(next), |it| it.try_into().ok())?;
        let width: u32 = row.number("Bytes").or(row.number("Longc"))?.try_into().ok().filter(|it| *it > 0)?;
        if start > next {
            cut.insert(
                datastore.free_name(&format!("gap_{next}")),
                Column { width: Some(start - next), ..Column::new(DataType::text()) },
            );
        }
        start.checked_sub(next)?;
        cut.insert(name.clone(), Column { width: Some(width), ..datastore.columns.get(name)?.clone() });
        next = start.checked_add(width)?;
    }
    datastore.columns = cut;
    Some(())
}

/// A separator is written as `\u002c`, in hexadecimal as `0d0a`, or as itself.
fn characters(written: &str) -> String {
    let decoded = |digits: &str| char::from_u32(u32::from_str_radix(digits, 16).ok()?);
    let found: Option<String> = match written.strip_prefix("\\u") {
        Some(rest) => rest.split("\\u").map(decoded).collect(),
        None => (0..written.len()).step_by(2).map(|at| decoded(written.get(at..at + 2)?)).collect(),
    };
    found.unwrap_or_else(|| written.replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r"))
}

fn date_format(java: &str) -> Option<String> {
    let (mut rest, mut format) = (java, String::new());
    while let Some(first) = rest.chars().next() {
        match DATE_PARTS.iter().find(|(letters, _)| rest.starts_with(letters)) {
            Some((letters, own)) => (format, rest) = (format + own, &rest[letters.len()..]),
            None if first.is_alphabetic() || "%'".contains(first) => return None,
            None => (format, rest) = (format!("{format}{first}"), &rest[first.len_utf8()..]),
        }
    }
    Some(format)
}
