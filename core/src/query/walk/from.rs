//! A `FROM` clause. Anything in it that isn't known is a fault.

use super::{Clause, Source, Span, Walker, append, named, other_rows, renamed, unknown};
use crate::query::{Column, Derivation, Passage, Rows, TableName, Use};

const JOIN_KINDS: &str = "natural left right full inner outer cross asof positional semi anti";
/// The table functions that make rows from their arguments alone. Each of the first four gives a column of its name.
const GENERATORS: [&str; 6] = ["range", "generate_series", "unnest", "repeat", "json_each", "json_tree"];
const NO_ALIASES: &str = "on using join pivot unpivot tablesample with at into group order limit offset";

/// A join whose condition has yet to come: the position of its first word, and where its right side starts among the
/// frame's sources and columns.
struct Open {
    start: usize,
    sources: usize,
    columns: usize,
}

impl<'a> Walker<'a, '_> {
    /// The position of `JOIN`, if a join starts here.
    fn join_word(&self, at: usize) -> Option<usize> {
        (at..at + 5).find(|at| !self.is(*at, JOIN_KINDS)).filter(|at| self.is(*at, "join"))
    }

    fn has_kind(&self, join: &Open, kinds: &str) -> bool {
        (join.start..self.join_word(join.start).unwrap_or(0)).any(|at| self.is(at, kinds))
    }

    /// Where a condition or a sample ends.
    fn part_end(&self, span: Span) -> usize {
        let ends = |at: usize| {
            self.is(at, ", on using pivot unpivot") || self.join_word(at).is_some() || self.starts_clause(at)
        };
        let mut at = span.start;
        while at < span.end && !ends(at) {
            at = self.after(at);
        }
        at
    }

    fn sizes(&self) -> (usize, usize) {
        self.frames.last().map_or((0, 0), |frame| (frame.sources.len(), frame.all.columns.len()))
    }

    /// Adds the sources to the innermost frame, and gives where they end.
    pub(super) fn sources(&mut self, span: Span) -> usize {
        let (mut open, mut first) = (Vec::<Open>::new(), self.sizes());
        let mut at = self.source(span.clone());
        while at < span.end {
            if let Some(word) = self.join_word(at) {
                self.is_followed[word] = true;
                let (sources, columns) = self.sizes();
                let join = Open { start: at, sources, columns };
                at = self.source(word + 1..span.end);
                if self.has_kind(&join, "natural") {
                    self.join_naturally(&join);
                } else if !self.has_kind(&join, "cross positional") {
                    open.push(join);
                }
            } else if let Some(join) = open.pop_if(|_| self.is(at, "on using")) {
                let end = self.part_end(at + 1..span.end);
                if self.is(at, "using") && self.is(at + 1, "(") {
                    let names = self.split(self.inside(at + 1)).into_iter().map(|part| part.start);
                    names.for_each(|name| self.join_on(&join, &self.tokens[name].value, Some(name)));
                } else {
                    self.clause = Clause::Condition;
                    self.value(at + 1..end);
                    self.clause = Clause::List;
                }
                self.close(&join);
                at = end;
            } else if self.is(at, "pivot unpivot") {
                at = self.pivoted_source(at, first);
            } else if self.is(at, ",") {
                first = self.sizes();
                at = if at + 1 == span.end { span.end } else { self.source(at + 1..span.end) };
            } else {
                break;
            }
        }
        at
    }

    fn close(&mut self, join: &Open) {
        let drops_right = self.has_kind(join, "semi anti");
        if let Some(frame) = self.frames.last_mut().filter(|_| drops_right) {
            frame.sources.truncate(join.sources);
            frame.all.columns.truncate(join.columns);
        }
    }

    fn join_naturally(&mut self, join: &Open) {
        self.outline.has_wildcards = true;
        for name in self.star().columns.iter().skip(join.columns).filter_map(|column| column.name) {
            self.join_on(join, name, None);
        }
        self.close(join);
    }

    /// Makes one column of the two that have this name.
    fn join_on(&mut self, join: &Open, name: &str, token: Option<usize>) {
        let takes_right = self.has_kind(join, "right full");
        let Some(columns) = self.frames.last_mut().map(|frame| &mut frame.all.columns) else { return };
        let find = |span: Span| span.rev().find(|at| columns.get(*at).is_some_and(|it| it.is_named(name)));
        let Some((left, right)) = find(0..join.columns).zip(find(join.columns..columns.len())) else { return };
        let (right, left) = (columns.remove(right), &mut columns[left]);
        self.outline.referred.extend(left.item.iter().chain(&right.item).map(|(item, _)| item.start));
        // The word is about both, so the second is noted at the token before it.
        for (cell, at) in [left.named_by, right.named_by].into_iter().zip([token, token.map(|at| at - 1)]) {
            self.outline.uses.extend(at.zip(cell.map(|cell| Use { cell, is_item: false, is_shared: true })));
        }
        if left.value.is_own() && right.value.is_own() {
            self.outline.equal.extend(left.value.shown().next().zip(right.value.shown().next()).map(<[_; 2]>::from));
        }
        if takes_right {
            left.value.add(&right.value, true);
            left.value.passage = left.value.passage.max(right.value.passage).max(Passage::Chosen);
        }
    }

    fn pivoted_source(&mut self, at: usize, (sources, columns): (usize, usize)) -> usize {
        self.is_followed[at] = true;
        let bracket = if self.is(at + 1, "include exclude") { at + 3 } else { at + 1 };
        if !self.is(bracket, "(") {
            self.unexpected(bracket);
            return self.tokens.len();
        }
        let Some(frame) = self.frames.last_mut() else { return at + 1 };
        let mut inner =
            super::Frame { sources: frame.sources.split_off(sources.min(frame.sources.len())), ..Default::default() };
        inner.all.columns = frame.all.columns.split_off(columns.min(frame.all.columns.len()));
        inner.all.rest = frame.all.rest.take_if(|_| sources == 0);
        self.frames.push(inner);
        let rows = self.pivot_clause(at, self.inside(bracket));
        self.frames.pop();
        self.add_source(rows, None, None, self.after(bracket)..self.tokens.len())
    }

    /// One table, subquery or bracket of joins. Gives where it ends.
    fn source(&mut self, Span { start: mut at, end }: Span) -> usize {
        let prefix = self.name(at).filter(|_| self.is(at + 1, ":"));
        at += 2 * usize::from(prefix.is_some());
        at += usize::from(self.is(at, "lateral"));
        let (mut name, mut table) = (None, None);
        let rows = if at >= end {
            self.unexpected(at);
            return end;
        } else if self.is(at, "(") {
            let (inside, is_query) = (self.inside(at), self.is_query(at));
            at = self.after(at);
            if is_query {
                self.query(inside, None)
            } else {
                let has_alias = prefix.is_some() || self.alias(at..end).is_some();
                self.frames.extend(has_alias.then(Default::default));
                let last = self.sources(inside.clone());
                if last < inside.end {
                    self.unexpected(last);
                }
                let Some(frame) = self.frames.pop_if(|_| has_alias) else { return at };
                frame.all
            }
        } else if self.is(at, "values") && self.is(at + 1, "(") {
            let (rows, next) = self.listed_rows(at + 1);
            at = next;
            rows
        } else if self.name(at).is_some() && !self.is(at, super::OPENERS) {
            let chain = at..self.chain_end(at);
            (name, at) = (self.name(chain.end - 1), chain.end);
            if self.is(at, "(") {
                let rows = self.generated(chain, self.is(self.after(at), "with"));
                at = self.after(at) + 2 * usize::from(self.is(self.after(at), "with"));
                rows
            } else if let Some(rows) = self.defined_rows(&chain) {
                rows
            } else {
                let alias = prefix.or_else(|| self.name(self.alias(at..end)?));
                table = alias.is_none().then(|| chain.clone());
                self.table(chain, alias)
            }
        } else {
            match self.is_text(at) {
                true => {
                    let path = &self.tokens[at].value;
                    self.fault(at..at + 1, format!("a query reads only datastores, and '{path}' is a path"));
                }
                false => self.unexpected(at),
            }
            at += 1;
            unknown()
        };
        self.add_source(rows, prefix.or(name), table, at..end)
    }

    /// The position of the alias that the span starts with.
    fn alias(&self, Span { start, end }: Span) -> Option<usize> {
        let at = start + usize::from(self.is(start, "as"));
        let is_other = self.is(at, NO_ALIASES) || self.is(at, JOIN_KINDS) || self.starts_clause(at);
        (at < end && self.name(at).is_some() && !is_other).then_some(at)
    }

    /// `rest` starts with what may follow a source: an alias, names for its columns, and a sample.
    fn add_source(
        &mut self,
        mut rows: Rows<'a>,
        mut alias: Option<&'a str>,
        unaliased: Option<Span>,
        rest: Span,
    ) -> usize {
        let mut at = rest.start;
        if let Some(own) = self.alias(rest.clone()) {
            (alias, at) = (self.name(own), own + 1);
        }
        if at < rest.end && self.is(at, "(") {
            let names = self.names(at);
            self.note_renamed(&rows, &names);
            (rows, at) = (renamed(rows, &names), self.after(at));
        }
        if self.is(at, "tablesample") {
            at = self.part_end(at + 1..rest.end);
        }
        let rows = if self.spend_on(&rows) { rows } else { unknown() };
        if let Some(frame) = self.frames.last_mut() {
            append(&mut frame.all, rows.clone());
            frame.sources.push(Source { alias, unaliased, rows });
        }
        at
    }

    fn generated(&mut self, name: Span, is_numbered: bool) -> Rows<'a> {
        let value = self.value(self.inside(name.end));
        let is_it = |known: &&str| name.len() == 1 && self.tokens[name.start].spells(known);
        let Some(position) = GENERATORS.iter().position(is_it) else {
            let called = &self.tokens[name.end - 1].value;
            self.fault(name, format!("a query reads only datastores, so it can't use `{called}`"));
            return unknown();
        };
        let has_options = self.split(self.inside(name.end)).len() > 1 && GENERATORS[position] == "unnest";
        if position >= 4 || has_options {
            return Rows { rest: Some(value), ..Rows::default() };
        }
        let number = is_numbered.then(|| named("ordinality", Derivation::default()));
        Rows { columns: [named(GENERATORS[position], value)].into_iter().chain(number).collect(), ..Rows::default() }
    }

    /// The rows of a name that `WITH` has defined.
    fn defined_rows(&mut self, chain: &Span) -> Option<Rows<'a>> {
        let is_plain = chain.len() == 1 || (chain.len() == 3 && self.is(chain.start, "recurring"));
        let name = self.name(chain.end - 1).filter(|_| is_plain)?;
        let position = self.defined.iter().rposition(|(own, _)| own.eq_ignore_ascii_case(name))?;
        let rows = (chain.len() == 1 || self.keyed.contains(&self.defined[position].0))
            .then(|| self.defined[position].1.clone())?;
        let is_first = *self.first_reads.entry(name.to_lowercase()).or_insert(chain.start) == chain.start;
        Some(if is_first { rows } else { other_rows(rows) })
    }

    fn table(&mut self, chain: Span, alias: Option<&str>) -> Rows<'a> {
        let parts: Vec<String> = self.tokens[chain.clone()].iter().step_by(2).map(|it| it.value.clone()).collect();
        if parts.len() > 2 {
            let name = parts.join(".");
            self.fault(
                chain,
                format!("a query reads only datastores, and `{name}` is more than a model and a datastore's name"),
            );
            return unknown();
        }
        let Some((syntax, columns)) = self.known else {
            let (alias, range) = (alias.map(str::to_owned), self.bytes(chain.clone()));
            self.tables.insert(chain.start, TableName { parts, alias, range, tokens: chain });
            return unknown();
        };
        let table = syntax.tables.partition_point(|table| table.tokens.start < chain.start);
        let Some(Some(names)) = columns.get(table) else { return unknown() };
        let column = |(position, name): (usize, &&'a str)| {
            let value = Derivation {
                inputs: [((table, position), true)].into(),
                passage: Passage::Copied,
                ..Derivation::default()
            };
            Column { named_by: Some((table, position)), ..named(name, value) }
        };
        Rows { columns: names.iter().enumerate().map(column).collect(), ..Rows::default() }
    }
}
