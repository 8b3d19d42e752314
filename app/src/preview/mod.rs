//! Types and rows from DuckDB in the browser, which starts when it is first needed.

pub mod duckdb;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use futures::future::{FutureExt, LocalBoxFuture, Shared};
use starwright_core::api::{Rows, Sample};
use starwright_core::flow::{Flow, Node};
use starwright_core::project::DatastoreRef;
use starwright_core::sql::{self, Answers, Compiled, DataType, Kind, preview, tidy_error};

use duckdb::Db;

pub const ROWS_SHOWN: usize = 100;

type Opening = Shared<LocalBoxFuture<'static, Result<Rc<Db>, String>>>;

thread_local! {
    static DATABASE: RefCell<Option<Opening>> = const { RefCell::new(None) };
    static ANSWERS: RefCell<Answers> = RefCell::default();
}

async fn database() -> Result<Rc<Db>, String> {
    let has_failed = |opening: &Opening| opening.peek().is_some_and(|db| !db.as_ref().is_ok_and(|db| !db.is_stopped()));
    let opening = DATABASE.with_borrow_mut(|slot| {
        slot.take_if(|opening| has_failed(opening));
        slot.get_or_insert_with(|| duckdb::open().map(|db| db.map(Rc::new)).boxed_local().shared()).clone()
    });
    opening.await
}

async fn value(db: &Db, sql: &str) -> Result<String, String> {
    Ok(db.query(sql).await?.into_iter().flatten().next().flatten().unwrap_or_default())
}

/// A flow with all of its types known.
pub struct Typed {
    pub flow: Arc<Flow>,
    pub compiled: Compiled,
}

pub async fn compile(flow: Arc<Flow>) -> Result<Arc<Typed>, String> {
    loop {
        let compiled = ANSWERS.with_borrow(|answers| sql::compile(&flow, &preview::samples(&flow), answers));
        if compiled.questions.is_empty() {
            return Ok(Arc::new(Typed { flow, compiled }));
        }
        let db = database().await?;
        for question in compiled.questions {
            match value(&db, question.sql()).await {
                // That says nothing about the expression, and answers are kept for good.
                Err(error) if db.is_stopped() => return Err(error),
                answer => ANSWERS.with_borrow_mut(|answers| answers.insert(question, answer)),
            }
        }
    }
}

/// DuckDB in the browser has no time zones and no JSON. It would refuse some of this, and take the rest as UTC.
pub fn needs_server(flow: &Flow) -> bool {
    const SIGNS: [&str; 9] =
        ["time zone", "timezone", "timestamptz", "timetz", "to_timestamp", "now(", "current_timestamp", "json", "->"];
    let is_beyond = |data_type: &DataType| data_type.kind() == Kind::TimestampWithZone || data_type.label() == "json";
    let datastores = flow.reads.iter().map(|read| &read.datastore).chain(flow.target.iter().map(|t| &t.datastore));
    let types = datastores.flat_map(|datastore| datastore.columns.values().map(|column| &column.data_type));
    let branches = flow.steps.iter().chain([&flow.body]).flat_map(|body| &body.branches);
    let expressions = branches.flat_map(|branch| {
        let conditions = branch.joins.iter().filter_map(|join| join.condition.as_ref());
        conditions.chain(branch.filters.iter().map(|f| &f.condition)).chain(branch.mappings.iter().map(|m| &m.value))
    });
    let mut texts = expressions.chain(flow.reads.iter().flat_map(|read| &read.filters)).map(|e| e.text.to_lowercase());
    types.chain(flow.variables.iter().map(|variable| &variable.data_type)).any(is_beyond)
        || texts.any(|text| SIGNS.iter().any(|sign| text.contains(sign)))
}

/// What the user must know of the samples that are loaded.
#[derive(Clone, Debug, Default)]
pub struct Loaded {
    pub failures: BTreeMap<DatastoreRef, String>,
    pub warnings: Vec<String>,
}

pub async fn load(samples: Vec<Sample>) -> Result<Loaded, String> {
    let (db, mut loaded) = (database().await?, Loaded::default());
    for Sample { datastore, rows, warning } in samples {
        loaded.warnings.extend(warning);
        match rows {
            Ok(rows) => {
                let load = preview::load(&datastore, &rows);
                db.register_text(&load.name, &load.text).await?;
                db.query(&load.sql).await?;
            }
            Err(error) => drop(loaded.failures.insert(datastore, error)),
        }
    }
    Ok(loaded)
}

/// `None` for a node that has errors, or nothing to show yet.
pub async fn rows(typed: &Typed, loaded: &Loaded, node: &Node) -> Result<Option<Rows>, String> {
    let Some((listing, count)) = typed.compiled.rows(node, ROWS_SHOWN).zip(typed.compiled.count(node)) else {
        return Ok(None);
    };
    // An earlier sample of it may still be loaded, and must not pass for the file as it is now.
    if let Some((datastore, error)) = loaded.failures.first_key_value() {
        return Err(format!("{datastore} can't be read: {error}"));
    }
    let db = database().await?;
    let rows = db.query(&listing.sql).await.map_err(|error| tidy_error(&error))?;
    let total = match rows.len() {
        ROWS_SHOWN => value(&db, &count).await.map_err(|error| tidy_error(&error))?.parse().unwrap_or_default(),
        all => all as u64,
    };
    Ok(Some(Rows { columns: listing.columns, rows, total }))
}
