//! SQL for source databases. Each is sent queries in its own dialect, through a table function of DuckDB's, so that
//! what is compared and converted there is decided here.

mod catalogue;
mod condition;
pub mod httpfs;
mod link;
mod pushdown;
mod select;
mod trino;
mod types;
mod watermark;

pub use catalogue::{Key, KeyKind, SourceColumn, SourceTable};
pub use link::{Link, Product};
pub use pushdown::{Pushdown, Pushed};
pub use select::{SourceQuery, fetched_table};
pub use watermark::{Partner, Since, Watermark};

use crate::project::System;
use crate::sql::{Name, Text, joined};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    Mysql,
    Sqlite,
    Duckdb,
    Trino,
    /// These three are reached only by ODBC. The first is any that has the standard's `information_schema`.
    Standard,
    SqlServer,
    Oracle,
}

impl Dialect {
    pub fn of(system: System) -> Self {
        match system {
            System::Postgres => Self::Postgres,
            System::Mysql => Self::Mysql,
            System::Sqlite => Self::Sqlite,
            System::Duckdb => Self::Duckdb,
            System::Trino => Self::Trino,
            System::Odbc => Self::Standard,
        }
    }

    fn is_odbc(self) -> bool {
        matches!(self, Self::Standard | Self::SqlServer | Self::Oracle)
    }

    pub(crate) fn name(self, name: &str) -> String {
        // SQLite would take an unknown name in double quotes for text.
        let mark = if matches!(self, Self::Mysql | Self::Sqlite) { "`" } else { "\"" };
        format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
    }

    /// A column of text, to be compared without its collation.
    fn bytewise(self, name: &str) -> String {
        match self {
            Self::Postgres => format!("{name}::text COLLATE \"C\""),
            Self::Mysql => format!("CAST(CONVERT({name} USING utf8mb4) AS BINARY)"),
            Self::Sqlite => format!("{name} COLLATE BINARY"),
            Self::Trino => name.to_owned(),
            _ => format!("{name} COLLATE C"),
        }
    }

    /// Whether a backslash escapes depends on the server's settings, so no plain literal has one.
    pub(crate) fn text(self, text: &str) -> String {
        let plain = format!("'{}'", text.replace('\'', "''"));
        match self {
            Self::Postgres if text.contains('\\') => format!("E{}", plain.replace('\\', "\\\\")),
            Self::Mysql if text.contains('\\') => format!("_utf8mb4 X'{}'", hexadecimal(text)),
            Self::SqlServer => format!("N{plain}"),
            _ => plain,
        }
    }
}

fn hexadecimal(text: &str) -> String {
    joined(text.bytes().map(|byte| format!("{byte:02X}")), "")
}

/// DuckDB's extension for a system. Files and Trino need none.
pub fn extension(system: System) -> Option<String> {
    (!system.is_file() && system != System::Trino).then(|| format!("{}_scanner", system.word()))
}

pub fn install(extension: &str) -> String {
    format!("INSTALL {}", Name(extension))
}

/// By its name or its file's path.
pub fn load(extension: &str) -> String {
    format!("LOAD {}", Text(extension))
}

/// A DuckDB file's views may depend on it.
pub fn set_time_zone(zone: &str) -> String {
    format!("SET SESSION TimeZone = {}; SET SESSION Calendar = 'gregorian'", Text(zone))
}
