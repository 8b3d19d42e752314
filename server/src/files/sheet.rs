//! A small text file as cells, and back. What wasn't edited is written as it was read.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use starwright_core::api::Sheet;
use starwright_core::fix::Control;
use starwright_core::project::{Datastore, Quoting};

use super::decode::encoding;
use super::folder::DataFile;
use super::header::{Layout, locate};
use super::mark::digest;
use super::names::column_names;
use super::records::Records;
use super::temporary_beside;
use crate::error::{Context, Error, Result};

/// A file's cells, and how it spells them.
struct Parsed {
    sheet: Sheet,
    encoding: &'static Encoding,
    delimiter: String,
    line_end: &'static str,
    /// All that comes before the rows: a byte-order mark, a title, and the header with any new columns.
    head: String,
    /// The text of each row, with any empty lines after it.
    texts: Vec<String>,
}

pub fn read(file: &DataFile, datastore: &Datastore) -> Result<Sheet> {
    parse(file, datastore).map(|parsed| parsed.sheet)
}

/// The file is replaced whole, and only by one that reads back as exactly these cells.
pub fn write(file: &DataFile, datastore: &Datastore, sheet: &Sheet) -> Result<Sheet> {
    let (name, place) = (&file.name, Path::new(&file.path));
    let changed = || Error::Exists(format!("{name} changed since it was read, so nothing was saved"));
    if bytes_of(file)?.as_deref().map(digest) != sheet.version {
        return Err(changed());
    }
    let old = parse(file, datastore)?;
    if (&old.sheet.version, &old.sheet.columns, &old.sheet.file) != (&sheet.version, &sheet.columns, &sheet.file) {
        return Err(changed());
    }
    if sheet.rows.iter().any(|row| row.len() != sheet.columns.len()) {
        return Err(Error::Usage(format!("{name}: each row must have {} cells", sheet.columns.len())));
    }
    if fs::metadata(place).is_ok_and(|found| found.permissions().readonly()) {
        return Err(Error::Failed(format!("{name} is read-only")));
    }
    let rows: Vec<_> = sheet.rows.iter().filter(|row| row.iter().any(|cell| !cell.trim().is_empty())).collect();
    let bytes = encode(&old.text_with(&rows), old.encoding).at(name)?;
    if bytes.len() > Sheet::MAX_BYTES || !Sheet::fits(sheet.columns.len(), rows.len()) {
        return Err(too_large(file));
    }
    let mut temporary = temporary_beside(place).at(name)?;
    temporary.write_all(&bytes).and_then(|()| temporary.as_file().sync_all()).at(name)?;
    let written = read(&DataFile { path: temporary.path().to_string_lossy().into_owned(), ..file.clone() }, datastore);
    let written =
        written.ok().filter(|it| it.columns == sheet.columns && it.rows.iter().eq(rows)).ok_or_else(|| {
            Error::Failed(format!("{name} would not read back as these cells, so nothing was saved: is one not text?"))
        })?;
    // Another program takes no lock, so look once more, as late as can be.
    if bytes_of(file)?.as_deref().map(digest) != sheet.version {
        return Err(changed());
    }
    if sheet.version.is_some() { temporary.persist(place) } else { temporary.persist_noclobber(place) }.at(name)?;
    Ok(written)
}

fn too_large(file: &DataFile) -> Error {
    Error::TooLarge(format!("{} is too large to edit here: {}", file.name, Sheet::LIMITS))
}

/// `None` if there is no file. Stops just past the limit.
fn bytes_of(file: &DataFile) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    match File::open(&file.path).and_then(|it| it.take(Sheet::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(|_| Some(bytes)).at(&file.name),
    }
}

fn encode(text: &str, encoding: &'static Encoding) -> Result<Vec<u8>, String> {
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(text.encode_utf16().flat_map(bytes).collect());
    }
    match text.chars().find(|c| !c.is_ascii() && encoding.encode(c.encode_utf8(&mut [0; 4])).2) {
        Some(lacking) => Err(format!("its encoding, {}, has no `{lacking}`, so nothing was saved", encoding.name())),
        None => Ok(encoding.encode(text).0.into_owned()),
    }
}

/// Each with its end, counted as the reader counts them.
fn lines(text: &str) -> Vec<&str> {
    let (mut lines, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let end = rest.find(['\r', '\n']).map_or(rest.len(), |at| at + 1 + usize::from(rest[at..].starts_with("\r\n")));
        lines.push(&rest[..end]);
        rest = &rest[end..];
    }
    lines
}

fn layout(file: &DataFile, datastore: &Datastore) -> Result<Layout> {
    locate(file, datastore).map(|(_, layout)| layout)
}

/// With the declared columns that the header lacks, which a save adds to it.
fn layout_and_additions(file: &DataFile, datastore: &Datastore) -> Result<(Layout, Vec<String>)> {
    layout(file, datastore).map(|found| (found, Vec::new())).or_else(|error| {
        let with = |keep: &dyn Fn(&String) -> bool| {
            let mut some = datastore.clone();
            some.columns.retain(|name, _| keep(name));
            layout(file, &some).ok().filter(|_| !some.columns.is_empty() && some.csv.header != Some(false))
        };
        let absent = datastore.columns.keys().filter(|name| with(&|other| other == *name).is_none());
        let absent: Vec<String> = absent.cloned().collect();
        with(&|name| !absent.contains(name)).map(|found| (found, absent)).ok_or(error)
    })
}

fn parse(file: &DataFile, datastore: &Datastore) -> Result<Parsed> {
    let datastore = &*datastore.as_in_source();
    let (name, csv, bytes) = (&file.name, &datastore.csv, bytes_of(file)?);
    let (version, bytes) = (bytes.as_deref().map(digest), bytes.unwrap_or_default());
    if bytes.len() > Sheet::MAX_BYTES || !Sheet::fits(datastore.columns.len(), 0) {
        return Err(too_large(file));
    }
    if datastore.widths().is_some() || csv.quoting.unwrap_or_default() != Quoting::Doubled {
        return Err(Error::Usage(format!("{name}: the grid edits only delimited text with doubled quotes")));
    }
    if datastore.columns.is_empty() {
        return Err(Error::Usage(format!("{name}: the datastore needs a column first")));
    }
    let encoding = Encoding::for_bom(&bytes).map(|(found, _)| found).or(encoding(csv).at(name)?).unwrap_or(UTF_8);
    let text = encoding.decode_without_bom_handling(&bytes).0;
    if encode(&text, encoding).ok().as_ref() != Some(&bytes) {
        let cause = format!("this is not {} text: set the datastore's csv.encoding", encoding.name());
        return Err(Error::mended_by(Control::Encoding, format!("{name}: {cause}")));
    }
    let (mark, text) = text.split_at(if text.starts_with('\u{feff}') { 3 } else { 0 });
    let lines = lines(text);
    let line_end = ["\r\n", "\r"].into_iter().find(|end| lines.first().is_some_and(|line| line.ends_with(end)));
    let usual = if name.to_lowercase().ends_with(".tsv") {
        "\t"
    } else if csv.decimal == Some(',') {
        ";"
    } else {
        ","
    };
    let columns = datastore.columns.keys().cloned().collect();
    let mut parsed = Parsed {
        sheet: Sheet { file: name.clone(), version, columns, rows: Vec::new() },
        encoding,
        delimiter: csv.delimiter.as_deref().unwrap_or(usual).replace("\\t", "\t"),
        line_end: line_end.unwrap_or("\n"),
        head: mark.to_owned(),
        texts: Vec::new(),
    };
    if text.trim().is_empty() {
        parsed.head += &parsed.line_end.repeat(csv.skip.min(Sheet::MAX_BYTES as u64) as usize);
        if csv.header != Some(false) {
            parsed.head += &parsed.line(&parsed.sheet.columns);
        }
    } else {
        parsed.take_rows(file, datastore, &lines)?;
    }
    Ok(parsed)
}

impl Parsed {
    fn take_rows(&mut self, file: &DataFile, datastore: &Datastore, lines: &[&str]) -> Result<()> {
        let (layout, added) = layout_and_additions(file, datastore)?;
        self.delimiter = layout.delimiter.replace("\\t", "\t");
        let mut records = Records::open(file, &datastore.csv, &layout.delimiter)?.head(usize::MAX)?;
        records.retain(|record| record.line >= layout.header_line);
        let has_header = layout.header_line > 0;
        if let Some(header) = records.first().filter(|_| has_header) {
            self.sheet.columns = column_names(header);
        }
        let width = self.sheet.columns.len();
        if !Sheet::fits(width + added.len(), records.len().saturating_sub(has_header.into())) {
            return Err(too_large(file));
        }
        let start = |index: usize| records.get(index).map_or(lines.len(), |it| lines.len().min(it.line as usize - 1));
        self.head += &lines[..start(0)].concat();
        for (index, record) in records.iter().enumerate() {
            let refuse =
                |why: String| Error::Failed(format!("{}:{}: {why}: fix it in an editor", file.name, record.line));
            if record.has_stray_quote {
                return Err(refuse("a quoted value isn't closed properly".to_owned()));
            }
            if record.fields.len() != width {
                return Err(refuse(format!("this row has {} fields where {width} are expected", record.fields.len())));
            }
            let is_header = has_header && index == 0;
            let more = added.iter().map(|name| if is_header { name.clone() } else { String::new() });
            let cells: Vec<String> = record.fields.iter().map(str::to_owned).chain(more).collect();
            let text =
                if added.is_empty() { lines[start(index)..start(index + 1)].concat() } else { self.line(&cells) };
            if is_header {
                self.head += &text;
            } else {
                self.sheet.rows.push(cells);
                self.texts.push(text);
            }
        }
        self.sheet.columns.extend(added);
        Ok(())
    }

    fn line(&self, cells: &[String]) -> String {
        // Where the delimiter is found from the file, another of the usual ones must not look like it.
        let is_special =
            |c: char| "\"\r\n".contains(c) || self.delimiter.contains(c) || (cells.len() == 1 && ",;\t|".contains(c));
        let field = |cell: &String| {
            if cell.contains(is_special) { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell.clone() }
        };
        cells.iter().map(field).collect::<Vec<_>>().join(&self.delimiter) + self.line_end
    }

    fn text_with(&self, rows: &[&Vec<String>]) -> String {
        let mut known: HashMap<&Vec<String>, VecDeque<&String>> = HashMap::new();
        for (row, text) in self.sheet.rows.iter().zip(&self.texts) {
            known.entry(row).or_default().push_back(text);
        }
        let mut text = self.head.clone();
        for row in rows {
            if !text.trim_start_matches('\u{feff}').is_empty() && !text.ends_with(['\r', '\n']) {
                text += self.line_end;
            }
            text += &known.get_mut(row).and_then(VecDeque::pop_front).cloned().unwrap_or_else(|| self.line(row));
        }
        text
    }
}
