//! A user's query as a CTE. It reads CTEs of its sources, so it sees them as a drawn flow would: in their declared
//! types, and after their datastores' filters.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::compile::OnError;
use crate::compile::compiler::Compiler;
use crate::compile::ctes::Relation;
use crate::compile::dataset::{builder, marks};
use crate::compile::expression::translate;
use crate::compile::field::{Field, stand_in};
use crate::compile::type_cache::{Stop, TypeQuery};
use crate::compile::value_error::{first, named};
use crate::diagnostic::{Diagnostic, Place};
use crate::expr::{Part, Select};
use crate::flow::{Body, Flow, Origin, QueryStep, Source};
use crate::project::{fold, same_name};
use crate::query::{Fault, Query};
use crate::sql::{HIDDEN, Name, SqlError, Text, aliased, joined, names, select, subquery};
use crate::types::DataType;

/// A query as it goes to DuckDB.
pub(crate) struct Printed {
    pub sql: String,
    /// Where each piece starts in that, and the user's token that it comes from.
    starts: Vec<(usize, usize)>,
}

/// It stays a literal, and on one line.
fn literal(text: &str) -> String {
    match text.contains('\n') && !text.contains('\0') {
        true => format!(" E'{}'", text.replace('\\', "\\\\").replace('\'', "''").replace('\n', "\\n")),
        false if Text(text).is_literal() => Text(text).to_string(),
        false => format!(" {}", Text(text)),
    }
}

/// `table` gives the SQL that stands for each of the query's tables. `pivoted` are the values to list where a `PIVOT`
/// has none. The flow must have its variables.
pub(crate) fn print(flow: &Flow, query: &Select, table: &dyn Fn(usize) -> String, pivoted: Option<&str>) -> Printed {
    let (mut sql, mut starts, mut pieces) = (String::new(), Vec::new(), query.pieces.iter());
    while let Some(piece) = pieces.next() {
        sql += &piece.gap;
        starts.push((sql.len(), piece.token));
        sql += &match &piece.part {
            Part::Plain(text) => text.clone(),
            Part::Name(name) | Part::Qualifier(name) => format!("\"{}\"", name.replace('"', "\"\"")),
            Part::Text(text) => literal(text),
            Part::Table(position, alias) => {
                let alias = alias.as_ref().map(|alias| format!(" AS {}", Name(alias))).unwrap_or_default();
                format!("{}{}{alias} ", if piece.gap.is_empty() { " " } else { "" }, table(*position))
            }
            Part::Variable(name) => {
                let variable = flow.variables.iter().find(|it| same_name(&it.name, name));
                format!("({})", variable.map_or("NULL".to_owned(), |it| translate::variable(it).to_string()))
            }
            Part::Clock(clock) => format!("({})", translate::clock(flow, *clock)),
            Part::PivotValues(length) => pivoted.map_or(String::new(), |values| {
                pieces.by_ref().take(*length).for_each(drop);
                format!(" IN ({values})")
            }),
        };
    }
    Printed { sql, starts }
}

impl Printed {
    /// DuckDB's error in a statement that has this query after `before`, at its place in the user's text.
    pub fn error(&self, query: &Query, place: &Place, before: &str, error: &SqlError) -> Diagnostic {
        let whole = format!("{before}{}", self.sql);
        let offset = error.position.and_then(|position| match error.is_of_syntax {
            true => whole.char_indices().nth(position).map(|(offset, _)| offset).or(Some(whole.len())),
            false => Some(position),
        });
        let piece = offset.and_then(|offset| offset.checked_sub(before.len()));
        let piece =
            piece.map_or(0, |offset| self.starts.partition_point(|(start, _)| *start <= offset).saturating_sub(1));
        let token = self.starts.get(piece).and_then(|(_, token)| query.tokens().get(*token));
        let Diagnostic { message, fix, unknown_function, .. } = error.at(place);
        let message = match offset {
            Some(offset) if error.is_of_syntax && offset >= whole.len() => "the query ends too soon".to_owned(),
            // DuckDB calls a CTE a list of values, and each table is one.
            _ => message
                .replace("have a mapping of its own to group by", "be in GROUP BY")
                .replace("Values list", "Table"),
        };
        let found = query.error(place, Fault::new(message, token.map_or(0..0, |token| token.range.clone())));
        Diagnostic { fix, unknown_function, ..found }
    }
}

/// What a `PIVOT` must list to give these columns, whichever of their parts name a total.
fn pivot_values(step: &QueryStep) -> String {
    let mut values = BTreeSet::from([String::new()]);
    for name in step.guessed.iter().chain(&step.row.columns).map(|name| fold(name)) {
        values.extend(name.match_indices('_').flat_map(|(at, _)| [name[..at].to_owned(), name[at + 1..].to_owned()]));
        values.insert(name);
    }
    let mut values = values.iter().filter(|it| !it.is_empty()).map(|it| Text(it).to_string()).peekable();
    if values.peek().is_none() { "NULL".to_owned() } else { joined(values, ", ") }
}

/// The name and type of each column, as DuckDB has them for tables with these fields.
fn describe(compiler: &mut Compiler, step: &QueryStep, tables: &[Vec<Field>]) -> Option<Vec<(String, String)>> {
    let name = |position: usize| Name(&format!("{HIDDEN} table {position}")).to_string();
    let printed = print(compiler.flow, step.select.as_ref()?, &name, Some(&pivot_values(step)));
    let ctes = joined(tables.iter().enumerate().map(|(at, it)| format!("{} AS ({})", name(at), stand_in(it))), ", ");
    let before = format!(
        "SELECT string_agg(column_name || chr(31) || column_type, chr(30)) FROM (DESCRIBE {}{ctes} SELECT * FROM (",
        if tables.is_empty() { "" } else { "WITH " }
    );
    match compiler.answer(TypeQuery::Value(format!("{before}{}))", printed.sql))) {
        Ok(columns) => {
            let pairs = columns.split('\u{1e}').filter_map(|column| column.split_once('\u{1f}'));
            Some(pairs.map(|(name, data_type)| (name.to_owned(), data_type.to_owned())).collect())
        }
        Err(Stop::Waiting) => None,
        Err(Stop::Refused(error)) => {
            compiler.out.diagnostics.push(printed.error(&step.query, &step.place, &before, &error));
            None
        }
    }
}

/// A source's rows as the query is to see them. A bad value among them fails the step, since there is no telling which
/// of the query's rows it would spoil.
fn input(compiler: &mut Compiler, body: &Body, source: &Source, columns: &[String]) -> Option<Relation> {
    let rows = builder::input_of_query(compiler, body, source)?;
    let own = |field: &Field| columns.iter().find(|it| field.name[source.alias.len() + 1..] == ***it).cloned();
    let fields: Vec<(&Field, String)> = rows.fields.iter().filter_map(|field| Some((field, own(field)?))).collect();
    let (ctes, name) = (&mut compiler.out.ctes, crate::flow::erasure::source_name(compiler.flow, source.origin));
    let errors = rows.fatal_errors.iter().chain(&rows.row_errors).chain(fields.iter().flat_map(|(it, _)| &it.errors));
    if let Some(error) = first(named(errors)) {
        let order = names(rows.origin_names().into_iter().chain(["problem".to_owned()]));
        let message = Text(&format!("a row of {name} is bad, so the query can't run"));
        let message = format!("concat_ws(': ', {message}, ({error}).place, ({error}).reason)");
        let query = format!(
            "SELECT {message} AS problem\nFROM {}\nWHERE {error} IS NOT NULL\nORDER BY {order} LIMIT 1",
            ctes.name(&rows)
        );
        compiler.out.guards.push((format!("Look for a bad value in {name}"), ctes.with(&[&rows], &query)));
    }
    let mut items: Vec<String> =
        fields.iter().map(|(field, own)| aliased(&Name(&field.name).to_string(), own)).collect();
    items.extend(items.is_empty().then(|| aliased("NULL", HIDDEN)));
    let sql = format!("{}\nFROM {}", select(&items), ctes.name(&rows));
    let fields = fields.iter().map(|(field, own)| Field::new(own, &field.data_type)).collect();
    Some(Relation { cte: ctes.add(&format!("{name} for SQL"), sql, &[&rows]), fields, ..Relation::default() })
}

/// Whether DuckDB gives the query the columns that its text was taken to.
fn agrees(compiler: &mut Compiler, step: &QueryStep, found: &[(String, String)]) -> bool {
    let is_found = |name: &&String| found.iter().any(|(own, _)| same_name(own, name));
    let lacking = step.row.columns.iter().find(|name| !is_found(name));
    let mut spare = found.iter().map(|(name, _)| name).filter(|_| !step.has_wrong_columns);
    let spare = spare.find(|name| !step.row.columns.iter().any(|own| same_name(own, name)));
    let (message, hint) = match (spare, lacking, &step.target) {
        (None, None, _) => return true,
        _ if step.query.is_data_dependent() => return true,
        (Some(name), _, Some(target)) => (
            format!("the query gives `{name}`, and `{target}` has no such column"),
            "add it to the target, or leave it out of the query",
        ),
        (Some(name), _, None) => (
            format!("the query gives `{name}`, which its text doesn't show"),
            "a reusable step must name its columns: list them in a SELECT around the query",
        ),
        (None, Some(name), _) => {
            (format!("the query gives no column `{name}`"), "list its columns in a SELECT around the query")
        }
    };
    let first = step.query.tokens().first().map_or(0..0, |token| token.range.clone());
    compiler.out.diagnostics.push(step.query.error(&step.place, Fault::new(message, first)).hint(hint));
    lacking.is_none()
}

/// The rows decide which columns a `PIVOT` gives. One that isn't there is NULL, and one that has no place fails the step.
fn with_all_columns(compiler: &mut Compiler, step: &QueryStep, rows: &Relation) -> String {
    let (ctes, columns) = (&compiler.out.ctes, &step.row.columns);
    let lack = step
        .target
        .as_ref()
        .map_or("which its text doesn't show".to_owned(), |it| format!("and {it} has no such column"));
    let query = format!(
        "SELECT 'the query gives \"' || column_name || '\", ' || {}\nFROM (DESCRIBE FROM {})\nWHERE lower(column_name) NOT IN ({})",
        Text(&lack),
        ctes.name(rows),
        joined(columns.iter().map(|name| Text(&fold(name)).to_string()), ", ")
    );
    let nulls: Vec<String> = columns.iter().map(|name| aliased("NULL", name)).collect();
    let all = subquery(&format!("{} WHERE false\nUNION ALL BY NAME\nFROM {}", select(&nulls), ctes.name(rows)));
    if compiler.options.on_error != OnError::Null {
        compiler.out.guards.push(("Look for a column that has no place".to_owned(), ctes.with(&[rows], &query)));
    }
    all
}

/// The query's rows, with the columns of [`QueryStep::row`].
pub(super) fn rows(compiler: &mut Compiler, body: &Body, step: &QueryStep) -> Option<Relation> {
    // A replay has the rows that the query gave.
    let own = step.select.as_ref().filter(|_| compiler.replay.is_none())?;
    let sources = &body.branches.first()?.sources;
    let inputs: Vec<_> =
        sources.iter().zip(&step.columns).map(|(it, columns)| input(compiler, body, it, columns)).collect();
    let inputs: Vec<Relation> = inputs.into_iter().collect::<Option<_>>()?;
    // With all of its columns, DuckDB can tell which one a misspelt name was to be.
    let declared = |(source, input): (&Source, &Relation)| match source.origin {
        Origin::Read(read) => Field::all_of(&compiler.flow.reads[read].datastore),
        Origin::Step(_) => input.fields.clone(),
    };
    let tables: Vec<Vec<Field>> = sources.iter().zip(&inputs).map(declared).collect();
    let found = describe(compiler, step, &tables)?;
    compiler.out.described.insert(step.place.clone(), found.clone());
    if !agrees(compiler, step, &found) || step.row.columns.is_empty() {
        return None;
    }
    let ctes = &mut compiler.out.ctes;
    let printed = print(compiler.flow, own, &|position| ctes.name(&inputs[position]), None);
    let rows = Relation { cte: ctes.add("query", printed.sql, &Vec::from_iter(&inputs)), ..Relation::default() };
    let is_open = step.query.is_data_dependent();
    if is_open {
        let ctes = &compiler.out.ctes;
        let columns = format!("SELECT column_name, column_type FROM (DESCRIBE FROM {})", ctes.name(&rows));
        compiler.out.open_columns = Some(ctes.with(&[&rows], &columns));
    }
    let from = if is_open { with_all_columns(compiler, step, &rows) } else { compiler.out.ctes.name(&rows) };

    let (mut row, mut items, mut fields) = (step.row.clone(), Vec::new(), Vec::new());
    for (name, column) in &mut Arc::make_mut(&mut row.datastore).columns {
        let (own, reported) =
            found.iter().find(|(own, _)| same_name(own, name)).map_or((name, ""), |(own, it)| (own, it));
        column.data_type = DataType::reported(reported);
        let (own, to) = (Name(own).to_string(), &column.data_type);
        items.push(aliased(
            &if is_open || reported != to.to_string() { format!("CAST({own} AS {to})") } else { own },
            name,
        ));
        fields.push(Field::new(name, to));
        compiler.out.types.insert(step.place.at(name), to.clone());
    }
    let (sql, relation) = (format!("{}\nFROM {from}", select(&items)), Relation { fields, ..Relation::default() });
    let sql = if compiler.options.is_marked { marks::hashed(&sql, &relation) } else { sql };
    compiler.query_rows.insert(body.name.clone(), row);
    Some(Relation { cte: compiler.out.ctes.add("query_rows", sql, &[&rows]), ..relation })
}
