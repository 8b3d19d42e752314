//! A query that may be sent to DuckDB: its tokens with the project's functions written out, and with gaps for its
//! tables, its variables and the clock.

use std::collections::BTreeSet;
use std::ops::Range;

use super::defined::{Calls, Definition, Functions};
use super::{Clock, Word, functions, scan};
use crate::query::{Fault, Kind, OPENERS, Query, TableName, Token};

const SELECT: &str = "SELECT ";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Part {
    /// A keyword, number or symbol, or a name without quotes.
    Plain(String),
    Name(String),
    Text(String),
    /// The position among the query's tables, and the alias that it must be given.
    Table(usize, Option<String>),
    /// What stands for such a table before a column.
    Qualifier(String),
    Variable(String),
    Clock(Clock),
    /// Where a `PIVOT` doesn't list its values. This many pieces follow that have it ask for them.
    PivotValues(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Piece {
    /// Nothing, a space, or a line break and spaces.
    pub gap: String,
    pub part: Part,
    /// The position of the query's token that it comes from.
    pub token: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Select {
    pub(crate) pieces: Vec<Piece>,
    /// Each mention. One in a function has the place of the call.
    pub variables: Vec<Word>,
    /// The project's functions that it takes.
    pub functions: BTreeSet<String>,
    /// Whether it can give other rows for the same tables, as by asking for the time.
    pub varies: bool,
}

/// The query of a function's expression, as it is being written out.
struct Within<'a> {
    definition: &'a Definition,
    arguments: &'a [Vec<Piece>],
    /// The token of the outermost call.
    call: usize,
}

struct Writer<'a> {
    calls: Calls<'a>,
    varies: bool,
}

impl Select {
    /// Whether each of its tables exists is left to the caller.
    pub fn admit(query: &Query, functions: &Functions) -> Result<Self, Vec<Fault>> {
        let faults: Vec<Fault> = query.faults().iter().cloned().chain(refused_calls(query)).collect();
        if !faults.is_empty() {
            return Err(faults);
        }
        let (mut writer, tokens) = (Writer { calls: Calls::new(functions), varies: false }, query.tokens());
        let pieces = writer
            .pieces(query, 0..tokens.len(), None)
            .map_err(|(at, message)| vec![Fault::new(message, tokens[at].range.clone())])?;
        let variable = |piece: &Piece| match &piece.part {
            Part::Variable(name) => Some(Word { name: name.clone(), range: tokens[piece.token].range.clone() }),
            _ => None,
        };
        let variables = pieces.iter().filter_map(variable).collect();
        Ok(Self { pieces, variables, functions: writer.calls.used, varies: writer.varies })
    }
}

/// Any name before a bracket counts, since DuckDB also calls a function as `x.f()`.
fn refused_calls(query: &Query) -> impl Iterator<Item = Fault> {
    let is_refused =
        |pair: &&[Token]| pair[0].is_name() && pair[1].is("(") && functions::is_refused_in_step(&pair[0].value);
    let fault = |pair: &[Token]| {
        Fault::new(format!("a query reads only datastores, so it can't use `{}`", pair[0].value), pair[0].range.clone())
    };
    query.tokens().windows(2).filter(is_refused).map(fault).filter(|fault| !query.faults().contains(fault)).take(20)
}

fn gap(query: &Query, at: usize) -> String {
    let tokens = query.tokens();
    let Some(before) = at.checked_sub(1).map(|at| &tokens[at]) else { return String::new() };
    let between = &query.text()[before.range.end..tokens[at].range.start];
    match between.rsplit_once('\n') {
        Some((_, line)) => format!("\n{}", " ".repeat(line.chars().take_while(|c| " \t".contains(*c)).count())),
        None if between.is_empty() && !(before.kind == Kind::Number && tokens[at].is_name()) => String::new(),
        None => " ".to_owned(),
    }
}

/// Two tables of one name can be told apart only as `model.datastore`.
fn alias_of(query: &Query, table: &TableName) -> String {
    let is_rival =
        |other: &TableName| other.parts != table.parts && other.qualifier().eq_ignore_ascii_case(table.qualifier());
    let is_spelt_out =
        || query.syntax().qualifiers.iter().any(|(start, (end, own))| *own == table.tokens.start && end - start > 1);
    if query.tables().iter().any(is_rival) && is_spelt_out() { table.to_string() } else { table.qualifier().to_owned() }
}

/// The clock that the tokens from here on ask for, and how many that takes.
fn clock(tokens: &[Token]) -> Option<(Clock, usize)> {
    let name = tokens.first().filter(|it| it.kind == Kind::Word)?;
    match &tokens[1..] {
        [opening, closing, ..] if opening.is("(") && closing.is(")") => Some((scan::clock(&name.value)?, 3)),
        [next, ..] if next.is_among(". : (") => None,
        _ if name.is_among("current_date current_timestamp localtimestamp") => Some((scan::clock(&name.value)?, 1)),
        _ => None,
    }
}

impl Writer<'_> {
    /// An error has the token that it is about.
    fn pieces(
        &mut self,
        query: &Query,
        span: Range<usize>,
        within: Option<&Within>,
    ) -> Result<Vec<Piece>, (usize, String)> {
        let (tokens, syntax, mut all, mut at) = (query.tokens(), query.syntax(), Vec::new(), span.start);
        let table_at = |start: usize| query.tables().binary_search_by_key(&start, |it| it.tokens.start).ok();
        let mut listing = Vec::new();
        while at < span.end {
            let (own, token) = (&tokens[at], within.map_or(at, |within| within.call));
            let (first, mut next) = (all.len(), at + 1);
            let piece = |part| Piece { gap: String::new(), part, token };
            let bracketed = |inner: Vec<Piece>| {
                let [opening, closing] = ["(", ")"].map(|symbol| piece(Part::Plain(symbol.to_owned())));
                [opening].into_iter().chain(inner).chain([closing])
            };
            let argument = within.and_then(|Within { definition, arguments, .. }| {
                let references = &definition.expression.references;
                let index = references.iter().position(|it| it.range().start + SELECT.len() == own.range.start)?;
                arguments.get(definition.parameters[index])
            });
            if let Some(argument) = argument {
                self.calls.spend(2 * argument.len()).map_err(|message| (token, message))?;
                all.extend(bracketed(argument.clone()));
            } else if let Some(position) = table_at(at) {
                let table = &query.tables()[position];
                all.push(piece(Part::Table(
                    position,
                    (table.alias.is_none() && !tokens[at - 1].is("table")).then(|| alias_of(query, table)),
                )));
                next = table.tokens.end;
            } else if let Some((end, table)) =
                syntax.qualifiers.get(&at).and_then(|(end, it)| Some((end, table_at(*it)?)))
            {
                all.push(piece(Part::Qualifier(alias_of(query, &query.tables()[table]))));
                next = *end;
            } else if syntax.calls.contains(&at) && self.calls.has(&own.value) {
                all.extend(bracketed(self.call(query, at, within)?));
                next = tokens[at + 1].last + 1;
            } else if let Some((clock, length)) = clock(&tokens[at..]) {
                self.varies = true;
                all.push(piece(Part::Clock(clock)));
                next = at + length;
            } else {
                let follower = tokens.get(next);
                self.varies |= own.is_among("tablesample current_time localtime")
                    || (own.is("using") && follower.is_some_and(|it| it.is("sample")))
                    || (own.is_name()
                        && follower.is_some_and(|it| it.is("("))
                        && functions::varies_in_step(&own.value));
                let value = own.value.clone();
                all.push(piece(match own.kind {
                    Kind::Quoted => Part::Name(value),
                    Kind::Label if OPENERS.split(' ').any(|word| own.spells(word)) => Part::Name(value),
                    Kind::Text => Part::Text(value),
                    Kind::Variable => Part::Variable(value),
                    _ => Part::Plain(value),
                }));
            }
            all[first].gap = if at == span.start { String::new() } else { gap(query, at) };
            if let Some((_, position)) = listing.pop_if(|(end, _): &mut (usize, usize)| *end == next) {
                all[position].part = Part::PivotValues(all.len() - position - 1);
            }
            if syntax.open_pivots.contains(&(next - 1)) {
                let list = tokens.get(next + 1).filter(|_| tokens[next].is("in"));
                listing.extend(list.map(|list| (list.last + 1, all.len())));
                all.push(piece(Part::PivotValues(0)));
            }
            at = next;
        }
        Ok(all)
    }

    fn call(&mut self, query: &Query, at: usize, within: Option<&Within>) -> Result<Vec<Piece>, (usize, String)> {
        let (tokens, call) = (query.tokens(), within.map_or(at, |within| within.call));
        let (end, mut arguments, mut start) = (tokens[at + 1].last, Vec::new(), at + 2);
        let not_plain = || (call, format!("`{}` takes plain values, by position", tokens[at].value));
        let is = |at: usize, words: &str| tokens.get(at).is_some_and(|it| it.is_among(words));
        if is(start, "distinct") || is(end + 1, "over") || (is(end + 1, "filter") && is(end + 2, "(")) {
            return Err(not_plain());
        }
        let mut next = start;
        while start < end {
            if next >= end || tokens[next].is(",") {
                arguments.push(self.pieces(query, start..next, within)?);
                start = next + 1;
            } else if tokens[next].is_among(":= => order") {
                return Err(not_plain());
            }
            next = tokens[next].last + 1;
        }
        let definition = self.calls.enter(&tokens[at].value, arguments.len()).map_err(|message| (call, message))?;
        let body = Query::new(format!("{SELECT}{}", definition.text));
        if !body.faults().is_empty() || !body.tables().is_empty() || refused_calls(&body).next().is_some() {
            return Err((call, format!("the function `{}` is no expression that a query can hold", tokens[at].value)));
        }
        let within = Within { definition: &definition, arguments: &arguments, call };
        let pieces = self.pieces(&body, 1..body.tokens().len(), Some(&within))?;
        self.calls.leave();
        Ok(pieces)
    }
}
