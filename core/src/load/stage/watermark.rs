//! An incremental read by a rising value that is no `changed_on`, such as a log's id. The load keeps it as text.

use crate::compile::Compiled;
use crate::flow::{Flow, WATERMARK};
use crate::load::work::{IS_RETRIED, SKIPPED, STATUS, WAITING, none_of};
use crate::load::{IncrementalScope, LoadContext};
use crate::sql::{Name, Text};
use crate::types::DataType;

pub fn data_type<'a>(flow: &Flow, compiled: &'a Compiled) -> Option<&'a DataType> {
    let mapping = flow.body.branches.first()?.mappings.iter().find(|it| it.column == WATERMARK)?;
    compiled.type_at(&mapping.value.place)
}

/// Gives the least value that is read: the watermark less the lookback. That is NULL if its type has none so small.
pub fn least_query(flow: &Flow, compiled: &Compiled, scope: &IncrementalScope) -> Option<String> {
    let (lookback, stored) = (flow.target.as_ref()?.load.watermark?, scope.before.high_value.as_ref()?);
    let data_type = data_type(flow, compiled)?;
    let less = match lookback.count() {
        Some(0) => String::new(),
        Some(count) => format!(" - {count}"),
        None => format!(" - INTERVAL {}", Text(&lookback.to_string())),
    };
    Some(format!("SELECT CAST(try(CAST(CAST({} AS {data_type}){less} AS {data_type})) AS VARCHAR)", Text(stored)))
}

/// On a row of the flow: the step reads it. `None` if it reads all.
pub fn condition(step: &LoadContext) -> Option<String> {
    let (least, data_type) = (step.scope.least_value.as_ref()?, data_type(step.flow, step.compiled)?);
    Some(format!("(TRY_CAST({} AS {data_type}) < CAST({} AS {data_type})) IS NOT TRUE", Name(WATERMARK), Text(least)))
}

/// The largest value that was read, or the least that must wait. After a full read it may be less than it was.
pub fn assignment(step: &LoadContext) -> Option<String> {
    let data_type = data_type(step.flow, step.compiled).filter(|_| step.slice.is_last())?;
    let value = format!("TRY_CAST({} AS {data_type})", Name(WATERMARK));
    let earlier = if step.scope.reread.is_some() { "NULL" } else { "high_value" };
    // A rejected row's value may be the very mistake, which would hide all later rows.
    let mut is_loaded = format!("{} AND ({STATUS} LIKE 'rejected%') IS NOT TRUE", none_of(&[SKIPPED, WAITING]));
    if step.is_traced() {
        is_loaded += &format!(" AND NOT {IS_RETRIED}");
    }
    Some(format!(
        "high_value = (SELECT CAST(least(greatest(TRY_CAST({earlier} AS {data_type}), largest), waiting) AS VARCHAR)\n  \
         FROM (SELECT max({value}) FILTER (WHERE {is_loaded}) AS largest, min({value}) FILTER (WHERE {STATUS} = {WAITING}) AS waiting FROM {}))",
        step.all_rows()
    ))
}
