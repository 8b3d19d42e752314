//! How a datastore's rows are found in its source.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Datastore, is_default, same_name, words};

/// How files are written. What is left out is found from the file, where it has one possible meaning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Csv {
    #[serde(skip_serializing_if = "is_default")]
    pub delimiter: Option<String>,
    /// The decimal mark: `.` or `,`.
    #[serde(skip_serializing_if = "is_default")]
    pub decimal: Option<char>,
    #[serde(skip_serializing_if = "is_default")]
    pub date_format: Option<String>,
    /// Lines to skip at the top.
    #[serde(skip_serializing_if = "is_default")]
    pub skip: u64,
    /// `false` matches columns by position.
    #[serde(skip_serializing_if = "is_default")]
    pub header: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub encoding: Option<String>,
    /// How a quote inside a value is written.
    #[serde(skip_serializing_if = "is_default")]
    pub quoting: Option<Quoting>,
    /// The words of a row of units under the header.
    #[serde(skip_serializing_if = "is_default")]
    pub units: Vec<String>,
    /// The first text of each total or note under the table. `*` stands for any text and `#` for a number. `=SUM` is a
    /// row of totals that has no label.
    #[serde(skip_serializing_if = "is_default")]
    pub footer: Vec<String>,
}

words!(Quoting {
    /// `"a ""b"""`
    #[default]
    Doubled = "doubled",
    /// `"a \"b\""`
    Backslash = "backslash",
    /// A quote is a character like any other.
    None = "none",
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Excel {
    /// Without it, the one sheet that has the declared columns.
    #[serde(skip_serializing_if = "is_default")]
    pub sheet: Option<String>,
    /// Such as `A5:F15`, with the header. `A5:F` and `A5` are open-ended.
    #[serde(skip_serializing_if = "is_default")]
    pub range: Option<String>,
}

/// The first and last row and column of a range, from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    pub start: (u32, u32),
    pub end: (u32, u32),
}

impl Area {
    pub const ALL: Self = Self { start: (0, 0), end: (u32::MAX, u32::MAX) };

    pub fn contains(self, (row, column): (u32, u32)) -> bool {
        (self.start.0..=self.end.0).contains(&row) && (self.start.1..=self.end.1).contains(&column)
    }
}

impl Excel {
    pub fn area(&self) -> Result<Option<Area>, String> {
        let corner = |text: &str, open: u32| {
            let text = text.trim().replace('$', "").to_ascii_uppercase();
            let (letters, digits) = text.split_at(text.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(text.len()));
            let column = match letters.len() {
                0 => open,
                1..=3 => letters.bytes().fold(0, |sum, letter| sum * 26 + u32::from(letter - b'A') + 1) - 1,
                _ => return None,
            };
            Some((if digits.is_empty() { open } else { digits.parse::<u32>().ok()?.checked_sub(1)? }, column))
        };
        let Some(range) = &self.range else { return Ok(None) };
        let (start, end) = range.split_once(':').unwrap_or((range, ""));
        let area = corner(start, 0).zip(corner(end, u32::MAX)).map(|(start, end)| Area { start, end });
        let area = area.filter(|area| !start.is_empty() && area.contains(area.start));
        area.map(Some).ok_or_else(|| format!("`{range}` is not a range such as A5:F15, or A5:F for all rows from 5"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Json {
    /// The keys that lead to the list of rows, with dots between. Without it, the one list with the declared columns.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// The keys that lead to a list inside each of those rows, whose objects are the rows instead. The enclosing
    /// object's `id` is then `parent_id`, and so on.
    #[serde(skip_serializing_if = "is_default")]
    pub unnest: Option<String>,
}

/// Every column of the source that isn't kept becomes rows. Each name here is that of a declared column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Unpivot {
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep: Vec<String>,
    pub name: String,
    pub value: String,
}

/// Where a declared column gets its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filling {
    /// From the source's column of its name.
    Own,
    FileName,
    UnpivotedName,
    UnpivotedValue,
}

impl Datastore {
    pub fn filling(&self, column: &str) -> Filling {
        match &self.unpivot {
            _ if self.file_name.as_ref().is_some_and(|name| same_name(name, column)) => Filling::FileName,
            Some(unpivot) if same_name(&unpivot.name, column) => Filling::UnpivotedName,
            Some(unpivot) if same_name(&unpivot.value, column) => Filling::UnpivotedValue,
            _ => Filling::Own,
        }
    }

    /// With only the columns that the source itself must have.
    pub fn as_in_source(&self) -> Cow<'_, Self> {
        let mut own = Cow::Borrowed(self);
        if self.file_name.is_some() || self.unpivot.is_some() {
            own.to_mut().columns.retain(|name, _| self.filling(name) == Filling::Own);
        }
        own
    }

    /// The width of each of the source's columns, if it is fixed-width text.
    pub fn widths(&self) -> Option<Vec<u32>> {
        let own = self.columns.iter().filter(|(name, _)| self.filling(name) == Filling::Own);
        own.map(|(_, column)| column.width).collect::<Option<Vec<_>>>().filter(|widths| !widths.is_empty())
    }

    /// The columns that `file_name` and `unpivot` name.
    pub(crate) fn named_by_settings(&mut self) -> impl Iterator<Item = &mut String> {
        let unpivoted = self.unpivot.iter_mut().flat_map(|it| it.keep.iter_mut().chain([&mut it.name, &mut it.value]));
        self.file_name.iter_mut().chain(unpivoted).chain(self.fresh.iter_mut().map(|it| &mut it.column))
    }

    /// Takes a column away, with the settings that can't do without it.
    pub(crate) fn remove_column(&mut self, name: &str) {
        match self.filling(name) {
            Filling::Own => self.unpivot.iter_mut().for_each(|it| it.keep.retain(|kept| !same_name(kept, name))),
            Filling::FileName => self.file_name = None,
            Filling::UnpivotedName | Filling::UnpivotedValue => self.unpivot = None,
        }
        self.fresh.take_if(|fresh| same_name(&fresh.column, name));
        self.columns.shift_remove(name);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileFormat {
    Text,
    Excel,
    Json,
    JsonLines,
    Parquet,
}

impl FileFormat {
    pub const ENDINGS: &str = ".csv, .tsv, .txt, .tab, .psv, .dat, .json, .jsonl or .ndjson, with or without .gz, or .xlsx, .xlsm, .xlsb, .xls, .ods or .parquet";

    /// A file's name without its endings, its format, and whether it is packed with gzip.
    pub fn of(name: &str) -> Option<(&str, Self, bool)> {
        let packed = name.rsplit_once('.').filter(|(_, ending)| ending.eq_ignore_ascii_case("gz"));
        let (stem, ending) = packed.map_or(name, |(inner, _)| inner).rsplit_once('.')?;
        let format = match ending.to_ascii_lowercase().as_str() {
            "csv" | "tsv" | "txt" | "tab" | "psv" | "dat" => Self::Text,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" if packed.is_none() => Self::Excel,
            "parquet" if packed.is_none() => Self::Parquet,
            _ => return None,
        };
        Some((stem, format, packed.is_some()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_may_be_open_ended() {
        let area = |range: &str| Excel { sheet: None, range: Some(range.into()) }.area().ok().flatten();
        let corners = |range| area(range).map(|area| (area.start, area.end));
        assert_eq!(corners("$a$5:AB15"), Some(((4, 0), (14, 27))));
        assert_eq!(corners("B5:F"), Some(((4, 1), (u32::MAX, 5))));
        assert_eq!(corners("B5"), Some(((4, 1), Area::ALL.end)));
        assert_eq!(corners("B:C"), Some(((0, 1), (u32::MAX, 2))));
        assert_eq!(["", "A0", "F1:A5", "A9:B2", "Sheet1!A1", "5A", "é"].map(area), [None; 7]);
    }
}
