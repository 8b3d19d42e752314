//! A function in DuckDB that adds up the hashes of rows as they are inserted. Reading the rows back can take half as
//! long as the load, since DuckDB is slow to unpack numbers of over 18 digits.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use duckdb::arrow::array::{Array, AsArray, RecordBatch};
use duckdb::arrow::datatypes::{DataType, Int64Type, UInt64Type};
use duckdb::vscalar::{ArrowFunctionSignature, VArrowScalar};
use starwright_core::warehouse::duckdb::undo::{TALLY, Tally};

use super::Session;
use crate::error::Result;

/// What has passed through the function, by the number of an entry.
#[derive(Clone, Default)]
pub struct Tallies(Arc<Mutex<BTreeMap<i64, Tally>>>);

impl Tallies {
    /// For all sessions on this one's DuckDB.
    pub fn register(session: &Session) -> Result<Self> {
        let tallies = Self::default();
        session.connection.register_scalar_function_with_state::<Self>(TALLY, &tallies)?;
        Ok(tallies)
    }

    pub fn take(&self, entry: i64) -> Tally {
        self.locked().remove(&entry).unwrap_or_default()
    }

    fn locked(&self) -> MutexGuard<'_, BTreeMap<i64, Tally>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl VArrowScalar for Tallies {
    type State = Self;

    fn invoke(tallies: &Self, input: RecordBatch) -> Result<Arc<dyn Array>, Box<dyn Error>> {
        let [entries, hashes] = input.columns() else { return Err("it takes two arguments".into()) };
        let first = entries.as_primitive_opt::<Int64Type>().and_then(|it| it.values().first());
        if let Some((entry, hashes)) = first.zip(hashes.as_primitive_opt::<UInt64Type>()) {
            let sum = hashes.values().iter().copied().map(u128::from).sum();
            *tallies.locked().entry(*entry).or_default() += Tally { rows: hashes.len() as u64, sum };
        }
        Ok(entries.clone())
    }

    fn signatures() -> Vec<ArrowFunctionSignature> {
        vec![ArrowFunctionSignature::exact(vec![DataType::Int64, DataType::UInt64], DataType::Int64)]
    }

    fn volatile() -> bool {
        true
    }
}
