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
pub use sampled::{Judged, Sampled, profiles};
pub use samples::Samples;
pub use work::{PAUSE_MS, Work};

pub const ROWS_SHOWN: usize = 100;

thread_local! {
    static ANSWERS: RefCell<TypeCache> = RefCell::default();
}

/// A flow with all of its types known.
pub struct Typed {
    pub flow: Arc<Flow>,
    pub compiled: Compiled,
}

pub async fn compile(mode: OnError, flow: &Flow) -> Result<Compiled, String> {
    let later = crate::later::load_after_paint().await?;
    answered(|answers| (later.compile)(mode, flow, answers)).await
}

/// Compiles again and again, until DuckDB has answered every question.
pub async fn answered(compile: impl Fn(&TypeCache) -> Compiled) -> Result<Compiled, String> {
    loop {
        let compiled = ANSWERS.with_borrow(&compile);
        if compiled.questions.is_empty() {
            return Ok(compiled);
        }
        for question in compiled.questions {
            // TypeCache are kept for good, so a worker that has stopped must not pass for one.
            let answer = queue::attempt(&question.sql(), &[]).await?;
            let value = answer.map(|rows| rows.into_iter().flatten().next().flatten().unwrap_or_default());
            ANSWERS.with_borrow_mut(|answers| answers.insert(question, value));
        }
    }
}
