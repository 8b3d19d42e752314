//! A datastore's rows in its declared types, from whatever holds them.

use crate::api::Heading;
use crate::compile::conversion::{Conversion, converted, raw_column, with_raw};
use crate::compile::convert::Manner;
use crate::compile::ctes::Relation;
use crate::compile::field::{Field, stand_in};
use crate::compile::typed::Typed;
use crate::compile::value_error::{self, ValueError};
use crate::compile::{Notation, ORIGIN, OnError, Options, ROW_ERROR, calendar, erasure};
use crate::flow::Read;
use crate::project::{Calendar, CalendarUnit, DatastoreRef, Filling, Table, fold};
use crate::sql::{self, HIDDEN, Name, Text, aliased, joined, select, subquery};
use crate::types::{DataType, Kind};

const LINE_BITS: u32 = 40;
/// Why a line of a text file is no row, or NULL. A table that was fetched may have it as its last column.
pub(crate) const MALFORMED: &str = "#sw malformed";

/// What a datastore was seen to be, just before a step. Each list of columns follows [`Read::columns`].
#[derive(Clone, Debug, PartialEq)]
pub enum ResolvedSource {
    /// Nothing was looked at: no rows, in the declared types.
    Declared,
    /// The table that [`preview::load`] made in the browser.
    Sample,
    Table(Table, Vec<Heading>),
    /// A calendar makes its rows.
    Calendar(Calendar, CalendarUnit),
    /// The engine has put the rows of these files in [`text_table`].
    Text(Vec<TextFile>),
    /// It has put them there with most values converted.
    Typed(Typed),
    Parquet(Vec<ParquetFile>),
    Delivered(Delivered),
}

/// Files of which a load keeps a record.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivered {
    pub source: Box<ResolvedSource>,
    /// Each one's name within its model's folder, and the line through which it is left out.
    pub files: Vec<(String, Option<u64>)>,
    /// They are numbered after those.
    pub kept: Vec<KeptFile>,
}

/// Rows of an earlier file, which the warehouse has kept as they were written.
#[derive(Clone, Debug, PartialEq)]
pub struct KeptFile {
    pub short_name: String,
    pub label: String,
    /// `None` where the values are as DuckDB writes them.
    pub notations: Option<Vec<Notation>>,
    /// A subquery with `line`, and with `cells`, a map from each column's name in lower case.
    pub rows: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TextFile {
    /// What comes before the number in its origins, such as `data/orders.csv:`.
    pub label: String,
    pub notations: Vec<Notation>,
    pub has_malformed_rows: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ParquetFile {
    pub name: String,
    /// Within its model's folder.
    pub short_name: String,
    pub path: String,
    /// What the file calls each column, and its type there. One that it doesn't have of its own is text.
    pub columns: Vec<Heading>,
    /// Its columns that become rows.
    pub unpivoted: Vec<String>,
    /// The used columns that it lacks.
    pub absent: Vec<String>,
    /// Its columns that DuckDB would round. The engine has put their text in [`exact_table`], as `c0`, `c1` and so on.
    pub exact: Vec<String>,
}

/// The name of a temporary table with a row for each of a Parquet file's.
pub fn exact_table(read: &Read, file: &str) -> String {
    format!("exact {} {}", read.reference, joined(file.bytes().map(|byte| format!("{byte:02x}")), ""))
}

pub fn create_exact_table(table: &str, columns: usize) -> String {
    let columns = joined((0..columns).map(|at| format!("c{at} VARCHAR")), ", ");
    format!("CREATE OR REPLACE TEMP TABLE {} ({columns})", Name(table))
}

impl ResolvedSource {
    /// Takes a table that doesn't exist yet as it will be once it has been loaded.
    #[must_use]
    pub fn or_as_declared(self, read: &Read) -> Self {
        let heading =
            |(name, declared): (&str, &DataType)| Heading { name: name.to_owned(), data_type: declared.stored() };
        match (&self, read.table()) {
            (Self::Declared, Some(table)) => Self::Table(table, read.typed_columns().map(heading).collect()),
            _ => self,
        }
    }

    /// What comes before the number in each file's origins, such as `data/orders.csv:`.
    pub(crate) fn origin_labels(&self) -> Vec<String> {
        match self {
            Self::Text(files) | Self::Typed(Typed { files, .. }) => files.iter().map(|it| it.label.clone()).collect(),
            Self::Parquet(files) => files.iter().map(|file| format!("{} row ", file.name)).collect(),
            Self::Delivered(Delivered { source, kept, .. }) => {
                source.origin_labels().into_iter().chain(kept.iter().map(|it| it.label.clone())).collect()
            }
            Self::Declared | Self::Sample | Self::Table(..) | Self::Calendar(..) => Vec::new(),
        }
    }

    /// The name of each file within its model's folder, if they are [`Delivered`].
    pub(crate) fn file_names(&self) -> Vec<String> {
        let Self::Delivered(Delivered { files, kept, .. }) = self else { return Vec::new() };
        files.iter().map(|(name, _)| name).chain(kept.iter().map(|it| &it.short_name)).cloned().collect()
    }

    pub(crate) fn inner(&self) -> &Self {
        if let Self::Delivered(delivered) = self { &delivered.source } else { self }
    }

    /// For each text file, how it spells each column.
    pub(crate) fn notations(&self) -> Vec<Vec<Notation>> {
        match self {
            Self::Text(files) | Self::Typed(Typed { files, .. }) => {
                files.iter().map(|it| it.notations.clone()).collect()
            }
            Self::Delivered(Delivered { source, files, kept }) => {
                let own = source.notations();
                let own = (0..files.len()).map(|file| own.get(file).cloned().unwrap_or_default());
                own.chain(kept.iter().map(|it| it.notations.clone().unwrap_or_default())).collect()
            }
            _ => Vec::new(),
        }
    }

    fn has_malformed_rows(&self) -> bool {
        *self == Self::Sample
            || matches!(self.inner(), Self::Text(files) | Self::Typed(Typed { files, .. }) if files.iter().any(|it| it.has_malformed_rows))
            || matches!(self, Self::Table(_, columns) if columns.last().is_some_and(|last| last.name == MALFORMED))
    }
}

/// A file's position in its read and a line of it, as one number.
pub fn origin(file: usize, line: u64) -> i64 {
    (((file as u64) << LINE_BITS) + line).cast_signed()
}

/// `data/orders.csv:7`, from an origin.
pub(crate) fn origin_text(origin: &str, labels: &[String]) -> String {
    match labels {
        [] => "NULL".to_owned(),
        [only] => format!("{} || {origin}", Text(only)),
        _ => {
            let labels = joined(labels.iter().map(|label| Text(label)), ", ");
            format!("[{labels}][{}] || {}", file_number(origin), line_number(origin))
        }
    }
}

/// The position of an origin's file, from 1.
pub(crate) fn file_number(origin: &str) -> String {
    format!("({origin} >> {LINE_BITS}) + 1")
}

pub(crate) fn line_number(origin: &str) -> String {
    format!("({origin} % {})", self::origin(1, 0))
}

/// The name of the temporary table for a read of text files.
pub fn text_table(read: usize) -> String {
    format!("text_{}", read + 1)
}

/// It has the origin, what is wrong with a line that is no row, and then each column that is used, as text.
pub fn create_text_table(index: usize, read: &Read) -> String {
    let texts = [MALFORMED].into_iter().chain(read.columns.iter().map(String::as_str));
    let texts = joined(texts.map(|column| format!("{} VARCHAR", Name(column))), ", ");
    format!("CREATE OR REPLACE TEMP TABLE {} ({} BIGINT, {texts})", text_table(index), Name(ORIGIN))
}

/// DuckDB takes every path as a pattern.
pub(crate) fn literal_pattern(path: &str) -> String {
    path.chars().map(|c| if "*?[".contains(c) { format!("[{c}]") } else { c.into() }).collect()
}

pub(crate) fn read_parquet<'a>(paths: impl IntoIterator<Item = &'a str>) -> String {
    let paths = joined(paths.into_iter().map(|path| Text(&literal_pattern(path)).to_string()), ", ");
    format!("read_parquet([{paths}], hive_partitioning = false)")
}

/// A table, or files in a row that are alike, with the declared names for its columns.
struct Part<'a> {
    input: String,
    conversions: Vec<Conversion<'a>>,
}

fn parts<'a>(index: usize, read: &'a Read, source: &'a ResolvedSource, text: &'a DataType) -> Vec<Part<'a>> {
    let part = |input: String, found: Vec<(&'a DataType, Manner<'a>)>| {
        let conversions = read.typed_columns().zip(found).map(|((column, to), (from, manner))| Conversion {
            column,
            from,
            to,
            manner,
        });
        Part { input, conversions: conversions.collect() }
    };
    let stored = |found: &'a [Heading], from: String| {
        let is_renamed = found.iter().zip(&read.columns).any(|(found, column)| found.name != *column);
        let items =
            found.iter().zip(&read.columns).map(|(found, column)| aliased(&Name(&found.name).to_string(), column));
        let items: Vec<_> = items.collect();
        let renamed = subquery(&format!("{}\nFROM {from}", select(&items)));
        let input = if is_renamed { renamed } else { from };
        part(input, found.iter().map(|found| (&found.data_type, Manner::Exact)).collect())
    };
    let mut first = 0;
    let mut positions = |count: usize| {
        first += count;
        (origin(first - count, 0), origin(first, 0))
    };
    match source {
        ResolvedSource::Declared => Vec::new(),
        ResolvedSource::Delivered(Delivered { source, files, kept }) => {
            let (mut all, own) = (parts(index, read, source, text), Name(ORIGIN).to_string());
            if files.iter().any(|(_, line)| line.is_some()) {
                let lines =
                    joined(files.iter().map(|(_, line)| line.map_or("-1".to_owned(), |it| it.to_string())), ", ");
                let is_new = format!("{} > [{lines}][{}]", line_number(&own), file_number(&own));
                all.iter_mut().for_each(|it| it.input = subquery(&format!("FROM {}\nWHERE {is_new}", it.input)));
            }
            positions(files.len());
            for alike in kept.chunk_by(|a, b| a.notations == b.notations) {
                let rows = alike.iter().map(|file| kept_rows(read, file, positions(1).0));
                let manner = |at: usize| alike[0].notations.as_ref().map_or(Manner::Exact, |it| Manner::File(&it[at]));
                let found = (0..read.columns.len()).map(|at| (text, manner(at)));
                all.push(part(subquery(&joined(rows, "\nUNION ALL\n")), found.collect()));
            }
            all
        }
        ResolvedSource::Calendar(calendar, unit) => {
            vec![part(
                calendar::rows(calendar, *unit),
                read.typed_columns().map(|(_, own)| (own, Manner::Exact)).collect(),
            )]
        }
        ResolvedSource::Sample => {
            vec![part(sample_rows(read), read.columns.iter().map(|_| (text, Manner::Exact)).collect())]
        }
        ResolvedSource::Table(table, columns) => vec![stored(columns, sql::table(table))],
        ResolvedSource::Text(files) | ResolvedSource::Typed(Typed { files, .. }) => {
            let some = |alike: &'a [TextFile]| {
                let ((start, end), all) = (positions(alike.len()), format!("temp.{}", text_table(index)));
                let some = format!("(FROM {all} WHERE {0} >= {start} AND {0} < {end})", Name(ORIGIN));
                let (rows, notations) = (if alike.len() == files.len() { all } else { some }, &alike[0].notations);
                let (input, found) = match source {
                    ResolvedSource::Typed(typed) => typed.input(read, (&rows, notations), text),
                    _ => (rows, notations.iter().map(|notation| (text, Manner::File(notation))).collect()),
                };
                part(input, found)
            };
            files.chunk_by(|a, b| a.notations == b.notations).map(some).collect()
        }
        ResolvedSource::Parquet(files) => {
            let some = |alike: &'a [ParquetFile]| {
                let first_row = positions(alike.len()).0 + 1;
                let place = format!("{first_row} + (CAST(file_index AS BIGINT) << {LINE_BITS}) + file_row_number");
                let found = alike[0].columns.iter().map(|found| (&found.data_type, Manner::Exact));
                part(parquet_rows(read, alike, &place), found.collect())
            };
            let is_alike = |a: &ParquetFile, b: &ParquetFile| {
                (&a.columns, &a.unpivoted, &a.absent) == (&b.columns, &b.unpivoted, &b.absent)
                    && (a.exact.is_empty() && b.exact.is_empty())
            };
            files.chunk_by(is_alike).map(some).collect()
        }
    }
}

/// A sample's table has set aside the values that don't convert, but its text has no length.
fn sample_rows(read: &Read) -> String {
    let limited = |(column, data_type): (&str, &DataType)| {
        let Kind::Text { length: Some(length) } = data_type.kind() else { return None };
        let when = |sign: &str| format!("CASE WHEN length({0}) {sign} {length} THEN {0} END", Name(column));
        Some([aliased(&when("<="), column), aliased(&when(">"), &raw_column(column))])
    };
    match joined(read.typed_columns().filter_map(limited).flatten(), ", ") {
        items if items.is_empty() => sample_table(&read.reference),
        items => subquery(&format!("SELECT * REPLACE ({items})\nFROM {}", sample_table(&read.reference))),
    }
}

/// In the columns that any other text has.
fn kept_rows(read: &Read, file: &KeptFile, first: i64) -> String {
    let mut items = vec![aliased(&format!("{first} + line"), ORIGIN), aliased("CAST(NULL AS VARCHAR)", MALFORMED)];
    for column in &read.columns {
        let cell = value_error::first(read.names(column).map(|name| format!("cells[{}]", Text(&fold(name)))));
        items.push(aliased(cell.as_deref().unwrap_or("NULL"), column));
    }
    format!("{}\nFROM {}", select(&items), file.rows)
}

fn parquet_rows(read: &Read, alike: &[ParquetFile], place: &str) -> String {
    let list = |items: &mut dyn Iterator<Item = String>| format!("[{}]", joined(items, ", "));
    let ParquetFile { columns, unpivoted, absent, exact, short_name, .. } = &alike[0];
    let own = |name: &String| match exact.iter().position(|it| it == name) {
        Some(at) => format!("exact.c{at}"),
        None if exact.is_empty() => Name(name).to_string(),
        None => format!("file.{}", Name(name)),
    };
    let with_nulls = |value: String, column: &String| {
        let words = read.datastore.columns.get(column).into_iter().flat_map(|it| &it.null_if);
        words.fold(value, |value, word| format!("nullif({value}, {})", Text(word)))
    };
    let names = format!("unnest({})", list(&mut unpivoted.iter().map(|name| Text(name).to_string())));
    let value = |(found, column): (&Heading, &String)| match read.datastore.filling(column) {
        Filling::Own if absent.contains(column) => format!("CAST(NULL AS {})", found.data_type),
        Filling::Own if found.data_type.is_text() => with_nulls(own(&found.name), column),
        Filling::Own => own(&found.name),
        Filling::FileName => {
            let files = list(&mut alike.iter().map(|file| Text(&file.short_name).to_string()));
            format!("{files}[CAST(file_index AS BIGINT) + 1]")
        }
        Filling::UnpivotedName => names.clone(),
        Filling::UnpivotedValue => {
            let text = |name| with_nulls(format!("CAST({} AS VARCHAR)", own(name)), column);
            format!("unnest({})", list(&mut unpivoted.iter().map(text)))
        }
    };
    let mut items: Vec<String> = columns.iter().zip(&read.columns).map(|it| aliased(&value(it), it.1)).collect();
    items.push(aliased(place, ORIGIN));
    // There is a row for each, also where neither its name nor its value is used.
    items.extend((!unpivoted.is_empty()).then(|| aliased(&names, &format!("{HIDDEN} unpivoted"))));
    let mut from = read_parquet(alike.iter().map(|file| file.path.as_str()));
    if !exact.is_empty() {
        from += &format!(" AS file\nPOSITIONAL JOIN temp.{} AS exact", Name(&exact_table(read, short_name)));
    }
    subquery(&format!("{}\nFROM {from}", select(&items)))
}

fn is_required(read: &Read, column: &str) -> bool {
    // The warehouse has blanks for erased members: in its tables, and in the rows of an inbox that it keeps.
    if read.blanked.contains(column) && (read.table().is_some() || read.is_inbox()) {
        return false;
    }
    // A dimension's default rows lack what every member must have.
    !read.datastore.is_dimension() && read.datastore.columns.get(column).is_some_and(|column| column.required)
}

/// The error of a required column that has no value. `None` for any other column.
pub(crate) fn lack_of_required(read: &Read, column: &str, place: Option<&str>) -> Option<String> {
    let reason = Text(&format!("{column} needs a value, and has none")).to_string();
    let error = ValueError { kind: "'required'", reason: &reason, place, ..ValueError::default() };
    is_required(read, column).then(|| error.when(&format!("{} IS NULL", Name(column))))
}

/// Has each part pass on its values as they came. Gives the hidden column for each field that needs one.
fn add_written(parts: &mut [Part], source: &ResolvedSource, fields: &mut [Field]) -> Vec<String> {
    for (position, field) in fields.iter_mut().enumerate() {
        let is_needed = parts.iter().any(|part| part.conversions[position].written().is_some());
        field.written = is_needed.then(|| format!("{HIDDEN} written {}", field.name));
        field.came_as_cast = matches!(source.inner(), ResolvedSource::Typed(_)) && !field.data_type.is_text();
    }
    for part in parts {
        let items = fields.iter().zip(&part.conversions).filter_map(|(field, conversion)| {
            Some(format!(", {}", aliased(conversion.written().as_deref().unwrap_or("NULL"), field.written.as_ref()?)))
        });
        part.input = subquery(&format!("SELECT *{}\nFROM {}", joined(items, ""), part.input));
    }
    fields.iter().filter_map(|field| field.written.clone()).collect()
}

/// The read's query, and what it gives.
pub(crate) fn query(index: usize, read: &Read, source: &ResolvedSource, options: Options) -> (String, Relation) {
    let (text, labels) = (DataType::text(), source.origin_labels());
    let mut parts = parts(index, read, source, &text);
    let fields = read.typed_columns().map(|(name, data_type)| Field::new(name, data_type)).collect();
    let origins = labels.first().map(|_| (ORIGIN.to_owned(), index)).into_iter().collect();
    let mut relation = Relation { fields, origins, ..Relation::default() };
    let mut carried = relation.origin_names();
    if options.is_traced && read.is_traced {
        carried.extend(add_written(&mut parts, source, &mut relation.fields));
    }
    let plain = |value: fn(&Conversion) -> String| {
        joined(parts.iter().map(|part| converted(&part.conversions, value, &carried, &part.input)), "\nUNION ALL\n")
    };
    match (source, options.on_error) {
        _ if parts.is_empty() => return (format!("{} WHERE false", stand_in(&relation.fields)), relation),
        (ResolvedSource::Sample, OnError::Null | OnError::Fail) => {
            return (plain(|sampled| Name(sampled.column).to_string()), relation);
        }
        (_, OnError::Null) => return (plain(|conversion| conversion.or_null()), relation),
        (_, OnError::Fail) => return (plain(|conversion| conversion.or_fail()), relation),
        (_, OnError::Capture) => {}
    }
    let place = origin_text(&Name(ORIGIN).to_string(), &labels);
    let malformed = source.has_malformed_rows().then(|| Name(MALFORMED).to_string());
    relation.malformed = source.has_malformed_rows().then(|| MALFORMED.to_owned());
    carried.extend(relation.malformed.clone());
    let can_fail = |position: usize| {
        is_required(read, &read.columns[position]) || parts.iter().any(|part| part.conversions[position].can_fail())
    };
    let select_part = |part: &Part| {
        let mut items: Vec<String> = value_error::named(read.columns.iter().chain(&carried)).collect();
        for (_, conversion) in part.conversions.iter().enumerate().filter(|(position, _)| can_fail(*position)) {
            let absent = lack_of_required(read, conversion.column, Some(&place));
            let error = value_error::first(
                conversion.can_fail().then(|| conversion.error(Some(&place))).into_iter().chain(absent),
            );
            items.push(aliased(&error.unwrap_or_else(value_error::none), &value_error::column_for(conversion.column)));
        }
        if let Some(reason) = &malformed {
            let error = ValueError {
                kind: "'fields'",
                reason: &erasure::kept_reason(read, reason),
                place: Some(&place),
                seen: Some(reason),
                ..ValueError::default()
            };
            items.push(aliased(&error.when(&format!("{reason} IS NOT NULL")), ROW_ERROR));
        }
        let input = if *source == ResolvedSource::Sample {
            part.input.clone()
        } else {
            with_raw(&part.conversions, &carried, &part.input)
        };
        format!("{}\nFROM {input}", if items.is_empty() { "SELECT NULL".to_owned() } else { select(&items) })
    };
    relation.row_errors.extend(malformed.iter().map(|_| ROW_ERROR.to_owned()));
    for (position, field) in relation.fields.iter_mut().enumerate() {
        field.errors = relation
            .row_errors
            .iter()
            .cloned()
            .chain(can_fail(position).then(|| value_error::column_for(&field.name)))
            .collect();
    }
    (joined(parts.iter().map(select_part), "\nUNION ALL\n"), relation)
}

/// Gives a row if any row of the read is bad. `None` if none can be.
pub fn any_bad_row(index: usize, read: &Read, source: &ResolvedSource) -> Option<String> {
    let text = DataType::text();
    let bad = |part: Part| {
        let required = part.conversions.iter().filter(|it| is_required(read, it.column)).map(Conversion::lacks_value);
        let malformed = source.has_malformed_rows().then(|| format!("{} IS NOT NULL", Name(MALFORMED)));
        let tests: Vec<String> = malformed
            .into_iter()
            .chain(required)
            .chain(part.conversions.iter().filter_map(Conversion::fails))
            .collect();
        (!tests.is_empty()).then(|| format!("SELECT 1 FROM {}\nWHERE {}", part.input, tests.join("\n  OR ")))
    };
    let queries: Vec<String> = parts(index, read, source, &text).into_iter().filter_map(bad).collect();
    (!queries.is_empty()).then(|| format!("{}\nLIMIT 1", queries.join("\nUNION ALL\n")))
}

pub(crate) fn sample_table(datastore: &DatastoreRef) -> String {
    format!("main.{}", Name(&format!("sample {datastore}")))
}
