//! Text files that DuckDB reads itself, since they have been shown to hold nothing that it would read another way.

use crate::compile::read::{literal_pattern, origin, text_table};
use crate::compile::{Notation, ORIGIN};
use crate::flow::Read;
use crate::sql::{HIDDEN, Name, Text, aliased, joined, select, subquery};
use crate::types::DataType;

#[derive(Clone, Debug, PartialEq)]
pub struct Clean {
    pub files: Vec<CleanFile>,
    /// For each used column, its own type if all its values are plainly of it. Else it is text, in this notation.
    pub columns: Vec<(DataType, Notation)>,
    /// Every value is stored as text all the same, so that a carried row can keep it as it was written.
    pub keeps_text: bool,
}

/// After its first `skipped` lines, each line is a row.
#[derive(Clone, Debug, PartialEq)]
pub struct CleanFile {
    pub label: String,
    pub short_name: String,
    pub path: String,
    pub delimiter: char,
    pub has_returns: bool,
    pub skipped: u64,
    pub rows: u64,
    pub width: usize,
    /// The field of each used column, or `None` for the file's name.
    pub positions: Vec<Option<usize>>,
}

impl CleanFile {
    /// Neighbours that have one layout are read in one scan.
    fn has_layout_of(&self, other: &Self) -> bool {
        (self.delimiter, self.has_returns, self.skipped, self.width, &self.positions)
            == (other.delimiter, other.has_returns, other.skipped, other.width, &other.positions)
    }
}

impl Clean {
    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }

    fn stored_type(&self, column: usize) -> DataType {
        if self.keeps_text { DataType::text() } else { self.columns[column].0.clone() }
    }

    /// Numbering rows as they are read would take DuckDB down to one thread. It stores them in order though, so each
    /// gets what its `rowid` lacks of its origin.
    pub fn fill(&self, index: usize) -> String {
        let columns = (0..self.columns.len()).map(|at| format!(", c{at} {}", self.stored_type(at)));
        let table = text_table(index);
        let mut sql = format!("CREATE OR REPLACE TEMP TABLE {table} (shift BIGINT{})", joined(columns, ""));
        let (mut before, mut shifts) = (0, Vec::new());
        for (position, file) in self.files.iter().enumerate() {
            shifts.push(origin(position, file.skipped + 1) - origin(0, before));
            before += file.rows;
        }
        let mut shifts = shifts.into_iter();
        for files in self.files.chunk_by(CleanFile::has_layout_of) {
            let each = |values: Vec<String>| match &values[..] {
                [only] => only.clone(),
                _ => format!("[{}][CAST(file_index AS BIGINT) + 1]", values.join(", ")),
            };
            let name = each(files.iter().map(|file| Text(&file.short_name).to_string()).collect());
            let (file, field) =
                (&files[0], |at: &Option<usize>| at.map_or_else(|| name.clone(), |at| format!("f{at}")));
            let shift = each(shifts.by_ref().take(files.len()).map(|shift| shift.to_string()).collect());
            let items: Vec<String> = [shift].into_iter().chain(file.positions.iter().map(field)).collect();
            let types = (0..file.width).map(|at| {
                let used = file.positions.iter().position(|own| *own == Some(at));
                let data_type = used.map_or_else(DataType::text, |used| self.stored_type(used));
                format!("f{at}: {}", Text(&data_type.to_string()))
            });
            sql += &format!(
                ";\nINSERT INTO temp.{table} {}\nFROM read_csv([{}], auto_detect = false, hive_partitioning = false, \
                 compression = 'none',\n  header = false, skip = {}, delim = {}, quote = '\"', escape = '\"', \
                 new_line = '{}',\n  columns = {{{}}})",
                select(&items),
                joined(files.iter().map(|file| Text(&literal_pattern(&file.path)).to_string()), ", "),
                file.skipped,
                Text(&file.delimiter.to_string()),
                if file.has_returns { r"\r\n" } else { r"\n" },
                joined(types, ", "),
            );
        }
        sql
    }

    /// Gives the number of rows, if they are numbered from 0 without a gap.
    pub fn count(index: usize) -> String {
        format!("SELECT CAST(count(*) AS VARCHAR) FROM temp.{} HAVING count(*) = max(rowid) + 1", text_table(index))
    }

    pub(crate) fn input(&self, index: usize, read: &Read) -> String {
        let columns = read.columns.iter().enumerate().map(|(at, name)| match self.keeps_text {
            true => format!(
                "CAST(t.c{at} AS {}) AS {}, t.c{at} AS {}",
                self.columns[at].0,
                Name(name),
                Name(&text_column(name))
            ),
            false => aliased(&format!("t.c{at}"), name),
        });
        let items: Vec<String> = columns.chain([format!("t.shift + t.rowid AS {}", Name(ORIGIN))]).collect();
        subquery(&format!("{}\nFROM temp.{} AS t", select(&items), text_table(index)))
    }
}

/// Where [`Clean::keeps_text`] has a column's text.
pub(crate) fn text_column(column: &str) -> String {
    format!("{HIDDEN} text {column}")
}
