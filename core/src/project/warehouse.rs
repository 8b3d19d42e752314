//! Where the warehouse is: in one DuckDB file, or in a DuckLake.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Database, S3Access, System, is_default};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WarehouseKind {
    #[default]
    DuckDb,
    DuckLake,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WarehouseSetting {
    /// Its path from the project's folder.
    File(String),
    Lake(Lake),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lake {
    /// A SQLite file, or a PostgreSQL database.
    pub catalog: Database,
    /// A folder, or a prefix in S3.
    pub files: String,
    pub s3: S3Access,
}

impl WarehouseSetting {
    pub fn lake(&self) -> Option<&Lake> {
        if let Self::Lake(lake) = self { Some(lake) } else { None }
    }

    /// From the project's folder: the file after which its state folder is named. A catalogue in PostgreSQL has none,
    /// so it is given a name from its variable and its files.
    pub fn path(&self) -> String {
        match self {
            Self::File(path) => path.clone(),
            Self::Lake(Lake { catalog, .. }) if catalog.system.is_file() => catalog.address.clone(),
            Self::Lake(Lake { catalog, files, .. }) => {
                let words = format!("{} {}", catalog.address, files.trim_start_matches("s3://")).to_lowercase();
                let words = words.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty());
                format!("{}.ducklake", words.collect::<Vec<_>>().join("-"))
            }
        }
    }
}

impl Default for WarehouseSetting {
    fn default() -> Self {
        Self::File("warehouse.duckdb".to_owned())
    }
}

impl fmt::Display for WarehouseSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => f.write_str(path),
            Self::Lake(lake) => write!(f, "the lake at {}", lake.files),
        }
    }
}

impl Lake {
    /// What a new one starts with. Its catalogue is in SQLite or in PostgreSQL.
    pub fn usual(system: System, name: &str) -> Self {
        let mut catalog = Database::usual(system, name);
        if system.is_file() {
            catalog.address = format!("{name}.sqlite");
        }
        Self { catalog, files: name.to_owned(), s3: S3Access::default() }
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct WarehouseFile {
    ducklake: LakeFile,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct LakeFile {
    /// The SQLite file that has the catalogue.
    #[serde(default, skip_serializing_if = "is_default")]
    catalog: Option<String>,
    /// The name of the environment variable that holds the URL of a catalogue in PostgreSQL.
    #[serde(default, skip_serializing_if = "is_default")]
    catalog_from: Option<String>,
    /// The folder of the Parquet files, or s3://bucket/prefix.
    files: String,
    #[serde(default, skip_serializing_if = "is_default")]
    s3: S3Access,
}

impl Serialize for WarehouseSetting {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.clone() {
            Self::File(path) => path.serialize(serializer),
            Self::Lake(Lake { catalog: Database { system, address, .. }, files, s3 }) => {
                let (catalog, catalog_from) =
                    if system.is_file() { (Some(address), None) } else { (None, Some(address)) };
                WarehouseFile { ducklake: LakeFile { catalog, catalog_from, files, s3 } }.serialize(serializer)
            }
        }
    }
}

impl<'de> Deserialize<'de> for WarehouseSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PathOrMap;

        impl<'de> Visitor<'de> for PathOrMap {
            type Value = WarehouseSetting;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a file such as warehouse.duckdb, or {ducklake: {catalog: lake.sqlite, files: lake}}")
            }

            fn visit_str<E: Error>(self, path: &str) -> Result<Self::Value, E> {
                Ok(WarehouseSetting::File(path.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                let LakeFile { catalog, catalog_from, files, s3 } =
                    WarehouseFile::deserialize(MapAccessDeserializer::new(map))?.ducklake;
                let (system, address) = match (catalog, catalog_from) {
                    (Some(path), None) => (System::Sqlite, path),
                    (None, Some(variable)) => (System::Postgres, variable),
                    _ => {
                        return Err(A::Error::custom(
                            "a lake has either `catalog`, a SQLite file, or `catalog_from`, a variable with a PostgreSQL URL",
                        ));
                    }
                };
                Ok(WarehouseSetting::Lake(Lake {
                    catalog: Database { system, address, catalog: String::new(), schema: String::new() },
                    files,
                    s3,
                }))
            }
        }

        deserializer.deserialize_any(PathOrMap)
    }
}
