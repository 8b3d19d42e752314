//! Why something wasn't done, in the kinds that the terminal and HTTP tell apart.

use std::fmt::Display;

use starwright_core::api::Draft;
use starwright_core::compile::tidy_error;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::words::listed;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request itself is wrong.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    NotFound(String),
    /// The project has errors.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Diagnostic>),
    /// What these files hold now.
    #[error("{} changed since it was read, so nothing was saved", listed(.0.keys()))]
    Conflict(Draft),
    #[error("{0}")]
    Exists(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Busy(String),
    #[error("{0}")]
    Failed(String),
}

impl From<duckdb::Error> for Error {
    fn from(error: duckdb::Error) -> Self {
        Self::Failed(tidy_error(&error.to_string()))
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let is_io = error.sqlite_error_code() == Some(rusqlite::ErrorCode::SystemIoFailure);
        Self::Failed(format!("the run history: {error}{}", if is_io { ": is the disk full?" } else { "" }))
    }
}

pub trait Context<T> {
    /// Puts the file or thing that the error concerns in front of it.
    fn at(self, place: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        self.map_err(|error| Error::Failed(format!("{place}: {error}")))
    }
}
