//! How a file is being read, in words, for the user to correct.

use std::io::Read;

use starwright_core::api::Detected;
use starwright_core::project::{Datastore, FileFormat, Json, Quoting};

use super::decode::decoded;
use super::folder::DataFile;
use super::header::locate;
use super::{fixed, json, workbook};

const LINES: usize = 50;
const BYTES: u64 = 32 << 10;

/// What can't be told is left out: reading the rows says why.
pub fn detect(file: &DataFile, datastore: &Datastore) -> Detected {
    let (format, parts) = match file.format {
        FileFormat::Text if datastore.widths().is_some() => ("Fixed-width text", None),
        FileFormat::Text => ("Delimited text", None),
        FileFormat::Excel => ("A workbook", workbook::sheet_names(file).ok()),
        FileFormat::Json => ("JSON", json::paths(file, datastore).ok()),
        FileFormat::JsonLines => ("JSON Lines", None),
        FileFormat::Parquet => ("Parquet", None),
    };
    let facts = vec![format!("{format}{}", if file.is_packed { ", compressed with gzip" } else { "" })];
    let mut detected = Detected { facts, parts: parts.unwrap_or_default(), ..Detected::default() };
    (detected.is_workbook, detected.is_text) = (file.format == FileFormat::Excel, file.format == FileFormat::Text);
    detected.is_parquet = file.format == FileFormat::Parquet;
    if detected.is_parquet {
        return detected;
    }
    let mut start = Vec::new();
    if !detected.is_workbook
        && decoded(file, &datastore.csv).is_ok_and(|(it, _)| it.take(BYTES).read_to_end(&mut start).is_ok())
    {
        let text = String::from_utf8_lossy(&start).replace("\r\n", "\n");
        detected.lines = (1..)
            .zip(text.split_terminator(['\r', '\n']))
            .take(LINES)
            .map(|(n, it)| (n, vec![it.to_owned()]))
            .collect();
    }
    if detected.is_text {
        detected.widths = fixed::propose(file, &datastore.csv).map(|it| it.widths).unwrap_or_default();
    } else if !detected.is_workbook {
        let outer = Datastore { json: Json { unnest: None, ..datastore.json.clone() }, ..Datastore::default() };
        let tables = json::lists(file, &outer).unwrap_or_default();
        detected.inner_lists = tables.iter().flat_map(json::inner_lists).collect();
    }
    let own = datastore.as_in_source();
    let Ok((table, layout)) = locate(file, &own) else { return detected };
    if detected.is_workbook {
        let cells = table.head.iter().map(|row| (row.line, row.fields.iter().take(LINES).map(str::to_owned).collect()));
        detected.lines = cells.take(LINES).collect();
    }
    if own.columns.is_empty() {
        return detected;
    }
    let noun = if detected.is_workbook { "row" } else { "line" };
    let delimiter = table.delimiter().map(|delimiter| match delimiter {
        "," => "Commas between fields".to_owned(),
        ";" => "Semicolons between fields".to_owned(),
        "\t" | "\\t" => "Tabs between fields".to_owned(),
        other => format!("{other} between fields"),
    });
    let part = table.part.as_ref().filter(|part| detected.is_workbook || !json::is_whole(part));
    let part = part.map(|part| format!("Rows from the {} {part}", if detected.is_workbook { "sheet" } else { "list" }));
    let header = (!table.is_json()).then(|| match layout.header_line {
        0 => "No header: columns go by position".to_owned(),
        line => format!("The header is {noun} {line}"),
    });
    let quoting = own.csv.quoting.filter(|_| table.delimiter().is_some()).map(|quoting| match quoting {
        Quoting::Doubled => "Quotes inside a value are doubled".to_owned(),
        Quoting::Backslash => "A backslash before a quote inside a value".to_owned(),
        Quoting::None => "No quoting".to_owned(),
    });
    let inner =
        own.json.unnest.as_ref().filter(|_| table.is_json()).map(|list| format!("A row for each of their {list}"));
    let left_out = [("Units under the header", &own.csv.units), ("Left out under the table", &own.csv.footer)];
    let left_out = left_out.map(|(what, marks)| (!marks.is_empty()).then(|| format!("{what}: {}", marks.join(", "))));
    detected.facts.extend([part, inner, delimiter, quoting, header].into_iter().chain(left_out).flatten());
    detected.header_line = layout.header_line;
    detected
}
