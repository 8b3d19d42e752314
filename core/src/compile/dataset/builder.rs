//! One dataset as CTEs: its sources, joins, filters and mappings.

use crate::compile::OnError;
use crate::compile::compiler::{Compiler, Role};
use crate::compile::ctes::Relation;
use crate::compile::dataset::trace::PRESENT;
use crate::compile::expression::arithmetic::{Want, steadied};
use crate::compile::expression::risk::{Hoisted, Risky};
use crate::compile::expression::term::{self, Term};
use crate::compile::field::{Field, field_name, stand_in};
use crate::compile::trace::{KEY, of_source};
use crate::compile::type_cache::TypeQuery;
use crate::flow::{
    Body, Bound, Branch, ColumnUse, Input, Join, Level, Lookup, Mapping, Node, Origin, SOUGHT, Source, is_bookkeeping,
};
use crate::project::JoinKind;
use crate::sql::{HIDDEN, Name, aliased, joined, names, select};
use crate::types::{DataType, Kind};

/// The places to which a reusable step's quotients must be right, since what will become of them isn't known.
const STEP_PLACES: u8 = 6;

/// The digits of a decimal that DuckDB keeps in 64 bits.
const NARROW_DIGITS: u8 = 18;

/// The mapped rows. They have every column of the body, but no field for one that is plainly NULL.
pub(crate) fn branch(compiler: &mut Compiler, body: &Body, dataset: usize, role: Role) -> Option<Relation> {
    let prefix = if matches!(role, Role::Step) { format!("{}_", body.name) } else { String::new() };
    let (branch, sources, joins, join_errors) = (&body.branches[dataset], Vec::new(), Vec::new(), Vec::new());
    let mut builder = Builder { compiler, branch, dataset, role, prefix, sources, joins, join_errors };
    let mut rows =
        if builder.compiler.replay.is_some() { builder.replayed_rows(&body.name) } else { builder.joined_rows() }?;
    for lookup in &branch.lookups {
        if branch.sources.iter().any(|source| builder.is_early(lookup, &source.alias)) {
            continue;
        }
        let Some(candidates) = builder.candidates(lookup) else { continue };
        rows = builder.look_up(rows, lookup, &candidates);
        rows = builder.keep_match(rows, lookup);
        builder.show_lookup(lookup, &rows);
    }
    for filter in branch.filters.iter().filter(|filter| filter.condition.level() == Level::Row) {
        if builder.applies(&filter.condition) {
            rows = builder.filter(rows, filter.index, &filter.condition);
        }
    }
    if builder.captures_errors() { builder.map_capturing(rows, body) } else { builder.map(&rows, body) }
}

pub(crate) struct Builder<'a, 'c> {
    pub compiler: &'a mut Compiler<'c>,
    pub branch: &'a Branch,
    pub dataset: usize,
    pub role: Role<'a>,
    prefix: String,
    pub sources: Vec<Option<Relation>>,
    joins: Vec<Option<Relation>>,
    /// The row errors that say that a row couldn't be joined.
    pub join_errors: Vec<String>,
}

impl Builder<'_, '_> {
    fn joined_rows(&mut self) -> Option<Relation> {
        let branch = self.branch;
        for source in &branch.sources {
            let mut relation = self.source(source);
            let early: Vec<_> = branch.lookups.iter().filter(|it| self.is_early(it, &source.alias)).collect();
            for lookup in early {
                let candidates = self.candidates(lookup);
                relation = relation.zip(candidates).map(|(rows, found)| self.look_up(rows, lookup, &found));
            }
            self.sources.push(relation);
        }
        for join in &branch.joins {
            let relation = self.join(join);
            self.joins.push(relation);
        }
        let rows = self.input(branch.root?)?;
        let is_new = |error: &&String| self.sources.iter().flatten().all(|source| !source.row_errors.contains(error));
        self.join_errors = rows.row_errors.iter().filter(is_new).cloned().collect();
        Some(rows)
    }

    /// A lookup by time or band is slow, so it comes before the joins if it can: an order then needs it once, and not
    /// for each of its lines.
    fn is_early(&self, lookup: &Lookup, alias: &str) -> bool {
        let is_own = |input: &Bound| input.columns.iter().all(|used| used.alias.as_deref() == Some(alias));
        self.compiler.options.is_direct
            && (lookup.is_ranged() && self.branch.joins.iter().all(|join| join.kind == JoinKind::Inner))
            && (lookup.inputs().all(is_own) && lookup.inputs().any(|input| !input.columns.is_empty()))
    }

    /// In 64 bits, DuckDB's own arithmetic is exact or fails, and is several times as quick as in 128.
    fn can_stay_narrow(&self, mapping: &Mapping, rows: &Relation) -> bool {
        let is_narrow = |used: &ColumnUse| {
            let field = rows.fields.iter().find(|field| field.name == field_name(used));
            field.and_then(|field| field.data_type.exact()).is_some_and(|(digits, _)| digits <= NARROW_DIGITS)
        };
        self.compiler.options.is_direct
            && (mapping.value.columns.iter().all(is_narrow) && !is_key(self.branch, mapping))
            && mapping.value.expression.is_plain_arithmetic()
    }

    pub fn applies(&self, filter: &Bound) -> bool {
        self.compiler.replay.as_ref().is_none_or(|replay| replay.applies(filter))
    }

    pub fn captures_errors(&self) -> bool {
        self.compiler.options.on_error == OnError::Capture
    }

    pub fn add(&mut self, name: &str, sql: String, needs: &[&Relation]) -> usize {
        self.compiler.out.ctes.add(&format!("{}{name}", self.prefix), sql, needs)
    }

    pub fn name(&self, relation: &Relation) -> String {
        self.compiler.out.ctes.name(relation)
    }

    pub fn show(&mut self, node: Node, relation: &Relation, inputs: &[&Relation], condition: &str) {
        if let Role::Interface(_) = self.role {
            let inputs = inputs.iter().copied().cloned().collect();
            self.compiler.out.inputs.insert(node.clone(), (inputs, condition.to_owned()));
            self.compiler.out.nodes.insert(node, relation.clone());
        }
    }

    fn input(&self, input: Input) -> Option<Relation> {
        match input {
            Input::Source(index) => self.sources.get(index)?.clone(),
            Input::Join(index) => self.joins.get(index)?.clone(),
        }
    }

    pub fn source(&mut self, source: &Source) -> Option<Relation> {
        let from = match source.origin {
            Origin::Read(index) => self.compiler.out.reads.get(index)?.relation.clone(),
            Origin::Step(index) => self.compiler.steps.get(index)?.clone()?,
        };
        Some(self.named(source, from))
    }

    /// A source's rows under its alias, without those that its datastore filters out.
    pub fn named(&mut self, Source { alias, origin }: &Source, mut from: Relation) -> Relation {
        let is_replayed = from.trace.iter().any(|column| column == KEY.0);
        let mut filters = match *origin {
            Origin::Read(index) => Vec::from_iter(&self.compiler.flow.reads[index].filters),
            Origin::Step(_) => Vec::new(),
        };
        filters.retain(|filter| !is_replayed || self.applies(filter));
        let mut conditions = Vec::new();
        for filter in filters {
            match self.compiler.out.conditions.get(&filter.place) {
                Some(_) if self.captures_errors() => {
                    from = self.filter_capturing(from, &format!("{alias}_filter"), filter)
                }
                condition => conditions.extend(condition.cloned()),
            }
        }
        let (mut relation, mut items) = (from.clone(), Vec::new());
        for field in &mut relation.fields {
            let old = std::mem::take(&mut field.name);
            field.name = format!("{alias}.{old}");
            items.push(aliased(&Name(&old).to_string(), &field.name));
        }
        let mut renamed = std::collections::HashMap::new();
        for name in relation.hidden_mut() {
            let new = renamed.entry(name.clone()).or_insert_with(|| {
                let new = self.compiler.hidden_name(name);
                items.push(aliased(&Name(name).to_string(), &new));
                new
            });
            name.clone_from(new);
        }
        if self.compiler.options.is_traced && self.branch.sources.iter().any(|source| source.alias == *alias) {
            let trace = relation
                .trace
                .drain(..)
                .map(|column| aliased(&Name(&column).to_string(), &of_source(Name(&column), alias)));
            items.extend(trace.chain([aliased("true", &of_source(PRESENT, alias))]));
        }
        if items.is_empty() {
            items.push(aliased("NULL", &format!("{HIDDEN} {alias}")));
        }
        let sql = format!("{}\nFROM {}{}", select(&items), self.name(&from), clause("WHERE", &conditions));
        relation.cte = self.add(alias, sql, &[&from]);
        self.show(Node::Source { dataset: self.dataset, alias: alias.clone() }, &relation, &[], "");
        relation
    }

    fn join(&mut self, join: &Join) -> Option<Relation> {
        let (left, name) = (self.input(join.left)?, format!("join_{}", join.index + 1));
        let node = Node::Join { dataset: self.dataset, index: join.index };
        let Some(right) = join.right else {
            return Some(match &join.condition {
                Some(condition) => self.restrict(left, node, &name, condition),
                None => left,
            });
        };
        let sides = [&left, &self.input(right)?];
        let fields = [&sides[0].fields[..], &sides[1].fields[..]].concat();
        let condition = join.condition.as_ref().and_then(|bound| self.compiler.condition(bound, &fields));
        let condition = condition.unwrap_or_else(|| (join.kind == JoinKind::Cross).to_string());
        let relation = if self.captures_errors() {
            self.join_capturing(join, &name, sides)
        } else {
            let on = if join.kind == JoinKind::Cross { String::new() } else { format!(" ON {condition}") };
            let sql = format!(
                "FROM {}\n{} JOIN {}{on}",
                self.name(sides[0]),
                join.kind.word().to_uppercase(),
                self.name(sides[1])
            );
            Relation::joined(self.add(&name, sql, &sides), join.kind, sides)
        };
        self.show(node, &relation, &sides, &condition);
        Some(relation)
    }

    fn filter(&mut self, rows: Relation, index: usize, bound: &Bound) -> Relation {
        self.restrict(rows, Node::Filter { dataset: self.dataset, index }, &format!("filter_{}", index + 1), bound)
    }

    fn restrict(&mut self, rows: Relation, node: Node, name: &str, bound: &Bound) -> Relation {
        let Some(condition) = self.compiler.condition(bound, &rows.fields) else { return rows };
        let relation = if self.captures_errors() {
            self.filter_capturing(rows.clone(), name, bound)
        } else {
            Relation {
                cte: self.add(name, format!("FROM {}\nWHERE {condition}", self.name(&rows)), &[&rows]),
                ..rows.clone()
            }
        };
        self.show(node, &relation, &[&rows], &condition);
        relation
    }

    /// The value of [`SOUGHT`]. `None` unless a lookup gives this dataset part of its key.
    fn sought(&self, key: &[String], rows: &Relation) -> Option<String> {
        let values = self.branch.looked_up().filter(|it| key.contains(&it.column)).map(|it| &it.value);
        let lookups = self.branch.lookups_behind(values);
        let used = lookups.iter().flat_map(|(_, lookup)| lookup.inputs()).flat_map(|input| &input.columns);
        let used: Vec<String> = used.filter(|used| !self.branch.is_lookup(used)).map(field_name).collect();
        let is_there = used.iter().all(|name| rows.fields.iter().any(|field| field.name == *name));
        (is_there && !used.is_empty() && !self.branch.is_grouped)
            .then(|| format!("CAST(row({}) AS VARCHAR)", names(used)))
    }

    /// The items and fields of the body's columns, from the SQL and field of those that have a value.
    pub fn result(&self, body: &Body, rows: &Relation, mut values: Vec<(String, Field)>) -> (Vec<String>, Vec<Field>) {
        let sought = self.role.target().and_then(|target| self.sought(&target.key.as_ref()?.columns, rows));
        values.extend(sought.map(|sql| (sql, Field::new(SOUGHT, &DataType::text()))));
        let (mut items, mut fields) = (Vec::new(), Vec::new());
        for column in &body.columns {
            let value = values.iter().find(|(_, field)| field.name == *column).cloned();
            let declared = self.role.target().and_then(|target| target.datastore.columns.get(column));
            let null = Field::new(column, &declared.map_or(DataType::text(), |column| column.data_type.clone()));
            // Where there are other datasets, they decide the type of a NULL.
            let has_type = value.is_some() || body.branches.len() == 1;
            let (sql, field) = value.unwrap_or_else(|| (format!("NULL::{}", null.data_type), null));
            items.push(aliased(&sql, column));
            fields.extend(has_type.then_some(field));
        }
        (items, fields)
    }

    fn map(&mut self, rows: &Relation, body: &Body) -> Option<Relation> {
        let branch = self.branch;
        let mappings = branch.mappings.iter().filter(|mapping| !mapping.value.expression.is_null());
        let mut values: Vec<_> =
            mappings.filter_map(|mapping| Some((mapping, self.mapping(mapping, rows, None)?))).collect();
        let keys = values.iter().filter(|(mapping, _)| is_key(branch, mapping));
        let keys: Vec<String> = keys.map(|(_, (key, _))| key.term.to_string()).collect();
        values.retain(|(mapping, (value, _))| {
            is_key(branch, mapping) || self.suits_groups(&mapping.value, &value.term.to_string(), &keys, rows)
        });
        let typed = values.into_iter().map(|(mapping, (Risky { term, .. }, data_type))| {
            (term.to_string(), Field { precision: term.precision, ..Field::new(&mapping.column, &data_type) })
        });
        let (mut items, fields) = self.result(body, rows, typed.collect());
        let origins = if branch.is_grouped { Vec::new() } else { rows.origins.clone() };
        items.extend(origins.iter().map(|(name, _)| Name(name).to_string()));
        let trace = self.trace(body, rows, None);
        items.extend(trace.iter().map(|(column, sql)| aliased(sql, column)));
        let grouping = match &keys[..] {
            _ if !branch.is_grouped => String::new(),
            [] => "\nGROUP BY ()".to_owned(),
            keys => format!("\nGROUP BY {}", keys.join(", ")),
        };
        let start = format!("{}\nFROM {}{grouping}", select(&items), self.name(rows));

        // A filter on groups or windows is a clause of this query, so its node is the query up to that clause.
        let mut relation = Relation {
            cte: (!body.columns.is_empty()).then(|| self.add("mapped", start.clone(), &[rows]))?,
            fields,
            origins,
            trace: trace.into_iter().map(|(column, _)| column).collect(),
            ..rows.clone()
        };
        let (mut having, mut qualify) = (Vec::new(), Vec::new());
        for filter in branch.filters.iter().filter(|filter| filter.condition.level() != Level::Row) {
            let condition = self.compiler.condition(&filter.condition, &rows.fields);
            let Some(condition) = condition.filter(|sql| self.suits_groups(&filter.condition, sql, &keys, rows)) else {
                continue;
            };
            (if filter.condition.level() == Level::Group { &mut having } else { &mut qualify }).push(condition.clone());
            let sql = format!("{start}{}{}", clause("HAVING", &having), clause("QUALIFY", &qualify));
            let kept =
                Relation { cte: self.add(&format!("filter_{}", filter.index + 1), sql, &[rows]), ..relation.clone() };
            self.show(Node::Filter { dataset: self.dataset, index: filter.index }, &kept, &[&relation], &condition);
            relation = kept;
        }
        Some(relation)
    }

    pub fn mapping(
        &mut self,
        mapping: &Mapping,
        rows: &Relation,
        hoisted: Option<&mut Vec<Hoisted>>,
    ) -> Option<(Risky, DataType)> {
        let declared = self.role.target().and_then(|target| target.datastore.columns.get(&mapping.column));
        let to = declared.map(|column| &column.data_type);
        let places = to.map_or(Some(STEP_PLACES), |to| to.exact().map(|(_, places)| places));
        let want = match places {
            Some(_) if to.is_some() && self.can_stay_narrow(mapping, rows) => Want::Narrow,
            Some(places) => Want::Stored { places },
            None => Want::AsWritten,
        };
        let (mut value, mut from) = self.compiler.value(&mapping.value, &rows.fields, hoisted, want)?;
        if let Some((to, target)) = to.zip(self.role.target()) {
            (value.term, from) = self.as_setting(target, mapping, value.term, from)?;
            (value.term, from) = Self::as_stored(value.term, from, to, is_key(self.branch, mapping));
        }
        Some((value, from))
    }

    fn as_stored(term: Term, from: DataType, to: &DataType, is_key: bool) -> (Term, DataType) {
        // Rows are grouped by what is stored: a timestamp mapped onto a date makes one group a day.
        match (from.kind(), to.kind(), to.exact()) {
            (Kind::Timestamp | Kind::TimestampWithZone, Kind::Date, _) if is_key && !is_whole_days(&term) => {
                (term.cast(to), to.clone())
            }
            // On a wide decimal, `round` is also three times as quick as a cast.
            (Kind::Decimal { scale, digits }, _, Some((_, places))) if places < scale && (is_key || digits > 18) => (
                Term::call("round", [&steadied(term, places), &Term::number(places)]),
                DataType::decimal(digits, places),
            ),
            _ => (term, from),
        }
    }

    /// Whether a value that is no key uses, outside its aggregates, only what the rows are grouped by.
    fn suits_groups(&mut self, bound: &Bound, sql: &str, keys: &[String], rows: &Relation) -> bool {
        if !self.branch.is_grouped || bound.columns.is_empty() {
            return true;
        }
        let keys = if keys.is_empty() { "()".to_owned() } else { keys.join(", ") };
        let query = format!("SELECT {sql} FROM ({}) GROUP BY {keys}", stand_in(&rows.fields));
        self.compiler.query(TypeQuery::Type(query), &bound.place).is_some()
    }
}

/// A constant is no key: in `GROUP BY`, a number would be taken for a position. Nor is `changed_on` or its like, which
/// would split the groups.
pub(crate) fn is_key(branch: &Branch, Mapping { column, value }: &Mapping) -> bool {
    branch.is_grouped && value.level() == Level::Row && !value.columns.is_empty() && !is_bookkeeping(column)
}

/// Such a key needs no cast, and without one a window or filter can name it as the user wrote it.
fn is_whole_days(key: &Term) -> bool {
    let Some(term::Node::Text(unit)) = key.children().first().map(Term::node) else { return false };
    key.is_call_of("date_trunc") && ["day", "week", "month", "quarter", "year"].contains(&unit.to_lowercase().as_str())
}

pub(crate) fn clause(keyword: &str, conditions: &[String]) -> String {
    match conditions {
        [] => String::new(),
        [only] => format!("\n{keyword} {only}"),
        _ => format!("\n{keyword} {}", joined(conditions.iter().map(|condition| format!("({condition})")), "\n  AND ")),
    }
}
