//! The state schema of a new warehouse.

use crate::load::state::{FORMAT, INSTANTS, LOAD_STATE, SHARED_TIMES_COLUMNS};
use crate::load::{carried, deliveries};
use crate::project::STATE_SCHEMA;
use crate::sql::joined;

/// Gives the format of a warehouse that has the table `format`.
pub const READ_FORMAT: &str = "SELECT CAST(max(version) AS VARCHAR) FROM _starwright.format";

/// See [`LoadState`](crate::load::state::LoadState). `stale_rows` and `blocks_with_deletes` serve statistics and compaction.
const LOAD_STATE_COLUMNS: &str = "target VARCHAR, run BIGINT, instant TIMESTAMPTZ, stale_rows BIGINT, last_reject BIGINT, \
    last_key BIGINT, blocks_with_deletes BIGINT, fingerprint VARCHAR, first_change TIMESTAMP, watermark TIMESTAMP, waiting_from TIMESTAMP, \
    through TIMESTAMP, resumes_at TIMESTAMP, latest_at TIMESTAMP, lookups VARCHAR, writes BIGINT, corrections BIGINT, \
    seen_writes BIGINT, cut DATE, frozen DATE, inputs VARCHAR, rows_again BIGINT, high_value VARCHAR, earlier_instant TIMESTAMPTZ, \
    column_names VARCHAR";

/// The tables that have no like in format 1.
pub(super) const NEW_TABLES: [(&str, &[(&str, &str)]); 3] = [
    ("deliveries", &deliveries::COLUMNS),
    ("unjoined", &deliveries::unjoined::COLUMNS),
    ("shared_times", &SHARED_TIMES_COLUMNS),
];

pub fn create() -> Vec<String> {
    let table = |(name, columns): (&str, &[(&str, &str)])| {
        let columns = joined(columns.iter().map(|(name, data_type)| format!("{name} {data_type}")), ", ");
        format!("CREATE TABLE {STATE_SCHEMA}.{name} ({columns})")
    };
    let first = [
        format!("CREATE SCHEMA {STATE_SCHEMA}"),
        format!("CREATE TABLE {STATE_SCHEMA}.format AS SELECT {FORMAT} AS version"),
        format!("CREATE TABLE {LOAD_STATE} ({LOAD_STATE_COLUMNS})"),
        format!("CREATE TABLE {INSTANTS} (target VARCHAR, instant TIMESTAMP)"),
        table(("carried", &carried::COLUMNS)),
    ];
    first.into_iter().chain(NEW_TABLES.map(table)).collect()
}
