//! Attaching a lake, and its catalogue by itself.

use crate::project::{STATE_SCHEMA, WAREHOUSE};
use crate::sql::{Name, Text};

pub const EXTENSION: &str = "ducklake";
/// The catalogue by itself: before the lake is attached, and for the lease.
pub(super) const LOOKING: Name = Name("#sw catalog");
pub(super) const LEASING: Name = Name("#sw lease");
const SECRET: &str = "lake_catalog";

/// A step commits only on the snapshot that it read, which is what keeps a loader that has lost its lease out.
pub const NEVER_RETRY: &str = "SET GLOBAL ducklake_max_retry_count = 0";

#[derive(Clone, Copy)]
pub enum Catalog<'a> {
    /// Its path.
    Sqlite(&'a str),
    /// The one of [`postgres_secret`].
    Postgres,
}

/// DuckDB's messages repeat the address of an attachment, and not that of a secret.
pub fn postgres_secret(address: &str) -> String {
    format!("CREATE TEMPORARY SECRET {SECRET} (TYPE postgres, URI {})", Text(address))
}

/// The catalogue's tables, once the lake is attached.
pub(super) fn metadata() -> String {
    format!("__ducklake_metadata_{WAREHOUSE}")
}

impl Catalog<'_> {
    pub fn extension(self) -> &'static str {
        if let Self::Sqlite(_) = self { "sqlite_scanner" } else { "postgres_scanner" }
    }

    pub fn attach_for_looking(self) -> String {
        self.attach(LOOKING, "READ_ONLY")
    }

    /// It stays, so it is hidden from DuckDB's lists of tables.
    pub fn attach_for_lease(self) -> String {
        self.attach(LEASING, "HIDDEN true")
    }

    fn attach(self, name: Name, options: &str) -> String {
        match self {
            Self::Sqlite(path) => format!("ATTACH {} AS {name} (TYPE sqlite, {options})", Text(path)),
            Self::Postgres => {
                format!("ATTACH '' AS {name} (TYPE postgres, SECRET {SECRET}, SCHEMA 'public', {options})")
            }
        }
    }

    /// A reader sees one `snapshot` throughout. No rows are kept in the catalogue, where DuckLake alters some texts and
    /// an erasure would have to follow them. With `has_moved`, the files may be elsewhere than the catalogue says.
    pub fn attach_lake(self, files: &str, snapshot: Option<i64>, has_moved: bool) -> String {
        let (address, own) = match self {
            // In this mode, readers and a writer don't wait for each other.
            Self::Sqlite(path) if snapshot.is_none() => {
                (format!("sqlite:{path}"), ", META_JOURNAL_MODE 'WAL'".to_owned())
            }
            Self::Sqlite(path) => (format!("sqlite:{path}"), String::new()),
            Self::Postgres => ("postgres:".to_owned(), format!(", META_SECRET '{SECRET}', METADATA_SCHEMA 'public'")),
        };
        let access =
            snapshot.map_or("DATA_INLINING_ROW_LIMIT 0".to_owned(), |id| format!("READ_ONLY, SNAPSHOT_VERSION {id}"));
        format!(
            "ATTACH {} AS {WAREHOUSE} (DATA_PATH {}, OVERRIDE_DATA_PATH {has_moved}, {access}{own})",
            Text(&format!("ducklake:{address}")),
            Text(files)
        )
    }
}

pub fn detach_catalog() -> String {
    format!("DETACH {LOOKING}")
}

/// Gives a row if the catalogue is a lake's.
pub fn any_lake() -> String {
    format!(
        "SELECT 'yes' FROM duckdb_tables() WHERE database_name = {} AND table_name = 'ducklake_snapshot'",
        Text(LOOKING.0)
    )
}

/// Gives a row if Starwright has loaded the lake.
pub fn any_state() -> String {
    format!("SELECT 'yes' FROM {LOOKING}.ducklake_schema WHERE schema_name = '{STATE_SCHEMA}' AND end_snapshot IS NULL")
}

/// Gives a row if a lake has files under this folder or prefix, which ends in a separator.
pub fn any_file(files: &str) -> String {
    let pattern = format!("{}*/*/ducklake-*.parquet", crate::compile::read::literal_pattern(files));
    format!("SELECT 'yes' FROM glob({}) LIMIT 1", Text(&pattern))
}
