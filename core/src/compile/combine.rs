//! An interface's datasets as one result.

use crate::compile::compiler::Compiler;
use crate::compile::ctes::Relation;
use crate::compile::expression::arithmetic::common_decimal;
use crate::compile::expression::term::Precision;
use crate::compile::field::Field;
use crate::compile::type_cache::TypeQuery;
use crate::compile::value_error::{self, named};
use crate::compile::{ERRORS, FATAL_ERROR, OnError, ROW_ERROR};
use crate::flow::{Body, Node, is_bookkeeping};
use crate::project::SetOperator;
use crate::sql::{Name, aliased, indented, joined, names, select};
use crate::types::DataType;

type Parts<'a> = &'a [(SetOperator, Relation)];

impl Compiler<'_> {
    pub(crate) fn combine(&mut self, body: &Body, parts: Parts, has_target: bool) -> Option<Relation> {
        let mut fields: Vec<Field> =
            body.columns.iter().filter_map(|column| self.common_field(body, column, parts)).collect();
        let first = &parts.first()?.1;
        let errors: Vec<String> = match (self.mode, has_target) {
            (OnError::Capture, true) => vec![ERRORS.to_owned()],
            (OnError::Capture, false) => {
                fields.iter_mut().for_each(|field| field.errors = vec![value_error::column_for(&field.name)]);
                fields
                    .iter()
                    .flat_map(|field| field.errors.clone())
                    .chain([ROW_ERROR, FATAL_ERROR].map(str::to_owned))
                    .collect()
            }
            _ => Vec::new(),
        };
        let keeps_rows = !body.distinct && parts.iter().skip(1).all(|(operator, _)| *operator == SetOperator::UnionAll);
        let is_union =
            |(operator, _): &(SetOperator, Relation)| matches!(operator, SetOperator::Union | SetOperator::UnionAll);
        let ends_distinct = body.distinct || parts.last().is_some_and(|(operator, _)| *operator == SetOperator::Union);
        // Then each row can be traced to the first of its twins.
        let only_drops_twins = ends_distinct && parts.iter().skip(1).all(is_union);
        let origins: Vec<_> = parts
            .iter()
            .flat_map(|(_, part)| part.origins.clone())
            .filter(|_| keeps_rows || only_drops_twins || !errors.is_empty())
            .collect();
        let part = |relation: &Relation, is_whole: bool| {
            let value = |field: &Field| match relation.fields.iter().find(|own| own.name == field.name) {
                Some(own) if own.data_type == field.data_type => Name(&field.name).to_string(),
                _ => aliased(&format!("CAST({} AS {})", Name(&field.name), field.data_type), &field.name),
            };
            let hidden = [relation.origin_names(), errors.clone()].concat();
            let items: Vec<String> = fields.iter().map(value).chain(named(&hidden).filter(|_| is_whole)).collect();
            format!("{} FROM {}", select(&items), self.out.ctes.name(relation))
        };
        let sql = if keeps_rows {
            joined(parts.iter().map(|(_, relation)| part(relation, true)), "\nUNION ALL BY NAME\n")
        } else {
            // A bad row stays out of the comparisons, in which it could vanish, and is added after them.
            let any_error = value_error::first(named(&errors));
            let only =
                |test: &str| any_error.as_ref().map(|error| format!(" WHERE {error} {test}")).unwrap_or_default();
            let columns = names(fields.iter().map(|field| &field.name));
            let mut sql = if only_drops_twins && !origins.is_empty() {
                let good = parts.iter().map(|(_, relation)| part(relation, true) + &only("IS NULL"));
                let order = names(origins.iter().map(|(name, _)| name));
                let firsts = origins
                    .iter()
                    .map(|(name, _)| aliased(&format!("arg_min_null({}, row({order}))", Name(name)), name));
                let good = indented(&joined(good, "\nUNION ALL BY NAME\n"));
                format!("SELECT {columns}, {} FROM (\n{good}\n)\nGROUP BY {columns}", joined(firsts, ", "))
            } else {
                let good =
                    parts.iter().map(|(operator, relation)| (*operator, part(relation, false) + &only("IS NULL")));
                let distinct = if body.distinct { "DISTINCT " } else { "" };
                format!("SELECT {distinct}{columns} FROM (\n{}\n)", indented(&in_order(good, &fields)))
            };
            for (error, (_, relation)) in any_error.iter().flat_map(|error| parts.iter().map(move |part| (error, part)))
            {
                // Whether it belongs in the result is unknown, even to a reader that doesn't use its bad value.
                let with_row_error =
                    if has_target { String::new() } else { format!(" REPLACE ({})", aliased(error, ROW_ERROR)) };
                sql += &format!(
                    "\nUNION ALL BY NAME\nSELECT *{with_row_error} FROM ({}){}",
                    part(relation, true),
                    only("IS NOT NULL")
                );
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
                DataType::reported(&self.query(TypeQuery::Type(union), &place)?)
            }
        };
        let precision = own().map(|field| field.precision).max().unwrap_or(Precision::Whole);
        Some(Field { precision, ..Field::new(column, &data_type) })
    }
}

/// The first part's operator is not used. When a row changed has no part in whether another dataset has it too.
fn in_order(parts: impl Iterator<Item = (SetOperator, String)>, fields: &[Field]) -> String {
    let own: Vec<Name> =
        fields.iter().filter(|field| !is_bookkeeping(&field.name)).map(|field| Name(&field.name)).collect();
    let is_same = joined(own.iter().map(|name| format!("own.{name} IS NOT DISTINCT FROM other.{name}")), " AND ");
    parts.fold(String::new(), |before, (operator, part)| match operator {
        _ if before.is_empty() => part,
        SetOperator::Intersect | SetOperator::Except if own.len() < fields.len() => format!(
            "SELECT DISTINCT * FROM (\n{}\n) AS own\n{} JOIN ({part}) AS other ON {is_same}",
            indented(&before),
            if operator == SetOperator::Except { "ANTI" } else { "SEMI" }
        ),
        // INTERSECT binds tighter than the others.
        SetOperator::Intersect => format!("(\n{}\n)\nINTERSECT\n{part}", indented(&before)),
        _ => format!("{before}\n{}\n{part}", operator.word().replace('_', " ").to_uppercase()),
    })
}
