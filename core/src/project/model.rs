//! `models/NAME.yaml`: where a group of datastores keeps its data.

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use super::database::{OdbcFile, TrinoFile, UrlFile};
use super::{Database, S3Access, S3Url, System, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "ModelFile", into = "ModelFile")]
pub struct Model {
    pub description: String,
    pub location: Location,
    /// For files in S3.
    pub s3: S3Access,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// A folder of data files, relative to the project's, or a prefix in S3.
    Files(String),
    /// A schema of the warehouse.
    Schema(String),
    /// Gives the datastores `days` and `minutes`.
    Calendar(Calendar),
    Database(Database),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Calendar {
    #[serde(deserialize_with = "date")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub from: NaiveDate,
    #[serde(default = "last_day", deserialize_with = "date")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub to: NaiveDate,
    /// A month, from 1 to 12.
    #[serde(default = "january")]
    pub fiscal_year_starts: u32,
}

fn last_day() -> NaiveDate {
    NaiveDate::from_ymd_opt(2050, 12, 31).unwrap_or_default()
}

fn january() -> u32 {
    1
}

fn date<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<NaiveDate, D::Error> {
    Calendar::date(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl Calendar {
    pub fn starting(from: NaiveDate) -> Self {
        Self { from, to: last_day(), fiscal_year_starts: january() }
    }

    pub fn date(text: &str) -> Result<NaiveDate, String> {
        let date = text.parse().or_else(|_| NaiveDate::parse_from_str(text, "%Y%m%d")).ok();
        date.filter(|date: &NaiveDate| (1000..=9999).contains(&date.year()) && text.len() >= 8)
            .ok_or(format!("`{text}` is not a date such as 2005-01-31 or 20050131"))
    }

    pub fn check(&self) -> Result<(), String> {
        if self.from > self.to {
            return Err(format!("the calendar starts on {}, after it ends on {}", self.from, self.to));
        }
        (1..=12)
            .contains(&self.fiscal_year_starts)
            .then_some(())
            .ok_or("a fiscal year starts in a month from 1 to 12".to_owned())
    }
}

impl Model {
    pub fn new(location: Location) -> Self {
        Self { description: String::new(), location, s3: S3Access::default() }
    }

    pub fn is_in_s3(&self) -> bool {
        matches!(&self.location, Location::Files(folder) if S3Url::is_one(folder))
    }

    /// `None` unless its files are in S3, and it has its address.
    pub fn s3_url(&self) -> Option<S3Url> {
        if let Location::Files(folder) = &self.location { S3Url::parse(folder).ok() } else { None }
    }

    /// What must never be saved.
    pub fn check(&self) -> Result<(), &'static str> {
        match &self.location {
            Location::Files(folder) => S3Url::check(folder),
            _ if !is_default(&self.s3) => Err("only a model of files signs in to S3"),
            Location::Database(database) => database.check(),
            Location::Schema(_) | Location::Calendar(_) => Ok(()),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct ModelFile {
    #[serde(default, skip_serializing_if = "is_default")]
    description: String,
    /// A folder of data files, relative to the project's, or `s3://bucket/prefix`.
    #[serde(default, skip_serializing_if = "is_default")]
    files: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    s3: S3Access,
    /// A schema of the warehouse.
    #[serde(default, skip_serializing_if = "is_default")]
    schema: Option<String>,
    /// Gives the datastores `days` and `minutes`.
    #[serde(default, skip_serializing_if = "is_default")]
    calendar: Option<Calendar>,
    #[serde(default, skip_serializing_if = "is_default")]
    postgres: Option<UrlFile>,
    #[serde(default, skip_serializing_if = "is_default")]
    mysql: Option<UrlFile>,
    #[serde(default, skip_serializing_if = "is_default")]
    odbc: Option<OdbcFile>,
    #[serde(default, skip_serializing_if = "is_default")]
    trino: Option<TrinoFile>,
    /// A database file, relative to the project's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    sqlite: Option<String>,
    /// A database file, relative to the project's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    duckdb: Option<String>,
}

impl TryFrom<ModelFile> for Model {
    type Error = &'static str;

    fn try_from(file: ModelFile) -> Result<Self, Self::Error> {
        let database =
            |system, address, schema| Location::Database(Database { schema, ..Database::new(system, address) });
        let given = [
            file.files.map(Location::Files),
            file.schema.map(Location::Schema),
            file.calendar.map(Location::Calendar),
            file.postgres.map(|it| database(System::Postgres, it.url_from, it.schema)),
            file.mysql.map(|it| database(System::Mysql, it.url_from, it.schema)),
            file.odbc.map(|it| database(System::Odbc, it.connection_from, it.schema)),
            file.trino.map(|TrinoFile { url_from, catalog, schema }| {
                Location::Database(Database { system: System::Trino, address: url_from, catalog, schema })
            }),
            file.sqlite.map(|path| database(System::Sqlite, path, String::new())),
            file.duckdb.map(|path| database(System::Duckdb, path, String::new())),
        ];
        let [location] = <[Location; 1]>::try_from(given.into_iter().flatten().collect::<Vec<_>>()).map_err(|_| {
            "a model has exactly one of `files`, `schema`, `calendar`, `postgres`, `mysql`, `odbc`, `trino`, `sqlite` and `duckdb`"
        })?;
        let model = Self { description: file.description, location, s3: file.s3 };
        model.check().map(|()| model)
    }
}

impl From<Model> for ModelFile {
    fn from(Model { description, location, s3 }: Model) -> Self {
        let file = Self { description, s3, ..Self::default() };
        match location {
            Location::Files(folder) => Self { files: Some(folder), ..file },
            Location::Schema(schema) => Self { schema: Some(schema), ..file },
            Location::Calendar(calendar) => Self { calendar: Some(calendar), ..file },
            Location::Database(Database { system, address, catalog, schema }) => match system {
                System::Postgres => Self { postgres: Some(UrlFile { url_from: address, schema }), ..file },
                System::Mysql => Self { mysql: Some(UrlFile { url_from: address, schema }), ..file },
                System::Odbc => Self { odbc: Some(OdbcFile { connection_from: address, schema }), ..file },
                System::Trino => Self { trino: Some(TrinoFile { url_from: address, catalog, schema }), ..file },
                System::Sqlite => Self { sqlite: Some(address), ..file },
                System::Duckdb => Self { duckdb: Some(address), ..file },
            },
        }
    }
}
