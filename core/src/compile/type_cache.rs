//! Types come from DuckDB, and `core` does no I/O. So compiling gives type queries, and the caller runs them and
//! compiles again until none is left. A result never changes, so it can be cached for good.

use std::collections::HashMap;

use crate::sql::{SqlError, joined};

/// Its query reads no table or file, and has one column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeQuery {
    /// The query gives one text value.
    Value(String),
    Type(String),
}

impl TypeQuery {
    /// Gives one row with the result.
    pub fn sql(&self) -> String {
        match self {
            Self::Value(query) => query.clone(),
            Self::Type(query) => format!("SELECT column_type FROM (DESCRIBE {query}) LIMIT 1"),
        }
    }

    /// Gives a row with the result of each, several times as quickly as one by one. It fails if any would.
    /// `None` unless all are about types.
    pub fn together(queries: &[Self]) -> Option<String> {
        let item = |query: &Self| match query {
            Self::Type(query) => Some(format!("({query})")),
            Self::Value(_) => None,
        };
        let items: Vec<String> = queries.iter().map(item).collect::<Option<_>>()?;
        Some(format!("SELECT column_type FROM (DESCRIBE SELECT {})", joined(items, ", ")))
    }
}

#[derive(Clone, Debug, Default)]
pub struct TypeCache(HashMap<TypeQuery, Result<String, SqlError>>);

impl TypeCache {
    /// Takes the value that the query gave, or the error as DuckDB sent it.
    pub fn insert(&mut self, query: TypeQuery, result: Result<String, String>) {
        self.0.insert(query, result.map_err(|error| SqlError::parse(&error)));
    }

    /// Notes the query if it has no result yet.
    pub(crate) fn get(&self, query: TypeQuery, open: &mut Vec<TypeQuery>) -> Result<&str, Stop> {
        match self.0.get(&query) {
            Some(Ok(result)) => Ok(result),
            Some(Err(error)) => Err(Stop::Refused(error.clone())),
            None => {
                if !open.contains(&query) {
                    open.push(query);
                }
                Err(Stop::Waiting)
            }
        }
    }
}

/// Why an expression has no SQL.
pub(crate) enum Stop {
    /// For a type query, or for an error elsewhere to be mended.
    Waiting,
    Refused(SqlError),
}
