//! In a [replay](crate::compile::replay): what stands in for a dataset's sources, its joins and its windows.

use super::builder::{Builder, clause};
use super::lookup::{outcome_column, sought_column, sought_key};
use crate::compile::FATAL_ERROR;
use crate::compile::conversion::{Conversion, raw_column};
use crate::compile::convert::{Manner, Notation, convert};
use crate::compile::ctes::Relation;
use crate::compile::expression::risk::{Hoisted, Risky};
use crate::compile::expression::term::Term;
use crate::compile::field::Field;
use crate::compile::read::lack_of_required;
use crate::compile::replay::{DATASET, ENTRY, Purpose, ROW, UNIT, source_key};
use crate::compile::trace::{CORRECTED, KEY, MALFORMED, WRITTEN, of_source, texts};
use crate::compile::value_error::{self, ValueError, column_for, first};
use crate::flow::{Input, Join, Lookup, Origin, Read, Source};
use crate::project::{Csv, FileFormat, JoinKind, Location};
use crate::sql::{HIDDEN, Name, Text, aliased, any, select, subquery};
use crate::types::DataType;

/// A source's kept values as maps of texts: their own, as they came, and as they were corrected.
pub(super) const TEXTS: Name = Name("#sw texts");
pub(super) const RAW_TEXTS: Name = Name("#sw raw texts");
pub(super) const NEW_TEXTS: Name = Name("#sw new texts");

/// Adds the other two to a query that has [`TEXTS`].
pub(super) fn with_parts(objects: &str) -> String {
    let [raw, new] = [WRITTEN, CORRECTED].map(|key| texts(&format!("{TEXTS}[{}]", Text(key))));
    format!("SELECT *, {raw} AS {RAW_TEXTS}, {new} AS {NEW_TEXTS} FROM {}", subquery(objects))
}

/// A column's text in one of those, under any of its names.
pub(super) fn text_in(map: Name, names: &[&String]) -> String {
    first(names.iter().map(|name| format!("{map}[{}]", Text(name)))).unwrap_or_default()
}

pub(super) fn holds(map: Name, names: &[&String]) -> String {
    any(names.iter().map(|name| format!("map_contains({map}, {})", Text(name))))
}

fn absent_unless(is_there: &str) -> String {
    let error = ValueError {
        kind: "'absent'",
        reason: "'a source value was not kept'",
        is_absent: true,
        ..ValueError::default()
    };
    error.when(&format!("({is_there}) IS NOT TRUE"))
}

/// A value that was kept as it was written, in a column of this name. The file that showed its notation is gone, so
/// only a declared one counts, and without that there is no telling whether `1.200` is more than a thousand.
fn as_written(column: &str, read: Option<&Read>, to: &DataType) -> String {
    let csv = read.filter(|read| matches!(read.location, Location::Files(_))).map(|read| &read.datastore.csv);
    let notation = csv.map(Notation::declared);
    let text = if to.is_text() { Term::column(column) } else { Term::call("trim", [&Term::column(column)]) };
    let (value, _) = convert(&text, &DataType::text(), to, Manner::File(&notation.unwrap_or_default()));
    let is_text_file = |read: &Read| {
        FileFormat::of(read.datastore.resource(&read.reference)).is_some_and(|it| it.1 == FileFormat::Text)
    };
    let is_declared = |csv: &Csv| csv.decimal == Some('.') || (csv.decimal.is_some() && read.is_some_and(is_text_file));
    match csv.is_some_and(|csv| !is_declared(csv)) && !to.is_text() {
        true => format!(r"CASE WHEN NOT regexp_full_match({text}, '[+-]?[1-9]\d{{0,2}}\.\d{{3}}') THEN {value} END"),
        false => value.to_string(),
    }
}

/// The columns of a source from the object that each joined row has for it, each with its error.
fn kept_values(fields: &[Field], read: Option<&Read>, objects: &str) -> String {
    let (text, mut found, mut typed, mut items) =
        (DataType::text(), vec![KEY.to_string()], vec!["*".to_owned()], Vec::new());
    let is_row = format!("({TEXTS}[{}] IS NULL OR {NEW_TEXTS} IS NOT NULL)", Text(MALFORMED));
    for (position, Field { name, data_type, .. }) in fields.iter().enumerate() {
        let declared = read.and_then(|read| read.datastore.columns.get(name));
        let names: Vec<_> = read.map_or(vec![name], |read| read.names(name).collect());
        let [good, came, is_there] = ["text", "came", "is there"].map(|stem| format!("{HIDDEN} {stem} {position}"));
        let is_corrected = holds(NEW_TEXTS, &names);
        found.extend([
            aliased(
                &format!(
                    "CASE WHEN {is_corrected} THEN {} ELSE {} END",
                    text_in(NEW_TEXTS, &names),
                    text_in(TEXTS, &names)
                ),
                &good,
            ),
            aliased(&format!("CASE WHEN {is_corrected} IS NOT TRUE THEN {} END", text_in(RAW_TEXTS, &names)), &came),
            aliased(&format!("{} AND {is_row}", holds(TEXTS, &names)), &is_there),
        ]);

        let to = declared.map_or(data_type, |column| &column.data_type);
        let exact = convert(&Term::column(&good), &text, to, Manner::Exact).0;
        let is_exact =
            if to.is_text() { format!("{} IS NULL", Name(&came)) } else { format!("{} IS NOT NULL", Name(&good)) };
        typed.extend([
            aliased(&format!("CASE WHEN {is_exact} THEN {exact} ELSE {} END", as_written(&came, read, to)), name),
            aliased(&format!("coalesce({}, {})", Name(&came), Name(&good)), &raw_column(name)),
        ]);

        let bad = Conversion { column: name, from: &text, to, manner: Manner::Exact }.error(None);
        let lack = read.filter(|read| !read.blanked.contains(name)).and_then(|read| lack_of_required(read, name, None));
        let error = first([absent_unless(&Name(&is_there).to_string()), bad].into_iter().chain(lack));
        items.extend([Name(name).to_string(), aliased(&error.unwrap_or_default(), &column_for(name))]);
        items.extend(read.map(|_| Name(&raw_column(name)).to_string()));
    }
    items.push(KEY.to_string());
    [found, typed, items]
        .iter()
        .fold(with_parts(objects), |inner, items| format!("{}\nFROM {}", select(items), subquery(&inner)))
}

impl Builder<'_, '_> {
    /// A step's rows are replayed too, unless they were kept as its own columns, as format 1 did.
    fn replayed_source(&mut self, position: usize, rows: &Relation) -> Option<Relation> {
        let Source { alias, origin } = &self.branch.sources[position];
        let entry = Name(&of_source(ENTRY, alias)).to_string();
        let (key, from) = (source_key(position), self.name(rows));
        let objects = format!(
            "SELECT {key} AS {KEY}, {} AS {TEXTS}\nFROM {from} WHERE json_type({entry}) = 'OBJECT'",
            texts(&entry)
        );
        let relation = match (self.compiler.kept_read(*origin).as_deref(), *origin) {
            (None, Origin::Read(_)) => return None,
            (Some(read), _) => {
                let field = |(name, data_type)| Field {
                    errors: vec![column_for(name)],
                    written: Some(raw_column(name)),
                    ..Field::new(name, data_type)
                };
                let fields: Vec<_> = read
                    .typed_columns()
                    .filter(|(name, _)| !read.spare.iter().any(|it| it == name))
                    .map(field)
                    .collect();
                let cte = self.add(&format!("{alias}_kept"), kept_values(&fields, Some(read), &objects), &[rows]);
                Relation { cte, fields, trace: vec![KEY.0.to_owned()], ..Relation::default() }
            }
            (None, Origin::Step(index)) => {
                let step = self.compiler.steps.get(index)?.clone()?;
                let sql = format!(
                    "SELECT * FROM {}\nUNION ALL BY NAME\n{}",
                    self.name(&step),
                    kept_values(&step.fields, None, &objects)
                );
                Relation { cte: self.add(&format!("{alias}_kept"), sql, &[&step, rows]), ..step }
            }
        };
        Some(self.named(&self.branch.sources[position], relation))
    }

    /// The joined rows. One goes if a source that it can't do without now filters its part out.
    pub(super) fn replayed_rows(&mut self, body: &str) -> Option<Relation> {
        let rows = self.compiler.replay.as_ref()?.rows.get(&(body.to_owned(), self.dataset))?.clone();
        let (stray, mut conditions) = (self.compiler.hidden_name(FATAL_ERROR), Vec::new());
        let error = aliased(&absent_unless(&format!("{DATASET} IS NOT NULL")), &stray);
        let mut sql = format!("SELECT *, {error}\nFROM {}", self.name(&rows));
        let (mut all, mut needs) = (Relation { fatal_errors: vec![stray], ..rows.clone() }, vec![rows.clone()]);
        self.sources = vec![None; self.branch.sources.len()];
        for (position, is_optional) in self.branch.joined_sources() {
            let (source, alias) = (self.replayed_source(position, &rows)?, &self.branch.sources[position].alias);
            let [key, entry] = [KEY, ENTRY].map(|column| Name(&of_source(column, alias)).to_string());
            sql += &format!("\nLEFT JOIN {} ON {key} = {}", self.name(&source), source_key(position));
            conditions.extend((!is_optional).then(|| format!("{key} IS NOT NULL OR {entry} IS NULL")));
            all = Relation::joined(0, JoinKind::Left, [&all, &source]);
            self.sources[position] = Some(source.clone());
            needs.push(source);
        }
        let cte = self.add("joined", sql + &clause("WHERE", &conditions), &Vec::from_iter(&needs));
        Some(self.branch.joins.iter().fold(Relation { cte, ..all }, |rows, join| self.still_unmatched(rows, join)))
    }

    /// A row that has yet to load goes if the datastore on the right of an `anti` join has come to list it.
    fn still_unmatched(&mut self, rows: Relation, join: &Join) -> Relation {
        let (JoinKind::Anti, Some(Input::Source(right)), Some(bound)) = (join.kind, join.right, &join.condition) else {
            return rows;
        };
        let source = &self.branch.sources[right];
        let is_read = matches!(source.origin, Origin::Read(_)) && self.applies(bound);
        let Some(listed) = is_read.then(|| self.source(source)).flatten() else { return rows };
        let (condition, _) = self.comparable(bound, [&rows, &listed]);
        let sql = format!("FROM {}\nANTI JOIN {} ON {condition}", self.name(&rows), self.name(&listed));
        Relation { cte: self.add("unmatched", sql, &[&rows, &listed]), ..rows }
    }

    /// In a repair: what a lookup looked for in this position, where the row now lacks the source values that gave it.
    /// Gives the value and its error.
    pub(super) fn or_as_sought(
        &self,
        lookup: &Lookup,
        position: usize,
        value: &Risky,
        to: &DataType,
    ) -> Option<[String; 2]> {
        let flow = self.compiler.flow;
        if self.compiler.replay.as_ref()?.purpose != Purpose::Repair || flow.has_groups() {
            return None;
        }
        let all = format!("list_distinct(json_extract(to_json({ROW}), '$..{}'))", sought_key(flow, lookup));
        let (error, kept) = (value.error()?, format!("TRY_CAST({all}[1] ->> 'v{position}' AS {to})"));
        let is_kept = format!("({error}).is_absent AND len({all}) = 1");
        let value = format!("CASE WHEN {is_kept} THEN {kept} ELSE {} END", value.value());
        Some([value, format!("CASE WHEN ({is_kept}) IS NOT TRUE THEN {error} END")])
    }

    /// A repair keeps what a lookup has found, as long as it still looks for the same.
    pub(super) fn keep_match(&mut self, rows: Relation, lookup: &Lookup) -> Relation {
        if lookup.is_ranged() || self.compiler.replay.as_ref().is_none_or(|it| it.purpose != Purpose::Repair) {
            return rows;
        }
        let (alias, kept) = (&lookup.alias, texts(&format!("{ROW}[{}]", Text(&lookup.alias))));
        let is_same = format!("{kept}['sought'] = CAST({} AS VARCHAR)", Name(&sought_column(alias)));
        let found = format!("CASE WHEN {is_same} THEN {} END AS {TEXTS}", texts(&format!("{kept}['found']")));
        let value = |(column, data_type): (&str, &DataType)| {
            let (field, column) = (format!("{alias}.{column}"), Text(column));
            let kept = format!("TRY_CAST({TEXTS}[{column}] AS {})", data_type.stored());
            aliased(&format!("CASE WHEN map_contains({TEXTS}, {column}) THEN {kept} ELSE {} END", Name(&field)), &field)
        };
        let outcome = outcome_column(alias);
        let outcome =
            aliased(&format!("CASE WHEN {TEXTS} IS NULL THEN {} ELSE 'matched' END", Name(&outcome)), &outcome);
        let values: Vec<_> =
            self.compiler.flow.reads[lookup.read].typed_columns().map(value).chain([outcome]).collect();
        let sql = format!(
            "SELECT * EXCLUDE ({TEXTS}) REPLACE (\n  {}\n)\nFROM (SELECT *, {found} FROM {})",
            values.join(",\n  "),
            self.name(&rows)
        );
        Relation { cte: self.add(&format!("kept_{alias}"), sql, &[&rows]), ..rows }
    }

    pub(super) fn kept_windows(&mut self, rows: Relation, calls: &[&Hoisted]) -> Relation {
        let (windows, mut items) = (texts(&format!("{UNIT}['windows']")), vec!["*".to_owned()]);
        for Hoisted { field, term, .. } in calls {
            let key = Text(&term.to_string()).to_string();
            items.push(aliased(&format!("TRY_CAST({windows}[{key}] AS {})", field.data_type), &field.name));
            items.push(aliased(
                &absent_unless(&format!("map_contains({windows}, {key})")),
                &value_error::column_for(&field.name),
            ));
        }
        Relation {
            cte: self.add("windows", format!("{}\nFROM {}", select(&items), self.name(&rows)), &[&rows]),
            ..rows
        }
    }
}
