//! Types and rows from DuckDB in the browser.

mod duckdb;
mod queue;
mod sampled;
mod samples;
mod work;

use std::cell::RefCell;
use std::sync::Arc;

use starwright_core::flow::{Flow, Lookup};
use starwright_core::sql::{Answers, Compiled, DataType, Kind, Mode};

pub use queue::{after_paint, query, warm};
pub use sampled::{Judged, Sampled, profiles};
pub use samples::Samples;
pub use work::{PAUSE_MS, Work};

pub const ROWS_SHOWN: usize = 100;

thread_local! {
    static ANSWERS: RefCell<Answers> = RefCell::default();
}

/// A flow with all of its types known.
pub struct Typed {
    pub flow: Arc<Flow>,
    pub compiled: Compiled,
}

pub async fn compile(mode: Mode, flow: &Flow) -> Result<Compiled, String> {
    let later = crate::later::load_after_paint().await?;
    answered(|answers| (later.compile)(mode, flow, answers)).await
}

/// Compiles again and again, until DuckDB has answered every question.
pub async fn answered(compile: impl Fn(&Answers) -> Compiled) -> Result<Compiled, String> {
    loop {
        let compiled = ANSWERS.with_borrow(&compile);
        if compiled.questions.is_empty() {
            return Ok(compiled);
        }
        for question in compiled.questions {
            // Answers are kept for good, so a worker that has stopped must not pass for one.
            let answer = queue::attempt(question.sql(), &[]).await?;
            let value = answer.map(|rows| rows.into_iter().flatten().next().flatten().unwrap_or_default());
            ANSWERS.with_borrow_mut(|answers| answers.insert(question, value));
        }
    }
}

fn is_beyond(data_type: &DataType) -> bool {
    data_type.kind() == Kind::TimestampWithZone || data_type.label() == "json"
}

/// DuckDB in the browser has no time zones and no JSON. It would refuse some of this, and take the rest as UTC.
pub fn needs_server(flow: &Flow) -> bool {
    const SIGNS: [&str; 9] =
        ["time zone", "timezone", "timestamptz", "timetz", "to_timestamp", "now(", "current_timestamp", "json", "->"];
    let datastores = flow.reads.iter().map(|read| &read.datastore).chain(flow.target.iter().map(|t| &t.datastore));
    let types = datastores.flat_map(|datastore| datastore.columns.values().map(|column| &column.data_type));
    let branches = flow.steps.iter().chain([&flow.body]).flat_map(|body| &body.branches);
    let expressions = branches.flat_map(|branch| {
        let conditions = branch.joins.iter().filter_map(|join| join.condition.as_ref());
        let conditions = conditions.chain(branch.lookups.iter().flat_map(Lookup::inputs));
        conditions.chain(branch.filters.iter().map(|f| &f.condition)).chain(branch.mappings.iter().map(|m| &m.value))
    });
    let mut texts = expressions.chain(flow.reads.iter().flat_map(|read| &read.filters)).map(|e| e.text.to_lowercase());
    types.chain(flow.variables.iter().map(|variable| &variable.data_type)).any(is_beyond)
        || texts.any(|text| SIGNS.iter().any(|sign| text.contains(sign)))
}
