//! The sequence in PostgreSQL from which the machines that share a lake number their runs. `last` is the highest number
//! that the machine knows of.

use super::lease::{execute_in_postgres, query_in_postgres};

pub fn create(last: i64) -> String {
    execute_in_postgres(&format!("CREATE SEQUENCE IF NOT EXISTS starwright_run START {}", last + 1))
}

/// The sequence is behind after runs that couldn't reach it.
pub fn take(last: i64) -> String {
    query_in_postgres(&format!(
        "SELECT CASE WHEN n > {last} THEN n ELSE setval('starwright_run', {last} + 1) END FROM nextval('starwright_run') AS n"
    ))
}
