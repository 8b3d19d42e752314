//! The rows that previews are computed on. The last of each datastore is kept for when the server is gone.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use starwright_core::api::{BadCells, Heading, Rows, Sample};
use starwright_core::flow::{Flow, Read};
use starwright_core::inspect::preview::{self, SampleImport};
use starwright_core::project::DatastoreRef;

use super::duckdb::TextRows;
use crate::state::App;

const REMEMBERED_ANSWERS: usize = 500;

/// One datastore's sample, ready to be loaded into any worker.
pub struct Table {
    pub(super) datastore: DatastoreRef,
    pub(super) load: SampleImport,
    columns: Vec<Heading>,
    is_whole: bool,
    warning: Option<String>,
    has_bad_cells: bool,
}

impl Table {
    pub(super) fn new(datastore: DatastoreRef, rows: Rows, warning: Option<String>, bad_cells: &BadCells) -> Arc<Self> {
        let (load, is_whole) = (preview::load(&datastore, &rows, bad_cells), rows.rows.len() as u64 >= rows.total);
        Arc::new(Self {
            datastore,
            load,
            columns: rows.columns,
            is_whole,
            warning,
            has_bad_cells: !bad_cells.is_empty(),
        })
    }

    fn suits(&self, read: &Read) -> bool {
        let has = |name, data_type| self.columns.iter().any(|own| own.name == name && own.data_type == data_type);
        read.typed_columns().all(|(name, data_type)| has(name, data_type.stored()))
    }
}

thread_local! {
    static KEPT: RefCell<BTreeMap<DatastoreRef, Arc<Table>>> = RefCell::default();
}

/// A sample of each datastore that a flow reads.
#[derive(Default)]
pub struct Samples {
    pub(super) tables: Vec<Arc<Table>>,
    /// Whether they are earlier ones, because the server gave no reply.
    pub are_kept: bool,
    answers: Mutex<HashMap<String, TextRows>>,
}

impl Samples {
    /// Whether each holds every row, so that no change to a join could draw others.
    pub fn are_whole(&self) -> bool {
        self.tables.iter().all(|table| table.is_whole)
    }

    pub fn has_all_of(&self, read: &Read) -> bool {
        self.tables.iter().any(|table| table.datastore == read.reference && table.is_whole)
    }

    pub fn have_bad_values(&self) -> bool {
        self.tables.iter().any(|table| table.has_bad_cells || table.warning.is_some())
    }

    pub fn warnings(&self) -> Vec<String> {
        self.tables.iter().filter_map(|table| table.warning.clone()).collect()
    }

    /// For counts and profiles, most of which an edit leaves as they were.
    pub(super) async fn remembered(&self, sql: String) -> Result<TextRows, String> {
        if let Some(rows) = self.answers.lock().ok().and_then(|answers| answers.get(&sql).cloned()) {
            return Ok(rows);
        }
        let rows = super::query(&sql, &self.tables).await?;
        if let Ok(mut answers) = self.answers.lock() {
            if answers.len() >= REMEMBERED_ANSWERS {
                answers.clear();
            }
            answers.insert(sql, rows.clone());
        }
        Ok(rows)
    }
}

pub async fn draw(app: App, flow: &Flow) -> Result<Samples, String> {
    match app.store.samples(flow.body.name.clone()).await {
        Ok(drawn) => {
            let tables: Vec<_> = drawn.into_iter().map(keep).collect();
            Ok(Samples { tables: tables.into_iter().collect::<Result<_, _>>()?, ..Samples::default() })
        }
        Err(error) if error.status.is_none() => {
            let kept =
                |read: &Read| KEPT.with_borrow(|kept| kept.get(&read.reference).filter(|it| it.suits(read)).cloned());
            let tables = flow.reads.iter().map(kept).collect::<Option<_>>().ok_or(error)?;
            Ok(Samples { tables, are_kept: true, ..Samples::default() })
        }
        Err(error) => Err(error.into()),
    }
}

fn keep(Sample { datastore, rows, warning, bad_cells }: Sample) -> Result<Arc<Table>, String> {
    // An earlier sample must not pass for a file that can't be read any more.
    KEPT.with_borrow_mut(|kept| kept.remove(&datastore));
    let rows = rows.map_err(|error| format!("{datastore} can't be read: {error}"))?;
    let table = Table::new(datastore.clone(), rows, warning, &bad_cells);
    KEPT.with_borrow_mut(|kept| kept.insert(datastore, table.clone()));
    Ok(table)
}
