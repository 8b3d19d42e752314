//! An interface's datasets as one result.

use crate::compile::compiler::Compiler;
use crate::compile::ctes::Relation;
use crate::compile::dataset::marks::{self, MARKS};
use crate::compile::expression::arithmetic::common_decimal;
use crate::compile::expression::term::Precision;
use crate::compile::field::Field;
use crate::compile::trace::{self, IDENTITY, KEY, MISSED, MISSES, SOURCE};
use crate::compile::type_cache::TypeQuery;
use crate::compile::value_error::{self, named};
use crate::compile::{ERRORS, FATAL_ERROR, OnError, ROW_ERROR};
use crate::flow::{Body, Node, is_bookkeeping};
use crate::project::SetOperator;
use crate::sql::{Name, aliased, indented, joined, names, select, subquery};
use crate::types::DataType;

const UNION: &str = "\nUNION ALL BY NAME\n";

type Parts<'a> = &'a [(SetOperator, Relation)];

impl Compiler<'_> {
    pub(crate) fn combine(&mut self, body: &Body, parts: Parts, has_target: bool) -> Option<Relation> {
        let mut fields: Vec<Field> =
            body.columns.iter().filter_map(|column| self.common_field(body, column, parts)).collect();
        let first = &parts.first()?.1;
        let errors: Vec<String> = match (self.options.on_error, has_target) {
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
        // Each row comes once from the datasets up to the last operator that compares rows. The others add all of theirs.
        let last = parts.iter().skip(1).rposition(|(operator, _)| *operator != SetOperator::UnionAll);
        let (compared, added) = parts.split_at(if body.distinct { parts.len() } else { last.map_or(0, |it| it + 2) });
        let adds =
            |(operator, _): &&(SetOperator, Relation)| matches!(operator, SetOperator::Union | SetOperator::UnionAll);
        let only_adds = self.replay.is_some() || compared.iter().skip(1).all(|part| adds(&part));
        let origins = parts.iter().flat_map(|(_, part)| part.origins.clone());
        let origins: Vec<_> = origins.filter(|_| only_adds || !errors.is_empty()).collect();
        let part = |relation: &Relation, is_whole: bool| {
            let value = |field: &Field| match relation.fields.iter().find(|own| own.name == field.name) {
                Some(own) if own.data_type == field.data_type => Name(&field.name).to_string(),
                _ => aliased(&format!("CAST({} AS {})", Name(&field.name), field.data_type), &field.name),
            };
            let hidden = [relation.provenance(), errors.clone()].concat();
            let items: Vec<String> = fields.iter().map(value).chain(named(&hidden).filter(|_| is_whole)).collect();
            format!("{} FROM {}", select(&items), self.out.ctes.name(relation))
        };
        // A bad row stays out of the comparisons, in which it could vanish, and is added after them.
        let any_error = value_error::first(named(&errors));
        let only = |test: &str| any_error.as_ref().map(|error| format!(" WHERE {error} {test}")).unwrap_or_default();
        let mut queries = Vec::new();
        if let [head, rest @ ..] = compared {
            let good =
                compared.iter().map(|(operator, relation)| (*operator, part(relation, false) + &only("IS NULL")));
            let (columns, rows) = (names(fields.iter().map(|field| &field.name)), subquery(&in_order(good, &fields)));
            let givers: Vec<_> = [head].into_iter().chain(rest.iter().filter(|it| only_adds || adds(it))).collect();
            let hidden = of_twins(givers.iter().map(|(_, it)| it), !origins.is_empty());
            if hidden.is_empty() {
                queries.push(format!("SELECT {}{columns} FROM {rows}", if body.distinct { "DISTINCT " } else { "" }));
            } else {
                let all = subquery(&joined(givers.iter().map(|(_, it)| part(it, true) + &only("IS NULL")), UNION));
                let stays =
                    if only_adds { String::new() } else { format!(" SEMI JOIN {rows} AS other ON {}", same(&fields)) };
                let key = if self.replay.is_some() { format!(", {KEY}") } else { String::new() };
                queries.push(format!(
                    "SELECT {columns}{key}, {} FROM {all} AS own{stays}\nGROUP BY {columns}{key}",
                    hidden.join(", ")
                ));
            }
        }
        for (error, (_, relation)) in any_error.iter().flat_map(|error| compared.iter().map(move |part| (error, part)))
        {
            // Whether it belongs in the result is unknown, even to a reader that doesn't use its bad value. Nor can a
            // replay tell, where the other datasets decide that.
            let is_lost = self.options.is_traced && !only_adds;
            let row_error = (!has_target).then(|| aliased(error, ROW_ERROR));
            let lost = format!("[json_merge_patch(u, to_json({{'is_lost': true}})) FOR u IN {SOURCE}] AS {SOURCE}");
            let changes = joined(row_error.into_iter().chain(is_lost.then_some(lost)), ", ");
            let changes = if changes.is_empty() { changes } else { format!(" REPLACE ({changes})") };
            queries.push(format!("SELECT *{changes} FROM ({}){}", part(relation, true), only("IS NOT NULL")));
        }
        queries.extend(added.iter().map(|(_, relation)| part(relation, true)));
        let sql = queries.join(UNION);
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

/// What a row takes from those that are equal to it: the first one's origin, and the source values of all.
fn of_twins<'a>(parts: impl Iterator<Item = &'a Relation> + Clone, has_origins: bool) -> Vec<String> {
    let origins: Vec<_> = parts.clone().flat_map(Relation::origin_names).filter(|_| has_origins).collect();
    let firsts =
        origins.iter().map(|name| aliased(&format!("arg_min_null({}, row({}))", Name(name), names(&origins)), name));
    let trace = [
        format!("flatten(list({SOURCE})) AS {SOURCE}"),
        format!("{} AS {IDENTITY}", trace::summed(&IDENTITY.to_string(), true)),
        format!("bool_or({MISSED}) AS {MISSED}"),
    ];
    let has_misses = parts.clone().any(|part| part.trace.iter().any(|column| column == MISSES.0));
    let misses = has_misses.then(|| format!("list_distinct(flatten(list({MISSES}))) AS {MISSES}"));
    let is_marked = parts.clone().any(|part| part.trace.iter().any(|column| column == MARKS.0));
    let trace = trace.into_iter().filter(|_| parts.clone().any(|part| !part.trace.is_empty()));
    firsts.chain(trace).chain(misses).chain(is_marked.then(|| marks::of_group(&MARKS.to_string()))).collect()
}

/// On `own` and `other`.
fn same<'a>(fields: impl IntoIterator<Item = &'a Field>) -> String {
    joined(
        fields.into_iter().map(|field| format!("own.{0} IS NOT DISTINCT FROM other.{0}", Name(&field.name))),
        " AND ",
    )
}

/// The first part's operator is not used. When a row changed has no part in whether another dataset has it too.
fn in_order(parts: impl Iterator<Item = (SetOperator, String)>, fields: &[Field]) -> String {
    let own: Vec<_> = fields.iter().filter(|field| !is_bookkeeping(&field.name)).collect();
    let is_same = same(own.iter().copied());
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
