//! The lease that lets one loader at a time write a lake. It is one row, and each statement commits by itself. They are
//! in SQL that both SQLite and PostgreSQL take.

use super::attach::LEASING;
use crate::project::STATE_SCHEMA;
use crate::sql::Text;

pub const CREATE: &str = "CREATE TABLE IF NOT EXISTS starwright_lease (id INTEGER PRIMARY KEY, token TEXT, holder TEXT, renewed BIGINT); \
    INSERT INTO starwright_lease VALUES (1, '', '', 0) ON CONFLICT DO NOTHING";

pub const READ: &str = "SELECT token, holder, CAST(renewed AS TEXT) FROM starwright_lease";

/// The row as it was read.
#[derive(Clone, PartialEq)]
pub struct Holder {
    /// Empty if the lease is free. No token is used twice.
    pub token: String,
    /// For those who wait.
    pub name: String,
    /// In milliseconds, by the holder's clock.
    pub renewed: i64,
}

impl Holder {
    /// Has no effect if the row has changed since it was read.
    pub fn replace_with(&self, Self { token, name, renewed }: &Self) -> String {
        format!(
            "UPDATE starwright_lease SET token = {}, holder = {}, renewed = {renewed} WHERE token = {} AND renewed = {}",
            Text(token),
            Text(name),
            Text(&self.token),
            self.renewed
        )
    }

    /// Has no effect once another has taken the lease.
    pub fn renew(&self) -> String {
        let (name, token) = (Text(&self.name), Text(&self.token));
        format!("UPDATE starwright_lease SET holder = {name}, renewed = {} WHERE token = {token}", self.renewed)
    }
}

pub fn release(token: &str) -> String {
    format!("UPDATE starwright_lease SET token = '' WHERE token = {}", Text(token))
}

/// What a loader calls its connections to PostgreSQL.
pub fn application_name(token: &str) -> String {
    format!("starwright {token}")
}

/// A loader that stalls in the middle of a commit would keep the next one waiting for its locks.
pub fn disconnect(token: &str) -> String {
    let name = Text(&application_name(token)).to_string();
    format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = {name}")
}

pub fn execute_in_postgres(sql: &str) -> String {
    format!("CALL postgres_execute({}, {}, use_transaction => false)", Text(LEASING.0), Text(sql))
}

pub fn query_in_postgres(sql: &str) -> String {
    format!("SELECT * FROM postgres_query({}, {})", Text(LEASING.0), Text(sql))
}

/// Changes nothing, but makes a snapshot. No transaction that began before that can commit.
pub fn fence() -> String {
    format!("UPDATE {STATE_SCHEMA}.format SET version = version")
}
