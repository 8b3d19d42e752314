//! What a dataset does for erased members before its [result is masked](crate::compile::erasure::masked_result).

use super::builder::Builder;
use crate::compile::ctes::Relation;
use crate::compile::erasure::{Blank, by_name, has_field, usable, with_members};
use crate::compile::field::Field;
use crate::flow::erasure::{Holding, Mask, RowMask, masks, meets_tokens, row_masks, source_name};
use crate::flow::{Body, SOUGHT, Source};
use crate::project::SetOperator;
use crate::sql::{HIDDEN, aliased, select, subquery};
use crate::types::DataType;

/// Each holding of the joined rows, with the hidden column that has its erased member.
pub(super) type Members = Vec<(Mask, String)>;

/// A source's rows with a token in place of a personal key, so that they find the stored rows that have it.
pub(super) fn with_tokens(builder: &mut Builder, source: &Source, rows: Relation) -> Relation {
    let flow = builder.compiler.flow;
    let own = masks(flow, &source_name(flow, source.origin)).into_iter().filter(|it| meets_tokens(flow, &it.subject));
    let own = own.map(|mask| Mask { holding: mask.holding.under(&source.alias), ..mask });
    let masks = usable(own.collect(), &has_field(&rows.fields));
    if masks.is_empty() {
        return rows;
    }
    let (input, members) = with_members(builder.compiler, &rows, &masks);
    let token = |Field { name, data_type, .. }: &Field| {
        let all = masks.iter().zip(members.iter().cloned());
        let keyed = all.filter(|(mask, _)| mask.holding.key_position(name).is_some());
        Some(aliased(&Blank { column: name, data_type, is_key: false }.applied(keyed, &by_name(name))?, name))
    };
    let tokens: Vec<(&String, String)> =
        rows.fields.iter().filter_map(|field| Some((&field.name, token(field)?))).collect();
    let mut items = vec!["*".to_owned()];
    for (field, _) in &tokens {
        let as_read = builder.compiler.hidden_name(&format!("{HIDDEN} as read"));
        items.push(aliased(&by_name(field), &as_read));
        builder.tokens.push([(*field).clone(), as_read]);
    }
    let input = subquery(&format!("{}\nFROM {input}", select(&items)));
    let sql = replacing(tokens.into_iter().map(|(_, item)| item).collect(), &input);
    Relation { cte: builder.add(&format!("{}_tokens", source.alias), sql, &[&rows]), ..rows }
}

/// Exchanges each token with the key as it was read, or back again. Joins and lookups see the token, while filters
/// and mappings see the key, and so give what they gave before.
pub(super) fn exchange_tokens(builder: &mut Builder, rows: Relation) -> Relation {
    let pairs = builder.tokens.iter().filter(|[field, _]| has_field(&rows.fields)(field));
    let items: Vec<String> = pairs.flat_map(|[a, b]| [aliased(&by_name(a), b), aliased(&by_name(b), a)]).collect();
    if items.is_empty() {
        return rows;
    }
    let sql = replacing(items, &builder.name(&rows));
    Relation { cte: builder.add("exchanged", sql, &[&rows]), ..rows }
}

fn replacing(items: Vec<String>, input: &str) -> String {
    let replace = if items.is_empty() { String::new() } else { format!(" REPLACE (\n  {}\n)", items.join(",\n  ")) };
    format!("SELECT *{replace}\nFROM {input}")
}

/// The rows that are about to be mapped. Each says which erased members it is about, for the source values that it
/// takes along. Where the result won't say that, the values are blanked here.
pub(super) fn before_mapping(builder: &mut Builder, body: &Body, rows: Relation) -> Relation {
    // These would store the key, or compare it with a stored one, before the result is masked.
    let compares = body.distinct || body.branches.iter().skip(1).any(|it| it.operator != SetOperator::UnionAll);
    let rows =
        if compares || body.columns.iter().any(|it| it == SOUGHT) { exchange_tokens(builder, rows) } else { rows };
    let (mut masks, mut inputs) = (Vec::new(), Vec::new());
    for RowMask { mask, inputs: own } in row_masks(builder.compiler.flow, body, builder.dataset) {
        if builder.compiler.options.is_traced || !own.is_empty() {
            let found = usable(vec![mask], &has_field(&rows.fields));
            inputs.extend(found.first().map(|_| own));
            masks.extend(found);
        }
    }
    if masks.is_empty() {
        return rows;
    }
    let (input, members) = with_members(builder.compiler, &rows, &masks);
    builder.erased = masks.into_iter().zip(members).collect();
    let mut items = Vec::new();
    for Field { name, data_type, errors, .. } in &rows.fields {
        let own = builder.erased.iter().zip(&inputs).filter(|(_, inputs)| inputs.contains_key(name));
        let own = own.map(|((mask, member), _)| (mask, member.clone()));
        let key_type = inputs.iter().find_map(|inputs| inputs.get(name)?.as_ref());
        let is_key = key_type.is_some();
        // A pseudonym must fit the target's column.
        let data_type = key_type.filter(|it| it.is_text() && data_type.is_text()).unwrap_or(data_type);
        let Some(value) = (Blank { column: name, data_type, is_key }).applied(own.clone(), &by_name(name)) else {
            continue;
        };
        items.push(aliased(&value, name));
        let is_kept = Vec::from_iter(own.map(|(_, member)| format!("{member} IS NULL"))).join(" AND ");
        let is_own = |error: &&String| {
            !rows.row_errors.contains(error) && rows.fields.iter().filter(|it| it.errors.contains(error)).count() == 1
        };
        let cleared = |error: &String| aliased(&format!("CASE WHEN {is_kept} THEN {} END", by_name(error)), error);
        items.extend(errors.iter().filter(is_own).map(cleared));
    }
    Relation { cte: builder.add("erased", replacing(items, &input), &[&rows]), ..rows }
}

/// The text that a carried row keeps of a field. `hidden` gives the SQL by which a hidden column is reached.
pub(super) fn kept_text(
    members: &Members,
    field: &str,
    text: String,
    hidden: &mut dyn FnMut(&str) -> String,
) -> String {
    let own = members.iter().filter(|(mask, _)| mask.holding.holds(field));
    let own: Vec<_> = own.map(|(mask, member)| (mask, hidden(member))).collect();
    Blank { column: field, data_type: &DataType::text(), is_key: false }.applied(own, &text).unwrap_or(text)
}

/// The same for a value that is computed from these fields. A key among them is a token already.
pub(super) fn kept_value(
    members: &Members,
    fields: &[String],
    value: String,
    hidden: &mut dyn FnMut(&str) -> String,
) -> String {
    let is_blanked =
        |holding: &Holding| fields.iter().any(|it| holding.holds(it) && holding.key_position(it).is_none());
    let own = members.iter().filter(|(mask, _)| is_blanked(&mask.holding));
    own.fold(value, |value, (_, member)| format!("CASE WHEN {} IS NULL THEN {value} END", hidden(member)))
}
