//! The rows of a piece of JSON Lines. A key is taken for the column that it seems to name, which is checked once all
//! of the file's keys are known.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use memchr::memchr_iter;
use starwright_core::check::MAX_COLUMNS;
use starwright_core::flow::Read;
use starwright_core::project::Datastore;

use super::fields::Fields;
use crate::files::header::positions_under;
use crate::files::json::members::{PARENT, parse};
use crate::files::json::{cell, meaning};
use crate::files::names::bare;
use crate::files::table::{Cell, Record};

pub struct Lines {
    /// With only the file's own columns.
    own: Datastore,
    /// The position among those of each one's names.
    named: IndexMap<String, usize>,
}

struct Key {
    /// Among the used columns.
    column: Option<usize>,
    /// The last object that had it.
    object: usize,
}

/// As `split` at an ASCII character, and several times as fast.
fn pieces(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr_iter(separator, text.as_bytes()).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

impl Lines {
    pub fn of(read: &Read) -> Option<Self> {
        let own = read.datastore.as_in_source().into_owned();
        let names =
            own.columns.iter().enumerate().flat_map(|(at, (name, column))| {
                column.also_named.iter().chain([name]).map(move |name| (bare(name), at))
            });
        let named = names.collect();
        // Under a decimal comma, JSON's own numbers have another notation than its text.
        (own.json.unnest.is_none() && own.csv.decimal != Some(',')).then_some(Self { own, named })
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.named.get(&bare(key)).copied()
    }

    /// Whether the general reader would give each of the file's keys a field, and each column the one that it got here.
    pub fn agrees_on(&self, keys: &IndexSet<String>) -> bool {
        let meanings: HashSet<String> = keys.iter().map(|key| meaning(&self.own, key)).collect();
        if meanings.len() < keys.len() || keys.len() > MAX_COLUMNS || keys.iter().any(|key| key.contains(PARENT)) {
            return false;
        }
        let header = Record { fields: keys.iter().collect(), ..Record::default() };
        positions_under(&header, &self.own).is_ok_and(|fields| {
            let column_of = |field| fields.iter().position(|it| *it == Some(field));
            keys.iter().enumerate().all(|(field, key)| self.position(key) == column_of(field))
        })
    }

    /// Gives the keys that it has met.
    pub fn read(&self, text: &str, first_line: u64, rows: &mut Fields) -> Option<Vec<String>> {
        let (read, mut keys) = (rows.read, IndexMap::<String, Key>::new());
        let used = |key: &str| {
            let (name, _) = self.own.columns.get_index(self.position(key)?)?;
            read.columns.iter().position(|used| used == name)
        };
        let mut values = vec![None; read.columns.len()];
        let lines = pieces(text, b'\n').zip(first_line..).filter(|(_, line)| *line > self.own.csv.skip);
        let objects = lines.flat_map(|(text, line)| pieces(text, b'\r').map(move |text| (text.trim(), line)));
        for (object, (text, line)) in objects.filter(|(text, _)| !text.is_empty()).enumerate() {
            let members = match parse(text) {
                Ok(members) => members,
                Err(fault) => {
                    rows.push_malformed(line, fault);
                    continue;
                }
            };
            let mut next = 0;
            for (name, value) in &members {
                // Keys mostly come in the order in which they first came.
                if keys.get_index(next).is_none_or(|(expected, _)| expected != name) {
                    let new = || Key { column: used(name), object: usize::MAX };
                    next = keys.get_index_of(&**name).unwrap_or_else(|| keys.insert_full(name.to_string(), new()).0);
                }
                let (_, key) =
                    keys.get_index_mut(next).filter(|(_, key)| key.object != object && next < MAX_COLUMNS)?;
                (key.object, next) = (object, next + 1);
                let (text, kind) = cell(value.get()).ok()?;
                match key.column {
                    Some(column) => values[column] = Some((text, kind)),
                    None if kind == Cell::JsonString => rows.doubt.see_comma(&text),
                    None => {}
                }
            }
            rows.push(line, |column| values[column].take())?;
        }
        Some(keys.into_keys().collect())
    }
}
