//! An expression, or a list of them. A word is taken for a column only where an operand can start.

use std::collections::BTreeSet;

use super::{Clause, Span, Walker, everything};
use crate::query::{Cell, Column, Derivation, Kind, Passage, Rows, Use};

/// Where an operand can start, these are followed by one.
pub(super) const PREFIXES: &str =
    "not case when distinct all any some interval exists both leading trailing by on from where";
/// After an operand, these are followed by another.
pub(super) const INFIXES: &str =
    "and or in like ilike glob between when then else by from for if to escape placing using on limit offset";
/// Their result shows no one row's value.
const TOTALS: &str = "count count_if approx_count_distinct sum avg mean median";

/// What a chain of names stands for.
pub(super) struct Found<'a> {
    pub column: Column<'a>,
    /// The position of the column's name. Any later names are fields of a struct.
    pub at: usize,
}

impl<'a> Walker<'a, '_> {
    pub(super) fn value(&mut self, span: Span) -> Derivation {
        let (mut value, mut at, mut expects) = (Derivation::default(), span.start, true);
        let parameters = self.parameters.len();
        while at < span.end && self.spend(1) {
            // What a half-typed query lacks may be past its end.
            let Some(token) = self.tokens.get(at) else { break };
            let mut next = self.after(at);
            if self.is_distinct_from(at) {
                self.is_followed[at] = true;
            }
            expects = match token.kind {
                Kind::Symbol if token.is_opening() => {
                    self.bracket(at, &mut value);
                    false
                }
                // A type or an alias follows.
                _ if token.is_among(":: as") && self.name(next).is_some() => {
                    next += 1;
                    next = if self.is(next, "(") { self.after(next) } else { next };
                    false
                }
                Kind::Symbol if (expects && token.is("*") && !self.is(next, "columns")) || token.is("#") => {
                    value.add(&self.wildcard(), true);
                    false
                }
                Kind::Symbol => !token.is("."),
                Kind::Word if expects && token.is_among(PREFIXES) => true,
                Kind::Word if expects && token.is("lambda") => {
                    next = (at..span.end).find(|at| self.is(*at, ":")).unwrap_or(next);
                    self.parameters.extend(Vec::from_iter((at + 1..next).filter_map(|at| self.name(at))));
                    true
                }
                Kind::Word | Kind::Quoted if expects => {
                    next = self.operand_at(at, span.end, &mut value);
                    false
                }
                Kind::Word => token.is_among(INFIXES) || (token.is("zone") && self.is_before(at.max(1) - 1, "at")),
                _ => false,
            };
            at = next;
        }
        self.parameters.truncate(parameters);
        value
    }

    /// A value that all columns in sight may go into.
    fn wildcard(&mut self) -> Derivation {
        self.outline.has_wildcards = true;
        everything(&self.star())
    }

    fn bracket(&mut self, at: usize, value: &mut Derivation) {
        let (mut inside, parameters) = (self.inside(at), self.parameters.len());
        let top = self.top(inside.clone());
        if self.is(at, "(") && self.is_before(at, "extract substring trim overlay") {
            top.iter().for_each(|at| self.is_followed[*at] |= self.tokens[*at].is("from"));
            inside.start += usize::from(self.is_before(at, "extract") && !inside.is_empty());
        } else if self.is_query(at) {
            let rows = self.query(inside, None);
            if !self.is_before(at, "exists") {
                value.add(&everything(&rows), !self.is_before(at, "in any all some"));
            }
            return;
        } else if self.is(self.after(at), "->") && top.len() > 1 && self.is(top[1], ",") {
            let names = self.names(at);
            return self.parameters.extend(names);
        } else if self.is_before(at, "columns") {
            value.add(&self.wildcard(), true);
        } else if inside.len() == 1 && self.is(inside.start, "*") {
            return;
        } else if self.is(at, "[") {
            let names = top.iter().skip_while(|at| !self.is(**at, "for")).skip(1).take_while(|at| !self.is(**at, "in"));
            self.parameters.extend(Vec::from_iter(names.filter_map(|at| self.name(*at))));
        }
        let is_shown = !self.is_before(at, TOTALS) && !self.is_before(at, "over filter");
        // Only a whole item of `ORDER BY` takes an alias first.
        let clause = self.clause;
        self.clause = if clause == Clause::Order { Clause::Late } else { clause };
        let mut own = self.value(inside);
        self.partition_after(at).iter().for_each(|partition| own.move_within(partition));
        value.add(&own, is_shown);
        self.clause = clause;
        self.parameters.truncate(parameters);
    }

    /// For the bracket of a window function's arguments: the plain columns that the call is partitioned by.
    fn partition_after(&mut self, bracket: usize) -> Option<BTreeSet<Cell>> {
        let mut at = self.after(bracket);
        while self.is(at, "filter within group ignore respect nulls")
            || (self.is(at, "(") && self.is_before(at, "filter group"))
        {
            at = self.after(at);
        }
        if !self.is(at, "over") {
            return None;
        }
        let mut partition = BTreeSet::new();
        if self.is(at + 1, "(") && self.is(at + 2, "partition") {
            let keys = at + 4..self.inside(at + 1).end;
            let end = self.top(keys.clone()).into_iter().find(|at| self.is(*at, "order rows range groups"));
            for key in self.split(keys.start..end.unwrap_or(keys.end)) {
                let found = (self.chain_end(key.start) == key.end).then(|| self.refer(key.clone())).flatten();
                let value =
                    found.filter(|it| it.at + 1 == key.end).map(|it| it.column.value).filter(Derivation::is_own);
                partition.extend(value.iter().flat_map(Derivation::shown));
            }
        }
        Some(partition)
    }

    /// Whether the name before `->` is a lambda's parameter, and no column of JSON.
    fn is_parameter(&self, at: usize, end: usize) -> bool {
        let mut last = at;
        while last < end && !self.is(last, ",") {
            last = self.after(last);
        }
        let is_used = |other: usize| {
            self.name(other).is_some_and(|name| self.tokens[at].spells(name)) && !self.is(other + 1, "->")
        };
        self.is(at + 1, "->") && self.is_before(at, ", (") && (at + 2..last).any(is_used)
    }

    /// What starts with a name. Gives where that ends.
    fn operand_at(&mut self, at: usize, limit: usize, value: &mut Derivation) -> usize {
        let end = self.chain_end(at);
        let is_alone = end == at + 1;
        let is_key = self.is(end, ":") && self.is_before(at, "{ ,") && !self.is_in_map(at);
        let is_keyword = self.is_text(end)
            || self.is(end, "by := =>")
            || (self.is(at, "unbounded current") && self.is(end, "preceding following row"));
        if self.is(end, "(") {
            if is_alone {
                self.syntax.calls.insert(at);
            } else if let Some(found) = self.refer(at..end - 2) {
                value.add(&found.column.value, true);
            }
        } else if self.is(end, ".") && self.is(end + 1, "*") {
            self.outline.has_wildcards = true;
            value.add(&everything(&self.star_of(at..end)), true);
            return end + 2;
        } else if is_alone && self.is(end, "->") && self.is_parameter(at, limit) {
            self.parameters.push(&self.tokens[at].value);
        } else if !(is_alone && (is_key || is_keyword))
            && let Some(found) = self.refer(at..end)
        {
            value.add(&found.column.value, true);
            self.note_equality(&found, at..end);
        }
        end
    }

    /// The keys of `MAP {…}` are expressions, and those of a struct are names.
    fn is_in_map(&self, at: usize) -> bool {
        let opening = (0..at).rev().take(500).find(|it| self.tokens[*it].last > at);
        opening.is_some_and(|opening| !self.is(opening, "{") || self.is_before(opening, "map"))
    }

    fn note_equality(&mut self, left: &Found, Span { start, end }: Span) {
        if self.clause != Clause::Condition || !self.is(end, "=") || self.name(end + 1).is_none() {
            return;
        }
        let last = self.chain_end(end + 1);
        let is_whole = self.is_before(start, "on where and (")
            && self.tokens.get(last).is_none_or(|next| next.is_among(") ,") || (next.is_name() && !next.is("or")));
        let Some(right) = self.refer(end + 1..last).filter(|it| is_whole && (left.at + 1, it.at + 1) == (end, last))
        else {
            return;
        };
        let [left, right] = [&left.column.value, &right.column.value];
        if left.is_own() && right.is_own() {
            self.outline.equal.extend(left.shown().next().zip(right.shown().next()).map(<[_; 2]>::from));
        }
    }

    /// The rows of the source that these names stand for, and how many tokens that takes.
    fn qualified(&mut self, chain: Span) -> Option<(usize, usize, usize)> {
        let first = &self.tokens[chain.start];
        let spells = |own: &Span| {
            own.len() == 3
                && chain.len() >= 3
                && own.clone().zip(chain.clone()).all(|(a, b)| self.tokens[a].spells(&self.tokens[b].value))
        };
        let (frame, position, length) = self.frames.iter().enumerate().rev().find_map(|(index, frame)| {
            let by_name = frame.sources.iter().position(|it| it.unaliased.as_ref().is_some_and(spells));
            let by_alias = || frame.sources.iter().position(|it| it.alias.is_some_and(|alias| first.spells(alias)));
            by_name.map(|it| (index, it, 3)).or_else(|| Some((index, by_alias()?, 1)))
        })?;
        let table =
            self.frames[frame].sources[position].unaliased.as_ref().filter(|_| self.is(chain.start + length, "."));
        self.syntax.qualifiers.extend(table.map(|table| (chain.start, (chain.start + length, table.start))));
        Some((frame, position, length))
    }

    /// What `alias.*` gives. It may also be the fields of a struct.
    pub(super) fn star_of(&mut self, chain: Span) -> Rows<'a> {
        match self.qualified(chain.clone()).filter(|(.., length)| *length == chain.len()) {
            Some((frame, position, _)) => {
                let rows = self.frames[frame].sources[position].rows.clone();
                self.note_whole(&rows);
                if self.spend_on(&rows) { rows } else { super::unknown() }
            }
            None => {
                let value = self.refer(chain).map(|found| found.column.value).unwrap_or_default();
                Rows { rest: Some(Derivation { passage: Passage::Computed, ..value }), ..Rows::default() }
            }
        }
    }

    /// The column that a chain of names stands for, which is noted as used.
    pub(super) fn refer(&mut self, chain: Span) -> Option<Found<'a>> {
        let name = self.name(chain.start)?;
        if self.parameters.iter().any(|parameter| parameter.eq_ignore_ascii_case(name)) {
            return None;
        }
        let source = self.qualified(chain.clone());
        let (found, is_shared) = match source.filter(|(.., length)| *length < chain.len()) {
            Some((frame, position, length)) => {
                let (at, rows) = (chain.start + length + 1, &self.frames[frame].sources[position].rows);
                let name = self.name(at)?;
                let column = rows.find(name).cloned().or_else(|| {
                    let value = rows.value_of(name)?.clone();
                    self.outline.guessed.insert(name);
                    Some(super::named(name, value))
                });
                (Found { column: column?, at }, false)
            }
            None => match self.unqualified(chain.start, source.is_some()) {
                Some((column, is_shared)) => (Found { column, at: chain.start }, is_shared),
                // The name of a source stands for its whole row.
                None => {
                    self.outline.has_wildcards |= source.is_some() && self.known.is_some();
                    let value = everything(&source.map(|_| self.star_of(chain.clone()))?);
                    (Found { column: super::named(name, value), at: chain.start }, false)
                }
            },
        };
        self.spend(found.column.value.inputs.len());
        self.outline.referred.extend(found.column.item.iter().map(|(item, _)| item.start));
        self.outline.uses.extend(found.column.named_by.map(|cell| (found.at, Use { cell, is_item: false, is_shared })));
        Some(found)
    }

    /// With whether the name is also that of another column in sight.
    fn unqualified(&mut self, at: usize, is_source: bool) -> Option<(Column<'a>, bool)> {
        let name = self.name(at)?;
        let is_whole_key = self.clause == Clause::Order
            && self.is_before(at, "by ,")
            && self.tokens.get(at + 1).is_none_or(|next| next.is_name() || next.is_among(", )"));
        for (depth, frame) in self.frames.iter().rev().enumerate() {
            let item = frame.items.iter().rev().find(|it| it.is_named(name));
            let mut own = frame.all.columns.iter().filter(|it| it.is_named(name));
            match (own.next(), item) {
                (_, Some(item)) if is_whole_key && depth == 0 => return Some((item.clone(), false)),
                (Some(column), item) => {
                    let is_late = matches!(self.clause, Clause::Late | Clause::Order);
                    let is_hidden = is_late && item.is_some_and(|item| item.value != column.value);
                    return Some((column.clone(), is_hidden || own.next().is_some()));
                }
                (None, Some(item)) => return Some((item.clone(), false)),
                (None, None) => {}
            }
        }
        if is_source || self.is(at, "null true false rows range groups") {
            return None;
        }
        let value = self.frames.iter().rev().find_map(|frame| frame.all.value_of(name))?.clone();
        self.outline.guessed.insert(name);
        Some((super::named(name, value), false))
    }
}
