//! Text files whose values were converted as they were read, as far as those are plainly of their types.

use crate::compile::conversion::{spelling_column, typed_column};
use crate::compile::convert::Manner;
use crate::compile::read::{MALFORMED, TextFile, text_table};
use crate::compile::{Notation, ORIGIN};
use crate::flow::Read;
use crate::sql::{Name, aliased, joined, select, subquery};
use crate::types::DataType;

/// The rows are in [`text_table`], which starts with their origins and a value for each used column. Each value's text
/// can be had again, so nothing is lost by converting it.
#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    pub files: Vec<TextFile>,
    pub columns: Vec<TypedColumn>,
    pub rows: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypedColumn {
    /// Of its values in the table: its own, or text where the reader knows no plain spelling of that.
    pub data_type: DataType,
    /// Then the table has [`Extra::Spelling`] for it.
    pub has_spellings: bool,
    /// Whether one of those stands for a value that the reader has left NULL, since it isn't plain.
    pub has_odd_values: bool,
}

/// A column of text that the table gets with the first row that needs it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extra {
    /// Why a line is no row.
    Malformed,
    /// A used column's value as it was written, unless DuckDB would write it just so.
    Spelling(usize),
}

impl Extra {
    pub fn add_column(self, index: usize) -> String {
        let name = match self {
            Self::Malformed => Name(MALFORMED).to_string(),
            Self::Spelling(at) => format!("t{at}"),
        };
        format!("ALTER TABLE temp.{} ADD COLUMN {name} VARCHAR", text_table(index))
    }
}

pub fn create_table(index: usize, columns: &[TypedColumn]) -> String {
    let columns = columns.iter().enumerate().map(|(at, column)| format!(", c{at} {}", column.data_type));
    format!("CREATE OR REPLACE TEMP TABLE {} ({} BIGINT{})", text_table(index), Name(ORIGIN), joined(columns, ""))
}

impl Typed {
    /// For `rows` of the table that have these notations: a subquery, and what each column's conversion starts from.
    pub(crate) fn input<'a>(
        &'a self,
        read: &Read,
        (rows, notations): (&str, &'a [Notation]),
        text: &'a DataType,
    ) -> (String, Vec<(&'a DataType, Manner<'a>)>) {
        let (mut items, mut found) = (Vec::new(), Vec::new());
        for (at, (column, notation)) in self.columns.iter().zip(notations).enumerate() {
            let (name, value, spelling) = (&read.columns[at], format!("t.c{at}"), format!("t.t{at}"));
            // The reader took a point for the mark, until the whole file showed that it is a comma.
            if notation.decimal == Some(',') && read.datastore.csv.decimal.is_none() {
                let own = format!("CAST({value} AS VARCHAR)");
                items.push(aliased(
                    &if column.has_spellings { format!("coalesce({spelling}, {own})") } else { own },
                    name,
                ));
                found.push((text, Manner::File(notation)));
            } else if column.has_odd_values {
                items.extend([aliased(&spelling, name), aliased(&value, &typed_column(name))]);
                found.push((text, Manner::Odd(notation)));
            } else {
                let is_spelt = column.has_spellings && read.is_traced;
                items.push(aliased(&value, name));
                items.extend(is_spelt.then(|| aliased(&spelling, &spelling_column(name))));
                found.push((&column.data_type, if is_spelt { Manner::Spelt } else { Manner::File(notation) }));
            }
        }
        items.push(Name(ORIGIN).to_string());
        items.extend(self.files.iter().any(|file| file.has_malformed_rows).then(|| Name(MALFORMED).to_string()));
        (subquery(&format!("{}\nFROM {rows} AS t", select(&items))), found)
    }
}
