//! Why something wasn't done, in the kinds that the terminal and HTTP tell apart.

use std::fmt::Display;

use starwright_core::api::Draft;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::fix::{Control, Fix};
use starwright_core::sql::{Cause, SqlError};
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
    /// A value made a statement fail: it didn't convert, was out of range, or was refused by a function.
    #[error("{0}")]
    BadData(String),
    /// It takes another setting to read a file or get past a guard. The message says so too.
    #[error("{message}")]
    NeedsSetting { fix: Fix, message: String },
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub fn needs(control: Control, problem: impl Display) -> Self {
        Self::mended_by(control, format!("{problem}: set {}", control.key()))
    }

    /// For a message that names the control itself.
    pub fn mended_by(control: Control, message: String) -> Self {
        Self::NeedsSetting { fix: control.into(), message }
    }

    /// Says which file has the needed setting, unless that is known.
    #[must_use]
    pub fn of_file(mut self, file: String) -> Self {
        if let Self::NeedsSetting { fix, .. } = &mut self {
            fix.file.get_or_insert(file);
        }
        self
    }

    pub fn needed_setting(&self) -> Option<String> {
        if let Self::NeedsSetting { fix, .. } = self { Some(fix.control.key().to_owned()) } else { None }
    }

    pub fn fixes(&self) -> Vec<Fix> {
        match self {
            Self::NeedsSetting { fix, .. } => vec![fix.clone()],
            Self::Invalid(diagnostics) => diagnostics.iter().flat_map(|it| it.fixes.clone()).collect(),
            _ => Vec::new(),
        }
    }
}

impl From<SqlError> for Error {
    fn from(error: SqlError) -> Self {
        if error.cause == Cause::BadData { Self::BadData(error.to_string()) } else { Self::Failed(error.to_string()) }
    }
}

impl From<duckdb::Error> for Error {
    fn from(error: duckdb::Error) -> Self {
        SqlError::parse(&error.to_string()).into()
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let is_io = error.sqlite_error_code() == Some(rusqlite::ErrorCode::SystemIoFailure);
        Self::Failed(format!("the run history: {error}{}", if is_io { ": is the disk full?" } else { "" }))
    }
}

pub trait Context<T> {
    /// Puts the file or thing that the error concerns in front of it. Bad data and a needed setting keep
    /// their kind, and any other error becomes [`Error::Failed`].
    fn at(self, place: impl Display) -> Result<T>;
}

impl<T, E: Into<Box<dyn std::error::Error>>> Context<T> for Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        self.map_err(|error| {
            let error = match error.into().downcast::<duckdb::Error>() {
                Ok(error) => Error::from(*error).into(),
                Err(error) => error,
            };
            let message = format!("{place}: {error}");
            match error.downcast_ref() {
                Some(Error::BadData(_)) => Error::BadData(message),
                Some(Error::NeedsSetting { fix, .. }) => Error::NeedsSetting { fix: fix.clone(), message },
                _ => Error::Failed(message),
            }
        })
    }
}
