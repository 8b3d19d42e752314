//! A source database, as a model names it. The secret that opens a server is never here, only its variable's name.

use serde::{Deserialize, Serialize};

use super::{Location, Project, is_default, words};

words!(System {
    #[default]
    Postgres = "postgres",
    Mysql = "mysql",
    Sqlite = "sqlite",
    Duckdb = "duckdb",
    Odbc = "odbc",
    Trino = "trino",
});

impl System {
    pub fn title(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Mysql => "MySQL",
            Self::Sqlite => "SQLite",
            Self::Duckdb => "DuckDB",
            Self::Odbc => "ODBC",
            Self::Trino => "Trino",
        }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::Sqlite | Self::Duckdb)
    }

    /// What a server's variable holds.
    pub fn example(self) -> &'static str {
        match self {
            Self::Postgres => "postgresql://user:password@host:5432/database",
            Self::Mysql => "mysql://user:password@host:3306/database",
            Self::Odbc => "Driver={name};Server=host;Database=name;Uid=user;Pwd=password",
            Self::Trino => "https://user:password@host:8443",
            Self::Sqlite | Self::Duckdb => "",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Database {
    pub system: System,
    /// The name of a server's environment variable, or a file's path from the project's folder.
    pub address: String,
    /// Only Trino has one.
    pub catalog: String,
    /// Empty for the one that the connection starts in.
    pub schema: String,
}

impl Database {
    pub fn new(system: System, address: String) -> Self {
        Self { system, address, catalog: String::new(), schema: String::new() }
    }

    /// What a new model of this name starts with.
    pub fn usual(system: System, model: &str) -> Self {
        let stem: String = model.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let stem = format!("{}{}", if stem.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" }, stem);
        let address = match system {
            System::Postgres | System::Mysql => format!("{}_URL", stem.to_uppercase()),
            System::Odbc => format!("{}_ODBC", stem.to_uppercase()),
            System::Sqlite | System::Duckdb => format!("data/{model}.{}", system.word()),
            System::Trino => {
                return Self {
                    system,
                    address: "TRINO_URL".to_owned(),
                    catalog: "lake".to_owned(),
                    schema: model.to_owned(),
                };
            }
        };
        Self::new(system, address)
    }

    /// The message never repeats the address, which may be a secret that was put in the wrong place.
    pub fn check(&self) -> Result<(), &'static str> {
        let is_variable = self.address.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && self.address.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match self.system.is_file() {
            true if self.address.trim().is_empty() || self.address.contains("://") => Err("a file's path is needed"),
            false if !is_variable => Err("give the name of an environment variable, such as CRM_URL, and put the \
                connection in that variable: no secret belongs in a project's files"),
            false if self.system == System::Trino && (self.catalog.is_empty() || self.schema.is_empty()) => {
                Err("a model in Trino needs a catalog and a schema")
            }
            _ => Ok(()),
        }
    }
}

impl Project {
    pub fn database(&self, model: &str) -> Option<&Database> {
        if let Location::Database(database) = &self.models.get(model)?.location { Some(database) } else { None }
    }
}

#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct UrlFile {
    /// The name of the environment variable that holds the URL.
    pub url_from: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: String,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct OdbcFile {
    /// The name of the environment variable that holds the connection string.
    pub connection_from: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: String,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct TrinoFile {
    /// The name of the environment variable that holds the URL.
    pub url_from: String,
    pub catalog: String,
    pub schema: String,
}
