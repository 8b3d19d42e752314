//! The kinds of warehouse. Each applies a change set in its own way. A lake is written by DuckDB too, so it shares the
//! statements of `duckdb` wherever those work there.

pub mod duckdb;
pub mod ducklake;
pub mod moving;
mod row_id;

use crate::flow::Target;
use crate::load::Warehouse;
use crate::project::WarehouseKind;
use duckdb::TableInfo;

/// For the step that loads this target.
pub fn adapter<'a>(target: &'a Target, info: TableInfo) -> Box<dyn Warehouse + 'a> {
    match info.kind {
        WarehouseKind::DuckDb => Box::new(duckdb::DuckDbFile { target, info }),
        WarehouseKind::DuckLake => Box::new(ducklake::DuckLake { target, info }),
    }
}
