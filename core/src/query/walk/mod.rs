//! Walks a query's tokens: `WITH`, set operations and the clauses of a `SELECT`. It runs once without any table's
//! columns, for the [`Syntax`], and again with them for an [`Outline`].

mod from;
mod items;
mod pivot;
mod values;

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Column, Derivation, Fault, Kind, Outline, Passage, Rows, Syntax, TableName, Token};

/// Every way of bringing in a table starts with one of these words, or with a comma after `FROM`.
pub(crate) const OPENERS: &str =
    "select from join table pivot unpivot pivot_wider pivot_longer summarize describe show";
/// Tokens and columns that are looked at. Recursion and `*` could otherwise multiply them without end.
const MAX_WORK: usize = 5_000_000;

/// Positions of tokens.
type Span = Range<usize>;

struct Source<'a> {
    alias: Option<&'a str>,
    /// For a table without an alias: its name.
    unaliased: Option<Span>,
    rows: Rows<'a>,
}

/// What the expressions of one `SELECT` can see.
#[derive(Default)]
struct Frame<'a> {
    sources: Vec<Source<'a>>,
    /// What `*` gives.
    all: Rows<'a>,
    /// The items of its list so far.
    items: Vec<Column<'a>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Clause {
    #[default]
    List,
    Condition,
    /// Those that see the aliases of the list as well as the columns.
    Late,
    Order,
}

/// A name of `WITH`, and the names that it gives its columns.
type Heading<'h, 'a> = (&'a str, &'h [&'a str]);

#[derive(Default)]
struct Walker<'a, 'c> {
    tokens: &'a [Token],
    /// In the second walk: the first one's result, and the columns of its tables.
    known: Option<(&'a Syntax, &'c [Option<Vec<&'a str>>])>,
    syntax: Syntax,
    tables: BTreeMap<usize, TableName>,
    outline: Outline<'a>,
    /// For each token, whether it is one of [`OPENERS`] that has been followed.
    is_followed: Vec<bool>,
    defined: Vec<(&'a str, Rows<'a>)>,
    /// By those names in lower case: where each is first read.
    first_reads: BTreeMap<String, usize>,
    /// The recursive name with `USING KEY` that is being defined, which can also be read as `recurring.NAME`.
    keyed: Vec<&'a str>,
    frames: Vec<Frame<'a>>,
    /// Those of the lambdas around the place being walked.
    parameters: Vec<&'a str>,
    clause: Clause,
    work: usize,
}

pub(super) fn syntax(tokens: &[Token]) -> Syntax {
    let mut walker = Walker { tokens, is_followed: vec![false; tokens.len()], ..Walker::default() };
    walker.query(0..tokens.len(), None);
    if walker.outline.is_too_complex {
        walker.syntax.faults = vec![Fault::new("this query is too complex: split it over reusable steps", 0..0)];
    }
    let stray = (0..tokens.len()).find(|at| tokens[*at].is_among(OPENERS) && !walker.is_followed[*at]);
    if let Some(at) = stray.filter(|_| walker.syntax.faults.is_empty()) {
        walker.unexpected(at);
    }
    Syntax { tables: walker.tables.into_values().collect(), ..walker.syntax }
}

pub(super) fn outline<'a>(tokens: &'a [Token], syntax: &'a Syntax, columns: &[Option<Vec<&'a str>>]) -> Outline<'a> {
    let (known, is_followed) = (Some((syntax, columns)), vec![false; tokens.len()]);
    let mut walker = Walker { tokens, known, is_followed, ..Walker::default() };
    let rows = walker.query(0..tokens.len(), None);
    Outline { rows, ..walker.outline }
}

fn unknown<'a>() -> Rows<'a> {
    Rows { rest: Some(Derivation::default()), ..Rows::default() }
}

/// A value that all columns go into.
fn everything(rows: &Rows) -> Derivation {
    let mut all = Derivation::default();
    rows.columns.iter().map(|it| &it.value).chain(&rows.rest).for_each(|value| all.add(value, true));
    all
}

/// Rows that are read once more, which needn't be those that the first reading has at hand.
fn other_rows(mut rows: Rows) -> Rows {
    let values = rows.columns.iter_mut().chain(&mut rows.likely).map(|it| &mut it.value).chain(&mut rows.rest);
    values.for_each(|value| value.move_within(&Default::default()));
    rows
}

fn append<'a>(rows: &mut Rows<'a>, more: Rows<'a>) {
    rows.columns.extend(more.columns);
    rows.likely.extend(more.likely);
    more.rest.iter().for_each(|rest| rows.rest.get_or_insert_default().add(rest, true));
}

fn named<'a>(name: &'a str, value: Derivation) -> Column<'a> {
    Column { name: Some(name), value, ..Column::default() }
}

/// With other names for its first columns.
fn renamed<'a>(mut rows: Rows<'a>, names: &[&'a str]) -> Rows<'a> {
    if rows.rest.is_some() && !names.is_empty() {
        let all = everything(&rows);
        let columns = names.iter().map(|name| named(name, all.clone())).collect();
        return Rows { columns, rest: Some(all), likely: rows.columns };
    }
    for (column, name) in rows.columns.iter_mut().zip(names) {
        *column = named(name, std::mem::take(&mut column.value));
    }
    rows
}

impl<'a> Walker<'a, '_> {
    fn is(&self, at: usize, words: &str) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is_among(words))
    }

    fn is_before(&self, at: usize, words: &str) -> bool {
        at.checked_sub(1).is_some_and(|before| self.is(before, words))
    }

    fn name(&self, at: usize) -> Option<&'a str> {
        self.tokens.get(at).filter(|token| token.is_name()).map(|token| token.value.as_str())
    }

    /// What follows a token, or all in a bracket.
    fn after(&self, at: usize) -> usize {
        self.tokens.get(at).map_or(at, |token| token.last) + 1
    }

    fn inside(&self, at: usize) -> Span {
        at + 1..self.after(at) - 1
    }

    /// The tokens that are in no bracket of the span.
    fn top(&self, span: Span) -> Vec<usize> {
        std::iter::successors(Some(span.start), |at| Some(self.after(*at))).take_while(|at| *at < span.end).collect()
    }

    fn split(&self, span: Span) -> Vec<Span> {
        let (mut start, mut parts) = (span.start, Vec::new());
        for end in self.top(span.clone()).into_iter().filter(|at| self.is(*at, ",")).chain([span.end]) {
            parts.extend((start < end).then_some(start..end));
            start = end + 1;
        }
        parts
    }

    /// The names in a bracket.
    fn names(&self, at: usize) -> Vec<&'a str> {
        self.split(self.inside(at)).into_iter().filter_map(|part| self.name(part.start)).collect()
    }

    fn bytes(&self, span: Span) -> Range<usize> {
        let token = |at: usize| self.tokens.get(at).or(self.tokens.last()).map_or(0..0, |token| token.range.clone());
        token(span.start).start..token(span.end.saturating_sub(1).max(span.start)).end
    }

    fn fault(&mut self, span: Span, message: impl Into<String>) {
        let fault = Fault::new(message, self.bytes(span));
        if self.syntax.faults.len() < 20 && !self.syntax.faults.contains(&fault) {
            self.syntax.faults.push(fault);
        }
    }

    fn unexpected(&mut self, at: usize) {
        match self.tokens.get(at) {
            Some(token) => self.fault(at..at + 1, format!("syntax error at `{}`", token.value)),
            None => self.fault(at..at, "the query ends too soon"),
        }
    }

    /// Gives whether to go on.
    fn spend(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_add(work);
        self.outline.is_too_complex = self.work > MAX_WORK;
        !self.outline.is_too_complex
    }

    fn spend_on(&mut self, rows: &Rows) -> bool {
        self.spend(rows.columns.iter().chain(&rows.likely).map(|it| 1 + it.value.inputs.len()).sum())
    }

    /// Whether the bracket holds a query.
    fn is_query(&self, at: usize) -> bool {
        let Range { start, end } = self.inside(at);
        let goes_on = |next: usize| next == end || self.is(next, "union except intersect order limit offset fetch");
        self.is(at, "(")
            && (self.is(start, OPENERS)
                || self.is(start, "with desc")
                || (self.is(start, "values") && self.is(start + 1, "("))
                || (self.is_query(start) && goes_on(self.after(start))))
    }

    /// `own` is the recursive name of `WITH` that it defines.
    fn query(&mut self, span: Span, own: Option<Heading<'_, 'a>>) -> Rows<'a> {
        if !self.spend(1) {
            return unknown();
        }
        let (defined, clause) = (self.defined.len(), std::mem::take(&mut self.clause));
        let start = self.with(span.clone());
        let rows = self.combined(start..span.end.max(start), own);
        self.defined.truncate(defined);
        self.clause = clause;
        rows
    }

    /// Gives where the rest starts.
    fn with(&mut self, span: Span) -> usize {
        if !self.is(span.start, "with") {
            return span.start;
        }
        let is_recursive = self.is(span.start + 1, "recursive");
        let mut at = span.start + 1 + usize::from(is_recursive);
        while let Some(name) = self.name(at).filter(|_| !self.is(at, OPENERS)) {
            let columns = if self.is(at + 1, "(") { self.names(at + 1) } else { Vec::new() };
            let mut has_key = false;
            at += 1;
            while self.is(at, "( using key") {
                has_key |= self.is(at, "key");
                at = self.after(at);
            }
            let is_note = |token: &&Token| token.spells("not") || token.spells("materialized");
            let body = at + 1 + self.tokens.iter().skip(at + 1).take_while(is_note).count();
            if !self.is(at, "as") || !self.is(body, "(") {
                self.unexpected(if self.is(at, "as") { body } else { at });
                return span.end;
            }
            let is_keyed = is_recursive && has_key;
            self.keyed.extend(is_keyed.then_some(name));
            let rows = self.query(self.inside(body), is_recursive.then_some((name, &columns[..])));
            self.keyed.pop_if(|_| is_keyed);
            self.note_renamed(&rows, &columns);
            self.defined.push((name, renamed(rows, &columns)));
            at = self.after(body);
            if !self.is(at, ",") {
                break;
            }
            at += 1;
        }
        at
    }

    /// Columns that get their names by position must all be there.
    fn note_renamed(&mut self, rows: &Rows, names: &[&str]) {
        if !names.is_empty() {
            self.note_whole(rows);
        }
    }

    fn note_whole(&mut self, rows: &Rows) {
        self.outline.whole.extend(rows.columns.iter().filter_map(|it| it.named_by).map(|(table, _)| table));
    }

    fn combined(&mut self, span: Span, own: Option<Heading<'_, 'a>>) -> Rows<'a> {
        let top = self.top(span.clone());
        let operators: Vec<usize> = top.iter().copied().filter(|at| self.is(*at, "union except intersect")).collect();
        let Some((&first, &last)) = operators.first().zip(operators.last()) else { return self.operand(span, own) };
        let tail =
            top.into_iter().find(|at| *at > last && self.is(*at, "order limit offset fetch")).unwrap_or(span.end);
        let mut rows = self.operand(span.start..first, None);
        for (position, &operator) in operators.iter().enumerate() {
            let start = operator + 1 + usize::from(self.is(operator + 1, "all distinct"));
            let (is_by_name, adds) = (self.is(start, "by"), self.is(operator, "union"));
            let end = operators.get(position + 1).copied().unwrap_or(tail);
            let operand = (start + 2 * usize::from(is_by_name)).min(end)..end;
            // As in DuckDB, only the last operand of a union sees the name that is being defined.
            let own = own.filter(|_| operator == last && adds);
            loop {
                let before = own.map(|_| rows.clone());
                self.defined.extend(own.map(|(name, columns)| (name, other_rows(renamed(rows.clone(), columns)))));
                let other = self.operand(operand.clone(), None);
                self.defined.truncate(self.defined.len() - usize::from(own.is_some()));
                self.unite(&mut rows, other, is_by_name, adds);
                if before.is_none_or(|before| before == rows) || !self.spend_on(&rows) {
                    break;
                }
            }
        }
        self.tail(tail..span.end, &rows);
        rows
    }

    fn unite(&mut self, rows: &mut Rows<'a>, mut other: Rows<'a>, is_by_name: bool, adds: bool) {
        self.outline.has_wildcards |=
            is_by_name && rows.columns.iter().chain(&other.columns).any(|it| it.named_by.is_some());
        let (all, is_unsure) = (everything(&other), rows.rest.is_some() || other.rest.is_some());
        for (position, column) in rows.columns.iter_mut().enumerate() {
            let twin = match column.name.filter(|_| is_by_name) {
                Some(name) => other.value_of(name),
                None if is_unsure => Some(&all),
                None => other.columns.get(position).map(|it| &it.value),
            };
            let Some(twin) = twin else { continue };
            if adds && *twin != column.value {
                let passage = if twin.inputs.is_empty() { Passage::Chosen } else { twin.passage };
                let own = if column.value.inputs.is_empty() { Passage::Chosen } else { column.value.passage };
                column.value.passage = own.max(passage).max(Passage::Chosen);
            }
            column.value.add(twin, adds);
        }
        rows.likely.clear();
        rows.rest.iter_mut().for_each(|rest| rest.add(&all, adds));
        if is_by_name {
            other.columns.retain(|column| column.name.is_some_and(|name| rows.find(name).is_none()));
            append(rows, other);
        }
    }

    /// `ORDER BY` and `LIMIT` on rows that are complete.
    fn tail(&mut self, span: Span, rows: &Rows<'a>) {
        if !span.is_empty() {
            self.frames.push(Frame { all: rows.clone(), ..Frame::default() });
            self.value(span);
            self.frames.pop();
        }
    }

    fn operand(&mut self, span: Span, own: Option<Heading<'_, 'a>>) -> Rows<'a> {
        let at = span.start;
        if span.is_empty() && self.tokens.is_empty() {
            self.fault(span, "there is no query yet");
        } else if span.is_empty() {
            self.unexpected(at);
        } else if self.is(at, "(") {
            let rows = self.query(self.inside(at), own);
            self.tail(self.after(at)..span.end, &rows);
            return rows;
        } else if self.is(at, "values") {
            let (rows, end) = self.listed_rows(at + 1);
            self.tail(end..span.end, &rows);
            return rows;
        } else if self.is(at, OPENERS) && !self.is(at, "join summarize describe show") {
            self.frames.push(Frame::default());
            let rows = if self.is(at, "select from table") { self.select(span) } else { self.pivot_statement(span) };
            self.frames.pop();
            return rows;
        } else {
            self.fault(
                at..at + 1,
                format!("a query is one SELECT, so it can't start with `{}`", self.tokens[at].value),
            );
        }
        unknown()
    }

    /// The rows of `VALUES`, and where they end.
    fn listed_rows(&mut self, mut at: usize) -> (Rows<'a>, usize) {
        const NAMES: [&str; 8] = ["col0", "col1", "col2", "col3", "col4", "col5", "col6", "col7"];
        let mut rows = Rows::default();
        while self.is(at, "(") {
            for (position, part) in self.split(self.inside(at)).into_iter().enumerate() {
                let value = self.value(part);
                match rows.columns.get_mut(position) {
                    Some(column) => column.value.add(&value, true),
                    None => {
                        rows.columns.push(Column { name: NAMES.get(position).copied(), value, ..Column::default() })
                    }
                }
            }
            at = self.after(at);
            at += usize::from(self.is(at, ",") && self.is(at + 1, "("));
        }
        (rows, at)
    }

    fn is_distinct_from(&self, at: usize) -> bool {
        self.is(at, "from") && self.is_before(at, "distinct") && self.is_before(at - 1, "is not")
    }

    fn starts_clause(&self, at: usize) -> bool {
        (self.is(at, "select from table where having window qualify limit offset fetch") && !self.is_distinct_from(at))
            || (self.is(at, "group order") && self.is(at + 1, "by"))
            || (self.is(at, "using") && self.is(at + 1, "sample"))
    }

    fn select(&mut self, span: Span) -> Rows<'a> {
        let starts: Vec<usize> = self.top(span.clone()).into_iter().filter(|at| self.starts_clause(*at)).collect();
        let ends = starts.iter().skip(1).copied().chain([span.end]);
        let clauses: Vec<Span> = starts.iter().zip(ends).map(|(start, end)| *start..end).collect();
        let [from, list] = ["from table", "select"].map(|words| clauses.iter().find(|it| self.is(it.start, words)));
        from.into_iter().chain(list).for_each(|clause| self.is_followed[clause.start] = true);
        if let Some(from) = from {
            let end = self.sources(from.start + 1..from.end);
            if end < from.end {
                self.unexpected(end);
            }
        }
        let rows = match list {
            Some(list) => self.list(list.start + 1..list.end),
            None => self.star(),
        };
        for clause in clauses.iter().filter(|it| Some(*it) != from && Some(*it) != list) {
            self.clause = match clause.start {
                at if self.is(at, "where") => Clause::Condition,
                at if self.is(at, "order") => Clause::Order,
                _ => Clause::Late,
            };
            self.value(clause.start + 1 + usize::from(self.is(clause.start, "group order"))..clause.end);
        }
        self.clause = Clause::List;
        rows
    }

    /// All columns of the innermost `FROM`.
    fn star(&mut self) -> Rows<'a> {
        let rows = self.frames.last().map(|frame| frame.all.clone()).unwrap_or_default();
        self.note_whole(&rows);
        if self.spend_on(&rows) { rows } else { unknown() }
    }

    fn is_text(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == Kind::Text)
    }

    /// Where the names that dots join end.
    fn chain_end(&self, start: usize) -> usize {
        let mut end = start + 1;
        while self.is(end, ".") && self.name(end + 1).is_some() {
            end += 2;
        }
        end
    }
}
