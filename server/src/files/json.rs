//! JSON and JSON Lines, as records under a header of all their keys. A number keeps every digit that it is written with.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use starwright_core::check::MAX_COLUMNS;
use starwright_core::project::{Datastore, FileFormat};
use starwright_core::words::listed;

use super::folder::DataFile;
use super::header::bare;
use super::numbers::without_exponent;
use super::records::{MAX_RECORD_BYTES, decoded, not_utf8};
use super::table::{Cell, Record, Table, TableBody};
use crate::error::{Context, Error, Result};

const MAX_DOCUMENT_BYTES: u64 = 1 << 30;
/// How deep inside objects a list of rows is looked for.
const MAX_DEPTH: usize = 4;
/// The path of the document itself.
const WHOLE: &str = ".";

/// An object's members in order, with any key that it has twice.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// A row's number, and where it is in its document.
type Placed = (u64, Range<usize>);

pub struct Objects<'a> {
    file: &'a DataFile,
    datastore: &'a Datastore,
    /// JSON Lines are read from the file each time.
    document: Option<(Rc<String>, Vec<Placed>)>,
    /// The field of each key.
    positions: HashMap<String, usize>,
    width: usize,
}

/// The list that the datastore names, or else each that could hold the rows.
pub fn lists<'a>(file: &'a DataFile, datastore: &'a Datastore) -> Result<Vec<Table<'a>>> {
    let table = |part, label: &str, document| {
        let mut objects = Objects { file, datastore, document, positions: HashMap::new(), width: 0 };
        let head = vec![objects.header()?];
        Ok(Table { file, part, label: format!("{}{label}", file.name), head, body: TableBody::Json(objects) })
    };
    if file.format == FileFormat::JsonLines {
        return Ok(vec![table(None, ":", None)?]);
    }
    let text = Rc::new(document(file, datastore)?);
    let mut lists = found_lists(&text).at(&file.name)?;
    if let Some(path) = &datastore.json.path {
        let known = listed(lists.iter().map(|(path, _)| path));
        lists.retain(|(own, _)| own == path);
        if lists.is_empty() {
            return Err(Error::Failed(format!("{}: there is no list at `{path}`, only at {known}", file.name)));
        }
    } else if lists.iter().any(|(path, rows)| path != WHOLE && !rows.is_empty()) {
        lists.retain(|(path, rows)| path != WHOLE && !rows.is_empty());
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
        table(Some(path), if shares_lines { " row " } else { ":" }, Some((Rc::clone(&text), rows)))
    };
    lists.into_iter().map(list).collect()
}

pub fn paths(file: &DataFile, datastore: &Datastore) -> Result<Vec<String>> {
    Ok(found_lists(&document(file, datastore)?).at(&file.name)?.into_iter().map(|(path, _)| path).collect())
}

pub fn is_whole(path: &str) -> bool {
    path == WHOLE
}

fn document(file: &DataFile, datastore: &Datastore) -> Result<String> {
    let mut bytes = Vec::new();
    decoded(file, &datastore.csv)?.take(MAX_DOCUMENT_BYTES + 1).read_to_end(&mut bytes).at(&file.name)?;
    if bytes.len() as u64 > MAX_DOCUMENT_BYTES {
        let limit = MAX_DOCUMENT_BYTES >> 30;
        return Err(Error::Failed(format!(
            "{}: a JSON file can't be over {limit} GB: save it as JSON Lines",
            file.name
        )));
    }
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        not_utf8(file, before.split(|byte| *byte == b'\n').count() as u64)
    })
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
    fn texts(&self, take: &mut dyn FnMut(u64, &str) -> Result<()>) -> Result<()> {
        if let Some((text, rows)) = &self.document {
            return rows.iter().try_for_each(|(line, place)| take(*line, &text[place.clone()]));
        }
        let (name, mut bytes) = (&self.file.name, Vec::new());
        let mut input = BufReader::new(decoded(self.file, &self.datastore.csv)?);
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
            let text = std::str::from_utf8(&bytes).map_err(|_| not_utf8(self.file, line))?;
            // Only a line end can be a bare return.
            for text in
                text.split('\r').map(str::trim).filter(|text| !text.is_empty() && line > self.datastore.csv.skip)
            {
                take(line, text)?;
            }
        }
        Ok(())
    }

    /// Spellings of one name share a field, unless an object has two of them. With no rows, nothing is missing.
    fn header(&mut self) -> Result<Record> {
        let (name, columns) = (&self.file.name, &self.datastore.columns);
        let meaning = |key: &str| {
            let named = columns.iter().find(|(_, column)| column.also_named.iter().any(|it| bare(it) == bare(key)));
            bare(named.map_or(key, |(name, _)| name))
        };
        let (mut keys, mut apart, mut first_fault) = (IndexMap::<String, String>::new(), HashSet::new(), None);
        self.texts(&mut |_, text| {
            let members = match serde_json::from_str(text) {
                Ok(Members(members)) => members,
                Err(error) => return Ok(_ = first_fault.get_or_insert_with(|| fault(&error, text))),
            };
            for (key, _) in &members {
                if !keys.contains_key(key) {
                    keys.insert(key.clone(), meaning(key));
                }
            }
            let mut seen = HashMap::new();
            let clashes =
                members.iter().filter(|(key, _)| seen.insert(&keys[key], key).is_some_and(|other| other != key));
            apart.extend(clashes.map(|(key, _)| keys[key].clone()));
            if keys.len() > MAX_COLUMNS {
                return Err(Error::Failed(format!("{name}: a file can't have over {MAX_COLUMNS} columns")));
            }
            Ok(())
        })?;
        let (mut header, mut fields) = (Record::default(), HashMap::new());
        for (key, meaning) in &keys {
            let field = *fields.entry((meaning, apart.contains(meaning).then_some(key))).or_insert_with(|| {
                header.push(key, Cell::Text);
                header.cells.len() - 1
            });
            self.positions.insert(key.clone(), field);
        }
        match first_fault {
            Some(fault) if keys.is_empty() => return Err(Error::Failed(format!("{name}: {fault}"))),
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
        self.texts(&mut |line, text| {
            record.fields.clear();
            record.cells.clear();
            (record.line, record.fault) = (line, self.fill(&mut record, text).err());
            if record.is_empty() { Ok(()) } else { take(&record) }
        })
    }

    fn fill(&self, record: &mut Record, text: &str) -> Result<(), String> {
        let members: Option<Members> = serde_json::from_str(text).map_err(|error| fault(&error, text))?;
        let mut values = vec![None; self.width];
        for (key, value) in members.into_iter().flat_map(|members| members.0) {
            let position = self.positions.get(&key).ok_or("the file changed while it was read")?;
            if values[*position].replace(value.get()).is_some_and(|earlier| earlier != value.get()) {
                return Err(format!("this row has `{key}` twice: {text}"));
            }
        }
        for value in values.into_iter().map(|value| value.unwrap_or("null")) {
            match value.as_bytes()[0] {
                b'n' => record.push("", Cell::Text),
                b't' | b'f' => record.push(value, Cell::Text),
                b'{' | b'[' => record.push(value, Cell::Nested),
                b'"' => record
                    .push(&serde_json::from_str::<String>(value).map_err(|it| fault(&it, text))?, Cell::JsonString),
                _ => record.push(&without_exponent(value), Cell::Number),
            }
        }
        Ok(())
    }
}

fn fault(error: &serde_json::Error, text: &str) -> String {
    let (cause, shown) = (error.to_string(), text.chars().take(2000).collect::<String>());
    // The position is within the row's text, and not within the file.
    let position = format!(" at line {} column {}", error.line(), error.column());
    format!("a row must be a JSON object ({}): {shown}", cause.trim_end_matches(&position))
}
