//! Each of DuckDB's types in PostgreSQL, and on the way there. No value loses anything.

use serde::{Deserialize, Serialize};

use crate::types::{DataType, Kind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct PostgresType {
    pub name: String,
    /// The type of DuckDB's in which its values travel. Text is cast in PostgreSQL.
    pub wire: DataType,
}

impl PostgresType {
    pub fn of(own: &DataType) -> Self {
        let plain = |name: &str, wire: &str| Self { name: name.to_owned(), wire: DataType::reported(wire) };
        let from_text = |name: &str| plain(name, "VARCHAR");
        match (own.kind(), own.to_string().as_str()) {
            (Kind::Boolean, _) => plain("boolean", "BOOLEAN"),
            (Kind::Integer { digits: 3 }, _) | (_, "SMALLINT") => plain("smallint", "SMALLINT"),
            (_, "USMALLINT" | "INTEGER") => plain("integer", "INTEGER"),
            (_, "UINTEGER" | "BIGINT") => plain("bigint", "BIGINT"),
            (Kind::Integer { .. }, _) => from_text("numeric(39,0)"),
            (Kind::Decimal { digits, scale }, wire) => plain(&format!("numeric({digits},{scale})"), wire),
            (_, "FLOAT") => plain("real", "FLOAT"),
            (Kind::Float, _) => plain("double precision", "DOUBLE"),
            (Kind::Date, _) => plain("date", "DATE"),
            // PostgreSQL would round nanoseconds.
            (_, "TIMESTAMP_NS") | (Kind::Text { .. } | Kind::Other, _) => from_text("text"),
            (Kind::Timestamp, _) => plain("timestamp", "TIMESTAMP"),
            (Kind::TimestampWithZone, _) => plain("timestamptz", "TIMESTAMPTZ"),
            (Kind::Time, _) => from_text("time"),
            (Kind::TimeWithZone, _) => from_text("timetz"),
            (Kind::Interval, _) => from_text("interval"),
            (Kind::Uuid, _) => from_text("uuid"),
            (Kind::Json | Kind::Nested, _) => from_text("json"),
            (Kind::Blob, _) => plain("bytea", "BLOB"),
        }
    }

    /// PostgreSQL's name for [`Self::wire`].
    pub fn sent_as(&self) -> &str {
        if self.wire.is_text() { "text" } else { &self.name }
    }

    pub fn can_be_indexed(&self) -> bool {
        self.name != "json"
    }
}
