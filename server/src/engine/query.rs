//! A user's own query, which reads the warehouse and nothing else.

use starwright_core::api::Rows;
use starwright_core::sql::session::{self, QUERY_FUNCTIONS};

use super::Engine;
use super::session::Access;
use crate::error::{Error, Result};

impl Engine {
    pub fn query(&self, query: &str) -> Result<Rows> {
        let session = self.open(Access::Read, [])?;
        let parsed = session.rows(&session::parse_query(query))?.concat();
        let refusal = match &parsed[..] {
            [Some(error), ..] if error.contains("Only SELECT") => {
                Some("a query can only read: write one SELECT".to_owned())
            }
            [Some(error), ..] => Some(error.clone()),
            [None, Some(statements), functions] if statements == "1" => {
                let is_allowed =
                    |name: &str| QUERY_FUNCTIONS.split(' ').any(|allowed| allowed.eq_ignore_ascii_case(name));
                let refused =
                    functions.iter().flat_map(|names| names.split_whitespace()).find(|name| !is_allowed(name));
                refused.map(|name| format!("a query reads only the warehouse, so it can't use `{name}`"))
            }
            _ => Some("a query is exactly one SELECT".to_owned()),
        };
        if let Some(refusal) = refusal {
            return Err(Error::Failed(refusal));
        }
        let columns = session.headings(&session::query_columns(query))?;
        let rows = session.rows(&session::query_as_text(query))?;
        Ok(Rows { columns, total: rows.len() as u64, rows })
    }
}
