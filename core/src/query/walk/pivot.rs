//! `PIVOT` and `UNPIVOT`, as statements and after a table.

use super::{Span, Walker, named};
use crate::query::{Column, Derivation, Kind, Rows};

const MAX_PIVOTED: usize = 10_000;

/// What is pivoted on, and the position of the bracket with its values.
type Axis = (Span, Option<usize>);

impl<'a> Walker<'a, '_> {
    /// What follows this keyword in the span, up to the next of `keywords`.
    fn section(&self, span: &Span, keyword: &str, keywords: &str) -> Option<Span> {
        let is_keyword = |at: &usize| self.is(*at, keywords) && (!self.is(*at, "group") || self.is(at + 1, "by"));
        let mut starts = self.top(span.clone()).into_iter().filter(is_keyword).skip_while(|at| !self.is(*at, keyword));
        let start = starts.next()?;
        Some(start + 1 + usize::from(self.is(start + 1, "by"))..starts.next().unwrap_or(span.end))
    }

    pub(super) fn pivot_statement(&mut self, span: Span) -> Rows<'a> {
        const KEYWORDS: &str = "on using group into order limit offset";
        self.is_followed[span.start] = true;
        let rest = self.sources(span.start + 1..span.end)..span.end;
        if !rest.is_empty() && !self.is(rest.start, KEYWORDS) {
            self.unexpected(rest.start);
        }
        let [on, using, groups, into] = ["on", "using", "group", "into"].map(|it| self.section(&rest, it, KEYWORDS));
        let rows = if self.is(span.start, "pivot pivot_wider") {
            let axis = |part: Span| match self.top(part.clone()).into_iter().rfind(|at| self.is(*at, "in")) {
                Some(at) => (part.start..at, Some(at + 1)),
                None => (part, None),
            };
            let axes: Vec<Axis> = self.split(on.unwrap_or_default()).into_iter().map(axis).collect();
            self.pivot(span.start, &axes, using.unwrap_or_default(), groups)
        } else {
            let names =
                into.map(|into| into.filter(|at| self.name(*at).is_some()).collect::<Vec<_>>()).unwrap_or_default();
            let names = names.into_iter().enumerate().filter(|(at, _)| ![0, 2].contains(at));
            let names: Vec<&str> = names.filter_map(|(_, at)| self.name(at)).collect();
            self.unpivot(on.unwrap_or_default(), if names.is_empty() { &["name", "value"] } else { &names })
        };
        let tail = self.top(rest).into_iter().find(|at| self.is(*at, "order limit offset")).unwrap_or(span.end);
        self.tail(tail..span.end, &rows);
        rows
    }

    pub(super) fn pivot_clause(&mut self, keyword: usize, inside: Span) -> Rows<'a> {
        let top = self.top(inside.clone());
        let middle = top.iter().copied().find(|at| self.is(*at, "for")).unwrap_or(inside.end);
        let (mut start, mut axes) = (middle + 1, Vec::new());
        for at in top.into_iter().filter(|at| *at > middle && self.is(*at, "in") && at + 1 < inside.end) {
            axes.push((start..at, Some(at + 1)));
            start = self.after(at + 1);
        }
        if self.is(keyword, "pivot") {
            return self.pivot(keyword, &axes, inside.start..middle, self.section(&inside, "group", "group"));
        }
        let Some((name, Some(list))) = axes.pop() else { return super::unknown() };
        let names: Vec<&str> = name.chain(inside.start..middle).filter_map(|at| self.name(at)).collect();
        self.unpivot(self.inside(list), &names)
    }

    /// The columns in sight that no word of these spans names.
    fn others(&mut self, spans: &[Span]) -> Rows<'a> {
        self.outline.has_wildcards = true;
        let mut rows = self.star();
        let is_column = |at: &usize| !self.is_before(*at, "as") && !self.is(at + 1, "( .");
        let words: Vec<&str> =
            spans.iter().cloned().flatten().filter(is_column).filter_map(|at| self.name(at)).collect();
        rows.columns.retain(|column| !words.iter().any(|word| column.is_named(word)));
        rows
    }

    fn pivot(&mut self, start: usize, axes: &[Axis], totals: Span, groups: Option<Span>) -> Rows<'a> {
        let mut value = self.value(totals.clone());
        for (on, list) in axes {
            value.add(&self.value(on.clone()), false);
            list.iter().for_each(|list| drop(self.value(*list..self.after(*list))));
            if list.is_none_or(|list| self.is_query(list)) {
                self.syntax.open_pivots.insert(on.end.saturating_sub(1));
            }
        }
        let spans: Vec<Span> = axes.iter().map(|(on, _)| on.clone()).chain([totals.clone()]).collect();
        let mut rows = self.others(&spans);
        if let Some(groups) = groups {
            let columns = self.split(groups).into_iter().filter_map(|part| Some(self.refer(part)?.column)).collect();
            rows = Rows { columns, ..Rows::default() };
        }
        if self.known.is_none() {
            self.syntax.pivoted.extend(self.pivoted_names(axes, totals).map(|names| (start, names)));
        }
        match self.known.and_then(|(syntax, _)| syntax.pivoted.get(&start)) {
            Some(names) => rows.columns.extend(names.iter().map(|name| named(name, value.clone()))),
            None => rows.rest.get_or_insert_default().add(&value, true),
        }
        rows
    }

    /// `None` unless all its values are listed as constants, and all totals but a single one have aliases.
    fn pivoted_names(&self, axes: &[Axis], totals: Span) -> Option<Vec<String>> {
        let text = |at: usize| self.tokens[at].value.clone();
        let value = |part: Span| match self.aliased(part) {
            (_, Some(alias)) => Some(text(alias)),
            (own, None) => (own.len() == 1 && self.tokens[own.start].kind != Kind::Variable).then(|| text(own.start)),
        };
        let values = |(_, list): &Axis| {
            let list = list.filter(|list| self.is(*list, "(") && !self.is_query(*list))?;
            self.split(self.inside(list)).into_iter().map(value).collect::<Option<Vec<_>>>()
        };
        let mut factors = axes.iter().map(values).collect::<Option<Vec<_>>>()?;
        let aliases: Vec<_> = self.split(totals).into_iter().map(|part| self.aliased(part).1.map(text)).collect();
        if aliases.len() > 1 || aliases.iter().any(Option::is_some) {
            factors.push(aliases.into_iter().collect::<Option<_>>()?);
        }
        let count = factors.iter().try_fold(1_usize, |count, factor| count.checked_mul(factor.len()));
        count.filter(|count| *count <= MAX_PIVOTED)?;
        factors.into_iter().reduce(|names, factor| {
            names.iter().flat_map(|name| factor.iter().map(move |part| format!("{name}_{part}"))).collect()
        })
    }

    /// `names` are those of the column of names, and then of the columns of values.
    fn unpivot(&mut self, columns: Span, names: &[&'a str]) -> Rows<'a> {
        let value = self.value(columns.clone());
        let mut rows = self.others(std::slice::from_ref(&columns));
        if self.multiplies(columns.clone()) || self.is(columns.start, "*") {
            let all = self.star();
            rows = Rows { columns: Vec::new(), rest: Some(super::everything(&all)), likely: all.columns };
        }
        let column = |(position, name): (usize, &&'a str)| -> Column<'a> {
            named(name, if position == 0 { Derivation::default() } else { value.clone() })
        };
        rows.columns.extend(names.iter().enumerate().map(column));
        rows
    }
}
