//! JSON and JSON Lines, as records under a header of all their keys. A number keeps every digit that it is written with.

pub mod members;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use members::{Members, PARENT, Row, Unnesting, fault, name_of, parse};
use serde_json::value::RawValue;
use starwright_core::check::MAX_COLUMNS;
use starwright_core::project::{Datastore, FileFormat, unique_name};
use starwright_core::words::listed;

use super::decode::decoded;
use super::folder::DataFile;
use super::names::bare;
use super::numbers::without_exponent;
use super::records::MAX_RECORD_BYTES;
use super::table::{Cell, Record, Table, TableBody};
use crate::error::{Context, Error, Result};

/// `reverse` makes a datastore of at most this many lists inside a list's rows. More are keyed by data.
const MAX_INNER_LISTS: usize = 20;
const MAX_DOCUMENT_BYTES: u64 = 1 << 30;
/// How deep inside objects a list of rows is looked for.
const MAX_DEPTH: usize = 4;
/// The path of the document itself.
const WHOLE: &str = ".";

/// A row's number, and where it is in its document.
type Placed = (u64, Range<usize>);

/// A row's text, or why it has none.
type RowText<'a> = Result<&'a str, String>;

struct Document {
    text: String,
    /// Where `?` stands for invalid bytes, and why a row that holds those is a reject.
    invalid: Vec<usize>,
    fault: String,
}

pub struct Objects<'a> {
    file: &'a DataFile,
    datastore: &'a Datastore,
    /// JSON Lines are read from the file each time.
    document: Option<(Rc<Document>, Vec<Placed>)>,
    /// The field of each key.
    positions: IndexMap<String, usize>,
    width: usize,
}

/// The list that the datastore names, or else each that could hold the rows.
pub fn lists<'a>(file: &'a DataFile, datastore: &'a Datastore) -> Result<Vec<Table<'a>>> {
    let table = |part, label: &str, document| {
        let mut objects = Objects { file, datastore, document, positions: IndexMap::new(), width: 0 };
        let head = vec![objects.header()?];
        Ok(Table { file, part, label: format!("{}{label}", file.name), head, body: TableBody::Json(objects) })
    };
    if file.format == FileFormat::JsonLines {
        return Ok(vec![table(None, ":", None)?]);
    }
    let document = Rc::new(document(file, datastore)?);
    let text = &document.text;
    let mut lists = found_lists(text).at(&file.name)?;
    if let Some(path) = &datastore.json.path {
        let known = listed(lists.iter().map(|(path, _)| path));
        lists.retain(|(own, _)| own == path);
        if lists.is_empty() {
            return Err(Error::Failed(format!("{}: there is no list at `{path}`, only at {known}", file.name)));
        }
    } else if lists.iter().any(|(path, rows)| path != WHOLE && !rows.is_empty()) {
        // Declared columns may as well be those of the one object that the file is.
        let is_open = !datastore.columns.is_empty();
        lists.retain(|(path, rows)| !rows.is_empty() && (path != WHOLE || is_open));
    } else {
        lists.retain(|(path, _)| path == WHOLE);
    }
    let list = |(path, rows): (String, Vec<&RawValue>)| {
        let (mut line, mut counted) = (1, 0);
        let placed = |row: &&RawValue| {
            let start = row.get().as_ptr().addr() - text.as_ptr().addr();
            line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count() as u64;
            (line, start..start + row.get().len())
        };
        let mut rows: Vec<_> = rows.iter().map(placed).collect();
        let shares_lines = rows.windows(2).any(|pair| pair[0].0 == pair[1].0);
        rows.iter_mut().zip(1..).filter(|_| shares_lines).for_each(|((line, _), number)| *line = number);
        table(Some(path), if shares_lines { " row " } else { ":" }, Some((Rc::clone(&document), rows)))
    };
    // With `unnest`, only some of the lists may have that inside.
    let (tables, faults): (Vec<_>, Vec<_>) = lists.into_iter().map(list).partition(Result::is_ok);
    if tables.is_empty() || datastore.json.unnest.is_none() {
        faults.into_iter().chain(tables).collect()
    } else {
        tables.into_iter().collect()
    }
}

/// The paths of the lists of objects inside a table's rows.
pub fn inner_lists(table: &Table) -> Vec<String> {
    let (TableBody::Json(objects), mut found) = (&table.body, BTreeSet::new()) else { return Vec::new() };
    // The table has been read once, so this can't fail.
    let _ = objects.texts(&mut |_, text| {
        let members = text.ok().filter(|text| text.contains('[') && found.len() <= MAX_INNER_LISTS).map(parse);
        members.into_iter().flatten().for_each(|members| members::inner_lists(&members, "", 0, &mut found));
        Ok(())
    });
    found.into_iter().take(MAX_INNER_LISTS).collect()
}

/// Whether the file is objects one after another, in no list.
pub fn is_sequence(table: &Table) -> bool {
    let TableBody::Json(Objects { document: Some((document, rows)), .. }) = &table.body else { return false };
    rows.len() > 1 && document.text.trim_start().starts_with('{')
}

pub fn paths(file: &DataFile, datastore: &Datastore) -> Result<Vec<String>> {
    Ok(found_lists(&document(file, datastore)?.text).at(&file.name)?.into_iter().map(|(path, _)| path).collect())
}

pub fn is_whole(path: &str) -> bool {
    path == WHOLE
}

fn document(file: &DataFile, datastore: &Datastore) -> Result<Document> {
    let (mut bytes, (input, declared)) = (Vec::new(), decoded(file, &datastore.csv)?);
    input.take(MAX_DOCUMENT_BYTES + 1).read_to_end(&mut bytes).at(&file.name)?;
    if bytes.len() as u64 > MAX_DOCUMENT_BYTES {
        let limit = MAX_DOCUMENT_BYTES >> 30;
        return Err(Error::Failed(format!(
            "{}: a JSON file can't be over {limit} GB: save it as JSON Lines",
            file.name
        )));
    }
    let bytes = match String::from_utf8(bytes) {
        Ok(text) => return Ok(Document { text, invalid: Vec::new(), fault: String::new() }),
        Err(error) => error.into_bytes(),
    };
    let (mut text, mut invalid) = (String::new(), Vec::new());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        if !chunk.invalid().is_empty() {
            invalid.push(text.len());
            text.push('?');
        }
    }
    let line = text[..invalid[0]].split('\n').count() as u64;
    Ok(Document { fault: declared.fault(file, line, b"")?, text, invalid })
}

type Lists<'a> = Vec<(String, Vec<&'a RawValue>)>;

/// The document itself comes first: its list, or else the objects that it is made of.
fn found_lists(text: &str) -> Result<Lists<'_>, String> {
    let values = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<&RawValue>, _>>();
    let values = values.map_err(|error| format!("this is not JSON: {error}"))?;
    let mut lists = Vec::new();
    let whole = match values[..] {
        [] => return Err("the file is empty".to_owned()),
        [only] => serde_json::from_str(only.get()).unwrap_or_else(|_| {
            search(only, "", 0, &mut lists);
            values
        }),
        _ => values,
    };
    lists.insert(0, (WHOLE.to_owned(), whole));
    Ok(lists)
}

fn search<'a>(object: &'a RawValue, path: &str, depth: usize, lists: &mut Lists<'a>) {
    let Ok(Members(members)) = serde_json::from_str(object.get()) else { return };
    for (key, value) in members {
        match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
            Ok(rows) if rows.is_empty() || rows.iter().any(|row| row.get().starts_with('{')) => {
                lists.push((format!("{path}{key}"), rows))
            }
            Err(_) if depth < MAX_DEPTH => search(value, &format!("{path}{key}."), depth + 1, lists),
            _ => {}
        }
    }
}

impl Objects<'_> {
    fn texts(&self, take: &mut dyn FnMut(u64, RowText) -> Result<()>) -> Result<()> {
        if let Some((document, rows)) = &self.document {
            return rows.iter().try_for_each(|(line, place)| {
                let (text, next) =
                    (&document.text[place.clone()], document.invalid.partition_point(|at| *at < place.start));
                let is_valid = document.invalid.get(next).is_none_or(|at| *at >= place.end);
                take(*line, if is_valid { Ok(text) } else { Err(format!("{}{text:.2000}", document.fault)) })
            });
        }
        let (name, mut bytes) = (&self.file.name, Vec::new());
        let (input, declared) = decoded(self.file, &self.datastore.csv)?;
        let mut input = BufReader::new(input);
        for line in 1.. {
            bytes.clear();
            match input.by_ref().take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut bytes).at(name)? {
                0 => break,
                1..=MAX_RECORD_BYTES => {}
                _ => {
                    return Err(Error::Failed(format!(
                        "{name}:{line}: a row can't be over {} MB",
                        MAX_RECORD_BYTES >> 20
                    )));
                }
            }
            let Ok(text) = str::from_utf8(&bytes) else {
                take(line, Err(declared.fault(self.file, line, &bytes)?))?;
                continue;
            };
            // Only a line end can be a bare return.
            for text in
                text.split('\r').map(str::trim).filter(|text| !text.is_empty() && line > self.datastore.csv.skip)
            {
                take(line, Ok(text))?;
            }
        }
        Ok(())
    }

    fn rows(&self, take: &mut dyn FnMut(u64, Row) -> Result<()>) -> Result<()> {
        let Some(path) = &self.datastore.json.unnest else {
            return self.texts(&mut |line, text| take(line, text.and_then(parse)));
        };
        let wanted: HashSet<String> = self.datastore.column_names().map(|name| bare(name)).collect();
        let (mut has_rows, mut is_found) = (false, false);
        self.texts(&mut |line, text| {
            let members = match text.and_then(parse) {
                Ok(members) => members,
                Err(fault) => return take(line, Err(fault)),
            };
            let (is_wanted, take) = (&|name: &str| wanted.contains(&bare(name)), &mut |row: Row| take(line, row));
            let mut unnesting = Unnesting { is_wanted, take, is_found };
            unnesting.rows(members, path, &[], true)?;
            (has_rows, is_found) = (true, unnesting.is_found);
            Ok(())
        })?;
        match has_rows && !is_found {
            true => Err(Error::Failed(format!("{}: no object has the list `{path}`", self.file.name))),
            false => Ok(()),
        }
    }

    /// Spellings of one name share a field, unless an object has two of them. With no rows, nothing is missing.
    fn header(&mut self) -> Result<Record> {
        let (name, datastore) = (&self.file.name, self.datastore);
        let (mut keys, mut apart, mut first_fault) = (IndexMap::<String, String>::new(), HashSet::new(), None);
        let (mut has_objects, mut before) = (false, Vec::<String>::new());
        self.rows(&mut |_, row| {
            let members = match row {
                Ok(members) => members,
                Err(fault) => return Ok(_ = first_fault.get_or_insert(fault)),
            };
            has_objects = true;
            // Most objects have the keys of the one before.
            if members.iter().map(|(key, _)| key).eq(&before) {
                return Ok(());
            }
            before = members.iter().map(|(key, _)| key.to_string()).collect();
            for key in &before {
                if !keys.contains_key(key) {
                    keys.insert(key.clone(), meaning(datastore, key));
                }
            }
            let mut seen = HashMap::new();
            let clashes = before.iter().filter(|key| seen.insert(&keys[*key], *key).is_some_and(|other| other != *key));
            apart.extend(clashes.map(|key| keys[key].clone()));
            if keys.len() > MAX_COLUMNS {
                return Err(Error::Failed(format!("{name}: a file can't have over {MAX_COLUMNS} columns")));
            }
            Ok(())
        })?;
        let own: HashSet<String> = keys.keys().filter(|key| !key.starts_with(PARENT)).map(|key| bare(key)).collect();
        let (mut header, mut fields) = (Record::default(), HashMap::new());
        for (key, meaning) in &keys {
            let field = *fields.entry((meaning, apart.contains(meaning).then_some(key))).or_insert_with(|| {
                // An object's own `parent_id` comes before the `id` of the one that encloses it.
                let is_taken = |name: &str| key.starts_with(PARENT) && own.contains(&bare(name));
                header.push(&unique_name(&name_of(key), is_taken), Cell::Text);
                header.cells.len() - 1
            });
            self.positions.insert(key.clone(), field);
        }
        match first_fault {
            Some(fault) if !has_objects => return Err(Error::Failed(format!("{name}: {fault}"))),
            _ if keys.is_empty() => {
                self.datastore.as_in_source().columns.keys().for_each(|it| header.push(it, Cell::Text))
            }
            _ => {}
        }
        self.width = header.cells.len();
        Ok(header)
    }

    pub fn each(&self, take: &mut dyn FnMut(&Record) -> Result<()>) -> Result<()> {
        let mut record = Record::default();
        self.rows(&mut |line, row| {
            record.fields.clear();
            record.cells.clear();
            (record.line, record.fault) = (line, self.fill(&mut record, row).err());
            take(&record)
        })
    }

    fn fill(&self, record: &mut Record, row: Row) -> Result<(), String> {
        let (members, mut values) = (row?, vec![None; self.width]);
        for (at, (key, value)) in members.iter().enumerate() {
            let in_order = self.positions.get_index(at).filter(|(own, _)| *own == key).map(|(_, position)| position);
            let position =
                in_order.or_else(|| self.positions.get(&**key)).ok_or("the file changed while it was read")?;
            if values[*position].replace(value.get()).is_some_and(|earlier| earlier != value.get()) {
                let all: Vec<String> =
                    members.iter().map(|(key, value)| format!("{:?}: {value}", name_of(key))).collect();
                return Err(format!("this row has `{}` twice: {{{}}}", name_of(key), all.join(", ")));
            }
        }
        for value in values {
            let (text, kind) = value.map_or(Ok(("".into(), Cell::Absent)), cell)?;
            record.push(&text, kind);
        }
        Ok(())
    }
}

/// What tells a key from others: the spellings of one name, and a column's other names, have the same.
pub fn meaning(datastore: &Datastore, key: &str) -> String {
    let named = datastore.columns.iter().find(|(_, column)| column.also_named.iter().any(|it| bare(it) == bare(key)));
    bare(named.map_or(key, |(name, _)| name))
}

/// A member's value, which has been parsed, as a field.
#[inline]
pub fn cell(value: &str) -> Result<(Cow<'_, str>, Cell), String> {
    Ok(match value.as_bytes() {
        [b'n', ..] => ("".into(), Cell::Text),
        [b't' | b'f', ..] => (value.into(), Cell::Text),
        [b'{' | b'[', ..] => (value.into(), Cell::Nested),
        [b'"', inside @ .., _] if !inside.contains(&b'\\') => (value[1..value.len() - 1].into(), Cell::JsonString),
        [b'"', ..] => (serde_json::from_str::<String>(value).map_err(|it| fault(&it, value))?.into(), Cell::JsonString),
        _ => (without_exponent(value), Cell::Number),
    })
}
