//! An interface's datasets as one result.

use super::answers::Question;
use super::arithmetic::{Precision, common_decimal};
use super::compile::Compiler;
use super::ctes::Relation;
use super::fault::{self, named};
use super::print::Field;
use super::quote::{Name, aliased, indented, joined, names, select};
use super::{DOUBT, DataType, Mode, PROBLEM, UNTOLD};
use crate::flow::{Body, Node};
use crate::project::SetOperator;

type Parts<'a> = &'a [(SetOperator, Relation)];

impl Compiler<'_> {
    pub(super) fn combine(&mut self, body: &Body, parts: Parts, has_target: bool) -> Option<Relation> {
        let mut fields: Vec<Field> =
            body.columns.iter().filter_map(|column| self.common_field(body, column, parts)).collect();
        let first = &parts.first()?.1;
        let faults: Vec<String> = match (self.mode, has_target) {
            (Mode::Careful, true) => vec![PROBLEM.to_owned()],
            (Mode::Careful, false) => {
                fields.iter_mut().for_each(|field| field.faults = vec![fault::column_for(&field.name)]);
                fields.iter().flat_map(|field| field.faults.clone()).chain([DOUBT, UNTOLD].map(str::to_owned)).collect()
            }
            _ => Vec::new(),
        };
        let keeps_rows = !body.distinct && parts.iter().skip(1).all(|(operator, _)| *operator == SetOperator::UnionAll);
        let origins = parts
            .iter()
            .flat_map(|(_, part)| part.origins.clone())
            .filter(|_| keeps_rows || !faults.is_empty())
            .collect();
        let part = |relation: &Relation, is_whole: bool| {
            let value = |field: &Field| match relation.fields.iter().find(|own| own.name == field.name) {
                Some(own) if own.data_type == field.data_type => Name(&field.name).to_string(),
                _ => aliased(&format!("CAST({} AS {})", Name(&field.name), field.data_type), &field.name),
            };
            let hidden = [relation.origin_names(), faults.clone()].concat();
            let items: Vec<String> = fields.iter().map(value).chain(named(&hidden).filter(|_| is_whole)).collect();
            format!("{} FROM {}", select(&items), self.out.ctes.name(relation))
        };
        let sql = if keeps_rows {
            joined(parts.iter().map(|(_, relation)| part(relation, true)), "\nUNION ALL BY NAME\n")
        } else {
            // A bad row stays out of the comparisons, in which it could vanish, and is added after them.
            let any_fault = fault::first(named(&faults));
            let only =
                |test: &str| any_fault.as_ref().map(|fault| format!(" WHERE {fault} {test}")).unwrap_or_default();
            let mut sql = part(first, false) + &only("IS NULL");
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
            for (_, relation) in parts.iter().filter(|_| any_fault.is_some()) {
                sql = format!("{sql}\nUNION ALL BY NAME\n{}{}", part(relation, true), only("IS NOT NULL"));
            }
            sql
        };
        let needs: Vec<&Relation> = parts.iter().map(|(_, relation)| relation).collect();
        let cte = (!fields.is_empty()).then(|| self.out.ctes.add(&format!("{}_combined", body.name), sql, &needs))?;
        Some(Relation { cte, fields, origins, ..first.clone() })
    }

    fn common_field(&mut self, body: &Body, column: &str, parts: Parts) -> Option<Field> {
        let own = || parts.iter().flat_map(|(_, relation)| &relation.fields).filter(|field| field.name == column);
        let mut types: Vec<DataType> = own().map(|field| field.data_type.clone()).collect();
        types.dedup();
        let data_type = match (&types[..], common_decimal(&types)) {
            ([], _) => DataType::text(),
            ([only], _) => only.clone(),
            (_, Some(common)) => common,
            (_, None) => {
                let union = joined(types.iter().map(|data_type| format!("SELECT NULL::{data_type}")), " UNION ALL ");
                let place = Node::Mapping { dataset: 0 }.place(&body.name).at(column);
                DataType::reported(&self.ask(Question::type_of(&union), &place)?)
            }
        };
        let precision = own().map(|field| field.precision).max().unwrap_or(Precision::Whole);
        Some(Field { precision, ..Field::new(column, &data_type) })
    }
}
