//! A dataset's joins, filters and mappings for rows of which some are bad.
//!
//! A bad value is NULL with an error beside it, and whatever is computed from it inherits the error. No row is dropped
//! on the strength of such a value: it goes on with a row error, and ends as a reject.

use sqlparser::ast::{BinaryOperator as Op, Expr};

use crate::compile::ctes::Relation;
use crate::compile::dataset::builder::{Builder, clause};
use crate::compile::dataset::mapping::is_key;
use crate::compile::dataset::marks;
use crate::compile::expression::arithmetic::Want;
use crate::compile::expression::risk::{Hoisted, Risky};
use crate::compile::field::Field;
use crate::compile::replay::UNIT_KEY;
use crate::compile::value_error::{self, first, named};
use crate::compile::{FATAL_ERROR, ROW_ERROR};
use crate::expr::conjuncts;
use crate::flow::{Body, Bound, Join, Level, Node};
use crate::project::{JoinKind, SetOperator};
use crate::sql::{Name, aliased, select};

impl Builder<'_, '_> {
    fn conjuncts(&mut self, bound: &Bound, fields: &[Field], hoisted: Option<&mut Vec<Hoisted>>) -> Vec<Risky> {
        let parts = self.compiler.translate(bound, fields, hoisted, |translator| {
            conjuncts(&bound.expression.tree).into_iter().map(|part| translator.risky(part, Want::AsWritten)).collect()
        });
        parts.unwrap_or_default()
    }

    pub(crate) fn filter_capturing(&mut self, rows: Relation, name: &str, bound: &Bound) -> Relation {
        let parts = self.conjuncts(bound, &rows.fields, None);
        self.keep(rows, name, &parts)
    }

    /// A row goes only if a part of the condition that can be computed is not true, and never if it must fail the step.
    fn keep(&mut self, mut rows: Relation, name: &str, parts: &[Risky]) -> Relation {
        let passes = |part: &Risky| {
            part.error().map_or_else(|| part.value(), |error| format!("{} OR {error} IS NOT NULL", part.value()))
        };
        let or_fatal =
            first(named(&rows.fatal_errors)).map(|error| format!(" OR {error} IS NOT NULL")).unwrap_or_default();
        let conditions: Vec<String> = parts.iter().map(|part| passes(part) + &or_fatal).collect();
        let row_error =
            first(parts.iter().filter_map(Risky::error)).map(|error| (error, self.compiler.hidden_name(ROW_ERROR)));
        let items: Vec<_> =
            ["*".to_owned()].into_iter().chain(row_error.iter().map(|(error, name)| aliased(error, name))).collect();
        let sql = format!("{}\nFROM {}{}", select(&items), self.name(&rows), clause("WHERE", &conditions));
        rows.cte = self.add(name, sql, &[&rows]);
        rows.row_errors.extend(row_error.map(|(_, name)| name));
        rows
    }

    /// The condition, and for each side the error that keeps a row from being compared.
    pub(super) fn comparable(&mut self, bound: &Bound, sides: [&Relation; 2]) -> (String, [Option<String>; 2]) {
        let fields = [&sides[0].fields[..], &sides[1].fields[..]].concat();
        let translated = self.compiler.translate(bound, &fields, None, |translator| {
            let (mut conditions, mut parts) = (Vec::new(), Vec::new());
            for conjunct in conjuncts(&bound.expression.tree) {
                let whole = translator.risky(conjunct, Want::AsWritten)?;
                match conjunct {
                    // Each operand is tried alone, so that DuckDB still sees a comparison that it can hash or sort by.
                    Expr::BinaryOp { left, op: op @ (Op::Eq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq), right }
                        if side_of(&whole, sides).is_none() && !whole.term.has_exact_quotient() =>
                    {
                        let mut operands =
                            [translator.risky(left, Want::AsWritten)?, translator.risky(right, Want::AsWritten)?];
                        translator.make_alike(&mut operands.each_mut().map(|operand| &mut operand.term))?;
                        let sql = |part: &Risky| {
                            if side_of(part, sides).is_some() { part.value() } else { part.term.to_string() }
                        };
                        conditions.push(format!("({}) {op} ({})", sql(&operands[0]), sql(&operands[1])));
                        parts.extend(operands);
                    }
                    _ => {
                        conditions.push(format!(
                            "({})",
                            if side_of(&whole, sides).is_some() { whole.value() } else { whole.term.to_string() }
                        ));
                        parts.push(whole);
                    }
                }
            }
            Ok((conditions.join(" AND "), parts))
        });
        let (condition, parts) = translated.unwrap_or_else(|| ("false".to_owned(), Vec::new()));
        let errors = [0, 1].map(|side| {
            let own = parts.iter().filter(|part| side_of(part, sides) == Some(side)).filter_map(Risky::error);
            let inputs =
                parts.iter().flat_map(|part| &part.hazards.inputs).filter(|input| sides[side].fields.contains(input));
            first(own.chain(named(inputs.flat_map(|input| &input.errors))))
        });
        (condition, errors)
    }

    /// A row that can't be compared goes on alone, with the other side's columns unknown.
    pub(crate) fn join_capturing(&mut self, join: &Join, name: &str, sides: [&Relation; 2]) -> Relation {
        let (condition, errors) = match &join.condition {
            Some(bound) => self.comparable(bound, sides),
            None => ((join.kind == JoinKind::Cross).to_string(), [None, None]),
        };
        let names = sides.map(|side| self.name(side));
        let sound = [0, 1].map(|side| match &errors[side] {
            Some(error) => format!("(FROM {} WHERE {error} IS NULL)", names[side]),
            None => names[side].clone(),
        });
        let mut relation = Relation::joined(0, join.kind, sides);
        let mut items = vec!["*".to_owned()];
        let mut strays = String::new();
        for (side, error) in errors.iter().enumerate().filter_map(|(side, error)| Some((side, error.as_ref()?))) {
            let column = self.compiler.hidden_name(ROW_ERROR);
            if (side, join.kind) == (1, JoinKind::Anti) {
                // The bad row may be the partner of any row, and would have kept that one out.
                items.push(aliased(&format!("(SELECT min({error}) FROM {})", names[1]), &column));
                relation.fatal_errors.push(column);
                continue;
            }
            let own = if (side, join.kind) == (1, JoinKind::Semi) { "" } else { "*, " };
            strays += &format!(
                "\nUNION ALL BY NAME\nSELECT {own}{} FROM {} WHERE {error} IS NOT NULL",
                aliased(&self.compiler.passed_on(error), &column),
                names[side]
            );
            let unknown = relation
                .fields
                .iter_mut()
                .filter(|field| sides[1 - side].fields.iter().any(|other| other.name == field.name));
            unknown.for_each(|field| field.errors.push(column.clone()));
            relation.row_errors.push(column);
        }
        if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
            // These joins drop the right side's hidden columns, and its rows with a row error may be anyone's partner.
            if let Some(error) = first(named(&sides[1].row_errors)) {
                let column = self.compiler.hidden_name(FATAL_ERROR);
                items.push(aliased(&format!("(SELECT min({error}) FROM {})", sound[1]), &column));
                relation.fatal_errors.push(column);
            }
        }
        for (side, name) in sides.iter().zip(&names) {
            // A row that must fail the step does so even if the join drops it.
            if let Some(error) = first(named(&side.fatal_errors)) {
                let column = self.compiler.hidden_name(FATAL_ERROR);
                let least = aliased(&format!("min({error})"), &column);
                strays += &format!("\nUNION ALL BY NAME\nSELECT {least} FROM {name} HAVING count({error}) > 0");
                relation.fatal_errors.push(column);
            }
        }
        let kind = if join.kind == JoinKind::Cross { JoinKind::Inner } else { join.kind }.word().to_uppercase();
        let sql = format!("{}\nFROM {}\n{kind} JOIN {} ON {condition}{strays}", select(&items), sound[0], sound[1]);
        let cte = self.add(name, sql, &sides);
        self.compiler.out.comparisons.insert(cte, (condition, errors));
        Relation { cte, ..relation }
    }

    pub(crate) fn map_capturing(&mut self, mut rows: Relation, body: &Body) -> Option<Relation> {
        let (branch, mut hoisted) = (self.branch, Vec::new());
        let mappings = branch.mappings.iter().filter(|mapping| !mapping.value.expression.is_null());
        let values: Vec<_> =
            mappings.filter_map(|mapping| Some((mapping, self.mapping(mapping, &rows, Some(&mut hoisted))?))).collect();
        let filters =
            branch.filters.iter().filter(|it| it.condition.level() != Level::Row && self.applies(&it.condition));
        let filters: Vec<_> = Vec::from_iter(filters)
            .into_iter()
            .map(|filter| (filter, self.conjuncts(&filter.condition, &rows.fields, Some(&mut hoisted))))
            .collect();

        for level in [Level::Group, Level::Window] {
            let calls: Vec<&Hoisted> = hoisted.iter().filter(|call| call.level == level).collect();
            if level == Level::Group && branch.is_grouped {
                let keys = values.iter().filter(|(mapping, _)| is_key(branch, mapping));
                rows = self.groups(rows, &keys.map(|(_, (key, _))| key).collect::<Vec<_>>(), &calls);
            } else if !calls.is_empty() && self.compiler.replay.is_some() {
                rows = self.kept_windows(rows, &calls);
            } else if !calls.is_empty() {
                rows = self.windows(rows, &calls);
            }
            for (filter, parts) in filters.iter().filter(|(filter, _)| filter.condition.level() == level) {
                let kept = self.keep(rows.clone(), &format!("filter_{}", filter.index + 1), parts);
                let node = Node::Filter { dataset: self.dataset, index: filter.index };
                marks::record(self, &node, &kept, &[&rows], branch.is_grouped);
                rows = kept;
            }
        }

        let typed = values.iter().map(|(mapping, (value, data_type))| {
            (value.value(), Field { precision: value.term.precision, ..Field::new(&mapping.column, data_type) })
        });
        let (mut items, mut fields) = self.result(body, &rows, typed.collect());
        let mut errors = Vec::new();
        for column in &body.columns {
            let error =
                values.iter().find(|(mapping, _)| mapping.column == *column).and_then(|(_, (value, _))| value.error());
            items.push(aliased(&error.clone().unwrap_or_else(value_error::none), &value_error::column_for(column)));
            errors.extend(error);
        }
        fields.iter_mut().for_each(|field| field.errors = vec![value_error::column_for(&field.name)]);
        // A bad row that was to be taken away may be the twin of any row that stays.
        let is_subtracted = self.dataset > 0 && branch.operator == SetOperator::Except;
        let subtracted = named(&rows.row_errors).chain(errors).filter(|_| is_subtracted);
        items.push(aliased(
            &first(named(&rows.fatal_errors).chain(subtracted)).unwrap_or_else(value_error::none),
            FATAL_ERROR,
        ));
        items.push(aliased(&first(named(&rows.row_errors)).unwrap_or_else(value_error::none), ROW_ERROR));
        items.extend(named(&rows.origin_names()));
        let trace = self.trace(body, &rows, Some(&hoisted));
        items.extend(trace.iter().map(|(column, sql)| aliased(sql, column)));
        let sql = format!("{}\nFROM {}", select(&items), self.name(&rows));
        let cte = (!body.columns.is_empty()).then(|| self.add("mapped", sql, &[&rows]))?;
        Some(Relation {
            cte,
            fields,
            origins: rows.origins,
            row_errors: vec![ROW_ERROR.to_owned()],
            fatal_errors: vec![FATAL_ERROR.to_owned()],
            trace: trace.into_iter().map(|(column, _)| column).collect(),
            ..Relation::default()
        })
    }

    /// A bad row spoils its whole group. Outside an aggregate, any row of a group stands for all.
    fn groups(&mut self, rows: Relation, keys: &[&Risky], calls: &[&Hoisted]) -> Relation {
        let mut kept: Vec<&String> =
            rows.fields.iter().flat_map(|field| [&field.name].into_iter().chain(&field.errors)).collect();
        kept.sort();
        kept.dedup();
        let mut items: Vec<_> = kept.into_iter().map(|name| aliased(&format!("first({})", Name(name)), name)).collect();
        items.extend(calls.iter().flat_map(|call| computed(call, &rows, "")));
        items.extend(self.trace_groups(&rows));
        let key_error = first(keys.iter().filter_map(|key| key.error()));
        let mut summed = |stem: &str, error: Option<String>| {
            let (error, name) = (error?, self.compiler.hidden_name(stem));
            items.push(aliased(&value_error::among(&error, &[], ""), &name));
            Some(name)
        };
        let row_errors = summed(ROW_ERROR, first(named(&rows.row_errors))).into_iter().collect();
        let fatal_errors =
            summed(FATAL_ERROR, first(named(&rows.fatal_errors).chain(key_error.clone()))).into_iter().collect();
        let (mut keys, mut from) = (Vec::from_iter(keys.iter().map(|key| key.value())), self.name(&rows));
        if self.compiler.replay.is_none() {
            keys.extend(key_error.map(|error| format!("{error} IS NULL")));
        } else {
            // A carried group stays in one piece unless each of its rows can be placed.
            if let Some(error) = key_error {
                let is_whole = Name("#sw is whole");
                from =
                    format!("(SELECT *, count({error}) OVER (PARTITION BY {UNIT_KEY}) > 0 AS {is_whole} FROM {from})");
                keys = keys.iter().map(|key| format!("CASE WHEN NOT {is_whole} THEN {key} END")).collect();
            }
            keys.push(UNIT_KEY.to_string());
        }
        let keys = if keys.is_empty() { "()".to_owned() } else { keys.join(", ") };
        let cte = self.add("groups", format!("{}\nFROM {from}\nGROUP BY {keys}", select(&items)), &[&rows]);
        Relation { cte, fields: rows.fields, row_errors, fatal_errors, ..Relation::default() }
    }

    /// A bad row spoils its whole partition, and one whose partition can't be told spoils all.
    fn windows(&mut self, mut rows: Relation, calls: &[&Hoisted]) -> Relation {
        let mut items = vec!["*".to_owned()];
        for call in calls {
            let partition = if call.call.partition.is_empty() {
                String::new()
            } else {
                format!("PARTITION BY {}", call.call.partition.join(", "))
            };
            items.extend(computed(call, &rows, &format!(" OVER ({partition})")));
        }
        if let Some(error) = first(calls.iter().filter_map(|call| call.call.partition_error.clone())) {
            let name = self.compiler.hidden_name(FATAL_ERROR);
            items.push(aliased(&format!("min({error}) OVER ()"), &name));
            rows.fatal_errors.push(name);
        }
        rows.cte = self.add("windows", format!("{}\nFROM {}", select(&items), self.name(&rows)), &[&rows]);
        rows
    }
}

/// A hoisted function, and its error.
fn computed(call: &Hoisted, rows: &Relation, over: &str) -> [String; 2] {
    let error = first(call.call.error.clone().into_iter().chain(named(&rows.row_errors)));
    let error = error.map_or_else(value_error::none, |error| value_error::among(&error, &call.call.inputs, over));
    [aliased(&call.term.to_string(), &call.field.name), aliased(&error, &value_error::column_for(&call.field.name))]
}

/// The side of a join that has all of a part's columns.
fn side_of(part: &Risky, sides: [&Relation; 2]) -> Option<usize> {
    sides.iter().position(|side| part.hazards.inputs.iter().all(|input| side.fields.contains(input)))
}
