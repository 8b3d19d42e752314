//! A user's `SELECT`: which tables it names, and where each of its columns comes from.
//!
//! No parser but DuckDB's own takes all of its `SELECT`, and that one isn't at hand in `core`. So a query is read only
//! as far as its brackets, clauses and names, and DuckDB judges the rest. It is never sent as it was written, but
//! printed from its tokens, with each table replaced. A word that can bring in a table is a fault wherever the walk
//! hasn't followed it, so what isn't understood is refused.

mod tokens;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Place};

pub use tokens::{Kind, MAX_BYTES, Token};
pub(crate) use walk::OPENERS;

/// Any text makes one, so that a half-typed query can be kept. Cloning is cheap.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(from = "String", into = "String")]
pub struct Query(Arc<Parsed>);

struct Parsed {
    text: String,
    tokens: Vec<Token>,
    syntax: Syntax,
}

/// What can be told without knowing any table. The numbers are positions of tokens.
#[derive(Default)]
pub(crate) struct Syntax {
    faults: Vec<Fault>,
    tables: Vec<TableName>,
    /// The names of the functions that it calls.
    pub calls: BTreeSet<usize>,
    /// By where they start: the end of the names before a column's that stand for a table without an alias, and its start.
    pub qualifiers: BTreeMap<usize, (usize, usize)>,
    /// Where a `PIVOT` doesn't list its values: the last token of what it pivots on.
    pub open_pivots: BTreeSet<usize>,
    /// The columns that each other `PIVOT` makes.
    pivoted: BTreeMap<usize, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub message: String,
    /// Bytes of the query's text.
    pub range: Range<usize>,
}

impl Fault {
    pub fn new(message: impl Into<String>, range: Range<usize>) -> Self {
        Self { message: message.into(), range }
    }
}

/// A name in `FROM` that the query doesn't define itself.
#[derive(Clone, Debug)]
pub struct TableName {
    /// One name, or two.
    pub parts: Vec<String>,
    pub alias: Option<String>,
    pub range: Range<usize>,
    pub(crate) tokens: Range<usize>,
}

impl TableName {
    /// What stands before its columns.
    pub fn qualifier(&self) -> &str {
        self.alias.as_ref().or(self.parts.last()).map_or("", String::as_str)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.parts.join("."))
    }
}

/// The position of a table among [`Query::tables`], and of a column in that table.
pub type Cell = (usize, usize);

/// Where a column's values come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Derivation {
    /// Each with whether its values show in the result. One that is only counted, or puts rows in order, doesn't.
    pub inputs: BTreeMap<Cell, bool>,
    pub passage: Passage,
    /// The inputs that show and may come from another row of their table, each with the columns that both rows share.
    pub moved: BTreeSet<(Cell, BTreeSet<Cell>)>,
}

/// What becomes of the inputs that show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Passage {
    Copied,
    /// The value is one of them or a constant, perhaps in another type.
    Chosen,
    #[default]
    Computed,
}

impl Derivation {
    pub fn shown(&self) -> impl Iterator<Item = Cell> + '_ {
        self.inputs.iter().filter(|(_, is_shown)| **is_shown).map(|(cell, _)| *cell)
    }

    fn add(&mut self, other: &Self, is_shown: bool) {
        for (cell, own) in &other.inputs {
            *self.inputs.entry(*cell).or_default() |= is_shown && *own;
        }
        self.moved.extend(other.moved.iter().filter(|_| is_shown).cloned());
    }

    fn move_within(&mut self, partition: &BTreeSet<Cell>) {
        self.moved.extend(Vec::from_iter(self.shown().map(|cell| (cell, partition.clone()))));
    }

    /// Whether it is what a table has in the row at hand.
    fn is_own(&self) -> bool {
        self.passage < Passage::Computed && self.moved.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column<'a> {
    /// `None` for an expression without an alias.
    pub name: Option<&'a str>,
    pub value: Derivation,
    /// The table's column whose name it has, by way of `*`.
    pub named_by: Option<Cell>,
    /// The bytes of its item of a `SELECT` list, and of the alias there.
    pub item: Option<(Range<usize>, Option<Range<usize>>)>,
}

/// The columns of a table or of a `SELECT`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows<'a> {
    pub columns: Vec<Column<'a>>,
    /// There are others, which only DuckDB can name, as after `COLUMNS`.
    pub rest: Option<Derivation>,
    /// Columns that may be among those.
    likely: Vec<Column<'a>>,
}

impl<'a> Rows<'a> {
    pub fn names(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.columns.iter().filter_map(|column| column.name)
    }

    pub fn find(&self, name: &str) -> Option<&Column<'a>> {
        self.columns.iter().find(|column| column.is_named(name))
    }

    /// Also for a column that may be among the rest.
    pub fn value_of(&self, name: &str) -> Option<&Derivation> {
        let likely = || self.likely.iter().find(|column| column.is_named(name));
        self.find(name).or_else(likely).map(|column| &column.value).or(self.rest.as_ref())
    }
}

impl Column<'_> {
    fn is_named(&self, name: &str) -> bool {
        self.name.is_some_and(|own| own.eq_ignore_ascii_case(name))
    }
}

/// A word that names a table's column.
#[derive(Clone, Debug, PartialEq)]
pub struct Use {
    pub cell: Cell,
    /// It is a whole item of a `SELECT` list, which takes its name from it.
    pub is_item: bool,
    /// It may name another column as well, as in `USING`.
    pub is_shared: bool,
}

/// A query with the columns of its tables known.
#[derive(Clone, Debug, Default)]
pub struct Outline<'a> {
    pub rows: Rows<'a>,
    /// By the position of the token.
    pub uses: BTreeMap<usize, Use>,
    /// The tables whose columns are taken without being named.
    pub whole: BTreeSet<usize>,
    /// Columns that a join or filter equates.
    pub equal: BTreeSet<[Cell; 2]>,
    /// The first bytes of the items whose names are used elsewhere in the query.
    pub referred: BTreeSet<usize>,
    /// The names that it takes from among columns that only DuckDB can name.
    pub guessed: BTreeSet<&'a str>,
    /// Whether the names of tables and columns count where they aren't written, as in `UNPIVOT` or a natural join.
    pub has_wildcards: bool,
    /// Then all else is incomplete.
    pub is_too_complex: bool,
}

impl Query {
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        let (tokens, fault) = tokens::read(&text);
        let mut syntax = walk::syntax(&tokens);
        if let Some(fault) = fault {
            syntax.faults = vec![fault];
        }
        Self(Arc::new(Parsed { text, tokens, syntax }))
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Without comments, and without a last `;`.
    pub fn tokens(&self) -> &[Token] {
        &self.0.tokens
    }

    /// Why it isn't one `SELECT` of named tables. One with a fault must not reach DuckDB.
    pub fn faults(&self) -> &[Fault] {
        &self.0.syntax.faults
    }

    /// Each mention, in the order of the text.
    pub fn tables(&self) -> &[TableName] {
        &self.0.syntax.tables
    }

    pub(crate) fn syntax(&self) -> &Syntax {
        &self.0.syntax
    }

    /// Whether its columns depend on the rows, as those of a `PIVOT` without `IN` do.
    pub fn is_data_dependent(&self) -> bool {
        !self.0.syntax.open_pivots.is_empty()
    }

    /// `columns` has those of each of its tables, where they are known.
    pub fn outline<'a>(&'a self, columns: &[Option<Vec<&'a str>>]) -> Outline<'a> {
        walk::outline(&self.0.tokens, &self.0.syntax, columns)
    }

    /// An error about these bytes of the query at this place. It is given its line and column in the file.
    pub fn error(&self, place: &Place, Fault { message, range }: Fault) -> Diagnostic {
        let text = self.text();
        let first = text.get(range.start..).and_then(|rest| rest.chars().next()).map_or(0, char::len_utf8);
        let lead = text.get(..range.start + first).map(Box::from);
        Diagnostic { range: Some(range), lead, ..place.error(message) }
    }
}

impl PartialEq for Query {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.text(), f)
    }
}

impl From<String> for Query {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<Query> for String {
    fn from(query: Query) -> Self {
        query.text().to_owned()
    }
}
