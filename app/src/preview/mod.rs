//! Types and rows from DuckDB in the browser.

mod duckdb;
mod queue;
mod sampled;
mod samples;
mod work;

use std::cell::RefCell;
use std::sync::Arc;

use starwright_core::compile::{Compiled, OnError, TypeCache};
use starwright_core::flow::Flow;

pub use queue::{query, warm};
pub use sampled::{Sampled, Validated, profiles};
pub use samples::Samples;
pub use work::{PAUSE_MS, Work};

pub const ROWS_SHOWN: usize = 100;

thread_local! {
    static TYPES: RefCell<TypeCache> = RefCell::default();
}

/// A flow with all of its types known.
pub struct Typed {
    pub flow: Arc<Flow>,
    pub compiled: Compiled,
}

pub async fn compile(mode: OnError, flow: &Flow) -> Result<Compiled, String> {
    let later = crate::later::load_after_paint().await?;
    with_types(|cache| (later.compile)(mode, flow, cache)).await
}

/// Compiles again and again, until DuckDB has run every type query.
pub async fn with_types(compile: impl Fn(&TypeCache) -> Compiled) -> Result<Compiled, String> {
    loop {
        let compiled = TYPES.with_borrow(&compile);
        if compiled.queries.is_empty() {
            return Ok(compiled);
        }
        for query in compiled.queries {
            // Results are cached for good, so a worker that has stopped must not pass for one.
            let result = queue::attempt(&query.sql(), &[]).await?;
            let value = result.map(|rows| rows.into_iter().flatten().next().flatten().unwrap_or_default());
            TYPES.with_borrow_mut(|cache| cache.insert(query, value));
        }
    }
}
