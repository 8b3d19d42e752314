//! A lookup as a CTE: each row with the one row of another datastore that it matches, or with a default row.

use crate::compile::convert::{Manner, convert};
use crate::compile::ctes::Relation;
use crate::compile::dataset::builder::{Builder, clause};
use crate::compile::dataset::pin::earlier_column;
use crate::compile::dataset::search::Ranges;
use crate::compile::dataset::settings::local_in_order;
use crate::compile::default_rows::{self, MAX_VALID_TO, MISSING, NOT_ASSIGNED};
use crate::compile::expression::arithmetic::Want;
use crate::compile::expression::term::Term;
use crate::compile::value_error::{self, ValueError, first, named};
use crate::compile::{OnError, ROW_ERROR, Search, TypeQuery};
use crate::flow::{Bound, Flow, Lookup, Node, Origin, Source};
use crate::project::{Datastore, JoinKind, Role};
use crate::sql::{HIDDEN, Name, Text, aliased, indented, joined, select};
use crate::types::{DataType, Kind};

/// The hidden column that says what a lookup found for a row: `matched`, `not assigned`, `missing` or `bad value`.
pub(crate) fn outcome_column(alias: &str) -> String {
    format!("{HIDDEN} outcome {alias}")
}

/// In a traced flow: the hidden column with the values that it looked for.
pub(crate) fn sought_column(alias: &str) -> String {
    format!("{HIDDEN} sought {alias}")
}

/// Where a carried row keeps them.
pub(super) fn sought_key(flow: &Flow, lookup: &Lookup) -> String {
    format!("sought_{}", flow.lookup_mark(lookup))
}

/// How a row is matched.
struct Matching<'a> {
    lookup: &'a Lookup,
    /// What is computed for it ahead, as more columns of the rows.
    columns: Vec<String>,
    conditions: Vec<String>,
    /// What each condition compares the candidates with, or for a range each pair of them.
    wanted: Vec<String>,
    /// The values that are looked up, and their errors.
    values: Vec<String>,
    errors: Vec<String>,
}

/// How a range's open end is written.
enum OpenEnd {
    /// With an `OR`, for which DuckDB tries every pair of rows. That is quickest for a few bands, and no key.
    Tested,
    Infinite,
    /// For a type that has no value beyond all others.
    Ranked,
}

impl Builder<'_, '_> {
    /// An input, and its type.
    fn looked_for(&mut self, bound: &Bound, rows: &Relation, matching: &mut Matching) -> Option<(Term, DataType)> {
        let (value, data_type) = self.compiler.value(bound, &rows.fields, None, Want::Stored { places: 6 })?;
        let (term, error) = match self.or_as_sought(matching.lookup, matching.values.len(), &value, &data_type) {
            Some([value, error]) => {
                let column = self.compiler.hidden_name(HIDDEN);
                matching.columns.push(aliased(&value, &column));
                (Term::column(&column).typed(data_type.clone()), Some(error))
            }
            None if self.captures_errors() => (value.or_null(), value.error()),
            None => (value.term, None),
        };
        let term = term.bracketed();
        matching.errors.extend(error);
        matching.values.push(term.to_string());
        Some((term, data_type))
    }

    /// `value` lies in `[from, to)`, where NULL is an open end.
    fn within(
        &mut self,
        bound: &Bound,
        rows: &Relation,
        matching: &mut Matching,
        (ends, open): ([(String, &DataType); 2], OpenEnd),
    ) -> Option<()> {
        let (value, data_type) = self.looked_for(bound, rows, matching)?;
        let [(from, own), (to, _)] = ends;
        // A load keeps the times of versions in this form.
        let is_version = matches!(open, OpenEnd::Infinite) && matching.lookup.has_loader;
        let value =
            if is_version && data_type.kind() == Kind::TimestampWithZone { local_in_order(&value) } else { value };
        self.compiler.query(
            TypeQuery::Type(format!("SELECT a < b FROM (SELECT NULL::{data_type} AS a, NULL::{own} AS b)")),
            &bound.place,
        )?;
        matching.wanted.push(value.to_string());
        let ranked = |end: &str, rank: i8| format!("row(if({end} IS NULL, {rank}, 0), {end})");
        let own = format!("CASE WHEN {value} IS NOT NULL THEN row(0, {value}) END");
        matching.conditions.extend(match open {
            OpenEnd::Tested => {
                [format!("({from} IS NULL OR {value} >= {from})"), format!("({to} IS NULL OR {value} < {to})")]
            }
            OpenEnd::Infinite => {
                [format!("{value} >= coalesce({from}, '-infinity')"), format!("{value} < coalesce({to}, 'infinity')")]
            }
            OpenEnd::Ranked => [format!("{own} >= {}", ranked(&from, -1)), format!("{own} < {}", ranked(&to, 1))],
        });
        Some(())
    }

    fn matching<'l>(&mut self, lookup: &'l Lookup, datastore: &Datastore, rows: &Relation) -> Option<Matching<'l>> {
        let column = |name: &String| {
            Some((Name(&format!("{}.{name}", lookup.alias)).to_string(), &datastore.columns.get(name)?.data_type))
        };
        let mut matching = Matching {
            lookup,
            columns: Vec::new(),
            conditions: Vec::new(),
            wanted: Vec::new(),
            values: Vec::new(),
            errors: Vec::new(),
        };
        for (name, bound) in &lookup.matches {
            let ((value, from), (theirs, to)) = (self.looked_for(bound, rows, &mut matching)?, column(name)?);
            let value = self.compiler.respelt(bound, value, &from, to);
            // A value that the column couldn't hold matches nothing, where a cast would round it onto some member.
            let wanted = convert(&value, &from, &to.stored(), Manner::Exact).0;
            matching.conditions.push(format!("{theirs} = {wanted}"));
            matching.wanted.push(wanted.to_string());
            self.compiler.out.conditions.insert(bound.place.clone(), wanted.to_string());
        }
        if let Some((at, (from, to))) = lookup.at.as_ref().zip(datastore.validity()) {
            self.within(at, rows, &mut matching, ([column(from)?, column(to)?], OpenEnd::Infinite))?;
        }
        if let Some((value, [from, to])) = &lookup.range {
            let open = if lookup.matches.is_empty() { OpenEnd::Tested } else { OpenEnd::Ranked };
            self.within(value, rows, &mut matching, ([column(from)?, column(to)?], open))?;
        }
        Some(matching).filter(|matching| !matching.values.is_empty())
    }

    /// The rows that can be found: no default row, and without `at` only current versions, unless one is pinned.
    pub(crate) fn candidates(&mut self, lookup: &Lookup) -> Option<Relation> {
        let all = self.source(&Source { alias: lookup.alias.clone(), origin: Origin::Read(lookup.read) })?;
        let read = &self.compiler.flow.reads[lookup.read];
        let column = |role: Role| {
            read.datastore.with_role(role).map(|(name, _)| Name(&format!("{}.{name}", lookup.alias)).to_string())
        };
        let is_member = column(Role::SurrogateKey)
            .map(|key| format!("{key} IS NULL OR {key} NOT IN ({}, {})", NOT_ASSIGNED.0, MISSING.0));
        let is_open = column(Role::ValidTo).map(|to| format!("{to} IS NULL OR {to} >= {MAX_VALID_TO}"));
        let is_current = is_open.or_else(|| column(Role::Current).map(|current| format!("{current} IS NOT FALSE")));
        let is_current = is_current.filter(|_| lookup.at.is_none());
        let query = |more: &str, conditions: Vec<String>| {
            let found = Name(&found_column(&lookup.alias)).to_string();
            format!("SELECT *, true AS {found}{more}\nFROM {}{}", self.name(&all), clause("WHERE", &conditions))
        };
        let sql = query("", is_member.iter().chain(&is_current).cloned().collect());
        let versions = self.pin(lookup).and(is_current.zip(column(Role::SurrogateKey))).map(|(is_current, key)| {
            let earlier =
                aliased(&format!("CASE WHEN NOT ({is_current}) THEN {key} END"), &earlier_column(&lookup.alias));
            query(&format!(", {earlier}"), Vec::from_iter(is_member))
        });
        let candidates = Relation { cte: self.add(&format!("{}_members", lookup.alias), sql, &[&all]), ..all.clone() };
        self.watch_overlaps(lookup, &candidates);
        if let Some(ranges) = self.ranges(lookup) {
            let ctes = &self.compiler.out.ctes;
            let search = ranges.search(lookup.read, &ctes.name(&candidates), |query| ctes.with(&[&candidates], query));
            self.compiler.out.searches.push(search);
        }
        let Some(versions) = versions else { return Some(candidates) };
        Some(Relation { cte: self.add(&format!("{}_versions", lookup.alias), versions, &[&all]), ..all })
    }

    /// `None` unless it looks either by band or by time.
    fn ranges(&self, lookup: &Lookup) -> Option<Ranges> {
        let column = |name: &String| Name(&format!("{}.{name}", lookup.alias)).to_string();
        let versions = self.compiler.flow.reads[lookup.read].datastore.validity().filter(|_| lookup.at.is_some());
        let bands = lookup.range.as_ref().map(|(_, [from, to])| (from, to));
        let (from, to) = versions.xor(bands).filter(|_| self.compiler.flow.pin(lookup).is_none())?;
        Some(Ranges {
            keys: lookup.matches.iter().map(|(name, _)| column(name)).collect(),
            from: column(from),
            to: column(to),
        })
    }

    /// Bands that overlap are an error. Any other second match is a reject, which only a query that captures errors can find.
    fn watch_overlaps(&mut self, lookup: &Lookup, candidates: &Relation) {
        let read = &self.compiler.flow.reads[lookup.read];
        let column = |name: &String| Name(&format!("{}.{name}", lookup.alias)).to_string();
        let keys: Vec<String> = lookup.matches.iter().map(|(name, _)| column(name)).collect();
        let versions =
            read.datastore.validity().filter(|_| lookup.at.is_some()).map(|(from, to)| [column(from), column(to)]);
        let (ctes, given) =
            (&self.compiler.out.ctes, keys.iter().map(|key| format!("{key} IS NOT NULL")).collect::<Vec<_>>());
        let (name, reference) = (ctes.name(candidates), &read.reference);
        if let Some((_, ends)) = &lookup.range {
            let [from, to] = ends.each_ref().map(column);
            let label = read.datastore.label_column().map_or("NULL".to_owned(), column);
            let band = format!(
                "concat_ws(' ', {label}, concat('[', {from}, ', ', {to}, ')'), 'at ' || {})",
                self.compiler.out.origins_of(candidates)
            );
            let times = versions.iter().map(|[start, end]| format!("'start': {start}, 'end': {end}, "));
            let bands = format!(
                "SELECT row_number() OVER () AS n, {band} AS band, {{{}'from': {from}, 'to': {to}}} AS b, row(0{}) AS k FROM {name} WHERE coalesce({from} < {to}, true)",
                joined(times, ""),
                joined(keys.iter().map(|key| format!(", {key}")), "")
            );
            let meet = |from: &str, to: &str| {
                format!("coalesce(x.b['{from}'] < y.b['{to}'], true) AND coalesce(y.b['{from}'] < x.b['{to}'], true)")
            };
            // If any two overlap, so do two that are neighbours in order. Only versions take a look at each pair.
            let pairs = match versions {
                Some(_) => format!("x.n < y.n AND {}", meet("start", "end")),
                None => "y.place = x.place + 1".to_owned(),
            };
            let meetings = format!("{pairs} AND {}", meet("from", "to"));
            let start = Text(&format!("two bands of {reference} overlap: ")).to_string();
            let query = format!(
                "FROM (\n  WITH bands AS MATERIALIZED (SELECT *, row_number() OVER (PARTITION BY k ORDER BY b['from'] NULLS FIRST, n) AS place FROM ({bands}))\n  SELECT {start} || x.band || ' and ' || y.band\n  FROM bands AS x JOIN bands AS y ON x.k = y.k AND {meetings}\n  ORDER BY x.n, y.n LIMIT 1\n)"
            );
            let guard = (format!("Check the bands of {reference}"), ctes.with(&[candidates], &query));
            self.compiler.out.guards.push(guard);
        } else if !keys.is_empty() {
            let repeats = match versions {
                Some([from, to]) => format!(
                    "coalesce(lead(coalesce({from}, '-infinity')) OVER (PARTITION BY {} ORDER BY {from} NULLS FIRST) < coalesce({to}, 'infinity'), false)",
                    keys.join(", ")
                ),
                None => format!("row_number() OVER (PARTITION BY {}) > 1", keys.join(", ")),
            };
            let query = format!("SELECT 1 FROM {name}{}\nQUALIFY {repeats}\nLIMIT 1", clause("WHERE", &given));
            let probe = ctes.with(&[candidates], &query);
            self.compiler.out.probes.push(probe);
        }
    }

    pub(crate) fn look_up(&mut self, rows: Relation, lookup: &Lookup, candidates: &Relation) -> Relation {
        let (alias, read) = (&lookup.alias, &self.compiler.flow.reads[lookup.read]);
        let (rows, is_pinned_version) = self.with_pinned_version(rows, lookup);
        let unmatched = || Matching {
            lookup,
            columns: Vec::new(),
            conditions: vec!["false".to_owned()],
            wanted: Vec::new(),
            values: vec!["true".to_owned()],
            errors: Vec::new(),
        };
        let Matching { columns, mut conditions, wanted, values, errors, .. } =
            self.matching(lookup, &read.datastore, &rows).unwrap_or_else(unmatched);
        conditions.extend(is_pinned_version);
        let (found, row) = (Name(&found_column(alias)).to_string(), Name(&format!("{HIDDEN} row {alias}")).to_string());
        let is_unassigned = joined(values.iter().map(|value| format!("{value} IS NULL")), " OR ");
        let options = self.compiler.options;
        let must_find =
            options.on_error == OnError::Fail && !options.is_traced && self.compiler.flow.has_default_member(lookup);
        let defaulted = read
            .datastore
            .columns
            .iter()
            .filter(|(name, _)| read.datastore.is_dimension() && read.columns.contains(name));
        let defaulted = defaulted.map(|(name, column)| {
            let (field, default) =
                (format!("{alias}.{name}"), |which| default_rows::value(&read.datastore, name, column, which));
            let (unassigned, missing) = (
                default(NOT_ASSIGNED),
                if must_find { "error('a member is missing')".to_owned() } else { default(MISSING) },
            );
            aliased(
                &format!(
                    "CASE WHEN {found} THEN {} WHEN {is_unassigned} THEN {unassigned} ELSE {missing} END",
                    Name(&field)
                ),
                &field,
            )
        });
        let all = Some(joined(defaulted, ",\n"))
            .filter(|replaced| !replaced.is_empty())
            .map_or("*".to_owned(), |replaced| format!("* REPLACE (\n{}\n)", indented(&replaced)));
        let unassigned = match first(errors.clone()) {
            Some(error) => format!("if({error} IS NULL, 'not assigned', 'bad value')"),
            None => "'not assigned'".to_owned(),
        };
        let outcome =
            format!("CASE WHEN {found} THEN 'matched' WHEN {is_unassigned} THEN {unassigned} ELSE 'missing' END");
        let mut items = vec![all, aliased(&outcome, &outcome_column(alias))];
        if options.is_traced {
            let fields = values.iter().enumerate().map(|(position, value)| format!("'v{position}': {value}"));
            items.push(aliased(&format!("{{{}}}", joined(fields, ", ")), &sought_column(alias)));
        }
        let mut relation =
            Relation { origins: rows.origins.clone(), ..Relation::joined(0, JoinKind::Left, [&rows, candidates]) };
        if self.captures_errors() {
            let reason = format!(
                "{} || concat_ws(', ', {})",
                Text(&format!("more than one row of {} matches ", read.reference)),
                values.join(", ")
            );
            let second = ValueError { kind: "'lookup'", reason: &reason, seen: Some(&reason), ..ValueError::default() };
            // A row of the datastore whose key is bad may be the match of any row that has none.
            let is_compared = |name: &str| lookup.compared().any(|column| column == name);
            let keys = candidates.fields.iter().filter(|field| is_compared(&field.name[alias.len() + 1..]));
            let unread = first(named(keys.flat_map(|field| &field.errors))).map(|error| {
                format!(
                    "CASE WHEN {found} IS NULL AND NOT ({is_unassigned}) THEN (SELECT min({error}) FROM {}) END",
                    self.name(candidates)
                )
            });
            let [sought, unread] = [first(errors), unread].map(|it| it.map(|error| self.compiler.passed_on(&error)));
            let second = second.when(&format!("count(*) OVER (PARTITION BY {row}) > 1"));
            let any = first(sought.into_iter().chain([second]).chain(unread));
            let column = self.compiler.hidden_name(ROW_ERROR);
            items.push(aliased(&any.unwrap_or_else(value_error::none), &column));
            relation.fields[rows.fields.len()..].iter_mut().for_each(|field| field.errors.insert(0, column.clone()));
            relation.row_errors.push(column);
        }
        let (left, only_one) = match options.on_error {
            OnError::Fail => (self.name(&rows), String::new()),
            _ => (
                format!(
                    "(SELECT *, row_number() OVER () AS {row}{} FROM {})",
                    joined(columns.iter().map(|it| format!(", {it}")), ""),
                    self.name(&rows)
                ),
                format!("\nQUALIFY row_number() OVER (PARTITION BY {row}) = 1"),
            ),
        };
        let is_searched = options.searched & Search::bit(lookup.read) != 0 && !wanted.is_empty();
        let from = match self.ranges(lookup).filter(|_| is_searched) {
            Some(ranges) => ranges.join([&left, &self.name(candidates)], alias, &wanted),
            None => format!("{left}\nLEFT JOIN {} ON {}", self.name(candidates), conditions.join("\n  AND ")),
        };
        let sql = format!("{}\nFROM {from}{only_one}", select(&items));
        relation.cte = self.add(&format!("lookup_{alias}"), sql, &[&rows, candidates]);
        relation
    }

    pub(crate) fn show_lookup(&mut self, lookup: &Lookup, relation: &Relation) {
        self.show(Node::Lookup { dataset: self.dataset, alias: lookup.alias.clone() }, relation, &[], "");
    }
}

fn found_column(alias: &str) -> String {
    format!("{HIDDEN} found {alias}")
}
