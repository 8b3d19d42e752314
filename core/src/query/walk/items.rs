//! The list of a `SELECT`: the name of each column, and where its values come from.

use super::values::{INFIXES, PREFIXES};
use super::{Span, Walker, append, everything};
use crate::query::{Column, Derivation, Kind, Passage, Rows, Use};

/// Words that end an expression, and are no alias.
const POSTFIXES: &str = "null true false end isnull notnull";
const UNITS: &str = "year month day hour minute second millisecond microsecond week quarter decade century millennium";

impl<'a> Walker<'a, '_> {
    pub(super) fn list(&mut self, mut span: Span) -> Rows<'a> {
        span.start += usize::from(self.is(span.start, "all distinct"));
        let picker = (self.is(span.start, "on") && self.is(span.start + 1, "(")).then(|| self.inside(span.start + 1));
        span.start = picker.as_ref().map_or(span.start, |picker| picker.end + 1);
        let mut rows = Rows::default();
        for item in self.split(span) {
            let given = self.item(item);
            let own = given.columns.iter().filter(|it| it.named_by.is_none()).cloned();
            self.frames.last_mut().into_iter().zip([own]).for_each(|(frame, own)| frame.items.extend(own));
            append(&mut rows, given);
        }
        self.clause = super::Clause::Late;
        picker.into_iter().for_each(|picker| drop(self.value(picker)));
        rows
    }

    /// An item's expression, and the position of its alias.
    pub(super) fn aliased(&self, Span { start, end }: Span) -> (Span, Option<usize>) {
        let last = end.saturating_sub(1);
        if end < start + 2 {
            return (start..end, None);
        }
        if self.is(start + 1, ":") && (self.name(start).is_some() || self.is_text(start)) {
            return (start + 2..end, Some(start));
        }
        if self.is(last - 1, "as") {
            return (start..last - 1, Some(last));
        }
        let (token, before) = (&self.tokens[last], &self.tokens[last - 1]);
        let ends_operand = match before.kind {
            Kind::Symbol => before.is_among(") ] }"),
            _ => !(before.is_among(PREFIXES) || before.is_among(INFIXES) || before.is_among("over collate is")),
        };
        let is_unit = UNITS.split(' ').any(|unit| token.is(unit) || token.is(&format!("{unit}s")))
            && self.top(start..end).iter().rev().nth(2).is_some_and(|at| self.is(*at, "interval"));
        let is_of_type = (before.spells("double") && token.is("precision"))
            || (before.is("time") && token.is("zone"))
            || (before.is("zone") && self.is_before(last - 1, "time") && self.is_before(last - 2, "at"));
        let is_alias = token.is_name() && ends_operand && !(token.is_among(POSTFIXES) || is_unit || is_of_type);
        if is_alias { (start..last, Some(last)) } else { (start..end, None) }
    }

    fn item(&mut self, item: Span) -> Rows<'a> {
        let star = if self.name(item.start).is_some() { self.chain_end(item.start) + 1 } else { item.start };
        if self.is(star, "*") && (star == item.start || self.is_before(star, ".")) {
            let rows = if star == item.start { self.star() } else { self.star_of(item.start..star - 1) };
            return self.amended(rows, star + 1..item.end);
        }
        let (span, alias) = self.aliased(item.clone());
        let (value, own_name) = self.derived(span.clone());
        if self.multiplies(span.clone()) || (alias.is_none() && self.is(span.start, "unnest")) {
            let is_bare = self.is(span.start, "columns") && self.after(span.start + 1) == span.end;
            let mut likely = if self.is(span.start, "unnest") { Vec::new() } else { self.star().columns };
            likely.iter_mut().filter(|_| !is_bare).for_each(|column| column.value.passage = Passage::Computed);
            return Rows { columns: Vec::new(), rest: Some(value), likely };
        }
        let is_expanded = self.is(span.start, "unnest") && self.split(self.inside(span.start + 1)).len() > 1;
        if is_expanded {
            return Rows { rest: Some(value), ..Rows::default() };
        }
        if let Some(used) = own_name.and_then(|at| self.outline.uses.get_mut(&at)) {
            used.is_item = alias.is_none();
            used.is_shared |= alias.is_none() && self.tokens[span.start].is("(");
        }
        let name = alias.or(own_name).map(|at| self.tokens[at].value.as_str());
        let item = Some((self.bytes(item), alias.map(|at| self.tokens[at].range.clone())));
        Rows { columns: vec![Column { name, value, named_by: None, item }], ..Rows::default() }
    }

    /// Whether it has a `COLUMNS` that makes a column of each.
    pub(super) fn multiplies(&self, span: Span) -> bool {
        self.top(span).into_iter().any(|at| match self.is(at, "columns") && self.is(at + 1, "(") {
            true => !self.is_before(at, "*"),
            false => {
                let is_closed = self.is_query(at) || self.is_before(at, "unpack");
                self.tokens[at].is_opening() && !is_closed && self.multiplies(self.inside(at))
            }
        })
    }

    /// Its value, and the position of the name that it has without an alias.
    fn derived(&mut self, span: Span) -> (Derivation, Option<usize>) {
        let value = self.value(span.clone());
        let (passage, name) = self.passage(span);
        (Derivation { passage, ..value }, name)
    }

    fn passage(&mut self, Span { start, end }: Span) -> (Passage, Option<usize>) {
        let is_bracket = |at: usize| self.is(at, "(") && self.after(at) == end && !self.is_query(at);
        if start < end && is_bracket(start) {
            return self.passage(self.inside(start));
        }
        if self.is(start, "cast try_cast coalesce ifnull") && is_bracket(start + 1) {
            let inside = self.inside(start + 1);
            let cut = self.top(inside.clone()).into_iter().find(|at| self.is(*at, "as")).unwrap_or(inside.end);
            let mut passage = Passage::Chosen;
            for part in self.split(inside.start..cut) {
                let is_constant = part.len() == 1 && (self.name(part.start).is_none() || self.is(part.start, "null"));
                passage = passage.max(if is_constant { Passage::Chosen } else { self.passage(part).0 });
            }
            return (passage, None);
        }
        if start >= end || self.name(start).is_none() || self.is(start, POSTFIXES) {
            return (Passage::Computed, None);
        }
        let last = self.chain_end(start);
        let is_cast = self.is(last, "::") && (last + 2 == end || is_bracket(last + 2));
        if last != end && !is_cast {
            return (Passage::Computed, None);
        }
        let found = self.refer(start..last).filter(|found| found.at + 1 == last);
        let passage = found.map_or(Passage::Computed, |found| found.column.value.passage);
        if is_cast { (passage.max(Passage::Chosen), None) } else { (passage, Some(last - 1)) }
    }

    /// The columns of a `*`, after its `EXCLUDE`, `REPLACE` and `RENAME`.
    fn amended(&mut self, mut rows: Rows<'a>, span: Span) -> Rows<'a> {
        let mut at = span.start;
        while at < span.end {
            if !self.is(at, "exclude replace rename") {
                // A pattern picks among them.
                self.outline.has_wildcards = true;
                self.value(at + 1..span.end);
                return Rows { columns: Vec::new(), rest: Some(everything(&rows)), likely: rows.columns };
            }
            let is_listed = self.is(at + 1, "(") && self.tokens.get(self.after(at + 1)).is_none_or(|it| !it.is("as"));
            let next = self.top(at + 1..span.end).into_iter().skip(1).find(|at| self.is(*at, "replace rename"));
            let end = if is_listed { self.after(at + 1) } else { next.unwrap_or(span.end) };
            for part in self.split(if is_listed { self.inside(at + 1) } else { at + 1..end }) {
                self.amend(&mut rows, at, part);
            }
            at = end.max(at + 1);
        }
        rows
    }

    fn amend(&mut self, rows: &mut Rows<'a>, keyword: usize, part: Span) {
        let (span, alias) = self.aliased(part);
        let at = if self.is(keyword, "replace") { alias } else { span.end.checked_sub(1) };
        let Some((at, name)) = at.and_then(|at| Some((at, self.name(at)?))) else { return };
        let is_qualified = span.len() > 1 && !self.is(keyword, "replace");
        let only = if is_qualified { self.refer(span.clone()).map(|found| found.column.value) } else { None };
        let is_it = |column: &Column| column.is_named(name) && only.as_ref().is_none_or(|it| *it == column.value);
        let is_shared = rows.columns.iter().filter(|it| is_it(it)).count() > 1;
        let cell = rows.columns.iter().find(|it| is_it(it)).and_then(|it| it.named_by);
        self.outline.uses.extend(cell.map(|cell| (at, Use { cell, is_item: false, is_shared })));
        let items = rows.columns.iter().filter(|it| is_it(it)).flat_map(|it| &it.item);
        self.outline.referred.extend(items.map(|(item, _)| item.start));
        if self.is(keyword, "exclude") {
            rows.columns.retain(|column| !is_it(column));
        } else if self.is(keyword, "replace") {
            let (value, _) = self.derived(span);
            rows.columns.iter_mut().filter(|it| is_it(it)).for_each(|column| column.value = value.clone());
        } else {
            for column in rows.columns.iter_mut().filter(|it| is_it(it)) {
                (column.name, column.named_by, column.item) = (alias.and_then(|at| self.name(at)), None, None);
            }
        }
    }
}
