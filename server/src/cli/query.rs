//! `query`.

use std::time::Duration;

use super::Outcome;
use super::args::Format;
use super::output::{self, print};
use crate::engine::Engine;
use crate::service::{self, QueryLimits};

#[derive(clap::Args)]
pub struct QueryArgs {
    #[arg(allow_hyphen_values = true)]
    sql: String,
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Refuse a query that gives more rows
    #[arg(long, value_name = "N", default_value_t = QueryLimits::USUAL.rows, value_parser = clap::value_parser!(u64).range(..=1_000_000_000))]
    max_rows: u64,
    /// Stop a query that takes longer
    #[arg(long, value_name = "N", default_value_t = QueryLimits::USUAL.time.as_secs())]
    max_seconds: u64,
    /// Read a lake as this run left it
    #[arg(long, value_name = "RUN")]
    at: Option<i64>,
}

pub fn query(engine: &Engine, QueryArgs { sql, format, max_rows, max_seconds, at }: QueryArgs) -> Outcome {
    let limits = QueryLimits { rows: max_rows, time: Duration::from_secs(max_seconds), ..QueryLimits::USUAL };
    print(&output::rows(&service::whole_query(&engine.at_run(at)?, &sql, limits)?, format)?).map(|()| true)
}
