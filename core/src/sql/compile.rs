//! A flow as one CTE for each node: reads, reusable steps, and the datasets combined.

use std::collections::HashMap;

use super::answers::{Answers, Question, Stop};
use super::arithmetic::{Precision, Want, common_decimal};
use super::convert::{self, Conversion, Manner, converted};
use super::ctes::{Ctes, Relation};
use super::print::{Field, Printer, Term};
use super::quote::{Name, aliased, indented, joined, names, select};
use super::read::{self, Observed};
use super::{DataType, Kind, ORIGIN, PROBLEM};
use crate::diagnostic::{Diagnostic, Place};
use crate::flow::{Body, Bound, Flow, Node, Target};
use crate::project::{Object, SetOperator};

/// Complete once `questions` is empty. An expression that DuckDB refuses is left out, with a diagnostic.
#[derive(Debug, Default)]
pub struct Compiled {
    pub questions: Vec<Question>,
    pub diagnostics: Vec<Diagnostic>,
    pub(super) types: HashMap<Place, DataType>,
    pub(super) ctes: Ctes,
    pub(super) reads: Vec<CompiledRead>,
    pub(super) nodes: HashMap<Node, Relation>,
    /// For each join and filter, the relations that go into it, and its condition.
    pub(super) inputs: HashMap<Node, (Vec<Relation>, String)>,
    /// The conditions of the target's check constraints, by name.
    pub(super) checks: Vec<(String, String)>,
    /// The SQL of each join's condition, in reusable steps too.
    pub(super) conditions: HashMap<Place, String>,
}

#[derive(Debug)]
pub(super) struct CompiledRead {
    pub relation: Relation,
    /// The datastore's own filters.
    pub conditions: Vec<String>,
    pub origin_labels: Vec<String>,
    pub can_fail: bool,
}

impl Compiled {
    /// The type of the expression at a place, as it is computed.
    pub fn type_at(&self, place: &Place) -> Option<&DataType> {
        self.types.get(place)
    }
}

/// `observed` follows the flow's reads. Any that it lacks are taken as declared.
pub fn compile(flow: &Flow, observed: &[Observed], answers: &Answers) -> Compiled {
    let mut compiler = Compiler { flow, answers, steps: Vec::new(), origins: 0, out: Compiled::default() };
    compiler.variables();
    for index in 0..flow.reads.len() {
        compiler.read(index, observed.get(index).unwrap_or(&Observed::Declared));
    }
    for step in &flow.steps {
        let relation = compiler.body(step, Role::Step);
        compiler.steps.push(relation);
    }
    let result = compiler.body(&flow.body, Role::Interface(flow.target.as_ref()));
    compiler.out.nodes.extend(result.map(|result| (Node::Result, result)));
    flow.target.iter().for_each(|target| compiler.checks(target));
    compiler.out
}

/// Whether a body is the interface itself, whose nodes can be shown, or a step that it uses.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Interface(Option<&'a Target>),
    Step,
}

impl<'a> Role<'a> {
    pub fn target(self) -> Option<&'a Target> {
        match self {
            Self::Interface(target) => target,
            Self::Step => None,
        }
    }
}

pub(super) struct Compiler<'a> {
    pub flow: &'a Flow,
    answers: &'a Answers,
    pub steps: Vec<Option<Relation>>,
    /// How many origin columns have been named.
    pub origins: usize,
    pub out: Compiled,
}

impl Compiler<'_> {
    /// The answer, if there is a good one. A refusal is reported at `place`.
    pub fn ask(&mut self, question: Question, place: &Place) -> Option<String> {
        let answer = self.answers.ask(question, &mut self.out.questions).map(str::to_owned);
        self.settle(answer, place)
    }

    fn settle<T>(&mut self, outcome: Result<T, Stop>, place: &Place) -> Option<T> {
        if let Err(Stop::Refused(error)) = &outcome {
            self.out.diagnostics.push(place.error(error));
        }
        outcome.ok()
    }

    /// The expression over these fields, with its type.
    pub fn value(&mut self, bound: &Bound, fields: &[Field], want: Want) -> Option<(Term, DataType)> {
        let outcome =
            Printer::new(self.flow, bound, fields, self.answers, &mut self.out.questions).and_then(|mut printer| {
                let term = printer.term(&bound.expression.tree, want)?;
                Ok((printer.type_of(&term)?, term))
            });
        let (data_type, term) = self.settle(outcome, &bound.place)?;
        self.out.types.insert(bound.place.clone(), data_type.clone());
        Some((term, data_type))
    }

    pub fn condition(&mut self, bound: &Bound, fields: &[Field]) -> Option<String> {
        let (term, data_type) = self.value(bound, fields, Want::AsWritten)?;
        if data_type.kind() != Kind::Boolean {
            let error = bound.place.error(format!("a condition must be true or false, and this gives {data_type}"));
            self.out.diagnostics.push(error.hint("compare it with something"));
            return None;
        }
        Some(term.sql)
    }

    fn variables(&mut self) {
        for variable in &self.flow.variables {
            let Some(value) = &variable.value else { continue };
            let place = Place::new(Object::Settings.file()).at("variables").at(&variable.name);
            if self
                .ask(Question(convert::is_valid(value, &variable.data_type)), &place)
                .is_some_and(|valid| valid != "true")
            {
                let message = format!("`{value}` is not a value of type {} for ${}", variable.data_type, variable.name);
                self.out.diagnostics.push(place.error(message));
            }
        }
    }

    fn read(&mut self, index: usize, observed: &Observed) {
        let read = &self.flow.reads[index];
        let fields = plain_fields(read.typed_columns());
        let cte = self.out.ctes.add(&read.reference.to_string(), read::query(index, read, observed, &fields), &[]);
        let conditions = read.filters.iter().filter_map(|filter| self.condition(filter, &fields)).collect();
        let origin_labels = observed.origin_labels();
        let origins = origin_labels.first().map(|_| (ORIGIN.to_owned(), index)).into_iter().collect();
        let relation = Relation { cte, fields, origins };
        self.out.reads.push(CompiledRead {
            relation,
            conditions,
            origin_labels,
            can_fail: read::can_fail(read, observed),
        });
    }

    fn checks(&mut self, target: &Target) {
        let fields =
            plain_fields(target.datastore.columns.iter().map(|(name, column)| (name.as_str(), &column.data_type)));
        for (name, bound) in &target.checks {
            let condition = self.condition(bound, &fields);
            self.out.checks.extend(condition.map(|condition| (name.clone(), condition)));
        }
    }

    fn body(&mut self, body: &Body, role: Role) -> Option<Relation> {
        let mut parts = Vec::new();
        for (dataset, branch) in body.branches.iter().enumerate() {
            let Some(mut relation) = self.branch(body, dataset, role) else { continue };
            if let Some(target) = role.target() {
                relation = self.convert(body, &relation, target);
            }
            if let Role::Interface(_) = role {
                self.out.nodes.insert(Node::Mapping { dataset }, relation.clone());
            }
            parts.push((branch.operator, relation));
        }
        match &parts[..] {
            [] => None,
            [(_, only)] if !body.distinct => Some(only.clone()),
            _ => self.combine(body, &parts, role.target().is_some()),
        }
    }

    /// Each dataset is put into the target's types before it meets the others, so that they compare as they are stored.
    fn convert(&mut self, body: &Body, mapped: &Relation, target: &Target) -> Relation {
        let declared = body.columns.iter().filter_map(|name| target.datastore.columns.get_key_value(name));
        let declared: Vec<_> = declared.map(|(name, column)| (name.as_str(), &column.data_type)).collect();
        let conversions = declared.iter().map(|(column, to)| {
            let from = mapped.fields.iter().find(|field| field.name == *column).map_or(*to, |field| &field.data_type);
            Conversion { column, from, to, manner: Manner::Rounded, needs_value: target.datastore.needs_value(column) }
        });
        let sql = converted(&conversions.collect::<Vec<_>>(), &self.out.ctes.name(mapped), &mapped.origin_names());
        let cte = self.out.ctes.add("converted", sql, &[mapped]);
        Relation { cte, fields: plain_fields(declared.into_iter()), origins: mapped.origins.clone() }
    }

    fn combine(&mut self, body: &Body, parts: &[(SetOperator, Relation)], has_problems: bool) -> Option<Relation> {
        let fields: Vec<Field> =
            body.columns.iter().filter_map(|column| self.common_field(body, column, parts)).collect();
        let keeps_rows = !body.distinct && parts.iter().skip(1).all(|(operator, _)| *operator == SetOperator::UnionAll);
        let origins: Vec<_> =
            parts.iter().flat_map(|(_, part)| part.origins.clone()).filter(|_| keeps_rows || has_problems).collect();
        let part = |relation: &Relation, hidden: bool| {
            let value = |field: &Field| match relation.fields.iter().find(|own| own.name == field.name) {
                Some(own) if own.data_type == field.data_type => Name(&field.name).to_string(),
                _ => aliased(&format!("CAST({} AS {})", Name(&field.name), field.data_type), &field.name),
            };
            let mut items: Vec<String> = fields.iter().map(value).collect();
            if hidden {
                let own = relation.origin_names().into_iter().chain(has_problems.then(|| PROBLEM.to_owned()));
                items.extend(own.map(|name| Name(&name).to_string()));
            }
            format!("{} FROM {}", select(&items), self.out.ctes.name(relation))
        };
        let sql = if keeps_rows {
            joined(parts.iter().map(|(_, relation)| part(relation, true)), "\nUNION ALL BY NAME\n")
        } else {
            // A row with a problem stays out of the comparisons, in which it could vanish, and is added after them.
            let only =
                |test: &str| if has_problems { format!(" WHERE {} {test}", Name(PROBLEM)) } else { String::new() };
            let mut sql = part(&parts.first()?.1, false) + &only("IS NULL");
            for (operator, relation) in &parts[1..] {
                // INTERSECT binds tighter than the others, and datasets combine in order.
                if *operator == SetOperator::Intersect {
                    sql = format!("(\n{}\n)", indented(&sql));
                }
                let keyword = operator.word().replace('_', " ").to_uppercase();
                sql = format!("{sql}\n{keyword}\n{}{}", part(relation, false), only("IS NULL"));
            }
            let distinct = if body.distinct { "DISTINCT " } else { "" };
            sql = format!(
                "SELECT {distinct}{} FROM (\n{}\n)",
                names(fields.iter().map(|field| &field.name)),
                indented(&sql)
            );
            for (_, relation) in parts.iter().filter(|_| has_problems) {
                sql = format!("{sql}\nUNION ALL BY NAME\n{}{}", part(relation, true), only("IS NOT NULL"));
            }
            sql
        };
        let needs: Vec<&Relation> = parts.iter().map(|(_, relation)| relation).collect();
        let cte = (!fields.is_empty()).then(|| self.out.ctes.add(&format!("{}_combined", body.name), sql, &needs))?;
        Some(Relation { cte, fields, origins })
    }

    fn common_field(&mut self, body: &Body, column: &str, parts: &[(SetOperator, Relation)]) -> Option<Field> {
        let own = || parts.iter().flat_map(|(_, relation)| &relation.fields).filter(|field| field.name == column);
        let mut types: Vec<DataType> = own().map(|field| field.data_type.clone()).collect();
        types.dedup();
        let data_type = match &types[..] {
            [] => DataType::text(),
            [only] => only.clone(),
            _ if common_decimal(&types).is_some() => common_decimal(&types)?,
            _ => {
                let union = joined(types.iter().map(|data_type| format!("SELECT NULL::{data_type}")), " UNION ALL ");
                let place = Node::Mapping { dataset: 0 }.place(&body.name).at(column);
                DataType::reported(&self.ask(Question::type_of(&union), &place)?)
            }
        };
        let precision = own().map(|field| field.precision).max().unwrap_or(Precision::Whole);
        Some(Field { name: column.to_owned(), data_type, precision })
    }
}

fn plain_fields<'a>(columns: impl Iterator<Item = (&'a str, &'a DataType)>) -> Vec<Field> {
    columns
        .map(|(name, data_type)| Field {
            name: name.to_owned(),
            data_type: data_type.stored(),
            precision: Precision::Whole,
        })
        .collect()
}
