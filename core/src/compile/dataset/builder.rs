//! One dataset as CTEs: its sources, joins and filters.

use crate::compile::compiler::{Compiler, Role};
use crate::compile::constraint::Violation;
use crate::compile::ctes::Relation;
use crate::compile::dataset::marks::{self, MARKS};
use crate::compile::dataset::trace::PRESENT;
use crate::compile::dataset::{erasure, inbox};
use crate::compile::trace::{KEY, of_source};
use crate::compile::value_error::{ValueError, first, named};
use crate::compile::{OnError, Options, ROW_ERROR};
use crate::flow::{Body, Bound, Branch, Input, Join, Level, Lookup, Node, Origin, Source};
use crate::project::JoinKind;
use crate::sql::{HIDDEN, Name, Text, aliased, any, joined, select};

/// The mapped rows. They have every column of the body, but no field for one that is plainly NULL.
pub(crate) fn branch(compiler: &mut Compiler, body: &Body, dataset: usize, role: Role) -> Option<Relation> {
    let prefix = if matches!(role, Role::Step) { format!("{}_", body.name) } else { String::new() };
    let (branch, mut builder) = (&body.branches[dataset], Builder::new(compiler, body, dataset, role, prefix));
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
    rows = erasure::exchange_tokens(&mut builder, rows);
    for filter in branch.filters.iter().filter(|filter| filter.condition.level() == Level::Row) {
        if builder.applies(&filter.condition) {
            rows = builder.filter(rows, filter.index, &filter.condition);
        }
    }
    let rows = erasure::before_mapping(&mut builder, body, rows);
    if builder.captures_errors() { builder.map_capturing(rows, body) } else { builder.map(&rows, body) }
}

/// The rows of one source of a query. Nothing is traced through a query, so they take nothing along.
pub(crate) fn input_of_query(compiler: &mut Compiler, body: &Body, source: &Source) -> Option<Relation> {
    let options = compiler.options;
    compiler.options = Options { is_traced: false, corrects: false, is_marked: false, ..options };
    let mut builder = Builder::new(compiler, body, 0, Role::Step, "sql_".to_owned());
    let rows = builder.source(source).map(|rows| erasure::before_mapping(&mut builder, body, rows));
    compiler.options = options;
    rows
}

pub(crate) struct Builder<'a, 'c> {
    pub compiler: &'a mut Compiler<'c>,
    /// The name of the interface or step.
    pub body: &'a str,
    pub branch: &'a Branch,
    pub dataset: usize,
    pub role: Role<'a>,
    prefix: String,
    pub sources: Vec<Option<Relation>>,
    joins: Vec<Option<Relation>>,
    /// The row errors that say that a row couldn't be joined.
    pub join_errors: Vec<String>,
    pub(super) erased: erasure::Members,
    /// Each field in which an erased member's key has become a token, with the hidden column that has it as it was read.
    pub(super) tokens: Vec<[String; 2]>,
}

impl<'a, 'c> Builder<'a, 'c> {
    fn new(compiler: &'a mut Compiler<'c>, body: &'a Body, dataset: usize, role: Role<'a>, prefix: String) -> Self {
        let (branch, (sources, joins, join_errors, erased, tokens)) = (&body.branches[dataset], Default::default());
        Self { compiler, body: &body.name, branch, dataset, role, prefix, sources, joins, join_errors, erased, tokens }
    }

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
        marks::record(self, &node, relation, inputs, false);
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
        let rows = self.named(source, from);
        Some(erasure::with_tokens(self, source, rows))
    }

    /// A source's rows under its alias, without those that its datastore filters out.
    pub fn named(&mut self, Source { alias, origin }: &Source, mut from: Relation) -> Relation {
        let is_replayed = from.trace.iter().any(|column| column == KEY.0);
        if self.compiler.options.corrects
            && let Some(read) = self.compiler.kept_read(*origin)
            && self.branch.sources.iter().any(|source| source.alias == *alias)
        {
            from = self.corrected(from, &read, alias);
        }
        if let Origin::Read(index) = *origin {
            from = self.constrained(from, index, alias);
        }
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
        if self.compiler.options.is_marked {
            relation.trace.retain(|column| column != MARKS.0);
            items.push(marks::of_alias(self, alias, *origin));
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

    /// A row that breaks a constraint of its source is spoiled as a whole.
    fn constrained(&mut self, mut rows: Relation, read: usize, alias: &str) -> Relation {
        let (read, out) = (&self.compiler.flow.reads[read], &self.compiler.out);
        let broken: Vec<_> = read.constraints.iter().map(|it| (it, out.violation(it, &|_| String::new()))).collect();
        if broken.is_empty() || self.compiler.options.on_error == OnError::Null {
            return rows;
        }
        if !self.captures_errors() {
            let is_broken = any(broken.into_iter().map(|(_, it)| it.condition));
            let probe =
                out.ctes.with(&[&rows], &format!("SELECT 1 FROM {} WHERE {is_broken} LIMIT 1", self.name(&rows)));
            self.compiler.out.probes.push(probe);
            return rows;
        }
        let errors = broken.iter().flat_map(|(constraint, Violation { condition, reason, .. })| {
            let inputs =
                rows.fields.iter().filter(|it| constraint.columns.contains(&it.name)).flat_map(|it| &it.errors);
            let (kind, reason) = (
                Text(&constraint.name).to_string(),
                format!("{} || {reason}", Text(&format!("in {}, ", read.reference))),
            );
            named(inputs).chain([ValueError { kind: &kind, reason: &reason, ..ValueError::default() }.when(condition)])
        });
        let (error, column) = (first(errors).unwrap_or_default(), self.compiler.hidden_name(ROW_ERROR));
        let sql = format!("SELECT *, {}\nFROM {}", aliased(&error, &column), self.name(&rows));
        rows.cte = self.add(&format!("{alias}_checked"), sql, &[&rows]);
        rows.row_errors.push(column);
        rows
    }

    fn join(&mut self, join: &Join) -> Option<Relation> {
        let (left, name) = (self.input(join.left)?, format!("join_{}", join.index + 1));
        let node = Node::Join { dataset: self.dataset, index: join.index };
        let Some(right) = join.right else {
            return Some(match &join.condition {
                Some(condition) => {
                    inbox::note_dropped(self, join, &[&left]);
                    self.restrict(left, node, &name, condition)
                }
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
        inbox::note_dropped(self, join, &sides);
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
}

pub(crate) fn clause(keyword: &str, conditions: &[String]) -> String {
    match conditions {
        [] => String::new(),
        [only] => format!("\n{keyword} {only}"),
        _ => format!("\n{keyword} {}", joined(conditions.iter().map(|condition| format!("({condition})")), "\n  AND ")),
    }
}
