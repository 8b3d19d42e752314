//! One dataset as CTEs: its sources, joins, filters and mappings.

use super::answers::Question;
use super::arithmetic::{Want, steadied};
use super::compile::{Compiler, Role};
use super::ctes::Relation;
use super::print::{Field, Term, stand_in};
use super::quote::{Name, aliased, joined, select};
use super::{DataType, HIDDEN, Kind, ORIGIN};
use crate::flow::{Body, Bound, Branch, Input, Join, Level, Mapping, Node, Origin, Source};
use crate::project::JoinKind;

/// The places to which a reusable step's quotients must be right, since what will become of them isn't known.
const STEP_PLACES: u8 = 6;

impl Compiler<'_> {
    /// The mapped rows. They have every column of the body, but no field for one that is plainly NULL.
    pub(super) fn branch(&mut self, body: &Body, dataset: usize, role: Role) -> Option<Relation> {
        let prefix = if matches!(role, Role::Step) { format!("{}_", body.name) } else { String::new() };
        let branch = &body.branches[dataset];
        let mut builder =
            Builder { compiler: self, branch, dataset, role, prefix, sources: Vec::new(), joins: Vec::new() };
        for source in &branch.sources {
            let relation = builder.source(source);
            builder.sources.push(relation);
        }
        for join in &branch.joins {
            let relation = builder.join(join);
            builder.joins.push(relation);
        }
        let mut rows = builder.input(branch.root?)?;
        for filter in branch.filters.iter().filter(|filter| filter.condition.level() == Level::Row) {
            rows = builder.filter(rows, filter.index, &filter.condition);
        }
        builder.map(&rows, body)
    }
}

struct Builder<'a, 'c> {
    compiler: &'a mut Compiler<'c>,
    branch: &'a Branch,
    dataset: usize,
    role: Role<'a>,
    prefix: String,
    sources: Vec<Option<Relation>>,
    joins: Vec<Option<Relation>>,
}

impl Builder<'_, '_> {
    fn add(&mut self, name: &str, sql: String, needs: &[&Relation]) -> usize {
        self.compiler.out.ctes.add(&format!("{}{name}", self.prefix), sql, needs)
    }

    fn name(&self, relation: &Relation) -> String {
        self.compiler.out.ctes.name(relation)
    }

    fn show(&mut self, node: Node, relation: &Relation, inputs: &[&Relation], condition: &str) {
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

    fn source(&mut self, Source { alias, origin }: &Source) -> Option<Relation> {
        let (from, conditions) = match *origin {
            Origin::Read(index) => {
                self.compiler.out.reads.get(index).map(|r| (r.relation.clone(), r.conditions.clone()))?
            }
            Origin::Step(index) => (self.compiler.steps.get(index)?.clone()?, Vec::new()),
        };
        let fields: Vec<_> =
            from.fields.iter().map(|f| Field { name: format!("{alias}.{}", f.name), ..f.clone() }).collect();
        let mut origins = from.origins.clone();
        for (name, _) in &mut origins {
            self.compiler.origins += 1;
            *name = format!("{ORIGIN} {}", self.compiler.origins);
        }
        let old = from.fields.iter().map(|field| &field.name).chain(from.origins.iter().map(|(name, _)| name));
        let new = fields.iter().map(|field| &field.name).chain(origins.iter().map(|(name, _)| name));
        let mut items: Vec<String> = old.zip(new).map(|(old, new)| aliased(&Name(old).to_string(), new)).collect();
        if items.is_empty() {
            items.push(aliased("NULL", &format!("{HIDDEN} {alias}")));
        }
        let sql = format!("{}\nFROM {}{}", select(&items), self.name(&from), clause("WHERE", &conditions));
        let relation = Relation { cte: self.add(alias, sql, &[&from]), fields, origins };
        self.show(Node::Source { dataset: self.dataset, alias: alias.clone() }, &relation, &[], "");
        Some(relation)
    }

    fn join(&mut self, join: &Join) -> Option<Relation> {
        let left = self.input(join.left)?;
        let right = match join.right {
            Some(right) => Some(self.input(right)?),
            None => None,
        };
        let sides: Vec<&Relation> = std::iter::once(&left).chain(&right).collect();
        let fields: Vec<Field> = sides.iter().flat_map(|side| side.fields.clone()).collect();
        let condition = join.condition.as_ref().and_then(|bound| {
            let condition = self.compiler.condition(bound, &fields)?;
            self.compiler.out.conditions.insert(bound.place.clone(), condition.clone());
            Some(condition)
        });
        let condition = condition.unwrap_or_else(|| (join.kind == JoinKind::Cross).to_string());
        let rest = match (&right, join.kind) {
            (None, _) => format!("WHERE {condition}"),
            (Some(right), JoinKind::Cross) => format!("CROSS JOIN {}", self.name(right)),
            (Some(right), kind) => format!("{} JOIN {} ON {condition}", kind.word().to_uppercase(), self.name(right)),
        };
        let cte = self.add(&format!("join_{}", join.index + 1), format!("FROM {}\n{rest}", self.name(&left)), &sides);
        let relation = match join.kind {
            JoinKind::Semi | JoinKind::Anti => Relation { cte, ..left.clone() },
            _ => Relation { cte, fields, origins: sides.iter().flat_map(|side| side.origins.clone()).collect() },
        };
        self.show(Node::Join { dataset: self.dataset, index: join.index }, &relation, &sides, &condition);
        Some(relation)
    }

    fn filter(&mut self, rows: Relation, index: usize, bound: &Bound) -> Relation {
        let Some(condition) = self.compiler.condition(bound, &rows.fields) else { return rows };
        let sql = format!("FROM {}\nWHERE {condition}", self.name(&rows));
        let relation = Relation { cte: self.add(&format!("filter_{}", index + 1), sql, &[&rows]), ..rows.clone() };
        self.show(Node::Filter { dataset: self.dataset, index }, &relation, &[&rows], &condition);
        relation
    }

    fn map(&mut self, rows: &Relation, body: &Body) -> Option<Relation> {
        let branch = self.branch;
        let mappings = branch.mappings.iter().filter(|mapping| !mapping.value.expression.is_null());
        let mut values: Vec<_> = mappings.filter_map(|mapping| Some((mapping, self.mapping(mapping, rows)?))).collect();
        let keys = values.iter().filter(|(mapping, _)| is_key(branch, &mapping.value));
        let keys: Vec<String> = keys.map(|(_, (term, _))| term.sql.clone()).collect();
        values.retain(|(mapping, (term, _))| self.suits_groups(&mapping.value, &term.sql, &keys, rows));

        let value_of =
            |column: &String| values.iter().find(|(mapping, _)| mapping.column == *column).map(|(_, value)| value);
        let field = |name: &String| {
            value_of(name).map(|(term, data_type)| Field {
                name: name.clone(),
                data_type: data_type.clone(),
                precision: term.precision,
            })
        };
        let mut fields: Vec<Field> = body.columns.iter().filter_map(field).collect();
        let mut items = Vec::new();
        for column in &body.columns {
            let declared = self.role.target().and_then(|target| target.datastore.columns.get(column));
            let data_type = declared.map_or(DataType::text(), |column| column.data_type.stored());
            items.push(aliased(
                &value_of(column).map_or(format!("NULL::{data_type}"), |(term, _)| term.sql.clone()),
                column,
            ));
            // Where there are other datasets, they decide the type of a NULL.
            if value_of(column).is_none() && body.branches.len() == 1 && !body.distinct {
                fields.push(Field { name: column.clone(), data_type, precision: super::arithmetic::Precision::Whole });
            }
        }
        fields.sort_by_cached_key(|field| body.columns.iter().position(|column| *column == field.name));
        let origins = if branch.is_grouped { Vec::new() } else { rows.origins.clone() };
        items.extend(origins.iter().map(|(name, _)| Name(name).to_string()));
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

    fn mapping(&mut self, Mapping { column, value }: &Mapping, rows: &Relation) -> Option<(Term, DataType)> {
        let declared = self.role.target().and_then(|target| target.datastore.columns.get(column));
        let Some(to) = declared.map(|column| &column.data_type) else {
            return self.compiler.value(value, &rows.fields, Want::Stored { places: STEP_PLACES });
        };
        let want = to.exact().map_or(Want::AsWritten, |(_, places)| Want::Stored { places });
        let (term, from) = self.compiler.value(value, &rows.fields, want)?;
        // Rows are grouped by what is stored: a timestamp mapped onto a date makes one group a day.
        let is_key = is_key(self.branch, value);
        Some(match (from.kind(), to.kind(), to.exact()) {
            (Kind::Timestamp | Kind::TimestampWithZone, Kind::Date, _) if is_key && !is_whole_days(&term.sql) => {
                (Term::new(format!("CAST({} AS DATE)", term.sql)), to.clone())
            }
            (Kind::Decimal { scale, digits }, _, Some((_, places))) if is_key && places < scale => (
                Term::new(format!("round({}, {places})", steadied(term, places).sql)),
                DataType::decimal(digits, places),
            ),
            (Kind::Decimal { digits, .. }, _, Some((_, places))) => {
                let steady = steadied(term.clone(), places);
                // Rounding has changed the scale, to one that is never the target's.
                let from = if steady.sql == term.sql { from } else { DataType::decimal(digits, 10) };
                (steady, from)
            }
            _ => (term, from),
        })
    }

    /// Whether an aggregate or window uses, outside its aggregates, only what the rows are grouped by.
    fn suits_groups(&mut self, bound: &Bound, sql: &str, keys: &[String], rows: &Relation) -> bool {
        if !self.branch.is_grouped || bound.level() == Level::Row {
            return true;
        }
        let keys = if keys.is_empty() { "()".to_owned() } else { keys.join(", ") };
        let query = format!("SELECT {sql} FROM ({}) GROUP BY {keys}", stand_in(&rows.fields));
        self.compiler.ask(Question::type_of(&query), &bound.place).is_some()
    }
}

/// A constant is no key: in `GROUP BY`, a number would be taken for a position.
fn is_key(branch: &Branch, value: &Bound) -> bool {
    branch.is_grouped && value.level() == Level::Row && !value.columns.is_empty()
}

/// Such a key needs no cast, and without one a window or filter can name it as the user wrote it.
fn is_whole_days(sql: &str) -> bool {
    let unit =
        sql.to_lowercase().strip_prefix("date_trunc('").and_then(|rest| Some(rest.split_once('\'')?.0.to_owned()));
    let is_one_call = !sql.contains(") ");
    is_one_call && unit.is_some_and(|unit| ["day", "week", "month", "quarter", "year"].contains(&unit.as_str()))
}

fn clause(keyword: &str, conditions: &[String]) -> String {
    match conditions {
        [] => String::new(),
        [only] => format!("\n{keyword} {only}"),
        _ => format!("\n{keyword} {}", joined(conditions.iter().map(|condition| format!("({condition})")), "\n  AND ")),
    }
}
